/* A tally: one thread's figures for one path, and the protocol that keeps them exact for a reader
 * that comes at any instant, even after the writer was killed. Only the owning thread writes.
 *
 * The sum of the durations is not stored. It is each bucket's count times its lowest value, plus
 * `excess_ns`; so a reader's total agrees with the buckets that it saw, however it raced.
 *
 * Work that needs a counter read has to wait for it, while other work runs beside the read. So
 * a stop leaves its own duration pending and files the one before, in this order:
 *
 *     1. excess_ns = settled_excess_ns + the excess of the pending call
 *     2. its bucket += 1
 *     3. settled_excess_ns = excess_ns
 *     4. pending_ticks = the new duration
 *     5. ended += 1
 *
 * While the buckets add up to less than `ended`, step 2 is yet to come, and a reader adds the
 * pending call itself, from two words that only change after it. */
#pragma once

#include "../base/clock.h"
#include "buckets.h"
#include "paths.h"

typedef enum prof_tally_kind {
    PROF_PLAIN,    /* sections and spans */
    PROF_NESTING,  /* the calls of a section that had a call of the same section inside */
    PROF_RECORDED, /* prof_record: its ticks are nanoseconds, and it files each call at once */
} prof_tally_kind;

/* Buckets have 32 bits. One that reaches 2^30 gets a carry, which counts the flips of its top bit,
 * and catches up midway between them. If the two disagree in parity, the carry is one behind; so
 * they need not change together, as long as a reader takes the bucket first. */
enum { PROF_CARRY_DUE = 1 << 30 };

typedef struct prof_carry {
    struct prof_carry *next;
    uint64_t flips;
    uint32_t bucket;
} prof_carry;

/* Times of a section's calls, with children and without. */
typedef struct prof_times {
    uint64_t total_ns, self_ns;
} prof_times;

typedef struct prof_tally {
    /* The line that every stop touches. */
    uint64_t ended, pending_ticks;
    uint64_t excess_ns, settled_excess_ns;
    uint64_t self_ticks;
    uint64_t min_ticks;     /* a call is routine if it lasts from this */
    uint64_t routine_ticks; /* to this, */
    uint64_t routine_until; /* and ends before this; 0 unless a brief one is pending */

    /* Of the buckets 2^w ns wide, the one for `ns` is counts[w][ns >> w]. Only the second chunk of
     * each array exists, or both for w = 0. For the others one chunk is kept spare, so that a
     * reader can tell now whether the pending call will get a bucket. */
    uint32_t *counts[PROF_WIDTHS], *spare_chunk;
    uint64_t chunks; /* a bit for each that may exist */
    prof_carry *carries;
    uint64_t unbinned; /* a bucket from 0 up, for calls that found no room for their own */

    /* Sampling. Each timed call stands for the untimed ones since the last. */
    uint64_t untimed;
    uint64_t skips_left;
    uint64_t key; /* in the index */
    uint64_t stood_for;
    prof_times guessed, typical; /* of them all, and of one by the latest sample */
    struct prof_tally *sampled_children, *next_sampled;
    bool is_sampled;

    bool has_pending;
    bool is_loop;
    uint8_t kind;
    uint32_t thread; /* the number of its shard */
    uint64_t max_ticks;
    uint64_t to_beat_ticks, second_ends; /* for the slow log */
    uint64_t spoiled;                    /* calls during which the clock went back */
    prof_times off_cpu;
    uint64_t outermost_ns;  /* PROF_NESTING: time less that of the calls inside */
    uint64_t path_sections; /* a Bloom filter of the sections on its path */
    prof_path *path;
    struct prof_tally *next; /* of the same path */
    struct prof_tally *nesting;
    struct prof_podium *podium;
} prof_tally;

#define PROF_CHUNK_BYTES (PROF_CHUNK_BUCKETS * sizeof(uint32_t))

/* Stands in for buckets not yet made. A count of 0 takes the slow path, which makes them. */
static const uint32_t prof_no_counts[2 * PROF_CHUNK_BUCKETS] = {0};

static uint32_t *prof_new_chunks(size_t count)
{
    return (uint32_t *)prof_arena_alloc(count * PROF_CHUNK_BYTES, PROF_FOR_HISTOGRAMS);
}

static prof_tally *prof_tally_make(prof_path *path, uint32_t thread, prof_tally_kind kind)
{
    prof_tally *tally = path ? PROF_NEW(prof_tally, PROF_FOR_COUNTS) : NULL;
    if (!tally)
        return NULL;
    uint32_t *none = (uint32_t *)(uintptr_t)prof_no_counts; /* NOLINT(performance-no-int-to-ptr) */
    for (size_t width = 0; width < PROF_WIDTHS; width++)
        tally->counts[width] = none;
    tally->spare_chunk = prof_new_chunks(1);
    tally->min_ticks = UINT64_MAX;
    tally->kind = (uint8_t)kind;
    tally->thread = thread;
    tally->path = path;
    tally->next = PROF_LOAD(path->tallies);
    while (!PROF_SWAP_IF(path->tallies, tally->next, tally))
        continue;
    return tally;
}

static uint64_t prof_tally_ns(const prof_tally *tally, uint64_t ticks)
{
    return tally->kind == PROF_RECORDED ? ticks : prof_ticks_to_ns(ticks);
}

PROF_INLINE uint32_t *prof_tally_count(const prof_tally *tally, uint64_t ns)
{
    const uint64_t bits = prof_width_bits_at(ns);
    return &tally->counts[bits][ns >> bits];
}

/* A chunk's counts, or NULL if it has none. */
PROF_INLINE const uint32_t *prof_tally_chunk(const prof_tally *tally, size_t chunk)
{
    const uint32_t *counts = PROF_LOAD(tally->counts[prof_sub_or_zero(chunk, 1)]);
    if (counts == prof_no_counts)
        return NULL;
    /* A spoiled pointer may wrap. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const uint32_t *)((uintptr_t)counts + (chunk ? PROF_CHUNK_BYTES : 0));
}

PROF_INLINE uint64_t prof_carried_count(uint64_t flips, uint32_t count)
{
    return (flips + ((flips ^ count >> 31) & 1)) << 31 | (count & INT32_MAX);
}

/* Steps 1 to 3, worked out but not yet taken. */
typedef struct prof_filing {
    uint32_t *counts;
    size_t place;
    uint64_t excess_ns;
} prof_filing;

PROF_INLINE prof_filing prof_filing_of(const prof_tally *tally, prof_graded duration)
{
    prof_filing filing = {NULL, duration.ns >> duration.width_bits, prof_excess_of(duration)};
    PROF_PIN(filing.excess_ns);
    filing.counts = tally->counts[duration.width_bits];
    filing.excess_ns += tally->settled_excess_ns;
    PROF_PIN(filing.excess_ns);
    return filing;
}

/* Whether the bucket is in use already, and needs no carry. */
PROF_INLINE bool prof_filing_is_routine(prof_filing filing)
{
    return PROF_LIKELY(filing.counts[filing.place] % PROF_CARRY_DUE);
}

PROF_INLINE void prof_tally_commit(prof_tally *tally, prof_filing filing)
{
    PROF_PIN(filing.place);
    PROF_STORE(tally->excess_ns, filing.excess_ns);
    PROF_INCREMENT_32(filing.counts[filing.place]);
    PROF_STORE(tally->settled_excess_ns, filing.excess_ns);
}

static prof_carry *prof_tally_carry(prof_tally *tally, size_t bucket)
{
    prof_carry *carry = tally->carries;
    while (carry && carry->bucket != bucket)
        carry = carry->next;
    if (!carry && (carry = PROF_NEW(prof_carry, PROF_FOR_COUNTS)) != NULL) {
        carry->bucket = (uint32_t)bucket;
        carry->next = tally->carries;
        PROF_STORE(tally->carries, carry);
    }
    return carry;
}

/* Gives the bucket for `ns` its chunk or its carry, if it needs one. False if there is no room. */
static bool prof_tally_make_room(prof_tally *tally, uint64_t ns)
{
    const uint64_t bits = prof_width_bits_at(ns);
    if (tally->counts[bits] == prof_no_counts) {
        if (!bits || !tally->spare_chunk)
            return false;
        PROF_STORE(tally->chunks, tally->chunks | UINT64_C(2) << bits);
        PROF_STORE(tally->counts[bits], tally->spare_chunk - PROF_CHUNK_BUCKETS);
        PROF_STORE(tally->spare_chunk, prof_new_chunks(1));
    }
    const uint32_t count = *prof_tally_count(tally, ns);
    if (!(count & PROF_CARRY_DUE))
        return true;
    prof_carry *carry = prof_tally_carry(tally, prof_bucket_of(ns));
    if (carry)
        PROF_STORE(carry->flips, prof_carried_count(carry->flips, count) >> 31);
    return carry != NULL;
}

/* With no room for its bucket, the call is counted without one. */
PROF_NOINLINE static void prof_tally_file_slowly(prof_tally *tally, uint64_t ns)
{
    if (prof_tally_make_room(tally, ns)) {
        prof_tally_commit(tally, prof_filing_of(tally, prof_grade(ns)));
        return;
    }
    PROF_STORE(tally->excess_ns, tally->settled_excess_ns + ns);
    PROF_ADD(tally->unbinned, 1);
    PROF_STORE(tally->settled_excess_ns, tally->excess_ns);
    prof_count_fault(tally->path->section, PROF_DROPPED_HISTOGRAM);
}

PROF_INLINE void prof_tally_file(prof_tally *tally, uint64_t ns)
{
    const prof_filing filing = prof_filing_of(tally, prof_grade(ns));
    if (prof_filing_is_routine(filing))
        prof_tally_commit(tally, filing);
    else
        prof_tally_file_slowly(tally, ns);
}

/* Steps 4 and 5. */
PROF_INLINE void prof_tally_hold(prof_tally *tally, uint64_t ticks)
{
    PROF_STORE(tally->pending_ticks, ticks);
    PROF_ADD(tally->ended, 1);
}

/* Right if prof_is_routine_call holds, and otherwise harmless. */
PROF_INLINE prof_graded prof_pending_duration(const prof_tally *tally)
{
    return prof_grade(prof_brief_ticks_to_ns(tally->pending_ticks));
}

PROF_INLINE bool prof_is_routine_call(const prof_tally *tally, uint64_t ticks, uint64_t now)
{
    return PROF_LIKELY(now < tally->routine_until) && PROF_LIKELY(ticks >= tally->min_ticks) &&
           PROF_LIKELY(ticks <= tally->routine_ticks);
}

/* The narrowest buckets fill two chunks, more than is kept spare, so they are made ahead. */
PROF_NOINLINE static void prof_tally_lower_min(prof_tally *tally, uint64_t ticks)
{
    if (!prof_width_bits_at(prof_tally_ns(tally, ticks)) && tally->counts[0] == prof_no_counts) {
        uint32_t *counts = prof_new_chunks(2);
        PROF_STORE(tally->chunks, tally->chunks | 3);
        if (counts)
            PROF_STORE(tally->counts[0], counts);
    }
    PROF_STORE(tally->min_ticks, ticks);
}

/* Comes before the call is counted, so that no reader sees a call outside the extremes. */
PROF_INLINE void prof_tally_widen(prof_tally *tally, uint64_t ticks)
{
    if (PROF_UNLIKELY(ticks < tally->min_ticks))
        prof_tally_lower_min(tally, ticks);
    if (PROF_UNLIKELY(ticks > tally->max_ticks))
        PROF_STORE(tally->max_ticks, ticks);
}

/* Adds any call. The next is routine if this one is brief, and that sets no record and is of no
 * interest to the slow log. */
PROF_INLINE void prof_tally_add(prof_tally *tally, uint64_t ticks)
{
    prof_tally_widen(tally, ticks);
    if (tally->has_pending)
        prof_tally_file(tally, prof_ticks_to_ns(tally->pending_ticks));
    tally->has_pending = true;
    prof_tally_hold(tally, ticks);
    tally->routine_ticks =
        prof_min(prof_min(tally->max_ticks, tally->to_beat_ticks), prof_clock.brief_ticks);
    tally->routine_until = ticks <= prof_clock.brief_ticks ? tally->second_ends : 0;
}

/* With no counter read to hide behind, there is no gain in leaving the call pending. */
PROF_INLINE void prof_tally_record(prof_tally *tally, uint64_t ns)
{
    prof_tally_widen(tally, ns);
    prof_tally_hold(tally, ns);
    prof_tally_file(tally, ns);
}

/* Finishes the filing of a writer that died, or left a probe by longjmp. */
static void prof_tally_repair(prof_tally *tally)
{
    uint64_t filed = tally->unbinned;
    for (size_t chunk = 0; chunk < PROF_CHUNKS; chunk++) {
        const uint32_t *counts = prof_tally_chunk(tally, chunk);
        for (size_t i = 0; counts && i < PROF_CHUNK_BUCKETS; i++)
            filed += counts[i];
        if (counts && counts == tally->spare_chunk)
            PROF_STORE(tally->spare_chunk, prof_new_chunks(1));
    }

    /* At most one call is unfiled, so parity tells, and carries do not matter. */
    if ((filed ^ tally->ended) & 1)
        prof_tally_file(tally, prof_tally_ns(tally, tally->pending_ticks));
    PROF_STORE(tally->settled_excess_ns, tally->excess_ns);
    tally->has_pending = false;
    tally->routine_until = tally->second_ends = 0;
}
