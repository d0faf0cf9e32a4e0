/* Runs the tests whose names contain any argument, or all. Each runs in a new process, which is
 * this program again; RUN_UNDER names an emulator for it, if one is needed. */
#include "test.h"

#include <signal.h>
#include <sys/wait.h>

enum { MOST_TESTS = 512, HUNG_AFTER_SECONDS = 240 };

static struct test {
    const char *name, *settings;
    void (*run)(void);
} tests[MOST_TESTS];
static size_t test_count;
static char program[4096];

/* Pages and parsed JSON live as long as the test. The library itself never calls malloc. */
const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__asan_default_options(void)  /* NOLINT(bugprone-reserved-identifier) */
{
    return "detect_leaks=0";
}

void register_test(const char *name, void (*run)(void), const char *settings)
{
    if (test_count == MOST_TESTS)
        abort();
    tests[test_count++] = (struct test){name, settings, run};
}

static void run_here(void **state)
{
    ((const struct test *)*state)->run();
}

static _Noreturn void become_test(const struct test *test, int output)
{
    static const char *const settings[] = {"PROF_CLOCK", "PROF_CPU_TIME", "PROF_MEMORY_MB",
                                           "PROF_ENABLED"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        unsetenv(settings[i]);
    for (char *setting = strtok(strdup(test->settings), " "); setting; setting = strtok(NULL, " "))
        putenv(setting);
    setenv("ONLY_TEST", test->name, 1);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setpgid(0, 0);
    alarm(HUNG_AFTER_SECONDS);
    const char *emulator = getenv("RUN_UNDER");
    if (emulator)
        execlp(emulator, emulator, program, (char *)NULL);
    else
        execl(program, program, (char *)NULL);
    _exit(127);
}

static void run_apart(void **state)
{
    FILE *output = tmpfile();
    assert_non_null(output);
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0)
        become_test(*state, fileno(output));
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    kill(-child, SIGKILL); /* whatever a failed test left running */

    char line[1024];
    bool skipped = false;
    rewind(output);
    while (fgets(line, sizeof line, output)) {
        skipped |= strstr(line, "[  SKIPPED ]") != NULL;
        if (status)
            fprintf(stderr, "    %s", line);
    }
    fclose(output);
    if (status)
        fail_msg("%s %d", WIFSIGNALED(status) ? "signal" : "exit status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    if (skipped)
        skip();
}

int main(int argc, char **argv)
{
    static struct CMUnitTest chosen[MOST_TESTS];
    const char *only = getenv("ONLY_TEST");
    size_t count = 0;
    if (!realpath(argv[0], program))
        return 1;
    for (struct test *test = tests; test < tests + test_count; test++) {
        bool wanted = only ? !strcmp(only, test->name) : argc == 1;
        for (int i = 1; i < argc; i++)
            wanted |= strstr(test->name, argv[i]) != NULL;
        if (wanted)
            chosen[count++] =
                (struct CMUnitTest){test->name, only ? run_here : run_apart, NULL, NULL, test};
    }
    return !count || _cmocka_run_group_tests("prof", chosen, count, NULL, NULL) != 0;
}
