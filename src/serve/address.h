/* The endpoint's address, from text. Only numbers and "localhost": a resolver could wait on the
 * network, and does not link statically. */
#pragma once

#include "../base/text.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct prof_address {
    union prof_any_address {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    } as;
    socklen_t size;
} prof_address;

static bool prof_is_unix(const prof_address *address)
{
    return address->as.any.sa_family == AF_UNIX;
}

static bool prof_is_loopback(const prof_address *address)
{
    if (address->as.any.sa_family == AF_INET6)
        return memcmp(&address->as.v6.sin6_addr, &in6addr_loopback, sizeof in6addr_loopback) == 0;
    return ntohl(address->as.v4.sin_addr.s_addr) >> 24 == 127;
}

/* Takes "host" or "[v6]" off the front of "host:port". */
static prof_text prof_take_host(prof_text *text)
{
    if (!prof_text_skip(text, "["))
        return prof_text_cut(text, ':');
    const prof_text host = prof_text_cut(text, ']');
    prof_text_skip(text, ":");
    return host;
}

static bool prof_parse_host(prof_address *address, prof_text host, uint16_t port)
{
    char numeric[INET6_ADDRSTRLEN] = "";
    if (prof_text_is(host, "localhost"))
        host = prof_text_of("127.0.0.1");
    if (host.len >= sizeof numeric || memchr(host.data, '\0', host.len))
        return false;
    memcpy(numeric, host.data, host.len);
    memset(address, 0, sizeof *address);
    if (inet_pton(AF_INET, numeric, &address->as.v4.sin_addr) == 1) {
        address->as.v4.sin_family = AF_INET;
        address->as.v4.sin_port = htons(port);
        address->size = sizeof address->as.v4;
    } else if (inet_pton(AF_INET6, numeric, &address->as.v6.sin6_addr) == 1) {
        address->as.v6.sin6_family = AF_INET6;
        address->as.v6.sin6_port = htons(port);
        address->size = sizeof address->as.v6;
    }
    return address->size != 0;
}

static int prof_parse_unix_path(prof_address *address, prof_text path)
{
    if (!path.len || path.len >= sizeof address->as.local.sun_path)
        return path.len ? ENAMETOOLONG : EINVAL;
    memset(address, 0, sizeof *address);
    address->as.local.sun_family = AF_UNIX;
    memcpy(address->as.local.sun_path, path.data, path.len);
    address->size = sizeof address->as.local;
    return 0;
}

/* Returns 0 or an errno. A port with no host is on loopback. */
static int prof_parse_address(prof_address *address, prof_text text)
{
    text = prof_text_trim(text);
    if (prof_text_skip(&text, "unix:"))
        return prof_parse_unix_path(address, prof_text_trim(text));
    prof_text_skip(&text, "http://");
    text = prof_text_strip(text, "/");

    const bool has_host = memchr(text.data, ':', text.len) != NULL;
    const prof_text host = has_host ? prof_text_trim(prof_take_host(&text)) : prof_text_of("");
    uint64_t port;
    text = prof_text_trim(text);
    if (!prof_text_take_number(&text, &port) || text.len || port > UINT16_MAX)
        return EINVAL;
    return prof_parse_host(address, host.len ? host : prof_text_of("localhost"), (uint16_t)port)
               ? 0
               : EINVAL;
}
