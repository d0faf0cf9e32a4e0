/* What reading costs: every page through every interface, on profiles of several shapes; and the
 * costs that come once. A profile cannot be emptied, so each shape is a run: pages SHAPE. */
#include "cases.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 15 };

static const struct shape {
    const char *name;
    int threads, sections, depth; /* the sections form chains of this depth */
    uint64_t shortest_ns;
    unsigned octaves;
    int calls;
} shapes[] = {
    {"base", 16, 100, 4, 1000, 10, 3000},          {"10x-paths", 16, 1000, 4, 1000, 10, 3000},
    {"10x-threads", 160, 100, 4, 1000, 10, 3000},  {"small", 1, 10, 2, 1000, 10, 3000},
    {"wide", 1, 4000, 1, 1000, 10, 3000},          {"deep", 4, 250, 250, 1000, 10, 3000},
    {"1000-threads", 1000, 10, 2, 1000, 10, 3000}, {"ns-to-s", 16, 100, 4, 32, 26, 3000},
};

static const struct shape *shape;
static prof_section sections[4000];
static pthread_barrier_t all_done;
static int port, null_fd;
static size_t page_bytes;

/* Backdating gives each call a duration without spending it. The counter is taken to be 2.5 GHz. */
static void *fill(void *unique)
{
    uint64_t seed = (uintptr_t)unique;
    for (int first = 0; first < shape->sections; first += shape->depth) {
        for (int call = 0; call < shape->calls; call++) {
            for (int level = 0; level < shape->depth; level++)
                prof_start(sections[first + level]);
            for (int level = shape->depth; level-- > 0;) {
                backdate_innermost(log_uniform(&seed, shape->shortest_ns, shape->octaves) * 5 / 2);
                prof_stop(sections[first + level]);
            }
        }
    }
    pthread_barrier_wait(&all_done);
    return NULL;
}

static void fill_profile(void)
{
    static pthread_t threads[1000];
    char name[32];
    for (int i = 0; i < shape->sections; i++)
        sections[i] =
            prof_section_named(name, (size_t)snprintf(name, sizeof name, "server.part%d", i));
    pthread_barrier_init(&all_done, NULL, (unsigned)shape->threads);
    for (int i = 0; i < shape->threads; i++)
        if (pthread_create(&threads[i], NULL, fill, &sections[i]) != 0)
            abort();
    for (int i = 0; i < shape->threads; i++)
        pthread_join(threads[i], NULL);
}

static int count_bytes(void *ctx, const char *data, size_t len)
{
    (void)ctx, (void)data;
    page_bytes += len;
    return 0;
}

static void by_callback(const char *request)
{
    page_bytes = 0;
    if (prof_render(request, count_bytes, NULL) != 0)
        abort();
}

static void by_descriptor(const char *request)
{
    if (prof_dump(null_fd, request) != 0)
        abort();
}

static void by_signal(const char *request)
{
    (void)request;
    raise(SIGUSR1);
}

static void by_http(const char *request)
{
    static char buffer[1 << 18];
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        abort();
    dprintf(fd, "GET /%s HTTP/1.0\r\n\r\n", request);
    while (read(fd, buffer, sizeof buffer) > 0)
        continue;
    close(fd);
}

static void read_one_section(const char *unused)
{
    prof_stats stats;
    (void)unused;
    if (prof_read(sections[1], &stats) != 0)
        abort();
}

static void fork_and_wait(const char *unused)
{
    (void)unused;
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
}

static double median_ms(void (*run)(const char *), const char *request)
{
    double ms[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t start = now_ns();
        run(request);
        ms[round] = (double)(now_ns() - start) / 1e6;
    }
    return median(ms, ROUNDS);
}

/* The memory that a page touches, counted in page faults. */
static long touched_kb(const char *request)
{
    struct rusage before, after;
    drop_spare_scratch();
    getrusage(RUSAGE_SELF, &before);
    by_callback(request);
    getrusage(RUSAGE_SELF, &after);
    return (after.ru_minflt - before.ru_minflt) * (sysconf(_SC_PAGESIZE) / 1024);
}

static void time_pages(void)
{
    static const char *const pages[] = {"cpu_profile",
                                        "report",
                                        "tree",
                                        "histogram?section=server.part1",
                                        "threads",
                                        "active",
                                        "slow",
                                        "trace",
                                        "json",
                                        "metrics",
                                        "pprof",
                                        "folded",
                                        "cpu_profile?last=1s"};
    printf("%-32s %9s %9s %9s %10s %10s\n", "page", "callback", "fd", "http", "output KB",
           "memory KB");
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        const double callback_ms = median_ms(by_callback, pages[i]);
        const double fd_ms = median_ms(by_descriptor, pages[i]);
        const double http_ms = median_ms(by_http, pages[i]);
        const long memory_kb = touched_kb(pages[i]);
        printf("%-32s %9.3f %9.3f %9.3f %10zu %10ld\n", pages[i], callback_ms, fd_ms, http_ms,
               page_bytes / 1024, memory_kb);
    }
    printf("%-32s %9.3f\n", "report, by signal", median_ms(by_signal, NULL));
    printf("%-32s %9.3f\n", "prof_read", median_ms(read_one_section, NULL));
}

static void *time_first_probe(void *ms)
{
    const uint64_t start = now_ns();
    prof_start(sections[0]);
    prof_stop(sections[0]);
    *(double *)ms = (double)(now_ns() - start) / 1e6;
    return NULL;
}

static void first_call_of_a_path(const char *unused)
{
    static int made;
    (void)unused;
    PROF_scope(outer);
    prof_start(sections[made % shape->sections]);
    PROF_start(leaf);
    PROF_stop(leaf);
    prof_stop(sections[made++ % shape->sections]);
}

static void time_firsts(void)
{
    double ms[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, time_first_probe, &ms[round]) != 0)
            abort();
        pthread_join(thread, NULL);
    }
    printf("%-32s %9.4f\n", "a new thread's first section", median(ms, ROUNDS));
    printf("%-32s %9.4f\n", "a path's first call", median_ms(first_call_of_a_path, NULL) / 2);
    printf("%-32s %9.4f\n", "fork, no section open", median_ms(fork_and_wait, NULL));
    PROF_scope(forking);
    printf("%-32s %9.4f\n", "fork, in a section", median_ms(fork_and_wait, NULL));
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (argc == 2 && strcmp(argv[1], shapes[i].name) == 0)
            shape = &shapes[i];
    if (!shape) {
        fprintf(stderr, "usage: pages SHAPE; pages.c lists the shapes\n");
        return 2;
    }
    const size_t empty = arena_used();
    fill_profile();
    printf("\n%s: %d paths x %d threads, %.0f bytes for each, slow logs included; times in ms\n",
           shape->name, shape->sections, shape->threads,
           (double)(arena_used() - empty) / shape->sections / shape->threads);
    null_fd = open("/dev/null", O_WRONLY);
    port = prof_serve("127.0.0.1:0", NULL);
    if (null_fd < 0 || port < 0 || prof_dump_on_signal(SIGUSR1, "/dev/null") != 0)
        abort();
    usleep(600000); /* for some history */
    time_pages();
    time_firsts();
    return 0;
}
