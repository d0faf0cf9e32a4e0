/* The library as shipped, with its seams filled in. */
#define _GNU_SOURCE

#include "clock.h"

#include <time.h>

static uint64_t injected_ticks(uint64_t real);
static uint64_t injected_ns(clockid_t clock, uint64_t real);

_Thread_local void (*before_each_load)(void);
_Thread_local void (*before_each_store)(void);

#define PROF_SEAM_READING(reading) prof_reading_of(injected_ticks(prof_ticks_of(reading)))
#define PROF_SEAM_NS(clock, ns) injected_ns(clock, ns)
#define PROF_SEAM_LOAD() (before_each_load ? before_each_load() : (void)0)
#define PROF_SEAM_STORE() (before_each_store ? before_each_store() : (void)0)

#include "prof_impl.h"

enum { TICKS_A_NS = 2 };
#define START_UTC_NS (1798848000 * SECONDS)
#define START_NS (1000 * SECONDS)

static struct injected {
    uint64_t ns, cpu_ns, counter_offset, read_ns, stride_ns;
} * injected;

static uint64_t injected_ticks(uint64_t real)
{
    if (!injected)
        return real;
    const uint64_t ns = PROF_PEEK(injected->ns) + injected->counter_offset;
    if (injected->read_ns)
        work_for(injected->read_ns);
    return TICKS_A_NS * (injected->stride_ns ? ns - ns % injected->stride_ns : ns);
}

static uint64_t injected_ns(clockid_t clock, uint64_t real)
{
    if (!injected)
        return real;
    if (clock == CLOCK_THREAD_CPUTIME_ID)
        return PROF_PEEK(injected->cpu_ns);
    return PROF_PEEK(injected->ns) + (clock == CLOCK_REALTIME ? START_UTC_NS - START_NS : 0);
}

void use_injected_clock(void)
{
    injected =
        mmap(NULL, sizeof *injected, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    injected->ns = injected->cpu_ns = START_NS;
    prof_clock.doubted = false;
    prof_clock.uses_counter = prof_settings.clock != PROF_CLOCK_MONOTONIC;
    prof_clock_set_rate(prof_clock.uses_counter ? TICKS_A_NS * SECONDS : SECONDS);
    prof_clock.loaded = prof_anchor_now(1);
    memset(&prof_costs, 0, sizeof prof_costs);
}

void wait_for(uint64_t ns)
{
    __atomic_fetch_add(&injected->ns, ns, __ATOMIC_RELAXED);
}

void work_for(uint64_t ns)
{
    wait_for(ns);
    __atomic_fetch_add(&injected->cpu_ns, ns, __ATOMIC_RELAXED);
}

void step_counter(int64_t ns)
{
    injected->counter_offset += (uint64_t)ns;
}

void coarsen_counter(uint64_t stride_ns)
{
    injected->stride_ns = stride_ns;
}

void charge_each_read(uint64_t ns)
{
    injected->read_ns = ns;
    prof_costs.inside_q8 = prof_costs.outside_q8 = prof_costs.sample_q8 = 256 * TICKS_A_NS * ns;
}

char *arena_base(void)
{
    return prof_arena.base;
}

size_t arena_used(void)
{
    return prof_arena_used();
}

size_t history_bytes(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < prof_history.count; i++)
        bytes += (prof_history.newest_first[i]->moment->faults_at / 4096 + 1) * 4096;
    return bytes;
}

void record_in_bulk(uint32_t section, uint64_t ns, uint32_t times)
{
    prof_tally *tally = prof_find_tally(prof_own_shard(), PROF_RECORD_KEY, section);
    *prof_tally_count(tally, ns) += times;
    tally->ended += times;
    tally->excess_ns = tally->settled_excess_ns += times * prof_excess_of(prof_grade(ns));
}

bool reload_clock(bool counter_is_trusted)
{
    prof_clock_load(prof_settings.clock, prof_verdict_of(counter_is_trusted, "the test says so"));
    return prof_clock.uses_counter;
}

void expect_start_to_cost(uint64_t ticks_q8)
{
    prof_costs.outside_q8 = ticks_q8;
}

#ifdef __x86_64__
bool would_trust_counter(int listed, bool invariant)
{
    return prof_counter_judge(listed, invariant).trusted;
}
#endif

void *pin_history(uint64_t ago_ns)
{
    return prof_history_find(ago_ns);
}

uint64_t unpin_history(void *pinned)
{
    const uint64_t age_ns = prof_steady_ns() - ((prof_history_slot *)pinned)->moment->taken_ns;
    prof_history_unpin(pinned);
    return age_ns;
}

uint64_t ns_since_tick(void)
{
    uint64_t age_ns = UINT64_MAX;
    for (size_t i = 0; i < PROF_HISTORY_SLOTS; i++)
        if (prof_history_pin(&prof_history.slots[i]))
            age_ns = prof_min(age_ns, unpin_history(&prof_history.slots[i]));
    return age_ns;
}
