/* "A sampler beats in step with a loop": a section, timed 1 in 64, that is 10 times slower on every
 * PERIODth call. The truth is the same loop unprobed, run in between.
 * Usage: sampling arithmetic|libc PERIOD */
#include "profilers.h"
#include "row.h"
#include "work.h"

#include <math.h>
#include <stdlib.h>

/* A trial is 2 million probed calls. One slice in 4 is also run unprobed. */
enum { TRIALS = 3, SLICES = 100, CALLS = 20000, UNPROBED_EVERY = 4 };
#define USUAL_NS 100

static long period;
static work usual;

INLINED double time_slice(long *until_slow, bool probed)
{
    uint64_t state = 1;
    const double start = now_ns();
    for (int call = 0; call < CALLS; call++) {
        const bool slow = --*until_slow == 0;
        if (slow)
            *until_slow = period;
        if (probed)
            PROF_start_sampled(work, 64);
        state = do_work(times(slow ? 10 : 1, usual), state);
        if (probed)
            PROF_stop(work);
    }
    return now_ns() - start;
}

static reading trial(void)
{
    static prof_stats so_far;
    long probed_phase = period, unprobed_phase = period;
    double truth = 0;
    for (int slice = 0; slice < SLICES; slice++) {
        time_slice(&probed_phase, true);
        if (slice % UNPROBED_EVERY == 0)
            truth += UNPROBED_EVERY * time_slice(&unprobed_phase, false);
    }
    const gain gained = gain_of(PROF_section(work), &so_far);
    require(gained.calls == SLICES * CALLS, "count every sampled call");
    return (reading){truth, gained.total_ns};
}

int main(int argc, char **argv)
{
    period = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    require(period > 0, "read the kind of work and the period");
    usual = work_lasting(argv[1], USUAL_NS);

    reading trials[TRIALS];
    for (size_t i = 0; i < TRIALS; i++)
        trials[i] = trial();
    const reading total = median_round(trials, TRIALS);
    print_row((row){
        .workload = text("total of %d ns of %s, slow 1 in %ld", USUAL_NS, argv[1], period),
        .truth = duration(total.truth),
        .prof = text("%s (%+.1f%%)", duration(total.shown), error_percent(total)),
        .target = "within 5%",
        .met = fabs(error_percent(total)) <= 5,
    });
    return 0;
}
