/* endpoint scrape        how long /metrics takes just after 200 bad clients have attached
 * endpoint cpu THREADS   the share of a core that the endpoint's thread takes
 *
 * It serves on loopback, and is its own client. */
#include "prof_impl.h"

#include <err.h>
#include <stdio.h>
#include <sys/resource.h>

enum { MOST_THREADS = 16, BAD_CLIENTS = 200, ROUNDS = 5 };

#define GET(target) "GET " target " HTTP/1.0\r\n\r\n"

static size_t path_count;
static pthread_barrier_t all_have_worked;
static int port;

/* Ten paths to a tree, with calls of 0.1 to 25 us. */
static void work_on_every_path(unsigned *seed)
{
    for (size_t path = 0; path < path_count; path++) {
        char name[32];
        const int mark = prof_mark();
        const int len = snprintf(name, sizeof name, "section.%zu", path);
        prof_start(prof_section_named(name, (size_t)len));
        const uint64_t ns = (uint64_t)(100 + rand_r(seed) % 100) << rand_r(seed) % 8;
        for (const uint64_t end = prof_steady_ns() + ns; prof_steady_ns() < end;)
            continue;
        if (path % 10)
            prof_unwind(path % 10 == 9 ? 0 : mark);
    }
}

/* Threads end together, as one that started later would adopt another's shard. */
static void *fill_shard(void *seed)
{
    for (int round = 0; round < 200; round++)
        work_on_every_path(seed);
    pthread_barrier_wait(&all_have_worked);
    return NULL;
}

static void fill_profile(size_t paths, unsigned thread_count)
{
    pthread_t threads[MOST_THREADS];
    unsigned seeds[MOST_THREADS];
    path_count = paths;
    pthread_barrier_init(&all_have_worked, NULL, thread_count);
    for (unsigned i = 0; i < thread_count; i++) {
        seeds[i] = i;
        if (pthread_create(&threads[i], NULL, fill_shard, &seeds[i]) != 0)
            errx(1, "pthread_create");
    }
    for (unsigned i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

static void serve(void)
{
    if ((port = prof_serve("127.0.0.1:0", NULL)) < 0)
        err(1, "prof_serve");
}

static int dial(int client, const char *text)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (connect(client, (const void *)&address, sizeof address) != 0 ||
        send(client, text, strlen(text), MSG_NOSIGNAL) < 0)
        err(1, "client");
    return client;
}

static int new_socket(void)
{
    return socket(AF_INET, SOCK_STREAM, 0);
}

static double scrape_ms(void)
{
    static char answer[8 << 20];
    const uint64_t before = prof_steady_ns();
    const int client = dial(new_socket(), GET("/metrics"));
    if (recv(client, answer, sizeof answer, MSG_WAITALL) < 1000 || !strstr(answer, " 200 OK\r\n"))
        errx(1, "the scrape failed: %.200s", answer);
    close(client);
    return (double)(prof_steady_ns() - before) / 1e6;
}

static char oversized[20000];

static const struct bad_kind {
    const char *name, *sends;
    bool vanishes;
} bad_kinds[] = {
    {"idle", "", false},
    {"slow to ask", "GET /metrics HTTP/1.1\r\nHo", false},
    {"never reading", GET("/json"), false},
    {"vanished", GET("/json"), true},
    {"oversized", oversized, false},
    {"watching", GET("/json?seconds=3600"), false},
    {"watching briefly", GET("/json?seconds=0.001"), false},
};

static double scrape_ms_among(const struct bad_kind *kinds, size_t kind_count)
{
    int clients[BAD_CLIENTS];
    size_t count = 0;
    serve();
    for (size_t i = 0; kind_count && i < BAD_CLIENTS; i++) {
        clients[count++] = dial(new_socket(), kinds[i % kind_count].sends);
        if (kinds[i % kind_count].vanishes)
            close(clients[--count]);
    }
    const double ms = scrape_ms();
    prof_shutdown();
    while (count)
        close(clients[--count]);
    return ms;
}

static void print_scrapes(const char *name, const struct bad_kind *kinds, size_t kind_count)
{
    double best = 1e9, worst = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const double ms = scrape_ms_among(kinds, kind_count);
        best = ms < best ? ms : best;
        worst = ms > worst ? ms : worst;
    }
    printf("  %-20s %8.1f %8.1f\n", name, best, worst);
}

static void measure_scrapes(void)
{
    memset(oversized, 'x', sizeof oversized - 1);
    fill_profile(100, MOST_THREADS);
    printf("A scrape of 100 paths x 16 threads among %d clients: best and worst of %d, in ms "
           "(target 1000)\n",
           BAD_CLIENTS, ROUNDS);
    print_scrapes("(none)", NULL, 0);
    for (size_t i = 0; i < PROF_COUNT_OF(bad_kinds); i++)
        print_scrapes(bad_kinds[i].name, &bad_kinds[i], 1);
    print_scrapes("mixed", bad_kinds, PROF_COUNT_OF(bad_kinds));
}

/* Meanwhile this thread keeps every path busy. */
static void print_cpu_share(const char *name, uint64_t span_ns)
{
    clockid_t clock;
    unsigned seed = 1;
    pthread_getcpuclockid(prof_running_endpoint->thread, &clock);
    const uint64_t cpu_before = prof_kernel_ns(clock), before = prof_steady_ns();
    while (prof_steady_ns() - before < span_ns)
        work_on_every_path(&seed);
    printf("  %-20s %8.3f%%\n", name,
           100.0 * (double)(prof_kernel_ns(clock) - cpu_before) / (double)span_ns);
}

static void measure_cpu(unsigned thread_count)
{
    fill_profile(200, thread_count);
    printf("The endpoint's share of a core, ticking 200 paths x %u threads (target 0.2%%)\n",
           thread_count);
    serve();
    sleep(1); /* the first two ticks set the pace */
    print_cpu_share("no clients", 10 * PROF_SECOND);

    const int waiting = new_socket();
    const struct rlimit only_the_listener = {1, 1};
    if (setrlimit(RLIMIT_NOFILE, &only_the_listener) != 0)
        err(1, "setrlimit");
    dial(waiting, GET("/metrics"));
    print_cpu_share("out of descriptors", 10 * PROF_SECOND);

    prof_shutdown();
    prof_history_slot *const *ticks = prof_history.newest_first;
    printf("  %-20s %8.2f s\n", "between ticks",
           (double)(ticks[0]->taken_ns - ticks[1]->taken_ns) / 1e9);
}

int main(int argc, char **argv)
{
    const int thread_count = argc == 3 && !strcmp(argv[1], "cpu") ? atoi(argv[2]) : 0;
    if (argc == 2 && !strcmp(argv[1], "scrape"))
        measure_scrapes();
    else if (thread_count > 0 && thread_count <= MOST_THREADS)
        measure_cpu((unsigned)thread_count);
    else
        errx(2, "usage: endpoint scrape | endpoint cpu 1..%d", MOST_THREADS);
    return 0;
}
