/* A row: the figures that pages show of some calls. */
#pragma once

#include "tally_reader.h"

/* A section, a span or a path. */
typedef struct prof_row {
    prof_text name; /* `data` is NULL for a path number that is not in use */
    prof_section section;
    bool is_span, estimated, too_short;
    prof_stats stats;
    prof_u128 measured_ns;
    uint64_t measured, self_off_cpu_ns;
    const uint64_t *packed_buckets; /* of sections, with PROF_WITH_BUCKETS */

    /* Of paths. A parent's number is lower than its children's. */
    struct prof_row *parent;
    size_t depth;
    uint64_t usual_ns, calls_ever; /* since start, whatever the window */

    /* For pages to use. */
    uint64_t rank;
    bool matches, chosen, shown;
    struct prof_row *first_child, *next_sibling;
    const struct prof_row *way_down;
} prof_row;

/* Names never change, so they are not copied. */
static prof_text prof_section_name(prof_section section)
{
    const prof_name *name = prof_name_of(section);
    const size_t len = name ? PROF_PEEK(name->len) : 0;
    if (!len || len > PROF_NAME_BYTES || !prof_arena_holds(name, sizeof *name + len))
        return prof_text_of("(unreadable)");
    return prof_text_at(prof_name_text(name), len);
}

static uint64_t prof_saturate(prof_u128 sum)
{
    return sum >> 127 ? 0 : sum > UINT64_MAX ? UINT64_MAX : (uint64_t)sum;
}

static uint64_t prof_within(uint64_t ns, const prof_calls *calls)
{
    return prof_min(prof_max(ns, calls->min_ns), calls->max_ns);
}

/* Keeps the estimates within what is possible. If the probes seem to have cost more than all the
 * self time, they cost that much less. */
static void prof_settle(prof_sums *sums)
{
    const uint64_t total_ns = prof_saturate(sums->total_ns);
    const uint64_t self_ns = prof_min(prof_saturate(sums->self_ns), total_ns);
    if (!self_ns)
        sums->probe_ns = prof_not_negative(sums->probe_ns + (uint64_t)sums->self_ns);
    sums->self_ns = self_ns;
    sums->total_ns = total_ns;
    sums->off_cpu_ns = prof_min(prof_saturate(sums->off_cpu_ns), total_ns);
    sums->self_off_cpu_ns = prof_min(prof_saturate(sums->self_off_cpu_ns), self_ns);
}

static void prof_row_fill(prof_row *row, prof_section section, const prof_calls *calls)
{
    const prof_sums *sums = &calls->sums;
    prof_stats *stats = &row->stats;
    row->name = prof_section_name(section);
    row->section = section;
    row->measured = sums->measured;
    row->measured_ns = sums->measured_ns;
    row->self_off_cpu_ns = prof_saturate(sums->self_off_cpu_ns);
    row->estimated = sums->measured < sums->calls;
    stats->calls = sums->calls;
    stats->timed = sums->binned;
    stats->total_ns = prof_saturate(sums->total_ns);
    stats->self_ns = prof_saturate(sums->self_ns);
    stats->off_cpu_ns = prof_saturate(sums->off_cpu_ns);
    if (sums->measured) {
        stats->min_ns = calls->min_ns;
        stats->max_ns = calls->max_ns;
        stats->mean_ns = prof_within(prof_saturate(sums->measured_ns / sums->measured), calls);
        row->too_short =
            !row->is_span && !row->estimated && stats->mean_ns < 2 * prof_section_cost_ns();
    }
    if (sums->binned) {
        prof_rank_search search = prof_search_ranks(&calls->histogram);
        stats->p50_ns = prof_within(prof_percentile(&search, sums->binned, 500), calls);
        stats->p90_ns = prof_within(prof_percentile(&search, sums->binned, 900), calls);
        stats->p99_ns = prof_within(prof_percentile(&search, sums->binned, 990), calls);
        stats->p999_ns = prof_within(prof_percentile(&search, sums->binned, 999), calls);
    }
}
