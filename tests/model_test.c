/* Property tests: percentiles against a sorted array, and random programs against a plain model. */
#include "support/test.h"

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void assert_percentile(uint64_t shown, const uint64_t *sorted, size_t count,
                              size_t per_mille)
{
    const uint64_t truth = sorted[(count * per_mille + 999) / 1000 - 1];
    assert_in_range(shown, truth - truth / 100, truth + truth / 100);
}

TEST(percentiles_are_within_one_percent_from_a_nanosecond_to_a_day)
{
    static uint64_t values[3000];
    for (uint64_t round = 1, seed = 99; round <= 400; round++) {
        char name[16];
        const prof_section recorded =
            prof_section_named(name, (size_t)snprintf(name, sizeof name, "r%d", (int)round));
        const size_t count = 1 + random_below(&seed, round % 2 ? COUNT_OF(values) : 12);
        const uint64_t lowest_bits = random_below(&seed, 47),
                       spread = 1 + random_below(&seed, 47 - lowest_bits);
        uint64_t total = 0;
        for (size_t i = 0; i < count; i++) {
            const uint64_t base = UINT64_C(1) << (lowest_bits + random_below(&seed, spread));
            total += values[i] = base + random_below(&seed, base);
            prof_record(recorded, values[i]);
        }
        qsort(values, count, sizeof *values, compare_numbers);
        prof_stats stats;
        assert_int_equal(prof_read(recorded, &stats), 0);
        assert_int_equal(stats.calls, count);
        assert_int_equal(stats.total_ns, total);
        assert_int_equal(stats.min_ns, values[0]);
        assert_int_equal(stats.max_ns, values[count - 1]);
        assert_percentile(stats.p50_ns, values, count, 500);
        assert_percentile(stats.p90_ns, values, count, 900);
        assert_percentile(stats.p99_ns, values, count, 990);
        assert_percentile(stats.p999_ns, values, count, 999);
    }
}

TEST(bucket_edges_are_the_documented_ones)
{
    static const uint64_t values[][2] = {{0, 0},     {63, 63},     {127, 127},   {129, 128},
                                         {130, 130}, {1007, 1000}, {1008, 1008}, {1000000, 999424}};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        prof_record(PROF_section(edges), values[i][0]);
    size_t i = 0;
    FOR_EACH (bucket, at(span(profile("json"), "edges"), "buckets"))
        assert_int_equal(number(bucket, "0"), values[i++][1]);
    assert_int_equal(i, COUNT_OF(values));
}

TEST(a_bucket_counts_past_32_bits)
{
    const prof_section busy = PROF_section(busy);
    uint64_t calls = 0;
    for (int lap = 0; lap < 10; lap++) {
        for (int i = 0; i < 10; i++, calls++) {
            prof_stats stats;
            prof_record(busy, 1001);
            prof_read(busy, &stats);
            assert_int_equal(stats.timed, calls + 1);
            assert_int_equal(stats.total_ns, (calls + 1) * 1001);
        }
        const uint32_t quarter = 1 << 30, to_the_brink = quarter - (uint32_t)calls % quarter - 5;
        record_in_bulk(busy, 1001, to_the_brink);
        calls += to_the_brink;
    }
}

TEST(centuries_of_spans_do_not_wrap_the_total)
{
    prof_stats stats;
    for (int i = 0; i < 5; i++)
        prof_record(PROF_section(ages), UINT64_C(1) << 62);
    prof_read(PROF_section(ages), &stats);
    assert_int_equal(stats.total_ns, UINT64_MAX);
    assert_int_equal(stats.mean_ns, UINT64_C(1) << 62);
    assert_contains(page("metrics"), "} 23058430092.136939520\n");
}

enum { NAMES = 5, DEEPEST = 40 };

static struct model {
    prof_section handles[NAMES];
    struct {
        uint64_t calls, total_ns, self_ns, max_ns;
    } figures[NAMES];
    struct {
        size_t name;
        uint64_t start_ns, children_ns, total_before_ns;
    } open[DEEPEST];
    size_t depth;
    uint64_t now_ns, abandoned, stray;
} model;

/* Each start is deeper on the stack than those that are open, so it is never a missed stop. */
__attribute__((noinline)) static void start_at_depth(size_t name)
{
    volatile char padding[64 * (model.depth + 1)];
    padding[0] = (char)name;
    prof_start(model.handles[(size_t)padding[0]]);
    model.open[model.depth].name = name;
    model.open[model.depth].start_ns = model.now_ns;
    model.open[model.depth].children_ns = 0;
    model.open[model.depth++].total_before_ns = model.figures[name].total_ns;
}

static void model_pop(bool ends)
{
    const size_t top = --model.depth, name = model.open[top].name;
    const uint64_t ns = model.now_ns - model.open[top].start_ns;
    if (top)
        model.open[top - 1].children_ns += ends ? ns : model.open[top].children_ns;
    model.abandoned += !ends;
    if (!ends)
        return;
    model.figures[name].calls++;
    model.figures[name].total_ns = model.open[top].total_before_ns + ns;
    model.figures[name].self_ns += ns - model.open[top].children_ns;
    if (ns > model.figures[name].max_ns)
        model.figures[name].max_ns = ns;
}

static void stop(size_t name)
{
    size_t depth = model.depth;
    prof_stop(model.handles[name]);
    while (depth && model.open[depth - 1].name != name)
        depth--;
    model.stray += !depth;
    while (depth && model.depth >= depth)
        model_pop(model.depth == depth);
}

static void assert_matches_model(void)
{
    const json *now = profile("json");
    assert_consistent(now);
    assert_int_equal(number(now, "faults.abandoned"), model.abandoned);
    assert_int_equal(number(now, "faults.stray"), model.stray);
    for (size_t name = 0; name < NAMES; name++) {
        prof_stats stats;
        assert_int_equal(prof_read(model.handles[name], &stats), 0);
        assert_int_equal(stats.calls, model.figures[name].calls);
        assert_int_equal(stats.total_ns, model.figures[name].total_ns);
        assert_int_equal(stats.self_ns, model.figures[name].self_ns);
        assert_int_equal(stats.max_ns, model.figures[name].max_ns);
    }
    json_free_all();
}

static void run_random_program(uint64_t seed, uint64_t misuse_one_in)
{
    use_injected_clock();
    for (size_t name = 0; name < NAMES; name++)
        model.handles[name] = prof_section_named(&"abcde"[name], 1);
    for (int step = 1; step <= 100000; step++) {
        const uint64_t ns = random_below(&seed, UINT64_C(1) << random_below(&seed, 22));
        work_for(ns);
        model.now_ns += ns;
        if (!random_below(&seed, misuse_one_in))
            stop(random_below(&seed, NAMES));
        else if (model.depth < DEEPEST && (!model.depth || random_below(&seed, 100) < 47))
            start_at_depth(random_below(&seed, NAMES));
        else
            stop(model.open[model.depth - 1].name);
        if (step % 2000 == 0 || step < 100)
            assert_matches_model();
    }
}

TEST(random_nested_programs_match_a_plain_model)
{
    run_random_program(11, UINT32_MAX);
}

TEST_WITH(random_programs_with_misuse_match_a_plain_model, "PROF_CPU_TIME=1")
{
    run_random_program(12, 12);
}
