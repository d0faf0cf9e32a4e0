#include "kv_connection.h"

#include "http.h"
#include "kv_store.h"
#include "prof.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct kv_connection {
    int fd;
    bool is_closing;
    prof_span in_flight; /* from a request's first byte in to its answer's last byte out */
    size_t in_len, out_len, out_sent;
    char in[HTTP_MESSAGE_BYTES + 1], out[HTTP_MESSAGE_BYTES + 128];
};

static const struct route {
    const char *prefix, *name;
    kv_command *command;
} routes[] = {
    {"GET /?", "search", kv_search},   {"GET /", "get", kv_get},
    {"PUT /", "put", kv_put},          {"POST /", "increment", kv_increment},
    {"DELETE /", "delete", kv_delete},
};

static const struct route *route_of(const struct http_message *request)
{
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        if (strncmp(request->first_line, routes[i].prefix, strlen(routes[i].prefix)) == 0)
            return &routes[i];
    return NULL;
}

static void reply(struct kv_connection *connection, int status, const char *body, size_t len)
{
    const size_t head_len =
        (size_t)sprintf(connection->out, "HTTP/1.1 %d %s\r\nContent-Length: %zu\r\n%s\r\n", status,
                        status == KV_OK ? "OK" : "Error", len,
                        connection->is_closing ? "Connection: close\r\n" : "");
    memcpy(connection->out + head_len, body, len);
    connection->out_len = head_len + len;
    connection->out_sent = 0;
}

static void execute(struct kv_connection *connection, const struct route *route,
                    const struct http_message *request)
{
    char result[HTTP_MESSAGE_BYTES];
    const char *key = request->first_line + strlen(route->prefix);
    struct kv_call call = {
        .key = {key, strcspn(key, " \r")},
        .value = {request->body, request->body_len},
        .result = result,
    };

    /* One call site, a section for each command. The key belongs in the note, not the name. */
    const prof_section section = prof_section_named(route->name, strlen(route->name));
    prof_start(section);
    prof_note(request->first_line, request->first_line_len);
    const enum kv_status status = kv_run(route->command, &call);
    prof_stop(section);
    reply(connection, status, result, call.result_len);
}

/* Answers the request at the front of the input. False if it has not all come. */
static bool answer(struct kv_connection *connection)
{
    struct http_message request;
    PROF_start(parse);
    const enum http_verdict verdict = http_parse(&request, connection->in, connection->in_len);
    const struct route *route = verdict == HTTP_COMPLETE ? route_of(&request) : NULL;
    PROF_stop(parse);
    if (verdict == HTTP_PARTIAL)
        return false;

    connection->is_closing = !route || request.is_last;
    if (!route) {
        static const char help[] = "Send GET, PUT, POST or DELETE, unchunked, in up to 16 KiB.\n";
        reply(connection, 400, help, sizeof help - 1);
        return true;
    }
    execute(connection, route, &request);
    connection->in_len -= request.len;
    memmove(connection->in, connection->in + request.len, connection->in_len + 1);
    return true;
}

/* False if the client has gone. */
static bool receive(struct kv_connection *connection)
{
    PROF_scope(receive);
    const ssize_t got = recv(connection->fd, connection->in + connection->in_len,
                             HTTP_MESSAGE_BYTES - connection->in_len, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    if (!connection->in_len)
        prof_span_begin(&connection->in_flight, PROF_section(in_flight));
    connection->in_len += (size_t)got;
    connection->in[connection->in_len] = '\0';
    return true;
}

/* False if the client has gone. */
static bool transmit(struct kv_connection *connection)
{
    PROF_scope(send);
    const ssize_t sent = send(connection->fd, connection->out + connection->out_sent,
                              connection->out_len - connection->out_sent, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    connection->out_sent += (size_t)sent;
    return true;
}

static bool is_sending(const struct kv_connection *connection)
{
    return connection->out_sent < connection->out_len;
}

short kv_connection_serve(struct kv_connection *connection)
{
    if (!is_sending(connection) && !receive(connection))
        return 0;
    while (is_sending(connection) || (connection->in_len && answer(connection))) {
        if (!transmit(connection))
            return 0;
        if (is_sending(connection))
            return POLLOUT;
        prof_span_end(&connection->in_flight);
        if (connection->is_closing)
            return 0;
        if (connection->in_len) /* the client did not wait for the answer */
            prof_span_begin(&connection->in_flight, PROF_section(in_flight));
    }
    return POLLIN;
}

struct kv_connection *kv_connection_open(int fd)
{
    struct kv_connection *connection = calloc(1, sizeof *connection);
    if (connection)
        connection->fd = fd;
    return connection;
}

void kv_connection_close(struct kv_connection *connection)
{
    close(connection->fd);
    free(connection);
}
