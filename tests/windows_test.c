/* last=, and the report's own window. */
#include "support/test.h"

static void tick_for(uint64_t span_ns, uint64_t every_ns, uint64_t recorded_ns)
{
    for (uint64_t passed = 0; passed < span_ns; passed += every_ns) {
        prof_tick();
        prof_record(PROF_section(beat), recorded_ns);
        wait_for(every_ns);
    }
}

static void assert_window(uint64_t seconds, uint64_t beat_ns)
{
    char request[32];
    snprintf(request, sizeof request, "json?last=%d", (int)seconds);
    const json *now = profile(request);
    assert_near(number(now, "window_ns"), seconds * SECONDS, 25);
    assert_int_equal(number(span(now, "beat"), "calls"), number(now, "window_ns") / beat_ns);
    assert_int_equal(at(now, "warnings")->count, 0);
    json_free_all();
}

TEST(any_window_up_to_a_day_is_met_within_a_quarter)
{
    use_injected_clock();
    for (uint64_t hour = 1; hour <= 30; hour++) {
        tick_for(HOURS, SECONDS, 1000);
        for (uint64_t seconds = 1; seconds <= hour * 3600 && seconds <= 86400;
             seconds += 1 + seconds / 9)
            assert_window(seconds, SECONDS);
    }
    assert_window(86400, SECONDS);
}

TEST(a_days_history_of_200_busy_paths_fits_16_mb)
{
    uint64_t seed = 1;
    use_injected_clock();
    prof_section sections[200];
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        char name[16];
        sections[i] = prof_section_named(name, (size_t)snprintf(name, sizeof name, "s%zu", i));
        for (uint64_t ns = US; ns < MS; ns += ns / 128) {
            prof_record(sections[i], ns);
            record_in_bulk(sections[i], ns, 100000 + (uint32_t)random_below(&seed, 2000));
        }
    }
    /* Ticks ever closer together leave moments of every age, as a day of steady ticks does. */
    for (uint64_t left_ns = 30 * HOURS; left_ns > SECONDS; left_ns -= left_ns / 8) {
        prof_tick();
        wait_for(left_ns / 8);
    }
    assert_in_range(history_bytes(), 4 << 20, 16 << 20);
}

TEST(a_window_has_its_own_percentiles_extremes_and_faults)
{
    use_injected_clock();
    PROF_stop(old_mistake);
    prof_record(PROF_section(long_ago), 1);
    tick_for(MINUTES, SECONDS, 9 * MS);
    tick_for(20 * SECONDS, SECONDS, 5000);
    const json *now = profile("json?last=10s");
    assert_consistent(now);
    assert_null(span(now, "long_ago"));
    assert_near(number(span(now, "beat"), "p99_ns"), 5000, 1);
    assert_near(number(span(now, "beat"), "max_ns"), 5000, 2);
    assert_int_equal(number(span(now, "beat"), "mean_ns"), 5000);
    assert_int_equal(faults(now), 0);
    assert_int_equal(number(span(profile("json"), "beat"), "max_ns"), 9 * MS);
}

TEST(a_call_belongs_to_the_window_in_which_it_ends)
{
    use_injected_clock();
    PROF_start(long_job);
    PROF_start(early_part);
    work_for(SECONDS);
    PROF_stop(early_part);
    tick_for(MINUTES, SECONDS, 1);
    PROF_stop(long_job);
    const json *now = profile("json?last=5s");
    assert_int_equal(number(section(now, "long_job"), "total_ns"), 61 * SECONDS);
    assert_int_equal(number(section(now, "long_job"), "self_ns"), 60 * SECONDS);
    assert_int_equal(number(section(now, "long_job"), "min_ns"), 61 * SECONDS);
    assert_null(section(now, "early_part"));
}

TEST(a_window_with_no_history_says_so)
{
    use_injected_clock();
    tick_for(10 * SECONDS, SECONDS, 1);
    assert_contains(page("cpu_profile?last=5m"),
                    "no history as old as 5.00min; this page covers the last 10.0s");
    wait_for(HOURS);
    assert_contains(page("tree?last=30s"), "no history from close to 30.0s");
    assert_contains(page("tree?last=30s"), "prof_tick");
}

TEST(ticking_in_a_tight_loop_keeps_few_moments)
{
    use_injected_clock();
    tick_for(SECONDS, 10 * US, 1);
    assert_in_range(history_bytes(), 1, 3 * 4096);
}

static int refuse_to_write(void *ctx, const char *data, size_t len)
{
    (void)ctx, (void)data, (void)len;
    return 1;
}

static void call_times(int count)
{
    while (count-- > 0) {
        PROF_scope(counted);
        work_for(MS);
    }
}

TEST(a_report_covers_the_time_since_the_last_one_that_arrived)
{
    use_injected_clock();
    call_times(111);
    const char *first = page(NULL);
    assert_contains(first, "2027-01-02T00:00:00.111Z");
    assert_lacks(first, "previous report");
    call_times(200);
    assert_int_equal(prof_render("report", refuse_to_write, NULL), -1);
    assert_int_equal(errno, ECANCELED);
    page("report?last=1s");
    call_times(22);
    const char *second = page("report");
    assert_contains(second, "222ms since the previous report");
    assert_contains(second, " 222 ");
    assert_contains(strstr(second, "333ms since start"), " 333 ");
}

static void work_and_idle(const char *name, int rounds, uint64_t idle_ns)
{
    while (rounds-- > 0) {
        prof_tick();
        wait_for(idle_ns);
        prof_start(named(name));
        work_for(SECONDS - idle_ns);
        prof_stop(named(name));
    }
}

TEST(threads_have_windows_too_and_name_their_busiest_section)
{
    use_injected_clock();
    work_and_idle("early", 30, 500 * MS);
    work_and_idle("late", 10, 100 * MS);
    const json *now = profile("json?last=2s");
    assert_int_equal(number(now, "threads.0.calls"), 2);
    assert_int_equal(number(now, "threads.0.busy_ns"), 1800 * MS);
    assert_int_equal(number(now, "unaccounted_ns"), 200 * MS);
    assert_string_equal(string(now, "threads.0.busiest"), "early");
}

TEST(a_moment_that_is_being_read_outlives_its_thinning)
{
    use_injected_clock();
    tick_for(10 * SECONDS, SECONDS, 1);
    void *pinned = pin_history(5 * SECONDS);
    tick_for(HOURS, SECONDS, 1);
    const size_t while_pinned = history_bytes();
    assert_int_equal(unpin_history(pinned), 5 * SECONDS + HOURS);
    tick_for(SECONDS, SECONDS, 1);
    assert_true(history_bytes() <= while_pinned);
}

TEST(a_window_keeps_every_bucket_exactly_at_any_size_of_count)
{
    uint64_t seed = 4, added[128];
    use_injected_clock();
    for (int bits = 1; bits <= 26; bits++) {
        prof_tick();
        for (uint64_t ns = 0; ns < COUNT_OF(added); ns++) {
            added[ns] = 1 + random_below(&seed, UINT64_C(1) << bits);
            prof_record(PROF_section(dense), ns);
            record_in_bulk(PROF_section(dense), ns, (uint32_t)added[ns] - 1);
        }
        wait_for(SECONDS);
        const json *buckets = at(span(profile("json?last=1s"), "dense"), "buckets");
        assert_int_equal(buckets->count, COUNT_OF(added));
        FOR_EACH (bucket, buckets)
            assert_int_equal(number(bucket, "1"), added[number(bucket, "0")]);
    }
}
