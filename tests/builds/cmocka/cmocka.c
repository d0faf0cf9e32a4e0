/* Runs tests, and prints their outcomes in the form that tests/support/main.c reads. */
#include "cmocka.h"

#include <setjmp.h>

enum outcome { PASSED, FAILED, SKIPPED };

static jmp_buf end_of_test;
static enum outcome outcome;
static _Thread_local int runs_the_tests;

static _Noreturn void end_test(enum outcome how)
{
    if (!runs_the_tests)
        exit(1);
    outcome = how;
    longjmp(end_of_test, 1);
}

void _fail(const char *file, int line) /* NOLINT(bugprone-reserved-identifier) */
{
    fprintf(stderr, "%s:%d: failed\n", file, line);
    end_test(FAILED);
}

void skip(void)
{
    end_test(SKIPPED);
}

void check_range(uintmax_t value, uintmax_t least, uintmax_t most, const char *file, int line)
{
    if (value >= least && value <= most)
        return;
    fprintf(stderr, "%ju is not within %ju to %ju\n", value, least, most);
    _fail(file, line);
}

void check_equal(uintmax_t value, uintmax_t expected, const char *file, int line)
{
    check_range(value, expected, expected, file, line);
}

void check_string(const char *value, const char *expected, const char *file, int line)
{
    if (strcmp(value, expected) == 0)
        return;
    fprintf(stderr, "\"%s\" is not \"%s\"\n", value, expected);
    _fail(file, line);
}

static void run(const struct CMUnitTest *test)
{
    void *state = test->initial_state;
    outcome = PASSED;
    if (setjmp(end_of_test) == 0)
        test->test_func(&state);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int _cmocka_run_group_tests(const char *group, const struct CMUnitTest *tests, size_t count,
                            void *no_setup, void *no_teardown)
{
    static const char *const labels[] = {"       OK ", "  FAILED  ", "  SKIPPED "};
    int counts[3] = {0};
    runs_the_tests = 1;
    if (no_setup || no_teardown)
        abort();
    for (size_t i = 0; i < count; i++) {
        run(&tests[i]);
        counts[outcome]++;
        printf("[%s] %s\n", labels[outcome], tests[i].name);
        fflush(stdout);
    }
    printf("%s: %d passed, %d failed, %d skipped\n", group, counts[PASSED], counts[FAILED],
           counts[SKIPPED]);
    return counts[FAILED];
}
