/* The report on a signal. The handler writes it then and there, so it needs no thread and works
 * when the server is hung. The file is opened for each report, so no descriptor is held. */
#pragma once

#include "fd_dump.h"

#include <sys/syscall.h>

enum { PROF_DUMP_SIGNALS = 8 };

typedef enum prof_dump_state { PROF_IDLE, PROF_DUMPING, PROF_WANTED } prof_dump_state;

typedef struct prof_signal_dump {
    int signo;
    uint32_t state; /* a signal that finds another thread at work leaves PROF_WANTED for it */
    uint64_t rest_until_ns;
    int timer;
    bool has_timer;
} prof_signal_dump;

static prof_signal_dump prof_signal_dumps[PROF_DUMP_SIGNALS];

/* Absolute; empty for stderr. Kept apart, so that a fork need not touch their pages. */
static char *prof_path_for(const prof_signal_dump *dump)
{
    static char paths[PROF_DUMP_SIGNALS][PATH_MAX];
    return paths[dump - prof_signal_dumps];
}

/* O_NONBLOCK, or a FIFO with no reader would hang the open. */
#define PROF_APPENDING (O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* strerror is not safe in a signal handler. */
static const char *prof_file_error_in_words(int error)
{
    switch (error) {
    case EACCES:
        return "permission denied";
    case ELOOP:
        return "it is a symlink";
    case EMFILE:
        return "no descriptor is free";
    case ENOENT:
        return "its folder is gone";
    case ENOSPC:
        return "the disk is full";
    default:
        return "it failed";
    }
}

static void prof_explain_on_stderr(prof_fd_sink *sink, const char *path, int error)
{
    char buffer[256];
    prof_writer out = prof_writer_on(buffer, sizeof buffer, prof_write_to_fd, sink);
    prof_write_guard guard;
    prof_guard_begin(&guard);
    prof_print(&out, "prof: cannot append to %.*s: %s (errno %u). The report follows here.\n",
               (int)strlen(path), path, prof_file_error_in_words(error), (unsigned)error);
    prof_flush(&out);
    prof_guard_end(&guard, sink->error);
}

static void prof_report_to(const char *path)
{
    const int fd = path[0] ? open(path, PROF_APPENDING | O_CREAT, 0600) : -1;
    int error = errno;
    if (fd >= 0) {
        prof_fd_sink file = prof_sink_on(fd);

        error = prof_dump_to(&file, NULL);
        close(fd);
        if (!error)
            return;
    }
    prof_fd_sink standard_error = prof_sink_on(STDERR_FILENO);

    if (path[0])
        prof_explain_on_stderr(&standard_error, path, error);
    prof_dump_to(&standard_error, NULL);
}

/* The system calls are made directly, as libc's timer_create may call malloc. */
static void prof_timer_cancel(prof_signal_dump *dump)
{
    if (dump->has_timer)
        syscall(SYS_timer_delete, (long)dump->timer);
    dump->has_timer = false;
}

/* Gives the host `rest_ns` without a report, and has the signal sent again then. So no stream of
 * signals can starve a thread, and yet each is followed by a report that began after it. */
static void prof_defer_report(prof_signal_dump *dump, uint64_t rest_ns)
{
    const struct itimerspec delay = {
        {0, 0}, {(time_t)(rest_ns / PROF_SECOND), (long)(rest_ns % PROF_SECOND) | 1}};
    struct sigevent event;
    memset(&event, 0, sizeof event);
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = dump->signo;
    if (!dump->has_timer &&
        syscall(SYS_timer_create, (long)CLOCK_MONOTONIC, &event, &dump->timer) != 0)
        return;
    dump->has_timer = true;
    PROF_STORE(dump->rest_until_ns, prof_kernel_ns(CLOCK_MONOTONIC) + rest_ns);
    syscall(SYS_timer_settime, (long)dump->timer, 0L, &delay, NULL);
}

static void prof_answer_signal(prof_signal_dump *dump)
{
    const uint64_t began_ns = prof_kernel_ns(CLOCK_MONOTONIC);
    if (began_ns < PROF_LOAD(dump->rest_until_ns) ||
        PROF_EXCHANGE(dump->state, PROF_WANTED) != PROF_IDLE)
        return;
    PROF_STORE(dump->state, PROF_DUMPING);
    prof_timer_cancel(dump);
    prof_report_to(prof_path_for(dump));

    const uint64_t took_ns = prof_kernel_ns(CLOCK_MONOTONIC) - began_ns;
    sigset_t pending;
    if (sigpending(&pending) == 0 && sigismember(&pending, dump->signo))
        prof_defer_report(dump, took_ns);
    for (uint32_t state = PROF_DUMPING; !PROF_SWAP_IF(dump->state, state, PROF_IDLE);
         state = PROF_DUMPING) {
        PROF_STORE(dump->state, PROF_DUMPING);
        prof_defer_report(dump, took_ns);
    }
}

static void prof_on_signal(int signo)
{
    const int saved_errno = errno;
    for (size_t i = 0; i < PROF_DUMP_SIGNALS; i++)
        if (PROF_LOAD(prof_signal_dumps[i].signo) == signo)
            prof_answer_signal(&prof_signal_dumps[i]);
    errno = saved_errno;
}

/* Waits for a report in another thread to end, and holds off the next. Reports have time limits. */
static void prof_hold_reports(prof_signal_dump *dump)
{
    for (uint32_t idle = PROF_IDLE; !PROF_SWAP_IF(dump->state, idle, PROF_DUMPING);
         idle = PROF_IDLE)
        poll(NULL, 0, 1);
}

/* Writes `path` as an absolute path into PATH_MAX bytes. Returns 0 or an errno. */
static int prof_absolute_path(char *absolute, prof_text path)
{
    size_t len = 0;
    if (!path.len)
        return ENOENT;
    if (path.data[0] != '/') {
        if (!getcwd(absolute, PATH_MAX - 1))
            return errno;
        len = strlen(absolute);
        absolute[len++] = '/';
    }
    if (path.len >= PATH_MAX - len)
        return ENAMETOOLONG;
    memcpy(absolute + len, path.data, path.len);
    absolute[len + path.len] = '\0';
    return 0;
}

/* Finds out now what would fail at each signal. It makes no file: one made by root would be closed
 * to the server once that has dropped root. */
static int prof_check_report_path(char *absolute)
{
    struct stat status;
    if (lstat(absolute, &status) == 0) {
        if (S_ISLNK(status.st_mode) || S_ISDIR(status.st_mode))
            return S_ISLNK(status.st_mode) ? ELOOP : EISDIR;
        return faccessat(AT_FDCWD, absolute, W_OK, AT_EACCESS) == 0 ? 0 : errno;
    }
    if (errno != ENOENT)
        return errno;
    char *name = strrchr(absolute, '/') + 1;
    const char first = *name;
    *name = '\0';
    const int error = faccessat(AT_FDCWD, absolute, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
    *name = first;
    return error;
}

static prof_signal_dump *prof_signal_dump_for(int signo)
{
    for (size_t i = 0; i < PROF_DUMP_SIGNALS; i++) {
        int taken_by = 0;
        if (PROF_SWAP_IF(prof_signal_dumps[i].signo, taken_by, signo) || taken_by == signo)
            return &prof_signal_dumps[i];
    }
    return NULL;
}

/* A handler that returns from a fault meets it again. */
static bool prof_can_handle(int signo)
{
    return signo != SIGSEGV && signo != SIGBUS && signo != SIGFPE && signo != SIGILL &&
           signo != SIGKILL && signo != SIGSTOP;
}

int prof_dump_on_signal(int signo, const char *path)
{
    struct sigaction action;
    if (!prof_can_handle(signo) || sigaction(signo, NULL, &action) != 0)
        return prof_fail(EINVAL);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
        action.sa_handler != prof_on_signal)
        return prof_fail(EBUSY);

    char absolute[PATH_MAX] = "";
    int error = path ? prof_absolute_path(absolute, prof_text_of(path)) : 0;
    if (path && !error)
        error = prof_check_report_path(absolute);
    prof_signal_dump *dump = error ? NULL : prof_signal_dump_for(signo);
    if (!dump)
        return prof_fail(error ? error : ENOSPC);
    prof_hold_reports(dump);
    memcpy(prof_path_for(dump), absolute, strlen(absolute) + 1);
    PROF_STORE(dump->state, PROF_IDLE);

    /* No other handler may run inside this one, and perhaps longjmp out of it. */
    memset(&action, 0, sizeof action);
    sigfillset(&action.sa_mask);
    action.sa_handler = prof_on_signal;
    action.sa_flags = SA_RESTART;
    return sigaction(signo, &action, NULL);
}

/* Ignoring, unlike an empty handler, leaves nothing that points into an unloaded library. */
static void prof_signal_dumps_end(void)
{
    for (size_t i = 0; i < PROF_DUMP_SIGNALS; i++) {
        const int signo = PROF_LOAD(prof_signal_dumps[i].signo);
        struct sigaction action;
        if (!signo || sigaction(signo, NULL, &action) != 0 || action.sa_handler != prof_on_signal)
            continue;
        action.sa_handler = SIG_IGN;
        sigaction(signo, &action, NULL);
        prof_hold_reports(&prof_signal_dumps[i]);
        prof_timer_cancel(&prof_signal_dumps[i]);
        PROF_STORE(prof_signal_dumps[i].state, PROF_IDLE);
    }
}

/* For a forked child, which has no timer, nor the thread that may have been reporting. */
static void prof_signal_dumps_release(void)
{
    for (prof_signal_dump *dump = prof_signal_dumps; dump < prof_signal_dumps + PROF_DUMP_SIGNALS;
         dump++) {
        if (!dump->signo)
            continue;
        dump->has_timer = false;
        PROF_STORE(dump->rest_until_ns, 0);
        PROF_STORE(dump->state, PROF_IDLE);
    }
}
