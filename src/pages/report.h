/* report: what a signal prints. The profile since this process's previous report, then since start,
 * then whatever seems stuck. */
#pragma once

#include "active.h"
#include "cpu_profile.h"

/* A report takes it and puts a new one back, so two at once never share it. */
static prof_moment *prof_previous_report;

static void prof_report_forget(void)
{
    prof_moment_free(PROF_EXCHANGE(prof_previous_report, (prof_moment *)NULL));
}

/* Returns the moment at which the next report's first table begins. */
static prof_moment *prof_put_report(prof_job *job, const prof_moment *previous)
{
    const bool windowed = job->request.last_ns || job->since;
    const unsigned with_moment = windowed || job->leaves_no_trace ? 0 : PROF_WITH_MOMENT;
    prof_moment *moment = NULL;
    prof_print(&job->out, "=== prof report: pid %u, %s ===\n", prof_pid,
               prof_utc(prof_kernel_ns(CLOCK_REALTIME)).text);
    prof_put_clock(&job->out);

    if (previous || windowed) {
        job->since = previous ? previous : job->since;
        if (!prof_look(job, PROF_WITH_SECTIONS | with_moment))
            return NULL;
        moment = job->snapshot.moment;
        prof_put_char(&job->out, '\n');
        prof_put_title(job, "cpu_profile", previous ? "since the previous report" : "up to now");
        prof_warn_of_window(job);
        prof_put_sections(job);
        job->since = NULL;
        job->request.last_ns = 0;
    }
    if (!prof_look(job,
                   PROF_WITH_SECTIONS | PROF_WITH_OPEN_SECTIONS | (previous ? 0 : with_moment)))
        return moment;
    prof_put_char(&job->out, '\n');
    prof_put_title(job, "cpu_profile", "since start");
    prof_warn_of_all(job);
    prof_put(&job->out, job->warnings ? "\n" : "");
    prof_put_sections(job);
    prof_put_active(job, "\nopen for over a second:\n", true);
    prof_put_char(&job->out, '\n');
    return previous ? moment : job->snapshot.moment;
}

static void prof_page_report(prof_job *job)
{
    const bool follows_on = !job->leaves_no_trace && !job->request.last_ns;
    prof_moment *previous =
        follows_on ? PROF_EXCHANGE(prof_previous_report, (prof_moment *)NULL) : NULL;
    prof_moment *next = prof_put_report(job, previous);
    prof_flush(&job->out);

    /* A report that did not arrive leaves its calls to the next. */
    const bool arrived = next && !job->out.stopped && !job->scratch.failed;
    prof_moment_free(arrived ? previous : next);
    if (arrived || previous)
        prof_moment_free(PROF_EXCHANGE(prof_previous_report, arrived ? next : previous));
}
