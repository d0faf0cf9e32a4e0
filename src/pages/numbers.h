/* Numbers, durations and dates as text, with no locale and no stdio. */
#pragma once

#include "../base/clock.h"

/* Short enough to return by value. Always ends in a NUL. */
typedef struct prof_figure {
    char text[40];
    size_t len;
} prof_figure;

typedef enum prof_unit {
    PROF_UNIT_AUTO,
    PROF_UNIT_NS,
    PROF_UNIT_US,
    PROF_UNIT_MS,
    PROF_UNIT_S,
    PROF_UNIT_CYCLES
} prof_unit;

enum { PROF_MOST_DIGITS = 20 };

/* Writes `number` in at least `digits` digits, and returns the end. */
PROF_INLINE char *prof_digits(char *out, uint64_t number, size_t digits)
{
    size_t len = 1;
    for (uint64_t power = 10; len < PROF_MOST_DIGITS && number >= power; power *= 10)
        len++;
    len = prof_max(len, digits);
    for (size_t i = len; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + len;
}

static void prof_figure_add(prof_figure *figure, const char *text)
{
    while (*text)
        figure->text[figure->len++] = *text++;
}

static void prof_figure_add_number(prof_figure *figure, uint64_t number, size_t digits)
{
    figure->len = (size_t)(prof_digits(figure->text + figure->len, number, digits) - figure->text);
}

static prof_figure prof_figure_of(const char *text)
{
    prof_figure figure = {{0}, 0};
    prof_figure_add(&figure, text);
    return figure;
}

/* `scaled` over 10 to the power of `decimals`. */
static prof_figure prof_decimal(prof_u128 scaled, size_t decimals, const char *suffix)
{
    uint64_t divisor = 1;
    for (size_t i = 0; i < decimals; i++)
        divisor *= 10;
    const uint64_t whole = scaled >> 64 ? (uint64_t)(scaled / divisor) : (uint64_t)scaled / divisor;
    prof_figure figure = {{0}, 0};
    prof_figure_add_number(&figure, whole, 1);
    if (decimals) {
        prof_figure_add(&figure, ".");
        prof_figure_add_number(&figure, (uint64_t)scaled - whole * divisor, decimals);
    }
    prof_figure_add(&figure, suffix);
    return figure;
}

static prof_figure prof_number(uint64_t number)
{
    return prof_decimal(number, 0, "");
}

/* part * scale / whole, rounded; 0 of nothing. */
static uint64_t prof_ratio(uint64_t part, prof_u128 whole, uint64_t scale)
{
    return whole ? (uint64_t)(((prof_u128)part * scale + whole / 2) / whole) : 0;
}

typedef struct prof_scale_step {
    uint64_t size, below; /* it is used for fewer than `below` of itself */
    const char *suffix;
} prof_scale_step;

/* Three significant digits, in the first step that suits. The last must suit all that is left. */
static prof_figure prof_three_digits(uint64_t value, const prof_scale_step *step)
{
    while (value / step->size + (value % step->size * 2 >= step->size) >= step->below)
        step++;
    for (uint64_t power = 100, decimals = 2; step->size > 1 && decimals; power /= 10, decimals--)
        if (prof_ratio(value, step->size, power) < 1000)
            return prof_decimal(prof_ratio(value, step->size, power), decimals, step->suffix);
    return prof_decimal(prof_ratio(value, step->size, 1), 0, step->suffix);
}

static prof_figure prof_duration(uint64_t ns)
{
    static const prof_scale_step steps[] = {{1, 1000, "ns"},
                                            {PROF_MICROSECOND, 1000, "us"},
                                            {PROF_MILLISECOND, 1000, "ms"},
                                            {PROF_SECOND, 120, "s"},
                                            {PROF_MINUTE, 120, "min"},
                                            {PROF_HOUR, 48, "h"},
                                            {24 * PROF_HOUR, UINT64_MAX, "d"}};
    return ns ? prof_three_digits(ns, steps) : prof_figure_of("0");
}

static prof_figure prof_magnitude(uint64_t hundredths)
{
    static const prof_scale_step steps[] = {{100, 1000, ""},
                                            {UINT64_C(100000), 1000, "k"},
                                            {UINT64_C(100000000), 1000, "M"},
                                            {UINT64_C(100000000000), UINT64_MAX, "G"}};
    return prof_three_digits(hundredths, steps);
}

static prof_figure prof_time_in(uint64_t ns, prof_unit unit)
{
    switch (unit) {
    case PROF_UNIT_NS:
        return prof_number(ns);
    case PROF_UNIT_US:
        return prof_decimal(ns, 3, "");
    case PROF_UNIT_MS:
        return prof_decimal((ns + 500) / 1000, 3, "");
    case PROF_UNIT_S:
        return prof_decimal((ns + 500) / 1000, 6, "");
    case PROF_UNIT_CYCLES:
        return prof_number(prof_ns_to_ticks(ns));
    default:
        return prof_duration(ns);
    }
}

static prof_figure prof_percent(uint64_t part, prof_u128 whole)
{
    return prof_decimal(prof_ratio(part, whole, 1000), 1, "%");
}

static prof_figure prof_rate(uint64_t count, uint64_t span_ns)
{
    return prof_magnitude(prof_ratio(count, span_ns, 100 * PROF_SECOND));
}

static bool prof_is_leap_year(uint64_t year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static uint64_t prof_days_in(uint64_t year, uint64_t month)
{
    static const unsigned char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return month == 1 && prof_is_leap_year(year) ? 29 : days[month];
}

/* As in 2027-01-02T15:04:05.678Z. gmtime_r takes a lock, so a signal handler cannot use it. */
static prof_figure prof_utc(uint64_t ns)
{
    uint64_t day = ns / (24 * PROF_HOUR), year = 1970, month = 0;
    for (; day >= 365u + prof_is_leap_year(year); year++)
        day -= 365u + prof_is_leap_year(year);
    for (; day >= prof_days_in(year, month); month++)
        day -= prof_days_in(year, month);

    const uint64_t fields[] = {year,
                               month + 1,
                               day + 1,
                               ns / PROF_HOUR % 24,
                               ns / PROF_MINUTE % 60,
                               ns / PROF_SECOND % 60,
                               ns / PROF_MILLISECOND % 1000};
    static const char *const after[] = {"-", "-", "T", ":", ":", ".", "Z"};
    prof_figure figure = {{0}, 0};
    for (size_t i = 0; i < PROF_COUNT_OF(fields); i++) {
        prof_figure_add_number(&figure, fields[i], i == 6 ? 3 : 2);
        prof_figure_add(&figure, after[i]);
    }
    return figure;
}
