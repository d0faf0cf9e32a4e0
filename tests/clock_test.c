/* A counter that misbehaves, and the settings. */
#include "support/test.h"

static void work_with_a_step(uint64_t ns, int64_t step_ns)
{
    PROF_scope(outer);
    PROF_start(inner);
    work_for(ns);
    step_counter(step_ns);
    PROF_stop(inner);
    work_for(ns);
}

TEST(a_backward_step_is_counted_and_never_recorded)
{
    use_injected_clock();
    work_with_a_step(1000, 0);
    work_with_a_step(1000, -5 * (int64_t)SECONDS);
    work_with_a_step(1000, 0);
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(now, "faults.backwards"), 1);
    assert_int_equal(number(section(now, "inner"), "calls"), 3);
    assert_int_equal(number(section(now, "inner"), "timed"), 2);
    assert_int_equal(number(section(now, "inner"), "max_ns"), 1000);
    assert_int_equal(number(section(now, "outer"), "total_ns"), 3 * 2000);
    assert_contains(page("report"), "'inner' saw the clock go back");
}

TEST(cores_that_differ_a_little_give_no_absurd_figure)
{
    use_injected_clock();
    for (int i = 0; i < 1000; i++)
        work_with_a_step(100, i % 2 ? 300 : -300);
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(now, "faults.backwards"), 500);
    assert_in_range(number(section(now, "outer"), "max_ns"), 200, 500);
}

TEST(a_forward_jump_is_taken_out_and_told)
{
    use_injected_clock();
    work_with_a_step(1000, 0);
    work_with_a_step(1000, (int64_t)HOURS);
    const json *now = profile("json");
    assert_int_equal(number(section(now, "inner"), "max_ns"), 1000);
    assert_int_equal(number(section(now, "outer"), "max_ns"), 2000);
    assert_contains(page("report"), "'inner' saw the counter jump");
    assert_contains(page("report"), "60.0min ahead of the monotonic clock");
}

/* The injected counter's low half turns over in this time. */
#define TURN_NS (INT64_C(1) << 31)

static void start_clock_before_a_turn(uint64_t ns)
{
    use_injected_clock();
    wait_for(TURN_NS - 1000 * SECONDS % TURN_NS - ns); /* it starts at 1,000 s */
}

static void step_before_each_kind_of_probe(int64_t step_ns)
{
    PROF_scope(outer);
    step_counter(step_ns);
    PROF_start(first);
    work_for(100);
    step_counter(step_ns);
    PROF_next(first, second);
    work_for(100);
    step_counter(step_ns);
    PROF_stop(second);
}

TEST(a_jump_that_leaves_the_counters_low_half_alone_is_seen_on_the_usual_path)
{
    start_clock_before_a_turn(100 * US);
    for (int i = 0; i < 40; i++)
        step_before_each_kind_of_probe(i == 20 ? TURN_NS : 0);
    const char *report = page("report");
    assert_contains(report, "'outer' saw the counter jump");
    assert_contains(report, "'first' saw the counter jump");
    assert_contains(report, "'second' saw the counter jump");
    assert_int_equal(number(section(profile("json"), "outer"), "total_ns"), 40 * 200);
}

TEST(a_small_step_back_is_seen_on_the_usual_path)
{
    use_injected_clock();
    for (int i = 0; i < 40; i++)
        step_before_each_kind_of_probe(i == 20 ? -101 : 0);
    assert_int_equal(number(profile("json"), "faults.backwards"), 3);
    assert_lacks(page("report"), "saw the counter jump");
}

TEST(the_counters_low_half_turns_over_at_any_probe_with_no_fault)
{
    enum { TURNS = 10, CALLS = 40 };
    start_clock_before_a_turn(20 * 250);
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < CALLS; i++) {
            work_for(50);
            step_before_each_kind_of_probe(0);
        }
        wait_for(TURN_NS - CALLS * 250 + 25);
    }
    const json *now = profile("json");
    assert_int_equal(faults(now), 0);
    assert_int_equal(number(section(now, "outer"), "total_ns"), TURNS * CALLS * 200);
    assert_int_equal(number(section(now, "second"), "self_ns"), TURNS * CALLS * 100);
    assert_lacks(page("report"), "saw the counter jump");
}

TEST(a_backward_jump_inside_a_long_call_is_taken_out)
{
    use_injected_clock();
    work_with_a_step(SECONDS, -400 * (int64_t)MS);
    assert_int_equal(number(section(profile("json"), "inner"), "total_ns"), SECONDS);
    assert_contains(page("report"), "400ms behind");
}

TEST(a_small_jump_after_a_long_uptime_is_still_seen)
{
    use_injected_clock();
    wait_for(24 * HOURS);
    work_with_a_step(1000, 20 * (int64_t)MS);
    assert_int_equal(number(section(profile("json"), "inner"), "total_ns"), 1000);
    assert_contains(page("report"), "saw the counter jump");
}

static void work_briefly(int calls)
{
    while (calls-- > 0) {
        PROF_scope(brief);
        work_for(100 * US);
    }
}

TEST(a_jump_of_a_millisecond_is_taken_out_while_checks_are_put_off)
{
    use_injected_clock();
    work_briefly(85);
    work_with_a_step(1000, (int64_t)MS);
    assert_int_equal(number(section(profile("json"), "inner"), "total_ns"), 1000);
    assert_contains(page("report"), "'inner' saw the counter jump");
}

TEST(a_small_jump_is_told_within_11_ms_and_each_later_one_within_1)
{
    use_injected_clock();
    work_with_a_step(1000, 20 * (int64_t)US);
    work_briefly(110);
    assert_contains(page("report"), "'brief' saw the counter jump");
    for (int i = 0; i < 11; i++) {
        PROF_scope(later);
        step_counter(i ? 0 : 20 * (int64_t)US);
        work_for(100 * US);
    }
    assert_contains(page("report"), "'later' saw the counter jump");
}

TEST(a_jump_between_sections_is_taken_from_that_gap_and_not_the_next_call)
{
    use_injected_clock();
    work_briefly(1);
    wait_for(50 * MS);
    work_briefly(1);
    step_counter(2 * (int64_t)MS);
    work_with_a_step(5 * MS, 0);
    const json *now = profile("json");
    assert_int_equal(number(section(now, "inner"), "total_ns"), 5 * MS);
    assert_int_equal(number(now, "unaccounted_ns"), 50 * MS);
}

/* A check shows in the probes' time, as three more reads. */
TEST(a_busy_thread_checks_a_sound_counter_every_10_ms)
{
    use_injected_clock();
    charge_each_read(10);
    work_briefly(1000);
    assert_in_range((number(profile("json"), "probe_ns") - 1000 * UINT64_C(20)) / 30, 8, 12);
}

TEST(a_wrong_rate_is_told)
{
    use_injected_clock();
    for (int i = 0; i < 1000; i++)
        work_with_a_step(100 * US, 1000); /* half a percent fast */
    assert_contains(page("report"), "drifted 1.00ms ahead");
}

TEST(a_sound_counter_draws_no_warning)
{
    use_injected_clock();
    for (int i = 0; i < 1000; i++)
        work_with_a_step(SECONDS, 100 * (int64_t)US); /* within the error of a measured rate */
    assert_int_equal(at(profile("json"), "warnings")->count, 0);
}

TEST(spans_survive_steps_of_the_counter)
{
    static const int64_t steps[] = {0, -(int64_t)SECONDS, 0, (int64_t)HOURS};
    use_injected_clock();
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        prof_span request, another;
        prof_span_begin(&request, PROF_section(request));
        prof_span_begin(&another, PROF_section(request));
        wait_for(2 * MS);
        step_counter(steps[i]);
        prof_span_end(&request);
        prof_span_end(&another);
    }
    const json *now = profile("json");
    assert_int_equal(number(span(now, "request"), "calls"), 8);
    assert_int_equal(number(span(now, "request"), "total_ns"), 6 * 2 * MS);
    assert_int_equal(number(now, "faults.backwards"), 2);
}

TEST(an_untrusted_counter_is_not_used_and_the_report_says_why)
{
    assert_false(reload_clock(false));
    assert_string_equal(string(profile("json"), "clock.source"), "monotonic");
    assert_contains(page("report"), "clock: monotonic (the test says so)");
}

TEST(the_rate_of_a_coarse_counter_is_measured_as_well_as_any)
{
    use_injected_clock();
    const uint64_t strides_ns[] = {1, 10, 42, 500, 1000};
    for (size_t i = 0; i < COUNT_OF(strides_ns); i++) {
        coarsen_counter(strides_ns[i]);
        for (uint64_t read_ns = 23; read_ns < 200; read_ns += 6) {
            charge_each_read(read_ns);
            assert_true(reload_clock(true));
            wait_for(SECONDS);
            const json *now = profile("json");
            assert_in_range(number(now, "clock.hz"), 1999 * MS, 2001 * MS);
            assert_int_equal(at(now, "warnings")->count, 0);
        }
    }
}

TEST_WITH(insisting_on_an_untrusted_counter_draws_a_warning, "PROF_CLOCK=Counter")
{
    assert_true(reload_clock(false));
    assert_contains(page("report"), "insists on the counter, though the test says so");
}

TEST_WITH(a_setting_that_is_not_understood_keeps_its_default_and_is_named,
          "PROF_CLOCK=\033fast PROF_MEMORY_MB=0 PROF_ENABLED=maybe PROF_CPU_TIME=")
{
    use_injected_clock();
    const json *now = profile("json");
    assert_true(number(now, "enabled"));
    assert_int_equal(number(now, "memory.reserved_bytes"), 256 << 20);
    assert_int_equal(at(now, "warnings")->count, 3);
    assert_contains(page("report"),
                    "PROF_CLOCK=\\x1bfast is not understood; it takes auto, counter");
    assert_contains(page("report"), "PROF_ENABLED=maybe");
}

TEST_WITH(settings_are_read_as_people_type_them,
          "PROF_CLOCK=\tMONOTONIC\r PROF_MEMORY_MB=64MB PROF_CPU_TIME=Yes")
{
    use_injected_clock();
    PROF_start(any);
    PROF_stop(any);
    const json *now = profile("json");
    assert_string_equal(string(now, "clock.source"), "monotonic");
    assert_int_equal(number(now, "memory.reserved_bytes"), 64 << 20);
    assert_int_equal(at(section(now, "any"), "off_cpu_ns")->type, JSON_NUMBER);
    assert_int_equal(at(now, "warnings")->count, 0);
}

TEST(a_step_of_some_microseconds_is_told_and_spoils_no_later_call)
{
    use_injected_clock();
    work_with_a_step(1000, 50 * (int64_t)US);
    for (int i = 0; i < 1000; i++) {
        PROF_scope(innocent);
        work_for(100 * US);
    }
    assert_int_equal(number(section(profile("json"), "innocent"), "min_ns"), 100 * US);
    assert_contains(page("report"), "saw the counter jump");
}

#ifdef __x86_64__
TEST(under_kvm_clock_the_counter_is_used_only_if_offered_and_invariant)
{
    assert_true(would_trust_counter(1, true));
    assert_true(would_trust_counter(-1, true));
    assert_false(would_trust_counter(0, true));
    assert_false(would_trust_counter(1, false));
    assert_false(would_trust_counter(-1, false));
}
#endif

TEST(a_probe_that_costs_under_a_tick_is_still_accounted_for)
{
    use_injected_clock();
    expect_start_to_cost(128); /* half a tick: a quarter of a nanosecond */
    for (int i = 0; i < 20000; i++) {
        work_for(MS);
        PROF_scope(coarse);
    }
    const json *now = profile("json");
    assert_near(number(now, "probe_ns"), 5000, 5);
    assert_near(19999 * MS - number(now, "unaccounted_ns"), 5000, 5);
}

TEST_WITH(starts_on_the_slow_path_are_accounted_for_too, "PROF_CLOCK=monotonic")
{
    use_injected_clock();
    expect_start_to_cost(256 * 7);
    for (int i = 0; i < 100; i++) {
        work_for(US);
        PROF_scope(slow);
    }
    const json *now = profile("json");
    assert_int_equal(number(now, "probe_ns"), 100 * 7);
    assert_int_equal(number(now, "unaccounted_ns"), 99 * US - 100 * 7);
}
