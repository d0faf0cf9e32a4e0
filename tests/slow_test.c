/* The slow log, the trace and the open sections. */
#include "support/test.h"

#include <pthread.h>

static const char *const steps[] = {"parse", "lookup", "reply"};

static void step(const char *name, uint64_t ns)
{
    prof_start(named(name));
    work_for(ns);
    prof_stop(named(name));
}

/* The step numbered `slow_step` takes `extra_ns` more. */
static void request(const char *note, size_t slow_step, uint64_t extra_ns)
{
    PROF_scope(request);
    prof_note(note, strlen(note));
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        step(steps[i], 1000 + (i == slow_step ? extra_ns : 0));
}

static void usual_requests(int count, uint64_t pause_ns)
{
    static uint64_t seed = 1;
    while (count-- > 0) {
        request("usual", 1, random_below(&seed, 300));
        wait_for(pause_ns);
    }
}

static const json *noted(const char *request, const char *note)
{
    FOR_EACH (slow, at(profile(request), "slow"))
        if (at(slow, "note")->type == JSON_STRING && !strcmp(string(slow, "note"), note))
            return slow;
    return NULL;
}

static const char *culprit_of(const json *slow)
{
    FOR_EACH (call, at(slow, "calls"))
        if (number(call, "culprit"))
            return string(call, "name");
    return "none";
}

/* The threads share one injected clock, so they take turns; each keeps its shard to the end. */
static void *serve_a_quarter_million(void *argument)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    static size_t served;
    pthread_mutex_lock(&turn);
    prof_thread_name("worker");
    usual_requests(100000, 100 * US);
    if (served < COUNT_OF(steps))
        request(steps[served], served, (3 - served) * MS);
    usual_requests(150000, 100 * US);
    served++;
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(argument);
    return NULL;
}

TEST(three_slow_requests_in_a_million_are_listed_with_their_culprits)
{
    pthread_t threads[4];
    pthread_barrier_t all_done;
    use_injected_clock();
    pthread_barrier_init(&all_done, NULL, COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, serve_a_quarter_million, &all_done), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);

    const json *now = profile("json?limit=3");
    size_t i = 0;
    assert_consistent(now);
    FOR_EACH (slow, at(now, "slow")) {
        assert_string_equal(string(slow, "note"), steps[i]);
        assert_string_equal(culprit_of(slow), steps[i]);
        assert_string_equal(string(slow, "thread"), "worker");
        assert_int_equal(number(slow, "pid"), getpid());
        assert_int_equal(number(slow, "duration_ns"), (3 - i++) * MS + 3000);
        assert_near(number(slow, "usual_ns"), 3150, 1);
    }
    assert_int_equal(i, 3);
    FOR_EACH (slow, at(profile("json"), "slow"))
        assert_string_equal(string(slow, "name"), "request");
    assert_contains(page("slow?limit=1"),
                    "note: parse\n  inside      at    took  share  usually\n"
                    "  parse        0  3.00ms  99.9%   1.00us  <-- culprit\n");
}

TEST(outliers_at_start_up_do_not_hide_one_from_the_last_minute)
{
    use_injected_clock();
    for (uint64_t i = 0; i < 50; i++)
        request(i ? "cold" : "coldest", 0, SECONDS / (i + 1));
    for (int minutes = 0; minutes < 60; minutes += 1 + minutes) {
        char note[32];
        snprintf(note, sizeof note, "after %d", minutes);
        usual_requests(100 + minutes * 600, 100 * MS);
        request(note, 2, (uint64_t)(100 - minutes) * US);
        usual_requests(50, 100 * MS);
        assert_non_null(noted("json?last=8s", note));
        assert_null(noted("json?last=8s", "coldest"));
        usual_requests(500, 100 * MS);
        assert_non_null(noted("json", note));
    }
    assert_string_equal(string(noted("json", "coldest"), "time"), "2027-01-02T00:00:00.000Z");
}

TEST(a_section_that_is_always_long_does_not_crowd_out_others)
{
    use_injected_clock();
    for (uint64_t i = 0; i < 500; i++) {
        step("poll", SECONDS + i);
        request(i == 100 ? "the one" : "usual", 1, i == 100 ? 50 * US : 0);
    }
    assert_non_null(noted("json?limit=2", "the one"));
    assert_null(noted("json?filter=POLL", "the one"));
}

TEST(with_more_sections_than_seats_the_slowest_still_get_in)
{
    use_injected_clock();
    for (uint64_t round = 0; round < 30; round++, wait_for(SECONDS)) {
        for (int command = 0; command < 200; command++) {
            char name[16];
            snprintf(name, sizeof name, "command%d", command);
            step(name, round == 10 && command == 150 ? MS : 1000 + round);
        }
    }
    assert_string_equal(string(profile("json"), "slow.0.name"), "command150");
    assert_int_equal(at(profile("json"), "slow")->count, 36);
}

TEST(a_server_inside_one_endless_section_gets_entries_for_its_requests)
{
    use_injected_clock();
    PROF_start(event_loop);
    usual_requests(3, 0);
    request("early", 1, 40 * US);
    usual_requests(20, 0);
    assert_string_equal(culprit_of(noted("json", "early")), "lookup");
    PROF_stop(event_loop);
    assert_string_equal(string(noted("json", "early"), "path.0"), "event_loop");
}

TEST(an_iteration_with_several_requests_gets_entries_for_them_and_no_wrong_note)
{
    use_injected_clock();
    for (int i = 0; i < 20; i++) {
        PROF_scope(iteration);
        step("poll", 10 * MS);
        request(i == 15 ? "the one" : "usual", 2, i == 15 ? MS : 0);
        request("the last", 0, 0);
    }
    assert_string_equal(string(noted("json", "the one"), "name"), "request");
    assert_int_equal(at(profile("json"), "slow.0.note")->type, JSON_NULL);
}

TEST(the_steps_of_a_slow_first_call_get_no_entries_of_their_own)
{
    use_injected_clock();
    request("first", 1, 5 * MS);
    assert_int_equal(at(profile("json"), "slow")->count, 1);
}

TEST(a_call_with_too_many_children_says_so_and_adds_up)
{
    static const uint64_t counts[] = {33, 100, 5000};
    use_injected_clock();
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        PROF_start(batch);
        work_for(77);
        for (uint64_t child = 0; child < counts[i]; child++)
            step(child + 20 == counts[i] ? "stall" : "item", child + 20 == counts[i] ? MS : 10);
        PROF_stop(batch);
        const json *now = profile("json"), *slow = at(now, "slow.0");
        assert_consistent(now);
        assert_int_equal(at(slow, "calls")->count, 32);
        assert_int_equal(number(slow, "omitted_calls"), counts[i] - 32);
        assert_int_equal(number(slow, "omitted_ns"), (counts[i] - 32) * 10);
        assert_int_equal(number(slow, "self_ns"), 77);
        assert_contains(page("slow?limit=1"), "stall");
    }
    assert_contains(page("slow"), "(4968 more not kept)");
}

TEST(the_culprit_is_the_deepest_call_that_explains_the_time)
{
    use_injected_clock();
    for (int i = 0; i < 52; i++) {
        PROF_scope(outer);
        prof_note(i == 50 ? "deep" : i == 51 ? "rare" : "usual", 4);
        request("", 2, i == 50 ? MS : 0);
        if (i == 51)
            step("cache_miss", 2 * MS);
    }
    const json *now = profile("json");
    assert_string_equal(culprit_of(at(now, "slow.0")), "cache_miss");
    assert_string_equal(culprit_of(at(now, "slow.1")), "reply");
    assert_string_equal(culprit_of(at(now, "slow.2")), "none");
    assert_string_equal(string(now, "slow.1.calls.0.name"), "request");
    assert_int_equal(number(now, "slow.1.calls.3.depth"), 2);
    assert_int_equal(number(now, "slow.1.calls.3.start_ns"), 2000);
}

TEST(a_note_labels_its_own_call_only_and_can_be_withheld)
{
    char long_note[1000] = "";
    use_injected_clock();
    memset(long_note, 'n', sizeof long_note - 1);
    request(long_note, 0, 0);
    prof_note("between calls", 13);
    step("unlabelled", MS);
    const json *now = profile("json");
    assert_int_equal(at(now, "slow.0.note")->type, JSON_NULL);
    assert_int_equal(strlen(string(now, "slow.1.note")), PROF_NOTE_BYTES);
    assert_contains(page("trace"), "nnnn");
    assert_lacks(page("trace?notes=off&notes=on"), "nnnn");
    assert_lacks(page("slow?notes=off"), "nnnn");
    assert_lacks(page("json?notes=off"), "nnnn");
    assert_lacks(page("metrics"), "nnnn");
}

TEST(a_threads_slow_log_takes_under_64_kb)
{
    use_injected_clock();
    step("a", 1);
    const size_t before = arena_used();
    for (uint64_t i = 0; i < 3000; i++)
        step(i % 3 ? i % 3 == 1 ? "a" : "b" : "c", 100 * MS + i);
    assert_int_equal(at(profile("json?limit=100"), "slow")->count, 36);
    assert_in_range(arena_used() - before, 1, (64 - 8) * 1024); /* 8 KB is the recent calls */
}

TEST(the_trace_has_each_call_at_its_time)
{
    prof_span pending;
    use_injected_clock();
    wait_for(MS);
    prof_span_begin(&pending, PROF_section(transfer));
    request("traced", 1, 5500);
    prof_span_end(&pending);
    const char *text = page("trace");
    assert_int_equal(at(json_parse(text), "traceEvents")->count, 2 + 5);
    assert_contains(text, "\"name\":\"lookup\",\"ph\":\"X\",\"ts\":1001.000,\"dur\":6.500");
    assert_contains(text, "\"name\":\"span transfer\"");
}

TEST(the_report_ends_with_sections_open_for_over_a_second)
{
    use_injected_clock();
    prof_thread_name("stuck one");
    PROF_start(transaction);
    wait_for(900 * MS);
    assert_lacks(page("report"), "transaction");
    PROF_start(lock_wait);
    wait_for(600 * MS);
    assert_contains(page("report"), "1.50s  transaction");
    assert_lacks(page("report"), "lock_wait");
    assert_contains(page("active"), "600ms    lock_wait");
    assert_contains(page("active?filter=lock"), "stuck one");
    assert_contains(page("active?filter=nothing"), "Nothing open passes the filter");
    assert_int_equal(number(profile("json"), "active.0.sections.1.age_ns"), 600 * MS);
}

TEST(outliers_that_share_a_second_are_all_kept_in_a_server_that_has_run_a_while)
{
    use_injected_clock();
    for (int round = 1; round <= 5; round++) {
        usual_requests(30000, MS);
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            request(steps[i], i, (uint64_t)round * 30 * MS + i * 10 * MS);
            usual_requests(20, MS);
        }
        for (size_t i = 0; i < COUNT_OF(steps); i++)
            assert_non_null(noted("json?last=2s", steps[i]));
    }
}

TEST(an_entry_names_the_thread_as_it_was_called_then)
{
    use_injected_clock();
    prof_thread_name("before");
    for (uint64_t ns = 1; ns <= 4; ns++)
        step("job", ns);
    prof_thread_name("after");
    step("job", 5);
    assert_string_equal(string(profile("json"), "slow.0.thread"), "after");
    assert_string_equal(string(profile("json"), "slow.1.thread"), "before");
}

TEST(sections_from_before_a_flip_are_not_active)
{
    PROF_start(forgotten);
    assert_int_equal(at(profile("json"), "active")->count, 1);
    prof_enable(0);
    assert_contains(page("active"), "switched off");
    prof_enable(1);
    assert_int_equal(at(profile("json"), "active")->count, 0);
}
