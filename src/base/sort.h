/* Heapsort on an array of pointers. qsort may call malloc, so a signal handler cannot use it. */
#pragma once

#include "platform.h"

/* Any pointer to an object, as an element of the array. */
typedef void *__attribute__((may_alias)) prof_item;

typedef bool (*prof_before_fn)(const void *a, const void *b);

static void prof_sift_down(prof_item *heap, size_t count, size_t at, prof_before_fn before)
{
    void *const item = heap[at];
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && before(heap[child], heap[child + 1]))
            child++;
        if (!before(item, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static void prof_sort(void *pointers, size_t count, prof_before_fn before)
{
    prof_item *heap = (prof_item *)pointers;
    for (size_t at = count / 2; at-- > 0;)
        prof_sift_down(heap, count, at, before);
    while (count-- > 1) {
        void *const last = heap[0];
        heap[0] = heap[count];
        heap[count] = last;
        prof_sift_down(heap, count, 0, before);
    }
}
