/* What probes cost on this machine, found by running them. */
#pragma once

#include "owner.h"

enum { PROF_REHEARSALS = 11, PROF_REHEARSAL_CALLS = 48 };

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

/* The time of one empty section that is timed once in `n`, in 256ths of a tick. */
static uint64_t prof_rehearse(prof_section section, int64_t n)
{
    const uint32_t gate = prof_gate_after(0);
    const uint64_t before = prof_ticks();
    const uint64_t start = prof_ticks(); /* the first read tells what the last costs */
    for (int call = 0; call < PROF_REHEARSAL_CALLS; call++) {
        if (n == 1)
            prof_probe_start(section, NULL, gate);
        else
            prof_probe_sampled(section, NULL, n, gate);
        prof_probe_stop(section, NULL, gate);
    }
    return prof_sub_or_zero(prof_ticks() - start, start - before) * 256 / PROF_REHEARSAL_CALLS;
}

/* The part of that which falls inside a timed call. */
static uint64_t prof_rehearse_inside(const prof_tally *tally, int64_t n)
{
    const uint64_t self_before = tally->self_ticks, ended_before = tally->ended;
    prof_rehearse(tally->path->section, n);
    return (tally->self_ticks - self_before) * 256 / prof_max(tally->ended - ended_before, 1);
}

/* Medians, as an interrupt can spoil a round. `shard` is the calling thread's, in a profile that
 * has only the two built-in names; any two will do. */
static void prof_costs_measure(prof_shard *shard)
{
    prof_rehearse(PROF_OTHER, 1);
    prof_rehearse(PROF_OUTSIDE, 2);
    const prof_tally *timed = prof_find_tally(shard, shard->top->tally, PROF_OTHER);
    prof_find_tally(shard, shard->top->tally, PROF_OUTSIDE)->skips_left = UINT64_MAX;

    uint64_t whole[PROF_REHEARSALS], inside[PROF_REHEARSALS];
    uint64_t sample[PROF_REHEARSALS], untimed[PROF_REHEARSALS];
    for (size_t round = 0; round < PROF_REHEARSALS; round++) {
        whole[round] = prof_rehearse(PROF_OTHER, 1);
        inside[round] = prof_rehearse_inside(timed, 1);
        sample[round] = prof_rehearse_inside(timed, 2);
        untimed[round] = prof_rehearse(PROF_OUTSIDE, 2);
    }
    prof_costs.inside_q8 = prof_median(inside, PROF_REHEARSALS);
    prof_costs.outside_q8 =
        prof_sub_or_zero(prof_median(whole, PROF_REHEARSALS), prof_costs.inside_q8);
    prof_costs.sample_q8 = prof_median(sample, PROF_REHEARSALS);
    prof_costs.untimed_q8 = prof_median(untimed, PROF_REHEARSALS);
}
