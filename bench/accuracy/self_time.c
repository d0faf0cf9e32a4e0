/* Self time against an unprobed run of the same code. Usage: self_time arithmetic|libc NS */
#include "profilers.h"
#include "row.h"
#include "work.h"

#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 301 };
#define ROUND_NS (1 * MS)

static work task;

VISIBLE uint64_t probed(uint64_t state)
{
    PROF_scope(work);
    return do_work(task, state);
}

VISIBLE uint64_t unprobed(uint64_t state)
{
    return do_work(task, state);
}

static double time_of_a_call(uint64_t (*function)(uint64_t), long calls)
{
    uint64_t state = 1;
    const double start = now_ns();
    for (long call = 0; call < calls; call++)
        state = function(state);
    return (now_ns() - start) / (double)calls;
}

int main(int argc, char **argv)
{
    require(argc == 3, "read the kind of work and its length");
    const double ns = strtod(argv[2], NULL), allowed = ns < 1 * US ? 10 : 3;
    const long calls = lround(ROUND_NS / ns);
    task = work_lasting(argv[1], ns);

    reading rounds[ROUNDS];
    prof_stats so_far = {0};
    for (size_t round = 0; round < ROUNDS; round++) {
        rounds[round].truth = time_of_a_call(unprobed, calls);
        time_of_a_call(probed, calls);
        rounds[round].shown = gain_of(PROF_section(work), &so_far).self_ns / (double)calls;
    }
    const reading self = median_round(rounds, ROUNDS);
    const gprof_figures gprof = gprof_of("probed");
    print_row((row){
        .workload = text("self time of about %s of %s", duration(ns), argv[1]),
        .truth = duration(self.truth),
        .prof = text("%s (%+.1f%%)", duration(self.shown), error_percent(self)),
        .gprof = duration(gprof.self_ns / gprof.calls),
        .target = text("within %.0f%%", allowed),
        .met = fabs(error_percent(self)) <= allowed,
    });
    return 0;
}
