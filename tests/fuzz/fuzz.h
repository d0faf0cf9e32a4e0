/* What the fuzz targets share: the library as shipped, a profile to report, and a test of text. */
#ifndef FUZZ_H
#define FUZZ_H

#define _GNU_SOURCE
#undef NDEBUG
#include "prof_impl.h"

#include <assert.h>
#include <locale.h>
#include <wchar.h>

#define NOTE "private-note"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

__attribute__((constructor)) static void set_up(void)
{
    static const char odd[] = "odd \"\\;\n\x1b\xff<";
    assert(setlocale(LC_CTYPE, "C.UTF-8"));
    prof_span job;
    prof_span_begin(&job, prof_section_named(odd, strlen(odd)));
    PROF_start(request);
    prof_note(NOTE, strlen(NOTE));
    PROF_start(parse);
    usleep(2000);
    PROF_stop(request); /* which abandons parse, for a warning */
    prof_span_end_noted(&job, NOTE, strlen(NOTE));
    prof_tick();
    PROF_start(still.open);
}

/* Exact, where the library's own comparisons ignore letter case. */
static inline bool holds(prof_text text, const char *part)
{
    return text.len && memmem(text.data, text.len, part, strlen(part));
}

static inline prof_text text_in(const prof_buffer *buffer)
{
    return prof_text_at(buffer->data ? buffer->data : "", buffer->len);
}

/* Valid UTF-8 by libc's account, with nothing but line ends that a terminal would obey. */
static inline void assert_safe_text(prof_text text)
{
    for (size_t at = 0, len; at < text.len; at += len) {
        mbstate_t state = {0};
        wchar_t code = (unsigned char)text.data[at];
        len = code < 0x80 ? 1 : mbrtowc(&code, text.data + at, text.len - at, &state);
        assert(len <= 4 && code <= 0x10ffff);
        assert(code == '\n' || (code >= ' ' && code < 0x7f) || code >= 0xa0);
        assert(code < 0x2028 || code > 0x202e);
    }
}

#endif
