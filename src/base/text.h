/* Counted strings, and reading them as people type them. Nothing here depends on the locale. */
#pragma once

#include "platform.h"

typedef struct prof_text {
    const char *data;
    size_t len;
} prof_text;

PROF_INLINE prof_text prof_text_at(const char *data, size_t len)
{
    const prof_text text = {data, len};
    return text;
}

PROF_INLINE prof_text prof_text_of(const char *string)
{
    return prof_text_at(string, strlen(string));
}

static prof_text prof_text_after(prof_text text, size_t count)
{
    return prof_text_at(text.data + count, text.len - count);
}

static int prof_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool prof_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The value of a hexadecimal digit, or -1. */
static int prof_hex_value(char c)
{
    const int lower = prof_lower(c);
    if (prof_is_digit(c))
        return c - '0';
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Whether `text` begins with two hexadecimal digits. */
static bool prof_text_is_hex_byte(prof_text text)
{
    return text.len >= 2 && prof_hex_value(text.data[0]) >= 0 && prof_hex_value(text.data[1]) >= 0;
}

static prof_text prof_text_strip(prof_text text, const char *unwanted)
{
    while (text.len && text.data[0] && strchr(unwanted, text.data[0]))
        text = prof_text_after(text, 1);
    while (text.len && text.data[text.len - 1] && strchr(unwanted, text.data[text.len - 1]))
        text.len--;
    return text;
}

static prof_text prof_text_trim(prof_text text)
{
    return prof_text_strip(text, " \t\r\n");
}

/* Takes what comes before the first `separator` off `rest`, or all of it if there is none. */
static prof_text prof_text_cut(prof_text *rest, char separator)
{
    size_t len = 0;
    while (len < rest->len && rest->data[len] != separator)
        len++;
    const prof_text head = prof_text_at(rest->data, len);
    *rest = prof_text_after(*rest, prof_min(len + 1, rest->len));
    return head;
}

/* Orders without regard to letter case, as do all the comparisons built on it. */
static int prof_text_compare(prof_text a, prof_text b)
{
    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (prof_lower(a.data[i]) != prof_lower(b.data[i]))
            return prof_lower(a.data[i]) - prof_lower(b.data[i]);
    return (a.len > b.len) - (a.len < b.len);
}

static bool prof_text_is(prof_text text, const char *word)
{
    return prof_text_compare(text, prof_text_of(word)) == 0;
}

/* Takes `prefix` off `text` if it is there. */
static bool prof_text_skip(prof_text *text, const char *prefix)
{
    const size_t len = strlen(prefix);
    if (text->len < len || !prof_text_is(prof_text_at(text->data, len), prefix))
        return false;
    *text = prof_text_after(*text, len);
    return true;
}

static bool prof_text_contains(prof_text text, prof_text part)
{
    for (size_t i = 0; i + part.len <= text.len; i++)
        if (prof_text_compare(prof_text_at(text.data + i, part.len), part) == 0)
            return true;
    return false;
}

/* The place of `text` among `choices`, such as "auto|us,µs|ms", or -1. Commas part synonyms. */
static int prof_text_choice(prof_text text, const char *choices)
{
    prof_text rest = prof_text_of(choices);
    for (int place = 0; rest.len; place++)
        for (prof_text synonyms = prof_text_cut(&rest, '|'); synonyms.len;)
            if (prof_text_compare(text, prof_text_cut(&synonyms, ',')) == 0)
                return place;
    return -1;
}

#define PROF_OFF_OR_ON "0,off,no,false|1,on,yes,true"

/* Takes a decimal number off the front of `text`. One too large to matter saturates. */
static bool prof_text_take_number(prof_text *text, uint64_t *number)
{
    const size_t before = text->len;
    for (*number = 0; text->len && prof_is_digit(text->data[0]); *text = prof_text_after(*text, 1))
        *number = prof_min(*number * 10 + (uint64_t)(text->data[0] - '0'), UINT32_MAX);
    return text->len < before;
}
