/* Spans and recorded durations. */
#include "support/test.h"

#include <pthread.h>

static void *end_elsewhere(void *pending)
{
    prof_span_end_noted(pending, "GET /big", 8);
    return NULL;
}

static void assert_spans_end_anyhow(void)
{
    prof_span first, second, zeroed = {0, 0, 0};
    pthread_t thread;
    use_injected_clock();
    prof_span_begin(&first, PROF_section(request));
    wait_for(100);
    prof_span_begin(&second, PROF_section(request));
    wait_for(200);
    prof_span_end(&first);
    prof_span_end(&first);
    prof_span_end(&zeroed);
    prof_span_end(NULL);
    wait_for(5000);
    assert_int_equal(pthread_create(&thread, NULL, end_elsewhere, &second), 0);
    pthread_join(thread, NULL);

    const json *now = profile("json");
    assert_int_equal(number(span(now, "request"), "calls"), 2);
    assert_int_equal(number(span(now, "request"), "total_ns"), 300 + 5200);
    assert_int_equal(number(span(now, "request"), "self_ns"), 0);
    assert_int_equal(at(now, "paths")->count + faults(now) + number(now, "unaccounted_ns"), 0);
    assert_string_equal(string(now, "slow.0.note"), "GET /big");
    assert_string_equal(string(now, "slow.0.kind"), "span");
    assert_int_equal(number(now, "slow.0.duration_ns"), 5200);
}

TEST(spans_end_in_any_order_on_any_thread_and_only_once)
{
    assert_spans_end_anyhow();
}

TEST_WITH(spans_work_on_the_monotonic_clock, "PROF_CLOCK=monotonic")
{
    assert_spans_end_anyhow();
}

TEST(spans_and_records_share_a_row_apart_from_the_section)
{
    use_injected_clock();
    for (int i = 0; i < 100; i++) {
        prof_span pending;
        PROF_scope(job);
        prof_span_begin(&pending, PROF_section(not_yet_routed));
        pending.section = PROF_section(job);
        work_for(10);
        prof_span_end(&pending);
        prof_record(PROF_section(job), 1000);
    }
    const json *now = profile("json");
    assert_int_equal(at(now, "sections")->count, 2);
    assert_int_equal(number(span(now, "job"), "total_ns"), 100 * 1010);
    assert_int_equal(number(section(now, "job"), "total_ns"), 100 * 10);
    assert_contains(page("cpu_profile"), "100.0%");
}

TEST(a_negative_duration_is_counted_as_backwards)
{
    prof_record(PROF_section(difference), 10);
    prof_record(PROF_section(difference), (uint64_t)-10);
    const json *now = profile("json");
    assert_int_equal(number(span(now, "difference"), "total_ns"), 10);
    assert_int_equal(number(now, "faults.backwards"), 1);
}
