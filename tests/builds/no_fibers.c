/* musl declares these and does not define them, so a test that makes fibers is skipped there. */
#include "../support/test.h"

#include <ucontext.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc has its own names. */
int getcontext(ucontext_t *context)
{
    (void)context;
    skip();
    abort();
}

void makecontext(ucontext_t *context, void (*run)(void), int count, ...)
{
    (void)context, (void)run, (void)count;
    abort();
}

int swapcontext(ucontext_t *from, const ucontext_t *to)
{
    (void)from, (void)to;
    abort();
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
