/* Names: each is copied into the arena once and numbered; the number is its prof_section. A name
 * also counts its section's faults. Any thread may add one, without a lock. */
#pragma once

#include "../base/arena.h"

enum {
    PROF_NAME_BYTES = 255,
    PROF_LITERAL_NAMES = 8192,
    PROF_RUN_TIME_NAMES = 4096,
    PROF_SECTIONS = 16384, /* with room for numbers lost when two threads add one name at once */
    PROF_NAME_SLOT_BITS = 14
};

/* 0 is no section. These two are numbered first. */
enum { PROF_OTHER = 1, PROF_OUTSIDE = 2 };

typedef enum prof_fault {
    PROF_ABANDONED,
    PROF_STRAY,
    PROF_BACKWARDS,
    PROF_CLOCK_JUMPED,
    PROF_DROPPED_NAME, /* this and the rest are the causes of "dropped" */
    PROF_DROPPED_DEPTH,
    PROF_DROPPED_THREAD,
    PROF_DROPPED_IN_HANDLER,
    PROF_DROPPED_HISTOGRAM,
    PROF_DROPPED_PATH,
    PROF_FAULT_KINDS
} prof_fault;

/* The text follows it in memory. */
typedef struct prof_name {
    uint64_t faults[PROF_FAULT_KINDS];
    uint64_t exported_self_ns, exported_off_cpu_ns; /* for metrics */
    struct prof_path *paths;
    prof_section section;
    uint32_t len;
} prof_name;

typedef enum prof_origin { PROF_LITERAL, PROF_RUN_TIME } prof_origin;

/* Names are placed by their offset in the arena, which halves the tables. */
typedef struct prof_name_table {
    uint32_t last_section;
    uint32_t taken[2]; /* by origin: separate quotas keep run-time names from crowding out others */
    uint32_t by_section[PROF_SECTIONS];
    uint32_t by_hash[1 << PROF_NAME_SLOT_BITS];
} prof_name_table;

static prof_name_table *prof_names;

PROF_INLINE prof_name *prof_name_at(uint32_t offset)
{
    return (prof_name *)(void *)(prof_arena.base + offset);
}

PROF_INLINE const char *prof_name_text(const prof_name *name)
{
    return (const char *)(name + 1);
}

/* The name of a section, or NULL if it has none. Safe on a spoiled arena. */
static prof_name *prof_name_of(prof_section section)
{
    const uint32_t offset =
        section < PROF_SECTIONS ? PROF_LOAD(prof_names->by_section[section]) : 0;
    if (!offset || offset >= prof_arena.size || !PROF_HOLDS(prof_name_at(offset)))
        return NULL;
    return prof_name_at(offset);
}

/* A handle that prof never gave out counts under "(other)". */
static prof_section prof_valid_section(prof_section section)
{
    return prof_name_of(section) ? section : (prof_section)PROF_OTHER;
}

static void prof_count_fault(prof_section section, prof_fault fault)
{
    prof_name *name = prof_name_of(section);
    if (name)
        PROF_FETCH_ADD(name->faults[fault], 1);
}

PROF_INLINE uint64_t prof_hash_step(uint64_t hash, const char *bytes, size_t len)
{
    uint64_t word = 0;
    memcpy(&word, bytes, len);
    hash = prof_scatter(hash ^ word);
    return hash ^ hash >> 32;
}

/* Seeded by the arena's address, so that outsiders who choose names cannot choose collisions. */
PROF_INLINE size_t prof_name_slot(const char *text, size_t len)
{
    uint64_t hash = (uintptr_t)prof_names + len;
    if (len >= 8) {
        for (size_t at = 0; at + 8 < len; at += 8)
            hash = prof_hash_step(hash, text + at, 8);
        hash = prof_hash_step(hash, text + len - 8, 8);
    } else if (len >= 4) {
        hash = prof_hash_step(prof_hash_step(hash, text, 4), text + len - 4, 4);
    } else {
        for (size_t at = 0; at < len; at++)
            hash = prof_hash_step(hash, text + at, 1);
    }
    return (size_t)(prof_scatter(hash) >> (64 - PROF_NAME_SLOT_BITS));
}

/* memcmp, without the call, which would be a quarter of a lookup. */
PROF_INLINE bool prof_same_bytes(const char *a, const char *b, size_t len)
{
    if (len < 8)
        return memcmp(a, b, len) == 0;
    for (size_t at = 0; at + 8 < len; at += 8)
        if (memcmp(a + at, b + at, 8) != 0)
            return false;
    return memcmp(a + len - 8, b + len - 8, 8) == 0;
}

/* Makes and numbers a name, and returns its offset; or 0 at a limit. */
PROF_NOINLINE static uint32_t prof_name_make(const char *text, size_t len, prof_origin origin)
{
    const uint32_t quota = origin == PROF_LITERAL ? PROF_LITERAL_NAMES : PROF_RUN_TIME_NAMES;
    if (PROF_LOAD(prof_names->taken[origin]) >= quota ||
        PROF_LOAD(prof_names->last_section) >= PROF_SECTIONS - 1)
        return 0;
    prof_name *name = (prof_name *)prof_arena_alloc(sizeof *name + len, PROF_FOR_COUNTS);
    if (!name)
        return 0;
    name->section = PROF_FETCH_ADD(prof_names->last_section, 1) + 1;
    name->len = (uint32_t)len;
    memcpy(name + 1, text, len);
    if (name->section >= PROF_SECTIONS)
        return 0;
    const uint32_t offset = (uint32_t)((char *)name - prof_arena.base);
    PROF_STORE(prof_names->by_section[name->section], offset);
    return offset;
}

/* Finds or adds a name. The quotas keep the table from filling. */
PROF_INLINE prof_section prof_name_intern(const char *text, size_t len, prof_origin origin)
{
    if (PROF_UNLIKELY(!text || !len)) {
        text = "(empty)";
        len = strlen(text);
    }
    uint32_t made = 0;
    size_t slot = len <= PROF_NAME_BYTES ? prof_name_slot(text, len) : 0;
    for (; len <= PROF_NAME_BYTES; slot = (slot + 1) % PROF_COUNT_OF(prof_names->by_hash)) {
        uint32_t offset = PROF_LOAD(prof_names->by_hash[slot]);
        if (PROF_UNLIKELY(!offset)) {
            made = made ? made : prof_name_make(text, len, origin);
            if (!made)
                break;
            if (PROF_SWAP_IF(prof_names->by_hash[slot], offset, made)) {
                PROF_FETCH_ADD(prof_names->taken[origin], 1);
                offset = made;
            }
        }
        const prof_name *name = prof_name_at(offset);
        if (name->len == len && prof_same_bytes(prof_name_text(name), text, len))
            return name->section;
    }
    prof_count_fault(PROF_OTHER, PROF_DROPPED_NAME);
    return PROF_OTHER;
}

static prof_section prof_literal_section(const char *text)
{
    return prof_name_intern(text, strlen(text), PROF_LITERAL);
}

static void prof_names_create(void)
{
    prof_names = PROF_NEW(prof_name_table, PROF_FOR_COUNTS);
    prof_literal_section("(other)");
    prof_literal_section("(no section)");
}
