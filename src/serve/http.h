/* Parsing the head of an HTTP request. Nothing is copied: the parts point into it. */
#pragma once

#include "../base/text.h"

enum { PROF_HEAD_BYTES = 8192 };

/* Why a request is not served; a `status` of NULL means that it is. */
typedef struct prof_refusal {
    const char *status, *reason;
} prof_refusal;

static prof_refusal prof_refuse(const char *status, const char *reason)
{
    const prof_refusal refusal = {status, reason};
    return refusal;
}

#define PROF_ACCEPTED prof_refuse(NULL, NULL)

typedef enum prof_header {
    PROF_HOST,
    PROF_ORIGIN,
    PROF_AUTHORIZATION,
    PROF_FETCH_SITE,
    PROF_FETCH_DEST,
    PROF_HEADERS
} prof_header;

#define PROF_HEADER_NAMES "host|origin|authorization|sec-fetch-site|sec-fetch-dest"

typedef struct prof_http_request {
    prof_text method;
    prof_text path;                  /* with its query */
    prof_text authority, password;   /* from a target that is a whole URL */
    prof_text headers[PROF_HEADERS]; /* `data` is NULL if absent */
    bool from_cache_manager;
} prof_http_request;

/* Whether `bytes` hold the empty line that ends a head. Those before `from` are known not to. */
static bool prof_head_is_whole(prof_text bytes, size_t from)
{
    for (size_t at = prof_max(from, 2); at < bytes.len; at++)
        if (bytes.data[at] == '\n' && (bytes.data[at - 1] == '\n' ||
                                       (bytes.data[at - 1] == '\r' && bytes.data[at - 2] == '\n')))
            return true;
    return false;
}

/* Lets a client that speaks something else, such as TLS, be told so at once. */
static bool prof_could_be_http(char first)
{
    return (prof_lower(first) >= 'a' && prof_lower(first) <= 'z') || first == '\r';
}

/* A line ends in CR LF, or in LF alone. */
static prof_text prof_take_line(prof_text *rest)
{
    prof_text line = prof_text_cut(rest, '\n');
    line.len -= line.len && line.data[line.len - 1] == '\r';
    return line;
}

static prof_refusal prof_parse_target(prof_http_request *request, prof_text target)
{
    request->from_cache_manager = prof_text_skip(&target, "cache_object://");
    if (request->from_cache_manager || prof_text_skip(&target, "http://")) {
        size_t len = 0;
        while (len < target.len && target.data[len] != '/' && target.data[len] != '?')
            len++;
        request->authority = prof_text_at(target.data, len);
        target = prof_text_after(target, len);
    } else if (target.data[0] != '/') {
        return prof_refuse("400 Bad Request", "the target must be /PAGE, or a whole URL");
    }
    /* squidclient puts its password after the page. */
    request->path = request->from_cache_manager ? prof_text_cut(&target, '@') : target;
    request->password = request->from_cache_manager ? target : prof_text_of("");
    return PROF_ACCEPTED;
}

static prof_refusal prof_parse_headers(prof_http_request *request, prof_text rest)
{
    while (rest.len) {
        prof_text line = prof_take_line(&rest);
        if (!line.len)
            break;
        const size_t line_len = line.len;
        const prof_text name = prof_text_cut(&line, ':');
        if (!name.len || name.len == line_len || prof_text_trim(name).len != name.len)
            return prof_refuse("400 Bad Request", "a header line is not of the form Name: value");
        const int known = prof_text_choice(name, PROF_HEADER_NAMES);
        if (known >= 0 && request->headers[known].data)
            return prof_refuse("400 Bad Request",
                               "Host, Origin, Authorization or Sec-Fetch is given twice");
        if (known >= 0)
            request->headers[known] = prof_text_trim(line);
    }
    return PROF_ACCEPTED;
}

static prof_refusal prof_parse_http(prof_http_request *request, prof_text head)
{
    memset(request, 0, sizeof *request);
    prof_text_skip(&head, "\r\n"); /* HTTP allows for one stray empty line */
    prof_text line = prof_take_line(&head);
    request->method = prof_text_cut(&line, ' ');
    const prof_text target = prof_text_cut(&line, ' ');
    const int minor = prof_text_choice(line, "HTTP/1.0|HTTP/1.1");
    if (!request->method.len || !target.len || minor < 0)
        return prof_refuse("400 Bad Request",
                           "the first line is not METHOD TARGET HTTP/1.1; write a space as %20");
    prof_refusal refusal = prof_parse_target(request, target);
    if (!refusal.status)
        refusal = prof_parse_headers(request, head);
    if (!refusal.status && minor == 1 && !request->headers[PROF_HOST].data)
        return prof_refuse("400 Bad Request", "HTTP/1.1 needs a Host header");
    return refusal;
}
