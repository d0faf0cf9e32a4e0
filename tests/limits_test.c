/* Names, and what happens at each limit. */
#include "support/process.h"

static prof_section numbered(int i)
{
    char name[128];
    return prof_section_named(name, (size_t)snprintf(name, sizeof name, "%0127d", i));
}

static void call(prof_section called, uint64_t ns)
{
    prof_start(called);
    work_for(ns);
    prof_stop(called);
}

TEST(run_time_names_past_the_limit_count_under_other_and_leave_room_for_literals)
{
    use_injected_clock();
    for (int i = 0; i < 5000; i++)
        call(numbered(i), 1);
    call(PROF_section(late_literal), 1);
    assert_int_equal(named("late_literal"), PROF_section(late_literal));
    const json *now = profile("json");
    assert_int_equal(at(now, "sections")->count, 4096 + 2);
    assert_int_equal(number(section(now, "(other)"), "calls"), 5000 - 4096);
    assert_int_equal(number(now, "faults.dropped"), 5000 - 4096);
    assert_contains(page("cpu_profile?limit=1"), "4096 run-time names");
}

TEST(names_of_every_length_are_copied_and_distinct)
{
    char text[300];
    prof_section previous = 0;
    for (size_t len = 0; len <= 255; len++) {
        memset(text, 'x', sizeof text);
        const prof_section handle = prof_section_named(text, len);
        assert_true(handle > previous);
        assert_int_equal(prof_section_named(text, len), handle);
        text[len / 2] = '\0';
        previous = prof_section_named(text, len);
        assert_true(len ? previous > handle : previous == handle);
    }
    assert_int_equal(prof_section_named(NULL, 5), named("(empty)"));
    assert_int_equal(prof_section_named(text, 256), named("(other)"));
}

static void *name_all(void *handles)
{
    for (int i = 0; i < 2000; i++)
        ((prof_section *)handles)[i] = numbered(i);
    return NULL;
}

TEST(threads_that_add_the_same_names_get_the_same_handles)
{
    static prof_section handles[4][2000];
    pthread_t threads[COUNT_OF(handles)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, name_all, handles[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 1; i < COUNT_OF(threads); i++)
        assert_memory_equal(handles[i], handles[0], sizeof handles[0]);
}

TEST(a_chain_of_a_thousand_names_is_one_exact_path)
{
    use_injected_clock();
    for (int i = 0; i < 1000; i++)
        prof_start(numbered(i));
    work_for(9);
    const json *open = at(profile("json?limit=1"), "active.0");
    assert_int_equal(number(open, "depth"), 1000);
    assert_int_equal(at(open, "sections")->count, 64);
    prof_unwind(0);
    const json *now = profile("json?limit=1&sort=self");
    assert_int_equal(at(now, "paths.0.path")->count, 1000);
    assert_int_equal(number(now, "paths.0.self_ns"), 9);
    assert_contains(page("tree"), " 1000: ");
}

TEST(a_path_with_calls_from_a_microsecond_to_a_millisecond_takes_under_6_kib)
{
    use_injected_clock();
    call(numbered(100), 1);
    const size_t before = arena_used();
    for (int i = 0; i < 100; i++)
        for (uint64_t ns = US; ns <= MS + MS / 2; ns += ns / 8)
            call(numbered(i), ns);
    assert_in_range((arena_used() - before) / 100, 1, 6 * 1024);
}

TEST_WITH(a_filling_arena_gives_up_slow_logs_then_histograms_then_calls, "PROF_MEMORY_MB=1")
{
    static const char *const signs[] = {"keep no slow calls", "no memory for its histogram",
                                        "no memory for its counts"};
    size_t stage = 0;
    int sections = 0;
    use_injected_clock();
    for (; stage < COUNT_OF(signs); sections++) {
        for (uint64_t ns = 1; ns <= 100000; ns *= 10)
            call(numbered(sections), ns);
        const char *warnings = page("cpu_profile?filter=none");
        for (size_t later = stage + 1; later < COUNT_OF(signs); later++)
            assert_lacks(warnings, signs[later]);
        stage += strstr(warnings, signs[stage]) != NULL;
    }
    const json *now = profile("json");
    assert_consistent(now);
    assert_in_range(at(now, "sections")->count, sections - 1, sections);
    FOR_EACH (row, at(now, "sections")) {
        assert_int_equal(number(row, "calls"), 6);
        assert_int_equal(number(row, "total_ns"), 111111);
    }

    /* A section with no room of its own neither hides nor upsets those that have some. */
    prof_start(numbered(0));
    call(numbered(1), 5);
    prof_stop(numbered(0));
    now = profile("json");
    assert_int_equal(number(now, "faults.stray") + number(now, "faults.abandoned"), 0);
    prof_stats stats;
    prof_read(numbered(0), &stats);
    assert_int_equal(stats.self_ns, 111111 + 5);
}

static void fill_arena(void)
{
    for (int i = 0; !strstr(page("threads"), "no memory for its counts"); i++)
        call(numbered(i), 1);
    for (int i = 0; i < 100; i++)
        numbered(5000 + i);
}

TEST_WITH(a_call_with_no_room_for_a_bucket_reads_the_same_before_and_after_its_filing,
          "PROF_MEMORY_MB=1")
{
    use_injected_clock();
    const prof_section late = PROF_section(late);
    call(late, 1000);
    call(late, 1000);
    fill_arena();
    const uint64_t durations[] = {5, 100, 70000, 900000, 1000};
    const size_t with_buckets[] = {2, 2, 3, 3, 4}; /* the spare chunk serves once */
    uint64_t total_ns = 2000;
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        prof_stats stats;
        call(late, durations[i]);
        total_ns += durations[i];
        assert_int_equal(prof_read(late, &stats), 0);
        assert_int_equal(stats.calls, 3 + i);
        assert_int_equal(stats.total_ns, total_ns);
        assert_int_equal(stats.timed, with_buckets[i]);
    }
}

static void call_from_a_new_thread(void)
{
    prof_span pending;
    for (int i = 0; i < 10000; i++)
        call(numbered(0), 1);
    prof_record(numbered(0), 1);
    prof_span_begin(&pending, numbered(0));
    prof_span_end(&pending);
    prof_note("lost", 4);
    prof_thread_name("lost");
    prof_unwind(prof_mark());
}

TEST_WITH(a_thread_that_finds_no_room_has_every_call_counted_as_dropped, "PROF_MEMORY_MB=1")
{
    use_injected_clock();
    fill_arena();
    const uint64_t before = faults(profile("json"));
    run_in_thread(call_from_a_new_thread);
    const json *now = profile("json");
    assert_int_equal(faults(now) - before, 10002);
    assert_int_equal(number(now, "faults.stray"), 0);
}

static void descend(prof_section called, int depth)
{
    prof_start(called);
    work_for(1);
    if (depth > 1)
        descend(called, depth - 1);
    prof_stop(called);
}

TEST_WITH(recursion_in_a_full_arena_is_counted_or_dropped_and_leaves_the_stack_right,
          "PROF_MEMORY_MB=1")
{
    prof_stats stats;
    use_injected_clock();
    fill_arena();
    const uint64_t before = faults(profile("json"));
    descend(numbered(0), 100);
    const json *now = profile("json");
    prof_read(numbered(0), &stats);
    assert_int_equal(stats.calls - 1 + faults(now) - before, 100);
    assert_int_equal(number(now, "faults.stray") + number(now, "faults.abandoned"), 0);
    assert_int_equal(at(now, "active")->count, 0);
}

static int keep_the_end(void *end, const char *data, size_t len)
{
    snprintf(end, 128, "%.*s", (int)(len < 127 ? len : 127), data + (len < 127 ? 0 : len - 127));
    return 0;
}

TEST(a_page_that_finds_no_memory_says_so_and_the_next_works)
{
    static const char *const requests[] = {"report", "tree", "json",  "metrics",
                                           "pprof",  "slow", "folded"};
    skip_if(SANITIZED || EMULATED);
    use_injected_clock();
    for (int i = 0; i < 4000; i++)
        call(numbered(i), 1);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        char end[128] = "";
        page("menu"); /* leaves one block of memory at hand */
        const rlim_t before = set_limit(RLIMIT_AS, 1);
        const int error = prof_render(requests[i], keep_the_end, end) == 0 ? 0 : errno;
        set_limit(RLIMIT_AS, before);
        assert_int_equal(error, ENOMEM);
        assert_contains(end, "no memory to finish this page");
        page(requests[i]);
    }
}
