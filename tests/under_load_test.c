/* Threads and forked workers make a known number of nested calls, on the real clock, while signals
 * interrupt them all the time. Every report on the way is consistent, and the last is exact. */
#include "support/client.h"
#include "support/counters.h"
#include "support/process.h"

#include <sys/mman.h>

enum {
    THREADS = 8,
    WORKERS = 4,
    WRITERS = THREADS + WORKERS,
    BATCHES = SANITIZED ? 5 : 20,
    BATCH = SANITIZED ? 1000 : 10000,
    REQUESTS = WRITERS * BATCHES * BATCH,
    ROWS = 3
};

static struct writer {
    _Atomic uint64_t requests, signals;
    atomic_bool done, released;
    int pages; /* a file of json pages, each followed by a zero and two counts */
    pthread_t thread;
    pid_t pid;
} __attribute__((aligned(64))) * writers;

static struct writer *_Atomic next_writer;
static _Thread_local struct writer *self;

static uint64_t requests_ended(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < WRITERS; i++)
        sum += writers[i].requests;
    return sum;
}

/* As in a host that owns its signal. The page is kept between two counts of the requests. */
static void dump_between_counts(int signo)
{
    const uint64_t before = requests_ended();
    const bool dumped = prof_dump(self->pages, "json") == 0;
    const uint64_t counts[] = {0, before, requests_ended()};
    if (!dumped || write(self->pages, counts, sizeof counts) != sizeof counts)
        _exit(signo);
    self->signals++;
}

static void serve_request(void)
{
    PROF_scope(request);
    PROF_start(parse);
    PROF_next(parse, lookup);
    for (int row = 0; row < ROWS; row++) {
        PROF_scope(row);
    }
    PROF_stop(lookup);
}

static const char *report_file_of(size_t writer)
{
    static const char *const files[WORKERS + 1] = {"first", "second", "third", "fourth", "parent"};
    return files[writer < WORKERS ? writer : WORKERS];
}

/* So soon after a stream of signals, the answer may come a little later. */
static void ask_for_last_report(const char *path)
{
    const size_t len = strlen(read_file(path));
    raise(SIGUSR1);
    WAIT_UNTIL(strlen(read_file(path)) > len);
    prof_shutdown();
}

static void be_writer(void)
{
    self = atomic_exchange(&next_writer, NULL);
    for (int batch = 0; batch < BATCHES; batch++) {
        const uint64_t signals_before = self->signals;
        for (int i = 0; i < BATCH; i++, self->requests++)
            serve_request();
        WAIT_UNTIL(self->signals > signals_before);
    }
    self->done = true;
    WAIT_UNTIL(self->released);
    if (self - writers < WORKERS)
        ask_for_last_report(report_file_of((size_t)(self - writers)));
}

static void start_writers(void)
{
    writers = shared_memory(WRITERS * sizeof *writers);
    for (size_t i = 0; i < WRITERS; i++) {
        writers[i].pages = memfd_create("pages", 0);
        next_writer = &writers[i];
        assert_int_equal(prof_dump_on_signal(SIGUSR1, report_file_of(i)), 0);
        if (i < WORKERS) {
            writers[i].pid = start_child(be_writer);
        } else {
            writers[i].thread = start_thread(be_writer);
            WAIT_UNTIL(!next_writer);
        }
    }
}

static void signal_writer(const struct writer *writer, int signo)
{
    assert_int_equal(writer->pid ? kill(writer->pid, signo) : pthread_kill(writer->thread, signo),
                     0);
}

/* A writer is signalled again as soon as it has moved. */
static void signal_and_scrape_until_done(void)
{
    uint64_t signalled_at[WRITERS] = {0};
    const char *earlier = page(METRICS_BY_NAME);
    for (size_t done = 0; done < WRITERS;) {
        done = 0;
        for (size_t i = 0; i < WRITERS; i++) {
            const uint64_t requests = writers[i].requests;
            done += writers[i].done;
            if (requests == signalled_at[i])
                continue;
            signalled_at[i] = requests;
            signal_writer(&writers[i], SIGUSR1);
            signal_writer(&writers[i], SIGUSR2);
        }
        const char *later = page(METRICS_BY_NAME);
        assert_no_counter_fell(earlier, later);
        free((void *)earlier);
        earlier = later;
    }
}

static void assert_calls_between(const json *now, uint64_t least, uint64_t most)
{
    assert_consistent(now);
    assert_in_range(calls_in(section(now, "request")), least, most);
    assert_in_range(calls_in(path(now, "request/parse")), least, most);
    assert_in_range(calls_in(path(now, "request/lookup")), least, most);
    assert_in_range(calls_in(path(now, "request/lookup/row")), ROWS * least, ROWS * most);
    assert_int_equal(faults(now) - number(now, "faults.backwards"), 0);
}

static void assert_pages_agree_with_counts(const struct writer *writer)
{
    lseek(writer->pages, 0, SEEK_SET);
    const char *text = read_to_end(writer->pages);
    assert_true(writer->signals >= BATCHES);
    for (uint64_t left = writer->signals; left > 0; left--) {
        uint64_t counts[3];
        memcpy(counts, text + strlen(text), sizeof counts);
        assert_calls_between(json_parse(text), counts[1], counts[2] + WRITERS);
        json_free_all();
        text += strlen(text) + sizeof counts;
    }
}

/* The requests in the table that `title` heads. */
static uint64_t requests_under(const char *title)
{
    const char *row = strstr(title, "\nrequest "), *end = strstr(title, "\n(unaccounted)");
    return row && row < end ? strtoull(row + strlen("\nrequest "), NULL, 10) : 0;
}

/* No total falls, and a process's intervals neither overlap nor leave gaps. */
static void assert_reports_add_up(const char *path)
{
    uint64_t in_intervals = 0, since_start = 0;
    const char *text = read_file(path);
    assert_int_equal(occurrences(text, "=== prof report"), occurrences(text, " since start\n"));
    for (bool first = true; (text = strstr(text + 1, " since ")) != NULL; first = false) {
        const uint64_t requests = requests_under(text);
        if (first || strncmp(text, " since start", strlen(" since start")) != 0) {
            in_intervals += requests;
            assert_true(in_intervals >= since_start);
        } else {
            since_start = requests;
            assert_true(since_start >= in_intervals);
        }
    }
    assert_int_equal(in_intervals, REQUESTS);
    assert_int_equal(since_start, REQUESTS);
}

TEST(reports_under_load_are_consistent_and_the_last_is_exact)
{
    enter_scratch_folder();
    handle_signal(SIGUSR2, dump_between_counts);
    start_writers();
    signal_and_scrape_until_done();
    for (size_t i = 0; i < WRITERS; i++) {
        writers[i].released = true;
        if (i < WORKERS)
            assert_child_succeeds(writers[i].pid);
        else
            join_thread(writers[i].thread);
        assert_pages_agree_with_counts(&writers[i]);
    }
    ask_for_last_report(report_file_of(WORKERS));
    for (size_t i = 0; i <= WORKERS; i++)
        assert_reports_add_up(report_file_of(i));
    assert_calls_between(profile("json"), REQUESTS, REQUESTS);
}
