/* The history behind "last=": moments, thinned as they age so that one lies within a quarter of any
 * span up to a day. It is private to the process that ticks.
 *
 * One thread ticks at a time. Readers, in any thread or signal handler, pin a slot and never wait;
 * a slot that is pinned is simply thinned at a later tick. */
#pragma once

#include "snapshot.h"

#define PROF_LONGEST_WINDOW_NS (24 * PROF_HOUR)

/* With moments this far apart, one is within a quarter of a second of any time. */
#define PROF_TICK_EVERY_NS (450 * PROF_MILLISECOND)
#define PROF_TICK_AT_MOST_EVERY_NS (400 * PROF_MILLISECOND)

/* From this span up, slower ticks will do. */
#define PROF_SHORT_WINDOW_NS (5 * PROF_SECOND)
#define PROF_SLOW_TICK_NS (2400 * PROF_MILLISECOND)

/* A day needs 56 at the very most; the rest are for moments that readers hold on to. */
enum { PROF_HISTORY_SLOTS = 64 };

typedef struct prof_history_slot {
    uint32_t pins; /* 0: empty. 1: in use. Each reader adds one. */
    uint64_t taken_ns;
    prof_moment *moment;
} prof_history_slot;

static struct prof_kept_moments {
    uint32_t ticking;
    uint64_t short_window_wanted_until_ns;
    size_t count;
    prof_history_slot *newest_first[PROF_HISTORY_SLOTS]; /* the ticking thread's own */
    prof_history_slot slots[PROF_HISTORY_SLOTS];
} prof_history;

static bool prof_history_pin(prof_history_slot *slot)
{
    uint32_t pins = PROF_LOAD(slot->pins);
    while (pins)
        if (PROF_SWAP_IF(slot->pins, pins, pins + 1))
            return true;
    return false;
}

static void prof_history_unpin(prof_history_slot *slot)
{
    if (slot)
        PROF_FETCH_ADD(slot->pins, UINT32_MAX);
}

static uint64_t prof_distance(uint64_t a, uint64_t b)
{
    return prof_max(a, b) - prof_min(a, b);
}

/* Pins the moment nearest to `span_ns` ago. NULL if the start of the profile is nearer. */
static prof_history_slot *prof_history_find(uint64_t span_ns)
{
    const uint64_t now = prof_steady_ns();
    if (span_ns < PROF_SHORT_WINDOW_NS)
        PROF_STORE(prof_history.short_window_wanted_until_ns, now + PROF_MINUTE);
    prof_history_slot *best = NULL;
    uint64_t best_miss = prof_distance(now - prof_clock.loaded.ns, span_ns);
    for (size_t i = 0; i < PROF_HISTORY_SLOTS; i++) {
        prof_history_slot *slot = &prof_history.slots[i];
        if (!prof_history_pin(slot))
            continue;
        const uint64_t miss = prof_distance(prof_sub_or_zero(now, slot->taken_ns), span_ns);
        prof_history_unpin(miss < best_miss ? best : slot);
        if (miss < best_miss) {
            best = slot;
            best_miss = miss;
        }
    }
    return best;
}

/* A moment can go if its neighbours' ages are within 8 to 5, as any span between them is then
 * within 3/13 of one. Ages only grow closer in ratio, so that goes on holding. */
static bool prof_history_can_spare(size_t at, uint64_t now)
{
    const uint64_t newer_age = now - prof_history.newest_first[at - 1]->taken_ns;
    if (newer_age >= PROF_LONGEST_WINDOW_NS)
        return true;
    return at + 1 < prof_history.count &&
           now - prof_history.newest_first[at + 1]->taken_ns <= newer_age / 5 * 8;
}

static void prof_history_thin(uint64_t now)
{
    for (size_t at = prof_history.count; at-- > 1;) {
        prof_history_slot *slot = prof_history.newest_first[at];
        uint32_t unpinned = 1;
        if (!prof_history_can_spare(at, now) || !PROF_SWAP_IF(slot->pins, unpinned, 0))
            continue;
        prof_moment_free(slot->moment);
        prof_history.count--;
        for (size_t i = at; i < prof_history.count; i++)
            prof_history.newest_first[i] = prof_history.newest_first[i + 1];
    }
}

static void prof_history_add(void)
{
    prof_history_slot *slot = prof_history.slots;
    while (PROF_LOAD(slot->pins))
        slot++;
    slot->moment = prof_moment_take();
    if (!slot->moment)
        return;
    madvise(slot->moment, slot->moment->mapped_size, MADV_DONTFORK);
    slot->taken_ns = slot->moment->taken_ns;
    for (size_t i = prof_history.count++; i > 0; i--)
        prof_history.newest_first[i] = prof_history.newest_first[i - 1];
    prof_history.newest_first[0] = slot;
    PROF_STORE(slot->pins, 1);
}

/* For a forked child, in which the moments are not mapped. */
static void prof_history_forget(void)
{
    memset(&prof_history, 0, sizeof prof_history);
}

/* For when the library is unloaded. Moments that a reader still holds are left to it. */
static void prof_history_free(void)
{
    if (PROF_EXCHANGE(prof_history.ticking, 1))
        return;
    for (size_t i = 0; i < prof_history.count; i++) {
        uint32_t unpinned = 1;
        if (PROF_SWAP_IF(prof_history.newest_first[i]->pins, unpinned, 0))
            prof_moment_free(prof_history.newest_first[i]->moment);
    }
}

void prof_tick(void)
{
    if (!prof_ready() || PROF_EXCHANGE(prof_history.ticking, 1))
        return;
    const int saved_errno = errno;
    const uint64_t now = prof_steady_ns();
    if (!prof_history.count ||
        now - prof_history.newest_first[0]->taken_ns >= PROF_TICK_AT_MOST_EVERY_NS) {
        prof_history_thin(now);
        if (prof_history.count < PROF_HISTORY_SLOTS)
            prof_history_add();
    }
    errno = saved_errno;
    PROF_STORE(prof_history.ticking, 0);
}
