/* Writers come, go and are killed, while this process reads every page in every way. Each actor is
 * a process with one thread, so that ThreadSanitizer lets it fork or start threads. */
#include "ledger.h"

/* Eight writers are alive at most. One that looks for a shard can just miss one that comes free. */
enum { THREADS_AT_ONCE = 4, MOST_SHARDS = 16 };

static unsigned hazards_in_play;
static pid_t thread_host, process_host;
static int port;

static struct {
    atomic_bool stopping;
    _Atomic uint64_t seed, threads, processes, kills, flips, signals;
} * scene;

static void serve_some(writer kind)
{
    for (uint64_t left = draw_below(draw_below(8) ? 20 : 2000); left > 0; left--)
        serve_request(kind);
}

static void be_short_thread(void)
{
    use_seed(scene->seed + scene->threads++);
    prof_thread_name("short");
    serve_some(SHORT_THREAD);
}

static void churn_threads(void)
{
    pthread_t threads[THREADS_AT_ONCE];
    while (!scene->stopping) {
        const size_t count = 1 + draw_below(THREADS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            threads[i] = start_thread(be_short_thread);
        for (size_t i = 0; i < count; i++)
            join_thread(threads[i]);
    }
}

static void be_short_process(void)
{
    serve_some(SHORT_PROCESS);
}

static void churn_processes(void)
{
    for (; !scene->stopping; scene->processes++) {
        PROF_scope(spawn);
        assert_child_succeeds(start_actor(be_short_process));
    }
}

static void be_victim(void)
{
    for (;;)
        serve_request(VICTIM);
}

static void kill_victims(void)
{
    while (!scene->stopping && hazards_in_play & KILLS) {
        const pid_t victim = start_actor(be_victim);
        usleep((useconds_t)draw_below(2000));
        if (draw_below(4) == 0) { /* some die in a report */
            kill(victim, SIGUSR1);
            usleep((useconds_t)draw_below(200));
        }
        scene->kills++;
        kill_child(victim);
    }
}

static void operate(void)
{
    for (; !scene->stopping; scene->signals++) {
        usleep((useconds_t)draw_below(10000));
        kill(draw_below(2) ? thread_host : process_host, SIGUSR1);
        if (hazards_in_play & FLIPS) {
            flip_switch(false);
            usleep((useconds_t)draw_below(500));
            flip_switch(true);
            scene->flips++;
        }
    }
}

static char *read_somehow(const char *request)
{
    const uint64_t way = draw_below(3);
    return way == 0   ? (char *)page(request)
           : way == 1 ? dumped_by(prof_dump, request)
                      : scrape(port, request);
}

/* Returns whether calls have been dropped. */
static bool check_figures(void)
{
    const request_counts due = requests_due();
    char *text = read_somehow("json");
    const json *now = json_parse(text);
    assert_consistent(now);
    assert_agrees_with_ledger(now, due);
    assert_int_equal(number(now, "faults.stray"), 0);
    assert_in_range(number(now, "faults.abandoned"), 0, scene->kills * REQUEST_DEPTH);
    assert_in_range(at(now, "threads")->count, 1, MOST_SHARDS);
    const bool dropped = number(now, "faults.dropped") > 0;
    assert_true(!dropped || hazards_in_play & FULL_ARENA);
    json_free_all();
    free(text);
    return dropped;
}

static void check_counters(void)
{
    static char *earlier;
    char *later = read_somehow(METRICS_BY_NAME);
    assert_no_counter_fell(earlier ? earlier : "", later);
    free(earlier);
    earlier = later;
}

static void check_page(const char *request)
{
    char *text = read_somehow(request);
    if (strcmp(prof_content_type(request), "application/json") == 0) {
        const json *parsed = json_parse(text);
        if (strncmp(request, "json", strlen("json")) == 0)
            assert_consistent(parsed);
        json_free_all();
    }
    free(text);
}

static bool all_has_happened(uint64_t reads, bool dropped)
{
    return reads >= page_count() && scene->threads && scene->processes && scene->signals &&
           (scene->kills || !(hazards_in_play & KILLS)) &&
           (dropped || !(hazards_in_play & FULL_ARENA));
}

void churn(unsigned hazards)
{
    hazards_in_play = hazards;
    scene = shared_memory(sizeof *scene);
    scene->seed = draw_seed();
    ledger_open(hazards & FULL_ARENA);
    assert_int_equal(prof_dump_on_signal(SIGUSR1, "/dev/null"), 0);
    thread_host = start_actor(churn_threads);
    process_host = start_actor(churn_processes);
    const pid_t killer = start_actor(kill_victims), signaller = start_actor(operate);
    port = prof_serve("127.0.0.1:0", NULL);
    assert_true(port > 0);

    uint64_t reads = 0;
    for (bool dropped = false; !time_is_up() || !all_has_happened(reads, dropped); reads++) {
        dropped = check_figures();
        check_counters();
        check_page(random_request(reads % page_count()));
    }
    scene->stopping = true;
    assert_child_succeeds(signaller); /* first: a pid is not free while it may be signalled */
    assert_child_succeeds(killer);
    assert_child_succeeds(process_host);
    assert_child_succeeds(thread_host);
    check_figures();
    check_counters();

    const request_counts due = requests_due();
    printf("%lu requests, %lu threads, %lu processes, %lu kills, %lu flips, %lu pages\n",
           due.of[SHORT_THREAD] + due.of[SHORT_PROCESS] + due.of[VICTIM], scene->threads,
           scene->processes, scene->kills, scene->flips, 3 * reads);
}
