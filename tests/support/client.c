#include "client.h"
#include "process.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <glob.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Only a failing test waits this long. */
enum { PATIENCE_SECONDS = 60 };

static union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} endpoint;
static socklen_t endpoint_size;
static int thread_status = -1;

static int spare_sockets[256];
static size_t spare_count;

static char *scratch_folder;

char *text_of(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int len = vasprintf(&text, format, arguments);
    va_end(arguments);
    assert_true(len >= 0);
    return text;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch_folder(void)
{
    const char *parent = getenv("TMPDIR");
    scratch_folder = mkdtemp(text_of("%s/prof-test-XXXXXX", parent ? parent : "/tmp"));
    assert_true(scratch_folder && chdir(scratch_folder) == 0);
    atexit(remove_scratch_folder);
}

/* What follows `key` in the kernel's status of the endpoint's thread. */
static const char *thread_status_after(const char *key)
{
    static char status[4096];
    const ssize_t len = pread(thread_status, status, sizeof status - 1, 0);
    status[len > 0 ? len : 0] = '\0';
    const char *found = strstr(status, key);
    return found ? found + strlen(key) : "";
}

static void find_endpoint_thread(void)
{
    glob_t threads;
    bool found = false;
    assert_int_equal(glob("/proc/self/task/*/status", 0, NULL, &threads), 0);
    for (size_t i = threads.gl_pathc; !found && i-- > 0;) {
        if (thread_status >= 0)
            close(thread_status);
        thread_status = open(threads.gl_pathv[i], O_RDONLY);
        found = *thread_status_after("Name:\tprof\n");
    }
    globfree(&threads);
    assert_true(found);
}

void aim_at_port(const char *numeric_host, int port)
{
    memset(&endpoint, 0, sizeof endpoint);
    const bool is_v4 = inet_pton(AF_INET, numeric_host, &endpoint.v4.sin_addr) == 1;
    assert_true(is_v4 || inet_pton(AF_INET6, numeric_host, &endpoint.v6.sin6_addr) == 1);
    assert_in_range(port, 1, UINT16_MAX);
    endpoint.any.sa_family = is_v4 ? AF_INET : AF_INET6;
    endpoint.v4.sin_port = htons((uint16_t)port);
    endpoint_size = is_v4 ? sizeof endpoint.v4 : sizeof endpoint.v6;
}

void aim_at_file(const char *socket_file)
{
    endpoint.local.sun_family = AF_UNIX;
    snprintf(endpoint.local.sun_path, sizeof endpoint.local.sun_path, "%s", socket_file);
    endpoint_size = sizeof endpoint.local;
}

int serve_on_loopback(const char *token)
{
    const int port = prof_serve("127.0.0.1:0", token);
    aim_at_port("127.0.0.1", port);
    find_endpoint_thread();
    return port;
}

void serve_on_unix_socket(const char *token)
{
    if (!scratch_folder)
        enter_scratch_folder();
    assert_int_equal(prof_serve("unix:" SOCKET_FILE, token), 0);
    aim_at_file(SOCKET_FILE);
    find_endpoint_thread();
}

static int new_socket(void)
{
    const struct timeval patience = {PATIENCE_SECONDS, 0};
    const int client = socket(endpoint.any.sa_family, SOCK_STREAM, 0);
    assert_int_equal(setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    return client;
}

void limit_descriptors(unsigned count)
{
    static bool stocked;
    while (!stocked && spare_count < COUNT_OF(spare_sockets))
        spare_sockets[spare_count++] = new_socket();
    stocked = true;
    set_limit(RLIMIT_NOFILE, count);
}

/* The endpoint may refuse a client, and hang up, before it has had its say. */
void say(int client, const char *text)
{
    if (send(client, text, strlen(text), MSG_NOSIGNAL) != (ssize_t)strlen(text))
        assert_true(is_hung_up_on(client));
}

int dial(const char *text)
{
    const int client = spare_count ? spare_sockets[--spare_count] : new_socket();
    assert_int_equal(connect(client, &endpoint.any, endpoint_size), 0);
    say(client, text);
    return client;
}

int send_request(const char *method_and_target, const char *headers)
{
    return dial(text_of("%s HTTP/1.1\r\n%s%s\r\n", method_and_target,
                        strstr(headers, "Host:") ? "" : "Host: localhost\r\n", headers));
}

reply peek_reply(int client)
{
    char *text = NULL, part[1 << 16];
    size_t len = 0;
    ssize_t received;
    FILE *whole = open_memstream(&text, &len);
    while ((received = recv(client, part, sizeof part, 0)) > 0)
        fwrite(part, 1, (size_t)received, whole);
    assert_true(received == 0 || errno == ECONNRESET);
    fclose(whole);

    assert_contains(text, "\r\n\r\n");
    assert_contains(text, "\r\nContent-Length: ");
    char *body = strstr(text, "\r\n\r\n") + strlen("\r\n\r\n");
    body[-2] = '\0';
    return (reply){atoi(text + strlen("HTTP/1.1 ")), text, body,
                   strtoul(strstr(text, "Content-Length: ") + strlen("Content-Length: "), NULL, 10),
                   len - (size_t)(body - text)};
}

reply read_reply(int client)
{
    const reply answer = peek_reply(client);
    close(client);
    return answer;
}

reply ask(const char *method_and_target, const char *headers)
{
    return read_reply(send_request(method_and_target, headers));
}

const char *fetch(const char *target)
{
    const reply answer = ask(text_of("GET %s", target), "");
    assert_reply(answer, 200, "");
    return answer.body;
}

bool is_unanswered(int client)
{
    char first;
    return recv(client, &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

bool is_hung_up_on(int client)
{
    struct pollfd polled = {client, 0, 0};
    return poll(&polled, 1, 0) == 1;
}

static void pause_briefly(int *pauses)
{
    if (++*pauses > PATIENCE_SECONDS * 1000)
        fail_msg("the endpoint's thread does not sleep");
    usleep(1000);
}

/* An answer shows that all earlier clients have been read; sleep, that none is queued. */
void settle(void)
{
    ask("HEAD /menu", "");
    for (int pauses = 0; *thread_status_after("State:\t") != 'S';)
        pause_briefly(&pauses);
}

void let_pass(uint64_t ns)
{
    wait_for(ns);
    settle();
}

static long times_slept(void)
{
    return atol(thread_status_after("\nvoluntary_ctxt_switches:"));
}

void assert_endpoint_sleeps(void)
{
    const long before = times_slept();
    for (int pauses = 0; times_slept() < before + 2;)
        pause_briefly(&pauses);
}
