/* prof_dump_on_signal, in hosts that move, drop root, rotate logs and hang. */
#include "support/client.h"
#include "support/counters.h"
#include "support/process.h"

#include <poll.h>
#include <sys/stat.h>
#include <time.h>

#define HEADING "=== prof report"
enum { NOBODY = 65534 };

static void set_up(void)
{
    use_injected_clock();
    enter_scratch_folder();
    add_sections(1);
}

static void report_to(const char *path)
{
    assert_int_equal(prof_dump_on_signal(SIGUSR1, path), 0);
}

static size_t reports_in(const char *path)
{
    return occurrences(read_file(path), HEADING);
}

/* Sends the signal, and returns what that put on stderr. */
static const char *signal_and_read_stderr(void)
{
    const int real_stderr = capture_stderr();
    errno = EDOM;
    raise(SIGUSR1);
    const int error = errno;
    const char *text = release_stderr(real_stderr);
    assert_int_equal(error, EDOM);
    return text;
}

static void assert_failure_is_reported(const char *reason)
{
    const char *text = signal_and_read_stderr();
    assert_contains(text, "prof: cannot append to /");
    assert_contains(text, reason);
    assert_contains(text, "\nsection.0 ");
}

static void assert_refused(int signo, const char *path, int error)
{
    void (*const handler)(int) = handler_of(signo);
    assert_int_equal(prof_dump_on_signal(signo, path), -1);
    assert_int_equal(errno, error);
    assert_true(handler_of(signo) == handler);
}

TEST(signal_prints_the_report_on_stderr)
{
    set_up();
    report_to(NULL);
    const char *text = signal_and_read_stderr();
    assert_contains(text, text_of(HEADING ": pid %d, 2027-01-02T00:00:00", getpid()));
    assert_contains(text, "\nsection.0 ");
    assert_contains(signal_and_read_stderr(), "since the previous report");
}

TEST(report_file_is_private_appended_to_and_not_held_open)
{
    struct stat status;
    set_up();
    umask(0);
    const size_t descriptors = entries_in("/proc/self/fd");
    report_to("report");
    assert_int_equal(entries_in("."), 0);
    assert_string_equal(signal_and_read_stderr(), "");
    raise(SIGUSR1);
    assert_int_equal(reports_in("report"), 2);
    assert_true(stat("report", &status) == 0 && (status.st_mode & 07777) == 0600);
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
}

TEST(report_path_is_copied_and_survives_chdir)
{
    char path[] = "report";
    set_up();
    report_to(path);
    path[0] = 'x';
    assert_true(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    raise(SIGUSR1);
    assert_int_equal(reports_in("../report"), 1);
    assert_int_equal(entries_in("."), 0);
}

TEST(report_path_survives_log_rotation)
{
    set_up();
    report_to("report");
    raise(SIGUSR1);
    assert_int_equal(rename("report", "report.1"), 0);
    raise(SIGUSR1);
    assert_int_equal(reports_in("report.1"), 1);
    assert_int_equal(reports_in("report"), 1);
    assert_int_equal(truncate("report", 0), 0);
    raise(SIGUSR1);
    assert_int_equal(reports_in("report"), 1);
}

static void report_from_a_jail(void)
{
    assert_true(chroot(".") == 0 && chdir("/") == 0);
    assert_failure_is_reported("its folder is gone");
    report_to("/inside");
    raise(SIGUSR1);
}

TEST(report_after_chroot_says_why_it_is_on_stderr)
{
    skip_if(geteuid() != 0);
    set_up();
    report_to("report");
    run_in_child(report_from_a_jail);
    assert_int_equal(reports_in("inside"), 1);
}

static void report_as_nobody(void)
{
    assert_int_equal(setuid(NOBODY), 0);
    assert_failure_is_reported("permission denied");
    assert_refused(SIGUSR1, "report", EACCES);
    raise(SIGUSR2);
}

TEST(report_after_setuid_arrives_or_says_why_not)
{
    skip_if(geteuid() != 0);
    set_up();
    assert_true(chmod(".", 0755) == 0 && mkdir("logs", 0700) == 0);
    assert_int_equal(chown("logs", NOBODY, NOBODY), 0);
    report_to("report");
    assert_int_equal(prof_dump_on_signal(SIGUSR2, "logs/report"), 0);
    run_in_child(report_as_nobody);
    assert_int_equal(reports_in("logs/report"), 1);
}

TEST(report_is_never_written_through_a_symlink)
{
    set_up();
    assert_int_equal(symlink("target", "link"), 0);
    assert_refused(SIGUSR1, "link", ELOOP);
    report_to("report");
    assert_int_equal(rename("link", "report"), 0);
    assert_failure_is_reported("it is a symlink");
    assert_int_equal(access("target", F_OK), -1);
}

TEST(report_that_cannot_reach_its_file_says_why_on_stderr)
{
    set_up();
    report_to("/dev/full");
    assert_failure_is_reported("the disk is full");
    assert_int_equal(mkfifo("unread", 0600), 0);
    report_to("unread");
    assert_failure_is_reported(text_of("errno %d", ENXIO));

    report_to("report");
    const int real_stderr = capture_stderr();
    const rlim_t before = set_limit(RLIMIT_NOFILE, 3);
    raise(SIGUSR1);
    set_limit(RLIMIT_NOFILE, before);
    assert_contains(release_stderr(real_stderr), "no descriptor is free");
    raise(SIGUSR1);
    assert_int_equal(reports_in("report"), 1);
}

static void report_to_broken_stderr(void)
{
    int ends[2];
    handle_signal(SIGPIPE, SIG_DFL);
    assert_true(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) > 0);
    raise(SIGUSR1);
    close(STDERR_FILENO);
    raise(SIGUSR1);
}

TEST(report_to_a_broken_stderr_does_not_kill_the_host)
{
    set_up();
    report_to(NULL);
    run_in_child(report_to_broken_stderr);
    report_to("/dev/full");
    run_in_child(report_to_broken_stderr);
}

TEST(bad_signals_and_paths_are_refused_at_once)
{
    set_up();
    assert_refused(0, NULL, EINVAL);
    assert_refused(1000, NULL, EINVAL);
    assert_refused(SIGKILL, NULL, EINVAL);
    assert_refused(SIGSEGV, NULL, EINVAL);
    assert_refused(SIGUSR1, "", ENOENT);
    assert_refused(SIGUSR1, "missing/report", ENOENT);
    assert_refused(SIGUSR1, ".", EISDIR);
    assert_refused(SIGUSR1, text_of("%5000d", 1), ENAMETOOLONG);
}

static void hosts_handler(int signo)
{
    (void)signo;
}

TEST(signal_is_never_taken_from_its_owner)
{
    handle_signal(SIGUSR1, hosts_handler);
    assert_refused(SIGUSR1, NULL, EBUSY);
    assert_int_equal(prof_dump_on_signal(SIGUSR2, NULL), 0);
    handle_signal(SIGUSR2, hosts_handler);
    prof_shutdown();
    assert_true(handler_of(SIGUSR1) == hosts_handler && handler_of(SIGUSR2) == hosts_handler);
}

TEST(shutdown_leaves_the_signal_harmless_and_the_probes_working)
{
    set_up();
    prof_shutdown();
    report_to(NULL);
    prof_shutdown();
    prof_shutdown();
    assert_string_equal(signal_and_read_stderr(), "");
    add_sections(1);
    assert_int_equal(calls_in(section(profile("json"), "section.0")), 2);
    report_to(NULL);
    assert_contains(signal_and_read_stderr(), HEADING);
}

static int wake_up[2];
static _Atomic pid_t sleeper_id;
static ssize_t bytes_read;

static void sleep_in_read(void)
{
    char byte;
    sleeper_id = gettid();
    bytes_read = read(wake_up[0], &byte, 1);
}

static bool has_reported(const char *path, const char *part)
{
    return access(path, F_OK) == 0 && strstr(read_file(path), part);
}

TEST(signal_does_not_fail_the_hosts_system_call)
{
    skip_if(EMULATED || UNDER_TSAN); /* it holds a signal back until read returns */
    set_up();
    report_to("report");
    assert_int_equal(pipe(wake_up), 0);
    const pthread_t sleeper = start_thread(sleep_in_read);
    WAIT_UNTIL(sleeper_id && strstr(read_file(text_of("/proc/%d/stat", sleeper_id)), ") S "));
    pthread_kill(sleeper, SIGUSR1);
    WAIT_UNTIL(has_reported("report", HEADING));
    assert_int_equal(write(wake_up[1], "", 1), 1);
    join_thread(sleeper);
    assert_int_equal(bytes_read, 1);
}

/* These tests need the real clock: the host's rest is as long as the report took. */
static void make_reports_long(void)
{
    enter_scratch_folder();
    for (int i = 0; i < 1000; i++)
        prof_record(named(text_of("span.%d", i)), 1000);
}

static int narrow_pipe;
static atomic_size_t reports_seen, reports_wanted;
static atomic_bool has_shut_down;

static void report_until_satisfied(void)
{
    raise(SIGUSR1);
    WAIT_UNTIL(reports_seen >= reports_wanted);
    prof_shutdown();
    has_shut_down = true;
}

/* Returns once a report has begun on a new thread, to a pipe that holds only a part of it. */
static pthread_t hold_up_a_report(size_t wanted)
{
    make_reports_long();
    assert_int_equal(mkfifo("narrow", 0600), 0);
    narrow_pipe = open("narrow", O_RDWR | O_NONBLOCK);
    assert_true(fcntl(narrow_pipe, F_SETPIPE_SZ, 4096) > 0);
    report_to("narrow");
    reports_wanted = wanted;
    const pthread_t reporter = start_thread(report_until_satisfied);
    assert_int_equal(poll(&(struct pollfd){narrow_pipe, POLLIN, 0}, 1, -1), 1);
    return reporter;
}

static void read_the_reports(pthread_t reporter)
{
    for (; !has_shut_down; usleep(100))
        reports_seen += occurrences(read_to_end(narrow_pipe), HEADING);
    join_thread(reporter);
}

TEST(signals_to_the_reporting_thread_are_answered_together_afterwards)
{
    const pthread_t reporter = hold_up_a_report(2);
    mask_signal(SIG_BLOCK, SIGUSR1);
    for (int i = 0; i < 100; i++)
        pthread_kill(reporter, SIGUSR1);
    read_the_reports(reporter);
    assert_in_range(reports_seen, 2, 10);
}

TEST(signals_to_another_thread_during_a_report_are_answered_together_afterwards)
{
    const pthread_t reporter = hold_up_a_report(2);
    for (int i = 0; i < 100; i++)
        raise(SIGUSR1);
    mask_signal(SIG_BLOCK, SIGUSR1);
    read_the_reports(reporter);
    assert_int_equal(reports_seen, 2);
}

static int childs_signal;

static void report_and_shut_down(void)
{
    assert_int_equal(prof_dump_on_signal(childs_signal, "from-child"), 0);
    raise(childs_signal);
    prof_shutdown();
}

static void assert_child_can_report(int signo)
{
    childs_signal = signo;
    run_in_child(report_and_shut_down);
    assert_int_equal(reports_in("from-child"), 1);
}

TEST(child_forked_during_another_threads_report_can_report)
{
    skip_if(UNDER_TSAN); /* it runs no handler in the child of a threaded process */
    const pthread_t reporter = hold_up_a_report(1);
    assert_child_can_report(SIGUSR1);
    read_the_reports(reporter);
    assert_int_equal(reports_seen, 1);
}

TEST(deferred_report_binds_no_child_and_leaves_no_timer_after_shutdown)
{
    skip_if(UNDER_TSAN); /* it merges queued signals */
    skip_if(EMULATED || access("/proc/self/timers", R_OK) != 0);
    set_up();
    charge_each_read(HOURS);
    assert_int_equal(prof_dump_on_signal(SIGRTMIN, "report"), 0);
    raise_twice_at_once(SIGRTMIN);
    assert_int_equal(reports_in("report"), 1);
    assert_contains(read_file("/proc/self/timers"), "ID:");
    assert_child_can_report(SIGRTMIN);

    prof_shutdown();
    assert_string_equal(read_file("/proc/self/timers"), "");
    assert_int_equal(prof_dump_on_signal(SIGRTMIN, "report"), 0);
    raise(SIGRTMIN);
    assert_int_equal(reports_in("report"), 2);
}

/* Signals come many times faster than reports can be written. A starved host never gets back from
 * the first, and is ended by the limit. */
TEST(storm_of_signals_does_not_starve_the_host)
{
    enum { EVERY_NS = 100000, TURNS = 50 };
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    make_reports_long();
    report_to("/dev/null");
    set_limit(RLIMIT_CPU, 20);
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, EVERY_NS}, {0, EVERY_NS}}, NULL);
    for (int turn = 0; turn < TURNS; turn++) {
        mask_signal(SIG_BLOCK, SIGUSR1);
        WAIT_UNTIL(is_pending(SIGUSR1));
        mask_signal(SIG_UNBLOCK, SIGUSR1);
    }
    timer_delete(timer);
    prof_shutdown();
    assert_contains(page("report"), "since the previous report");
}

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static atomic_int locks_held;

static void lock_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    locks_held++;
    WAIT_UNTIL(locks_held == 2);
    pthread_mutex_lock(second);
}

static void transfer(void)
{
    prof_thread_name("teller");
    PROF_scope(transfer);
    lock_both(&accounts, &journal);
}

static void audit(void)
{
    prof_thread_name("auditor");
    PROF_scope(audit);
    lock_both(&journal, &accounts);
}

static void assert_stuck(const char *report, const char *thread, const char *age_and_section)
{
    assert_contains(report, "open for over a second:");
    const char *rows = strstr(report, "open for over a second:");
    assert_contains(rows, thread);
    const char *row = strstr(rows, thread);
    assert_contains(text_of("%.*s", (int)strcspn(row, "\n"), row), age_and_section);
}

static void deadlock_and_signal(void)
{
    const pthread_t teller = start_thread(transfer);
    WAIT_UNTIL(locks_held == 1);
    wait_for(30 * SECONDS);
    start_thread(audit);
    WAIT_UNTIL(locks_held == 2);
    wait_for(12 * SECONDS);
    pthread_kill(UNDER_TSAN ? pthread_self() : teller, SIGUSR1); /* it defers signals in a lock */
    WAIT_UNTIL(has_reported("report", HEADING));
    prof_shutdown(); /* waits for the report to end */
}

TEST(report_names_two_deadlocked_threads_and_their_ages)
{
    set_up();
    report_to("report");
    run_in_child(deadlock_and_signal);
    assert_stuck(read_file("report"), "teller", " 42.0s  transfer");
    assert_stuck(read_file("report"), "auditor", " 12.0s  audit");
}
