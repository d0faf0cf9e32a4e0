/* What must hold between one page and the next, while writers run. */
#ifndef TEST_COUNTERS_H
#define TEST_COUNTERS_H

#include "test.h"

/* In this order, a later page only adds lines. */
#define METRICS_BY_NAME "metrics?sort=name"

/* Asserts that each counter on one such page is on a later one, and no lower. */
void assert_no_counter_fell(const char *earlier, const char *later);

/* The calls in a row of the json page, or 0 if there is no row. */
uint64_t calls_in(const json *row);

#endif
