/* The stack of open sections: opening and closing frames, with recursion, missed stops and limits.
 * Everything happens at the shard's `last_ticks`; the caller has advanced the timeline.
 *
 * A section that is already open does not extend the path: the call is folded onto the tally of
 * the outer one, so recursion of any shape needs no more tallies than its first round. */
#pragma once

#include "pardons.h"
#include "sampling.h"
#include "slow_log.h"
#include "timeline.h"

PROF_INLINE void prof_frame_fill(prof_frame *frame, uint64_t key, prof_tally *tally,
                                 prof_caller caller)
{
    PROF_STORE_ALONE(frame->tally, (uintptr_t)tally);
    PROF_STORE_ALONE(frame->caller.address, caller.address);
    PROF_STORE_ALONE(frame->caller.stack, caller.stack);
    PROF_STORE_ALONE(frame->self_ticks, 0);
    PROF_STORE(frame->key, key);
}

/* For a timed call: the recent calls from here on are inside it. */
PROF_INLINE void prof_frame_gather(const prof_shard *shard, prof_frame *frame)
{
    PROF_STORE_ALONE(frame->recent_from, shard->recent_bytes);
}

/* Shows a frame to readers. */
PROF_INLINE void prof_push(prof_shard *shard, prof_frame *frame)
{
    PROF_STORE(shard->top, frame);
}

/* The entry at a byte offset. Pinned at each use, the sum becomes part of that instruction. */
PROF_INLINE prof_recent_call *prof_recent_entry(prof_shard *shard, size_t *offset)
{
    PROF_PIN(*offset);
    return (prof_recent_call *)(void *)((char *)shard + (offsetof(prof_shard, recent) + *offset));
}

PROF_INLINE void prof_remember_call(prof_shard *shard, prof_recent_call call)
{
    size_t offset = shard->recent_bytes % sizeof shard->recent;
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->tally, call.tally);
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->end_ticks, call.end_ticks);
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->ticks, call.ticks);
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->depth_and_wait, call.depth_and_wait);
    PROF_ADD(shard->recent_bytes, sizeof call);

    /* In a busy host, the ring has left the caches by the time that it comes round. */
    __builtin_prefetch((const char *)prof_recent_entry(shard, &offset) + PROF_CACHE_LINE);
}

/* Pops a frame and hands its wait to its parent, and `nested_ns` to the next of its section. */
PROF_INLINE void prof_pop(prof_shard *shard, uint64_t nested_ns)
{
    prof_frame *frame = shard->top;
    if (frame->key & PROF_SPECIAL) {
        if (frame->extra.outer_depth) {
            prof_frame *outer = prof_frame_at(shard, frame->extra.outer_depth);
            prof_frame_flag(outer, PROF_SPECIAL);
            outer->extra.nested_ns += nested_ns;
        }
        if (frame->extra.off_cpu.total_ns && frame->depth > 1) {
            prof_frame_flag(frame - 1, PROF_SPECIAL);
            frame[-1].extra.off_cpu.total_ns += frame->extra.off_cpu.total_ns;
        }
        memset(&frame->extra, 0, sizeof frame->extra);
    }
    PROF_STORE(shard->top, frame - 1);
}

/* Pops a frame that gives no duration. Its own time becomes its parent's. */
static void prof_dissolve(prof_shard *shard)
{
    prof_frame *frame = shard->top;
    PROF_ADD(frame[-1].self_ticks, frame->self_ticks);
    if (frame->depth > 1)
        frame[-1].extra.off_cpu.self_ns += frame->extra.off_cpu.self_ns;
    prof_pop(shard, frame->extra.nested_ns);
}

static void prof_abandon_above(prof_shard *shard, uint32_t depth)
{
    shard->too_deep = 0;
    while (shard->top->depth > depth) {
        prof_count_fault(prof_frame_section(shard->top), PROF_ABANDONED);
        prof_dissolve(shard);
    }
}

/* Calls with the same section inside are counted apart, so that the section's total can leave the
 * inner time out and still be a sum of counters that only grow. */
PROF_INLINE prof_tally *prof_tally_for_call(const prof_shard *shard, const prof_frame *frame)
{
    prof_tally *tally = prof_tally_of(frame);
    if (!frame->extra.nested_ns)
        return tally;
    if (!tally->nesting)
        tally->nesting = prof_tally_make(tally->path, shard->number, PROF_NESTING);
    if (!tally->nesting)
        prof_count_fault(prof_frame_section(frame), PROF_DROPPED_PATH);
    return tally->nesting;
}

/* Ends the innermost frame as a stop does. */
PROF_INLINE void prof_close(prof_shard *shard)
{
    prof_frame *frame = shard->top;
    prof_tally *own = prof_tally_of(frame);
    const bool timed = !(frame->key & (PROF_UNTIMED | PROF_SPOILED | PROF_GHOST));
    prof_tally *tally = timed ? prof_tally_for_call(shard, frame) : NULL;
    if (!tally) {
        if (frame->key & PROF_UNTIMED)
            PROF_ADD(own->untimed, 1);
        else if (!timed && !(frame->key & PROF_GHOST))
            PROF_ADD(own->spoiled, 1);
        prof_dissolve(shard);
        return;
    }

    const uint64_t ticks = shard->last_ticks - frame->start_ticks;
    const uint64_t ns = prof_ticks_to_ns(ticks);
    const uint64_t outermost_ns = prof_sub_or_zero(ns, frame->extra.nested_ns);
    if (!frame->extra.outer_depth && prof_interests_slow_log(own, ticks, shard->last_ticks)) {
        own->to_beat_ticks = prof_slow_log_review(shard, frame, ticks);
        own->routine_until = 0; /* the bar may have come down */
    }
    const uint64_t guessed_ns =
        frame->key & PROF_SAMPLE ? prof_extrapolate(frame, outermost_ns) : 0;
    if (frame->extra.off_cpu.total_ns) {
        const uint64_t weight = 1 + (prof_not_negative(guessed_ns) + ns / 2) / prof_max(ns, 1);
        /* An inner call's wait is in the outer call's too. */
        if (!frame->extra.outer_depth)
            PROF_ADD(own->off_cpu.total_ns, weight * frame->extra.off_cpu.total_ns);
        PROF_ADD(own->off_cpu.self_ns, weight * frame->extra.off_cpu.self_ns);
    }
    if (tally != own)
        PROF_ADD(tally->outermost_ns, outermost_ns);
    prof_tally_add(tally, ticks);
    PROF_ADD(tally->self_ticks, frame->self_ticks);
    const prof_recent_call call = {own, shard->last_ticks, ticks,
                                   frame->extra.off_cpu.total_ns << 16 | frame->depth};
    prof_remember_call(shard, call);
    prof_pop(shard, ns);
}

PROF_INLINE uint64_t prof_section_bit(prof_section section)
{
    return UINT64_C(1) << section % 64;
}

PROF_INLINE uint64_t prof_open_sections(const prof_frame *frame)
{
    return frame->tally & PROF_TANGLED ? frame->extra.open_sections
                                       : prof_tally_of(frame)->path_sections;
}

/* The innermost open frame of a section, or NULL. */
PROF_INLINE prof_frame *prof_find_open(const prof_shard *shard, prof_section section)
{
    for (prof_frame *frame = shard->top; prof_open_sections(frame) & prof_section_bit(section);
         frame--)
        if (prof_frame_section(frame) == section)
            return frame;
    return NULL;
}

/* Recursion starts a section again with a deeper stack, or from another place. A start from the
 * same place and no deeper means that the stop was missed. Returns the outermost such frame. */
PROF_INLINE prof_frame *prof_find_missed_stop(const prof_shard *shard, prof_frame *frame,
                                              prof_caller caller)
{
    prof_frame *missed = NULL;
    while (frame && frame->caller.stack <= caller.stack) {
        if (frame->caller.address == caller.address)
            missed = frame;
        frame = frame->extra.outer_depth ? prof_frame_at(shard, frame->extra.outer_depth) : NULL;
    }
    return missed;
}

static void prof_frames_number(prof_frame *frames, uint32_t from, uint32_t to)
{
    for (uint32_t depth = from; depth < to; depth++)
        frames[depth].depth = depth;
}

PROF_NOINLINE static bool prof_frames_grow(prof_shard *shard)
{
    const uint32_t count = shard->last_frame->depth + 1;
    prof_frame *frames =
        count > PROF_DEPTH
            ? NULL
            : (prof_frame *)prof_arena_alloc(2 * sizeof *frames * count, PROF_FOR_COUNTS);
    if (!frames)
        return false;
    memcpy(frames, prof_frame_at(shard, 0), sizeof *frames * count);
    prof_frames_number(frames, count, 2 * count);
    PROF_STORE(shard->top, &frames[shard->top->depth]);
    PROF_STORE(shard->last_frame, &frames[2 * count - 1]);
    return true;
}

PROF_NOINLINE static prof_tally *prof_new_child(prof_shard *shard, prof_section section)
{
    const prof_tally *parent = prof_tally_of(shard->top);
    const uint64_t path_sections = parent->path_sections | prof_section_bit(section);
    shard->longest_path = prof_max(shard->longest_path, shard->top->depth + 1);
    prof_tally *tally = prof_index_new_tally(
        shard, (uintptr_t)parent, parent->path ? parent->path->number : (uint32_t)PROF_TOP_LEVEL,
        section, path_sections);
    prof_timeline_own_up(shard);
    return tally;
}

/* A start's usual path does not test for room: it opens only known paths, and each had room when it
 * was new. But recursion makes the stack deeper than its path, so it must find that room again. */
PROF_INLINE bool prof_room_for_known_paths(prof_shard *shard)
{
    while ((uint64_t)(shard->last_frame - shard->top) <= shard->longest_path)
        if (!prof_frames_grow(shard))
            return false;
    return true;
}

/* Opens a frame as a start does. Returns it, or NULL if the stack is too deep. */
PROF_INLINE prof_frame *prof_open(prof_shard *shard, prof_section section, prof_caller caller)
{
    prof_frame *outer = prof_find_open(shard, section);
    const prof_frame *missed = prof_find_missed_stop(shard, outer, caller);
    if (missed) {
        prof_abandon_above(shard, missed->depth - 1);
        outer = prof_find_open(shard, section);
    }
    const uint32_t outer_depth = outer ? outer->depth : 0;
    if (shard->top == shard->last_frame && (shard->too_deep || !prof_frames_grow(shard))) {
        prof_count_fault(section,
                         shard->top->depth == PROF_DEPTH ? PROF_DROPPED_DEPTH : PROF_DROPPED_PATH);
        prof_frame_flag(shard->top, PROF_SPECIAL);
        shard->too_deep++;
        return NULL;
    }

    const bool cramped = outer && !prof_room_for_known_paths(shard);
    prof_frame *parent = shard->top;
    prof_tally *tally = NULL;
    if (outer)
        tally = outer->key & PROF_GHOST ? NULL : prof_tally_of(outer);
    else if ((tally = prof_find_tally(shard, (uintptr_t)prof_tally_of(parent), section)) == NULL)
        tally = prof_new_child(shard, section);
    if (!tally)
        prof_count_fault(section, PROF_DROPPED_PATH);

    const bool tangled = !tally || cramped || parent->tally & PROF_TANGLED ||
                         (outer && tally != prof_tally_of(parent));
    const uint64_t flags = (tally ? 0 : PROF_GHOST) | (outer || tangled ? PROF_SPECIAL : 0);
    prof_frame *frame = parent + 1;
    prof_frame_fill(frame, section | flags, tally ? tally : prof_tally_of(parent), caller);
    prof_frame_gather(shard, frame);
    PROF_STORE(frame->start_ticks, shard->last_ticks);
    frame->tally |= tangled ? PROF_TANGLED : 0;
    prof_push(shard, frame);
    frame->extra.outer_depth = outer_depth;
    if (tangled)
        frame->extra.open_sections = prof_open_sections(parent) | prof_section_bit(section);
    return frame;
}

/* Makes a section the innermost, ready to close. False if a stop of it has nothing to close. */
PROF_INLINE bool prof_unwind_to_section(prof_shard *shard, prof_section section, prof_caller caller)
{
    if (shard->too_deep && caller.stack <= shard->top->caller.stack) {
        shard->too_deep--;
        return false;
    }
    const prof_frame *frame = prof_find_open(shard, section);
    if (!frame) {
        if (!prof_pardon(&shard->pardons, section, caller))
            prof_count_fault(section, PROF_STRAY);
        return false;
    }
    if (frame != shard->top || shard->too_deep)
        prof_abandon_above(shard, frame->depth);
    return true;
}

/* Empties the stack and counts nothing. Sound even if a probe was cut short. */
static void prof_stack_reset(prof_shard *shard)
{
    prof_frame *top = shard->top;
    PROF_STORE(shard->top, top - top->depth);
    for (prof_frame *frame = shard->top; frame <= top; frame++)
        memset(&frame->extra, 0, sizeof frame->extra);
    shard->too_deep = 0;
    shard->note.depth = 0;
    prof_timeline_restart(shard);
}
