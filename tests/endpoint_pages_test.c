/* What the endpoint serves, and what it says to a bad request. */
#include "support/client.h"

#include <sys/socket.h>

static void call(const char *name, int times)
{
    const prof_section section = named(name);
    while (times-- > 0) {
        prof_start(section);
        wait_for(US);
        prof_stop(section);
    }
}

static uint64_t calls_in(const char *json_page, const char *name)
{
    const json *row = section(json_parse(json_page), name);
    return row ? number(row, "calls") : 0;
}

TEST(endpoint_serves_every_page_in_all_three_forms)
{
    static const char *const pages[] = {"menu",
                                        "cpu_profile",
                                        "tree",
                                        "threads",
                                        "active",
                                        "slow",
                                        "trace",
                                        "json",
                                        "metrics",
                                        "pprof",
                                        "folded",
                                        "dashboard",
                                        "histogram?section=parse",
                                        "report"};
    static const char *const forms[] = {"/", "/squid-internal-mgr/", "cache_object://localhost/",
                                        "http://localhost:3128/squid-internal-mgr/"};
    use_injected_clock();
    call("parse", 3);
    serve_on_unix_socket(NULL);
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        reply answers[COUNT_OF(forms)];
        for (size_t j = 0; j < COUNT_OF(forms); j++)
            answers[j] = read_reply(dial(text_of("GET %s%s HTTP/1.0\r\n\r\n", forms[j], pages[i])));
        const char *expected = page(pages[i]);
        for (size_t j = 0; j < COUNT_OF(forms); j++) {
            assert_reply(answers[j], 200, "");
            assert_contains(answers[j].head,
                            text_of("\r\nContent-Type: %s\r\n", prof_content_type(pages[i])));
            assert_string_equal(answers[j].body, expected);
            assert_memory_equal(answers[j].body, expected, answers[j].body_len);
        }
    }
    assert_string_equal(fetch("/"), page("dashboard"));
    assert_string_equal(fetch("/squid-internal-mgr/"), page("menu"));
    assert_string_equal(fetch("cache_object://localhost/"), page("menu"));
    assert_string_equal(fetch("cache_object://localhost"), page("menu"));
}

TEST(endpoint_takes_requests_as_plain_tools_send_them)
{
    static const char request[] = "\r\nGET /menu HTTP/1.1\r\nhOsT:localhost \r\n\r\n";
    serve_on_unix_socket(NULL);
    assert_reply(read_reply(dial("GET /menu HTTP/1.0\n\n")), 200, "pages:");
    assert_reply(read_reply(dial("GET /menu HTTP/1.0\r\n\r\nOrigin: in the body")), 200, "pages:");

    const int typist = dial("");
    for (const char *next = request; *next; next++) {
        assert_true(is_unanswered(typist));
        say(typist, text_of("%c", *next));
        settle();
    }
    assert_reply(read_reply(typist), 200, "pages:");
}

TEST(endpoint_answers_head_with_the_headers_alone)
{
    static const char *const targets[] = {"/json", "/nothing", "/json?sort=luck", "/disable"};
    use_injected_clock();
    serve_on_unix_socket(NULL);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        const reply head = ask(text_of("HEAD %s", targets[i]), "");
        assert_string_equal(head.head, ask(text_of("GET %s", targets[i]), "").head);
        assert_int_equal(head.body_len, 0);
    }
    assert_int_equal(ask("HEAD /debug/pprof/profile", "").status, 200);
}

TEST(endpoint_get_changes_nothing_not_even_the_next_report)
{
    use_injected_clock();
    serve_on_unix_socket(NULL);
    call("early", 1);
    page("report");
    call("late", 1);
    const char *before = page("json");
    assert_contains(fetch("/report"), "late");
    assert_int_equal(ask("HEAD /report", "").status, 200);
    assert_reply(ask("GET /disable", ""), 405, "POST");
    assert_string_equal(page("json"), before);

    char *report = strdup(page("report"));
    assert_contains(report, "since start");
    *strstr(report, "since start") = '\0';
    assert_contains(report, "late");
    assert_lacks(report, "early");
    free(report);
}

TEST(endpoint_watches_for_the_seconds_asked)
{
    use_injected_clock();
    call("parse", 5);
    serve_on_loopback(NULL);
    const int watcher = send_request("GET /json?seconds=2.5", "");
    shutdown(watcher, SHUT_WR); /* as nc does */
    settle();
    call("parse", 3);
    let_pass(2500 * MS - 3 * US - 1);
    assert_true(is_unanswered(watcher));
    let_pass(1);
    const reply answer = read_reply(watcher);
    assert_int_equal(calls_in(answer.body, "parse"), 3);
    assert_int_equal(number(json_parse(answer.body), "window_ns"), 2500 * MS);
}

static bool holds(reply answer, const char *part)
{
    return memmem(answer.body, answer.body_len, part, strlen(part)) != NULL;
}

TEST(endpoint_watches_30_seconds_for_go_unless_told_otherwise)
{
    use_injected_clock();
    call("early", 1);
    serve_on_unix_socket(NULL);
    const int usual = send_request("GET /debug/pprof/profile", "");
    const int brief = send_request("GET /debug/pprof/profile?seconds=29", "");
    settle();
    call("during", 1);
    let_pass(29 * SECONDS);
    const reply first = read_reply(brief);
    assert_true(is_unanswered(usual));
    call("late", 1);
    let_pass(SECONDS);
    const reply second = read_reply(usual);
    assert_contains(second.head, prof_content_type("pprof"));
    assert_true(!holds(first, "early") && holds(first, "during") && !holds(first, "late"));
    assert_true(!holds(second, "early") && holds(second, "during") && holds(second, "late"));
    assert_true(holds(ask("GET /debug/pprof/profile?last=5s", ""), "late"));
}

TEST(endpoint_feeds_the_history_itself)
{
    use_injected_clock();
    serve_on_unix_socket(NULL);
    for (int second = 0; second < 60; second++) {
        call("parse", 10);
        let_pass(SECONDS - 10 * US);
    }
    for (uint64_t seconds = 1; seconds <= 30; seconds++) {
        const char *answer = fetch(text_of("/json?last=%us", (unsigned)seconds));
        const uint64_t window_ns = number(json_parse(answer), "window_ns");
        assert_near(window_ns, seconds * SECONDS, 25);
        assert_int_equal(calls_in(answer, "parse"), 10 * window_ns / SECONDS);
    }
}

static uint64_t longest_time_between_ticks(void)
{
    uint64_t longest_ns = 0;
    for (int step = 0; step < 60; step++) {
        let_pass(100 * MS);
        const uint64_t age_ns = ns_since_tick();
        longest_ns = age_ns > longest_ns ? age_ns : longest_ns;
    }
    return longest_ns;
}

TEST(costly_ticks_slow_down_until_a_short_window_is_asked_for)
{
    use_injected_clock();
    charge_each_read(2 * MS);
    serve_on_unix_socket(NULL);
    assert_in_range(longest_time_between_ticks(), 2000 * MS, 2500 * MS);
    assert_near(number(profile("json?last=5s"), "window_ns"), 5 * SECONDS, 25);
    profile("json?last=1s");
    let_pass(3 * SECONDS);
    assert_in_range(longest_time_between_ticks(), 300 * MS, 700 * MS);
}

TEST(endpoint_names_the_cause_of_each_bad_request)
{
    static const struct {
        const char *request;
        int status;
        const char *cause;
    } cases[] = {
        {"\x16\x03\x01", 400, "not plain HTTP"},
        {"hello\r\n\r\n", 400, "first line"},
        {"PRI * HTTP/2.0\r\n\r\n", 400, "first line"},
        {"\r\n\r\nPOST /disable HTTP/1.0\r\n", 400, "first line"},
        {"GET /json?filter=a b HTTP/1.0\r\n\r\n", 400, "%20"},
        {"GET json HTTP/1.0\r\n\r\n", 400, "target"},
        {"GET /json HTTP/1.1\r\n\r\n", 400, "needs a Host"},
        {"GET /json HTTP/1.0\r\nHost\r\n\r\n", 400, "Name: value"},
        {"GET /json HTTP/1.0\r\nOrigin : x\r\n\r\n", 400, "Name: value"},
        {"GET /json HTTP/1.0\r\nHost: a\r\nhost: b\r\n\r\n", 400, "twice"},
        {"GET /json HTTP/1.0\r\nHost: localhost\r\n", 400, "ends before"},
        {"GET /jsno HTTP/1.0\r\n\r\n", 404, "no page 'jsno'"},
        {"GET /\x1b[2J HTTP/1.0\r\n\r\n", 404, "no page '\\x1b[2J'"},
        {"GET /squid-internal-mgrjson HTTP/1.0\r\n\r\n", 404, "no page"},
        {"GET /json?colour=red HTTP/1.0\r\n\r\n", 400, "no option 'colour'"},
        {"GET /json?sort=luck HTTP/1.0\r\n\r\n", 400, "'luck' is not a value of sort"},
        {"GET /json?seconds=3601 HTTP/1.0\r\n\r\n", 400, "up to 3600"},
        {"GET /json?last=25h HTTP/1.0\r\n\r\n", 400, "to 24h"},
        {"GET /json?last=1&seconds=1 HTTP/1.0\r\n\r\n", 400, "one of them"},
        {"GET /metrics?seconds=1 HTTP/1.0\r\n\r\n", 400, "rate()"},
        {"GET /histogram?section=absent HTTP/1.0\r\n\r\n", 400, "absent"},
        {"POST /json HTTP/1.0\r\n\r\n", 405, "GET or HEAD"},
        {"PUT /enable HTTP/1.0\r\n\r\n", 405, "need POST"},
    };
    serve_on_loopback(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int client = dial(cases[i].request);
        shutdown(client, SHUT_WR);
        assert_reply(read_reply(client), cases[i].status, cases[i].cause);
    }
    assert_contains(ask("POST /json", "").head, "\r\nAllow: GET, HEAD\r\n");
    assert_contains(ask("GET /enable", "").head, "\r\nAllow: POST\r\n");
}
