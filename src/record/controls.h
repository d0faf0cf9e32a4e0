/* The rest of the recording API: names, marks and the switch. */
#pragma once

#include "spans.h"

PROF_ENTRY_POINT prof_section prof_section_named(const char *name, size_t len)
{
    return prof_ready() ? prof_name_intern(name, len, PROF_RUN_TIME) : 0;
}

/* A mark is a depth, under the low bits of the number of flips: after another flip, all that is
 * open was opened since. */
enum { PROF_MARK_DEPTH_BITS = 20, PROF_MARK_IN_PROBE = -1 };

static uint32_t prof_mark_flips(const prof_shard *shard)
{
    return shard->gate >> PROF_GATE_FLIP_SHIFT << PROF_MARK_DEPTH_BITS & INT32_MAX;
}

int prof_mark(void)
{
    if (prof_is_in_probe())
        return PROF_MARK_IN_PROBE;
    /* This claims a shard, so no jump to the mark can cut the claiming short. */
    prof_shard *shard = prof_is_on() ? prof_enter(0) : NULL;
    if (!shard)
        return 0;
    const uint64_t depth =
        prof_min((uint64_t)shard->top->depth + shard->too_deep, (1u << PROF_MARK_DEPTH_BITS) - 1);
    const uint32_t mark = prof_mark_flips(shard) | (uint32_t)depth;
    prof_leave(shard);
    return (int)mark;
}

void prof_unwind(int mark)
{
    prof_shard *shard = prof_own_shard();
    if (!shard || mark < 0)
        return;
    /* The mark is from outside any probe, so if this is inside one, a signal handler jumped out. */
    const bool cut_short = prof_is_in_probe();
    if (cut_short) {
        prof_shard_repair(shard);
        prof_leave(shard);
    }
    prof_enter(0);
    uint32_t depth = (uint32_t)mark % (1u << PROF_MARK_DEPTH_BITS);
    if ((uint32_t)mark - depth != prof_mark_flips(shard))
        depth = 0;
    if (cut_short && shard->top->depth > depth) { /* it may have been counted already */
        prof_count_fault(prof_frame_section(shard->top), PROF_DROPPED_IN_HANDLER);
        prof_dissolve(shard);
    }
    shard->too_deep =
        (uint32_t)prof_min(shard->too_deep, prof_sub_or_zero(depth, shard->top->depth));
    if (shard->top->depth > depth)
        prof_timeline_advance(shard, prof_ticks());
    while (shard->top->depth > depth)
        prof_close(shard);
    prof_leave(shard);
}

void prof_thread_name(const char *name)
{
    prof_shard *shard = prof_ready() ? prof_enter(0) : NULL;
    if (!shard)
        return;
    prof_shard_set_name(shard, name ? name : "");
    prof_leave(shard);
}

void prof_enable(int on)
{
    uint32_t off = 0;
    if (!prof_ready())
        return;
    if (!on)
        PROF_STORE(prof_shared->gate, 0);
    else if (!PROF_LOAD(prof_shared->gate))
        PROF_SWAP_IF(prof_shared->gate, off,
                     prof_gate_after(PROF_FETCH_ADD(prof_shared->flips, 1) + 1));
}
