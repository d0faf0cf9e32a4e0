/* The host owns its descriptors, signals, memory and locale. */
#include "support/client.h"
#include "support/counters.h"
#include "support/process.h"

#include <libgen.h>
#include <locale.h>
#include <sys/mman.h>
#include <sys/socket.h>

TEST(probes_keep_errno)
{
    errno = EDOM;
    use_every_probe();
    PROF_stop(never.started);
    prof_enable(0);
    use_every_probe();
    prof_enable(1);
    use_every_probe();
    prof_tick();
    prof_shutdown();
    assert_int_equal(errno, EDOM);
}

static size_t descriptors_before_load;
static uint64_t threads_before_load;
static void (*handlers_before_load[NSIG])(int);
static sigset_t mask_before_load;

BEFORE_LOAD(look_at_the_process, "LOOK_BEFORE_LOAD")
{
    descriptors_before_load = entries_in("/proc/self/fd");
    threads_before_load = process_status("Threads:");
    for (int signo = 1; signo < NSIG; signo++)
        handlers_before_load[signo] = handler_of(signo);
    pthread_sigmask(SIG_BLOCK, NULL, &mask_before_load);
}

/* cmocka has handlers of its own for these. */
static bool is_fault(int signo)
{
    return signo == SIGSEGV || signo == SIGBUS || signo == SIGILL || signo == SIGFPE ||
           signo == SIGSYS;
}

TEST_WITH(no_thread_handler_or_descriptor_appears_unasked, "LOOK_BEFORE_LOAD=1")
{
    sigset_t mask;
    use_every_probe();
    prof_tick();
    page("report");
    assert_int_equal(entries_in("/proc/self/fd"), descriptors_before_load);
    assert_int_equal(process_status("Threads:"), threads_before_load);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int signo = 1; signo < NSIG; signo++) {
        assert_true(is_fault(signo) || handler_of(signo) == handlers_before_load[signo]);
        assert_int_equal(sigismember(&mask, signo), sigismember(&mask_before_load, signo));
    }
}

TEST(host_may_close_all_descriptors_and_use_their_numbers)
{
    enum { FIRST = 3, LAST = 66 };
    use_injected_clock();
    enter_scratch_folder();
    assert_int_equal(prof_dump_on_signal(SIGUSR1, "report"), 0);
    const int port = prof_serve("127.0.0.1:0", NULL);
    raise(SIGUSR1);
    scrape(port, "menu");
    for (int fd = FIRST; fd < 1024; fd++)
        close(fd);
    for (int fd = FIRST, pair[2]; fd < LAST; fd += 2) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
        assert_true(pair[0] == fd && write(pair[0], "a", 1) == 1 && write(pair[1], "a", 1) == 1);
    }

    add_sections(1);
    raise(SIGUSR1);
    assert_contains(scrape(port, "cpu_profile"), "section.0");
    prof_shutdown();
    assert_contains(read_file("report"), "section.0");
    for (int fd = FIRST; fd <= LAST; fd++) {
        assert_string_equal(read_to_end(fd), "a");
        assert_int_equal(fcntl(fd, F_GETFD), 0);
    }
}

TEST(endpoint_does_not_keep_the_hosts_pipe_open)
{
    int ends[2];
    char byte;
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_true(prof_serve("127.0.0.1:0", NULL) > 0);
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 0);
}

/* Turkish has a decimal comma, and its I is not the capital of i. Needs Debian's `locales`. */
static bool use_turkish_locale(void)
{
    const char *folder = dirname(text_of("%s", program_invocation_name));
    setenv("LOCPATH", folder, 1);
    if (access(text_of("%s/tr_TR/LC_NUMERIC", folder), F_OK) != 0 &&
        system(text_of("localedef -i tr_TR -f ISO-8859-9 '%s/tr_TR'", folder)) != 0)
        return false;
    return setlocale(LC_ALL, "tr_TR") && *localeconv()->decimal_point == ',';
}

TEST(pages_are_the_same_under_a_decimal_comma_locale)
{
    static const char *const requests[] = {
        "cpu_profile", "tree?unit=ms", "HISTOGRAM?SECTION=SECTION.7",   "threads", "active", "slow",
        "trace",       "metrics",      "json?FILTER=SECTION&last=1.5s", "folded"};
    const char *before[COUNT_OF(requests)];
    use_injected_clock();
    add_sections(20);
    PROF_start(open);
    wait_for(1234567890);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        before[i] = page(requests[i]);
    skip_if(!use_turkish_locale());
    assert_string_equal(text_of("%.1f", 1.5), "1,5");
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_string_equal(page(requests[i]), before[i]);
}

TEST(arena_is_resident_only_as_it_is_used)
{
    skip_if(EMULATED);
    use_every_probe();
    page("report");
    assert_in_range(process_status("RssShmem:"), 1, arena_used() / 1024 + 4);
}

TEST_WITH(mlockall_locks_no_more_than_the_setting_and_all_still_works, "PROF_MEMORY_MB=2")
{
    skip_if(SANITIZED || EMULATED); /* sanitizers make mlockall do nothing */
    skip_if(mlockall(MCL_CURRENT | MCL_FUTURE) != 0);
    use_every_probe();
    assert_int_equal(calls_in(section(profile("json"), "every.scope")), 1);
    assert_in_range(process_status("RssShmem:"), 1, 2 * 1024);
}

BEFORE_LOAD(limit_address_space, "LIMIT_BEFORE_LOAD")
{
    if (!SANITIZED && !EMULATED)
        set_limit(RLIMIT_AS, (rlim_t)1 << 30);
}

TEST_WITH(without_an_arena_probes_do_nothing_and_the_report_says_why,
          "LIMIT_BEFORE_LOAD=1 PROF_MEMORY_MB=4000")
{
    skip_if(SANITIZED || EMULATED); /* they reserve far more than the limit */
    prof_stats stats;
    use_every_probe();
    prof_enable(1);
    run_in_thread(use_every_probe);
    run_in_child(use_every_probe);
    prof_tick();
    assert_true(prof_read(named("any"), &stats) == -1 && errno == ENOMEM);
    assert_true(prof_serve("127.0.0.1:0", NULL) == -1 && errno == ENOMEM);
    assert_true(prof_dump(open("/dev/null", O_WRONLY), "json") == -1 && errno == ENOMEM);

    assert_int_equal(prof_dump_on_signal(SIGUSR1, NULL), 0);
    const int real_stderr = capture_stderr();
    raise(SIGUSR1);
    assert_contains(release_stderr(real_stderr),
                    "4000 MB could not be mapped at load. Lower PROF_MEMORY_MB");
    prof_shutdown();
}
