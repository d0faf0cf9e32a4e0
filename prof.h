/* prof: a profiler that a C or C++ server embeds. MIT licence.
 *
 * Include this header anywhere, and prof_impl.h in exactly one file. Then name the work:
 *
 *     int handle(struct conn *c) {
 *         PROF_scope(request);          ends with the block, on any return
 *         PROF_start(parse);
 *         parse(c);
 *         PROF_next(parse, lookup);     one counter read ends one and starts the other
 *         lookup(c);
 *         PROF_stop(lookup);
 *         return reply(c);
 *     }
 *
 * and say how the figures get out:
 *
 *     prof_dump_on_signal(SIGUSR1, NULL);    kill -USR1 prints the report
 *     prof_serve("127.0.0.1:9990", NULL);    curl 127.0.0.1:9990/cpu_profile
 *
 * There is no init call. All threads, and all processes forked after loading, add to one profile.
 * Probes never fail, wait or change errno; misuse is counted and named in the report. Calls that
 * return a status give -1 and set errno.
 *
 * -DPROF_DISABLE compiles it all out: calls succeed and do nothing, and their arguments are not
 * evaluated. Only prof_read still gives zeros, and prof_dump_on_signal keeps its signal harmless.
 *
 * The environment is read once, at load. Define PROF_DEFAULT_CLOCK and so on, as strings, where
 * prof_impl.h is included to change the defaults, which are listed first:
 *
 *     PROF_CLOCK=auto|counter|unordered|monotonic    PROF_MEMORY_MB=256
 *     PROF_CPU_TIME=0|1                              PROF_ENABLED=1|0
 */
#ifndef PROF_H
#define PROF_H

#include <stddef.h>
#include <stdint.h>

#define PROF_VERSION_MAJOR 0
#define PROF_VERSION_MINOR 1
#define PROF_VERSION_PATCH 1
#define PROF_VERSION "0.1.1"

/* How much of a note is kept. */
#define PROF_NOTE_BYTES 256

/* As the length of a note: it is a C string, which prof measures only if it has to. */
#define PROF_TO_NUL ((size_t)-1)

/* The handle of a name: valid in every thread and worker, for the life of the process. */
typedef uint32_t prof_section;

/* Work in flight. Keep it in the request; a zeroed span is an ended one. `section` may be changed
 * until it ends, for a request whose route is known late. */
typedef struct prof_span {
    uint64_t start_ticks;
    prof_section section;
    uint32_t running;
} prof_span;

/* One section's figures since start. `timed` is less than `calls` when it is sampled. */
typedef struct prof_stats {
    uint64_t calls, timed;
    uint64_t total_ns, self_ns;
    uint64_t min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
    uint64_t off_cpu_ns; /* 0 unless PROF_CPU_TIME=1 */
} prof_stats;

/* Takes the next part of a page. It must return, not longjmp or throw: 0 to go on. */
typedef int (*prof_write_fn)(void *ctx, const char *data, size_t len);

#ifndef PROF_DISABLE

#ifndef __GNUC__
#error "prof needs gcc or clang; build with -DPROF_DISABLE to compile it out"
#endif

#define PROF_API __attribute__((visibility("default")))
#define PROF_INLINE static inline __attribute__((always_inline, unused))

#ifdef __cplusplus
extern "C" {
#endif

/* Sections. A name is bare, with no quotes; it may hold dots (http.parse) and is never
 * macro-expanded. The same name anywhere is the same section. Sections nest within a thread; a
 * start may have many stops, in any function or file, and stopping an outer section abandons those
 * inside it. */
#define PROF_start(name) PROF_AT_SITE(#name, prof_site_start(&prof_here))
#define PROF_stop(name) PROF_AT_SITE(#name, prof_site_stop(&prof_here))

/* Stops `from` and starts `to` on one counter read. */
#define PROF_next(from, to) PROF_AT_TWO_SITES(#from, #to)

/* A declaration: the section ends with the block, in C++ on exceptions too. */
#define PROF_scope(name) PROF_SCOPE(#name, 1, __COUNTER__)

/* For tight loops: counts every call and times about one in `n`, at random gaps. */
#define PROF_start_sampled(name, n) PROF_AT_SITE(#name, prof_site_start_sampled(&prof_here, n))
#define PROF_scope_sampled(name, n) PROF_SCOPE(#name, n, __COUNTER__)

/* An expression: the handle of a literal name. */
#define PROF_section(name) PROF_SITE_SECTION(#name)

/* The handle of a name known only at run time, such as a command or a route. Copies it, and is
 * fast enough to call for each request. Past 4,096 such names, or 255 bytes, gives "(other)". */
PROF_API prof_section prof_section_named(const char *name, size_t len);

/* The probes, by handle. */
PROF_INLINE void prof_start(prof_section section);
PROF_INLINE void prof_stop(prof_section section);

/* Spans time work that outlives a call, and fibers: they end in any order, on any thread. Ending
 * an ended span does nothing. The note labels the span in the slow log, and is copied. */
PROF_API void prof_span_begin(prof_span *span, prof_section section);
PROF_API void prof_span_end(prof_span *span);
PROF_API void prof_span_end_noted(prof_span *span, const char *text, size_t len);

/* Adds a duration measured elsewhere. It is reported as a span. */
PROF_API void prof_record(prof_section section, uint64_t ns);

/* For hosts that longjmp: prof_unwind ends, and times, all that was opened since the mark.
 * A mark of 0 means all that is open. */
PROF_API int prof_mark(void);
PROF_API void prof_unwind(int mark);

/* Labels the work in hand in the slow log. Call it inside the section. Copies it. */
PROF_API void prof_note(const char *text, size_t len);

/* A note and a stop, for less: an outermost section's usual calls leave the text unread. */
#define PROF_stop_noted(name, text, len)                                                           \
    PROF_AT_SITE(#name, prof_site_stop_noted(&prof_here, text, len))
PROF_INLINE void prof_stop_noted(prof_section section, const char *text, size_t len);

/* Names the calling thread in reports. Copies up to 63 bytes. */
PROF_API void prof_thread_name(const char *name);

/* Switches the probes of all threads and workers. Sections open at the time are not counted. */
PROF_API void prof_enable(int on);

/* Fills `stats` for a section or, if the name has no calls as one, for the span of that name.
 * Gives EINVAL for a handle that prof never gave out. */
PROF_API int prof_read(prof_section section, prof_stats *stats);

/* Writes a page. A request is "page?option=value&...", such as "cpu_profile?sort=p99&last=5m";
 * "menu" lists them all, and NULL means "report". A bad request writes what is wrong with it and
 * gives EINVAL. prof_dump is async-signal-safe, raises no SIGPIPE and gives up on a stalled reader
 * with ETIMEDOUT. prof_render gives ECANCELED if `write` stops it. To keep notes from an untrusted
 * client, end the request with "notes=off". */
PROF_API int prof_dump(int fd, const char *request);
PROF_API int prof_render(const char *request, prof_write_fn write, void *ctx);

/* The media type of a request's page, or NULL if there is no such page. */
PROF_API const char *prof_content_type(const char *request);

/* Appends "report" to `path` (NULL: stderr) on each `signo`. The path survives chdir and log
 * rotation, and may not be a symlink. Gives EBUSY if the signal has a handler: call prof_dump from
 * that one. */
PROF_API int prof_dump_on_signal(int signo, const char *path);

/* Serves the pages over HTTP from a thread of its own, on "host:port", "[v6]:port" or "unix:path".
 * The host is a numeric address or "localhost". Beyond loopback it needs a token, or gives EACCES.
 * Returns the bound port (0 for unix). Call it after daemonising. */
PROF_API int prof_serve(const char *address, const char *token);

/* Feeds the history behind "last=" in a host with no endpoint. Call it once or twice a second, in
 * each process that writes pages. */
PROF_API void prof_tick(void);

/* Stops the endpoint and leaves the dump signals ignored. Probes go on working. */
PROF_API void prof_shutdown(void);

/* That is the whole API. The rest is how the macros reach the library: each tests the switch in
 * line, then makes one call. */

typedef struct prof_site {
    const char *name;
    prof_section section; /* 0 until the first call looks the name up */
} prof_site;

/* Points to the gate: 0 while switched off, and a new value each time it is switched on. */
extern PROF_API const uint32_t *prof_gate;

/* A probe takes its section in 64 bits, which spares it the widening. */
#define PROF_PROBE PROF_API __attribute__((nothrow))
PROF_PROBE void prof_probe_start(uint64_t section, prof_site *site, uint32_t gate);
PROF_PROBE void prof_probe_sampled(uint64_t section, prof_site *site, int64_t n, uint32_t gate);
PROF_PROBE void prof_probe_stop(uint64_t section, prof_site *site, uint32_t gate);
PROF_PROBE int prof_probe_noted(uint64_t section, const char *text, size_t len, uint32_t gate);
PROF_PROBE void prof_probe_next(prof_site *sites, uint32_t gate);
PROF_PROBE prof_section prof_site_resolve(prof_site *site);

#define PROF_PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define PROF_GATE_NOW() PROF_PEEK(*__atomic_load_n(&prof_gate, __ATOMIC_ACQUIRE))

/* The empty asm forbids a tail call: a probe tells a missed stop from recursion by its caller's
 * address and stack depth. */
#define PROF_IF_ON(call)                                                                           \
    do {                                                                                           \
        const uint32_t prof_on = PROF_GATE_NOW();                                                  \
        if (__builtin_expect(prof_on != 0, 1)) {                                                   \
            call;                                                                                  \
            __asm__ __volatile__("");                                                              \
        }                                                                                          \
    } while (0)

PROF_INLINE void prof_start(prof_section section)
{
    PROF_IF_ON(prof_probe_start(section, NULL, prof_on));
}

PROF_INLINE void prof_stop(prof_section section)
{
    PROF_IF_ON(prof_probe_stop(section, NULL, prof_on));
}

PROF_INLINE void prof_site_start(prof_site *site)
{
    PROF_IF_ON(prof_probe_start(PROF_PEEK(site->section), site, prof_on));
}

PROF_INLINE void prof_site_start_sampled(prof_site *site, int64_t n)
{
    if (n > 1)
        PROF_IF_ON(prof_probe_sampled(PROF_PEEK(site->section), site, n, prof_on));
    else
        prof_site_start(site);
}

PROF_INLINE void prof_site_stop(prof_site *site)
{
    PROF_IF_ON(prof_probe_stop(PROF_PEEK(site->section), site, prof_on));
}

/* Gives whether the stop has yet to be made. */
PROF_INLINE int prof_note_before_stop(prof_section section, const char *text, size_t len)
{
    const uint32_t gate = PROF_GATE_NOW();
    return __builtin_expect(gate != 0, 1) &&
           !__builtin_expect(prof_probe_noted(section, text, len, gate), 1);
}

PROF_INLINE void prof_stop_noted(prof_section section, const char *text, size_t len)
{
    if (prof_note_before_stop(section, text, len))
        prof_stop(section);
}

PROF_INLINE void prof_site_stop_noted(prof_site *site, const char *text, size_t len)
{
    if (prof_note_before_stop(PROF_PEEK(site->section), text, len))
        prof_site_stop(site);
}

PROF_INLINE prof_section prof_site_section(prof_site *site)
{
    const prof_section known = __atomic_load_n(&site->section, __ATOMIC_ACQUIRE);
    return known ? known : prof_site_resolve(site);
}

/* A goto past a scope runs its cleanup on garbage. So a scope holds no pointer, and its handle is
 * scrambled, which keeps a small leftover integer from passing for an open section. */
#define PROF_SCOPE_MASK 0x5ec70000u

PROF_INLINE uint32_t prof_scope_begin(prof_site *site, int64_t n)
{
    prof_site_start_sampled(site, n);
    return PROF_PEEK(site->section) ^ PROF_SCOPE_MASK;
}

PROF_INLINE void prof_scope_end(const uint32_t *scope)
{
    prof_stop(*scope ^ PROF_SCOPE_MASK);
}

#define PROF_AT_SITE(text, call)                                                                   \
    do {                                                                                           \
        static prof_site prof_here = {text, 0};                                                    \
        call;                                                                                      \
    } while (0)

#define PROF_AT_TWO_SITES(from_text, to_text)                                                      \
    do {                                                                                           \
        static prof_site prof_here[2] = {{from_text, 0}, {to_text, 0}};                            \
        PROF_IF_ON(prof_probe_next(prof_here, prof_on));                                           \
    } while (0)

#define PROF_SCOPE(text, n, unique) PROF_SCOPE_NUMBERED(text, n, unique)
#define PROF_SCOPE_NUMBERED(text, n, unique)                                                       \
    static prof_site prof_site_##unique = {text, 0};                                               \
    const uint32_t prof_scope_##unique __attribute__((cleanup(prof_scope_end), unused)) =          \
        prof_scope_begin(&prof_site_##unique, n)

#ifdef __cplusplus
}
#define PROF_SITE_SECTION(text)                                                                    \
    ([]() -> prof_section {                                                                        \
        static prof_site prof_named = {text, 0};                                                   \
        return prof_site_section(&prof_named);                                                     \
    }())
#else
#define PROF_SITE_SECTION(text)                                                                    \
    (__extension__({                                                                               \
        static prof_site prof_named = {text, 0};                                                   \
        prof_site_section(&prof_named);                                                            \
    }))
#endif

#else /* PROF_DISABLE */

#include <signal.h>

#ifdef __GNUC__
#define PROF_INLINE static inline __attribute__((unused))
#else
#define PROF_INLINE static inline
#endif

/* Uses its arguments, so that no variable goes unused, and never evaluates them. */
#define PROF_SKIP(...) ((void)(0 ? prof_use(0, __VA_ARGS__) : 0))

#define PROF_SCOPE(n, unique) PROF_SCOPE_NUMBERED(n, unique)
#define PROF_SCOPE_NUMBERED(n, unique) enum { prof_scope_##unique = sizeof(n) }
#ifdef __COUNTER__
#define PROF_UNIQUE __COUNTER__
#else
#define PROF_UNIQUE __LINE__
#endif

#define PROF_start(name) ((void)0)
#define PROF_stop(name) ((void)0)
#define PROF_stop_noted(name, ...) PROF_SKIP(__VA_ARGS__)
#define PROF_next(from, to) ((void)0)
#define PROF_scope(name) PROF_SCOPE(1, PROF_UNIQUE)
#define PROF_start_sampled(name, n) PROF_SKIP(n)
#define PROF_scope_sampled(name, n) PROF_SCOPE(n, PROF_UNIQUE)
#define PROF_section(name) prof_no_section()
#define prof_section_named(...) (PROF_SKIP(__VA_ARGS__), prof_no_section())
#define prof_start(...) PROF_SKIP(__VA_ARGS__)
#define prof_stop(...) PROF_SKIP(__VA_ARGS__)
#define prof_stop_noted(...) PROF_SKIP(__VA_ARGS__)
#define prof_span_begin(...) PROF_SKIP(__VA_ARGS__)
#define prof_span_end(...) PROF_SKIP(__VA_ARGS__)
#define prof_span_end_noted(...) PROF_SKIP(__VA_ARGS__)
#define prof_record(...) PROF_SKIP(__VA_ARGS__)
#define prof_mark() prof_success()
#define prof_unwind(...) PROF_SKIP(__VA_ARGS__)
#define prof_note(...) PROF_SKIP(__VA_ARGS__)
#define prof_thread_name(...) PROF_SKIP(__VA_ARGS__)
#define prof_enable(...) PROF_SKIP(__VA_ARGS__)
#define prof_read(section, stats) (PROF_SKIP(section), prof_no_stats(stats))
#define prof_dump(...) (PROF_SKIP(__VA_ARGS__), prof_success())
#define prof_render(...) (PROF_SKIP(__VA_ARGS__), prof_success())
#define prof_content_type(...) (PROF_SKIP(__VA_ARGS__), prof_no_page())
#define prof_dump_on_signal(signo, path) (PROF_SKIP(path), prof_disarm_signal(signo))
#define prof_serve(...) (PROF_SKIP(__VA_ARGS__), prof_success())

/* Functions, where a constant would draw "statement has no effect". */
/* clang-format off */
PROF_INLINE int prof_use(int zero, ...) { return zero; }
PROF_INLINE int prof_success(void) { return 0; }
PROF_INLINE prof_section prof_no_section(void) { return 0; }
PROF_INLINE const char *prof_no_page(void) { return NULL; }
PROF_INLINE void prof_tick(void) {}
PROF_INLINE void prof_shutdown(void) {}
/* clang-format on */

PROF_INLINE int prof_no_stats(prof_stats *stats)
{
    const prof_stats none = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    if (stats)
        *stats = none;
    return 0;
}

/* Ignores a signal that has no handler. Only sigaction can ask without disturbing one. */
#if defined(SA_NOCLDSTOP)
PROF_INLINE int prof_disarm_signal(int signo)
{
    struct sigaction action;
    if (sigaction(signo, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        (void)signal(signo, SIG_IGN);
    return 0;
}
#elif defined(__linux__) && defined(__GNUC__) && !defined(__mips__)
/* Strict ISO C hides sigaction. Its result starts with the handler, and has 152 bytes at most. */
extern int prof_sigaction(int signo, const void *action, void *old) __asm__("sigaction");
PROF_INLINE int prof_disarm_signal(int signo)
{
    void (*action[64])(int);
    if (prof_sigaction(signo, NULL, action) == 0 && action[0] == SIG_DFL)
        (void)signal(signo, SIG_IGN);
    return 0;
}
#else
PROF_INLINE int prof_disarm_signal(int signo)
{
    void (*const handler)(int) = signal(signo, SIG_IGN);
    if (handler != SIG_DFL && handler != SIG_ERR)
        (void)signal(signo, handler);
    return 0;
}
#endif

#endif /* PROF_DISABLE */
#endif /* PROF_H */
