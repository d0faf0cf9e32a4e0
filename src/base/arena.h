/* The arena: one shared mapping that holds the whole profile. Forked workers inherit it at the
 * same address, so pointers into it hold everywhere. Memory comes zeroed and is never freed.
 *
 * Any worker can scribble on it, so a reader loads each pointer or index once, and checks it. */
#pragma once

#include "platform.h"

/* Blocks are whole cache lines, so two writers never share one. */
enum { PROF_CACHE_LINE = 64 };

/* How many quarters of the arena may be in use for each kind of data still to get room. */
typedef enum prof_need {
    PROF_FOR_SLOW_LOGS = 2,
    PROF_FOR_HISTOGRAMS = 3,
    PROF_FOR_COUNTS = 4
} prof_need;

/* Private to each process, and fixed at load. The first line of the mapping counts what is used. */
static struct prof_arena_mapping {
    char *base;
    size_t size;
} prof_arena;

#define PROF_ARENA_USED (*(uint64_t *)(void *)prof_arena.base)

static bool prof_arena_map(size_t size)
{
    void *base =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return false;
    madvise(base, size, MADV_DONTDUMP); /* a core dump would fault in all of it */
    prof_arena.base = (char *)base;
    prof_arena.size = size;
    PROF_ARENA_USED = PROF_CACHE_LINE;
    return true;
}

static size_t prof_arena_used(void)
{
    return prof_min(PROF_LOAD(PROF_ARENA_USED), prof_arena.size);
}

static bool prof_arena_fits(uint64_t used, size_t size, prof_need need)
{
    return size <= prof_sub_or_zero(prof_arena.size / 4 * (size_t)need, used);
}

static void *prof_arena_alloc(size_t size, prof_need need)
{
    const size_t rounded = (size + PROF_CACHE_LINE - 1) / PROF_CACHE_LINE * PROF_CACHE_LINE;
    uint64_t used = PROF_LOAD(PROF_ARENA_USED);
    while (prof_arena_fits(used, rounded, need))
        if (PROF_SWAP_IF(PROF_ARENA_USED, used, used + rounded))
            return prof_arena.base + used;
    return NULL;
}

#define PROF_NEW(type, need) ((type *)prof_arena_alloc(sizeof(type), need))

/* Whether `size` bytes at `block` could have come from the arena. False of NULL. */
PROF_INLINE bool prof_arena_holds(const void *block, size_t size)
{
    const uintptr_t offset = (uintptr_t)block - (uintptr_t)prof_arena.base;
    return offset % PROF_CACHE_LINE == 0 && offset < prof_arena.size &&
           size <= prof_arena.size - offset;
}

/* Harmless on any address. */
PROF_INLINE void prof_prefetch(const void *block, size_t size)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += PROF_CACHE_LINE)
        __builtin_prefetch(
            (const void *)((uintptr_t)block + at)); /* NOLINT(performance-no-int-to-ptr) */
}

#define PROF_HOLDS(pointer) prof_arena_holds(pointer, sizeof *(pointer))
