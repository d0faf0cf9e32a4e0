/* Usage: run SECONDS SEED [ROUND]. A seed fixes the choices, though not how processes interleave.
 */
#include "stress.h"

#include <sys/prctl.h>
#include <time.h>

enum { HUNG_AFTER_SECONDS = 120 };

static const struct round {
    const char *name;
    void (*run)(unsigned hazards);
    unsigned hazards;
    const char *settings[2];
} rounds[] = {
    {"churn", churn, 0, {NULL}},
    {"kills", churn, KILLS, {NULL}},
    {"switch", churn, FLIPS, {"PROF_CLOCK=unordered"}},
    {"full-arena", churn, FULL_ARENA, {"PROF_MEMORY_MB=1"}},
    {"other-clocks", churn, KILLS | FLIPS, {"PROF_CLOCK=monotonic", "PROF_CPU_TIME=1"}},
    {"all-at-once", churn, KILLS | FLIPS | FULL_ARENA, {"PROF_MEMORY_MB=2", "PROF_CPU_TIME=1"}},
    {"scribbles", scribble, 0, {"PROF_MEMORY_MB=2", "PROF_CPU_TIME=1"}},
};

static double deadline;
static _Thread_local uint64_t generator;

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

bool time_is_up(void)
{
    return seconds_now() >= deadline;
}

uint64_t draw_below(uint64_t bound)
{
    return random_below(&generator, bound);
}

uint64_t draw_seed(void)
{
    return draw_below(UINT64_MAX);
}

void use_seed(uint64_t seed)
{
    generator = seed * UINT64_C(0x9e3779b97f4a7c15) << 1 | 1;
}

static pid_t fork_bound_to_parent(void)
{
    const pid_t parent = getpid(), child = fork();
    assert_true(child >= 0);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(1);
    return child;
}

pid_t start_actor(void (*run)(void))
{
    const uint64_t seed = draw_seed();
    const pid_t child = fork_bound_to_parent();
    if (child == 0) {
        use_seed(seed);
        run();
        _exit(0);
    }
    return child;
}

/* Settings are read at load, so a round is this program again. */
static bool round_passes(const struct round *round, char **argv)
{
    const pid_t child = fork_bound_to_parent();
    if (child == 0) {
        for (size_t i = 0; i < COUNT_OF(round->settings) && round->settings[i]; i++)
            putenv(strdup(round->settings[i]));
        setenv("STRESS_ROUND", round->name, 1);
        execv(argv[0], argv);
        _exit(127);
    }
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0)
        return true;
    printf("%s failed with status %#x; again: %s %s %s %s\n", round->name, (unsigned)status,
           argv[0], argv[1], argv[2], round->name);
    return false;
}

static void run_here(const struct round *round, double seconds, uint64_t seed)
{
    deadline = seconds_now() + seconds;
    alarm((unsigned)seconds + HUNG_AFTER_SECONDS);
    use_seed(seed * COUNT_OF(rounds) + (uint64_t)(round - rounds));
    printf("%-13s", round->name);
    fflush(stdout);
    round->run(round->hazards);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s SECONDS SEED [ROUND]\n", argv[0]);
        return 2;
    }
    const size_t round_count = COUNT_OF(rounds);
    const char *here = getenv("STRESS_ROUND");
    unsigned passed = 0, failed = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* outside a test, assertions are silent without it */
    setenv("ASAN_OPTIONS", "detect_leaks=0", 0);
    setenv("TSAN_OPTIONS", "halt_on_error=1 atexit_sleep_ms=0", 0);
    for (const struct round *round = rounds; round < rounds + round_count; round++) {
        if (here && strcmp(here, round->name) == 0) {
            run_here(round, strtod(argv[1], NULL) / (double)round_count,
                     strtoull(argv[2], NULL, 10));
            return 0;
        }
        if (!here && (argc == 3 || strcmp(argv[3], round->name) == 0))
            ++*(round_passes(round, argv) ? &passed : &failed);
    }
    printf("%u passed, %u failed\n", passed, failed);
    return failed || !passed;
}
