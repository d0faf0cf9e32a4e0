/* Which slow calls a thread keeps. It has a fixed number of seats for them. Each path has a podium,
 * its slowest few calls of the current second; a call that gets onto it takes the seat of the one
 * that it pushes off, or else competes for a seat with the calls of the past. */
#pragma once

#include "shard.h"

enum { PROF_SEATS = 36, PROF_SEATS_A_PATH = 16, PROF_PODIUM_PLACES = 4, PROF_KEPT_CALLS = 32 };

typedef struct prof_story_head {
    const prof_tally *tally; /* NULL once withdrawn */
    uint64_t start_ticks, ticks, self_ticks, off_cpu_ns;
    uint64_t ended_ns;
    uint64_t calls_inside;
    uint32_t calls_kept, note_len;
    prof_identity who;
} prof_story_head;

/* The story of one call. A reader's copy is whole if `version` is even, and the same after it. */
typedef struct prof_story {
    uint64_t version;
    uint64_t identity_number; /* of `who`, which is copied only when it has changed */
    prof_story_head head;
    prof_word note[PROF_NOTE_BYTES / sizeof(prof_word)];
    prof_recent_call
        calls[PROF_KEPT_CALLS]; /* latest first, and so parents before their children */
} prof_story;

typedef struct prof_podium {
    uint64_t ticks[PROF_PODIUM_PLACES];
    uint8_t seats[PROF_PODIUM_PLACES]; /* numbered from 1; 0 for none */
    uint32_t seats_held;
    uint32_t seat_price; /* inner paths pay more, so that many of them cannot oust an outer one */
} prof_podium;

typedef struct prof_seat {
    prof_podium *holder; /* NULL if free */
    uint64_t ticks, ended_ns;
    prof_story *story; /* made on first use; the one word here that readers look at */
} prof_seat;

typedef struct prof_slow_log {
    prof_seat seats[PROF_SEATS];
} prof_slow_log;

/* A place has lost its seat, or won none. Competing is costly, so only a call twice as slow tries
 * again for it this second. */
static void prof_podium_unseat(prof_podium *podium, size_t place)
{
    podium->seats[place] = 0;
    podium->ticks[place] *= 2;
}

static void prof_seat_vacate(prof_slow_log *log, prof_seat *seat)
{
    prof_podium *holder = seat->holder;
    for (size_t place = 0; place < PROF_PODIUM_PLACES; place++)
        if (holder->seats[place] == seat - log->seats + 1)
            prof_podium_unseat(holder, place);
    holder->seats_held -= holder->seats_held > 0;
    seat->holder = NULL;
}

static prof_seat *prof_free_seat(prof_slow_log *log)
{
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        if (seat->holder)
            continue;
        if (!seat->story)
            PROF_STORE(seat->story, PROF_NEW(prof_story, PROF_FOR_SLOW_LOGS));
        return seat->story ? seat : NULL;
    }
    return NULL;
}

/* A duration that halves with each minute of age. */
static uint64_t prof_faded_ticks(const prof_seat *seat, uint64_t now_ns)
{
    return seat->ticks >> prof_min(prof_sub_or_zero(now_ns, seat->ended_ns) / PROF_MINUTE, 63);
}

/* A seat of the path that would hold more than its share if the newcomer had one too. */
static prof_seat *prof_seat_of_richest(prof_slow_log *log, const prof_seat *newcomer)
{
    prof_seat *richest = NULL;
    uint64_t most = 0, weakest = 0;
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        const prof_podium *holder = seat->holder;
        if (!holder)
            continue;
        const bool own = holder == newcomer->holder;
        if (own && holder->seats_held >= PROF_SEATS_A_PATH)
            return seat;
        const uint64_t spare =
            (uint64_t)prof_sub_or_zero(holder->seats_held + own, 1) * holder->seat_price;
        if (spare < most)
            continue;
        const uint64_t faded = prof_faded_ticks(seat, newcomer->ended_ns);
        if (!richest || spare > most || faded < weakest) {
            richest = seat;
            most = spare;
            weakest = faded;
        }
    }
    return richest;
}

/* What a call adds to the others of its path. The slowest few ever count in full. Any other is of
 * use to a window that starts just before it, and halves for each slower call in such a window. */
static uint64_t prof_seat_worth(const prof_seat *seat, prof_seat *const *rivals, size_t count,
                                uint64_t now_ns)
{
    const uint64_t reach_ns =
        prof_sub_or_zero(now_ns, seat->ended_ns + PROF_MINUTE) / 4 + PROF_SECOND;
    unsigned slower = 0, slower_since = 0;
    for (size_t i = 0; i < count; i++) {
        const bool beats =
            rivals[i]->ticks > seat->ticks || (rivals[i]->ticks == seat->ticks && rivals[i] < seat);
        slower += beats;
        slower_since += beats && rivals[i]->ended_ns + reach_ns >= seat->ended_ns;
    }
    if (slower < PROF_PODIUM_PLACES)
        return seat->ticks;
    return slower_since < PROF_PODIUM_PLACES ? seat->ticks >> slower_since : 0;
}

/* The seat of the call that a path would miss least; NULL if that is the newcomer. Calls older than
 * a minute get at most half of its seats, so that no past, however bad, hides the present. */
static prof_seat *prof_least_worthy(prof_slow_log *log, const prof_podium *holder,
                                    prof_seat *newcomer)
{
    const uint64_t now_ns = newcomer->ended_ns, minute_ago = prof_sub_or_zero(now_ns, PROF_MINUTE);
    prof_seat *rivals[PROF_SEATS + 1];
    size_t count = 0, old = 0;
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        if (seat->holder == holder) {
            rivals[count++] = seat;
            old += seat->ended_ns < minute_ago;
        }
    }
    const size_t seated = count;
    const bool old_must_go = old > (seated + 1) / 2;
    if (newcomer->holder == holder)
        rivals[count++] = newcomer;

    prof_seat *least = NULL;
    uint64_t least_worth = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (old_must_go && rivals[i]->ended_ns >= minute_ago)
            continue;
        const uint64_t worth = prof_seat_worth(rivals[i], rivals, count, now_ns);
        if (worth < least_worth) {
            least = i < seated ? rivals[i] : NULL;
            least_worth = worth;
        }
    }
    return least;
}

/* Seats a call if it is worth more than one that is seated. */
PROF_NOINLINE static prof_seat *prof_win_seat(prof_slow_log *log, prof_podium *podium,
                                              uint64_t ticks, uint64_t ended_ns)
{
    prof_seat newcomer = {podium, ticks, ended_ns, NULL};
    prof_seat *seat = podium->seats_held < PROF_SEATS_A_PATH ? prof_free_seat(log) : NULL;
    if (!seat) {
        seat = prof_seat_of_richest(log, &newcomer);
        if (seat && seat->holder->seats_held > 1)
            seat = prof_least_worthy(log, seat->holder, &newcomer);
        else if (seat && prof_faded_ticks(seat, ended_ns) >= ticks)
            seat = NULL;
        if (!seat)
            return NULL;
        prof_seat_vacate(log, seat);
    }
    seat->holder = podium;
    podium->seats_held++;
    return seat;
}
