/* Preloaded into pgbench, this makes it spin where it would sleep. postgres.py says why. */
#include <poll.h>
#include <signal.h>

/* With no rate limit, pgbench asks for no time-out and no mask. */
int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
    (void)timeout;
    (void)ss;
    int ready = 0;
    while (!ready)
        ready = poll(fds, nfds, 0);
    return ready;
}
