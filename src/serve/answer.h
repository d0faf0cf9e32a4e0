/* From the bytes of an HTTP request to those of its answer. No socket is touched here. */
#pragma once

#include "../pages/pages.h"
#include "../record/controls.h"
#include "access.h"

#define PROF_OK "200 OK"
#define PROF_UNAVAILABLE "503 Service Unavailable"

/* What go tool pprof expects of /debug/pprof/profile when it names no time. */
#define PROF_PPROF_WATCH_NS (30 * PROF_SECOND)

typedef struct prof_exchange {
    /* The request, once it is understood. */
    const prof_page *page; /* NULL if the answer is ready */
    prof_request request;
    bool wants_head_only;
    prof_moment *watched_from;

    /* The answer. */
    const char *status, *content_type, *allowed_methods;
    prof_buffer body;
} prof_exchange;

static void prof_exchange_free(prof_exchange *exchange)
{
    prof_moment_free(exchange->watched_from);
    prof_buffer_free(&exchange->body);
    memset(exchange, 0, sizeof *exchange);
}

static void prof_answer_plainly(prof_exchange *exchange, const char *status, const char *text)
{
    char buffer[256];
    prof_writer out = prof_writer_on(buffer, sizeof buffer, prof_buffer_append, &exchange->body);
    exchange->page = NULL;
    exchange->body.len = 0;
    exchange->status = status;
    exchange->content_type = PROF_PLAIN_TEXT;
    prof_print(&out, "prof: %s.\n", text);
    prof_flush(&out);
}

static void prof_answer_out_of_memory(prof_exchange *exchange)
{
    prof_answer_plainly(exchange, PROF_UNAVAILABLE, "there is no memory for this page");
}

static void prof_answer_switch(prof_exchange *exchange, const prof_policy *policy, prof_text method,
                               bool on)
{
    if (!prof_text_is(method, "POST")) {
        prof_answer_plainly(exchange, "405 Method Not Allowed", "enable and disable need POST");
    } else if (!prof_clients_are_trusted(policy)) {
        prof_answer_plainly(exchange, "403 Forbidden",
                            "the switch needs an endpoint with a token, or on a unix socket");
    } else {
        prof_enable(on);
        prof_answer_plainly(exchange, PROF_OK, on ? "the probes are on" : "the probes are off");
    }
}

static void prof_understand_page(prof_exchange *exchange, const prof_policy *policy,
                                 prof_target target)
{
    const bool go_style = prof_text_is(target.page, "debug/pprof/profile");
    if (go_style)
        target.page = prof_text_of("pprof");
    prof_job *job = prof_job_begin(prof_buffer_append, &exchange->body);
    if (!job) {
        prof_answer_out_of_memory(exchange);
        return;
    }
    exchange->page = prof_job_parse(job, target);
    exchange->request = job->request;
    prof_job_end(job);
    exchange->status = prof_page_named(target.page) ? "400 Bad Request" : "404 Not Found";
    exchange->content_type = PROF_PLAIN_TEXT;

    prof_request *request = &exchange->request;
    request->hides_notes |= !prof_clients_are_trusted(policy);
    if (go_style && !request->watch_ns && !request->last_ns)
        request->watch_ns = PROF_PPROF_WATCH_NS;
    if (exchange->wants_head_only)
        request->watch_ns = 0;
}

/* Does all that is quick. That leaves either an answer, or a `page` for prof_answer_page. */
static void prof_understand(prof_exchange *exchange, const prof_policy *policy, prof_text head)
{
    prof_http_request request;
    prof_refusal refusal = prof_parse_http(&request, head);
    exchange->wants_head_only = prof_text_is(request.method, "HEAD");
    if (!refusal.status)
        refusal = prof_admit(policy, &request);
    if (refusal.status) {
        prof_answer_plainly(exchange, refusal.status, refusal.reason);
        return;
    }

    /* With its slash gone, Squid's empty name is the menu and not the dashboard. */
    prof_text_skip(&request.path, request.from_cache_manager ? "/" : "/squid-internal-mgr/");
    const prof_target target = prof_target_of(
        prof_text_is(request.path, "/squid-internal-mgr") ? prof_text_of("menu") : request.path);
    const int flip = prof_text_choice(target.page, "disable|enable");
    exchange->allowed_methods = flip >= 0 ? "POST" : "GET, HEAD";
    if (flip >= 0)
        prof_answer_switch(exchange, policy, request.method, flip);
    else if (prof_text_choice(request.method, "GET,HEAD") < 0)
        prof_answer_plainly(exchange, "405 Method Not Allowed",
                            "pages need GET or HEAD; POST is for /enable and /disable");
    else
        prof_understand_page(exchange, policy, target);
}

static void prof_answer_page(prof_exchange *exchange)
{
    prof_job *job = prof_job_begin(prof_buffer_append, &exchange->body);
    int error = ENOMEM;
    if (job) {
        job->request = exchange->request;
        job->since = exchange->watched_from;
        job->leaves_no_trace = true;
        prof_job_run(job, exchange->page);
        error = prof_job_end(job);
    }
    exchange->status = error ? "400 Bad Request" : PROF_OK;
    exchange->content_type = error ? PROF_PLAIN_TEXT : exchange->page->content_type;
    exchange->page = NULL;
    prof_moment_free(exchange->watched_from);
    exchange->watched_from = NULL;
    if (error && error != EINVAL)
        prof_answer_out_of_memory(exchange);
}

/* Writes the status line and headers into `head`, which has ample room. Returns their length. */
static size_t prof_answer_head(prof_exchange *exchange, char *head, size_t size)
{
    prof_writer out = prof_writer_on(head, size, NULL, NULL);
    prof_print(&out,
               "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %lu\r\nConnection: close\r\n"
               "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
               "X-Frame-Options: DENY\r\nCross-Origin-Resource-Policy: same-origin\r\n",
               exchange->status, exchange->content_type, exchange->body.len);
    if (exchange->allowed_methods)
        prof_print(&out, "Allow: %s\r\n", exchange->allowed_methods);
    if (strcmp(exchange->status, PROF_UNAUTHORIZED) == 0)
        prof_put(&out, "WWW-Authenticate: Basic realm=\"prof\"\r\n");
    prof_put(&out, "\r\n");
    if (exchange->wants_head_only)
        exchange->body.len = 0;
    return (size_t)(out.at - head);
}
