/* Taking notes. A shard holds its latest one, for the slow log to copy if the call proves slow. */
#pragma once

#include "probes.h"

/* How much of a caller's text makes the note. */
PROF_INLINE uint32_t prof_note_len(const char *text, size_t len)
{
    if (!text)
        return 0;
    return (uint32_t)(len == PROF_TO_NUL ? strnlen(text, PROF_NOTE_BYTES)
                                         : prof_min(len, PROF_NOTE_BYTES));
}

PROF_INLINE void prof_take_note(prof_shard *shard, const char *text, size_t len)
{
    const prof_frame *top = shard->top;
    const uint64_t start = top->key & PROF_UNTIMED ? shard->last_ticks : top->start_ticks;

    /* Two calls of one section, each with a note, are two pieces of work. */
    if (top->depth > 1 && shard->note.tally == prof_tally_of(top) &&
        shard->note.frame_start_ticks != start &&
        shard->note.frame_start_ticks >= top[-1].start_ticks && !(top[-1].key & PROF_UNTIMED))
        prof_tally_of(top - 1)->is_loop = true;

    if (shard->note.frame_start_ticks != start)
        shard->note.previous_start_ticks = shard->note.frame_start_ticks;
    shard->note.tally = prof_tally_of(top);
    shard->note.frame_start_ticks = start;
    shard->note.depth = top->depth;
    shard->note.len = prof_note_len(text, len);
    if (shard->note.len)
        prof_copy(shard->note.text, text, shard->note.len);
}

PROF_ENTRY_POINT static void prof_note_and_leave(const char *text, size_t len, prof_shard *shard)
{
    prof_take_note(shard, text, len);
    prof_leave(shard);
}

PROF_NOINLINE static void prof_note_slowly(const char *text, size_t len)
{
    prof_shard *shard = prof_own_shard() ? prof_enter(0) : NULL;
    if (shard)
        prof_note_and_leave(text, len, shard);
}

PROF_ENTRY_POINT void prof_note(const char *text, size_t len)
{
    const uint32_t gate = PROF_GATE_NOW();
    bool ordered;
    prof_shard *shard = prof_try_enter_if_on(gate, &ordered);
    if (PROF_LIKELY(shard))
        prof_note_and_leave(text, len, shard);
    else if (gate)
        prof_note_slowly(text, len);
}

PROF_NOINLINE static void prof_stop_noted_at(uint64_t now, const char *text, size_t len,
                                             prof_shard *shard)
{
    prof_take_note(shard, text, len);
    prof_stop_at(now, shard);
}

/* Only a stop's slow path can keep a story, so the usual one need not read the note; unless a
 * section around this one may yet want it. Then this only takes the note, and gives 0 to ask for a
 * plain stop, which has to come from the host's own frame. */
PROF_PROBE PROF_ENTRY_POINT int prof_probe_noted(uint64_t section, const char *text, size_t len,
                                                 uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_note_slowly(text, len);
        return 0;
    }
    prof_frame *frame = shard->top;
    if (PROF_UNLIKELY(frame->depth != 1) || PROF_UNLIKELY(frame->key != section)) {
        prof_note_and_leave(text, len, shard);
        return 0;
    }
    uint64_t now;
    if (PROF_UNLIKELY(!prof_try_close(shard, frame, true, prof_take_reading(ordered), &now))) {
        prof_stop_noted_at(now, text, len, shard);
        return 1;
    }
    PROF_STORE(shard->top, frame - 1);
    prof_leave(shard);
    return 1;
}
