/* The injected clock, and the other seams into the library. Only library.c sees its insides. */
#ifndef TEST_CLOCK_H
#define TEST_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define SECONDS UINT64_C(1000000000)
#define MINUTES (60 * SECONDS)
#define HOURS (60 * MINUTES)

/* Stops time, for all threads and forked children. Call it before any probe. The counter runs at
 * 2 GHz, probes cost nothing, and it is 2027-01-02T00:00:00Z. */
void use_injected_clock(void);

/* Time passes, on the CPU or off it. */
void work_for(uint64_t ns);
void wait_for(uint64_t ns);

/* The counter alone moves, either way. */
void step_counter(int64_t ns);

/* From now on the counter moves in strides. */
void coarsen_counter(uint64_t stride_ns);

/* From now on each counter read takes `ns`, and the library knows it. */
void charge_each_read(uint64_t ns);

/* If set, are called before each load or store that the library makes of shared memory. */
extern _Thread_local void (*before_each_load)(void);
extern _Thread_local void (*before_each_store)(void);

/* The arena, and how much of it is in use. */
char *arena_base(void);
size_t arena_used(void);

/* The bytes that the history holds. */
size_t history_bytes(void);

/* Holds a moment of the history as a reader does. Letting go gives its age. */
void *pin_history(uint64_t ago_ns);
uint64_t unpin_history(void *pinned);
uint64_t ns_since_tick(void);

/* Makes it as if this thread had recorded `ns` under `section` so many more times. */
void record_in_bulk(uint32_t section, uint64_t ns, uint32_t times);

/* Whether the x86 counter would be trusted where the kernel keeps time by another clock. `listed`
 * is whether the kernel still offers it: 1, 0, or -1 if that is not known. */
bool would_trust_counter(int listed, bool invariant);

/* Probes are taken to cost a fraction of a tick, as on a coarse counter. */
void expect_start_to_cost(uint64_t ticks_q8);

/* Loads the clock again as if the counter had been judged so, and returns whether it is used. */
bool reload_clock(bool counter_is_trusted);

#endif
