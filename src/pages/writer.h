/* The one way out for every page: a buffer in front of a prof_write_fn. After the first failure it
 * writes nothing more, so pages need not check. */
#pragma once

#include "escape.h"
#include "numbers.h"

#include <stdarg.h>

typedef struct prof_writer {
    char *at, *end, *buffer;
    prof_write_fn write;
    void *ctx;
    prof_style style; /* of users' text */
    bool stopped;
} prof_writer;

static prof_writer prof_writer_on(char *buffer, size_t size, prof_write_fn write, void *ctx)
{
    const prof_writer out = {buffer, buffer + size, buffer, write, ctx, PROF_TERMINAL, false};
    return out;
}

PROF_NOINLINE static void prof_flush(prof_writer *out)
{
    if (!out->stopped && out->at > out->buffer)
        out->stopped = out->write(out->ctx, out->buffer, (size_t)(out->at - out->buffer)) != 0;
    out->at = out->buffer;
}

/* Makes room at `out->at` for a few bytes: no more than 64. */
PROF_INLINE void prof_reserve(prof_writer *out, size_t size)
{
    if (PROF_UNLIKELY(size > (size_t)(out->end - out->at)))
        prof_flush(out);
}

PROF_INLINE void prof_put_char(prof_writer *out, char c)
{
    prof_reserve(out, 1);
    *out->at++ = c;
}

static void prof_put_bytes(prof_writer *out, const char *data, size_t len)
{
    while (len) {
        prof_reserve(out, 1);
        const size_t part = prof_min(len, (size_t)(out->end - out->at));
        memcpy(out->at, data, part);
        out->at += part;
        data += part;
        len -= part;
    }
}

static void prof_put(prof_writer *out, const char *text)
{
    prof_put_bytes(out, text, strlen(text));
}

static void prof_put_repeated(prof_writer *out, char c, size_t count)
{
    while (count-- > 0)
        prof_put_char(out, c);
}

PROF_INLINE void prof_put_number(prof_writer *out, uint64_t number)
{
    prof_reserve(out, PROF_MOST_DIGITS);
    out->at = prof_digits(out->at, number, 1);
}

static void prof_put_escaped(prof_writer *out, prof_text text)
{
    for (size_t at = 0; at < text.len;) {
        if (prof_is_plain(text.data[at])) {
            prof_put_char(out, text.data[at++]);
        } else {
            const prof_piece piece = prof_escape_at(text, at, out->style);
            prof_put_bytes(out, piece.bytes, piece.len);
            at += piece.taken;
        }
    }
}

/* The arguments of a %.*s. */
#define PROF_ESCAPED(text) (int)(text).len, (text).data

static void prof_vprint(prof_writer *out, const char *format, va_list arguments)
{
    for (; *format; format++) {
        if (*format != '%' || *++format == '%') {
            prof_put_char(out, *format);
        } else if (*format == 's') {
            prof_put(out, va_arg(arguments, const char *));
        } else if (*format == 'u') {
            prof_put_number(out, va_arg(arguments, unsigned));
        } else if (*format == 'l') {
            prof_put_number(out, va_arg(arguments, unsigned long));
            format += strlen("u");
        } else {
            const size_t len = (size_t)va_arg(arguments, int);
            prof_put_escaped(out, prof_text_at(va_arg(arguments, const char *), len));
            format += strlen("*s");
        }
    }
}

#define PROF_FORMAT(format_at) __attribute__((format(__printf__, format_at, (format_at) + 1)))

/* Knows %u, %lu, %s for the library's own text, and %.*s for users' text, which it escapes. */
PROF_FORMAT(2) static void prof_print(prof_writer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    prof_vprint(out, format, arguments);
    va_end(arguments);
}
