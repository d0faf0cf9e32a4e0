/* Histograms packed small, for keeping. Neighbouring buckets hold like counts, so a chunk is its
 * first count and then the differences, each in as many bits as the largest needs:
 *
 *     word: the set of chunks, then for each:  word: the first count   word: bits   `bits` words
 */
#pragma once

#include "histogram.h"

static size_t prof_packed_words_at_most(const prof_histogram *histogram)
{
    return 1 + (size_t)__builtin_popcountll(histogram->chunks) * (2 + PROF_CHUNK_BUCKETS);
}

/* Small differences of either sign become small numbers. */
PROF_INLINE uint64_t prof_zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

PROF_INLINE uint64_t prof_unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

static uint64_t *prof_pack_chunk(uint64_t *out, const uint64_t *counts)
{
    uint64_t steps[PROF_CHUNK_BUCKETS], any = 0;
    steps[0] = 0;
    for (size_t i = 1; i < PROF_CHUNK_BUCKETS; i++)
        any |= steps[i] = prof_zigzag(counts[i] - counts[i - 1]);
    const unsigned bits = any ? 64 - (unsigned)__builtin_clzll(any) : 0;
    *out++ = counts[0];
    *out++ = bits;

    uint64_t word = 0;
    for (unsigned i = 0, filled = 0; bits && i < PROF_CHUNK_BUCKETS; i++) {
        word |= steps[i] << filled;
        filled += bits;
        if (filled >= 64) {
            *out++ = word;
            filled -= 64;
            word = filled ? steps[i] >> (bits - filled) : 0;
        }
    }
    return out;
}

static const uint64_t *prof_unpack_chunk(const uint64_t *in, uint64_t *counts)
{
    uint64_t count = *in++;
    const size_t bits = *in++;
    for (size_t i = 0, at = 0; i < PROF_CHUNK_BUCKETS; i++, at += bits) {
        if (bits) {
            uint64_t step = in[at / 64] >> at % 64;
            if (at % 64 && at % 64 + bits > 64)
                step |= in[at / 64 + 1] << (64 - at % 64);
            count += prof_unzigzag(step & UINT64_MAX >> (64 - bits));
        }
        counts[i] = count;
    }
    return in + bits;
}

/* Returns the number of words written. */
static size_t prof_pack(uint64_t *out, const prof_histogram *histogram)
{
    uint64_t *end = out;
    *end++ = histogram->chunks;
    for (uint64_t left = histogram->chunks; left;)
        end = prof_pack_chunk(end, histogram->counts[prof_take_chunk(&left)]);
    return (size_t)(end - out);
}

static void prof_unpack(prof_histogram *histogram, const uint64_t *in)
{
    histogram->chunks = *in++;
    for (uint64_t left = histogram->chunks; left;)
        in = prof_unpack_chunk(in, histogram->counts[prof_take_chunk(&left)]);
}

/* Takes an earlier state out of a histogram, and returns how many calls are left in it. */
static uint64_t prof_subtract_packed(prof_histogram *histogram, const uint64_t *in)
{
    const uint64_t earlier = *in++;
    uint64_t remaining = 0;
    for (uint64_t left = histogram->chunks | earlier; left;) {
        const size_t chunk = prof_take_chunk(&left);
        uint64_t before[PROF_CHUNK_BUCKETS] = {0};
        if (earlier >> chunk & 1)
            in = prof_unpack_chunk(in, before);
        uint64_t *counts = prof_histogram_chunk(histogram, chunk);
        for (size_t i = 0; i < PROF_CHUNK_BUCKETS; i++)
            remaining += counts[i] = prof_sub_or_zero(counts[i], before[i]);
    }
    return remaining;
}
