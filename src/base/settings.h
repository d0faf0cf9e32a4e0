/* The settings: compile-time defaults, overridden once from the environment. */
#pragma once

#include "text.h"

#include <sys/auxv.h>

#ifndef PROF_DEFAULT_CLOCK
#define PROF_DEFAULT_CLOCK "auto"
#endif
#ifndef PROF_DEFAULT_CPU_TIME
#define PROF_DEFAULT_CPU_TIME "0"
#endif
#ifndef PROF_DEFAULT_MEMORY_MB
#define PROF_DEFAULT_MEMORY_MB "256"
#endif
#ifndef PROF_DEFAULT_ENABLED
#define PROF_DEFAULT_ENABLED "1"
#endif

enum { PROF_CLOCK_AUTO, PROF_CLOCK_COUNTER, PROF_CLOCK_UNORDERED, PROF_CLOCK_MONOTONIC };

/* A value that was not understood, kept for the report. */
typedef struct prof_bad_setting {
    const char *name;
    const char *valid;
    char value[64];
} prof_bad_setting;

static struct prof_settings_in_force {
    int clock, cpu_time, memory_mb, enabled;
    prof_bad_setting bad[8]; /* each setting, by default and by environment */
    size_t bad_count;
} prof_settings;

static int prof_parse_clock(prof_text value)
{
    return prof_text_choice(value, "auto|counter,tsc,cntvct|unordered|monotonic");
}

static int prof_parse_switch(prof_text value)
{
    return prof_text_choice(value, PROF_OFF_OR_ON);
}

/* Places in the arena are told apart by 32 bits, hence the upper limit. */
static int prof_parse_megabytes(prof_text value)
{
    uint64_t count;
    if (!prof_text_take_number(&value, &count) || count < 1 || count > 4095)
        return -1;
    return !value.len || prof_text_choice(prof_text_trim(value), "m,mb,mib") == 0 ? (int)count : -1;
}

/* Returns the last of `builtin`, `compiled` and the environment that `parse` understands. */
static int prof_setting(const char *name, int builtin, const char *compiled,
                        int (*parse)(prof_text), const char *valid)
{
    const char *const sources[] = {compiled, getauxval(AT_SECURE) ? NULL : getenv(name)};
    int chosen = builtin;
    for (size_t i = 0; i < PROF_COUNT_OF(sources); i++) {
        const prof_text value = prof_text_trim(prof_text_of(sources[i] ? sources[i] : ""));
        const int parsed = value.len ? parse(value) : chosen;
        if (parsed >= 0) {
            chosen = parsed;
            continue;
        }
        prof_bad_setting *bad = &prof_settings.bad[prof_settings.bad_count++];
        bad->name = name;
        bad->valid = valid;
        memcpy(bad->value, value.data, prof_min(value.len, sizeof bad->value - 1));
    }
    return chosen;
}

static void prof_settings_load(void)
{
    prof_settings.clock = prof_setting("PROF_CLOCK", PROF_CLOCK_AUTO, PROF_DEFAULT_CLOCK,
                                       prof_parse_clock, "auto, counter, unordered or monotonic");
    prof_settings.cpu_time =
        prof_setting("PROF_CPU_TIME", 0, PROF_DEFAULT_CPU_TIME, prof_parse_switch, "0 or 1");
    prof_settings.memory_mb = prof_setting("PROF_MEMORY_MB", 256, PROF_DEFAULT_MEMORY_MB,
                                           prof_parse_megabytes, "a number from 1 to 4095");
    prof_settings.enabled =
        prof_setting("PROF_ENABLED", 1, PROF_DEFAULT_ENABLED, prof_parse_switch, "1 or 0");
}
