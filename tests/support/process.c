#include "process.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <sys/mman.h>
#include <sys/socket.h>

pid_t start_child(void (*run)(void))
{
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        run();
        _exit(0);
    }
    return child;
}

static int status_of(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) != child)
        assert_int_equal(errno, EINTR);
    return status;
}

void assert_child_succeeds(pid_t child)
{
    assert_int_equal(status_of(child), 0);
}

void assert_child_dies_of(pid_t child, int signo)
{
    const int status = status_of(child);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), signo);
}

void run_in_child(void (*run)(void))
{
    assert_child_succeeds(start_child(run));
}

void kill_child(pid_t child)
{
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_child_dies_of(child, SIGKILL);
}

static void *call(void *run)
{
    ((void (*)(void))run)();
    return NULL;
}

pthread_t start_thread(void (*run)(void))
{
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)256 * 1024);
    assert_int_equal(pthread_create(&thread, &small, call, (void *)run), 0);
    pthread_attr_destroy(&small);
    return thread;
}

void join_thread(pthread_t thread)
{
    assert_int_equal(pthread_join(thread, NULL), 0);
}

void run_in_thread(void (*run)(void))
{
    join_thread(start_thread(run));
}

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

void handle_signal(int signo, void (*handler)(int))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
    assert_int_equal(sigaction(signo, &action, NULL), 0);
}

void (*handler_of(int signo))(int)
{
    struct sigaction action;
    return sigaction(signo, NULL, &action) == 0 ? action.sa_handler : SIG_ERR;
}

void mask_signal(int how, int signo)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signo);
    pthread_sigmask(how, &one, NULL);
}

bool is_pending(int signo)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signo);
}

void raise_twice_at_once(int signo)
{
    mask_signal(SIG_BLOCK, signo);
    raise(signo);
    raise(signo);
    mask_signal(SIG_UNBLOCK, signo);
}

rlim_t set_limit(int resource, rlim_t limit)
{
    struct rlimit before;
    assert_int_equal(getrlimit(resource, &before), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){limit, before.rlim_max}), 0);
    return before.rlim_cur;
}

char *read_to_end(int fd)
{
    char *text = NULL, part[16384];
    size_t len = 0;
    FILE *stream = open_memstream(&text, &len);
    assert_non_null(stream);
    for (ssize_t got; (got = read(fd, part, sizeof part)) > 0 || (got < 0 && errno == EINTR);)
        fwrite(part, 1, got > 0 ? (size_t)got : 0, stream);
    fclose(stream);
    return text;
}

char *read_file(const char *path)
{
    const int fd = open(path, O_RDONLY);
    if (fd < 0)
        fail_msg("%s: %s", path, strerror(errno));
    char *text = read_to_end(fd);
    close(fd);
    return text;
}

char *dumped_by(int (*dump)(int, const char *), const char *request)
{
    const int file = memfd_create("page", 0);
    assert_int_equal(dump(file, request), 0);
    lseek(file, 0, SEEK_SET);
    char *text = read_to_end(file);
    close(file);
    return text;
}

int capture_stderr(void)
{
    const int before = dup(STDERR_FILENO), file = memfd_create("stderr", 0);
    assert_int_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
    close(file);
    return before;
}

char *release_stderr(int before)
{
    lseek(STDERR_FILENO, 0, SEEK_SET);
    char *text = read_to_end(STDERR_FILENO);
    dup2(before, STDERR_FILENO);
    close(before);
    return text;
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)) != NULL; text++)
        count++;
    return count;
}

size_t entries_in(const char *folder)
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, NULL);
    assert_true(count >= 2);
    return (size_t)count - 2; /* "." and ".." */
}

uint64_t process_status(const char *key)
{
    char *status = read_file("/proc/self/status");
    const char *line = strstr(status, key);
    assert_non_null(line);
    const uint64_t figure = line ? strtoull(line + strlen(key), NULL, 10) : 0;
    free(status);
    return figure;
}

int connect_to_port(int port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

char *scrape(int port, const char *request)
{
    const int fd = connect_to_port(port);
    assert_true(dprintf(fd, "GET /%s HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", request) > 0);
    char *answer = read_to_end(fd);
    close(fd);
    const char *gap = strstr(answer, "\r\n\r\n");
    if (gap && strncmp(answer, "HTTP/1.1 200", 12) == 0)
        return memmove(answer, gap + 4, strlen(gap + 4) + 1);
    fail_msg("%s gave: %.600s", request, answer);
    return answer;
}
