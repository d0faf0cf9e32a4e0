/* active: what is open right now, where, and for how long. */
#pragma once

#include "text_page.h"

static bool prof_pick_by_age(const prof_job *job, prof_thread_row *row)
{
    bool passes = row->open_count && prof_passes_filter(job, prof_text_of(row->who.name));
    for (size_t i = 0; i < row->open_count && !passes; i++)
        passes = prof_passes_filter(job, prof_section_name(row->open[i].section));
    row->rank = row->oldest_ns;
    return passes;
}

static void prof_put_open_sections(prof_job *job, prof_table *table, const prof_thread_row *row,
                                   uint64_t least_age_ns)
{
    for (size_t i = 0; i < row->open_count; i++) {
        const prof_open_section *open = &row->open[i];
        if (open->timed && open->age_ns < least_age_ns)
            return;
        if (i == 0) {
            prof_cell_text(table, prof_thread_label(&row->who), 0);
            prof_cell(table, prof_number(row->who.pid));
            prof_cell(table, prof_number(row->who.tid));
        } else {
            prof_cells_blank(table, 3);
        }
        prof_cell(table, prof_time_if(job, open->timed, open->age_ns));
        prof_cell_text(table, prof_section_name(open->section), open->depth - 1);
    }
}

static bool prof_pick_stuck(const prof_job *job, prof_thread_row *row)
{
    return row->oldest_ns >= PROF_SECOND && prof_pick_by_age(job, row);
}

/* Lists the open sections, or those over a second old, under `title`. False if there are none. */
static bool prof_put_active(prof_job *job, const char *title, bool only_stuck)
{
    const prof_thread_rows list =
        prof_pick_threads(job, only_stuck ? prof_pick_stuck : prof_pick_by_age);
    if (!list.count)
        return false;
    prof_put(&job->out, title);
    for (prof_table table = prof_table_of(&job->out, "<thread|pid|tid|open for|<section", 0);
         prof_table_pass(&table);)
        for (size_t i = 0; i < list.count; i++)
            prof_put_open_sections(job, &table, list.rows[i], only_stuck ? PROF_SECOND : 0);
    prof_put_cut(job, list.cut);
    return true;
}

static void prof_page_active(prof_job *job)
{
    job->request.last_ns = 0;
    if (!prof_look(job, PROF_WITH_OPEN_SECTIONS))
        return;
    prof_print(&job->out, "active: open sections at %s, oldest first\n\n",
               prof_utc(job->snapshot.utc_ns).text);
    if (!job->snapshot.enabled)
        prof_put(&job->out, "The probes are switched off.\n");
    else if (!prof_put_active(job, "", false))
        prof_put(&job->out, job->request.filter.len ? "Nothing open passes the filter.\n"
                                                    : "No section is open.\n");
    if (job->snapshot.has_flipped)
        prof_put(&job->out,
                 "Sections from before the probes were last switched on are not known.\n");
}
