/* The library as shipped. */
#include "prof_impl.h"
