/* threads: a row for each thread, to find the odd one. */
#pragma once

#include "text_page.h"

static bool prof_pick_by_work(const prof_job *job, prof_thread_row *row)
{
    const prof_sort_key key = job->request.sort;
    row->rank = key == PROF_BY_NAME    ? 0
                : key == PROF_BY_CALLS ? row->sums.calls
                                       : row->sums.busy_ns;
    return prof_passes_filter(job, prof_text_of(row->who.name)) ||
           (row->busiest && prof_passes_filter(job, prof_section_name(row->busiest)));
}

static void prof_put_thread(prof_job *job, prof_table *table, const prof_thread_row *row)
{
    const prof_thread_sums *sums = &row->sums;
    prof_cell_text(table, prof_thread_label(&row->who), 0);
    prof_cell(table, prof_number(row->who.pid));
    prof_cell(table, prof_number(row->who.tid));
    prof_cell(table, prof_figure_of(row->alive ? "alive" : "ended"));
    prof_cell(table, prof_number(row->earlier_threads));
    prof_cell(table, prof_number(sums->calls));
    prof_cell(table, prof_rate(sums->calls, job->snapshot.window_ns));
    prof_cell(table, prof_time(job, sums->busy_ns));
    prof_cell(table, prof_time(job, sums->unaccounted_ns));
    prof_cell_text(table, row->busiest ? prof_section_name(row->busiest) : prof_text_of("-"), 0);
    prof_cell(table, prof_time_if(job, row->busiest, row->busiest_ns));
}

static void prof_page_threads(prof_job *job)
{
    enum { PROF_EARLIER_COLUMN = 1 << 4 };
    if (!prof_look(job, PROF_WITH_SECTIONS))
        return;
    const prof_thread_rows list = prof_pick_threads(job, prof_pick_by_work);
    bool any_earlier = false;
    for (size_t i = 0; i < list.count; i++)
        any_earlier |= list.rows[i]->earlier_threads != 0;

    prof_put_heading(job, "threads");
    prof_table table = prof_table_of(&job->out,
                                     "<thread|pid|tid|<state|earlier|calls|rate/s|in sections|"
                                     "unaccounted|<busiest since start|self",
                                     any_earlier ? 0 : PROF_EARLIER_COLUMN);
    while (prof_table_pass(&table))
        for (size_t i = 0; i < list.count; i++)
            prof_put_thread(job, &table, list.rows[i]);
    if (!list.count)
        prof_put_no_rows(job);
    prof_put_cut(job, list.cut);
    if (any_earlier)
        prof_put(&job->out, "earlier: threads that had ended, whose figures this row includes\n");
    prof_print(&job->out, "memory: %lu KB in use, of %lu MB reserved\n",
               job->snapshot.arena_used >> 10, prof_arena.size >> 20);
}
