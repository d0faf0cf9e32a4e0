/* pprof: the call paths as an uncompressed profile.proto. Each section is a function with one
 * location, both numbered from 1 in order of first use. Values are self figures. */
#pragma once

#include "job.h"

/* Fields of the Profile message. */
enum {
    PROF_PB_SAMPLE_TYPE = 1,
    PROF_PB_SAMPLE = 2,
    PROF_PB_MAPPING = 3,
    PROF_PB_LOCATION = 4,
    PROF_PB_FUNCTION = 5,
    PROF_PB_STRING = 6,
    PROF_PB_TIME_NANOS = 9,
    PROF_PB_DURATION_NANOS = 10,
    PROF_PB_PERIOD_TYPE = 11,
    PROF_PB_PERIOD = 12,
    PROF_PB_DEFAULT_SAMPLE_TYPE = 14
};

/* The string table begins with these; the names of the functions follow. */
static const char *const prof_pprof_strings[] = {"",    "calls",       "count", "wall",
                                                 "cpu", "nanoseconds", "prof"};
enum {
    PROF_PB_CALLS = 1,
    PROF_PB_COUNT,
    PROF_PB_WALL,
    PROF_PB_CPU,
    PROF_PB_NANOSECONDS,
    PROF_PB_PROF
};

static size_t prof_varint_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

static void prof_put_varint(prof_writer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        prof_put_char(out, (char)(value | 0x80));
    prof_put_char(out, (char)value);
}

/* All fields here are numbered below 16, so a tag is one byte. */
static void prof_pb_number(prof_writer *out, unsigned field, uint64_t value)
{
    prof_put_varint(out, field << 3);
    prof_put_varint(out, value);
}

static void prof_pb_begin(prof_writer *out, unsigned field, size_t size)
{
    prof_put_varint(out, field << 3 | 2);
    prof_put_varint(out, size);
}

/* A message of two numbers: field 1, and field `second`. */
static void prof_pb_pair(prof_writer *out, unsigned field, uint64_t a, unsigned second, uint64_t b)
{
    prof_pb_begin(out, field, 2 + prof_varint_size(a) + prof_varint_size(b));
    prof_pb_number(out, 1, a);
    prof_pb_number(out, second, b);
}

/* Location {id, mapping_id, line {function_id}} and Function {id, name}. */
static void prof_pprof_function(prof_writer *out, uint64_t id)
{
    prof_pb_begin(out, PROF_PB_LOCATION, 6 + 2 * prof_varint_size(id));
    prof_pb_number(out, 1, id);
    prof_pb_number(out, 2, 1);
    prof_pb_begin(out, 4, 1 + prof_varint_size(id));
    prof_pb_number(out, 1, id);
    prof_pb_pair(out, PROF_PB_FUNCTION, id, 2, PROF_COUNT_OF(prof_pprof_strings) - 1 + id);
}

static void prof_pprof_own_string(prof_writer *out, const char *text)
{
    prof_pb_begin(out, PROF_PB_STRING, strlen(text));
    prof_put(out, text);
}

/* Sample {location_id, leaf first; value}, both packed. */
static void prof_pprof_sample(prof_writer *out, const prof_row *path, const uint32_t *ids)
{
    const uint64_t wall_ns = prof_min(path->stats.self_ns, INT64_MAX);
    const uint64_t values[] = {path->stats.calls, wall_ns,
                               prof_sub_or_zero(wall_ns, path->self_off_cpu_ns)};
    const size_t value_count = prof_settings.cpu_time ? 3 : 2;
    size_t ids_size = 0, values_size = 0;
    for (const prof_row *row = path; row; row = row->parent)
        ids_size += prof_varint_size(ids[row->section]);
    for (size_t i = 0; i < value_count; i++)
        values_size += prof_varint_size(values[i]);

    prof_pb_begin(out, PROF_PB_SAMPLE, 3 + prof_varint_size(ids_size) + ids_size + values_size);
    prof_pb_begin(out, 1, ids_size);
    for (const prof_row *row = path; row; row = row->parent)
        prof_put_varint(out, ids[row->section]);
    prof_pb_begin(out, 2, values_size);
    for (size_t i = 0; i < value_count; i++)
        prof_put_varint(out, values[i]);
}

/* `off_cpu_ns` is all of it where the split is not known, so that no CPU time is made up. */
static void prof_pprof_own_row(prof_writer *out, const char *name, uint32_t id, uint64_t ns,
                               uint64_t off_cpu_ns)
{
    prof_row row;
    memset(&row, 0, sizeof row);
    row.stats.self_ns = ns;
    row.self_off_cpu_ns = off_cpu_ns;
    prof_pprof_own_string(out, name);
    prof_pprof_function(out, id);
    prof_pprof_sample(out, &row, &id);
}

static void prof_pprof_head(prof_writer *out, const prof_snapshot *snapshot)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_pprof_strings); i++)
        prof_pprof_own_string(out, prof_pprof_strings[i]);
    prof_pb_pair(out, PROF_PB_SAMPLE_TYPE, PROF_PB_CALLS, 2, PROF_PB_COUNT);
    prof_pb_pair(out, PROF_PB_SAMPLE_TYPE, PROF_PB_WALL, 2, PROF_PB_NANOSECONDS);
    if (prof_settings.cpu_time)
        prof_pb_pair(out, PROF_PB_SAMPLE_TYPE, PROF_PB_CPU, 2, PROF_PB_NANOSECONDS);
    prof_pb_pair(out, PROF_PB_PERIOD_TYPE, PROF_PB_WALL, 2, PROF_PB_NANOSECONDS);
    prof_pb_number(out, PROF_PB_PERIOD, 1);
    prof_pb_number(out, PROF_PB_DEFAULT_SAMPLE_TYPE, PROF_PB_WALL);
    prof_pb_number(out, PROF_PB_TIME_NANOS, snapshot->utc_ns - snapshot->window_ns);
    prof_pb_number(out, PROF_PB_DURATION_NANOS, snapshot->window_ns);

    /* Mapping {id, filename, has_functions}: keeps pprof from looking for a binary. */
    prof_pb_begin(out, PROF_PB_MAPPING, 6);
    prof_pb_number(out, 1, 1);
    prof_pb_number(out, 5, PROF_PB_PROF);
    prof_pb_number(out, 7, 1);
}

static void prof_page_pprof(prof_job *job)
{
    const prof_snapshot *snapshot = prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS);
    uint32_t *ids = snapshot ? PROF_SCRATCH(&job->scratch, uint32_t, snapshot->name_count) : NULL;
    prof_writer *out = &job->out;
    uint32_t last_id = 0;
    if (!ids)
        return;
    prof_pprof_head(out, snapshot);
    for (const prof_row *row = prof_pick_paths(job, NULL); row && !out->stopped;
         row = prof_next_path(row)) {
        if (!ids[row->section]) {
            ids[row->section] = ++last_id;
            prof_pb_begin(out, PROF_PB_STRING, prof_escaped_extent(row->name, out->style).bytes);
            prof_put_escaped(out, row->name);
            prof_pprof_function(out, last_id);
        }
        if (row->chosen)
            prof_pprof_sample(out, row, ids);
    }
    if (prof_shows_everything(job)) {
        prof_pprof_own_row(out, "(probes)", ++last_id, snapshot->probe_ns, 0);
        prof_pprof_own_row(out, "(unaccounted)", ++last_id, snapshot->unaccounted_ns,
                           snapshot->unaccounted_ns);
    }
}
