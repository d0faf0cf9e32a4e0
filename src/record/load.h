/* Loading: the settings, the clock, what probes cost, and the arena. It runs once, from a
 * constructor, or from the first call if that comes earlier still. */
#pragma once

#include "fork.h"

/* Until then the gate is one that no shard has, so that a probe takes its slow path. */
static const uint32_t prof_gate_before_load = UINT32_MAX;
static const uint32_t prof_gate_shut = 0;

const uint32_t *prof_gate = &prof_gate_before_load;

static bool prof_profile_create(size_t size, bool enabled)
{
    if (!prof_arena_map(size))
        return false;
    prof_shared = PROF_NEW(prof_shared_state, PROF_FOR_COUNTS);
    prof_shared->gate = enabled ? prof_gate_after(0) : 0;
    prof_paths_made = &prof_shared->paths_made;
    prof_names_create();
    return true;
}

enum { PROF_REHEARSALS = 15, PROF_REHEARSAL_CALLS = 64 };

static uint64_t prof_median(uint64_t *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const uint64_t value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
    return values[count / 2];
}

/* The cost of one empty section that is timed once in `n`, in 256ths of a tick. */
static uint64_t prof_rehearse(prof_section section, int64_t n)
{
    const uint32_t gate = prof_gate_after(0);
    const uint64_t before = prof_ticks();
    for (int call = 0; call < PROF_REHEARSAL_CALLS; call++) {
        if (n == 1)
            prof_probe_start(gate, section, NULL);
        else
            prof_probe_sampled(gate, section, NULL, n);
        prof_probe_stop(gate, section, NULL);
    }
    return (prof_ticks() - before) * 256 / PROF_REHEARSAL_CALLS;
}

/* Runs the real probes on a profile that is then thrown away. */
static void prof_costs_measure(void)
{
    prof_shard *shard = prof_profile_create((size_t)1 << 20, true) ? prof_enter(0) : NULL;
    if (!shard)
        return;
    prof_leave(shard);
    prof_rehearse(PROF_OTHER, 1);
    const prof_tally *tally = prof_find_tally(shard, shard->top->children_key, PROF_OTHER);

    uint64_t whole[PROF_REHEARSALS], inside[PROF_REHEARSALS], untimed[PROF_REHEARSALS];
    for (size_t round = 0; round < PROF_REHEARSALS; round++) {
        const uint64_t self_before = tally->self_ticks;
        whole[round] = prof_rehearse(PROF_OTHER, 1);
        inside[round] = (tally->self_ticks - self_before) * 256 / PROF_REHEARSAL_CALLS;
        untimed[round] = prof_rehearse(PROF_OUTSIDE, INT32_MAX);
    }
    prof_costs.inside_q8 = prof_median(inside, PROF_REHEARSALS);
    prof_costs.outside_q8 = prof_less(prof_median(whole, PROF_REHEARSALS), prof_costs.inside_q8);
    prof_costs.untimed_q8 = prof_median(untimed, PROF_REHEARSALS);

    PROF_STORE(prof_thread.entry, &prof_no_shard);
    pthread_mutex_unlock(&shard->life.mutex);
    munmap(prof_arena.base, prof_arena.size);
}

static void prof_load_once(void)
{
    prof_pid = (uint32_t)getpid();
    prof_top_bit_load();
    prof_settings_load();
    prof_clock_load(prof_settings.clock, prof_counter_verdict());
    prof_costs_measure();
    const bool ready =
        prof_profile_create((size_t)prof_settings.memory_mb << 20, prof_settings.enabled);
    if (ready)
        pthread_atfork(prof_before_fork, prof_after_fork, prof_after_fork_in_child);
    PROF_STORE(prof_gate, ready ? &prof_shared->gate : &prof_gate_shut);
}

/* Signals are held back, as a handler that called in would wait for its own thread. */
PROF_NOINLINE static void prof_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int saved_errno = errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_once(&once, prof_load_once);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
}

/* Whether there is a profile. There is none only if the arena could not be mapped. */
PROF_INLINE bool prof_ready(void)
{
    if (PROF_UNLIKELY(PROF_LOAD(prof_gate) == &prof_gate_before_load)) {
        if (prof_own_shard())
            return true; /* the rehearsal */
        prof_load();
    }
    return PROF_LOAD(prof_gate) != &prof_gate_shut;
}

PROF_INLINE bool prof_is_on(void)
{
    return prof_ready() && PROF_LOAD(prof_shared->gate);
}

/* Goes through an exported function: if two modules each hold the library and the dynamic linker
 * gives both the first one's symbols, the second copy stays dormant. */
__attribute__((constructor(101))) static void prof_at_load(void)
{
    prof_site other = {"(other)", 0};
    prof_site_resolve(&other);
}
