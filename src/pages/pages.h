/* The list of pages, and answering a request with one. A new page is a file, and a row here. */
#pragma once

#include "cpu_profile.h"
#include "dashboard.h"
#include "folded.h"
#include "histogram.h"
#include "json.h"
#include "metrics.h"
#include "pprof.h"
#include "report.h"
#include "trace.h"
#include "tree.h"

#define PROF_PLAIN_TEXT "text/plain; charset=utf-8"

typedef struct prof_page {
    const char *name;
    void (*put)(prof_job *job);
    const char *content_type, *answers;
} prof_page;

static void prof_page_menu(prof_job *job);

/* clang-format off */
static const prof_page prof_pages[] = {
    {"menu", prof_page_menu, PROF_PLAIN_TEXT, "this list"},
    {"report", prof_page_report, PROF_PLAIN_TEXT, "what a signal prints: cpu_profile since the previous report, then since start"},
    {"cpu_profile", prof_page_cpu_profile, PROF_PLAIN_TEXT, "where the time goes, by section"},
    {"tree", prof_page_tree, PROF_PLAIN_TEXT, "the same by call path"},
    {"histogram", prof_page_histogram, PROF_PLAIN_TEXT, "the shape of one section's latency: histogram?section=NAME"},
    {"threads", prof_page_threads, PROF_PLAIN_TEXT, "each thread and worker"},
    {"active", prof_page_active, PROF_PLAIN_TEXT, "the sections that are open now, oldest first"},
    {"slow", prof_page_slow, PROF_PLAIN_TEXT, "the slowest calls, and where their time went"},
    {"trace", prof_page_trace, "application/json", "the slowest calls as Chrome trace JSON, for Perfetto"},
    {"json", prof_page_json, "application/json", "all of it, for programs"},
    {"metrics", prof_page_metrics, "text/plain; version=0.0.4; charset=utf-8", "for Prometheus"},
    {"pprof", prof_page_pprof, "application/octet-stream", "for go tool pprof and its kin"},
    {"folded", prof_page_folded, PROF_PLAIN_TEXT, "folded stacks, for flame graphs"},
    {"dashboard", prof_page_dashboard, "text/html; charset=utf-8", "all of it, in a browser"},
};
/* clang-format on */

static void prof_list_pages(prof_writer *out)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_pages); i++) {
        prof_print(out, "  %s", prof_pages[i].name);
        prof_put_repeated(out, ' ', 13 - strlen(prof_pages[i].name));
        prof_print(out, "%s\n", prof_pages[i].answers);
    }
}

static void prof_page_menu(prof_job *job)
{
    prof_put(&job->out, "prof " PROF_VERSION ": ask for page?option=value&...\n\npages:\n");
    prof_list_pages(&job->out);
    prof_put(&job->out, "\noptions:\n");
    prof_list_options(&job->out);
}

/* A request in its two parts. */
typedef struct prof_target {
    prof_text page, options;
} prof_target;

/* "/" is the dashboard; no name at all is the menu, as in Squid. A browser at "dashboard/" asks for
 * "dashboard/json". */
static prof_target prof_target_of(prof_text request)
{
    const prof_text path = prof_text_trim(prof_text_cut(&request, '?'));
    prof_target target = {prof_text_strip(path, "/"), request};
    prof_text_skip(&target.page, "dashboard/");
    if (!target.page.len)
        target.page = prof_text_of(path.len ? "dashboard" : "menu");
    return target;
}

static const prof_page *prof_page_named(prof_text name)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_pages); i++)
        if (prof_text_is(name, prof_pages[i].name))
            return &prof_pages[i];
    return NULL;
}

/* Parses a request into the job. Returns its page, or says what is wrong and sets `error`. */
static const prof_page *prof_job_parse(prof_job *job, prof_target target)
{
    job->error = EINVAL;
    if (target.page.len + target.options.len > PROF_REQUEST_BYTES) {
        prof_print(&job->out, "prof: the request is longer than %u bytes.\n", PROF_REQUEST_BYTES);
        return NULL;
    }
    const prof_page *page = prof_page_named(target.page);
    if (!page) {
        prof_print(&job->out, "prof: there is no page '%.*s'. The pages are:\n",
                   PROF_ESCAPED(target.page));
        prof_list_pages(&job->out);
        return NULL;
    }
    if (!prof_parse_options(&job->request, target.options, &job->out))
        return NULL;
    if (page->put == prof_page_metrics && (job->request.last_ns || job->request.watch_ns)) {
        prof_put(&job->out, "prof: metrics takes neither last= nor seconds=, as its counters must "
                            "never fall. Use rate() in the query.\n");
        return NULL;
    }
    job->error = 0;
    return page;
}

enum { PROF_WRITER_BYTES = 32 * 1024 };

/* A job lives in its own scratch memory, which keeps a signal handler's stack small. */
static prof_job *prof_job_begin(prof_write_fn write, void *ctx)
{
    prof_scratch scratch = {NULL, 0, false};
    prof_job *job = PROF_SCRATCH(&scratch, prof_job, 1);
    char *buffer = PROF_SCRATCH(&scratch, char, PROF_WRITER_BYTES);
    if (scratch.failed) {
        prof_scratch_free(&scratch);
        return NULL;
    }
    job->scratch = scratch;
    job->out = prof_writer_on(buffer, PROF_WRITER_BYTES, write, ctx);
    return job;
}

/* Frees the job. Returns 0, or the errno that tells how it went. */
static int prof_job_end(prof_job *job)
{
    if (job->scratch.failed) {
        job->error = ENOMEM;
        prof_put(&job->out, "\nprof: there was no memory to finish this page.\n");
    }
    prof_flush(&job->out);
    const int error = job->error ? job->error : job->out.stopped ? ECANCELED : 0;
    prof_scratch scratch = job->scratch;
    prof_scratch_free(&scratch);
    return error;
}

static void prof_job_run(prof_job *job, const prof_page *page)
{
    if (prof_ready()) {
        page->put(job);
        return;
    }
    job->error = ENOMEM;
    prof_print(&job->out,
               "prof: nothing is recorded, as %u MB could not be mapped at load. Lower "
               "PROF_MEMORY_MB.\n",
               (unsigned)prof_settings.memory_mb);
}

static prof_target prof_target_of_call(const char *request)
{
    return prof_target_of(prof_text_of(request ? request : "report"));
}

int prof_render(const char *request, prof_write_fn write, void *ctx)
{
    const int saved_errno = errno;
    prof_job *job = write ? prof_job_begin(write, ctx) : NULL;
    if (!job)
        return prof_fail(write ? ENOMEM : EINVAL);
    const prof_page *page = prof_job_parse(job, prof_target_of_call(request));
    if (page && job->request.watch_ns) {
        job->error = EINVAL;
        prof_put(&job->out, "prof: seconds= works on the endpoint only, as it would stall the "
                            "caller. Use last= to look back.\n");
    } else if (page) {
        prof_job_run(job, page);
    }
    const int error = prof_job_end(job);
    errno = saved_errno;
    return error ? prof_fail(error) : 0;
}

const char *prof_content_type(const char *request)
{
    const prof_page *page = prof_page_named(prof_target_of_call(request).page);
    return page ? page->content_type : NULL;
}
