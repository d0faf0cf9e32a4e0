/* Reading a tally while its owner may be writing it, halted or dead: the other half of the protocol
 * in tally.h. Then the corrections: what probes cost, and the time of calls that were not timed. */
#pragma once

#include "../record/shard.h"
#include "histogram.h"

/* The figures that add across threads and subtract across time. They may wrap on the way. */
typedef struct prof_sums {
    prof_u128 measured_ns; /* 64 bits last 584 years: days, for a server with 100,000 spans open */
    prof_u128 total_ns, self_ns, off_cpu_ns, self_off_cpu_ns;
    uint64_t calls;
    uint64_t measured; /* calls with a duration */
    uint64_t binned;   /* those of them in the histogram */
    uint64_t probe_ns;
} prof_sums;

/* `sign` is 1 or -1. */
PROF_INLINE void prof_sums_add(prof_sums *sums, const prof_sums *more, int sign)
{
    sums->measured_ns += (prof_u128)sign * more->measured_ns;
    sums->total_ns += (prof_u128)sign * more->total_ns;
    sums->calls += (uint64_t)sign * more->calls;
    sums->measured += (uint64_t)sign * more->measured;
    sums->binned += (uint64_t)sign * more->binned;
    sums->self_ns += (prof_u128)sign * more->self_ns;
    sums->probe_ns += (uint64_t)sign * more->probe_ns;
    sums->off_cpu_ns += (prof_u128)sign * more->off_cpu_ns;
    sums->self_off_cpu_ns += (prof_u128)sign * more->self_off_cpu_ns;
}

/* All that is known of some calls. */
typedef struct prof_calls {
    prof_sums sums;
    uint64_t min_ns, max_ns;
    prof_histogram histogram;
} prof_calls;

static void prof_calls_clear(prof_calls *calls)
{
    memset(&calls->sums, 0, sizeof calls->sums);
    calls->min_ns = UINT64_MAX;
    calls->max_ns = 0;
    calls->histogram.chunks = 0;
}

static void prof_calls_add(prof_calls *calls, const prof_calls *more)
{
    prof_sums_add(&calls->sums, &more->sums, 1);
    calls->min_ns = prof_min(calls->min_ns, more->min_ns);
    calls->max_ns = prof_max(calls->max_ns, more->max_ns);
    prof_histogram_add(&calls->histogram, &more->histogram);
}

/* The links and chunks that a reader may still follow: a spoiled arena can hold cycles. */
typedef uint64_t prof_budget;

static prof_budget prof_full_budget(void)
{
    return prof_arena_used() / PROF_CACHE_LINE + (1 << 20);
}

#define PROF_MAY_FOLLOW(budget, pointer) (PROF_HOLDS(pointer) && *(budget) && (--*(budget), true))

static void prof_count_in_bucket(prof_calls *calls, size_t bucket, uint64_t count)
{
    prof_histogram_add_to_bucket(&calls->histogram, bucket, count);
    calls->sums.binned += count;
    calls->sums.measured_ns += (prof_u128)count * prof_bucket_lowest(bucket);
}

/* Copies a chunk and sums its counts, plain and weighted by each bucket's lowest value. */
PROF_INLINE void prof_read_chunk(prof_calls *calls, size_t chunk, const uint32_t *shared)
{
    /* Going down, the sum of the running sums weighs bucket i by i + 1, with no multiplication. */
    uint64_t count = 0, weighted = 0;
    uint64_t *copy = calls->histogram.counts[chunk];
#pragma GCC unroll 8
    for (size_t i = PROF_CHUNK_BUCKETS; i-- > 0;) {
        count += copy[i] = PROF_LOAD(shared[i]);
        weighted += count;
    }
    const size_t first = chunk * PROF_CHUNK_BUCKETS;
    calls->histogram.chunks |= UINT64_C(1) << chunk;
    calls->sums.binned += count;
    calls->sums.measured_ns += (prof_u128)count * prof_bucket_lowest(first) +
                               ((prof_u128)(weighted - count) << prof_bucket_width_bits(first));
}

PROF_INLINE uint64_t prof_chunks_of(const prof_tally *tally)
{
    return PROF_LOAD(tally->chunks) & ((UINT64_C(1) << PROF_CHUNKS) - 1);
}

static void prof_prefetch_buckets(const prof_tally *tally)
{
    for (uint64_t left = prof_chunks_of(tally); left;)
        prof_prefetch(prof_tally_chunk(tally, prof_take_chunk(&left)), PROF_CHUNK_BYTES);
}

static void prof_read_buckets(prof_calls *calls, const prof_tally *tally, prof_budget *budget)
{
    prof_calls_clear(calls);
    for (uint64_t left = prof_chunks_of(tally); left;) {
        const size_t chunk = prof_take_chunk(&left);
        const uint32_t *shared = prof_tally_chunk(tally, chunk);
        if (prof_arena_holds(shared, PROF_CHUNK_BYTES))
            prof_read_chunk(calls, chunk, shared);
    }
    for (const prof_carry *carry = PROF_LOAD(tally->carries); PROF_MAY_FOLLOW(budget, carry);
         carry = PROF_PEEK(carry->next)) {
        const size_t bucket = PROF_PEEK(carry->bucket) % PROF_BUCKETS;
        const uint64_t low = prof_histogram_chunk(
            &calls->histogram, bucket / PROF_CHUNK_BUCKETS)[bucket % PROF_CHUNK_BUCKETS];
        prof_count_in_bucket(calls, bucket,
                             prof_carried_count(PROF_LOAD(carry->flips), (uint32_t)low) - low);
    }
    calls->sums.measured = calls->sums.binned + PROF_LOAD(tally->unbinned);
}

/* Counts the pending call as its owner will file it. */
static void prof_count_pending(prof_calls *calls, const prof_tally *tally, uint64_t ns)
{
    const size_t bucket = prof_bucket_of(ns);
    calls->sums.measured++;
    if ((prof_width_bits_at(ns) && PROF_LOAD(tally->spare_chunk)) ||
        prof_tally_chunk(tally, bucket / PROF_CHUNK_BUCKETS)) {
        prof_count_in_bucket(calls, bucket, 1);
        ns = prof_excess_of(prof_grade(ns));
    }
    calls->sums.measured_ns += ns;
}

/* Reads the durations. A pass that raced the writer may have missed the call that was pending,
 * which the next is sure to see. After that, a pass is good enough once the time outside the
 * buckets that came during it, the only doubt in its total, is less than one call. */
static void prof_read_durations(prof_calls *calls, const prof_tally *tally, prof_budget *budget)
{
    for (int pass = 0; pass < 16; pass++) {
        const uint64_t ended = PROF_LOAD(tally->ended);
        const uint64_t settled_ns = PROF_LOAD(tally->settled_excess_ns);
        const uint64_t pending_ticks = PROF_LOAD(tally->pending_ticks);
        const uint64_t outermost_ns = PROF_LOAD(tally->outermost_ns);
        prof_read_buckets(calls, tally, budget);
        const uint64_t excess_ns = PROF_LOAD(tally->excess_ns);
        const uint64_t doubt_ns =
            excess_ns - settled_ns + PROF_LOAD(tally->outermost_ns) - outermost_ns;
        calls->max_ns = prof_tally_ns(tally, PROF_LOAD(tally->max_ticks));
        calls->sums.total_ns = outermost_ns;

        if (calls->sums.measured < ended) {
            calls->sums.measured_ns += settled_ns;
            prof_count_pending(calls, tally, prof_tally_ns(tally, pending_ticks));
            break;
        }
        calls->sums.measured_ns += excess_ns;
        if (PROF_LOAD(tally->ended) == ended || (pass && doubt_ns <= calls->max_ns))
            break;
    }
    *budget = prof_sub_or_zero(*budget, (uint64_t)__builtin_popcountll(calls->histogram.chunks));
    if (calls->sums.measured)
        calls->min_ns = prof_tally_ns(tally, PROF_LOAD(tally->min_ticks));
}

/* x * numerator / denominator, for estimates. */
static uint64_t prof_scale(uint64_t x, uint64_t numerator, uint64_t denominator)
{
    if (numerator == denominator || !denominator)
        return x;
    const double scaled = (double)prof_not_negative(x) * (double)numerator / (double)denominator;
    return scaled < 9e18 ? (uint64_t)scaled : 0;
}

/* The time of a tally's untimed calls. */
typedef struct prof_guess {
    uint64_t calls;
    prof_times all;
    uint64_t in_parent_ns; /* of those since the last sample, which the parent is still charged */
} prof_guess;

static prof_guess prof_guess_untimed(const prof_tally *tally)
{
    prof_guess guess = {0, {0, 0}, 0};
    prof_times typical;
    prof_load_words(&guess.all, &tally->guessed, sizeof guess.all);
    const uint64_t stood_for = PROF_LOAD(tally->stood_for);
    guess.calls = PROF_LOAD(tally->untimed);
    if (guess.calls == stood_for)
        return guess;
    prof_load_words(&typical, &tally->typical, sizeof typical);
    const prof_times basis = stood_for ? guess.all : typical;
    const uint64_t since = guess.calls - stood_for;
    const uint64_t self_ns =
        prof_scale(prof_not_negative(basis.self_ns), since, prof_max(stood_for, 1));
    guess.all.total_ns +=
        prof_scale(prof_not_negative(basis.total_ns), since, prof_max(stood_for, 1));
    guess.all.self_ns += self_ns;
    guess.in_parent_ns = self_ns + prof_cost_ns(since, prof_costs.untimed_q8);
    return guess;
}

/* The part of a tally's self time that belongs to untimed calls of its children. */
static uint64_t prof_untimed_children_ns(const prof_tally *tally, prof_budget *budget)
{
    uint64_t ns = 0;
    for (const prof_tally *child = PROF_LOAD(tally->sampled_children);
         PROF_MAY_FOLLOW(budget, child); child = PROF_PEEK(child->next_sampled))
        ns += prof_guess_untimed(child).in_parent_ns;
    return ns;
}

static void prof_read_tally(prof_calls *calls, const prof_tally *tally, bool is_span,
                            prof_budget *budget)
{
    prof_sums *sums = &calls->sums;
    prof_read_durations(calls, tally, budget);
    sums->calls = sums->measured + PROF_LOAD(tally->spoiled);
    if (tally->kind != PROF_NESTING)
        sums->total_ns = sums->measured_ns;
    if (is_span)
        return;

    const uint64_t ended = PROF_LOAD(tally->ended);
    const uint64_t self_ticks = prof_scale(PROF_LOAD(tally->self_ticks), sums->measured, ended);
    const prof_guess guess = prof_guess_untimed(tally);
    const uint64_t reads_ns =
        prof_cost_ns(sums->measured, guess.calls ? prof_costs.sample_q8 : prof_costs.inside_q8);
    sums->calls += guess.calls;
    sums->total_ns += prof_not_negative(guess.all.total_ns);
    sums->self_ns =
        (prof_u128)(int64_t)(prof_signed_ticks_to_ns(self_ticks) - reads_ns + guess.all.self_ns -
                             prof_untimed_children_ns(tally, budget));
    sums->probe_ns = reads_ns + prof_cost_ns(guess.calls, prof_costs.untimed_q8);
    sums->off_cpu_ns = PROF_LOAD(tally->off_cpu.total_ns);
    sums->self_off_cpu_ns = PROF_LOAD(tally->off_cpu.self_ns);
}
