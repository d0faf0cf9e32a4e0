/* The request language, and what each page looks like. */
#include "support/test.h"

static const char *const all_pages[] = {"menu",    "report", "cpu_profile", "tree",     "histogram",
                                        "threads", "active", "slow",        "trace",    "json",
                                        "metrics", "pprof",  "folded",      "dashboard"};

static void run_server(void)
{
    use_injected_clock();
    prof_thread_name("worker 1");
    for (uint64_t i = 0; i < 1000; i++) {
        PROF_start(request);
        work_for(50 * US);
        PROF_start(http.parse);
        work_for(150 * US);
        PROF_next(http.parse, lookup);
        work_for(i % 100 == 7 ? 10600 * US : 600 * US);
        PROF_stop(lookup);
        PROF_stop(request);
        prof_record(PROF_section(queued), 80);
        work_for(100 * US);
    }
}

TEST(the_table_is_aligned_in_human_units_and_sorted_by_self_time)
{
    run_server();
    const char *text = page("cpu_profile");
    assert_contains(text, "cpu_profile: 1.00s since start\nclock: ");
    assert_string_equal(
        strstr(text, "\n\n"),
        "\n\n"
        "section        calls  rate/s  total    self  share   mean    p50    p99   p99.9     max\n"
        "lookup          1000   1.00k  700ms   700ms  70.0%  700us  602us  602us  10.6ms  10.6ms\n"
        "http.parse      1000   1.00k  150ms   150ms  15.0%  150us  150us  150us   150us   150us\n"
        "request         1000   1.00k  900ms  50.0ms   5.0%  900us  800us  800us  10.8ms  10.8ms\n"
        "(probes)                                  0   0.0%\n"
        "(unaccounted)                        99.9ms  10.0%\n"
        "\n"
        "span    calls  rate/s   total  mean   p50   p99  p99.9   max\n"
        "queued   1000   1.00k  80.0us  80ns  80ns  80ns   80ns  80ns\n");
}

TEST_WITH(text_pages_fit_120_columns, "PROF_CPU_TIME=1 PROF_CLOCK=unordered")
{
    static const char *const requests[] = {"menu",    "report", "tree?last=1h",
                                           "threads", "slow",   "histogram?section=lookup"};
    run_server();
    PROF_start(a_rather_long_name_here);
    PROF_start(forgotten_section);
    PROF_stop(never_started_section);
    PROF_stop(a_rather_long_name_here);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        for (const char *line = page(requests[i]); *line; line = strchr(line, '\n') + 1)
            if (strcspn(line, "\n") > 120)
                fail_msg("too wide: %.200s", line);
}

TEST(sort_filter_limit_and_unit_apply)
{
    run_server();
    assert_string_equal(string(profile("json?sort=total"), "sections.0.name"), "request");
    assert_string_equal(string(profile("json?sort=name"), "sections.0.name"), "http.parse");
    assert_string_equal(string(profile("json?sort=min&limit=1"), "sections.0.name"), "request");
    assert_int_equal(at(profile("json?filter=PARSE"), "sections")->count, 1);
    assert_int_equal(at(profile("json?filter=PARSE"), "paths")->count, 1);
    assert_contains(page("cpu_profile?limit=1"), "... and 3 more");
    assert_contains(page("cpu_profile?filter=zzz"), "Nothing passes the filter");
    assert_contains(page("tree?filter=lookup"), "\nrequest ");
    assert_lacks(page("tree?filter=lookup"), "http.parse");
    assert_contains(page("cpu_profile?unit=cycles"), " 1400000000 ");
    assert_contains(page("cpu_profile?unit=ns"), " 700000000 ");
    assert_contains(page("cpu_profile?unit=us"), " 700000.000 ");
    assert_contains(page("cpu_profile?unit=ms"), " 0.150 ");
    assert_contains(page("cpu_profile?unit=s"), " 0.000150 ");
    assert_contains(page("threads?sort=calls&filter=worker"), "worker 1");
    assert_lacks(page("threads?filter=nobody"), "worker 1");
}

TEST(the_tree_puts_children_under_parents_by_total)
{
    run_server();
    const char *text = page("tree");
    assert_contains(strstr(strstr(text, "\nrequest "), "\n  lookup "), "\n  http.parse ");
    assert_lacks(text, "queued");
}

TEST(the_histogram_draws_bars_and_names_the_sections_that_exist)
{
    run_server();
    const char *text = page("histogram?section=Lookup");
    assert_contains(text, "section lookup: 1000 calls");
    assert_contains(
        text, " 990     99.000%  ############################################################\n");
    assert_contains(text, " 10    100.000%  #\n");
    assert_contains(page("histogram?section=queued"), "span queued");
    assert_contains(refusal("histogram?section=lookpu"), "no section 'lookpu'");
    assert_contains(refusal("histogram"), "  http.parse\n");
    named("idle one");
    assert_contains(page("histogram?section=idle+one"), "No call of idle one");
}

TEST(exports_carry_the_same_figures)
{
    run_server();
    assert_string_equal(page("folded"),
                        "request 50000000\nrequest;lookup 700000000\nrequest;http.parse "
                        "150000000\n(unaccounted) 99900000\n");
    const char *metrics = page("metrics");
    assert_contains(metrics,
                    "prof_self_seconds_total{section=\"lookup\",kind=\"section\"} 0.700000000\n");
    assert_contains(metrics, "{section=\"lookup\",kind=\"section\",le=\"0.000524287\"} 0\n");
    assert_contains(metrics, "{section=\"lookup\",kind=\"section\",le=\"0.000786431\"} 990\n");
    assert_contains(metrics, "{section=\"queued\",kind=\"span\",le=\"0.000000127\"} 1000\n");
    assert_contains(metrics, "{section=\"lookup\",kind=\"section\",le=\"+Inf\"} 1000\n");
}

TEST(an_exported_estimate_never_falls)
{
    use_injected_clock();

    charge_each_read(20);
    PROF_start(warming);
    work_for(MS);
    PROF_stop(warming);
    static const char line[] =
        "prof_self_seconds_total{section=\"warming\",kind=\"section\"} 0.001000000\n";
    assert_contains(page("metrics"), line);
    charge_each_read(30); /* a dearer estimate takes more off the same call */
    assert_true(number(section(profile("json"), "warming"), "self_ns") < MS);
    assert_contains(page("metrics"), line);
}

TEST(every_page_is_on_the_menu_and_works_on_an_empty_profile)
{
    for (size_t i = 0; i < COUNT_OF(all_pages); i++) {
        char request[64];
        snprintf(request, sizeof request, "%s?section=(other)&sort=p99&limit=5", all_pages[i]);
        page(request);
        assert_contains(page("menu"), all_pages[i]);
        assert_non_null(prof_content_type(request));
    }
    assert_contains(prof_content_type("metrics"), "text/plain; version=0.0.4");
    assert_contains(prof_content_type("/"), "text/html");
    assert_contains(prof_content_type(NULL), "text/plain");
    assert_null(prof_content_type("nonsense"));
}

TEST(requests_are_read_as_people_type_them)
{
    static const char *const alike[] = {"/Tree/?last=90",   " tree ? LAST = 1.5min \n",
                                        "tree?last=1m30s&", "tree?&last=90%20Seconds",
                                        "tree?last=.025h",  "TREE?last=1+min+30+s"};
    use_injected_clock();
    for (size_t i = 0; i < COUNT_OF(alike); i++)
        assert_contains(page(alike[i]), "no history as old as 90.0s");
    assert_contains(page(""), "pages:");
    assert_contains(page("cpu_profile?sort=P99.9&unit=Cycles"), "times in cycles");
}

TEST(a_bad_request_is_named_with_what_is_valid)
{
    static const char *const cases[][3] = {
        {"cpu", "no page 'cpu'", "cpu_profile"},
        {"tree?srot=self", "no option 'srot'", "sort="},
        {"tree?sort=speed", "'speed'", "p99.9"},
        {"tree?limit=0", "'0'", "1 or more"},
        {"tree?limit=-1", "'-1'", "1 or more"},
        {"tree?limit=1e3", "'1e3'", "1 or more"},
        {"tree?unit=furlongs", "'furlongs'", "cycles"},
        {"tree?last", "''", "1s to 24h"},
        {"tree?last=25h", "'25h'", "1s to 24h"},
        {"tree?last=500ms", "'500ms'", "1s to 24h"},
        {"tree?last=1,5m", "'1,5m'", "5m"},
        {"tree?last=99999999999999999999999d", "999d'", "1s to 24h"},
        {"tree?seconds=1", "endpoint only", "last="},
        {"tree?seconds=1&last=1", "one of them", "last="},
        {"metrics?last=5m", "never fall", "rate()"},
        {"\033[2J", "'\\x1b[2J'", "menu"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(refusal(cases[i][0]), cases[i][1]);
        assert_contains(refusal(cases[i][0]), cases[i][2]);
    }
    char huge[5000] = "tree?filter=";
    memset(huge + strlen(huge), 'x', 300);
    assert_contains(refusal(huge), "up to 256 bytes");
    memset(huge + strlen(huge), 'x', 4000);
    assert_contains(refusal(huge), "longer than 2048 bytes");
    assert_int_equal(prof_render("menu", NULL, NULL), -1);
}

TEST(users_text_stays_text_and_distinct_in_every_format)
{
    /* As given, and then in a table, in JSON once parsed, as a label, and as a frame. */
    static const char *const cases[][5] = {
        {"a\"b\\c", "a\"b\\c", "a\"b\\c", "a\\\"b\\\\c", "a\"b\\c"},
        {"x;y\nz", "x;y\\x0az", "x;y\nz", "x;y\\nz", "x\\x3by\\x0az"},
        {"\033[1m", "\\x1b[1m", "\033[1m", "\\\\x1b[1m", "\\x1b[1m"},
        {"b\xff", "b\\xff", "b\\xff", "b\\\\xff", "b\\xff"},
        {"b\\xff", "b\\x5cxff", "b\\x5cxff", "b\\\\x5cxff", "b\\x5cxff"},
        {"\xc0\xaf", "\\xc0\\xaf", "\\xc0\\xaf", "\\\\xc0\\\\xaf", "\\xc0\\xaf"},
        {"c\xc2\x9b", "c\\xc2\\x9b", "c\xc2\x9b", "c\\\\xc2\\\\x9b", "c\\xc2\\x9b"},
        {"worker 1", "worker 1", "worker 1", "worker 1", "worker\\x201"},
        {"(probes)", "\\x28probes)", "(probes)", "(probes)", "\\x28probes)"},
        {"</script>", "</script>", "</script>", "</script>", "</script>"},
        {"caf\xc3\xa9 ", "caf\xc3\xa9\\x20", "caf\xc3\xa9 ", "caf\xc3\xa9 ", "caf\xc3\xa9\\x20"},
    };
    use_injected_clock();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char expected[64];
        prof_thread_name(cases[i][0]);
        prof_start(named(cases[i][0]));
        prof_note(cases[i][0], strlen(cases[i][0]));
        work_for(i + 1);
        prof_stop(named(cases[i][0]));
        snprintf(expected, sizeof expected, "\n%s ", cases[i][1]);
        assert_contains(page("tree"), expected);
        assert_contains(page("threads"), expected);
        assert_int_equal(number(section(profile("json"), cases[i][2]), "total_ns"), i + 1);
        assert_string_equal(string(profile("json"), "slow.0.note"), cases[i][2]);
        snprintf(expected, sizeof expected, "{section=\"%s\",", cases[i][3]);
        assert_contains(page("metrics"), expected);
        snprintf(expected, sizeof expected, "%s %zu\n", cases[i][4], i + 1);
        assert_contains(page("folded"), expected);
    }
    json_parse(page("trace"));
    assert_lacks(page("json"), "<");
    assert_lacks(page("slow"), "\033");
}

TEST(wide_characters_keep_the_columns_straight)
{
    prof_record(named("\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e"), 2);
    prof_record(named("abcdef"), 1);
    assert_contains(page("cpu_profile"), "\xe8\xaa\x9e      1  ");
    assert_contains(page("cpu_profile"), "abcdef      1  ");
}

TEST(durations_round_to_three_digits_and_dates_know_leap_years)
{
    static const struct {
        uint64_t ns;
        const char *text;
    } cases[] = {{999, "999ns"},
                 {1000, "1.00us"},
                 {9995, "10.0us"},
                 {999499, "999us"},
                 {999500, "1.00ms"},
                 {119 * SECONDS, "119s"},
                 {1000 * SECONDS, "16.7min"},
                 {24 * HOURS, "24.0h"},
                 {24000 * HOURS, "1000d"}};
    use_injected_clock();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char expected[32];
        prof_record(PROF_section(longest), cases[i].ns);
        snprintf(expected, sizeof expected, "max %s\n", cases[i].text);
        assert_contains(page("histogram?section=longest"), expected);
    }
    wait_for((365 + 58) * (24 * HOURS) + 23 * HOURS + 59 * MINUTES + 5 * MS);
    assert_string_equal(string(profile("json"), "time"), "2028-02-29T23:59:00.005Z");
    wait_for(MINUTES);
    assert_string_equal(string(profile("json"), "time"), "2028-03-01T00:00:00.005Z");
}
