/* Starting and stopping the endpoint: addresses, socket files, and the host's descriptors. */
#include "support/client.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

static void assert_serve_fails(const char *address, const char *token, int expected)
{
    const int error = prof_serve(address, token) == -1 ? errno : 0;
    if (error != expected)
        fail_msg("'%s' gave errno %d, not %d", address ? address : "NULL", error, expected);
}

static void assert_serves_on(const char *address, const char *numeric_host)
{
    aim_at_port(numeric_host, prof_serve(address, NULL));
    assert_contains(fetch("/menu"), "cpu_profile");
    prof_shutdown();
}

TEST(endpoint_takes_addresses_as_people_type_them)
{
    static const char *const forms[] = {"LocalHost:0", ":0", "0", " 127.0.0.1 : 0\n",
                                        "http://localhost:0/"};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_serves_on(forms[i], "127.0.0.1");
}

TEST(endpoint_serves_on_ipv6_loopback)
{
    const struct sockaddr_in6 loopback = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    if (bind(socket(AF_INET6, SOCK_STREAM, 0), (const void *)&loopback, sizeof loopback) != 0)
        skip();
    assert_serves_on("[::1]:0", "::1");
}

/* With an endpoint running, an address that passes gives EBUSY: none of these can be bound. */
TEST(endpoint_refuses_what_is_no_address)
{
    static const char *const wrong[] = {
        NULL,           "",         "localhost",       "127.0.0.1",       "127.0.0.1:",
        "127.0.0.1:-1", "127.1:80", "127.0.0.1:65536", "127.0.0.1:80x",   "127.0.0.1:4294967376",
        "::1:80",       "[::1]",    "[::1:80",         "host.invalid:80", "https://127.0.0.1:80",
        "*:80",         "unix:",    "unix: "};
    serve_on_loopback(NULL);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_serve_fails(wrong[i], "token", EINVAL);
    assert_serve_fails(text_of("unix:%0108d", 0), NULL, ENAMETOOLONG);
    assert_serve_fails(text_of("unix:%0107d", 0), NULL, EBUSY);
    assert_serve_fails("127.0.0.1:0", text_of("%0513d", 0), E2BIG);
    assert_contains(fetch("/menu"), "cpu_profile");
}

TEST(endpoint_needs_a_token_beyond_loopback)
{
    static const char *const beyond[] = {"0.0.0.0:0", "[::]:0", "192.0.2.127:0", "[2001:db8::1]:0"};
    serve_on_loopback(NULL);
    for (size_t i = 0; i < COUNT_OF(beyond); i++) {
        assert_serve_fails(beyond[i], NULL, EACCES);
        assert_serve_fails(beyond[i], "", EACCES);
        assert_serve_fails(beyond[i], " \n", EACCES);
        assert_serve_fails(beyond[i], "token", EBUSY);
    }
    assert_serve_fails("127.8.9.10:0", NULL, EBUSY);
}

TEST(endpoint_reports_a_port_in_use_and_can_be_tried_again)
{
    struct sockaddr_in taken = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof taken;
    const int holder = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(holder, (void *)&taken, size), 0);
    assert_int_equal(listen(holder, 1), 0);
    assert_int_equal(getsockname(holder, (void *)&taken, &size), 0);
    assert_serve_fails(text_of("127.0.0.1:%d", ntohs(taken.sin_port)), NULL, EADDRINUSE);
    assert_serves_on("127.0.0.1:0", "127.0.0.1");
}

TEST(endpoint_socket_file_is_private_and_goes_at_shutdown)
{
    struct stat status;
    umask(0);
    serve_on_unix_socket(NULL);
    assert_int_equal(lstat(SOCKET_FILE, &status), 0);
    assert_int_equal(status.st_mode, S_IFSOCK | 0600);
    assert_int_equal(umask(0), 0);

    assert_true(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    prof_shutdown();
    assert_int_equal(lstat("../" SOCKET_FILE, &status), -1);
}

static int listen_on_file(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (void *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    return listener;
}

TEST(endpoint_replaces_a_stale_socket_and_nothing_else)
{
    static const char *const foreign[] = {"live", "file", "folder", "link", "dangling"};
    enter_scratch_folder();
    close(listen_on_file("stale"));
    listen_on_file("live");
    close(creat("file", 0600));
    assert_true(!mkdir("folder", 0700) && !symlink("stale", "link") && !symlink("no", "dangling"));
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        struct stat before, after;
        assert_int_equal(lstat(foreign[i], &before), 0);
        assert_serve_fails(text_of("unix:%s", foreign[i]), NULL, EADDRINUSE);
        assert_int_equal(lstat(foreign[i], &after), 0);
        assert_true(before.st_ino == after.st_ino && before.st_mode == after.st_mode);
    }
    assert_serve_fails("unix:no/such/folder", NULL, ENOENT);

    assert_int_equal(prof_serve(" UNIX: stale\n", NULL), 0);
    aim_at_file("stale");
    assert_contains(fetch("/menu"), "cpu_profile");
}

TEST(endpoint_leaves_the_socket_of_its_successor)
{
    serve_on_unix_socket(NULL);
    assert_int_equal(unlink(SOCKET_FILE), 0);
    listen_on_file(SOCKET_FILE);
    prof_shutdown();
    assert_int_equal(access(SOCKET_FILE, F_OK), 0);
}

TEST(endpoint_tells_its_clients_of_shutdown_and_serves_again_on_the_same_port)
{
    const int port = serve_on_loopback(NULL);
    const int idle = dial(""), watcher = send_request("GET /json?seconds=3600", "");
    settle();
    prof_shutdown();
    prof_shutdown();
    assert_reply(read_reply(idle), 503, "shutting down");
    assert_reply(read_reply(watcher), 503, "shutting down");

    prof_record(named("after"), 1);
    assert_int_equal(prof_serve(text_of("127.0.0.1:%d", port), "new"), port);
    assert_reply(ask("GET /json", ""), 401, "token");
    assert_reply(ask("GET /json", "Authorization: Bearer new\r\n"), 200, "\"after\"");
}

TEST(endpoint_neither_takes_nor_holds_the_hosts_descriptors)
{
    int ends[2];
    char byte;
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    const int lowest_free = dup(ends[0]);
    close(lowest_free);
    aim_at_port("127.0.0.1", prof_serve("127.0.0.1:0", NULL));
    assert_int_equal(dup(ends[0]), lowest_free);

    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 0);
    for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
        close(fd);
    assert_contains(fetch("/menu"), "cpu_profile");
}

TEST(endpoint_takes_none_of_the_hosts_signals)
{
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR2);
    serve_on_loopback(NULL);
    sigset_t before;
    assert_int_equal(pthread_sigmask(SIG_BLOCK, &user, &before), 0);
    assert_false(sigismember(&before, SIGUSR2));
    kill(getpid(), SIGUSR2);
    settle();
    assert_int_equal(sigwaitinfo(&user, NULL), SIGUSR2);
}

TEST(endpoint_is_not_held_or_stopped_by_a_forked_child)
{
    int status = 0;
    const int port = serve_on_loopback(NULL);
    settle();
    const pid_t child = fork();
    if (child == 0) {
        prof_shutdown();
        raise(SIGSTOP);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    assert_contains(fetch("/menu"), "cpu_profile");
    prof_shutdown();
    assert_int_equal(prof_serve(text_of("127.0.0.1:%d", port), NULL), port);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
}
