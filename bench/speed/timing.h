/* What the speed benchmarks share. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the values. */
static inline double quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)((double)count * fraction)];
}

static inline double median(double *values, size_t count)
{
    return quantile(values, count, 0.5);
}

/* Spread evenly over the logarithm, from `low` up to about `low << octaves`. */
static inline uint64_t log_uniform(uint64_t *seed, uint64_t low, unsigned octaves)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    const uint64_t base = low << (*seed >> 56) % octaves;
    return base + (base * (*seed >> 24 & 0xffff) >> 16);
}

/* Targets have two decimals, and so has the verdict. */
static inline const char *verdict(double value, double at_most)
{
    return value < at_most + 0.005 ? "met" : "MISSED";
}

#endif
