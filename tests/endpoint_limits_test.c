/* The endpoint's limits, and clients that misbehave. */
#include "support/client.h"

#include <sys/socket.h>

enum { CONNECTIONS = 512, WATCHERS = 256, HEAD_BYTES = 8192, HELD_BYTES = 64 << 20 };

#define WATCH "GET /json?seconds=3600"

/* Long names, so that a few of them make a page larger than a socket holds. */
static void serve_profile_of(int sections, void (*serve)(const char *token))
{
    use_injected_clock();
    for (int i = 0; i < sections; i++)
        for (uint64_t ns = 100; ns < SECONDS; ns *= 4)
            prof_record(named(text_of("%0250d", i)), ns);
    serve(NULL);
}

static void serve_on_tcp(const char *token)
{
    serve_on_loopback(token);
}

static void assert_scrape_works(void)
{
    assert_contains(fetch("/metrics"), "# TYPE");
}

static size_t count_unanswered(const int *clients, size_t count)
{
    size_t unanswered = 0;
    for (size_t i = 0; i < count; i++)
        unanswered += is_unanswered(clients[i]);
    return unanswered;
}

TEST(endpoint_limits_the_size_of_a_request)
{
    const int padding = HEAD_BYTES - (int)strlen("GET /menu HTTP/1.0\r\nCookie: \r\n\r\n");
    serve_on_loopback(NULL);
    for (int excess = 0; excess < 2; excess++) {
        const int client =
            dial(text_of("GET /menu HTTP/1.0\r\nCookie: %0*d\r\n\r\n", padding + excess, 0));
        assert_reply(read_reply(client), excess ? 431 : 200, excess ? "8192 bytes" : "pages:");
    }
    assert_reply(ask(text_of("GET /%0100000d", 0), ""), 414, "8192 bytes");
    assert_reply(ask(text_of("GET /json?filter=%03000d", 0), ""), 400, "2048 bytes");
}

TEST(endpoint_gives_a_request_10_seconds_however_it_trickles)
{
    serve_profile_of(1, serve_on_unix_socket);
    const int idle = dial(""), trickling = dial("GET /");
    settle();
    for (int second = 0; second < 10; second++) {
        assert_true(is_unanswered(idle) && is_unanswered(trickling));
        say(trickling, "x");
        let_pass(SECONDS);
    }
    assert_reply(peek_reply(idle), 408, "10 s");
    assert_reply(peek_reply(trickling), 408, "10 s");

    let_pass(2 * SECONDS - 1);
    assert_false(is_hung_up_on(idle));
    let_pass(1);
    assert_true(is_hung_up_on(idle));
}

TEST(endpoint_gives_an_answer_30_seconds_to_be_read)
{
    serve_profile_of(200, serve_on_unix_socket);
    const int in_time = send_request("GET /metrics", ""), late = send_request("GET /metrics", "");
    settle();
    let_pass(30 * SECONDS - 1);
    assert_string_equal(read_reply(in_time).body, page("metrics"));
    let_pass(1);
    const reply cut = read_reply(late);
    assert_true(cut.body_len < cut.promised_len);
}

TEST(endpoint_serves_both_ends_of_its_queue_and_keeps_none_over_30_seconds)
{
    int clients[20];
    use_injected_clock();
    charge_each_read(3 * SECONDS); /* a page reads the counter a few times */
    serve_on_unix_socket(NULL);
    settle();

    /* They pile up while there is no descriptor for them, and then come in all at once. */
    limit_descriptors(1);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = send_request("GET /json", "");
    limit_descriptors(1024);
    assert_endpoint_sleeps();
    wait_for(SECONDS);
    assert_reply(read_reply(clients[0]), 200, "schema");
    assert_reply(read_reply(clients[19]), 200, "schema");
    assert_reply(read_reply(clients[10]), 503, "busy for 30 s");
}

TEST(endpoint_at_512_connections_drops_the_longest_idle)
{
    int idle[CONNECTIONS - 1];
    serve_profile_of(1, serve_on_unix_socket);
    const int watcher = send_request(WATCH, "");
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        idle[i] = dial("");
    assert_scrape_works();
    assert_int_equal(count_unanswered(idle, COUNT_OF(idle)), COUNT_OF(idle) - 1);
    assert_reply(read_reply(idle[0]), 503, "512 connections");
    assert_true(is_unanswered(watcher));
}

TEST(endpoint_takes_256_watchers_and_more_as_they_leave)
{
    int watchers[WATCHERS];
    serve_profile_of(1, serve_on_unix_socket);
    for (size_t i = 0; i < WATCHERS; i++)
        watchers[i] = send_request(WATCH, "");
    settle();
    assert_reply(ask(WATCH, ""), 503, "256 watchers");
    assert_scrape_works();
    assert_int_equal(count_unanswered(watchers, WATCHERS), WATCHERS);

    close(watchers[7]);
    shutdown(watchers[8], SHUT_WR); /* which is all that TCP shows of leaving */
    settle();
    const int half_closed = watchers[8];
    watchers[7] = send_request(WATCH, "");
    settle();
    assert_true(is_unanswered(half_closed));
    watchers[8] = send_request(WATCH, "");
    assert_reply(read_reply(half_closed), 503, "256 watchers");

    settle();
    let_pass(HOURS);
    for (size_t i = 0; i < WATCHERS; i++)
        assert_reply(read_reply(watchers[i]), 200, "\"window_ns\":3600000000000");
}

TEST(endpoint_holds_64_mb_for_watchers)
{
    int watchers[WATCHERS];
    serve_profile_of(4000, serve_on_unix_socket);
    for (size_t i = 0; i < WATCHERS; i++)
        watchers[i] = send_request(WATCH, "");
    settle();
    assert_true(is_unanswered(watchers[0]));
    assert_reply(read_reply(watchers[WATCHERS - 1]), 503, "64 MB");
}

TEST(endpoint_holds_64_mb_of_unread_answers)
{
    serve_profile_of(500, serve_on_unix_socket);
    const char *expected = page("metrics");
    const int first = send_request("GET /metrics", "");
    int last = first;
    for (size_t held = strlen(expected); held <= HELD_BYTES; held += strlen(expected)) {
        let_pass(1);
        assert_false(is_hung_up_on(first));
        last = send_request("GET /metrics", "");
    }
    assert_scrape_works();
    settle();
    assert_true(is_hung_up_on(first));
    assert_string_equal(read_reply(last).body, expected);
}

static void attach_bad_clients(int of_each_kind)
{
    const struct linger reset = {1, 0};
    for (int i = 0; i < of_each_kind; i++) {
        dial("");
        dial("GET /metrics HTTP/1.1\r\nHost: loc");
        dial(text_of("GET /%09000d", 0));
        send_request("GET /metrics", "");
        send_request(WATCH, "");
        const int vanishing = send_request(i % 2 ? WATCH : "GET /metrics", "");
        if (i % 4 < 2)
            setsockopt(vanishing, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        close(vanishing);
    }
}

/* Time stands still, so a scrape that waited for any of them would never end. */
static void assert_bad_clients_hold_up_no_one(void (*serve)(const char *token))
{
    enum { ROUNDS = 3, OF_EACH_KIND = 40 };
    serve_profile_of(20, serve);
    assert_in_range(strlen(page("metrics")), 256 << 10, HELD_BYTES / (ROUNDS * OF_EACH_KIND + 1));
    for (int round = 0; round < ROUNDS; round++) {
        attach_bad_clients(OF_EACH_KIND);
        assert_scrape_works();
        settle();
    }
    assert_endpoint_sleeps();
}

TEST(endpoint_is_scraped_past_720_bad_clients_on_tcp)
{
    assert_bad_clients_hold_up_no_one(serve_on_tcp);
}

TEST(endpoint_is_scraped_past_720_bad_clients_on_a_unix_socket)
{
    assert_bad_clients_hold_up_no_one(serve_on_unix_socket);
}

TEST(endpoint_is_not_kept_busy_by_a_watcher_that_talks_on)
{
    static const char chatter[4096];
    serve_profile_of(1, serve_on_unix_socket);
    const int watcher = send_request(WATCH, "");
    settle();
    while (send(watcher, chatter, sizeof chatter, MSG_DONTWAIT) > 0)
        continue;
    settle();
    assert_int_equal(send(watcher, chatter, sizeof chatter, MSG_DONTWAIT), -1);
    let_pass(HOURS);
    assert_reply(read_reply(watcher), 200, "schema");
}

TEST(endpoint_with_no_descriptor_sleeps_until_there_is_one)
{
    serve_profile_of(1, serve_on_unix_socket);
    limit_descriptors(1);
    const int waiting = send_request("GET /menu", "");
    assert_endpoint_sleeps();
    limit_descriptors(0);
    wait_for(SECONDS);
    assert_endpoint_sleeps();
    assert_true(is_unanswered(waiting));

    limit_descriptors(1024);
    wait_for(SECONDS);
    assert_reply(read_reply(waiting), 200, "pages:");
}

TEST(endpoint_short_of_descriptors_makes_room_for_a_scrape)
{
    int watchers[100];
    serve_profile_of(1, serve_on_unix_socket);
    for (size_t i = 0; i < COUNT_OF(watchers); i++)
        watchers[i] = send_request(WATCH, "");
    settle();
    limit_descriptors(16);
    assert_endpoint_sleeps();
    assert_int_equal(count_unanswered(watchers, COUNT_OF(watchers)), 15);
    assert_reply(read_reply(watchers[COUNT_OF(watchers) - 1]), 503, "descriptors");

    for (int i = 0; i < 200; i++) {
        dial("");
        wait_for(1);
    }
    assert_scrape_works();
    assert_reply(read_reply(watchers[0]), 503, "descriptors");
    assert_endpoint_sleeps();
}
