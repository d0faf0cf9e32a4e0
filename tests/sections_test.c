/* Starts, stops and what the figures mean. */
#include "support/test.h"

#include <pthread.h>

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

#define parse not_the_name

TEST(a_name_is_never_expanded_and_is_one_section_everywhere)
{
    PROF_start(parse);
    prof_stop(named("parse"));
    prof_start(PROF_section(parse));
    PROF_stop(parse);
    const json *now = profile("json");
    assert_int_equal(at(now, "sections")->count, 1);
    assert_int_equal(number(section(now, "parse"), "calls"), 2);
    assert_int_equal(faults(now), 0);
}

static void copy_for(uint64_t ns)
{
    PROF_scope(copy);
    work_for(ns);
}

TEST(each_caller_keeps_its_own_share_and_tail)
{
    use_injected_clock();
    for (int i = 0; i < 100; i++) {
        PROF_start(cheap);
        copy_for(100);
        PROF_next(cheap, dear);
        copy_for(900);
        PROF_stop(dear);
    }
    const json *now = profile("json");
    assert_int_equal(number(path(now, "cheap/copy"), "p99_ns"), 100);
    assert_int_equal(number(path(now, "dear/copy"), "p99_ns"), 900);
    assert_int_equal(number(section(now, "copy"), "total_ns"), 100 * 1000);
    assert_contains(page("tree"), "90.0%");
}

TEST(time_in_an_open_section_is_not_unaccounted)
{
    use_injected_clock();
    PROF_start(main_loop);
    for (int i = 0; i < 10; i++) {
        work_for(5 * MS);
        copy_for(MS);
    }
    const json *now = profile("json");
    assert_int_equal(number(now, "unaccounted_ns"), 0);
    assert_int_equal(number(path(now, "main_loop"), "calls"), 0);
    assert_int_equal(number(path(now, "main_loop/copy"), "total_ns"), 10 * MS);
    assert_null(section(now, "main_loop"));
    assert_contains(page("report"), "sections cover only 16.7% of thread");
    assert_contains(page("report"), "the rest is in the unended 'main_loop'");
}

TEST(an_open_call_takes_nothing_from_the_self_time_of_ended_ones)
{
    use_injected_clock();
    for (int round = 0; round < 2; round++) {
        PROF_start(job);
        work_for(300);
        copy_for(5000);
        if (round == 0)
            PROF_stop(job);
    }
    assert_int_equal(number(section(profile("json"), "job"), "self_ns"), 300);
}

TEST(the_cost_of_probes_goes_to_its_own_row)
{
    use_injected_clock();
    charge_each_read(20);
    for (int i = 0; i < 1000; i++) {
        PROF_scope(wrapper);
        work_for(100);
        for (int child = 0; child < 10; child++) {
            PROF_scope(empty);
        }
    }
    const json *now = profile("json");
    assert_near(number(section(now, "wrapper"), "total_ns"), 1000 * (100 + 21 * 20), 0.1);
    assert_near(number(section(now, "wrapper"), "self_ns"), 1000 * 100, 0.1);
    assert_in_range(number(section(now, "empty"), "self_ns"), 0, 100);
    assert_near(number(now, "probe_ns"), 1000 * 22 * 20, 0.1);
    assert_true(number(section(now, "empty"), "too_short"));
    assert_false(number(section(now, "wrapper"), "too_short"));
    assert_contains(page("cpu_profile"), "PROF_start_sampled");
}

TEST(a_chained_section_is_charged_one_read)
{
    use_injected_clock();
    charge_each_read(20);
    for (int i = 0; i < 1000; i++)
        serve_request();
    const json *now = profile("json");
    assert_near(number(section(now, "request"), "self_ns"), 1000 * 100, 0.2);
    assert_near(number(section(now, "lookup"), "self_ns"), 1000 * 700, 0.1);
    assert_near(number(now, "probe_ns"), 1000 * 5 * 20, 0.5);
}

TEST(a_profile_that_covers_little_names_the_section_before_the_gap)
{
    use_injected_clock();
    prof_thread_name("worker");
    for (int i = 0; i < 10; i++) {
        serve_request();
        copy_for(MS);
        wait_for(9 * MS);
    }
    assert_contains(page("report"), "sections cover only 11.0% of thread");
    assert_contains(page("report"), "worker; its longest gap came after 'copy'");
}

TEST(calls_longer_than_a_word_of_ticks_are_exact_among_brief_ones)
{
    const uint64_t long_ns = (UINT64_C(1) << 46) + 7; /* a product that wrapped would leave the 7 */
    use_injected_clock();
    for (int i = 0; i < 3; i++) {
        PROF_scope(around); /* so that the slow log takes no interest in the brief ones */
        copy_for(long_ns);
        for (int brief = 0; brief < 10; brief++)
            copy_for(7);
    }
    prof_stats stats;
    assert_int_equal(prof_read(PROF_section(copy), &stats), 0);
    assert_int_equal(stats.total_ns, 3 * (long_ns + 70));
    assert_int_equal(stats.max_ns, long_ns);
    assert_int_equal(stats.p50_ns, 7);
}

TEST(prof_read_gives_one_section_and_refuses_a_bad_handle)
{
    use_injected_clock();
    serve_request();
    prof_record(PROF_section(request), 5);
    prof_record(PROF_section(only_recorded), 5);
    prof_stats stats;
    assert_int_equal(prof_read(PROF_section(request), &stats), 0);
    assert_int_equal(stats.total_ns, 1000);
    assert_int_equal(stats.self_ns, 100);
    assert_int_equal(prof_read(PROF_section(only_recorded), &stats), 0);
    assert_int_equal(stats.max_ns, 5);
    assert_int_equal(prof_read(PROF_section(unused), &stats), 0);
    assert_int_equal(stats.calls + stats.min_ns, 0);
    assert_int_equal(prof_read(123456, &stats), -1);
    assert_int_equal(errno, EINVAL);
    assert_int_equal(prof_read(PROF_section(request), NULL), -1);
}

TEST_WITH(off_cpu_time_is_split_by_section, "PROF_CPU_TIME=1")
{
    use_injected_clock();
    for (int i = 0; i < 10; i++) {
        PROF_scope(request);
        PROF_start(spin);
        work_for(MS);
        PROF_next(spin, sleep);
        wait_for(3 * MS);
        work_for(10 * US);
        PROF_stop(sleep);
    }
    const json *now = profile("json");
    assert_int_equal(number(section(now, "spin"), "off_cpu_ns"), 0);
    assert_int_equal(number(section(now, "sleep"), "off_cpu_ns"), 30 * MS);
    assert_int_equal(number(section(now, "request"), "off_cpu_ns"), 30 * MS);
    assert_int_equal(number(now, "slow.0.calls.1.off_cpu_ns"), 3 * MS);
    assert_contains(page("cpu_profile"), "off-cpu");
}

TEST(off_cpu_time_is_null_unless_asked_for)
{
    PROF_start(any);
    PROF_stop(any);
    assert_int_equal(at(section(profile("json"), "any"), "off_cpu_ns")->type, JSON_NULL);
    assert_lacks(page("cpu_profile"), "off-cpu");
}

static void *wait_in_a_section(void *barrier)
{
    PROF_scope(waiting);
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

TEST(self_time_summed_over_threads_stays_right_past_292_years)
{
    pthread_t threads[6];
    pthread_barrier_t barrier;
    use_injected_clock();
    pthread_barrier_init(&barrier, NULL, COUNT_OF(threads) + 1);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, wait_in_a_section, &barrier), 0);
    pthread_barrier_wait(&barrier);
    wait_for(UINT64_C(1) << 61);
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(number(section(profile("json"), "waiting"), "self_ns"), UINT64_C(6) << 61);
    assert_contains(page("cpu_profile"), "100.0%");
}

TEST_WITH(a_wait_that_was_missed_is_laid_on_a_later_call_only_up_to_its_length, "PROF_CPU_TIME=1")
{
    use_injected_clock();
    copy_for(SECONDS);
    PROF_start(short_wait);
    wait_for(249 * US);
    PROF_stop(short_wait);
    copy_for(2 * US);
    assert_int_equal(number(section(profile("json"), "copy"), "off_cpu_ns"), 2 * US);
}

TEST_WITH(a_wait_of_250_microseconds_is_seen_even_in_a_busy_thread, "PROF_CPU_TIME=1")
{
    use_injected_clock();
    for (int i = 0; i < 50; i++) {
        for (int busy = 0; busy < 300 + i; busy++)
            copy_for(7 * US);
        PROF_scope(waiting);
        wait_for(250 * US);
    }
    assert_int_equal(number(section(profile("json"), "waiting"), "off_cpu_ns"), 50 * (250 * US));
    assert_contains(page("metrics"),
                    "prof_off_cpu_seconds_total{section=\"waiting\",kind=\"section\"} 0.012500000");
}
