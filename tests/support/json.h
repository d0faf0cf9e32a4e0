/* A strict JSON parser, just large enough to read the pages. */
#ifndef TEST_JSON_H
#define TEST_JSON_H

#include <stddef.h>
#include <stdint.h>

typedef enum json_type {
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
} json_type;

typedef struct json {
    json_type type;
    const char *key;
    uint64_t number; /* its whole part; or 0 or 1 for a bool */
    const char *string;
    size_t count;
    struct json *first, *next;
} json;

/* Fails the test if the text is not JSON. */
const json *json_parse(const char *text);

/* Frees all that has been parsed, for tests that read many pages. */
void json_free_all(void);

/* Follow keys and indexes, as in "slow.0.calls". They fail the test if one is missing. */
const json *at(const json *value, const char *keys);
uint64_t number(const json *value, const char *keys);
const char *string(const json *value, const char *keys);

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `item` is declared. */
#define FOR_EACH(item, list) for (const json *item = (list)->first; item; item = item->next)

#endif
