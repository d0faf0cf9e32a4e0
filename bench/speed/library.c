/* The library in a file of its own, as users build it. */
#include "prof_impl.h"

#include "cases.h"

void backdate_innermost(uint64_t ticks)
{
    prof_own_shard()->top->start_ticks -= ticks;
}

void drop_spare_scratch(void)
{
    prof_keep_spare_scratch(NULL);
}

size_t arena_used(void)
{
    return prof_arena_used();
}
