/* prof in PostgreSQL: a section for the planner and one for the executor, each with the query as
 * its note, and the SQL function prof_page. The postmaster preloads it, so all backends add to one
 * profile. */
#include "postgres.h"

#include "executor/executor.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "optimizer/planner.h"
#include "utils/builtins.h"

#include "prof.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(prof_page);

void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

static planner_hook_type next_planner;
static ExecutorRun_hook_type next_executor;

static PlannedStmt *timed_planner(Query *parse, const char *query, int options,
                                  ParamListInfo params)
{
    PlannedStmt *plan;

    PROF_start(planner);
    PG_TRY();
    {
        plan = next_planner(parse, query, options, params);
    }
    PG_FINALLY();
    {
        PROF_stop_noted(planner, query, PROF_TO_NUL);
    }
    PG_END_TRY();
    return plan;
}

static void timed_executor(QueryDesc *query, ScanDirection direction, uint64 count, bool once)
{
    PROF_start(executor);
    PG_TRY();
    {
        next_executor(query, direction, count, once);
    }
    PG_FINALLY();
    {
        PROF_stop_noted(executor, query->sourceText, PROF_TO_NUL);
    }
    PG_END_TRY();
}

/* A FATAL error, such as pg_terminate_backend raises, exits without running PG_FINALLY. */
static void end_all_queries(void)
{
    prof_unwind(0);
}

void _PG_init(void) /* NOLINT(bugprone-reserved-identifier) */
{
    if (!process_shared_preload_libraries_in_progress)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("pg_prof must be in shared_preload_libraries"));

    next_planner = planner_hook ? planner_hook : standard_planner;
    planner_hook = timed_planner;
    next_executor = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
    ExecutorRun_hook = timed_executor;
    atexit(end_all_queries);
}

/* An error must not jump out of prof_render, so it waits for prof_page to throw it again. */
static int append(void *page, const char *data, size_t len)
{
    volatile int failed = 0;

    PG_TRY();
    {
        appendBinaryStringInfo(page, data, (int)len);
    }
    PG_CATCH();
    {
        failed = 1;
    }
    PG_END_TRY();
    return failed;
}

Datum prof_page(PG_FUNCTION_ARGS)
{
    const char *request = text_to_cstring(PG_GETARG_TEXT_PP(0));
    StringInfo page = makeStringInfo();
    const int error = prof_render(request, append, page) == 0 ? 0 : errno;
    const char *answer;

    if (error == ECANCELED)
        PG_RE_THROW();
    answer = pg_any_to_server(page->data, page->len, PG_UTF8);
    if (error)
        ereport(ERROR,
                errcode(error == EINVAL ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_OUT_OF_MEMORY),
                errmsg("%s", page->len ? answer : strerror(error)));
    PG_RETURN_TEXT_P(cstring_to_text(answer));
}
