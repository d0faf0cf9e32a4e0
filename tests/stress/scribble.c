/* A child writes over the arena, and this process reads every page from it. The figures may be
 * nonsense, but no reader may crash, hang or break its format. Writers are not promised that, so
 * the only one is parked, and this process never probes. */
#include "ledger.h"

enum { ARENA_BYTES = 2 << 20, WORD = sizeof(uint64_t) };

static uint64_t sound_arena[ARENA_BYTES / WORD];
static size_t used_words;
static bool keeps_scribbling;

static struct {
    atomic_bool parked, scribbled, read;
} * scene;

static void fill_profile_and_park(void)
{
    ledger_open(true);
    charge_each_read(20);
    for (int request = 0; request < 300; request++) {
        serve_request((writer)draw_below(WRITER_KINDS));
        PROF_start(outer);
        PROF_start(inner);
        wait_for(draw_below(UINT64_C(1) << draw_below(32)));
        PROF_stop(inner);
        PROF_stop(outer);
    }
    charge_each_read(0);
    PROF_stop(never.started);
    PROF_start(parked);
    PROF_start(deeper);
    scene->parked = true;
    pause();
}

/* Most of the arena is zeros that nothing reads. */
static size_t random_word_in_use(void)
{
    size_t place = draw_below(used_words);
    for (int tries = 0; tries < 200 && !sound_arena[place]; tries++)
        place = draw_below(used_words);
    return place;
}

/* Random bits seldom pass a reader's checks, so most values are close to the truth. */
static uint64_t wrong_value(size_t place)
{
    switch (draw_below(8)) {
    case 0:
        return draw_seed() << 32 ^ draw_seed();
    case 1:
        return draw_below(3) - 1;
    case 2:
        return sound_arena[place] ^ UINT64_C(1) << draw_below(64);
    case 3: /* a link to itself, or close */
        return (uintptr_t)arena_base() + (place * WORD / 64 - draw_below(4)) * 64;
    case 4: /* a block that runs off the end */
        return (uintptr_t)arena_base() + ARENA_BYTES - 64 * draw_below(8);
    case 5:
        return (ARENA_BYTES - 64 * draw_below(8)) << 32 * draw_below(2);
    default:
        return sound_arena[random_word_in_use()];
    }
}

static void spoil_arena(void)
{
    volatile uint64_t *arena = (uint64_t *)(void *)arena_base();
    const uint64_t run = draw_below(4) ? 1 : 1 + draw_below(512);
    for (uint64_t left = 1 + draw_below(UINT64_C(1) << draw_below(13)); left > 0; left--) {
        const size_t first = draw_below(8) ? random_word_in_use() : draw_below(used_words);
        for (size_t place = first; place < first + run && place < used_words; place++)
            arena[place] = wrong_value(place);
        left -= (run - 1) % left;
    }
}

static void mend_arena(void)
{
    memcpy(arena_base(), sound_arena, ARENA_BYTES);
}

static void be_scribbler(void)
{
    spoil_arena();
    scene->scribbled = true;
    /* A word that a reader has checked may have changed when it looks again. */
    while (keeps_scribbling && !scene->read) {
        mend_arena();
        for (int times = 0; times < 8; times++)
            spoil_arena();
    }
}

static int discard(void *ctx, const char *data, size_t len)
{
    static char sink[1 << 16];
    (void)ctx;
    memcpy(sink, data, len < sizeof sink ? len : sizeof sink);
    return 0;
}

static void read_page(const char *request)
{
    if (!keeps_scribbling && strcmp(prof_content_type(request), "application/json") == 0) {
        profile(request);
        json_free_all();
    } else if (prof_render(request, discard, NULL) != 0) {
        assert_int_equal(errno, EINVAL); /* its section may have lost its name */
        assert_contains(request, "histogram");
    }
}

static void read_everything(void)
{
    prof_stats stats;
    wait_for(draw_below(20 * SECONDS));
    prof_tick();
    for (size_t number = 0; number < page_count(); number++)
        read_page(random_request(number));
    for (prof_section handle = 0; handle < 16; handle++)
        assert_true(prof_read(handle, &stats) == 0 || errno == EINVAL);
}

void scribble(unsigned hazards)
{
    (void)hazards;
    use_injected_clock();
    scene = shared_memory(sizeof *scene);
    const pid_t parked = start_actor(fill_profile_and_park);
    WAIT_UNTIL(scene->parked);
    const char *sound_page = page("folded");
    assert_contains(sound_page, "outer;inner ");
    used_words = arena_used() / WORD;
    memcpy(sound_arena, arena_base(), ARENA_BYTES);

    uint64_t arenas = 0;
    do {
        scene->scribbled = scene->read = false;
        keeps_scribbling = draw_below(4) == 0;
        const pid_t scribbler = start_actor(be_scribbler);
        WAIT_UNTIL(scene->scribbled);
        read_everything();
        scene->read = true;
        assert_child_succeeds(scribbler);
        mend_arena();
    } while (++arenas < 10 || !time_is_up());

    assert_string_equal(page("folded"), sound_page);
    kill_child(parked);
    printf("%lu spoiled arenas, %lu pages\n", arenas, arenas * page_count());
}
