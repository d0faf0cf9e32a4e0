/* A probe in a shared object. */
#include "cases.h"

void in_shared_object(long count)
{
    while (count-- > 0) {
        PROF_start(shared);
        PROF_stop(shared);
    }
}
