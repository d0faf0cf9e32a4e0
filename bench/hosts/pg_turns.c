/* Lets several builds of the example extension take short turns in one PostgreSQL, on the same
 * connections, and logs how long each turn's statements took. Two servers differ by more than the
 * probes cost, so they could not tell. postgres.py drives it. */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#include "executor/executor.h"
#include "fmgr.h"
#include "optimizer/planner.h"

PG_MODULE_MAGIC;

void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

enum { ON, SWITCHED_OFF, COMPILED_OUT, NO_MODULE, DELAYED, VARIANTS };

/* Some of prof's costs come once a second however few the calls, so rare turns would inflate them.
 */
static const uint8_t lots[] = {ON,           ON,           ON,           ON,        COMPILED_OUT,
                               COMPILED_OUT, COMPILED_OUT, SWITCHED_OFF, NO_MODULE, DELAYED};

/* A turn's first statements only warm the caches, and the rest are timed. */
static struct {
    uint64_t settling, timed, delay_ns;
} schedule;

static struct hooks {
    planner_hook_type plan;
    ExecutorRun_hook_type run;
} variants[VARIANTS];

/* The backends are on one core, so they hardly ever race for this. */
static struct board {
    uint32_t variant, statements;
    uint64_t began_ns;
    unsigned short random[3];
    int log;
} * board;

static uint64_t clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool turn_is_over(void)
{
    return board->statements >= schedule.settling + schedule.timed;
}

static void mark_time(void)
{
    const uint64_t now_ns = clock_ns();

    if (turn_is_over()) {
        dprintf(board->log, "%u %lu\n", board->variant, now_ns - board->began_ns);
        board->variant = lots[nrand48(board->random) % lengthof(lots)];
        board->statements = 0;
    }
    board->began_ns = now_ns;
}

static PlannedStmt *plan(Query *parse, const char *query, int options, ParamListInfo params)
{
    return variants[board->variant].plan(parse, query, options, params);
}

static void run(QueryDesc *query, ScanDirection direction, uint64 count, bool once)
{
    if (++board->statements == schedule.settling || turn_is_over())
        mark_time();
    variants[board->variant].run(query, direction, count, once);
}

/* A known cost, to show what the method makes of one. */
static void run_delayed(QueryDesc *query, ScanDirection direction, uint64 count, bool once)
{
    const uint64_t until_ns = clock_ns() + schedule.delay_ns;

    while (clock_ns() < until_ns)
        continue;
    variants[COMPILED_OUT].run(query, direction, count, once);
}

static uint64_t setting(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        elog(FATAL, "%s is not set", name);
    return strtoul(value, NULL, 10);
}

static struct hooks hooks_of(const char *module, const char *enabled)
{
    planner_hook = standard_planner;
    ExecutorRun_hook = standard_ExecutorRun;
    setenv("PROF_ENABLED", enabled, 1);
    if (module)
        load_file(module, false);
    return (struct hooks){planner_hook, ExecutorRun_hook};
}

/* It runs in the data folder. */
void _PG_init(void) /* NOLINT(bugprone-reserved-identifier) */
{
    variants[ON] = hooks_of("../on.so", "1");
    variants[SWITCHED_OFF] = hooks_of("../off.so", "0");
    variants[COMPILED_OUT] = hooks_of("../out.so", "1");
    variants[NO_MODULE] = hooks_of(NULL, "1");
    variants[DELAYED] = (struct hooks){variants[COMPILED_OUT].plan, run_delayed};
    schedule.settling = setting("TURN_SETTLING");
    schedule.timed = setting("TURN_TIMED");
    schedule.delay_ns = setting("TURN_DELAY_NS");
    planner_hook = plan;
    ExecutorRun_hook = run;

    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        elog(FATAL, "cannot map the board: %m");
    board->log = open("../turns.log", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
    if (board->log < 0)
        elog(FATAL, "cannot open the log of turns: %m");
}
