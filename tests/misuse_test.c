/* Recursion, missed stops, longjmp and the switch. */
#include "support/test.h"

static void recurse(int depth)
{
    PROF_scope(descend);
    work_for(10);
    if (depth > 1)
        recurse(depth - 1);
    work_for(1);
}

TEST(recursion_counts_every_call_and_the_outermost_time)
{
    use_injected_clock();
    recurse(10000);
    recurse(3);
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(faults(now), 0);
    assert_int_equal(number(section(now, "descend"), "calls"), 10003);
    assert_int_equal(number(section(now, "descend"), "total_ns"), 10003 * 11);
    assert_int_equal(number(section(now, "descend"), "self_ns"), 10003 * 11);
    assert_int_equal(number(section(now, "descend"), "max_ns"), 10000 * 11);
    assert_int_equal(at(now, "paths")->count, 1);
}

TEST(recursion_past_the_depth_limit_is_counted_as_dropped)
{
    use_injected_clock();
    recurse(17000);
    recurse(2);
    const json *now = profile("json");
    assert_int_equal(number(section(now, "descend"), "calls"), 16383 + 2);
    assert_int_equal(number(section(now, "descend"), "total_ns"), 17002 * 11);
    assert_int_equal(number(now, "faults.dropped"), 17000 - 16383);
    assert_int_equal(faults(now), 17000 - 16383);
    assert_contains(page("report"), "'descend' started more than 16383 levels deep");
}

static void open_chain(int length)
{
    const char name = (char)('a' + length);
    const prof_section link = prof_section_named(&name, 1);
    prof_start(link);
    work_for(1);
    if (length > 1)
        open_chain(length - 1);
    prof_stop(link);
}

static void recurse_to_chain(int depth)
{
    PROF_scope(descend);
    if (depth > 1)
        recurse_to_chain(depth - 1);
    else
        open_chain(12);
}

TEST(a_known_path_finds_room_on_the_stack_under_recursion_of_any_depth)
{
    use_injected_clock();
    for (int depth = 1; depth <= 130; depth++)
        recurse_to_chain(depth);
    recurse_to_chain(16383 - 5);
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(section(now, "m"), "calls"), 131);
    assert_int_equal(number(section(now, "m"), "total_ns"), 131 * 12);
    assert_int_equal(number(section(now, "b"), "calls"), 130);
    assert_int_equal(number(now, "faults.dropped"), 12 - 5);
    assert_int_equal(faults(now), 12 - 5);
}

TEST(an_outer_call_that_never_ends_does_not_hide_those_inside)
{
    use_injected_clock();
    PROF_start(descend);
    recurse(4);
    recurse(4);
    assert_int_equal(number(section(profile("json"), "descend"), "total_ns"), 2 * 4 * 11);
}

static uint64_t walk_tree(uint64_t *seed, int depth)
{
    static const char *const kinds[] = {"object", "array", "call"};
    const prof_section kind = named(kinds[random_below(seed, COUNT_OF(kinds))]);
    prof_start(kind);
    work_for(1);
    const uint64_t calls =
        1 + (depth ? walk_tree(seed, depth - 1) + walk_tree(seed, depth - 1) : 0);
    prof_stop(kind);
    return calls;
}

TEST(mutual_recursion_needs_few_paths)
{
    use_injected_clock();
    uint64_t seed = 7, calls = 0, counted = 0;
    for (int i = 0; i < 5; i++)
        calls += walk_tree(&seed, 14);
    const json *now = profile("json");
    FOR_EACH (row, at(now, "sections")) {
        assert_int_equal(number(row, "self_ns"), number(row, "calls"));
        assert_true(number(row, "total_ns") <= calls);
        counted += number(row, "calls");
    }
    assert_int_equal(counted, calls);
    assert_int_equal(faults(now), 0);
    assert_in_range(at(now, "paths")->count, 1, 15);
}

static void handle(bool returns_early)
{
    PROF_start(handle);
    PROF_start(check);
    work_for(5);
    if (returns_early)
        return;
    PROF_stop(check);
    PROF_stop(handle);
}

/* Inlining would make two call sites of one. */
static void (*volatile call_handle)(bool) = handle;

TEST(a_million_missed_stops_are_named_and_cost_no_memory)
{
    use_injected_clock();
    call_handle(false);
    call_handle(false);
    const size_t used = arena_used();
    for (int i = 0; i < 1000000; i++)
        call_handle(true);
    call_handle(false);
    assert_in_range(arena_used() - used, 0, 4096);
    const json *now = profile("json");
    assert_int_equal(number(now, "faults.abandoned"), 2000000);
    assert_int_equal(number(section(now, "handle"), "calls"), 3);
    assert_int_equal(number(path(now, "handle/check"), "total_ns"), 15);
    assert_contains(page("report"), "'handle' started and never stopped, 1000000 times");
}

TEST(stopping_an_outer_section_abandons_those_inside)
{
    use_injected_clock();
    PROF_start(outer);
    PROF_start(forgotten);
    work_for(100);
    recurse(1);
    PROF_stop(outer);
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(now, "faults.abandoned"), 1);
    assert_int_equal(number(section(now, "outer"), "self_ns"), 100);
    assert_int_equal(at(now, "active")->count, 0);
    assert_contains(page("cpu_profile"), "'forgotten' started and never stopped");
}

TEST(a_stray_stop_is_named_and_disturbs_nothing)
{
    use_injected_clock();
    PROF_stop(never_started);
    PROF_start(outer);
    work_for(40);
    PROF_stop(never_started);
    PROF_next(also_not, inner);
    PROF_stop(inner);
    prof_stop(0);
    prof_stop(UINT32_MAX);
    PROF_stop(outer);
    const json *now = profile("json");
    assert_int_equal(number(now, "faults.stray"), 5);
    assert_int_equal(number(path(now, "outer"), "total_ns"), 40);
    assert_int_equal(number(path(now, "outer/inner"), "calls"), 1);
    assert_contains(page("tree"), "'never_started' stopped when it was not open, 2 times");
}

TEST(many_faulty_sections_make_a_short_warning)
{
    use_injected_clock();
    char name[16];
    for (int i = 0; i < 30; i++)
        prof_stop(prof_section_named(name, (size_t)snprintf(name, sizeof name, "s%d", i)));
    assert_int_equal(at(profile("json"), "warnings")->count, 9);
    assert_contains(page("report"), "22 more sections");
}

TEST(unwinding_ends_and_times_what_a_longjmp_skipped)
{
    static jmp_buf recovery;
    use_injected_clock();
    PROF_start(session);
    const int mark = prof_mark();
    if (!setjmp(recovery)) {
        PROF_start(query);
        PROF_start_sampled(row, 2);
        work_for(70);
        longjmp(recovery, 1);
    }
    prof_unwind(mark);
    prof_unwind(mark);
    const json *now = profile("json");
    assert_int_equal(number(path(now, "session/query"), "total_ns"), 70);
    assert_int_equal(number(path(now, "session/query/row"), "calls"), 1);
    assert_int_equal(number(now, "active.0.depth"), 1);
    prof_unwind(0);
    assert_int_equal(number(section(profile("json"), "session"), "calls"), 1);
    assert_int_equal(faults(profile("json")), 0);
}

TEST(a_mark_from_before_a_flip_unwinds_all_that_was_opened_since)
{
    PROF_start(a);
    PROF_start(b);
    const int mark = prof_mark();
    prof_enable(0);
    prof_enable(1);
    PROF_start(query);
    prof_unwind(mark);
    PROF_stop(b);
    PROF_stop(a);
    assert_int_equal(number(section(profile("json"), "query"), "calls"), 1);
    assert_int_equal(faults(profile("json")), 0);
}

static void nest_and_flip(uint64_t *seed, int depth)
{
    const prof_section level = named(depth % 2 ? "odd" : "even");
    prof_start(level);
    if (!random_below(seed, 5))
        prof_enable((int)random_below(seed, 2));
    for (uint64_t children = depth ? random_below(seed, 3) : 0; children > 0; children--)
        nest_and_flip(seed, depth - 1);
    prof_stop(level);
}

TEST(flipping_the_switch_at_any_point_causes_no_fault)
{
    uint64_t seed = 3;
    for (int i = 0; i < 3000; i++)
        nest_and_flip(&seed, 8);
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(faults(now), 0);
    assert_int_equal(at(now, "active")->count, 0);
    assert_true(number(section(now, "even"), "calls") > 100);
}

static void enable_at_the_bottom(int depth)
{
    PROF_scope(deep);
    if (depth)
        enable_at_the_bottom(depth - 1);
    else
        prof_enable(1);
}

TEST_WITH(switching_on_deep_in_a_recursion_causes_no_fault, "PROF_ENABLED=0")
{
    enable_at_the_bottom(5000);
    assert_int_equal(faults(profile("json")), 0);
}

TEST_WITH(nothing_is_recorded_while_switched_off, "PROF_ENABLED=off")
{
    use_injected_clock();
    prof_span pending;
    prof_thread_name("early");
    recurse(2);
    prof_note("x", 1);
    prof_record(PROF_section(recorded), 5);
    prof_span_begin(&pending, PROF_section(pending));
    assert_contains(page("report"), "switched off");
    prof_enable(1);
    prof_span_end(&pending);
    recurse(1);
    prof_enable(0);
    work_for(SECONDS);
    prof_enable(1);
    recurse(1);
    const json *now = profile("json");
    assert_int_equal(at(now, "sections")->count, 1);
    assert_int_equal(number(section(now, "descend"), "calls"), 2);
    assert_int_equal(number(now, "unaccounted_ns"), 0);
    assert_string_equal(string(now, "threads.0.name"), "early");
    assert_contains(page("tree"), "switched off for part of it");
}

static void stop_twice(void)
{
    PROF_start(twice);
    PROF_stop(twice);
    PROF_stop(twice);
}

TEST(a_real_stray_still_shows_after_a_flip)
{
    static void (*volatile call)(void) = stop_twice;
    prof_enable(0);
    prof_enable(1);
    for (int i = 0; i < 10; i++)
        call();
    assert_int_equal(number(profile("json"), "faults.stray"), 9);
}
