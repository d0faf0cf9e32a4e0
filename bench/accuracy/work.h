/* Work of a chosen length. Arithmetic leaves the processor idle enough to hide part of a probe, and
 * calls of libc do not, so no one estimate of what a probe costs can flatter both. */
#ifndef ACCURACY_WORK_H
#define ACCURACY_WORK_H

#include "measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that gprof is to see, and one that it is to see as part of its caller. */
#define VISIBLE __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

typedef struct work {
    bool calls_libc;
    long steps;
} work;

/* Each step needs the one before, so passing the result on keeps calls from overlapping. */
INLINED uint64_t do_work(work task, uint64_t state)
{
    for (long step = 0; !task.calls_libc && step < task.steps; step++) {
        state = (state ^ state >> 29) * UINT64_C(0x9e3779b97f4a7c15);
        __asm__ __volatile__("" : "+r"(state));
    }
    for (long step = 0; task.calls_libc && step < task.steps; step++) {
        char digits[16];
        snprintf(digits, sizeof digits, "%u", 1000 + (unsigned)(state % 8192));
        state = strtoul(digits, NULL, 10) + 1;
    }
    return state;
}

INLINED work times(long factor, work task)
{
    return (work){task.calls_libc, factor * task.steps};
}

/* `kind` is "arithmetic" or "libc". */
static inline work work_lasting(const char *kind, double ns)
{
    enum { ROUNDS = 21, STEPS = 10000 };
    work task = {strcmp(kind, "libc") == 0, STEPS};
    double took[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        const double start = now_ns();
        do_work(task, round);
        took[round] = now_ns() - start;
    }
    task.steps = lround(fmax(1, ns * STEPS / percentile(took, ROUNDS, 50)));
    return task;
}

static inline work arithmetic_lasting(double ns)
{
    return work_lasting("arithmetic", ns);
}

#endif
