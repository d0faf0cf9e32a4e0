/* A host that holds the library and exports it to its plugins. */
#include "loader.h"

static void call_back(void)
{
    PROF_scope(callback);
}

TEST(hidden_visibility_plugins_share_the_hosts_profile)
{
    const module first = load("first.so", RTLD_LOCAL), second = load("second.so", RTLD_LOCAL);
    PROF_start(host);
    first.api->work(call_back);
    second.api->work(NULL);
    PROF_stop(host);
    assert_int_equal(calls_from(prof_dump, "plugin"), 2);
    assert_int_equal(calls_from(second.api->dump, "first"), 1);
    assert_non_null(
        strstr(dumped_by(prof_dump, "json"), "[\"host\",\"plugin\",\"first\",\"callback\"]"));
}

TEST(names_and_notes_survive_dlclose_and_counts_go_on_after_a_reload)
{
    for (uint64_t loads = 1; loads <= 3; loads++) {
        const module first = load("first.so", RTLD_LOCAL);
        first.api->work(NULL);
        unload(first);
        assert_int_equal(calls_from(prof_dump, "first"), loads);
        assert_int_equal(calls_from(prof_dump, "plugin.load"), loads);
        assert_int_equal(calls_from(prof_dump, "plugin.unload"), loads);
    }
    assert_non_null(strstr(dumped_by(prof_dump, "json"), "\"note\":\"first\""));
}

TEST(plugin_with_a_copy_of_the_library_uses_the_hosts_and_leaves_it_running)
{
    assert_int_equal(prof_dump_on_signal(SIGUSR1, NULL), 0);
    const int port = prof_serve("127.0.0.1:0", NULL);
    const module copy = load("first_with_library.so", RTLD_LOCAL);
    copy.api->work(call_back);
    assert_int_equal(arenas_mapped(), 1);
    run_in_child(call_back);
    unload(copy);

    assert_int_equal(calls_from(prof_dump, "callback"), 2);
    assert_non_null(strstr(scrape(port, "json"), "[\"plugin\",\"first\",\"callback\"]"));
    const int real_stderr = capture_stderr();
    raise(SIGUSR1);
    assert_non_null(strstr(release_stderr(real_stderr), "\nfirst "));
}
