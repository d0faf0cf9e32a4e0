/* A host that has taken what it likes before including prof: PostgreSQL swaps parts of libc for its
 * own, which are not async-signal-safe, and HAProxy has an rdtsc. To use one here is an error. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define snprintf undeclared_snprintf
#define vsnprintf undeclared_vsnprintf
#define sprintf undeclared_sprintf
#define fprintf undeclared_fprintf
#define printf(...) undeclared_printf(__VA_ARGS__)
#define qsort(base, count, size, compare) undeclared_qsort(base, count, size, compare)
#define strerror undeclared_strerror
#define strerror_r undeclared_strerror_r

#define likely(condition) undeclared_likely(condition)
#define unlikely(condition) undeclared_unlikely(condition)
#define min(a, b) undeclared_min(a, b)
#define max(a, b) undeclared_max(a, b)

uint64_t rdtsc(void);

/* It has PROF_FAST, PROF_UINT and PROF_USHORT. */
#include <sys/profil.h>

#include "prof_impl.h"

uint64_t rdtsc(void)
{
    PROF_scope(rdtsc);
    return 0;
}
