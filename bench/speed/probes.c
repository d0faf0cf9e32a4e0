/* What each probe costs. Every round times each case right beside its yardstick, and a figure is
 * the median of the rounds' ratios. An argument picks the rows whose names contain it. */
#include "cases.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 61, CALLS = 20000 };

typedef void (*loop)(long count);

typedef struct comparison {
    const char *name;
    loop run, yardstick;
    const char *yardstick_name;
    double at_most; /* 0 for no target */
    loop baseline;  /* taken off both */
    void *(*beside)(void *);
} comparison;

static bool beside_goes_on;

static void *another_prober(void *unused)
{
    while (__atomic_load_n(&beside_goes_on, __ATOMIC_RELAXED))
        flat(1000);
    return unused;
}

static int discard(void *ctx, const char *data, size_t len)
{
    (void)ctx, (void)data, (void)len;
    return 0;
}

static void *reader(void *pause_us)
{
    while (__atomic_load_n(&beside_goes_on, __ATOMIC_RELAXED)) {
        prof_render("cpu_profile", discard, NULL);
        if (pause_us)
            usleep(*(useconds_t *)pause_us);
    }
    return NULL;
}

static void *reader_at_100_hz(void *unused)
{
    useconds_t pause_us = 10000;
    (void)unused;
    return reader(&pause_us);
}

#define FLOOR floor_pair, "floor"

/* The readers come first, while the profile is small and they meet the probe's own lines most. */
static const comparison ordered[] = {
    {"flat", flat, FLOOR, 1.10, NULL, NULL},
    {"while read 100 times a second", flat, FLOOR, 1.15, NULL, reader_at_100_hz},
    {"while read all the time", flat, FLOOR, 0, NULL, reader},
    {"nested 8 deep", nested, FLOOR, 1.10, NULL, NULL},
    {"by scope", by_scope, FLOOR, 1.10, NULL, NULL},
    {"by handle", by_handle, FLOOR, 1.10, NULL, NULL},
    {"from a shared object", in_shared_object, FLOOR, 1.10, NULL, NULL},
    {"on 2 threads at once", flat, FLOOR, 1.10, NULL, another_prober},
    {"recursive, 8 deep", recursive, FLOOR, 0, NULL, NULL},
    {"added around real work", work_in_section, work_in_floor, "floor", 1.15, work_alone, NULL},
    {"PROF_next", chained, FLOOR, 0.58, NULL, NULL},
    {"sampled, 1 in 64", sampled, FLOOR, 0.15, NULL, NULL},
    {"switched off", switched_off, FLOOR, 0.03, NULL, NULL},
    {"span", spans, FLOOR, 1.10, NULL, NULL},
    {"prof_section_named", names, FLOOR, 0.25, NULL, NULL},
    {"prof_note, 40 bytes", notes, FLOOR, 0.20, NULL, NULL},
    {"with a noted stop", noted_stops, FLOOR, 0, NULL, NULL},
    {"with a noted stop, inside another", inner_noted_stops, FLOOR, 0, NULL, NULL},
    {"prof_mark and prof_unwind", marks, FLOOR, 0, NULL, NULL},
    {"each call the slowest yet", rising_sections, FLOOR, 2, NULL, NULL},
    {"each span the slowest yet", rising_spans, FLOOR, 2, NULL, NULL},
#ifdef HAVE_PEER
    {"prof_record", records, peer_record, "hdr_record_value", 1, NULL, NULL},
    {"flat, against the peer", flat, peer_section, "peer", 1 / 1.4, NULL, NULL},
    {"chained, against the peer", chained, peer_section, "peer", 1 / 2.7, NULL, NULL},
    {"sampled, against the peer", sampled, peer_section, "peer", 1 / 10.0, NULL, NULL},
#endif
    {"among 500 sections", among_500, FLOOR, 1.10, NULL, NULL},
    {"among 3,600 sections", among_3600, FLOOR, 0, NULL, NULL},
};

static const comparison unordered[] = {
    {"unordered", flat, bare_pair, "bare reads", 1.05, NULL, NULL},
#ifdef HAVE_PEER
    {"unordered, against the peer", flat, peer_section, "peer", 1 / 2.3, NULL, NULL},
#endif
};

static double ns_a_call(loop run)
{
    if (!run)
        return 0;
    const uint64_t start = now_ns();
    run(CALLS);
    return (double)(now_ns() - start) / CALLS;
}

static void compare(const comparison *row)
{
    double own[ROUNDS], other[ROUNDS], ratios[ROUNDS];
    pthread_t thread;
    beside_goes_on = true;
    if (row->beside && pthread_create(&thread, NULL, row->beside, NULL) != 0)
        abort();
    row->run(20L * CALLS);
    for (int round = 0; round < ROUNDS; round++) {
        const double baseline = ns_a_call(row->baseline);
        other[round] = ns_a_call(row->yardstick) - baseline;
        own[round] = ns_a_call(row->run) - baseline;
        ratios[round] = own[round] / other[round];
    }
    __atomic_store_n(&beside_goes_on, false, __ATOMIC_RELAXED);
    if (row->beside)
        pthread_join(thread, NULL);

    const double ratio = median(ratios, ROUNDS);
    printf("%-31s %7.1f %8.3f x %-16s %6.1f", row->name, median(own, ROUNDS), ratio,
           row->yardstick_name, median(other, ROUNDS));
    if (row->at_most)
        printf(" %7.2f  %s", row->at_most, verdict(ratio, row->at_most));
    printf("\n");
}

static void three_reads(long count)
{
    floor_pair(count);
    READ(FENCE);
}

/* Each section is timed alone, so its tail includes the machine's interrupts. Those are the same
 * for three fenced reads, which take no less time; what is left over is the probe's own. */
static void compare_tails(void)
{
    enum { SAMPLES = 5000000, MICROSECOND = 1000 };
    static const loop runs[] = {flat, three_reads};
    long over[] = {0, 0};
    for (long i = 0; i < 2L * SAMPLES; i++) {
        const uint64_t start = now_ns();
        runs[i % 2](1);
        over[i % 2] += now_ns() - start > MICROSECOND;
    }
    const double per_million = 1e6 / SAMPLES;
    printf("in a million sections, %.0f take over 1 us; of three fenced reads, %.0f; 100 more "
           "allowed: %s\n",
           (double)over[0] * per_million, (double)over[1] * per_million,
           verdict((double)(over[0] - over[1]) * per_million, 100));
}

int main(int argc, char **argv)
{
    const char *clock = getenv("PROF_CLOCK"), *wanted = argc > 1 ? argv[1] : "";
    const bool is_unordered = clock && strcmp(clock, "unordered") == 0;
    const comparison *rows = is_unordered ? unordered : ordered;
    prepare_cases();
#ifdef HAVE_PEER
    prepare_peer();
#endif
    if (!is_unordered)
        printf("%-31s %7s %8s   %-16s %6s %7s\n", "case", "ns", "ratio", "to", "ns", "target");
    for (size_t i = 0; i < (is_unordered ? COUNT_OF(unordered) : COUNT_OF(ordered)); i++)
        if (strstr(rows[i].name, wanted))
            compare(&rows[i]);
    if (!is_unordered && strstr("tail", wanted))
        compare_tails();
    return 0;
}
