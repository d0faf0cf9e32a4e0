/* Making counts, reading them, and what must hold of them from one page to the next. */
#ifndef TEST_COUNTERS_H
#define TEST_COUNTERS_H

#include "test.h"

/* One call each of "section.0", "section.1" and so on. The injected clock must be in use. */
void add_sections(int count);

/* Calls each function that records, once. Its outer section is "every.scope". */
void use_every_probe(void);

/* In this order, a later page only adds lines. */
#define METRICS_BY_NAME "metrics?sort=name"

/* Asserts that each counter on one such page is on a later one, and no lower. */
void assert_no_counter_fell(const char *earlier, const char *later);

/* The calls in a row of the json page, or 0 if there is no row. */
uint64_t calls_in(const json *row);

#endif
