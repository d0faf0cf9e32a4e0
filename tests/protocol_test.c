/* The lock-free protocol, with the writer halted, or killed, before each one of its stores. */
#include "support/test.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* They cross buckets and chunks, and none is the lowest value of its bucket. */
static const uint64_t durations[] = {1001, 70003, 1001, 333, 5003, 5003, 1001, 900001, 333, 70003};

static struct progress {
    size_t begun, ended;
} * progress;

static void run_calls(void)
{
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        PROF_start(call);
        work_for(durations[i]);
        progress->begun = i + 1;
        PROF_stop(call);
        progress->ended = i + 1;
    }
}

static uint64_t sum_of_first(size_t count)
{
    uint64_t sum = 0;
    while (count-- > 0)
        sum += durations[count];
    return sum;
}

static void prepare(void)
{
    use_injected_clock();
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* Asserts that since `before`, exactly the first so many calls were added; returns how many. */
static size_t assert_whole_calls_since(const prof_stats *before)
{
    prof_stats now;
    assert_int_equal(prof_read(PROF_section(call), &now), 0);
    const size_t calls = now.calls - before->calls;
    assert_in_range(calls, progress->ended, progress->begun);
    assert_int_equal(now.timed, now.calls);
    assert_int_equal(now.total_ns - before->total_ns, sum_of_first(calls));
    return calls;
}

static size_t looks;

static void look(void)
{
    static const prof_stats nothing;
    static size_t calls_seen;
    before_each_store = NULL;
    const size_t calls = assert_whole_calls_since(&nothing);
    assert_true(calls >= calls_seen);
    calls_seen = calls;
    assert_consistent(profile("json"));
    looks++;
    before_each_store = look;
}

TEST(a_reader_is_exact_between_any_two_stores)
{
    prepare();
    before_each_store = look;
    run_calls();
    before_each_store = NULL;
    assert_true(looks > 100);
}

static int loads_left;
static void (*between_loads)(void);

static void act_in_time(void)
{
    if (loads_left-- > 0)
        return;
    before_each_load = NULL;
    between_loads();
}

/* Has `act` run before the given load of a read. Returns whether the read had so many. */
static bool read_interrupted(int load, void (*act)(void), void (*read)(void))
{
    loads_left = load;
    between_loads = act;
    before_each_load = act_in_time;
    read();
    const bool acted = !before_each_load;
    before_each_load = NULL;
    return acted;
}

/* Each is at the top of its bucket, so the excess of many outweighs one call. */
enum { SHORT_NS = 1039, LONG_NS = 2079 };
static prof_stats seen;

static void call_for(uint64_t ns)
{
    PROF_scope(call);
    work_for(ns);
}

static void make_long_calls(void)
{
    for (int i = 0; i < 200; i++)
        call_for(LONG_NS);
}

static void read_calls(void)
{
    assert_int_equal(prof_read(PROF_section(call), &seen), 0);
}

TEST(a_reader_that_is_overtaken_between_any_two_loads_misses_no_earlier_call)
{
    uint64_t short_calls = 0;
    bool overtaken = true;
    use_injected_clock();
    make_long_calls();
    for (int load = 0; overtaken; load++) {
        call_for(SHORT_NS); /* pending, and in a bucket that is read before the others */
        short_calls++;
        overtaken = read_interrupted(load, make_long_calls, read_calls);
        assert_int_equal(seen.total_ns,
                         short_calls * SHORT_NS + (seen.calls - short_calls) * LONG_NS);
    }
    assert_true(short_calls > 2 * 64);
}

static int stores_left;

static void die_in_time(void)
{
    if (stores_left-- == 0)
        raise(SIGKILL);
}

/* Returns whether the child got to the end. */
static bool run_child(int stores)
{
    int status;
    progress->begun = progress->ended = 0;
    const pid_t child = fork();
    if (child == 0) {
        stores_left = stores;
        before_each_store = die_in_time;
        run_calls();
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status == 0;
}

TEST(a_writer_killed_between_any_two_stores_loses_and_doubles_nothing)
{
    prepare();
    bool finished = false;
    for (int stores = 0; !finished || stores < 100; stores++) {
        prof_stats before;
        prof_read(PROF_section(call), &before);
        finished = run_child(stores);
        assert_whole_calls_since(&before);

        prof_read(PROF_section(call), &before);
        assert_true(run_child(-1)); /* adopts the shard */
        assert_whole_calls_since(&before);
    }
    assert_consistent(profile("json"));
}

static bool writer_goes_on = true;

static void *record_two_values(void *unused)
{
    for (uint64_t seed = 5; __atomic_load_n(&writer_goes_on, __ATOMIC_RELAXED);)
        prof_record(PROF_section(racing), random_below(&seed, 2) ? 1024 : 1 << 20);
    return unused;
}

TEST(a_total_agrees_with_the_buckets_of_a_racing_writer)
{
    pthread_t writer;
    uint64_t previous = 0;
    prof_record(PROF_section(racing), 1024);
    assert_int_equal(pthread_create(&writer, NULL, record_two_values, NULL), 0);
    for (int i = 0; i < 1000; i++) {
        const json *row = span(profile("json"), "racing");
        uint64_t in_buckets = 0;
        FOR_EACH (bucket, at(row, "buckets"))
            in_buckets += number(bucket, "0") * number(bucket, "1");
        assert_int_equal(number(row, "total_ns"), in_buckets);
        assert_true(in_buckets >= previous);
        previous = in_buckets;
        json_free_all();
    }
    __atomic_store_n(&writer_goes_on, false, __ATOMIC_RELAXED);
    pthread_join(writer, NULL);
}

/* Each call is slower than the last, and its note and its children all give its number. */
static void *tell_rising_stories(void *unused)
{
    for (uint64_t call = 1; __atomic_load_n(&writer_goes_on, __ATOMIC_RELAXED); call++) {
        char note[PROF_NOTE_BYTES];
        PROF_scope(story);
        memset(note, 'a' + (int)(call % 26), sizeof note);
        prof_note(note, 100 + call % 100);
        for (uint64_t child = 0; child <= call % 3; child++) {
            PROF_scope(part);
            work_for(6 * call / (call % 3 + 1));
        }
    }
    return unused;
}

TEST(a_slow_entry_never_mixes_two_calls)
{
    pthread_t writer;
    use_injected_clock();
    {
        /* A page leaves out, and counts as omitted, calls on a path that is newer than the page. */
        PROF_scope(story);
        PROF_scope(part);
        char note[100];
        prof_note(memset(note, 'a', sizeof note), sizeof note);
    }
    assert_int_equal(pthread_create(&writer, NULL, tell_rising_stories, NULL), 0);
    for (int seen = 0; seen < 5000; json_free_all()) {
        FOR_EACH (slow, at(profile("json?limit=40"), "slow")) {
            const uint64_t call = number(slow, "duration_ns") / 6;
            const char letter[] = {(char)('a' + call % 26), '\0'};
            if (strcmp(string(slow, "name"), "story") != 0)
                continue;
            assert_int_equal(strlen(string(slow, "note")), 100 + call % 100);
            assert_int_equal(strspn(string(slow, "note"), letter), 100 + call % 100);
            assert_int_equal(at(slow, "calls")->count, call % 3 + 1);
            FOR_EACH (part, at(slow, "calls"))
                assert_int_equal(number(part, "duration_ns"), 6 * call / (call % 3 + 1));
            seen++;
        }
    }
    __atomic_store_n(&writer_goes_on, false, __ATOMIC_RELAXED);
    pthread_join(writer, NULL);
}

static void look_at_stories(void)
{
    before_each_store = NULL;
    FOR_EACH (slow, at(profile("json"), "slow"))
        assert_int_equal(strtoul(string(slow, "note"), NULL, 10), number(slow, "duration_ns"));
    before_each_store = look_at_stories;
}

TEST(a_half_written_slow_entry_is_not_shown)
{
    use_injected_clock();
    before_each_store = look_at_stories;
    for (int ns = 1000; ns < 1012; ns++) {
        char note[16];
        PROF_scope(story);
        prof_note(note, (size_t)snprintf(note, sizeof note, "%d", ns));
        work_for((uint64_t)ns);
    }
    before_each_store = NULL;
    assert_int_equal(number(profile("json"), "slow.0.duration_ns"), 1011);
}

static void tell_slower_stories(void)
{
    static int ns = 1000;
    for (int i = 0; i < 4; i++) {
        char note[16];
        PROF_scope(story);
        prof_note(note, (size_t)snprintf(note, sizeof note, "%d", ++ns));
        work_for((uint64_t)ns);
    }
}

static void read_stories(void)
{
    FOR_EACH (slow, at(profile("json"), "slow"))
        assert_int_equal(strtoul(string(slow, "note"), NULL, 10), number(slow, "duration_ns"));
    json_free_all();
}

TEST(a_slow_entry_that_is_replaced_between_any_two_loads_is_not_mixed)
{
    int load = 0;
    use_injected_clock();
    tell_slower_stories();
    while (read_interrupted(load, tell_slower_stories, read_stories))
        load++;
    assert_true(load > 100);
}

static void look_at_ages(void)
{
    before_each_store = NULL;
    const json *active = at(profile("json"), "active");
    if (active->count && strcmp(string(active, "0.sections.0.name"), "young") == 0) {
        assert_int_equal(number(active, "0.sections.0.age_ns"), 0);
        looks++;
    }
    before_each_store = look_at_ages;
}

TEST(a_chained_section_never_shows_the_age_of_the_one_before)
{
    use_injected_clock();
    for (int i = 0; i < 10; i++) {
        PROF_start(old);
        work_for(10 * US);
        before_each_store = look_at_ages;
        PROF_next(old, young);
        before_each_store = NULL;
        PROF_stop(young);
    }
    assert_true(looks >= 10);
}

static void tell_first_story_with_a_part(void)
{
    PROF_scope(story);
    PROF_scope(part);
    work_for(5000);
}

static bool part_was_too_new;

static void read_first_story(void)
{
    FOR_EACH (slow, at(profile("json"), "slow")) {
        if (number(slow, "duration_ns") != 5000 || strcmp(string(slow, "name"), "story") != 0)
            continue;
        assert_int_equal(at(slow, "calls")->count + number(slow, "omitted_calls"), 1);
        part_was_too_new = !at(slow, "calls")->count;
    }
}

TEST(a_slow_entry_counts_as_omitted_a_call_whose_path_is_newer_than_the_page)
{
    use_injected_clock();
    tell_slower_stories();
    assert_true(read_interrupted(50, tell_first_story_with_a_part, read_first_story));
    assert_true(part_was_too_new);
}
