#include <prof.h>

#include <stdio.h>
#include <unistd.h>

int main(void)
{
    PROF_start(greeting);
    printf("prof %d.%d.%d\n", PROF_VERSION_MAJOR, PROF_VERSION_MINOR, PROF_VERSION_PATCH);
    fflush(stdout);
    PROF_stop(greeting);
    return prof_dump(STDOUT_FILENO, "report") != 0;
}
