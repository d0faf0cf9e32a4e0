/* Any bytes as a user's text, in each style: what is written is safe, and can be read back to those
 * bytes, so no two texts are written alike. */
#include "fuzz.h"

#include <ctype.h>
#include <limits.h>

enum { MOST_BYTES = 512, MOST_WRITTEN = 8 * MOST_BYTES };

/* The value of so many hexadecimal digits at `at`, or -1. */
static long hex_at(prof_text text, size_t at, size_t count)
{
    char digits[5] = "";
    for (size_t i = 0; i < count; i++) {
        if (at + i >= text.len || !isxdigit((unsigned char)text.data[at + i]))
            return -1;
        digits[i] = text.data[at + i];
    }
    return strtol(digits, NULL, 16);
}

/* As a reader of JSON, or of a Prometheus label, takes the inside of a string. */
static prof_text unquote(char *into, prof_text text, prof_style style)
{
    size_t len = 0;
    for (size_t at = 0; at < text.len; at++) {
        assert(text.data[at] != '"');
        if (text.data[at] != '\\') {
            into[len++] = text.data[at];
            continue;
        }
        at++;
        assert(at < text.len);
        if (style == PROF_JSON && text.data[at] == 'u') {
            const size_t added = wcrtomb(into + len, (wchar_t)hex_at(text, at + 1, 4), NULL);
            assert(added <= MB_LEN_MAX);
            len += added;
            at += 4;
        } else {
            assert(strchr("\\\"n", text.data[at]));
            into[len++] = (char)(text.data[at] == 'n' ? '\n' : text.data[at]);
        }
    }
    return prof_text_at(into, len);
}

static prof_text unescape(char *into, prof_text text)
{
    size_t len = 0;
    for (size_t at = 0; at < text.len; at++) {
        const long byte = hex_at(text, at + 2, 2);
        const bool escape = byte >= 0 && memcmp(text.data + at, "\\x", 2) == 0;
        into[len++] = (char)(escape ? byte : text.data[at]);
        at += escape ? 3 : 0;
    }
    return prof_text_at(into, len);
}

static void check_style(prof_text text, prof_style style)
{
    char escaped[MOST_WRITTEN], unquoted[MOST_WRITTEN], unescaped[MOST_WRITTEN];
    prof_writer out = prof_writer_on(escaped, sizeof escaped, NULL, NULL);
    out.style = style;
    prof_put_escaped(&out, text);
    prof_text written = prof_text_at(escaped, (size_t)(out.at - escaped));

    assert_safe_text(written);
    assert(!holds(written, "\n"));
    assert(style != PROF_JSON || !holds(written, "<"));
    assert(style != PROF_FOLDED || !holds(written, ";"));
    assert(prof_escaped_extent(text, style).bytes == written.len);

    if (style == PROF_JSON || style == PROF_LABEL)
        written = unquote(unquoted, written, style);
    const prof_text read = unescape(unescaped, written);
    assert(read.len == text.len && memcmp(read.data, text.data, text.len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const prof_style styles[] = {PROF_TERMINAL, PROF_JSON, PROF_LABEL, PROF_FOLDED};
    for (size_t i = 0; i < PROF_COUNT_OF(styles); i++)
        check_style(prof_text_at((const char *)data, prof_min(size, MOST_BYTES)), styles[i]);
    return 0;
}
