/* The split into time on and off the CPU, against the thread's CPU clock read around each call.
 * Run it with PROF_CPU_TIME=1. */
#include "profilers.h"
#include "row.h"
#include "work.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ROUNDS = 21, CALLS = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, lock_held;
static int pipe_ends[2];
static double wait_ns = 1 * MS;
static work spinning;

/* Each time it is asked, holds the lock for a while, and a while later writes a byte. */
static void *peer(void *unused)
{
    while (sem_wait(&asked) == 0) {
        pthread_mutex_lock(&lock);
        sem_post(&lock_held);
        sleep_ns(wait_ns);
        pthread_mutex_unlock(&lock);
        sleep_ns(wait_ns);
        require(write(pipe_ends[1], "", 1) == 1, "write to the pipe");
    }
    return unused;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static void read_byte(void)
{
    char byte;
    require(read(pipe_ends[0], &byte, 1) == 1, "read from the pipe");
}

static void doze(void)
{
    sleep_ns(wait_ns);
}

static void spin(void)
{
    do_work(spinning, 1);
}

typedef struct activity {
    prof_section section;
    void (*run)(void);
    double wall_ns, cpu_ns; /* in this round */
    prof_stats so_far;
    double truth[ROUNDS], shown[ROUNDS]; /* percent off the CPU */
} activity;

static void perform(activity *act)
{
    const double cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID), before = now_ns();
    prof_start(act->section);
    act->run();
    prof_stop(act->section);
    act->wall_ns += now_ns() - before;
    act->cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

static void end_round(activity *act, size_t round)
{
    const gain gained = gain_of(act->section, &act->so_far);
    act->truth[round] = 100 * fmax(0, 1 - act->cpu_ns / act->wall_ns);
    act->shown[round] = 100 * gained.off_cpu_ns / gained.total_ns;
    act->wall_ns = act->cpu_ns = 0;
}

static reading off_cpu_percent(activity *act)
{
    return (reading){percentile(act->truth, ROUNDS, 50), percentile(act->shown, ROUNDS, 50)};
}

static void report(const char *what, reading off_cpu, const char *target, bool met)
{
    print_row((row){text("off-CPU part of %s", what), text("%.1f%%", off_cpu.truth),
                    text("%.1f%%", off_cpu.shown), NULL, target, met});
}

static void long_waits(void)
{
    enum { WAITS = 3, SPIN = WAITS };
    const char *const waits[WAITS] = {"a 1 ms lock wait", "a 1 ms blocking read", "a 1 ms sleep"};
    activity acts[] = {{.section = PROF_section(lock), .run = take_lock},
                       {.section = PROF_section(read), .run = read_byte},
                       {.section = PROF_section(sleep), .run = doze},
                       {.section = PROF_section(spin), .run = spin}};
    spinning = arithmetic_lasting(1 * MS);
    for (size_t round = 0; round < ROUNDS; round++) {
        for (int call = 0; call < CALLS; call++) {
            sem_post(&asked);
            sem_wait(&lock_held);
            for (size_t i = 0; i <= SPIN; i++)
                perform(&acts[i]);
        }
        for (size_t i = 0; i <= SPIN; i++)
            end_round(&acts[i], round);
    }
    for (size_t i = 0; i < WAITS; i++) {
        const reading wait = off_cpu_percent(&acts[i]);
        report(waits[i], wait, "95% or more", wait.shown >= 95);
    }
    const reading busy = off_cpu_percent(&acts[SPIN]);
    report("a 1 ms spin beside them", busy, "5% or less", busy.shown <= 5);
}

/* Spins of many lengths come between the sleeps, so that they keep no step with prof's reads of the
 * CPU clock. Only a wait as long as the space between those reads is promised to be seen. */
static void short_wait(prof_section section, double ns)
{
    activity wait = {.section = section, .run = doze};
    activity busy = {.section = PROF_section(between), .run = spin};
    const work microsecond = arithmetic_lasting(1 * US);
    wait_ns = ns;
    for (size_t round = 0; round < ROUNDS; round++) {
        for (long call = 0; call < 10 * CALLS; call++) {
            spinning = times(call, microsecond);
            perform(&busy);
            perform(&wait);
        }
        end_round(&wait, round);
    }
    const reading off_cpu = off_cpu_percent(&wait);
    report(text("a %s sleep, lasting %s", duration(ns), duration((double)wait.so_far.p50_ns)),
           off_cpu, ns >= 50 * US ? "within 5 points" : NULL,
           fabs(off_cpu.shown - off_cpu.truth) <= 5);
}

int main(void)
{
    pthread_t thread;
    require(prctl(PR_SET_TIMERSLACK, 1L) == 0, "ask for exact sleeps");
    require(pipe(pipe_ends) == 0 && sem_init(&asked, 0, 0) == 0 &&
                sem_init(&lock_held, 0, 0) == 0 && pthread_create(&thread, NULL, peer, NULL) == 0,
            "start the peer");
    long_waits();
    short_wait(PROF_section(sleep .50us), 50 * US);
    short_wait(PROF_section(sleep .10us), 10 * US);
    return 0;
}
