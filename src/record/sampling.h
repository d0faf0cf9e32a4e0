/* Sampling: which calls are timed, and what each timed one says of those that were not. With no
 * counter read in them, untimed calls are charged to their parent; each sample takes some out. */
#pragma once

#include "shard.h"

/* Lists the tally with its parent, so that a reader can take out the latest untimed calls. */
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

/* The most that untimed calls can have taken: their parent's self time, before the cost of their
 * probes came off it, as that may have hidden behind the work. */
static uint64_t prof_room_for_guesses(const prof_frame *frame)
{
    const prof_frame *parent = frame - 1;
    const prof_tally *tally = prof_tally_of(parent);
    if (parent->depth && (!tally->ended || tally->is_sampled || tally->nesting ||
                          parent->extra.outer_depth || parent->key & PROF_GHOST))
        return UINT64_MAX; /* its time is not all in one place */
    return prof_not_negative(prof_signed_ticks_to_ns(tally->self_ticks + parent->self_ticks) +
                             prof_cost_ns(prof_tally_of(frame)->stood_for, prof_costs.untimed_q8));
}

/* A sample this many times longer than is usual is more likely a stall than a sign of the rest. */
enum { PROF_WILDEST_SAMPLE = 128 };

/* What a sample says that each untimed call took. They had no counter reads to pay for. */
static prof_times prof_typical_call(const prof_tally *tally, uint64_t total_ns, uint64_t self_ns)
{
    const uint64_t reads_ns = prof_cost_ns(1, prof_costs.sample_q8);
    const uint64_t mean_ns =
        prof_not_negative(tally->guessed.total_ns) / prof_max(tally->stood_for, 1);
    const uint64_t usual_ns =
        prof_max(mean_ns, prof_not_negative(tally->typical.total_ns)) + reads_ns;
    const uint64_t stall_ns =
        tally->ended && usual_ns ? prof_sub_or_zero(total_ns, PROF_WILDEST_SAMPLE * usual_ns) : 0;
    const prof_times typical = {total_ns - reads_ns - stall_ns,
                                self_ns - reads_ns -
                                    prof_min(stall_ns, prof_not_negative(self_ns))};
    return typical;
}

/* A timed call stands for the untimed ones since the last. Returns their time. */
static uint64_t prof_extrapolate(prof_frame *frame, uint64_t total_ns)
{
    prof_tally *tally = prof_tally_of(frame);
    const uint64_t skipped = tally->untimed - tally->stood_for;
    const prof_times each =
        prof_typical_call(tally, total_ns, prof_signed_ticks_to_ns(frame->self_ticks));
    const uint64_t excess_ns =
        prof_sub_or_zero(prof_not_negative(skipped * each.self_ns), prof_room_for_guesses(frame));
    const prof_times all = {skipped * each.total_ns - excess_ns,
                            skipped * each.self_ns - excess_ns};
    prof_store_words(&tally->typical, &each, sizeof each);
    PROF_ADD(tally->guessed.total_ns, all.total_ns);
    PROF_ADD(tally->guessed.self_ns, all.self_ns);
    PROF_STORE(tally->stood_for, tally->untimed);
    PROF_ADD(frame[-1].self_ticks,
             -prof_signed_ns_to_ticks(all.self_ns + prof_cost_ns(skipped, prof_costs.untimed_q8)));
    return all.total_ns;
}
