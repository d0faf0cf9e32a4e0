/* Acting as a host does: processes, threads, files and a client for the endpoint. Nothing here
 * calls the library. */
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include "test.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>

#ifdef __has_feature
#define COMPILER_HAS(feature) __has_feature(feature)
#else
#define COMPILER_HAS(feature) 0
#endif
#if defined(__SANITIZE_THREAD__) || COMPILER_HAS(thread_sanitizer)
#define UNDER_TSAN 1
#else
#define UNDER_TSAN 0
#endif
#if defined(__SANITIZE_ADDRESS__) || COMPILER_HAS(address_sanitizer) || UNDER_TSAN
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

/* qemu-user has no robust mutexes or seccomp, and its own threads and memory show in /proc. */
#define EMULATED (getenv("RUN_UNDER") != NULL)

#define skip_if(condition) ((condition) ? skip() : (void)0)

/* Waits for as long as it takes: the runner ends a test that hangs. */
#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    usleep(100)

#define EVERY_PAGE(section)                                                                        \
    "menu", "report", "cpu_profile", "tree", ("histogram?section=" section), "threads", "active",  \
        "slow", "trace", "json?last=5s", "metrics", "pprof", "folded", "dashboard"

/* A constructor that runs before the library's, in a TEST_WITH that sets `variable`. */
#define BEFORE_LOAD(name, variable)                                                                \
    static void name(void);                                                                        \
    static void call_##name(void)                                                                  \
    {                                                                                              \
        if (getenv(variable))                                                                      \
            arena_base() ? abort() : name();                                                       \
    }                                                                                              \
    __attribute__((section(".init_array.00100"), used)) static void (*name##_entry)(void) =        \
        call_##name;                                                                               \
    static void name(void)

/* The child ends with _exit. It may assert. */
pid_t start_child(void (*run)(void));
void assert_child_succeeds(pid_t child);
void assert_child_dies_of(pid_t child, int signo);
void run_in_child(void (*run)(void));
void kill_child(pid_t child);

/* Such a thread must not assert, and has a small stack. */
pthread_t start_thread(void (*run)(void));
void join_thread(pthread_t thread);
void run_in_thread(void (*run)(void));

/* Zeroed, and shared with later children. */
void *shared_memory(size_t size);

void handle_signal(int signo, void (*handler)(int));
void (*handler_of(int signo))(int);

/* `how` is SIG_BLOCK or SIG_UNBLOCK. */
void mask_signal(int how, int signo);
bool is_pending(int signo);

/* For a real-time signal, which queues: the second is pending while the first is handled. */
void raise_twice_at_once(int signo);

/* Returns the soft limit that it replaces. */
rlim_t set_limit(int resource, rlim_t limit);

/* All up to the end, or to where a read would fail. The caller may free it. */
char *read_to_end(int fd);
char *read_file(const char *path);

/* What this prof_dump writes to a file. The caller may free it. */
char *dumped_by(int (*dump)(int, const char *), const char *request);

/* The first returns what the second needs to put stderr back and give all that was written. */
int capture_stderr(void);
char *release_stderr(int before);

size_t occurrences(const char *text, const char *part);
size_t entries_in(const char *folder);

/* A figure of /proc/self/status, such as "VmRSS:". */
uint64_t process_status(const char *key);

/* A connection to a port on loopback, or -1. */
int connect_to_port(int port);

/* The body of a page from the endpoint, which must answer 200. The caller may free it. */
char *scrape(int port, const char *request);

#endif
