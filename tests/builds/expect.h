/* All the test framework that can be had in every dialect and C library. */
#ifndef EXPECT_H
#define EXPECT_H

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect(!!(condition), #condition, __FILE__, __LINE__)

static void expect(int holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    exit(1);
}

#endif
