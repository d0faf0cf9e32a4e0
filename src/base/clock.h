/* The clock behind the figures: which one it is, its measured rate, and how it is checked against
 * the kernel's. A tick is a step of the counter, or a nanosecond of the monotonic clock. */
#pragma once

#include "counter.h"
#include "settings.h"

/* The counter and the kernel's clock at one instant, give or take `doubt_ticks`. */
typedef struct prof_anchor {
    uint64_t ticks, ns, doubt_ticks;
} prof_anchor;

/* Fixed at load. First values put it beside prof_gate, on a page that probes touch anyway. */
static struct prof_clock_in_use {
    uint64_t ns_per_tick_q32;
    uint64_t hz, brief_ticks;
    bool uses_counter, ordered, doubted;
    const char *reason;
    uint64_t resolution_ns;
    prof_anchor loaded;
} prof_clock = {UINT64_C(1) << 32, PROF_SECOND, UINT32_MAX, false, true, false, "", 1, {0, 0, 0}};

static uint64_t prof_kernel_ns(clockid_t clock)
{
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return PROF_SEAM_NS(clock, (uint64_t)now.tv_sec * PROF_SECOND + (uint64_t)now.tv_nsec);
}

/* The reference for the counter, and for windows and time-outs. Unlike CLOCK_MONOTONIC it is not
 * slewed, so a time daemon that is catching up cannot leave a wrong rate behind. */
static uint64_t prof_steady_ns(void)
{
    return prof_kernel_ns(CLOCK_MONOTONIC_RAW);
}

/* Without the fence, the read overtakes the cache misses before it. */
PROF_INLINE prof_reading prof_take_reading(bool ordered)
{
    if (PROF_LIKELY(ordered))
        prof_counter_fence();
    return PROF_SEAM_READING(prof_counter_read());
}

PROF_INLINE uint64_t prof_ticks(void)
{
    if (PROF_UNLIKELY(!prof_clock.uses_counter))
        return prof_kernel_ns(CLOCK_MONOTONIC);
    return prof_ticks_of(prof_take_reading(prof_clock.ordered));
}

PROF_INLINE uint64_t prof_ticks_to_ns(uint64_t ticks)
{
    return (uint64_t)((prof_u128)ticks * prof_clock.ns_per_tick_q32 >> 32);
}

/* The same for up to `brief_ticks`, some 4 s, where the product fits a word. */
PROF_INLINE uint64_t prof_brief_ticks_to_ns(uint64_t ticks)
{
    return ticks * prof_clock.ns_per_tick_q32 >> 32;
}

/* For a difference, which may have wrapped below zero. */
PROF_INLINE uint64_t prof_signed_ticks_to_ns(uint64_t ticks)
{
    return (int64_t)ticks < 0 ? -prof_ticks_to_ns(-ticks) : prof_ticks_to_ns(ticks);
}

PROF_INLINE uint64_t prof_ns_to_ticks(uint64_t ns)
{
    return ns / PROF_SECOND * prof_clock.hz + ns % PROF_SECOND * prof_clock.hz / PROF_SECOND;
}

static uint64_t prof_signed_ns_to_ticks(uint64_t ns)
{
    return (int64_t)ns < 0 ? -prof_ns_to_ticks(-ns) : prof_ns_to_ticks(ns);
}

/* The tightest of several tries, as an interrupt can part the reads. */
static prof_anchor prof_anchor_now(int tries)
{
    prof_anchor best = {0, 0, UINT64_MAX};
    while (tries-- > 0) {
        const uint64_t before = prof_ticks();
        const uint64_t ns = prof_steady_ns();
        const uint64_t width = prof_ticks() - before;
        if (width <= best.doubt_ticks) {
            best.ticks = before + prof_not_negative(width) / 2;
            best.ns = ns;
            best.doubt_ticks = width;
        }
    }
    return best;
}

/* The steady time of a counter reading taken near `anchor`. */
PROF_INLINE uint64_t prof_anchor_ns_at(const prof_anchor *anchor, uint64_t ticks)
{
    return anchor->ns + prof_signed_ticks_to_ns(ticks - anchor->ticks);
}

/* How far the counter ran ahead of the kernel's clock (or behind it) between two anchors. Gives 0
 * for what the error of the rate and of the anchors can explain. */
static int64_t prof_clock_slip(const prof_anchor *from, const prof_anchor *to)
{
    const uint64_t expected = prof_ns_to_ticks(to->ns - from->ns);
    const uint64_t slip = to->ticks - from->ticks - expected;
    const prof_u128 allowed = (prof_u128)expected / 1000 + from->doubt_ticks + to->doubt_ticks +
                              prof_ns_to_ticks(5 * PROF_MICROSECOND + 4 * prof_clock.resolution_ns);
    return prof_clock.uses_counter && prof_min(slip, -slip) > allowed ? (int64_t)slip : 0;
}

static void prof_clock_set_rate(uint64_t hz)
{
    prof_clock.hz = hz;
    prof_clock.ns_per_tick_q32 = ((PROF_SECOND << 32) + hz - 1) / hz;
    prof_clock.brief_ticks = UINT64_MAX / prof_clock.ns_per_tick_q32;
}

static void prof_clock_use_monotonic(const char *reason)
{
    prof_clock.uses_counter = prof_clock.doubted = false;
    prof_clock.ordered = true;
    prof_clock.reason = reason;
    prof_clock_set_rate(PROF_SECOND);
}

/* The smallest step between readings, or between two such steps: many counters move in strides
 * shorter than a read takes. Strides are not whole ticks, so a step of 1 proves nothing. */
static uint64_t prof_clock_measure_resolution(void)
{
    uint64_t steps[48];
    uint64_t finest = UINT64_MAX;
    for (size_t i = 0; i < PROF_COUNT_OF(steps); i++) {
        const uint64_t before = prof_ticks();
        for (size_t delay = 0; delay < 2 * i; delay++)
            __asm__ __volatile__("");
        steps[i] = prof_ticks() - before;
        for (size_t j = 0; j <= i; j++) {
            const uint64_t apart = j == i ? steps[i] : prof_sub_or_zero(steps[i], steps[j]);
            if (apart > (j == i ? 0 : 1))
                finest = prof_min(finest, apart);
        }
    }
    return finest == UINT64_MAX ? PROF_MICROSECOND : prof_max(prof_ticks_to_ns(finest), 1);
}

/* Stated rates can be absent or wrong, so the rate is measured: until the anchors' doubt and the
 * counter's stride cannot make it 0.05% off. Only a coarse counter or a slow clock takes long. */
static void prof_clock_measure_rate(void)
{
    const prof_anchor from = prof_anchor_now(8);
    for (uint64_t span_ns = 250 * PROF_MICROSECOND;;) {
        prof_anchor to = prof_anchor_now(8);
        while (to.ns - from.ns < span_ns)
            to = prof_anchor_now(8);
        const double hz = (double)(to.ticks - from.ticks) * 1e9 / (double)(to.ns - from.ns);
        if (hz < 1e6 || hz > 1e10) {
            prof_clock_use_monotonic("the cycle counter did not run at a believable rate");
            return;
        }
        prof_clock_set_rate((uint64_t)hz);
        prof_clock.resolution_ns = prof_clock_measure_resolution();
        const uint64_t doubt_ns =
            prof_clock.resolution_ns + prof_ticks_to_ns(from.doubt_ticks + to.doubt_ticks) / 2;
        span_ns = prof_min(2000 * doubt_ns, 20 * PROF_MILLISECOND);
        if (to.ns - from.ns >= span_ns)
            return;
    }
}

static void prof_clock_load(int wanted, prof_verdict verdict)
{
    const bool forced = wanted != PROF_CLOCK_AUTO && sizeof PROF_COUNTER_NAME > 1;
    if (wanted == PROF_CLOCK_MONOTONIC) {
        prof_clock_use_monotonic("PROF_CLOCK asks for it");
    } else if (verdict.trusted || forced) {
        prof_clock.uses_counter = true;
        prof_clock.ordered = wanted != PROF_CLOCK_UNORDERED;
        prof_clock.doubted = !verdict.trusted;
        prof_clock.reason = verdict.reason;
        prof_clock_measure_rate();
    } else {
        prof_clock_use_monotonic(verdict.reason);
    }
    if (!prof_clock.uses_counter)
        prof_clock.resolution_ns = prof_clock_measure_resolution();
    prof_clock.loaded = prof_anchor_now(2);
}
