/* Getting pages, finding their rows, and what must hold of all of them. */
#include "test.h"

typedef struct growing_text {
    char *data;
    size_t len;
} growing_text;

static int append(void *ctx, const char *data, size_t len)
{
    growing_text *text = ctx;
    char *grown = realloc(text->data, text->len + len + 1);
    if (!grown)
        abort();
    memcpy(grown + text->len, data, len);
    text->data = grown;
    text->len += len;
    grown[text->len] = '\0';
    return 0;
}

static char *render(const char *request, int expected_error)
{
    growing_text text = {calloc(1, 1), 0};
    const int error = prof_render(request, append, &text) == 0 ? 0 : errno;
    if (error != expected_error)
        fail_msg("%s gave errno %d: %s", request, error, text.data);
    return text.data;
}

const char *page(const char *request)
{
    return render(request, 0);
}

const char *refusal(const char *request)
{
    return render(request, EINVAL);
}

const json *profile(const char *request)
{
    char *text = render(request, 0);
    const json *parsed = json_parse(text);
    free(text);
    return parsed;
}

static const json *row_of_kind(const json *profile, const char *name, const char *kind)
{
    FOR_EACH (row, at(profile, "sections"))
        if (!strcmp(string(row, "name"), name) && !strcmp(string(row, "kind"), kind))
            return row;
    return NULL;
}

const json *section(const json *profile, const char *name)
{
    return row_of_kind(profile, name, "section");
}

const json *span(const json *profile, const char *name)
{
    return row_of_kind(profile, name, "span");
}

const json *path(const json *profile, const char *names)
{
    FOR_EACH (row, at(profile, "paths")) {
        const char *rest = names;
        FOR_EACH (name, at(row, "path")) {
            const size_t len = strcspn(rest, "/");
            if (strlen(name->string) != len || strncmp(name->string, rest, len) != 0)
                break;
            rest += len + (rest[len] == '/');
            if (!*rest && !name->next)
                return row;
        }
    }
    return NULL;
}

uint64_t faults(const json *profile)
{
    uint64_t sum = 0;
    FOR_EACH (count, at(profile, "faults"))
        sum += count->number;
    return sum;
}

static void assert_rising(const json *row, const char *const *keys, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (number(row, keys[i - 1]) > number(row, keys[i]))
            fail_msg("%s is above %s", keys[i - 1], keys[i]);
}

void assert_consistent(const json *profile)
{
    static const char *const ranks[] = {"min_ns", "p50_ns",  "p90_ns",
                                        "p99_ns", "p999_ns", "max_ns"};
    static const char *const means[] = {"min_ns", "mean_ns", "max_ns"};
    FOR_EACH (row, at(profile, "sections")) {
        uint64_t in_buckets = 0;
        FOR_EACH (bucket, at(row, "buckets"))
            in_buckets += number(bucket, "1");
        assert_int_equal(in_buckets, number(row, "timed"));
        assert_true(number(row, "timed") <= number(row, "calls"));
        assert_true(number(row, "self_ns") <= number(row, "total_ns"));
        assert_rising(row, means, COUNT_OF(means));
        if (in_buckets)
            assert_rising(row, ranks, COUNT_OF(ranks));
    }
    FOR_EACH (slow, at(profile, "slow")) {
        uint64_t parts_ns = number(slow, "self_ns") + number(slow, "omitted_ns");
        FOR_EACH (call, at(slow, "calls"))
            parts_ns += number(call, "depth") == 1 ? number(call, "duration_ns") : 0;
        assert_int_equal(parts_ns, number(slow, "duration_ns"));
    }
}

void assert_text(const char *text, const char *part, bool present, const char *file, int line)
{
    if ((strstr(text, part) != NULL) == present)
        return;
    fprintf(stderr, "'%s' is %s:\n%.6000s\n", part, present ? "missing from" : "found in", text);
    _fail(file, line);
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return (*state >> 8) % bound;
}

prof_section named(const char *name)
{
    return prof_section_named(name, strlen(name));
}
