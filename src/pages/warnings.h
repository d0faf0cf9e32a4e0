/* What a reader must know before trusting the figures: each warning says what happened, in which
 * section, and what to do. They are lines on a text page and strings in JSON. */
#pragma once

#include "job.h"

enum { PROF_WARNINGS_OF_A_KIND = 8 };

PROF_FORMAT(3) static void prof_warn(prof_job *job, const char *advice, const char *format, ...)
{
    const bool json = job->out.style == PROF_JSON;
    prof_put(&job->out, !json ? "warning: " : job->warnings ? ",\"" : "\"");
    va_list arguments;
    va_start(arguments, format);
    prof_vprint(&job->out, format, arguments);
    va_end(arguments);
    prof_print(&job->out, json ? " %s\"" : "\n         %s\n", advice);
    job->warnings++;
}

/* In the order of prof_fault. */
static const struct prof_fault_words {
    const char *counted_as, *what, *advice;
} prof_faults_in_words[PROF_FAULT_KINDS] = {
    {"abandoned", "started and never stopped",
     "Those calls are not counted. Stop it on every way out, or use PROF_scope; after a longjmp, "
     "prof_unwind."},
    {"stray", "stopped when it was not open",
     "Start it on the same thread first, and stop it once. Work that moves between threads needs a "
     "span."},
    {"backwards", "saw the clock go back, or was given a negative duration",
     "Those calls are counted, but not timed. If it goes on, set PROF_CLOCK=monotonic."},
    {"clock", "saw the counter jump or drift against the monotonic clock",
     "Jumps were taken out where they could be placed. If it goes on, set PROF_CLOCK=monotonic."},
    {"dropped", "stood in for a name that was over 255 bytes, or found no room",
     "The limits are 4096 run-time names and 8192 literal ones. Name the kind of work, not each "
     "key or URL."},
    {"dropped", "started more than 16383 levels deep",
     "Those calls are not counted; their time is in the section around them."},
    {"dropped", "started on a thread past the limit of 8192 alive at once",
     "Those calls are not counted."},
    {"dropped", "was probed in or cut short by a signal handler, during another probe",
     "Those calls are not counted."},
    {"dropped", "found no memory for its histogram",
     "Its calls and total are right, but its percentiles miss those calls. Raise PROF_MEMORY_MB."},
    {"dropped", "found no memory for its counts",
     "Those calls are not counted. Raise PROF_MEMORY_MB."},
};

/* The counts that `json` and `metrics` give. */
static const char *const prof_fault_totals[] = {"abandoned", "stray", "backwards", "dropped"};

static uint64_t prof_fault_total(const prof_snapshot *snapshot, const char *counted_as)
{
    uint64_t total = 0;
    for (size_t kind = 0; kind < PROF_FAULT_KINDS; kind++)
        if (strcmp(prof_faults_in_words[kind].counted_as, counted_as) == 0)
            for (size_t i = 0; i < snapshot->fault_count; i++)
                total += snapshot->faults[i].counts[kind];
    return total;
}

static const char *prof_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void prof_warn_of_faults(prof_job *job, size_t kind)
{
    const struct prof_fault_words *words = &prof_faults_in_words[kind];
    size_t sections = 0;
    for (size_t i = 0; i < job->snapshot.fault_count; i++) {
        const prof_section_faults *faults = &job->snapshot.faults[i];
        const uint64_t count = faults->counts[kind];
        if (!count || ++sections > PROF_WARNINGS_OF_A_KIND)
            continue;
        const prof_text name = prof_section_name((prof_section)faults->section);
        prof_warn(job, words->advice, "%s: '%.*s' %s, %lu time%s.", words->counted_as,
                  PROF_ESCAPED(name), words->what, count, prof_plural(count));
    }
    if (sections > PROF_WARNINGS_OF_A_KIND)
        prof_warn(job, "Mend those above to see the rest.",
                  "%s: the same holds of %lu more section%s.", words->counted_as,
                  sections - PROF_WARNINGS_OF_A_KIND,
                  prof_plural(sections - PROF_WARNINGS_OF_A_KIND));
}

/* The thread with most time that is in no row, if that is over half of its time and enough to mean
 * something. The time is either outside all sections, or in the own code of one that is open. */
static const prof_thread_row *prof_worst_covered(const prof_snapshot *snapshot, bool in_open,
                                                 uint64_t *missing_ns)
{
    const prof_thread_row *worst = NULL;
    *missing_ns = 10 * PROF_MILLISECOND - 1;
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        const prof_thread_row *thread = &snapshot->threads[i];
        const uint64_t ns = in_open ? thread->sums.in_open_ns : thread->sums.unaccounted_ns;
        if ((in_open ? thread->sums.calls : thread->longest_gap_after) &&
            ns > thread->sums.busy_ns && ns > *missing_ns) {
            worst = thread;
            *missing_ns = ns;
        }
    }
    return worst;
}

static void prof_warn_of_coverage(prof_job *job, bool in_open)
{
    uint64_t missing_ns;
    const prof_thread_row *worst = prof_worst_covered(&job->snapshot, in_open, &missing_ns);
    if (!worst)
        return;
    const prof_text name = prof_text_of(worst->who.name);
    const prof_text section =
        prof_section_name(in_open ? worst->longest_open : worst->longest_gap_after);
    prof_warn(
        job,
        in_open
            ? "That time is in no row until it ends. Put sections inside it, around its waits too."
            : "Put a section around what comes next, even if it only waits.",
        "%s: sections cover only %s of thread %u%s%.*s; %s '%.*s'.",
        in_open ? "open" : "unaccounted",
        prof_percent(worst->sums.busy_ns, (prof_u128)worst->sums.busy_ns + missing_ns).text,
        worst->who.tid, name.len ? " " : "", PROF_ESCAPED(name),
        in_open ? "the rest is in the unended" : "its longest gap came after",
        PROF_ESCAPED(section));
}

static void prof_warn_of_clock(prof_job *job)
{
    const int64_t slip = job->snapshot.slip_ticks;
    if (slip)
        prof_warn(job,
                  "Durations may be off by as much. Set PROF_CLOCK=monotonic if it keeps growing.",
                  "clock: in %s the counter has jumped or drifted %s %s the monotonic clock.",
                  prof_duration(job->snapshot.uptime_ns).text,
                  prof_duration(prof_ticks_to_ns(slip < 0 ? -(uint64_t)slip : (uint64_t)slip)).text,
                  slip < 0 ? "behind" : "ahead of");
    if (prof_clock.doubted)
        prof_warn(job, "Durations may be wrong. Unset PROF_CLOCK to use the monotonic clock.",
                  "clock: PROF_CLOCK insists on the counter, though %s.", prof_clock.reason);
    if (!prof_clock.ordered)
        prof_warn(job,
                  "Up to a few hundred ns, such as a cache miss, can land in the wrong section.",
                  "clock: with PROF_CLOCK=unordered, the counter is read out of order.");
}

static void prof_warn_of_window(prof_job *job)
{
    const prof_snapshot *snapshot = &job->snapshot;
    if (job->window_is_off)
        prof_warn(job,
                  snapshot->uptime_ns < job->request.last_ns
                      ? "The server has not run that long."
                      : "History is kept by the endpoint, or by calling prof_tick once or twice a "
                        "second in this process.",
                  "window: there is no history %s %s; this page covers the last %s.",
                  snapshot->window_ns < job->request.last_ns ? "as old as" : "from close to",
                  prof_duration(job->request.last_ns).text,
                  prof_duration(snapshot->window_ns).text);
}

/* Those that bear on any figure. */
static void prof_warn_of_recording(prof_job *job)
{
    if (!job->snapshot.enabled)
        prof_warn(job, "Switch them on with prof_enable(1), POST /enable or PROF_ENABLED=1.",
                  "the probes are switched off, so nothing is being recorded.");
    for (size_t i = 0; i < prof_settings.bad_count; i++) {
        const prof_bad_setting *bad = &prof_settings.bad[i];
        const prof_text value = prof_text_of(bad->value);
        prof_warn(job, "The default is used instead.",
                  "setting: %s=%.*s is not understood; it takes %s.", bad->name,
                  PROF_ESCAPED(value), bad->valid);
    }
    prof_warn_of_clock(job);
    for (size_t kind = 0; kind < PROF_FAULT_KINDS; kind++)
        prof_warn_of_faults(job, kind);
    if (!prof_arena_fits(job->snapshot.arena_used, sizeof(prof_story), PROF_FOR_SLOW_LOGS))
        prof_warn(job, "New threads and paths keep no slow calls. Raise PROF_MEMORY_MB.",
                  "memory: %s of the %lu MB arena is in use.",
                  prof_percent(job->snapshot.arena_used, prof_arena.size).text,
                  prof_arena.size >> 20);
}

static void prof_warn_of_all(prof_job *job)
{
    prof_warn_of_window(job);
    prof_warn_of_recording(job);
    prof_warn_of_coverage(job, false);
    prof_warn_of_coverage(job, true);
}
