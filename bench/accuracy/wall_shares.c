/* "It was blamed for 48%, and removing it saved 4%": a request that mostly waits. */
#include "profilers.h"
#include "row.h"
#include "work.h"

#include <math.h>

enum { REQUESTS = 200, PARTS = 3 };

static work parsing, rendering;

VISIBLE void parse(void)
{
    PROF_scope(parse);
    do_work(parsing, 1);
}

VISIBLE void fetch(void)
{
    PROF_scope(fetch);
    sleep_ns(8 * MS);
}

VISIBLE void render(void)
{
    PROF_scope(render);
    do_work(rendering, 1);
}

static const struct part {
    const char *name, *does;
    void (*run)(void);
} parts[PARTS] = {
    {"parse", "0.5 ms of work", parse},
    {"render", "1.5 ms of work", render},
    {"fetch", "8 ms of waiting", fetch},
};

int main(void)
{
    double took[PARTS] = {0}, gprof_whole = 0;
    parsing = arithmetic_lasting(0.5 * MS);
    rendering = times(3, parsing);
    const double start = now_ns();
    for (int call = 0; call < REQUESTS * PARTS; call++) {
        const double before = now_ns();
        parts[call % PARTS].run();
        took[call % PARTS] += now_ns() - before;
    }
    const double whole = now_ns() - start;

    for (size_t i = 0; i < PARTS; i++)
        gprof_whole += gprof_of(parts[i].name).self_ns;
    for (size_t i = 0; i < PARTS; i++) {
        const reading share = {100 * took[i] / whole, tree_cell(parts[i].name, "share")};
        print_row((row){
            .workload = text("a request's share in %s", parts[i].does),
            .truth = text("%.1f%%", share.truth),
            .prof = text("%.1f%%", share.shown),
            .gprof = text("%.0f%%", 100 * gprof_of(parts[i].name).self_ns / gprof_whole),
            .target = "within 1 point",
            .met = fabs(share.shown - share.truth) <= 1,
        });
    }
    return 0;
}
