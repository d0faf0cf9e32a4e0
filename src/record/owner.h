/* How a thread comes to own a shard, and how it enters it.
 *
 * The gate is the switch: 0 while off, else odd, and new after each flip. A shard's `entry` equals
 * the gate only when a probe may go straight in. So one comparison rules out a thread's first
 * probe, a flip, a clock other than the ordered counter, and a signal handler that interrupted a
 * probe. */
#pragma once

#include "stack.h"

enum {
    PROF_GATE_ON = 1,
    PROF_GATE_UNORDERED = 2,
    PROF_GATE_NO_COUNTER = 4,
    PROF_BUSY = 8, /* only in `entry` */
    PROF_GATE_FLIP_SHIFT = 4
};

struct prof_bequest;

/* Stand-ins for a shard, of which only `entry` is ever read. */
static const uint32_t prof_stand_ins[] = {0, PROF_BUSY, PROF_BUSY};
#define PROF_NO_SHARD (&prof_stand_ins[0])
#define PROF_CLAIMING (&prof_stand_ins[1])
#define PROF_FORKING (&prof_stand_ins[2])

static PROF_THREAD_LOCAL struct prof_thread_state {
    const uint32_t *entry; /* the first word of its shard */
    union prof_thread_errand {
        size_t claim_delay; /* with no shard: probes to refuse before looking for one again */
        struct prof_bequest *bequest; /* while PROF_FORKING */
    } errand;
} prof_thread = {PROF_NO_SHARD, {0}};

/* Kept here because getpid is a system call. */
static uint32_t prof_pid;

static uint32_t prof_gate_after(uint32_t flips)
{
    return flips << PROF_GATE_FLIP_SHIFT | (prof_clock.ordered ? 0 : PROF_GATE_UNORDERED) |
           (prof_clock.uses_counter ? 0 : PROF_GATE_NO_COUNTER) | PROF_GATE_ON;
}

PROF_INLINE prof_shard *prof_shard_at(const uint32_t *entry)
{
    return (prof_shard *)(uintptr_t)entry; /* NOLINT(performance-no-int-to-ptr) */
}

/* The calling thread's shard, or NULL. */
static prof_shard *prof_own_shard(void)
{
    const uint32_t *entry = prof_thread.entry;
    return (uintptr_t)entry - (uintptr_t)prof_stand_ins < sizeof prof_stand_ins
               ? NULL
               : prof_shard_at(entry);
}

PROF_INLINE bool prof_is_in_probe(void)
{
    return PROF_PEEK(*prof_thread.entry) & PROF_BUSY;
}

/* A signal handler before the mark has finished by then, and one after it sees it. */
PROF_INLINE void prof_mark_busy(prof_shard *shard)
{
    PROF_SET_32(shard->entry, PROF_BUSY);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* The usual way in. With unordered reads it takes a second comparison, so the probe needs no test
 * of its own for whether to fence. */
PROF_INLINE prof_shard *prof_try_enter(uint32_t gate, bool *ordered)
{
    const uint32_t *entry = prof_thread.entry;
    *ordered = true;
    if (PROF_UNLIKELY(PROF_OWN(*entry) != gate)) {
        if (PROF_PEEK(*entry) != (gate ^ PROF_GATE_UNORDERED))
            return NULL;
        *ordered = false;
    }
    if (!entry)
        __builtin_unreachable(); /* spares the caller a second test */
    prof_mark_busy(prof_shard_at(entry));
    return prof_shard_at(entry);
}

/* For entry points whose callers have not tested the switch. */
PROF_INLINE prof_shard *prof_try_enter_if_on(uint32_t gate, bool *ordered)
{
    return PROF_LIKELY(gate) ? prof_try_enter(gate, ordered) : NULL;
}

/* The release also publishes the shard's private words to the thread that may one day adopt it. */
PROF_INLINE void prof_leave(prof_shard *shard)
{
    PROF_CLEAR_32(shard->entry, PROF_BUSY);
}

/* Mends what a probe that was cut short can leave half done. */
static void prof_shard_repair(prof_shard *shard)
{
    for (size_t i = 0; i < PROF_SLOTS_FOR(prof_home_count(shard)); i++) {
        for (prof_tally *tally = shard->slots[i].tally; tally; tally = tally->nesting) {
            prof_tally_repair(tally);
            prof_podium_clear(tally->podium);
        }
    }
    shard->check_at = 0; /* `last_ticks` may not have caught up with it */

    /* The frames may have moved without `last_frame`, just as they doubled. */
    prof_frame *frames = prof_frame_at(shard, 0);
    if (shard->last_frame - shard->last_frame->depth != frames)
        shard->last_frame = frames + 2 * (size_t)shard->last_frame->depth + 1;
}

/* Whether a frame that its thread left open for good is a missed stop. */
PROF_INLINE bool prof_is_left_open(uint64_t key)
{
    return !(key & PROF_FORKED);
}

static void prof_shard_set_gate(prof_shard *shard, uint32_t gate)
{
    const uint32_t entry = prof_clock.uses_counter ? gate & ~(uint32_t)PROF_GATE_UNORDERED : 0;
    PROF_STORE(shard->entry, entry | PROF_BUSY);
    PROF_STORE(shard->gate, gate);
}

static void prof_shard_adopt(prof_shard *shard)
{
    if (PROF_LOAD(shard->entry) & PROF_BUSY)
        prof_shard_repair(shard);
    prof_mark_busy(shard);
    const bool current = shard->gate == PROF_LOAD(prof_shared->gate);
    for (const prof_frame *frame = shard->top; current && frame->depth; frame--)
        if (prof_is_left_open(frame->key))
            prof_count_fault(prof_frame_section(frame), PROF_ABANDONED);
    prof_stack_reset(shard);
}

static prof_shard *prof_shard_make(void)
{
    if (PROF_LOAD(prof_shared->shard_count) >= PROF_THREADS)
        return NULL;
    prof_shard *shard = PROF_NEW(prof_shard, PROF_FOR_COUNTS);
    if (!shard || (shard->number = PROF_FETCH_ADD(prof_shared->shard_count, 1)) >= PROF_THREADS)
        return NULL;
    shard->entry = PROF_BUSY;
    shard->slots = shard->first_slots;
    shard->home_mask = prof_home_mask_for(PROF_FIRST_HOMES);
    shard->top = shard->first_frames;
    shard->last_frame = &shard->first_frames[PROF_FIRST_FRAMES - 1];
    prof_frames_number(shard->first_frames, 0, PROF_FIRST_FRAMES);
    shard->top->key = PROF_SPECIAL; /* matches no stop */
    shard->top->tally = (uintptr_t)&shard->top_level;
    shard->random = prof_scatter(prof_ticks() + shard->number);
    prof_life_begin(&shard->life);
    PROF_STORE(prof_shared->shards[shard->number], shard);
    return shard;
}

static prof_shard *prof_shard_find(void)
{
    const size_t count = prof_min(PROF_LOAD(prof_shared->shard_count), PROF_THREADS);
    for (size_t i = 0; i < count; i++) {
        prof_shard *shard = PROF_LOAD(prof_shared->shards[i]);
        if (PROF_HOLDS(shard) && prof_life_take_over(&shard->life)) {
            prof_shard_adopt(shard);
            return shard;
        }
    }
    return prof_shard_make();
}

static void prof_shard_set_name(prof_shard *shard, const char *name)
{
    prof_identity who
        __attribute__((aligned(sizeof(prof_word)))) = {prof_pid, prof_thread_id(), ""};
    memcpy(who.name, name, strnlen(name, sizeof who.name - 1));
    prof_store_words(&shard->who, &who, sizeof who);
    shard->identity_number++;
}

/* Looking at every shard is slow, so a thread that found none waits this many probes. */
enum { PROF_CLAIM_DELAY = 4096 };

/* Gives the calling thread a shard, already entered; or NULL at a limit. */
PROF_NOINLINE static prof_shard *prof_claim(void)
{
    if (prof_thread.errand.claim_delay > 1) {
        prof_thread.errand.claim_delay--;
        return NULL;
    }
    const int saved_errno = errno;
    PROF_STORE(prof_thread.entry, PROF_CLAIMING);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    prof_shard *shard = prof_shard_find();
    if (shard) {
        prof_shard_set_name(shard, "");
        PROF_ADD(shard->owners, 1);
        prof_shard_set_gate(shard, prof_gate_after(0));
        prof_pardons_reset(&shard->pardons, prof_thread.errand.claim_delay != 0);
    }
    prof_thread.errand.claim_delay = shard ? 0 : PROF_CLAIM_DELAY;
    PROF_STORE(prof_thread.entry, shard ? &shard->entry : PROF_NO_SHARD);
    errno = saved_errno;
    return shard;
}

/* The way in that always works, if it can. NULL if the thread is inside a probe already, or can get
 * no shard: then a call of `section`, if there is one, is counted as dropped. */
PROF_INLINE prof_shard *prof_enter(prof_section section)
{
    if (prof_is_in_probe()) {
        prof_count_fault(section, PROF_DROPPED_IN_HANDLER);
        return NULL;
    }
    prof_shard *shard = prof_own_shard();
    if (!shard && (shard = prof_claim()) == NULL) {
        prof_count_fault(section, PROF_LOAD(prof_shared->shard_count) >= PROF_THREADS
                                      ? PROF_DROPPED_THREAD
                                      : PROF_DROPPED_PATH);
        return NULL;
    }
    prof_mark_busy(shard);
    const uint32_t gate = PROF_LOAD(prof_shared->gate);
    if (shard->gate != gate) {
        prof_stack_reset(shard);
        prof_pardons_reset(&shard->pardons, true);
    }
    prof_shard_set_gate(shard, gate);
    return shard;
}
