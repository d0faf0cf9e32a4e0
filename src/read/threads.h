/* Reading shards as threads: who owns each, and which sections it has open. */
#pragma once

#include "../base/scratch.h"
#include "../record/owner.h"
#include "tally_reader.h"

enum { PROF_LISTED_FRAMES = 64 };

typedef struct prof_thread_sums {
    uint64_t calls, busy_ns, unaccounted_ns, probe_ns;
    uint64_t in_open_ns; /* the self time so far of `longest_open`, which is in no row yet */
} prof_thread_sums;

typedef struct prof_open_section {
    prof_section section;
    size_t depth;
    bool timed;
    uint64_t age_ns;
} prof_open_section;

typedef struct prof_thread_row {
    const prof_shard *shard; /* NULL if there is none by this number */
    prof_identity who __attribute__((aligned(sizeof(prof_word))));
    bool alive;
    uint64_t earlier_threads;
    prof_thread_sums sums;
    prof_section longest_gap_after, longest_open;

    /* The section with most self time, and the one being added up. */
    prof_section busiest, summing;
    uint64_t busiest_ns, summing_ns;

    /* Outermost first. Of a stack deeper than the list, its two ends. */
    prof_open_section *open;
    size_t open_count, depth;
    uint64_t oldest_ns;

    uint64_t rank; /* for sorting */
} prof_thread_row;

/* A thread's frames, from frame 0, and how many of them are open. NULL if they make no sense. */
static const prof_frame *prof_frames_of(const prof_shard *shard, size_t *depth)
{
    const prof_frame *top = PROF_LOAD(shard->top);
    if (!PROF_HOLDS(top))
        return NULL;
    *depth = PROF_PEEK(top->depth);
    return *depth <= PROF_DEPTH && PROF_HOLDS(top - *depth) ? top - *depth : NULL;
}

/* Frames from before a flip of the switch are not open any more; their thread has yet to see it. */
static bool prof_frames_are_current(const prof_shard *shard)
{
    return PROF_LOAD(shard->gate) == PROF_LOAD(prof_shared->gate);
}

static void prof_find_longest_open(prof_thread_row *row, const prof_frame *frames, size_t depth)
{
    for (size_t at = 1; at <= depth && at <= PROF_LISTED_FRAMES; at++) {
        const uint64_t ns = prof_ticks_to_ns(prof_not_negative(PROF_LOAD(frames[at].self_ticks)));
        if (ns > row->sums.in_open_ns) {
            row->sums.in_open_ns = ns;
            row->longest_open = (prof_section)PROF_LOAD(frames[at].key);
        }
    }
}

static void prof_read_thread(prof_thread_row *row, const prof_shard *shard, prof_budget *budget)
{
    size_t depth;
    const prof_frame *frames = PROF_HOLDS(shard) ? prof_frames_of(shard, &depth) : NULL;
    if (!frames || !PROF_LOAD(shard->owners))
        return;
    row->shard = shard;
    prof_load_words(&row->who, &shard->who, sizeof row->who);
    row->who.name[sizeof row->who.name - 1] = '\0';
    row->alive = !prof_life_has_ended(&shard->life);
    row->earlier_threads = PROF_LOAD(shard->owners) - 1;
    row->longest_gap_after = PROF_LOAD(shard->longest_gap_after);
    row->sums.probe_ns = prof_ticks_to_ns(PROF_LOAD(shard->probe_ticks)) +
                         prof_cost_ns(PROF_LOAD(shard->starts), prof_costs.outside_q8);
    row->sums.busy_ns = row->sums.probe_ns;
    row->sums.unaccounted_ns = prof_signed_ticks_to_ns(PROF_LOAD(frames->self_ticks)) -
                               prof_untimed_children_ns(&shard->top_level, budget);
    if (row->alive && prof_frames_are_current(shard))
        prof_find_longest_open(row, frames, depth);
}

/* Adds to each section's count what a dead thread left open. A successor will count those as
 * abandoned itself, so they are added only if there was none by the time that they were read. */
static void prof_count_left_open(const prof_thread_row *row, uint64_t *abandoned, size_t sections,
                                 prof_scratch *scratch)
{
    size_t depth = 0;
    const prof_frame *frames = row->shard && !row->alive && prof_frames_are_current(row->shard)
                                   ? prof_frames_of(row->shard, &depth)
                                   : NULL;
    uint64_t *keys = frames && depth ? PROF_SCRATCH(scratch, uint64_t, depth) : NULL;
    if (!keys)
        return;
    for (size_t i = 0; i < depth; i++)
        keys[i] = PROF_LOAD(frames[i + 1].key);
    if (!prof_life_has_ended(&row->shard->life) ||
        PROF_LOAD(row->shard->owners) != row->earlier_threads + 1)
        return;
    for (size_t i = 0; i < depth; i++)
        if (prof_is_left_open(keys[i]) && (prof_section)keys[i] < sections)
            abandoned[(prof_section)keys[i]]++;
}

static void prof_thread_add_calls(prof_thread_row *row, prof_section section, const prof_sums *sums)
{
    row->sums.calls += sums->calls;
    row->sums.busy_ns += (uint64_t)sums->self_ns + sums->probe_ns;
    row->summing_ns = (row->summing == section ? row->summing_ns : 0) + (uint64_t)sums->self_ns;
    row->summing = section;
    if (prof_not_negative(row->summing_ns) > row->busiest_ns) {
        row->busiest = section;
        row->busiest_ns = row->summing_ns;
    }
}

/* The owner goes on pushing and popping. So the frames are read twice, and the list is those, from
 * the outermost in, that stayed open and unchanged: they were all open at one instant. */
static void prof_read_open_sections(prof_thread_row *row, prof_scratch *scratch)
{
    const prof_frame *frames = row->shard && row->alive && prof_frames_are_current(row->shard)
                                   ? prof_frames_of(row->shard, &row->depth)
                                   : NULL;
    const size_t count = frames ? prof_min(row->depth, PROF_LISTED_FRAMES) : 0;
    row->open = count ? PROF_SCRATCH(scratch, prof_open_section, count) : NULL;
    if (!row->open)
        return;
    uint64_t starts[PROF_LISTED_FRAMES];
    for (size_t place = 0; place < count; place++) {
        row->open[place].depth = 1 + place + (place < count / 2 ? 0 : row->depth - count);
        const prof_frame *frame = &frames[row->open[place].depth];
        starts[place] = PROF_LOAD(frame->start_ticks);
        const uint64_t key = PROF_LOAD(frame->key);
        row->open[place].section = (prof_section)key;
        row->open[place].timed = !(key & PROF_UNTIMED);
    }

    const uint64_t now = prof_ticks();
    size_t depth_now = 0, kept = 0;
    frames = prof_frames_of(row->shard, &depth_now);
    for (; frames && kept < count && row->open[kept].depth <= depth_now; kept++) {
        prof_open_section *open = &row->open[kept];
        const prof_frame *frame = &frames[open->depth];
        if ((prof_section)PROF_LOAD(frame->key) != open->section ||
            PROF_LOAD(frame->start_ticks) != starts[kept])
            break;
        open->age_ns = open->timed ? prof_ticks_to_ns(prof_sub_or_zero(now, starts[kept])) : 0;
        row->oldest_ns = prof_max(row->oldest_ns, open->age_ns);
    }
    row->depth = kept ? row->open[kept - 1].depth : 0;
    row->open_count = kept;
}
