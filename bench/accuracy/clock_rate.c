/* A 100 ms section against CLOCK_MONOTONIC. Each load measures the counter's rate anew, so this
 * gives the worst of several. */
#include "measure.h"
#include "profilers.h"
#include "row.h"

#include <math.h>

enum { LOADS = 9 };

static reading time_section(double ns)
{
    static prof_stats so_far;
    PROF_start(section);
    const double start = now_ns();
    while (now_ns() - start < ns)
        continue;
    const double took = now_ns() - start;
    PROF_stop(section);
    return (reading){took, gain_of(PROF_section(section), &so_far).total_ns};
}

int main(int argc, char **argv)
{
    (void)argc;
    if (measuring_afresh()) {
        time_section(0); /* a first call also sets up its path */
        return hand_back(time_section(100 * MS));
    }
    reading worst = measure_afresh(argv);
    for (int load = 1; load < LOADS; load++) {
        const reading next = measure_afresh(argv);
        if (fabs(error_percent(next)) > fabs(error_percent(worst)))
            worst = next;
    }
    print_row((row){
        .workload = text("a 100 ms section, worst of %d loads", LOADS),
        .truth = text("%.3f ms", worst.truth / MS),
        .prof = text("%.3f ms (%+.3f%%)", worst.shown / MS, error_percent(worst)),
        .target = "within 0.1%",
        .met = fabs(error_percent(worst)) <= 0.1,
    });
    return 0;
}
