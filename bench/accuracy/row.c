#include "row.h"
#include "measure.h"

#include <stdarg.h>
#include <stdio.h>

enum { TEXTS_IN_A_ROW = 32, TEXT_BYTES = 96 };

static size_t texts_used;

const char *text(const char *format, ...)
{
    static char texts[TEXTS_IN_A_ROW][TEXT_BYTES];
    require(texts_used < TEXTS_IN_A_ROW, "fit the text of a row");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(texts[texts_used], TEXT_BYTES, format, arguments);
    va_end(arguments);
    return texts[texts_used++];
}

const char *duration(double ns)
{
    if (ns >= 999.5 * MS)
        return text("%.2f s", ns / 1e9);
    if (ns >= 999.5 * US)
        return text("%.3g ms", ns / MS);
    return ns >= 999.5 ? text("%.3g us", ns / US) : text("%.0f ns", ns);
}

static const char *or_dash(const char *cell)
{
    return cell ? cell : "-";
}

void print_row(row cells)
{
    const char *verdict = cells.met ? "yes" : "NO";
    printf("%s\t%s\t%s\t%s\t%s\t%s\n", cells.workload, or_dash(cells.truth), or_dash(cells.prof),
           or_dash(cells.gprof), or_dash(cells.target), cells.target ? verdict : "-");
    texts_used = 0;
}
