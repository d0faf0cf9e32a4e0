#include "counters.h"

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
