/* Uses the whole API, and checks the figures that come out. It is both C99 and C++11, written to
 * the strictest host's rules, so that any warning is prof's. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "prof.h"

#include "expect.h"

#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 1000, THREADS = 4, CHILDREN = 3, DEPTH = 12 };

static char page_text[1 << 20];

static prof_stats stats_of(prof_section section)
{
    prof_stats stats;
    EXPECT(prof_read(section, &stats) == 0);
    return stats;
}

#define CALLS(name) stats_of(PROF_section(name)).calls

static int append(void *ctx, const char *data, size_t len)
{
    size_t *used = (size_t *)ctx;
    EXPECT(*used + len < sizeof page_text);
    memcpy(page_text + *used, data, len);
    page_text[ *used += len] = '\0';
    return 0;
}

static const char *page(const char *request)
{
    size_t used = 0;
    EXPECT(prof_render(request, append, &used) == 0 && used > 0);
    return page_text;
}

static const char *read_to_end(int fd)
{
    char part[4096];
    size_t used = 0;
    ssize_t len;
    while ((len = read(fd, part, sizeof part)) > 0)
        append(&used, part, (size_t)len);
    EXPECT(used > 0 && close(fd) == 0);
    return page_text;
}

static int handle(int request)
{
    PROF_scope(request);
    PROF_scope_sampled(sampled.scope, 8);
    const prof_section route = prof_section_named("GET /", 5);
    PROF_start(http.parse);
    prof_note("a note", 6);
    PROF_next(http.parse, EOF); /* a name is never expanded */
    if (request % 2) {
        PROF_stop_noted(EOF, "odd", PROF_TO_NUL);
        return 1;
    }
    PROF_stop(EOF);
    PROF_start_sampled(sampled.start, 8);
    PROF_stop(sampled.start);
    prof_start(route);
    if (request % 4)
        prof_stop(route);
    else
        prof_stop_noted(route, "/", 1);
    return 0;
}

static void every_probe_counts(void)
{
    for (int i = 0; i < ROUNDS; i++)
        handle(i);
    prof_enable(0);
    handle(0);
    prof_enable(1);
    EXPECT(CALLS(request) == ROUNDS && CALLS(http.parse) == ROUNDS);
    EXPECT(stats_of(prof_section_named("EOF", 3)).calls == ROUNDS);
    EXPECT(stats_of(prof_section_named("GET /", 5)).calls == ROUNDS / 2);
    EXPECT(CALLS(sampled.scope) == ROUNDS && CALLS(sampled.start) == ROUNDS / 2);
    EXPECT(stats_of(PROF_section(sampled.scope)).timed < ROUNDS / 2);
    EXPECT(stats_of(PROF_section(sampled.start)).timed < ROUNDS / 4);
}

static void spans_and_records_count(void)
{
    prof_span first, second;
    prof_stats recorded;
    prof_span_begin(&first, PROF_section(flight));
    prof_span_begin(&second, PROF_section(flight));
    prof_span_end(&first);
    prof_span_end_noted(&second, "late", 4);
    EXPECT(CALLS(flight) == 2);

    for (uint64_t us = 1; us <= 100; us++)
        prof_record(PROF_section(recorded), 1000 * us);
    recorded = stats_of(PROF_section(recorded));
    EXPECT(recorded.total_ns == 5050000 && recorded.min_ns == 1000 && recorded.max_ns == 100000);
    EXPECT(recorded.p50_ns >= 49500 && recorded.p50_ns <= 50500);
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Both bounds stretch with any delay, so load cannot fail it. */
static void the_clock_runs_in_nanoseconds(void)
{
    const uint64_t before_ns = now_ns();
    uint64_t total_ns;
    PROF_start(nap);
    EXPECT(usleep(20000) == 0);
    PROF_stop(nap);
    total_ns = stats_of(PROF_section(nap)).total_ns;
    EXPECT(total_ns > 20000000 / 2 && total_ns < 2 * (now_ns() - before_ns));
}

/* An optimiser inlines these into themselves, or turns them into loops. */
static inline uint64_t count_nodes(int depth)
{
    PROF_scope(tree);
    return depth ? 1 + count_nodes(depth - 1) + count_nodes(depth - 1) : 1;
}

static inline uint64_t count_links(int depth)
{
    uint64_t links = 1;
    PROF_start(chain);
    if (depth)
        links += count_links(depth - 1);
    PROF_stop(chain);
    return links;
}

static void recursion_counts_every_call(void)
{
    const uint64_t nodes = count_nodes(DEPTH), links = count_links(DEPTH);
    EXPECT(CALLS(tree) == nodes && CALLS(chain) == links);
}

static jmp_buf on_error;

static void unwinding_ends_what_longjmp_left(void)
{
    const int mark = prof_mark();
    if (setjmp(on_error) == 0) {
        PROF_start(jumped);
        longjmp(on_error, 1);
    }
    prof_unwind(mark);
    EXPECT(CALLS(jumped) == 1);
}

#ifdef __cplusplus
template <typename Error> static void fail_with(Error error)
{
    PROF_scope(thrown.through);
    [&] {
        PROF_scope(thrown.from);
        throw error;
    }();
}

static void exceptions_end_scopes()
{
    for (int i = 0; i < ROUNDS; i++) {
        try {
            fail_with(i);
        } catch (int) {
            PROF_scope(caught);
        }
    }
    EXPECT(CALLS(thrown.through) == ROUNDS && CALLS(thrown.from) == ROUNDS);
    EXPECT(CALLS(caught) == ROUNDS && !strstr(page("folded"), ";caught"));
}
#endif

static void *work(void *unused)
{
    prof_thread_name("a worker");
    for (int i = 0; i < ROUNDS; i++) {
        PROF_scope(work);
    }
    return unused;
}

static void threads_and_children_add_to_one_profile(void)
{
    pthread_t threads[THREADS];
    int status;
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_join(threads[i], NULL) == 0);
    for (int i = 0; i < CHILDREN; i++) {
        if (fork() == 0) {
            work(NULL);
            _exit(0);
        }
    }
    for (int i = 0; i < CHILDREN; i++)
        EXPECT(wait(&status) > 0 && status == 0);
    EXPECT(CALLS(work) == (THREADS + CHILDREN) * ROUNDS);
    EXPECT(strstr(page("threads"), "a worker"));
}

static void pages_reach_a_descriptor(void)
{
    int ends[2];
    prof_tick();
    EXPECT(pipe(ends) == 0);
    EXPECT(prof_dump(ends[1], "tree") == 0 && close(ends[1]) == 0);
    EXPECT(strstr(read_to_end(ends[0]), "http.parse"));
    EXPECT(prof_content_type("json") && !prof_content_type("no such page"));
}

static void a_signal_prints_the_report(void)
{
    char path[] = "/tmp/prof-report-XXXXXX";
    const int fd = mkstemp(path);
    EXPECT(prof_dump_on_signal(SIGUSR1, path) == 0 && raise(SIGUSR1) == 0 && unlink(path) == 0);
    EXPECT(strstr(read_to_end(fd), "http.parse"));
}

static void the_endpoint_answers(void)
{
    static const char request[] = "GET /cpu_profile HTTP/1.0\r\nHost: localhost\r\n\r\n";
    const int port = prof_serve("127.0.0.1:0", NULL), fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address;
    EXPECT(port > 0);
    memset(&address, 0, sizeof address);
    address.sin_family = AF_INET;
    address.sin_port = htons((uint16_t)port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    EXPECT(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    EXPECT(write(fd, request, strlen(request)) > 0);
    EXPECT(strstr(read_to_end(fd), "http.parse"));
    prof_shutdown();
}

static void nothing_was_taken_for_misuse(void)
{
    const char *json = page("json");
    EXPECT(strstr(json, "\"abandoned\":0,\"stray\":0,") && strstr(json, "\"dropped\":0"));
}

int main(void)
{
    every_probe_counts();
    spans_and_records_count();
    the_clock_runs_in_nanoseconds();
    recursion_counts_every_call();
    unwinding_ends_what_longjmp_left();
#ifdef __cplusplus
    exceptions_end_scopes();
#endif
    threads_and_children_add_to_one_profile();
    pages_reach_a_descriptor();
    a_signal_prints_the_report();
    the_endpoint_answers();
    nothing_was_taken_for_misuse();
    return 0;
}
