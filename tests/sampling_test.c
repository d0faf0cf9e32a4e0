/* Sampled probes. Their gaps are seeded from the clock, so the injected one makes them repeatable.
 */
#include "support/test.h"

TEST(sampling_does_not_beat_in_step_with_a_loop)
{
    static const int periods[] = {2, 63, 64, 65, 128};
    use_injected_clock();
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        char phase[16];
        uint64_t true_ns = 0;
        prof_start(
            prof_section_named(phase, (size_t)snprintf(phase, sizeof phase, "%d", periods[i])));
        for (int call = 0; call < 500000; call++) {
            PROF_scope_sampled(step, 64);
            const uint64_t ns = call % periods[i] ? 100 : 1000;
            work_for(ns);
            true_ns += ns;
        }
        prof_stop(named(phase));
        snprintf(phase, sizeof phase, "%d/step", periods[i]);
        const json *row = path(profile("json"), phase);
        assert_int_equal(number(row, "calls"), 500000);
        assert_near(number(row, "timed"), 500000 / 64.0, 5);
        assert_near(number(row, "total_ns"), true_ns, 5);
        assert_true(number(row, "estimated"));
    }
    assert_consistent(profile("json"));
    assert_contains(page("cpu_profile"), "~ estimated");
}

TEST(children_of_untimed_calls_keep_their_path_and_are_timed)
{
    use_injected_clock();
    for (int i = 0; i < 1000; i++) {
        PROF_scope(batch);
        work_for(7);
        PROF_start_sampled(row, 16);
        work_for(50);
        PROF_start(emit);
        work_for(200);
        PROF_stop(emit);
        work_for(50);
        PROF_stop(row);
    }
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(path(now, "batch/row/emit"), "timed"), 1000);
    assert_int_equal(number(path(now, "batch/row"), "total_ns"), 1000 * 300);
    assert_int_equal(number(path(now, "batch/row"), "self_ns"), 1000 * 100);
    assert_int_equal(number(path(now, "batch"), "self_ns"), 1000 * 7);
}

TEST(a_few_sampled_calls_give_a_figure_and_are_not_unaccounted)
{
    use_injected_clock();
    for (int i = 0; i < 10; i++) {
        PROF_scope_sampled(rare, 1000000);
        work_for(MS);
    }
    PROF_start(after);
    PROF_stop(after);
    const json *now = profile("json");
    assert_int_equal(number(section(now, "rare"), "total_ns"), 10 * MS);
    assert_int_equal(number(now, "unaccounted_ns"), 0);
}

TEST(one_stalled_sample_is_not_taken_for_the_rest_however_old_the_server)
{
    use_injected_clock();
    bool stalled = false;
    for (int batch = 0; !stalled; batch++) {
        PROF_start(search);
        work_for(MINUTES);
        for (int i = 0; i < 50; i++) {
            PROF_scope_sampled(match, 64);
            const bool stalls =
                !stalled && batch > 100 &&
                at(profile("json"), "active.0.sections.1.age_ns")->type != JSON_NULL;
            work_for(stalls ? SECONDS : 10);
            stalled |= stalls;
        }
        PROF_stop(search);
    }
    assert_in_range(number(section(profile("json"), "match"), "total_ns"), SECONDS, SECONDS + MS);
}

static void descend(int depth, int64_t n)
{
    PROF_scope_sampled(descend, n);
    work_for(10);
    if (depth > 1)
        descend(depth - 1, n);
}

TEST(sampled_recursion_counts_every_call_and_the_outermost_time)
{
    use_injected_clock();
    for (int i = 0; i < 1000; i++)
        descend(4, 8);
    const json *row = section(profile("json"), "descend");
    assert_int_equal(number(row, "calls"), 4000);
    assert_near(number(row, "total_ns"), 40000, 1);
}

TEST(a_rate_of_one_or_less_times_every_call)
{
    use_injected_clock();
    for (int64_t n = -2; n <= 1; n++)
        descend(1, n);
    assert_int_equal(number(section(profile("json"), "descend"), "timed"), 4);
    assert_false(number(section(profile("json"), "descend"), "estimated"));
}

TEST_WITH(sampled_sections_chain_and_work_on_the_monotonic_clock, "PROF_CLOCK=monotonic")
{
    use_injected_clock();
    for (int i = 0; i < 500; i++) {
        PROF_start_sampled(first, 10);
        work_for(30);
        PROF_next(first, second);
        work_for(5);
        PROF_stop(second);
        descend(1, 10);
    }
    const json *now = profile("json");
    assert_int_equal(number(section(now, "first"), "total_ns"), 500 * 30);
    assert_int_equal(number(section(now, "second"), "timed"), 500);
    assert_int_equal(number(section(now, "descend"), "calls"), 500);
    assert_int_equal(faults(now), 0);
}

TEST(a_cold_first_call_does_not_stand_for_the_rest)
{
    use_injected_clock();
    for (int i = 0; i < 200; i++) {
        PROF_scope_sampled(warming, 1024);
        work_for(i ? 100 : 10 * MS);
    }
    assert_int_equal(number(section(profile("json"), "warming"), "total_ns"), 10 * MS + 199 * 100);
}

static void sample_rows(int count)
{
    while (count-- > 0) {
        PROF_scope_sampled(row, 64);
        work_for(10 * US);
    }
}

TEST(sampled_calls_in_a_parent_that_does_not_end_keep_their_time_and_take_none_of_its_own)
{
    use_injected_clock();
    PROF_start(connection);
    work_for(100 * MS);
    sample_rows(1000);
    PROF_stop(connection);
    for (int i = 0; i < 10; i++) {
        prof_enable(0);
        prof_enable(1);
        PROF_start(connection);
        sample_rows(10000);
    }
    const json *now = profile("json");
    assert_near(number(section(now, "row"), "total_ns"), 101000 * (10 * US), 1);
    assert_near(number(section(now, "connection"), "self_ns"), 100 * MS, 2);
}

TEST(a_lasting_change_of_pace_is_followed_and_estimates_fit_in_the_parent)
{
    uint64_t true_ns = 0;
    use_injected_clock();
    for (int i = 0; i < 200000; i++) {
        const uint64_t ns = i < 100000 ? 10 : i % 2 ? 1000 : 100000;
        PROF_scope(parent);
        PROF_scope_sampled(step, 64);
        work_for(ns);
        true_ns += ns;
    }
    assert_in_range(number(section(profile("json"), "step"), "total_ns"), true_ns * 9 / 10,
                    true_ns + true_ns / 500);
}
