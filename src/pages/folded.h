/* folded: a line for each path with its self time in nanoseconds, for flame graphs. */
#pragma once

#include "job.h"

static void prof_page_folded(prof_job *job)
{
    const prof_snapshot *snapshot = prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS);
    if (!snapshot)
        return;
    job->out.style = PROF_FOLDED;
    for (const prof_row *row = prof_pick_paths(job, NULL); row && !job->out.stopped;
         row = prof_next_path(row)) {
        if (row->chosen) {
            prof_put_path(&job->out, row, ";");
            prof_print(&job->out, " %lu\n", row->stats.self_ns);
        }
    }
    if (prof_shows_everything(job) && snapshot->probe_ns)
        prof_print(&job->out, "(probes) %lu\n", snapshot->probe_ns);
    if (prof_shows_everything(job) && snapshot->unaccounted_ns)
        prof_print(&job->out, "(unaccounted) %lu\n", snapshot->unaccounted_ns);
}
