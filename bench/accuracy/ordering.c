/* "The processor runs code out of order": a lookup that misses the cache, first in a section of its
 * own, then in a parent's code between two empty sections. With PROF_CLOCK=unordered it shows what
 * a bare counter read makes of the same. */
#include "profilers.h"
#include "row.h"
#include "work.h"

#include <stdlib.h>

enum { ROUNDS = 201, LOOKUPS = 2000, LINES = 1 << 23 };

static struct line {
    _Alignas(64) struct line *next;
} * place;

/* One cycle through 512 MB, in an order that no prefetcher follows. */
static void make_table(void)
{
    place = aligned_alloc(sizeof *place, LINES * sizeof *place);
    require(place != NULL, "allocate the table");
    for (uint64_t i = 0; i < LINES; i++)
        place[i].next = &place[(i * 1664525 + 1013904223) % LINES];
}

INLINED void look_up(void)
{
    place = *(struct line *volatile *)&place->next;
}

static void in_its_own_section(void)
{
    PROF_start(lookup);
    look_up();
    PROF_stop(lookup);
}

static void between_empty_sections(void)
{
    PROF_start(parent);
    PROF_start(before);
    PROF_stop(before);
    look_up();
    PROF_start(after);
    PROF_stop(after);
    PROF_stop(parent);
}

static double time_of_a_lookup(void)
{
    const double start = now_ns();
    for (int i = 0; i < LOOKUPS; i++)
        look_up();
    return (now_ns() - start) / LOOKUPS;
}

/* Each request goes on to use what it found, outside any section. */
static void serve(void (*request)(void), work use)
{
    for (int i = 0; i < LOOKUPS; i++) {
        request();
        do_work(use, (uintptr_t)place);
    }
}

static void report(const char *workload, reading *rounds, bool holds_the_lookup)
{
    const bool bare = tree_says("PROF_CLOCK=unordered");
    const reading self = median_round(rounds, ROUNDS);
    const double share = 100 * self.shown / self.truth;
    const char *target = holds_the_lookup ? "keeps 90% or more" : "gets under 10%";
    print_row((row){
        .workload = text("%s%s", bare ? "bare read: " : "", workload),
        .truth = duration(holds_the_lookup ? self.truth : 0),
        .prof = text("%s, %.0f%% of the lookup", duration(self.shown), share),
        .target = bare ? NULL : target,
        .met = holds_the_lookup ? share >= 90 : share < 10,
    });
}

int main(void)
{
    enum { LOOKUP, PARENT, BEFORE, AFTER, SECTIONS };
    const prof_section sections[] = {PROF_section(lookup), PROF_section(parent),
                                     PROF_section(before), PROF_section(after)};
    static reading rounds[SECTIONS][ROUNDS];
    static prof_stats so_far[SECTIONS];
    const work use = arithmetic_lasting(500);
    make_table();
    for (size_t round = 0; round < ROUNDS; round++) {
        serve(in_its_own_section, use);
        const double truth = time_of_a_lookup();
        serve(between_empty_sections, use);
        for (size_t i = 0; i < SECTIONS; i++)
            rounds[i][round] = (reading){truth, gain_of(sections[i], &so_far[i]).self_ns / LOOKUPS};
    }
    report("self time of a cache miss", rounds[LOOKUP], true);
    report("the same between 2 empty children", rounds[PARENT], true);
    report("the empty child before it", rounds[BEFORE], false);
    report("the empty child after it", rounds[AFTER], false);
    return 0;
}
