#include "counters.h"

void add_sections(int count)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "section.%d", i);
        prof_start(named(name));
        work_for(1234 * (uint64_t)(i + 1));
        prof_stop(named(name));
    }
}

void use_every_probe(void)
{
    prof_span token;
    prof_thread_name("prober");
    prof_span_begin(&token, named("every.span"));
    prof_record(PROF_section(every.record), 1000);
    PROF_start(every.noted);
    PROF_stop_noted(every.noted, "note", PROF_TO_NUL);
    PROF_scope(every.scope);
    prof_note("note", 4);
    PROF_start(every.first);
    PROF_next(every.first, every.second);
    PROF_stop(every.second);
    const int mark = prof_mark();
    PROF_start_sampled(every.sampled, 4);
    prof_unwind(mark);
    prof_span_end_noted(&token, "note", 4);
}

static const char *next_line(const char *line)
{
    while (*line && *line++ != '\n')
        continue;
    return line;
}

void assert_no_counter_fell(const char *earlier, const char *later)
{
    for (const char *line = earlier; *line; line = next_line(line)) {
        if (*line == '#' || strncmp(line, "prof_enabled", strlen("prof_enabled")) == 0)
            continue;
        const int len = (int)(next_line(line) - line);
        const size_t series = (size_t)((const char *)memrchr(line, ' ', (size_t)len) + 1 - line);
        while (*later && strncmp(later, line, series) != 0)
            later = next_line(later);
        if (!*later)
            fail_msg("this series is gone: %.*s", len, line);
        else if (strtold(later + series, NULL) < strtold(line + series, NULL))
            fail_msg("%.*sfell to %.*s", len, line, (int)(next_line(later) - later), later);
    }
}

uint64_t calls_in(const json *row)
{
    return row ? number(row, "calls") : 0;
}
