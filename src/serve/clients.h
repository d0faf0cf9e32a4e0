/* The endpoint's clients. Each is a small state machine on a non-blocking socket, with a deadline
 * in every state, so none can hold up another. */
#pragma once

#include "answer.h"
#include "sockets.h"

#include <poll.h>

enum { PROF_CLIENTS = 512, PROF_WATCHERS = 256 };

#define PROF_REQUEST_TIME_NS (10 * PROF_SECOND)
#define PROF_QUEUE_TIME_NS (30 * PROF_SECOND)
#define PROF_SENDING_TIME_NS (30 * PROF_SECOND)
#define PROF_LINGER_NS (2 * PROF_SECOND)
#define PROF_HELD_BYTES ((size_t)64 << 20)

typedef enum prof_client_state {
    PROF_GONE,
    PROF_READING,
    PROF_QUEUED, /* for a turn: to take the first moment of a watch, or to make the page */
    PROF_WATCHING,
    PROF_SENDING,
    PROF_LINGERING /* closing on unread bytes would reset the connection, and lose the answer */
} prof_client_state;

typedef struct prof_client {
    prof_client_state state;
    long fd;
    uint64_t since_ns, deadline_ns;
    bool may_have_left;
    size_t len, sent; /* of `head`; `sent` runs on through the body */
    prof_exchange exchange;
    char head[PROF_HEAD_BYTES]; /* of the request, and then of the answer */
} prof_client;

typedef struct prof_clients {
    prof_policy policy;
    size_t used; /* no client lies beyond */
    unsigned turn;
    prof_client all[PROF_CLIENTS + 1]; /* the last is for turning one away */
} prof_clients;

static void prof_client_enter(prof_client *client, prof_client_state state, uint64_t for_ns)
{
    client->state = state;
    client->since_ns = prof_steady_ns();
    client->deadline_ns = client->since_ns + for_ns;
}

static bool prof_awaits_page(const prof_client *client)
{
    return client->state == PROF_QUEUED || client->state == PROF_WATCHING;
}

static void prof_client_drop(prof_client *client)
{
    prof_socket_close(client->fd);
    prof_exchange_free(&client->exchange);
    client->state = PROF_GONE;
}

static void prof_client_send(prof_client *client)
{
    const prof_buffer *body = &client->exchange.body;
    while (client->sent < client->len + body->len) {
        const bool in_head = client->sent < client->len;
        const long sent =
            in_head ? prof_socket_send(client->fd, client->head + client->sent,
                                       client->len - client->sent, body->len)
                    : prof_socket_send(client->fd, body->data + client->sent - client->len,
                                       client->len + body->len - client->sent, false);
        if (sent < 0) {
            if (errno != EAGAIN)
                prof_client_drop(client);
            return;
        }
        client->sent += (size_t)sent;
    }
    prof_socket_end_sending(client->fd);
    prof_exchange_free(&client->exchange);
    prof_client_enter(client, PROF_LINGERING, PROF_LINGER_NS);
}

static void prof_client_answer(prof_client *client)
{
    client->len = prof_answer_head(&client->exchange, client->head, sizeof client->head);
    client->sent = 0;
    prof_client_enter(client, PROF_SENDING, PROF_SENDING_TIME_NS);
    prof_client_send(client);
}

static void prof_client_refuse(prof_client *client, const char *status, const char *reason)
{
    prof_answer_plainly(&client->exchange, status, reason);
    prof_client_answer(client);
}

/* Frees the client's place now, with a last word if it is still waiting for one. */
static void prof_client_evict(prof_client *client, const char *reason)
{
    if (client->state == PROF_READING || prof_awaits_page(client)) {
        prof_socket_receive(client->fd, client->head, sizeof client->head);
        prof_client_refuse(client, PROF_UNAVAILABLE, reason);
    }
    if (client->state != PROF_GONE)
        prof_client_drop(client);
}

static void prof_client_take_in(prof_client *client, const prof_policy *policy, size_t received)
{
    const prof_text head = prof_text_at(client->head, client->len + received);
    const bool whole = prof_head_is_whole(head, client->len);
    client->len = head.len;
    if (!prof_could_be_http(head.data[0])) {
        prof_client_refuse(client, "400 Bad Request", "this is not plain HTTP");
    } else if (whole) {
        prof_understand(&client->exchange, policy, head);
        if (client->exchange.page)
            prof_client_enter(client, PROF_QUEUED, PROF_QUEUE_TIME_NS);
        else
            prof_client_answer(client);
    } else if (head.len == sizeof client->head) {
        prof_client_refuse(client,
                           memchr(head.data, '\n', head.len) ? "431 Request Header Fields Too Large"
                                                             : "414 URI Too Long",
                           "the request line and headers may have 8192 bytes at most");
    }
}

/* Reads the request or, after the answer, throws bytes away. */
static void prof_client_receive(prof_client *client, const prof_policy *policy)
{
    const size_t kept = client->state == PROF_READING ? client->len : 0;
    const long received =
        prof_socket_receive(client->fd, client->head + kept, sizeof client->head - kept);
    if (received > 0 && client->state == PROF_READING)
        prof_client_take_in(client, policy, (size_t)received);
    else if (received == 0 && kept)
        prof_client_refuse(client, "400 Bad Request", "the request ends before its empty line");
    else if (received == 0 || (received < 0 && errno != EAGAIN))
        prof_client_drop(client);
}

static short prof_client_events(const prof_client *client)
{
    if (client->state == PROF_SENDING)
        return POLLOUT;
    return prof_awaits_page(client) && client->may_have_left ? 0 : POLLIN;
}

/* A client that awaits its page is not read, so it cannot keep the thread busy. If it stirs it has
 * most likely left; but that looks the same as a half-close, so it still gets its answer. */
static void prof_client_serve(prof_client *client, const prof_policy *policy, int events)
{
    if (client->state == PROF_SENDING)
        prof_client_send(client);
    else if (!prof_awaits_page(client))
        prof_client_receive(client, policy);
    else if (events & (POLLERR | POLLHUP))
        prof_client_drop(client);
    else
        client->may_have_left = true;
}

static void prof_client_time_out(prof_client *client)
{
    if (client->state == PROF_READING)
        prof_client_refuse(client, "408 Request Timeout", "the request took over 10 s to arrive");
    else if (client->state == PROF_WATCHING)
        prof_client_enter(client, PROF_QUEUED, PROF_QUEUE_TIME_NS);
    else if (client->state == PROF_QUEUED)
        prof_client_refuse(client, PROF_UNAVAILABLE, "the endpoint has been busy for 30 s");
    else
        prof_client_drop(client);
}

typedef bool (*prof_client_test)(const prof_client *client);

/* Of the clients that pass, the one longest in its state, or else the newest. */
static prof_client *prof_find_client(prof_clients *clients, prof_client_test passes, bool newest)
{
    prof_client *found = NULL;
    for (prof_client *client = clients->all; client < clients->all + clients->used; client++)
        if (passes(client) && (!found || (client->since_ns >= found->since_ns) == newest))
            found = client;
    return found;
}

static bool prof_is_queued(const prof_client *client)
{
    return client->state == PROF_QUEUED;
}

static bool prof_is_queued_for_now(const prof_client *client)
{
    return prof_is_queued(client) && !client->exchange.request.watch_ns;
}

static bool prof_is_not_queued(const prof_client *client)
{
    return client->state != PROF_GONE && !prof_is_queued(client);
}

static bool prof_is_slow_to_read(const prof_client *client)
{
    return client->state == PROF_SENDING;
}

static bool prof_may_have_vanished(const prof_client *client)
{
    return client->state == PROF_WATCHING && client->may_have_left;
}

static bool prof_is_expendable(const prof_client *client)
{
    return client->state == PROF_READING || client->state == PROF_LINGERING ||
           prof_is_slow_to_read(client) || prof_may_have_vanished(client);
}

static bool prof_evict_oldest(prof_clients *clients, prof_client_test passes, const char *reason)
{
    prof_client *oldest = prof_find_client(clients, passes, false);
    if (oldest)
        prof_client_evict(oldest, reason);
    return oldest != NULL;
}

static prof_client *prof_free_place(prof_clients *clients)
{
    prof_client *client = clients->all;
    while (client < clients->all + PROF_CLIENTS && client->state != PROF_GONE)
        client++;
    return client;
}

/* When full, a newcomer takes the place of the client that has idled longest. */
static void prof_clients_add(prof_clients *clients, long fd)
{
    static const char too_many[] = "the endpoint has its limit of 512 connections";
    prof_client *const no_place = &clients->all[PROF_CLIENTS];
    prof_client *client = prof_free_place(clients);
    if (client == no_place && prof_evict_oldest(clients, prof_is_expendable, too_many))
        client = prof_free_place(clients);
    client->fd = fd;
    client->len = 0;
    client->may_have_left = false;
    prof_client_enter(client, PROF_READING, PROF_REQUEST_TIME_NS);
    if (client == no_place) {
        prof_client_evict(client, too_many);
        return;
    }
    clients->used = prof_max(clients->used, (size_t)(client - clients->all) + 1);
    prof_client_receive(client, &clients->policy);
}

typedef struct prof_holdings {
    size_t watchers, moment_bytes, answer_bytes;
} prof_holdings;

static prof_holdings prof_holdings_of(const prof_clients *clients)
{
    prof_holdings held = {0, 0, 0};
    for (const prof_client *client = clients->all; client < clients->all + clients->used;
         client++) {
        const prof_moment *moment = client->exchange.watched_from;
        held.watchers += moment != NULL;
        held.moment_bytes += moment ? moment->faults_at : 0;
        held.answer_bytes += client->exchange.body.len;
    }
    return held;
}

static void prof_client_begin_watch(prof_client *client, prof_clients *clients)
{
    static const char too_many[] = "the endpoint has its limit of 256 watchers, or 64 MB for them";
    const prof_holdings held = prof_holdings_of(clients);
    if ((held.watchers >= PROF_WATCHERS || held.moment_bytes > PROF_HELD_BYTES) &&
        !prof_evict_oldest(clients, prof_may_have_vanished, too_many))
        prof_client_refuse(client, PROF_UNAVAILABLE, too_many);
    else if ((client->exchange.watched_from = prof_moment_take()) == NULL)
        prof_client_refuse(client, PROF_UNAVAILABLE, "there is no memory for this watch");
    else
        prof_client_enter(client, PROF_WATCHING, client->exchange.request.watch_ns);
}

/* Does one costly thing. Turns go by halves to the newest plain request, so that no backlog delays
 * a scrape, and to the oldest of all, so that none starves. */
static void prof_clients_take_turn(prof_clients *clients)
{
    prof_client *client =
        clients->turn++ % 2 ? prof_find_client(clients, prof_is_queued_for_now, true) : NULL;
    if (!client && (client = prof_find_client(clients, prof_is_queued, false)) == NULL)
        return;
    if (client->exchange.request.watch_ns && !client->exchange.watched_from) {
        prof_client_begin_watch(client, clients);
        return;
    }
    while (prof_holdings_of(clients).answer_bytes > PROF_HELD_BYTES &&
           prof_evict_oldest(clients, prof_is_slow_to_read, ""))
        continue;
    prof_answer_page(&client->exchange);
    prof_client_answer(client);
}
