/* prof_dump on a descriptor that belongs to the host, whatever state that is in. */
#include "support/client.h"
#include "support/counters.h"
#include "support/process.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <termios.h>

/* With so many sections, this page is larger than any buffer here. */
#define LARGE_PAGE "metrics"
enum { SECTIONS = 40 };

static void set_up(void)
{
    use_injected_clock();
    add_sections(SECTIONS);
}

static void assert_next_dump_works(void)
{
    assert_string_equal(dumped_by(prof_dump, LARGE_PAGE), page(LARGE_PAGE));
}

static bool is_blocked(int signo)
{
    sigset_t mask;
    return pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, signo);
}

static void assert_dump_fails(int fd, int error)
{
    handle_signal(SIGPIPE, SIG_DFL);
    handle_signal(SIGXFSZ, SIG_DFL);
    const int flags = fcntl(fd, F_GETFL);
    assert_int_equal(prof_dump(fd, LARGE_PAGE), -1);
    assert_int_equal(errno, error);
    assert_int_equal(fcntl(fd, F_GETFL), flags);
    assert_false(is_blocked(SIGPIPE) || is_blocked(SIGXFSZ));
    assert_true(handler_of(SIGPIPE) == SIG_DFL);
}

static void open_pipe(int ends[2])
{
    assert_int_equal(pipe(ends), 0);
}

static void open_sockets(int ends[2])
{
    const int size = 4096;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof size), 0);
}

static void open_terminal(int ends[2])
{
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    skip_if(ends[0] < 0);
    assert_int_equal(unlockpt(ends[0]), 0);
    ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
    assert_true(ends[1] >= 0);
}

static void assert_hang_up_gives(void (*open_ends)(int[2]), int error)
{
    int ends[2];
    open_ends(ends);
    close(ends[0]);
    assert_dump_fails(ends[1], error);
    assert_next_dump_works();
}

TEST(dump_to_a_reader_that_has_gone_is_an_error_and_no_sigpipe)
{
    set_up();
    assert_hang_up_gives(open_pipe, EPIPE);
    assert_hang_up_gives(open_sockets, EPIPE);
    assert_hang_up_gives(open_terminal, EIO);
}

TEST(dump_leaves_a_sigpipe_of_the_hosts_pending)
{
    int ends[2];
    open_pipe(ends);
    close(ends[0]);
    mask_signal(SIG_BLOCK, SIGPIPE);
    assert_int_equal(prof_dump(ends[1], NULL), -1);
    assert_false(is_pending(SIGPIPE));
    assert_int_equal(write(ends[1], "", 1), -1);
    assert_int_equal(prof_dump(ends[1], NULL), -1);
    assert_true(is_pending(SIGPIPE));
    assert_true(is_blocked(SIGPIPE));
}

static void assert_stall_times_out(void (*open_ends)(int[2]))
{
    int ends[2];
    set_up();
    open_ends(ends);
    assert_dump_fails(ends[1], ETIMEDOUT);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    assert_contains(read_to_end(ends[0]), "# HELP");
    assert_int_equal(prof_dump(ends[1], "active"), 0);
}

TEST(dump_gives_up_on_a_stalled_pipe)
{
    assert_stall_times_out(open_pipe);
}

TEST(dump_gives_up_on_a_stalled_socket)
{
    assert_stall_times_out(open_sockets);
}

TEST(dump_gives_up_on_a_stalled_terminal)
{
    assert_stall_times_out(open_terminal);
}

static void let_a_second_pass(int signo)
{
    (void)signo;
    wait_for(SECONDS);
}

static void dump_to_stalled_pipe_under_a_timer(void)
{
    int ends[2];
    open_pipe(ends);
    handle_signal(SIGALRM, let_a_second_pass);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    assert_dump_fails(ends[1], ETIMEDOUT);
}

TEST(dump_gives_up_even_if_the_hosts_timer_keeps_interrupting_its_wait)
{
    set_up();
    run_in_child(dump_to_stalled_pipe_under_a_timer);
}

static int channel[2];

static void dump_to_channel(void)
{
    assert_int_equal(prof_dump(channel[1], LARGE_PAGE), 0);
}

static void assert_page_arrives_whole(void (*open_ends)(int[2]), int flags)
{
    struct termios mode;
    open_ends(channel);
    if (tcgetattr(channel[1], &mode) == 0) {
        cfmakeraw(&mode);
        tcsetattr(channel[1], TCSANOW, &mode);
    }
    fcntl(channel[1], F_SETFL, flags);
    const pid_t writer = start_child(dump_to_channel);
    close(channel[1]);
    assert_string_equal(read_to_end(channel[0]), page(LARGE_PAGE));
    assert_child_succeeds(writer);
}

TEST(large_dump_arrives_whole_through_small_buffers_blocking_or_not)
{
    set_up();
    for (int flags = 0; flags <= O_NONBLOCK; flags += O_NONBLOCK) {
        assert_page_arrives_whole(open_pipe, flags);
        assert_page_arrives_whole(open_sockets, flags);
        assert_page_arrives_whole(open_terminal, flags);
    }
}

TEST(dump_to_a_full_disk_is_an_error_and_the_next_works)
{
    set_up();
    assert_dump_fails(open("/dev/full", O_WRONLY), ENOSPC);
    const rlim_t before = set_limit(RLIMIT_FSIZE, 10000);
    assert_dump_fails(memfd_create("limited", 0), EFBIG);
    set_limit(RLIMIT_FSIZE, before);
    assert_next_dump_works();
}

TEST(dump_to_a_bad_descriptor_is_an_error)
{
    int ends[2];
    set_up();
    open_pipe(ends);
    assert_dump_fails(-1, EBADF);
    assert_dump_fails(open("/dev/null", O_RDONLY), EBADF);
    close(ends[1]);
    assert_dump_fails(ends[1], EBADF);
}

TEST(report_that_fails_leaves_its_calls_to_the_next)
{
    use_injected_clock();
    page("report");
    add_sections(1);
    assert_int_equal(prof_dump(open("/dev/full", O_WRONLY), "report"), -1);
    assert_int_equal(occurrences(page("report"), "\nsection.0 "), 2);
    assert_int_equal(occurrences(page("report"), "\nsection.0 "), 1);
}

TEST(dump_without_memory_is_an_error_and_the_next_works)
{
    skip_if(SANITIZED || EMULATED); /* they need to map memory themselves */
    set_up();
    const int file = memfd_create("page", 0);
    const rlim_t mapped = process_status("VmSize:") * 1024;
    const rlim_t before = set_limit(RLIMIT_AS, mapped);
    rlim_t spare = 0;
    for (; prof_dump(file, "report") != 0; spare += 4096) {
        assert_int_equal(errno, ENOMEM);
        set_limit(RLIMIT_AS, mapped + spare);
    }
    set_limit(RLIMIT_AS, before);
    assert_true(spare > 0);
    assert_next_dump_works();
}

static const char *const every_page[] = {EVERY_PAGE("section.1")};

static int null_device;
static size_t pages_dumped;

static void dump_every_page(int signo)
{
    (void)signo;
    for (size_t i = 0; i < COUNT_OF(every_page); i++)
        pages_dumped += prof_dump(null_device, every_page[i]) == 0;
}

TEST(dumps_keep_errno_and_leave_no_mapping_or_descriptor)
{
    set_up();
    null_device = open("/dev/null", O_WRONLY);
    dump_every_page(0);
    const size_t descriptors = entries_in("/proc/self/fd");
    const uint64_t mapped_kb = process_status("VmData:");
    errno = EDOM;
    for (int i = 0; i < 2; i++)
        dump_every_page(0);
    assert_int_equal(errno, EDOM);
    assert_int_equal(pages_dumped, 3 * COUNT_OF(every_page));
    assert_true(SANITIZED || EMULATED || process_status("VmData:") == mapped_kb);
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
}

static size_t signal_stack_used_by(void (*handler)(int))
{
    static char stack[256 * 1024];
    memset(stack, '#', sizeof stack - 1);
    assert_int_equal(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL), 0);
    handle_signal(SIGUSR2, handler);
    raise(SIGUSR2);
    return sizeof stack - strspn(stack, "#");
}

TEST(every_page_is_dumped_on_a_small_stack_however_deep_the_profile)
{
    skip_if(SANITIZED); /* their frames are several times larger */
    set_up();
    for (int depth = 0; depth < 500; depth++)
        prof_start(named(text_of("level.%d", depth)));
    wait_for(5 * SECONDS);
    prof_unwind(250);
    prof_tick();
    null_device = open("/dev/null", O_WRONLY);
    dump_every_page(0); /* the dynamic linker's first look-ups are not the library's */

    const size_t for_the_kernel = signal_stack_used_by(let_a_second_pass);
    const size_t for_dumps = signal_stack_used_by(dump_every_page) - for_the_kernel;
    assert_int_equal(pages_dumped, 2 * COUNT_OF(every_page));
    assert_in_range(for_dumps, 1, 8192);
}
