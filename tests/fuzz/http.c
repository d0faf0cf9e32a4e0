/* Any bytes as an HTTP request, under each policy: the answer is well formed, and gives away or
 * changes nothing that it should not. */
#include "fuzz.h"

#include <stdio.h>

#define TOKEN "s3cret"

static const prof_policy policies[] = {
    {false, 0, ""}, {true, 0, ""}, {false, sizeof TOKEN - 1, TOKEN}};

/* Where the head ends when it comes a byte at a time, or 0. */
static size_t head_length(prof_text input)
{
    for (size_t len = 1; len <= input.len; len++)
        if (prof_head_is_whole(prof_text_at(input.data, len), len - 1))
            return len;
    return 0;
}

static prof_exchange answer(const prof_policy *policy, prof_text head)
{
    prof_exchange exchange = {0};
    prof_enable(1);
    prof_understand(&exchange, policy, head);
    if (exchange.page && exchange.request.watch_ns)
        exchange.watched_from = prof_moment_take();
    if (exchange.page)
        prof_answer_page(&exchange);
    return exchange;
}

/* In the clear, or in base64 at any of its three alignments. */
static bool may_hold_token(prof_text head)
{
    return holds(head, TOKEN) || holds(head, "czNjcmV0") || holds(head, "MzY3Jld") ||
           holds(head, "zM2NyZX");
}

static void assert_allowed(const prof_exchange *exchange, const prof_policy *policy, prof_text head)
{
    const bool served = strcmp(exchange->status, PROF_OK) == 0;
    const bool trusted = policy->on_unix_socket || policy->token_len;
    assert(served || (exchange->status[0] == '4' && holds(text_in(&exchange->body), "prof: ")));
    assert(!served || !policy->token_len || may_hold_token(head));
    assert(!served || trusted || !holds(text_in(&exchange->body), NOTE));
    assert(prof_is_on() || (served && trusted && prof_text_contains(head, prof_text_of("POST "))));
    assert(!prof_previous_report);
    if (served && holds(head, "\r\nOrigin: http://elsewhere\r\n"))
        assert(prof_text_contains(head, prof_text_of("host:")));
}

static void assert_well_formed(prof_exchange *exchange)
{
    char head[PROF_HEAD_BYTES], length[64];
    if (!strstr(exchange->content_type, "octet-stream"))
        assert_safe_text(text_in(&exchange->body));
    snprintf(length, sizeof length, "\r\nContent-Length: %zu\r\n", exchange->body.len);
    const prof_text sent = prof_text_at(head, prof_answer_head(exchange, head, sizeof head));
    assert(head_length(sent) == sent.len && holds(sent, length));
    assert(!exchange->wants_head_only || !exchange->body.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const prof_text input = prof_text_at((const char *)data, prof_min(size, PROF_HEAD_BYTES));
    const prof_text head = prof_text_at(input.data, head_length(input));
    assert(prof_head_is_whole(input, 0) == (head.len != 0));
    for (size_t i = 0; head.len && i < PROF_COUNT_OF(policies); i++) {
        prof_exchange exchange = answer(&policies[i], head);
        assert_allowed(&exchange, &policies[i], head);
        assert_well_formed(&exchange);
        if (head.len < input.len) {
            prof_exchange with_more = answer(&policies[i], input);
            assert(strcmp(with_more.status, exchange.status) == 0);
            prof_exchange_free(&with_more);
        }
        prof_exchange_free(&exchange);
    }
    return 0;
}
