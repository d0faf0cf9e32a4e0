/* "A one-line wrapper shows a huge self time": a section that only calls 10 empty children. */
#include "profilers.h"
#include "row.h"
#include "work.h"

enum { ROUNDS = 501, CALLS = 4000, CHILDREN = 10 };

/* So little time falls in the wrapper itself that gprof's figure rests on very few samples. */
#define GPROF_SAMPLE_NS (10 * MS)

VISIBLE void child(void)
{
    PROF_scope(child);
    __asm__ __volatile__("");
}

VISIBLE void wrapper(void)
{
    PROF_scope(wrapper);
    for (int i = 0; i < CHILDREN; i++)
        child();
}

VISIBLE void unprobed_child(void)
{
    __asm__ __volatile__("");
}

VISIBLE void unprobed_wrapper(void)
{
    for (int i = 0; i < CHILDREN; i++)
        unprobed_child();
}

static double time_of_a_call(void (*function)(void))
{
    const double start = now_ns();
    for (int call = 0; call < CALLS; call++)
        function();
    return (now_ns() - start) / CALLS;
}

int main(void)
{
    double unprobed[ROUNDS], self[ROUNDS], self_share[ROUNDS];
    prof_stats so_far = {0};
    for (size_t round = 0; round < ROUNDS; round++) {
        unprobed[round] = time_of_a_call(unprobed_wrapper);
        time_of_a_call(wrapper);
        const gain gained = gain_of(PROF_section(wrapper), &so_far);
        self[round] = gained.self_ns / CALLS;
        self_share[round] = 100 * gained.self_ns / gained.total_ns;
    }
    const double share = percentile(self_share, ROUNDS, 50);
    const gprof_figures gprof = gprof_of("wrapper");
    print_row((row){
        .workload = "self time of a wrapper of 10 empty children",
        .truth = text("under %s", duration(percentile(unprobed, ROUNDS, 50))),
        .prof = text("%s, %.1f%% of its total", duration(percentile(self, ROUNDS, 50)), share),
        .gprof = text("%s (samples: %.0f)", duration(gprof.self_ns / gprof.calls),
                      gprof.self_ns / GPROF_SAMPLE_NS),
        .target = "under 15% of its total",
        .met = share < 15,
    });
    return 0;
}
