/* Reading the slow logs: choosing among all threads' stories, and turning each into a tree. */
#pragma once

#include "../base/sort.h"
#include "snapshot.h"

/* Unless a limit is given, a path shows its slowest calls, and the slowest of the last minute. */
enum { PROF_SLOWEST_SHOWN = 5, PROF_RECENT_SHOWN = 3 };

typedef struct prof_inner_call {
    const prof_row *path;
    size_t depth;
    uint64_t start_ns, duration_ns, off_cpu_ns;
    uint64_t own_excess_ns; /* over its usual time, less its children's; may be negative */
    bool culprit;
    struct prof_inner_call *parent;
} prof_inner_call;

typedef struct prof_slow_call {
    const prof_row *path;
    prof_identity who;
    uint64_t begin_ns; /* on the counter, from loading */
    uint64_t began_utc_ns, age_ns;
    uint64_t duration_ns, self_ns, off_cpu_ns;
    uint64_t omitted_calls, omitted_ns;
    prof_text note;
    prof_inner_call **calls; /* parents first, in order of time */
    size_t call_count;
} prof_slow_call;

typedef struct prof_slow_calls {
    prof_slow_call *calls;
    size_t count;
} prof_slow_calls;

typedef struct prof_candidate {
    const prof_story *story;
    const prof_row *path;
    uint64_t ticks, ended_ns;
    uint64_t place;      /* among its path's, from the slowest */
    uint64_t path_ticks; /* of its path's slowest */
} prof_candidate;

static const prof_row *prof_path_of_tally(const prof_snapshot *snapshot, const prof_tally *tally)
{
    const prof_path *path = PROF_HOLDS(tally) ? PROF_PEEK(tally->path) : NULL;
    const size_t number = PROF_HOLDS(path) ? PROF_PEEK(path->number) : SIZE_MAX;
    return number < snapshot->path_count && snapshot->paths[number].name.data
               ? &snapshot->paths[number]
               : NULL;
}

/* Copies a story's head, or all of it. False if its writer kept changing it, or died in it. */
static bool prof_copy_story(prof_story *copy, const prof_story *story, bool whole)
{
    for (int attempt = 0; attempt < 16; attempt++) {
        const uint64_t version = PROF_LOAD(story->version);
        prof_load_words(&copy->head, &story->head, sizeof copy->head);
        if (whole) {
            copy->head.note_len = (uint32_t)prof_min(copy->head.note_len, sizeof copy->note);
            copy->head.calls_kept = (uint32_t)prof_min(copy->head.calls_kept, PROF_KEPT_CALLS);
            prof_load_words(copy->note, story->note, copy->head.note_len);
            prof_load_words(copy->calls, story->calls, copy->head.calls_kept * sizeof *copy->calls);
        }
        if (version % 2 == 0 && PROF_LOAD(story->version) == version)
            return true;
    }
    return false;
}

/* Lists the stories that ended after `since_ns`, of the paths marked `matches`. */
static size_t prof_list_candidates(const prof_snapshot *snapshot, uint64_t since_ns,
                                   prof_story *copy, prof_candidate **list)
{
    size_t count = 0;
    for (size_t thread = 0; thread < snapshot->thread_count; thread++) {
        const prof_shard *shard = snapshot->threads[thread].shard;
        const prof_slow_log *log = shard ? PROF_LOAD(shard->slow_log) : NULL;
        for (size_t seat = 0; PROF_HOLDS(log) && seat < PROF_SEATS; seat++) {
            const prof_story *story = PROF_LOAD(log->seats[seat].story);
            if (!PROF_HOLDS(story) || !prof_copy_story(copy, story, false))
                continue;
            const prof_candidate found = {story,
                                          prof_path_of_tally(snapshot, copy->head.tally),
                                          copy->head.ticks,
                                          copy->head.ended_ns,
                                          0,
                                          0};
            if (found.path && found.path->matches && found.ended_ns >= since_ns &&
                (list[count] = PROF_SCRATCH(snapshot->scratch, prof_candidate, 1)) != NULL)
                *list[count++] = found;
        }
    }
    return count;
}

static bool prof_in_path_order(const void *a, const void *b)
{
    const prof_candidate *x = (const prof_candidate *)a, *y = (const prof_candidate *)b;
    if (x->path_ticks != y->path_ticks)
        return x->path_ticks > y->path_ticks;
    return x->path != y->path ? x->path < y->path : x->ticks > y->ticks;
}

/* Each path's slowest before any path's second, so that a limit lets no path crowd out another. */
static bool prof_in_turn(const void *a, const void *b)
{
    const prof_candidate *x = (const prof_candidate *)a, *y = (const prof_candidate *)b;
    return x->place != y->place ? x->place < y->place : x->ticks > y->ticks;
}

static size_t prof_choose_candidates(prof_candidate **list, size_t count, size_t limit,
                                     uint64_t now_ns)
{
    prof_sort(list, count, prof_in_path_order);
    prof_candidate *previous = NULL;
    size_t kept = 0, recent = 0;
    for (size_t i = 0; i < count; i++) {
        prof_candidate *candidate = list[i];
        const bool first = !previous || previous->path != candidate->path;
        const bool is_recent = candidate->ended_ns + PROF_MINUTE >= now_ns;
        candidate->place = first ? 0 : previous->place + 1;
        candidate->path_ticks = first ? candidate->ticks : previous->path_ticks;
        recent = (first ? 0 : recent) + is_recent;
        if (limit != SIZE_MAX || candidate->place < PROF_SLOWEST_SHOWN ||
            (is_recent && recent <= PROF_RECENT_SHOWN))
            list[kept++] = candidate;
        previous = candidate;
    }
    prof_sort(list, kept, prof_in_turn);
    kept = prof_min(kept, limit);
    prof_sort(list, kept, prof_in_path_order);
    return kept;
}

static uint64_t prof_ns_since_load(uint64_t ticks)
{
    return prof_ticks_to_ns(prof_sub_or_zero(ticks, prof_clock.loaded.ticks));
}

/* A call comes before those inside it, and after those that ended before it. */
static bool prof_in_time_order(const void *a, const void *b)
{
    const prof_inner_call *x = (const prof_inner_call *)a, *y = (const prof_inner_call *)b;
    while (x->depth > y->depth && x->parent != y)
        x = x->parent;
    while (y->depth > x->depth && y->parent != x)
        y = y->parent;
    if (x->depth != y->depth)
        return x->depth < y->depth;
    return x > y; /* they are stored latest first */
}

/* A path that most calls of its parent do without is usually no time at all. */
static uint64_t prof_expected_ns(const prof_row *path)
{
    return path->parent && path->calls_ever < path->parent->calls_ever / 2 ? 0 : path->usual_ns;
}

/* Hangs a kept call on the nearest call around it, and holds it within that one. */
static void prof_place_inner_call(prof_inner_call *inner, prof_inner_call *parent)
{
    const uint64_t parent_end = parent->start_ns + parent->duration_ns;
    inner->parent = parent;
    inner->depth = parent->depth + 1;
    inner->start_ns = prof_min(prof_max(inner->start_ns, parent->start_ns), parent_end);
    inner->duration_ns = prof_min(inner->duration_ns, parent_end - inner->start_ns);
    inner->off_cpu_ns = prof_min(inner->off_cpu_ns, inner->duration_ns);
    inner->own_excess_ns = prof_sub_or_zero(inner->duration_ns, prof_expected_ns(inner->path));
    parent->own_excess_ns -= inner->own_excess_ns;
}

/* Builds the tree in `tree`, whose first element stands for the slow call itself. */
static void prof_build_tree(const prof_snapshot *snapshot, const prof_story *story,
                            prof_slow_call *slow, prof_inner_call *tree)
{
    uint16_t stack_depths[PROF_KEPT_CALLS + 1] = {0};
    prof_inner_call *latest = tree;
    tree->duration_ns = slow->duration_ns;
    tree->own_excess_ns = prof_sub_or_zero(slow->duration_ns, slow->path->usual_ns);
    for (size_t i = 0; i < story->head.calls_kept; i++) {
        const prof_recent_call *call = &story->calls[i];
        prof_inner_call *inner = latest + 1;
        inner->path = prof_path_of_tally(snapshot, call->tally);
        if (!inner->path)
            continue;
        inner->start_ns =
            prof_sub_or_zero(prof_ns_since_load(call->end_ticks - call->ticks), slow->begin_ns);
        inner->duration_ns = prof_ticks_to_ns(call->ticks);
        inner->off_cpu_ns = call->depth_and_wait >> 16;
        stack_depths[inner - tree] = (uint16_t)call->depth_and_wait;

        /* Its own parent may be missing: untimed, or abandoned. */
        prof_inner_call *parent = latest;
        while (parent != tree && (stack_depths[parent - tree] >= stack_depths[inner - tree] ||
                                  parent->start_ns > inner->start_ns))
            parent = parent->parent;
        prof_place_inner_call(inner, parent);
        slow->calls[slow->call_count++] = latest = inner;
    }
    prof_sort(slow->calls, slow->call_count, prof_in_time_order);
}

/* Finds the culprit, and splits the time that no kept child has between self and omitted calls. */
static void prof_account_for(prof_slow_call *slow, const prof_story *story, prof_inner_call *tree)
{
    prof_inner_call *worst = tree;
    uint64_t rest_ns = slow->duration_ns;
    for (prof_inner_call *inner = tree + 1; inner <= tree + slow->call_count; inner++) {
        if (inner->depth == 1)
            rest_ns = prof_sub_or_zero(rest_ns, inner->duration_ns);
        if ((int64_t)inner->own_excess_ns > (int64_t)worst->own_excess_ns)
            worst = inner;
    }
    worst->culprit = prof_not_negative(worst->own_excess_ns) > slow->duration_ns / 10;
    slow->omitted_calls = prof_sub_or_zero(story->head.calls_inside, slow->call_count);
    slow->self_ns =
        slow->omitted_calls
            ? prof_min(rest_ns, prof_ticks_to_ns(prof_not_negative(story->head.self_ticks)))
            : rest_ns;
    slow->omitted_ns = rest_ns - slow->self_ns;
}

static bool prof_tell_story(const prof_snapshot *snapshot, const prof_story *story,
                            prof_slow_call *slow)
{
    const prof_story_head *head = &story->head;
    char *note = PROF_SCRATCH(snapshot->scratch, char, head->note_len);
    prof_inner_call *tree = PROF_SCRATCH(snapshot->scratch, prof_inner_call, head->calls_kept + 1);
    slow->calls = PROF_SCRATCH(snapshot->scratch, prof_inner_call *, head->calls_kept);
    if (snapshot->scratch->failed)
        return false;
    memcpy(note, story->note, head->note_len);
    slow->note = prof_text_at(note, head->note_len);
    slow->who = head->who;
    slow->who.name[sizeof slow->who.name - 1] = '\0';
    slow->duration_ns = prof_ticks_to_ns(head->ticks);
    slow->off_cpu_ns = prof_min(head->off_cpu_ns, slow->duration_ns);
    slow->begin_ns = prof_ns_since_load(head->start_ticks);
    slow->age_ns = prof_sub_or_zero(snapshot->taken_ns, head->ended_ns);
    slow->began_utc_ns = snapshot->utc_ns - snapshot->taken_ns + head->ended_ns - slow->duration_ns;
    prof_build_tree(snapshot, story, slow, tree);
    prof_account_for(slow, story, tree);
    return true;
}

/* The slow calls that ended after `since_ns`, of the paths marked `matches`, grouped by path.
 * `limit` is SIZE_MAX for the usual choice. */
static prof_slow_calls prof_read_slow_calls(const prof_snapshot *snapshot, uint64_t since_ns,
                                            size_t limit)
{
    prof_slow_calls slow = {NULL, 0};
    prof_story *copy = PROF_SCRATCH(snapshot->scratch, prof_story, 1);
    prof_candidate **list =
        PROF_SCRATCH(snapshot->scratch, prof_candidate *, snapshot->thread_count * PROF_SEATS);
    if (snapshot->scratch->failed)
        return slow;
    size_t count = prof_list_candidates(snapshot, since_ns, copy, list);
    count = prof_choose_candidates(list, count, limit, snapshot->taken_ns);
    slow.calls = PROF_SCRATCH(snapshot->scratch, prof_slow_call, count);
    for (size_t i = 0; slow.calls && i < count; i++) {
        /* A slower call of the same path may have taken the seat since. */
        const prof_row *path = prof_copy_story(copy, list[i]->story, true)
                                   ? prof_path_of_tally(snapshot, copy->head.tally)
                                   : NULL;
        if (!path || path != list[i]->path)
            continue;
        slow.calls[slow.count].path = path;
        slow.count += prof_tell_story(snapshot, copy, &slow.calls[slow.count]);
    }
    return slow;
}
