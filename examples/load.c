/* Loads kv_server with a seeded mix of commands, one in flight on each of its connections. */
#include "argument.h"
#include "http.h"

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

enum { CONNECTIONS = 32, KEYS = 50000, LONGEST_VALUE = 1000 };

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int connect_to(int port)
{
    const struct sockaddr_in address = http_loopback(port);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        err(1, "port %d", port);
    return fd;
}

/* Mostly reads, a fifth writes, and now and then a search through every value. */
static const char *random_command(void)
{
    const long draw = random() % 20000;
    return draw == 0     ? "GET /?"
           : draw < 500  ? "DELETE /"
           : draw < 1000 ? "POST /"
           : draw < 4000 ? "PUT /"
                         : "GET /";
}

static void send_request(int fd)
{
    char request[LONGEST_VALUE + 128];
    const char *command = random_command();
    const long key = random() % KEYS;
    const size_t value_len = strcmp(command, "PUT /") == 0 ? (size_t)random() % LONGEST_VALUE : 0;
    size_t len = (size_t)sprintf(
        request, "%skey%ld HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n\r\n", command,
        key, value_len);
    memset(request + len, 'v', value_len);
    len += value_len;
    if (send(fd, request, len, MSG_NOSIGNAL) != (ssize_t)len)
        err(1, "send");
}

static void await_response(int fd)
{
    char bytes[HTTP_MESSAGE_BYTES + 1];
    struct http_message response;
    enum http_verdict verdict = HTTP_PARTIAL;
    for (size_t len = 0; verdict == HTTP_PARTIAL;) {
        const ssize_t got = recv(fd, bytes + len, HTTP_MESSAGE_BYTES - len, 0);
        if (got <= 0)
            errx(1, "the server hung up");
        len += (size_t)got;
        bytes[len] = '\0';
        verdict = http_parse(&response, bytes, len);
    }
    if (verdict != HTTP_COMPLETE ||
        (strncmp(bytes, "HTTP/1.1 200", 12) != 0 && strncmp(bytes, "HTTP/1.1 404", 12) != 0))
        errx(1, "the server answered:\n%s", bytes);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: load PORT SECONDS");
    const int port = number_argument(argv[1], 1, UINT16_MAX);
    const int seconds = number_argument(argv[2], 1, 3600);
    int sockets[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++)
        sockets[i] = connect_to(port);

    const double start_s = now_s();
    long requests = 0;
    for (; now_s() < start_s + seconds; requests += CONNECTIONS) {
        for (int i = 0; i < CONNECTIONS; i++)
            send_request(sockets[i]);
        for (int i = 0; i < CONNECTIONS; i++)
            await_response(sockets[i]);
    }
    printf("%ld requests, %.0f a second\n", requests, (double)requests / (now_s() - start_s));
    return 0;
}
