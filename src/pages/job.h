/* A job: one request being answered. A page is a function of a job, which takes a snapshot with
 * prof_look, picks rows from it, and writes them. */
#pragma once

#include "../base/sort.h"
#include "request.h"

typedef struct prof_job {
    prof_request request;
    prof_writer out;
    prof_scratch scratch;
    prof_snapshot snapshot;
    const prof_moment *since; /* where the window begins, for seconds= and report */
    bool leaves_no_trace;     /* the endpoint's GET must not move the next report's start */
    bool window_is_off;       /* the history has nothing near last= */
    int error;
    size_t warnings;
} prof_job;

/* Takes the snapshot over the window that the request asks for. NULL if memory ran out. */
static prof_snapshot *prof_look(prof_job *job, unsigned parts)
{
    const uint64_t last_ns = job->request.last_ns;
    prof_history_slot *slot = last_ns ? prof_history_find(last_ns) : NULL;
    const bool taken =
        prof_snapshot_take(&job->snapshot, &job->scratch, parts, slot ? slot->moment : job->since);
    prof_history_unpin(slot);
    job->window_is_off = last_ns && prof_distance(job->snapshot.window_ns, last_ns) > last_ns / 4;
    return taken ? &job->snapshot : NULL;
}

static prof_figure prof_time(const prof_job *job, uint64_t ns)
{
    return prof_time_in(ns, job->request.unit);
}

static bool prof_passes_filter(const prof_job *job, prof_text name)
{
    return prof_text_contains(name, prof_value_text(&job->request.filter));
}

static bool prof_shows_everything(const prof_job *job)
{
    return !job->request.filter.len && job->request.limit == SIZE_MAX;
}

static const char *prof_kind_of(const prof_row *row)
{
    return row->is_span ? "span" : "section";
}

/* What a share is a share of. */
static prof_u128 prof_whole_ns(const prof_snapshot *snapshot)
{
    return snapshot->self_ns + snapshot->probe_ns + snapshot->unaccounted_ns;
}

static uint64_t prof_rank_of(const prof_row *row, prof_sort_key key)
{
    const prof_stats *stats = &row->stats;
    const uint64_t ranks[] = {row->is_span ? stats->total_ns : stats->self_ns,
                              stats->total_ns,
                              stats->calls,
                              stats->mean_ns,
                              stats->min_ns,
                              stats->p50_ns,
                              stats->p90_ns,
                              stats->p99_ns,
                              stats->p999_ns,
                              stats->max_ns,
                              stats->off_cpu_ns};
    return (size_t)key < PROF_COUNT_OF(ranks) ? ranks[key] : 0;
}

static bool prof_in_rank_order(const void *a, const void *b)
{
    const prof_row *x = (const prof_row *)a, *y = (const prof_row *)b;
    if (x->rank != y->rank)
        return x->rank > y->rank;
    const int order = prof_text_compare(x->name, y->name);
    return order ? order < 0 : x < y;
}

static bool prof_sections_before_spans(const void *a, const void *b)
{
    const prof_row *x = (const prof_row *)a, *y = (const prof_row *)b;
    return x->is_span != y->is_span ? y->is_span : prof_in_rank_order(a, b);
}

typedef struct prof_rows {
    prof_row **rows;
    size_t count, cut; /* `cut` more passed the filter, but not the limit */
} prof_rows;

static prof_sort_key prof_sort_key_or(const prof_job *job, prof_sort_key usual)
{
    return job->request.sort == PROF_BY_DEFAULT ? usual : job->request.sort;
}

static void prof_rank_rows(const prof_job *job, prof_rows *list, prof_sort_key usual)
{
    for (size_t i = 0; i < list->count; i++)
        list->rows[i]->rank = prof_rank_of(list->rows[i], prof_sort_key_or(job, usual));
    prof_sort(list->rows, list->count, prof_in_rank_order);
    list->cut = prof_sub_or_zero(list->count, job->request.limit);
    list->count -= list->cut;
}

/* The sections and then the spans that the request selects. Uses up the snapshot's list. */
static prof_rows prof_pick_sections(prof_job *job)
{
    prof_rows list = {job->snapshot.sections, 0, 0};
    for (size_t i = 0; i < job->snapshot.section_count; i++)
        if (prof_passes_filter(job, list.rows[i]->name))
            list.rows[list.count++] = list.rows[i];
    prof_rank_rows(job, &list, PROF_BY_SELF);
    prof_sort(list.rows, list.count, prof_sections_before_spans);
    return list;
}

/* A path passes the filter if any name on it does. */
static void prof_match_paths(prof_job *job)
{
    for (size_t i = 0; i < job->snapshot.path_count; i++) {
        prof_row *row = &job->snapshot.paths[i];
        if (row->name.data)
            row->matches =
                (row->parent && row->parent->matches) || prof_passes_filter(job, row->name);
    }
}

/* Marks the paths that the request selects as `chosen`, and them and their ancestors as `shown`.
 * Returns the first of the shown, linked for prof_next_path with siblings in order. */
static prof_row *prof_pick_paths(prof_job *job, size_t *cut)
{
    prof_snapshot *snapshot = &job->snapshot;
    prof_rows list = {PROF_SCRATCH(&job->scratch, prof_row *, snapshot->path_count), 0, 0};
    if (!list.rows)
        return NULL;
    prof_match_paths(job);
    for (prof_row *row = snapshot->paths; row < snapshot->paths + snapshot->path_count; row++)
        if (row->matches && row->stats.calls && !row->is_span)
            list.rows[list.count++] = row;
    prof_rank_rows(job, &list, PROF_BY_TOTAL);
    if (cut)
        *cut = list.cut;

    /* An ancestor that is not chosen, such as one that is still open, ranks as its best heir. */
    for (size_t i = 0; i < list.count; i++)
        list.rows[i]->chosen = list.rows[i]->shown = true;
    for (size_t i = 0, chosen = list.count; i < chosen; i++) {
        for (prof_row *row = list.rows[i]->parent; row && !row->shown; row = row->parent) {
            row->shown = true;
            row->rank = list.rows[i]->rank;
            list.rows[list.count++] = row;
        }
    }
    prof_sort(list.rows, list.count, prof_in_rank_order);
    prof_row *first = NULL;
    while (list.count-- > 0) {
        prof_row *row = list.rows[list.count];
        prof_row **siblings = row->parent ? &row->parent->first_child : &first;
        row->next_sibling = *siblings;
        *siblings = row;
    }
    return first;
}

/* Depth first. */
static const prof_row *prof_next_path(const prof_row *row)
{
    if (row->first_child)
        return row->first_child;
    while (row && !row->next_sibling)
        row = row->parent;
    return row ? row->next_sibling : NULL;
}

/* Writes the names on a path from the outermost in. It marks the way down first, as a path may be
 * too deep for recursion on a signal stack. */
static void prof_put_path(prof_writer *out, const prof_row *path, const char *separator)
{
    const prof_row *row = path;
    for (; row->parent; row = row->parent)
        row->parent->way_down = row;
    for (; row != path; row = row->way_down) {
        prof_put_escaped(out, row->name);
        prof_put(out, separator);
    }
    prof_put_escaped(out, path->name);
}

static bool prof_threads_in_rank_order(const void *a, const void *b)
{
    const prof_thread_row *x = (const prof_thread_row *)a, *y = (const prof_thread_row *)b;
    if (x->rank != y->rank)
        return x->rank > y->rank;
    const int order = prof_text_compare(prof_text_of(x->who.name), prof_text_of(y->who.name));
    return order ? order < 0 : x < y;
}

typedef struct prof_thread_rows {
    prof_thread_row **rows;
    size_t count, cut;
} prof_thread_rows;

/* The threads that `pick` accepts, in the order of the `rank` that it gives them. */
static prof_thread_rows prof_pick_threads(prof_job *job,
                                          bool (*pick)(const prof_job *job, prof_thread_row *row))
{
    const prof_snapshot *snapshot = &job->snapshot;
    prof_thread_rows list = {PROF_SCRATCH(&job->scratch, prof_thread_row *, snapshot->thread_count),
                             0, 0};
    for (size_t i = 0; list.rows && i < snapshot->thread_count; i++)
        if (snapshot->threads[i].shard && pick(job, &snapshot->threads[i]))
            list.rows[list.count++] = &snapshot->threads[i];
    prof_sort(list.rows, list.count, prof_threads_in_rank_order);
    list.cut = prof_sub_or_zero(list.count, job->request.limit);
    list.count -= list.cut;
    return list;
}
