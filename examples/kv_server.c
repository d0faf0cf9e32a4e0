/* A key-value server on loopback, instrumented with prof. This file has its threads and set-up;
 * kv_connection.c and kv_store.c have the work.
 *
 *     kv_server -a 127.0.0.1:9990 &
 *     curl -X PUT -d blue 127.0.0.1:8080/sky     GET reads, DELETE removes, POST adds 1
 *     curl '127.0.0.1:8080/?blu'                 counts the values that contain "blu"
 *     kill -USR1 $!                              prints the report
 *     curl 127.0.0.1:9990/tree
 */
#define _GNU_SOURCE /* for accept4 */
#include "argument.h"
#include "http.h"
#include "kv_connection.h"
#include "prof.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define USAGE                                                                                      \
    "usage: kv_server [-p PORT] [-t THREADS] [-a ADMIN_ADDRESS]\n"                                 \
    "Port 0 takes any free one. KV_ADMIN_TOKEN, if set, guards the admin endpoint."

enum { MOST_WORKERS = 64, CONNECTIONS_A_WORKER = 1024 };

/* Slot 0 polls a pipe, on which new sockets arrive; each of the others, a connection. */
struct worker {
    int inbox[2];
    size_t slots;
    struct pollfd polled[1 + CONNECTIONS_A_WORKER];
    struct kv_connection *connections[1 + CONNECTIONS_A_WORKER];
};

static struct worker workers[MOST_WORKERS];
static int worker_count = 4;

static void admit(struct worker *worker)
{
    int fd;
    if (read(worker->inbox[0], &fd, sizeof fd) != sizeof fd)
        err(1, "read");
    struct kv_connection *connection =
        worker->slots <= CONNECTIONS_A_WORKER ? kv_connection_open(fd) : NULL;
    if (!connection) {
        close(fd);
        return;
    }
    worker->connections[worker->slots] = connection;
    worker->polled[worker->slots++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

static void serve(struct worker *worker, size_t slot)
{
    worker->polled[slot].events = kv_connection_serve(worker->connections[slot]);
    if (worker->polled[slot].events)
        return;
    kv_connection_close(worker->connections[slot]);
    worker->slots--;
    worker->connections[slot] = worker->connections[worker->slots];
    worker->polled[slot] = worker->polled[worker->slots];
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    char name[32];
    snprintf(name, sizeof name, "worker-%td", worker - workers);
    prof_thread_name(name);

    worker->polled[worker->slots++] = (struct pollfd){.fd = worker->inbox[0], .events = POLLIN};
    for (;;) {
        PROF_start(poll); /* waiting gets a section too, or it would show as (unaccounted) */
        if (poll(worker->polled, worker->slots, -1) < 0 && errno != EINTR)
            err(1, "poll");
        PROF_next(poll, serve);
        for (size_t slot = worker->slots - 1; slot > 0; slot--)
            if (worker->polled[slot].revents)
                serve(worker, slot);
        if (worker->polled[0].revents)
            admit(worker);
        PROF_stop(serve);
    }
    return NULL;
}

static void *run_acceptor(void *argument)
{
    const int listener = *(const int *)argument;
    for (int turn = 0;; turn = (turn + 1) % worker_count) {
        const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
        if (fd < 0) {
            warn("accept");
            sleep(1); /* out of descriptors, most likely */
        } else if (write(workers[turn].inbox[1], &fd, sizeof fd) != sizeof fd) {
            err(1, "write");
        }
    }
    return NULL;
}

/* The thread blocks all signals, so that writing a report holds up no request. */
static void start_thread(void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, argument);
    if (errno)
        err(1, "pthread_create");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Returns the bound port. */
static int start_serving(int port)
{
    static int listener;
    struct sockaddr_in address = http_loopback(port);
    socklen_t len = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, len) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &len))
        err(1, "port %d", port);

    for (struct worker *worker = workers; worker < workers + worker_count; worker++) {
        if (pipe(worker->inbox) != 0)
            err(1, "pipe");
        start_thread(run_worker, worker);
    }
    start_thread(run_acceptor, &listener);
    return ntohs(address.sin_port);
}

int main(int argc, char **argv)
{
    int port = 8080;
    const char *admin = NULL;
    for (int option; (option = getopt(argc, argv, "p:t:a:")) != -1;) {
        if (option == 'p')
            port = number_argument(optarg, 0, UINT16_MAX);
        else if (option == 't')
            worker_count = number_argument(optarg, 1, MOST_WORKERS);
        else if (option == 'a')
            admin = optarg;
        else
            errx(2, USAGE);
    }
    if (optind < argc)
        errx(2, USAGE);

    if (prof_dump_on_signal(SIGUSR1, NULL) != 0)
        err(1, "prof_dump_on_signal");
    const int admin_port = admin ? prof_serve(admin, getenv("KV_ADMIN_TOKEN")) : 0;
    if (admin_port < 0)
        err(1, "admin endpoint on %s", admin);

    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    printf("port %d\n", start_serving(port));
    if (admin_port)
        printf("admin port %d\n", admin_port);
    fflush(stdout);

    int ending;
    sigwait(&endings, &ending);
    prof_shutdown();
    return 0;
}
