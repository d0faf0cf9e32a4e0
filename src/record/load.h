/* Loading: the settings, the clock, what probes cost, and the arena. It runs once, from a
 * constructor, or from the first call if that comes earlier still. */
#pragma once

#include "fork.h"
#include "rehearsal.h"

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

/* Runs the real probes on a profile that is then thrown away. */
static void prof_costs_load(void)
{
    prof_shard *shard = prof_profile_create((size_t)1 << 20, true) ? prof_enter(0) : NULL;
    if (!shard)
        return;
    prof_leave(shard);
    prof_costs_measure(shard);
    PROF_STORE(prof_thread.entry, PROF_NO_SHARD);
    prof_life_pause(&shard->life);
    munmap(prof_arena.base, prof_arena.size);
}

static void prof_load_once(void)
{
    prof_pid = (uint32_t)getpid();
    prof_settings_load();
    prof_clock_load(prof_settings.clock, prof_counter_verdict());
    prof_costs_load();
    const bool ready =
        prof_profile_create((size_t)prof_settings.memory_mb << 20, prof_settings.enabled);
    if (ready)
        pthread_atfork(prof_before_fork, prof_after_fork_in_parent, prof_after_fork_in_child);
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
