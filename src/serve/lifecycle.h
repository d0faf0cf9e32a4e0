/* What belongs to one process, and so has to go in a forked child and when the library is unloaded.
 * This file includes all the others. */
#pragma once

#include "../read/stats.h"
#include "endpoint.h"

/* Apart from prof_shutdown, which may be bound to another module's copy of the library. */
static void prof_stop_serving(void)
{
    const int saved_errno = errno;
    prof_endpoint_stop();
    prof_signal_dumps_end();
    errno = saved_errno;
}

void prof_shutdown(void)
{
    prof_stop_serving();
}

static void prof_forget_parent(void)
{
    prof_endpoint_forget();
    prof_signal_dumps_release();
    prof_history_forget();
    prof_report_forget();
}

__attribute__((constructor(101))) static void prof_watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, prof_forget_parent);
}

/* Runs last, at exit and at dlclose. The arena stays: threads may still be probing, and their
 * robust mutexes are in it. */
__attribute__((destructor(101))) static void prof_at_unload(void)
{
    prof_stop_serving();
    prof_history_free();
    prof_report_forget();
    prof_keep_spare_scratch(NULL);
}
