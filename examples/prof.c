/* The one file of a program that holds the profiler. */
#include "prof_impl.h"
