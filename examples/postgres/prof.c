/* The library, in a file of its own, away from the host's macros. */
#include "prof_impl.h"
