/* cc -I.. -pthread first.c && ./a.out */
#include "prof_impl.h"

#include <stdio.h>
#include <unistd.h>

static void handle(int number)
{
    PROF_scope(request);
    char reply[64];
    PROF_start(format);
    snprintf(reply, sizeof reply, "%f", number / 7.0);
    PROF_next(format, disk);
    usleep(number % 50 ? 100 : 5000); /* one call in 50 is slow: see p99 */
    PROF_stop(disk);
}

int main(void)
{
    for (int number = 0; number < 1000; number++)
        handle(number);
    return prof_dump(STDOUT_FILENO, "cpu_profile") != 0;
}
