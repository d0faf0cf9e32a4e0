/* Starts, stops and what the figures mean. */
#include "support/test.h"

static void serve_request(void)
{
    PROF_scope(request);
    work_for(100);
    PROF_start(http.parse);
    work_for(200);
    PROF_next(http.parse, lookup);
    work_for(700);
    PROF_stop(lookup);
}

static void assert_requests_are_exact(void)
{
    use_injected_clock();
    for (int i = 0; i < 5000; i++) {
        serve_request();
        work_for(50);
    }
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(section(now, "request"), "calls"), 5000);
    assert_int_equal(number(section(now, "request"), "total_ns"), 5000 * 1000);
    assert_int_equal(number(section(now, "request"), "self_ns"), 5000 * 100);
    assert_int_equal(number(path(now, "request/http.parse"), "self_ns"), 5000 * 200);
    assert_int_equal(number(path(now, "request/lookup"), "p99_ns"), 700);
    assert_int_equal(number(now, "unaccounted_ns"), 4999 * 50);
    assert_int_equal(at(now, "paths")->count, 3);
    assert_int_equal(at(now, "warnings")->count, number(now, "clock.ordered") ? 0 : 1);
}

TEST(nested_and_chained_sections_are_exact)
{
    assert_requests_are_exact();
}

TEST_WITH(sections_are_exact_on_the_monotonic_clock, "PROF_CLOCK=monotonic")
{
    assert_requests_are_exact();
    assert_string_equal(string(profile("json"), "clock.source"), "monotonic");
}

TEST_WITH(sections_are_exact_when_unordered_and_the_report_says_so, "PROF_CLOCK=unordered")
{
    assert_requests_are_exact();
    assert_contains(page("report"), "out of order");
}
