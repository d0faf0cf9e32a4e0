/* "A callee's time is shared out by call count": two callers call one function equally often, at
 * costs of 1 to 9. The function times each of its own calls by CLOCK_MONOTONIC. */
#include "profilers.h"
#include "row.h"
#include "work.h"

#include <math.h>

enum { CALLS = 5000 };

typedef struct path {
    const char *caller;
    work task;
    size_t calls;
    double total_ns, call_ns[CALLS];
} path;

static path cheap_path = {.caller = "cheap"}, costly_path = {.caller = "costly"};

VISIBLE void callee(path *from)
{
    PROF_scope(callee);
    const double start = now_ns();
    do_work(from->task, 1);
    from->total_ns += from->call_ns[from->calls++] = now_ns() - start;
}

VISIBLE void cheap(void)
{
    PROF_scope(cheap);
    callee(&cheap_path);
}

VISIBLE void costly(void)
{
    PROF_scope(costly);
    callee(&costly_path);
}

static void report(path *of)
{
    const double whole_ns = cheap_path.total_ns + costly_path.total_ns;
    const reading share = {100 * of->total_ns / whole_ns,
                           tree_cell(text("%s/callee", of->caller), "share")};
    print_row((row){
        .workload = text("the callee's share under the %s caller", of->caller),
        .truth = text("%.1f%%", share.truth),
        .prof = text("%.1f%%", share.shown),
        .gprof =
            text("%.0f%%", 100 * gprof_of(of->caller).children_ns / gprof_of("callee").self_ns),
        .target = "within 1 point",
        .met = fabs(share.shown - share.truth) <= 1,
    });

    /* A bucket may be off by 1%, and prof's figure also has the two reads of the clock in it. */
    const reading p99 = {percentile(of->call_ns, CALLS, 99),
                         tree_cell(text("%s/callee", of->caller), "p99")};
    print_row((row){
        .workload = "... its p99 there",
        .truth = duration(p99.truth),
        .prof = text("%s (%+.1f%%)", duration(p99.shown), error_percent(p99)),
        .target = "within 2%",
        .met = fabs(error_percent(p99)) <= 2,
    });
}

int main(void)
{
    /* A page fault in noting a call would be in prof's figure, and not in the true one. */
    memset(cheap_path.call_ns, 1, sizeof cheap_path.call_ns);
    memset(costly_path.call_ns, 1, sizeof costly_path.call_ns);
    cheap_path.task = arithmetic_lasting(20 * US);
    costly_path.task = times(9, cheap_path.task);
    for (int call = 0; call < CALLS; call++) {
        cheap();
        costly();
    }
    report(&cheap_path);
    report(&costly_path);
    return 0;
}
