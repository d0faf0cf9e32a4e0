/* The histogram's buckets. Below 128 ns each is 1 ns wide; above, each power of two has 64, so the
 * middle of a bucket is within 0.8% of all that it holds. 64 buckets in a row are a chunk. */
#pragma once

#include "../base/platform.h"

enum {
    PROF_CHUNK_BITS = 6,
    PROF_CHUNK_BUCKETS = 1 << PROF_CHUNK_BITS,
    PROF_WIDTHS = 64 - PROF_CHUNK_BITS,
    PROF_CHUNKS = PROF_WIDTHS + 1,
    PROF_BUCKETS = PROF_CHUNKS * PROF_CHUNK_BUCKETS
};

/* The log2 of the width of the bucket that holds `ns`. */
PROF_INLINE uint64_t prof_width_bits_at(uint64_t ns)
{
    return prof_top_bit(ns >> PROF_CHUNK_BITS);
}

PROF_INLINE size_t prof_bucket_of(uint64_t ns)
{
    const uint64_t bits = prof_width_bits_at(ns);
    return bits * PROF_CHUNK_BUCKETS + (ns >> bits);
}

/* A duration, with the log2 of its bucket's width. */
typedef struct prof_graded {
    uint64_t ns, width_bits;
} prof_graded;

PROF_INLINE prof_graded prof_grade(uint64_t ns)
{
    PROF_PIN(ns);
    const prof_graded duration = {ns, prof_width_bits_at(ns)};
    return duration;
}

/* How far a duration lies above the lowest value of its bucket. */
PROF_INLINE uint64_t prof_excess_of(prof_graded duration)
{
    return duration.ns - (duration.ns >> duration.width_bits << duration.width_bits);
}

PROF_INLINE size_t prof_bucket_width_bits(size_t bucket)
{
    return prof_sub_or_zero(bucket / PROF_CHUNK_BUCKETS, 1);
}

PROF_INLINE uint64_t prof_bucket_lowest(size_t bucket)
{
    const size_t bits = prof_bucket_width_bits(bucket);
    return (uint64_t)(bucket - (bits << PROF_CHUNK_BITS)) << bits;
}

PROF_INLINE uint64_t prof_bucket_highest(size_t bucket)
{
    return prof_bucket_lowest(bucket) + ((UINT64_C(1) << prof_bucket_width_bits(bucket)) - 1);
}
