#include "measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void require(bool ok, const char *what)
{
    if (ok)
        return;
    fprintf(stderr, "accuracy: could not %s\n", what);
    exit(1);
}

double clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

void sleep_ns(double ns)
{
    const struct timespec span = {(long)ns / 1000000000, (long)ns % 1000000000};
    nanosleep(&span, NULL);
}

double error_percent(reading of)
{
    return 100 * (of.shown - of.truth) / of.truth;
}

static int by_value(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int by_error(const void *a, const void *b)
{
    const double x = error_percent(*(const reading *)a), y = error_percent(*(const reading *)b);
    return by_value(&x, &y);
}

reading median_round(reading *rounds, size_t count)
{
    qsort(rounds, count, sizeof *rounds, by_error);
    return rounds[count / 2];
}

double percentile(double *values, size_t count, size_t percent)
{
    qsort(values, count, sizeof *values, by_value);
    return values[(count * percent + 99) / 100 - 1];
}

reading measure_afresh(char **argv)
{
    int ends[2];
    require(pipe(ends) == 0, "make a pipe");
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        setenv("ACCURACY_AFRESH", "1", 1);
        dup2(ends[1], STDOUT_FILENO);
        execv(argv[0], argv);
        _exit(1);
    }
    close(ends[1]);
    reading result;
    require(read(ends[0], &result, sizeof result) == sizeof result, "measure in a new process");
    close(ends[0]);
    waitpid(child, NULL, 0);
    return result;
}

bool measuring_afresh(void)
{
    return getenv("ACCURACY_AFRESH") != NULL;
}

int hand_back(reading result)
{
    return write(STDOUT_FILENO, &result, sizeof result) != sizeof result;
}
