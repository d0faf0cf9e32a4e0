/* A reader's histogram: the sum of many tallies' buckets, and the percentiles that it gives. */
#pragma once

#include "../record/buckets.h"

/* Only the chunks named in `chunks` are ever touched, so most of it is never paged in. */
typedef struct prof_histogram {
    uint64_t chunks;
    uint64_t counts[PROF_CHUNKS][PROF_CHUNK_BUCKETS];
} prof_histogram;

/* Takes the lowest chunk out of a set. */
PROF_INLINE size_t prof_take_chunk(uint64_t *chunks)
{
    const size_t chunk = (size_t)__builtin_ctzll(*chunks);
    *chunks &= *chunks - 1;
    return chunk;
}

/* The counts of a chunk, zeroed if it was not in use. */
PROF_INLINE uint64_t *prof_histogram_chunk(prof_histogram *histogram, size_t chunk)
{
    if (!(histogram->chunks >> chunk & 1))
        memset(histogram->counts[chunk], 0, sizeof histogram->counts[chunk]);
    histogram->chunks |= UINT64_C(1) << chunk;
    return histogram->counts[chunk];
}

static void prof_histogram_add_to_bucket(prof_histogram *histogram, size_t bucket, uint64_t count)
{
    prof_histogram_chunk(histogram, bucket / PROF_CHUNK_BUCKETS)[bucket % PROF_CHUNK_BUCKETS] +=
        count;
}

static void prof_histogram_add(prof_histogram *__restrict sum,
                               const prof_histogram *__restrict more)
{
    for (uint64_t left = more->chunks; left;) {
        const size_t chunk = prof_take_chunk(&left);
        uint64_t *counts = prof_histogram_chunk(sum, chunk);
        for (size_t i = 0; i < PROF_CHUNK_BUCKETS; i++)
            counts[i] += more->counts[chunk][i];
    }
}

/* Walks the buckets that are not empty, in order. Starts zeroed but for `histogram`. */
typedef struct prof_bucket_walk {
    const prof_histogram *histogram;
    size_t next, bucket;
    uint64_t count;
} prof_bucket_walk;

PROF_INLINE prof_bucket_walk prof_walk_buckets(const prof_histogram *histogram)
{
    const prof_bucket_walk walk = {histogram, 0, 0, 0};
    return walk;
}

PROF_INLINE bool prof_next_bucket(prof_bucket_walk *walk)
{
    do {
        if (walk->next % PROF_CHUNK_BUCKETS == 0) {
            const uint64_t left = walk->histogram->chunks >> walk->next / PROF_CHUNK_BUCKETS;
            if (!left)
                return false;
            walk->next += (size_t)__builtin_ctzll(left) * PROF_CHUNK_BUCKETS;
        }
        walk->bucket = walk->next++;
        walk->count =
            walk->histogram
                ->counts[walk->bucket / PROF_CHUNK_BUCKETS][walk->bucket % PROF_CHUNK_BUCKETS];
    } while (!walk->count);
    return true;
}

/* Finds buckets by rank, in rising order, stepping over whole chunks where it can. */
typedef struct prof_rank_search {
    const prof_histogram *histogram;
    uint64_t chunks_left, below, in_chunk;
    size_t chunk;
} prof_rank_search;

static prof_rank_search prof_search_ranks(const prof_histogram *histogram)
{
    const prof_rank_search search = {histogram, histogram->chunks, 0, 0, 0};
    return search;
}

/* The bucket of the call at `rank`, counting from 1. */
static size_t prof_bucket_at_rank(prof_rank_search *search, uint64_t rank)
{
    while (search->below + search->in_chunk < rank && search->chunks_left) {
        search->below += search->in_chunk;
        search->chunk = prof_take_chunk(&search->chunks_left);
        uint64_t sum = 0;
        for (size_t i = 0; i < PROF_CHUNK_BUCKETS; i++)
            sum += search->histogram->counts[search->chunk][i];
        search->in_chunk = sum;
    }
    const uint64_t *counts = search->histogram->counts[search->chunk];
    size_t i = 0;
    for (uint64_t seen = search->below + counts[0]; seen < rank && i + 1 < PROF_CHUNK_BUCKETS;)
        seen += counts[++i];
    return search->chunk * PROF_CHUNK_BUCKETS + i;
}

/* The middle of the bucket that holds the nearest-rank percentile. */
static uint64_t prof_percentile(prof_rank_search *search, uint64_t count, uint64_t per_mille)
{
    const uint64_t rank = count / 1000 * per_mille + (count % 1000 * per_mille + 999) / 1000;
    const size_t bucket = prof_bucket_at_rank(search, rank);
    return prof_bucket_lowest(bucket) + (UINT64_C(1) << prof_bucket_width_bits(bucket)) / 2;
}
