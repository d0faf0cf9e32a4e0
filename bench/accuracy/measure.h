/* Measuring without prof, and comparing the two. */
#ifndef ACCURACY_MEASURE_H
#define ACCURACY_MEASURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define US 1e3
#define MS 1e6

double clock_ns(clockid_t clock);
double now_ns(void);
void sleep_ns(double ns);

/* One quantity, measured independently and by prof. */
typedef struct reading {
    double truth, shown;
} reading;

double error_percent(reading of);

/* The round with the median error, so that a disturbed round spoils nothing. Sorts them. */
reading median_round(reading *rounds, size_t count);

/* The nearest-rank percentile. Sorts the values. */
double percentile(double *values, size_t count, size_t percent);

/* Ends the program unless `ok`. */
void require(bool ok, const char *what);

/* For what is fixed at load. `measure_afresh` runs this program again; there `measuring_afresh` is
 * true, and main returns what `hand_back` does. */
reading measure_afresh(char **argv);
bool measuring_afresh(void);
int hand_back(reading result);

#endif
