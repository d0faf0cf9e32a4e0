/* A shard: all that one thread records. It has one writer, its owner, and outlives it: a new thread
 * adopts a dead thread's shard, counts and all. This file is the layout, and the index by which the
 * owner finds its tallies. */
#pragma once

#include "../base/life.h"
#include "tally.h"

enum {
    PROF_THREADS = 8192,
    PROF_DEPTH = 16383,
    PROF_FIRST_FRAMES = 16,
    PROF_FIRST_HOMES = 32,
    PROF_RECENT_CALLS = 256
};

/* Flags above the section in a frame's key. A stop compares the whole key, so any flag takes it
 * off the usual path at no extra cost. */
#define PROF_UNTIMED (UINT64_C(1) << 32) /* a sampled call that is only counted */
#define PROF_SPECIAL (UINT64_C(1) << 33) /* `extra` is in use */
#define PROF_SAMPLE (UINT64_C(1) << 34)  /* a sampled call that is timed */
#define PROF_SPOILED (UINT64_C(1) << 35) /* the clock went back in it */
#define PROF_GHOST (UINT64_C(1) << 36)   /* there was no room for its tally */
#define PROF_FORKED (UINT64_C(1) << 37)  /* open in two processes, of which one may just exit */

/* Where a probe was called from: tells a missed stop from recursion. */
typedef struct prof_caller {
    uintptr_t address, stack;
} prof_caller;

/* An open section. Frame 0 is the time outside all sections. */
typedef struct __attribute__((aligned(PROF_CACHE_LINE))) prof_frame {
    uint64_t key;
    uintptr_t tally; /* its address, with PROF_TANGLED added if so */
    uint64_t start_ticks;
    uint64_t self_ticks;  /* so far; may dip below zero, as probes' costs come off it */
    uint64_t recent_from; /* the shard's `recent_bytes` when it began */
    prof_caller caller;
    uint32_t depth;

    /* All zero unless the frame is PROF_SPECIAL. */
    struct prof_frame_extra {
        prof_times off_cpu;
        uint64_t nested_ns;     /* in calls of the same section */
        uint64_t open_sections; /* when tangled: a Bloom filter of the whole stack */
        uint32_t outer_depth;   /* of the nearest frame of the same section */
    } extra;
} prof_frame;

/* A call that ended, kept in case one around it proves slow. */
typedef struct prof_recent_call {
    const prof_tally *tally;
    uint64_t end_ticks, ticks;
    uint64_t depth_and_wait; /* off-CPU ns, above 16 bits of depth */
} prof_recent_call;

typedef struct prof_identity {
    uint32_t pid, tid;
    char name[64];
} prof_identity;

/* For stops whose starts may have come while the switch was off. */
typedef struct prof_pardons {
    uint32_t left;
    prof_section section;
    prof_caller latest;
    uintptr_t shallowest;
} prof_pardons;

typedef struct prof_slot {
    uint64_t key;
    prof_tally *tally;
} prof_slot;

/* At most half of the homes are ever used, so with this many slots no search runs off the end. */
#define PROF_SLOTS_FOR(homes) ((homes) / 2 * 3)

typedef struct prof_shard {
    /* What every probe touches. */
    uint32_t entry;     /* the gate of the usual path, less PROF_GATE_UNORDERED; and PROF_BUSY */
    uint32_t home_mask; /* the offsets in `slots` at which a search may begin */
    prof_slot *slots;
    prof_frame *top;
    uint64_t last_ticks; /* of the latest probe; 0 before the first */
    uint64_t check_at; /* when a check of the clock is due; its high half is that of `last_ticks` */
    uint64_t recent_bytes;             /* where the next call goes in `recent`, before it wraps */
    uint64_t starts, start_cost_ticks; /* each start takes its cost off its parent's self time */

    uint64_t check_by; /* until when a check may be put off */
    uint64_t longest_gap_ticks;
    uint64_t probe_ticks; /* the profiler's own time, besides that */
    prof_frame *last_frame;
    uint64_t longest_path; /* or more: the greatest depth at which a path was new */
    uint32_t gate;         /* the one that the open frames belong to */
    uint32_t number;
    uint32_t slots_used;
    uint32_t too_deep; /* open sections that have no frame */
    uint64_t random;
    prof_anchor anchor, span_anchor;
    bool saw_slip;                            /* then no check is put off again */
    uint64_t jumped_from_ticks, jumped_ticks; /* the latest jump that a span saw */
    uint64_t cpu_ns, cpu_read_ticks, waited_at_ns;
    prof_section longest_gap_after;

    prof_pardons pardons;

    struct prof_latest_note {
        const prof_tally *tally;
        uint64_t frame_start_ticks, previous_start_ticks; /* of its frame, and of the note before */
        uint32_t depth, len;
        prof_word text[PROF_NOTE_BYTES / sizeof(prof_word)];
    } note;

    struct prof_slow_log *slow_log;
    uint64_t owners;
    prof_identity who;
    uint64_t identity_number;
    prof_life life;
    prof_tally top_level __attribute__((aligned(PROF_CACHE_LINE))); /* the tally of frame 0 */
    prof_slot first_slots[PROF_SLOTS_FOR(PROF_FIRST_HOMES)];
    prof_frame first_frames[PROF_FIRST_FRAMES];
    prof_recent_call recent[PROF_RECENT_CALLS];
} prof_shard;

/* The rest of what all processes share. */
typedef struct prof_shared_state {
    uint32_t gate __attribute__((aligned(PROF_CACHE_LINE)));
    uint32_t flips __attribute__((aligned(PROF_CACHE_LINE)));
    uint32_t paths_made;
    uint32_t shard_count;
    uint64_t exported_unaccounted_ns, exported_probe_ns, exported_faults[4]; /* for metrics */
    prof_shard *shards[PROF_THREADS];
} prof_shared_state;

static prof_shared_state *prof_shared;

/* What probes cost, measured at load. A q8 is in 256ths of a tick. */
static struct prof_probe_costs {
    uint64_t inside_q8, outside_q8; /* the parts of an empty section in itself and in its parent */
    uint64_t sample_q8;             /* the part inside a sampled call that is timed */
    uint64_t untimed_q8;            /* the whole of an untimed one */
} prof_costs;

static uint64_t prof_cost_ns(uint64_t calls, uint64_t cost_q8)
{
    return prof_ticks_to_ns((uint64_t)((prof_u128)calls * cost_q8 >> 8));
}

static uint64_t prof_section_cost_ns(void)
{
    return prof_cost_ns(1, prof_costs.inside_q8 + prof_costs.outside_q8);
}

PROF_INLINE prof_frame *prof_frame_at(const prof_shard *shard, uint32_t depth)
{
    return shard->top - (shard->top->depth - depth);
}

/* The call that ended `back` calls ago; 1 is the latest. */
PROF_INLINE const prof_recent_call *prof_recent_at(const prof_shard *shard, uint64_t back)
{
    return &shard->recent[(shard->recent_bytes / sizeof *shard->recent - back) % PROF_RECENT_CALLS];
}

/* How many calls have ended inside a timed one. */
PROF_INLINE uint64_t prof_calls_inside(const prof_shard *shard, const prof_frame *frame)
{
    return (shard->recent_bytes - frame->recent_from) / sizeof *shard->recent;
}

PROF_INLINE prof_section prof_frame_section(const prof_frame *frame)
{
    return (prof_section)frame->key;
}

static void prof_frame_flag(prof_frame *frame, uint64_t flags)
{
    PROF_STORE(frame->key, frame->key | flags);
}

/* A frame is tangled when its path does not tell what may be opened in it: recursion has left other
 * sections open, or there is no room. Its `tally` is then no parent in the index, so all its
 * children take the slow path. */
enum { PROF_TANGLED = 1 };

PROF_INLINE prof_tally *prof_tally_at(uintptr_t address)
{
    return (prof_tally *)address; /* NOLINT(performance-no-int-to-ptr) */
}

PROF_INLINE prof_tally *prof_tally_of(const prof_frame *frame)
{
    return prof_tally_at(frame->tally & ~(uintptr_t)PROF_TANGLED);
}

/* A tally's key in the index is its parent's address, or one of these, with its section added to
 * the high half. The arena is too small for two to be alike. */
enum { PROF_SPAN_KEY = 2, PROF_RECORD_KEY };

PROF_INLINE uint64_t prof_key_of(uint64_t parent_key, uint64_t section)
{
    return (section << 32) + parent_key;
}

/* Both halves of a key reach the high half of its product with 2^32 over the golden ratio squared,
 * a factor that fits in an instruction. */
PROF_INLINE prof_slot *prof_home_of(prof_slot *slots, uint32_t home_mask, uint64_t key)
{
    const uint32_t offset = (uint32_t)(key * 0x61c88647 / ((UINT64_C(1) << 32) / sizeof *slots));
    return (prof_slot *)(void *)((char *)slots + (offset & home_mask));
}

PROF_INLINE prof_tally *prof_find_tally(prof_shard *shard, uint64_t parent_key, uint64_t section)
{
    const uint64_t key = prof_key_of(parent_key, section);
    const prof_slot *slot = prof_home_of(shard->slots, shard->home_mask, key);
    for (; PROF_UNLIKELY(slot->key != key); slot++)
        if (!PROF_PEEK(slot->key))
            return NULL;
    if (!slot->tally)
        __builtin_unreachable(); /* spares the caller a second test */
    return slot->tally;
}

static uint32_t prof_home_mask_for(size_t homes)
{
    return (uint32_t)((homes - 1) * sizeof(prof_slot));
}

static size_t prof_home_count(const prof_shard *shard)
{
    return shard->home_mask / sizeof(prof_slot) + 1;
}

static void prof_index_put(prof_slot *slots, uint32_t home_mask, uint64_t key, prof_tally *tally)
{
    prof_slot *slot = prof_home_of(slots, home_mask, key);
    while (slot->key)
        slot++;
    PROF_STORE(slot->tally, tally);
    PROF_STORE(slot->key, key);
}

/* Keeps the index at most a quarter full, as a collision costs a mispredicted branch. */
static bool prof_index_make_room(prof_shard *shard)
{
    const size_t homes = prof_home_count(shard);
    if (shard->slots_used < homes / 4)
        return true;
    prof_slot *slots =
        (prof_slot *)prof_arena_alloc(PROF_SLOTS_FOR(2 * homes) * sizeof *slots, PROF_FOR_COUNTS);
    if (!slots)
        return shard->slots_used < homes / 2;
    for (const prof_slot *slot = shard->slots; slot < shard->slots + PROF_SLOTS_FOR(homes); slot++)
        if (slot->key)
            prof_index_put(slots, prof_home_mask_for(2 * homes), slot->key, slot->tally);

    /* A kill between these two leaves a sound index that misses, and so a few doubled tallies. */
    PROF_STORE(shard->slots, slots);
    PROF_STORE(shard->home_mask, prof_home_mask_for(2 * homes));
    return true;
}

/* Makes and indexes a tally. NULL when the arena is full. */
static prof_tally *prof_index_new_tally(prof_shard *shard, uint64_t parent_key,
                                        uint32_t parent_path, prof_section section,
                                        uint64_t path_sections)
{
    if (!prof_index_make_room(shard))
        return NULL;
    prof_tally *tally = prof_tally_make(prof_path_of(parent_path, section), shard->number,
                                        parent_key == PROF_RECORD_KEY ? PROF_RECORDED : PROF_PLAIN);
    if (!tally)
        return NULL;
    tally->path_sections = path_sections;
    tally->key = prof_key_of(parent_key, section);
    shard->slots_used++;
    prof_index_put(shard->slots, shard->home_mask, tally->key, tally);
    return tally;
}

/* A number below `bound`, which is at most 2^32. */
static uint64_t prof_random_below(prof_shard *shard, uint64_t bound)
{
    shard->random = shard->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (shard->random >> 32) * bound >> 32;
}
