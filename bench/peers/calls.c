/* Calls a function that does next to nothing, and prints the nanoseconds that one call took. */
#include "prof_impl.h"

#include "../speed/timing.h"

enum { CALLS = 500000 };

static volatile int sink;

__attribute__((noinline)) static void callee(int value)
{
    PROF_scope(callee);
    sink = value;
}

int main(void)
{
    const uint64_t start = now_ns();
    for (int i = 0; i < CALLS; i++)
        callee(i);
    printf("%.1f\n", (double)(now_ns() - start) / CALLS);
    return 0;
}
