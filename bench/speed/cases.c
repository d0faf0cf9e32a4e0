/* Builds as C and as C++. */
#include "cases.h"

#include <string.h>

enum { WIDE = 3600, NAMES = 400, NAME_BYTES = 16 };

uint64_t durations[DURATIONS];
static prof_section wide[WIDE];
static char run_time_names[NAMES][NAME_BYTES + 1];
static uint16_t name_order[DURATIONS];
static volatile long sink;

void prepare_cases(void)
{
    uint64_t seed = 1;
    for (int i = 0; i < NAMES; i++)
        snprintf(run_time_names[i], sizeof run_time_names[i], "/api/v1/item%04d", i);

    for (int i = 0; i < DURATIONS; i++) {
        durations[i] = log_uniform(&seed, 1000, 10);
        name_order[i] = (uint16_t)((seed >> 33) % NAMES);
    }
}

void floor_pair(long count)
{
    while (count-- > 0) {
        READ(FENCE);
        READ(FENCE);
    }
}

void bare_pair(long count)
{
    while (count-- > 0) {
        READ("");
        READ("");
    }
}

void flat(long count)
{
    while (count-- > 0) {
        PROF_start(flat);
        PROF_stop(flat);
    }
}

#define AROUND(name, inside)                                                                       \
    PROF_start(name);                                                                              \
    inside;                                                                                        \
    PROF_stop(name)

void nested(long count)
{
    for (; count > 0; count -= 8) {
        AROUND(
            a,
            AROUND(b, AROUND(c, AROUND(d, AROUND(e, AROUND(f, AROUND(g, AROUND(h, (void)0))))))));
    }
}

static void among(long count, long sections)
{
    char name[32];
    for (int i = 0; !wide[sections - 1]; i++)
        wide[i] = prof_section_named(name, (size_t)snprintf(name, sizeof name, "wide%d", i));
    for (; count > 0; count -= sections) {
        const prof_section *end = wide + (count < sections ? count : sections);
        for (const prof_section *at = wide; at < end; at++) {
            prof_start(*at);
            prof_stop(*at);
        }
    }
}

void among_500(long count)
{
    among(count, 500);
}

void among_3600(long count)
{
    among(count, WIDE);
}

void by_scope(long count)
{
    while (count-- > 0) {
        PROF_scope(scope);
    }
}

void by_handle(long count)
{
    const prof_section handle = PROF_section(handle);
    while (count-- > 0) {
        prof_start(handle);
        prof_stop(handle);
    }
}

static void recurse(int depth)
{
    PROF_scope(recursive);
    if (depth > 1)
        recurse(depth - 1);
}

void recursive(long count)
{
    for (; count > 0; count -= 8)
        recurse(8);
}

void chained(long count)
{
    PROF_start(ping);
    for (; count > 0; count -= 2) {
        PROF_next(ping, pong);
        PROF_next(pong, ping);
    }
    PROF_stop(ping);
}

void sampled(long count)
{
    while (count-- > 0) {
        PROF_start_sampled(sampled, 64);
        PROF_stop(sampled);
    }
}

void switched_off(long count)
{
    prof_enable(0);
    flat(count);
    prof_enable(1);
}

/* Some 30 ns of libc. */
__attribute__((noinline)) static void work(long value)
{
    static const char *const numbers[] = {"1234567", "87654321", "555", "4096000"};
    sink = strtol(numbers[value & 3], NULL, 10) + strtol(numbers[(value >> 2) & 3], NULL, 16);
}

void work_alone(long count)
{
    while (count-- > 0)
        work(count);
}

void work_in_floor(long count)
{
    while (count-- > 0) {
        READ(FENCE);
        work(count);
        READ(FENCE);
    }
}

void work_in_section(long count)
{
    while (count-- > 0) {
        PROF_start(work);
        work(count);
        PROF_stop(work);
    }
}

void spans(long count)
{
    const prof_section handle = PROF_section(span);
    prof_span span;
    while (count-- > 0) {
        prof_span_begin(&span, handle);
        prof_span_end(&span);
    }
}

void records(long count)
{
    const prof_section handle = PROF_section(recorded);
    while (count-- > 0)
        prof_record(handle, durations[count & (DURATIONS - 1)]);
}

void names(long count)
{
    while (count-- > 0)
        sink = prof_section_named(run_time_names[name_order[count & (DURATIONS - 1)]], NAME_BYTES);
}

void notes(long count)
{
    PROF_scope(noted);
    while (count-- > 0)
        prof_note("GET /api/v1/users/1234/orders?page=2&n=5", 40);
}

void noted_stops(long count)
{
    while (count-- > 0) {
        PROF_start(noted_stop);
        PROF_stop_noted(noted_stop, "GET /api/v1/users/1234/orders?page=2&n=5", PROF_TO_NUL);
    }
}

void inner_noted_stops(long count)
{
    PROF_scope(noted);
    noted_stops(count);
}

void marks(long count)
{
    while (count-- > 0)
        prof_unwind(prof_mark());
}

/* No real work rises steadily call after call, so the starts are backdated instead. */
void rising_spans(long count)
{
    static uint64_t ticks;
    prof_span span;
    while (count-- > 0) {
        prof_span_begin(&span, PROF_section(rising_span));
        span.start_ticks -= ticks += 200;
        prof_span_end(&span);
    }
}

void rising_sections(long count)
{
    static uint64_t ticks;
    while (count-- > 0) {
        PROF_start(rising);
        backdate_innermost(ticks += 200);
        PROF_stop(rising);
    }
}
