/* Users' text in each format. Whatever a format cannot carry, or a terminal would obey, becomes
 * \xHH. A backslash that would read as such an escape becomes \x5c, so distinct texts stay so. */
#pragma once

#include "../base/text.h"

typedef enum prof_style {
    PROF_TERMINAL,
    PROF_JSON,   /* inside a string */
    PROF_LABEL,  /* inside a Prometheus label value */
    PROF_FOLDED, /* a frame of a folded stack */
} prof_style;

/* The length of the UTF-8 character at the front of `text`, or 0 if there is none. */
static size_t prof_utf8_decode(prof_text text, uint32_t *code)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char first = (unsigned char)text.data[0];
    const size_t len = first < 0x80   ? 1
                       : first < 0xc0 ? 0
                       : first < 0xe0 ? 2
                       : first < 0xf0 ? 3
                                      : 4;
    if (!len || len > text.len || first > 0xf4)
        return 0;
    *code = len == 1 ? first : first & 0x7fu >> len;
    for (size_t i = 1; i < len; i++) {
        if (((unsigned char)text.data[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | ((unsigned char)text.data[i] & 0x3fu);
    }
    return *code < lowest[len] || *code > 0x10ffff || (*code & ~0x7ffu) == 0xd800 ? 0 : len;
}

/* Controls, the invisible marks that break lines or turn the direction of text, and the two
 * characters that XML forbids. */
static bool prof_is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfffe || code == 0xffff;
}

/* Columns on a terminal: none for combining marks, two for East Asian scripts and emoji. */
static size_t prof_columns_of(uint32_t code)
{
    if ((code >= 0x300 && code < 0x370) || (code >= 0x200b && code <= 0x200d) || code >> 4 == 0xfe0)
        return 0;
    const bool wide = (code >= 0x1100 && code < 0x1160) || (code >= 0x2e80 && code < 0xa4d0) ||
                      (code >= 0xac00 && code < 0xd7a4) || (code >= 0xf900 && code < 0xfb00) ||
                      (code >= 0xff00 && code <= 0xff60) || (code >= 0x1f300 && code < 0x1fb00) ||
                      code >> 17 == 1;
    return wide ? 2 : 1;
}

static bool prof_is_own_row_name(prof_text text)
{
    return prof_text_choice(text, "(probes),(unaccounted)") == 0;
}

/* Whether a printable character would be misread at this place. */
static bool prof_is_misread(prof_text text, size_t at, prof_style style)
{
    prof_text after = prof_text_after(text, at + 1);
    const bool bare = style == PROF_TERMINAL || style == PROF_FOLDED;
    switch (text.data[at]) {
    case '\\':
        return after.len && after.data[0] == 'x' &&
               prof_text_is_hex_byte(prof_text_after(after, 1));
    case '(':
        return bare && at == 0 && prof_is_own_row_name(text);
    case ';':
        return style == PROF_FOLDED;
    case ' ': /* "worker 1" would be taken for a frame and a weight */
        return bare && (at == 0 || !after.len ||
                        (style == PROF_FOLDED && !prof_text_strip(after, "0123456789.").len));
    default:
        return false;
    }
}

/* What one character of a text is written as. */
typedef struct prof_piece {
    char bytes[16];
    size_t len, columns, taken;
} prof_piece;

static void prof_piece_add(prof_piece *piece, const char *prefix, uint32_t value, int hex_digits)
{
    while (*prefix)
        piece->bytes[piece->len++] = *prefix++;
    while (hex_digits-- > 0)
        piece->bytes[piece->len++] = "0123456789abcdef"[value >> 4 * hex_digits & 15];
    piece->columns = piece->len;
}

/* Characters that stand for themselves in every style and place. */
PROF_INLINE bool prof_is_plain(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= ':') || c == '_';
}

static prof_piece prof_escape_at(prof_text text, size_t at, prof_style style)
{
    const bool quoted = style == PROF_JSON || style == PROF_LABEL;
    prof_piece piece = {{0}, 0, 0, 1};
    uint32_t code = 0;
    const size_t len = prof_utf8_decode(prof_text_after(text, at), &code);
    if (len && style == PROF_LABEL && code == '\n') {
        prof_piece_add(&piece, "\\n", 0, 0);
    } else if (len && style == PROF_JSON && (prof_is_control(code) || code == '<')) {
        prof_piece_add(&piece, "\\u", code, 4);
        piece.taken = len;
    } else if (!len || prof_is_control(code) || prof_is_misread(text, at, style)) {
        prof_piece_add(&piece, quoted ? "\\\\x" : "\\x", (unsigned char)text.data[at], 2);
    } else {
        if (quoted && (code == '"' || code == '\\'))
            piece.bytes[piece.len++] = '\\';
        memcpy(piece.bytes + piece.len, text.data + at, len);
        piece.len += len;
        piece.columns = prof_columns_of(code);
        piece.taken = len;
    }
    return piece;
}

typedef struct prof_extent {
    size_t bytes, columns;
} prof_extent;

static prof_extent prof_escaped_extent(prof_text text, prof_style style)
{
    prof_extent extent = {0, 0};
    for (size_t at = 0; at < text.len;) {
        prof_piece piece = {{0}, 1, 1, 1};
        if (!prof_is_plain(text.data[at]))
            piece = prof_escape_at(text, at, style);
        extent.bytes += piece.len;
        extent.columns += piece.columns;
        at += piece.taken;
    }
    return extent;
}
