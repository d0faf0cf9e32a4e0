/* slow: the slowest calls of each outermost section, and where their time went. */
#pragma once

#include "../read/slow_calls.h"
#include "text_page.h"

/* Stories carry their own times, so last= is exact here and needs no history. */
static uint64_t prof_slow_span_ns(const prof_job *job)
{
    return job->request.last_ns ? prof_min(job->request.last_ns, job->snapshot.uptime_ns)
                                : job->snapshot.window_ns;
}

static prof_slow_calls prof_pick_slow_calls(prof_job *job)
{
    const prof_snapshot *snapshot = &job->snapshot;
    prof_match_paths(job);
    const prof_slow_calls slow = prof_read_slow_calls(
        snapshot, prof_sub_or_zero(snapshot->taken_ns, prof_slow_span_ns(job)), job->request.limit);
    for (size_t i = 0; job->request.hides_notes && i < slow.count; i++)
        slow.calls[i].note.len = 0;
    return slow;
}

static void prof_put_share_of_call(prof_job *job, prof_table *table, const prof_slow_call *slow,
                                   uint64_t ns)
{
    prof_cell(table, prof_time(job, ns));
    prof_cell(table, prof_percent(ns, slow->duration_ns));
}

static void prof_put_breakdown(prof_job *job, prof_table *table, const prof_slow_call *slow)
{
    for (size_t i = 0; i < slow->call_count; i++) {
        const prof_inner_call *call = slow->calls[i];
        prof_cell_text(table, call->path->name, call->depth);
        prof_cell(table, prof_time(job, call->start_ns));
        prof_put_share_of_call(job, table, slow, call->duration_ns);
        prof_cell(table, prof_time(job, call->path->usual_ns));
        prof_cell(table, prof_time(job, call->off_cpu_ns));
        prof_cell(table, prof_figure_of(call->culprit ? "<-- culprit" : ""));
    }
    if (slow->omitted_calls) {
        prof_figure name = prof_figure_of("  (");
        prof_figure_add_number(&name, slow->omitted_calls, 1);
        prof_figure_add(&name, " more not kept)");
        prof_cell(table, name);
        prof_cells_blank(table, 1);
        prof_put_share_of_call(job, table, slow, slow->omitted_ns);
        prof_cells_blank(table, 3);
    }
    prof_cell(table, prof_figure_of("  (self)"));
    prof_cells_blank(table, 1);
    prof_put_share_of_call(job, table, slow, slow->self_ns);
    prof_cells_blank(table, 3);
}

static void prof_put_slow_call(prof_job *job, const prof_slow_call *slow)
{
    enum { PROF_WAIT_COLUMN = 1 << 5 };
    prof_writer *out = &job->out;
    const prof_text thread = prof_text_of(slow->who.name);
    prof_put(out, slow->path->is_span ? "\nspan " : "\n");
    prof_put_path(out, slow->path, " > ");
    prof_print(out, " took %s (usually %s", prof_time(job, slow->duration_ns).text,
               prof_time(job, slow->path->usual_ns).text);
    if (prof_settings.cpu_time && !slow->path->is_span)
        prof_print(out, "; %s off-cpu", prof_time(job, slow->off_cpu_ns).text);
    prof_print(out, ") at %s, pid %u, thread %u%s%.*s\n", prof_utc(slow->began_utc_ns).text,
               slow->who.pid, slow->who.tid, thread.len ? " " : "", PROF_ESCAPED(thread));
    if (slow->note.len)
        prof_print(out, "  note: %.*s\n", PROF_ESCAPED(slow->note));
    if (!slow->call_count && !slow->omitted_calls)
        return;
    for (prof_table table = prof_table_of(out, "<  inside|at|took|share|usually|off-cpu|<",
                                          prof_settings.cpu_time ? 0 : PROF_WAIT_COLUMN);
         prof_table_pass(&table);)
        prof_put_breakdown(job, &table, slow);
}

static void prof_page_slow(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS))
        return;
    const prof_slow_calls slow = prof_pick_slow_calls(job);

    prof_print(&job->out, "slow: the slowest calls of the last %s, by outermost section\n",
               prof_duration(prof_slow_span_ns(job)).text);
    if (job->request.hides_notes)
        prof_put(&job->out,
                 "Notes are withheld; on the endpoint they need a token or a unix socket.\n");
    prof_warn_of_recording(job);
    for (size_t i = 0; i < slow.count; i++)
        prof_put_slow_call(job, &slow.calls[i]);
    if (!slow.count)
        prof_put(&job->out, job->request.filter.len
                                ? "\nNo kept call has a path that passes the filter.\n"
                                : "\nNo call has been kept from this time.\n");
}
