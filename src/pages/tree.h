/* tree: the figures by call path. */
#pragma once

#include "text_page.h"

static void prof_page_tree(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS))
        return;
    size_t cut = 0;
    const prof_row *first = prof_pick_paths(job, &cut);
    prof_put_heading(job, "tree");
    prof_figures_table figures = prof_figures_table_of(job, "<path" PROF_FIGURE_HEADINGS, false);
    while (prof_table_pass(&figures.table)) {
        for (const prof_row *row = first; row; row = prof_next_path(row))
            prof_put_figures(job, &figures, row, row->depth - 1);
        prof_put_own_rows(job, &figures.table);
    }
    if (!first)
        prof_put_no_rows(job);
    prof_put_cut(job, cut);
    prof_put_legend(job, &figures);
}
