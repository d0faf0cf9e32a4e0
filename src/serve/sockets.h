/* The endpoint's sockets. Its thread has a descriptor table of its own, so the host cannot close
 * them or run out because of them, and no child that the host forks holds the port.
 *
 * Their numbers mean something else to the host. Sanitizers and preloaded libraries that track
 * descriptors by number would mix the two up, so these calls go round them. */
#pragma once

#include "address.h"

#include <sys/stat.h>
#include <sys/syscall.h>

/* From Linux 5.9, with one number on all these processors; libc's headers may be older. */
enum { PROF_SYS_CLOSE_RANGE = 436, PROF_CLOSE_RANGE_UNSHARE = 2 };

/* Gives the calling thread an empty descriptor table. */
static int prof_leave_hosts_descriptors(void)
{
    return (int)syscall(PROF_SYS_CLOSE_RANGE, 0L, (long)UINT32_MAX, (long)PROF_CLOSE_RANGE_UNSHARE);
}

static void prof_socket_close(long fd)
{
    syscall(SYS_close, fd);
}

static long prof_socket_open(const prof_address *address)
{
    return syscall(SYS_socket, (long)address->as.any.sa_family,
                   (long)(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC), 0L);
}

static long prof_socket_accept(long listener)
{
    return syscall(SYS_accept4, listener, NULL, NULL, (long)(SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static long prof_socket_receive(long fd, char *into, size_t size)
{
    return syscall(SYS_recvfrom, fd, into, size, 0L, NULL, NULL);
}

static long prof_socket_send(long fd, const char *data, size_t len, bool more)
{
    return syscall(SYS_sendto, fd, data, len, (long)(MSG_NOSIGNAL | (more ? MSG_MORE : 0)), NULL,
                   0L);
}

static void prof_socket_end_sending(long fd)
{
    syscall(SYS_shutdown, fd, (long)SHUT_WR);
}

/* Removes the socket file of a server that died, and nothing else. */
static void prof_remove_stale_socket(const prof_address *address)
{
    struct stat status;
    if (lstat(address->as.local.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    const long fd = prof_socket_open(address);
    if (syscall(SYS_connect, fd, &address->as, (long)address->size) != 0 && errno == ECONNREFUSED)
        unlink(address->as.local.sun_path);
    prof_socket_close(fd);
}

/* Returns the listening socket and fills in the port, or gives -1. The thread's end closes it. */
static long prof_socket_listen(prof_address *address)
{
    const int on = 1;
    if (prof_is_unix(address))
        prof_remove_stale_socket(address);
    const long fd = prof_socket_open(address);
    if (fd < 0)
        return -1;
    /* bind gives the file the mode of the socket, so it is never open to others. */
    const long prepared = prof_is_unix(address) ? syscall(SYS_fchmod, fd, 0600L)
                                                : syscall(SYS_setsockopt, fd, (long)SOL_SOCKET,
                                                          (long)SO_REUSEADDR, &on, sizeof on);
    if (prepared != 0 || syscall(SYS_bind, fd, &address->as, (long)address->size) != 0 ||
        syscall(SYS_listen, fd, 1024L) != 0 ||
        (!prof_is_unix(address) && syscall(SYS_getsockname, fd, &address->as, &address->size) != 0))
        return -1;
    return fd;
}
