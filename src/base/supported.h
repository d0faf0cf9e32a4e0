/* Turns a build that cannot work into one message. prof_impl.h skips the rest after it. */
#pragma once

/* A strict -std= or feature macro hides what is needed. In a file of its own, there is still time
 * to ask for it. */
#if !defined(_DEFAULT_SOURCE) && !defined(PROF_DISABLE)
#define _DEFAULT_SOURCE 1
#endif

#include "../../prof.h"

#if defined(PROF_DISABLE) || !defined(__GNUC__)
/* Nothing to build, or prof.h has said why not. */
#elif !defined(__linux__) || !defined(__SIZEOF_INT128__) || !defined(__LP64__)
#error "prof needs 64-bit Linux; build with -DPROF_DISABLE to compile it out"
#else
#include <sys/mman.h>
#if defined(MADV_DONTDUMP)
#define PROF_SUPPORTED
#else
#error "strict mode has hidden POSIX: include prof_impl.h first in its file, or -D_DEFAULT_SOURCE"
#endif
#endif
