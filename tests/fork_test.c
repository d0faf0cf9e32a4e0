/* Forks, exits, kills and daemons: nothing is lost or counted twice. */
#include "support/client.h"
#include "support/counters.h"
#include "support/process.h"

#include <sys/prctl.h>

static struct {
    atomic_bool ready, go;
    _Atomic uint64_t begun, ended;
    atomic_int pid, port;
} * shared;

static void set_up(void)
{
    use_injected_clock();
    shared = shared_memory(sizeof *shared);
}

static void make_one_call(void)
{
    PROF_scope(call);
    work_for(1000);
}

static void finish_inherited_sections(void)
{
    work_for(30);
    PROF_stop(inner);
    work_for(5);
    PROF_stop(outer);
}

TEST(child_inherits_open_sections_timed_from_the_fork)
{
    set_up();
    PROF_start(outer);
    PROF_start(inner);
    work_for(1000);
    run_in_child(finish_inherited_sections);
    const json *now = profile("json");
    assert_int_equal(number(path(now, "outer/inner"), "total_ns"), 30);
    assert_int_equal(number(section(now, "outer"), "total_ns"), 35);
    assert_int_equal(number(now, "active.0.depth"), 2);

    PROF_stop(inner);
    PROF_stop(outer);
    now = profile("json");
    assert_int_equal(number(path(now, "outer/inner"), "calls"), 2);
    assert_int_equal(number(path(now, "outer/inner"), "total_ns"), 30 + 1035);
    assert_int_equal(at(now, "threads")->count, 2);
    assert_int_equal(faults(now), 0);
}

static void finish_when_told(void)
{
    WAIT_UNTIL(shared->go);
    finish_inherited_sections();
}

TEST(child_keeps_its_sections_when_the_parent_moves_on)
{
    set_up();
    PROF_start(outer);
    PROF_start(inner);
    const pid_t child = start_child(finish_when_told);
    PROF_stop(inner);
    PROF_stop(outer);
    PROF_start(elsewhere);
    make_one_call();
    shared->go = true;
    assert_child_succeeds(child);
    const json *now = profile("json");
    assert_int_equal(number(path(now, "outer/inner"), "calls"), 2);
    assert_string_equal(string(now, "active.0.sections.0.name"), "elsewhere");
    assert_int_equal(faults(now), 0);
}

static void call_and_exit(void)
{
    make_one_call();
    exit(0);
}

static void call_and_exec(void)
{
    make_one_call();
    execlp("true", "true", (char *)NULL);
    _exit(1);
}

TEST(calls_count_once_however_a_child_ends)
{
    set_up();
    PROF_start(spawn);
    make_one_call();
    run_in_child(make_one_call);
    run_in_child(call_and_exit);
    run_in_child(call_and_exec);
    PROF_stop(spawn);
    const json *now = profile("json");
    assert_int_equal(number(path(now, "spawn/call"), "calls"), 4);
    assert_int_equal(number(path(now, "spawn/call"), "total_ns"), 4000);
    assert_int_equal(number(section(now, "spawn"), "calls"), 1);
    assert_int_equal(faults(now), 0); /* a child need not stop what it inherited */
}

static void hang_in_a_section(void)
{
    make_one_call();
    PROF_start(doomed);
    shared->ready = true;
    pause();
}

TEST(section_open_at_a_kill_is_abandoned_once_and_its_shard_adopted)
{
    skip_if(EMULATED);
    set_up();
    const pid_t child = start_child(hang_in_a_section);
    WAIT_UNTIL(shared->ready);
    assert_int_equal(number(profile("json"), "active.0.pid"), child);
    kill_child(child);
    assert_int_equal(at(profile("json"), "active")->count, 0);
    assert_contains(page("report"), "abandoned: 'doomed' started and never stopped, 1 time.");

    make_one_call();
    const json *now = profile("json");
    assert_int_equal(number(now, "faults.abandoned"), 1);
    assert_int_equal(number(path(now, "call"), "calls"), 2);
    assert_int_equal(at(now, "threads")->count, 1);
    assert_int_equal(number(now, "threads.0.pid"), getpid());
    assert_int_equal(number(now, "threads.0.earlier_threads"), 1);
}

static void call_for_ever(void)
{
    for (;;) {
        shared->begun++;
        make_one_call();
        shared->ended++;
    }
}

TEST(kills_at_random_moments_lose_nothing_and_count_nothing_twice)
{
    skip_if(EMULATED);
    set_up();
    uint64_t seed = 1, counted = 0;
    for (int kills = 0; kills < (SANITIZED ? 100 : 400); kills++) {
        shared->begun = shared->ended = counted;
        const pid_t child = start_child(call_for_ever);
        WAIT_UNTIL(shared->ended > counted);
        usleep((useconds_t)random_below(&seed, 200));
        kill_child(child);

        prof_stats stats;
        assert_int_equal(prof_read(PROF_section(call), &stats), 0);
        assert_in_range(stats.calls, shared->ended, shared->begun);
        assert_int_equal(stats.timed, stats.calls);
        assert_int_equal(stats.total_ns, stats.calls * 1000);
        counted = stats.calls;
    }
    assert_int_equal(at(profile("json"), "threads")->count, 1);
}

static void run_as_daemon(void)
{
    assert_int_equal(prof_dump_on_signal(SIGUSR1, "report"), 0);
    PROF_start(startup);
    make_one_call();
    assert_int_equal(daemon(0, 0), 0);
    alarm(240); /* it has left the group that the runner kills */
    make_one_call();
    PROF_stop(startup);
    raise(SIGUSR1);
    shared->pid = getpid();
    shared->port = prof_serve("127.0.0.1:0", NULL);
    WAIT_UNTIL(shared->go);
}

/* ThreadSanitizer believes that a child holds its parent's locks, and stops when it takes one. */
TEST_WITH(daemon_keeps_the_profile_the_signal_and_its_open_sections,
          "TSAN_OPTIONS=detect_deadlocks=0")
{
    skip_if(EMULATED);
    set_up();
    enter_scratch_folder();
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    run_in_child(run_as_daemon);
    WAIT_UNTIL(shared->port);
    const json *now = json_parse(scrape(shared->port, "json"));
    shared->go = true;
    assert_child_succeeds(shared->pid);
    assert_int_equal(number(now, "pid"), shared->pid);
    assert_int_equal(number(path(now, "startup/call"), "calls"), 2);
    assert_int_equal(number(section(now, "startup"), "calls"), 1);
    assert_int_equal(faults(now), 0);
    assert_contains(read_file("report"), "\nstartup ");
}

static void wait_until_told(void)
{
    WAIT_UNTIL(shared->go);
}

TEST(child_does_not_hold_the_endpoints_port)
{
    set_up();
    const int port = prof_serve("127.0.0.1:0", NULL);
    assert_true(port > 0);
    const pid_t child = start_child(wait_until_told);
    prof_shutdown();
    assert_int_equal(connect_to_port(port), -1);
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    assert_int_equal(prof_serve(address, NULL), port);
    shared->go = true;
    assert_child_succeeds(child);
}

static void shut_down_and_exit(void)
{
    prof_shutdown();
    call_and_exit();
}

TEST(child_neither_waits_for_nor_stops_its_parents_endpoint)
{
    set_up();
    const int port = prof_serve("127.0.0.1:0", NULL);
    run_in_child(call_and_exit);
    run_in_child(shut_down_and_exit);
    assert_int_equal(calls_in(section(json_parse(scrape(port, "json")), "call")), 2);
}

static void serve_own_endpoint(void)
{
    const int port = prof_serve("127.0.0.1:0", NULL);
    assert_int_equal(number(json_parse(scrape(port, "json")), "pid"), getpid());
}

TEST(child_can_start_an_endpoint_of_its_own)
{
    skip_if(UNDER_TSAN || EMULATED); /* they allow no thread in the child of a threaded process */
    assert_true(prof_serve("127.0.0.1:0", NULL) > 0);
    run_in_child(serve_own_endpoint);
}
