/* A probe is interrupted before each one of its stores in turn: by a handler that probes, by one
 * that jumps out, and by SIGKILL. Only children probe, so that each try can start from a new
 * profile. */
#include "support/counters.h"
#include "support/process.h"

/* One more than fits a new thread's stack, so that the stack and the index both grow. */
enum { LEVELS = 16, ROUNDS = 3, CALL_NS = 1001, RECORDED_NS = 5003 };

/* The sanitizers make a fork slow. */
enum { STRIDE = SANITIZED ? 11 : 1 };

typedef enum work { CALL, CHAINED, NOTED, SAMPLED, SPAN, RECORD, KINDS_OF_WORK } work;

static struct {
    uint64_t begun[KINDS_OF_WORK], ended[KINDS_OF_WORK];
    bool interrupted;
} * shared;

static uint64_t stores_to_skip, stores_left;
static int interrupting_signal;
static sigjmp_buf way_out;

static void count_down_to_signal(void)
{
    if (stores_left-- > 0)
        return;
    before_each_store = NULL;
    shared->interrupted = true;
    raise(interrupting_signal);
}

static void nest(int levels)
{
    const char name = (char)('a' + levels % 9);
    const prof_section level = prof_section_named(&name, 1);
    prof_start(level);
    if (levels > 1)
        nest(levels - 1);
    prof_stop(level);
}

static void do_each_kind_of_work(void)
{
    prof_span token;
    PROF_start(call);
    work_for(CALL_NS);
    shared->begun[CALL]++;
    PROF_next(call, chained);
    shared->ended[CALL]++;
    work_for(CALL_NS);
    prof_note("note", 4);
    shared->begun[CHAINED]++;
    PROF_stop(chained);
    shared->ended[CHAINED]++;

    PROF_start(noted);
    work_for(CALL_NS);
    shared->begun[NOTED]++;
    PROF_stop_noted(noted, "note", PROF_TO_NUL);
    shared->ended[NOTED]++;

    PROF_start_sampled(sampled, 2);
    shared->begun[SAMPLED]++;
    PROF_stop(sampled);
    shared->ended[SAMPLED]++;

    prof_span_begin(&token, PROF_section(span));
    work_for(CALL_NS);
    shared->begun[SPAN]++;
    prof_span_end(&token);
    shared->ended[SPAN]++;

    shared->begun[RECORD]++;
    prof_record(PROF_section(record), RECORDED_NS);
    shared->ended[RECORD]++;
}

static void do_work(void)
{
    for (int round = 0; round < ROUNDS; round++)
        do_each_kind_of_work();
    nest(LEVELS);
}

static void do_interrupted_work(void)
{
    stores_left = stores_to_skip;
    before_each_store = count_down_to_signal;
    do_work();
    before_each_store = NULL;
}

static const json *row_of(const json *now, work kind)
{
    static const char *const names[KINDS_OF_WORK] = {"call",    "chained", "noted",
                                                     "sampled", "span",    "record"};
    return kind >= SPAN ? span(now, names[kind]) : path(now, names[kind]);
}

/* Only a call that was cut short in its last probe is in doubt, and it counts whole or not at all.
 */
static void assert_work_is_counted(const json *now)
{
    const uint64_t each_ns[KINDS_OF_WORK] = {CALL_NS, CALL_NS, CALL_NS, 0, CALL_NS, RECORDED_NS};
    assert_consistent(now);
    for (work kind = 0; kind < KINDS_OF_WORK; kind++) {
        const uint64_t calls = calls_in(row_of(now, kind));
        const uint64_t total_ns = row_of(now, kind) ? number(row_of(now, kind), "total_ns") : 0;
        if (calls < shared->ended[kind] || calls > shared->begun[kind] ||
            total_ns != calls * each_ns[kind])
            fail_msg("store %lu, work %u: %lu calls in %lu ns; %lu ended and %lu begun",
                     stores_to_skip, kind, calls, total_ns, shared->ended[kind],
                     shared->begun[kind]);
        shared->begun[kind] = shared->ended[kind] = calls;
    }
    assert_int_equal(number(now, "faults.stray"), 0);
    assert_int_equal(at(now, "active")->count, 0);
}

static void try_at_every_store(int signo, void (*try_once)(void))
{
    use_injected_clock();
    shared = shared_memory(sizeof *shared);
    interrupting_signal = signo;
    const size_t size = arena_used();
    char *new_profile = test_malloc(size);
    memcpy(new_profile, arena_base(), size);
    do {
        memset(shared, 0, sizeof *shared);
        memset(arena_base(), 0, arena_used());
        memcpy(arena_base(), new_profile, size);
        try_once();
        json_free_all();
        stores_to_skip += STRIDE;
    } while (shared->interrupted);
    assert_true(stores_to_skip > 300);
    test_free(new_profile);
}

static void probe_in_handler(int signo)
{
    (void)signo;
    PROF_scope(handler);
    prof_note("handler", 7);
    prof_thread_name("handler");
    prof_unwind(prof_mark());
    prof_record(PROF_section(handler.record), 1);
}

static void try_probing_handler(void)
{
    run_in_child(do_interrupted_work);
    const json *now = profile("json");
    assert_work_is_counted(now);
    assert_int_equal(number(now, "faults.abandoned"), 0);
    assert_int_equal(calls_in(section(now, "handler")) + calls_in(span(now, "handler.record")) +
                         number(now, "faults.dropped"),
                     shared->interrupted ? 2 : 0);
}

TEST(probes_in_a_handler_at_every_store_are_counted_or_dropped_and_spoil_nothing)
{
    handle_signal(SIGUSR1, probe_in_handler);
    try_at_every_store(SIGUSR1, try_probing_handler);
}

static void jump_out(int signo)
{
    siglongjmp(way_out, signo);
}

static void work_jump_and_work_again(void)
{
    const int mark = prof_mark();
    if (sigsetjmp(way_out, 1) == 0)
        do_interrupted_work();
    prof_unwind(mark);
    /* Unwinding ends what was open, and so may count a call that had not reached its stop. */
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(at(now, "active")->count, 0);
    for (work kind = 0; kind < KINDS_OF_WORK; kind++) {
        const uint64_t calls = calls_in(row_of(now, kind));
        assert_in_range(calls, shared->ended[kind], shared->ended[kind] + 1);
        shared->begun[kind] = shared->ended[kind] = calls;
    }
    do_work();
}

static void try_jumping_handler(void)
{
    run_in_child(work_jump_and_work_again);
    assert_work_is_counted(profile("json"));
}

TEST(handler_that_jumps_out_at_every_store_is_mended_by_unwind)
{
    handle_signal(SIGUSR1, jump_out);
    try_at_every_store(SIGUSR1, try_jumping_handler);
}

static void work_until_killed(void)
{
    do_interrupted_work();
    raise(SIGKILL);
}

static void try_kill(void)
{
    assert_child_dies_of(start_child(work_until_killed), SIGKILL);
    assert_work_is_counted(profile("json"));
    run_in_child(do_work);
    assert_work_is_counted(profile("json"));
}

TEST(kill_at_every_store_leaves_exact_figures_before_and_after_adoption)
{
    skip_if(EMULATED);
    try_at_every_store(SIGKILL, try_kill);
}
