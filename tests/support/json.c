#include "test.h"

#include <ctype.h>

typedef struct block {
    struct block *next;
} block;

static _Thread_local block *blocks;

static void *allocate(size_t size)
{
    block *made = calloc(1, sizeof *made + size);
    if (!made)
        abort();
    made->next = blocks;
    blocks = made;
    return made + 1;
}

void json_free_all(void)
{
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

static _Noreturn void refuse(const char *why, const char *where)
{
    fail_msg("%s: %.60s", why, where);
    abort();
}

static bool take(const char **text, const char *token)
{
    *text += strspn(*text, " \n");
    if (strncmp(*text, token, strlen(token)) != 0)
        return false;
    *text += strlen(token);
    return true;
}

static void expect(const char **text, const char *token)
{
    if (!take(text, token))
        refuse("not JSON", *text);
}

static char *put_utf8(char *out, unsigned long code)
{
    if (code >= 0x800)
        *out++ = (char)(0xe0 | code >> 12);
    if (code >= 0x80)
        *out++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
    *out++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    return out;
}

/* Knows the escapes that the pages use. */
static const char *parse_string(const char **text)
{
    const char *in = *text, *end = in;
    for (; *end != '"'; end += *end == '\\' ? 2 : 1)
        if ((unsigned char)*end < 0x20)
            refuse("a control in a string", in);
    char *parsed = allocate((size_t)(end - in) + 1), *out = parsed;
    while (in < end) {
        if (*in != '\\') {
            *out++ = *in++;
        } else if (in[1] == '"' || in[1] == '\\') {
            *out++ = in[1];
            in += 2;
        } else if (in[1] == 'u' && strspn(in + 2, "0123456789abcdef") >= 4) {
            const char digits[] = {in[2], in[3], in[4], in[5], 0};
            out = put_utf8(out, strtoul(digits, NULL, 16));
            in += 6;
        } else {
            refuse("a bad escape", in);
        }
    }
    *text = end + 1;
    return parsed;
}

static json *parse_value(const char **text);

static void parse_items(const char **text, json *list, const char *closer)
{
    if (take(text, closer))
        return;
    json **link = &list->first;
    do {
        const char *key = NULL;
        if (list->type == JSON_OBJECT) {
            expect(text, "\"");
            key = parse_string(text);
            expect(text, ":");
        }
        *link = parse_value(text);
        (*link)->key = key;
        link = &(*link)->next;
        list->count++;
    } while (take(text, ","));
    expect(text, closer);
}

static json *parse_value(const char **text)
{
    json *value = allocate(sizeof *value);
    if (take(text, "{")) {
        value->type = JSON_OBJECT;
        parse_items(text, value, "}");
    } else if (take(text, "[")) {
        value->type = JSON_ARRAY;
        parse_items(text, value, "]");
    } else if (take(text, "\"")) {
        value->type = JSON_STRING;
        value->string = parse_string(text);
    } else if ((value->number = take(text, "true")) || take(text, "false")) {
        value->type = JSON_BOOL;
    } else if (isdigit((unsigned char)**text)) {
        value->type = JSON_NUMBER;
        for (; isdigit((unsigned char)**text); ++*text)
            value->number = value->number * 10 + (uint64_t)(**text - '0');
        if (**text == '.')
            *text += 1 + strspn(*text + 1, "0123456789");
    } else {
        expect(text, "null");
    }
    return value;
}

const json *json_parse(const char *text)
{
    const json *value = parse_value(&text);
    if (text[strspn(text, " \n")])
        refuse("text after the JSON", text);
    return value;
}

const json *at(const json *value, const char *keys)
{
    for (const char *key = keys; value && *key; key += *key == '.') {
        const size_t len = strcspn(key, ".");
        const json *item = value->first;
        if (value->type == JSON_ARRAY)
            for (long skip = strtol(key, NULL, 10); item && skip > 0; skip--)
                item = item->next;
        else
            while (item && (strlen(item->key) != len || strncmp(item->key, key, len) != 0))
                item = item->next;
        value = item;
        key += len;
    }
    if (!value)
        refuse("no such row or key", keys);
    return value;
}

uint64_t number(const json *value, const char *keys)
{
    const json *found = at(value, keys);
    if (found->type != JSON_NUMBER && found->type != JSON_BOOL)
        refuse("not a number", keys);
    return found->number;
}

const char *string(const json *value, const char *keys)
{
    const json *found = at(value, keys);
    if (found->type != JSON_STRING)
        refuse("not a string", keys);
    return found->string;
}
