/* Who may ask for what. Any local user can reach loopback, and so can any web page that one of them
 * has open; only a token, or the permissions of a unix socket, vouch for a client. */
#pragma once

#include "address.h"
#include "http.h"

enum { PROF_TOKEN_BYTES = 512 };

typedef struct prof_policy {
    bool on_unix_socket;
    size_t token_len; /* 0 for none */
    char token[PROF_TOKEN_BYTES];
} prof_policy;

/* Whether every client that gets in may read notes and flip the switch. */
static bool prof_clients_are_trusted(const prof_policy *policy)
{
    return policy->token_len || policy->on_unix_socket;
}

/* The time that it takes depends on the length of the guess alone. */
static bool prof_is_token(const prof_policy *policy, prof_text guess)
{
    volatile size_t difference = guess.len ^ policy->token_len;
    for (size_t i = 0; i < guess.len; i++)
        difference =
            difference | (unsigned char)(guess.data[i] ^ policy->token[i % PROF_TOKEN_BYTES]);
    return difference == 0;
}

/* Decodes up to the first character that is not base64, or until `out` is full. */
static prof_text prof_base64_decode(char *out, size_t size, prof_text text)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t len = 0, bit_count = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < text.len && len < size; i++) {
        const char *found = (const char *)memchr(alphabet, text.data[i], sizeof alphabet - 1);
        if (!found)
            break;
        bits = bits << 6 | (uint32_t)(found - alphabet);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            out[len++] = (char)(bits >> bit_count);
        }
    }
    return prof_text_at(out, len);
}

/* With Basic, the token is the password, under any user name. */
static bool prof_has_token(const prof_policy *policy, const prof_http_request *request)
{
    prof_text given = request->headers[PROF_AUTHORIZATION];
    char decoded[2 * PROF_TOKEN_BYTES];
    if (prof_text_skip(&given, "Bearer "))
        return prof_is_token(policy, prof_text_trim(given));
    if (!prof_text_skip(&given, "Basic "))
        return prof_is_token(policy, request->password);
    given = prof_base64_decode(decoded, sizeof decoded, prof_text_trim(given));
    prof_text_cut(&given, ':');
    return prof_is_token(policy, given);
}

/* A web page reaches loopback as its own origin by pointing its DNS name there. It cannot do that
 * with a number, or with localhost. */
static bool prof_cannot_be_rebound(prof_text authority)
{
    prof_address address;
    return !authority.len || prof_parse_host(&address, prof_take_host(&authority), 0);
}

/* A link to a page is fine: the site that has it learns nothing. */
static bool prof_is_from_another_site(const prof_http_request *request)
{
    prof_text origin = request->headers[PROF_ORIGIN];
    if (origin.data)
        return !(prof_text_skip(&origin, "http://") || prof_text_skip(&origin, "https://")) ||
               prof_text_compare(origin, request->headers[PROF_HOST]) != 0;
    return prof_text_choice(request->headers[PROF_FETCH_SITE], "cross-site,same-site") == 0 &&
           !(prof_text_is(request->headers[PROF_FETCH_DEST], "document") &&
             prof_text_is(request->method, "GET"));
}

#define PROF_UNAUTHORIZED "401 Unauthorized"

static prof_refusal prof_admit(const prof_policy *policy, const prof_http_request *request)
{
    if (!prof_clients_are_trusted(policy) &&
        !(prof_cannot_be_rebound(request->headers[PROF_HOST]) &&
          prof_cannot_be_rebound(request->authority)))
        return prof_refuse("403 Forbidden",
                           "with no token, the Host must be localhost or a numeric address");
    if (prof_is_from_another_site(request))
        return prof_refuse("403 Forbidden", "the request comes from a web page of another Origin");
    if (policy->token_len && !prof_has_token(policy, request))
        return prof_refuse(
            PROF_UNAUTHORIZED,
            "the token is missing or wrong; send it as Bearer, or as the Basic password");
    return PROF_ACCEPTED;
}
