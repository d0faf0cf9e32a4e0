/* Random requests for every page. */
#include "stress.h"

#define ONE_OF(array) (array)[draw_below(COUNT_OF(array))]

static char pages[32][32];

size_t page_count(void)
{
    static size_t count;
    if (count)
        return count;
    const char *line = strstr(page("menu"), "pages:\n");
    while (line && (line = strchr(line, '\n')) != NULL && *++line == ' ')
        count += count < COUNT_OF(pages) && sscanf(line, "%31s", pages[count]) == 1;
    assert_in_range(count, 10, COUNT_OF(pages) - 1);
    return count;
}

const char *random_request(size_t page_number)
{
    static const char *const windows[] = {"", "", "last=1s&", "last=30s&", "last=24h&"};
    static const char *const options[] = {"sort=p99", "sort=name",   "sort=off-cpu", "filter=e",
                                          "limit=3",  "unit=cycles", "unit=ms",      "notes=off"};
    static char request[128];
    const char *name = pages[page_number];
    const char *first = strcmp(name, "histogram") == 0 ? "section=parse&" : "";
    const char *window = strcmp(name, "metrics") == 0 ? "" : ONE_OF(windows);
    snprintf(request, sizeof request, "%s?%s%s%s", name, first, window, ONE_OF(options));
    return request;
}
