/* The little of cmocka's interface that the tests use, for platforms that have no package of it. */
#ifndef CMOCKA_H
#define CMOCKA_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    void *no_setup, *no_teardown;
    void *initial_state;
};

/* NOLINTBEGIN(bugprone-reserved-identifier): these are cmocka's names. */
int _cmocka_run_group_tests(const char *group, const struct CMUnitTest *tests, size_t count,
                            void *no_setup, void *no_teardown);
_Noreturn void _fail(const char *file, int line);
/* NOLINTEND(bugprone-reserved-identifier) */

_Noreturn void skip(void);
void check_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file, int line);
void check_equal(uintmax_t value, uintmax_t expected, const char *file, int line);
void check_string(const char *value, const char *expected, const char *file, int line);

#define test_malloc malloc
#define test_free free
#define fail() _fail(__FILE__, __LINE__)
#define fail_msg(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), fail())
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s is false", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_ptr_equal(a, b) assert_int_equal(a, b)
#define assert_int_equal(a, b) check_equal((uintmax_t)(a), (uintmax_t)(b), __FILE__, __LINE__)
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, least, most)                                                        \
    check_range((uintmax_t)(value), (uintmax_t)(least), (uintmax_t)(most), __FILE__, __LINE__)
#define assert_string_equal(a, b) check_string(a, b, __FILE__, __LINE__)
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)

#endif
