#include "prof_impl.h"
