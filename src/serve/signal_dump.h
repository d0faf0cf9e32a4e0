/* The report on a signal. The handler writes it then and there, so it needs no thread and works
 * when the server is hung. The file is opened for each report, so no descriptor is held. */
#pragma once

#include "fd_dump.h"

enum { PROF_DUMP_SIGNALS = 8 };

typedef enum prof_dump_state { PROF_IDLE, PROF_DUMPING, PROF_WANTED_AGAIN } prof_dump_state;

static struct prof_signal_dump {
    int signo;
    uint32_t state;
    char path[PATH_MAX]; /* absolute; empty for stderr */
} prof_signal_dumps[PROF_DUMP_SIGNALS];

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

static void prof_report_to(const char *path, const sigset_t *coalesced)
{
    const int fd = path[0] ? open(path, PROF_APPENDING | O_CREAT, 0600) : -1;
    int error = errno;
    if (fd >= 0) {
        prof_fd_sink file = prof_sink_on(fd);
        file.coalesced = coalesced;
        error = prof_dump_to(&file, NULL);
        close(fd);
        if (!error)
            return;
    }
    prof_fd_sink standard_error = prof_sink_on(STDERR_FILENO);
    standard_error.coalesced = coalesced;
    if (path[0])
        prof_explain_on_stderr(&standard_error, path, error);
    prof_dump_to(&standard_error, NULL);
}

/* Signals that come during a report get one more between them. Those that come during that one are
 * dropped, so that no stream of signals can keep a thread from the host. */
static void prof_answer_signal(struct prof_signal_dump *dump)
{
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, PROF_LOAD(dump->signo));
    uint32_t state = PROF_LOAD(dump->state);
    while (!PROF_SWAP_IF(dump->state, state, state == PROF_IDLE ? PROF_DUMPING : PROF_WANTED_AGAIN))
        continue;
    if (state != PROF_IDLE)
        return;
    prof_report_to(dump->path, NULL);
    state = PROF_DUMPING;
    if (!prof_take_signal(&own) && PROF_SWAP_IF(dump->state, state, PROF_IDLE))
        return;
    prof_report_to(dump->path, &own);
    PROF_STORE(dump->state, PROF_IDLE);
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
static void prof_hold_reports(struct prof_signal_dump *dump)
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

static struct prof_signal_dump *prof_signal_dump_for(int signo)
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
    struct prof_signal_dump *dump = error ? NULL : prof_signal_dump_for(signo);
    if (!dump)
        return prof_fail(error ? error : ENOSPC);
    prof_hold_reports(dump);
    memcpy(dump->path, absolute, strlen(absolute) + 1);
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
        PROF_STORE(prof_signal_dumps[i].state, PROF_IDLE);
    }
}

/* For a forked child, which lacks the thread that may have been reporting. */
static void prof_signal_dumps_release(void)
{
    for (size_t i = 0; i < PROF_DUMP_SIGNALS; i++)
        PROF_STORE(prof_signal_dumps[i].state, PROF_IDLE);
}
