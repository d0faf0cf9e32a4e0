/* The usual way: two clock_gettime calls and HdrHistogram_c, at 1% from 1 ns to a day. */
#include "cases.h"

#include <hdr/hdr_histogram.h>

static struct hdr_histogram *histogram;

void prepare_peer(void)
{
    if (hdr_init(1, INT64_C(86400000000000), 2, &histogram) != 0)
        abort();
}

void peer_section(long count)
{
    while (count-- > 0) {
        const uint64_t start = now_ns();
        hdr_record_value(histogram, (int64_t)(now_ns() - start));
    }
}

void peer_record(long count)
{
    while (count-- > 0)
        hdr_record_value(histogram, (int64_t)durations[count & (DURATIONS - 1)]);
}
