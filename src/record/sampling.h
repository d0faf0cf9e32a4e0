/* Sampling: which calls are timed, and what each timed one says of those that were not. With no
 * counter read in them, untimed calls are charged to their parent; the next sample takes them out.
 */
#pragma once

#include "shard.h"

/* Lists the tally with its parent, so that a reader can take out the calls since the last sample.
 */
static void prof_sampling_begin(prof_tally *tally, prof_tally *parent)
{
    tally->is_sampled = true;
    tally->next_sampled = parent->sampled_children;
    PROF_STORE(parent->sampled_children, tally);
}

/* Returns the flag for the next call. Gaps are drawn evenly from 0 to 2n - 2 calls, so that no loop
 * can beat in step with them; but none is longer than the calls so far, so that a cold first call
 * never stands for many. */
static uint64_t prof_sampling_decide(prof_shard *shard, prof_tally *tally, int64_t n)
{
    if (tally->skips_left) {
        tally->skips_left--;
        return PROF_UNTIMED;
    }
    const uint64_t gaps = 2 * prof_min((uint64_t)n, INT32_MAX) - 1;
    tally->skips_left = prof_random_below(shard, prof_min(gaps, tally->ended + tally->untimed + 1));
    return PROF_SAMPLE;
}

/* The most that untimed calls can have taken: their parent's self time. One preempted sample would
 * otherwise count many times over. */
static uint64_t prof_room_for_guesses(const prof_frame *parent)
{
    const prof_tally *tally = parent->tally;
    if (parent->depth && (!tally->ended || tally->is_sampled || tally->nesting ||
                          parent->extra.outer_depth || parent->key & PROF_GHOST))
        return UINT64_MAX; /* its time is not all in one place */
    return prof_ticks_to_ns(prof_not_negative(tally->self_ticks + parent->self_ticks));
}

/* A timed call stands for the untimed ones since the last. Returns how many it is counted for. */
static uint64_t prof_extrapolate(prof_frame *frame, uint64_t total_ns)
{
    prof_tally *tally = frame->tally;
    const uint64_t self_ns = prof_signed_ticks_to_ns(frame->self_ticks);
    const uint64_t skipped = tally->untimed - tally->stood_for;
    if (!tally->stood_for) {
        const uint64_t reads_ns = prof_cost_ns(1, prof_costs.sample_q8);
        PROF_STORE(tally->early_sample.total_ns, total_ns - reads_ns);
        PROF_STORE(tally->early_sample.self_ns, self_ns - reads_ns);
    }

    /* They had no counter reads to pay for. */
    const uint64_t reads_ns = prof_cost_ns(skipped, prof_costs.sample_q8);
    const uint64_t excess_ns = prof_less(prof_not_negative(skipped * self_ns - reads_ns),
                                         prof_room_for_guesses(frame - 1));
    const uint64_t guessed_self_ns = skipped * self_ns - reads_ns - excess_ns;
    PROF_ADD(tally->guessed.total_ns, skipped * total_ns - reads_ns - excess_ns);
    PROF_ADD(tally->guessed.self_ns, guessed_self_ns);
    PROF_STORE(tally->stood_for, tally->untimed);
    PROF_ADD(
        frame[-1].self_ticks,
        -prof_signed_ns_to_ticks(guessed_self_ns + prof_cost_ns(skipped, prof_costs.untimed_q8)));
    return excess_ns && self_ns ? skipped - excess_ns / self_ns : skipped;
}
