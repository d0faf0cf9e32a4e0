/* Numbers on the command line. */
#ifndef ARGUMENT_H
#define ARGUMENT_H

#include <err.h>
#include <stdlib.h>

static inline int number_argument(const char *text, int lowest, int highest)
{
    char *end;
    const long number = strtol(text, &end, 10);
    if (end == text || *end || number < lowest || number > highest)
        errx(2, "'%s' is not a number from %d to %d", text, lowest, highest);
    return (int)number;
}

#endif
