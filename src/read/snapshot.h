/* A snapshot: the figures of every section, path and thread, since start or since a moment, in
 * private memory. Taking one waits for no writer, and is safe in a signal handler. */
#pragma once

#include "../record/load.h"
#include "moment.h"
#include "row.h"

/* The parts of a snapshot, beyond the threads and the faults. */
enum {
    PROF_WITH_BUCKETS = 1,
    PROF_WITH_OPEN_SECTIONS = 2,
    PROF_WITH_MOMENT = 4,
    PROF_WITH_SECTIONS = 8, /* and the totals */
    PROF_WITH_PATHS = 16    /* only with the sections */
};

typedef struct prof_snapshot {
    prof_scratch *scratch;
    unsigned parts;
    const prof_moment *since;
    prof_moment *moment; /* with PROF_WITH_MOMENT; the caller frees it */

    uint64_t taken_ns, utc_ns, uptime_ns, window_ns;
    bool enabled, has_flipped; /* the switch, now and in the window */
    int64_t slip_ticks;        /* of the counter against the kernel's clock, since start */
    size_t arena_used;
    uint64_t probe_ns, unaccounted_ns;
    prof_u128 self_ns;

    size_t name_count;   /* one more than the highest section */
    prof_row **sections; /* those with calls, spans among them */
    size_t section_count;
    prof_row *paths; /* by number */
    size_t path_count;
    prof_thread_row *threads; /* by shard */
    size_t thread_count;
    prof_section_faults *faults;
    size_t fault_count;

    /* Working memory. */
    prof_calls *of_tally, *of_path, *of_section;
    prof_moment_draft draft;
    prof_budget budget;
} prof_snapshot;

static void prof_add_section_row(prof_snapshot *snapshot, prof_section section, bool is_span,
                                 const prof_calls *calls)
{
    prof_row *row = calls->sums.calls ? PROF_SCRATCH(snapshot->scratch, prof_row, 1) : NULL;
    if (!row)
        return;
    row->is_span = is_span;
    prof_row_fill(row, section, calls);
    snapshot->sections[snapshot->section_count++] = row;
    snapshot->self_ns += row->stats.self_ns;
    if (!(snapshot->parts & PROF_WITH_BUCKETS))
        return;
    const size_t most = prof_packed_words_at_most(&calls->histogram);
    uint64_t *packed = PROF_SCRATCH(snapshot->scratch, uint64_t, most);
    if (packed)
        prof_scratch_shrink(snapshot->scratch, packed,
                            prof_pack(packed, &calls->histogram) * sizeof *packed);
    row->packed_buckets = packed;
}

/* A large profile is out of cache, so a tally's buckets are sent for one turn before they are read,
 * and the tally itself two. */
static void prof_fetch_ahead(const prof_tally *tally)
{
    if (!PROF_HOLDS(tally))
        return;
    prof_prefetch(PROF_PEEK(tally->next), sizeof *tally);
    prof_prefetch_buckets(tally);
}

/* Adds up the threads' tallies of a path in `of_path`. */
static void prof_sum_tallies(prof_snapshot *snapshot, const prof_path *path, prof_section section,
                             bool is_span)
{
    prof_calls_clear(snapshot->of_path);
    const prof_tally *tally = PROF_LOAD(path->tallies);
    prof_fetch_ahead(tally);
    for (; PROF_MAY_FOLLOW(&snapshot->budget, tally); tally = PROF_PEEK(tally->next)) {
        prof_fetch_ahead(PROF_PEEK(tally->next));
        prof_read_tally(snapshot->of_tally, tally, is_span, &snapshot->budget);
        prof_calls_add(snapshot->of_path, snapshot->of_tally);
        const size_t thread = PROF_PEEK(tally->thread);
        if (thread < snapshot->thread_count)
            prof_thread_add_calls(&snapshot->threads[thread], section, &snapshot->of_tally->sums);
    }
}

/* Returns whether it is the path of a span. */
static bool prof_read_path(prof_snapshot *snapshot, const prof_path *path, prof_section section)
{
    const size_t number = PROF_PEEK(path->number), parent = PROF_PEEK(path->parent);
    prof_calls *calls = snapshot->of_path;
    prof_calls_clear(calls);
    if (number >= snapshot->path_count || number < PROF_FIRST_PATH || parent >= number)
        return false; /* newer than the snapshot */
    prof_sum_tallies(snapshot, path, section, parent == PROF_SPANS);
    if (snapshot->parts & PROF_WITH_MOMENT)
        prof_draft_add_path(&snapshot->draft, number, calls);
    if (!(snapshot->parts & PROF_WITH_SECTIONS)) {
        prof_calls_clear(calls);
        return false;
    }

    prof_row *row = snapshot->paths ? &snapshot->paths[number] : NULL;
    if (row && calls->sums.binned) {
        prof_rank_search search = prof_search_ranks(&calls->histogram);
        row->usual_ns = prof_within(prof_percentile(&search, calls->sums.binned, 500), calls);
        row->calls_ever = calls->sums.calls;
    }
    if (snapshot->since)
        prof_subtract_path(calls, snapshot->since, number);
    prof_settle(&calls->sums);
    snapshot->probe_ns += calls->sums.probe_ns;
    if (row) {
        row->is_span = parent == PROF_SPANS;
        row->parent = parent >= PROF_FIRST_PATH ? &snapshot->paths[parent] : NULL;
        prof_row_fill(row, section, calls);
    }
    return parent == PROF_SPANS;
}

static void prof_read_section(prof_snapshot *snapshot, prof_section section)
{
    const prof_name *name = prof_name_of(section);
    const prof_path *unread[64 + 2]; /* the trie is no deeper than its key has bits */
    size_t count = 0;
    bool has_span = false;
    if (name)
        unread[count++] = PROF_LOAD(name->paths);
    prof_calls_clear(snapshot->of_section);
    while (count) {
        const prof_path *path = unread[--count];
        if (!PROF_MAY_FOLLOW(&snapshot->budget, path) || count + 2 > PROF_COUNT_OF(unread))
            continue;
        unread[count++] = PROF_LOAD(path->branches[0]);
        unread[count++] = PROF_LOAD(path->branches[1]);
        if (!prof_read_path(snapshot, path, section)) {
            prof_calls_add(snapshot->of_section, snapshot->of_path);
        } else if (!has_span) {
            prof_add_section_row(snapshot, section, true, snapshot->of_path);
            has_span = true;
        }
    }
    prof_add_section_row(snapshot, section, false, snapshot->of_section);
}

static void prof_read_faults(prof_snapshot *snapshot, size_t sections)
{
    uint64_t *abandoned = PROF_SCRATCH(snapshot->scratch, uint64_t, sections);
    snapshot->faults = PROF_SCRATCH(snapshot->scratch, prof_section_faults, sections);
    if (snapshot->scratch->failed)
        return;
    for (prof_section section = 1; section < sections; section++) {
        const prof_name *name = prof_name_of(section);
        abandoned[section] = name ? PROF_LOAD(name->faults[PROF_ABANDONED]) : 0;
    }
    for (size_t i = 0; i < snapshot->thread_count; i++)
        prof_count_left_open(&snapshot->threads[i], abandoned, sections, snapshot->scratch);
    for (prof_section section = 1; section < sections; section++) {
        const prof_name *name = prof_name_of(section);
        prof_section_faults *faults = &snapshot->faults[snapshot->fault_count];
        uint64_t any = 0;
        for (size_t kind = 0; name && kind < PROF_FAULT_KINDS; kind++)
            any |= faults->counts[kind] =
                kind == PROF_ABANDONED ? abandoned[section] : PROF_LOAD(name->faults[kind]);
        faults->section = section;
        snapshot->fault_count += any != 0;
    }
}

static void prof_read_threads(prof_snapshot *snapshot)
{
    const size_t count = prof_min(PROF_LOAD(prof_shared->shard_count), PROF_THREADS);
    snapshot->threads = PROF_SCRATCH(snapshot->scratch, prof_thread_row, count);
    snapshot->thread_count = snapshot->threads ? count : 0;
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        prof_read_thread(&snapshot->threads[i], PROF_LOAD(prof_shared->shards[i]),
                         &snapshot->budget);
        if (snapshot->parts & PROF_WITH_OPEN_SECTIONS)
            prof_read_open_sections(&snapshot->threads[i], snapshot->scratch);
    }
}

static void prof_total_threads(prof_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        prof_thread_sums *sums = &snapshot->threads[i].sums;
        snapshot->probe_ns += prof_not_negative(sums->probe_ns);
        sums->unaccounted_ns = prof_not_negative(sums->unaccounted_ns);
        sums->in_open_ns = prof_not_negative(sums->in_open_ns);
        sums->busy_ns = prof_not_negative(sums->busy_ns);
        snapshot->unaccounted_ns =
            prof_saturate((prof_u128)snapshot->unaccounted_ns + sums->unaccounted_ns);
    }
}

static void prof_link_paths(prof_snapshot *snapshot)
{
    for (prof_row *row = snapshot->paths; row < snapshot->paths + snapshot->path_count; row++) {
        if (row->parent && !row->parent->name.data)
            row->parent = NULL;
        if (row->name.data)
            row->depth = row->parent ? row->parent->depth + 1 : 1;
    }
}

/* Starts a snapshot with room for `sections` sections, and reads nothing yet. */
static bool prof_snapshot_begin(prof_snapshot *snapshot, prof_scratch *scratch, size_t sections,
                                unsigned parts)
{
    memset(snapshot, 0, sizeof *snapshot);
    snapshot->scratch = scratch;
    snapshot->parts = parts;
    snapshot->budget = prof_full_budget();
    snapshot->path_count = PROF_FIRST_PATH + prof_min(PROF_LOAD(*prof_paths_made),
                                                      prof_arena_used() / sizeof(prof_path));
    snapshot->of_tally = PROF_SCRATCH(scratch, prof_calls, 1);
    snapshot->of_path = PROF_SCRATCH(scratch, prof_calls, 1);
    snapshot->of_section = PROF_SCRATCH(scratch, prof_calls, 1);
    snapshot->sections = PROF_SCRATCH(scratch, prof_row *, 2 * sections);
    return !scratch->failed;
}

/* `since` may be NULL. False if memory ran out. */
static bool prof_snapshot_take(prof_snapshot *snapshot, prof_scratch *scratch, unsigned parts,
                               const prof_moment *since)
{
    const size_t sections = prof_min(PROF_LOAD(prof_names->last_section), PROF_SECTIONS - 1) + 1;
    if (!prof_snapshot_begin(snapshot, scratch, sections, parts))
        return false;
    if (parts & PROF_WITH_PATHS &&
        (snapshot->paths = PROF_SCRATCH(scratch, prof_row, snapshot->path_count)) == NULL)
        return false;
    const prof_anchor now = prof_anchor_now(2);

    snapshot->name_count = sections;
    snapshot->since = since;
    snapshot->taken_ns = now.ns;
    snapshot->utc_ns = prof_kernel_ns(CLOCK_REALTIME);
    snapshot->uptime_ns = now.ns - prof_clock.loaded.ns;
    snapshot->window_ns = since ? now.ns - since->taken_ns : snapshot->uptime_ns;
    snapshot->slip_ticks = prof_clock_slip(&prof_clock.loaded, &now);
    snapshot->enabled = PROF_LOAD(prof_shared->gate) != 0;
    const uint32_t flips = PROF_LOAD(prof_shared->flips);
    snapshot->has_flipped = flips != (since ? since->flips : 0);
    snapshot->arena_used = prof_arena_used();

    if (parts & PROF_WITH_MOMENT)
        prof_draft_begin(&snapshot->draft, now.ns, flips, snapshot->path_count);
    prof_read_threads(snapshot);
    for (prof_section section = 1;
         section < sections && parts & (PROF_WITH_SECTIONS | PROF_WITH_MOMENT); section++)
        prof_read_section(snapshot, section);
    prof_read_faults(snapshot, sections);
    if (parts & PROF_WITH_MOMENT) {
        snapshot->draft.failed |= scratch->failed;
        snapshot->moment =
            prof_draft_finish(&snapshot->draft, snapshot->threads, snapshot->thread_count,
                              snapshot->faults, snapshot->fault_count);
    }
    if (since) {
        prof_subtract_threads(snapshot->threads, snapshot->thread_count, since);
        prof_subtract_faults(snapshot->faults, snapshot->fault_count, since);
    }
    snapshot->since = NULL;
    prof_total_threads(snapshot);
    if (snapshot->paths)
        prof_link_paths(snapshot);
    return !scratch->failed;
}

/* Room to unpack a row's buckets in: working memory that a taken snapshot no longer needs. */
static prof_histogram *prof_spare_histogram(prof_snapshot *snapshot)
{
    return &snapshot->of_path->histogram;
}

/* NULL if memory ran out. */
static prof_moment *prof_moment_take(void)
{
    prof_scratch scratch = {NULL, 0, false};
    prof_snapshot snapshot;
    prof_snapshot_take(&snapshot, &scratch, PROF_WITH_MOMENT, NULL);
    prof_scratch_free(&scratch);
    return snapshot.moment;
}
