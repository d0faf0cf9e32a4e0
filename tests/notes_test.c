/* Stops that carry a note, and notes that are C strings. */
#include "support/test.h"

#include <sys/mman.h>

/* The first byte that may not be read. */
static char *unreadable(void)
{
    const size_t size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + size, size, PROT_NONE), 0);
    return pages + size;
}

static void query(uint64_t ns, const char *text, size_t len)
{
    PROF_start(query);
    work_for(ns);
    PROF_stop_noted(query, text, len);
}

/* Its note says how long it took, and how many rows it had. */
static void query_with_rows(uint64_t rows, uint64_t row_ns)
{
    char note[64];
    snprintf(note, sizeof note, "%lu of %lu", rows, row_ns);
    prof_start(named("query"));
    for (uint64_t row = 0; row < rows; row++) {
        PROF_scope(row);
        work_for(row_ns);
    }
    work_for(row_ns);
    prof_stop_noted(named("query"), note, PROF_TO_NUL);
}

static void assert_each_story_has_its_own_note_and_calls(void)
{
    uint64_t seed = 7, total_ns = 0;
    use_injected_clock();
    for (int i = 0; i < 20000; i++) {
        const uint64_t rows = random_below(&seed, 5), row_ns = 1000 + random_below(&seed, 100000);
        query_with_rows(rows, row_ns);
        total_ns += (rows + 1) * row_ns;
    }
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(faults(now), 0);
    assert_int_equal(number(section(now, "query"), "calls"), 20000);
    assert_int_equal(number(section(now, "query"), "total_ns"), total_ns);
    assert_int_equal(number(now, "slow.0.duration_ns"), number(section(now, "query"), "max_ns"));
    assert_true(at(now, "slow")->count >= 4);
    FOR_EACH (slow, at(now, "slow")) {
        const uint64_t rows = at(slow, "calls")->count;
        const uint64_t row_ns = number(slow, "duration_ns") / (rows + 1);
        char note[64];
        snprintf(note, sizeof note, "%lu of %lu", rows, row_ns);
        assert_string_equal(string(slow, "note"), note);
        FOR_EACH (call, at(slow, "calls"))
            assert_int_equal(number(call, "duration_ns"), row_ns);
    }
}

TEST(noted_stops_count_exactly_and_label_their_own_stories)
{
    assert_each_story_has_its_own_note_and_calls();
}

TEST_WITH(noted_stops_work_on_the_monotonic_clock, "PROF_CLOCK=monotonic")
{
    assert_each_story_has_its_own_note_and_calls();
}

TEST(a_usual_call_leaves_its_note_unread)
{
    const char *text = unreadable();
    use_injected_clock();
    for (int i = 0; i < 10; i++)
        query(1000, "early", 5);
    for (int i = 0; i < 100; i++)
        query(1000, text, PROF_TO_NUL);
    prof_enable(0);
    query(MS, text, PROF_TO_NUL);
    assert_int_equal(number(section(profile("json"), "query"), "calls"), 110);
}

TEST(the_note_of_a_usual_inner_call_labels_the_slow_one_around_it)
{
    use_injected_clock();
    for (int i = 0; i < 50; i++) {
        PROF_scope(request);
        query(1000, i == 40 ? "rare" : "usual", PROF_TO_NUL);
        work_for(i == 40 ? MS : 0);
    }
    assert_string_equal(string(profile("json"), "slow.0.name"), "request");
    assert_string_equal(string(profile("json"), "slow.0.note"), "rare");
}

TEST(a_noted_stop_is_misused_like_any_other)
{
    use_injected_clock();
    PROF_stop_noted(never_started, "lost", 4);
    PROF_start(outer);
    PROF_stop_noted(never_started, "lost", 4);
    PROF_start(left_open);
    work_for(MS);
    PROF_stop_noted(outer, "kept", 4);
    for (int i = 0; i < 1000; i++) {
        PROF_start_sampled(sampled, 8);
        PROF_stop_noted(sampled, NULL, 4);
    }
    const json *now = profile("json");
    assert_int_equal(number(now, "faults.stray"), 2);
    assert_int_equal(number(now, "faults.abandoned"), 1);
    assert_int_equal(number(section(now, "sampled"), "calls"), 1000);
    assert_string_equal(string(now, "slow.0.note"), "kept");
}

TEST(a_c_string_is_read_to_its_end_or_the_limit_and_no_further)
{
    char *const end = unreadable();
    prof_span download;
    use_injected_clock();
    memset(end - PROF_NOTE_BYTES, 'n', PROF_NOTE_BYTES);
    query(4 * MS, end - PROF_NOTE_BYTES, PROF_TO_NUL);

    end[-1] = '\0';
    PROF_start(labelled);
    prof_note(end - 4, PROF_TO_NUL);
    work_for(3 * MS);
    PROF_stop(labelled);
    prof_span_begin(&download, PROF_section(download));
    work_for(2 * MS);
    prof_span_end_noted(&download, end - 3, PROF_TO_NUL);
    query(MS, NULL, PROF_TO_NUL);

    const json *now = profile("json");
    assert_int_equal(strlen(string(now, "slow.0.note")), PROF_NOTE_BYTES);
    assert_string_equal(string(now, "slow.2.note"), "nnn");
    assert_string_equal(string(now, "slow.3.note"), "nn");
    assert_int_equal(at(now, "slow.1.note")->type, JSON_NULL);
}

TEST(the_longest_gap_is_traced_to_a_noted_stop_too)
{
    use_injected_clock();
    for (int i = 0; i < 30; i++) {
        PROF_start(accept);
        PROF_stop(accept);
        wait_for(2 * MS);
        query(1000, "", 0);
        wait_for(i == 20 ? 5 * MS : 0);
    }
    assert_contains(page("report"), "its longest gap came after 'query'");
}
