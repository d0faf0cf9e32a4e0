/* As much HTTP/1.1 as the server and its load client need. */
#ifndef HTTP_H
#define HTTP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

enum { HTTP_MESSAGE_BYTES = 16 * 1024 };

/* A request or a response. The texts point into the bytes that were parsed. */
struct http_message {
    const char *first_line, *body;
    size_t first_line_len, body_len, len;
    bool is_last; /* on its connection */
};

enum http_verdict { HTTP_COMPLETE, HTTP_PARTIAL, HTTP_UNREADABLE };

/* Finds the message at the front of `bytes`, which end in a NUL that `len` does not count. One that
 * is chunked, or longer than HTTP_MESSAGE_BYTES, is unreadable. */
enum http_verdict http_parse(struct http_message *message, const char *bytes, size_t len);

struct sockaddr_in http_loopback(int port);

#endif
