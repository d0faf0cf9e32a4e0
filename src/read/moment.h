/* A moment: the profile's counters at one time, packed, so that a later snapshot can subtract them
 * and show a window. It is one private buffer: a head, a table of places, and the records. */
#pragma once

#include "../base/scratch.h"
#include "packing.h"
#include "threads.h"

typedef struct prof_section_faults {
    uint64_t section;
    uint64_t counts[PROF_FAULT_KINDS];
} prof_section_faults;

/* Followed by the place of each path's record, or 0. A record is its sums and packed buckets. */
typedef struct prof_moment {
    size_t mapped_size;
    uint64_t taken_ns;
    uint32_t flips;
    size_t path_count;
    size_t thread_count, threads_at; /* prof_thread_sums, by shard */
    size_t fault_count, faults_at;   /* prof_section_faults, by rising section */
} prof_moment;

static void prof_moment_free(prof_moment *moment)
{
    if (moment)
        munmap(moment, moment->mapped_size);
}

static const void *prof_moment_at(const prof_moment *moment, size_t place)
{
    return (const char *)moment + place;
}

/* A moment being written. */
typedef struct prof_moment_draft {
    prof_buffer buffer;
    bool failed;
} prof_moment_draft;

static prof_moment *prof_draft_head(const prof_moment_draft *draft)
{
    return (prof_moment *)(void *)draft->buffer.data;
}

static char *prof_draft_room(prof_moment_draft *draft, size_t size)
{
    char *room = draft->failed ? NULL : prof_buffer_room(&draft->buffer, size);
    draft->failed = !room;
    return room;
}

static void prof_draft_begin(prof_moment_draft *draft, uint64_t taken_ns, uint32_t flips,
                             size_t path_count)
{
    const size_t size = sizeof(prof_moment) + path_count * sizeof(size_t);
    if (!prof_draft_room(draft, size))
        return;
    draft->buffer.len = size;
    prof_draft_head(draft)->taken_ns = taken_ns;
    prof_draft_head(draft)->flips = flips;
    prof_draft_head(draft)->path_count = path_count;
}

static void prof_draft_add_path(prof_moment_draft *draft, size_t path, const prof_calls *calls)
{
    char *room =
        prof_draft_room(draft, sizeof calls->sums +
                                   prof_packed_words_at_most(&calls->histogram) * sizeof(uint64_t));
    if (!room)
        return;
    ((size_t *)(prof_draft_head(draft) + 1))[path] = draft->buffer.len;
    memcpy(room, &calls->sums, sizeof calls->sums);
    const size_t words =
        prof_pack((uint64_t *)(void *)(room + sizeof calls->sums), &calls->histogram);
    draft->buffer.len += sizeof calls->sums + words * sizeof(uint64_t);
}

/* Returns the moment, or NULL if memory ran out. */
static prof_moment *prof_draft_finish(prof_moment_draft *draft, const prof_thread_row *threads,
                                      size_t thread_count, const prof_section_faults *faults,
                                      size_t fault_count)
{
    const size_t threads_size = thread_count * sizeof threads->sums;
    char *room = prof_draft_room(draft, threads_size + fault_count * sizeof *faults);
    if (!room) {
        prof_buffer_free(&draft->buffer);
        return NULL;
    }
    for (size_t i = 0; i < thread_count; i++)
        memcpy(room + i * sizeof threads->sums, &threads[i].sums, sizeof threads->sums);
    memcpy(room + threads_size, faults, fault_count * sizeof *faults);

    prof_moment *moment = prof_draft_head(draft);
    moment->mapped_size = draft->buffer.capacity;
    moment->thread_count = thread_count;
    moment->threads_at = draft->buffer.len;
    moment->fault_count = fault_count;
    moment->faults_at = draft->buffer.len + threads_size;
    return moment;
}

/* Leaves the calls that ended after the moment. Their extremes are known only to a bucket. */
static void prof_subtract_path(prof_calls *calls, const prof_moment *moment, size_t path)
{
    const size_t place = path < moment->path_count ? ((const size_t *)(moment + 1))[path] : 0;
    if (!place)
        return;
    prof_sums before;
    memcpy(&before, prof_moment_at(moment, place), sizeof before);
    prof_sums_add(&calls->sums, &before, -1);
    calls->sums.binned = prof_subtract_packed(
        &calls->histogram, (const uint64_t *)prof_moment_at(moment, place + sizeof before));

    if (!calls->sums.measured) {
        calls->min_ns = UINT64_MAX;
        calls->max_ns = 0;
    } else if (calls->sums.measured == 1) {
        calls->min_ns = calls->max_ns = (uint64_t)calls->sums.measured_ns;
    } else if (calls->sums.binned == calls->sums.measured) {
        prof_rank_search search = prof_search_ranks(&calls->histogram);
        calls->min_ns =
            prof_max(calls->min_ns, prof_bucket_lowest(prof_bucket_at_rank(&search, 1)));
        calls->max_ns = prof_min(
            calls->max_ns, prof_bucket_highest(prof_bucket_at_rank(&search, calls->sums.binned)));
    }
}

static void prof_subtract_threads(prof_thread_row *threads, size_t count, const prof_moment *moment)
{
    const prof_thread_sums *before =
        (const prof_thread_sums *)prof_moment_at(moment, moment->threads_at);
    for (size_t i = 0; i < count && i < moment->thread_count; i++) {
        threads[i].sums.calls -= before[i].calls;
        threads[i].sums.busy_ns -= before[i].busy_ns;
        threads[i].sums.unaccounted_ns -= before[i].unaccounted_ns;
        threads[i].sums.probe_ns -= before[i].probe_ns;
        threads[i].sums.in_open_ns -= before[i].in_open_ns;
    }
}

static void prof_subtract_faults(prof_section_faults *faults, size_t count,
                                 const prof_moment *moment)
{
    const prof_section_faults *before =
        (const prof_section_faults *)prof_moment_at(moment, moment->faults_at);
    const prof_section_faults *end = before + moment->fault_count;
    for (size_t i = 0; i < count; i++) {
        while (before < end && before->section < faults[i].section)
            before++;
        for (size_t kind = 0;
             before < end && before->section == faults[i].section && kind < PROF_FAULT_KINDS;
             kind++)
            faults[i].counts[kind] = prof_sub_or_zero(faults[i].counts[kind], before->counts[kind]);
    }
}
