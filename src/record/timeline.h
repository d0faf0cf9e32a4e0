/* A thread's timeline: the gap between two probes is charged to the innermost open frame. Now and
 * then a probe also checks the counter against the kernel's clock, and if asked, reads the thread's
 * CPU time. A long jump of the counter makes a check due, so it never reaches a section. */
#pragma once

#include "shard.h"

/* When a check is due, and how long it may be put off. */
#define PROF_CHECK_EVERY_NS PROF_MILLISECOND
#define PROF_CHECK_AT_LATEST_NS (10 * PROF_MILLISECOND)

/* The CPU clock is a system call, of up to 1.5 us in a guest. A wait longer than the spacing ends
 * at a probe that reads it, so reads are close while a thread has waited lately, and sparse
 * otherwise. */
#define PROF_CPU_READ_EVERY_NS (50 * PROF_MICROSECOND)
#define PROF_BUSY_CPU_READ_EVERY_NS (250 * PROF_MICROSECOND)
#define PROF_LEAST_WAIT_NS (5 * PROF_MICROSECOND)

PROF_INLINE bool prof_time_is_routine(const prof_shard *shard, uint64_t now)
{
    return PROF_LIKELY(now >= shard->last_ticks) && PROF_LIKELY(now < shard->check_at);
}

/* The usual path makes the same test in two steps, one for each half of a reading, which is quicker
 * than joining them. A step that fails sets `now` to the reading, as does passing both. */
PROF_INLINE bool prof_high_is_routine(const prof_shard *shard, prof_reading reading, uint64_t *now)
{
    if (PROF_LIKELY((uint32_t)reading.high == prof_high_half(&shard->check_at)))
        return true;
    *now = prof_ticks_of(reading);
    return false;
}

PROF_INLINE bool prof_low_is_routine(const prof_shard *shard, prof_reading reading, uint64_t *now,
                                     uint64_t *gap)
{
    *gap = (uint32_t)(reading.low - shard->last_ticks);
    PROF_PIN(*gap);
    *now = shard->last_ticks + *gap; /* past `check_at` if the counter went back */
    if (PROF_LIKELY(*now < shard->check_at))
        return true;
    *now = PROF_PEEK(shard->check_at) >> 32 << 32 | (uint32_t)*now;
    return false;
}

/* Forgets the past, so that the time until the next probe is charged to nothing. */
static void prof_timeline_restart(prof_shard *shard)
{
    shard->last_ticks = shard->check_at = shard->check_by = 0;
}

/* Moves the thread's past along with a counter that stepped. */
static void prof_timeline_shift(prof_shard *shard, uint64_t ticks)
{
    for (prof_frame *frame = shard->top; frame->depth; frame--)
        PROF_ADD(frame->start_ticks, ticks);
    for (size_t i = 0; i < PROF_RECENT_CALLS; i++)
        shard->recent[i].end_ticks += ticks;
    shard->note.frame_start_ticks += ticks;
    shard->note.previous_start_ticks += ticks;
    shard->last_ticks += ticks;
    shard->cpu_read_ticks += ticks;
}

static prof_section prof_innermost_section(const prof_shard *shard)
{
    return shard->top->depth ? prof_frame_section(shard->top) : (prof_section)PROF_OUTSIDE;
}

static void prof_check_counter(prof_shard *shard, uint64_t now)
{
    const prof_anchor before = shard->anchor;
    shard->anchor = prof_anchor_now(1);
    if (!shard->last_ticks)
        return;
    const uint64_t gap = now - shard->last_ticks;
    const int64_t slip = prof_clock_slip(&before, &shard->anchor);
    shard->saw_slip |= slip != 0;
    if (now < shard->last_ticks) {
        prof_count_fault(prof_innermost_section(shard), PROF_BACKWARDS);
        if (shard->top->depth)
            prof_frame_flag(shard->top, PROF_SPOILED);
        /* The kernel's clock may tell how long the gap really was. If not, call it nothing. */
        prof_timeline_shift(shard, slip < (int64_t)gap ? (uint64_t)slip : gap);
    } else if (slip) {
        prof_count_fault(prof_innermost_section(shard), PROF_CLOCK_JUMPED);
        /* It is taken out only if this gap is where it most likely came. */
        const uint64_t stands_out =
            prof_min((now - before.ticks) / 2, prof_ns_to_ticks(PROF_CHECK_EVERY_NS));
        if (slip <= (int64_t)gap && gap >= stands_out)
            prof_timeline_shift(shard, (uint64_t)slip);
    }
}

/* Charges the time spent off the CPU since the last reading to the gap that ends now. */
static void prof_check_cpu_time(prof_shard *shard, uint64_t now)
{
    const int saved_errno = errno;
    const uint64_t cpu_ns = prof_kernel_ns(CLOCK_THREAD_CPUTIME_ID);
    errno = saved_errno;

    const uint64_t missing =
        prof_sub_or_zero(prof_ticks_to_ns(now - shard->cpu_read_ticks), cpu_ns - shard->cpu_ns);
    const uint64_t waited = prof_min(missing, prof_ticks_to_ns(now - shard->last_ticks));
    if (missing >= PROF_LEAST_WAIT_NS)
        shard->waited_at_ns = shard->anchor.ns;
    if (shard->last_ticks && cpu_ns && waited && shard->top->depth) {
        prof_frame_flag(shard->top, PROF_SPECIAL);
        shard->top->extra.off_cpu.total_ns += waited;
        shard->top->extra.off_cpu.self_ns += waited;
    }
    shard->cpu_ns = cpu_ns;
    shard->cpu_read_ticks = now;
}

/* Remembers where the longest stretch outside all sections began, for the report to point at. */
static void prof_remember_longest_gap(prof_shard *shard, uint64_t gap)
{
    const prof_tally *latest = prof_recent_at(shard, 1)->tally;
    if (shard->top->depth || !latest || gap <= shard->longest_gap_ticks)
        return;
    shard->longest_gap_ticks = gap;
    PROF_STORE(shard->longest_gap_after, latest->path->section);
}

static uint64_t prof_check_spacing_ns(const prof_shard *shard)
{
    if (!prof_settings.cpu_time)
        return PROF_CHECK_EVERY_NS;
    return shard->anchor.ns - shard->waited_at_ns < PROF_CHECK_EVERY_NS
               ? PROF_CPU_READ_EVERY_NS
               : PROF_BUSY_CPU_READ_EVERY_NS;
}

PROF_INLINE void prof_check_next_at(prof_shard *shard, uint64_t now, uint64_t ticks)
{
    shard->check_at = prof_min(now + ticks, now | UINT32_MAX);
}

PROF_NOINLINE static void prof_timeline_check(prof_shard *shard, uint64_t now)
{
    prof_check_counter(shard, now);
    if (prof_settings.cpu_time)
        prof_check_cpu_time(shard, now);
    if (!shard->last_ticks)
        shard->last_ticks = now;
    prof_remember_longest_gap(shard, now - shard->last_ticks);

    /* On a coarse counter a probe costs a fraction of a tick; dithering gets the mean right. */
    shard->start_cost_ticks = (prof_costs.outside_q8 + prof_random_below(shard, 256)) / 256;
    prof_check_next_at(shard, now, prof_ns_to_ticks(prof_check_spacing_ns(shard)));
    const bool may_put_off = !prof_settings.cpu_time && !shard->saw_slip;
    shard->check_by = may_put_off ? now + prof_ns_to_ticks(PROF_CHECK_AT_LATEST_NS) : 0;
}

/* With cold caches a check takes 0.4 us, so one that is due may wait: unless this gap could hold a
 * long jump, which only a check made now can lay to it. */
PROF_INLINE bool prof_put_off_check(prof_shard *shard, uint64_t now)
{
    const uint64_t spacing = prof_ns_to_ticks(PROF_CHECK_EVERY_NS);
    if (now - shard->last_ticks >= spacing || now >= shard->check_by)
        return false;
    prof_check_next_at(shard, now, spacing);
    return true;
}

/* Brings the timeline up to `now`. Returns whether that took a check, and so real time. */
PROF_INLINE bool prof_timeline_advance(prof_shard *shard, uint64_t now)
{
    const bool checks = !prof_time_is_routine(shard, now) && !prof_put_off_check(shard, now);
    if (checks)
        prof_timeline_check(shard, now);
    PROF_ADD(shard->top->self_ticks, now - shard->last_ticks);
    shard->last_ticks = now;
    return checks;
}

/* Charges the time since the latest probe to the profiler, after it did something costly. */
static void prof_timeline_own_up(prof_shard *shard)
{
    const uint64_t now = prof_ticks();
    if (!prof_time_is_routine(shard, now))
        return; /* preempted, or the counter stepped: the next probe will look into it */
    PROF_ADD(shard->probe_ticks, now - shard->last_ticks);
    shard->last_ticks = now;
}
