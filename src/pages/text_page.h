/* What the text pages share: the lines above a table, and the table of figures. */
#pragma once

#include "table.h"
#include "warnings.h"

static const char *prof_clock_source(void)
{
    return prof_clock.uses_counter ? PROF_COUNTER_NAME : "monotonic";
}

static void prof_put_clock(prof_writer *out)
{
    prof_print(out, "clock: %s", prof_clock_source());
    if (prof_clock.uses_counter)
        prof_print(out, " at %sHz", prof_magnitude(100 * prof_clock.hz).text);
    prof_print(out, " (%s); resolution %s; a section costs %s\n", prof_clock.reason,
               prof_duration(prof_clock.resolution_ns).text,
               prof_duration(prof_section_cost_ns()).text);
}

static void prof_put_title(prof_job *job, const char *page, const char *since)
{
    static const char *const units[] = {
        "", "; times in ns", "; times in us", "; times in ms", "; times in s", "; times in cycles"};
    const prof_snapshot *snapshot = &job->snapshot;

    prof_print(&job->out, "%s: %s %s%s%s%s\n", page, prof_duration(snapshot->window_ns).text, since,
               snapshot->has_flipped ? ", switched off for part of it" : "",
               units[job->request.unit],
               job->request.unit == PROF_UNIT_CYCLES && !prof_clock.uses_counter
                   ? ", which on this clock are ns"
                   : "");
}

static void prof_put_heading(prof_job *job, const char *page)
{
    const bool since_start = job->snapshot.window_ns == job->snapshot.uptime_ns;
    prof_put_title(job, page, since_start ? "since start" : "up to now");
    prof_put_clock(&job->out);
    prof_warn_of_all(job);
    prof_put_char(&job->out, '\n');
}

static void prof_put_no_rows(prof_job *job)
{
    prof_put(&job->out, job->request.filter.len ? "Nothing passes the filter.\n"
                                                : "No call has ended in this time.\n");
}

static void prof_put_cut(prof_job *job, size_t cut)
{
    if (cut)
        prof_print(&job->out, "... and %lu more, past limit=%lu\n", cut, job->request.limit);
}

/* A table with a row of figures for each section, span or path. */
typedef struct prof_figures_table {
    prof_table table;
    bool has_estimates, has_short;
} prof_figures_table;

#define PROF_FIGURE_HEADINGS "|calls|rate/s|total|self|share|mean|p50|p99|p99.9|max|off-cpu|<"

enum {
    PROF_SELF_COLUMNS = 1 << 4 | 1 << 5,
    PROF_OFF_CPU_COLUMN = 1 << 11,
    PROF_COLUMNS_AFTER_SHARE = 7
};

static prof_figures_table prof_figures_table_of(prof_job *job, const char *headings, bool of_spans)
{
    const unsigned hidden = (of_spans ? PROF_SELF_COLUMNS : 0) |
                            (of_spans || !prof_settings.cpu_time ? PROF_OFF_CPU_COLUMN : 0);
    const prof_figures_table figures = {prof_table_of(&job->out, headings, hidden), false, false};
    return figures;
}

static prof_figure prof_time_if(const prof_job *job, bool known, uint64_t ns)
{
    return known ? prof_time(job, ns) : prof_figure_of("-");
}

static void prof_put_figures(prof_job *job, prof_figures_table *figures, const prof_row *row,
                             size_t level)
{
    prof_table *table = &figures->table;
    const prof_stats *stats = &row->stats;
    prof_cell_text(table, row->name, level);
    prof_cell(table, prof_number(stats->calls));
    prof_cell(table, prof_rate(stats->calls, job->snapshot.window_ns));
    prof_cell(table, prof_time_if(job, stats->calls, stats->total_ns));
    prof_cell(table, prof_time_if(job, stats->calls, stats->self_ns));
    prof_cell(table, prof_percent(stats->self_ns, prof_whole_ns(&job->snapshot)));
    prof_cell(table, prof_time_if(job, row->measured, stats->mean_ns));
    prof_cell(table, prof_time_if(job, stats->timed, stats->p50_ns));
    prof_cell(table, prof_time_if(job, stats->timed, stats->p99_ns));
    prof_cell(table, prof_time_if(job, stats->timed, stats->p999_ns));
    prof_cell(table, prof_time_if(job, row->measured, stats->max_ns));
    prof_cell(table, prof_percent(stats->off_cpu_ns, stats->total_ns));
    prof_cell(table, prof_figure_of(row->estimated ? "~" : row->too_short ? "*" : ""));
    figures->has_estimates |= row->estimated;
    figures->has_short |= row->too_short;
}

static void prof_put_own_row(prof_job *job, prof_table *table, const char *name, uint64_t ns)
{
    prof_cell_word(table, prof_text_of(name));
    prof_cells_blank(table, 3);
    prof_cell(table, prof_time(job, ns));
    prof_cell(table, prof_percent(ns, prof_whole_ns(&job->snapshot)));
    prof_cells_blank(table, PROF_COLUMNS_AFTER_SHARE);
}

static void prof_put_own_rows(prof_job *job, prof_table *table)
{
    prof_put_own_row(job, table, "(probes)", job->snapshot.probe_ns);
    prof_put_own_row(job, table, "(unaccounted)", job->snapshot.unaccounted_ns);
}

static void prof_put_legend(prof_job *job, const prof_figures_table *figures)
{
    if (figures->has_estimates)
        prof_put(&job->out, "~ estimated from the calls that were timed: only calls is exact\n");
    if (figures->has_short)
        prof_put(&job->out, "* too short to measure well: time a larger piece, or use "
                            "PROF_start_sampled\n");
}

static prof_text prof_thread_label(const prof_identity *who)
{
    return prof_text_of(who->name[0] ? who->name : "-");
}
