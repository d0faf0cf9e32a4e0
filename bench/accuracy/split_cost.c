/* What PROF_CPU_TIME=1 costs a thread that is busy in sections of a given length. The setting is
 * fixed at load, so each side is timed against unprobed work in a process of its own.
 * Usage: split_cost NS */
#include "prof.h"
#include "row.h"
#include "work.h"

enum { PAIRS = 11, ROUNDS = 31 };
#define ROUND_NS (2 * MS)

INLINED double time_calls(work task, long calls, bool probed)
{
    uint64_t state = 1;
    const double start = now_ns();
    for (long call = 0; call < calls; call++) {
        if (probed)
            PROF_start(work);
        state = do_work(task, state);
        if (probed)
            PROF_stop(work);
    }
    return now_ns() - start;
}

static reading unprobed_and_probed(double ns)
{
    const work task = arithmetic_lasting(ns);
    const long calls = lround(ROUND_NS / ns);
    reading rounds[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        rounds[round].truth = time_calls(task, calls, false);
        rounds[round].shown = time_calls(task, calls, true);
    }
    return median_round(rounds, ROUNDS);
}

static double slowdown(const char *cpu_time, char **argv)
{
    setenv("PROF_CPU_TIME", cpu_time, 1);
    const reading took = measure_afresh(argv);
    return took.shown / took.truth;
}

int main(int argc, char **argv)
{
    require(argc == 2, "read the length of a section");
    const double ns = strtod(argv[1], NULL);
    if (measuring_afresh())
        return hand_back(unprobed_and_probed(ns));

    double costs[PAIRS];
    for (size_t pair = 0; pair < PAIRS; pair++)
        costs[pair] = 100 * (slowdown("1", argv) / slowdown("0", argv) - 1);
    const double cost = percentile(costs, PAIRS, 50);
    print_row((row){
        .workload = text("cost of the split, busy in %s sections", duration(ns)),
        .prof = text("%.2f%%", cost),
        .target = "1.5% or less",
        .met = cost <= 1.5,
    });
    return 0;
}
