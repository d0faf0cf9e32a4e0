/* The slow log: which calls may have their story kept, and writing it from the recent calls.
 *
 * A story is of an outermost call. But a section that never ends, or that holds many pieces of
 * work, is a loop, and then the calls directly inside it count as outermost too. */
#pragma once

#include "slow_seats.h"

enum {
    PROF_LOOP_NESTING = 8, /* loops inside loops */
    PROF_LOOP_REPEATS = 8  /* calls of a child that show a section's first call to be a loop */
};

/* A call that has just ended. */
typedef struct prof_ended_call {
    prof_tally *tally;
    const prof_frame *frame; /* NULL for a span */
    uint64_t start_ticks, ticks, ended_ns;
    const void *note; /* whole words */
    uint32_t note_len;
} prof_ended_call;

/* The duration that the longest PROF_KEPT_CALLS of the latest `count` calls reach. A parent lasts
 * as long as its children, so those calls still form a tree. */
PROF_NOINLINE static uint64_t prof_cutoff_ticks(const prof_shard *shard, uint64_t count)
{
    uint64_t longest[PROF_KEPT_CALLS + 1] = {0};
    for (uint64_t back = 1; back <= count; back++) {
        const uint64_t ticks = prof_recent_at(shard, back)->ticks;
        size_t at = PROF_KEPT_CALLS;
        for (; at > 0 && longest[at - 1] < ticks; at--)
            longest[at] = longest[at - 1];
        longest[at] = ticks;
    }
    return longest[PROF_KEPT_CALLS - 1];
}

/* Copies the longest of the latest `inside` calls, and returns how many. */
PROF_INLINE uint32_t prof_story_keep_calls(prof_story *story, const prof_shard *shard,
                                           uint64_t inside)
{
    const uint64_t count = prof_min(inside, PROF_RECENT_CALLS);
    const uint64_t cutoff = count > PROF_KEPT_CALLS ? prof_cutoff_ticks(shard, count) : 0;
    uint32_t kept = 0, ties = PROF_KEPT_CALLS;
    for (uint64_t back = 1; count > PROF_KEPT_CALLS && back <= count; back++)
        ties -= prof_recent_at(shard, back)->ticks > cutoff;
    for (uint64_t back = 1; back <= count; back++) {
        const prof_recent_call *call = prof_recent_at(shard, back);
        if (call->ticks < cutoff || (call->ticks == cutoff && !ties))
            continue;
        ties -= call->ticks == cutoff;
        prof_store_words(&story->calls[kept++], call, sizeof *call);
    }
    return kept;
}

PROF_INLINE void prof_story_write(prof_story *story, const prof_shard *shard,
                                  const prof_ended_call *call)
{
    const prof_frame *frame = call->frame;
    const uint64_t inside = frame ? prof_calls_inside(shard, frame) : 0;
    const uint64_t version = story->version | 1; /* odd already if a writer died in it */
    PROF_STORE(story->version, version);
    PROF_STORE(story->head.tally, call->tally);
    PROF_STORE(story->head.start_ticks, call->start_ticks);
    PROF_STORE(story->head.ticks, call->ticks);
    PROF_STORE(story->head.self_ticks, frame ? frame->self_ticks : 0);
    PROF_STORE(story->head.off_cpu_ns, frame ? frame->extra.off_cpu.total_ns : 0);
    PROF_STORE(story->head.ended_ns, call->ended_ns);
    PROF_STORE(story->head.calls_inside, inside);
    PROF_STORE(story->head.calls_kept, prof_story_keep_calls(story, shard, inside));
    PROF_STORE(story->head.note_len, call->note_len);
    prof_store_words(story->note, call->note, call->note_len);
    if (story->identity_number != shard->identity_number) {
        prof_store_words(&story->head.who, &shard->who, sizeof shard->who);
        story->identity_number = shard->identity_number;
    }
    PROF_STORE(story->version, version + 1);
}

PROF_NOINLINE static bool prof_slow_log_prepare(prof_shard *shard, prof_tally *tally)
{
    if (!shard->slow_log)
        PROF_STORE(shard->slow_log, PROF_NEW(prof_slow_log, PROF_FOR_SLOW_LOGS));
    prof_podium *podium = shard->slow_log ? PROF_NEW(prof_podium, PROF_FOR_SLOW_LOGS) : NULL;
    if (podium)
        podium->seat_price = tally->path->parent >= PROF_FIRST_PATH ? 4 : 1;
    tally->podium = podium;
    return podium != NULL;
}

PROF_INLINE size_t prof_lowest_place(const prof_podium *podium)
{
    size_t lowest = 0;
    for (size_t place = 1; place < PROF_PODIUM_PLACES; place++)
        lowest = podium->ticks[place] < podium->ticks[lowest] ? place : lowest;
    return lowest;
}

/* Keeps the call if it is slow enough. Returns what the next one of its path has to beat. */
PROF_INLINE uint64_t prof_slow_log_offer(prof_shard *shard, const prof_ended_call *call)
{
    if (!call->tally->podium && !prof_slow_log_prepare(shard, call->tally))
        return UINT64_MAX;
    prof_podium *podium = call->tally->podium;
    const size_t place = prof_lowest_place(podium);
    if (call->ticks <= podium->ticks[place])
        return podium->ticks[place];

    prof_seat *seats = shard->slow_log->seats;
    prof_seat *seat = podium->seats[place]
                          ? &seats[podium->seats[place] - 1]
                          : prof_win_seat(shard->slow_log, podium, call->ticks, call->ended_ns);
    podium->ticks[place] = call->ticks;
    if (seat) {
        podium->seats[place] = (uint8_t)(seat - seats + 1);
        seat->ticks = call->ticks;
        seat->ended_ns = call->ended_ns;
        prof_story_write(seat->story, shard, call);
    } else {
        prof_podium_unseat(podium, place);
    }
    return podium->ticks[prof_lowest_place(podium)];
}

static void prof_podium_clear(prof_podium *podium)
{
    if (podium) {
        memset(podium->ticks, 0, sizeof podium->ticks);
        memset(podium->seats, 0, sizeof podium->seats);
    }
}

/* Starts a new second for the tally's podium if the last one is over. */
PROF_INLINE void prof_slow_log_renew(prof_tally *tally, uint64_t now)
{
    if (PROF_UNLIKELY(tally->second_ends - now - 1 >= prof_clock.hz)) {
        tally->second_ends = now + prof_clock.hz;
        prof_podium_clear(tally->podium);
    }
}

PROF_INLINE bool prof_interests_slow_log(const prof_tally *tally, uint64_t ticks, uint64_t now)
{
    return ticks > tally->to_beat_ticks || now >= tally->second_ends;
}

PROF_INLINE bool prof_has_never_ended(const prof_tally *tally)
{
    return !tally->ended && !tally->nesting;
}

PROF_INLINE bool prof_holds_many_calls(const prof_shard *shard, const prof_frame *frame)
{
    return !(frame->key & PROF_UNTIMED) && prof_calls_inside(shard, frame) > PROF_RECENT_CALLS;
}

PROF_INLINE bool prof_is_loop(const prof_shard *shard, const prof_frame *frame)
{
    return prof_tally_of(frame)->is_loop || prof_has_never_ended(prof_tally_of(frame)) ||
           prof_holds_many_calls(shard, frame);
}

PROF_INLINE bool prof_is_outermost(const prof_shard *shard, const prof_frame *frame)
{
    if (frame->depth > PROF_LOOP_NESTING)
        return false;
    while ((--frame)->depth)
        if (!prof_is_loop(shard, frame))
            return false;
    return true;
}

/* A section's first call might never have ended, so calls inside it were kept. Now that it has,
 * they are withdrawn, unless they repeated as the work of a loop does. */
PROF_NOINLINE static void prof_slow_log_withdraw_inside(prof_slow_log *log, const prof_frame *frame)
{
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        const prof_tally *tally = seat->holder ? seat->story->head.tally : NULL;
        if (!tally || tally->path->parent != prof_tally_of(frame)->path->number)
            continue;
        if (tally->ended >= PROF_LOOP_REPEATS)
            continue;
        PROF_STORE(seat->story->head.tally, (const prof_tally *)NULL);
        prof_seat_vacate(log, seat);
    }
}

/* A note belongs to the frame that it was made in and to those around it; but of the many notes in
 * a loop, the last tells nothing of the whole. */
PROF_INLINE bool prof_note_is_of(const prof_shard *shard, const prof_frame *frame)
{
    if (shard->note.depth < frame->depth || shard->note.frame_start_ticks < frame->start_ticks)
        return false;
    return shard->note.depth == frame->depth || !prof_tally_of(frame)->is_loop ||
           shard->note.previous_start_ticks < frame->start_ticks;
}

/* Looks at a section's call before it is counted. Returns what the next has to beat for a look. */
PROF_INLINE uint64_t prof_slow_log_review(prof_shard *shard, const prof_frame *frame,
                                          uint64_t ticks)
{
    const bool first = prof_has_never_ended(prof_tally_of(frame));
    prof_tally_of(frame)->is_loop |= prof_holds_many_calls(shard, frame);
    if (first && !prof_tally_of(frame)->is_loop && shard->slow_log &&
        prof_calls_inside(shard, frame))
        prof_slow_log_withdraw_inside(shard->slow_log, frame);

    prof_slow_log_renew(prof_tally_of(frame), shard->last_ticks);
    if (!prof_is_outermost(shard, frame))
        return prof_max(prof_tally_of(frame)->max_ticks, ticks);
    if (first && frame->depth > 1 && prof_ticks_to_ns(ticks) < PROF_MILLISECOND)
        return 0; /* spares the memory of stories that would mostly be withdrawn */

    const bool noted = prof_note_is_of(shard, frame);
    const prof_ended_call call = {prof_tally_of(frame),
                                  frame,
                                  frame->start_ticks,
                                  ticks,
                                  prof_anchor_ns_at(&shard->anchor, shard->last_ticks),
                                  shard->note.text,
                                  noted ? shard->note.len : 0};
    return prof_slow_log_offer(shard, &call);
}
