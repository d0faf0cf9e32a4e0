/* trace: the slow calls as Chrome trace JSON, for Perfetto. */
#pragma once

#include "slow.h"

/* The events of a track must nest, which spans do not: each gets a track above any real tid. */
enum { PROF_FIRST_SPAN_TRACK = 1 << 22 };

/* Leaves the event's `args` open. */
static void prof_trace_event(prof_job *job, const prof_slow_call *slow, uint64_t track,
                             const prof_inner_call *call)
{
    prof_print(
        &job->out,
        ",\n{\"name\":\"%.*s\",\"ph\":\"X\",\"ts\":%s,\"dur\":%s,\"pid\":%u,\"tid\":%lu,"
        "\"args\":{\"usual_ns\":%lu",
        PROF_ESCAPED(call->path->name), prof_decimal(slow->begin_ns + call->start_ns, 3, "").text,
        prof_decimal(call->duration_ns, 3, "").text, slow->who.pid, track, call->path->usual_ns);
    if (prof_settings.cpu_time && !call->path->is_span)
        prof_print(&job->out, ",\"off_cpu_ns\":%lu", call->off_cpu_ns);
    if (call->culprit)
        prof_put(&job->out, ",\"culprit\":true");
}

static void prof_trace_call(prof_job *job, const prof_slow_call *slow, size_t number)
{
    prof_writer *out = &job->out;
    const bool is_span = slow->path->is_span;
    const uint64_t track = is_span ? PROF_FIRST_SPAN_TRACK + number : slow->who.tid;
    const prof_text track_name =
        is_span ? slow->path->name : prof_text_of(slow->who.name[0] ? slow->who.name : "thread");
    prof_print(out,
               "%s\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%u,\"tid\":%lu,"
               "\"args\":{\"name\":\"%s%.*s\"}}",
               number ? "," : "", slow->who.pid, track, is_span ? "span " : "",
               PROF_ESCAPED(track_name));

    const prof_inner_call whole = {slow->path,       0, 0,     slow->duration_ns,
                                   slow->off_cpu_ns, 0, false, NULL};
    prof_trace_event(job, slow, track, &whole);
    prof_print(out, ",\"time\":\"%s\",\"omitted_calls\":%lu", prof_utc(slow->began_utc_ns).text,
               slow->omitted_calls);
    if (slow->note.len)
        prof_print(out, ",\"note\":\"%.*s\"", PROF_ESCAPED(slow->note));
    prof_put(out, "}}");
    for (size_t i = 0; i < slow->call_count; i++) {
        prof_trace_event(job, slow, track, slow->calls[i]);
        prof_put(out, "}}");
    }
}

static void prof_page_trace(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS))
        return;
    const prof_slow_calls slow = prof_pick_slow_calls(job);
    job->out.style = PROF_JSON;
    prof_put(&job->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    for (size_t i = 0; i < slow.count; i++)
        prof_trace_call(job, &slow.calls[i], i);
    prof_put(&job->out, "\n]}\n");
}
