/* fork: the child must not write its parent's shard, yet it inherits the open sections. The frames
 * are in shared memory and move on with the parent, so they are copied before the fork. */
#pragma once

#include "../base/scratch.h"
#include "owner.h"

/* The open frames follow it in memory. */
typedef struct __attribute__((aligned(PROF_CACHE_LINE))) prof_bequest {
    size_t size;
    uint32_t gate, depth, too_deep;
} prof_bequest;

static prof_bequest *prof_take_bequest(void)
{
    prof_bequest *bequest = prof_own_shard() ? prof_thread.errand.bequest : NULL;
    if (bequest)
        prof_thread.errand.bequest = NULL;
    return bequest;
}

static void prof_bequest_free(prof_bequest *bequest)
{
    if (bequest)
        munmap(bequest, bequest->size);
}

static void prof_before_fork(void)
{
    prof_shard *shard = prof_own_shard() ? prof_enter(0) : NULL;
    if (!shard)
        return;
    const uint32_t depth = shard->top->depth;
    const size_t size = sizeof(prof_bequest) + depth * sizeof(prof_frame);
    prof_bequest *bequest = depth ? (prof_bequest *)prof_map(size) : NULL;
    if (bequest) {
        bequest->size = size;
        bequest->gate = shard->gate;
        bequest->depth = depth;
        bequest->too_deep = shard->too_deep;
        for (prof_frame *frame = shard->top; frame->depth; frame--)
            prof_frame_flag(frame, PROF_FORKED);
        memcpy((void *)(bequest + 1), prof_frame_at(shard, 1), depth * sizeof(prof_frame));
    }
    prof_thread.errand.bequest = bequest;
    prof_leave(shard);
}

static void prof_after_fork(void)
{
    prof_bequest_free(prof_take_bequest());
}

static void prof_inherit(prof_shard *shard, const prof_bequest *bequest)
{
    const prof_frame *frames = (const prof_frame *)(const void *)(bequest + 1);
    prof_timeline_advance(shard, prof_ticks());
    for (uint32_t i = 0; i < bequest->depth; i++) {
        prof_frame *frame = prof_open(shard, prof_frame_section(&frames[i]), frames[i].caller);
        if (frame)
            prof_frame_flag(frame, PROF_FORKED);
    }
    if (shard->top == shard->last_frame)
        shard->too_deep += bequest->too_deep;
}

static void prof_after_fork_in_child(void)
{
    prof_bequest *bequest = prof_take_bequest();
    prof_pid = (uint32_t)getpid();
    PROF_STORE(prof_thread.entry, &prof_no_shard);
    prof_shard *shard = bequest ? prof_enter(0) : NULL;
    if (shard) {
        if (shard->gate == bequest->gate)
            prof_inherit(shard, bequest);
        prof_leave(shard);
    }
    prof_bequest_free(bequest);
}
