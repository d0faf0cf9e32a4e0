/* Who may read and change what through the endpoint. */
#include "support/client.h"

#define TOKEN "s3:cr@t?>"
#define BEARER "Authorization: Bearer " TOKEN "\r\n"
#define NOTE "card=4111"

static bool probes_are_on(void)
{
    return PROF_PEEK(*prof_gate) != 0;
}

static void assert_switch_works(const char *headers)
{
    assert_reply(ask("POST /disable", headers), 200, "off");
    assert_false(probes_are_on());
    assert_reply(ask("POST /squid-internal-mgr/enable", headers), 200, "on");
    assert_true(probes_are_on());
}

static void make_noted_calls(void)
{
    prof_span job;
    use_injected_clock();
    prof_span_begin(&job, named("noted.job"));
    PROF_start(noted.request);
    prof_note(NOTE, strlen(NOTE));
    wait_for(50 * MS);
    PROF_stop(noted.request);
    prof_span_end_noted(&job, NOTE, strlen(NOTE));
}

static void assert_notes(const char *options, const char *headers, bool shown)
{
    static const char *const pages[] = {"slow", "json", "trace"};
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        const reply answer = ask(text_of("GET /%s%s", pages[i], options), headers);
        assert_reply(answer, 200, "noted.request");
        assert_text(answer.body, NOTE, shown, __FILE__, __LINE__);
    }
}

TEST(endpoint_on_open_loopback_withholds_notes_and_the_switch)
{
    make_noted_calls();
    serve_on_loopback(NULL);
    assert_notes("", "", false);
    assert_notes("?notes=on&last=1m", BEARER, false);
    assert_contains(fetch("/slow"), "Notes are withheld");
    assert_lacks(fetch("/slow?filter=" NOTE), "noted.request");

    assert_reply(ask("POST /disable", ""), 403, "token");
    assert_reply(ask("POST /disable", "Authorization: Bearer \r\n"), 403, "token");
    assert_true(probes_are_on());
}

TEST(endpoint_on_a_unix_socket_gives_notes_and_the_switch)
{
    make_noted_calls();
    serve_on_unix_socket(NULL);
    assert_notes("", "", true);
    assert_notes("?notes=off", "", false);
    assert_switch_works("Host: anything\r\n");
}

TEST(endpoint_with_a_token_gives_notes_and_the_switch)
{
    make_noted_calls();
    serve_on_loopback(TOKEN "\n");
    assert_notes("", BEARER, true);
    assert_switch_works(BEARER);
}

TEST(endpoint_takes_the_token_as_bearer_basic_or_squids_password)
{
    static const char *const right[] = {"bearer   " TOKEN " ",
                                        "Basic OnMzOmNyQHQ/Pg==" /* with no user name */,
                                        "BASIC YWRtaW46czM6Y3JAdD8+" /* as admin */};
    serve_on_loopback(TOKEN);
    for (size_t i = 0; i < COUNT_OF(right); i++)
        assert_reply(ask("GET /menu", text_of("authorization: %s\r\n", right[i])), 200, "pages:");
    assert_reply(ask("GET cache_object://localhost/menu@" TOKEN, ""), 200, "pages:");
    assert_reply(ask("GET cache_object://localhost/json?limit=1@" TOKEN, ""), 200, "schema");
}

TEST(endpoint_with_a_token_tells_others_nothing)
{
    static const char *const wrong[] = {
        "Bearer", "Bearer s3:cr@t?", "Bearer " TOKEN "x", "Bearer S3:CR@T?>",  "Digest " TOKEN,
        TOKEN,    "Basic " TOKEN,    "Basic Og==",        "Basic czM6Y3JAdD8+"};
    static const char *const requests[] = {"GET /",
                                           "GET /metrics",
                                           "GET /nothing",
                                           "POST /disable",
                                           ("GET /menu@" TOKEN),
                                           "GET cache_object://localhost/menu@",
                                           "GET cache_object://localhost/menu@wrong"};
    serve_on_unix_socket(TOKEN);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_reply(ask("GET /menu", text_of("Authorization: %s\r\n", wrong[i])), 401, "token");
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_reply(ask(requests[i], ""), 401, "token");
    assert_contains(ask("GET /", "").head, "\r\nWWW-Authenticate: Basic ");
    assert_true(probes_are_on());
}

TEST(endpoint_compares_all_of_the_longest_token)
{
    serve_on_loopback(text_of("%0512d", 1));
    assert_reply(ask("GET /menu", text_of("Authorization: Bearer %0512d\r\n", 1)), 200, "pages:");
    assert_reply(ask("GET /menu", text_of("Authorization: Bearer %0512d\r\n", 2)), 401, "token");
    assert_reply(ask("GET /menu", text_of("Authorization: Bearer %0512d%0512d\r\n", 1, 1)), 401,
                 "token");
}

TEST(endpoint_with_no_token_refuses_a_host_name_that_could_be_rebound)
{
    static const char *const safe[] = {"localhost", "LOCALHOST:9990", "127.0.0.1:1", "[::1]:9990"};
    static const char *const names[] = {"site.invalid", "site.invalid:9990", "localhost.invalid",
                                        "127.0.0.1.invalid:9990"};
    serve_on_loopback(NULL);
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        assert_reply(ask("GET /menu", text_of("Host: %s\r\n", safe[i])), 200, "pages:");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *own_origin = text_of("Host: %s\r\nOrigin: http://%s\r\n", names[i], names[i]);
        assert_reply(ask("GET /menu", own_origin), 403, "Host");
        assert_reply(ask(text_of("GET http://%s/menu", names[i]), ""), 403, "Host");
    }
}

TEST(endpoint_refuses_a_web_page_from_elsewhere_even_with_the_token)
{
    static const char *const elsewhere[] = {"Origin: http://site.invalid",
                                            "Origin: http://localhost:3000",
                                            "Origin: http://localhost.invalid",
                                            "Origin: null",
                                            "Origin:",
                                            "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: script",
                                            "Sec-Fetch-Site: same-site\r\nSec-Fetch-Dest: iframe"};
    static const char link[] = BEARER "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document\r\n";
    serve_on_loopback(TOKEN);
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++) {
        const char *headers = text_of(BEARER "%s\r\n", elsewhere[i]);
        assert_reply(ask("GET /json", headers), 403, "Origin");
        assert_reply(ask("POST /disable", headers), 403, "Origin");
    }
    assert_reply(ask("POST /disable", link), 403, "Origin");
    assert_true(probes_are_on());

    const reply followed = ask("GET /", link);
    assert_reply(followed, 200, "<html");
    assert_lacks(followed.head, "Access-Control");
    assert_contains(followed.head, "X-Content-Type-Options: nosniff");
    assert_contains(followed.head, "X-Frame-Options: DENY");
    assert_switch_works(BEARER "Host: box.invalid:9990\r\nOrigin: https://box.invalid:9990\r\n"
                               "Sec-Fetch-Site: same-origin\r\n");
}
