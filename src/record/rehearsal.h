/* What probes cost on this machine, found by running them. */
#pragma once

#include "owner.h"

enum { PROF_REHEARSALS = 11, PROF_REHEARSAL_CALLS = 32 };

static uint64_t prof_median(uint64_t *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const uint64_t value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
    return values[count / 2];
}

/* Some 50 ns of work that, like real code, can begin while a start is still finishing. */
PROF_INLINE uint64_t prof_some_work(uint64_t value)
{
    for (int step = 0; step < 32; step++) {
        value = prof_scatter(value) ^ 1;
        __asm__ __volatile__("" : "+r"(value));
    }
    return value;
}

typedef enum prof_scene {
    PROF_EMPTY,
    PROF_EMPTY_UNTIMED,
    PROF_WORK,
    PROF_WORK_UNPROBED
} prof_scene;

/* The time of one call, in 256ths of a tick. */
PROF_INLINE uint64_t prof_rehearse(prof_scene scene)
{
    const uint32_t gate = prof_gate_after(0);
    const prof_section section = scene == PROF_EMPTY_UNTIMED ? PROF_OUTSIDE : PROF_OTHER;
    const uint64_t before = prof_ticks();
    const uint64_t start = prof_ticks(); /* the first read tells what the last costs */
    uint64_t value = 1;
    for (int call = 0; call < PROF_REHEARSAL_CALLS; call++) {
        if (scene == PROF_EMPTY_UNTIMED)
            prof_probe_sampled(gate, section, NULL, INT32_MAX);
        else if (scene != PROF_WORK_UNPROBED)
            prof_probe_start(gate, section, NULL);
        if (scene >= PROF_WORK)
            value = prof_some_work(value);
        if (scene != PROF_WORK_UNPROBED)
            prof_probe_stop(gate, section, NULL);
    }
    return prof_less(prof_ticks() - start, start - before) * 256 / PROF_REHEARSAL_CALLS;
}

/* The self time that a tally has gained since `*seen`, for one call. */
static uint64_t prof_self_q8_since(const prof_tally *tally, uint64_t *seen)
{
    const uint64_t gained = tally->self_ticks - *seen;
    *seen = tally->self_ticks;
    return gained * 256 / PROF_REHEARSAL_CALLS;
}

/* Medians, as an interrupt can spoil a round. `shard` is the calling thread's, and new. */
static void prof_costs_measure(prof_shard *shard)
{
    prof_rehearse(PROF_EMPTY);
    prof_rehearse(PROF_EMPTY_UNTIMED);
    const prof_tally *timed = prof_find_tally(shard, shard->top->children_key, PROF_OTHER);
    prof_find_tally(shard, shard->top->children_key, PROF_OUTSIDE)->skips_left = UINT64_MAX;

    uint64_t inside[PROF_REHEARSALS], whole[PROF_REHEARSALS], beside_work[PROF_REHEARSALS];
    uint64_t untimed[PROF_REHEARSALS], seen = timed->self_ticks;
    for (size_t round = 0; round < PROF_REHEARSALS; round++) {
        whole[round] = prof_rehearse(PROF_EMPTY);
        inside[round] = prof_self_q8_since(timed, &seen);
        prof_rehearse(PROF_WORK);
        beside_work[round] =
            prof_less(prof_self_q8_since(timed, &seen), prof_rehearse(PROF_WORK_UNPROBED));
        untimed[round] = prof_rehearse(PROF_EMPTY_UNTIMED);
    }
    prof_costs.inside_q8 = prof_median(inside, PROF_REHEARSALS);
    prof_costs.outside_q8 = prof_less(prof_median(whole, PROF_REHEARSALS), prof_costs.inside_q8);
    prof_costs.beside_work_q8 = prof_median(beside_work, PROF_REHEARSALS);
    prof_costs.untimed_q8 = prof_median(untimed, PROF_REHEARSALS);
}
