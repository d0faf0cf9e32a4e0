/* Writing a page to a descriptor that belongs to the host: without changing its flags, raising a
 * signal, or waiting long for a reader that has stalled. */
#pragma once

#include "../pages/pages.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define PROF_LONGEST_STALL_MS 1000
#define PROF_LONGEST_DUMP_NS (10 * PROF_SECOND)

typedef struct prof_fd_sink {
    int fd, error;
    bool is_socket, is_pipe, is_terminal;
    uint64_t give_up_ns;
} prof_fd_sink;

/* The most that cannot block once poll has found room. A terminal reports room for as little as
 * 128 bytes, and looks again at each line end. */
static size_t prof_safe_length(const prof_fd_sink *sink, const char *data, size_t len)
{
    if (!sink->is_terminal)
        return sink->is_pipe ? prof_min(len, PIPE_BUF) : len;
    prof_text rest = prof_text_at(data, prof_min(len, 128));
    return prof_max(prof_text_cut(&rest, '\n').len, 1);
}

static ssize_t prof_write_some(const prof_fd_sink *sink, const char *data, size_t len)
{
    struct pollfd wanted = {sink->fd, POLLOUT, 0};
    int ready = poll(&wanted, 1, 0);
    if (ready == 0 && prof_steady_ns() < sink->give_up_ns)
        ready = poll(&wanted, 1, PROF_LONGEST_STALL_MS);
    if (ready == 0)
        return prof_fail(ETIMEDOUT);
    if (ready < 0 && errno == EINTR)
        return -1;
    return sink->is_socket ? send(sink->fd, data, len, MSG_DONTWAIT | MSG_NOSIGNAL)
                           : write(sink->fd, data, prof_safe_length(sink, data, len));
}

/* A prof_write_fn. */
static int prof_write_to_fd(void *ctx, const char *data, size_t len)
{
    prof_fd_sink *sink = (prof_fd_sink *)ctx;

    while (len && !sink->error) {
        const ssize_t written = prof_write_some(sink, data, len);
        if (written > 0) {
            data += written;
            len -= (size_t)written;
        } else if (written < 0 && errno != EINTR && errno != EAGAIN) {
            sink->error = errno;
        } else if (prof_steady_ns() >= sink->give_up_ns) {
            sink->error = ETIMEDOUT;
        }
    }
    return sink->error;
}

static prof_fd_sink prof_sink_on(int fd)
{
    struct stat status;
    prof_fd_sink sink = {fd, 0, false, false, false, prof_steady_ns() + PROF_LONGEST_DUMP_NS};
    if (fstat(fd, &status) != 0) {
        sink.error = errno;
        return sink;
    }
    sink.is_socket = S_ISSOCK(status.st_mode);
    sink.is_pipe = S_ISFIFO(status.st_mode);
    sink.is_terminal = S_ISCHR(status.st_mode) && isatty(fd);
    return sink;
}

/* A failed write raises SIGPIPE or SIGXFSZ. They are held back meanwhile, and one that a write of
 * ours raised is taken off the queue. */
typedef struct prof_write_guard {
    sigset_t mask_before, pending_before;
} prof_write_guard;

static void prof_guard_begin(prof_write_guard *guard)
{
    sigset_t raised;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &guard->mask_before);
    sigpending(&guard->pending_before);
}

static void prof_guard_end(prof_write_guard *guard, int error)
{
    const int signo = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (signo && !sigismember(&guard->pending_before, signo)) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, signo);
        const struct timespec no_wait = {0, 0};
        sigtimedwait(&raised, NULL, &no_wait);
    }
    pthread_sigmask(SIG_SETMASK, &guard->mask_before, NULL);
}

/* Returns 0 or an errno. */
static int prof_dump_to(prof_fd_sink *sink, const char *request)
{
    if (sink->error)
        return sink->error;
    prof_write_guard guard;
    prof_guard_begin(&guard);
    const int error = prof_render(request, prof_write_to_fd, sink) == 0 ? 0 : errno;
    prof_guard_end(&guard, sink->error);
    return sink->error ? sink->error : error;
}

int prof_dump(int fd, const char *request)
{
    const int saved_errno = errno;
    prof_fd_sink sink = prof_sink_on(fd);
    const int error = prof_dump_to(&sink, request);
    errno = saved_errno;
    return error ? prof_fail(error) : 0;
}
