/* Serves a profile made of the names that it is given, in hex. Usage: names_host TOKEN NAME...
 * The nth name gets n calls inside `outer`, and is also a note, a span and a thread's name. */
#include "prof.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct job {
    char name[256];
    size_t len;
    int calls;
};

static pthread_barrier_t all_done;

static void *work(void *argument)
{
    const struct job *job = argument;
    const prof_section section = prof_section_named(job->name, job->len);
    prof_thread_name(job->name);
    for (int call = 0; call < job->calls; call++) {
        PROF_scope(outer);
        prof_start(section);
        prof_note(job->name, job->len);
        prof_span span;
        prof_span_begin(&span, section);
        usleep(1000);
        prof_span_end(&span);
        prof_stop(section);
    }
    pthread_barrier_wait(&all_done);
    pause(); /* or the next thread would take over this one's row */
    return NULL;
}

int main(int argc, char **argv)
{
    static struct job jobs[64];
    const int count = argc - 2;
    if (count < 1 || count > 64)
        errx(2, "usage: names_host TOKEN NAME...");
    pthread_barrier_init(&all_done, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++) {
        struct job *job = &jobs[i];
        for (const char *hex = argv[2 + i]; hex[0] && hex[1] && job->len < 255; hex += 2)
            job->name[job->len++] = (char)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
        job->calls = i + 1;
        pthread_t thread;
        errno = pthread_create(&thread, NULL, work, job);
        if (errno)
            err(1, "pthread_create");
    }
    pthread_barrier_wait(&all_done);

    const int port = prof_serve("127.0.0.1:0", argv[1]);
    if (port < 0)
        err(1, "prof_serve");
    printf("admin port %d\n", port);
    fflush(stdout);
    pause();
}
