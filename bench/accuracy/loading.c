/* The time that loading takes: from before the program's constructors to the start of main. */
#include "measure.h"
#include "row.h"

enum { LOADS = 101 };

static double before_constructors_ns;

static void note_the_time(void)
{
    before_constructors_ns = now_ns();
}

__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = note_the_time;

int main(int argc, char **argv)
{
    const double loading_ns = now_ns() - before_constructors_ns;
    (void)argc;
    if (measuring_afresh())
        return hand_back((reading){.shown = loading_ns});

    double took[LOADS];
    for (size_t load = 0; load < LOADS; load++)
        took[load] = measure_afresh(argv).shown;
    const double p50 = percentile(took, LOADS, 50), p90 = percentile(took, LOADS, 90);
    print_row((row){
        .workload = text("loading the library, %d times", LOADS),
        .prof = text("p50 %s, p90 %s", duration(p50), duration(p90)),
        .target = "p90 under 1 ms",
        .met = p90 < 1 * MS,
    });
    return 0;
}
