/* cpu_profile: where the time goes, a row for each section, and then the spans. */
#pragma once

#include "text_page.h"

static void prof_put_sections(prof_job *job)
{
    const prof_rows list = prof_pick_sections(job);
    size_t spans_at = 0;
    while (spans_at < list.count && !list.rows[spans_at]->is_span)
        spans_at++;

    prof_figures_table figures = prof_figures_table_of(job, "<section" PROF_FIGURE_HEADINGS, false);
    const bool only_spans = list.count && !spans_at;
    while (!only_spans && prof_table_pass(&figures.table)) {
        for (size_t i = 0; i < spans_at; i++)
            prof_put_figures(job, &figures, list.rows[i], 0);
        prof_put_own_rows(job, &figures.table);
    }
    if (spans_at < list.count) {
        prof_put(&job->out, only_spans ? "" : "\n");
        figures.table = prof_figures_table_of(job, "<span" PROF_FIGURE_HEADINGS, true).table;
        while (prof_table_pass(&figures.table))
            for (size_t i = spans_at; i < list.count; i++)
                prof_put_figures(job, &figures, list.rows[i], 0);
    }
    if (!list.count)
        prof_put_no_rows(job);
    prof_put_cut(job, list.cut);
    prof_put_legend(job, &figures);
}

static void prof_page_cpu_profile(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS))
        return;
    prof_put_heading(job, "cpu_profile");
    prof_put_sections(job);
}
