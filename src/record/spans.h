/* Spans and recorded durations. They have tallies like sections, but no place on the stack. */
#pragma once

#include "notes.h"

/* Enters the shard and finds or makes a tally under `key`. If that fails, leaves and gives NULL. */
static prof_tally *prof_enter_for_tally(uint32_t key, prof_section section)
{
    if (!prof_is_on())
        return NULL;
    section = prof_valid_section(section);
    prof_shard *shard = prof_enter(section);
    if (!shard)
        return NULL;
    prof_tally *tally = prof_find_tally(shard, key, section);
    if (!tally && (tally = prof_index_new_tally(shard, key, PROF_SPANS, section, 0)) == NULL) {
        prof_count_fault(section, PROF_DROPPED_PATH);
        prof_leave(shard);
    }
    return tally;
}

PROF_INLINE void prof_span_set(prof_span *span, uint64_t now, prof_section section, bool running)
{
    span->start_ticks = now;
    span->section = section;
    span->running = running;
}

PROF_NOINLINE static void prof_span_begin_slowly(prof_span *span, prof_section section)
{
    const bool on = prof_is_on();
    prof_span_set(span, on ? prof_ticks() : 0, section, on);
}

PROF_ENTRY_POINT void prof_span_begin(prof_span *span, prof_section section)
{
    if (PROF_UNLIKELY(!span))
        return;
    const uint32_t gate = PROF_GATE_NOW();
    if (PROF_UNLIKELY((gate & (PROF_GATE_ON | PROF_GATE_NO_COUNTER)) != PROF_GATE_ON)) {
        prof_span_begin_slowly(span, section);
        return;
    }
    prof_span_set(span, prof_ticks_of(prof_take_reading(!(gate & PROF_GATE_UNORDERED))), section,
                  true);
}

static void prof_span_check_counter(prof_shard *shard, prof_section section)
{
    const prof_anchor before = shard->span_anchor;
    shard->span_anchor = prof_anchor_now(1);
    const int64_t slip = before.ns ? prof_clock_slip(&before, &shard->span_anchor) : 0;
    if (!slip)
        return;
    prof_count_fault(section, PROF_CLOCK_JUMPED);
    shard->jumped_from_ticks = shard->span_anchor.ticks - (uint64_t)slip;
    shard->jumped_ticks = prof_not_negative((uint64_t)slip);
}

/* Leaves out a forward jump of the counter that came after the span began. */
static uint64_t prof_span_ticks(prof_shard *shard, const prof_span *span, uint64_t now)
{
    if (prof_signed_ticks_to_ns(now - shard->span_anchor.ticks) >= PROF_CHECK_EVERY_NS)
        prof_span_check_counter(shard, prof_valid_section(span->section));
    const uint64_t ticks = now - span->start_ticks;
    const bool crossed =
        span->start_ticks <= shard->jumped_from_ticks && ticks >= shard->jumped_ticks;
    return crossed ? ticks - shard->jumped_ticks : ticks;
}

/* `now` is 0 if the clock has yet to be read. */
PROF_NOINLINE static void prof_span_end_slowly(const prof_span *span, uint64_t now,
                                               const char *text, size_t len)
{
    now = now ? now : prof_ticks();
    prof_tally *tally = prof_enter_for_tally(PROF_SPAN_KEY, span->section);
    if (!tally)
        return;
    prof_shard *shard = prof_own_shard();
    if (now < span->start_ticks) {
        prof_count_fault(tally->path->section, PROF_BACKWARDS);
        PROF_ADD(tally->spoiled, 1);
        prof_leave(shard);
        return;
    }
    const uint64_t ticks = prof_span_ticks(shard, span, now);

    prof_word note[PROF_NOTE_BYTES / sizeof(prof_word)];
    const uint32_t note_len = prof_note_len(text, len);
    if (note_len) {
        note[(note_len - 1) / sizeof note[0]] = 0;
        prof_copy(note, text, note_len);
    }
    const prof_ended_call call = {
        tally, NULL,    now - ticks, ticks, prof_anchor_ns_at(&shard->span_anchor, now),
        note,  note_len};
    prof_slow_log_renew(tally, now);
    tally->to_beat_ticks = prof_slow_log_offer(shard, &call);
    prof_tally_add(tally, ticks);
    prof_leave(shard);
}

/* Counts a span if the usual path can. Otherwise changes no figure. */
PROF_INLINE bool prof_span_try_count(prof_shard *shard, const prof_span *span, prof_reading reading,
                                     uint64_t *now)
{
    prof_tally *tally = prof_find_tally(shard, PROF_SPAN_KEY, span->section);
    if (PROF_UNLIKELY(!tally)) {
        *now = prof_ticks_of(reading);
        return false;
    }
    const prof_filing filing = prof_filing_of(tally, prof_pending_duration(tally));
    *now = prof_ticks_of(reading);
    const uint64_t ticks = *now - span->start_ticks;
    if (!prof_filing_is_routine(filing) || !prof_is_routine_call(tally, ticks, *now))
        return false;
    prof_tally_commit(tally, filing);
    prof_tally_hold(tally, ticks);
    return true;
}

PROF_INLINE void prof_span_finish(prof_span *span, const char *text, size_t len)
{
    if (PROF_UNLIKELY(!span) || PROF_UNLIKELY(!span->running))
        return;
    uint64_t now = 0;
    const uint32_t gate = PROF_GATE_NOW();
    bool ordered;
    prof_shard *shard = prof_try_enter_if_on(gate, &ordered);
    span->running = 0;
    if (PROF_LIKELY(shard)) {
        const bool done = prof_span_try_count(shard, span, prof_take_reading(ordered), &now);
        prof_leave(shard);
        if (PROF_LIKELY(done))
            return;
    }
    prof_span_end_slowly(span, now, text, len);
}

PROF_ENTRY_POINT void prof_span_end(prof_span *span)
{
    prof_span_finish(span, NULL, 0);
}

PROF_ENTRY_POINT void prof_span_end_noted(prof_span *span, const char *text, size_t len)
{
    prof_span_finish(span, text, len);
}

PROF_NOINLINE static void prof_record_slowly(prof_section section, uint64_t ns)
{
    prof_tally *tally = prof_enter_for_tally(PROF_RECORD_KEY, section);
    if (!tally)
        return;
    if (ns > INT64_MAX) { /* a negative difference */
        prof_count_fault(tally->path->section, PROF_BACKWARDS);
        PROF_ADD(tally->spoiled, 1);
    } else {
        prof_tally_record(tally, ns);
    }
    prof_leave(prof_own_shard());
}

PROF_ENTRY_POINT void prof_record(prof_section section, uint64_t ns)
{
    const uint32_t gate = PROF_GATE_NOW();
    bool ordered;
    prof_shard *shard = prof_try_enter_if_on(gate, &ordered);
    if (PROF_LIKELY(shard)) {
        prof_tally *tally = prof_find_tally(shard, PROF_RECORD_KEY, section);
        const bool done = PROF_LIKELY(tally) && PROF_LIKELY(ns <= INT64_MAX);
        if (done)
            prof_tally_record(tally, ns);
        prof_leave(shard);
        if (PROF_LIKELY(done))
            return;
    }
    prof_record_slowly(section, ns);
}
