/* The request language, "page?option=value&...", as people type it. What is wrong with a request is
 * written out, with what would be right. */
#pragma once

#include "../read/history.h"
#include "writer.h"

/* In the order of the words in prof_set_sort, and of the figures in prof_rank_of. */
typedef enum prof_sort_key {
    PROF_BY_SELF,
    PROF_BY_TOTAL,
    PROF_BY_CALLS,
    PROF_BY_MEAN,
    PROF_BY_MIN,
    PROF_BY_P50,
    PROF_BY_P90,
    PROF_BY_P99,
    PROF_BY_P999,
    PROF_BY_MAX,
    PROF_BY_OFF_CPU,
    PROF_BY_NAME,
    PROF_BY_DEFAULT
} prof_sort_key;

#define PROF_LONGEST_WATCH_NS PROF_HOUR

enum { PROF_REQUEST_BYTES = 2048 };

/* A value after percent-decoding. */
typedef struct prof_value {
    size_t len;
    char data[PROF_NAME_BYTES + 1];
} prof_value;

typedef struct prof_request {
    uint64_t last_ns, watch_ns; /* 0 if not given */
    prof_sort_key sort;
    prof_unit unit;
    size_t limit; /* SIZE_MAX if not given */
    bool hides_notes;
    prof_value filter, section;
} prof_request;

static prof_text prof_value_text(const prof_value *value)
{
    return prof_text_at(value->data, value->len);
}

/* False if it is too long. A % that starts no escape stands for itself. */
static bool prof_value_decode(prof_value *value, prof_text text)
{
    for (value->len = 0; text.len && value->len < sizeof value->data; value->len++) {
        const bool escape = text.data[0] == '%' && prof_text_is_hex_byte(prof_text_after(text, 1));
        value->data[value->len] =
            (char)(escape ? prof_hex_value(text.data[1]) * 16 + prof_hex_value(text.data[2])
                   : text.data[0] == '+' ? ' '
                                         : text.data[0]);
        text = prof_text_after(text, escape ? 3 : 1);
    }
    return !text.len;
}

/* As in 30, 1.5s, 5 min or 1h30m. A bare number is seconds. Gives 0 for anything else. */
static uint64_t prof_parse_duration(prof_text text)
{
    static const uint64_t units_ms[] = {1, 1000, 60000, 3600000, 86400000};
    uint64_t total_ms = 0;
    for (bool first = true; text.len; first = false) {
        uint64_t whole, thousandths = 0;
        const bool has_whole = prof_text_take_number(&text, &whole);
        const bool has_point = prof_text_skip(&text, ".");
        for (uint64_t weight = 100; has_point && text.len && prof_is_digit(text.data[0]);
             weight /= 10, text = prof_text_after(text, 1))
            thousandths += weight * (uint64_t)(text.data[0] - '0');

        size_t len = 0;
        while (len < text.len && !prof_is_digit(text.data[len]))
            len++;
        const int unit = first && !text.len
                             ? 1
                             : prof_text_choice(prof_text_trim(prof_text_at(text.data, len)),
                                                "ms|s,sec,secs,second,seconds|m,min,mins,minute,"
                                                "minutes|h,hr,hrs,hour,hours|d,day,days");
        if (!(has_whole || has_point) || unit < 0)
            return 0;
        total_ms = prof_min(total_ms + whole * units_ms[unit] + thousandths * units_ms[unit] / 1000,
                            UINT32_MAX);
        text = prof_text_after(text, len);
    }
    return total_ms * PROF_MILLISECOND;
}

static bool prof_set_last(prof_request *request, const prof_value *value)
{
    request->last_ns = prof_parse_duration(prof_text_trim(prof_value_text(value)));
    return request->last_ns >= PROF_SECOND && request->last_ns <= PROF_LONGEST_WINDOW_NS;
}

static bool prof_set_seconds(prof_request *request, const prof_value *value)
{
    request->watch_ns = prof_parse_duration(prof_text_trim(prof_value_text(value)));
    return request->watch_ns && request->watch_ns <= PROF_LONGEST_WATCH_NS;
}

static int prof_value_choice(const prof_value *value, const char *choices)
{
    return prof_text_choice(prof_text_trim(prof_value_text(value)), choices);
}

static bool prof_set_sort(prof_request *request, const prof_value *value)
{
    const int key = prof_value_choice(value, "self,share|total|calls,rate,calls/s|mean|min|p50|p90|"
                                             "p99|p99.9,p999|max|off-cpu,off_cpu|name,section");
    request->sort = key < 0 ? PROF_BY_DEFAULT : (prof_sort_key)key;
    return key >= 0;
}

static bool prof_set_unit(prof_request *request, const prof_value *value)
{
    const int unit = prof_value_choice(value, "auto,time|ns|us,\xc2\xb5s|ms|s|cycles,ticks");
    request->unit = unit < 0 ? PROF_UNIT_AUTO : (prof_unit)unit;
    return unit >= 0;
}

static bool prof_set_limit(prof_request *request, const prof_value *value)
{
    prof_text text = prof_text_trim(prof_value_text(value));
    uint64_t limit;
    const bool valid = prof_text_take_number(&text, &limit) && !text.len && limit;
    request->limit = limit;
    return valid;
}

/* It cannot be undone, so a host may add it to a request that it passes on. */
static bool prof_set_notes(prof_request *request, const prof_value *value)
{
    const int shown = prof_value_choice(value, PROF_OFF_OR_ON);
    request->hides_notes |= shown == 0;
    return shown >= 0;
}

static bool prof_set_filter(prof_request *request, const prof_value *value)
{
    request->filter = *value;
    return true;
}

static bool prof_set_section(prof_request *request, const prof_value *value)
{
    request->section = *value;
    return true;
}

static const struct prof_option {
    const char *name;
    bool (*set)(prof_request *request, const prof_value *value);
    const char *valid;
} prof_options[] = {
    {"last", prof_set_last, "how far to look back, from 1s to 24h, such as 30s or 5m"},
    {"seconds", prof_set_seconds,
     "how long to watch, above 0 and up to 3600; on the endpoint only"},
    {"sort", prof_set_sort,
     "self, total, calls, mean, min, p50, p90, p99, p99.9, max, off-cpu or name"},
    {"filter", prof_set_filter, "part of a name, in any letter case, up to 256 bytes"},
    {"limit", prof_set_limit, "the most rows to show, 1 or more"},
    {"unit", prof_set_unit, "auto, ns, us, ms, s or cycles, for the text pages"},
    {"section", prof_set_section, "the name of a section, up to 256 bytes, for histogram"},
    {"notes", prof_set_notes, "on, or off to leave out the text of prof_note"},
};

static void prof_list_options(prof_writer *out)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_options); i++) {
        prof_print(out, "  %s=", prof_options[i].name);
        prof_put_repeated(out, ' ', 12 - strlen(prof_options[i].name));
        prof_print(out, "%s\n", prof_options[i].valid);
    }
}

static bool prof_parse_option(prof_request *request, prof_text text, prof_writer *out)
{
    const prof_text name = prof_text_trim(prof_text_cut(&text, '='));
    for (size_t i = 0; i < PROF_COUNT_OF(prof_options); i++) {
        const struct prof_option *option = &prof_options[i];
        prof_value value;
        if (!prof_text_is(name, option->name))
            continue;
        text = prof_text_trim(text);
        if (prof_value_decode(&value, text) && option->set(request, &value))
            return true;
        prof_print(out, "prof: '%.*s' is not a value of %s: %s.\n", PROF_ESCAPED(text),
                   option->name, option->valid);
        return false;
    }
    prof_print(out, "prof: there is no option '%.*s'. The options are:\n", PROF_ESCAPED(name));
    prof_list_options(out);
    return false;
}

static bool prof_parse_options(prof_request *request, prof_text text, prof_writer *out)
{
    memset(request, 0, sizeof *request);
    request->sort = PROF_BY_DEFAULT;
    request->limit = SIZE_MAX;
    while (text.len) {
        const prof_text option = prof_text_trim(prof_text_cut(&text, '&'));
        if (option.len && !prof_parse_option(request, option, out))
            return false;
    }
    if (request->last_ns && request->watch_ns)
        prof_put(out, "prof: last= looks back and seconds= watches; give one of them.\n");
    return !(request->last_ns && request->watch_ns);
}
