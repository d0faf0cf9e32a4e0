/* What every test uses. A profile lasts as long as its process, so each test runs in a new one. */
#ifndef TEST_H
#define TEST_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "json.h"
#include "prof.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* TEST_WITH(name, "PROF_CPU_TIME=1 PROF_MEMORY_MB=1") gives the test's process those settings. */
#define TEST(name) TEST_WITH(name, "")
#define TEST_WITH(name, settings)                                                                  \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        register_test(#name, name, settings);                                                      \
    }                                                                                              \
    static void name(void)

void register_test(const char *name, void (*run)(void), const char *settings);

/* A page as text, and the json page parsed. They assert success, and are never freed. */
const char *page(const char *request);
const json *profile(const char *request);

/* What a request that must fail with EINVAL writes. */
const char *refusal(const char *request);

/* A row of the json page, or NULL. A path is given as "outer/inner". */
const json *section(const json *profile, const char *name);
const json *span(const json *profile, const char *name);
const json *path(const json *profile, const char *names);

/* The sum of the four kinds of fault. */
uint64_t faults(const json *profile);

/* Asserts all that must hold of any json page, even one taken under load. */
void assert_consistent(const json *profile);

void assert_text(const char *text, const char *part, bool present, const char *file, int line);
#define assert_contains(text, part) assert_text(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) assert_text(text, part, false, __FILE__, __LINE__)

/* Within `percent` of `expected`. */
#define assert_near(value, expected, percent)                                                      \
    assert_in_range(value, (uint64_t)((double)(expected) * (1 - (percent) / 100.0)),               \
                    (uint64_t)((double)(expected) * (1 + (percent) / 100.0)))

/* A seeded generator. The state must not be 0. */
uint64_t random_below(uint64_t *state, uint64_t bound);

prof_section named(const char *name);

#endif
