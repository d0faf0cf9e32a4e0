/* A tally: one thread's figures for one path, and the protocol that keeps them exact for a reader
 * that comes at any instant, even after the writer was killed. Only the owning thread writes.
 *
 * The sum of the durations is not stored. It is each bucket's count times its lowest value, plus
 * `excess_ns`; so a reader's total agrees with the buckets that it saw, however it raced.
 *
 * Work that depends on a counter read adds to a probe's cost; other work hides behind the read. So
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

/* Buckets have 32 bits. One that reaches 2^31 gets a carry, which counts the flips of its top bit.
 * If the two disagree in parity, the carry is one behind; so they need not change together, as
 * long as a reader takes the bucket first. */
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

    /* Offsets from the tally; 0 until needed. One chunk is kept spare, so that a reader can tell
     * now whether the pending call will get a bucket. */
    uint32_t chunks[PROF_CHUNKS], spare_chunk;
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

/* What a stop needs of a tally, for calls of up to 2 ms. */
enum { PROF_TALLY_HOT_BYTES = 2 * PROF_CACHE_LINE };

#define PROF_CHUNK_BYTES (PROF_CHUNK_BUCKETS * sizeof(uint32_t))

static void prof_tally_renew_spare(prof_tally *tally)
{
    const char *chunk = (const char *)prof_arena_alloc(PROF_CHUNK_BYTES, PROF_FOR_HISTOGRAMS);
    PROF_STORE(tally->spare_chunk, chunk ? (uint32_t)(chunk - (char *)tally) : 0);
}

static prof_tally *prof_tally_make(prof_path *path, uint32_t thread, prof_tally_kind kind)
{
    prof_tally *tally = path ? PROF_NEW(prof_tally, PROF_FOR_COUNTS) : NULL;
    if (!tally)
        return NULL;
    prof_tally_renew_spare(tally);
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

PROF_INLINE uint32_t *prof_tally_chunk(prof_tally *tally, uint32_t offset)
{
    return (uint32_t *)(void *)((char *)tally + offset);
}

PROF_INLINE uint64_t prof_carried_count(uint64_t flips, uint32_t count)
{
    return (flips + ((flips ^ count >> 31) & 1)) << 31 | (count & INT32_MAX);
}

/* Steps 1 to 3. */
PROF_INLINE void prof_tally_bump(prof_tally *tally, uint32_t *count, uint64_t excess_ns)
{
    const uint64_t excess = PROF_APART(tally->settled_excess_ns) + excess_ns;
    const uint32_t bumped = *count + 1;
    PROF_STORE(tally->excess_ns, excess);
    PROF_STORE(*count, bumped);
    PROF_STORE(tally->settled_excess_ns, excess);
}

/* Files a duration if its bucket exists and needs no carry. Otherwise changes nothing. */
PROF_INLINE bool prof_tally_try_file(prof_tally *tally, uint64_t ns)
{
    const uint32_t offset = tally->chunks[prof_chunk_of(ns)];
    if (PROF_UNLIKELY(!offset))
        return false;
    uint32_t *count = prof_tally_chunk(tally, offset) + prof_place_in_chunk(ns);
    if (PROF_UNLIKELY(((*count + 1) & INT32_MAX) == 0))
        return false;
    prof_tally_bump(tally, count, prof_excess_of(ns));
    return true;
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

/* Makes what prof_tally_try_file lacked, and files; or else counts the call with no bucket. */
PROF_NOINLINE static void prof_tally_file_with_room(prof_tally *tally, uint64_t ns)
{
    uint32_t *offset = &tally->chunks[prof_chunk_of(ns)];
    if (*offset) {
        uint32_t *count = prof_tally_chunk(tally, *offset) + prof_place_in_chunk(ns);
        prof_carry *carry = prof_tally_carry(tally, prof_bucket_of(ns));
        if (carry) {
            /* Catches up with the last flip, just before the next. */
            PROF_STORE(carry->flips, prof_carried_count(carry->flips, *count) >> 31);
            prof_tally_bump(tally, count, prof_excess_of(ns));
            return;
        }
    } else if (tally->spare_chunk) {
        PROF_STORE(*offset, tally->spare_chunk);
        prof_tally_renew_spare(tally);
        if (prof_tally_try_file(tally, ns))
            return;
    }
    PROF_STORE(tally->excess_ns, tally->settled_excess_ns + ns);
    PROF_ADD(tally->unbinned, 1);
    PROF_STORE(tally->settled_excess_ns, tally->excess_ns);
    prof_count_fault(tally->path->section, PROF_DROPPED_HISTOGRAM);
}

PROF_INLINE void prof_tally_file(prof_tally *tally, uint64_t ns)
{
    if (!prof_tally_try_file(tally, ns))
        prof_tally_file_with_room(tally, ns);
}

/* Steps 4 and 5. */
PROF_INLINE void prof_tally_hold(prof_tally *tally, uint64_t ticks)
{
    PROF_STORE(tally->pending_ticks, ticks);
    PROF_ADD(tally->ended, 1);
}

PROF_INLINE void prof_tally_hold_nothing(prof_tally *tally)
{
    tally->has_pending = false;
    tally->routine_until = 0;
}

/* Steps 1 to 3 for the pending call, if there is one, it is brief, and it needs no memory.
 * Otherwise changes nothing. One of the holds must follow. */
PROF_INLINE bool prof_tally_try_settle(prof_tally *tally)
{
    return PROF_LIKELY(PROF_APART(tally->routine_until)) &&
           prof_tally_try_file(tally, prof_brief_ticks_to_ns(PROF_APART(tally->pending_ticks)));
}

PROF_INLINE bool prof_is_routine_call(const prof_tally *tally, uint64_t ticks, uint64_t now)
{
    return PROF_LIKELY(ticks >= PROF_APART(tally->min_ticks)) &&
           PROF_LIKELY(ticks <= PROF_APART(tally->routine_ticks)) &&
           PROF_LIKELY(now < PROF_APART(tally->routine_until));
}

/* Comes before the call is counted, so that no reader sees a call outside the extremes. */
PROF_INLINE void prof_tally_widen(prof_tally *tally, uint64_t ticks)
{
    if (PROF_UNLIKELY(ticks < tally->min_ticks))
        PROF_STORE(tally->min_ticks, ticks);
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
        for (size_t i = 0; tally->chunks[chunk] && i < PROF_CHUNK_BUCKETS; i++)
            filed += prof_tally_chunk(tally, tally->chunks[chunk])[i];
        if (tally->spare_chunk && tally->chunks[chunk] == tally->spare_chunk)
            prof_tally_renew_spare(tally);
    }

    /* At most one call is unfiled, so parity tells, and carries do not matter. */
    if ((filed ^ tally->ended) & 1)
        prof_tally_file(tally, prof_tally_ns(tally, tally->pending_ticks));
    PROF_STORE(tally->settled_excess_ns, tally->excess_ns);
    prof_tally_hold_nothing(tally);
    tally->second_ends = 0;
}
