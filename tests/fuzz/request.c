/* Any string as a request: it gets a page, or EINVAL and the reason, and always in safe text. */
#include "fuzz.h"

#include <stdio.h>

static prof_buffer render(const char *request)
{
    prof_buffer page = {0};
    const char *type = prof_content_type(request);
    errno = 0;
    const bool served = prof_render(request, prof_buffer_append, &page) == 0;
    assert(served ? type && !errno : errno == EINVAL && holds(text_in(&page), "prof: "));
    if (!served || !strstr(type, "octet-stream"))
        assert_safe_text(text_in(&page));
    return page;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *request = strndup((const char *)data, size), *without_notes = NULL;
    assert(request && asprintf(&without_notes, "%s&notes=off", request) > 0);

    prof_buffer page = render(request);
    prof_buffer_free(&page);
    page = render(without_notes);
    assert(holds(prof_text_of(request), NOTE) || !holds(text_in(&page), NOTE));
    prof_buffer_free(&page);

    free(without_notes);
    free(request);
    return 0;
}
