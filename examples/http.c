#include "http.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What follows `name` on a header line, or NULL if the line is another's. */
static const char *header_value(const char *line, const char *name)
{
    const size_t len = strlen(name);
    return strncasecmp(line, name, len) == 0 ? line + len + strspn(line + len, " \t") : NULL;
}

static bool read_header(struct http_message *message, const char *line)
{
    const char *length = header_value(line, "Content-Length:");
    const char *connection = header_value(line, "Connection:");
    if (connection && strncasecmp(connection, "close", 5) == 0)
        message->is_last = true;
    if (length) {
        message->body_len = strtoul(length, NULL, 10);
        return *length >= '0' && *length <= '9';
    }
    return !header_value(line, "Transfer-Encoding:");
}

enum http_verdict http_parse(struct http_message *message, const char *bytes, size_t len)
{
    const char *head_end = strstr(bytes, "\r\n\r\n");
    if (!head_end)
        return len < HTTP_MESSAGE_BYTES && strlen(bytes) == len ? HTTP_PARTIAL : HTTP_UNREADABLE;

    const char *line_end = strstr(bytes, "\r\n");
    *message = (struct http_message){
        .first_line = bytes,
        .first_line_len = (size_t)(line_end - bytes),
        .body = head_end + 4,
        .is_last = line_end - bytes >= 8 && memcmp(line_end - 8, "HTTP/1.0", 8) == 0,
    };
    for (; line_end < head_end; line_end = strstr(line_end + 2, "\r\n"))
        if (!read_header(message, line_end + 2))
            return HTTP_UNREADABLE;

    const size_t head_len = (size_t)(message->body - bytes);
    if (message->body_len > HTTP_MESSAGE_BYTES - head_len)
        return HTTP_UNREADABLE;
    message->len = head_len + message->body_len;
    return message->len <= len ? HTTP_COMPLETE : HTTP_PARTIAL;
}

struct sockaddr_in http_loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}
