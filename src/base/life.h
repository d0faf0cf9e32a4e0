/* Telling that a thread has ended, however it ended. It holds a robust mutex for life, and the
 * kernel marks the mutex at thread exit, exec or SIGKILL. No destructor is needed, so the library
 * can be unloaded, and on glibc no system call either. */
#pragma once

#include "platform.h"

typedef union prof_life {
    pthread_mutex_t mutex;
    uint32_t words[2];
} prof_life;

/* The word of the mutex that the kernel marks, and the mark (FUTEX_OWNER_DIED). */
#ifdef __GLIBC__
#define PROF_LIFE_WORD 0
#else
#define PROF_LIFE_WORD 1
#endif
#define PROF_OWNER_DIED 0x40000000u

/* While paused, the thread seems to live whatever happens to it. */
static void prof_life_pause(prof_life *life)
{
    pthread_mutex_unlock(&life->mutex);
}

static void prof_life_resume(prof_life *life)
{
    (void)pthread_mutex_trylock(&life->mutex);
}

/* Where robust mutexes are missing, as under qemu-user, the thread seems to live for ever. */
static void prof_life_begin(prof_life *life)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(&life->mutex, &kind) == 0)
        prof_life_resume(life);
    pthread_mutexattr_destroy(&kind);
}

/* Only looks, so a reader may ask. */
static bool prof_life_has_ended(const prof_life *life)
{
    return PROF_LOAD(life->words[PROF_LIFE_WORD]) & PROF_OWNER_DIED;
}

/* Of the threads that try to succeed one that ended, exactly one does. */
static bool prof_life_take_over(prof_life *life)
{
    const int outcome = prof_life_has_ended(life) ? pthread_mutex_trylock(&life->mutex) : EBUSY;
    if (outcome == 0) /* another has succeeded it since, and paused */
        prof_life_pause(life);
    return outcome == EOWNERDEAD && pthread_mutex_consistent(&life->mutex) == 0;
}

/* Seccomp filters may forbid gettid. The id of a thread's CPU clock is ~tid << 3 with flags below,
 * and libc makes it without a system call. */
static uint32_t prof_thread_id(void)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}
