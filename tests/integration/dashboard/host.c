/* The server behind the dashboard's test. It prints its port, then does the work that each line of
 * its input names and echoes the line. Between lines it is idle, so its figures hold still. */
#include "prof_impl.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define MARKUP "<img src=x onerror=\"document.title='run'\">"

static void nap_ms(long ms)
{
    const struct timespec length = {0, ms * 1000000};
    (void)nanosleep(&length, NULL);
}

static prof_section named(const char *name)
{
    return prof_section_named(name, strlen(name));
}

static void request(const char *note, long disk_ms, int rows)
{
    PROF_scope(request);
    prof_note(note, strlen(note));
    PROF_start(parse);
    nap_ms(1);
    PROF_next(parse, lookup);
    for (int i = 0; i < rows; i++) {
        PROF_scope(row);
    }
    PROF_start(disk);
    nap_ms(disk_ms);
    PROF_stop(disk);
    PROF_stop(lookup);
}

static void requests(void)
{
    for (int i = 0; i < 20; i++)
        request("usual", 1, 1);
}

/* Few enough that the slow log keeps them all. */
static void slow_requests(void)
{
    request("usual", 1, 1);
    request("usual", 1, 2);
    request("slow disk", 60, 1);
    request("many rows", 40, 5000);
}

static void two_peaks(void)
{
    for (int i = 0; i < 1000; i++)
        prof_record(PROF_section(upstream), i < 950 ? 2000 : 2000000);
}

static void sampled(void)
{
    for (int i = 0; i < 10000; i++) {
        PROF_scope_sampled(hash, 16);
    }
}

static void recursion(void)
{
    PROF_start(eval);
    PROF_start(apply);
    PROF_start(eval);
    nap_ms(10);
    PROF_stop(eval);
    nap_ms(10);
    PROF_stop(apply);
    PROF_stop(eval);
}

static void hostile_text(void)
{
    static const char *const names[] = {
        MARKUP,        "</script><b>",   "__proto__", "q\"b\\s;&amp;",
        "line\nbreak", "\033[31mescape", "bad\xff",   "bad\xfe",
    };
    prof_thread_name(MARKUP);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        prof_start(named(names[i]));
        prof_note(MARKUP, strlen(MARKUP));
        nap_ms(5);
        prof_stop(named(names[i]));
    }
    prof_stop(named(MARKUP));  /* a stray stop puts the name in a warning */
    prof_start(named(MARKUP)); /* and this keeps it active */
}

static void many_sections(void)
{
    PROF_scope(router);
    for (int i = 0; i < 4000; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "route%04d", i);
        prof_start(named(name));
        prof_stop(named(name));
    }
}

static void switch_off(void)
{
    prof_enable(0);
}

static const struct {
    const char *line;
    void (*run)(void);
} commands[] = {
    {"requests\n", requests},           {"slow_requests\n", slow_requests},
    {"two_peaks\n", two_peaks},         {"sampled\n", sampled},
    {"recursion\n", recursion},         {"hostile_text\n", hostile_text},
    {"many_sections\n", many_sections}, {"switch_off\n", switch_off},
};

/* The one argument, if any, is the token. */
int main(int argc, char **argv)
{
    const int port = prof_serve("127.0.0.1:0", argc > 1 ? argv[1] : NULL);
    if (port < 0) {
        perror("prof_serve");
        return 1;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", port);

    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        size_t i = 0;
        while (strcmp(line, commands[i].line) != 0)
            if (++i == sizeof commands / sizeof *commands)
                return 2;
        commands[i].run();
        printf("%s", line);
    }
    prof_shutdown();
    return 0;
}
