/* metrics: Prometheus text format 0.0.4. Every process has the same bucket edges and no label of
 * its own, so a query can add up a fleet. */
#pragma once

#include "text_page.h"

/* Two edges to a power of two, from 128 ns to 137 s. Each is the highest value of a bucket, so its
 * count is exact. */
enum {
    PROF_BUCKETS_AN_EDGE = PROF_CHUNK_BUCKETS / 2,
    PROF_FIRST_EDGE_BUCKET = 2 * PROF_CHUNK_BUCKETS - 1,
    PROF_EDGES = 61
};

static prof_figure prof_seconds(prof_u128 ns)
{
    return prof_decimal(ns, 9, "");
}

/* Figures with an estimate taken off can slip back a little, and Prometheus would read that as a
 * restart. So the highest value ever exported is kept in the arena, for all workers. */
static uint64_t prof_never_falling(uint64_t *highest, uint64_t value)
{
    uint64_t before = PROF_LOAD(*highest);
    while (before < value && !PROF_SWAP_IF(*highest, before, value))
        continue;
    return prof_max(before, value);
}

static void prof_family(prof_writer *out, const char *name, const char *type, const char *help)
{
    prof_print(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Leaves the labels open. */
static void prof_series(prof_writer *out, const char *name, const prof_row *row)
{
    prof_put(out, name);
    prof_put(out, "{section=\"");
    prof_put_escaped(out, row->name);
    prof_put(out, row->is_span ? "\",kind=\"span\"" : "\",kind=\"section\"");
}

static void prof_sample(prof_writer *out, const char *name, const prof_row *row, prof_figure value)
{
    prof_series(out, name, row);
    prof_print(out, "} %s\n", value.text);
}

static void prof_metrics_durations(prof_job *job, const prof_rows *list)
{
    prof_writer *out = &job->out;
    prof_histogram *histogram = prof_spare_histogram(&job->snapshot);
    prof_figure *edges = PROF_SCRATCH(&job->scratch, prof_figure, PROF_EDGES);
    for (size_t edge = 0; edges && edge < PROF_EDGES; edge++)
        edges[edge] =
            prof_seconds(prof_bucket_highest(PROF_FIRST_EDGE_BUCKET + edge * PROF_BUCKETS_AN_EDGE));

    prof_family(out, "prof_duration_seconds", "histogram",
                "Wall time of the calls that were timed, children included.");
    for (size_t i = 0; edges && i < list->count && !out->stopped; i++) {
        const prof_row *row = list->rows[i];
        prof_unpack(histogram, row->packed_buckets);
        prof_bucket_walk walk = prof_walk_buckets(histogram);
        bool more = prof_next_bucket(&walk);
        uint64_t so_far = 0;
        for (size_t edge = 0; edge <= PROF_EDGES; edge++) {
            for (; more && walk.bucket <= PROF_FIRST_EDGE_BUCKET + edge * PROF_BUCKETS_AN_EDGE;
                 more = prof_next_bucket(&walk))
                so_far += walk.count;
            prof_series(out, "prof_duration_seconds_bucket", row);
            prof_print(out, ",le=\"%s\"} %lu\n", edge < PROF_EDGES ? edges[edge].text : "+Inf",
                       edge < PROF_EDGES ? so_far : row->measured);
        }
        prof_sample(out, "prof_duration_seconds_sum", row, prof_seconds(row->measured_ns));
        prof_sample(out, "prof_duration_seconds_count", row, prof_number(row->measured));
    }
}

static void prof_metrics_sections(prof_writer *out, const prof_rows *list)
{
    prof_family(out, "prof_calls_total", "counter", "Calls that have ended, timed or not.");
    for (size_t i = 0; i < list->count; i++)
        prof_sample(out, "prof_calls_total", list->rows[i],
                    prof_number(list->rows[i]->stats.calls));

    prof_family(out, "prof_self_seconds_total", "counter",
                "Wall time in a section, less its children and the probes.");
    for (size_t i = 0; i < list->count && !list->rows[i]->is_span; i++) {
        const prof_row *row = list->rows[i];
        prof_name *name = prof_name_of(row->section);
        if (name)
            prof_sample(
                out, "prof_self_seconds_total", row,
                prof_seconds(prof_never_falling(&name->exported_self_ns, row->stats.self_ns)));
    }
    if (!prof_settings.cpu_time)
        return;
    prof_family(out, "prof_off_cpu_seconds_total", "counter",
                "Time in a section, children included, spent off the CPU.");
    for (size_t i = 0; i < list->count && !list->rows[i]->is_span; i++) {
        const prof_row *row = list->rows[i];
        prof_name *name = prof_name_of(row->section);
        if (name)
            prof_sample(out, "prof_off_cpu_seconds_total", row,
                        prof_seconds(
                            prof_never_falling(&name->exported_off_cpu_ns, row->stats.off_cpu_ns)));
    }
}

static void prof_metrics_whole(prof_writer *out, const prof_snapshot *snapshot)
{

    prof_family(out, "prof_unaccounted_seconds_total", "counter",
                "Time between probes spent in no section.");
    prof_print(out, "prof_unaccounted_seconds_total %s\n",
               prof_seconds(prof_never_falling(&prof_shared->exported_unaccounted_ns,
                                               snapshot->unaccounted_ns))
                   .text);
    prof_family(out, "prof_probe_seconds_total", "counter", "Estimated cost of the probes.");
    prof_print(
        out, "prof_probe_seconds_total %s\n",
        prof_seconds(prof_never_falling(&prof_shared->exported_probe_ns, snapshot->probe_ns)).text);
    prof_family(out, "prof_faults_total", "counter",
                "Misuse and limits reached; the cpu_profile page names the sections.");
    for (size_t i = 0; i < PROF_COUNT_OF(prof_fault_totals); i++)
        prof_print(out, "prof_faults_total{fault=\"%s\"} %lu\n", prof_fault_totals[i],
                   prof_never_falling(&prof_shared->exported_faults[i],
                                      prof_fault_total(snapshot, prof_fault_totals[i])));
    prof_family(out, "prof_enabled", "gauge", "Whether the probes are switched on.");
    prof_print(out, "prof_enabled %u\n", (unsigned)snapshot->enabled);
    prof_family(out, "prof_clock_info", "gauge", "The clock behind the figures.");
    prof_print(out, "prof_clock_info{source=\"%s\"} 1\n", prof_clock_source());
}

static void prof_page_metrics(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_BUCKETS))
        return;
    const prof_rows list = prof_pick_sections(job);
    job->out.style = PROF_LABEL;
    prof_metrics_durations(job, &list);
    prof_metrics_sections(&job->out, &list);
    prof_metrics_whole(&job->out, &job->snapshot);
}
