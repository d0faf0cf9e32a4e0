/* Many threads and processes, one after another or all at once: exact counts, flat memory. */
#include "support/process.h"

enum { WARM_UP = 100, SLACK_KB = 512 };

static void serve_connection(void)
{
    prof_thread_name("connection");
    PROF_scope(connection);
    PROF_start(query);
    work_for(1000);
    PROF_stop(query);
    prof_record(PROF_section(queue), 777);
}

static void assert_churn_is_exact_and_flat(void (*run_apart)(void (*)(void)), uint64_t count)
{
    skip_if(EMULATED);
    use_injected_clock();
    for (int i = 0; i < WARM_UP; i++)
        run_apart(serve_connection);
    const size_t arena_before = arena_used();
    const uint64_t mapped_kb_before = process_status("VmSize:");
    for (uint64_t i = WARM_UP; i < count; i++)
        run_apart(serve_connection);
    assert_int_equal(arena_used(), arena_before);
    assert_true(SANITIZED || process_status("VmSize:") <= mapped_kb_before + SLACK_KB);

    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(section(now, "connection"), "calls"), count);
    assert_int_equal(number(section(now, "query"), "calls"), count);
    assert_int_equal(number(section(now, "query"), "total_ns"), count * 1000);
    assert_int_equal(number(span(now, "queue"), "total_ns"), count * 777);
    assert_int_equal(number(now, "threads.0.earlier_threads"), count - 1);
    assert_int_equal(faults(now), 0);
}

TEST(short_threads_give_exact_counts_in_flat_memory)
{
    assert_churn_is_exact_and_flat(run_in_thread, SANITIZED ? 1000 : 100000);
}

TEST(short_processes_give_exact_counts_in_flat_memory)
{
    assert_churn_is_exact_and_flat(run_in_child, SANITIZED ? 200 : 10000);
}

TEST(children_that_inherit_a_section_share_one_shard_in_turn)
{
    skip_if(EMULATED);
    for (int i = 0; i < 50; i++) {
        PROF_scope(accept);
        run_in_child(prof_tick);
    }
    const json *now = profile("json");
    assert_int_equal(number(section(now, "accept"), "calls"), 50);
    assert_in_range(at(now, "threads")->count, 1, 2);
    assert_int_equal(faults(now), 0);
}

enum { LIVE_THREADS = SANITIZED ? 256 : 4096 };

static pthread_barrier_t all_in, counted;

static void stay_in_a_section(void)
{
    PROF_scope(connection);
    pthread_barrier_wait(&all_in);
    pthread_barrier_wait(&counted);
}

static void run_all_at_once(void)
{
    static pthread_t threads[LIVE_THREADS];
    for (size_t i = 0; i < LIVE_THREADS; i++)
        threads[i] = start_thread(stay_in_a_section);
    pthread_barrier_wait(&all_in);
    assert_int_equal(at(profile("json"), "active")->count, LIVE_THREADS);
    pthread_barrier_wait(&counted);
    for (size_t i = 0; i < LIVE_THREADS; i++)
        join_thread(threads[i]);
}

TEST(thousands_of_live_threads_are_all_counted_and_then_succeeded)
{
    skip_if(EMULATED);
    use_injected_clock();
    pthread_barrier_init(&all_in, NULL, LIVE_THREADS + 1);
    pthread_barrier_init(&counted, NULL, LIVE_THREADS + 1);
    run_all_at_once();
    run_all_at_once();
    const json *now = profile("json");
    assert_int_equal(number(section(now, "connection"), "calls"), 2 * LIVE_THREADS);
    assert_int_equal(at(now, "threads")->count, LIVE_THREADS);
    assert_int_equal(faults(now), 0);
}
