/* Probes before main, after a thread's end, in fibers, and in a scope that was never entered. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized" /* the goto below earns it */
#endif

#include "support/counters.h"
#include "support/process.h"

#include <ucontext.h>

static void make_one_call(void)
{
    PROF_scope(call);
}

BEFORE_LOAD(probe_in_a_constructor, "PROBE_BEFORE_LOAD")
{
    make_one_call();
    PROF_start(startup);
}

TEST_WITH(probes_work_in_a_constructor_that_runs_before_the_librarys, "PROBE_BEFORE_LOAD=1")
{
    PROF_stop(startup);
    const json *now = profile("json");
    assert_int_equal(calls_in(path(now, "call")), 1);
    assert_int_equal(calls_in(path(now, "startup")), 1);
    assert_int_equal(at(now, "sections")->count, 2);
    assert_int_equal(faults(now), 0);
}

enum { RACERS = 4 };

BEFORE_LOAD(race_to_load, "RACE_BEFORE_LOAD")
{
    pthread_t threads[RACERS];
    for (size_t i = 0; i < RACERS; i++)
        threads[i] = start_thread(make_one_call);
    for (size_t i = 0; i < RACERS; i++)
        join_thread(threads[i]);
}

TEST_WITH(threads_that_race_to_load_the_library_share_one_profile, "RACE_BEFORE_LOAD=1")
{
    assert_int_equal(calls_in(path(profile("json"), "call")), RACERS);
    assert_int_equal(faults(profile("json")), 0);
}

static bool probes_at_exit;

/* Runs after the library's own destructor. */
static void probe_after_unload(void)
{
    if (probes_at_exit)
        make_one_call();
}

__attribute__((section(".fini_array.00100"), used)) static void (*last)(void) = probe_after_unload;

static void exit_probing(void)
{
    probes_at_exit = true;
    atexit(make_one_call);
    exit(0);
}

TEST(probes_work_in_exit_handlers_and_destructors)
{
    run_in_child(exit_probing);
    assert_int_equal(calls_in(path(profile("json"), "call")), 2);
}

enum { DESTRUCTOR_ROUNDS = 3, THREADS = 10 };
static pthread_key_t key;

static void probe_in_destructor(void *value)
{
    static _Thread_local int rounds;
    make_one_call();
    if (++rounds < DESTRUCTOR_ROUNDS)
        pthread_setspecific(key, value);
}

static void only_set_the_key(void)
{
    pthread_setspecific(key, &key);
}

static void exit_inside_a_section(void)
{
    only_set_the_key();
    PROF_start(exiting);
    pthread_exit(NULL);
}

TEST(probes_work_in_tls_destructors_even_as_a_threads_first)
{
    assert_int_equal(pthread_key_create(&key, probe_in_destructor), 0);
    for (int i = 0; i < THREADS; i++)
        run_in_thread(only_set_the_key);
    run_in_thread(exit_inside_a_section);
    const json *now = profile("json");
    assert_int_equal(calls_in(path(now, "call")), THREADS * DESTRUCTOR_ROUNDS);
    assert_int_equal(calls_in(path(now, "exiting/call")), DESTRUCTOR_ROUNDS);
    assert_int_equal(faults(now), EMULATED ? 0 : 1);
}

enum { FIBERS = 3, REQUESTS = 100 };

static struct fiber {
    ucontext_t context;
    char stack[128 * 1024];
} fibers[FIBERS], *running;
static ucontext_t scheduler;

static void yield(void)
{
    swapcontext(&running->context, &scheduler);
}

static void give_each_fiber_a_turn(void)
{
    for (running = fibers; running < fibers + FIBERS; running++)
        swapcontext(&scheduler, &running->context);
    work_for(1000);
}

static void make_fibers(void (*body)(void))
{
    skip_if(UNDER_TSAN); /* it must be told of each switch */
    use_injected_clock();
    for (running = fibers; running < fibers + FIBERS; running++) {
        getcontext(&running->context);
        running->context.uc_stack =
            (stack_t){.ss_sp = running->stack, .ss_size = sizeof running->stack};
        makecontext(&running->context, body, 0);
    }
}

static void serve_with_spans(void)
{
    for (;;) {
        prof_span request;
        prof_span_begin(&request, PROF_section(request));
        make_one_call();
        yield();
        prof_span_end(&request);
    }
}

TEST(fibers_that_move_between_threads_are_exact_with_spans)
{
    make_fibers(serve_with_spans);
    for (int turn = 0; turn <= REQUESTS; turn++) {
        if (turn % 2)
            run_in_thread(give_each_fiber_a_turn);
        else
            give_each_fiber_a_turn();
    }
    const json *now = profile("json");
    assert_int_equal(calls_in(span(now, "request")), FIBERS * REQUESTS);
    assert_int_equal(number(span(now, "request"), "total_ns"), FIBERS * REQUESTS * 1000);
    assert_int_equal(calls_in(path(now, "call")), FIBERS * (REQUESTS + 1));
    assert_int_equal(faults(now), 0);
}

static void yield_inside_sections(void)
{
    for (;;) {
        const char name = (char)('a' + (running - fibers));
        const prof_section own = prof_section_named(&name, 1);
        PROF_scope(request);
        prof_start(own);
        yield();
        prof_stop(own);
    }
}

TEST(fibers_that_yield_inside_sections_are_warned_of_in_flat_memory)
{
    make_fibers(yield_inside_sections);
    const int mark = prof_mark();
    size_t warm = 0;
    for (int turn = 0; turn < 100 * REQUESTS; turn++) {
        give_each_fiber_a_turn();
        warm = turn <= REQUESTS ? arena_used() : warm;
    }
    assert_int_equal(arena_used(), warm);
    prof_unwind(mark);
    make_one_call();
    assert_consistent(profile("json"));
    assert_int_equal(calls_in(path(profile("json"), "call")), 1);
    assert_contains(page("report"), "needs a span");
}

/* What gcc's C does on a goto past a scope, which clang and C++ refuse: it runs the cleanup on
 * whatever the variable's place held. */
#ifndef __clang__
__attribute__((noipa)) static void litter_the_stack(uint32_t value)
{
    volatile uint32_t words[256];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = value;
}

/* Optimised, the variable need have no place. */
__attribute__((noipa, optimize("O0"))) static void jump_past_a_scope(void)
{
    goto done;
    PROF_scope(skipped);
done:
    return;
}

TEST(goto_past_a_scope_closes_nothing_else)
{
    enum { JUMPS = 2000 };
    uint64_t seed = 1;
    use_injected_clock();
    PROF_start(outer);
    for (uint32_t i = 0; i < JUMPS; i++) {
        litter_the_stack(i % 2 ? i / 2 : (uint32_t)random_below(&seed, UINT32_MAX));
        jump_past_a_scope();
        work_for(1);
    }
    PROF_stop(outer);
    const json *now = profile("json");
    assert_int_equal(number(section(now, "outer"), "total_ns"), JUMPS);
    assert_int_equal(at(now, "sections")->count, 1);
    assert_int_equal(number(now, "faults.stray"), JUMPS);
}
#endif
