/* Sampling: which calls are timed, and what each timed one says of those that were not. */
#pragma once

#include "shard.h"

/* Lists the tally with its parent, whose self time holds the untimed calls until a reader takes the
 * estimate of them out. */
static void prof_sampling_begin(prof_tally *tally, prof_tally *parent)
{
    tally->is_sampled = true;
    tally->next_sampled = parent->sampled_children;
    PROF_STORE(parent->sampled_children, tally);
}

/* Returns the flag for the next call. Gaps are drawn evenly from 0 to 2n - 2 calls, so that no loop
 * can beat in step with them. */
static uint64_t prof_sampling_decide(prof_shard *shard, prof_tally *tally, int64_t n)
{
    if (tally->skips_left) {
        tally->skips_left--;
        return PROF_UNTIMED;
    }
    tally->skips_left = prof_random_below(shard, 2 * prof_min((uint64_t)n, INT32_MAX) - 1);
    return PROF_SAMPLE;
}

/* How much more the untimed calls can be given before they outlast their parent's own time, in
 * which they lie. One preempted sample would otherwise count many times over. */
static uint64_t prof_room_for_guesses(const prof_frame *frame)
{
    const prof_frame *parent = frame - 1;
    const prof_tally *tally = frame->tally;
    if (parent->tally->is_sampled || parent->tally->nesting || parent->extra.outer_depth ||
        parent->key & PROF_GHOST)
        return UINT64_MAX; /* its time is not all in one place */
    const uint64_t parent_ticks = prof_not_negative(parent->tally->self_ticks + parent->self_ticks);
    return prof_less(prof_ticks_to_ns(parent_ticks) +
                         prof_cost_ns(tally->untimed, prof_costs.inside_q8),
                     prof_not_negative(tally->guessed.self_ns));
}

/* A timed call stands for the untimed ones since the last. Returns how many it is counted for. */
static uint64_t prof_extrapolate(const prof_frame *frame, uint64_t total_ns)
{
    prof_tally *tally = frame->tally;
    const uint64_t self_ns = prof_signed_ticks_to_ns(frame->self_ticks);
    const uint64_t skipped = tally->untimed - tally->stood_for;
    const uint64_t excess_ns =
        prof_less(prof_not_negative(skipped * self_ns), prof_room_for_guesses(frame));
    if (!tally->stood_for) {
        PROF_STORE(tally->first_sample.total_ns, total_ns);
        PROF_STORE(tally->first_sample.self_ns, self_ns);
    }
    PROF_ADD(tally->guessed.total_ns, prof_less(skipped * total_ns, excess_ns));
    PROF_ADD(tally->guessed.self_ns, skipped * self_ns - excess_ns);
    PROF_STORE(tally->stood_for, tally->untimed);
    return excess_ns ? skipped - excess_ns / self_ns : skipped;
}
