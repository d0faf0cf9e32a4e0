/* The endpoint's one thread: it polls the clients, and ticks the history. */
#pragma once

#include "clients.h"
#include "signal_dump.h"

#include <semaphore.h>
#include <sys/prctl.h>

/* It shares no descriptor with the host that could wake it, so it looks for the order to stop. */
#define PROF_LONGEST_SLEEP_NS (100 * PROF_MILLISECOND)

typedef struct prof_endpoint {
    prof_address address;
    pthread_t thread;
    sem_t started;
    int start_error;
    bool stopping;

    long listener;
    uint64_t accept_at_ns, tick_at_ns, tick_cost_ns;
    char socket_path[PATH_MAX]; /* absolute, to be removed at the end */
    struct stat socket_file;
    struct pollfd polled[PROF_CLIENTS + 1];
    prof_client *polled_clients[PROF_CLIENTS + 1];
    prof_clients clients;
} prof_endpoint;

static prof_endpoint *prof_running_endpoint;

#define PROF_NO_DESCRIPTORS "the process has reached its limit on descriptors"

/* accept can lack a descriptor even when no one waits, so a failure counts only if it comes first.
 * The listener then stays readable: unless room is made, it is left alone a while. */
static void prof_endpoint_accept(prof_endpoint *endpoint)
{
    int accepted = 0;
    for (long fd; accepted < 64 && (fd = prof_socket_accept(endpoint->listener)) >= 0; accepted++)
        prof_clients_add(&endpoint->clients, fd);
    if (accepted || errno == EAGAIN || errno == ECONNABORTED)
        return;
    if (errno != EMFILE ||
        !prof_evict_oldest(&endpoint->clients, prof_is_not_queued, PROF_NO_DESCRIPTORS))
        endpoint->accept_at_ns = prof_steady_ns() + PROF_LONGEST_SLEEP_NS;
}

/* Ticks as often as the shortest window needs, if that takes under 0.2% of a core or someone is
 * asking for such windows; and never takes over 2%. One costly tick alone may be chance. */
static void prof_endpoint_tick(prof_endpoint *endpoint, uint64_t now)
{
    const uint64_t cpu_before = prof_kernel_ns(CLOCK_THREAD_CPUTIME_ID);
    prof_tick();
    const uint64_t latest = prof_kernel_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    const uint64_t cost = prof_min(latest, endpoint->tick_cost_ns);
    const bool in_demand = now < PROF_LOAD(prof_history.short_window_wanted_until_ns);
    const uint64_t affordable_ns =
        prof_max(in_demand ? 0 : prof_min(700 * cost, PROF_SLOW_TICK_NS), 50 * cost);
    endpoint->tick_cost_ns = latest;
    endpoint->tick_at_ns = now + prof_max(PROF_TICK_EVERY_NS, affordable_ns);
}

/* Sleeps until a socket is ready or something is due. Returns how many sockets were polled. */
static size_t prof_endpoint_wait(prof_endpoint *endpoint)
{
    prof_clients *clients = &endpoint->clients;
    const uint64_t now = prof_steady_ns();
    uint64_t wake_ns = prof_min(now + PROF_LONGEST_SLEEP_NS, endpoint->tick_at_ns);
    const struct pollfd listener = {now < endpoint->accept_at_ns ? -1 : (int)endpoint->listener,
                                    POLLIN, 0};
    size_t count = 0;
    endpoint->polled[count++] = listener;
    for (prof_client *client = clients->all; client < clients->all + clients->used; client++) {
        if (client->state != PROF_GONE && now >= client->deadline_ns)
            prof_client_time_out(client);
        if (client->state == PROF_GONE)
            continue;
        const struct pollfd wanted = {(int)client->fd, prof_client_events(client), 0};
        endpoint->polled_clients[count] = client;
        endpoint->polled[count++] = wanted;
        wake_ns = prof_min(wake_ns, prof_is_queued(client) ? now : client->deadline_ns);
    }
    clients->used =
        count > 1 ? (size_t)(endpoint->polled_clients[count - 1] - clients->all) + 1 : 0;

    const int timeout_ms =
        (int)((prof_sub_or_zero(wake_ns, now) + PROF_MILLISECOND - 1) / PROF_MILLISECOND);
    if (poll(endpoint->polled, count, timeout_ms) >= 0)
        return count;
    /* poll refuses more sockets than RLIMIT_NOFILE, which the host may have lowered. */
    if (errno == EINVAL && count > 1)
        prof_client_evict(endpoint->polled_clients[count - 1], PROF_NO_DESCRIPTORS);
    else
        poll(NULL, 0, timeout_ms);
    return 0;
}

static void prof_endpoint_step(prof_endpoint *endpoint)
{
    const uint64_t now = prof_steady_ns();
    if (now >= endpoint->tick_at_ns)
        prof_endpoint_tick(endpoint, now);
    const size_t count = prof_endpoint_wait(endpoint);
    for (size_t i = 1; i < count; i++)
        if (endpoint->polled[i].revents)
            prof_client_serve(endpoint->polled_clients[i], &endpoint->clients.policy,
                              endpoint->polled[i].revents);
    if (count && endpoint->polled[0].revents)
        prof_endpoint_accept(endpoint);
    prof_clients_take_turn(&endpoint->clients);
}

/* Returns 0 or an errno. */
static int prof_endpoint_open(prof_endpoint *endpoint)
{
    if (prof_leave_hosts_descriptors() != 0 ||
        (endpoint->listener = prof_socket_listen(&endpoint->address)) < 0)
        return errno;
    /* Idle sockets take numbers 1 and 2, so that nothing meant for stderr reaches a client. */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        prof_socket_open(&endpoint->address);
    if (prof_is_unix(&endpoint->address) &&
        prof_absolute_path(endpoint->socket_path,
                           prof_text_of(endpoint->address.as.local.sun_path)) == 0)
        lstat(endpoint->socket_path, &endpoint->socket_file);
    return 0;
}

static void prof_endpoint_close(prof_endpoint *endpoint)
{
    prof_clients *clients = &endpoint->clients;
    for (prof_client *client = clients->all; client < clients->all + clients->used; client++)
        if (client->state != PROF_GONE)
            prof_client_evict(client, "the endpoint is shutting down");
    struct stat status;
    if (endpoint->socket_file.st_ino && lstat(endpoint->socket_path, &status) == 0 &&
        status.st_ino == endpoint->socket_file.st_ino &&
        status.st_dev == endpoint->socket_file.st_dev)
        unlink(endpoint->socket_path);
    prof_socket_close(endpoint->listener);
}

static void *prof_endpoint_run(void *argument)
{
    prof_endpoint *endpoint = (prof_endpoint *)argument;
    prctl(PR_SET_NAME, "prof");
    const int error = endpoint->start_error = prof_endpoint_open(endpoint);
    sem_post(&endpoint->started);
    if (error)
        return NULL;
    while (!PROF_LOAD(endpoint->stopping))
        prof_endpoint_step(endpoint);
    prof_endpoint_close(endpoint);
    return NULL;
}

/* The thread blocks all signals: they are the host's. Returns 0 or an errno. */
static int prof_endpoint_start(prof_endpoint *endpoint)
{
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&endpoint->started, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&endpoint->thread, NULL, prof_endpoint_run, endpoint);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return error;
    while (sem_wait(&endpoint->started) != 0)
        continue;
    if (endpoint->start_error)
        pthread_join(endpoint->thread, NULL);
    return endpoint->start_error;
}

/* Returns 0 or an errno. */
static int prof_endpoint_configure(prof_endpoint *endpoint, const char *address, const char *token)
{
    prof_policy *policy = &endpoint->clients.policy;
    const prof_text secret = prof_text_trim(prof_text_of(token ? token : ""));
    const int error =
        address ? prof_parse_address(&endpoint->address, prof_text_of(address)) : EINVAL;
    if (error)
        return error;
    if (secret.len > sizeof policy->token)
        return E2BIG;
    memcpy(policy->token, secret.data, secret.len);
    policy->token_len = secret.len;
    policy->on_unix_socket = prof_is_unix(&endpoint->address);
    return prof_clients_are_trusted(policy) || prof_is_loopback(&endpoint->address) ? 0 : EACCES;
}

/* Set from the start of prof_serve to the end of the thread. */
static bool prof_is_serving;

int prof_serve(const char *address, const char *token)
{
    prof_endpoint *endpoint = prof_ready() ? (prof_endpoint *)prof_map(sizeof *endpoint) : NULL;
    if (!endpoint)
        return prof_fail(ENOMEM);
    madvise(endpoint, sizeof *endpoint, MADV_DONTFORK);
    int error = prof_endpoint_configure(endpoint, address, token);
    if (!error && PROF_EXCHANGE(prof_is_serving, true))
        error = EBUSY;
    else if (!error && (error = prof_endpoint_start(endpoint)) != 0)
        PROF_STORE(prof_is_serving, false);
    if (error) {
        munmap(endpoint, sizeof *endpoint);
        return prof_fail(error);
    }
    /* The port is at the same place in both kinds of IP address. */
    const int port = prof_is_unix(&endpoint->address) ? 0 : ntohs(endpoint->address.as.v4.sin_port);
    PROF_STORE(prof_running_endpoint, endpoint);
    return port;
}

static void prof_endpoint_stop(void)
{
    prof_endpoint *endpoint = PROF_EXCHANGE(prof_running_endpoint, (prof_endpoint *)NULL);
    if (!endpoint)
        return;
    PROF_STORE(endpoint->stopping, true);
    pthread_join(endpoint->thread, NULL);
    munmap(endpoint, sizeof *endpoint);
    PROF_STORE(prof_is_serving, false);
}

/* For a forked child, which has neither the thread nor its memory. */
static void prof_endpoint_forget(void)
{
    prof_running_endpoint = NULL;
    prof_is_serving = false;
}
