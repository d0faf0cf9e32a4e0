/* The loops that probes.c times. Each runs `count` sections, or their like. */
#ifndef BENCH_CASES_H
#define BENCH_CASES_H

#include "prof.h"
#include "timing.h"

#ifdef __cplusplus
extern "C" {
#endif

void prepare_cases(void);

void floor_pair(long count);
void bare_pair(long count);
void flat(long count);
void nested(long count);
void among_500(long count);
void among_3600(long count);
void by_scope(long count);
void by_handle(long count);
void in_shared_object(long count);
void recursive(long count);
void chained(long count);
void sampled(long count);
void switched_off(long count);
void work_alone(long count);
void work_in_floor(long count);
void work_in_section(long count);
void spans(long count);
void records(long count);
void names(long count);
void notes(long count);
void noted_stops(long count);
void inner_noted_stops(long count);
void marks(long count);
void rising_spans(long count);
void rising_sections(long count);

/* These look inside the library. */
void backdate_innermost(uint64_t ticks);
void drop_spare_scratch(void);
size_t arena_used(void);

/* With HAVE_PEER. */
void prepare_peer(void);
void peer_section(long count);
void peer_record(long count);

enum { DURATIONS = 4096 };
extern uint64_t durations[DURATIONS];

#ifdef __cplusplus
}
#endif

/* The floor: a counter read that is in order with the code before it, and nothing else. */
#if defined(__x86_64__)
#define FENCE "lfence\n"
#define READ(fence) __asm__ __volatile__(fence "rdtsc" ::: "rax", "rdx", "memory")
#elif defined(__aarch64__)
#define FENCE "isb\n"
#define READ(fence) __asm__ __volatile__(fence "mrs x9, cntvct_el0" ::: "x9", "memory")
#else
#define READ(fence) now_ns()
#endif

#endif
