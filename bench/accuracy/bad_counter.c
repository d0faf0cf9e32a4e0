/* "The routine took -323 s": threads that change cores, and counters that cannot be trusted.
 * The variable FAULT picks the case, as the library reads the counter before main begins. */
#define _GNU_SOURCE

#include <stdint.h>

static uint64_t faulty_ticks(uint64_t real);

#define PROF_SEAM_READING(reading) prof_reading_of(faulty_ticks(prof_ticks_of(reading)))
#define PROF_SEAM_NS(clock, ns) (ns)
#include "prof_impl.h"

#include "measure.h"
#include "profilers.h"
#include "row.h"

#include <math.h>
#include <sched.h>

enum { THREADS = 2, CALLS = 100 };

/* `jump_ns` and `speedup` strike inside the middle call; `always_faster` holds from the start. */
static const struct fault {
    const char *name, *workload;
    double core_offset_ns, jump_ns, speedup, always_faster;
} faults[] = {
    {"none", "2 threads change cores in every call", .jump_ns = 0},
    {"far", "... one core is 323 s behind", .core_offset_ns = -323e9},
    {"near", "... one core is 50 us behind", .core_offset_ns = -50 * US},
    {"ahead", "... the counter jumps 1 h ahead", .jump_ns = 3600e9},
    {"back", "... the counter jumps 323 s back", .jump_ns = -323e9},
    {"slower", "... its rate halves", .speedup = -0.5},
    {"faster", "... its rate rises 2%", .speedup = 0.02},
    {"misstated", "... it runs at 1.5 times its stated rate", .always_faster = 0.5},
};

static cpu_set_t cores;
static int first_core;
static _Atomic uint64_t struck_at_ticks;

static const struct fault *chosen_fault(void)
{
    static const struct fault *chosen;
    const char *name = chosen ? NULL : getenv("FAULT");
    for (size_t i = 0; name && i < sizeof faults / sizeof *faults; i++)
        if (strcmp(faults[i].name, name) == 0)
            chosen = &faults[i];
    require(chosen != NULL, "find the case that FAULT names");
    return chosen;
}

static uint64_t faulty_ticks(uint64_t real)
{
    static uint64_t first_ticks;
    const struct fault *fault = chosen_fault();
    const uint64_t struck = struck_at_ticks;
    const double ticks_per_ns = (double)prof_clock.hz / 1e9;
    if (!first_ticks)
        first_ticks = real;

    double error = fault->always_faster * (double)(real - first_ticks);
    if (CPU_COUNT(&cores) && sched_getcpu() != first_core)
        error += fault->core_offset_ns * ticks_per_ns;
    if (struck && real > struck)
        error += fault->jump_ns * ticks_per_ns + fault->speedup * (double)(real - struck);
    /* The head start keeps a counter that was reset a moment ago from going below zero. */
    return (UINT64_C(1) << 50) + real + (uint64_t)(int64_t)error;
}

static int core_after(int core)
{
    do
        core = (core + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(core, &cores));
    return core;
}

static void change_core(void)
{
    cpu_set_t next;
    CPU_ZERO(&next);
    CPU_SET(core_after(sched_getcpu()), &next);
    require(sched_setaffinity(0, sizeof next, &next) == 0, "change cores");
}

static void *make_calls(void *durations)
{
    for (int call = 0; call < CALLS; call++) {
        PROF_start(routine);
        const double start = now_ns();
        change_core();
        if (call == CALLS / 2 && !struck_at_ticks)
            struck_at_ticks = prof_ticks_of(prof_counter_read());
        sleep_ns(1 * MS);
        ((double *)durations)[call] = now_ns() - start;
        PROF_stop(routine);
    }
    return NULL;
}

int main(void)
{
    static double durations[THREADS * CALLS];
    pthread_t threads[THREADS];
    require(sched_getaffinity(0, sizeof cores, &cores) == 0, "list the cores");
    first_core = core_after(CPU_SETSIZE - 1);
    for (size_t i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, make_calls, &durations[i * CALLS]) == 0,
                "start a thread");
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    const reading p50 = {percentile(durations, THREADS * CALLS, 50), tree_cell("routine", "p50")};
    const reading max = {percentile(durations, THREADS * CALLS, 100), tree_cell("routine", "max")};
    const bool right = fabs(error_percent(p50)) <= 2 && fabs(error_percent(max)) <= 10;
    const bool warned = tree_says("warning: clock") || tree_says("warning: backwards");
    const struct fault *fault = chosen_fault();
    const bool sound = !fault->core_offset_ns && !fault->jump_ns && !fault->speedup;
    const char *target = sound ? "right, no warning" : "right, or a warning";
    print_row((row){
        .workload = fault->workload,
        .truth = text("p50 %s, max %s", duration(p50.truth), duration(max.truth)),
        .prof = text("%s, %s%s", duration(p50.shown), duration(max.shown), warned ? ", warns" : ""),
        .target = CPU_COUNT(&cores) > 1 ? target : NULL,
        .met = sound ? right && !warned : right || warned,
    });
    return 0;
}
