/* fork: the child must not write its parent's shard, yet it inherits the open sections. The frames
 * are in shared memory and move on with the parent, so they are copied before the fork. */
#pragma once

#include "../base/scratch.h"
#include "owner.h"

/* The open frames follow it in memory. */
typedef struct __attribute__((aligned(PROF_CACHE_LINE))) prof_bequest {
    prof_shard *shard;
    size_t size;
    uint32_t gate, depth, too_deep;
} prof_bequest;

/* The thread lets go of its shard until the fork is over. A signal can reach the child before our
 * handler does; and on musl the child would inherit the robust mutex, and release it at its end. */
static void prof_before_fork(void)
{
    prof_shard *shard = prof_own_shard() ? prof_enter(0) : NULL;
    if (!shard)
        return;
    const uint32_t depth = shard->top->depth;
    const prof_bequest head = {shard, sizeof head + depth * sizeof(prof_frame), shard->gate, depth,
                               shard->too_deep};
    prof_bequest *bequest = (prof_bequest *)prof_map(head.size);
    if (!bequest) {
        prof_leave(shard);
        return;
    }
    *bequest = head;
    for (prof_frame *frame = shard->top; frame->depth; frame--)
        prof_frame_flag(frame, PROF_FORKED);
    memcpy((void *)(bequest + 1), prof_frame_at(shard, 0) + 1, depth * sizeof(prof_frame));
    prof_life_pause(&shard->life);
    prof_thread.errand.bequest = bequest;
    PROF_STORE(prof_thread.entry, PROF_FORKING);
}

static prof_bequest *prof_take_bequest(void)
{
    prof_bequest *bequest = prof_thread.entry == PROF_FORKING ? prof_thread.errand.bequest : NULL;
    prof_thread.errand.claim_delay = bequest ? 0 : prof_thread.errand.claim_delay;
    return bequest;
}

static void prof_after_fork_in_parent(void)
{
    prof_bequest *bequest = prof_take_bequest();
    if (!bequest)
        return;
    prof_life_resume(&bequest->shard->life);
    PROF_STORE(prof_thread.entry, &bequest->shard->entry);
    prof_leave(bequest->shard);
    munmap(bequest, bequest->size);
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
    PROF_STORE(prof_thread.entry, PROF_NO_SHARD);
    prof_shard *shard = bequest && bequest->depth ? prof_enter(0) : NULL;
    if (shard) {
        if (shard->gate == bequest->gate)
            prof_inherit(shard, bequest);
        prof_leave(shard);
    }
    if (bequest)
        munmap(bequest, bequest->size);
}
