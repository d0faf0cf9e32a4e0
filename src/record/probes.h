/* The probes of sections. Each has a usual path, which assumes that:
 *
 *   - the thread owns a shard, is not inside a probe, and the switch has not flipped;
 *   - the path has been seen before, with no recursion;
 *   - the stop is of the innermost section;
 *   - the clock went forward, and is not due for a check;
 *   - the duration sets no record, and its predecessor's bucket is in use.
 *
 * It tests what a step needs before it takes it, and hands any other case on from where it stands:
 * to _slowly if it could not enter the shard, to _any once it has, and to _at once it has read the
 * counter. The counter is read first, so that the rest runs while the read completes; but the first
 * instruction to need the reading holds up all behind it, so other work comes before that. */
#pragma once

#include "load.h"

/* "hot" gathers them on one page, which matters to a host that calls them with cold caches. */
#define PROF_ENTRY_POINT PROF_NOINLINE __attribute__((hot, aligned(PROF_CACHE_LINE)))

PROF_INLINE prof_caller prof_caller_of(void *address, void *stack)
{
    const prof_caller caller = {(uintptr_t)address, (uintptr_t)stack};
    return caller;
}

#define PROF_CALLER prof_caller_of(__builtin_return_address(0), __builtin_dwarf_cfa())

PROF_PROBE PROF_NOINLINE prof_section prof_site_resolve(prof_site *site)
{
    const prof_section section = prof_ready() ? prof_literal_section(site->name) : 0;
    PROF_STORE(site->section, section);
    return section;
}

PROF_INLINE prof_section prof_section_of(prof_section section, prof_site *site)
{
    return site ? prof_site_section(site) : prof_valid_section(section);
}

/* Counts a start off the usual path, and returns its time. */
PROF_INLINE uint64_t prof_count_start(prof_shard *shard)
{
    PROF_ADD(shard->starts, 1);
    return prof_ticks();
}

/* The cost of a start comes off its parent's self time. */
PROF_INLINE void prof_advance_to_start(prof_shard *shard, uint64_t now)
{
    if (prof_timeline_advance(shard, now))
        prof_timeline_own_up(shard);
    PROF_ADD(shard->top->self_ticks, -shard->start_cost_ticks);
}

/* Starts a section in any case, on a shard that is entered, and leaves it. */
PROF_NOINLINE static void prof_start_at(prof_section section, uint64_t now, prof_shard *shard,
                                        prof_caller caller)
{
    prof_advance_to_start(shard, now);
    prof_open(shard, section, caller);
    prof_leave(shard);
}

/* The same for a path that is not in the index, and so perhaps a name that is new. */
PROF_NOINLINE static void prof_start_unknown(prof_section section, prof_site *site, uint64_t now,
                                             prof_shard *shard, prof_caller caller)
{
    prof_start_at(prof_section_of(section, site), now, shard, caller);
}

PROF_NOINLINE static void prof_start_slowly(prof_section section, prof_site *site,
                                            prof_caller caller)
{
    if (!prof_is_on())
        return;
    section = prof_section_of(section, site);
    prof_shard *shard = prof_enter(section);
    if (shard)
        prof_start_at(section, prof_count_start(shard), shard, caller);
}

/* Ends a start whose frame is filled in, when the clock may be due for a check. */
PROF_ENTRY_POINT static void prof_start_late(uint64_t now, prof_shard *shard)
{
    prof_advance_to_start(shard, now);
    PROF_STORE(shard->top[1].start_ticks, shard->last_ticks);
    prof_push(shard, shard->top + 1);
    prof_leave(shard);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_start(uint64_t section, prof_site *site, uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_start_slowly(section, site, PROF_CALLER);
        return;
    }
    PROF_ADD(shard->starts, 1);
    prof_frame *parent = shard->top;
    const prof_reading reading = prof_take_reading(ordered);
    prof_tally *tally = prof_find_tally(shard, parent->tally, section);
    uint64_t gap, now;
    if (PROF_UNLIKELY(!tally)) {
        prof_start_unknown(section, site, prof_ticks_of(reading), shard, PROF_CALLER);
        return;
    }
    __builtin_prefetch(tally);
    prof_frame_fill(parent + 1, section, tally, PROF_CALLER);
    prof_frame_gather(shard, parent + 1);
    if (!prof_high_is_routine(shard, reading, &now) ||
        !prof_low_is_routine(shard, reading, &now, &gap)) {
        prof_start_late(now, shard);
        return;
    }
    shard->last_ticks = now;
    PROF_STORE(parent[1].start_ticks, now);
    PROF_ADD(parent->self_ticks, gap - shard->start_cost_ticks);
    prof_push(shard, parent + 1);
    prof_leave(shard);
}

/* Ends a frame if the usual path can. Otherwise changes nothing. The caller pops it. After a frame
 * known to be `outermost`, no recent call is wanted, and the ring starts over in a warm line. */
PROF_INLINE bool prof_try_close(prof_shard *shard, const prof_frame *frame, bool outermost,
                                prof_reading reading, uint64_t *now)
{
    prof_tally *tally = prof_tally_at(frame->tally);
    const prof_graded pending = prof_pending_duration(tally);
    if (!prof_high_is_routine(shard, reading, now))
        return false;
    const prof_filing filing = prof_filing_of(tally, pending);
    uint64_t gap;
    if (!prof_low_is_routine(shard, reading, now, &gap) || !prof_filing_is_routine(filing))
        return false;
    const uint64_t ticks = *now - frame->start_ticks;
    uint64_t self_ticks = frame->self_ticks + gap;
    PROF_PIN(self_ticks);
    if (!prof_is_routine_call(tally, ticks, *now))
        return false;

    shard->last_ticks = *now;
    prof_tally_commit(tally, filing);
    prof_tally_hold(tally, ticks);
    PROF_ADD(tally->self_ticks, self_ticks);
    const prof_recent_call call = {tally, *now, ticks, frame->depth};
    if (outermost)
        shard->recent_bytes = 0;
    prof_remember_call(shard, call);
    return true;
}

/* Stops the innermost section in any case, on a shard that is entered, and leaves it. */
PROF_NOINLINE static void prof_stop_at(uint64_t now, prof_shard *shard)
{
    const bool checked = prof_timeline_advance(shard, now);
    prof_close(shard);
    if (checked)
        prof_timeline_own_up(shard);
    prof_leave(shard);
}

PROF_NOINLINE static void prof_stop_any(prof_section section, prof_site *site, prof_shard *shard,
                                        prof_caller caller)
{
    const bool innermost = section && section == prof_frame_section(shard->top) && !shard->too_deep;
    if (!innermost && !prof_unwind_to_section(shard, prof_section_of(section, site), caller)) {
        prof_leave(shard);
    } else if (shard->top->key & PROF_UNTIMED) {
        prof_close(shard);
        prof_leave(shard);
    } else {
        prof_stop_at(prof_ticks(), shard);
    }
}

PROF_NOINLINE static void prof_stop_slowly(prof_section section, prof_site *site,
                                           prof_caller caller)
{
    prof_shard *shard = prof_is_on() ? prof_enter(0) : NULL;
    if (shard)
        prof_stop_any(section, site, shard, caller);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_stop(uint64_t section, prof_site *site, uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_stop_slowly(section, site, PROF_CALLER);
        return;
    }
    prof_frame *frame = shard->top;
    if (PROF_LIKELY(frame->key == section)) {
        uint64_t now;
        if (PROF_UNLIKELY(!prof_try_close(shard, frame, false, prof_take_reading(ordered), &now))) {
            prof_stop_at(now, shard);
            return;
        }
    } else if (PROF_LIKELY(PROF_PEEK(frame->key) == (section | PROF_UNTIMED))) {
        PROF_ADD(prof_tally_of(frame)->untimed, 1);
        if (PROF_UNLIKELY(frame->self_ticks))
            PROF_ADD(frame[-1].self_ticks, frame->self_ticks);
    } else if (PROF_PEEK(frame->key) == (section | PROF_SAMPLE)) {
        prof_stop_at(prof_ticks_of(prof_take_reading(prof_clock.ordered)), shard);
        return;
    } else {
        prof_stop_any(section, site, shard, PROF_CALLER);
        return;
    }
    PROF_STORE(shard->top, frame - 1);
    prof_leave(shard);
}

/* The second half of a PROF_next. */
PROF_NOINLINE static void prof_next_open(prof_site *sites, prof_shard *shard, prof_caller caller)
{
    prof_open(shard, prof_site_section(&sites[1]), caller);
    prof_leave(shard);
}

PROF_NOINLINE static void prof_next_at(prof_site *sites, uint64_t now, prof_shard *shard,
                                       prof_caller caller)
{
    const bool checked = prof_timeline_advance(shard, now);
    if (prof_unwind_to_section(shard, prof_site_section(&sites[0]), caller))
        prof_close(shard);
    if (checked)
        prof_timeline_own_up(shard);
    prof_next_open(sites, shard, caller);
}

PROF_NOINLINE static void prof_next_slowly(prof_site *sites, prof_caller caller)
{
    prof_shard *shard = prof_is_on() ? prof_enter(prof_site_section(&sites[1])) : NULL;
    if (shard)
        prof_next_at(sites, prof_ticks(), shard, caller);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_next(prof_site *sites, uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_next_slowly(sites, PROF_CALLER);
        return;
    }
    const prof_reading reading = prof_take_reading(ordered);
    prof_frame *frame = shard->top;
    if (PROF_UNLIKELY(frame->key != PROF_PEEK(sites[0].section))) {
        prof_next_at(sites, prof_ticks_of(reading), shard, PROF_CALLER);
        return;
    }
    uint64_t now;
    if (PROF_UNLIKELY(!prof_try_close(shard, frame, false, reading, &now))) {
        prof_next_at(sites, now, shard, PROF_CALLER);
        return;
    }
    const prof_section to = PROF_PEEK(sites[1].section);
    prof_tally *tally = prof_find_tally(shard, frame[-1].tally, to);
    if (PROF_UNLIKELY(!tally)) {
        PROF_STORE(shard->top, frame - 1);
        prof_next_open(sites, shard, PROF_CALLER);
        return;
    }
    prof_frame_gather(shard, frame);
    PROF_STORE(frame->start_ticks, now); /* first, or a reader could give `to` the old age */
    prof_frame_fill(frame, to, tally, PROF_CALLER);
    prof_leave(shard);
}

/* Opens a sampled call on a path that is new or tangled. Recursive calls are all timed. */
PROF_NOINLINE static void prof_sample_unusual(prof_shard *shard, prof_section section, int64_t n,
                                              prof_caller caller)
{
    prof_frame *frame = prof_open(shard, section, caller);
    if (!frame || frame->key & PROF_GHOST || frame->extra.outer_depth)
        return;
    if (!prof_tally_of(frame)->is_sampled)
        prof_sampling_begin(prof_tally_of(frame), prof_tally_of(frame - 1));
    prof_frame_flag(frame, prof_sampling_decide(shard, prof_tally_of(frame), n));
}

/* Opens a sampled call in any case, and leaves the shard. A sample's error counts n times, so
 * little follows its read, and a fence keeps that from overlapping the work unevenly. */
PROF_NOINLINE static void prof_sample_any(prof_section section, prof_site *site, int64_t n,
                                          prof_shard *shard, prof_caller caller)
{
    prof_frame *parent = shard->top;
    prof_tally *tally = prof_find_tally(shard, parent->tally, section);
    if (!tally || !tally->is_sampled) {
        prof_advance_to_start(shard, prof_count_start(shard));
        prof_sample_unusual(shard, prof_section_of(section, site), n, caller);
    } else if (prof_sampling_decide(shard, tally, n) == PROF_UNTIMED) {
        prof_frame_fill(parent + 1, section | PROF_UNTIMED, tally, caller);
        prof_push(shard, parent + 1);
    } else {
        prof_advance_to_start(shard, prof_count_start(shard));
        prof_frame_fill(parent + 1, section | PROF_SAMPLE, tally, caller);
        prof_frame_gather(shard, parent + 1);
        PROF_STORE(parent[1].start_ticks, shard->last_ticks);
        prof_push(shard, parent + 1);
        if (prof_clock.ordered)
            prof_counter_fence();
    }
    prof_leave(shard);
}

PROF_NOINLINE static void prof_sample_slowly(prof_section section, prof_site *site, int64_t n,
                                             prof_caller caller)
{
    prof_shard *shard = prof_is_on() ? prof_enter(prof_section_of(section, site)) : NULL;
    if (shard)
        prof_sample_any(section, site, n, shard, caller);
}

/* An untimed call has no counter read to hide a search behind. But in a tight loop, the frame that
 * it is about to use still has its tally from the last time round. */
PROF_INLINE prof_tally *prof_repeated_child(prof_shard *shard, const prof_frame *parent,
                                            uint64_t section)
{
    prof_tally *latest =
        PROF_LIKELY(parent != shard->last_frame) ? prof_tally_of(parent + 1) : NULL;
    if (PROF_LIKELY(latest) && PROF_LIKELY(latest->key == prof_key_of(parent->tally, section)))
        return latest;
    return prof_find_tally(shard, parent->tally, section);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_sampled(uint64_t section, prof_site *site, int64_t n,
                                                    uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_sample_slowly(section, site, n, PROF_CALLER);
        return;
    }
    prof_frame *parent = shard->top;
    prof_tally *tally = prof_repeated_child(shard, parent, section);
    if (PROF_UNLIKELY(!tally) || PROF_UNLIKELY(!tally->skips_left)) {
        prof_sample_any(section, site, n, shard, PROF_CALLER);
        return;
    }
    tally->skips_left--;
    prof_frame_fill(parent + 1, section | PROF_UNTIMED, tally, PROF_CALLER);
    prof_push(shard, parent + 1);
    prof_leave(shard);
}
