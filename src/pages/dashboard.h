/* dashboard: one self-contained page that reads `json`. */
#pragma once

#include "job.h"

/* A string a line, as ISO C limits the length of one. The generator fills them in. */
static const char *const prof_dashboard_lines[] = {
    /* embed: dashboard.html */
    NULL,
};

static void prof_page_dashboard(prof_job *job)
{
    for (const char *const *line = prof_dashboard_lines; *line; line++)
        prof_print(&job->out, "%s\n", *line);
}
