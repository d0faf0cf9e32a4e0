#include "profilers.h"
#include "measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Self time can fall, as an estimate comes off it. A window of prof's shows that as 0 too. */
static double growth(uint64_t before, uint64_t after)
{
    return after > before ? (double)(after - before) : 0;
}

gain gain_of(prof_section section, prof_stats *so_far)
{
    const prof_stats before = *so_far;
    require(prof_read(section, so_far) == 0, "read a section");
    return (gain){growth(before.calls, so_far->calls), growth(before.total_ns, so_far->total_ns),
                  growth(before.self_ns, so_far->self_ns),
                  growth(before.off_cpu_ns, so_far->off_cpu_ns)};
}

static int write_to_file(void *file, const char *data, size_t len)
{
    return fwrite(data, 1, len, file) != len;
}

/* Valid until the next call. */
static const char *tree_page(void)
{
    static char page[1 << 14];
    FILE *file = fmemopen(page, sizeof page, "w");
    require(file && prof_render("tree?unit=ns", write_to_file, file) == 0, "render the tree");
    fclose(file);
    return page;
}

static const char *next_word(const char *at)
{
    at += strcspn(at, " \n");
    return at + strspn(at, " ");
}

static bool is_word(const char *at, const char *word, size_t len)
{
    return strcspn(at, " \n") == len && strncmp(at, word, len) == 0;
}

/* The first line after the one at `at` that starts with this word, or NULL. */
static const char *line_of(const char *at, const char *word, size_t len)
{
    while (at && (at = strchr(at, '\n')) != NULL) {
        at += strspn(at, " \n");
        if (is_word(at, word, len))
            break;
    }
    return at;
}

double tree_cell(const char *path, const char *column)
{
    const char *heading = line_of(tree_page(), "path", strlen("path")), *cell = heading;
    for (size_t len; *path; path += len + (path[len] == '/')) {
        len = strcspn(path, "/");
        cell = line_of(cell, path, len);
    }
    for (; cell && *heading != '\n'; heading = next_word(heading), cell = next_word(cell))
        if (is_word(heading, column, strlen(column)))
            return strtod(cell, NULL);
    return NAN;
}

bool tree_says(const char *text)
{
    return strstr(tree_page(), text) != NULL;
}

gprof_figures gprof_of(const char *function)
{
    char name[64];
    gprof_figures found;
    rewind(stdin);
    while (scanf("%63s %lf %lf %lf", name, &found.calls, &found.self_ns, &found.children_ns) == 4)
        if (strcmp(name, function) == 0)
            return found;
    return (gprof_figures){NAN, NAN, NAN};
}
