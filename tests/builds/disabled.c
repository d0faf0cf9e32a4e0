/* What a program sees under -DPROF_DISABLE. Only ISO C is asked for, so strict mode hides POSIX. */
#include "prof.h"

#include "expect.h"
#include "host_handler.h"

#include <signal.h>
#include <string.h>

static int evaluations;

static void count_evaluation(void)
{
    evaluations++;
}

#define COUNTED(value) (count_evaluation(), value)

static int refuse(void *ctx, const char *data, size_t len)
{
    return ctx || data || len;
}

static void calls_succeed_and_evaluate_nothing(void)
{
    PROF_scope_sampled(scope, COUNTED(2));
    const prof_section section = prof_section_named(COUNTED("name"), COUNTED(4));
    prof_span span = {0, 0, 0};
    prof_stats stats;
    PROF_start_sampled(start, COUNTED(2));
    prof_start(COUNTED(section));
    prof_stop(COUNTED(section));
    prof_stop_noted(COUNTED(section), COUNTED("note"), COUNTED(4));
    PROF_stop_noted(start, COUNTED("note"), COUNTED(PROF_TO_NUL));
    prof_span_begin(COUNTED(&span), COUNTED(section));
    prof_span_end(COUNTED(&span));
    prof_span_end_noted(COUNTED(&span), COUNTED("note"), COUNTED(4));
    prof_record(COUNTED(section), COUNTED(1));
    prof_unwind(COUNTED(prof_mark()));
    prof_note(COUNTED("note"), COUNTED(4));
    prof_thread_name(COUNTED("name"));
    prof_enable(COUNTED(1));
    memset(&stats, 1, sizeof stats);
    EXPECT(prof_read(COUNTED(section), &stats) == 0 && stats.calls == 0 && stats.off_cpu_ns == 0);
    EXPECT(prof_dump(COUNTED(1), COUNTED("report")) == 0);
    EXPECT(prof_render(COUNTED("report"), COUNTED(&refuse), COUNTED(&span)) == 0);
    EXPECT(prof_content_type(COUNTED("report")) == NULL);
    EXPECT(prof_serve(COUNTED("127.0.0.1:0"), COUNTED("token")) == 0);
    EXPECT(prof_dump_on_signal(SIGUSR1, COUNTED("path")) == 0);
    EXPECT(evaluations == 0);
}

static void the_dump_signal_does_not_kill(void)
{
    EXPECT(signal(SIGUSR1, SIG_DFL) != SIG_ERR && prof_dump_on_signal(SIGUSR1, NULL) == 0);
    EXPECT(raise(SIGUSR1) == 0 && raise(SIGUSR1) == 0);
    prof_shutdown();
    EXPECT(raise(SIGUSR1) == 0);
}

static void a_hosts_handler_is_left_alone(void)
{
    install_host_handler(SIGUSR2);
    EXPECT(prof_dump_on_signal(SIGUSR2, NULL) == 0 && host_handler_is_intact(SIGUSR2));
}

int main(void)
{
    calls_succeed_and_evaluate_nothing();
    the_dump_signal_does_not_kill();
    a_hosts_handler_is_left_alone();
    return 0;
}
