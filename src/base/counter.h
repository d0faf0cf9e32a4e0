/* The processor's counter: how to read it, and whether this machine's can be trusted. */
#pragma once

#include "text.h"

typedef struct prof_verdict {
    bool trusted;
    const char *reason;
} prof_verdict;

static prof_verdict prof_verdict_of(bool trusted, const char *reason)
{
    const prof_verdict verdict = {trusted, reason};
    return verdict;
}

/* What the counter gave, in the 32-bit halves that x86 gives it in. */
typedef struct prof_reading {
    uint64_t low, high;
} prof_reading;

PROF_INLINE prof_reading prof_reading_of(uint64_t ticks)
{
    const prof_reading reading = {(uint32_t)ticks, ticks >> 32};
    return reading;
}

PROF_INLINE uint64_t prof_ticks_of(prof_reading reading)
{
    return reading.high << 32 | reading.low;
}

#if defined(__x86_64__)

#define PROF_COUNTER_NAME "tsc"

PROF_INLINE void prof_counter_fence(void)
{
    __asm__ __volatile__("lfence" ::: "memory");
}

PROF_INLINE prof_reading prof_counter_read(void)
{
    prof_reading reading;
    __asm__ __volatile__("rdtsc" : "=a"(reading.low), "=d"(reading.high) : : "memory");
    return reading;
}

static bool prof_counter_is_invariant(void)
{
    uint32_t eax = 0x80000007, ebx, ecx = 0, edx;
    __asm__("cpuid" : "+a"(eax), "=b"(ebx), "+c"(ecx), "=d"(edx));
    return edx >> 8 & 1;
}

/* Whether a list of clock sources in sysfs has the counter: 1, 0, or -1 if it cannot be read. */
static int prof_kernel_lists_counter(const char *path)
{
    char list[256];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    const ssize_t len = read(fd, list, sizeof list);
    close(fd);
    if (len <= 0)
        return -1;
    for (prof_text rest = prof_text_trim(prof_text_at(list, (size_t)len)); rest.len;)
        if (prof_text_choice(prof_text_cut(&rest, ' '), "tsc,tsc-early") == 0)
            return 1;
    return 0;
}

/* The kernel tests the counter across cores, and withdraws it when it fails. A guest may prefer
 * kvm-clock over a sound counter, so that choice alone is no verdict. */
static prof_verdict prof_counter_judge(int available, bool invariant)
{
    if (available == 0)
        return prof_verdict_of(false, "the kernel found the cycle counter unstable");
    if (!invariant)
        return prof_verdict_of(false, "the processor does not promise a steady cycle counter");
    return prof_verdict_of(true, "the processor promises that it is steady");
}

#define PROF_CLOCKSOURCE_FOLDER "/sys/devices/system/clocksource/clocksource0/"

static prof_verdict prof_counter_verdict(void)
{
    /* cpuid traps in a guest, so it is asked only when it matters. */
    if (prof_kernel_lists_counter(PROF_CLOCKSOURCE_FOLDER "current_clocksource") == 1)
        return prof_verdict_of(true, "the kernel keeps time by it");
    return prof_counter_judge(
        prof_kernel_lists_counter(PROF_CLOCKSOURCE_FOLDER "available_clocksource"),
        prof_counter_is_invariant());
}

#elif defined(__aarch64__)

#define PROF_COUNTER_NAME "cntvct"

PROF_INLINE void prof_counter_fence(void)
{
    __asm__ __volatile__("isb" ::: "memory");
}

PROF_INLINE prof_reading prof_counter_read(void)
{
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return prof_reading_of(ticks);
}

static prof_verdict prof_counter_verdict(void)
{
    return prof_verdict_of(true, "the architecture keeps it steady across cores");
}

#else

#define PROF_COUNTER_NAME ""

PROF_INLINE void prof_counter_fence(void)
{
}

PROF_INLINE prof_reading prof_counter_read(void)
{
    return prof_reading_of(0);
}

static prof_verdict prof_counter_verdict(void)
{
    return prof_verdict_of(false, "prof knows no cycle counter on this processor");
}

#endif
