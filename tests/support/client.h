/* An HTTP client for the endpoint that the test has started. Every call asserts that it works. */
#ifndef TEST_CLIENT_H
#define TEST_CLIENT_H

#include "test.h"

#define SOCKET_FILE "prof.sock"

/* Makes a new folder the working one. It goes at exit, with all that is in it. */
void enter_scratch_folder(void);

/* These start the endpoint and aim the client at it. The unix socket is SOCKET_FILE, in a scratch
 * folder; limits are tested there, as its bytes have arrived by the time that they are sent. */
int serve_on_loopback(const char *token);
void serve_on_unix_socket(const char *token);

/* For an endpoint that the test starts itself. */
void aim_at_port(const char *numeric_host, int port);
void aim_at_file(const char *socket_file);

typedef struct reply {
    int status;
    const char *head, *body; /* never freed */
    size_t promised_len, body_len;
} reply;

/* Connects and sends `text`, which may be any part of a request. Returns the socket. */
int dial(const char *text);
void say(int client, const char *text);

/* Sends "METHOD TARGET" and then these header lines, each with its line end. */
int send_request(const char *method_and_target, const char *headers);

/* Reads until the endpoint has no more to send. The second also closes the socket. */
reply peek_reply(int client);
reply read_reply(int client);

reply ask(const char *method_and_target, const char *headers);

/* The body of a whole 200 answer. */
const char *fetch(const char *target);

bool is_unanswered(int client);
bool is_hung_up_on(int client);

/* Returns once the endpoint has done all that it can. It takes one connection to find out. */
void settle(void);

/* Moves the injected clock, and settles. */
void let_pass(uint64_t ns);

/* Returns once the endpoint's thread has gone to sleep twice more, as one that spins never does. */
void assert_endpoint_sleeps(void);

/* Sets RLIMIT_NOFILE, having put sockets by for the client. */
void limit_descriptors(unsigned count);

/* A string that is never freed. */
__attribute__((format(printf, 1, 2))) char *text_of(const char *format, ...);

#define assert_reply(call, expected_status, part)                                                  \
    do {                                                                                           \
        const reply got = call;                                                                    \
        assert_contains(got.head, text_of("HTTP/1.1 %d ", expected_status));                       \
        assert_contains(got.body, part);                                                           \
        assert_int_equal(got.body_len, got.promised_len);                                          \
    } while (0)

#endif
