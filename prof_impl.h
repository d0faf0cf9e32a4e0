/* The implementation of prof: include it in exactly one file. MIT licence.
 * Generated from src/ by scripts/amalgamate.sh; edit those, not this. */
#ifndef PROF_IMPL_H
#define PROF_IMPL_H

/* src/base/supported.h */
/* Turns a build that cannot work into one message. prof_impl.h skips the rest after it. */

/* A strict -std= or feature macro hides what is needed. In a file of its own, there is still time
 * to ask for it. */
#if !defined(_DEFAULT_SOURCE) && !defined(PROF_DISABLE)
#define _DEFAULT_SOURCE 1
#endif

#include "prof.h"

#if defined(PROF_DISABLE) || !defined(__GNUC__)
/* Nothing to build, or prof.h has said why not. */
#elif !defined(__linux__) || !defined(__SIZEOF_INT128__) || !defined(__LP64__)
#error "prof needs 64-bit Linux; build with -DPROF_DISABLE to compile it out"
#else
#include <sys/mman.h>
#if defined(MADV_DONTDUMP)
#define PROF_SUPPORTED
#else
#error "strict mode has hidden POSIX: include prof_impl.h first in its file, or -D_DEFAULT_SOURCE"
#endif
#endif

#ifdef PROF_SUPPORTED
#pragma GCC diagnostic push
#ifndef __cplusplus
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"
#endif

/* Unoptimised, a probe costs four times as much, and distorts what it times. */
#if !defined(__OPTIMIZE__) && !defined(__clang__)
#define PROF_OPTIMISED_HERE
#pragma GCC push_options
#pragma GCC optimize("O2")
#endif

/* src/base/platform.h */
/* What the library takes from the compiler and the system, and the operations through which
 * threads and processes share memory. */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__extension__ typedef unsigned __int128 prof_u128;

#define PROF_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PROF_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PROF_NOINLINE __attribute__((noinline))
#define PROF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define PROF_MICROSECOND UINT64_C(1000)
#define PROF_MILLISECOND UINT64_C(1000000)
#define PROF_SECOND UINT64_C(1000000000)
#define PROF_MINUTE (60 * PROF_SECOND)
#define PROF_HOUR (60 * PROF_MINUTE)

/* Tests define these seams to inject a clock, and to act before any one load or store. */
#ifndef PROF_SEAM_READING
#define PROF_SEAM_READING(reading) (reading)
#define PROF_SEAM_NS(clock, ns) (ns)
#endif
#ifndef PROF_SEAM_STORE
#define PROF_SEAM_LOAD() ((void)0)
#define PROF_SEAM_STORE() ((void)0)
#endif

/* Words that change under a reader are stored with release and loaded with acquire, which gives
 * one rule to reason with: whoever sees a store sees all that its writer did before it. PROF_PEEK
 * orders nothing: it is for the gate, and for loading a word just once, or once more. */
#define PROF_LOAD(place) (PROF_SEAM_LOAD(), __atomic_load_n(&(place), __ATOMIC_ACQUIRE))
#define PROF_STORE(place, value)                                                                   \
    (PROF_SEAM_STORE(), __atomic_store_n(&(place), value, __ATOMIC_RELEASE))

/* For private words on a probe's path: keeps the compiler from pairing stores in vector registers,
 * which takes more instructions than it saves. */
#define PROF_STORE_ALONE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* Has a value worked out at this point, and hides where it came from. A probe costs a cycle for
 * each eight instructions, and more when it runs out of registers; this keeps compilers from
 * rearranging it into either. */
#define PROF_PIN(variable) __asm__ __volatile__("" : "+r"(variable))

#if defined(__SANITIZE_THREAD__)
#define PROF_UNDER_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define PROF_UNDER_TSAN
#endif
#endif

/* Changes to a word that has one writer: no lock prefix, yet no reader sees half of one. x86 does
 * in one instruction what compilers make three of, but ThreadSanitizer must see the release. */
#if defined(__x86_64__) && !defined(PROF_UNDER_TSAN)
#define PROF_IN_PLACE(operation, size, place, operand)                                             \
    do {                                                                                           \
        PROF_SEAM_STORE();                                                                         \
        __asm__ __volatile__(operation "{" size " %1, %0| %0, %1}"                                 \
                             : "+m"(place)                                                         \
                             : "er"(operand)                                                       \
                             : "memory");                                                          \
    } while (0)
#define PROF_ADD(counter, amount) PROF_IN_PLACE("add", "q", counter, (uint64_t)(amount))
#define PROF_INCREMENT_32(counter) PROF_IN_PLACE("add", "l", counter, 1)
#define PROF_SET_32(word, bits) PROF_IN_PLACE("or", "l", word, bits)
#define PROF_CLEAR_32(word, bits) PROF_IN_PLACE("and", "l", word, ~(bits))
#define PROF_OWN(word) (word) /* its writer's load, which a comparison can then do for itself */
#else
#define PROF_OWN(word) PROF_PEEK(word)
#define PROF_ADD(counter, amount) PROF_STORE(counter, (counter) + (amount))
#define PROF_INCREMENT_32(counter) PROF_ADD(counter, 1)
#define PROF_SET_32(word, bits) PROF_STORE(word, (word) | (bits))
#define PROF_CLEAR_32(word, bits) PROF_STORE(word, (word) & ~(uint32_t)(bits))
#endif

/* For the few words with many writers. None is on a probe's usual path. */
#define PROF_FETCH_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_ACQ_REL)
#define PROF_EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_ACQ_REL)
#define PROF_SWAP_IF(place, expected, value)                                                       \
    __atomic_compare_exchange_n(&(place), &(expected), value, false, __ATOMIC_ACQ_REL,             \
                                __ATOMIC_ACQUIRE)

/* In a shared object, the dynamic TLS of glibc can call malloc; musl refuses initial-exec under
 * dlopen. A program gets a faster model unasked. */
#if defined(__GLIBC__) && defined(__PIC__) && !defined(__PIE__)
#define PROF_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define PROF_THREAD_LOCAL __thread
#endif

typedef uint64_t __attribute__((may_alias)) prof_word;

/* memcpy into and out of memory that others read meanwhile. Sizes round up to whole words. */
PROF_INLINE void prof_store_words(void *shared, const void *from, size_t size)
{
    for (size_t i = 0; i * sizeof(prof_word) < size; i++)
        PROF_STORE(((prof_word *)shared)[i], ((const prof_word *)from)[i]);
}

PROF_INLINE void prof_load_words(void *to, const void *shared, size_t size)
{
    for (size_t i = 0; i * sizeof(prof_word) < size; i++)
        ((prof_word *)to)[i] = PROF_LOAD(((const prof_word *)shared)[i]);
}

/* Loads only that half, which a comparison can then do for itself. */
PROF_INLINE uint32_t prof_high_half(const uint64_t *word)
{
    uint32_t half;
    memcpy(&half, (const char *)word + (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 4 : 0), 4);
    return half;
}

PROF_INLINE uint64_t prof_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

PROF_INLINE uint64_t prof_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
PROF_INLINE uint64_t prof_sub_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Corrections can take a sum below zero, where it wraps. This reads such a sum as 0. */
PROF_INLINE uint64_t prof_not_negative(uint64_t sum)
{
    return (int64_t)sum < 0 ? 0 : sum;
}

/* Multiplying by 2^64 over the golden ratio spreads keys evenly over the top bits. */
PROF_INLINE uint64_t prof_scatter(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

/* The place of the highest set bit, or 0 if there is none: bsr then leaves its register alone. */
PROF_INLINE uint64_t prof_top_bit(uint64_t value)
{
#ifdef __x86_64__
    __asm__("bsr %0, %0" : "+r"(value) : : "cc");
    return value;
#else
    return 63 ^ (uint64_t)__builtin_clzll(value | 1);
#endif
}

/* Knowing that a length is small, gcc copies with "rep movs", which takes 10 ns to get going. */
PROF_INLINE void prof_copy(void *to, const void *from, size_t len)
{
    PROF_PIN(len);
    memcpy(to, from, len);
}

static int prof_fail(int error)
{
    errno = error;
    return -1;
}

/* src/base/scratch.h */
/* Private memory for readers. They may run in a signal handler, where malloc is out of bounds. */

static void *prof_map(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

typedef struct prof_scratch_block {
    struct prof_scratch_block *previous;
    size_t size;
} prof_scratch_block;

/* Zeroed blocks that are freed together. Starts zeroed. A failure is remembered, so that a caller
 * can take several blocks and check once. */
typedef struct prof_scratch {
    prof_scratch_block *block;
    size_t used;
    bool failed;
} prof_scratch;

enum { PROF_FIRST_SCRATCH_BYTES = 512 * 1024, PROF_REUSED_SCRATCH_BYTES = 256 * 1024 };

/* One block that was little used is kept, zeroed: for a small read, mapping is most of the cost. */
static prof_scratch_block *prof_spare_scratch;

static prof_scratch_block *prof_scratch_block_of(size_t size)
{
    prof_scratch_block *spare = size == PROF_FIRST_SCRATCH_BYTES
                                    ? PROF_EXCHANGE(prof_spare_scratch, (prof_scratch_block *)NULL)
                                    : NULL;
    return spare ? spare : (prof_scratch_block *)prof_map(size);
}

static void prof_keep_spare_scratch(prof_scratch_block *block)
{
    block = PROF_EXCHANGE(prof_spare_scratch, block);
    if (block)
        munmap(block, PROF_FIRST_SCRATCH_BYTES);
}

static void *prof_scratch_alloc(prof_scratch *scratch, size_t size)
{
    const size_t rounded = (size + 15) / 16 * 16;
    if (!scratch->block || rounded > scratch->block->size - scratch->used) {
        const size_t grown =
            scratch->block ? 2 * scratch->block->size : (size_t)PROF_FIRST_SCRATCH_BYTES;
        const size_t block_size = prof_max(grown, rounded + sizeof(prof_scratch_block));
        prof_scratch_block *block = prof_scratch_block_of(block_size);
        if (!block) {
            scratch->failed = true;
            return NULL;
        }
        block->previous = scratch->block;
        block->size = block_size;
        scratch->block = block;
        scratch->used = sizeof *block;
    }
    scratch->used += rounded;
    return (char *)scratch->block + scratch->used - rounded;
}

#define PROF_SCRATCH(scratch, type, count)                                                         \
    ((type *)prof_scratch_alloc(scratch, sizeof(type) * (count)))

/* Gives back the end of the latest block, which must still be zero there. */
static void prof_scratch_shrink(prof_scratch *scratch, const void *latest, size_t size)
{
    scratch->used = (size_t)((const char *)latest - (char *)scratch->block) + (size + 15) / 16 * 16;
}

static void prof_scratch_free(prof_scratch *scratch)
{
    if (scratch->block && scratch->block->size == PROF_FIRST_SCRATCH_BYTES &&
        scratch->used <= PROF_REUSED_SCRATCH_BYTES) {
        memset(scratch->block, 0, scratch->used);
        prof_keep_spare_scratch(scratch->block);
        scratch->block = NULL;
    }
    while (scratch->block) {
        prof_scratch_block *block = scratch->block;
        scratch->block = block->previous;
        munmap(block, block->size);
    }
}

/* Bytes that grow at the end. Starts zeroed. */
typedef struct prof_buffer {
    char *data;
    size_t len, capacity;
} prof_buffer;

static void prof_buffer_free(prof_buffer *buffer)
{
    if (buffer->data)
        munmap(buffer->data, buffer->capacity);
    memset(buffer, 0, sizeof *buffer);
}

/* Returns room for `size` more bytes, or NULL. The caller adds what it uses to `len`. */
static char *prof_buffer_room(prof_buffer *buffer, size_t size)
{
    if (!buffer->data || size > buffer->capacity - buffer->len) {
        const size_t capacity = prof_max(2 * (buffer->len + size), (size_t)256 * 1024);
        const prof_buffer grown = {(char *)prof_map(capacity), buffer->len, capacity};
        if (!grown.data)
            return NULL;
        if (buffer->data)
            memcpy(grown.data, buffer->data, buffer->len);
        prof_buffer_free(buffer);
        *buffer = grown;
    }
    return buffer->data + buffer->len;
}

/* A prof_write_fn. */
static int prof_buffer_append(void *buffer, const char *data, size_t len)
{
    char *room = prof_buffer_room((prof_buffer *)buffer, len);
    if (!room)
        return prof_fail(ENOMEM);
    memcpy(room, data, len);
    ((prof_buffer *)buffer)->len += len;
    return 0;
}

/* src/base/life.h */
/* Telling that a thread has ended, however it ended. It holds a robust mutex for life, and the
 * kernel marks the mutex at thread exit, exec or SIGKILL. No destructor is needed, so the library
 * can be unloaded, and on glibc no system call either. */

typedef union prof_life {
    pthread_mutex_t mutex;
    uint32_t words[2];
} prof_life;

/* The word of the mutex that the kernel marks, and the mark (FUTEX_OWNER_DIED). */
#ifdef __GLIBC__
#define PROF_LIFE_WORD 0
#else
#define PROF_LIFE_WORD 1
#endif
#define PROF_OWNER_DIED 0x40000000u

/* While paused, the thread seems to live whatever happens to it. */
static void prof_life_pause(prof_life *life)
{
    pthread_mutex_unlock(&life->mutex);
}

static void prof_life_resume(prof_life *life)
{
    (void)pthread_mutex_trylock(&life->mutex);
}

/* Where robust mutexes are missing, as under qemu-user, the thread seems to live for ever. */
static void prof_life_begin(prof_life *life)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(&life->mutex, &kind) == 0)
        prof_life_resume(life);
    pthread_mutexattr_destroy(&kind);
}

/* Only looks, so a reader may ask. */
static bool prof_life_has_ended(const prof_life *life)
{
    return PROF_LOAD(life->words[PROF_LIFE_WORD]) & PROF_OWNER_DIED;
}

/* Of the threads that try to succeed one that ended, exactly one does. */
static bool prof_life_take_over(prof_life *life)
{
    const int outcome = prof_life_has_ended(life) ? pthread_mutex_trylock(&life->mutex) : EBUSY;
    if (outcome == 0) /* another has succeeded it since, and paused */
        prof_life_pause(life);
    return outcome == EOWNERDEAD && pthread_mutex_consistent(&life->mutex) == 0;
}

/* Seccomp filters may forbid gettid. The id of a thread's CPU clock is ~tid << 3 with flags below,
 * and libc makes it without a system call. */
static uint32_t prof_thread_id(void)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

/* src/base/text.h */
/* Counted strings, and reading them as people type them. Nothing here depends on the locale. */

typedef struct prof_text {
    const char *data;
    size_t len;
} prof_text;

PROF_INLINE prof_text prof_text_at(const char *data, size_t len)
{
    const prof_text text = {data, len};
    return text;
}

PROF_INLINE prof_text prof_text_of(const char *string)
{
    return prof_text_at(string, strlen(string));
}

static prof_text prof_text_after(prof_text text, size_t count)
{
    return prof_text_at(text.data + count, text.len - count);
}

static int prof_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool prof_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The value of a hexadecimal digit, or -1. */
static int prof_hex_value(char c)
{
    const int lower = prof_lower(c);
    if (prof_is_digit(c))
        return c - '0';
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Whether `text` begins with two hexadecimal digits. */
static bool prof_text_is_hex_byte(prof_text text)
{
    return text.len >= 2 && prof_hex_value(text.data[0]) >= 0 && prof_hex_value(text.data[1]) >= 0;
}

static prof_text prof_text_strip(prof_text text, const char *unwanted)
{
    while (text.len && text.data[0] && strchr(unwanted, text.data[0]))
        text = prof_text_after(text, 1);
    while (text.len && text.data[text.len - 1] && strchr(unwanted, text.data[text.len - 1]))
        text.len--;
    return text;
}

static prof_text prof_text_trim(prof_text text)
{
    return prof_text_strip(text, " \t\r\n");
}

/* Takes what comes before the first `separator` off `rest`, or all of it if there is none. */
static prof_text prof_text_cut(prof_text *rest, char separator)
{
    size_t len = 0;
    while (len < rest->len && rest->data[len] != separator)
        len++;
    const prof_text head = prof_text_at(rest->data, len);
    *rest = prof_text_after(*rest, prof_min(len + 1, rest->len));
    return head;
}

/* Orders without regard to letter case, as do all the comparisons built on it. */
static int prof_text_compare(prof_text a, prof_text b)
{
    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (prof_lower(a.data[i]) != prof_lower(b.data[i]))
            return prof_lower(a.data[i]) - prof_lower(b.data[i]);
    return (a.len > b.len) - (a.len < b.len);
}

static bool prof_text_is(prof_text text, const char *word)
{
    return prof_text_compare(text, prof_text_of(word)) == 0;
}

/* Takes `prefix` off `text` if it is there. */
static bool prof_text_skip(prof_text *text, const char *prefix)
{
    const size_t len = strlen(prefix);
    if (text->len < len || !prof_text_is(prof_text_at(text->data, len), prefix))
        return false;
    *text = prof_text_after(*text, len);
    return true;
}

static bool prof_text_contains(prof_text text, prof_text part)
{
    for (size_t i = 0; i + part.len <= text.len; i++)
        if (prof_text_compare(prof_text_at(text.data + i, part.len), part) == 0)
            return true;
    return false;
}

/* The place of `text` among `choices`, such as "auto|us,µs|ms", or -1. Commas part synonyms. */
static int prof_text_choice(prof_text text, const char *choices)
{
    prof_text rest = prof_text_of(choices);
    for (int place = 0; rest.len; place++)
        for (prof_text synonyms = prof_text_cut(&rest, '|'); synonyms.len;)
            if (prof_text_compare(text, prof_text_cut(&synonyms, ',')) == 0)
                return place;
    return -1;
}

#define PROF_OFF_OR_ON "0,off,no,false|1,on,yes,true"

/* Takes a decimal number off the front of `text`. One too large to matter saturates. */
static bool prof_text_take_number(prof_text *text, uint64_t *number)
{
    const size_t before = text->len;
    for (*number = 0; text->len && prof_is_digit(text->data[0]); *text = prof_text_after(*text, 1))
        *number = prof_min(*number * 10 + (uint64_t)(text->data[0] - '0'), UINT32_MAX);
    return text->len < before;
}

/* src/base/counter.h */
/* The processor's counter: how to read it, and whether this machine's can be trusted. */

typedef struct prof_verdict {
    bool trusted;
    const char *reason;
} prof_verdict;

static prof_verdict prof_verdict_of(bool trusted, const char *reason)
{
    const prof_verdict verdict = {trusted, reason};
    return verdict;
}

/* What the counter gave, in the 32-bit halves that x86 gives it in. */
typedef struct prof_reading {
    uint64_t low, high;
} prof_reading;

PROF_INLINE prof_reading prof_reading_of(uint64_t ticks)
{
    const prof_reading reading = {(uint32_t)ticks, ticks >> 32};
    return reading;
}

PROF_INLINE uint64_t prof_ticks_of(prof_reading reading)
{
    return reading.high << 32 | reading.low;
}

#if defined(__x86_64__)

#define PROF_COUNTER_NAME "tsc"

PROF_INLINE void prof_counter_fence(void)
{
    __asm__ __volatile__("lfence" ::: "memory");
}

PROF_INLINE prof_reading prof_counter_read(void)
{
    prof_reading reading;
    __asm__ __volatile__("rdtsc" : "=a"(reading.low), "=d"(reading.high) : : "memory");
    return reading;
}

static bool prof_counter_is_invariant(void)
{
    uint32_t eax = 0x80000007, ebx, ecx = 0, edx;
    __asm__("cpuid" : "+a"(eax), "=b"(ebx), "+c"(ecx), "=d"(edx));
    return edx >> 8 & 1;
}

/* Whether a list of clock sources in sysfs has the counter: 1, 0, or -1 if it cannot be read. */
static int prof_kernel_lists_counter(const char *path)
{
    char list[256];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    const ssize_t len = read(fd, list, sizeof list);
    close(fd);
    if (len <= 0)
        return -1;
    for (prof_text rest = prof_text_trim(prof_text_at(list, (size_t)len)); rest.len;)
        if (prof_text_choice(prof_text_cut(&rest, ' '), "tsc,tsc-early") == 0)
            return 1;
    return 0;
}

/* The kernel tests the counter across cores, and withdraws it when it fails. A guest may prefer
 * kvm-clock over a sound counter, so that choice alone is no verdict. */
static prof_verdict prof_counter_judge(int available, bool invariant)
{
    if (available == 0)
        return prof_verdict_of(false, "the kernel found the cycle counter unstable");
    if (!invariant)
        return prof_verdict_of(false, "the processor does not promise a steady cycle counter");
    return prof_verdict_of(true, "the processor promises that it is steady");
}

#define PROF_CLOCKSOURCE_FOLDER "/sys/devices/system/clocksource/clocksource0/"

static prof_verdict prof_counter_verdict(void)
{
    /* cpuid traps in a guest, so it is asked only when it matters. */
    if (prof_kernel_lists_counter(PROF_CLOCKSOURCE_FOLDER "current_clocksource") == 1)
        return prof_verdict_of(true, "the kernel keeps time by it");
    return prof_counter_judge(
        prof_kernel_lists_counter(PROF_CLOCKSOURCE_FOLDER "available_clocksource"),
        prof_counter_is_invariant());
}

#elif defined(__aarch64__)

#define PROF_COUNTER_NAME "cntvct"

PROF_INLINE void prof_counter_fence(void)
{
    __asm__ __volatile__("isb" ::: "memory");
}

PROF_INLINE prof_reading prof_counter_read(void)
{
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return prof_reading_of(ticks);
}

static prof_verdict prof_counter_verdict(void)
{
    return prof_verdict_of(true, "the architecture keeps it steady across cores");
}

#else

#define PROF_COUNTER_NAME ""

PROF_INLINE void prof_counter_fence(void)
{
}

PROF_INLINE prof_reading prof_counter_read(void)
{
    return prof_reading_of(0);
}

static prof_verdict prof_counter_verdict(void)
{
    return prof_verdict_of(false, "prof knows no cycle counter on this processor");
}

#endif

/* src/base/settings.h */
/* The settings: compile-time defaults, overridden once from the environment. */

#include <sys/auxv.h>

#ifndef PROF_DEFAULT_CLOCK
#define PROF_DEFAULT_CLOCK "auto"
#endif
#ifndef PROF_DEFAULT_CPU_TIME
#define PROF_DEFAULT_CPU_TIME "0"
#endif
#ifndef PROF_DEFAULT_MEMORY_MB
#define PROF_DEFAULT_MEMORY_MB "256"
#endif
#ifndef PROF_DEFAULT_ENABLED
#define PROF_DEFAULT_ENABLED "1"
#endif

enum { PROF_CLOCK_AUTO, PROF_CLOCK_COUNTER, PROF_CLOCK_UNORDERED, PROF_CLOCK_MONOTONIC };

/* A value that was not understood, kept for the report. */
typedef struct prof_bad_setting {
    const char *name;
    const char *valid;
    char value[64];
} prof_bad_setting;

static struct prof_settings_in_force {
    int clock, cpu_time, memory_mb, enabled;
    prof_bad_setting bad[8]; /* each setting, by default and by environment */
    size_t bad_count;
} prof_settings;

static int prof_parse_clock(prof_text value)
{
    return prof_text_choice(value, "auto|counter,tsc,cntvct|unordered|monotonic");
}

static int prof_parse_switch(prof_text value)
{
    return prof_text_choice(value, PROF_OFF_OR_ON);
}

/* Places in the arena are told apart by 32 bits, hence the upper limit. */
static int prof_parse_megabytes(prof_text value)
{
    uint64_t count;
    if (!prof_text_take_number(&value, &count) || count < 1 || count > 4095)
        return -1;
    return !value.len || prof_text_choice(prof_text_trim(value), "m,mb,mib") == 0 ? (int)count : -1;
}

/* Returns the last of `builtin`, `compiled` and the environment that `parse` understands. */
static int prof_setting(const char *name, int builtin, const char *compiled,
                        int (*parse)(prof_text), const char *valid)
{
    const char *const sources[] = {compiled, getauxval(AT_SECURE) ? NULL : getenv(name)};
    int chosen = builtin;
    for (size_t i = 0; i < PROF_COUNT_OF(sources); i++) {
        const prof_text value = prof_text_trim(prof_text_of(sources[i] ? sources[i] : ""));
        const int parsed = value.len ? parse(value) : chosen;
        if (parsed >= 0) {
            chosen = parsed;
            continue;
        }
        prof_bad_setting *bad = &prof_settings.bad[prof_settings.bad_count++];
        bad->name = name;
        bad->valid = valid;
        memcpy(bad->value, value.data, prof_min(value.len, sizeof bad->value - 1));
    }
    return chosen;
}

static void prof_settings_load(void)
{
    prof_settings.clock = prof_setting("PROF_CLOCK", PROF_CLOCK_AUTO, PROF_DEFAULT_CLOCK,
                                       prof_parse_clock, "auto, counter, unordered or monotonic");
    prof_settings.cpu_time =
        prof_setting("PROF_CPU_TIME", 0, PROF_DEFAULT_CPU_TIME, prof_parse_switch, "0 or 1");
    prof_settings.memory_mb = prof_setting("PROF_MEMORY_MB", 256, PROF_DEFAULT_MEMORY_MB,
                                           prof_parse_megabytes, "a number from 1 to 4095");
    prof_settings.enabled =
        prof_setting("PROF_ENABLED", 1, PROF_DEFAULT_ENABLED, prof_parse_switch, "1 or 0");
}

/* src/base/clock.h */
/* The clock behind the figures: which one it is, its measured rate, and how it is checked against
 * the kernel's. A tick is a step of the counter, or a nanosecond of the monotonic clock. */

/* The counter and the kernel's clock at one instant, give or take `doubt_ticks`. */
typedef struct prof_anchor {
    uint64_t ticks, ns, doubt_ticks;
} prof_anchor;

/* Fixed at load. First values put it beside prof_gate, on a page that probes touch anyway. */
static struct prof_clock_in_use {
    uint64_t ns_per_tick_q32;
    uint64_t hz, brief_ticks;
    bool uses_counter, ordered, doubted;
    const char *reason;
    uint64_t resolution_ns;
    prof_anchor loaded;
} prof_clock = {UINT64_C(1) << 32, PROF_SECOND, UINT32_MAX, false, true, false, "", 1, {0, 0, 0}};

static uint64_t prof_kernel_ns(clockid_t clock)
{
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return PROF_SEAM_NS(clock, (uint64_t)now.tv_sec * PROF_SECOND + (uint64_t)now.tv_nsec);
}

/* The reference for the counter, and for windows and time-outs. Unlike CLOCK_MONOTONIC it is not
 * slewed, so a time daemon that is catching up cannot leave a wrong rate behind. */
static uint64_t prof_steady_ns(void)
{
    return prof_kernel_ns(CLOCK_MONOTONIC_RAW);
}

/* Without the fence, the read overtakes the cache misses before it. */
PROF_INLINE prof_reading prof_take_reading(bool ordered)
{
    if (PROF_LIKELY(ordered))
        prof_counter_fence();
    return PROF_SEAM_READING(prof_counter_read());
}

PROF_INLINE uint64_t prof_ticks(void)
{
    if (PROF_UNLIKELY(!prof_clock.uses_counter))
        return prof_kernel_ns(CLOCK_MONOTONIC);
    return prof_ticks_of(prof_take_reading(prof_clock.ordered));
}

PROF_INLINE uint64_t prof_ticks_to_ns(uint64_t ticks)
{
    return (uint64_t)((prof_u128)ticks * prof_clock.ns_per_tick_q32 >> 32);
}

/* The same for up to `brief_ticks`, some 4 s, where the product fits a word. */
PROF_INLINE uint64_t prof_brief_ticks_to_ns(uint64_t ticks)
{
    return ticks * prof_clock.ns_per_tick_q32 >> 32;
}

/* For a difference, which may have wrapped below zero. */
PROF_INLINE uint64_t prof_signed_ticks_to_ns(uint64_t ticks)
{
    return (int64_t)ticks < 0 ? -prof_ticks_to_ns(-ticks) : prof_ticks_to_ns(ticks);
}

PROF_INLINE uint64_t prof_ns_to_ticks(uint64_t ns)
{
    return ns / PROF_SECOND * prof_clock.hz + ns % PROF_SECOND * prof_clock.hz / PROF_SECOND;
}

static uint64_t prof_signed_ns_to_ticks(uint64_t ns)
{
    return (int64_t)ns < 0 ? -prof_ns_to_ticks(-ns) : prof_ns_to_ticks(ns);
}

/* The tightest of several tries, as an interrupt can part the reads. */
static prof_anchor prof_anchor_now(int tries)
{
    prof_anchor best = {0, 0, UINT64_MAX};
    while (tries-- > 0) {
        const uint64_t before = prof_ticks();
        const uint64_t ns = prof_steady_ns();
        const uint64_t width = prof_ticks() - before;
        if (width <= best.doubt_ticks) {
            best.ticks = before + prof_not_negative(width) / 2;
            best.ns = ns;
            best.doubt_ticks = width;
        }
    }
    return best;
}

/* The steady time of a counter reading taken near `anchor`. */
PROF_INLINE uint64_t prof_anchor_ns_at(const prof_anchor *anchor, uint64_t ticks)
{
    return anchor->ns + prof_signed_ticks_to_ns(ticks - anchor->ticks);
}

/* How far the counter ran ahead of the kernel's clock (or behind it) between two anchors. Gives 0
 * for what the error of the rate and of the anchors can explain. */
static int64_t prof_clock_slip(const prof_anchor *from, const prof_anchor *to)
{
    const uint64_t expected = prof_ns_to_ticks(to->ns - from->ns);
    const uint64_t slip = to->ticks - from->ticks - expected;
    const prof_u128 allowed = (prof_u128)expected / 1000 + from->doubt_ticks + to->doubt_ticks +
                              prof_ns_to_ticks(5 * PROF_MICROSECOND + 4 * prof_clock.resolution_ns);
    return prof_clock.uses_counter && prof_min(slip, -slip) > allowed ? (int64_t)slip : 0;
}

static void prof_clock_set_rate(uint64_t hz)
{
    prof_clock.hz = hz;
    prof_clock.ns_per_tick_q32 = ((PROF_SECOND << 32) + hz - 1) / hz;
    prof_clock.brief_ticks = UINT64_MAX / prof_clock.ns_per_tick_q32;
}

static void prof_clock_use_monotonic(const char *reason)
{
    prof_clock.uses_counter = prof_clock.doubted = false;
    prof_clock.ordered = true;
    prof_clock.reason = reason;
    prof_clock_set_rate(PROF_SECOND);
}

/* The smallest step between readings, or between two such steps: many counters move in strides
 * shorter than a read takes. Strides are not whole ticks, so a step of 1 proves nothing. */
static uint64_t prof_clock_measure_resolution(void)
{
    uint64_t steps[48];
    uint64_t finest = UINT64_MAX;
    for (size_t i = 0; i < PROF_COUNT_OF(steps); i++) {
        const uint64_t before = prof_ticks();
        for (size_t delay = 0; delay < 2 * i; delay++)
            __asm__ __volatile__("");
        steps[i] = prof_ticks() - before;
        for (size_t j = 0; j <= i; j++) {
            const uint64_t apart = j == i ? steps[i] : prof_sub_or_zero(steps[i], steps[j]);
            if (apart > (j == i ? 0 : 1))
                finest = prof_min(finest, apart);
        }
    }
    return finest == UINT64_MAX ? PROF_MICROSECOND : prof_max(prof_ticks_to_ns(finest), 1);
}

/* Stated rates can be absent or wrong, so the rate is measured: until the anchors' doubt and the
 * counter's stride cannot make it 0.05% off. Only a coarse counter or a slow clock takes long. */
static void prof_clock_measure_rate(void)
{
    const prof_anchor from = prof_anchor_now(8);
    for (uint64_t span_ns = 250 * PROF_MICROSECOND;;) {
        prof_anchor to = prof_anchor_now(8);
        while (to.ns - from.ns < span_ns)
            to = prof_anchor_now(8);
        const double hz = (double)(to.ticks - from.ticks) * 1e9 / (double)(to.ns - from.ns);
        if (hz < 1e6 || hz > 1e10) {
            prof_clock_use_monotonic("the cycle counter did not run at a believable rate");
            return;
        }
        prof_clock_set_rate((uint64_t)hz);
        prof_clock.resolution_ns = prof_clock_measure_resolution();
        const uint64_t doubt_ns =
            prof_clock.resolution_ns + prof_ticks_to_ns(from.doubt_ticks + to.doubt_ticks) / 2;
        span_ns = prof_min(2000 * doubt_ns, 20 * PROF_MILLISECOND);
        if (to.ns - from.ns >= span_ns)
            return;
    }
}

static void prof_clock_load(int wanted, prof_verdict verdict)
{
    const bool forced = wanted != PROF_CLOCK_AUTO && sizeof PROF_COUNTER_NAME > 1;
    if (wanted == PROF_CLOCK_MONOTONIC) {
        prof_clock_use_monotonic("PROF_CLOCK asks for it");
    } else if (verdict.trusted || forced) {
        prof_clock.uses_counter = true;
        prof_clock.ordered = wanted != PROF_CLOCK_UNORDERED;
        prof_clock.doubted = !verdict.trusted;
        prof_clock.reason = verdict.reason;
        prof_clock_measure_rate();
    } else {
        prof_clock_use_monotonic(verdict.reason);
    }
    if (!prof_clock.uses_counter)
        prof_clock.resolution_ns = prof_clock_measure_resolution();
    prof_clock.loaded = prof_anchor_now(2);
}

/* src/record/buckets.h */
/* The histogram's buckets. Below 128 ns each is 1 ns wide; above, each power of two has 64, so the
 * middle of a bucket is within 0.8% of all that it holds. 64 buckets in a row are a chunk. */

enum {
    PROF_CHUNK_BITS = 6,
    PROF_CHUNK_BUCKETS = 1 << PROF_CHUNK_BITS,
    PROF_WIDTHS = 64 - PROF_CHUNK_BITS,
    PROF_CHUNKS = PROF_WIDTHS + 1,
    PROF_BUCKETS = PROF_CHUNKS * PROF_CHUNK_BUCKETS
};

/* The log2 of the width of the bucket that holds `ns`. */
PROF_INLINE uint64_t prof_width_bits_at(uint64_t ns)
{
    return prof_top_bit(ns >> PROF_CHUNK_BITS);
}

PROF_INLINE size_t prof_bucket_of(uint64_t ns)
{
    const uint64_t bits = prof_width_bits_at(ns);
    return bits * PROF_CHUNK_BUCKETS + (ns >> bits);
}

/* A duration, with the log2 of its bucket's width. */
typedef struct prof_graded {
    uint64_t ns, width_bits;
} prof_graded;

PROF_INLINE prof_graded prof_grade(uint64_t ns)
{
    PROF_PIN(ns);
    const prof_graded duration = {ns, prof_width_bits_at(ns)};
    return duration;
}

/* How far a duration lies above the lowest value of its bucket. */
PROF_INLINE uint64_t prof_excess_of(prof_graded duration)
{
    return duration.ns - (duration.ns >> duration.width_bits << duration.width_bits);
}

PROF_INLINE size_t prof_bucket_width_bits(size_t bucket)
{
    return prof_sub_or_zero(bucket / PROF_CHUNK_BUCKETS, 1);
}

PROF_INLINE uint64_t prof_bucket_lowest(size_t bucket)
{
    const size_t bits = prof_bucket_width_bits(bucket);
    return (uint64_t)(bucket - (bits << PROF_CHUNK_BITS)) << bits;
}

PROF_INLINE uint64_t prof_bucket_highest(size_t bucket)
{
    return prof_bucket_lowest(bucket) + ((UINT64_C(1) << prof_bucket_width_bits(bucket)) - 1);
}

/* src/base/arena.h */
/* The arena: one shared mapping that holds the whole profile. Forked workers inherit it at the
 * same address, so pointers into it hold everywhere. Memory comes zeroed and is never freed.
 *
 * Any worker can scribble on it, so a reader loads each pointer or index once, and checks it. */

/* Blocks are whole cache lines, so two writers never share one. */
enum { PROF_CACHE_LINE = 64 };

/* How many quarters of the arena may be in use for each kind of data still to get room. */
typedef enum prof_need {
    PROF_FOR_SLOW_LOGS = 2,
    PROF_FOR_HISTOGRAMS = 3,
    PROF_FOR_COUNTS = 4
} prof_need;

/* Private to each process, and fixed at load. The first line of the mapping counts what is used. */
static struct prof_arena_mapping {
    char *base;
    size_t size;
} prof_arena;

#define PROF_ARENA_USED (*(uint64_t *)(void *)prof_arena.base)

static bool prof_arena_map(size_t size)
{
    void *base =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return false;
    madvise(base, size, MADV_DONTDUMP); /* a core dump would fault in all of it */
    prof_arena.base = (char *)base;
    prof_arena.size = size;
    PROF_ARENA_USED = PROF_CACHE_LINE;
    return true;
}

static size_t prof_arena_used(void)
{
    return prof_min(PROF_LOAD(PROF_ARENA_USED), prof_arena.size);
}

static bool prof_arena_fits(uint64_t used, size_t size, prof_need need)
{
    return size <= prof_sub_or_zero(prof_arena.size / 4 * (size_t)need, used);
}

static void *prof_arena_alloc(size_t size, prof_need need)
{
    const size_t rounded = (size + PROF_CACHE_LINE - 1) / PROF_CACHE_LINE * PROF_CACHE_LINE;
    uint64_t used = PROF_LOAD(PROF_ARENA_USED);
    while (prof_arena_fits(used, rounded, need))
        if (PROF_SWAP_IF(PROF_ARENA_USED, used, used + rounded))
            return prof_arena.base + used;
    return NULL;
}

#define PROF_NEW(type, need) ((type *)prof_arena_alloc(sizeof(type), need))

/* Whether `size` bytes at `block` could have come from the arena. False of NULL. */
PROF_INLINE bool prof_arena_holds(const void *block, size_t size)
{
    const uintptr_t offset = (uintptr_t)block - (uintptr_t)prof_arena.base;
    return offset % PROF_CACHE_LINE == 0 && offset < prof_arena.size &&
           size <= prof_arena.size - offset;
}

/* Harmless on any address. */
PROF_INLINE void prof_prefetch(const void *block, size_t size)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += PROF_CACHE_LINE)
        __builtin_prefetch(
            (const void *)((uintptr_t)block + at)); /* NOLINT(performance-no-int-to-ptr) */
}

#define PROF_HOLDS(pointer) prof_arena_holds(pointer, sizeof *(pointer))

/* src/record/names.h */
/* Names: each is copied into the arena once and numbered; the number is its prof_section. A name
 * also counts its section's faults. Any thread may add one, without a lock. */

enum {
    PROF_NAME_BYTES = 255,
    PROF_LITERAL_NAMES = 8192,
    PROF_RUN_TIME_NAMES = 4096,
    PROF_SECTIONS = 16384, /* with room for numbers lost when two threads add one name at once */
    PROF_NAME_SLOT_BITS = 14
};

/* 0 is no section. These two are numbered first. */
enum { PROF_OTHER = 1, PROF_OUTSIDE = 2 };

typedef enum prof_fault {
    PROF_ABANDONED,
    PROF_STRAY,
    PROF_BACKWARDS,
    PROF_CLOCK_JUMPED,
    PROF_DROPPED_NAME, /* this and the rest are the causes of "dropped" */
    PROF_DROPPED_DEPTH,
    PROF_DROPPED_THREAD,
    PROF_DROPPED_IN_HANDLER,
    PROF_DROPPED_HISTOGRAM,
    PROF_DROPPED_PATH,
    PROF_FAULT_KINDS
} prof_fault;

/* The text follows it in memory. */
typedef struct prof_name {
    uint64_t faults[PROF_FAULT_KINDS];
    uint64_t exported_self_ns, exported_off_cpu_ns; /* for metrics */
    struct prof_path *paths;
    prof_section section;
    uint32_t len;
} prof_name;

typedef enum prof_origin { PROF_LITERAL, PROF_RUN_TIME } prof_origin;

/* Names are placed by their offset in the arena, which halves the tables. */
typedef struct prof_name_table {
    uint32_t last_section;
    uint32_t taken[2]; /* by origin: separate quotas keep run-time names from crowding out others */
    uint32_t by_section[PROF_SECTIONS];
    uint32_t by_hash[1 << PROF_NAME_SLOT_BITS];
} prof_name_table;

static prof_name_table *prof_names;

PROF_INLINE prof_name *prof_name_at(uint32_t offset)
{
    return (prof_name *)(void *)(prof_arena.base + offset);
}

PROF_INLINE const char *prof_name_text(const prof_name *name)
{
    return (const char *)(name + 1);
}

/* The name of a section, or NULL if it has none. Safe on a spoiled arena. */
static prof_name *prof_name_of(prof_section section)
{
    const uint32_t offset =
        section < PROF_SECTIONS ? PROF_LOAD(prof_names->by_section[section]) : 0;
    if (!offset || offset >= prof_arena.size || !PROF_HOLDS(prof_name_at(offset)))
        return NULL;
    return prof_name_at(offset);
}

/* A handle that prof never gave out counts under "(other)". */
static prof_section prof_valid_section(prof_section section)
{
    return prof_name_of(section) ? section : (prof_section)PROF_OTHER;
}

static void prof_count_fault(prof_section section, prof_fault fault)
{
    prof_name *name = prof_name_of(section);
    if (name)
        PROF_FETCH_ADD(name->faults[fault], 1);
}

PROF_INLINE uint64_t prof_hash_step(uint64_t hash, const char *bytes, size_t len)
{
    uint64_t word = 0;
    memcpy(&word, bytes, len);
    hash = prof_scatter(hash ^ word);
    return hash ^ hash >> 32;
}

/* Seeded by the arena's address, so that outsiders who choose names cannot choose collisions. */
PROF_INLINE size_t prof_name_slot(const char *text, size_t len)
{
    uint64_t hash = (uintptr_t)prof_names + len;
    if (len >= 8) {
        for (size_t at = 0; at + 8 < len; at += 8)
            hash = prof_hash_step(hash, text + at, 8);
        hash = prof_hash_step(hash, text + len - 8, 8);
    } else if (len >= 4) {
        hash = prof_hash_step(prof_hash_step(hash, text, 4), text + len - 4, 4);
    } else {
        for (size_t at = 0; at < len; at++)
            hash = prof_hash_step(hash, text + at, 1);
    }
    return (size_t)(prof_scatter(hash) >> (64 - PROF_NAME_SLOT_BITS));
}

/* memcmp, without the call, which would be a quarter of a lookup. */
PROF_INLINE bool prof_same_bytes(const char *a, const char *b, size_t len)
{
    if (len < 8)
        return memcmp(a, b, len) == 0;
    for (size_t at = 0; at + 8 < len; at += 8)
        if (memcmp(a + at, b + at, 8) != 0)
            return false;
    return memcmp(a + len - 8, b + len - 8, 8) == 0;
}

/* Makes and numbers a name, and returns its offset; or 0 at a limit. */
PROF_NOINLINE static uint32_t prof_name_make(const char *text, size_t len, prof_origin origin)
{
    const uint32_t quota = origin == PROF_LITERAL ? PROF_LITERAL_NAMES : PROF_RUN_TIME_NAMES;
    if (PROF_LOAD(prof_names->taken[origin]) >= quota ||
        PROF_LOAD(prof_names->last_section) >= PROF_SECTIONS - 1)
        return 0;
    prof_name *name = (prof_name *)prof_arena_alloc(sizeof *name + len, PROF_FOR_COUNTS);
    if (!name)
        return 0;
    name->section = PROF_FETCH_ADD(prof_names->last_section, 1) + 1;
    name->len = (uint32_t)len;
    memcpy(name + 1, text, len);
    if (name->section >= PROF_SECTIONS)
        return 0;
    const uint32_t offset = (uint32_t)((char *)name - prof_arena.base);
    PROF_STORE(prof_names->by_section[name->section], offset);
    return offset;
}

/* Finds or adds a name. The quotas keep the table from filling. */
PROF_INLINE prof_section prof_name_intern(const char *text, size_t len, prof_origin origin)
{
    if (PROF_UNLIKELY(!text || !len)) {
        text = "(empty)";
        len = strlen(text);
    }
    uint32_t made = 0;
    size_t slot = len <= PROF_NAME_BYTES ? prof_name_slot(text, len) : 0;
    for (; len <= PROF_NAME_BYTES; slot = (slot + 1) % PROF_COUNT_OF(prof_names->by_hash)) {
        uint32_t offset = PROF_LOAD(prof_names->by_hash[slot]);
        if (PROF_UNLIKELY(!offset)) {
            made = made ? made : prof_name_make(text, len, origin);
            if (!made)
                break;
            if (PROF_SWAP_IF(prof_names->by_hash[slot], offset, made)) {
                PROF_FETCH_ADD(prof_names->taken[origin], 1);
                offset = made;
            }
        }
        const prof_name *name = prof_name_at(offset);
        if (name->len == len && prof_same_bytes(prof_name_text(name), text, len))
            return name->section;
    }
    prof_count_fault(PROF_OTHER, PROF_DROPPED_NAME);
    return PROF_OTHER;
}

static prof_section prof_literal_section(const char *text)
{
    return prof_name_intern(text, strlen(text), PROF_LITERAL);
}

static void prof_names_create(void)
{
    prof_names = PROF_NEW(prof_name_table, PROF_FOR_COUNTS);
    prof_literal_section("(other)");
    prof_literal_section("(no section)");
}

/* src/record/paths.h */
/* Call paths, shared by all threads. A path is a section under a parent path. Each name holds its
 * paths in a binary trie on the parent, and each path lists the tallies that threads keep of it.
 * Both only gain links, each by one compare-and-swap. */

/* Parents that are not paths. Real paths are numbered after them, and after their own parent. */
enum { PROF_TOP_LEVEL, PROF_SPANS, PROF_FIRST_PATH };

typedef struct prof_path {
    uint32_t number, parent;
    prof_section section;
    struct prof_path *branches[2];
    struct prof_tally *tallies;
} prof_path;

static uint32_t *prof_paths_made;

/* Finds or adds a path. NULL when the arena is full. */
static prof_path *prof_path_of(uint32_t parent, prof_section section)
{
    prof_path *made = NULL;
    prof_path **link = &prof_name_of(section)->paths;
    for (uint64_t turns = prof_scatter(parent);; turns <<= 1) {
        prof_path *path = PROF_LOAD(*link);
        if (!path) {
            if (!made) {
                made = PROF_NEW(prof_path, PROF_FOR_COUNTS);
                if (!made)
                    return NULL;
                made->number = PROF_FIRST_PATH + PROF_FETCH_ADD(*prof_paths_made, 1);
                made->parent = parent;
                made->section = section;
            }
            if (PROF_SWAP_IF(*link, path, made))
                return made;
        }
        if (path->parent == parent)
            return path;
        link = &path->branches[turns >> 63];
    }
}

/* src/record/tally.h */
/* A tally: one thread's figures for one path, and the protocol that keeps them exact for a reader
 * that comes at any instant, even after the writer was killed. Only the owning thread writes.
 *
 * The sum of the durations is not stored. It is each bucket's count times its lowest value, plus
 * `excess_ns`; so a reader's total agrees with the buckets that it saw, however it raced.
 *
 * Work that needs a counter read has to wait for it, while other work runs beside the read. So
 * a stop leaves its own duration pending and files the one before, in this order:
 *
 *     1. excess_ns = settled_excess_ns + the excess of the pending call
 *     2. its bucket += 1
 *     3. settled_excess_ns = excess_ns
 *     4. pending_ticks = the new duration
 *     5. ended += 1
 *
 * While the buckets add up to less than `ended`, step 2 is yet to come, and a reader adds the
 * pending call itself, from two words that only change after it. */

typedef enum prof_tally_kind {
    PROF_PLAIN,    /* sections and spans */
    PROF_NESTING,  /* the calls of a section that had a call of the same section inside */
    PROF_RECORDED, /* prof_record: its ticks are nanoseconds, and it files each call at once */
} prof_tally_kind;

/* Buckets have 32 bits. One that reaches 2^30 gets a carry, which counts the flips of its top bit,
 * and catches up midway between them. If the two disagree in parity, the carry is one behind; so
 * they need not change together, as long as a reader takes the bucket first. */
enum { PROF_CARRY_DUE = 1 << 30 };

typedef struct prof_carry {
    struct prof_carry *next;
    uint64_t flips;
    uint32_t bucket;
} prof_carry;

/* Times of a section's calls, with children and without. */
typedef struct prof_times {
    uint64_t total_ns, self_ns;
} prof_times;

typedef struct prof_tally {
    /* The line that every stop touches. */
    uint64_t ended, pending_ticks;
    uint64_t excess_ns, settled_excess_ns;
    uint64_t self_ticks;
    uint64_t min_ticks;     /* a call is routine if it lasts from this */
    uint64_t routine_ticks; /* to this, */
    uint64_t routine_until; /* and ends before this; 0 unless a brief one is pending */

    /* Of the buckets 2^w ns wide, the one for `ns` is counts[w][ns >> w]. Only the second chunk of
     * each array exists, or both for w = 0. For the others one chunk is kept spare, so that a
     * reader can tell now whether the pending call will get a bucket. */
    uint32_t *counts[PROF_WIDTHS], *spare_chunk;
    uint64_t chunks; /* a bit for each that may exist */
    prof_carry *carries;
    uint64_t unbinned; /* a bucket from 0 up, for calls that found no room for their own */

    /* Sampling. Each timed call stands for the untimed ones since the last. */
    uint64_t untimed;
    uint64_t skips_left;
    uint64_t key; /* in the index */
    uint64_t stood_for;
    prof_times guessed, typical; /* of them all, and of one by the latest sample */
    struct prof_tally *sampled_children, *next_sampled;
    bool is_sampled;

    bool has_pending;
    bool is_loop;
    uint8_t kind;
    uint32_t thread; /* the number of its shard */
    uint64_t max_ticks;
    uint64_t to_beat_ticks, second_ends; /* for the slow log */
    uint64_t spoiled;                    /* calls during which the clock went back */
    prof_times off_cpu;
    uint64_t outermost_ns;  /* PROF_NESTING: time less that of the calls inside */
    uint64_t path_sections; /* a Bloom filter of the sections on its path */
    prof_path *path;
    struct prof_tally *next; /* of the same path */
    struct prof_tally *nesting;
    struct prof_podium *podium;
} prof_tally;

#define PROF_CHUNK_BYTES (PROF_CHUNK_BUCKETS * sizeof(uint32_t))

/* Stands in for buckets not yet made. A count of 0 takes the slow path, which makes them. */
static const uint32_t prof_no_counts[2 * PROF_CHUNK_BUCKETS] = {0};

static uint32_t *prof_new_chunks(size_t count)
{
    return (uint32_t *)prof_arena_alloc(count * PROF_CHUNK_BYTES, PROF_FOR_HISTOGRAMS);
}

static prof_tally *prof_tally_make(prof_path *path, uint32_t thread, prof_tally_kind kind)
{
    prof_tally *tally = path ? PROF_NEW(prof_tally, PROF_FOR_COUNTS) : NULL;
    if (!tally)
        return NULL;
    uint32_t *none = (uint32_t *)(uintptr_t)prof_no_counts; /* NOLINT(performance-no-int-to-ptr) */
    for (size_t width = 0; width < PROF_WIDTHS; width++)
        tally->counts[width] = none;
    tally->spare_chunk = prof_new_chunks(1);
    tally->min_ticks = UINT64_MAX;
    tally->kind = (uint8_t)kind;
    tally->thread = thread;
    tally->path = path;
    tally->next = PROF_LOAD(path->tallies);
    while (!PROF_SWAP_IF(path->tallies, tally->next, tally))
        continue;
    return tally;
}

static uint64_t prof_tally_ns(const prof_tally *tally, uint64_t ticks)
{
    return tally->kind == PROF_RECORDED ? ticks : prof_ticks_to_ns(ticks);
}

PROF_INLINE uint32_t *prof_tally_count(const prof_tally *tally, uint64_t ns)
{
    const uint64_t bits = prof_width_bits_at(ns);
    return &tally->counts[bits][ns >> bits];
}

/* A chunk's counts, or NULL if it has none. */
PROF_INLINE const uint32_t *prof_tally_chunk(const prof_tally *tally, size_t chunk)
{
    const uint32_t *counts = PROF_LOAD(tally->counts[prof_sub_or_zero(chunk, 1)]);
    if (counts == prof_no_counts)
        return NULL;
    /* A spoiled pointer may wrap. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const uint32_t *)((uintptr_t)counts + (chunk ? PROF_CHUNK_BYTES : 0));
}

PROF_INLINE uint64_t prof_carried_count(uint64_t flips, uint32_t count)
{
    return (flips + ((flips ^ count >> 31) & 1)) << 31 | (count & INT32_MAX);
}

/* Steps 1 to 3, worked out but not yet taken. */
typedef struct prof_filing {
    uint32_t *counts;
    size_t place;
    uint64_t excess_ns;
} prof_filing;

PROF_INLINE prof_filing prof_filing_of(const prof_tally *tally, prof_graded duration)
{
    prof_filing filing = {NULL, duration.ns >> duration.width_bits, prof_excess_of(duration)};
    PROF_PIN(filing.excess_ns);
    filing.counts = tally->counts[duration.width_bits];
    filing.excess_ns += tally->settled_excess_ns;
    PROF_PIN(filing.excess_ns);
    return filing;
}

/* Whether the bucket is in use already, and needs no carry. */
PROF_INLINE bool prof_filing_is_routine(prof_filing filing)
{
    return PROF_LIKELY(filing.counts[filing.place] % PROF_CARRY_DUE);
}

PROF_INLINE void prof_tally_commit(prof_tally *tally, prof_filing filing)
{
    PROF_PIN(filing.place);
    PROF_STORE(tally->excess_ns, filing.excess_ns);
    PROF_INCREMENT_32(filing.counts[filing.place]);
    PROF_STORE(tally->settled_excess_ns, filing.excess_ns);
}

static prof_carry *prof_tally_carry(prof_tally *tally, size_t bucket)
{
    prof_carry *carry = tally->carries;
    while (carry && carry->bucket != bucket)
        carry = carry->next;
    if (!carry && (carry = PROF_NEW(prof_carry, PROF_FOR_COUNTS)) != NULL) {
        carry->bucket = (uint32_t)bucket;
        carry->next = tally->carries;
        PROF_STORE(tally->carries, carry);
    }
    return carry;
}

/* Gives the bucket for `ns` its chunk or its carry, if it needs one. False if there is no room. */
static bool prof_tally_make_room(prof_tally *tally, uint64_t ns)
{
    const uint64_t bits = prof_width_bits_at(ns);
    if (tally->counts[bits] == prof_no_counts) {
        if (!bits || !tally->spare_chunk)
            return false;
        PROF_STORE(tally->chunks, tally->chunks | UINT64_C(2) << bits);
        PROF_STORE(tally->counts[bits], tally->spare_chunk - PROF_CHUNK_BUCKETS);
        PROF_STORE(tally->spare_chunk, prof_new_chunks(1));
    }
    const uint32_t count = *prof_tally_count(tally, ns);
    if (!(count & PROF_CARRY_DUE))
        return true;
    prof_carry *carry = prof_tally_carry(tally, prof_bucket_of(ns));
    if (carry)
        PROF_STORE(carry->flips, prof_carried_count(carry->flips, count) >> 31);
    return carry != NULL;
}

/* With no room for its bucket, the call is counted without one. */
PROF_NOINLINE static void prof_tally_file_slowly(prof_tally *tally, uint64_t ns)
{
    if (prof_tally_make_room(tally, ns)) {
        prof_tally_commit(tally, prof_filing_of(tally, prof_grade(ns)));
        return;
    }
    PROF_STORE(tally->excess_ns, tally->settled_excess_ns + ns);
    PROF_ADD(tally->unbinned, 1);
    PROF_STORE(tally->settled_excess_ns, tally->excess_ns);
    prof_count_fault(tally->path->section, PROF_DROPPED_HISTOGRAM);
}

PROF_INLINE void prof_tally_file(prof_tally *tally, uint64_t ns)
{
    const prof_filing filing = prof_filing_of(tally, prof_grade(ns));
    if (prof_filing_is_routine(filing))
        prof_tally_commit(tally, filing);
    else
        prof_tally_file_slowly(tally, ns);
}

/* Steps 4 and 5. */
PROF_INLINE void prof_tally_hold(prof_tally *tally, uint64_t ticks)
{
    PROF_STORE(tally->pending_ticks, ticks);
    PROF_ADD(tally->ended, 1);
}

/* Right if prof_is_routine_call holds, and otherwise harmless. */
PROF_INLINE prof_graded prof_pending_duration(const prof_tally *tally)
{
    return prof_grade(prof_brief_ticks_to_ns(tally->pending_ticks));
}

PROF_INLINE bool prof_is_routine_call(const prof_tally *tally, uint64_t ticks, uint64_t now)
{
    return PROF_LIKELY(now < tally->routine_until) && PROF_LIKELY(ticks >= tally->min_ticks) &&
           PROF_LIKELY(ticks <= tally->routine_ticks);
}

/* The narrowest buckets fill two chunks, more than is kept spare, so they are made ahead. */
PROF_NOINLINE static void prof_tally_lower_min(prof_tally *tally, uint64_t ticks)
{
    if (!prof_width_bits_at(prof_tally_ns(tally, ticks)) && tally->counts[0] == prof_no_counts) {
        uint32_t *counts = prof_new_chunks(2);
        PROF_STORE(tally->chunks, tally->chunks | 3);
        if (counts)
            PROF_STORE(tally->counts[0], counts);
    }
    PROF_STORE(tally->min_ticks, ticks);
}

/* Comes before the call is counted, so that no reader sees a call outside the extremes. */
PROF_INLINE void prof_tally_widen(prof_tally *tally, uint64_t ticks)
{
    if (PROF_UNLIKELY(ticks < tally->min_ticks))
        prof_tally_lower_min(tally, ticks);
    if (PROF_UNLIKELY(ticks > tally->max_ticks))
        PROF_STORE(tally->max_ticks, ticks);
}

/* Adds any call. The next is routine if this one is brief, and that sets no record and is of no
 * interest to the slow log. */
PROF_INLINE void prof_tally_add(prof_tally *tally, uint64_t ticks)
{
    prof_tally_widen(tally, ticks);
    if (tally->has_pending)
        prof_tally_file(tally, prof_ticks_to_ns(tally->pending_ticks));
    tally->has_pending = true;
    prof_tally_hold(tally, ticks);
    tally->routine_ticks =
        prof_min(prof_min(tally->max_ticks, tally->to_beat_ticks), prof_clock.brief_ticks);
    tally->routine_until = ticks <= prof_clock.brief_ticks ? tally->second_ends : 0;
}

/* With no counter read to hide behind, there is no gain in leaving the call pending. */
PROF_INLINE void prof_tally_record(prof_tally *tally, uint64_t ns)
{
    prof_tally_widen(tally, ns);
    prof_tally_hold(tally, ns);
    prof_tally_file(tally, ns);
}

/* Finishes the filing of a writer that died, or left a probe by longjmp. */
static void prof_tally_repair(prof_tally *tally)
{
    uint64_t filed = tally->unbinned;
    for (size_t chunk = 0; chunk < PROF_CHUNKS; chunk++) {
        const uint32_t *counts = prof_tally_chunk(tally, chunk);
        for (size_t i = 0; counts && i < PROF_CHUNK_BUCKETS; i++)
            filed += counts[i];
        if (counts && counts == tally->spare_chunk)
            PROF_STORE(tally->spare_chunk, prof_new_chunks(1));
    }

    /* At most one call is unfiled, so parity tells, and carries do not matter. */
    if ((filed ^ tally->ended) & 1)
        prof_tally_file(tally, prof_tally_ns(tally, tally->pending_ticks));
    PROF_STORE(tally->settled_excess_ns, tally->excess_ns);
    tally->has_pending = false;
    tally->routine_until = tally->second_ends = 0;
}

/* src/record/shard.h */
/* A shard: all that one thread records. It has one writer, its owner, and outlives it: a new thread
 * adopts a dead thread's shard, counts and all. This file is the layout, and the index by which the
 * owner finds its tallies. */

enum {
    PROF_THREADS = 8192,
    PROF_DEPTH = 16383,
    PROF_FIRST_FRAMES = 16,
    PROF_FIRST_HOMES = 32,
    PROF_RECENT_CALLS = 256
};

/* Flags above the section in a frame's key. A stop compares the whole key, so any flag takes it
 * off the usual path at no extra cost. */
#define PROF_UNTIMED (UINT64_C(1) << 32) /* a sampled call that is only counted */
#define PROF_SPECIAL (UINT64_C(1) << 33) /* `extra` is in use */
#define PROF_SAMPLE (UINT64_C(1) << 34)  /* a sampled call that is timed */
#define PROF_SPOILED (UINT64_C(1) << 35) /* the clock went back in it */
#define PROF_GHOST (UINT64_C(1) << 36)   /* there was no room for its tally */
#define PROF_FORKED (UINT64_C(1) << 37)  /* open in two processes, of which one may just exit */

/* Where a probe was called from: tells a missed stop from recursion. */
typedef struct prof_caller {
    uintptr_t address, stack;
} prof_caller;

/* An open section. Frame 0 is the time outside all sections. */
typedef struct __attribute__((aligned(PROF_CACHE_LINE))) prof_frame {
    uint64_t key;
    uintptr_t tally; /* its address, with PROF_TANGLED added if so */
    uint64_t start_ticks;
    uint64_t self_ticks;  /* so far; may dip below zero, as probes' costs come off it */
    uint64_t recent_from; /* the shard's `recent_bytes` when it began */
    prof_caller caller;
    uint32_t depth;

    /* All zero unless the frame is PROF_SPECIAL. */
    struct prof_frame_extra {
        prof_times off_cpu;
        uint64_t nested_ns;     /* in calls of the same section */
        uint64_t open_sections; /* when tangled: a Bloom filter of the whole stack */
        uint32_t outer_depth;   /* of the nearest frame of the same section */
    } extra;
} prof_frame;

/* A call that ended, kept in case one around it proves slow. */
typedef struct prof_recent_call {
    const prof_tally *tally;
    uint64_t end_ticks, ticks;
    uint64_t depth_and_wait; /* off-CPU ns, above 16 bits of depth */
} prof_recent_call;

typedef struct prof_identity {
    uint32_t pid, tid;
    char name[64];
} prof_identity;

/* For stops whose starts may have come while the switch was off. */
typedef struct prof_pardons {
    uint32_t left;
    prof_section section;
    prof_caller latest;
    uintptr_t shallowest;
} prof_pardons;

typedef struct prof_slot {
    uint64_t key;
    prof_tally *tally;
} prof_slot;

/* At most half of the homes are ever used, so with this many slots no search runs off the end. */
#define PROF_SLOTS_FOR(homes) ((homes) / 2 * 3)

typedef struct prof_shard {
    /* What every probe touches. */
    uint32_t entry;     /* the gate of the usual path, less PROF_GATE_UNORDERED; and PROF_BUSY */
    uint32_t home_mask; /* the offsets in `slots` at which a search may begin */
    prof_slot *slots;
    prof_frame *top;
    uint64_t last_ticks; /* of the latest probe; 0 before the first */
    uint64_t check_at; /* when a check of the clock is due; its high half is that of `last_ticks` */
    uint64_t recent_bytes;             /* where the next call goes in `recent`, before it wraps */
    uint64_t starts, start_cost_ticks; /* each start takes its cost off its parent's self time */

    uint64_t check_by; /* until when a check may be put off */
    uint64_t longest_gap_ticks;
    uint64_t probe_ticks; /* the profiler's own time, besides that */
    prof_frame *last_frame;
    uint64_t longest_path; /* or more: the greatest depth at which a path was new */
    uint32_t gate;         /* the one that the open frames belong to */
    uint32_t number;
    uint32_t slots_used;
    uint32_t too_deep; /* open sections that have no frame */
    uint64_t random;
    prof_anchor anchor, span_anchor;
    bool saw_slip;                            /* then no check is put off again */
    uint64_t jumped_from_ticks, jumped_ticks; /* the latest jump that a span saw */
    uint64_t cpu_ns, cpu_read_ticks, waited_at_ns;
    prof_section longest_gap_after;

    prof_pardons pardons;

    struct prof_latest_note {
        const prof_tally *tally;
        uint64_t frame_start_ticks, previous_start_ticks; /* of its frame, and of the note before */
        uint32_t depth, len;
        prof_word text[PROF_NOTE_BYTES / sizeof(prof_word)];
    } note;

    struct prof_slow_log *slow_log;
    uint64_t owners;
    prof_identity who;
    uint64_t identity_number;
    prof_life life;
    prof_tally top_level __attribute__((aligned(PROF_CACHE_LINE))); /* the tally of frame 0 */
    prof_slot first_slots[PROF_SLOTS_FOR(PROF_FIRST_HOMES)];
    prof_frame first_frames[PROF_FIRST_FRAMES];
    prof_recent_call recent[PROF_RECENT_CALLS];
} prof_shard;

/* The rest of what all processes share. */
typedef struct prof_shared_state {
    uint32_t gate __attribute__((aligned(PROF_CACHE_LINE)));
    uint32_t flips __attribute__((aligned(PROF_CACHE_LINE)));
    uint32_t paths_made;
    uint32_t shard_count;
    uint64_t exported_unaccounted_ns, exported_probe_ns, exported_faults[4]; /* for metrics */
    prof_shard *shards[PROF_THREADS];
} prof_shared_state;

static prof_shared_state *prof_shared;

/* What probes cost, measured at load. A q8 is in 256ths of a tick. */
static struct prof_probe_costs {
    uint64_t inside_q8, outside_q8; /* the parts of an empty section in itself and in its parent */
    uint64_t sample_q8;             /* the part inside a sampled call that is timed */
    uint64_t untimed_q8;            /* the whole of an untimed one */
} prof_costs;

static uint64_t prof_cost_ns(uint64_t calls, uint64_t cost_q8)
{
    return prof_ticks_to_ns((uint64_t)((prof_u128)calls * cost_q8 >> 8));
}

static uint64_t prof_section_cost_ns(void)
{
    return prof_cost_ns(1, prof_costs.inside_q8 + prof_costs.outside_q8);
}

PROF_INLINE prof_frame *prof_frame_at(const prof_shard *shard, uint32_t depth)
{
    return shard->top - (shard->top->depth - depth);
}

/* The call that ended `back` calls ago; 1 is the latest. */
PROF_INLINE const prof_recent_call *prof_recent_at(const prof_shard *shard, uint64_t back)
{
    return &shard->recent[(shard->recent_bytes / sizeof *shard->recent - back) % PROF_RECENT_CALLS];
}

/* How many calls have ended inside a timed one. */
PROF_INLINE uint64_t prof_calls_inside(const prof_shard *shard, const prof_frame *frame)
{
    return (shard->recent_bytes - frame->recent_from) / sizeof *shard->recent;
}

PROF_INLINE prof_section prof_frame_section(const prof_frame *frame)
{
    return (prof_section)frame->key;
}

static void prof_frame_flag(prof_frame *frame, uint64_t flags)
{
    PROF_STORE(frame->key, frame->key | flags);
}

/* A frame is tangled when its path does not tell what may be opened in it: recursion has left other
 * sections open, or there is no room. Its `tally` is then no parent in the index, so all its
 * children take the slow path. */
enum { PROF_TANGLED = 1 };

PROF_INLINE prof_tally *prof_tally_at(uintptr_t address)
{
    return (prof_tally *)address; /* NOLINT(performance-no-int-to-ptr) */
}

PROF_INLINE prof_tally *prof_tally_of(const prof_frame *frame)
{
    return prof_tally_at(frame->tally & ~(uintptr_t)PROF_TANGLED);
}

/* A tally's key in the index is its parent's address, or one of these, with its section added to
 * the high half. The arena is too small for two to be alike. */
enum { PROF_SPAN_KEY = 2, PROF_RECORD_KEY };

PROF_INLINE uint64_t prof_key_of(uint64_t parent_key, uint64_t section)
{
    return (section << 32) + parent_key;
}

/* Both halves of a key reach the high half of its product with 2^32 over the golden ratio squared,
 * a factor that fits in an instruction. */
PROF_INLINE prof_slot *prof_home_of(prof_slot *slots, uint32_t home_mask, uint64_t key)
{
    const uint32_t offset = (uint32_t)(key * 0x61c88647 / ((UINT64_C(1) << 32) / sizeof *slots));
    return (prof_slot *)(void *)((char *)slots + (offset & home_mask));
}

PROF_INLINE prof_tally *prof_find_tally(prof_shard *shard, uint64_t parent_key, uint64_t section)
{
    const uint64_t key = prof_key_of(parent_key, section);
    const prof_slot *slot = prof_home_of(shard->slots, shard->home_mask, key);
    for (; PROF_UNLIKELY(slot->key != key); slot++)
        if (!PROF_PEEK(slot->key))
            return NULL;
    if (!slot->tally)
        __builtin_unreachable(); /* spares the caller a second test */
    return slot->tally;
}

static uint32_t prof_home_mask_for(size_t homes)
{
    return (uint32_t)((homes - 1) * sizeof(prof_slot));
}

static size_t prof_home_count(const prof_shard *shard)
{
    return shard->home_mask / sizeof(prof_slot) + 1;
}

static void prof_index_put(prof_slot *slots, uint32_t home_mask, uint64_t key, prof_tally *tally)
{
    prof_slot *slot = prof_home_of(slots, home_mask, key);
    while (slot->key)
        slot++;
    PROF_STORE(slot->tally, tally);
    PROF_STORE(slot->key, key);
}

/* Keeps the index at most a quarter full, as a collision costs a mispredicted branch. */
static bool prof_index_make_room(prof_shard *shard)
{
    const size_t homes = prof_home_count(shard);
    if (shard->slots_used < homes / 4)
        return true;
    prof_slot *slots =
        (prof_slot *)prof_arena_alloc(PROF_SLOTS_FOR(2 * homes) * sizeof *slots, PROF_FOR_COUNTS);
    if (!slots)
        return shard->slots_used < homes / 2;
    for (const prof_slot *slot = shard->slots; slot < shard->slots + PROF_SLOTS_FOR(homes); slot++)
        if (slot->key)
            prof_index_put(slots, prof_home_mask_for(2 * homes), slot->key, slot->tally);

    /* A kill between these two leaves a sound index that misses, and so a few doubled tallies. */
    PROF_STORE(shard->slots, slots);
    PROF_STORE(shard->home_mask, prof_home_mask_for(2 * homes));
    return true;
}

/* Makes and indexes a tally. NULL when the arena is full. */
static prof_tally *prof_index_new_tally(prof_shard *shard, uint64_t parent_key,
                                        uint32_t parent_path, prof_section section,
                                        uint64_t path_sections)
{
    if (!prof_index_make_room(shard))
        return NULL;
    prof_tally *tally = prof_tally_make(prof_path_of(parent_path, section), shard->number,
                                        parent_key == PROF_RECORD_KEY ? PROF_RECORDED : PROF_PLAIN);
    if (!tally)
        return NULL;
    tally->path_sections = path_sections;
    tally->key = prof_key_of(parent_key, section);
    shard->slots_used++;
    prof_index_put(shard->slots, shard->home_mask, tally->key, tally);
    return tally;
}

/* A number below `bound`, which is at most 2^32. */
static uint64_t prof_random_below(prof_shard *shard, uint64_t bound)
{
    shard->random = shard->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (shard->random >> 32) * bound >> 32;
}

/* src/record/pardons.h */
/* After a flip of the switch, stops come for starts that were skipped. Those come ever further out,
 * or at least never twice from one place; what does otherwise is a real stray. */

enum { PROF_PARDONS = 256 };

static void prof_pardons_reset(prof_pardons *pardons, bool starts_were_skipped)
{
    memset(pardons, 0, sizeof *pardons);
    pardons->left = starts_were_skipped ? PROF_PARDONS : 0;
}

static bool prof_pardon(prof_pardons *pardons, prof_section section, prof_caller caller)
{
    if (!pardons->left)
        return false;
    if (caller.stack > pardons->shallowest) {
        pardons->shallowest = caller.stack;
        pardons->left = PROF_PARDONS;
    } else if (section == pardons->section && caller.address == pardons->latest.address &&
               caller.stack <= pardons->latest.stack) {
        return false;
    }
    pardons->left--;
    pardons->section = section;
    pardons->latest = caller;
    return true;
}

/* src/record/sampling.h */
/* Sampling: which calls are timed, and what each timed one says of those that were not. With no
 * counter read in them, untimed calls are charged to their parent; each sample takes some out. */

/* Lists the tally with its parent, so that a reader can take out the latest untimed calls. */
static void prof_sampling_begin(prof_tally *tally, prof_tally *parent)
{
    tally->is_sampled = true;
    tally->next_sampled = parent->sampled_children;
    PROF_STORE(parent->sampled_children, tally);
}

/* Returns the flag for the next call. Gaps are drawn evenly from 0 to 2n - 2 calls, so that no loop
 * can beat in step with them; but none is longer than the calls so far, so that a cold first call
 * never stands for many. */
static uint64_t prof_sampling_decide(prof_shard *shard, prof_tally *tally, int64_t n)
{
    if (tally->skips_left) {
        tally->skips_left--;
        return PROF_UNTIMED;
    }
    const uint64_t gaps = 2 * prof_min((uint64_t)n, INT32_MAX) - 1;
    tally->skips_left = prof_random_below(shard, prof_min(gaps, tally->ended + tally->untimed + 1));
    return PROF_SAMPLE;
}

/* The most that untimed calls can have taken: their parent's self time, before the cost of their
 * probes came off it, as that may have hidden behind the work. */
static uint64_t prof_room_for_guesses(const prof_frame *frame)
{
    const prof_frame *parent = frame - 1;
    const prof_tally *tally = prof_tally_of(parent);
    if (parent->depth && (!tally->ended || tally->is_sampled || tally->nesting ||
                          parent->extra.outer_depth || parent->key & PROF_GHOST))
        return UINT64_MAX; /* its time is not all in one place */
    return prof_not_negative(prof_signed_ticks_to_ns(tally->self_ticks + parent->self_ticks) +
                             prof_cost_ns(prof_tally_of(frame)->stood_for, prof_costs.untimed_q8));
}

/* A sample this many times longer than is usual is more likely a stall than a sign of the rest. */
enum { PROF_WILDEST_SAMPLE = 128 };

/* What a sample says that each untimed call took. They had no counter reads to pay for. */
static prof_times prof_typical_call(const prof_tally *tally, uint64_t total_ns, uint64_t self_ns)
{
    const uint64_t reads_ns = prof_cost_ns(1, prof_costs.sample_q8);
    const uint64_t mean_ns =
        prof_not_negative(tally->guessed.total_ns) / prof_max(tally->stood_for, 1);
    const uint64_t usual_ns =
        prof_max(mean_ns, prof_not_negative(tally->typical.total_ns)) + reads_ns;
    const uint64_t stall_ns =
        tally->ended && usual_ns ? prof_sub_or_zero(total_ns, PROF_WILDEST_SAMPLE * usual_ns) : 0;
    const prof_times typical = {total_ns - reads_ns - stall_ns,
                                self_ns - reads_ns -
                                    prof_min(stall_ns, prof_not_negative(self_ns))};
    return typical;
}

/* A timed call stands for the untimed ones since the last. Returns their time. */
static uint64_t prof_extrapolate(prof_frame *frame, uint64_t total_ns)
{
    prof_tally *tally = prof_tally_of(frame);
    const uint64_t skipped = tally->untimed - tally->stood_for;
    const prof_times each =
        prof_typical_call(tally, total_ns, prof_signed_ticks_to_ns(frame->self_ticks));
    const uint64_t excess_ns =
        prof_sub_or_zero(prof_not_negative(skipped * each.self_ns), prof_room_for_guesses(frame));
    const prof_times all = {skipped * each.total_ns - excess_ns,
                            skipped * each.self_ns - excess_ns};
    prof_store_words(&tally->typical, &each, sizeof each);
    PROF_ADD(tally->guessed.total_ns, all.total_ns);
    PROF_ADD(tally->guessed.self_ns, all.self_ns);
    PROF_STORE(tally->stood_for, tally->untimed);
    PROF_ADD(frame[-1].self_ticks,
             -prof_signed_ns_to_ticks(all.self_ns + prof_cost_ns(skipped, prof_costs.untimed_q8)));
    return all.total_ns;
}

/* src/record/slow_seats.h */
/* Which slow calls a thread keeps. It has a fixed number of seats for them. Each path has a podium,
 * its slowest few calls of the current second; a call that gets onto it takes the seat of the one
 * that it pushes off, or else competes for a seat with the calls of the past. */

enum { PROF_SEATS = 36, PROF_SEATS_A_PATH = 16, PROF_PODIUM_PLACES = 4, PROF_KEPT_CALLS = 32 };

typedef struct prof_story_head {
    const prof_tally *tally; /* NULL once withdrawn */
    uint64_t start_ticks, ticks, self_ticks, off_cpu_ns;
    uint64_t ended_ns;
    uint64_t calls_inside;
    uint32_t calls_kept, note_len;
    prof_identity who;
} prof_story_head;

/* The story of one call. A reader's copy is whole if `version` is even, and the same after it. */
typedef struct prof_story {
    uint64_t version;
    uint64_t identity_number; /* of `who`, which is copied only when it has changed */
    prof_story_head head;
    prof_word note[PROF_NOTE_BYTES / sizeof(prof_word)];
    prof_recent_call
        calls[PROF_KEPT_CALLS]; /* latest first, and so parents before their children */
} prof_story;

typedef struct prof_podium {
    uint64_t ticks[PROF_PODIUM_PLACES];
    uint8_t seats[PROF_PODIUM_PLACES]; /* numbered from 1; 0 for none */
    uint32_t seats_held;
    uint32_t seat_price; /* inner paths pay more, so that many of them cannot oust an outer one */
} prof_podium;

typedef struct prof_seat {
    prof_podium *holder; /* NULL if free */
    uint64_t ticks, ended_ns;
    prof_story *story; /* made on first use; the one word here that readers look at */
} prof_seat;

typedef struct prof_slow_log {
    prof_seat seats[PROF_SEATS];
} prof_slow_log;

/* A place has lost its seat, or won none. Competing is costly, so only a call twice as slow tries
 * again for it this second. */
static void prof_podium_unseat(prof_podium *podium, size_t place)
{
    podium->seats[place] = 0;
    podium->ticks[place] *= 2;
}

static void prof_seat_vacate(prof_slow_log *log, prof_seat *seat)
{
    prof_podium *holder = seat->holder;
    for (size_t place = 0; place < PROF_PODIUM_PLACES; place++)
        if (holder->seats[place] == seat - log->seats + 1)
            prof_podium_unseat(holder, place);
    holder->seats_held -= holder->seats_held > 0;
    seat->holder = NULL;
}

static prof_seat *prof_free_seat(prof_slow_log *log)
{
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        if (seat->holder)
            continue;
        if (!seat->story)
            PROF_STORE(seat->story, PROF_NEW(prof_story, PROF_FOR_SLOW_LOGS));
        return seat->story ? seat : NULL;
    }
    return NULL;
}

/* A duration that halves with each minute of age. */
static uint64_t prof_faded_ticks(const prof_seat *seat, uint64_t now_ns)
{
    return seat->ticks >> prof_min(prof_sub_or_zero(now_ns, seat->ended_ns) / PROF_MINUTE, 63);
}

/* A seat of the path that would hold more than its share if the newcomer had one too. */
static prof_seat *prof_seat_of_richest(prof_slow_log *log, const prof_seat *newcomer)
{
    prof_seat *richest = NULL;
    uint64_t most = 0, weakest = 0;
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        const prof_podium *holder = seat->holder;
        if (!holder)
            continue;
        const bool own = holder == newcomer->holder;
        if (own && holder->seats_held >= PROF_SEATS_A_PATH)
            return seat;
        const uint64_t spare =
            (uint64_t)prof_sub_or_zero(holder->seats_held + own, 1) * holder->seat_price;
        if (spare < most)
            continue;
        const uint64_t faded = prof_faded_ticks(seat, newcomer->ended_ns);
        if (!richest || spare > most || faded < weakest) {
            richest = seat;
            most = spare;
            weakest = faded;
        }
    }
    return richest;
}

/* What a call adds to the others of its path. The slowest few ever count in full. Any other is of
 * use to a window that starts just before it, and halves for each slower call in such a window. */
static uint64_t prof_seat_worth(const prof_seat *seat, prof_seat *const *rivals, size_t count,
                                uint64_t now_ns)
{
    const uint64_t reach_ns =
        prof_sub_or_zero(now_ns, seat->ended_ns + PROF_MINUTE) / 4 + PROF_SECOND;
    unsigned slower = 0, slower_since = 0;
    for (size_t i = 0; i < count; i++) {
        const bool beats =
            rivals[i]->ticks > seat->ticks || (rivals[i]->ticks == seat->ticks && rivals[i] < seat);
        slower += beats;
        slower_since += beats && rivals[i]->ended_ns + reach_ns >= seat->ended_ns;
    }
    if (slower < PROF_PODIUM_PLACES)
        return seat->ticks;
    return slower_since < PROF_PODIUM_PLACES ? seat->ticks >> slower_since : 0;
}

/* The seat of the call that a path would miss least; NULL if that is the newcomer. Calls older than
 * a minute get at most half of its seats, so that no past, however bad, hides the present. */
static prof_seat *prof_least_worthy(prof_slow_log *log, const prof_podium *holder,
                                    prof_seat *newcomer)
{
    const uint64_t now_ns = newcomer->ended_ns, minute_ago = prof_sub_or_zero(now_ns, PROF_MINUTE);
    prof_seat *rivals[PROF_SEATS + 1];
    size_t count = 0, old = 0;
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        if (seat->holder == holder) {
            rivals[count++] = seat;
            old += seat->ended_ns < minute_ago;
        }
    }
    const size_t seated = count;
    const bool old_must_go = old > (seated + 1) / 2;
    if (newcomer->holder == holder)
        rivals[count++] = newcomer;

    prof_seat *least = NULL;
    uint64_t least_worth = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (old_must_go && rivals[i]->ended_ns >= minute_ago)
            continue;
        const uint64_t worth = prof_seat_worth(rivals[i], rivals, count, now_ns);
        if (worth < least_worth) {
            least = i < seated ? rivals[i] : NULL;
            least_worth = worth;
        }
    }
    return least;
}

/* Seats a call if it is worth more than one that is seated. */
PROF_NOINLINE static prof_seat *prof_win_seat(prof_slow_log *log, prof_podium *podium,
                                              uint64_t ticks, uint64_t ended_ns)
{
    prof_seat newcomer = {podium, ticks, ended_ns, NULL};
    prof_seat *seat = podium->seats_held < PROF_SEATS_A_PATH ? prof_free_seat(log) : NULL;
    if (!seat) {
        seat = prof_seat_of_richest(log, &newcomer);
        if (seat && seat->holder->seats_held > 1)
            seat = prof_least_worthy(log, seat->holder, &newcomer);
        else if (seat && prof_faded_ticks(seat, ended_ns) >= ticks)
            seat = NULL;
        if (!seat)
            return NULL;
        prof_seat_vacate(log, seat);
    }
    seat->holder = podium;
    podium->seats_held++;
    return seat;
}

/* src/record/slow_log.h */
/* The slow log: which calls may have their story kept, and writing it from the recent calls.
 *
 * A story is of an outermost call. But a section that never ends, or that holds many pieces of
 * work, is a loop, and then the calls directly inside it count as outermost too. */

enum {
    PROF_LOOP_NESTING = 8, /* loops inside loops */
    PROF_LOOP_REPEATS = 8  /* calls of a child that show a section's first call to be a loop */
};

/* A call that has just ended. */
typedef struct prof_ended_call {
    prof_tally *tally;
    const prof_frame *frame; /* NULL for a span */
    uint64_t start_ticks, ticks, ended_ns;
    const void *note; /* whole words */
    uint32_t note_len;
} prof_ended_call;

/* The duration that the longest PROF_KEPT_CALLS of the latest `count` calls reach. A parent lasts
 * as long as its children, so those calls still form a tree. */
PROF_NOINLINE static uint64_t prof_cutoff_ticks(const prof_shard *shard, uint64_t count)
{
    uint64_t longest[PROF_KEPT_CALLS + 1] = {0};
    for (uint64_t back = 1; back <= count; back++) {
        const uint64_t ticks = prof_recent_at(shard, back)->ticks;
        size_t at = PROF_KEPT_CALLS;
        for (; at > 0 && longest[at - 1] < ticks; at--)
            longest[at] = longest[at - 1];
        longest[at] = ticks;
    }
    return longest[PROF_KEPT_CALLS - 1];
}

/* Copies the longest of the latest `inside` calls, and returns how many. */
PROF_INLINE uint32_t prof_story_keep_calls(prof_story *story, const prof_shard *shard,
                                           uint64_t inside)
{
    const uint64_t count = prof_min(inside, PROF_RECENT_CALLS);
    const uint64_t cutoff = count > PROF_KEPT_CALLS ? prof_cutoff_ticks(shard, count) : 0;
    uint32_t kept = 0, ties = PROF_KEPT_CALLS;
    for (uint64_t back = 1; count > PROF_KEPT_CALLS && back <= count; back++)
        ties -= prof_recent_at(shard, back)->ticks > cutoff;
    for (uint64_t back = 1; back <= count; back++) {
        const prof_recent_call *call = prof_recent_at(shard, back);
        if (call->ticks < cutoff || (call->ticks == cutoff && !ties))
            continue;
        ties -= call->ticks == cutoff;
        prof_store_words(&story->calls[kept++], call, sizeof *call);
    }
    return kept;
}

PROF_INLINE void prof_story_write(prof_story *story, const prof_shard *shard,
                                  const prof_ended_call *call)
{
    const prof_frame *frame = call->frame;
    const uint64_t inside = frame ? prof_calls_inside(shard, frame) : 0;
    const uint64_t version = story->version | 1; /* odd already if a writer died in it */
    PROF_STORE(story->version, version);
    PROF_STORE(story->head.tally, call->tally);
    PROF_STORE(story->head.start_ticks, call->start_ticks);
    PROF_STORE(story->head.ticks, call->ticks);
    PROF_STORE(story->head.self_ticks, frame ? frame->self_ticks : 0);
    PROF_STORE(story->head.off_cpu_ns, frame ? frame->extra.off_cpu.total_ns : 0);
    PROF_STORE(story->head.ended_ns, call->ended_ns);
    PROF_STORE(story->head.calls_inside, inside);
    PROF_STORE(story->head.calls_kept, prof_story_keep_calls(story, shard, inside));
    PROF_STORE(story->head.note_len, call->note_len);
    prof_store_words(story->note, call->note, call->note_len);
    if (story->identity_number != shard->identity_number) {
        prof_store_words(&story->head.who, &shard->who, sizeof shard->who);
        story->identity_number = shard->identity_number;
    }
    PROF_STORE(story->version, version + 1);
}

PROF_NOINLINE static bool prof_slow_log_prepare(prof_shard *shard, prof_tally *tally)
{
    if (!shard->slow_log)
        PROF_STORE(shard->slow_log, PROF_NEW(prof_slow_log, PROF_FOR_SLOW_LOGS));
    prof_podium *podium = shard->slow_log ? PROF_NEW(prof_podium, PROF_FOR_SLOW_LOGS) : NULL;
    if (podium)
        podium->seat_price = tally->path->parent >= PROF_FIRST_PATH ? 4 : 1;
    tally->podium = podium;
    return podium != NULL;
}

PROF_INLINE size_t prof_lowest_place(const prof_podium *podium)
{
    size_t lowest = 0;
    for (size_t place = 1; place < PROF_PODIUM_PLACES; place++)
        lowest = podium->ticks[place] < podium->ticks[lowest] ? place : lowest;
    return lowest;
}

/* Keeps the call if it is slow enough. Returns what the next one of its path has to beat. */
PROF_INLINE uint64_t prof_slow_log_offer(prof_shard *shard, const prof_ended_call *call)
{
    if (!call->tally->podium && !prof_slow_log_prepare(shard, call->tally))
        return UINT64_MAX;
    prof_podium *podium = call->tally->podium;
    const size_t place = prof_lowest_place(podium);
    if (call->ticks <= podium->ticks[place])
        return podium->ticks[place];

    prof_seat *seats = shard->slow_log->seats;
    prof_seat *seat = podium->seats[place]
                          ? &seats[podium->seats[place] - 1]
                          : prof_win_seat(shard->slow_log, podium, call->ticks, call->ended_ns);
    podium->ticks[place] = call->ticks;
    if (seat) {
        podium->seats[place] = (uint8_t)(seat - seats + 1);
        seat->ticks = call->ticks;
        seat->ended_ns = call->ended_ns;
        prof_story_write(seat->story, shard, call);
    } else {
        prof_podium_unseat(podium, place);
    }
    return podium->ticks[prof_lowest_place(podium)];
}

static void prof_podium_clear(prof_podium *podium)
{
    if (podium) {
        memset(podium->ticks, 0, sizeof podium->ticks);
        memset(podium->seats, 0, sizeof podium->seats);
    }
}

/* Starts a new second for the tally's podium if the last one is over. */
PROF_INLINE void prof_slow_log_renew(prof_tally *tally, uint64_t now)
{
    if (PROF_UNLIKELY(tally->second_ends - now - 1 >= prof_clock.hz)) {
        tally->second_ends = now + prof_clock.hz;
        prof_podium_clear(tally->podium);
    }
}

PROF_INLINE bool prof_interests_slow_log(const prof_tally *tally, uint64_t ticks, uint64_t now)
{
    return ticks > tally->to_beat_ticks || now >= tally->second_ends;
}

PROF_INLINE bool prof_has_never_ended(const prof_tally *tally)
{
    return !tally->ended && !tally->nesting;
}

PROF_INLINE bool prof_holds_many_calls(const prof_shard *shard, const prof_frame *frame)
{
    return !(frame->key & PROF_UNTIMED) && prof_calls_inside(shard, frame) > PROF_RECENT_CALLS;
}

PROF_INLINE bool prof_is_loop(const prof_shard *shard, const prof_frame *frame)
{
    return prof_tally_of(frame)->is_loop || prof_has_never_ended(prof_tally_of(frame)) ||
           prof_holds_many_calls(shard, frame);
}

PROF_INLINE bool prof_is_outermost(const prof_shard *shard, const prof_frame *frame)
{
    if (frame->depth > PROF_LOOP_NESTING)
        return false;
    while ((--frame)->depth)
        if (!prof_is_loop(shard, frame))
            return false;
    return true;
}

/* A section's first call might never have ended, so calls inside it were kept. Now that it has,
 * they are withdrawn, unless they repeated as the work of a loop does. */
PROF_NOINLINE static void prof_slow_log_withdraw_inside(prof_slow_log *log, const prof_frame *frame)
{
    for (prof_seat *seat = log->seats; seat < log->seats + PROF_SEATS; seat++) {
        const prof_tally *tally = seat->holder ? seat->story->head.tally : NULL;
        if (!tally || tally->path->parent != prof_tally_of(frame)->path->number)
            continue;
        if (tally->ended >= PROF_LOOP_REPEATS)
            continue;
        PROF_STORE(seat->story->head.tally, (const prof_tally *)NULL);
        prof_seat_vacate(log, seat);
    }
}

/* A note belongs to the frame that it was made in and to those around it; but of the many notes in
 * a loop, the last tells nothing of the whole. */
PROF_INLINE bool prof_note_is_of(const prof_shard *shard, const prof_frame *frame)
{
    if (shard->note.depth < frame->depth || shard->note.frame_start_ticks < frame->start_ticks)
        return false;
    return shard->note.depth == frame->depth || !prof_tally_of(frame)->is_loop ||
           shard->note.previous_start_ticks < frame->start_ticks;
}

/* Looks at a section's call before it is counted. Returns what the next has to beat for a look. */
PROF_INLINE uint64_t prof_slow_log_review(prof_shard *shard, const prof_frame *frame,
                                          uint64_t ticks)
{
    const bool first = prof_has_never_ended(prof_tally_of(frame));
    prof_tally_of(frame)->is_loop |= prof_holds_many_calls(shard, frame);
    if (first && !prof_tally_of(frame)->is_loop && shard->slow_log &&
        prof_calls_inside(shard, frame))
        prof_slow_log_withdraw_inside(shard->slow_log, frame);

    prof_slow_log_renew(prof_tally_of(frame), shard->last_ticks);
    if (!prof_is_outermost(shard, frame))
        return prof_max(prof_tally_of(frame)->max_ticks, ticks);
    if (first && frame->depth > 1 && prof_ticks_to_ns(ticks) < PROF_MILLISECOND)
        return 0; /* spares the memory of stories that would mostly be withdrawn */

    const bool noted = prof_note_is_of(shard, frame);
    const prof_ended_call call = {prof_tally_of(frame),
                                  frame,
                                  frame->start_ticks,
                                  ticks,
                                  prof_anchor_ns_at(&shard->anchor, shard->last_ticks),
                                  shard->note.text,
                                  noted ? shard->note.len : 0};
    return prof_slow_log_offer(shard, &call);
}

/* src/record/timeline.h */
/* A thread's timeline: the gap between two probes is charged to the innermost open frame. Now and
 * then a probe also checks the counter against the kernel's clock, and if asked, reads the thread's
 * CPU time. A long jump of the counter makes a check due, so it never reaches a section. */

/* When a check is due, and how long it may be put off. */
#define PROF_CHECK_EVERY_NS PROF_MILLISECOND
#define PROF_CHECK_AT_LATEST_NS (10 * PROF_MILLISECOND)

/* The CPU clock is a system call, of up to 1.5 us in a guest. A wait longer than the spacing ends
 * at a probe that reads it, so reads are close while a thread has waited lately, and sparse
 * otherwise. */
#define PROF_CPU_READ_EVERY_NS (50 * PROF_MICROSECOND)
#define PROF_BUSY_CPU_READ_EVERY_NS (250 * PROF_MICROSECOND)
#define PROF_LEAST_WAIT_NS (5 * PROF_MICROSECOND)

PROF_INLINE bool prof_time_is_routine(const prof_shard *shard, uint64_t now)
{
    return PROF_LIKELY(now >= shard->last_ticks) && PROF_LIKELY(now < shard->check_at);
}

/* The usual path makes the same test in two steps, one for each half of a reading, which is quicker
 * than joining them. A step that fails sets `now` to the reading, as does passing both. */
PROF_INLINE bool prof_high_is_routine(const prof_shard *shard, prof_reading reading, uint64_t *now)
{
    if (PROF_LIKELY((uint32_t)reading.high == prof_high_half(&shard->check_at)))
        return true;
    *now = prof_ticks_of(reading);
    return false;
}

PROF_INLINE bool prof_low_is_routine(const prof_shard *shard, prof_reading reading, uint64_t *now,
                                     uint64_t *gap)
{
    *gap = (uint32_t)(reading.low - shard->last_ticks);
    PROF_PIN(*gap);
    *now = shard->last_ticks + *gap; /* past `check_at` if the counter went back */
    if (PROF_LIKELY(*now < shard->check_at))
        return true;
    *now = PROF_PEEK(shard->check_at) >> 32 << 32 | (uint32_t)*now;
    return false;
}

/* Forgets the past, so that the time until the next probe is charged to nothing. */
static void prof_timeline_restart(prof_shard *shard)
{
    shard->last_ticks = shard->check_at = shard->check_by = 0;
}

/* Moves the thread's past along with a counter that stepped. */
static void prof_timeline_shift(prof_shard *shard, uint64_t ticks)
{
    for (prof_frame *frame = shard->top; frame->depth; frame--)
        PROF_ADD(frame->start_ticks, ticks);
    for (size_t i = 0; i < PROF_RECENT_CALLS; i++)
        shard->recent[i].end_ticks += ticks;
    shard->note.frame_start_ticks += ticks;
    shard->note.previous_start_ticks += ticks;
    shard->last_ticks += ticks;
    shard->cpu_read_ticks += ticks;
}

static prof_section prof_innermost_section(const prof_shard *shard)
{
    return shard->top->depth ? prof_frame_section(shard->top) : (prof_section)PROF_OUTSIDE;
}

static void prof_check_counter(prof_shard *shard, uint64_t now)
{
    const prof_anchor before = shard->anchor;
    shard->anchor = prof_anchor_now(1);
    if (!shard->last_ticks)
        return;
    const uint64_t gap = now - shard->last_ticks;
    const int64_t slip = prof_clock_slip(&before, &shard->anchor);
    shard->saw_slip |= slip != 0;
    if (now < shard->last_ticks) {
        prof_count_fault(prof_innermost_section(shard), PROF_BACKWARDS);
        if (shard->top->depth)
            prof_frame_flag(shard->top, PROF_SPOILED);
        /* The kernel's clock may tell how long the gap really was. If not, call it nothing. */
        prof_timeline_shift(shard, slip < (int64_t)gap ? (uint64_t)slip : gap);
    } else if (slip) {
        prof_count_fault(prof_innermost_section(shard), PROF_CLOCK_JUMPED);
        /* It is taken out only if this gap is where it most likely came. */
        const uint64_t stands_out =
            prof_min((now - before.ticks) / 2, prof_ns_to_ticks(PROF_CHECK_EVERY_NS));
        if (slip <= (int64_t)gap && gap >= stands_out)
            prof_timeline_shift(shard, (uint64_t)slip);
    }
}

/* Charges the time spent off the CPU since the last reading to the gap that ends now. */
static void prof_check_cpu_time(prof_shard *shard, uint64_t now)
{
    const int saved_errno = errno;
    const uint64_t cpu_ns = prof_kernel_ns(CLOCK_THREAD_CPUTIME_ID);
    errno = saved_errno;

    const uint64_t missing =
        prof_sub_or_zero(prof_ticks_to_ns(now - shard->cpu_read_ticks), cpu_ns - shard->cpu_ns);
    const uint64_t waited = prof_min(missing, prof_ticks_to_ns(now - shard->last_ticks));
    if (missing >= PROF_LEAST_WAIT_NS)
        shard->waited_at_ns = shard->anchor.ns;
    if (shard->last_ticks && cpu_ns && waited && shard->top->depth) {
        prof_frame_flag(shard->top, PROF_SPECIAL);
        shard->top->extra.off_cpu.total_ns += waited;
        shard->top->extra.off_cpu.self_ns += waited;
    }
    shard->cpu_ns = cpu_ns;
    shard->cpu_read_ticks = now;
}

/* Remembers where the longest stretch outside all sections began, for the report to point at. */
static void prof_remember_longest_gap(prof_shard *shard, uint64_t gap)
{
    const prof_tally *latest = prof_recent_at(shard, 1)->tally;
    if (shard->top->depth || !latest || gap <= shard->longest_gap_ticks)
        return;
    shard->longest_gap_ticks = gap;
    PROF_STORE(shard->longest_gap_after, latest->path->section);
}

static uint64_t prof_check_spacing_ns(const prof_shard *shard)
{
    if (!prof_settings.cpu_time)
        return PROF_CHECK_EVERY_NS;
    return shard->anchor.ns - shard->waited_at_ns < PROF_CHECK_EVERY_NS
               ? PROF_CPU_READ_EVERY_NS
               : PROF_BUSY_CPU_READ_EVERY_NS;
}

PROF_INLINE void prof_check_next_at(prof_shard *shard, uint64_t now, uint64_t ticks)
{
    shard->check_at = prof_min(now + ticks, now | UINT32_MAX);
}

PROF_NOINLINE static void prof_timeline_check(prof_shard *shard, uint64_t now)
{
    prof_check_counter(shard, now);
    if (prof_settings.cpu_time)
        prof_check_cpu_time(shard, now);
    if (!shard->last_ticks)
        shard->last_ticks = now;
    prof_remember_longest_gap(shard, now - shard->last_ticks);

    /* On a coarse counter a probe costs a fraction of a tick; dithering gets the mean right. */
    shard->start_cost_ticks = (prof_costs.outside_q8 + prof_random_below(shard, 256)) / 256;
    prof_check_next_at(shard, now, prof_ns_to_ticks(prof_check_spacing_ns(shard)));
    const bool may_put_off = !prof_settings.cpu_time && !shard->saw_slip;
    shard->check_by = may_put_off ? now + prof_ns_to_ticks(PROF_CHECK_AT_LATEST_NS) : 0;
}

/* With cold caches a check takes 0.4 us, so one that is due may wait: unless this gap could hold a
 * long jump, which only a check made now can lay to it. */
PROF_INLINE bool prof_put_off_check(prof_shard *shard, uint64_t now)
{
    const uint64_t spacing = prof_ns_to_ticks(PROF_CHECK_EVERY_NS);
    if (now - shard->last_ticks >= spacing || now >= shard->check_by)
        return false;
    prof_check_next_at(shard, now, spacing);
    return true;
}

/* Brings the timeline up to `now`. Returns whether that took a check, and so real time. */
PROF_INLINE bool prof_timeline_advance(prof_shard *shard, uint64_t now)
{
    const bool checks = !prof_time_is_routine(shard, now) && !prof_put_off_check(shard, now);
    if (checks)
        prof_timeline_check(shard, now);
    PROF_ADD(shard->top->self_ticks, now - shard->last_ticks);
    shard->last_ticks = now;
    return checks;
}

/* Charges the time since the latest probe to the profiler, after it did something costly. */
static void prof_timeline_own_up(prof_shard *shard)
{
    const uint64_t now = prof_ticks();
    if (!prof_time_is_routine(shard, now))
        return; /* preempted, or the counter stepped: the next probe will look into it */
    PROF_ADD(shard->probe_ticks, now - shard->last_ticks);
    shard->last_ticks = now;
}

/* src/record/stack.h */
/* The stack of open sections: opening and closing frames, with recursion, missed stops and limits.
 * Everything happens at the shard's `last_ticks`; the caller has advanced the timeline.
 *
 * A section that is already open does not extend the path: the call is folded onto the tally of
 * the outer one, so recursion of any shape needs no more tallies than its first round. */

PROF_INLINE void prof_frame_fill(prof_frame *frame, uint64_t key, prof_tally *tally,
                                 prof_caller caller)
{
    PROF_STORE_ALONE(frame->tally, (uintptr_t)tally);
    PROF_STORE_ALONE(frame->caller.address, caller.address);
    PROF_STORE_ALONE(frame->caller.stack, caller.stack);
    PROF_STORE_ALONE(frame->self_ticks, 0);
    PROF_STORE(frame->key, key);
}

/* For a timed call: the recent calls from here on are inside it. */
PROF_INLINE void prof_frame_gather(const prof_shard *shard, prof_frame *frame)
{
    PROF_STORE_ALONE(frame->recent_from, shard->recent_bytes);
}

/* Shows a frame to readers. */
PROF_INLINE void prof_push(prof_shard *shard, prof_frame *frame)
{
    PROF_STORE(shard->top, frame);
}

/* The entry at a byte offset. Pinned at each use, the sum becomes part of that instruction. */
PROF_INLINE prof_recent_call *prof_recent_entry(prof_shard *shard, size_t *offset)
{
    PROF_PIN(*offset);
    return (prof_recent_call *)(void *)((char *)shard + (offsetof(prof_shard, recent) + *offset));
}

PROF_INLINE void prof_remember_call(prof_shard *shard, prof_recent_call call)
{
    size_t offset = shard->recent_bytes % sizeof shard->recent;
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->tally, call.tally);
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->end_ticks, call.end_ticks);
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->ticks, call.ticks);
    PROF_STORE_ALONE(prof_recent_entry(shard, &offset)->depth_and_wait, call.depth_and_wait);
    PROF_ADD(shard->recent_bytes, sizeof call);

    /* In a busy host, the ring has left the caches by the time that it comes round. */
    __builtin_prefetch((const char *)prof_recent_entry(shard, &offset) + PROF_CACHE_LINE);
}

/* Pops a frame and hands its wait to its parent, and `nested_ns` to the next of its section. */
PROF_INLINE void prof_pop(prof_shard *shard, uint64_t nested_ns)
{
    prof_frame *frame = shard->top;
    if (frame->key & PROF_SPECIAL) {
        if (frame->extra.outer_depth) {
            prof_frame *outer = prof_frame_at(shard, frame->extra.outer_depth);
            prof_frame_flag(outer, PROF_SPECIAL);
            outer->extra.nested_ns += nested_ns;
        }
        if (frame->extra.off_cpu.total_ns && frame->depth > 1) {
            prof_frame_flag(frame - 1, PROF_SPECIAL);
            frame[-1].extra.off_cpu.total_ns += frame->extra.off_cpu.total_ns;
        }
        memset(&frame->extra, 0, sizeof frame->extra);
    }
    PROF_STORE(shard->top, frame - 1);
}

/* Pops a frame that gives no duration. Its own time becomes its parent's. */
static void prof_dissolve(prof_shard *shard)
{
    prof_frame *frame = shard->top;
    PROF_ADD(frame[-1].self_ticks, frame->self_ticks);
    if (frame->depth > 1)
        frame[-1].extra.off_cpu.self_ns += frame->extra.off_cpu.self_ns;
    prof_pop(shard, frame->extra.nested_ns);
}

static void prof_abandon_above(prof_shard *shard, uint32_t depth)
{
    shard->too_deep = 0;
    while (shard->top->depth > depth) {
        prof_count_fault(prof_frame_section(shard->top), PROF_ABANDONED);
        prof_dissolve(shard);
    }
}

/* Calls with the same section inside are counted apart, so that the section's total can leave the
 * inner time out and still be a sum of counters that only grow. */
PROF_INLINE prof_tally *prof_tally_for_call(const prof_shard *shard, const prof_frame *frame)
{
    prof_tally *tally = prof_tally_of(frame);
    if (!frame->extra.nested_ns)
        return tally;
    if (!tally->nesting)
        tally->nesting = prof_tally_make(tally->path, shard->number, PROF_NESTING);
    if (!tally->nesting)
        prof_count_fault(prof_frame_section(frame), PROF_DROPPED_PATH);
    return tally->nesting;
}

/* Ends the innermost frame as a stop does. */
PROF_INLINE void prof_close(prof_shard *shard)
{
    prof_frame *frame = shard->top;
    prof_tally *own = prof_tally_of(frame);
    const bool timed = !(frame->key & (PROF_UNTIMED | PROF_SPOILED | PROF_GHOST));
    prof_tally *tally = timed ? prof_tally_for_call(shard, frame) : NULL;
    if (!tally) {
        if (frame->key & PROF_UNTIMED)
            PROF_ADD(own->untimed, 1);
        else if (!timed && !(frame->key & PROF_GHOST))
            PROF_ADD(own->spoiled, 1);
        prof_dissolve(shard);
        return;
    }

    const uint64_t ticks = shard->last_ticks - frame->start_ticks;
    const uint64_t ns = prof_ticks_to_ns(ticks);
    const uint64_t outermost_ns = prof_sub_or_zero(ns, frame->extra.nested_ns);
    if (!frame->extra.outer_depth && prof_interests_slow_log(own, ticks, shard->last_ticks)) {
        own->to_beat_ticks = prof_slow_log_review(shard, frame, ticks);
        own->routine_until = 0; /* the bar may have come down */
    }
    const uint64_t guessed_ns =
        frame->key & PROF_SAMPLE ? prof_extrapolate(frame, outermost_ns) : 0;
    if (frame->extra.off_cpu.total_ns) {
        const uint64_t weight = 1 + (prof_not_negative(guessed_ns) + ns / 2) / prof_max(ns, 1);
        /* An inner call's wait is in the outer call's too. */
        if (!frame->extra.outer_depth)
            PROF_ADD(own->off_cpu.total_ns, weight * frame->extra.off_cpu.total_ns);
        PROF_ADD(own->off_cpu.self_ns, weight * frame->extra.off_cpu.self_ns);
    }
    if (tally != own)
        PROF_ADD(tally->outermost_ns, outermost_ns);
    prof_tally_add(tally, ticks);
    PROF_ADD(tally->self_ticks, frame->self_ticks);
    const prof_recent_call call = {own, shard->last_ticks, ticks,
                                   frame->extra.off_cpu.total_ns << 16 | frame->depth};
    prof_remember_call(shard, call);
    prof_pop(shard, ns);
}

PROF_INLINE uint64_t prof_section_bit(prof_section section)
{
    return UINT64_C(1) << section % 64;
}

PROF_INLINE uint64_t prof_open_sections(const prof_frame *frame)
{
    return frame->tally & PROF_TANGLED ? frame->extra.open_sections
                                       : prof_tally_of(frame)->path_sections;
}

/* The innermost open frame of a section, or NULL. */
PROF_INLINE prof_frame *prof_find_open(const prof_shard *shard, prof_section section)
{
    for (prof_frame *frame = shard->top; prof_open_sections(frame) & prof_section_bit(section);
         frame--)
        if (prof_frame_section(frame) == section)
            return frame;
    return NULL;
}

/* Recursion starts a section again with a deeper stack, or from another place. A start from the
 * same place and no deeper means that the stop was missed. Returns the outermost such frame. */
PROF_INLINE prof_frame *prof_find_missed_stop(const prof_shard *shard, prof_frame *frame,
                                              prof_caller caller)
{
    prof_frame *missed = NULL;
    while (frame && frame->caller.stack <= caller.stack) {
        if (frame->caller.address == caller.address)
            missed = frame;
        frame = frame->extra.outer_depth ? prof_frame_at(shard, frame->extra.outer_depth) : NULL;
    }
    return missed;
}

static void prof_frames_number(prof_frame *frames, uint32_t from, uint32_t to)
{
    for (uint32_t depth = from; depth < to; depth++)
        frames[depth].depth = depth;
}

PROF_NOINLINE static bool prof_frames_grow(prof_shard *shard)
{
    const uint32_t count = shard->last_frame->depth + 1;
    prof_frame *frames =
        count > PROF_DEPTH
            ? NULL
            : (prof_frame *)prof_arena_alloc(2 * sizeof *frames * count, PROF_FOR_COUNTS);
    if (!frames)
        return false;
    memcpy(frames, prof_frame_at(shard, 0), sizeof *frames * count);
    prof_frames_number(frames, count, 2 * count);
    PROF_STORE(shard->top, &frames[shard->top->depth]);
    PROF_STORE(shard->last_frame, &frames[2 * count - 1]);
    return true;
}

PROF_NOINLINE static prof_tally *prof_new_child(prof_shard *shard, prof_section section)
{
    const prof_tally *parent = prof_tally_of(shard->top);
    const uint64_t path_sections = parent->path_sections | prof_section_bit(section);
    shard->longest_path = prof_max(shard->longest_path, shard->top->depth + 1);
    prof_tally *tally = prof_index_new_tally(
        shard, (uintptr_t)parent, parent->path ? parent->path->number : (uint32_t)PROF_TOP_LEVEL,
        section, path_sections);
    prof_timeline_own_up(shard);
    return tally;
}

/* A start's usual path does not test for room: it opens only known paths, and each had room when it
 * was new. But recursion makes the stack deeper than its path, so it must find that room again. */
PROF_INLINE bool prof_room_for_known_paths(prof_shard *shard)
{
    while ((uint64_t)(shard->last_frame - shard->top) <= shard->longest_path)
        if (!prof_frames_grow(shard))
            return false;
    return true;
}

/* Opens a frame as a start does. Returns it, or NULL if the stack is too deep. */
PROF_INLINE prof_frame *prof_open(prof_shard *shard, prof_section section, prof_caller caller)
{
    prof_frame *outer = prof_find_open(shard, section);
    const prof_frame *missed = prof_find_missed_stop(shard, outer, caller);
    if (missed) {
        prof_abandon_above(shard, missed->depth - 1);
        outer = prof_find_open(shard, section);
    }
    const uint32_t outer_depth = outer ? outer->depth : 0;
    if (shard->top == shard->last_frame && (shard->too_deep || !prof_frames_grow(shard))) {
        prof_count_fault(section,
                         shard->top->depth == PROF_DEPTH ? PROF_DROPPED_DEPTH : PROF_DROPPED_PATH);
        prof_frame_flag(shard->top, PROF_SPECIAL);
        shard->too_deep++;
        return NULL;
    }

    const bool cramped = outer && !prof_room_for_known_paths(shard);
    prof_frame *parent = shard->top;
    prof_tally *tally = NULL;
    if (outer)
        tally = outer->key & PROF_GHOST ? NULL : prof_tally_of(outer);
    else if ((tally = prof_find_tally(shard, (uintptr_t)prof_tally_of(parent), section)) == NULL)
        tally = prof_new_child(shard, section);
    if (!tally)
        prof_count_fault(section, PROF_DROPPED_PATH);

    const bool tangled = !tally || cramped || parent->tally & PROF_TANGLED ||
                         (outer && tally != prof_tally_of(parent));
    const uint64_t flags = (tally ? 0 : PROF_GHOST) | (outer || tangled ? PROF_SPECIAL : 0);
    prof_frame *frame = parent + 1;
    prof_frame_fill(frame, section | flags, tally ? tally : prof_tally_of(parent), caller);
    prof_frame_gather(shard, frame);
    PROF_STORE(frame->start_ticks, shard->last_ticks);
    frame->tally |= tangled ? PROF_TANGLED : 0;
    prof_push(shard, frame);
    frame->extra.outer_depth = outer_depth;
    if (tangled)
        frame->extra.open_sections = prof_open_sections(parent) | prof_section_bit(section);
    return frame;
}

/* Makes a section the innermost, ready to close. False if a stop of it has nothing to close. */
PROF_INLINE bool prof_unwind_to_section(prof_shard *shard, prof_section section, prof_caller caller)
{
    if (shard->too_deep && caller.stack <= shard->top->caller.stack) {
        shard->too_deep--;
        return false;
    }
    const prof_frame *frame = prof_find_open(shard, section);
    if (!frame) {
        if (!prof_pardon(&shard->pardons, section, caller))
            prof_count_fault(section, PROF_STRAY);
        return false;
    }
    if (frame != shard->top || shard->too_deep)
        prof_abandon_above(shard, frame->depth);
    return true;
}

/* Empties the stack and counts nothing. Sound even if a probe was cut short. */
static void prof_stack_reset(prof_shard *shard)
{
    prof_frame *top = shard->top;
    PROF_STORE(shard->top, top - top->depth);
    for (prof_frame *frame = shard->top; frame <= top; frame++)
        memset(&frame->extra, 0, sizeof frame->extra);
    shard->too_deep = 0;
    shard->note.depth = 0;
    prof_timeline_restart(shard);
}

/* src/record/owner.h */
/* How a thread comes to own a shard, and how it enters it.
 *
 * The gate is the switch: 0 while off, else odd, and new after each flip. A shard's `entry` equals
 * the gate only when a probe may go straight in. So one comparison rules out a thread's first
 * probe, a flip, a clock other than the ordered counter, and a signal handler that interrupted a
 * probe. */

enum {
    PROF_GATE_ON = 1,
    PROF_GATE_UNORDERED = 2,
    PROF_GATE_NO_COUNTER = 4,
    PROF_BUSY = 8, /* only in `entry` */
    PROF_GATE_FLIP_SHIFT = 4
};

struct prof_bequest;

/* Stand-ins for a shard, of which only `entry` is ever read. */
static const uint32_t prof_stand_ins[] = {0, PROF_BUSY, PROF_BUSY};
#define PROF_NO_SHARD (&prof_stand_ins[0])
#define PROF_CLAIMING (&prof_stand_ins[1])
#define PROF_FORKING (&prof_stand_ins[2])

static PROF_THREAD_LOCAL struct prof_thread_state {
    const uint32_t *entry; /* the first word of its shard */
    union prof_thread_errand {
        size_t claim_delay; /* with no shard: probes to refuse before looking for one again */
        struct prof_bequest *bequest; /* while PROF_FORKING */
    } errand;
} prof_thread = {PROF_NO_SHARD, {0}};

/* Kept here because getpid is a system call. */
static uint32_t prof_pid;

static uint32_t prof_gate_after(uint32_t flips)
{
    return flips << PROF_GATE_FLIP_SHIFT | (prof_clock.ordered ? 0 : PROF_GATE_UNORDERED) |
           (prof_clock.uses_counter ? 0 : PROF_GATE_NO_COUNTER) | PROF_GATE_ON;
}

PROF_INLINE prof_shard *prof_shard_at(const uint32_t *entry)
{
    return (prof_shard *)(uintptr_t)entry; /* NOLINT(performance-no-int-to-ptr) */
}

/* The calling thread's shard, or NULL. */
static prof_shard *prof_own_shard(void)
{
    const uint32_t *entry = prof_thread.entry;
    return (uintptr_t)entry - (uintptr_t)prof_stand_ins < sizeof prof_stand_ins
               ? NULL
               : prof_shard_at(entry);
}

PROF_INLINE bool prof_is_in_probe(void)
{
    return PROF_PEEK(*prof_thread.entry) & PROF_BUSY;
}

/* A signal handler before the mark has finished by then, and one after it sees it. */
PROF_INLINE void prof_mark_busy(prof_shard *shard)
{
    PROF_SET_32(shard->entry, PROF_BUSY);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* The usual way in. With unordered reads it takes a second comparison, so the probe needs no test
 * of its own for whether to fence. */
PROF_INLINE prof_shard *prof_try_enter(uint32_t gate, bool *ordered)
{
    const uint32_t *entry = prof_thread.entry;
    *ordered = true;
    if (PROF_UNLIKELY(PROF_OWN(*entry) != gate)) {
        if (PROF_PEEK(*entry) != (gate ^ PROF_GATE_UNORDERED))
            return NULL;
        *ordered = false;
    }
    if (!entry)
        __builtin_unreachable(); /* spares the caller a second test */
    prof_mark_busy(prof_shard_at(entry));
    return prof_shard_at(entry);
}

/* For entry points whose callers have not tested the switch. */
PROF_INLINE prof_shard *prof_try_enter_if_on(uint32_t gate, bool *ordered)
{
    return PROF_LIKELY(gate) ? prof_try_enter(gate, ordered) : NULL;
}

/* The release also publishes the shard's private words to the thread that may one day adopt it. */
PROF_INLINE void prof_leave(prof_shard *shard)
{
    PROF_CLEAR_32(shard->entry, PROF_BUSY);
}

/* Mends what a probe that was cut short can leave half done. */
static void prof_shard_repair(prof_shard *shard)
{
    for (size_t i = 0; i < PROF_SLOTS_FOR(prof_home_count(shard)); i++) {
        for (prof_tally *tally = shard->slots[i].tally; tally; tally = tally->nesting) {
            prof_tally_repair(tally);
            prof_podium_clear(tally->podium);
        }
    }
    shard->check_at = 0; /* `last_ticks` may not have caught up with it */

    /* The frames may have moved without `last_frame`, just as they doubled. */
    prof_frame *frames = prof_frame_at(shard, 0);
    if (shard->last_frame - shard->last_frame->depth != frames)
        shard->last_frame = frames + 2 * (size_t)shard->last_frame->depth + 1;
}

/* Whether a frame that its thread left open for good is a missed stop. */
PROF_INLINE bool prof_is_left_open(uint64_t key)
{
    return !(key & PROF_FORKED);
}

static void prof_shard_set_gate(prof_shard *shard, uint32_t gate)
{
    const uint32_t entry = prof_clock.uses_counter ? gate & ~(uint32_t)PROF_GATE_UNORDERED : 0;
    PROF_STORE(shard->entry, entry | PROF_BUSY);
    PROF_STORE(shard->gate, gate);
}

static void prof_shard_adopt(prof_shard *shard)
{
    if (PROF_LOAD(shard->entry) & PROF_BUSY)
        prof_shard_repair(shard);
    prof_mark_busy(shard);
    const bool current = shard->gate == PROF_LOAD(prof_shared->gate);
    for (const prof_frame *frame = shard->top; current && frame->depth; frame--)
        if (prof_is_left_open(frame->key))
            prof_count_fault(prof_frame_section(frame), PROF_ABANDONED);
    prof_stack_reset(shard);
}

static prof_shard *prof_shard_make(void)
{
    if (PROF_LOAD(prof_shared->shard_count) >= PROF_THREADS)
        return NULL;
    prof_shard *shard = PROF_NEW(prof_shard, PROF_FOR_COUNTS);
    if (!shard || (shard->number = PROF_FETCH_ADD(prof_shared->shard_count, 1)) >= PROF_THREADS)
        return NULL;
    shard->entry = PROF_BUSY;
    shard->slots = shard->first_slots;
    shard->home_mask = prof_home_mask_for(PROF_FIRST_HOMES);
    shard->top = shard->first_frames;
    shard->last_frame = &shard->first_frames[PROF_FIRST_FRAMES - 1];
    prof_frames_number(shard->first_frames, 0, PROF_FIRST_FRAMES);
    shard->top->key = PROF_SPECIAL; /* matches no stop */
    shard->top->tally = (uintptr_t)&shard->top_level;
    shard->random = prof_scatter(prof_ticks() + shard->number);
    prof_life_begin(&shard->life);
    PROF_STORE(prof_shared->shards[shard->number], shard);
    return shard;
}

static prof_shard *prof_shard_find(void)
{
    const size_t count = prof_min(PROF_LOAD(prof_shared->shard_count), PROF_THREADS);
    for (size_t i = 0; i < count; i++) {
        prof_shard *shard = PROF_LOAD(prof_shared->shards[i]);
        if (PROF_HOLDS(shard) && prof_life_take_over(&shard->life)) {
            prof_shard_adopt(shard);
            return shard;
        }
    }
    return prof_shard_make();
}

static void prof_shard_set_name(prof_shard *shard, const char *name)
{
    prof_identity who
        __attribute__((aligned(sizeof(prof_word)))) = {prof_pid, prof_thread_id(), ""};
    memcpy(who.name, name, strnlen(name, sizeof who.name - 1));
    prof_store_words(&shard->who, &who, sizeof who);
    shard->identity_number++;
}

/* Looking at every shard is slow, so a thread that found none waits this many probes. */
enum { PROF_CLAIM_DELAY = 4096 };

/* Gives the calling thread a shard, already entered; or NULL at a limit. */
PROF_NOINLINE static prof_shard *prof_claim(void)
{
    if (prof_thread.errand.claim_delay > 1) {
        prof_thread.errand.claim_delay--;
        return NULL;
    }
    const int saved_errno = errno;
    PROF_STORE(prof_thread.entry, PROF_CLAIMING);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    prof_shard *shard = prof_shard_find();
    if (shard) {
        prof_shard_set_name(shard, "");
        PROF_ADD(shard->owners, 1);
        prof_shard_set_gate(shard, prof_gate_after(0));
        prof_pardons_reset(&shard->pardons, prof_thread.errand.claim_delay != 0);
    }
    prof_thread.errand.claim_delay = shard ? 0 : PROF_CLAIM_DELAY;
    PROF_STORE(prof_thread.entry, shard ? &shard->entry : PROF_NO_SHARD);
    errno = saved_errno;
    return shard;
}

/* The way in that always works, if it can. NULL if the thread is inside a probe already, or can get
 * no shard: then a call of `section`, if there is one, is counted as dropped. */
PROF_INLINE prof_shard *prof_enter(prof_section section)
{
    if (prof_is_in_probe()) {
        prof_count_fault(section, PROF_DROPPED_IN_HANDLER);
        return NULL;
    }
    prof_shard *shard = prof_own_shard();
    if (!shard && (shard = prof_claim()) == NULL) {
        prof_count_fault(section, PROF_LOAD(prof_shared->shard_count) >= PROF_THREADS
                                      ? PROF_DROPPED_THREAD
                                      : PROF_DROPPED_PATH);
        return NULL;
    }
    prof_mark_busy(shard);
    const uint32_t gate = PROF_LOAD(prof_shared->gate);
    if (shard->gate != gate) {
        prof_stack_reset(shard);
        prof_pardons_reset(&shard->pardons, true);
    }
    prof_shard_set_gate(shard, gate);
    return shard;
}

/* src/record/fork.h */
/* fork: the child must not write its parent's shard, yet it inherits the open sections. The frames
 * are in shared memory and move on with the parent, so they are copied before the fork. */

/* The open frames follow it in memory. */
typedef struct __attribute__((aligned(PROF_CACHE_LINE))) prof_bequest {
    prof_shard *shard;
    size_t size;
    uint32_t gate, depth, too_deep;
} prof_bequest;

/* The thread lets go of its shard until the fork is over. A signal can reach the child before our
 * handler does; and on musl the child would inherit the robust mutex, and release it at its end. */
static void prof_before_fork(void)
{
    prof_shard *shard = prof_own_shard() ? prof_enter(0) : NULL;
    if (!shard)
        return;
    const uint32_t depth = shard->top->depth;
    const prof_bequest head = {shard, sizeof head + depth * sizeof(prof_frame), shard->gate, depth,
                               shard->too_deep};
    prof_bequest *bequest = (prof_bequest *)prof_map(head.size);
    if (!bequest) {
        prof_leave(shard);
        return;
    }
    *bequest = head;
    for (prof_frame *frame = shard->top; frame->depth; frame--)
        prof_frame_flag(frame, PROF_FORKED);
    memcpy((void *)(bequest + 1), prof_frame_at(shard, 0) + 1, depth * sizeof(prof_frame));
    prof_life_pause(&shard->life);
    prof_thread.errand.bequest = bequest;
    PROF_STORE(prof_thread.entry, PROF_FORKING);
}

static prof_bequest *prof_take_bequest(void)
{
    prof_bequest *bequest = prof_thread.entry == PROF_FORKING ? prof_thread.errand.bequest : NULL;
    prof_thread.errand.claim_delay = bequest ? 0 : prof_thread.errand.claim_delay;
    return bequest;
}

static void prof_after_fork_in_parent(void)
{
    prof_bequest *bequest = prof_take_bequest();
    if (!bequest)
        return;
    prof_life_resume(&bequest->shard->life);
    PROF_STORE(prof_thread.entry, &bequest->shard->entry);
    prof_leave(bequest->shard);
    munmap(bequest, bequest->size);
}

static void prof_inherit(prof_shard *shard, const prof_bequest *bequest)
{
    const prof_frame *frames = (const prof_frame *)(const void *)(bequest + 1);
    prof_timeline_advance(shard, prof_ticks());
    for (uint32_t i = 0; i < bequest->depth; i++) {
        prof_frame *frame = prof_open(shard, prof_frame_section(&frames[i]), frames[i].caller);
        if (frame)
            prof_frame_flag(frame, PROF_FORKED);
    }
    if (shard->top == shard->last_frame)
        shard->too_deep += bequest->too_deep;
}

static void prof_after_fork_in_child(void)
{
    prof_bequest *bequest = prof_take_bequest();
    prof_pid = (uint32_t)getpid();
    PROF_STORE(prof_thread.entry, PROF_NO_SHARD);
    prof_shard *shard = bequest && bequest->depth ? prof_enter(0) : NULL;
    if (shard) {
        if (shard->gate == bequest->gate)
            prof_inherit(shard, bequest);
        prof_leave(shard);
    }
    if (bequest)
        munmap(bequest, bequest->size);
}

/* src/record/rehearsal.h */
/* What probes cost on this machine, found by running them. */

enum { PROF_REHEARSALS = 11, PROF_REHEARSAL_CALLS = 48 };

static uint64_t prof_median(uint64_t *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const uint64_t value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
    return values[count / 2];
}

/* The time of one empty section that is timed once in `n`, in 256ths of a tick. */
static uint64_t prof_rehearse(prof_section section, int64_t n)
{
    const uint32_t gate = prof_gate_after(0);
    const uint64_t before = prof_ticks();
    const uint64_t start = prof_ticks(); /* the first read tells what the last costs */
    for (int call = 0; call < PROF_REHEARSAL_CALLS; call++) {
        if (n == 1)
            prof_probe_start(section, NULL, gate);
        else
            prof_probe_sampled(section, NULL, n, gate);
        prof_probe_stop(section, NULL, gate);
    }
    return prof_sub_or_zero(prof_ticks() - start, start - before) * 256 / PROF_REHEARSAL_CALLS;
}

/* The part of that which falls inside a timed call. */
static uint64_t prof_rehearse_inside(const prof_tally *tally, int64_t n)
{
    const uint64_t self_before = tally->self_ticks, ended_before = tally->ended;
    prof_rehearse(tally->path->section, n);
    return (tally->self_ticks - self_before) * 256 / prof_max(tally->ended - ended_before, 1);
}

/* Medians, as an interrupt can spoil a round. `shard` is the calling thread's, in a profile that
 * has only the two built-in names; any two will do. */
static void prof_costs_measure(prof_shard *shard)
{
    prof_rehearse(PROF_OTHER, 1);
    prof_rehearse(PROF_OUTSIDE, 2);
    const prof_tally *timed = prof_find_tally(shard, shard->top->tally, PROF_OTHER);
    prof_find_tally(shard, shard->top->tally, PROF_OUTSIDE)->skips_left = UINT64_MAX;

    uint64_t whole[PROF_REHEARSALS], inside[PROF_REHEARSALS];
    uint64_t sample[PROF_REHEARSALS], untimed[PROF_REHEARSALS];
    for (size_t round = 0; round < PROF_REHEARSALS; round++) {
        whole[round] = prof_rehearse(PROF_OTHER, 1);
        inside[round] = prof_rehearse_inside(timed, 1);
        sample[round] = prof_rehearse_inside(timed, 2);
        untimed[round] = prof_rehearse(PROF_OUTSIDE, 2);
    }
    prof_costs.inside_q8 = prof_median(inside, PROF_REHEARSALS);
    prof_costs.outside_q8 =
        prof_sub_or_zero(prof_median(whole, PROF_REHEARSALS), prof_costs.inside_q8);
    prof_costs.sample_q8 = prof_median(sample, PROF_REHEARSALS);
    prof_costs.untimed_q8 = prof_median(untimed, PROF_REHEARSALS);
}

/* src/record/load.h */
/* Loading: the settings, the clock, what probes cost, and the arena. It runs once, from a
 * constructor, or from the first call if that comes earlier still. */

/* Until then the gate is one that no shard has, so that a probe takes its slow path. */
static const uint32_t prof_gate_before_load = UINT32_MAX;
static const uint32_t prof_gate_shut = 0;

const uint32_t *prof_gate = &prof_gate_before_load;

static bool prof_profile_create(size_t size, bool enabled)
{
    if (!prof_arena_map(size))
        return false;
    prof_shared = PROF_NEW(prof_shared_state, PROF_FOR_COUNTS);
    prof_shared->gate = enabled ? prof_gate_after(0) : 0;
    prof_paths_made = &prof_shared->paths_made;
    prof_names_create();
    return true;
}

/* Runs the real probes on a profile that is then thrown away. */
static void prof_costs_load(void)
{
    prof_shard *shard = prof_profile_create((size_t)1 << 20, true) ? prof_enter(0) : NULL;
    if (!shard)
        return;
    prof_leave(shard);
    prof_costs_measure(shard);
    PROF_STORE(prof_thread.entry, PROF_NO_SHARD);
    prof_life_pause(&shard->life);
    munmap(prof_arena.base, prof_arena.size);
}

static void prof_load_once(void)
{
    prof_pid = (uint32_t)getpid();
    prof_settings_load();
    prof_clock_load(prof_settings.clock, prof_counter_verdict());
    prof_costs_load();
    const bool ready =
        prof_profile_create((size_t)prof_settings.memory_mb << 20, prof_settings.enabled);
    if (ready)
        pthread_atfork(prof_before_fork, prof_after_fork_in_parent, prof_after_fork_in_child);
    PROF_STORE(prof_gate, ready ? &prof_shared->gate : &prof_gate_shut);
}

/* Signals are held back, as a handler that called in would wait for its own thread. */
PROF_NOINLINE static void prof_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int saved_errno = errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_once(&once, prof_load_once);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
}

/* Whether there is a profile. There is none only if the arena could not be mapped. */
PROF_INLINE bool prof_ready(void)
{
    if (PROF_UNLIKELY(PROF_LOAD(prof_gate) == &prof_gate_before_load)) {
        if (prof_own_shard())
            return true; /* the rehearsal */
        prof_load();
    }
    return PROF_LOAD(prof_gate) != &prof_gate_shut;
}

PROF_INLINE bool prof_is_on(void)
{
    return prof_ready() && PROF_LOAD(prof_shared->gate);
}

/* Goes through an exported function: if two modules each hold the library and the dynamic linker
 * gives both the first one's symbols, the second copy stays dormant. */
__attribute__((constructor(101))) static void prof_at_load(void)
{
    prof_site other = {"(other)", 0};
    prof_site_resolve(&other);
}

/* src/record/probes.h */
/* The probes of sections. Each has a usual path, which assumes that:
 *
 *   - the thread owns a shard, is not inside a probe, and the switch has not flipped;
 *   - the path has been seen before, with no recursion;
 *   - the stop is of the innermost section;
 *   - the clock went forward, and is not due for a check;
 *   - the duration sets no record, and its predecessor's bucket is in use.
 *
 * It tests what a step needs before it takes it, and hands any other case on from where it stands:
 * to _slowly if it could not enter the shard, to _any once it has, and to _at once it has read the
 * counter. The counter is read first, so that the rest runs while the read completes; but the first
 * instruction to need the reading holds up all behind it, so other work comes before that. */

/* "hot" gathers them on one page, which matters to a host that calls them with cold caches. */
#define PROF_ENTRY_POINT PROF_NOINLINE __attribute__((hot, aligned(PROF_CACHE_LINE)))

PROF_INLINE prof_caller prof_caller_of(void *address, void *stack)
{
    const prof_caller caller = {(uintptr_t)address, (uintptr_t)stack};
    return caller;
}

#define PROF_CALLER prof_caller_of(__builtin_return_address(0), __builtin_dwarf_cfa())

PROF_PROBE PROF_NOINLINE prof_section prof_site_resolve(prof_site *site)
{
    const prof_section section = prof_ready() ? prof_literal_section(site->name) : 0;
    PROF_STORE(site->section, section);
    return section;
}

PROF_INLINE prof_section prof_section_of(prof_section section, prof_site *site)
{
    return site ? prof_site_section(site) : prof_valid_section(section);
}

/* Counts a start off the usual path, and returns its time. */
PROF_INLINE uint64_t prof_count_start(prof_shard *shard)
{
    PROF_ADD(shard->starts, 1);
    return prof_ticks();
}

/* The cost of a start comes off its parent's self time. */
PROF_INLINE void prof_advance_to_start(prof_shard *shard, uint64_t now)
{
    if (prof_timeline_advance(shard, now))
        prof_timeline_own_up(shard);
    PROF_ADD(shard->top->self_ticks, -shard->start_cost_ticks);
}

/* Starts a section in any case, on a shard that is entered, and leaves it. */
PROF_NOINLINE static void prof_start_at(prof_section section, uint64_t now, prof_shard *shard,
                                        prof_caller caller)
{
    prof_advance_to_start(shard, now);
    prof_open(shard, section, caller);
    prof_leave(shard);
}

/* The same for a path that is not in the index, and so perhaps a name that is new. */
PROF_NOINLINE static void prof_start_unknown(prof_section section, prof_site *site, uint64_t now,
                                             prof_shard *shard, prof_caller caller)
{
    prof_start_at(prof_section_of(section, site), now, shard, caller);
}

PROF_NOINLINE static void prof_start_slowly(prof_section section, prof_site *site,
                                            prof_caller caller)
{
    if (!prof_is_on())
        return;
    section = prof_section_of(section, site);
    prof_shard *shard = prof_enter(section);
    if (shard)
        prof_start_at(section, prof_count_start(shard), shard, caller);
}

/* Ends a start whose frame is filled in, when the clock may be due for a check. */
PROF_ENTRY_POINT static void prof_start_late(uint64_t now, prof_shard *shard)
{
    prof_advance_to_start(shard, now);
    PROF_STORE(shard->top[1].start_ticks, shard->last_ticks);
    prof_push(shard, shard->top + 1);
    prof_leave(shard);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_start(uint64_t section, prof_site *site, uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_start_slowly(section, site, PROF_CALLER);
        return;
    }
    PROF_ADD(shard->starts, 1);
    prof_frame *parent = shard->top;
    const prof_reading reading = prof_take_reading(ordered);
    prof_tally *tally = prof_find_tally(shard, parent->tally, section);
    uint64_t gap, now;
    if (PROF_UNLIKELY(!tally)) {
        prof_start_unknown(section, site, prof_ticks_of(reading), shard, PROF_CALLER);
        return;
    }
    __builtin_prefetch(tally);
    prof_frame_fill(parent + 1, section, tally, PROF_CALLER);
    prof_frame_gather(shard, parent + 1);
    if (!prof_high_is_routine(shard, reading, &now) ||
        !prof_low_is_routine(shard, reading, &now, &gap)) {
        prof_start_late(now, shard);
        return;
    }
    shard->last_ticks = now;
    PROF_STORE(parent[1].start_ticks, now);
    PROF_ADD(parent->self_ticks, gap - shard->start_cost_ticks);
    prof_push(shard, parent + 1);
    prof_leave(shard);
}

/* Ends a frame if the usual path can. Otherwise changes nothing. The caller pops it. After a frame
 * known to be `outermost`, no recent call is wanted, and the ring starts over in a warm line. */
PROF_INLINE bool prof_try_close(prof_shard *shard, const prof_frame *frame, bool outermost,
                                prof_reading reading, uint64_t *now)
{
    prof_tally *tally = prof_tally_at(frame->tally);
    const prof_graded pending = prof_pending_duration(tally);
    if (!prof_high_is_routine(shard, reading, now))
        return false;
    const prof_filing filing = prof_filing_of(tally, pending);
    uint64_t gap;
    if (!prof_low_is_routine(shard, reading, now, &gap) || !prof_filing_is_routine(filing))
        return false;
    const uint64_t ticks = *now - frame->start_ticks;
    uint64_t self_ticks = frame->self_ticks + gap;
    PROF_PIN(self_ticks);
    if (!prof_is_routine_call(tally, ticks, *now))
        return false;

    shard->last_ticks = *now;
    prof_tally_commit(tally, filing);
    prof_tally_hold(tally, ticks);
    PROF_ADD(tally->self_ticks, self_ticks);
    const prof_recent_call call = {tally, *now, ticks, frame->depth};
    if (outermost)
        shard->recent_bytes = 0;
    prof_remember_call(shard, call);
    return true;
}

/* Stops the innermost section in any case, on a shard that is entered, and leaves it. */
PROF_NOINLINE static void prof_stop_at(uint64_t now, prof_shard *shard)
{
    const bool checked = prof_timeline_advance(shard, now);
    prof_close(shard);
    if (checked)
        prof_timeline_own_up(shard);
    prof_leave(shard);
}

PROF_NOINLINE static void prof_stop_any(prof_section section, prof_site *site, prof_shard *shard,
                                        prof_caller caller)
{
    const bool innermost = section && section == prof_frame_section(shard->top) && !shard->too_deep;
    if (!innermost && !prof_unwind_to_section(shard, prof_section_of(section, site), caller)) {
        prof_leave(shard);
    } else if (shard->top->key & PROF_UNTIMED) {
        prof_close(shard);
        prof_leave(shard);
    } else {
        prof_stop_at(prof_ticks(), shard);
    }
}

PROF_NOINLINE static void prof_stop_slowly(prof_section section, prof_site *site,
                                           prof_caller caller)
{
    prof_shard *shard = prof_is_on() ? prof_enter(0) : NULL;
    if (shard)
        prof_stop_any(section, site, shard, caller);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_stop(uint64_t section, prof_site *site, uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_stop_slowly(section, site, PROF_CALLER);
        return;
    }
    prof_frame *frame = shard->top;
    if (PROF_LIKELY(frame->key == section)) {
        uint64_t now;
        if (PROF_UNLIKELY(!prof_try_close(shard, frame, false, prof_take_reading(ordered), &now))) {
            prof_stop_at(now, shard);
            return;
        }
    } else if (PROF_LIKELY(PROF_PEEK(frame->key) == (section | PROF_UNTIMED))) {
        PROF_ADD(prof_tally_of(frame)->untimed, 1);
        if (PROF_UNLIKELY(frame->self_ticks))
            PROF_ADD(frame[-1].self_ticks, frame->self_ticks);
    } else if (PROF_PEEK(frame->key) == (section | PROF_SAMPLE)) {
        prof_stop_at(prof_ticks_of(prof_take_reading(prof_clock.ordered)), shard);
        return;
    } else {
        prof_stop_any(section, site, shard, PROF_CALLER);
        return;
    }
    PROF_STORE(shard->top, frame - 1);
    prof_leave(shard);
}

/* The second half of a PROF_next. */
PROF_NOINLINE static void prof_next_open(prof_site *sites, prof_shard *shard, prof_caller caller)
{
    prof_open(shard, prof_site_section(&sites[1]), caller);
    prof_leave(shard);
}

PROF_NOINLINE static void prof_next_at(prof_site *sites, uint64_t now, prof_shard *shard,
                                       prof_caller caller)
{
    const bool checked = prof_timeline_advance(shard, now);
    if (prof_unwind_to_section(shard, prof_site_section(&sites[0]), caller))
        prof_close(shard);
    if (checked)
        prof_timeline_own_up(shard);
    prof_next_open(sites, shard, caller);
}

PROF_NOINLINE static void prof_next_slowly(prof_site *sites, prof_caller caller)
{
    prof_shard *shard = prof_is_on() ? prof_enter(prof_site_section(&sites[1])) : NULL;
    if (shard)
        prof_next_at(sites, prof_ticks(), shard, caller);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_next(prof_site *sites, uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_next_slowly(sites, PROF_CALLER);
        return;
    }
    const prof_reading reading = prof_take_reading(ordered);
    prof_frame *frame = shard->top;
    if (PROF_UNLIKELY(frame->key != PROF_PEEK(sites[0].section))) {
        prof_next_at(sites, prof_ticks_of(reading), shard, PROF_CALLER);
        return;
    }
    uint64_t now;
    if (PROF_UNLIKELY(!prof_try_close(shard, frame, false, reading, &now))) {
        prof_next_at(sites, now, shard, PROF_CALLER);
        return;
    }
    const prof_section to = PROF_PEEK(sites[1].section);
    prof_tally *tally = prof_find_tally(shard, frame[-1].tally, to);
    if (PROF_UNLIKELY(!tally)) {
        PROF_STORE(shard->top, frame - 1);
        prof_next_open(sites, shard, PROF_CALLER);
        return;
    }
    prof_frame_gather(shard, frame);
    PROF_STORE(frame->start_ticks, now); /* first, or a reader could give `to` the old age */
    prof_frame_fill(frame, to, tally, PROF_CALLER);
    prof_leave(shard);
}

/* Opens a sampled call on a path that is new or tangled. Recursive calls are all timed. */
PROF_NOINLINE static void prof_sample_unusual(prof_shard *shard, prof_section section, int64_t n,
                                              prof_caller caller)
{
    prof_frame *frame = prof_open(shard, section, caller);
    if (!frame || frame->key & PROF_GHOST || frame->extra.outer_depth)
        return;
    if (!prof_tally_of(frame)->is_sampled)
        prof_sampling_begin(prof_tally_of(frame), prof_tally_of(frame - 1));
    prof_frame_flag(frame, prof_sampling_decide(shard, prof_tally_of(frame), n));
}

/* Opens a sampled call in any case, and leaves the shard. A sample's error counts n times, so
 * little follows its read, and a fence keeps that from overlapping the work unevenly. */
PROF_NOINLINE static void prof_sample_any(prof_section section, prof_site *site, int64_t n,
                                          prof_shard *shard, prof_caller caller)
{
    prof_frame *parent = shard->top;
    prof_tally *tally = prof_find_tally(shard, parent->tally, section);
    if (!tally || !tally->is_sampled) {
        prof_advance_to_start(shard, prof_count_start(shard));
        prof_sample_unusual(shard, prof_section_of(section, site), n, caller);
    } else if (prof_sampling_decide(shard, tally, n) == PROF_UNTIMED) {
        prof_frame_fill(parent + 1, section | PROF_UNTIMED, tally, caller);
        prof_push(shard, parent + 1);
    } else {
        prof_advance_to_start(shard, prof_count_start(shard));
        prof_frame_fill(parent + 1, section | PROF_SAMPLE, tally, caller);
        prof_frame_gather(shard, parent + 1);
        PROF_STORE(parent[1].start_ticks, shard->last_ticks);
        prof_push(shard, parent + 1);
        if (prof_clock.ordered)
            prof_counter_fence();
    }
    prof_leave(shard);
}

PROF_NOINLINE static void prof_sample_slowly(prof_section section, prof_site *site, int64_t n,
                                             prof_caller caller)
{
    prof_shard *shard = prof_is_on() ? prof_enter(prof_section_of(section, site)) : NULL;
    if (shard)
        prof_sample_any(section, site, n, shard, caller);
}

/* An untimed call has no counter read to hide a search behind. But in a tight loop, the frame that
 * it is about to use still has its tally from the last time round. */
PROF_INLINE prof_tally *prof_repeated_child(prof_shard *shard, const prof_frame *parent,
                                            uint64_t section)
{
    prof_tally *latest =
        PROF_LIKELY(parent != shard->last_frame) ? prof_tally_of(parent + 1) : NULL;
    if (PROF_LIKELY(latest) && PROF_LIKELY(latest->key == prof_key_of(parent->tally, section)))
        return latest;
    return prof_find_tally(shard, parent->tally, section);
}

PROF_PROBE PROF_ENTRY_POINT void prof_probe_sampled(uint64_t section, prof_site *site, int64_t n,
                                                    uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_sample_slowly(section, site, n, PROF_CALLER);
        return;
    }
    prof_frame *parent = shard->top;
    prof_tally *tally = prof_repeated_child(shard, parent, section);
    if (PROF_UNLIKELY(!tally) || PROF_UNLIKELY(!tally->skips_left)) {
        prof_sample_any(section, site, n, shard, PROF_CALLER);
        return;
    }
    tally->skips_left--;
    prof_frame_fill(parent + 1, section | PROF_UNTIMED, tally, PROF_CALLER);
    prof_push(shard, parent + 1);
    prof_leave(shard);
}

/* src/record/notes.h */
/* Taking notes. A shard holds its latest one, for the slow log to copy if the call proves slow. */

/* How much of a caller's text makes the note. */
PROF_INLINE uint32_t prof_note_len(const char *text, size_t len)
{
    if (!text)
        return 0;
    return (uint32_t)(len == PROF_TO_NUL ? strnlen(text, PROF_NOTE_BYTES)
                                         : prof_min(len, PROF_NOTE_BYTES));
}

PROF_INLINE void prof_take_note(prof_shard *shard, const char *text, size_t len)
{
    const prof_frame *top = shard->top;
    const uint64_t start = top->key & PROF_UNTIMED ? shard->last_ticks : top->start_ticks;

    /* Two calls of one section, each with a note, are two pieces of work. */
    if (top->depth > 1 && shard->note.tally == prof_tally_of(top) &&
        shard->note.frame_start_ticks != start &&
        shard->note.frame_start_ticks >= top[-1].start_ticks && !(top[-1].key & PROF_UNTIMED))
        prof_tally_of(top - 1)->is_loop = true;

    if (shard->note.frame_start_ticks != start)
        shard->note.previous_start_ticks = shard->note.frame_start_ticks;
    shard->note.tally = prof_tally_of(top);
    shard->note.frame_start_ticks = start;
    shard->note.depth = top->depth;
    shard->note.len = prof_note_len(text, len);
    if (shard->note.len)
        prof_copy(shard->note.text, text, shard->note.len);
}

PROF_ENTRY_POINT static void prof_note_and_leave(const char *text, size_t len, prof_shard *shard)
{
    prof_take_note(shard, text, len);
    prof_leave(shard);
}

PROF_NOINLINE static void prof_note_slowly(const char *text, size_t len)
{
    prof_shard *shard = prof_own_shard() ? prof_enter(0) : NULL;
    if (shard)
        prof_note_and_leave(text, len, shard);
}

PROF_ENTRY_POINT void prof_note(const char *text, size_t len)
{
    const uint32_t gate = PROF_GATE_NOW();
    bool ordered;
    prof_shard *shard = prof_try_enter_if_on(gate, &ordered);
    if (PROF_LIKELY(shard))
        prof_note_and_leave(text, len, shard);
    else if (gate)
        prof_note_slowly(text, len);
}

PROF_NOINLINE static void prof_stop_noted_at(uint64_t now, const char *text, size_t len,
                                             prof_shard *shard)
{
    prof_take_note(shard, text, len);
    prof_stop_at(now, shard);
}

/* Only a stop's slow path can keep a story, so the usual one need not read the note; unless a
 * section around this one may yet want it. Then this only takes the note, and gives 0 to ask for a
 * plain stop, which has to come from the host's own frame. */
PROF_PROBE PROF_ENTRY_POINT int prof_probe_noted(uint64_t section, const char *text, size_t len,
                                                 uint32_t gate)
{
    bool ordered;
    prof_shard *shard = prof_try_enter(gate, &ordered);
    if (PROF_UNLIKELY(!shard)) {
        prof_note_slowly(text, len);
        return 0;
    }
    prof_frame *frame = shard->top;
    if (PROF_UNLIKELY(frame->depth != 1) || PROF_UNLIKELY(frame->key != section)) {
        prof_note_and_leave(text, len, shard);
        return 0;
    }
    uint64_t now;
    if (PROF_UNLIKELY(!prof_try_close(shard, frame, true, prof_take_reading(ordered), &now))) {
        prof_stop_noted_at(now, text, len, shard);
        return 1;
    }
    PROF_STORE(shard->top, frame - 1);
    prof_leave(shard);
    return 1;
}

/* src/record/spans.h */
/* Spans and recorded durations. They have tallies like sections, but no place on the stack. */

/* Enters the shard and finds or makes a tally under `key`. If that fails, leaves and gives NULL. */
static prof_tally *prof_enter_for_tally(uint32_t key, prof_section section)
{
    if (!prof_is_on())
        return NULL;
    section = prof_valid_section(section);
    prof_shard *shard = prof_enter(section);
    if (!shard)
        return NULL;
    prof_tally *tally = prof_find_tally(shard, key, section);
    if (!tally && (tally = prof_index_new_tally(shard, key, PROF_SPANS, section, 0)) == NULL) {
        prof_count_fault(section, PROF_DROPPED_PATH);
        prof_leave(shard);
    }
    return tally;
}

PROF_INLINE void prof_span_set(prof_span *span, uint64_t now, prof_section section, bool running)
{
    span->start_ticks = now;
    span->section = section;
    span->running = running;
}

PROF_NOINLINE static void prof_span_begin_slowly(prof_span *span, prof_section section)
{
    const bool on = prof_is_on();
    prof_span_set(span, on ? prof_ticks() : 0, section, on);
}

PROF_ENTRY_POINT void prof_span_begin(prof_span *span, prof_section section)
{
    if (PROF_UNLIKELY(!span))
        return;
    const uint32_t gate = PROF_GATE_NOW();
    if (PROF_UNLIKELY((gate & (PROF_GATE_ON | PROF_GATE_NO_COUNTER)) != PROF_GATE_ON)) {
        prof_span_begin_slowly(span, section);
        return;
    }
    prof_span_set(span, prof_ticks_of(prof_take_reading(!(gate & PROF_GATE_UNORDERED))), section,
                  true);
}

static void prof_span_check_counter(prof_shard *shard, prof_section section)
{
    const prof_anchor before = shard->span_anchor;
    shard->span_anchor = prof_anchor_now(1);
    const int64_t slip = before.ns ? prof_clock_slip(&before, &shard->span_anchor) : 0;
    if (!slip)
        return;
    prof_count_fault(section, PROF_CLOCK_JUMPED);
    shard->jumped_from_ticks = shard->span_anchor.ticks - (uint64_t)slip;
    shard->jumped_ticks = prof_not_negative((uint64_t)slip);
}

/* Leaves out a forward jump of the counter that came after the span began. */
static uint64_t prof_span_ticks(prof_shard *shard, const prof_span *span, uint64_t now)
{
    if (prof_signed_ticks_to_ns(now - shard->span_anchor.ticks) >= PROF_CHECK_EVERY_NS)
        prof_span_check_counter(shard, prof_valid_section(span->section));
    const uint64_t ticks = now - span->start_ticks;
    const bool crossed =
        span->start_ticks <= shard->jumped_from_ticks && ticks >= shard->jumped_ticks;
    return crossed ? ticks - shard->jumped_ticks : ticks;
}

/* `now` is 0 if the clock has yet to be read. */
PROF_NOINLINE static void prof_span_end_slowly(const prof_span *span, uint64_t now,
                                               const char *text, size_t len)
{
    now = now ? now : prof_ticks();
    prof_tally *tally = prof_enter_for_tally(PROF_SPAN_KEY, span->section);
    if (!tally)
        return;
    prof_shard *shard = prof_own_shard();
    if (now < span->start_ticks) {
        prof_count_fault(tally->path->section, PROF_BACKWARDS);
        PROF_ADD(tally->spoiled, 1);
        prof_leave(shard);
        return;
    }
    const uint64_t ticks = prof_span_ticks(shard, span, now);

    prof_word note[PROF_NOTE_BYTES / sizeof(prof_word)];
    const uint32_t note_len = prof_note_len(text, len);
    if (note_len) {
        note[(note_len - 1) / sizeof note[0]] = 0;
        prof_copy(note, text, note_len);
    }
    const prof_ended_call call = {
        tally, NULL,    now - ticks, ticks, prof_anchor_ns_at(&shard->span_anchor, now),
        note,  note_len};
    prof_slow_log_renew(tally, now);
    tally->to_beat_ticks = prof_slow_log_offer(shard, &call);
    prof_tally_add(tally, ticks);
    prof_leave(shard);
}

/* Counts a span if the usual path can. Otherwise changes no figure. */
PROF_INLINE bool prof_span_try_count(prof_shard *shard, const prof_span *span, prof_reading reading,
                                     uint64_t *now)
{
    prof_tally *tally = prof_find_tally(shard, PROF_SPAN_KEY, span->section);
    if (PROF_UNLIKELY(!tally)) {
        *now = prof_ticks_of(reading);
        return false;
    }
    const prof_filing filing = prof_filing_of(tally, prof_pending_duration(tally));
    *now = prof_ticks_of(reading);
    const uint64_t ticks = *now - span->start_ticks;
    if (!prof_filing_is_routine(filing) || !prof_is_routine_call(tally, ticks, *now))
        return false;
    prof_tally_commit(tally, filing);
    prof_tally_hold(tally, ticks);
    return true;
}

PROF_INLINE void prof_span_finish(prof_span *span, const char *text, size_t len)
{
    if (PROF_UNLIKELY(!span) || PROF_UNLIKELY(!span->running))
        return;
    uint64_t now = 0;
    const uint32_t gate = PROF_GATE_NOW();
    bool ordered;
    prof_shard *shard = prof_try_enter_if_on(gate, &ordered);
    span->running = 0;
    if (PROF_LIKELY(shard)) {
        const bool done = prof_span_try_count(shard, span, prof_take_reading(ordered), &now);
        prof_leave(shard);
        if (PROF_LIKELY(done))
            return;
    }
    prof_span_end_slowly(span, now, text, len);
}

PROF_ENTRY_POINT void prof_span_end(prof_span *span)
{
    prof_span_finish(span, NULL, 0);
}

PROF_ENTRY_POINT void prof_span_end_noted(prof_span *span, const char *text, size_t len)
{
    prof_span_finish(span, text, len);
}

PROF_NOINLINE static void prof_record_slowly(prof_section section, uint64_t ns)
{
    prof_tally *tally = prof_enter_for_tally(PROF_RECORD_KEY, section);
    if (!tally)
        return;
    if (ns > INT64_MAX) { /* a negative difference */
        prof_count_fault(tally->path->section, PROF_BACKWARDS);
        PROF_ADD(tally->spoiled, 1);
    } else {
        prof_tally_record(tally, ns);
    }
    prof_leave(prof_own_shard());
}

PROF_ENTRY_POINT void prof_record(prof_section section, uint64_t ns)
{
    const uint32_t gate = PROF_GATE_NOW();
    bool ordered;
    prof_shard *shard = prof_try_enter_if_on(gate, &ordered);
    if (PROF_LIKELY(shard)) {
        prof_tally *tally = prof_find_tally(shard, PROF_RECORD_KEY, section);
        const bool done = PROF_LIKELY(tally) && PROF_LIKELY(ns <= INT64_MAX);
        if (done)
            prof_tally_record(tally, ns);
        prof_leave(shard);
        if (PROF_LIKELY(done))
            return;
    }
    prof_record_slowly(section, ns);
}

/* src/record/controls.h */
/* The rest of the recording API: names, marks and the switch. */

PROF_ENTRY_POINT prof_section prof_section_named(const char *name, size_t len)
{
    return prof_ready() ? prof_name_intern(name, len, PROF_RUN_TIME) : 0;
}

/* A mark is a depth, under the low bits of the number of flips: after another flip, all that is
 * open was opened since. */
enum { PROF_MARK_DEPTH_BITS = 20, PROF_MARK_IN_PROBE = -1 };

static uint32_t prof_mark_flips(const prof_shard *shard)
{
    return shard->gate >> PROF_GATE_FLIP_SHIFT << PROF_MARK_DEPTH_BITS & INT32_MAX;
}

int prof_mark(void)
{
    if (prof_is_in_probe())
        return PROF_MARK_IN_PROBE;
    /* This claims a shard, so no jump to the mark can cut the claiming short. */
    prof_shard *shard = prof_is_on() ? prof_enter(0) : NULL;
    if (!shard)
        return 0;
    const uint64_t depth =
        prof_min((uint64_t)shard->top->depth + shard->too_deep, (1u << PROF_MARK_DEPTH_BITS) - 1);
    const uint32_t mark = prof_mark_flips(shard) | (uint32_t)depth;
    prof_leave(shard);
    return (int)mark;
}

void prof_unwind(int mark)
{
    prof_shard *shard = prof_own_shard();
    if (!shard || mark < 0)
        return;
    /* The mark is from outside any probe, so if this is inside one, a signal handler jumped out. */
    const bool cut_short = prof_is_in_probe();
    if (cut_short) {
        prof_shard_repair(shard);
        prof_leave(shard);
    }
    prof_enter(0);
    uint32_t depth = (uint32_t)mark % (1u << PROF_MARK_DEPTH_BITS);
    if ((uint32_t)mark - depth != prof_mark_flips(shard))
        depth = 0;
    if (cut_short && shard->top->depth > depth) { /* it may have been counted already */
        prof_count_fault(prof_frame_section(shard->top), PROF_DROPPED_IN_HANDLER);
        prof_dissolve(shard);
    }
    shard->too_deep =
        (uint32_t)prof_min(shard->too_deep, prof_sub_or_zero(depth, shard->top->depth));
    if (shard->top->depth > depth)
        prof_timeline_advance(shard, prof_ticks());
    while (shard->top->depth > depth)
        prof_close(shard);
    prof_leave(shard);
}

void prof_thread_name(const char *name)
{
    prof_shard *shard = prof_ready() ? prof_enter(0) : NULL;
    if (!shard)
        return;
    prof_shard_set_name(shard, name ? name : "");
    prof_leave(shard);
}

void prof_enable(int on)
{
    uint32_t off = 0;
    if (!prof_ready())
        return;
    if (!on)
        PROF_STORE(prof_shared->gate, 0);
    else if (!PROF_LOAD(prof_shared->gate))
        PROF_SWAP_IF(prof_shared->gate, off,
                     prof_gate_after(PROF_FETCH_ADD(prof_shared->flips, 1) + 1));
}

/* src/read/histogram.h */
/* A reader's histogram: the sum of many tallies' buckets, and the percentiles that it gives. */

/* Only the chunks named in `chunks` are ever touched, so most of it is never paged in. */
typedef struct prof_histogram {
    uint64_t chunks;
    uint64_t counts[PROF_CHUNKS][PROF_CHUNK_BUCKETS];
} prof_histogram;

/* Takes the lowest chunk out of a set. */
PROF_INLINE size_t prof_take_chunk(uint64_t *chunks)
{
    const size_t chunk = (size_t)__builtin_ctzll(*chunks);
    *chunks &= *chunks - 1;
    return chunk;
}

/* The counts of a chunk, zeroed if it was not in use. */
PROF_INLINE uint64_t *prof_histogram_chunk(prof_histogram *histogram, size_t chunk)
{
    if (!(histogram->chunks >> chunk & 1))
        memset(histogram->counts[chunk], 0, sizeof histogram->counts[chunk]);
    histogram->chunks |= UINT64_C(1) << chunk;
    return histogram->counts[chunk];
}

static void prof_histogram_add_to_bucket(prof_histogram *histogram, size_t bucket, uint64_t count)
{
    prof_histogram_chunk(histogram, bucket / PROF_CHUNK_BUCKETS)[bucket % PROF_CHUNK_BUCKETS] +=
        count;
}

static void prof_histogram_add(prof_histogram *__restrict sum,
                               const prof_histogram *__restrict more)
{
    for (uint64_t left = more->chunks; left;) {
        const size_t chunk = prof_take_chunk(&left);
        uint64_t *counts = prof_histogram_chunk(sum, chunk);
        for (size_t i = 0; i < PROF_CHUNK_BUCKETS; i++)
            counts[i] += more->counts[chunk][i];
    }
}

/* Walks the buckets that are not empty, in order. Starts zeroed but for `histogram`. */
typedef struct prof_bucket_walk {
    const prof_histogram *histogram;
    size_t next, bucket;
    uint64_t count;
} prof_bucket_walk;

PROF_INLINE prof_bucket_walk prof_walk_buckets(const prof_histogram *histogram)
{
    const prof_bucket_walk walk = {histogram, 0, 0, 0};
    return walk;
}

PROF_INLINE bool prof_next_bucket(prof_bucket_walk *walk)
{
    do {
        if (walk->next % PROF_CHUNK_BUCKETS == 0) {
            const uint64_t left = walk->histogram->chunks >> walk->next / PROF_CHUNK_BUCKETS;
            if (!left)
                return false;
            walk->next += (size_t)__builtin_ctzll(left) * PROF_CHUNK_BUCKETS;
        }
        walk->bucket = walk->next++;
        walk->count =
            walk->histogram
                ->counts[walk->bucket / PROF_CHUNK_BUCKETS][walk->bucket % PROF_CHUNK_BUCKETS];
    } while (!walk->count);
    return true;
}

/* Finds buckets by rank, in rising order, stepping over whole chunks where it can. */
typedef struct prof_rank_search {
    const prof_histogram *histogram;
    uint64_t chunks_left, below, in_chunk;
    size_t chunk;
} prof_rank_search;

static prof_rank_search prof_search_ranks(const prof_histogram *histogram)
{
    const prof_rank_search search = {histogram, histogram->chunks, 0, 0, 0};
    return search;
}

/* The bucket of the call at `rank`, counting from 1. */
static size_t prof_bucket_at_rank(prof_rank_search *search, uint64_t rank)
{
    while (search->below + search->in_chunk < rank && search->chunks_left) {
        search->below += search->in_chunk;
        search->chunk = prof_take_chunk(&search->chunks_left);
        uint64_t sum = 0;
        for (size_t i = 0; i < PROF_CHUNK_BUCKETS; i++)
            sum += search->histogram->counts[search->chunk][i];
        search->in_chunk = sum;
    }
    const uint64_t *counts = search->histogram->counts[search->chunk];
    size_t i = 0;
    for (uint64_t seen = search->below + counts[0]; seen < rank && i + 1 < PROF_CHUNK_BUCKETS;)
        seen += counts[++i];
    return search->chunk * PROF_CHUNK_BUCKETS + i;
}

/* The middle of the bucket that holds the nearest-rank percentile. */
static uint64_t prof_percentile(prof_rank_search *search, uint64_t count, uint64_t per_mille)
{
    const uint64_t rank = count / 1000 * per_mille + (count % 1000 * per_mille + 999) / 1000;
    const size_t bucket = prof_bucket_at_rank(search, rank);
    return prof_bucket_lowest(bucket) + (UINT64_C(1) << prof_bucket_width_bits(bucket)) / 2;
}

/* src/read/packing.h */
/* Histograms packed small, for keeping. Neighbouring buckets hold like counts, so a chunk is its
 * first count and then the differences, each in as many bits as the largest needs:
 *
 *     word: the set of chunks, then for each:  word: the first count   word: bits   `bits` words
 */

static size_t prof_packed_words_at_most(const prof_histogram *histogram)
{
    return 1 + (size_t)__builtin_popcountll(histogram->chunks) * (2 + PROF_CHUNK_BUCKETS);
}

/* Small differences of either sign become small numbers. */
PROF_INLINE uint64_t prof_zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

PROF_INLINE uint64_t prof_unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

static uint64_t *prof_pack_chunk(uint64_t *out, const uint64_t *counts)
{
    uint64_t steps[PROF_CHUNK_BUCKETS], any = 0;
    steps[0] = 0;
    for (size_t i = 1; i < PROF_CHUNK_BUCKETS; i++)
        any |= steps[i] = prof_zigzag(counts[i] - counts[i - 1]);
    const unsigned bits = any ? 64 - (unsigned)__builtin_clzll(any) : 0;
    *out++ = counts[0];
    *out++ = bits;

    uint64_t word = 0;
    for (unsigned i = 0, filled = 0; bits && i < PROF_CHUNK_BUCKETS; i++) {
        word |= steps[i] << filled;
        filled += bits;
        if (filled >= 64) {
            *out++ = word;
            filled -= 64;
            word = filled ? steps[i] >> (bits - filled) : 0;
        }
    }
    return out;
}

static const uint64_t *prof_unpack_chunk(const uint64_t *in, uint64_t *counts)
{
    uint64_t count = *in++;
    const size_t bits = *in++;
    for (size_t i = 0, at = 0; i < PROF_CHUNK_BUCKETS; i++, at += bits) {
        if (bits) {
            uint64_t step = in[at / 64] >> at % 64;
            if (at % 64 && at % 64 + bits > 64)
                step |= in[at / 64 + 1] << (64 - at % 64);
            count += prof_unzigzag(step & UINT64_MAX >> (64 - bits));
        }
        counts[i] = count;
    }
    return in + bits;
}

/* Returns the number of words written. */
static size_t prof_pack(uint64_t *out, const prof_histogram *histogram)
{
    uint64_t *end = out;
    *end++ = histogram->chunks;
    for (uint64_t left = histogram->chunks; left;)
        end = prof_pack_chunk(end, histogram->counts[prof_take_chunk(&left)]);
    return (size_t)(end - out);
}

static void prof_unpack(prof_histogram *histogram, const uint64_t *in)
{
    histogram->chunks = *in++;
    for (uint64_t left = histogram->chunks; left;)
        in = prof_unpack_chunk(in, histogram->counts[prof_take_chunk(&left)]);
}

/* Takes an earlier state out of a histogram, and returns how many calls are left in it. */
static uint64_t prof_subtract_packed(prof_histogram *histogram, const uint64_t *in)
{
    const uint64_t earlier = *in++;
    uint64_t remaining = 0;
    for (uint64_t left = histogram->chunks | earlier; left;) {
        const size_t chunk = prof_take_chunk(&left);
        uint64_t before[PROF_CHUNK_BUCKETS] = {0};
        if (earlier >> chunk & 1)
            in = prof_unpack_chunk(in, before);
        uint64_t *counts = prof_histogram_chunk(histogram, chunk);
        for (size_t i = 0; i < PROF_CHUNK_BUCKETS; i++)
            remaining += counts[i] = prof_sub_or_zero(counts[i], before[i]);
    }
    return remaining;
}

/* src/read/tally_reader.h */
/* Reading a tally while its owner may be writing it, halted or dead: the other half of the protocol
 * in tally.h. Then the corrections: what probes cost, and the time of calls that were not timed. */

/* The figures that add across threads and subtract across time. They may wrap on the way. */
typedef struct prof_sums {
    prof_u128 measured_ns; /* 64 bits last 584 years: days, for a server with 100,000 spans open */
    prof_u128 total_ns, self_ns, off_cpu_ns, self_off_cpu_ns;
    uint64_t calls;
    uint64_t measured; /* calls with a duration */
    uint64_t binned;   /* those of them in the histogram */
    uint64_t probe_ns;
} prof_sums;

/* `sign` is 1 or -1. */
PROF_INLINE void prof_sums_add(prof_sums *sums, const prof_sums *more, int sign)
{
    sums->measured_ns += (prof_u128)sign * more->measured_ns;
    sums->total_ns += (prof_u128)sign * more->total_ns;
    sums->calls += (uint64_t)sign * more->calls;
    sums->measured += (uint64_t)sign * more->measured;
    sums->binned += (uint64_t)sign * more->binned;
    sums->self_ns += (prof_u128)sign * more->self_ns;
    sums->probe_ns += (uint64_t)sign * more->probe_ns;
    sums->off_cpu_ns += (prof_u128)sign * more->off_cpu_ns;
    sums->self_off_cpu_ns += (prof_u128)sign * more->self_off_cpu_ns;
}

/* All that is known of some calls. */
typedef struct prof_calls {
    prof_sums sums;
    uint64_t min_ns, max_ns;
    prof_histogram histogram;
} prof_calls;

static void prof_calls_clear(prof_calls *calls)
{
    memset(&calls->sums, 0, sizeof calls->sums);
    calls->min_ns = UINT64_MAX;
    calls->max_ns = 0;
    calls->histogram.chunks = 0;
}

static void prof_calls_add(prof_calls *calls, const prof_calls *more)
{
    prof_sums_add(&calls->sums, &more->sums, 1);
    calls->min_ns = prof_min(calls->min_ns, more->min_ns);
    calls->max_ns = prof_max(calls->max_ns, more->max_ns);
    prof_histogram_add(&calls->histogram, &more->histogram);
}

/* The links and chunks that a reader may still follow: a spoiled arena can hold cycles. */
typedef uint64_t prof_budget;

static prof_budget prof_full_budget(void)
{
    return prof_arena_used() / PROF_CACHE_LINE + (1 << 20);
}

#define PROF_MAY_FOLLOW(budget, pointer) (PROF_HOLDS(pointer) && *(budget) && (--*(budget), true))

static void prof_count_in_bucket(prof_calls *calls, size_t bucket, uint64_t count)
{
    prof_histogram_add_to_bucket(&calls->histogram, bucket, count);
    calls->sums.binned += count;
    calls->sums.measured_ns += (prof_u128)count * prof_bucket_lowest(bucket);
}

/* Copies a chunk and sums its counts, plain and weighted by each bucket's lowest value. */
PROF_INLINE void prof_read_chunk(prof_calls *calls, size_t chunk, const uint32_t *shared)
{
    /* Going down, the sum of the running sums weighs bucket i by i + 1, with no multiplication. */
    uint64_t count = 0, weighted = 0;
    uint64_t *copy = calls->histogram.counts[chunk];
#pragma GCC unroll 8
    for (size_t i = PROF_CHUNK_BUCKETS; i-- > 0;) {
        count += copy[i] = PROF_LOAD(shared[i]);
        weighted += count;
    }
    const size_t first = chunk * PROF_CHUNK_BUCKETS;
    calls->histogram.chunks |= UINT64_C(1) << chunk;
    calls->sums.binned += count;
    calls->sums.measured_ns += (prof_u128)count * prof_bucket_lowest(first) +
                               ((prof_u128)(weighted - count) << prof_bucket_width_bits(first));
}

PROF_INLINE uint64_t prof_chunks_of(const prof_tally *tally)
{
    return PROF_LOAD(tally->chunks) & ((UINT64_C(1) << PROF_CHUNKS) - 1);
}

static void prof_prefetch_buckets(const prof_tally *tally)
{
    for (uint64_t left = prof_chunks_of(tally); left;)
        prof_prefetch(prof_tally_chunk(tally, prof_take_chunk(&left)), PROF_CHUNK_BYTES);
}

static void prof_read_buckets(prof_calls *calls, const prof_tally *tally, prof_budget *budget)
{
    prof_calls_clear(calls);
    for (uint64_t left = prof_chunks_of(tally); left;) {
        const size_t chunk = prof_take_chunk(&left);
        const uint32_t *shared = prof_tally_chunk(tally, chunk);
        if (prof_arena_holds(shared, PROF_CHUNK_BYTES))
            prof_read_chunk(calls, chunk, shared);
    }
    for (const prof_carry *carry = PROF_LOAD(tally->carries); PROF_MAY_FOLLOW(budget, carry);
         carry = PROF_PEEK(carry->next)) {
        const size_t bucket = PROF_PEEK(carry->bucket) % PROF_BUCKETS;
        const uint64_t low = prof_histogram_chunk(
            &calls->histogram, bucket / PROF_CHUNK_BUCKETS)[bucket % PROF_CHUNK_BUCKETS];
        prof_count_in_bucket(calls, bucket,
                             prof_carried_count(PROF_LOAD(carry->flips), (uint32_t)low) - low);
    }
    calls->sums.measured = calls->sums.binned + PROF_LOAD(tally->unbinned);
}

/* Counts the pending call as its owner will file it. */
static void prof_count_pending(prof_calls *calls, const prof_tally *tally, uint64_t ns)
{
    const size_t bucket = prof_bucket_of(ns);
    calls->sums.measured++;
    if ((prof_width_bits_at(ns) && PROF_LOAD(tally->spare_chunk)) ||
        prof_tally_chunk(tally, bucket / PROF_CHUNK_BUCKETS)) {
        prof_count_in_bucket(calls, bucket, 1);
        ns = prof_excess_of(prof_grade(ns));
    }
    calls->sums.measured_ns += ns;
}

/* Reads the durations. A pass that raced the writer may have missed the call that was pending,
 * which the next is sure to see. After that, a pass is good enough once the time outside the
 * buckets that came during it, the only doubt in its total, is less than one call. */
static void prof_read_durations(prof_calls *calls, const prof_tally *tally, prof_budget *budget)
{
    for (int pass = 0; pass < 16; pass++) {
        const uint64_t ended = PROF_LOAD(tally->ended);
        const uint64_t settled_ns = PROF_LOAD(tally->settled_excess_ns);
        const uint64_t pending_ticks = PROF_LOAD(tally->pending_ticks);
        const uint64_t outermost_ns = PROF_LOAD(tally->outermost_ns);
        prof_read_buckets(calls, tally, budget);
        const uint64_t excess_ns = PROF_LOAD(tally->excess_ns);
        const uint64_t doubt_ns =
            excess_ns - settled_ns + PROF_LOAD(tally->outermost_ns) - outermost_ns;
        calls->max_ns = prof_tally_ns(tally, PROF_LOAD(tally->max_ticks));
        calls->sums.total_ns = outermost_ns;

        if (calls->sums.measured < ended) {
            calls->sums.measured_ns += settled_ns;
            prof_count_pending(calls, tally, prof_tally_ns(tally, pending_ticks));
            break;
        }
        calls->sums.measured_ns += excess_ns;
        if (PROF_LOAD(tally->ended) == ended || (pass && doubt_ns <= calls->max_ns))
            break;
    }
    *budget = prof_sub_or_zero(*budget, (uint64_t)__builtin_popcountll(calls->histogram.chunks));
    if (calls->sums.measured)
        calls->min_ns = prof_tally_ns(tally, PROF_LOAD(tally->min_ticks));
}

/* x * numerator / denominator, for estimates. */
static uint64_t prof_scale(uint64_t x, uint64_t numerator, uint64_t denominator)
{
    if (numerator == denominator || !denominator)
        return x;
    const double scaled = (double)prof_not_negative(x) * (double)numerator / (double)denominator;
    return scaled < 9e18 ? (uint64_t)scaled : 0;
}

/* The time of a tally's untimed calls. */
typedef struct prof_guess {
    uint64_t calls;
    prof_times all;
    uint64_t in_parent_ns; /* of those since the last sample, which the parent is still charged */
} prof_guess;

static prof_guess prof_guess_untimed(const prof_tally *tally)
{
    prof_guess guess = {0, {0, 0}, 0};
    prof_times typical;
    prof_load_words(&guess.all, &tally->guessed, sizeof guess.all);
    const uint64_t stood_for = PROF_LOAD(tally->stood_for);
    guess.calls = PROF_LOAD(tally->untimed);
    if (guess.calls == stood_for)
        return guess;
    prof_load_words(&typical, &tally->typical, sizeof typical);
    const prof_times basis = stood_for ? guess.all : typical;
    const uint64_t since = guess.calls - stood_for;
    const uint64_t self_ns =
        prof_scale(prof_not_negative(basis.self_ns), since, prof_max(stood_for, 1));
    guess.all.total_ns +=
        prof_scale(prof_not_negative(basis.total_ns), since, prof_max(stood_for, 1));
    guess.all.self_ns += self_ns;
    guess.in_parent_ns = self_ns + prof_cost_ns(since, prof_costs.untimed_q8);
    return guess;
}

/* The part of a tally's self time that belongs to untimed calls of its children. */
static uint64_t prof_untimed_children_ns(const prof_tally *tally, prof_budget *budget)
{
    uint64_t ns = 0;
    for (const prof_tally *child = PROF_LOAD(tally->sampled_children);
         PROF_MAY_FOLLOW(budget, child); child = PROF_PEEK(child->next_sampled))
        ns += prof_guess_untimed(child).in_parent_ns;
    return ns;
}

static void prof_read_tally(prof_calls *calls, const prof_tally *tally, bool is_span,
                            prof_budget *budget)
{
    prof_sums *sums = &calls->sums;
    prof_read_durations(calls, tally, budget);
    sums->calls = sums->measured + PROF_LOAD(tally->spoiled);
    if (tally->kind != PROF_NESTING)
        sums->total_ns = sums->measured_ns;
    if (is_span)
        return;

    const uint64_t ended = PROF_LOAD(tally->ended);
    const uint64_t self_ticks = prof_scale(PROF_LOAD(tally->self_ticks), sums->measured, ended);
    const prof_guess guess = prof_guess_untimed(tally);
    const uint64_t reads_ns =
        prof_cost_ns(sums->measured, guess.calls ? prof_costs.sample_q8 : prof_costs.inside_q8);
    sums->calls += guess.calls;
    sums->total_ns += prof_not_negative(guess.all.total_ns);
    sums->self_ns =
        (prof_u128)(int64_t)(prof_signed_ticks_to_ns(self_ticks) - reads_ns + guess.all.self_ns -
                             prof_untimed_children_ns(tally, budget));
    sums->probe_ns = reads_ns + prof_cost_ns(guess.calls, prof_costs.untimed_q8);
    sums->off_cpu_ns = PROF_LOAD(tally->off_cpu.total_ns);
    sums->self_off_cpu_ns = PROF_LOAD(tally->off_cpu.self_ns);
}

/* src/read/threads.h */
/* Reading shards as threads: who owns each, and which sections it has open. */

enum { PROF_LISTED_FRAMES = 64 };

typedef struct prof_thread_sums {
    uint64_t calls, busy_ns, unaccounted_ns, probe_ns;
    uint64_t in_open_ns; /* the self time so far of `longest_open`, which is in no row yet */
} prof_thread_sums;

typedef struct prof_open_section {
    prof_section section;
    size_t depth;
    bool timed;
    uint64_t age_ns;
} prof_open_section;

typedef struct prof_thread_row {
    const prof_shard *shard; /* NULL if there is none by this number */
    prof_identity who __attribute__((aligned(sizeof(prof_word))));
    bool alive;
    uint64_t earlier_threads;
    prof_thread_sums sums;
    prof_section longest_gap_after, longest_open;

    /* The section with most self time, and the one being added up. */
    prof_section busiest, summing;
    uint64_t busiest_ns, summing_ns;

    /* Outermost first. Of a stack deeper than the list, its two ends. */
    prof_open_section *open;
    size_t open_count, depth;
    uint64_t oldest_ns;

    uint64_t rank; /* for sorting */
} prof_thread_row;

/* A thread's frames, from frame 0, and how many of them are open. NULL if they make no sense. */
static const prof_frame *prof_frames_of(const prof_shard *shard, size_t *depth)
{
    const prof_frame *top = PROF_LOAD(shard->top);
    if (!PROF_HOLDS(top))
        return NULL;
    *depth = PROF_PEEK(top->depth);
    return *depth <= PROF_DEPTH && PROF_HOLDS(top - *depth) ? top - *depth : NULL;
}

/* Frames from before a flip of the switch are not open any more; their thread has yet to see it. */
static bool prof_frames_are_current(const prof_shard *shard)
{
    return PROF_LOAD(shard->gate) == PROF_LOAD(prof_shared->gate);
}

static void prof_find_longest_open(prof_thread_row *row, const prof_frame *frames, size_t depth)
{
    for (size_t at = 1; at <= depth && at <= PROF_LISTED_FRAMES; at++) {
        const uint64_t ns = prof_ticks_to_ns(prof_not_negative(PROF_LOAD(frames[at].self_ticks)));
        if (ns > row->sums.in_open_ns) {
            row->sums.in_open_ns = ns;
            row->longest_open = (prof_section)PROF_LOAD(frames[at].key);
        }
    }
}

static void prof_read_thread(prof_thread_row *row, const prof_shard *shard, prof_budget *budget)
{
    size_t depth;
    const prof_frame *frames = PROF_HOLDS(shard) ? prof_frames_of(shard, &depth) : NULL;
    if (!frames || !PROF_LOAD(shard->owners))
        return;
    row->shard = shard;
    prof_load_words(&row->who, &shard->who, sizeof row->who);
    row->who.name[sizeof row->who.name - 1] = '\0';
    row->alive = !prof_life_has_ended(&shard->life);
    row->earlier_threads = PROF_LOAD(shard->owners) - 1;
    row->longest_gap_after = PROF_LOAD(shard->longest_gap_after);
    row->sums.probe_ns = prof_ticks_to_ns(PROF_LOAD(shard->probe_ticks)) +
                         prof_cost_ns(PROF_LOAD(shard->starts), prof_costs.outside_q8);
    row->sums.busy_ns = row->sums.probe_ns;
    row->sums.unaccounted_ns = prof_signed_ticks_to_ns(PROF_LOAD(frames->self_ticks)) -
                               prof_untimed_children_ns(&shard->top_level, budget);
    if (row->alive && prof_frames_are_current(shard))
        prof_find_longest_open(row, frames, depth);
}

/* Adds to each section's count what a dead thread left open. A successor will count those as
 * abandoned itself, so they are added only if there was none by the time that they were read. */
static void prof_count_left_open(const prof_thread_row *row, uint64_t *abandoned, size_t sections,
                                 prof_scratch *scratch)
{
    size_t depth = 0;
    const prof_frame *frames = row->shard && !row->alive && prof_frames_are_current(row->shard)
                                   ? prof_frames_of(row->shard, &depth)
                                   : NULL;
    uint64_t *keys = frames && depth ? PROF_SCRATCH(scratch, uint64_t, depth) : NULL;
    if (!keys)
        return;
    for (size_t i = 0; i < depth; i++)
        keys[i] = PROF_LOAD(frames[i + 1].key);
    if (!prof_life_has_ended(&row->shard->life) ||
        PROF_LOAD(row->shard->owners) != row->earlier_threads + 1)
        return;
    for (size_t i = 0; i < depth; i++)
        if (prof_is_left_open(keys[i]) && (prof_section)keys[i] < sections)
            abandoned[(prof_section)keys[i]]++;
}

static void prof_thread_add_calls(prof_thread_row *row, prof_section section, const prof_sums *sums)
{
    row->sums.calls += sums->calls;
    row->sums.busy_ns += (uint64_t)sums->self_ns + sums->probe_ns;
    row->summing_ns = (row->summing == section ? row->summing_ns : 0) + (uint64_t)sums->self_ns;
    row->summing = section;
    if (prof_not_negative(row->summing_ns) > row->busiest_ns) {
        row->busiest = section;
        row->busiest_ns = row->summing_ns;
    }
}

/* The owner goes on pushing and popping. So the frames are read twice, and the list is those, from
 * the outermost in, that stayed open and unchanged: they were all open at one instant. */
static void prof_read_open_sections(prof_thread_row *row, prof_scratch *scratch)
{
    const prof_frame *frames = row->shard && row->alive && prof_frames_are_current(row->shard)
                                   ? prof_frames_of(row->shard, &row->depth)
                                   : NULL;
    const size_t count = frames ? prof_min(row->depth, PROF_LISTED_FRAMES) : 0;
    row->open = count ? PROF_SCRATCH(scratch, prof_open_section, count) : NULL;
    if (!row->open)
        return;
    uint64_t starts[PROF_LISTED_FRAMES];
    for (size_t place = 0; place < count; place++) {
        row->open[place].depth = 1 + place + (place < count / 2 ? 0 : row->depth - count);
        const prof_frame *frame = &frames[row->open[place].depth];
        starts[place] = PROF_LOAD(frame->start_ticks);
        const uint64_t key = PROF_LOAD(frame->key);
        row->open[place].section = (prof_section)key;
        row->open[place].timed = !(key & PROF_UNTIMED);
    }

    const uint64_t now = prof_ticks();
    size_t depth_now = 0, kept = 0;
    frames = prof_frames_of(row->shard, &depth_now);
    for (; frames && kept < count && row->open[kept].depth <= depth_now; kept++) {
        prof_open_section *open = &row->open[kept];
        const prof_frame *frame = &frames[open->depth];
        if ((prof_section)PROF_LOAD(frame->key) != open->section ||
            PROF_LOAD(frame->start_ticks) != starts[kept])
            break;
        open->age_ns = open->timed ? prof_ticks_to_ns(prof_sub_or_zero(now, starts[kept])) : 0;
        row->oldest_ns = prof_max(row->oldest_ns, open->age_ns);
    }
    row->depth = kept ? row->open[kept - 1].depth : 0;
    row->open_count = kept;
}

/* src/read/moment.h */
/* A moment: the profile's counters at one time, packed, so that a later snapshot can subtract them
 * and show a window. It is one private buffer: a head, a table of places, and the records. */

typedef struct prof_section_faults {
    uint64_t section;
    uint64_t counts[PROF_FAULT_KINDS];
} prof_section_faults;

/* Followed by the place of each path's record, or 0. A record is its sums and packed buckets. */
typedef struct prof_moment {
    size_t mapped_size;
    uint64_t taken_ns;
    uint32_t flips;
    size_t path_count;
    size_t thread_count, threads_at; /* prof_thread_sums, by shard */
    size_t fault_count, faults_at;   /* prof_section_faults, by rising section */
} prof_moment;

static void prof_moment_free(prof_moment *moment)
{
    if (moment)
        munmap(moment, moment->mapped_size);
}

static const void *prof_moment_at(const prof_moment *moment, size_t place)
{
    return (const char *)moment + place;
}

/* A moment being written. */
typedef struct prof_moment_draft {
    prof_buffer buffer;
    bool failed;
} prof_moment_draft;

static prof_moment *prof_draft_head(const prof_moment_draft *draft)
{
    return (prof_moment *)(void *)draft->buffer.data;
}

static char *prof_draft_room(prof_moment_draft *draft, size_t size)
{
    char *room = draft->failed ? NULL : prof_buffer_room(&draft->buffer, size);
    draft->failed = !room;
    return room;
}

static void prof_draft_begin(prof_moment_draft *draft, uint64_t taken_ns, uint32_t flips,
                             size_t path_count)
{
    const size_t size = sizeof(prof_moment) + path_count * sizeof(size_t);
    if (!prof_draft_room(draft, size))
        return;
    draft->buffer.len = size;
    prof_draft_head(draft)->taken_ns = taken_ns;
    prof_draft_head(draft)->flips = flips;
    prof_draft_head(draft)->path_count = path_count;
}

static void prof_draft_add_path(prof_moment_draft *draft, size_t path, const prof_calls *calls)
{
    char *room =
        prof_draft_room(draft, sizeof calls->sums +
                                   prof_packed_words_at_most(&calls->histogram) * sizeof(uint64_t));
    if (!room)
        return;
    ((size_t *)(prof_draft_head(draft) + 1))[path] = draft->buffer.len;
    memcpy(room, &calls->sums, sizeof calls->sums);
    const size_t words =
        prof_pack((uint64_t *)(void *)(room + sizeof calls->sums), &calls->histogram);
    draft->buffer.len += sizeof calls->sums + words * sizeof(uint64_t);
}

/* Returns the moment, or NULL if memory ran out. */
static prof_moment *prof_draft_finish(prof_moment_draft *draft, const prof_thread_row *threads,
                                      size_t thread_count, const prof_section_faults *faults,
                                      size_t fault_count)
{
    const size_t threads_size = thread_count * sizeof threads->sums;
    char *room = prof_draft_room(draft, threads_size + fault_count * sizeof *faults);
    if (!room) {
        prof_buffer_free(&draft->buffer);
        return NULL;
    }
    for (size_t i = 0; i < thread_count; i++)
        memcpy(room + i * sizeof threads->sums, &threads[i].sums, sizeof threads->sums);
    memcpy(room + threads_size, faults, fault_count * sizeof *faults);

    prof_moment *moment = prof_draft_head(draft);
    moment->mapped_size = draft->buffer.capacity;
    moment->thread_count = thread_count;
    moment->threads_at = draft->buffer.len;
    moment->fault_count = fault_count;
    moment->faults_at = draft->buffer.len + threads_size;
    return moment;
}

/* Leaves the calls that ended after the moment. Their extremes are known only to a bucket. */
static void prof_subtract_path(prof_calls *calls, const prof_moment *moment, size_t path)
{
    const size_t place = path < moment->path_count ? ((const size_t *)(moment + 1))[path] : 0;
    if (!place)
        return;
    prof_sums before;
    memcpy(&before, prof_moment_at(moment, place), sizeof before);
    prof_sums_add(&calls->sums, &before, -1);
    calls->sums.binned = prof_subtract_packed(
        &calls->histogram, (const uint64_t *)prof_moment_at(moment, place + sizeof before));

    if (!calls->sums.measured) {
        calls->min_ns = UINT64_MAX;
        calls->max_ns = 0;
    } else if (calls->sums.measured == 1) {
        calls->min_ns = calls->max_ns = (uint64_t)calls->sums.measured_ns;
    } else if (calls->sums.binned == calls->sums.measured) {
        prof_rank_search search = prof_search_ranks(&calls->histogram);
        calls->min_ns =
            prof_max(calls->min_ns, prof_bucket_lowest(prof_bucket_at_rank(&search, 1)));
        calls->max_ns = prof_min(
            calls->max_ns, prof_bucket_highest(prof_bucket_at_rank(&search, calls->sums.binned)));
    }
}

static void prof_subtract_threads(prof_thread_row *threads, size_t count, const prof_moment *moment)
{
    const prof_thread_sums *before =
        (const prof_thread_sums *)prof_moment_at(moment, moment->threads_at);
    for (size_t i = 0; i < count && i < moment->thread_count; i++) {
        threads[i].sums.calls -= before[i].calls;
        threads[i].sums.busy_ns -= before[i].busy_ns;
        threads[i].sums.unaccounted_ns -= before[i].unaccounted_ns;
        threads[i].sums.probe_ns -= before[i].probe_ns;
        threads[i].sums.in_open_ns -= before[i].in_open_ns;
    }
}

static void prof_subtract_faults(prof_section_faults *faults, size_t count,
                                 const prof_moment *moment)
{
    const prof_section_faults *before =
        (const prof_section_faults *)prof_moment_at(moment, moment->faults_at);
    const prof_section_faults *end = before + moment->fault_count;
    for (size_t i = 0; i < count; i++) {
        while (before < end && before->section < faults[i].section)
            before++;
        for (size_t kind = 0;
             before < end && before->section == faults[i].section && kind < PROF_FAULT_KINDS;
             kind++)
            faults[i].counts[kind] = prof_sub_or_zero(faults[i].counts[kind], before->counts[kind]);
    }
}

/* src/read/row.h */
/* A row: the figures that pages show of some calls. */

/* A section, a span or a path. */
typedef struct prof_row {
    prof_text name; /* `data` is NULL for a path number that is not in use */
    prof_section section;
    bool is_span, estimated, too_short;
    prof_stats stats;
    prof_u128 measured_ns;
    uint64_t measured, self_off_cpu_ns;
    const uint64_t *packed_buckets; /* of sections, with PROF_WITH_BUCKETS */

    /* Of paths. A parent's number is lower than its children's. */
    struct prof_row *parent;
    size_t depth;
    uint64_t usual_ns, calls_ever; /* since start, whatever the window */

    /* For pages to use. */
    uint64_t rank;
    bool matches, chosen, shown;
    struct prof_row *first_child, *next_sibling;
    const struct prof_row *way_down;
} prof_row;

/* Names never change, so they are not copied. */
static prof_text prof_section_name(prof_section section)
{
    const prof_name *name = prof_name_of(section);
    const size_t len = name ? PROF_PEEK(name->len) : 0;
    if (!len || len > PROF_NAME_BYTES || !prof_arena_holds(name, sizeof *name + len))
        return prof_text_of("(unreadable)");
    return prof_text_at(prof_name_text(name), len);
}

static uint64_t prof_saturate(prof_u128 sum)
{
    return sum >> 127 ? 0 : sum > UINT64_MAX ? UINT64_MAX : (uint64_t)sum;
}

static uint64_t prof_within(uint64_t ns, const prof_calls *calls)
{
    return prof_min(prof_max(ns, calls->min_ns), calls->max_ns);
}

/* Keeps the estimates within what is possible. If the probes seem to have cost more than all the
 * self time, they cost that much less. */
static void prof_settle(prof_sums *sums)
{
    const uint64_t total_ns = prof_saturate(sums->total_ns);
    const uint64_t self_ns = prof_min(prof_saturate(sums->self_ns), total_ns);
    if (!self_ns)
        sums->probe_ns = prof_not_negative(sums->probe_ns + (uint64_t)sums->self_ns);
    sums->self_ns = self_ns;
    sums->total_ns = total_ns;
    sums->off_cpu_ns = prof_min(prof_saturate(sums->off_cpu_ns), total_ns);
    sums->self_off_cpu_ns = prof_min(prof_saturate(sums->self_off_cpu_ns), self_ns);
}

static void prof_row_fill(prof_row *row, prof_section section, const prof_calls *calls)
{
    const prof_sums *sums = &calls->sums;
    prof_stats *stats = &row->stats;
    row->name = prof_section_name(section);
    row->section = section;
    row->measured = sums->measured;
    row->measured_ns = sums->measured_ns;
    row->self_off_cpu_ns = prof_saturate(sums->self_off_cpu_ns);
    row->estimated = sums->measured < sums->calls;
    stats->calls = sums->calls;
    stats->timed = sums->binned;
    stats->total_ns = prof_saturate(sums->total_ns);
    stats->self_ns = prof_saturate(sums->self_ns);
    stats->off_cpu_ns = prof_saturate(sums->off_cpu_ns);
    if (sums->measured) {
        stats->min_ns = calls->min_ns;
        stats->max_ns = calls->max_ns;
        stats->mean_ns = prof_within(prof_saturate(sums->measured_ns / sums->measured), calls);
        row->too_short =
            !row->is_span && !row->estimated && stats->mean_ns < 2 * prof_section_cost_ns();
    }
    if (sums->binned) {
        prof_rank_search search = prof_search_ranks(&calls->histogram);
        stats->p50_ns = prof_within(prof_percentile(&search, sums->binned, 500), calls);
        stats->p90_ns = prof_within(prof_percentile(&search, sums->binned, 900), calls);
        stats->p99_ns = prof_within(prof_percentile(&search, sums->binned, 990), calls);
        stats->p999_ns = prof_within(prof_percentile(&search, sums->binned, 999), calls);
    }
}

/* src/read/snapshot.h */
/* A snapshot: the figures of every section, path and thread, since start or since a moment, in
 * private memory. Taking one waits for no writer, and is safe in a signal handler. */

/* The parts of a snapshot, beyond the threads and the faults. */
enum {
    PROF_WITH_BUCKETS = 1,
    PROF_WITH_OPEN_SECTIONS = 2,
    PROF_WITH_MOMENT = 4,
    PROF_WITH_SECTIONS = 8, /* and the totals */
    PROF_WITH_PATHS = 16    /* only with the sections */
};

typedef struct prof_snapshot {
    prof_scratch *scratch;
    unsigned parts;
    const prof_moment *since;
    prof_moment *moment; /* with PROF_WITH_MOMENT; the caller frees it */

    uint64_t taken_ns, utc_ns, uptime_ns, window_ns;
    bool enabled, has_flipped; /* the switch, now and in the window */
    int64_t slip_ticks;        /* of the counter against the kernel's clock, since start */
    size_t arena_used;
    uint64_t probe_ns, unaccounted_ns;
    prof_u128 self_ns;

    size_t name_count;   /* one more than the highest section */
    prof_row **sections; /* those with calls, spans among them */
    size_t section_count;
    prof_row *paths; /* by number */
    size_t path_count;
    prof_thread_row *threads; /* by shard */
    size_t thread_count;
    prof_section_faults *faults;
    size_t fault_count;

    /* Working memory. */
    prof_calls *of_tally, *of_path, *of_section;
    prof_moment_draft draft;
    prof_budget budget;
} prof_snapshot;

static void prof_add_section_row(prof_snapshot *snapshot, prof_section section, bool is_span,
                                 const prof_calls *calls)
{
    prof_row *row = calls->sums.calls ? PROF_SCRATCH(snapshot->scratch, prof_row, 1) : NULL;
    if (!row)
        return;
    row->is_span = is_span;
    prof_row_fill(row, section, calls);
    snapshot->sections[snapshot->section_count++] = row;
    snapshot->self_ns += row->stats.self_ns;
    if (!(snapshot->parts & PROF_WITH_BUCKETS))
        return;
    const size_t most = prof_packed_words_at_most(&calls->histogram);
    uint64_t *packed = PROF_SCRATCH(snapshot->scratch, uint64_t, most);
    if (packed)
        prof_scratch_shrink(snapshot->scratch, packed,
                            prof_pack(packed, &calls->histogram) * sizeof *packed);
    row->packed_buckets = packed;
}

/* A large profile is out of cache, so a tally's buckets are sent for one turn before they are read,
 * and the tally itself two. */
static void prof_fetch_ahead(const prof_tally *tally)
{
    if (!PROF_HOLDS(tally))
        return;
    prof_prefetch(PROF_PEEK(tally->next), sizeof *tally);
    prof_prefetch_buckets(tally);
}

/* Adds up the threads' tallies of a path in `of_path`. */
static void prof_sum_tallies(prof_snapshot *snapshot, const prof_path *path, prof_section section,
                             bool is_span)
{
    prof_calls_clear(snapshot->of_path);
    const prof_tally *tally = PROF_LOAD(path->tallies);
    prof_fetch_ahead(tally);
    for (; PROF_MAY_FOLLOW(&snapshot->budget, tally); tally = PROF_PEEK(tally->next)) {
        prof_fetch_ahead(PROF_PEEK(tally->next));
        prof_read_tally(snapshot->of_tally, tally, is_span, &snapshot->budget);
        prof_calls_add(snapshot->of_path, snapshot->of_tally);
        const size_t thread = PROF_PEEK(tally->thread);
        if (thread < snapshot->thread_count)
            prof_thread_add_calls(&snapshot->threads[thread], section, &snapshot->of_tally->sums);
    }
}

/* Returns whether it is the path of a span. */
static bool prof_read_path(prof_snapshot *snapshot, const prof_path *path, prof_section section)
{
    const size_t number = PROF_PEEK(path->number), parent = PROF_PEEK(path->parent);
    prof_calls *calls = snapshot->of_path;
    prof_calls_clear(calls);
    if (number >= snapshot->path_count || number < PROF_FIRST_PATH || parent >= number)
        return false; /* newer than the snapshot */
    prof_sum_tallies(snapshot, path, section, parent == PROF_SPANS);
    if (snapshot->parts & PROF_WITH_MOMENT)
        prof_draft_add_path(&snapshot->draft, number, calls);
    if (!(snapshot->parts & PROF_WITH_SECTIONS)) {
        prof_calls_clear(calls);
        return false;
    }

    prof_row *row = snapshot->paths ? &snapshot->paths[number] : NULL;
    if (row && calls->sums.binned) {
        prof_rank_search search = prof_search_ranks(&calls->histogram);
        row->usual_ns = prof_within(prof_percentile(&search, calls->sums.binned, 500), calls);
        row->calls_ever = calls->sums.calls;
    }
    if (snapshot->since)
        prof_subtract_path(calls, snapshot->since, number);
    prof_settle(&calls->sums);
    snapshot->probe_ns += calls->sums.probe_ns;
    if (row) {
        row->is_span = parent == PROF_SPANS;
        row->parent = parent >= PROF_FIRST_PATH ? &snapshot->paths[parent] : NULL;
        prof_row_fill(row, section, calls);
    }
    return parent == PROF_SPANS;
}

static void prof_read_section(prof_snapshot *snapshot, prof_section section)
{
    const prof_name *name = prof_name_of(section);
    const prof_path *unread[64 + 2]; /* the trie is no deeper than its key has bits */
    size_t count = 0;
    bool has_span = false;
    if (name)
        unread[count++] = PROF_LOAD(name->paths);
    prof_calls_clear(snapshot->of_section);
    while (count) {
        const prof_path *path = unread[--count];
        if (!PROF_MAY_FOLLOW(&snapshot->budget, path) || count + 2 > PROF_COUNT_OF(unread))
            continue;
        unread[count++] = PROF_LOAD(path->branches[0]);
        unread[count++] = PROF_LOAD(path->branches[1]);
        if (!prof_read_path(snapshot, path, section)) {
            prof_calls_add(snapshot->of_section, snapshot->of_path);
        } else if (!has_span) {
            prof_add_section_row(snapshot, section, true, snapshot->of_path);
            has_span = true;
        }
    }
    prof_add_section_row(snapshot, section, false, snapshot->of_section);
}

static void prof_read_faults(prof_snapshot *snapshot, size_t sections)
{
    uint64_t *abandoned = PROF_SCRATCH(snapshot->scratch, uint64_t, sections);
    snapshot->faults = PROF_SCRATCH(snapshot->scratch, prof_section_faults, sections);
    if (snapshot->scratch->failed)
        return;
    for (prof_section section = 1; section < sections; section++) {
        const prof_name *name = prof_name_of(section);
        abandoned[section] = name ? PROF_LOAD(name->faults[PROF_ABANDONED]) : 0;
    }
    for (size_t i = 0; i < snapshot->thread_count; i++)
        prof_count_left_open(&snapshot->threads[i], abandoned, sections, snapshot->scratch);
    for (prof_section section = 1; section < sections; section++) {
        const prof_name *name = prof_name_of(section);
        prof_section_faults *faults = &snapshot->faults[snapshot->fault_count];
        uint64_t any = 0;
        for (size_t kind = 0; name && kind < PROF_FAULT_KINDS; kind++)
            any |= faults->counts[kind] =
                kind == PROF_ABANDONED ? abandoned[section] : PROF_LOAD(name->faults[kind]);
        faults->section = section;
        snapshot->fault_count += any != 0;
    }
}

static void prof_read_threads(prof_snapshot *snapshot)
{
    const size_t count = prof_min(PROF_LOAD(prof_shared->shard_count), PROF_THREADS);
    snapshot->threads = PROF_SCRATCH(snapshot->scratch, prof_thread_row, count);
    snapshot->thread_count = snapshot->threads ? count : 0;
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        prof_read_thread(&snapshot->threads[i], PROF_LOAD(prof_shared->shards[i]),
                         &snapshot->budget);
        if (snapshot->parts & PROF_WITH_OPEN_SECTIONS)
            prof_read_open_sections(&snapshot->threads[i], snapshot->scratch);
    }
}

static void prof_total_threads(prof_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        prof_thread_sums *sums = &snapshot->threads[i].sums;
        snapshot->probe_ns += prof_not_negative(sums->probe_ns);
        sums->unaccounted_ns = prof_not_negative(sums->unaccounted_ns);
        sums->in_open_ns = prof_not_negative(sums->in_open_ns);
        sums->busy_ns = prof_not_negative(sums->busy_ns);
        snapshot->unaccounted_ns =
            prof_saturate((prof_u128)snapshot->unaccounted_ns + sums->unaccounted_ns);
    }
}

static void prof_link_paths(prof_snapshot *snapshot)
{
    for (prof_row *row = snapshot->paths; row < snapshot->paths + snapshot->path_count; row++) {
        if (row->parent && !row->parent->name.data)
            row->parent = NULL;
        if (row->name.data)
            row->depth = row->parent ? row->parent->depth + 1 : 1;
    }
}

/* Starts a snapshot with room for `sections` sections, and reads nothing yet. */
static bool prof_snapshot_begin(prof_snapshot *snapshot, prof_scratch *scratch, size_t sections,
                                unsigned parts)
{
    memset(snapshot, 0, sizeof *snapshot);
    snapshot->scratch = scratch;
    snapshot->parts = parts;
    snapshot->budget = prof_full_budget();
    snapshot->path_count = PROF_FIRST_PATH + prof_min(PROF_LOAD(*prof_paths_made),
                                                      prof_arena_used() / sizeof(prof_path));
    snapshot->of_tally = PROF_SCRATCH(scratch, prof_calls, 1);
    snapshot->of_path = PROF_SCRATCH(scratch, prof_calls, 1);
    snapshot->of_section = PROF_SCRATCH(scratch, prof_calls, 1);
    snapshot->sections = PROF_SCRATCH(scratch, prof_row *, 2 * sections);
    return !scratch->failed;
}

/* `since` may be NULL. False if memory ran out. */
static bool prof_snapshot_take(prof_snapshot *snapshot, prof_scratch *scratch, unsigned parts,
                               const prof_moment *since)
{
    const size_t sections = prof_min(PROF_LOAD(prof_names->last_section), PROF_SECTIONS - 1) + 1;
    if (!prof_snapshot_begin(snapshot, scratch, sections, parts))
        return false;
    if (parts & PROF_WITH_PATHS &&
        (snapshot->paths = PROF_SCRATCH(scratch, prof_row, snapshot->path_count)) == NULL)
        return false;
    const prof_anchor now = prof_anchor_now(2);

    snapshot->name_count = sections;
    snapshot->since = since;
    snapshot->taken_ns = now.ns;
    snapshot->utc_ns = prof_kernel_ns(CLOCK_REALTIME);
    snapshot->uptime_ns = now.ns - prof_clock.loaded.ns;
    snapshot->window_ns = since ? now.ns - since->taken_ns : snapshot->uptime_ns;
    snapshot->slip_ticks = prof_clock_slip(&prof_clock.loaded, &now);
    snapshot->enabled = PROF_LOAD(prof_shared->gate) != 0;
    const uint32_t flips = PROF_LOAD(prof_shared->flips);
    snapshot->has_flipped = flips != (since ? since->flips : 0);
    snapshot->arena_used = prof_arena_used();

    if (parts & PROF_WITH_MOMENT)
        prof_draft_begin(&snapshot->draft, now.ns, flips, snapshot->path_count);
    prof_read_threads(snapshot);
    for (prof_section section = 1;
         section < sections && parts & (PROF_WITH_SECTIONS | PROF_WITH_MOMENT); section++)
        prof_read_section(snapshot, section);
    prof_read_faults(snapshot, sections);
    if (parts & PROF_WITH_MOMENT) {
        snapshot->draft.failed |= scratch->failed;
        snapshot->moment =
            prof_draft_finish(&snapshot->draft, snapshot->threads, snapshot->thread_count,
                              snapshot->faults, snapshot->fault_count);
    }
    if (since) {
        prof_subtract_threads(snapshot->threads, snapshot->thread_count, since);
        prof_subtract_faults(snapshot->faults, snapshot->fault_count, since);
    }
    snapshot->since = NULL;
    prof_total_threads(snapshot);
    if (snapshot->paths)
        prof_link_paths(snapshot);
    return !scratch->failed;
}

/* Room to unpack a row's buckets in: working memory that a taken snapshot no longer needs. */
static prof_histogram *prof_spare_histogram(prof_snapshot *snapshot)
{
    return &snapshot->of_path->histogram;
}

/* NULL if memory ran out. */
static prof_moment *prof_moment_take(void)
{
    prof_scratch scratch = {NULL, 0, false};
    prof_snapshot snapshot;
    prof_snapshot_take(&snapshot, &scratch, PROF_WITH_MOMENT, NULL);
    prof_scratch_free(&scratch);
    return snapshot.moment;
}

/* src/read/stats.h */
/* prof_read: a snapshot of one section, for the host's own statistics. */

int prof_read(prof_section section, prof_stats *stats)
{
    if (!stats)
        return prof_fail(EINVAL);
    memset(stats, 0, sizeof *stats);
    if (!prof_ready())
        return prof_fail(ENOMEM);
    if (!prof_name_of(section))
        return prof_fail(EINVAL);

    prof_scratch scratch = {NULL, 0, false};
    prof_snapshot snapshot;
    if (prof_snapshot_begin(&snapshot, &scratch, 1, PROF_WITH_SECTIONS))
        prof_read_section(&snapshot, section);
    if (snapshot.section_count) /* a section comes after the span of its name */
        *stats = snapshot.sections[snapshot.section_count - 1]->stats;
    const bool failed = scratch.failed;
    prof_scratch_free(&scratch);
    return failed ? prof_fail(ENOMEM) : 0;
}

/* src/pages/escape.h */
/* Users' text in each format. Whatever a format cannot carry, or a terminal would obey, becomes
 * \xHH. A backslash that would read as such an escape becomes \x5c, so distinct texts stay so. */

typedef enum prof_style {
    PROF_TERMINAL,
    PROF_JSON,   /* inside a string */
    PROF_LABEL,  /* inside a Prometheus label value */
    PROF_FOLDED, /* a frame of a folded stack */
} prof_style;

/* The length of the UTF-8 character at the front of `text`, or 0 if there is none. */
static size_t prof_utf8_decode(prof_text text, uint32_t *code)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char first = (unsigned char)text.data[0];
    const size_t len = first < 0x80   ? 1
                       : first < 0xc0 ? 0
                       : first < 0xe0 ? 2
                       : first < 0xf0 ? 3
                                      : 4;
    if (!len || len > text.len || first > 0xf4)
        return 0;
    *code = len == 1 ? first : first & 0x7fu >> len;
    for (size_t i = 1; i < len; i++) {
        if (((unsigned char)text.data[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | ((unsigned char)text.data[i] & 0x3fu);
    }
    return *code < lowest[len] || *code > 0x10ffff || (*code & ~0x7ffu) == 0xd800 ? 0 : len;
}

/* Controls, the invisible marks that break lines or turn the direction of text, and the two
 * characters that XML forbids. */
static bool prof_is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfffe || code == 0xffff;
}

/* Columns on a terminal: none for combining marks, two for East Asian scripts and emoji. */
static size_t prof_columns_of(uint32_t code)
{
    if ((code >= 0x300 && code < 0x370) || (code >= 0x200b && code <= 0x200d) || code >> 4 == 0xfe0)
        return 0;
    const bool wide = (code >= 0x1100 && code < 0x1160) || (code >= 0x2e80 && code < 0xa4d0) ||
                      (code >= 0xac00 && code < 0xd7a4) || (code >= 0xf900 && code < 0xfb00) ||
                      (code >= 0xff00 && code <= 0xff60) || (code >= 0x1f300 && code < 0x1fb00) ||
                      code >> 17 == 1;
    return wide ? 2 : 1;
}

static bool prof_is_own_row_name(prof_text text)
{
    return prof_text_choice(text, "(probes),(unaccounted)") == 0;
}

/* Whether a printable character would be misread at this place. */
static bool prof_is_misread(prof_text text, size_t at, prof_style style)
{
    prof_text after = prof_text_after(text, at + 1);
    const bool bare = style == PROF_TERMINAL || style == PROF_FOLDED;
    switch (text.data[at]) {
    case '\\':
        return after.len && after.data[0] == 'x' &&
               prof_text_is_hex_byte(prof_text_after(after, 1));
    case '(':
        return bare && at == 0 && prof_is_own_row_name(text);
    case ';':
        return style == PROF_FOLDED;
    case ' ': /* "worker 1" would be taken for a frame and a weight */
        return bare && (at == 0 || !after.len ||
                        (style == PROF_FOLDED && !prof_text_strip(after, "0123456789.").len));
    default:
        return false;
    }
}

/* What one character of a text is written as. */
typedef struct prof_piece {
    char bytes[16];
    size_t len, columns, taken;
} prof_piece;

static void prof_piece_add(prof_piece *piece, const char *prefix, uint32_t value, int hex_digits)
{
    while (*prefix)
        piece->bytes[piece->len++] = *prefix++;
    while (hex_digits-- > 0)
        piece->bytes[piece->len++] = "0123456789abcdef"[value >> 4 * hex_digits & 15];
    piece->columns = piece->len;
}

/* Characters that stand for themselves in every style and place. */
PROF_INLINE bool prof_is_plain(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= ':') || c == '_';
}

static prof_piece prof_escape_at(prof_text text, size_t at, prof_style style)
{
    const bool quoted = style == PROF_JSON || style == PROF_LABEL;
    prof_piece piece = {{0}, 0, 0, 1};
    uint32_t code = 0;
    const size_t len = prof_utf8_decode(prof_text_after(text, at), &code);
    if (len && style == PROF_LABEL && code == '\n') {
        prof_piece_add(&piece, "\\n", 0, 0);
    } else if (len && style == PROF_JSON && (prof_is_control(code) || code == '<')) {
        prof_piece_add(&piece, "\\u", code, 4);
        piece.taken = len;
    } else if (!len || prof_is_control(code) || prof_is_misread(text, at, style)) {
        prof_piece_add(&piece, quoted ? "\\\\x" : "\\x", (unsigned char)text.data[at], 2);
    } else {
        if (quoted && (code == '"' || code == '\\'))
            piece.bytes[piece.len++] = '\\';
        memcpy(piece.bytes + piece.len, text.data + at, len);
        piece.len += len;
        piece.columns = prof_columns_of(code);
        piece.taken = len;
    }
    return piece;
}

typedef struct prof_extent {
    size_t bytes, columns;
} prof_extent;

static prof_extent prof_escaped_extent(prof_text text, prof_style style)
{
    prof_extent extent = {0, 0};
    for (size_t at = 0; at < text.len;) {
        prof_piece piece = {{0}, 1, 1, 1};
        if (!prof_is_plain(text.data[at]))
            piece = prof_escape_at(text, at, style);
        extent.bytes += piece.len;
        extent.columns += piece.columns;
        at += piece.taken;
    }
    return extent;
}

/* src/pages/numbers.h */
/* Numbers, durations and dates as text, with no locale and no stdio. */

/* Short enough to return by value. Always ends in a NUL. */
typedef struct prof_figure {
    char text[40];
    size_t len;
} prof_figure;

typedef enum prof_unit {
    PROF_UNIT_AUTO,
    PROF_UNIT_NS,
    PROF_UNIT_US,
    PROF_UNIT_MS,
    PROF_UNIT_S,
    PROF_UNIT_CYCLES
} prof_unit;

enum { PROF_MOST_DIGITS = 20 };

/* Writes `number` in at least `digits` digits, and returns the end. */
PROF_INLINE char *prof_digits(char *out, uint64_t number, size_t digits)
{
    size_t len = 1;
    for (uint64_t power = 10; len < PROF_MOST_DIGITS && number >= power; power *= 10)
        len++;
    len = prof_max(len, digits);
    for (size_t i = len; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + len;
}

static void prof_figure_add(prof_figure *figure, const char *text)
{
    while (*text)
        figure->text[figure->len++] = *text++;
}

static void prof_figure_add_number(prof_figure *figure, uint64_t number, size_t digits)
{
    figure->len = (size_t)(prof_digits(figure->text + figure->len, number, digits) - figure->text);
}

static prof_figure prof_figure_of(const char *text)
{
    prof_figure figure = {{0}, 0};
    prof_figure_add(&figure, text);
    return figure;
}

/* `scaled` over 10 to the power of `decimals`. */
static prof_figure prof_decimal(prof_u128 scaled, size_t decimals, const char *suffix)
{
    uint64_t divisor = 1;
    for (size_t i = 0; i < decimals; i++)
        divisor *= 10;
    const uint64_t whole = scaled >> 64 ? (uint64_t)(scaled / divisor) : (uint64_t)scaled / divisor;
    prof_figure figure = {{0}, 0};
    prof_figure_add_number(&figure, whole, 1);
    if (decimals) {
        prof_figure_add(&figure, ".");
        prof_figure_add_number(&figure, (uint64_t)scaled - whole * divisor, decimals);
    }
    prof_figure_add(&figure, suffix);
    return figure;
}

static prof_figure prof_number(uint64_t number)
{
    return prof_decimal(number, 0, "");
}

/* part * scale / whole, rounded; 0 of nothing. */
static uint64_t prof_ratio(uint64_t part, prof_u128 whole, uint64_t scale)
{
    return whole ? (uint64_t)(((prof_u128)part * scale + whole / 2) / whole) : 0;
}

typedef struct prof_scale_step {
    uint64_t size, below; /* it is used for fewer than `below` of itself */
    const char *suffix;
} prof_scale_step;

/* Three significant digits, in the first step that suits. The last must suit all that is left. */
static prof_figure prof_three_digits(uint64_t value, const prof_scale_step *step)
{
    while (value / step->size + (value % step->size * 2 >= step->size) >= step->below)
        step++;
    for (uint64_t power = 100, decimals = 2; step->size > 1 && decimals; power /= 10, decimals--)
        if (prof_ratio(value, step->size, power) < 1000)
            return prof_decimal(prof_ratio(value, step->size, power), decimals, step->suffix);
    return prof_decimal(prof_ratio(value, step->size, 1), 0, step->suffix);
}

static prof_figure prof_duration(uint64_t ns)
{
    static const prof_scale_step steps[] = {{1, 1000, "ns"},
                                            {PROF_MICROSECOND, 1000, "us"},
                                            {PROF_MILLISECOND, 1000, "ms"},
                                            {PROF_SECOND, 120, "s"},
                                            {PROF_MINUTE, 120, "min"},
                                            {PROF_HOUR, 48, "h"},
                                            {24 * PROF_HOUR, UINT64_MAX, "d"}};
    return ns ? prof_three_digits(ns, steps) : prof_figure_of("0");
}

static prof_figure prof_magnitude(uint64_t hundredths)
{
    static const prof_scale_step steps[] = {{100, 1000, ""},
                                            {UINT64_C(100000), 1000, "k"},
                                            {UINT64_C(100000000), 1000, "M"},
                                            {UINT64_C(100000000000), UINT64_MAX, "G"}};
    return prof_three_digits(hundredths, steps);
}

static prof_figure prof_time_in(uint64_t ns, prof_unit unit)
{
    switch (unit) {
    case PROF_UNIT_NS:
        return prof_number(ns);
    case PROF_UNIT_US:
        return prof_decimal(ns, 3, "");
    case PROF_UNIT_MS:
        return prof_decimal((ns + 500) / 1000, 3, "");
    case PROF_UNIT_S:
        return prof_decimal((ns + 500) / 1000, 6, "");
    case PROF_UNIT_CYCLES:
        return prof_number(prof_ns_to_ticks(ns));
    default:
        return prof_duration(ns);
    }
}

static prof_figure prof_percent(uint64_t part, prof_u128 whole)
{
    return prof_decimal(prof_ratio(part, whole, 1000), 1, "%");
}

static prof_figure prof_rate(uint64_t count, uint64_t span_ns)
{
    return prof_magnitude(prof_ratio(count, span_ns, 100 * PROF_SECOND));
}

static bool prof_is_leap_year(uint64_t year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static uint64_t prof_days_in(uint64_t year, uint64_t month)
{
    static const unsigned char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return month == 1 && prof_is_leap_year(year) ? 29 : days[month];
}

/* As in 2027-01-02T15:04:05.678Z. gmtime_r takes a lock, so a signal handler cannot use it. */
static prof_figure prof_utc(uint64_t ns)
{
    uint64_t day = ns / (24 * PROF_HOUR), year = 1970, month = 0;
    for (; day >= 365u + prof_is_leap_year(year); year++)
        day -= 365u + prof_is_leap_year(year);
    for (; day >= prof_days_in(year, month); month++)
        day -= prof_days_in(year, month);

    const uint64_t fields[] = {year,
                               month + 1,
                               day + 1,
                               ns / PROF_HOUR % 24,
                               ns / PROF_MINUTE % 60,
                               ns / PROF_SECOND % 60,
                               ns / PROF_MILLISECOND % 1000};
    static const char *const after[] = {"-", "-", "T", ":", ":", ".", "Z"};
    prof_figure figure = {{0}, 0};
    for (size_t i = 0; i < PROF_COUNT_OF(fields); i++) {
        prof_figure_add_number(&figure, fields[i], i == 6 ? 3 : 2);
        prof_figure_add(&figure, after[i]);
    }
    return figure;
}

/* src/pages/writer.h */
/* The one way out for every page: a buffer in front of a prof_write_fn. After the first failure it
 * writes nothing more, so pages need not check. */

#include <stdarg.h>

typedef struct prof_writer {
    char *at, *end, *buffer;
    prof_write_fn write;
    void *ctx;
    prof_style style; /* of users' text */
    bool stopped;
} prof_writer;

static prof_writer prof_writer_on(char *buffer, size_t size, prof_write_fn write, void *ctx)
{
    const prof_writer out = {buffer, buffer + size, buffer, write, ctx, PROF_TERMINAL, false};
    return out;
}

PROF_NOINLINE static void prof_flush(prof_writer *out)
{
    if (!out->stopped && out->at > out->buffer)
        out->stopped = out->write(out->ctx, out->buffer, (size_t)(out->at - out->buffer)) != 0;
    out->at = out->buffer;
}

/* Makes room at `out->at` for a few bytes: no more than 64. */
PROF_INLINE void prof_reserve(prof_writer *out, size_t size)
{
    if (PROF_UNLIKELY(size > (size_t)(out->end - out->at)))
        prof_flush(out);
}

PROF_INLINE void prof_put_char(prof_writer *out, char c)
{
    prof_reserve(out, 1);
    *out->at++ = c;
}

static void prof_put_bytes(prof_writer *out, const char *data, size_t len)
{
    while (len) {
        prof_reserve(out, 1);
        const size_t part = prof_min(len, (size_t)(out->end - out->at));
        memcpy(out->at, data, part);
        out->at += part;
        data += part;
        len -= part;
    }
}

static void prof_put(prof_writer *out, const char *text)
{
    prof_put_bytes(out, text, strlen(text));
}

static void prof_put_repeated(prof_writer *out, char c, size_t count)
{
    while (count-- > 0)
        prof_put_char(out, c);
}

PROF_INLINE void prof_put_number(prof_writer *out, uint64_t number)
{
    prof_reserve(out, PROF_MOST_DIGITS);
    out->at = prof_digits(out->at, number, 1);
}

static void prof_put_escaped(prof_writer *out, prof_text text)
{
    for (size_t at = 0; at < text.len;) {
        if (prof_is_plain(text.data[at])) {
            prof_put_char(out, text.data[at++]);
        } else {
            const prof_piece piece = prof_escape_at(text, at, out->style);
            prof_put_bytes(out, piece.bytes, piece.len);
            at += piece.taken;
        }
    }
}

/* The arguments of a %.*s. */
#define PROF_ESCAPED(text) (int)(text).len, (text).data

static void prof_vprint(prof_writer *out, const char *format, va_list arguments)
{
    for (; *format; format++) {
        if (*format != '%' || *++format == '%') {
            prof_put_char(out, *format);
        } else if (*format == 's') {
            prof_put(out, va_arg(arguments, const char *));
        } else if (*format == 'u') {
            prof_put_number(out, va_arg(arguments, unsigned));
        } else if (*format == 'l') {
            prof_put_number(out, va_arg(arguments, unsigned long));
            format += strlen("u");
        } else {
            const size_t len = (size_t)va_arg(arguments, int);
            prof_put_escaped(out, prof_text_at(va_arg(arguments, const char *), len));
            format += strlen("*s");
        }
    }
}

#define PROF_FORMAT(format_at) __attribute__((format(__printf__, format_at, (format_at) + 1)))

/* Knows %u, %lu, %s for the library's own text, and %.*s for users' text, which it escapes. */
PROF_FORMAT(2) static void prof_print(prof_writer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    prof_vprint(out, format, arguments);
    va_end(arguments);
}

/* src/pages/table.h */
/* Aligned text tables. The caller goes over its rows twice; the first time only measures them:
 *
 *     for (prof_table table = prof_table_of(out, "<name|calls", 0); prof_table_pass(&table);)
 *         for (each row) { prof_cell_text(...); prof_cell(...); }
 */

enum {
    PROF_TABLE_COLUMNS = 16,
    PROF_WIDEST_COLUMN = 72, /* a longer cell shifts its own row only */
    PROF_DEEPEST_INDENT = 24
};

typedef struct prof_table {
    prof_writer *out;
    const char *headings; /* parted by "|"; "<" aligns a column left */
    unsigned hidden;      /* a set of columns */
    int pass;
    size_t column, column_count;
    size_t spaces_owed;
    unsigned left_aligned;
    unsigned char widths[PROF_TABLE_COLUMNS];
} prof_table;

static prof_table prof_table_of(prof_writer *out, const char *headings, unsigned hidden)
{
    prof_table table = {out, headings, hidden, 0, 0, 0, 0, 0, {0}};
    for (prof_text rest = prof_text_of(headings); rest.len; table.column_count++) {
        prof_text heading = prof_text_cut(&rest, '|');
        table.left_aligned |= (unsigned)prof_text_skip(&heading, "<") << table.column_count;
    }
    return table;
}

/* Pads up to a cell of this width. Returns whether the caller should now write it. */
static bool prof_cell_begin(prof_table *table, size_t columns)
{
    unsigned char *width = &table->widths[table->column];
    if (table->hidden >> table->column & 1)
        return false;
    if (table->pass == 1) {
        *width = (unsigned char)prof_max(*width, columns <= PROF_WIDEST_COLUMN ? columns : 0);
        return false;
    }
    const size_t padding = prof_sub_or_zero(*width, columns);
    const bool left = table->left_aligned >> table->column & 1;
    table->spaces_owed += left ? 0 : padding;
    if (columns) {
        prof_put_repeated(table->out, ' ', table->spaces_owed);
        table->spaces_owed = 0;
    }
    table->spaces_owed += (left ? padding : 0) + 2;
    return true;
}

/* The last cell ends the row. */
static void prof_cell_end(prof_table *table)
{
    if (++table->column < table->column_count)
        return;
    if (table->pass == 2)
        prof_put_char(table->out, '\n');
    table->column = table->spaces_owed = 0;
}

/* The library's own text, in ASCII. */
static void prof_cell_word(prof_table *table, prof_text word)
{
    if (prof_cell_begin(table, word.len))
        prof_put_bytes(table->out, word.data, word.len);
    prof_cell_end(table);
}

static void prof_cell(prof_table *table, prof_figure figure)
{
    prof_cell_word(table, prof_text_at(figure.text, figure.len));
}

static void prof_cells_blank(prof_table *table, size_t count)
{
    while (count-- > 0)
        prof_cell_word(table, prof_text_of(""));
}

/* Users' text, `level` steps in. Past the deepest indent, the level is given as a number. */
static void prof_cell_text(prof_table *table, prof_text text, size_t level)
{
    const size_t indent = 2 * prof_min(level, PROF_DEEPEST_INDENT);
    const prof_figure number =
        level > PROF_DEEPEST_INDENT ? prof_decimal(level + 1, 0, ": ") : prof_figure_of("");
    if (prof_cell_begin(table,
                        indent + number.len + prof_escaped_extent(text, PROF_TERMINAL).columns)) {
        prof_put_repeated(table->out, ' ', indent);
        prof_print(table->out, "%s%.*s", number.text, PROF_ESCAPED(text));
    }
    prof_cell_end(table);
}

/* Begins a pass with the headings. False after the second. */
static bool prof_table_pass(prof_table *table)
{
    if (++table->pass > 2)
        return false;
    prof_text rest = prof_text_of(table->headings);
    while (rest.len)
        prof_cell_word(table, prof_text_strip(prof_text_cut(&rest, '|'), "<"));
    return true;
}

/* src/base/sort.h */
/* Heapsort on an array of pointers. qsort may call malloc, so a signal handler cannot use it. */

/* Any pointer to an object, as an element of the array. */
typedef void *__attribute__((may_alias)) prof_item;

typedef bool (*prof_before_fn)(const void *a, const void *b);

static void prof_sift_down(prof_item *heap, size_t count, size_t at, prof_before_fn before)
{
    void *const item = heap[at];
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && before(heap[child], heap[child + 1]))
            child++;
        if (!before(item, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static void prof_sort(void *pointers, size_t count, prof_before_fn before)
{
    prof_item *heap = (prof_item *)pointers;
    for (size_t at = count / 2; at-- > 0;)
        prof_sift_down(heap, count, at, before);
    while (count-- > 1) {
        void *const last = heap[0];
        heap[0] = heap[count];
        heap[count] = last;
        prof_sift_down(heap, count, 0, before);
    }
}

/* src/read/history.h */
/* The history behind "last=": moments, thinned as they age so that one lies within a quarter of any
 * span up to a day. It is private to the process that ticks.
 *
 * One thread ticks at a time. Readers, in any thread or signal handler, pin a slot and never wait;
 * a slot that is pinned is simply thinned at a later tick. */

#define PROF_LONGEST_WINDOW_NS (24 * PROF_HOUR)

/* With moments this far apart, one is within a quarter of a second of any time. */
#define PROF_TICK_EVERY_NS (450 * PROF_MILLISECOND)
#define PROF_TICK_AT_MOST_EVERY_NS (400 * PROF_MILLISECOND)

/* From this span up, slower ticks will do. */
#define PROF_SHORT_WINDOW_NS (5 * PROF_SECOND)
#define PROF_SLOW_TICK_NS (2400 * PROF_MILLISECOND)

/* A day needs 56 at the very most; the rest are for moments that readers hold on to. */
enum { PROF_HISTORY_SLOTS = 64 };

typedef struct prof_history_slot {
    uint32_t pins; /* 0: empty. 1: in use. Each reader adds one. */
    uint64_t taken_ns;
    prof_moment *moment;
} prof_history_slot;

static struct prof_kept_moments {
    uint32_t ticking;
    uint64_t short_window_wanted_until_ns;
    size_t count;
    prof_history_slot *newest_first[PROF_HISTORY_SLOTS]; /* the ticking thread's own */
    prof_history_slot slots[PROF_HISTORY_SLOTS];
} prof_history;

static bool prof_history_pin(prof_history_slot *slot)
{
    uint32_t pins = PROF_LOAD(slot->pins);
    while (pins)
        if (PROF_SWAP_IF(slot->pins, pins, pins + 1))
            return true;
    return false;
}

static void prof_history_unpin(prof_history_slot *slot)
{
    if (slot)
        PROF_FETCH_ADD(slot->pins, UINT32_MAX);
}

static uint64_t prof_distance(uint64_t a, uint64_t b)
{
    return prof_max(a, b) - prof_min(a, b);
}

/* Pins the moment nearest to `span_ns` ago. NULL if the start of the profile is nearer. */
static prof_history_slot *prof_history_find(uint64_t span_ns)
{
    const uint64_t now = prof_steady_ns();
    if (span_ns < PROF_SHORT_WINDOW_NS)
        PROF_STORE(prof_history.short_window_wanted_until_ns, now + PROF_MINUTE);
    prof_history_slot *best = NULL;
    uint64_t best_miss = prof_distance(now - prof_clock.loaded.ns, span_ns);
    for (size_t i = 0; i < PROF_HISTORY_SLOTS; i++) {
        prof_history_slot *slot = &prof_history.slots[i];
        if (!prof_history_pin(slot))
            continue;
        const uint64_t miss = prof_distance(prof_sub_or_zero(now, slot->taken_ns), span_ns);
        prof_history_unpin(miss < best_miss ? best : slot);
        if (miss < best_miss) {
            best = slot;
            best_miss = miss;
        }
    }
    return best;
}

/* A moment can go if its neighbours' ages are within 8 to 5, as any span between them is then
 * within 3/13 of one. Ages only grow closer in ratio, so that goes on holding. */
static bool prof_history_can_spare(size_t at, uint64_t now)
{
    const uint64_t newer_age = now - prof_history.newest_first[at - 1]->taken_ns;
    if (newer_age >= PROF_LONGEST_WINDOW_NS)
        return true;
    return at + 1 < prof_history.count &&
           now - prof_history.newest_first[at + 1]->taken_ns <= newer_age / 5 * 8;
}

static void prof_history_thin(uint64_t now)
{
    for (size_t at = prof_history.count; at-- > 1;) {
        prof_history_slot *slot = prof_history.newest_first[at];
        uint32_t unpinned = 1;
        if (!prof_history_can_spare(at, now) || !PROF_SWAP_IF(slot->pins, unpinned, 0))
            continue;
        prof_moment_free(slot->moment);
        prof_history.count--;
        for (size_t i = at; i < prof_history.count; i++)
            prof_history.newest_first[i] = prof_history.newest_first[i + 1];
    }
}

static void prof_history_add(void)
{
    prof_history_slot *slot = prof_history.slots;
    while (PROF_LOAD(slot->pins))
        slot++;
    slot->moment = prof_moment_take();
    if (!slot->moment)
        return;
    madvise(slot->moment, slot->moment->mapped_size, MADV_DONTFORK);
    slot->taken_ns = slot->moment->taken_ns;
    for (size_t i = prof_history.count++; i > 0; i--)
        prof_history.newest_first[i] = prof_history.newest_first[i - 1];
    prof_history.newest_first[0] = slot;
    PROF_STORE(slot->pins, 1);
}

/* For a forked child, in which the moments are not mapped. */
static void prof_history_forget(void)
{
    memset(&prof_history, 0, sizeof prof_history);
}

/* For when the library is unloaded. Moments that a reader still holds are left to it. */
static void prof_history_free(void)
{
    if (PROF_EXCHANGE(prof_history.ticking, 1))
        return;
    for (size_t i = 0; i < prof_history.count; i++) {
        uint32_t unpinned = 1;
        if (PROF_SWAP_IF(prof_history.newest_first[i]->pins, unpinned, 0))
            prof_moment_free(prof_history.newest_first[i]->moment);
    }
}

void prof_tick(void)
{
    if (!prof_ready() || PROF_EXCHANGE(prof_history.ticking, 1))
        return;
    const int saved_errno = errno;
    const uint64_t now = prof_steady_ns();
    if (!prof_history.count ||
        now - prof_history.newest_first[0]->taken_ns >= PROF_TICK_AT_MOST_EVERY_NS) {
        prof_history_thin(now);
        if (prof_history.count < PROF_HISTORY_SLOTS)
            prof_history_add();
    }
    errno = saved_errno;
    PROF_STORE(prof_history.ticking, 0);
}

/* src/pages/request.h */
/* The request language, "page?option=value&...", as people type it. What is wrong with a request is
 * written out, with what would be right. */

/* In the order of the words in prof_set_sort, and of the figures in prof_rank_of. */
typedef enum prof_sort_key {
    PROF_BY_SELF,
    PROF_BY_TOTAL,
    PROF_BY_CALLS,
    PROF_BY_MEAN,
    PROF_BY_MIN,
    PROF_BY_P50,
    PROF_BY_P90,
    PROF_BY_P99,
    PROF_BY_P999,
    PROF_BY_MAX,
    PROF_BY_OFF_CPU,
    PROF_BY_NAME,
    PROF_BY_DEFAULT
} prof_sort_key;

#define PROF_LONGEST_WATCH_NS PROF_HOUR

enum { PROF_REQUEST_BYTES = 2048 };

/* A value after percent-decoding. */
typedef struct prof_value {
    size_t len;
    char data[PROF_NAME_BYTES + 1];
} prof_value;

typedef struct prof_request {
    uint64_t last_ns, watch_ns; /* 0 if not given */
    prof_sort_key sort;
    prof_unit unit;
    size_t limit; /* SIZE_MAX if not given */
    bool hides_notes;
    prof_value filter, section;
} prof_request;

static prof_text prof_value_text(const prof_value *value)
{
    return prof_text_at(value->data, value->len);
}

/* False if it is too long. A % that starts no escape stands for itself. */
static bool prof_value_decode(prof_value *value, prof_text text)
{
    for (value->len = 0; text.len && value->len < sizeof value->data; value->len++) {
        const bool escape = text.data[0] == '%' && prof_text_is_hex_byte(prof_text_after(text, 1));
        value->data[value->len] =
            (char)(escape ? prof_hex_value(text.data[1]) * 16 + prof_hex_value(text.data[2])
                   : text.data[0] == '+' ? ' '
                                         : text.data[0]);
        text = prof_text_after(text, escape ? 3 : 1);
    }
    return !text.len;
}

/* As in 30, 1.5s, 5 min or 1h30m. A bare number is seconds. Gives 0 for anything else. */
static uint64_t prof_parse_duration(prof_text text)
{
    static const uint64_t units_ms[] = {1, 1000, 60000, 3600000, 86400000};
    uint64_t total_ms = 0;
    for (bool first = true; text.len; first = false) {
        uint64_t whole, thousandths = 0;
        const bool has_whole = prof_text_take_number(&text, &whole);
        const bool has_point = prof_text_skip(&text, ".");
        for (uint64_t weight = 100; has_point && text.len && prof_is_digit(text.data[0]);
             weight /= 10, text = prof_text_after(text, 1))
            thousandths += weight * (uint64_t)(text.data[0] - '0');

        size_t len = 0;
        while (len < text.len && !prof_is_digit(text.data[len]))
            len++;
        const int unit = first && !text.len
                             ? 1
                             : prof_text_choice(prof_text_trim(prof_text_at(text.data, len)),
                                                "ms|s,sec,secs,second,seconds|m,min,mins,minute,"
                                                "minutes|h,hr,hrs,hour,hours|d,day,days");
        if (!(has_whole || has_point) || unit < 0)
            return 0;
        total_ms = prof_min(total_ms + whole * units_ms[unit] + thousandths * units_ms[unit] / 1000,
                            UINT32_MAX);
        text = prof_text_after(text, len);
    }
    return total_ms * PROF_MILLISECOND;
}

static bool prof_set_last(prof_request *request, const prof_value *value)
{
    request->last_ns = prof_parse_duration(prof_text_trim(prof_value_text(value)));
    return request->last_ns >= PROF_SECOND && request->last_ns <= PROF_LONGEST_WINDOW_NS;
}

static bool prof_set_seconds(prof_request *request, const prof_value *value)
{
    request->watch_ns = prof_parse_duration(prof_text_trim(prof_value_text(value)));
    return request->watch_ns && request->watch_ns <= PROF_LONGEST_WATCH_NS;
}

static int prof_value_choice(const prof_value *value, const char *choices)
{
    return prof_text_choice(prof_text_trim(prof_value_text(value)), choices);
}

static bool prof_set_sort(prof_request *request, const prof_value *value)
{
    const int key = prof_value_choice(value, "self,share|total|calls,rate,calls/s|mean|min|p50|p90|"
                                             "p99|p99.9,p999|max|off-cpu,off_cpu|name,section");
    request->sort = key < 0 ? PROF_BY_DEFAULT : (prof_sort_key)key;
    return key >= 0;
}

static bool prof_set_unit(prof_request *request, const prof_value *value)
{
    const int unit = prof_value_choice(value, "auto,time|ns|us,\xc2\xb5s|ms|s|cycles,ticks");
    request->unit = unit < 0 ? PROF_UNIT_AUTO : (prof_unit)unit;
    return unit >= 0;
}

static bool prof_set_limit(prof_request *request, const prof_value *value)
{
    prof_text text = prof_text_trim(prof_value_text(value));
    uint64_t limit;
    const bool valid = prof_text_take_number(&text, &limit) && !text.len && limit;
    request->limit = limit;
    return valid;
}

/* It cannot be undone, so a host may add it to a request that it passes on. */
static bool prof_set_notes(prof_request *request, const prof_value *value)
{
    const int shown = prof_value_choice(value, PROF_OFF_OR_ON);
    request->hides_notes |= shown == 0;
    return shown >= 0;
}

static bool prof_set_filter(prof_request *request, const prof_value *value)
{
    request->filter = *value;
    return true;
}

static bool prof_set_section(prof_request *request, const prof_value *value)
{
    request->section = *value;
    return true;
}

static const struct prof_option {
    const char *name;
    bool (*set)(prof_request *request, const prof_value *value);
    const char *valid;
} prof_options[] = {
    {"last", prof_set_last, "how far to look back, from 1s to 24h, such as 30s or 5m"},
    {"seconds", prof_set_seconds,
     "how long to watch, above 0 and up to 3600; on the endpoint only"},
    {"sort", prof_set_sort,
     "self, total, calls, mean, min, p50, p90, p99, p99.9, max, off-cpu or name"},
    {"filter", prof_set_filter, "part of a name, in any letter case, up to 256 bytes"},
    {"limit", prof_set_limit, "the most rows to show, 1 or more"},
    {"unit", prof_set_unit, "auto, ns, us, ms, s or cycles, for the text pages"},
    {"section", prof_set_section, "the name of a section, up to 256 bytes, for histogram"},
    {"notes", prof_set_notes, "on, or off to leave out the text of prof_note"},
};

static void prof_list_options(prof_writer *out)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_options); i++) {
        prof_print(out, "  %s=", prof_options[i].name);
        prof_put_repeated(out, ' ', 12 - strlen(prof_options[i].name));
        prof_print(out, "%s\n", prof_options[i].valid);
    }
}

static bool prof_parse_option(prof_request *request, prof_text text, prof_writer *out)
{
    const prof_text name = prof_text_trim(prof_text_cut(&text, '='));
    for (size_t i = 0; i < PROF_COUNT_OF(prof_options); i++) {
        const struct prof_option *option = &prof_options[i];
        prof_value value;
        if (!prof_text_is(name, option->name))
            continue;
        text = prof_text_trim(text);
        if (prof_value_decode(&value, text) && option->set(request, &value))
            return true;
        prof_print(out, "prof: '%.*s' is not a value of %s: %s.\n", PROF_ESCAPED(text),
                   option->name, option->valid);
        return false;
    }
    prof_print(out, "prof: there is no option '%.*s'. The options are:\n", PROF_ESCAPED(name));
    prof_list_options(out);
    return false;
}

static bool prof_parse_options(prof_request *request, prof_text text, prof_writer *out)
{
    memset(request, 0, sizeof *request);
    request->sort = PROF_BY_DEFAULT;
    request->limit = SIZE_MAX;
    while (text.len) {
        const prof_text option = prof_text_trim(prof_text_cut(&text, '&'));
        if (option.len && !prof_parse_option(request, option, out))
            return false;
    }
    if (request->last_ns && request->watch_ns)
        prof_put(out, "prof: last= looks back and seconds= watches; give one of them.\n");
    return !(request->last_ns && request->watch_ns);
}

/* src/pages/job.h */
/* A job: one request being answered. A page is a function of a job, which takes a snapshot with
 * prof_look, picks rows from it, and writes them. */

typedef struct prof_job {
    prof_request request;
    prof_writer out;
    prof_scratch scratch;
    prof_snapshot snapshot;
    const prof_moment *since; /* where the window begins, for seconds= and report */
    bool leaves_no_trace;     /* the endpoint's GET must not move the next report's start */
    bool window_is_off;       /* the history has nothing near last= */
    int error;
    size_t warnings;
} prof_job;

/* Takes the snapshot over the window that the request asks for. NULL if memory ran out. */
static prof_snapshot *prof_look(prof_job *job, unsigned parts)
{
    const uint64_t last_ns = job->request.last_ns;
    prof_history_slot *slot = last_ns ? prof_history_find(last_ns) : NULL;
    const bool taken =
        prof_snapshot_take(&job->snapshot, &job->scratch, parts, slot ? slot->moment : job->since);
    prof_history_unpin(slot);
    job->window_is_off = last_ns && prof_distance(job->snapshot.window_ns, last_ns) > last_ns / 4;
    return taken ? &job->snapshot : NULL;
}

static prof_figure prof_time(const prof_job *job, uint64_t ns)
{
    return prof_time_in(ns, job->request.unit);
}

static bool prof_passes_filter(const prof_job *job, prof_text name)
{
    return prof_text_contains(name, prof_value_text(&job->request.filter));
}

static bool prof_shows_everything(const prof_job *job)
{
    return !job->request.filter.len && job->request.limit == SIZE_MAX;
}

static const char *prof_kind_of(const prof_row *row)
{
    return row->is_span ? "span" : "section";
}

/* What a share is a share of. */
static prof_u128 prof_whole_ns(const prof_snapshot *snapshot)
{
    return snapshot->self_ns + snapshot->probe_ns + snapshot->unaccounted_ns;
}

static uint64_t prof_rank_of(const prof_row *row, prof_sort_key key)
{
    const prof_stats *stats = &row->stats;
    const uint64_t ranks[] = {row->is_span ? stats->total_ns : stats->self_ns,
                              stats->total_ns,
                              stats->calls,
                              stats->mean_ns,
                              stats->min_ns,
                              stats->p50_ns,
                              stats->p90_ns,
                              stats->p99_ns,
                              stats->p999_ns,
                              stats->max_ns,
                              stats->off_cpu_ns};
    return (size_t)key < PROF_COUNT_OF(ranks) ? ranks[key] : 0;
}

static bool prof_in_rank_order(const void *a, const void *b)
{
    const prof_row *x = (const prof_row *)a, *y = (const prof_row *)b;
    if (x->rank != y->rank)
        return x->rank > y->rank;
    const int order = prof_text_compare(x->name, y->name);
    return order ? order < 0 : x < y;
}

static bool prof_sections_before_spans(const void *a, const void *b)
{
    const prof_row *x = (const prof_row *)a, *y = (const prof_row *)b;
    return x->is_span != y->is_span ? y->is_span : prof_in_rank_order(a, b);
}

typedef struct prof_rows {
    prof_row **rows;
    size_t count, cut; /* `cut` more passed the filter, but not the limit */
} prof_rows;

static prof_sort_key prof_sort_key_or(const prof_job *job, prof_sort_key usual)
{
    return job->request.sort == PROF_BY_DEFAULT ? usual : job->request.sort;
}

static void prof_rank_rows(const prof_job *job, prof_rows *list, prof_sort_key usual)
{
    for (size_t i = 0; i < list->count; i++)
        list->rows[i]->rank = prof_rank_of(list->rows[i], prof_sort_key_or(job, usual));
    prof_sort(list->rows, list->count, prof_in_rank_order);
    list->cut = prof_sub_or_zero(list->count, job->request.limit);
    list->count -= list->cut;
}

/* The sections and then the spans that the request selects. Uses up the snapshot's list. */
static prof_rows prof_pick_sections(prof_job *job)
{
    prof_rows list = {job->snapshot.sections, 0, 0};
    for (size_t i = 0; i < job->snapshot.section_count; i++)
        if (prof_passes_filter(job, list.rows[i]->name))
            list.rows[list.count++] = list.rows[i];
    prof_rank_rows(job, &list, PROF_BY_SELF);
    prof_sort(list.rows, list.count, prof_sections_before_spans);
    return list;
}

/* A path passes the filter if any name on it does. */
static void prof_match_paths(prof_job *job)
{
    for (size_t i = 0; i < job->snapshot.path_count; i++) {
        prof_row *row = &job->snapshot.paths[i];
        if (row->name.data)
            row->matches =
                (row->parent && row->parent->matches) || prof_passes_filter(job, row->name);
    }
}

/* Marks the paths that the request selects as `chosen`, and them and their ancestors as `shown`.
 * Returns the first of the shown, linked for prof_next_path with siblings in order. */
static prof_row *prof_pick_paths(prof_job *job, size_t *cut)
{
    prof_snapshot *snapshot = &job->snapshot;
    prof_rows list = {PROF_SCRATCH(&job->scratch, prof_row *, snapshot->path_count), 0, 0};
    if (!list.rows)
        return NULL;
    prof_match_paths(job);
    for (prof_row *row = snapshot->paths; row < snapshot->paths + snapshot->path_count; row++)
        if (row->matches && row->stats.calls && !row->is_span)
            list.rows[list.count++] = row;
    prof_rank_rows(job, &list, PROF_BY_TOTAL);
    if (cut)
        *cut = list.cut;

    /* An ancestor that is not chosen, such as one that is still open, ranks as its best heir. */
    for (size_t i = 0; i < list.count; i++)
        list.rows[i]->chosen = list.rows[i]->shown = true;
    for (size_t i = 0, chosen = list.count; i < chosen; i++) {
        for (prof_row *row = list.rows[i]->parent; row && !row->shown; row = row->parent) {
            row->shown = true;
            row->rank = list.rows[i]->rank;
            list.rows[list.count++] = row;
        }
    }
    prof_sort(list.rows, list.count, prof_in_rank_order);
    prof_row *first = NULL;
    while (list.count-- > 0) {
        prof_row *row = list.rows[list.count];
        prof_row **siblings = row->parent ? &row->parent->first_child : &first;
        row->next_sibling = *siblings;
        *siblings = row;
    }
    return first;
}

/* Depth first. */
static const prof_row *prof_next_path(const prof_row *row)
{
    if (row->first_child)
        return row->first_child;
    while (row && !row->next_sibling)
        row = row->parent;
    return row ? row->next_sibling : NULL;
}

/* Writes the names on a path from the outermost in. It marks the way down first, as a path may be
 * too deep for recursion on a signal stack. */
static void prof_put_path(prof_writer *out, const prof_row *path, const char *separator)
{
    const prof_row *row = path;
    for (; row->parent; row = row->parent)
        row->parent->way_down = row;
    for (; row != path; row = row->way_down) {
        prof_put_escaped(out, row->name);
        prof_put(out, separator);
    }
    prof_put_escaped(out, path->name);
}

static bool prof_threads_in_rank_order(const void *a, const void *b)
{
    const prof_thread_row *x = (const prof_thread_row *)a, *y = (const prof_thread_row *)b;
    if (x->rank != y->rank)
        return x->rank > y->rank;
    const int order = prof_text_compare(prof_text_of(x->who.name), prof_text_of(y->who.name));
    return order ? order < 0 : x < y;
}

typedef struct prof_thread_rows {
    prof_thread_row **rows;
    size_t count, cut;
} prof_thread_rows;

/* The threads that `pick` accepts, in the order of the `rank` that it gives them. */
static prof_thread_rows prof_pick_threads(prof_job *job,
                                          bool (*pick)(const prof_job *job, prof_thread_row *row))
{
    const prof_snapshot *snapshot = &job->snapshot;
    prof_thread_rows list = {PROF_SCRATCH(&job->scratch, prof_thread_row *, snapshot->thread_count),
                             0, 0};
    for (size_t i = 0; list.rows && i < snapshot->thread_count; i++)
        if (snapshot->threads[i].shard && pick(job, &snapshot->threads[i]))
            list.rows[list.count++] = &snapshot->threads[i];
    prof_sort(list.rows, list.count, prof_threads_in_rank_order);
    list.cut = prof_sub_or_zero(list.count, job->request.limit);
    list.count -= list.cut;
    return list;
}

/* src/pages/warnings.h */
/* What a reader must know before trusting the figures: each warning says what happened, in which
 * section, and what to do. They are lines on a text page and strings in JSON. */

enum { PROF_WARNINGS_OF_A_KIND = 8 };

PROF_FORMAT(3) static void prof_warn(prof_job *job, const char *advice, const char *format, ...)
{
    const bool json = job->out.style == PROF_JSON;
    prof_put(&job->out, !json ? "warning: " : job->warnings ? ",\"" : "\"");
    va_list arguments;
    va_start(arguments, format);
    prof_vprint(&job->out, format, arguments);
    va_end(arguments);
    prof_print(&job->out, json ? " %s\"" : "\n         %s\n", advice);
    job->warnings++;
}

/* In the order of prof_fault. */
static const struct prof_fault_words {
    const char *counted_as, *what, *advice;
} prof_faults_in_words[PROF_FAULT_KINDS] = {
    {"abandoned", "started and never stopped",
     "Those calls are not counted. Stop it on every way out, or use PROF_scope; after a longjmp, "
     "prof_unwind."},
    {"stray", "stopped when it was not open",
     "Start it on the same thread first, and stop it once. Work that moves between threads needs a "
     "span."},
    {"backwards", "saw the clock go back, or was given a negative duration",
     "Those calls are counted, but not timed. If it goes on, set PROF_CLOCK=monotonic."},
    {"clock", "saw the counter jump or drift against the monotonic clock",
     "Jumps were taken out where they could be placed. If it goes on, set PROF_CLOCK=monotonic."},
    {"dropped", "stood in for a name that was over 255 bytes, or found no room",
     "The limits are 4096 run-time names and 8192 literal ones. Name the kind of work, not each "
     "key or URL."},
    {"dropped", "started more than 16383 levels deep",
     "Those calls are not counted; their time is in the section around them."},
    {"dropped", "started on a thread past the limit of 8192 alive at once",
     "Those calls are not counted."},
    {"dropped", "was probed in or cut short by a signal handler, during another probe",
     "Those calls are not counted."},
    {"dropped", "found no memory for its histogram",
     "Its calls and total are right, but its percentiles miss those calls. Raise PROF_MEMORY_MB."},
    {"dropped", "found no memory for its counts",
     "Those calls are not counted. Raise PROF_MEMORY_MB."},
};

/* The counts that `json` and `metrics` give. */
static const char *const prof_fault_totals[] = {"abandoned", "stray", "backwards", "dropped"};

static uint64_t prof_fault_total(const prof_snapshot *snapshot, const char *counted_as)
{
    uint64_t total = 0;
    for (size_t kind = 0; kind < PROF_FAULT_KINDS; kind++)
        if (strcmp(prof_faults_in_words[kind].counted_as, counted_as) == 0)
            for (size_t i = 0; i < snapshot->fault_count; i++)
                total += snapshot->faults[i].counts[kind];
    return total;
}

static const char *prof_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void prof_warn_of_faults(prof_job *job, size_t kind)
{
    const struct prof_fault_words *words = &prof_faults_in_words[kind];
    size_t sections = 0;
    for (size_t i = 0; i < job->snapshot.fault_count; i++) {
        const prof_section_faults *faults = &job->snapshot.faults[i];
        const uint64_t count = faults->counts[kind];
        if (!count || ++sections > PROF_WARNINGS_OF_A_KIND)
            continue;
        const prof_text name = prof_section_name((prof_section)faults->section);
        prof_warn(job, words->advice, "%s: '%.*s' %s, %lu time%s.", words->counted_as,
                  PROF_ESCAPED(name), words->what, count, prof_plural(count));
    }
    if (sections > PROF_WARNINGS_OF_A_KIND)
        prof_warn(job, "Mend those above to see the rest.",
                  "%s: the same holds of %lu more section%s.", words->counted_as,
                  sections - PROF_WARNINGS_OF_A_KIND,
                  prof_plural(sections - PROF_WARNINGS_OF_A_KIND));
}

/* The thread with most time that is in no row, if that is over half of its time and enough to mean
 * something. The time is either outside all sections, or in the own code of one that is open. */
static const prof_thread_row *prof_worst_covered(const prof_snapshot *snapshot, bool in_open,
                                                 uint64_t *missing_ns)
{
    const prof_thread_row *worst = NULL;
    *missing_ns = 10 * PROF_MILLISECOND - 1;
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        const prof_thread_row *thread = &snapshot->threads[i];
        const uint64_t ns = in_open ? thread->sums.in_open_ns : thread->sums.unaccounted_ns;
        if ((in_open ? thread->sums.calls : thread->longest_gap_after) &&
            ns > thread->sums.busy_ns && ns > *missing_ns) {
            worst = thread;
            *missing_ns = ns;
        }
    }
    return worst;
}

static void prof_warn_of_coverage(prof_job *job, bool in_open)
{
    uint64_t missing_ns;
    const prof_thread_row *worst = prof_worst_covered(&job->snapshot, in_open, &missing_ns);
    if (!worst)
        return;
    const prof_text name = prof_text_of(worst->who.name);
    const prof_text section =
        prof_section_name(in_open ? worst->longest_open : worst->longest_gap_after);
    prof_warn(
        job,
        in_open
            ? "That time is in no row until it ends. Put sections inside it, around its waits too."
            : "Put a section around what comes next, even if it only waits.",
        "%s: sections cover only %s of thread %u%s%.*s; %s '%.*s'.",
        in_open ? "open" : "unaccounted",
        prof_percent(worst->sums.busy_ns, (prof_u128)worst->sums.busy_ns + missing_ns).text,
        worst->who.tid, name.len ? " " : "", PROF_ESCAPED(name),
        in_open ? "the rest is in the unended" : "its longest gap came after",
        PROF_ESCAPED(section));
}

static void prof_warn_of_clock(prof_job *job)
{
    const int64_t slip = job->snapshot.slip_ticks;
    if (slip)
        prof_warn(job,
                  "Durations may be off by as much. Set PROF_CLOCK=monotonic if it keeps growing.",
                  "clock: in %s the counter has jumped or drifted %s %s the monotonic clock.",
                  prof_duration(job->snapshot.uptime_ns).text,
                  prof_duration(prof_ticks_to_ns(slip < 0 ? -(uint64_t)slip : (uint64_t)slip)).text,
                  slip < 0 ? "behind" : "ahead of");
    if (prof_clock.doubted)
        prof_warn(job, "Durations may be wrong. Unset PROF_CLOCK to use the monotonic clock.",
                  "clock: PROF_CLOCK insists on the counter, though %s.", prof_clock.reason);
    if (!prof_clock.ordered)
        prof_warn(job,
                  "Up to a few hundred ns, such as a cache miss, can land in the wrong section.",
                  "clock: with PROF_CLOCK=unordered, the counter is read out of order.");
}

static void prof_warn_of_window(prof_job *job)
{
    const prof_snapshot *snapshot = &job->snapshot;
    if (job->window_is_off)
        prof_warn(job,
                  snapshot->uptime_ns < job->request.last_ns
                      ? "The server has not run that long."
                      : "History is kept by the endpoint, or by calling prof_tick once or twice a "
                        "second in this process.",
                  "window: there is no history %s %s; this page covers the last %s.",
                  snapshot->window_ns < job->request.last_ns ? "as old as" : "from close to",
                  prof_duration(job->request.last_ns).text,
                  prof_duration(snapshot->window_ns).text);
}

/* Those that bear on any figure. */
static void prof_warn_of_recording(prof_job *job)
{
    if (!job->snapshot.enabled)
        prof_warn(job, "Switch them on with prof_enable(1), POST /enable or PROF_ENABLED=1.",
                  "the probes are switched off, so nothing is being recorded.");
    for (size_t i = 0; i < prof_settings.bad_count; i++) {
        const prof_bad_setting *bad = &prof_settings.bad[i];
        const prof_text value = prof_text_of(bad->value);
        prof_warn(job, "The default is used instead.",
                  "setting: %s=%.*s is not understood; it takes %s.", bad->name,
                  PROF_ESCAPED(value), bad->valid);
    }
    prof_warn_of_clock(job);
    for (size_t kind = 0; kind < PROF_FAULT_KINDS; kind++)
        prof_warn_of_faults(job, kind);
    if (!prof_arena_fits(job->snapshot.arena_used, sizeof(prof_story), PROF_FOR_SLOW_LOGS))
        prof_warn(job, "New threads and paths keep no slow calls. Raise PROF_MEMORY_MB.",
                  "memory: %s of the %lu MB arena is in use.",
                  prof_percent(job->snapshot.arena_used, prof_arena.size).text,
                  prof_arena.size >> 20);
}

static void prof_warn_of_all(prof_job *job)
{
    prof_warn_of_window(job);
    prof_warn_of_recording(job);
    prof_warn_of_coverage(job, false);
    prof_warn_of_coverage(job, true);
}

/* src/pages/text_page.h */
/* What the text pages share: the lines above a table, and the table of figures. */

static const char *prof_clock_source(void)
{
    return prof_clock.uses_counter ? PROF_COUNTER_NAME : "monotonic";
}

static void prof_put_clock(prof_writer *out)
{
    prof_print(out, "clock: %s", prof_clock_source());
    if (prof_clock.uses_counter)
        prof_print(out, " at %sHz", prof_magnitude(100 * prof_clock.hz).text);
    prof_print(out, " (%s); resolution %s; a section costs %s\n", prof_clock.reason,
               prof_duration(prof_clock.resolution_ns).text,
               prof_duration(prof_section_cost_ns()).text);
}

static void prof_put_title(prof_job *job, const char *page, const char *since)
{
    static const char *const units[] = {
        "", "; times in ns", "; times in us", "; times in ms", "; times in s", "; times in cycles"};
    const prof_snapshot *snapshot = &job->snapshot;

    prof_print(&job->out, "%s: %s %s%s%s%s\n", page, prof_duration(snapshot->window_ns).text, since,
               snapshot->has_flipped ? ", switched off for part of it" : "",
               units[job->request.unit],
               job->request.unit == PROF_UNIT_CYCLES && !prof_clock.uses_counter
                   ? ", which on this clock are ns"
                   : "");
}

static void prof_put_heading(prof_job *job, const char *page)
{
    const bool since_start = job->snapshot.window_ns == job->snapshot.uptime_ns;
    prof_put_title(job, page, since_start ? "since start" : "up to now");
    prof_put_clock(&job->out);
    prof_warn_of_all(job);
    prof_put_char(&job->out, '\n');
}

static void prof_put_no_rows(prof_job *job)
{
    prof_put(&job->out, job->request.filter.len ? "Nothing passes the filter.\n"
                                                : "No call has ended in this time.\n");
}

static void prof_put_cut(prof_job *job, size_t cut)
{
    if (cut)
        prof_print(&job->out, "... and %lu more, past limit=%lu\n", cut, job->request.limit);
}

/* A table with a row of figures for each section, span or path. */
typedef struct prof_figures_table {
    prof_table table;
    bool has_estimates, has_short;
} prof_figures_table;

#define PROF_FIGURE_HEADINGS "|calls|rate/s|total|self|share|mean|p50|p99|p99.9|max|off-cpu|<"

enum {
    PROF_SELF_COLUMNS = 1 << 4 | 1 << 5,
    PROF_OFF_CPU_COLUMN = 1 << 11,
    PROF_COLUMNS_AFTER_SHARE = 7
};

static prof_figures_table prof_figures_table_of(prof_job *job, const char *headings, bool of_spans)
{
    const unsigned hidden = (of_spans ? PROF_SELF_COLUMNS : 0) |
                            (of_spans || !prof_settings.cpu_time ? PROF_OFF_CPU_COLUMN : 0);
    const prof_figures_table figures = {prof_table_of(&job->out, headings, hidden), false, false};
    return figures;
}

static prof_figure prof_time_if(const prof_job *job, bool known, uint64_t ns)
{
    return known ? prof_time(job, ns) : prof_figure_of("-");
}

static void prof_put_figures(prof_job *job, prof_figures_table *figures, const prof_row *row,
                             size_t level)
{
    prof_table *table = &figures->table;
    const prof_stats *stats = &row->stats;
    prof_cell_text(table, row->name, level);
    prof_cell(table, prof_number(stats->calls));
    prof_cell(table, prof_rate(stats->calls, job->snapshot.window_ns));
    prof_cell(table, prof_time_if(job, stats->calls, stats->total_ns));
    prof_cell(table, prof_time_if(job, stats->calls, stats->self_ns));
    prof_cell(table, prof_percent(stats->self_ns, prof_whole_ns(&job->snapshot)));
    prof_cell(table, prof_time_if(job, row->measured, stats->mean_ns));
    prof_cell(table, prof_time_if(job, stats->timed, stats->p50_ns));
    prof_cell(table, prof_time_if(job, stats->timed, stats->p99_ns));
    prof_cell(table, prof_time_if(job, stats->timed, stats->p999_ns));
    prof_cell(table, prof_time_if(job, row->measured, stats->max_ns));
    prof_cell(table, prof_percent(stats->off_cpu_ns, stats->total_ns));
    prof_cell(table, prof_figure_of(row->estimated ? "~" : row->too_short ? "*" : ""));
    figures->has_estimates |= row->estimated;
    figures->has_short |= row->too_short;
}

static void prof_put_own_row(prof_job *job, prof_table *table, const char *name, uint64_t ns)
{
    prof_cell_word(table, prof_text_of(name));
    prof_cells_blank(table, 3);
    prof_cell(table, prof_time(job, ns));
    prof_cell(table, prof_percent(ns, prof_whole_ns(&job->snapshot)));
    prof_cells_blank(table, PROF_COLUMNS_AFTER_SHARE);
}

static void prof_put_own_rows(prof_job *job, prof_table *table)
{
    prof_put_own_row(job, table, "(probes)", job->snapshot.probe_ns);
    prof_put_own_row(job, table, "(unaccounted)", job->snapshot.unaccounted_ns);
}

static void prof_put_legend(prof_job *job, const prof_figures_table *figures)
{
    if (figures->has_estimates)
        prof_put(&job->out, "~ estimated from the calls that were timed: only calls is exact\n");
    if (figures->has_short)
        prof_put(&job->out, "* too short to measure well: time a larger piece, or use "
                            "PROF_start_sampled\n");
}

static prof_text prof_thread_label(const prof_identity *who)
{
    return prof_text_of(who->name[0] ? who->name : "-");
}

/* src/pages/cpu_profile.h */
/* cpu_profile: where the time goes, a row for each section, and then the spans. */

static void prof_put_sections(prof_job *job)
{
    const prof_rows list = prof_pick_sections(job);
    size_t spans_at = 0;
    while (spans_at < list.count && !list.rows[spans_at]->is_span)
        spans_at++;

    prof_figures_table figures = prof_figures_table_of(job, "<section" PROF_FIGURE_HEADINGS, false);
    const bool only_spans = list.count && !spans_at;
    while (!only_spans && prof_table_pass(&figures.table)) {
        for (size_t i = 0; i < spans_at; i++)
            prof_put_figures(job, &figures, list.rows[i], 0);
        prof_put_own_rows(job, &figures.table);
    }
    if (spans_at < list.count) {
        prof_put(&job->out, only_spans ? "" : "\n");
        figures.table = prof_figures_table_of(job, "<span" PROF_FIGURE_HEADINGS, true).table;
        while (prof_table_pass(&figures.table))
            for (size_t i = spans_at; i < list.count; i++)
                prof_put_figures(job, &figures, list.rows[i], 0);
    }
    if (!list.count)
        prof_put_no_rows(job);
    prof_put_cut(job, list.cut);
    prof_put_legend(job, &figures);
}

static void prof_page_cpu_profile(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS))
        return;
    prof_put_heading(job, "cpu_profile");
    prof_put_sections(job);
}

/* src/pages/dashboard.h */
/* dashboard: one self-contained page that reads `json`. */

/* A string a line, as ISO C limits the length of one. The generator fills them in. */
static const char *const prof_dashboard_lines[] = {
"<!doctype html>",
"<html lang=\"en\">",
"<head>",
"<meta charset=\"utf-8\">",
"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">",
"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; connect-src 'self';",
"  img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'; base-uri 'none';",
"  form-action 'none'; require-trusted-types-for 'script'\">",
"<title>prof</title>",
"<link rel=\"icon\" href=\"data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'",
"  viewBox='0 0 8 8'%3E%3Cpath fill='%23e8692c' d='M0 0h8v2H0zM0 3h5v2H0zM0 6h3v2H0z'/%3E%3C/svg%3E\">",
"<style>",
":root {",
"  color-scheme: light dark;",
"  --page: #f5f4f1; --card: #fff; --line: #e6e3dd; --text: #1f1d1a; --dim: #6f6a62;",
"  --accent: #c2480f; --chosen: #fdf0e6; --bar: #7c9cc9; --tail: #e9a23b;",
"  --good: #1a8f55; --warn: #8a5a00; --bad: #cf2f3d; --tone: 86% 73%;",
"}",
"@media (prefers-color-scheme: dark) {",
"  :root {",
"    --page: #0f1115; --card: #171a20; --line: #282c35; --text: #e7e8ea; --dim: #9399a5;",
"    --accent: #ff9a5c; --chosen: #2e2520; --bar: #5f86bd; --tail: #dba24a;",
"    --good: #46c98a; --warn: #f0c060; --bad: #ff6b74; --tone: 68% 62%;",
"  }",
"}",
"",
"* { box-sizing: border-box; margin: 0; scrollbar-width: thin; scrollbar-color: #8886 transparent; }",
"body {",
"  background: var(--page); color: var(--text);",
"  font: 13px/1.45 Inter, system-ui, sans-serif; font-variant-numeric: tabular-nums;",
"}",
"button, input { font: inherit; color: inherit; background: none; border: 0; padding: 0; }",
"button { cursor: pointer; }",
"small, dt, th, .empty, .aside { color: var(--dim); font-weight: 400; }",
"small, dt, th { font-size: 12px; }",
":focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }",
"h2, dd, td, .box { white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }",
"",
"header {",
"  position: sticky; top: 0; z-index: 3; display: flex; flex-wrap: wrap; align-items: center;",
"  gap: 8px 12px; padding: 10px 20px; background: var(--card); border-bottom: 1px solid var(--line);",
"}",
"h1 { font-size: 19px; letter-spacing: -.03em; }",
"h1::before {",
"  content: \"\"; display: inline-block; width: 16px; height: 14px; margin-right: 8px;",
"  --ink: linear-gradient(90deg, #e8692c, #f0a63c) no-repeat;",
"  background: var(--ink) 0 0/100% 4px, var(--ink) 0 5px/66% 4px, var(--ink) 0 10px/36% 4px;",
"}",
"#status { flex: 1; color: var(--dim); white-space: nowrap; }",
"#status::before { content: \"\\25cf\\a0\"; }",
".live #status::before { color: var(--good); }",
".failed #status { color: var(--bad); }",
".failed main { filter: grayscale(1); opacity: .75; }",
"nav, #filter, #pause { height: 32px; border: 1px solid var(--line); border-radius: 8px; }",
"nav { display: flex; padding: 2px; background: var(--page); overflow-x: auto; }",
"nav button { flex: auto; padding: 0 10px; border-radius: 6px; white-space: nowrap; }",
"nav [aria-pressed=true] { background: var(--text); color: var(--card); }",
"#filter { width: 190px; padding: 0 10px; }",
"::placeholder { color: var(--dim); }",
"#pause { width: 76px; }",
"",
"main, #alerts { max-width: 1760px; margin: auto; padding: 0 20px; }",
"#alerts { max-height: 40vh; overflow: auto; }",
"#alerts p {",
"  margin-top: 10px; padding: 9px 14px; border-left: 4px solid; border-radius: 6px;",
"  color: var(--warn); background: #f0b03024; overflow-wrap: anywhere;",
"}",
"#alerts .failure { color: var(--bad); background: #f040501a; }",
"main:not([hidden]) { display: grid; grid-template-columns: repeat(10, 1fr); gap: 14px; }",
"main { padding-block: 16px 24px; }",
"main > * { grid-column: 1 / -1; min-width: 0; }",
"section {",
"  display: flex; flex-direction: column; overflow: hidden;",
"  background: var(--card); border: 1px solid var(--line); border-radius: 12px;",
"}",
"h2 { flex: none; padding: 12px 16px 8px; font-size: 14px; font-weight: 600; }",
"h2 small { margin-left: 6px; white-space: normal; }",
"dl { display: grid; grid-template-columns: repeat(4, 1fr); gap: 8px 12px; padding: 6px 16px; }",
"dl div { min-width: 0; }",
"dd { font-size: 15px; font-weight: 600; }",
"#summary { grid-template-columns: repeat(auto-fit, minmax(130px, 1fr)); padding-block: 0; }",
"#summary dd { font-size: 21px; letter-spacing: -.02em; }",
".empty { margin: auto; padding: 28px 16px; text-align: center; }",
"",
".scroll { max-height: 406px; overflow: auto; scroll-padding: 32px 0 60px; }",
"table { width: 100%; border-spacing: 0; }",
"th, td { height: 29px; padding: 0 6px; text-align: right; white-space: nowrap; }",
"td { border-top: 1px solid var(--line); }",
"tr > :last-child { padding-right: 16px; }",
".text { padding-left: 16px; text-align: left; }",
"td.text { width: 30%; min-width: 120px; max-width: 0; }",
"#sections td.text { min-width: 140px; }",
"#active td:nth-child(3) { width: 60%; padding-block: 5px; white-space: normal; }",
"thead, tfoot { position: sticky; z-index: 1; background: var(--card); }",
"thead { top: 0; }",
"tfoot { bottom: 0; color: var(--dim); }",
"[aria-sort] { color: var(--text); font-weight: 600; }",
"[aria-sort=descending] button::after { content: \" \\2193\"; }",
"[aria-sort=ascending] button::after { content: \" \\2191\"; }",
"[aria-selected] { cursor: pointer; }",
"[aria-selected]:hover { background: var(--page); }",
"tr[aria-selected=true] { background: var(--chosen); box-shadow: inset 3px 0 var(--accent); }",
".more { width: 100%; padding: 8px; color: var(--accent); }",
".label { display: flex; align-items: center; gap: 6px; }",
".label bdi { overflow: hidden; text-overflow: ellipsis; font-weight: 500; }",
".tag { padding: 0 6px; border: 1px solid var(--line); border-radius: 9px; font-size: 11px; }",
".label small { flex: none; }",
".meter, .track { position: relative; display: block; }",
".meter { height: 6px; margin-right: 6px; background: var(--line); }",
".meter, .meter i { border-radius: 3px; }",
".metered { display: grid; grid-template-columns: minmax(44px, 1fr) 52px; align-items: center; }",
"i, .box { position: absolute; }",
".meter i { height: 100%; }",
".meter i, .box { background: hsl(var(--hue) var(--tone)); }",
"tfoot .meter i { background: var(--dim); }",
".old { color: var(--warn); font-weight: 600; }",
"",
".plot {",
"  position: relative; flex: 1; min-height: 190px; margin: 8px 26px 30px;",
"  border-bottom: 1px solid var(--dim);",
"}",
".plot i { bottom: 0; white-space: nowrap; font: 11px/14px Inter, system-ui, sans-serif; }",
".bin { min-height: 2px; border-right: 1px solid var(--card); background: var(--bar); }",
".bin.p90 { background: var(--tail); }",
".bin.p99, .culprit .took { background: var(--bad); }",
".bin:hover { background: var(--text); }",
".plot .tick { bottom: -20px; translate: -50%; color: var(--dim); }",
".tick::before { content: \"\"; position: absolute; inset: -6px 50% 100%; border-left: 1px solid; }",
".mark { border-left: 1px dashed var(--dim); pointer-events: none; }",
".mark b { position: absolute; translate: -50% -100%; font-weight: 500; background: var(--card); }",
"#latency dl { padding-bottom: 14px; }",
"",
"#flame { margin: 0 14px 14px 16px; }",
"#flame > div { position: relative; }",
".box {",
"  height: 24px; border: solid var(--card); border-width: 0 1px 2px 0; border-radius: 4px;",
"  color: #20150c; font-size: 12px; line-height: 22px; text-indent: 7px; cursor: pointer;",
"  container-type: inline-size;",
"}",
"@container (width < 32px) { .box * { display: none; } }",
".box small { color: inherit; opacity: .75; }",
".box:hover { filter: brightness(1.08); }",
".box.chosen { font-weight: 600; box-shadow: inset 0 0 0 1.5px var(--text); }",
".box.muted { background: var(--line); color: var(--text); }",
"",
"#waterfall > p { padding: 0 16px 8px; overflow-wrap: anywhere; }",
"#slow { max-height: 319px; }",
"#slow td:nth-child(4) { width: 15%; min-width: 90px; }",
"#waterfall .scroll { max-height: 250px; }",
"#waterfall td { height: 25px; border: 0; }",
"#note { font-family: ui-monospace, monospace; font-size: 12px; color: var(--accent); }",
"#waterfall td:nth-child(2) { width: 50%; }",
".track { min-width: 70px; height: 15px; }",
".track i { min-width: 2px; border-radius: 2px; }",
".took { height: 10px; background: var(--bar); }",
".usual { bottom: 0; height: 3px; background: var(--dim); }",
".culprit { color: var(--bad); font-weight: 600; background: #f0405014; }",
"",
"@media (min-width: 1240px) {",
"  main > .major { grid-column: span 7; }",
"  main > .minor { grid-column: span 3; }",
"  main > .half { grid-column: span 5; }",
"}",
"@media (max-width: 820px) {",
"  header, main, #alerts { padding-inline: 10px; }",
"  header { position: static; }",
"  nav { order: 1; width: 100%; }",
"  nav button { padding: 0 4px; font-size: 12px; }",
"  #filter { width: 0; flex: 2; }",
"}",
"</style>",
"</head>",
"<body>",
"<header>",
"  <h1>prof</h1>",
"  <span id=\"status\" role=\"status\">Connecting</span>",
"  <nav id=\"windows\" aria-label=\"Window\"></nav>",
"  <input id=\"filter\" type=\"search\" placeholder=\"Filter  ( / )\" aria-label=\"Filter\">",
"  <button id=\"pause\">Pause</button>",
"</header>",
"<noscript>This page needs JavaScript. <a href=\"cpu_profile\">cpu_profile</a> does not.</noscript>",
"<div id=\"alerts\"></div>",
"<main hidden>",
"  <dl id=\"summary\"></dl>",
"  <section class=\"major\">",
"    <h2>Sections <small>where the time goes</small></h2>",
"    <div id=\"sections\" class=\"scroll\" tabindex=\"0\"></div>",
"  </section>",
"  <section id=\"latency\" class=\"minor\"></section>",
"  <section>",
"    <h2>Flame graph <small id=\"flame-caption\"></small></h2>",
"    <div id=\"flame\" class=\"scroll\" tabindex=\"0\" aria-label=\"Flame graph: arrow keys zoom\"></div>",
"  </section>",
"  <section class=\"half\">",
"    <h2>Slow calls <small>the slowest of each outermost section</small></h2>",
"    <div id=\"slow\" class=\"scroll\" tabindex=\"0\"></div>",
"  </section>",
"  <section id=\"waterfall\" class=\"half\"></section>",
"  <section class=\"half\">",
"    <h2>Active <small>open right now</small></h2>",
"    <div id=\"active\" class=\"scroll\"></div>",
"  </section>",
"  <section class=\"half\">",
"    <h2>Threads</h2>",
"    <div id=\"threads\" class=\"scroll\"></div>",
"  </section>",
"</main>",
"<script>",
"// @ts-check",
"// Figures and names as text.",
"'use strict';",
"",
"/** @typedef {[size: number, suffix: string][]} Units */",
"/** @type {Units} */",
"const TIME_UNITS = [[1, ' ns'], [1e3, ' \\u00b5s'], [1e6, ' ms'], [1e9, ' s'], [6e10, ' min'],",
"  [36e11, ' h'], [864e11, ' d']];",
"/** @type {Units} */",
"const COUNT_UNITS = [[1, ''], [1e3, ' k'], [1e6, ' M'], [1e9, ' G'], [1e12, ' T']];",
"",
"/** Three digits in the largest unit that fits.",
" * @param {number} value @param {Units} units */",
"function scaled(value, units) {",
"  const [size, suffix] = units.filter(([size]) => size <= +value.toPrecision(3)).pop() \?\? units[0];",
"  const digits = (value / size).toPrecision(3);",
"  return (size > 1 \? digits : +digits) + suffix;",
"}",
"",
"const duration = (/** @type {number} */ ns) => scaled(ns, TIME_UNITS);",
"const count = (/** @type {number} */ n) => scaled(n, COUNT_UNITS);",
"const callCount = (/** @type {number} */ n) => count(n) + (n == 1 \? ' call' : ' calls');",
"const percent = (/** @type {number} */ part) => (100 * part).toFixed(1) + ' %';",
"const ratio = (/** @type {number} */ a, /** @type {number} */ b) => b \? a / b : 0;",
"const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);",
"",
"/** Spells out characters that would be invisible, or would reorder the text around them.",
" * @param {string} text */",
"function visible(text) {",
"  return text.replace(/[\\p{Cc}\\p{Bidi_Control}]/gu, c => {",
"    const code = c.charCodeAt(0);",
"    return (code < 256 \? '\\\\x' : '\\\\u') + code.toString(16).padStart(code < 256 \? 2 : 4, '0');",
"  });",
"}",
"",
"/** A name keeps its colour everywhere.",
" * @param {string} name */",
"function tint(name) {",
"  const hash = [...name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 9973, 0);",
"  return `--hue:${6 + hash % 42};`;",
"}",
"</script>",
"<script>",
"// @ts-check",
"// Builds and updates elements. Strings become text nodes, so users' text is never markup.",
"'use strict';",
"",
"const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));",
"const toNodes = (/** @type {Content[]} */ contents) =>",
"  contents.flatMap(c => !c \? [] : typeof c == 'string' \? new Text(visible(c)) : c);",
"",
"/** @param {string} selector Such as \"td.text\".",
" * @param {Record<string, string | null | false | (() => void)>} attributes A function is onclick.",
" * @param {Content[]} contents */",
"function el(selector, attributes = {}, ...contents) {",
"  const [tag, ...classes] = selector.split('.').filter(Boolean);",
"  const element = document.createElement(tag);",
"  element.classList.add(...classes);",
"  for (const [name, value] of Object.entries(attributes)) {",
"    if (typeof value == 'function') element.onclick = value;",
"    else if (value) element.setAttribute(name, value);",
"  }",
"  element.append(...toNodes(contents));",
"  return element;",
"}",
"",
"/** Gives `parent` these contents by editing the nodes that it has, so that focus, scrolling and a",
" * click in progress survive a refresh.",
" * @param {Element} parent @param {Content[]} contents */",
"function patch(parent, ...contents) {",
"  const wanted = toNodes(contents), present = [...parent.childNodes];",
"  present.slice(wanted.length).forEach(node => node.remove());",
"  wanted.forEach((next, i) => {",
"    const node = present[i];",
"    if (!node) parent.append(next);",
"    else if (node.nodeName != next.nodeName) node.replaceWith(next);",
"    else if (node instanceof HTMLElement && next instanceof HTMLElement) patchElement(node, next);",
"    else if (node.nodeValue != next.nodeValue) node.nodeValue = next.nodeValue;",
"  });",
"}",
"",
"/** @param {HTMLElement} element @param {HTMLElement} next */",
"function patchElement(element, next) {",
"  for (const name of element.getAttributeNames())",
"    if (!next.hasAttribute(name)) element.removeAttribute(name);",
"  for (const {name, value} of next.attributes)",
"    if (element.getAttribute(name) != value) element.setAttribute(name, value);",
"  element.onclick = next.onclick;",
"  patch(element, ...next.childNodes);",
"}",
"",
"/** Places an element along its parent, in fractions.",
" * @param {number} left @param {number} width */",
"const across = (left, width) => `left:${100 * left}%;width:${100 * width}%;`;",
"const empty = (/** @type {string} */ why) => el('p.empty', {}, why);",
"",
"/** A figure with its unit in small type.",
" * @param {string} text */",
"function quantity(text) {",
"  const [figure, ...unit] = text.split(' ');",
"  return [figure, el('small', {}, ['', ...unit].join(' '))];",
"}",
"",
"/** One entry of a dl.",
" * @param {string} term @param {string} text */",
"const fact = (term, text, title = '') =>",
"  el('div', {title}, el('dt', {}, term), el('dd', {}, ...quantity(text)));",
"",
"/** A name, which is cut short before its tags are.",
" * @param {string} name @param {Content[]} tags */",
"const label = (name, ...tags) => el('span.label', {}, el('bdi', {title: name}, name), ...tags);",
"const tag = (/** @type {string} */ text, title = '') => el('small.tag', {title}, text);",
"",
"/** A bar beside a share.",
" * @param {number} part @param {string} name @param {Content[]} figure */",
"const meter = (part, name, figure) => el('span.metered', {},",
"  el('span.meter', {}, el('i', {style: across(0, part) + tint(name)})), el('span', {}, ...figure));",
"</script>",
"<script>",
"// @ts-check",
"// A sortable table. It draws a page of rows at a time, so thousands of them cost little.",
"'use strict';",
"",
"const PAGE_ROWS = 100;",
"const rowLimits = {sections: PAGE_ROWS, slow: PAGE_ROWS, active: PAGE_ROWS, threads: PAGE_ROWS};",
"",
"/** view[id] holds the order: a column's title, after \"-\" for descending.",
" * @template Row @param {TableId} id @param {Table<Row>} table */",
"function drawTable(id, table) {",
"  const {columns, isChosen, choose} = table;",
"  if (!table.rows.length) return patch(byId(id), empty(table.empty));",
"",
"  const rows = sortedRows(table, view[id]), hidden = rows.length - rowLimits[id];",
"  const body = rows.slice(0, rowLimits[id]).map(row => el('tr',",
"    isChosen && choose \? {'aria-selected': `${isChosen(row)}`, click: () => choose(row)} : {},",
"    ...columns.map(column => cell(column, row))));",
"  const showMore = () => { rowLimits[id] *= 2; draw(); };",
"  patch(byId(id),",
"    el('table', {role: choose \? 'grid' : null},",
"      el('thead', {}, el('tr', {}, ...columns.map(column => heading(id, column)))),",
"      el('tbody', {}, ...body),",
"      el('tfoot', {}, ...table.footer \?\? [])),",
"    hidden > 0 && el('button.more', {click: showMore}, `Show more (${hidden} left)`));",
"}",
"",
"/** @template Row @param {Table<Row>} table @param {string} order */",
"function sortedRows({columns, rows}, order) {",
"  const column = columns.find(({title}) => title == order.replace(/^-/, ''));",
"  if (!column) return rows;",
"  const sign = order[0] == '-' \? -1 : 1;",
"  return [...rows].sort((a, b) => {",
"    const x = column.value(a) \?\? -1, y = column.value(b) \?\? -1;",
"    return x < y \? -sign : x > y \? sign : 0;",
"  });",
"}",
"",
"/** @template Row @param {TableId} id @param {Column<Row>} column */",
"function heading(id, {title, format}) {",
"  const down = '-' + title, [first, second] = format \? [down, title] : [title, down];",
"  const direction = view[id] == title \? 'ascending' : view[id] == down && 'descending';",
"  const click = () => change({[id]: view[id] == first \? second : first});",
"  return el(format \? 'th' : 'th.text', {'aria-sort': direction}, el('button', {click}, title));",
"}",
"",
"/** @template Row @param {Column<Row>} column @param {Row} row */",
"function cell({value, format, dress}, row) {",
"  const shown = value(row);",
"  const plain = shown == null \? [] : format \? quantity(format(+shown)) : [label(`${shown}`)];",
"  return el(format \? 'td' : 'td.text', {}, ...dress \? [dress(row, plain)] : plain);",
"}",
"",
"/** Moves the choice in a table with the arrow keys.",
" * @param {KeyboardEvent} event */",
"function stepRow(event) {",
"  const step = {ArrowUp: -1, ArrowDown: 1}[event.key];",
"  if (!step) return;",
"  event.preventDefault();",
"  const rows = [.../** @type {Element} */ (event.currentTarget).querySelectorAll('tr')]",
"    .filter(row => row.onclick);",
"  const next = rows[rows.findIndex(row => row.matches('[aria-selected=true]')) + step];",
"  next\?.click();",
"  next\?.scrollIntoView({block: 'nearest'});",
"}",
"</script>",
"<script>",
"// @ts-check",
"// The table of sections.",
"'use strict';",
"",
"/** A section and a span may share a name.",
" * @param {{kind: string, name: string}} section */",
"const sectionKey = ({kind, name}) => `${kind}:${name}`;",
"",
"/** The time that shares are taken of.",
" * @param {Profile} profile */",
"const wholeTime = profile =>",
"  sum(profile.sections.map(s => s.self_ns)) + profile.probe_ns + profile.unaccounted_ns;",
"",
"/** @param {Section} s */",
"const sectionTags = s => [",
"  s.kind == 'span' && tag('span', 'Overlaps other work, so it takes no share'),",
"  s.estimated && tag('est.', 'Estimated: some calls were not timed, so only the count is exact'),",
"  s.too_short && tag('short', 'Too short: a call takes less than twice what its probes cost')];",
"",
"/** @param {Profile} profile */",
"function drawSections(profile) {",
"  const whole = wholeTime(profile);",
"  const share = (/** @type {number} */ ns) => ratio(ns, whole);",
"  /** @type {(title: string, key: keyof Figures) => Column<Section>} */",
"  const perCall = (title, key) =>",
"    ({title, value: s => s.timed \? Number(s[key]) : null, format: duration});",
"  /** @type {Column<Section>[]} */",
"  const columns = [",
"    {title: 'Section', value: s => s.name, dress: s => label(s.name, ...sectionTags(s))},",
"    {title: 'Share', value: s => s.kind == 'span' \? null : share(s.self_ns), format: percent,",
"      dress: (s, plain) => s.kind != 'span' && meter(share(s.self_ns), s.name, plain)},",
"    {title: 'Self', value: s => s.kind == 'span' \? null : s.self_ns, format: duration},",
"    {title: 'Total', value: s => s.total_ns, format: duration},",
"    {title: 'Calls', value: s => s.calls, format: count},",
"    {title: 'Calls/s', value: s => ratio(s.calls * 1e9, profile.window_ns), format: count},",
"    perCall('Mean', 'mean_ns'), perCall('p50', 'p50_ns'), perCall('p99', 'p99_ns'),",
"    perCall('p99.9', 'p999_ns'), perCall('Max', 'max_ns')];",
"  if (profile.sections.some(s => s.off_cpu_ns != null))",
"    columns.push({title: 'Off-CPU', value: s => s.off_cpu_ns, format: duration});",
"",
"  /** @type {(name: string, ns: number, title: string) => HTMLElement} */",
"  const overhead = (name, ns, title) => el('tr', {title},",
"    el('td.text', {}, name), el('td', {}, meter(share(ns), name, quantity(percent(share(ns))))),",
"    el('td', {}, ...quantity(duration(ns))), el('td', {colspan: `${columns.length - 3}`}));",
"",
"  drawTable('sections', {",
"    columns,",
"    rows: profile.sections.filter(s => matches(s.name)),",
"    empty: profile.sections.length \? 'No section matches the filter.' : NO_CALLS,",
"    footer: [",
"      overhead('(probes)', profile.probe_ns, 'The estimated cost of measuring'),",
"      overhead('(unaccounted)', profile.unaccounted_ns, 'Time that threads spent in no section')],",
"    isChosen: s => sectionKey(s) == view.section,",
"    choose: s => change({section: sectionKey(s)}),",
"  });",
"}",
"</script>",
"<script>",
"// @ts-check",
"// The chosen section's histogram, on a logarithmic axis, with its percentiles.",
"'use strict';",
"",
"const BINS = 64;",
"const decades = (/** @type {number} */ ns) => Math.log10(Math.max(ns, 1));",
"const bucketEnd = (/** @type {number} */ lowest) =>",
"  lowest + (lowest < 128 \? 1 : 2 ** (Math.floor(Math.log2(lowest)) - 6));",
"",
"/** @param {Profile} profile */",
"function drawLatency(profile) {",
"  const s = profile.sections.find(s => sectionKey(s) == view.section);",
"  const title = el('h2', {}, view.section.replace(/^\\w+:/, '') || 'Latency',",
"    s\?.timed \? el('small', {}, `latency of ${callCount(s.timed)}`) : null);",
"  if (!s\?.buckets.length)",
"    return patch(byId('latency'), title, empty('No timed call in this window.'));",
"",
"  const figures = {Min: s.min_ns, Mean: s.mean_ns, Max: s.max_ns,",
"    p50: s.p50_ns, p90: s.p90_ns, p99: s.p99_ns, 'p99.9': s.p999_ns};",
"  patch(byId('latency'), title, histogram(s), el('dl', {}, fact('Calls', count(s.calls)),",
"    ...Object.entries(figures).map(([term, ns]) => fact(term, duration(ns)))));",
"}",
"",
"/** @param {Section} s */",
"function histogram(s) {",
"  // The axis ends on half decades, so that it holds still between refreshes.",
"  const low = Math.floor(2 * decades(s.buckets[0][0])) / 2;",
"  const end = decades(bucketEnd(s.buckets[s.buckets.length - 1][0]));",
"  const range = Math.max(Math.ceil(2 * end) / 2 - low, 1);",
"  const position = (/** @type {number} */ ns) => (decades(ns) - low) / range;",
"  const edge = (/** @type {number} */ bin) => 10 ** (low + range * bin / BINS);",
"",
"  const bins = rebin(s.buckets, position), tallest = Math.max(...bins);",
"  // Heights are square roots, or the tail would be too low to see.",
"  const bars = bins.map((calls, i) => calls > 0 &&",
"    el('i.bin' + (edge(i) > s.p99_ns \? '.p99' : edge(i) > s.p90_ns \? '.p90' : ''), {",
"      style: across(i / BINS, 1 / BINS) + `height:${72 * Math.sqrt(calls / tallest)}%`,",
"      title: `${duration(edge(i))} to ${duration(edge(i + 1))}: ${callCount(calls)}`}));",
"  const marks = Object.entries({p50: s.p50_ns, p90: s.p90_ns, p99: s.p99_ns, 'p99.9': s.p999_ns})",
"    .map(([name, ns], i) => el('i.mark', {style: across(position(ns), 0) + `height:${94 - 7 * i}%`},",
"      el('b', {}, name)));",
"  const ticks = axisTicks(low, range).map(ns =>",
"    el('i.tick', {style: `left:${100 * position(ns)}%`}, duration(ns).replace(/\\.0+ /, ' ')));",
"  return el('div.plot', {role: 'img', 'aria-label': 'Histogram'}, ...bars, ...marks, ...ticks);",
"}",
"",
"/** Shares each bucket among the bins that it overlaps: whole buckets would draw false ripples.",
" * @param {Section['buckets']} buckets @param {(ns: number) => number} position */",
"function rebin(buckets, position) {",
"  const bins = Array.from({length: BINS}, () => 0);",
"  for (const [lowest, calls] of buckets) {",
"    const from = BINS * position(lowest), to = BINS * position(bucketEnd(Math.max(lowest, 1)));",
"    for (let i = Math.floor(from); i < Math.min(to, BINS); i++)",
"      bins[i] += calls * (Math.min(to, i + 1) - Math.max(from, i)) / (to - from);",
"  }",
"  return bins;",
"}",
"",
"/** Round times within `range` decades of `low`.",
" * @param {number} low @param {number} range */",
"function axisTicks(low, range) {",
"  const ticks = [];",
"  for (let power = Math.floor(low); power <= low + range; power += Math.ceil(range / 6))",
"    for (const step of range > 2 \? [1] : [1, 2, 5]) ticks.push(step * 10 ** power);",
"  return ticks.filter(ns => decades(ns) >= low && decades(ns) <= low + range);",
"}",
"</script>",
"<script>",
"// @ts-check",
"// The flame graph of call paths, outermost at the top.",
"'use strict';",
"",
"const FRAME_PX = 24;",
"const NARROWEST_FRAME = 0.002;",
"",
"const sectionOf = (/** @type {Frame} */ {name}) => sectionKey({kind: 'section', name});",
"",
"/** Frames by key. Recursion is folded onto the outer path, so children's totals can exceed their",
" * parent's: a frame is sized by the self times below it.",
" * @param {Path[]} paths */",
"function buildFrames(paths) {",
"  /** @type {Map<string, Frame>} */",
"  const frames = new Map([['[]', {name: 'all', key: '[]', ns: 0, children: []}]]);",
"  /** @param {string[]} path @returns {Frame} */",
"  function frameAt(path) {",
"    const key = JSON.stringify(path);",
"    let frame = frames.get(key);",
"    if (!frame) {",
"      const parent = frameAt(path.slice(0, -1));",
"      frame = {name: path[path.length - 1], key, ns: 0, parent, children: []};",
"      parent.children.push(frame);",
"      frames.set(key, frame);",
"    }",
"    return frame;",
"  }",
"  for (const figures of paths) {",
"    frameAt(figures.path).figures = figures;",
"    for (const frame of lineage(frameAt(figures.path))) frame.ns += figures.self_ns;",
"  }",
"  // In order of name, boxes keep their places between refreshes.",
"  frames.forEach(frame => frame.children.sort((a, b) => a.name < b.name \? -1 : 1));",
"  return frames;",
"}",
"",
"/** The frames from the root to this one.",
" * @param {Frame} frame */",
"function lineage(frame) {",
"  const line = [frame];",
"  while (line[0].parent) line.unshift(line[0].parent);",
"  return line;",
"}",
"",
"/** Children too narrow to draw share one box, or their time would pass for the parent's own.",
" * @param {Frame} frame @param {number} least_ns @returns {Frame[]} */",
"function wideChildren({key, children}, least_ns) {",
"  const narrow = children.filter(child => child.ns <= least_ns);",
"  const rest = {name: `(${narrow.length} more)`, key, ns: sum(narrow.map(c => c.ns)), children: []};",
"  return [...children, rest].filter(child => child.ns > least_ns);",
"}",
"",
"/** @param {Frame | undefined} frame */",
"function zoomTo(frame) {",
"  if (frame) change({zoom: frame.key, section: frame.parent \? sectionOf(frame) : view.section});",
"}",
"",
"/** @param {Profile} profile */",
"function drawFlame(profile) {",
"  const frames = buildFrames(profile.paths), root = /** @type {Frame} */ (frames.get('[]'));",
"  const zoomed = frames.get(view.zoom) \?\? root, above = lineage(zoomed).slice(0, -1);",
"  const boxes = above.map((frame, depth) => flameBox(frame, root, across(0, 1), depth, true));",
"  let deepest = 0;",
"  /** @param {Frame} frame @param {number} left @param {number} width @param {number} depth */",
"  function place(frame, left, width, depth) {",
"    const muted = !frame.parent || !matches(frame.name);",
"    boxes.push(flameBox(frame, root, across(left, width), depth, muted));",
"    deepest = Math.max(deepest, depth);",
"    for (const child of wideChildren(frame, zoomed.ns * NARROWEST_FRAME)) {",
"      place(child, left, child.ns / zoomed.ns, depth + 1);",
"      left += child.ns / zoomed.ns;",
"    }",
"  }",
"  place(zoomed, 0, 1, above.length);",
"",
"  patch(byId('flame'), root.ns \?",
"    el('div', {style: `height:${(deepest + 1) * FRAME_PX}px`}, ...boxes) : empty(NO_CALLS));",
"  patch(byId('flame-caption'), zoomed == root \? 'click a box to zoom' : frameText(zoomed, root));",
"  byId('flame').onkeydown = event => stepFrame(event, zoomed, root);",
"}",
"",
"/** @param {Frame} frame @param {Frame} root */",
"function frameText({name, ns, figures}, root) {",
"  const text = `${name}: ${duration(ns)}, ${percent(ratio(ns, root.ns))} of all`;",
"  return !figures \? text : `${text}; self ${duration(figures.self_ns)}, ` +",
"    `${callCount(figures.calls)}, p99 ${duration(figures.p99_ns)}`;",
"}",
"",
"/** @param {Frame} frame @param {Frame} root @param {string} place @param {number} depth",
" * @param {boolean} muted */",
"function flameBox(frame, root, place, depth, muted) {",
"  const chosen = view.section == sectionOf(frame);",
"  return el('div.box' + (muted \? '.muted' : chosen \? '.chosen' : ''), {",
"    style: `${place}top:${depth * FRAME_PX}px;${tint(frame.name)}`,",
"    title: frameText(frame, root), click: () => zoomTo(frame),",
"  }, el('bdi', {}, frame.name), el('small', {}, ' ' + duration(frame.ns)));",
"}",
"",
"/** @param {KeyboardEvent} event @param {Frame} zoomed @param {Frame} root */",
"function stepFrame(event, zoomed, root) {",
"  const siblings = zoomed.parent\?.children \?\? [], at = siblings.indexOf(zoomed);",
"  const targets = new Map(Object.entries({",
"    ArrowUp: zoomed.parent, ArrowDown: [...zoomed.children].sort((a, b) => b.ns - a.ns)[0],",
"    ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1], Escape: root}));",
"  if (event.altKey || !targets.has(event.key)) return;",
"  event.preventDefault();",
"  zoomTo(targets.get(event.key));",
"}",
"</script>",
"<script>",
"// @ts-check",
"// The slow calls, and the chosen one's waterfall.",
"'use strict';",
"",
"/** Held whole, so that it stays on show after the server drops it.",
" * @type {SlowCall | undefined} */",
"let chosenCall;",
"",
"const pathText = (/** @type {string[]} */ names) => names.join(' \\u203a ');",
"const culpritOf = (/** @type {SlowCall} */ call) => call.calls.find(inner => inner.culprit);",
"const callKey = (/** @type {SlowCall} */ call) => `${call.tid} ${call.duration_ns} ${call.path}`;",
"",
"/** @param {Profile} profile */",
"function drawSlow(profile) {",
"  /** @type {Table<SlowCall>} */",
"  const table = {",
"    columns: [",
"      {title: 'Call', value: call => pathText(call.path), dress: call =>",
"        label(pathText(call.path), call.kind == 'span' && tag('span'))},",
"      {title: 'Took', value: call => call.duration_ns, format: duration},",
"      {title: 'Usual', value: call => call.usual_ns, format: duration},",
"      {title: 'Culprit', value: call => culpritOf(call)\?.name \?\? ''},",
"      {title: 'Note', value: call => call.note \?\? ''},",
"      {title: 'Ago', value: call => call.age_ns, format: duration}],",
"    rows: profile.slow.filter(call => matches(...call.path, call.note, culpritOf(call)\?.name)),",
"    empty: `No slow call ${profile.slow.length \? 'matches the filter' : 'in this window'}.`,",
"    isChosen: call => !!shown && callKey(call) == callKey(shown),",
"    choose: chooseCall,",
"  };",
"  /** @type {SlowCall | undefined} */",
"  const shown = chosenCall \?\? sortedRows(table, view.slow)[0];",
"  drawTable('slow', table);",
"  patch(byId('waterfall'),",
"    ...shown \? waterfall(shown) : [el('h2', {}, 'Waterfall'), empty('No call to explain.')]);",
"}",
"",
"/** @param {SlowCall} call */",
"function chooseCall(call) {",
"  chosenCall = call;",
"  draw();",
"  const culprit = /** @type {\?HTMLElement} */ (document.querySelector('.culprit'));",
"  const list = byId('waterfall').lastElementChild;",
"  list\?.scrollTo(0, (culprit\?.offsetTop \?\? 0) - list.clientHeight / 2);",
"}",
"",
"/** @param {SlowCall} call */",
"function waterfall(call) {",
"  const part = (/** @type {number} */ ns) => ratio(ns, call.duration_ns);",
"  /** @param {\?number} ns */",
"  const time = ns => el('td', {}, ...ns == null \? [] : quantity(duration(ns)));",
"  const offCpu = call.off_cpu_ns != null;",
"  /** @type {(selector: string, start: number, ns: number) => HTMLElement} */",
"  const bar = (selector, start, ns) =>",
"    el(selector, {style: across(part(start), Math.min(part(ns), 1 - part(start)))});",
"  /** @param {InnerCall[]} run */",
"  function timedRow(run) {",
"    const [{name, depth, culprit}] = run;",
"    const total = (/** @type {keyof Timing} */ key) => time(sum(run.map(c => Number(c[key]))));",
"    return el(culprit \? 'tr.culprit' : 'tr', {},",
"      el('td.text', {style: `padding-left:${16 + 12 * Math.min(depth, 8)}px`},",
"        label(name, run.length > 1 && tag(`\\u00d7${run.length}`))),",
"      el('td', {}, el('span.track', {}, ...run.flatMap(c =>",
"        [bar('i.took', c.start_ns, c.duration_ns), bar('i.usual', c.start_ns, c.usual_ns)]))),",
"      total('duration_ns'), total('usual_ns'), offCpu && total('off_cpu_ns'));",
"  }",
"  /** @type {(text: string, ns: number) => HTMLElement} */",
"  const restRow = (text, ns) =>",
"    el('tr.aside', {}, el('td.text', {colspan: '2'}, text), time(ns), time(null));",
"",
"  const titles = ['', '', 'Took', 'Usual', ...offCpu \? ['Off-CPU'] : []];",
"  return [",
"    el('h2', {}, el('bdi', {}, call.name), el('small', {},",
"      `${call.time.replace('T', ' ').replace('Z', ' UTC')} on ${threadName(call.thread)}`),",
"      threadIds(call)),",
"    call.note && el('p', {id: 'note'}, call.note),",
"    el('p', {}, verdict(call)),",
"    el('div.scroll', {}, el('table', {},",
"      el('thead', {}, el('tr', {}, ...titles.map(title => el('th', {}, title)))),",
"      el('tbody', {},",
"        timedRow([{...call, depth: 0, start_ns: 0, culprit: false}]),",
"        ...runsOf(call.calls).map(timedRow),",
"        call.kind != 'span' && restRow('(its own code)', call.self_ns),",
"        call.omitted_calls > 0 &&",
"          restRow(`(calls not kept: ${call.omitted_calls})`, call.omitted_ns))))];",
"}",
"",
"/** Repeats of a childless call share a row, or a loop would push the culprit out of sight.",
" * @param {InnerCall[]} calls */",
"function runsOf(calls) {",
"  /** @type {InnerCall[][]} */",
"  const runs = [];",
"  calls.forEach((call, i) => {",
"    const before = calls[i - 1], hasChildren = calls[i + 1]\?.depth > call.depth;",
"    const repeats = before\?.name == call.name && before.depth == call.depth;",
"    if (repeats && !hasChildren && !call.culprit && !before.culprit) runs.at(-1)\?.push(call);",
"    else runs.push([call]);",
"  });",
"  return runs;",
"}",
"",
"/** @param {SlowCall} call */",
"function verdict(call) {",
"  const culprit = culpritOf(call);",
"  if (call.kind == 'span') return 'A span has no breakdown.';",
"  if (!culprit)",
"    return `The time went in its own code${call.omitted_calls \? ' or in calls not kept' : ''}.`;",
"  return `${culprit.name} took ${duration(culprit.duration_ns)}, ` +",
"    `where it usually takes ${duration(culprit.usual_ns)}.`;",
"}",
"</script>",
"<script>",
"// @ts-check",
"// The tables of threads, and of the sections that they have open.",
"'use strict';",
"",
"const LONG_OPEN_NS = 1e9;",
"",
"const threadName = (/** @type {string} */ name) => name || '(unnamed)';",
"/** @param {{pid: number, tid: number}} thread */",
"const threadIds = ({pid, tid}) => el('small', {}, `${pid}/${tid}`);",
"",
"/** @param {Profile} profile */",
"function drawActive(profile) {",
"  /** @param {ActiveThread} t */",
"  const age = t => t.sections.find(s => s.age_ns != null)\?.age_ns \?\? null;",
"  /** @param {ActiveThread} t */",
"  function stack(t) {",
"    const names = t.sections.map(s => s.age_ns \? `${s.name} (${duration(s.age_ns)})` : s.name);",
"    if (t.depth > names.length) names.splice(names.length / 2, 0, `${t.depth - names.length} more`);",
"    return pathText(names);",
"  }",
"  drawTable('active', {",
"    columns: [",
"      {title: 'Thread', value: t => threadName(t.thread)},",
"      {title: 'pid/tid', value: t => t.tid, format: String, dress: threadIds},",
"      {title: 'Inside', value: stack, dress: t => stack(t)},",
"      {title: 'Open for', value: age, format: duration,",
"        dress: (t, plain) => el(Number(age(t)) > LONG_OPEN_NS \? 'b.old' : 'span', {}, ...plain)}],",
"    rows: profile.active,",
"    empty: 'No thread is inside a section.',",
"  });",
"}",
"",
"/** @param {Profile} profile */",
"function drawThreads(profile) {",
"  const busy = (/** @type {Thread} */ t) => ratio(t.busy_ns, t.busy_ns + t.unaccounted_ns);",
"  drawTable('threads', {",
"    columns: [",
"      {title: 'Thread', value: t => t.name, dress: t => label(threadName(t.name),",
"        !t.alive && tag('ended'),",
"        t.earlier_threads > 0 && tag(`+${t.earlier_threads}`, 'Includes this many ended threads'))},",
"      {title: 'pid/tid', value: t => t.tid, format: String, dress: threadIds},",
"      {title: 'In sections', value: busy, format: percent,",
"        dress: (t, plain) => meter(busy(t), '', plain)},",
"      {title: 'Calls', value: t => t.calls, format: count},",
"      {title: 'Busiest', value: t => t.busiest \?\? ''}],",
"    rows: profile.threads,",
"    empty: 'No thread has run a probe.',",
"  });",
"}",
"</script>",
"<script>",
"// @ts-check",
"// Polls the json page, and draws everything from the latest profile and the user's choices.",
"'use strict';",
"",
"const WINDOWS = ['', '1s', '5s', '30s', '1m', '5m', '30m', '1h', '5h', '24h'];",
"const POLL_MS = 1000;",
"const TIMEOUT_MS = 10000;",
"const NO_CALLS = 'No section has ended in this window.';",
"",
"/** The user's choices, which the URL's fragment mirrors. A table's id holds its order. */",
"const view = {last: '', filter: '', section: '', zoom: '',",
"  sections: '-Share', slow: '-Took', active: '-Open for', threads: 'Thread'};",
"/** @type {Profile | undefined} */",
"let latest;",
"let failure = '', paused = false, nextPoll = 0, request = new AbortController();",
"",
"/** @param {(string | null | undefined)[]} texts */",
"const matches = (...texts) =>",
"  texts.some(text => visible(text \?\? '').toLowerCase().includes(view.filter.toLowerCase()));",
"",
"/** @param {Partial<typeof view>} choices */",
"function change(choices) {",
"  Object.assign(view, choices);",
"  draw();",
"  if ('last' in choices) poll();",
"  history.replaceState(null, '', '#' + new URLSearchParams(view));",
"}",
"",
"/** @param {AbortSignal} signal @returns {Promise<Profile>} */",
"async function fetchProfile(signal) {",
"  const url = new URL('json', location.href);",
"  if (view.last) url.searchParams.set('last', view.last);",
"  url.username = url.password = ''; // fetch refuses them, and the browser remembers them anyway",
"  const unreachable = () => { throw Error('The server does not answer.'); };",
"  const response = await fetch(url, {signal, cache: 'no-store'}).catch(unreachable);",
"  const text = await response.text().catch(unreachable);",
"  if (!response.ok) throw Error(`The server answers ${response.status}: ${text.trim()}`);",
"  const profile = JSON.parse(text);",
"  if (profile.schema != 1) throw Error('The server has changed version: reload this page.');",
"  return profile;",
"}",
"",
"function stopPolling() {",
"  clearTimeout(nextPoll);",
"  request.abort();",
"  request = new AbortController();",
"}",
"",
"async function poll() {",
"  stopPolling();",
"  const mine = request, began = performance.now();",
"  setTimeout(() => mine.abort(), TIMEOUT_MS);",
"  const answer = await fetchProfile(mine.signal).catch(error => `${error.message}`);",
"  if (mine != request) return;",
"",
"  failure = typeof answer == 'string' \? answer : '';",
"  if (typeof answer != 'string') latest = answer;",
"  // A large profile is polled less often, to spare the server.",
"  const wait = failure \? POLL_MS : Math.max(POLL_MS, 10 * (performance.now() - began));",
"  if (!paused && !document.hidden) nextPoll = setTimeout(poll, Math.min(wait, TIMEOUT_MS));",
"  draw();",
"}",
"",
"function draw() {",
"  drawControls();",
"  drawAlerts();",
"  if (!latest) return;",
"  byId('summary').parentElement\?.removeAttribute('hidden');",
"  if (!view.section && latest.sections.length)",
"    view.section = sectionKey(latest.sections.reduce((a, b) => b.self_ns > a.self_ns \? b : a));",
"  for (const drawPart of",
"    [drawSummary, drawSections, drawLatency, drawFlame, drawSlow, drawActive, drawThreads])",
"    drawPart(latest);",
"}",
"",
"function drawControls() {",
"  document.body.className = failure \? 'failed' : latest && !paused \? 'live' : '';",
"  patch(byId('status'), paused \? 'Paused' : failure \? 'Retrying' : latest \? 'Live' : 'Connecting');",
"  patch(byId('pause'), paused \? 'Resume' : 'Pause');",
"  patch(byId('windows'), ...WINDOWS.map(last => el('button',",
"    {'aria-pressed': `${last == view.last}`, click: () => change({last})}, last || 'Since start')));",
"}",
"",
"function drawAlerts() {",
"  const stale = latest \? ` These figures are from ${latest.time.slice(11, 19)} UTC.` : '';",
"  patch(byId('alerts'), failure && el('p.failure', {role: 'alert'}, failure + stale),",
"    ...(latest\?.warnings \?\? []).map(warning => el('p', {}, warning)));",
"}",
"",
"/** @param {Profile} profile */",
"function drawSummary(profile) {",
"  const {clock, threads, window_ns} = profile;",
"  patch(byId('summary'),",
"    fact('Window covers', duration(window_ns)),",
"    fact('Calls a second', count(ratio(1e9 * sum(profile.sections.map(s => s.calls)), window_ns))),",
"    fact('Live threads', count(threads.filter(t => t.alive).length)),",
"    fact('Probes', profile.enabled \? percent(ratio(profile.probe_ns, wholeTime(profile))) : 'off'),",
"    fact(`Section cost (${clock.source})`, duration(clock.section_cost_ns), clock.reason),",
"    fact(`Uptime (pid ${profile.pid})`, duration(profile.uptime_ns)));",
"}",
"",
"function togglePause() {",
"  paused = !paused;",
"  if (paused) stopPolling();",
"  else poll();",
"  draw();",
"}",
"",
"function start() {",
"  const saved = new URLSearchParams(location.hash.slice(1));",
"  for (const key of /** @type {(keyof view)[]} */ (Object.keys(view)))",
"    view[key] = saved.get(key) \?\? view[key];",
"",
"  const filter = /** @type {HTMLInputElement} */ (byId('filter'));",
"  filter.value = view.filter;",
"  filter.oninput = () => change({filter: filter.value});",
"  byId('pause').onclick = togglePause;",
"  byId('sections').onkeydown = byId('slow').onkeydown = stepRow;",
"  document.onvisibilitychange = () => paused || document.hidden || poll();",
"  document.onkeydown = event => {",
"    if (event.key != '/' || event.target == filter) return;",
"    event.preventDefault();",
"    filter.select();",
"  };",
"  draw();",
"  poll();",
"}",
"",
"start();",
"</script>",
"</body>",
"</html>",
    NULL,
};

static void prof_page_dashboard(prof_job *job)
{
    for (const char *const *line = prof_dashboard_lines; *line; line++)
        prof_print(&job->out, "%s\n", *line);
}

/* src/pages/folded.h */
/* folded: a line for each path with its self time in nanoseconds, for flame graphs. */

static void prof_page_folded(prof_job *job)
{
    const prof_snapshot *snapshot = prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS);
    if (!snapshot)
        return;
    job->out.style = PROF_FOLDED;
    for (const prof_row *row = prof_pick_paths(job, NULL); row && !job->out.stopped;
         row = prof_next_path(row)) {
        if (row->chosen) {
            prof_put_path(&job->out, row, ";");
            prof_print(&job->out, " %lu\n", row->stats.self_ns);
        }
    }
    if (prof_shows_everything(job) && snapshot->probe_ns)
        prof_print(&job->out, "(probes) %lu\n", snapshot->probe_ns);
    if (prof_shows_everything(job) && snapshot->unaccounted_ns)
        prof_print(&job->out, "(unaccounted) %lu\n", snapshot->unaccounted_ns);
}

/* src/pages/histogram.h */
/* histogram: the shape of one section's latency, as bars. */

enum { PROF_MOST_BARS = 32, PROF_BAR_COLUMNS = 60, PROF_NAMES_SUGGESTED = 100 };

static void prof_put_bars(prof_job *job, const prof_row *row, const prof_histogram *histogram)
{
    /* A bar is a power of two of buckets, so that its edges are round in binary. */
    const size_t first = prof_bucket_of(row->stats.min_ns),
                 last = prof_bucket_of(row->stats.max_ns);
    unsigned bits = 0;
    while (prof_sub_or_zero(last >> bits, first >> bits) >= PROF_MOST_BARS)
        bits++;
    const size_t bars = prof_sub_or_zero(last >> bits, first >> bits) + 1;
    uint64_t counts[PROF_MOST_BARS] = {0}, tallest = 0;
    for (prof_bucket_walk walk = prof_walk_buckets(histogram); prof_next_bucket(&walk);) {
        const size_t bar = prof_min(prof_sub_or_zero(walk.bucket >> bits, first >> bits), bars - 1);
        tallest = prof_max(tallest, counts[bar] += walk.count);
    }

    char marks[PROF_BAR_COLUMNS];
    memset(marks, '#', sizeof marks);
    for (prof_table table = prof_table_of(&job->out, "from|calls|up to here|<", 0);
         prof_table_pass(&table);) {
        uint64_t so_far = 0;
        for (size_t bar = 0; bar < bars; bar++) {
            const uint64_t length = prof_ratio(counts[bar], tallest, sizeof marks);
            so_far += counts[bar];
            prof_cell(&table, prof_time(job, prof_bucket_lowest(((first >> bits) + bar) << bits)));
            prof_cell(&table, prof_number(counts[bar]));
            prof_cell(&table, prof_decimal(prof_ratio(so_far, row->stats.timed, 100000), 3, "%"));
            prof_cell_word(&table, counts[bar] && !length ? prof_text_of(".")
                                                          : prof_text_at(marks, length));
        }
    }
}

static void prof_put_shape(prof_job *job, const prof_row *row, prof_histogram *histogram)
{
    const prof_stats *stats = &row->stats;
    prof_print(&job->out, "%s %.*s: %lu call%s, %lu timed\n", prof_kind_of(row),
               PROF_ESCAPED(row->name), stats->calls, prof_plural(stats->calls), stats->timed);
    if (!stats->timed)
        return;
    prof_print(&job->out, "min %s  mean %s  p50 %s  p90 %s  p99 %s  p99.9 %s  max %s\n\n",
               prof_time(job, stats->min_ns).text, prof_time(job, stats->mean_ns).text,
               prof_time(job, stats->p50_ns).text, prof_time(job, stats->p90_ns).text,
               prof_time(job, stats->p99_ns).text, prof_time(job, stats->p999_ns).text,
               prof_time(job, stats->max_ns).text);
    prof_unpack(histogram, row->packed_buckets);
    prof_put_bars(job, row, histogram);
}

/* The name as given, or else in another letter case. 0 if there is none. */
static prof_section prof_section_asked_for(const prof_job *job)
{
    const prof_text wanted = prof_value_text(&job->request.section);
    prof_section alike = 0;
    for (prof_section section = 1; section < job->snapshot.name_count; section++) {
        const prof_text name = prof_section_name(section);
        if (name.len == wanted.len && memcmp(name.data, wanted.data, name.len) == 0)
            return section;
        if (!alike && prof_text_compare(name, prof_text_trim(wanted)) == 0)
            alike = section;
    }
    return alike;
}

static void prof_refuse_section(prof_job *job)
{
    const prof_text wanted = prof_value_text(&job->request.section);
    job->error = EINVAL;
    if (wanted.len)
        prof_print(&job->out, "prof: there is no section '%.*s'.", PROF_ESCAPED(wanted));
    else
        prof_put(&job->out, "prof: histogram needs section=NAME.");
    job->request.limit = SIZE_MAX;
    job->request.sort = PROF_BY_NAME;
    const prof_rows list = prof_pick_sections(job);
    prof_put(&job->out, list.count ? " Those with calls are:\n" : " None has calls yet.\n");
    for (size_t i = 0; i < list.count && i < PROF_NAMES_SUGGESTED; i++)
        prof_print(&job->out, "  %.*s%s\n", PROF_ESCAPED(list.rows[i]->name),
                   list.rows[i]->is_span ? " (a span)" : "");
    if (list.count > PROF_NAMES_SUGGESTED)
        prof_print(&job->out, "... and %lu more; cpu_profile lists them all\n",
                   list.count - PROF_NAMES_SUGGESTED);
}

static void prof_page_histogram(prof_job *job)
{
    prof_snapshot *snapshot = prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_BUCKETS);
    if (!snapshot)
        return;
    const prof_section section = prof_section_asked_for(job);
    if (!section) {
        prof_refuse_section(job);
        return;
    }
    prof_put_heading(job, "histogram");
    size_t shown = 0;
    for (size_t i = snapshot->section_count; i-- > 0;) {
        if (snapshot->sections[i]->section != section)
            continue;
        prof_put(&job->out, shown++ ? "\n" : "");
        prof_put_shape(job, snapshot->sections[i], prof_spare_histogram(snapshot));
    }
    const prof_text name = prof_section_name(section);
    if (!shown)
        prof_print(&job->out, "No call of %.*s has ended in this time.\n", PROF_ESCAPED(name));
}

/* src/pages/active.h */
/* active: what is open right now, where, and for how long. */

static bool prof_pick_by_age(const prof_job *job, prof_thread_row *row)
{
    bool passes = row->open_count && prof_passes_filter(job, prof_text_of(row->who.name));
    for (size_t i = 0; i < row->open_count && !passes; i++)
        passes = prof_passes_filter(job, prof_section_name(row->open[i].section));
    row->rank = row->oldest_ns;
    return passes;
}

static void prof_put_open_sections(prof_job *job, prof_table *table, const prof_thread_row *row,
                                   uint64_t least_age_ns)
{
    for (size_t i = 0; i < row->open_count; i++) {
        const prof_open_section *open = &row->open[i];
        if (open->timed && open->age_ns < least_age_ns)
            return;
        if (i == 0) {
            prof_cell_text(table, prof_thread_label(&row->who), 0);
            prof_cell(table, prof_number(row->who.pid));
            prof_cell(table, prof_number(row->who.tid));
        } else {
            prof_cells_blank(table, 3);
        }
        prof_cell(table, prof_time_if(job, open->timed, open->age_ns));
        prof_cell_text(table, prof_section_name(open->section), open->depth - 1);
    }
}

static bool prof_pick_stuck(const prof_job *job, prof_thread_row *row)
{
    return row->oldest_ns >= PROF_SECOND && prof_pick_by_age(job, row);
}

/* Lists the open sections, or those over a second old, under `title`. False if there are none. */
static bool prof_put_active(prof_job *job, const char *title, bool only_stuck)
{
    const prof_thread_rows list =
        prof_pick_threads(job, only_stuck ? prof_pick_stuck : prof_pick_by_age);
    if (!list.count)
        return false;
    prof_put(&job->out, title);
    for (prof_table table = prof_table_of(&job->out, "<thread|pid|tid|open for|<section", 0);
         prof_table_pass(&table);)
        for (size_t i = 0; i < list.count; i++)
            prof_put_open_sections(job, &table, list.rows[i], only_stuck ? PROF_SECOND : 0);
    prof_put_cut(job, list.cut);
    return true;
}

static void prof_page_active(prof_job *job)
{
    job->request.last_ns = 0;
    if (!prof_look(job, PROF_WITH_OPEN_SECTIONS))
        return;
    prof_print(&job->out, "active: open sections at %s, oldest first\n\n",
               prof_utc(job->snapshot.utc_ns).text);
    if (!job->snapshot.enabled)
        prof_put(&job->out, "The probes are switched off.\n");
    else if (!prof_put_active(job, "", false))
        prof_put(&job->out, job->request.filter.len ? "Nothing open passes the filter.\n"
                                                    : "No section is open.\n");
    if (job->snapshot.has_flipped)
        prof_put(&job->out,
                 "Sections from before the probes were last switched on are not known.\n");
}

/* src/read/slow_calls.h */
/* Reading the slow logs: choosing among all threads' stories, and turning each into a tree. */

/* Unless a limit is given, a path shows its slowest calls, and the slowest of the last minute. */
enum { PROF_SLOWEST_SHOWN = 5, PROF_RECENT_SHOWN = 3 };

typedef struct prof_inner_call {
    const prof_row *path;
    size_t depth;
    uint64_t start_ns, duration_ns, off_cpu_ns;
    uint64_t own_excess_ns; /* over its usual time, less its children's; may be negative */
    bool culprit;
    struct prof_inner_call *parent;
} prof_inner_call;

typedef struct prof_slow_call {
    const prof_row *path;
    prof_identity who;
    uint64_t begin_ns; /* on the counter, from loading */
    uint64_t began_utc_ns, age_ns;
    uint64_t duration_ns, self_ns, off_cpu_ns;
    uint64_t omitted_calls, omitted_ns;
    prof_text note;
    prof_inner_call **calls; /* parents first, in order of time */
    size_t call_count;
} prof_slow_call;

typedef struct prof_slow_calls {
    prof_slow_call *calls;
    size_t count;
} prof_slow_calls;

typedef struct prof_candidate {
    const prof_story *story;
    const prof_row *path;
    uint64_t ticks, ended_ns;
    uint64_t place;      /* among its path's, from the slowest */
    uint64_t path_ticks; /* of its path's slowest */
} prof_candidate;

static const prof_row *prof_path_of_tally(const prof_snapshot *snapshot, const prof_tally *tally)
{
    const prof_path *path = PROF_HOLDS(tally) ? PROF_PEEK(tally->path) : NULL;
    const size_t number = PROF_HOLDS(path) ? PROF_PEEK(path->number) : SIZE_MAX;
    return number < snapshot->path_count && snapshot->paths[number].name.data
               ? &snapshot->paths[number]
               : NULL;
}

/* Copies a story's head, or all of it. False if its writer kept changing it, or died in it. */
static bool prof_copy_story(prof_story *copy, const prof_story *story, bool whole)
{
    for (int attempt = 0; attempt < 16; attempt++) {
        const uint64_t version = PROF_LOAD(story->version);
        prof_load_words(&copy->head, &story->head, sizeof copy->head);
        if (whole) {
            copy->head.note_len = (uint32_t)prof_min(copy->head.note_len, sizeof copy->note);
            copy->head.calls_kept = (uint32_t)prof_min(copy->head.calls_kept, PROF_KEPT_CALLS);
            prof_load_words(copy->note, story->note, copy->head.note_len);
            prof_load_words(copy->calls, story->calls, copy->head.calls_kept * sizeof *copy->calls);
        }
        if (version % 2 == 0 && PROF_LOAD(story->version) == version)
            return true;
    }
    return false;
}

/* Lists the stories that ended after `since_ns`, of the paths marked `matches`. */
static size_t prof_list_candidates(const prof_snapshot *snapshot, uint64_t since_ns,
                                   prof_story *copy, prof_candidate **list)
{
    size_t count = 0;
    for (size_t thread = 0; thread < snapshot->thread_count; thread++) {
        const prof_shard *shard = snapshot->threads[thread].shard;
        const prof_slow_log *log = shard ? PROF_LOAD(shard->slow_log) : NULL;
        for (size_t seat = 0; PROF_HOLDS(log) && seat < PROF_SEATS; seat++) {
            const prof_story *story = PROF_LOAD(log->seats[seat].story);
            if (!PROF_HOLDS(story) || !prof_copy_story(copy, story, false))
                continue;
            const prof_candidate found = {story,
                                          prof_path_of_tally(snapshot, copy->head.tally),
                                          copy->head.ticks,
                                          copy->head.ended_ns,
                                          0,
                                          0};
            if (found.path && found.path->matches && found.ended_ns >= since_ns &&
                (list[count] = PROF_SCRATCH(snapshot->scratch, prof_candidate, 1)) != NULL)
                *list[count++] = found;
        }
    }
    return count;
}

static bool prof_in_path_order(const void *a, const void *b)
{
    const prof_candidate *x = (const prof_candidate *)a, *y = (const prof_candidate *)b;
    if (x->path_ticks != y->path_ticks)
        return x->path_ticks > y->path_ticks;
    return x->path != y->path ? x->path < y->path : x->ticks > y->ticks;
}

/* Each path's slowest before any path's second, so that a limit lets no path crowd out another. */
static bool prof_in_turn(const void *a, const void *b)
{
    const prof_candidate *x = (const prof_candidate *)a, *y = (const prof_candidate *)b;
    return x->place != y->place ? x->place < y->place : x->ticks > y->ticks;
}

static size_t prof_choose_candidates(prof_candidate **list, size_t count, size_t limit,
                                     uint64_t now_ns)
{
    prof_sort(list, count, prof_in_path_order);
    prof_candidate *previous = NULL;
    size_t kept = 0, recent = 0;
    for (size_t i = 0; i < count; i++) {
        prof_candidate *candidate = list[i];
        const bool first = !previous || previous->path != candidate->path;
        const bool is_recent = candidate->ended_ns + PROF_MINUTE >= now_ns;
        candidate->place = first ? 0 : previous->place + 1;
        candidate->path_ticks = first ? candidate->ticks : previous->path_ticks;
        recent = (first ? 0 : recent) + is_recent;
        if (limit != SIZE_MAX || candidate->place < PROF_SLOWEST_SHOWN ||
            (is_recent && recent <= PROF_RECENT_SHOWN))
            list[kept++] = candidate;
        previous = candidate;
    }
    prof_sort(list, kept, prof_in_turn);
    kept = prof_min(kept, limit);
    prof_sort(list, kept, prof_in_path_order);
    return kept;
}

static uint64_t prof_ns_since_load(uint64_t ticks)
{
    return prof_ticks_to_ns(prof_sub_or_zero(ticks, prof_clock.loaded.ticks));
}

/* A call comes before those inside it, and after those that ended before it. */
static bool prof_in_time_order(const void *a, const void *b)
{
    const prof_inner_call *x = (const prof_inner_call *)a, *y = (const prof_inner_call *)b;
    while (x->depth > y->depth && x->parent != y)
        x = x->parent;
    while (y->depth > x->depth && y->parent != x)
        y = y->parent;
    if (x->depth != y->depth)
        return x->depth < y->depth;
    return x > y; /* they are stored latest first */
}

/* A path that most calls of its parent do without is usually no time at all. */
static uint64_t prof_expected_ns(const prof_row *path)
{
    return path->parent && path->calls_ever < path->parent->calls_ever / 2 ? 0 : path->usual_ns;
}

/* Hangs a kept call on the nearest call around it, and holds it within that one. */
static void prof_place_inner_call(prof_inner_call *inner, prof_inner_call *parent)
{
    const uint64_t parent_end = parent->start_ns + parent->duration_ns;
    inner->parent = parent;
    inner->depth = parent->depth + 1;
    inner->start_ns = prof_min(prof_max(inner->start_ns, parent->start_ns), parent_end);
    inner->duration_ns = prof_min(inner->duration_ns, parent_end - inner->start_ns);
    inner->off_cpu_ns = prof_min(inner->off_cpu_ns, inner->duration_ns);
    inner->own_excess_ns = prof_sub_or_zero(inner->duration_ns, prof_expected_ns(inner->path));
    parent->own_excess_ns -= inner->own_excess_ns;
}

/* Builds the tree in `tree`, whose first element stands for the slow call itself. */
static void prof_build_tree(const prof_snapshot *snapshot, const prof_story *story,
                            prof_slow_call *slow, prof_inner_call *tree)
{
    uint16_t stack_depths[PROF_KEPT_CALLS + 1] = {0};
    prof_inner_call *latest = tree;
    tree->duration_ns = slow->duration_ns;
    tree->own_excess_ns = prof_sub_or_zero(slow->duration_ns, slow->path->usual_ns);
    for (size_t i = 0; i < story->head.calls_kept; i++) {
        const prof_recent_call *call = &story->calls[i];
        prof_inner_call *inner = latest + 1;
        inner->path = prof_path_of_tally(snapshot, call->tally);
        if (!inner->path)
            continue;
        inner->start_ns =
            prof_sub_or_zero(prof_ns_since_load(call->end_ticks - call->ticks), slow->begin_ns);
        inner->duration_ns = prof_ticks_to_ns(call->ticks);
        inner->off_cpu_ns = call->depth_and_wait >> 16;
        stack_depths[inner - tree] = (uint16_t)call->depth_and_wait;

        /* Its own parent may be missing: untimed, or abandoned. */
        prof_inner_call *parent = latest;
        while (parent != tree && (stack_depths[parent - tree] >= stack_depths[inner - tree] ||
                                  parent->start_ns > inner->start_ns))
            parent = parent->parent;
        prof_place_inner_call(inner, parent);
        slow->calls[slow->call_count++] = latest = inner;
    }
    prof_sort(slow->calls, slow->call_count, prof_in_time_order);
}

/* Finds the culprit, and splits the time that no kept child has between self and omitted calls. */
static void prof_account_for(prof_slow_call *slow, const prof_story *story, prof_inner_call *tree)
{
    prof_inner_call *worst = tree;
    uint64_t rest_ns = slow->duration_ns;
    for (prof_inner_call *inner = tree + 1; inner <= tree + slow->call_count; inner++) {
        if (inner->depth == 1)
            rest_ns = prof_sub_or_zero(rest_ns, inner->duration_ns);
        if ((int64_t)inner->own_excess_ns > (int64_t)worst->own_excess_ns)
            worst = inner;
    }
    worst->culprit = prof_not_negative(worst->own_excess_ns) > slow->duration_ns / 10;
    slow->omitted_calls = prof_sub_or_zero(story->head.calls_inside, slow->call_count);
    slow->self_ns =
        slow->omitted_calls
            ? prof_min(rest_ns, prof_ticks_to_ns(prof_not_negative(story->head.self_ticks)))
            : rest_ns;
    slow->omitted_ns = rest_ns - slow->self_ns;
}

static bool prof_tell_story(const prof_snapshot *snapshot, const prof_story *story,
                            prof_slow_call *slow)
{
    const prof_story_head *head = &story->head;
    char *note = PROF_SCRATCH(snapshot->scratch, char, head->note_len);
    prof_inner_call *tree = PROF_SCRATCH(snapshot->scratch, prof_inner_call, head->calls_kept + 1);
    slow->calls = PROF_SCRATCH(snapshot->scratch, prof_inner_call *, head->calls_kept);
    if (snapshot->scratch->failed)
        return false;
    memcpy(note, story->note, head->note_len);
    slow->note = prof_text_at(note, head->note_len);
    slow->who = head->who;
    slow->who.name[sizeof slow->who.name - 1] = '\0';
    slow->duration_ns = prof_ticks_to_ns(head->ticks);
    slow->off_cpu_ns = prof_min(head->off_cpu_ns, slow->duration_ns);
    slow->begin_ns = prof_ns_since_load(head->start_ticks);
    slow->age_ns = prof_sub_or_zero(snapshot->taken_ns, head->ended_ns);
    slow->began_utc_ns = snapshot->utc_ns - snapshot->taken_ns + head->ended_ns - slow->duration_ns;
    prof_build_tree(snapshot, story, slow, tree);
    prof_account_for(slow, story, tree);
    return true;
}

/* The slow calls that ended after `since_ns`, of the paths marked `matches`, grouped by path.
 * `limit` is SIZE_MAX for the usual choice. */
static prof_slow_calls prof_read_slow_calls(const prof_snapshot *snapshot, uint64_t since_ns,
                                            size_t limit)
{
    prof_slow_calls slow = {NULL, 0};
    prof_story *copy = PROF_SCRATCH(snapshot->scratch, prof_story, 1);
    prof_candidate **list =
        PROF_SCRATCH(snapshot->scratch, prof_candidate *, snapshot->thread_count * PROF_SEATS);
    if (snapshot->scratch->failed)
        return slow;
    size_t count = prof_list_candidates(snapshot, since_ns, copy, list);
    count = prof_choose_candidates(list, count, limit, snapshot->taken_ns);
    slow.calls = PROF_SCRATCH(snapshot->scratch, prof_slow_call, count);
    for (size_t i = 0; slow.calls && i < count; i++) {
        /* A slower call of the same path may have taken the seat since. */
        const prof_row *path = prof_copy_story(copy, list[i]->story, true)
                                   ? prof_path_of_tally(snapshot, copy->head.tally)
                                   : NULL;
        if (!path || path != list[i]->path)
            continue;
        slow.calls[slow.count].path = path;
        slow.count += prof_tell_story(snapshot, copy, &slow.calls[slow.count]);
    }
    return slow;
}

/* src/pages/slow.h */
/* slow: the slowest calls of each outermost section, and where their time went. */

/* Stories carry their own times, so last= is exact here and needs no history. */
static uint64_t prof_slow_span_ns(const prof_job *job)
{
    return job->request.last_ns ? prof_min(job->request.last_ns, job->snapshot.uptime_ns)
                                : job->snapshot.window_ns;
}

static prof_slow_calls prof_pick_slow_calls(prof_job *job)
{
    const prof_snapshot *snapshot = &job->snapshot;
    prof_match_paths(job);
    const prof_slow_calls slow = prof_read_slow_calls(
        snapshot, prof_sub_or_zero(snapshot->taken_ns, prof_slow_span_ns(job)), job->request.limit);
    for (size_t i = 0; job->request.hides_notes && i < slow.count; i++)
        slow.calls[i].note.len = 0;
    return slow;
}

static void prof_put_share_of_call(prof_job *job, prof_table *table, const prof_slow_call *slow,
                                   uint64_t ns)
{
    prof_cell(table, prof_time(job, ns));
    prof_cell(table, prof_percent(ns, slow->duration_ns));
}

static void prof_put_breakdown(prof_job *job, prof_table *table, const prof_slow_call *slow)
{
    for (size_t i = 0; i < slow->call_count; i++) {
        const prof_inner_call *call = slow->calls[i];
        prof_cell_text(table, call->path->name, call->depth);
        prof_cell(table, prof_time(job, call->start_ns));
        prof_put_share_of_call(job, table, slow, call->duration_ns);
        prof_cell(table, prof_time(job, call->path->usual_ns));
        prof_cell(table, prof_time(job, call->off_cpu_ns));
        prof_cell(table, prof_figure_of(call->culprit ? "<-- culprit" : ""));
    }
    if (slow->omitted_calls) {
        prof_figure name = prof_figure_of("  (");
        prof_figure_add_number(&name, slow->omitted_calls, 1);
        prof_figure_add(&name, " more not kept)");
        prof_cell(table, name);
        prof_cells_blank(table, 1);
        prof_put_share_of_call(job, table, slow, slow->omitted_ns);
        prof_cells_blank(table, 3);
    }
    prof_cell(table, prof_figure_of("  (self)"));
    prof_cells_blank(table, 1);
    prof_put_share_of_call(job, table, slow, slow->self_ns);
    prof_cells_blank(table, 3);
}

static void prof_put_slow_call(prof_job *job, const prof_slow_call *slow)
{
    enum { PROF_WAIT_COLUMN = 1 << 5 };
    prof_writer *out = &job->out;
    const prof_text thread = prof_text_of(slow->who.name);
    prof_put(out, slow->path->is_span ? "\nspan " : "\n");
    prof_put_path(out, slow->path, " > ");
    prof_print(out, " took %s (usually %s", prof_time(job, slow->duration_ns).text,
               prof_time(job, slow->path->usual_ns).text);
    if (prof_settings.cpu_time && !slow->path->is_span)
        prof_print(out, "; %s off-cpu", prof_time(job, slow->off_cpu_ns).text);
    prof_print(out, ") at %s, pid %u, thread %u%s%.*s\n", prof_utc(slow->began_utc_ns).text,
               slow->who.pid, slow->who.tid, thread.len ? " " : "", PROF_ESCAPED(thread));
    if (slow->note.len)
        prof_print(out, "  note: %.*s\n", PROF_ESCAPED(slow->note));
    if (!slow->call_count && !slow->omitted_calls)
        return;
    for (prof_table table = prof_table_of(out, "<  inside|at|took|share|usually|off-cpu|<",
                                          prof_settings.cpu_time ? 0 : PROF_WAIT_COLUMN);
         prof_table_pass(&table);)
        prof_put_breakdown(job, &table, slow);
}

static void prof_page_slow(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS))
        return;
    const prof_slow_calls slow = prof_pick_slow_calls(job);

    prof_print(&job->out, "slow: the slowest calls of the last %s, by outermost section\n",
               prof_duration(prof_slow_span_ns(job)).text);
    if (job->request.hides_notes)
        prof_put(&job->out,
                 "Notes are withheld; on the endpoint they need a token or a unix socket.\n");
    prof_warn_of_recording(job);
    for (size_t i = 0; i < slow.count; i++)
        prof_put_slow_call(job, &slow.calls[i]);
    if (!slow.count)
        prof_put(&job->out, job->request.filter.len
                                ? "\nNo kept call has a path that passes the filter.\n"
                                : "\nNo call has been kept from this time.\n");
}

/* src/pages/threads.h */
/* threads: a row for each thread, to find the odd one. */

static bool prof_pick_by_work(const prof_job *job, prof_thread_row *row)
{
    const prof_sort_key key = job->request.sort;
    row->rank = key == PROF_BY_NAME    ? 0
                : key == PROF_BY_CALLS ? row->sums.calls
                                       : row->sums.busy_ns;
    return prof_passes_filter(job, prof_text_of(row->who.name)) ||
           (row->busiest && prof_passes_filter(job, prof_section_name(row->busiest)));
}

static void prof_put_thread(prof_job *job, prof_table *table, const prof_thread_row *row)
{
    const prof_thread_sums *sums = &row->sums;
    prof_cell_text(table, prof_thread_label(&row->who), 0);
    prof_cell(table, prof_number(row->who.pid));
    prof_cell(table, prof_number(row->who.tid));
    prof_cell(table, prof_figure_of(row->alive ? "alive" : "ended"));
    prof_cell(table, prof_number(row->earlier_threads));
    prof_cell(table, prof_number(sums->calls));
    prof_cell(table, prof_rate(sums->calls, job->snapshot.window_ns));
    prof_cell(table, prof_time(job, sums->busy_ns));
    prof_cell(table, prof_time(job, sums->unaccounted_ns));
    prof_cell_text(table, row->busiest ? prof_section_name(row->busiest) : prof_text_of("-"), 0);
    prof_cell(table, prof_time_if(job, row->busiest, row->busiest_ns));
}

static void prof_page_threads(prof_job *job)
{
    enum { PROF_EARLIER_COLUMN = 1 << 4 };
    if (!prof_look(job, PROF_WITH_SECTIONS))
        return;
    const prof_thread_rows list = prof_pick_threads(job, prof_pick_by_work);
    bool any_earlier = false;
    for (size_t i = 0; i < list.count; i++)
        any_earlier |= list.rows[i]->earlier_threads != 0;

    prof_put_heading(job, "threads");
    prof_table table = prof_table_of(&job->out,
                                     "<thread|pid|tid|<state|earlier|calls|rate/s|in sections|"
                                     "unaccounted|<busiest since start|self",
                                     any_earlier ? 0 : PROF_EARLIER_COLUMN);
    while (prof_table_pass(&table))
        for (size_t i = 0; i < list.count; i++)
            prof_put_thread(job, &table, list.rows[i]);
    if (!list.count)
        prof_put_no_rows(job);
    prof_put_cut(job, list.cut);
    if (any_earlier)
        prof_put(&job->out, "earlier: threads that had ended, whose figures this row includes\n");
    prof_print(&job->out, "memory: %lu KB in use, of %lu MB reserved\n",
               job->snapshot.arena_used >> 10, prof_arena.size >> 20);
}

/* src/pages/json.h */
/* json: everything, for programs and the dashboard. docs/json.md lists the keys. */

static const char *prof_json_bool(bool value)
{
    return value ? "true" : "false";
}

static const char *prof_json_comma(size_t index)
{
    return index ? "," : "";
}

static prof_figure prof_json_number_if(bool known, uint64_t number)
{
    return known ? prof_number(number) : prof_figure_of("null");
}

static prof_figure prof_json_off_cpu(const prof_row *row, uint64_t ns)
{
    return prof_json_number_if(prof_settings.cpu_time && !row->is_span, ns);
}

static void prof_json_text_if(prof_writer *out, bool known, prof_text text)
{
    if (known)
        prof_print(out, "\"%.*s\"", PROF_ESCAPED(text));
    else
        prof_put(out, "null");
}

static void prof_json_path(prof_writer *out, const prof_row *row)
{
    prof_put(out, "\"path\":[\"");
    prof_put_path(out, row, "\",\"");
    prof_put(out, "\"]");
}

static void prof_json_identity(prof_writer *out, const char *key, const prof_identity *who)
{
    const prof_text name = prof_text_of(who->name);
    prof_print(out, "\"%s\":\"%.*s\",\"pid\":%u,\"tid\":%u", key, PROF_ESCAPED(name), who->pid,
               who->tid);
}

static void prof_json_figures(prof_writer *out, const prof_row *row)
{
    const prof_stats *stats = &row->stats;
    prof_print(out,
               ",\"calls\":%lu,\"timed\":%lu,\"total_ns\":%lu,\"self_ns\":%lu,\"min_ns\":%lu,"
               "\"mean_ns\":%lu,\"p50_ns\":%lu,\"p90_ns\":%lu,\"p99_ns\":%lu,\"p999_ns\":%lu,"
               "\"max_ns\":%lu,\"off_cpu_ns\":%s,\"estimated\":%s,\"too_short\":%s",
               stats->calls, stats->timed, stats->total_ns, stats->self_ns, stats->min_ns,
               stats->mean_ns, stats->p50_ns, stats->p90_ns, stats->p99_ns, stats->p999_ns,
               stats->max_ns, prof_json_off_cpu(row, stats->off_cpu_ns).text,
               prof_json_bool(row->estimated), prof_json_bool(row->too_short));
}

/* Most of the page's bytes come from here, so it fills the buffer directly. */
static void prof_json_buckets(prof_writer *out, const prof_histogram *histogram)
{
    bool first = true;
    for (prof_bucket_walk walk = prof_walk_buckets(histogram); prof_next_bucket(&walk);) {
        prof_reserve(out, 2 * PROF_MOST_DIGITS + sizeof ",[,]");
        char *at = out->at;
        *at = ',';
        at += !first;
        *at++ = '[';
        at = prof_digits(at, prof_bucket_lowest(walk.bucket), 1);
        *at++ = ',';
        at = prof_digits(at, walk.count, 1);
        *at++ = ']';
        out->at = at;
        first = false;
    }
}

static void prof_json_sections(prof_job *job)
{
    prof_writer *out = &job->out;
    prof_histogram *histogram = prof_spare_histogram(&job->snapshot);
    const prof_rows list = prof_pick_sections(job);
    for (size_t i = 0; i < list.count && !out->stopped; i++) {
        const prof_row *row = list.rows[i];
        prof_print(out, "%s\n{\"name\":\"%.*s\",\"kind\":\"%s\"", prof_json_comma(i),
                   PROF_ESCAPED(row->name), prof_kind_of(row));
        prof_json_figures(out, row);
        prof_put(out, ",\"buckets\":[");
        prof_unpack(histogram, row->packed_buckets);
        prof_json_buckets(out, histogram);
        prof_put(out, "]}");
    }
}

static void prof_json_paths(prof_job *job)
{
    size_t count = 0;
    for (const prof_row *row = prof_pick_paths(job, NULL); row && !job->out.stopped;
         row = prof_next_path(row)) {
        if (!row->chosen && (!row->matches || job->request.limit != SIZE_MAX))
            continue;
        prof_print(&job->out, "%s\n{", prof_json_comma(count++));
        prof_json_path(&job->out, row);
        prof_json_figures(&job->out, row);
        prof_put_char(&job->out, '}');
    }
}

static void prof_json_threads(prof_job *job)
{
    prof_writer *out = &job->out;
    const prof_thread_rows list = prof_pick_threads(job, prof_pick_by_work);
    for (size_t i = 0; i < list.count; i++) {
        const prof_thread_row *row = list.rows[i];
        prof_print(out, "%s\n{", prof_json_comma(i));
        prof_json_identity(out, "name", &row->who);
        prof_print(out,
                   ",\"alive\":%s,\"calls\":%lu,\"busy_ns\":%lu,\"unaccounted_ns\":%lu,"
                   "\"earlier_threads\":%lu,\"busiest\":",
                   prof_json_bool(row->alive), row->sums.calls, row->sums.busy_ns,
                   row->sums.unaccounted_ns, row->earlier_threads);
        prof_json_text_if(out, row->busiest, prof_section_name(row->busiest));
        prof_put_char(out, '}');
    }
}

static void prof_json_active(prof_job *job)
{
    prof_writer *out = &job->out;
    const prof_thread_rows list = prof_pick_threads(job, prof_pick_by_age);
    for (size_t i = 0; i < list.count; i++) {
        const prof_thread_row *row = list.rows[i];
        prof_print(out, "%s\n{", prof_json_comma(i));
        prof_json_identity(out, "thread", &row->who);
        prof_print(out, ",\"depth\":%lu,\"sections\":[", row->depth);
        for (size_t place = 0; place < row->open_count; place++) {
            const prof_open_section *open = &row->open[place];
            const prof_text name = prof_section_name(open->section);
            prof_print(out, "%s{\"name\":\"%.*s\",\"age_ns\":%s}", prof_json_comma(place),
                       PROF_ESCAPED(name), prof_json_number_if(open->timed, open->age_ns).text);
        }
        prof_put(out, "]}");
    }
}

static void prof_json_slow_call(prof_writer *out, const prof_slow_call *slow)
{
    prof_print(out, "\n{\"name\":\"%.*s\",\"kind\":\"%s\",", PROF_ESCAPED(slow->path->name),
               prof_kind_of(slow->path));
    prof_json_path(out, slow->path);
    prof_print(out, ",\"time\":\"%s\",\"age_ns\":%lu,", prof_utc(slow->began_utc_ns).text,
               slow->age_ns);
    prof_json_identity(out, "thread", &slow->who);
    prof_print(out,
               ",\"duration_ns\":%lu,\"usual_ns\":%lu,\"self_ns\":%lu,\"off_cpu_ns\":%s,"
               "\"omitted_calls\":%lu,\"omitted_ns\":%lu,\"note\":",
               slow->duration_ns, slow->path->usual_ns, slow->self_ns,
               prof_json_off_cpu(slow->path, slow->off_cpu_ns).text, slow->omitted_calls,
               slow->omitted_ns);
    prof_json_text_if(out, slow->note.len, slow->note);
    prof_put(out, ",\"calls\":[");
    for (size_t i = 0; i < slow->call_count; i++) {
        const prof_inner_call *call = slow->calls[i];
        prof_print(out,
                   "%s{\"name\":\"%.*s\",\"depth\":%lu,\"start_ns\":%lu,\"duration_ns\":%lu,"
                   "\"usual_ns\":%lu,\"off_cpu_ns\":%s,\"culprit\":%s}",
                   prof_json_comma(i), PROF_ESCAPED(call->path->name), call->depth, call->start_ns,
                   call->duration_ns, call->path->usual_ns,
                   prof_json_off_cpu(call->path, call->off_cpu_ns).text,
                   prof_json_bool(call->culprit));
    }
    prof_put(out, "]}");
}

static void prof_json_slow(prof_job *job)
{
    const prof_slow_calls slow = prof_pick_slow_calls(job);
    for (size_t i = 0; i < slow.count; i++) {
        prof_put(&job->out, prof_json_comma(i));
        prof_json_slow_call(&job->out, &slow.calls[i]);
    }
}

static void prof_json_list(prof_job *job, const char *key, void (*put_items)(prof_job *job))
{
    prof_print(&job->out, ",\n\"%s\":[", key);
    put_items(job);
    prof_put_char(&job->out, ']');
}

static void prof_page_json(prof_job *job)
{
    const prof_snapshot *snapshot = prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS |
                                                       PROF_WITH_BUCKETS | PROF_WITH_OPEN_SECTIONS);
    prof_writer *out = &job->out;
    if (!snapshot)
        return;
    out->style = PROF_JSON;
    prof_print(out,
               "{\"schema\":1,\"pid\":%u,\"time\":\"%s\",\"enabled\":%s,\"uptime_ns\":%lu,"
               "\"window_ns\":%lu,\"unaccounted_ns\":%lu,\"probe_ns\":%lu,\n",
               prof_pid, prof_utc(snapshot->utc_ns).text, prof_json_bool(snapshot->enabled),
               snapshot->uptime_ns, snapshot->window_ns, snapshot->unaccounted_ns,
               snapshot->probe_ns);
    prof_print(out,
               "\"clock\":{\"source\":\"%s\",\"hz\":%lu,\"resolution_ns\":%lu,\"ordered\":%s,"
               "\"reason\":\"%s\",\"section_cost_ns\":%lu},\n\"faults\":{",
               prof_clock_source(), prof_clock.hz, prof_clock.resolution_ns,
               prof_json_bool(prof_clock.ordered), prof_clock.reason, prof_section_cost_ns());
    for (size_t i = 0; i < PROF_COUNT_OF(prof_fault_totals); i++)
        prof_print(out, "%s\"%s\":%lu", prof_json_comma(i), prof_fault_totals[i],
                   prof_fault_total(snapshot, prof_fault_totals[i]));
    prof_print(out, "},\"memory\":{\"used_bytes\":%lu,\"reserved_bytes\":%lu}",
               snapshot->arena_used, prof_arena.size);
    prof_json_list(job, "warnings", prof_warn_of_all);
    prof_json_list(job, "sections", prof_json_sections);
    prof_json_list(job, "paths", prof_json_paths);
    prof_json_list(job, "threads", prof_json_threads);
    prof_json_list(job, "active", prof_json_active);
    prof_json_list(job, "slow", prof_json_slow);
    prof_put(out, "}\n");
}

/* src/pages/metrics.h */
/* metrics: Prometheus text format 0.0.4. Every process has the same bucket edges and no label of
 * its own, so a query can add up a fleet. */

/* Two edges to a power of two, from 128 ns to 137 s. Each is the highest value of a bucket, so its
 * count is exact. */
enum {
    PROF_BUCKETS_AN_EDGE = PROF_CHUNK_BUCKETS / 2,
    PROF_FIRST_EDGE_BUCKET = 2 * PROF_CHUNK_BUCKETS - 1,
    PROF_EDGES = 61
};

static prof_figure prof_seconds(prof_u128 ns)
{
    return prof_decimal(ns, 9, "");
}

/* Figures with an estimate taken off can slip back a little, and Prometheus would read that as a
 * restart. So the highest value ever exported is kept in the arena, for all workers. */
static uint64_t prof_never_falling(uint64_t *highest, uint64_t value)
{
    uint64_t before = PROF_LOAD(*highest);
    while (before < value && !PROF_SWAP_IF(*highest, before, value))
        continue;
    return prof_max(before, value);
}

static void prof_family(prof_writer *out, const char *name, const char *type, const char *help)
{
    prof_print(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Leaves the labels open. */
static void prof_series(prof_writer *out, const char *name, const prof_row *row)
{
    prof_put(out, name);
    prof_put(out, "{section=\"");
    prof_put_escaped(out, row->name);
    prof_put(out, row->is_span ? "\",kind=\"span\"" : "\",kind=\"section\"");
}

static void prof_sample(prof_writer *out, const char *name, const prof_row *row, prof_figure value)
{
    prof_series(out, name, row);
    prof_print(out, "} %s\n", value.text);
}

static void prof_metrics_durations(prof_job *job, const prof_rows *list)
{
    prof_writer *out = &job->out;
    prof_histogram *histogram = prof_spare_histogram(&job->snapshot);
    prof_figure *edges = PROF_SCRATCH(&job->scratch, prof_figure, PROF_EDGES);
    for (size_t edge = 0; edges && edge < PROF_EDGES; edge++)
        edges[edge] =
            prof_seconds(prof_bucket_highest(PROF_FIRST_EDGE_BUCKET + edge * PROF_BUCKETS_AN_EDGE));

    prof_family(out, "prof_duration_seconds", "histogram",
                "Wall time of the calls that were timed, children included.");
    for (size_t i = 0; edges && i < list->count && !out->stopped; i++) {
        const prof_row *row = list->rows[i];
        prof_unpack(histogram, row->packed_buckets);
        prof_bucket_walk walk = prof_walk_buckets(histogram);
        bool more = prof_next_bucket(&walk);
        uint64_t so_far = 0;
        for (size_t edge = 0; edge <= PROF_EDGES; edge++) {
            for (; more && walk.bucket <= PROF_FIRST_EDGE_BUCKET + edge * PROF_BUCKETS_AN_EDGE;
                 more = prof_next_bucket(&walk))
                so_far += walk.count;
            prof_series(out, "prof_duration_seconds_bucket", row);
            prof_print(out, ",le=\"%s\"} %lu\n", edge < PROF_EDGES ? edges[edge].text : "+Inf",
                       edge < PROF_EDGES ? so_far : row->measured);
        }
        prof_sample(out, "prof_duration_seconds_sum", row, prof_seconds(row->measured_ns));
        prof_sample(out, "prof_duration_seconds_count", row, prof_number(row->measured));
    }
}

static void prof_metrics_sections(prof_writer *out, const prof_rows *list)
{
    prof_family(out, "prof_calls_total", "counter", "Calls that have ended, timed or not.");
    for (size_t i = 0; i < list->count; i++)
        prof_sample(out, "prof_calls_total", list->rows[i],
                    prof_number(list->rows[i]->stats.calls));

    prof_family(out, "prof_self_seconds_total", "counter",
                "Wall time in a section, less its children and the probes.");
    for (size_t i = 0; i < list->count && !list->rows[i]->is_span; i++) {
        const prof_row *row = list->rows[i];
        prof_name *name = prof_name_of(row->section);
        if (name)
            prof_sample(
                out, "prof_self_seconds_total", row,
                prof_seconds(prof_never_falling(&name->exported_self_ns, row->stats.self_ns)));
    }
    if (!prof_settings.cpu_time)
        return;
    prof_family(out, "prof_off_cpu_seconds_total", "counter",
                "Time in a section, children included, spent off the CPU.");
    for (size_t i = 0; i < list->count && !list->rows[i]->is_span; i++) {
        const prof_row *row = list->rows[i];
        prof_name *name = prof_name_of(row->section);
        if (name)
            prof_sample(out, "prof_off_cpu_seconds_total", row,
                        prof_seconds(
                            prof_never_falling(&name->exported_off_cpu_ns, row->stats.off_cpu_ns)));
    }
}

static void prof_metrics_whole(prof_writer *out, const prof_snapshot *snapshot)
{

    prof_family(out, "prof_unaccounted_seconds_total", "counter",
                "Time between probes spent in no section.");
    prof_print(out, "prof_unaccounted_seconds_total %s\n",
               prof_seconds(prof_never_falling(&prof_shared->exported_unaccounted_ns,
                                               snapshot->unaccounted_ns))
                   .text);
    prof_family(out, "prof_probe_seconds_total", "counter", "Estimated cost of the probes.");
    prof_print(
        out, "prof_probe_seconds_total %s\n",
        prof_seconds(prof_never_falling(&prof_shared->exported_probe_ns, snapshot->probe_ns)).text);
    prof_family(out, "prof_faults_total", "counter",
                "Misuse and limits reached; the cpu_profile page names the sections.");
    for (size_t i = 0; i < PROF_COUNT_OF(prof_fault_totals); i++)
        prof_print(out, "prof_faults_total{fault=\"%s\"} %lu\n", prof_fault_totals[i],
                   prof_never_falling(&prof_shared->exported_faults[i],
                                      prof_fault_total(snapshot, prof_fault_totals[i])));
    prof_family(out, "prof_enabled", "gauge", "Whether the probes are switched on.");
    prof_print(out, "prof_enabled %u\n", (unsigned)snapshot->enabled);
    prof_family(out, "prof_clock_info", "gauge", "The clock behind the figures.");
    prof_print(out, "prof_clock_info{source=\"%s\"} 1\n", prof_clock_source());
}

static void prof_page_metrics(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_BUCKETS))
        return;
    const prof_rows list = prof_pick_sections(job);
    job->out.style = PROF_LABEL;
    prof_metrics_durations(job, &list);
    prof_metrics_sections(&job->out, &list);
    prof_metrics_whole(&job->out, &job->snapshot);
}

/* src/pages/pprof.h */
/* pprof: the call paths as an uncompressed profile.proto. Each section is a function with one
 * location, both numbered from 1 in order of first use. Values are self figures. */

/* Fields of the Profile message. */
enum {
    PROF_PB_SAMPLE_TYPE = 1,
    PROF_PB_SAMPLE = 2,
    PROF_PB_MAPPING = 3,
    PROF_PB_LOCATION = 4,
    PROF_PB_FUNCTION = 5,
    PROF_PB_STRING = 6,
    PROF_PB_TIME_NANOS = 9,
    PROF_PB_DURATION_NANOS = 10,
    PROF_PB_PERIOD_TYPE = 11,
    PROF_PB_PERIOD = 12,
    PROF_PB_DEFAULT_SAMPLE_TYPE = 14
};

/* The string table begins with these; the names of the functions follow. */
static const char *const prof_pprof_strings[] = {"",    "calls",       "count", "wall",
                                                 "cpu", "nanoseconds", "prof"};
enum {
    PROF_PB_CALLS = 1,
    PROF_PB_COUNT,
    PROF_PB_WALL,
    PROF_PB_CPU,
    PROF_PB_NANOSECONDS,
    PROF_PB_PROF
};

static size_t prof_varint_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

static void prof_put_varint(prof_writer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        prof_put_char(out, (char)(value | 0x80));
    prof_put_char(out, (char)value);
}

/* All fields here are numbered below 16, so a tag is one byte. */
static void prof_pb_number(prof_writer *out, unsigned field, uint64_t value)
{
    prof_put_varint(out, field << 3);
    prof_put_varint(out, value);
}

static void prof_pb_begin(prof_writer *out, unsigned field, size_t size)
{
    prof_put_varint(out, field << 3 | 2);
    prof_put_varint(out, size);
}

/* A message of two numbers: field 1, and field `second`. */
static void prof_pb_pair(prof_writer *out, unsigned field, uint64_t a, unsigned second, uint64_t b)
{
    prof_pb_begin(out, field, 2 + prof_varint_size(a) + prof_varint_size(b));
    prof_pb_number(out, 1, a);
    prof_pb_number(out, second, b);
}

/* Location {id, mapping_id, line {function_id}} and Function {id, name}. */
static void prof_pprof_function(prof_writer *out, uint64_t id)
{
    prof_pb_begin(out, PROF_PB_LOCATION, 6 + 2 * prof_varint_size(id));
    prof_pb_number(out, 1, id);
    prof_pb_number(out, 2, 1);
    prof_pb_begin(out, 4, 1 + prof_varint_size(id));
    prof_pb_number(out, 1, id);
    prof_pb_pair(out, PROF_PB_FUNCTION, id, 2, PROF_COUNT_OF(prof_pprof_strings) - 1 + id);
}

static void prof_pprof_own_string(prof_writer *out, const char *text)
{
    prof_pb_begin(out, PROF_PB_STRING, strlen(text));
    prof_put(out, text);
}

/* Sample {location_id, leaf first; value}, both packed. */
static void prof_pprof_sample(prof_writer *out, const prof_row *path, const uint32_t *ids)
{
    const uint64_t wall_ns = prof_min(path->stats.self_ns, INT64_MAX);
    const uint64_t values[] = {path->stats.calls, wall_ns,
                               prof_sub_or_zero(wall_ns, path->self_off_cpu_ns)};
    const size_t value_count = prof_settings.cpu_time ? 3 : 2;
    size_t ids_size = 0, values_size = 0;
    for (const prof_row *row = path; row; row = row->parent)
        ids_size += prof_varint_size(ids[row->section]);
    for (size_t i = 0; i < value_count; i++)
        values_size += prof_varint_size(values[i]);

    prof_pb_begin(out, PROF_PB_SAMPLE, 3 + prof_varint_size(ids_size) + ids_size + values_size);
    prof_pb_begin(out, 1, ids_size);
    for (const prof_row *row = path; row; row = row->parent)
        prof_put_varint(out, ids[row->section]);
    prof_pb_begin(out, 2, values_size);
    for (size_t i = 0; i < value_count; i++)
        prof_put_varint(out, values[i]);
}

/* `off_cpu_ns` is all of it where the split is not known, so that no CPU time is made up. */
static void prof_pprof_own_row(prof_writer *out, const char *name, uint32_t id, uint64_t ns,
                               uint64_t off_cpu_ns)
{
    prof_row row;
    memset(&row, 0, sizeof row);
    row.stats.self_ns = ns;
    row.self_off_cpu_ns = off_cpu_ns;
    prof_pprof_own_string(out, name);
    prof_pprof_function(out, id);
    prof_pprof_sample(out, &row, &id);
}

static void prof_pprof_head(prof_writer *out, const prof_snapshot *snapshot)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_pprof_strings); i++)
        prof_pprof_own_string(out, prof_pprof_strings[i]);
    prof_pb_pair(out, PROF_PB_SAMPLE_TYPE, PROF_PB_CALLS, 2, PROF_PB_COUNT);
    prof_pb_pair(out, PROF_PB_SAMPLE_TYPE, PROF_PB_WALL, 2, PROF_PB_NANOSECONDS);
    if (prof_settings.cpu_time)
        prof_pb_pair(out, PROF_PB_SAMPLE_TYPE, PROF_PB_CPU, 2, PROF_PB_NANOSECONDS);
    prof_pb_pair(out, PROF_PB_PERIOD_TYPE, PROF_PB_WALL, 2, PROF_PB_NANOSECONDS);
    prof_pb_number(out, PROF_PB_PERIOD, 1);
    prof_pb_number(out, PROF_PB_DEFAULT_SAMPLE_TYPE, PROF_PB_WALL);
    prof_pb_number(out, PROF_PB_TIME_NANOS, snapshot->utc_ns - snapshot->window_ns);
    prof_pb_number(out, PROF_PB_DURATION_NANOS, snapshot->window_ns);

    /* Mapping {id, filename, has_functions}: keeps pprof from looking for a binary. */
    prof_pb_begin(out, PROF_PB_MAPPING, 6);
    prof_pb_number(out, 1, 1);
    prof_pb_number(out, 5, PROF_PB_PROF);
    prof_pb_number(out, 7, 1);
}

static void prof_page_pprof(prof_job *job)
{
    const prof_snapshot *snapshot = prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS);
    uint32_t *ids = snapshot ? PROF_SCRATCH(&job->scratch, uint32_t, snapshot->name_count) : NULL;
    prof_writer *out = &job->out;
    uint32_t last_id = 0;
    if (!ids)
        return;
    prof_pprof_head(out, snapshot);
    for (const prof_row *row = prof_pick_paths(job, NULL); row && !out->stopped;
         row = prof_next_path(row)) {
        if (!ids[row->section]) {
            ids[row->section] = ++last_id;
            prof_pb_begin(out, PROF_PB_STRING, prof_escaped_extent(row->name, out->style).bytes);
            prof_put_escaped(out, row->name);
            prof_pprof_function(out, last_id);
        }
        if (row->chosen)
            prof_pprof_sample(out, row, ids);
    }
    if (prof_shows_everything(job)) {
        prof_pprof_own_row(out, "(probes)", ++last_id, snapshot->probe_ns, 0);
        prof_pprof_own_row(out, "(unaccounted)", ++last_id, snapshot->unaccounted_ns,
                           snapshot->unaccounted_ns);
    }
}

/* src/pages/report.h */
/* report: what a signal prints. The profile since this process's previous report, then since start,
 * then whatever seems stuck. */

/* A report takes it and puts a new one back, so two at once never share it. */
static prof_moment *prof_previous_report;

static void prof_report_forget(void)
{
    prof_moment_free(PROF_EXCHANGE(prof_previous_report, (prof_moment *)NULL));
}

/* Returns the moment at which the next report's first table begins. */
static prof_moment *prof_put_report(prof_job *job, const prof_moment *previous)
{
    const bool windowed = job->request.last_ns || job->since;
    const unsigned with_moment = windowed || job->leaves_no_trace ? 0 : PROF_WITH_MOMENT;
    prof_moment *moment = NULL;
    prof_print(&job->out, "=== prof report: pid %u, %s ===\n", prof_pid,
               prof_utc(prof_kernel_ns(CLOCK_REALTIME)).text);
    prof_put_clock(&job->out);

    if (previous || windowed) {
        job->since = previous ? previous : job->since;
        if (!prof_look(job, PROF_WITH_SECTIONS | with_moment))
            return NULL;
        moment = job->snapshot.moment;
        prof_put_char(&job->out, '\n');
        prof_put_title(job, "cpu_profile", previous ? "since the previous report" : "up to now");
        prof_warn_of_window(job);
        prof_put_sections(job);
        job->since = NULL;
        job->request.last_ns = 0;
    }
    if (!prof_look(job,
                   PROF_WITH_SECTIONS | PROF_WITH_OPEN_SECTIONS | (previous ? 0 : with_moment)))
        return moment;
    prof_put_char(&job->out, '\n');
    prof_put_title(job, "cpu_profile", "since start");
    prof_warn_of_all(job);
    prof_put(&job->out, job->warnings ? "\n" : "");
    prof_put_sections(job);
    prof_put_active(job, "\nopen for over a second:\n", true);
    prof_put_char(&job->out, '\n');
    return previous ? moment : job->snapshot.moment;
}

static void prof_page_report(prof_job *job)
{
    const bool follows_on = !job->leaves_no_trace && !job->request.last_ns;
    prof_moment *previous =
        follows_on ? PROF_EXCHANGE(prof_previous_report, (prof_moment *)NULL) : NULL;
    prof_moment *next = prof_put_report(job, previous);
    prof_flush(&job->out);

    /* A report that did not arrive leaves its calls to the next. */
    const bool arrived = next && !job->out.stopped && !job->scratch.failed;
    prof_moment_free(arrived ? previous : next);
    if (arrived || previous)
        prof_moment_free(PROF_EXCHANGE(prof_previous_report, arrived ? next : previous));
}

/* src/pages/trace.h */
/* trace: the slow calls as Chrome trace JSON, for Perfetto. */

/* The events of a track must nest, which spans do not: each gets a track above any real tid. */
enum { PROF_FIRST_SPAN_TRACK = 1 << 22 };

/* Leaves the event's `args` open. */
static void prof_trace_event(prof_job *job, const prof_slow_call *slow, uint64_t track,
                             const prof_inner_call *call)
{
    prof_print(
        &job->out,
        ",\n{\"name\":\"%.*s\",\"ph\":\"X\",\"ts\":%s,\"dur\":%s,\"pid\":%u,\"tid\":%lu,"
        "\"args\":{\"usual_ns\":%lu",
        PROF_ESCAPED(call->path->name), prof_decimal(slow->begin_ns + call->start_ns, 3, "").text,
        prof_decimal(call->duration_ns, 3, "").text, slow->who.pid, track, call->path->usual_ns);
    if (prof_settings.cpu_time && !call->path->is_span)
        prof_print(&job->out, ",\"off_cpu_ns\":%lu", call->off_cpu_ns);
    if (call->culprit)
        prof_put(&job->out, ",\"culprit\":true");
}

static void prof_trace_call(prof_job *job, const prof_slow_call *slow, size_t number)
{
    prof_writer *out = &job->out;
    const bool is_span = slow->path->is_span;
    const uint64_t track = is_span ? PROF_FIRST_SPAN_TRACK + number : slow->who.tid;
    const prof_text track_name =
        is_span ? slow->path->name : prof_text_of(slow->who.name[0] ? slow->who.name : "thread");
    prof_print(out,
               "%s\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%u,\"tid\":%lu,"
               "\"args\":{\"name\":\"%s%.*s\"}}",
               number ? "," : "", slow->who.pid, track, is_span ? "span " : "",
               PROF_ESCAPED(track_name));

    const prof_inner_call whole = {slow->path,       0, 0,     slow->duration_ns,
                                   slow->off_cpu_ns, 0, false, NULL};
    prof_trace_event(job, slow, track, &whole);
    prof_print(out, ",\"time\":\"%s\",\"omitted_calls\":%lu", prof_utc(slow->began_utc_ns).text,
               slow->omitted_calls);
    if (slow->note.len)
        prof_print(out, ",\"note\":\"%.*s\"", PROF_ESCAPED(slow->note));
    prof_put(out, "}}");
    for (size_t i = 0; i < slow->call_count; i++) {
        prof_trace_event(job, slow, track, slow->calls[i]);
        prof_put(out, "}}");
    }
}

static void prof_page_trace(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS))
        return;
    const prof_slow_calls slow = prof_pick_slow_calls(job);
    job->out.style = PROF_JSON;
    prof_put(&job->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    for (size_t i = 0; i < slow.count; i++)
        prof_trace_call(job, &slow.calls[i], i);
    prof_put(&job->out, "\n]}\n");
}

/* src/pages/tree.h */
/* tree: the figures by call path. */

static void prof_page_tree(prof_job *job)
{
    if (!prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_PATHS))
        return;
    size_t cut = 0;
    const prof_row *first = prof_pick_paths(job, &cut);
    prof_put_heading(job, "tree");
    prof_figures_table figures = prof_figures_table_of(job, "<path" PROF_FIGURE_HEADINGS, false);
    while (prof_table_pass(&figures.table)) {
        for (const prof_row *row = first; row; row = prof_next_path(row))
            prof_put_figures(job, &figures, row, row->depth - 1);
        prof_put_own_rows(job, &figures.table);
    }
    if (!first)
        prof_put_no_rows(job);
    prof_put_cut(job, cut);
    prof_put_legend(job, &figures);
}

/* src/pages/pages.h */
/* The list of pages, and answering a request with one. A new page is a file, and a row here. */

#define PROF_PLAIN_TEXT "text/plain; charset=utf-8"

typedef struct prof_page {
    const char *name;
    void (*put)(prof_job *job);
    const char *content_type, *answers;
} prof_page;

static void prof_page_menu(prof_job *job);

/* clang-format off */
static const prof_page prof_pages[] = {
    {"menu", prof_page_menu, PROF_PLAIN_TEXT, "this list"},
    {"report", prof_page_report, PROF_PLAIN_TEXT, "what a signal prints: cpu_profile since the previous report, then since start"},
    {"cpu_profile", prof_page_cpu_profile, PROF_PLAIN_TEXT, "where the time goes, by section"},
    {"tree", prof_page_tree, PROF_PLAIN_TEXT, "the same by call path"},
    {"histogram", prof_page_histogram, PROF_PLAIN_TEXT, "the shape of one section's latency: histogram?section=NAME"},
    {"threads", prof_page_threads, PROF_PLAIN_TEXT, "each thread and worker"},
    {"active", prof_page_active, PROF_PLAIN_TEXT, "the sections that are open now, oldest first"},
    {"slow", prof_page_slow, PROF_PLAIN_TEXT, "the slowest calls, and where their time went"},
    {"trace", prof_page_trace, "application/json", "the slowest calls as Chrome trace JSON, for Perfetto"},
    {"json", prof_page_json, "application/json", "all of it, for programs"},
    {"metrics", prof_page_metrics, "text/plain; version=0.0.4; charset=utf-8", "for Prometheus"},
    {"pprof", prof_page_pprof, "application/octet-stream", "for go tool pprof and its kin"},
    {"folded", prof_page_folded, PROF_PLAIN_TEXT, "folded stacks, for flame graphs"},
    {"dashboard", prof_page_dashboard, "text/html; charset=utf-8", "all of it, in a browser"},
};
/* clang-format on */

static void prof_list_pages(prof_writer *out)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_pages); i++) {
        prof_print(out, "  %s", prof_pages[i].name);
        prof_put_repeated(out, ' ', 13 - strlen(prof_pages[i].name));
        prof_print(out, "%s\n", prof_pages[i].answers);
    }
}

static void prof_page_menu(prof_job *job)
{
    prof_put(&job->out, "prof " PROF_VERSION ": ask for page?option=value&...\n\npages:\n");
    prof_list_pages(&job->out);
    prof_put(&job->out, "\noptions:\n");
    prof_list_options(&job->out);
}

/* A request in its two parts. */
typedef struct prof_target {
    prof_text page, options;
} prof_target;

/* "/" is the dashboard; no name at all is the menu, as in Squid. A browser at "dashboard/" asks for
 * "dashboard/json". */
static prof_target prof_target_of(prof_text request)
{
    const prof_text path = prof_text_trim(prof_text_cut(&request, '?'));
    prof_target target = {prof_text_strip(path, "/"), request};
    prof_text_skip(&target.page, "dashboard/");
    if (!target.page.len)
        target.page = prof_text_of(path.len ? "dashboard" : "menu");
    return target;
}

static const prof_page *prof_page_named(prof_text name)
{
    for (size_t i = 0; i < PROF_COUNT_OF(prof_pages); i++)
        if (prof_text_is(name, prof_pages[i].name))
            return &prof_pages[i];
    return NULL;
}

/* Parses a request into the job. Returns its page, or says what is wrong and sets `error`. */
static const prof_page *prof_job_parse(prof_job *job, prof_target target)
{
    job->error = EINVAL;
    if (target.page.len + target.options.len > PROF_REQUEST_BYTES) {
        prof_print(&job->out, "prof: the request is longer than %u bytes.\n", PROF_REQUEST_BYTES);
        return NULL;
    }
    const prof_page *page = prof_page_named(target.page);
    if (!page) {
        prof_print(&job->out, "prof: there is no page '%.*s'. The pages are:\n",
                   PROF_ESCAPED(target.page));
        prof_list_pages(&job->out);
        return NULL;
    }
    if (!prof_parse_options(&job->request, target.options, &job->out))
        return NULL;
    if (page->put == prof_page_metrics && (job->request.last_ns || job->request.watch_ns)) {
        prof_put(&job->out, "prof: metrics takes neither last= nor seconds=, as its counters must "
                            "never fall. Use rate() in the query.\n");
        return NULL;
    }
    job->error = 0;
    return page;
}

enum { PROF_WRITER_BYTES = 32 * 1024 };

/* A job lives in its own scratch memory, which keeps a signal handler's stack small. */
static prof_job *prof_job_begin(prof_write_fn write, void *ctx)
{
    prof_scratch scratch = {NULL, 0, false};
    prof_job *job = PROF_SCRATCH(&scratch, prof_job, 1);
    char *buffer = PROF_SCRATCH(&scratch, char, PROF_WRITER_BYTES);
    if (scratch.failed) {
        prof_scratch_free(&scratch);
        return NULL;
    }
    job->scratch = scratch;
    job->out = prof_writer_on(buffer, PROF_WRITER_BYTES, write, ctx);
    return job;
}

/* Frees the job. Returns 0, or the errno that tells how it went. */
static int prof_job_end(prof_job *job)
{
    if (job->scratch.failed) {
        job->error = ENOMEM;
        prof_put(&job->out, "\nprof: there was no memory to finish this page.\n");
    }
    prof_flush(&job->out);
    const int error = job->error ? job->error : job->out.stopped ? ECANCELED : 0;
    prof_scratch scratch = job->scratch;
    prof_scratch_free(&scratch);
    return error;
}

static void prof_job_run(prof_job *job, const prof_page *page)
{
    if (prof_ready()) {
        page->put(job);
        return;
    }
    job->error = ENOMEM;
    prof_print(&job->out,
               "prof: nothing is recorded, as %u MB could not be mapped at load. Lower "
               "PROF_MEMORY_MB.\n",
               (unsigned)prof_settings.memory_mb);
}

static prof_target prof_target_of_call(const char *request)
{
    return prof_target_of(prof_text_of(request ? request : "report"));
}

int prof_render(const char *request, prof_write_fn write, void *ctx)
{
    const int saved_errno = errno;
    prof_job *job = write ? prof_job_begin(write, ctx) : NULL;
    if (!job)
        return prof_fail(write ? ENOMEM : EINVAL);
    const prof_page *page = prof_job_parse(job, prof_target_of_call(request));
    if (page && job->request.watch_ns) {
        job->error = EINVAL;
        prof_put(&job->out, "prof: seconds= works on the endpoint only, as it would stall the "
                            "caller. Use last= to look back.\n");
    } else if (page) {
        prof_job_run(job, page);
    }
    const int error = prof_job_end(job);
    errno = saved_errno;
    return error ? prof_fail(error) : 0;
}

const char *prof_content_type(const char *request)
{
    const prof_page *page = prof_page_named(prof_target_of_call(request).page);
    return page ? page->content_type : NULL;
}

/* src/serve/address.h */
/* The endpoint's address, from text. Only numbers and "localhost": a resolver could wait on the
 * network, and does not link statically. */

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct prof_address {
    union prof_any_address {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    } as;
    socklen_t size;
} prof_address;

static bool prof_is_unix(const prof_address *address)
{
    return address->as.any.sa_family == AF_UNIX;
}

static bool prof_is_loopback(const prof_address *address)
{
    if (address->as.any.sa_family == AF_INET6)
        return memcmp(&address->as.v6.sin6_addr, &in6addr_loopback, sizeof in6addr_loopback) == 0;
    return ntohl(address->as.v4.sin_addr.s_addr) >> 24 == 127;
}

/* Takes "host" or "[v6]" off the front of "host:port". */
static prof_text prof_take_host(prof_text *text)
{
    if (!prof_text_skip(text, "["))
        return prof_text_cut(text, ':');
    const prof_text host = prof_text_cut(text, ']');
    prof_text_skip(text, ":");
    return host;
}

static bool prof_parse_host(prof_address *address, prof_text host, uint16_t port)
{
    char numeric[INET6_ADDRSTRLEN] = "";
    if (prof_text_is(host, "localhost"))
        host = prof_text_of("127.0.0.1");
    if (host.len >= sizeof numeric || memchr(host.data, '\0', host.len))
        return false;
    memcpy(numeric, host.data, host.len);
    memset(address, 0, sizeof *address);
    if (inet_pton(AF_INET, numeric, &address->as.v4.sin_addr) == 1) {
        address->as.v4.sin_family = AF_INET;
        address->as.v4.sin_port = htons(port);
        address->size = sizeof address->as.v4;
    } else if (inet_pton(AF_INET6, numeric, &address->as.v6.sin6_addr) == 1) {
        address->as.v6.sin6_family = AF_INET6;
        address->as.v6.sin6_port = htons(port);
        address->size = sizeof address->as.v6;
    }
    return address->size != 0;
}

static int prof_parse_unix_path(prof_address *address, prof_text path)
{
    if (!path.len || path.len >= sizeof address->as.local.sun_path)
        return path.len ? ENAMETOOLONG : EINVAL;
    memset(address, 0, sizeof *address);
    address->as.local.sun_family = AF_UNIX;
    memcpy(address->as.local.sun_path, path.data, path.len);
    address->size = sizeof address->as.local;
    return 0;
}

/* Returns 0 or an errno. A port with no host is on loopback. */
static int prof_parse_address(prof_address *address, prof_text text)
{
    text = prof_text_trim(text);
    if (prof_text_skip(&text, "unix:"))
        return prof_parse_unix_path(address, prof_text_trim(text));
    prof_text_skip(&text, "http://");
    text = prof_text_strip(text, "/");

    const bool has_host = memchr(text.data, ':', text.len) != NULL;
    const prof_text host = has_host ? prof_text_trim(prof_take_host(&text)) : prof_text_of("");
    uint64_t port;
    text = prof_text_trim(text);
    if (!prof_text_take_number(&text, &port) || text.len || port > UINT16_MAX)
        return EINVAL;
    return prof_parse_host(address, host.len ? host : prof_text_of("localhost"), (uint16_t)port)
               ? 0
               : EINVAL;
}

/* src/serve/http.h */
/* Parsing the head of an HTTP request. Nothing is copied: the parts point into it. */

enum { PROF_HEAD_BYTES = 8192 };

/* Why a request is not served; a `status` of NULL means that it is. */
typedef struct prof_refusal {
    const char *status, *reason;
} prof_refusal;

static prof_refusal prof_refuse(const char *status, const char *reason)
{
    const prof_refusal refusal = {status, reason};
    return refusal;
}

#define PROF_ACCEPTED prof_refuse(NULL, NULL)

typedef enum prof_header {
    PROF_HOST,
    PROF_ORIGIN,
    PROF_AUTHORIZATION,
    PROF_FETCH_SITE,
    PROF_FETCH_DEST,
    PROF_HEADERS
} prof_header;

#define PROF_HEADER_NAMES "host|origin|authorization|sec-fetch-site|sec-fetch-dest"

typedef struct prof_http_request {
    prof_text method;
    prof_text path;                  /* with its query */
    prof_text authority, password;   /* from a target that is a whole URL */
    prof_text headers[PROF_HEADERS]; /* `data` is NULL if absent */
    bool from_cache_manager;
} prof_http_request;

/* Whether `bytes` hold the empty line that ends a head. Those before `from` are known not to. */
static bool prof_head_is_whole(prof_text bytes, size_t from)
{
    for (size_t at = prof_max(from, 2); at < bytes.len; at++)
        if (bytes.data[at] == '\n' && (bytes.data[at - 1] == '\n' ||
                                       (bytes.data[at - 1] == '\r' && bytes.data[at - 2] == '\n')))
            return true;
    return false;
}

/* Lets a client that speaks something else, such as TLS, be told so at once. */
static bool prof_could_be_http(char first)
{
    return (prof_lower(first) >= 'a' && prof_lower(first) <= 'z') || first == '\r';
}

/* A line ends in CR LF, or in LF alone. */
static prof_text prof_take_line(prof_text *rest)
{
    prof_text line = prof_text_cut(rest, '\n');
    line.len -= line.len && line.data[line.len - 1] == '\r';
    return line;
}

static prof_refusal prof_parse_target(prof_http_request *request, prof_text target)
{
    request->from_cache_manager = prof_text_skip(&target, "cache_object://");
    if (request->from_cache_manager || prof_text_skip(&target, "http://")) {
        size_t len = 0;
        while (len < target.len && target.data[len] != '/' && target.data[len] != '?')
            len++;
        request->authority = prof_text_at(target.data, len);
        target = prof_text_after(target, len);
    } else if (target.data[0] != '/') {
        return prof_refuse("400 Bad Request", "the target must be /PAGE, or a whole URL");
    }
    /* squidclient puts its password after the page. */
    request->path = request->from_cache_manager ? prof_text_cut(&target, '@') : target;
    request->password = request->from_cache_manager ? target : prof_text_of("");
    return PROF_ACCEPTED;
}

static prof_refusal prof_parse_headers(prof_http_request *request, prof_text rest)
{
    while (rest.len) {
        prof_text line = prof_take_line(&rest);
        if (!line.len)
            break;
        const size_t line_len = line.len;
        const prof_text name = prof_text_cut(&line, ':');
        if (!name.len || name.len == line_len || prof_text_trim(name).len != name.len)
            return prof_refuse("400 Bad Request", "a header line is not of the form Name: value");
        const int known = prof_text_choice(name, PROF_HEADER_NAMES);
        if (known >= 0 && request->headers[known].data)
            return prof_refuse("400 Bad Request",
                               "Host, Origin, Authorization or Sec-Fetch is given twice");
        if (known >= 0)
            request->headers[known] = prof_text_trim(line);
    }
    return PROF_ACCEPTED;
}

static prof_refusal prof_parse_http(prof_http_request *request, prof_text head)
{
    memset(request, 0, sizeof *request);
    prof_text_skip(&head, "\r\n"); /* HTTP allows for one stray empty line */
    prof_text line = prof_take_line(&head);
    request->method = prof_text_cut(&line, ' ');
    const prof_text target = prof_text_cut(&line, ' ');
    const int minor = prof_text_choice(line, "HTTP/1.0|HTTP/1.1");
    if (!request->method.len || !target.len || minor < 0)
        return prof_refuse("400 Bad Request",
                           "the first line is not METHOD TARGET HTTP/1.1; write a space as %20");
    prof_refusal refusal = prof_parse_target(request, target);
    if (!refusal.status)
        refusal = prof_parse_headers(request, head);
    if (!refusal.status && minor == 1 && !request->headers[PROF_HOST].data)
        return prof_refuse("400 Bad Request", "HTTP/1.1 needs a Host header");
    return refusal;
}

/* src/serve/access.h */
/* Who may ask for what. Any local user can reach loopback, and so can any web page that one of them
 * has open; only a token, or the permissions of a unix socket, vouch for a client. */

enum { PROF_TOKEN_BYTES = 512 };

typedef struct prof_policy {
    bool on_unix_socket;
    size_t token_len; /* 0 for none */
    char token[PROF_TOKEN_BYTES];
} prof_policy;

/* Whether every client that gets in may read notes and flip the switch. */
static bool prof_clients_are_trusted(const prof_policy *policy)
{
    return policy->token_len || policy->on_unix_socket;
}

/* The time that it takes depends on the length of the guess alone. */
static bool prof_is_token(const prof_policy *policy, prof_text guess)
{
    volatile size_t difference = guess.len ^ policy->token_len;
    for (size_t i = 0; i < guess.len; i++)
        difference =
            difference | (unsigned char)(guess.data[i] ^ policy->token[i % PROF_TOKEN_BYTES]);
    return difference == 0;
}

/* Decodes up to the first character that is not base64, or until `out` is full. */
static prof_text prof_base64_decode(char *out, size_t size, prof_text text)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t len = 0, bit_count = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < text.len && len < size; i++) {
        const char *found = (const char *)memchr(alphabet, text.data[i], sizeof alphabet - 1);
        if (!found)
            break;
        bits = bits << 6 | (uint32_t)(found - alphabet);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            out[len++] = (char)(bits >> bit_count);
        }
    }
    return prof_text_at(out, len);
}

/* With Basic, the token is the password, under any user name. */
static bool prof_has_token(const prof_policy *policy, const prof_http_request *request)
{
    prof_text given = request->headers[PROF_AUTHORIZATION];
    char decoded[2 * PROF_TOKEN_BYTES];
    if (prof_text_skip(&given, "Bearer "))
        return prof_is_token(policy, prof_text_trim(given));
    if (!prof_text_skip(&given, "Basic "))
        return prof_is_token(policy, request->password);
    given = prof_base64_decode(decoded, sizeof decoded, prof_text_trim(given));
    prof_text_cut(&given, ':');
    return prof_is_token(policy, given);
}

/* A web page reaches loopback as its own origin by pointing its DNS name there. It cannot do that
 * with a number, or with localhost. */
static bool prof_cannot_be_rebound(prof_text authority)
{
    prof_address address;
    return !authority.len || prof_parse_host(&address, prof_take_host(&authority), 0);
}

/* A link to a page is fine: the site that has it learns nothing. */
static bool prof_is_from_another_site(const prof_http_request *request)
{
    prof_text origin = request->headers[PROF_ORIGIN];
    if (origin.data)
        return !(prof_text_skip(&origin, "http://") || prof_text_skip(&origin, "https://")) ||
               prof_text_compare(origin, request->headers[PROF_HOST]) != 0;
    return prof_text_choice(request->headers[PROF_FETCH_SITE], "cross-site,same-site") == 0 &&
           !(prof_text_is(request->headers[PROF_FETCH_DEST], "document") &&
             prof_text_is(request->method, "GET"));
}

#define PROF_UNAUTHORIZED "401 Unauthorized"

static prof_refusal prof_admit(const prof_policy *policy, const prof_http_request *request)
{
    if (!prof_clients_are_trusted(policy) &&
        !(prof_cannot_be_rebound(request->headers[PROF_HOST]) &&
          prof_cannot_be_rebound(request->authority)))
        return prof_refuse("403 Forbidden",
                           "with no token, the Host must be localhost or a numeric address");
    if (prof_is_from_another_site(request))
        return prof_refuse("403 Forbidden", "the request comes from a web page of another Origin");
    if (policy->token_len && !prof_has_token(policy, request))
        return prof_refuse(
            PROF_UNAUTHORIZED,
            "the token is missing or wrong; send it as Bearer, or as the Basic password");
    return PROF_ACCEPTED;
}

/* src/serve/answer.h */
/* From the bytes of an HTTP request to those of its answer. No socket is touched here. */

#define PROF_OK "200 OK"
#define PROF_UNAVAILABLE "503 Service Unavailable"

/* What go tool pprof expects of /debug/pprof/profile when it names no time. */
#define PROF_PPROF_WATCH_NS (30 * PROF_SECOND)

typedef struct prof_exchange {
    /* The request, once it is understood. */
    const prof_page *page; /* NULL if the answer is ready */
    prof_request request;
    bool wants_head_only;
    prof_moment *watched_from;

    /* The answer. */
    const char *status, *content_type, *allowed_methods;
    prof_buffer body;
} prof_exchange;

static void prof_exchange_free(prof_exchange *exchange)
{
    prof_moment_free(exchange->watched_from);
    prof_buffer_free(&exchange->body);
    memset(exchange, 0, sizeof *exchange);
}

static void prof_answer_plainly(prof_exchange *exchange, const char *status, const char *text)
{
    char buffer[256];
    prof_writer out = prof_writer_on(buffer, sizeof buffer, prof_buffer_append, &exchange->body);
    exchange->page = NULL;
    exchange->body.len = 0;
    exchange->status = status;
    exchange->content_type = PROF_PLAIN_TEXT;
    prof_print(&out, "prof: %s.\n", text);
    prof_flush(&out);
}

static void prof_answer_out_of_memory(prof_exchange *exchange)
{
    prof_answer_plainly(exchange, PROF_UNAVAILABLE, "there is no memory for this page");
}

static void prof_answer_switch(prof_exchange *exchange, const prof_policy *policy, prof_text method,
                               bool on)
{
    if (!prof_text_is(method, "POST")) {
        prof_answer_plainly(exchange, "405 Method Not Allowed", "enable and disable need POST");
    } else if (!prof_clients_are_trusted(policy)) {
        prof_answer_plainly(exchange, "403 Forbidden",
                            "the switch needs an endpoint with a token, or on a unix socket");
    } else {
        prof_enable(on);
        prof_answer_plainly(exchange, PROF_OK, on ? "the probes are on" : "the probes are off");
    }
}

static void prof_understand_page(prof_exchange *exchange, const prof_policy *policy,
                                 prof_target target)
{
    const bool go_style = prof_text_is(target.page, "debug/pprof/profile");
    if (go_style)
        target.page = prof_text_of("pprof");
    prof_job *job = prof_job_begin(prof_buffer_append, &exchange->body);
    if (!job) {
        prof_answer_out_of_memory(exchange);
        return;
    }
    exchange->page = prof_job_parse(job, target);
    exchange->request = job->request;
    prof_job_end(job);
    exchange->status = prof_page_named(target.page) ? "400 Bad Request" : "404 Not Found";
    exchange->content_type = PROF_PLAIN_TEXT;

    prof_request *request = &exchange->request;
    request->hides_notes |= !prof_clients_are_trusted(policy);
    if (go_style && !request->watch_ns && !request->last_ns)
        request->watch_ns = PROF_PPROF_WATCH_NS;
    if (exchange->wants_head_only)
        request->watch_ns = 0;
}

/* Does all that is quick. That leaves either an answer, or a `page` for prof_answer_page. */
static void prof_understand(prof_exchange *exchange, const prof_policy *policy, prof_text head)
{
    prof_http_request request;
    prof_refusal refusal = prof_parse_http(&request, head);
    exchange->wants_head_only = prof_text_is(request.method, "HEAD");
    if (!refusal.status)
        refusal = prof_admit(policy, &request);
    if (refusal.status) {
        prof_answer_plainly(exchange, refusal.status, refusal.reason);
        return;
    }

    /* With its slash gone, Squid's empty name is the menu and not the dashboard. */
    prof_text_skip(&request.path, request.from_cache_manager ? "/" : "/squid-internal-mgr/");
    const prof_target target = prof_target_of(
        prof_text_is(request.path, "/squid-internal-mgr") ? prof_text_of("menu") : request.path);
    const int flip = prof_text_choice(target.page, "disable|enable");
    exchange->allowed_methods = flip >= 0 ? "POST" : "GET, HEAD";
    if (flip >= 0)
        prof_answer_switch(exchange, policy, request.method, flip);
    else if (prof_text_choice(request.method, "GET,HEAD") < 0)
        prof_answer_plainly(exchange, "405 Method Not Allowed",
                            "pages need GET or HEAD; POST is for /enable and /disable");
    else
        prof_understand_page(exchange, policy, target);
}

static void prof_answer_page(prof_exchange *exchange)
{
    prof_job *job = prof_job_begin(prof_buffer_append, &exchange->body);
    int error = ENOMEM;
    if (job) {
        job->request = exchange->request;
        job->since = exchange->watched_from;
        job->leaves_no_trace = true;
        prof_job_run(job, exchange->page);
        error = prof_job_end(job);
    }
    exchange->status = error ? "400 Bad Request" : PROF_OK;
    exchange->content_type = error ? PROF_PLAIN_TEXT : exchange->page->content_type;
    exchange->page = NULL;
    prof_moment_free(exchange->watched_from);
    exchange->watched_from = NULL;
    if (error && error != EINVAL)
        prof_answer_out_of_memory(exchange);
}

/* Writes the status line and headers into `head`, which has ample room. Returns their length. */
static size_t prof_answer_head(prof_exchange *exchange, char *head, size_t size)
{
    prof_writer out = prof_writer_on(head, size, NULL, NULL);
    prof_print(&out,
               "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %lu\r\nConnection: close\r\n"
               "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
               "X-Frame-Options: DENY\r\nCross-Origin-Resource-Policy: same-origin\r\n",
               exchange->status, exchange->content_type, exchange->body.len);
    if (exchange->allowed_methods)
        prof_print(&out, "Allow: %s\r\n", exchange->allowed_methods);
    if (strcmp(exchange->status, PROF_UNAUTHORIZED) == 0)
        prof_put(&out, "WWW-Authenticate: Basic realm=\"prof\"\r\n");
    prof_put(&out, "\r\n");
    if (exchange->wants_head_only)
        exchange->body.len = 0;
    return (size_t)(out.at - head);
}

/* src/serve/sockets.h */
/* The endpoint's sockets. Its thread has a descriptor table of its own, so the host cannot close
 * them or run out because of them, and no child that the host forks holds the port.
 *
 * Their numbers mean something else to the host. Sanitizers and preloaded libraries that track
 * descriptors by number would mix the two up, so these calls go round them. */

#include <sys/stat.h>
#include <sys/syscall.h>

/* From Linux 5.9, with one number on all these processors; libc's headers may be older. */
enum { PROF_SYS_CLOSE_RANGE = 436, PROF_CLOSE_RANGE_UNSHARE = 2 };

/* Gives the calling thread an empty descriptor table. */
static int prof_leave_hosts_descriptors(void)
{
    return (int)syscall(PROF_SYS_CLOSE_RANGE, 0L, (long)UINT32_MAX, (long)PROF_CLOSE_RANGE_UNSHARE);
}

static void prof_socket_close(long fd)
{
    syscall(SYS_close, fd);
}

static long prof_socket_open(const prof_address *address)
{
    return syscall(SYS_socket, (long)address->as.any.sa_family,
                   (long)(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC), 0L);
}

static long prof_socket_accept(long listener)
{
    return syscall(SYS_accept4, listener, NULL, NULL, (long)(SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static long prof_socket_receive(long fd, char *into, size_t size)
{
    return syscall(SYS_recvfrom, fd, into, size, 0L, NULL, NULL);
}

static long prof_socket_send(long fd, const char *data, size_t len, bool more)
{
    return syscall(SYS_sendto, fd, data, len, (long)(MSG_NOSIGNAL | (more ? MSG_MORE : 0)), NULL,
                   0L);
}

static void prof_socket_end_sending(long fd)
{
    syscall(SYS_shutdown, fd, (long)SHUT_WR);
}

/* Removes the socket file of a server that died, and nothing else. */
static void prof_remove_stale_socket(const prof_address *address)
{
    struct stat status;
    if (lstat(address->as.local.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    const long fd = prof_socket_open(address);
    if (syscall(SYS_connect, fd, &address->as, (long)address->size) != 0 && errno == ECONNREFUSED)
        unlink(address->as.local.sun_path);
    prof_socket_close(fd);
}

/* Returns the listening socket and fills in the port, or gives -1. The thread's end closes it. */
static long prof_socket_listen(prof_address *address)
{
    const int on = 1;
    if (prof_is_unix(address))
        prof_remove_stale_socket(address);
    const long fd = prof_socket_open(address);
    if (fd < 0)
        return -1;
    /* bind gives the file the mode of the socket, so it is never open to others. */
    const long prepared = prof_is_unix(address) ? syscall(SYS_fchmod, fd, 0600L)
                                                : syscall(SYS_setsockopt, fd, (long)SOL_SOCKET,
                                                          (long)SO_REUSEADDR, &on, sizeof on);
    if (prepared != 0 || syscall(SYS_bind, fd, &address->as, (long)address->size) != 0 ||
        syscall(SYS_listen, fd, 1024L) != 0 ||
        (!prof_is_unix(address) && syscall(SYS_getsockname, fd, &address->as, &address->size) != 0))
        return -1;
    return fd;
}

/* src/serve/clients.h */
/* The endpoint's clients. Each is a small state machine on a non-blocking socket, with a deadline
 * in every state, so none can hold up another. */

#include <poll.h>

enum { PROF_CLIENTS = 512, PROF_WATCHERS = 256 };

#define PROF_REQUEST_TIME_NS (10 * PROF_SECOND)
#define PROF_QUEUE_TIME_NS (30 * PROF_SECOND)
#define PROF_SENDING_TIME_NS (30 * PROF_SECOND)
#define PROF_LINGER_NS (2 * PROF_SECOND)
#define PROF_HELD_BYTES ((size_t)64 << 20)

typedef enum prof_client_state {
    PROF_GONE,
    PROF_READING,
    PROF_QUEUED, /* for a turn: to take the first moment of a watch, or to make the page */
    PROF_WATCHING,
    PROF_SENDING,
    PROF_LINGERING /* closing on unread bytes would reset the connection, and lose the answer */
} prof_client_state;

typedef struct prof_client {
    prof_client_state state;
    long fd;
    uint64_t since_ns, deadline_ns;
    bool may_have_left;
    size_t len, sent; /* of `head`; `sent` runs on through the body */
    prof_exchange exchange;
    char head[PROF_HEAD_BYTES]; /* of the request, and then of the answer */
} prof_client;

typedef struct prof_clients {
    prof_policy policy;
    size_t used; /* no client lies beyond */
    unsigned turn;
    prof_client all[PROF_CLIENTS + 1]; /* the last is for turning one away */
} prof_clients;

static void prof_client_enter(prof_client *client, prof_client_state state, uint64_t for_ns)
{
    client->state = state;
    client->since_ns = prof_steady_ns();
    client->deadline_ns = client->since_ns + for_ns;
}

static bool prof_awaits_page(const prof_client *client)
{
    return client->state == PROF_QUEUED || client->state == PROF_WATCHING;
}

static void prof_client_drop(prof_client *client)
{
    prof_socket_close(client->fd);
    prof_exchange_free(&client->exchange);
    client->state = PROF_GONE;
}

static void prof_client_send(prof_client *client)
{
    const prof_buffer *body = &client->exchange.body;
    while (client->sent < client->len + body->len) {
        const bool in_head = client->sent < client->len;
        const long sent =
            in_head ? prof_socket_send(client->fd, client->head + client->sent,
                                       client->len - client->sent, body->len)
                    : prof_socket_send(client->fd, body->data + client->sent - client->len,
                                       client->len + body->len - client->sent, false);
        if (sent < 0) {
            if (errno != EAGAIN)
                prof_client_drop(client);
            return;
        }
        client->sent += (size_t)sent;
    }
    prof_socket_end_sending(client->fd);
    prof_exchange_free(&client->exchange);
    prof_client_enter(client, PROF_LINGERING, PROF_LINGER_NS);
}

static void prof_client_answer(prof_client *client)
{
    client->len = prof_answer_head(&client->exchange, client->head, sizeof client->head);
    client->sent = 0;
    prof_client_enter(client, PROF_SENDING, PROF_SENDING_TIME_NS);
    prof_client_send(client);
}

static void prof_client_refuse(prof_client *client, const char *status, const char *reason)
{
    prof_answer_plainly(&client->exchange, status, reason);
    prof_client_answer(client);
}

/* Frees the client's place now, with a last word if it is still waiting for one. */
static void prof_client_evict(prof_client *client, const char *reason)
{
    if (client->state == PROF_READING || prof_awaits_page(client)) {
        prof_socket_receive(client->fd, client->head, sizeof client->head);
        prof_client_refuse(client, PROF_UNAVAILABLE, reason);
    }
    if (client->state != PROF_GONE)
        prof_client_drop(client);
}

static void prof_client_take_in(prof_client *client, const prof_policy *policy, size_t received)
{
    const prof_text head = prof_text_at(client->head, client->len + received);
    const bool whole = prof_head_is_whole(head, client->len);
    client->len = head.len;
    if (!prof_could_be_http(head.data[0])) {
        prof_client_refuse(client, "400 Bad Request", "this is not plain HTTP");
    } else if (whole) {
        prof_understand(&client->exchange, policy, head);
        if (client->exchange.page)
            prof_client_enter(client, PROF_QUEUED, PROF_QUEUE_TIME_NS);
        else
            prof_client_answer(client);
    } else if (head.len == sizeof client->head) {
        prof_client_refuse(client,
                           memchr(head.data, '\n', head.len) ? "431 Request Header Fields Too Large"
                                                             : "414 URI Too Long",
                           "the request line and headers may have 8192 bytes at most");
    }
}

/* Reads the request or, after the answer, throws bytes away. */
static void prof_client_receive(prof_client *client, const prof_policy *policy)
{
    const size_t kept = client->state == PROF_READING ? client->len : 0;
    const long received =
        prof_socket_receive(client->fd, client->head + kept, sizeof client->head - kept);
    if (received > 0 && client->state == PROF_READING)
        prof_client_take_in(client, policy, (size_t)received);
    else if (received == 0 && kept)
        prof_client_refuse(client, "400 Bad Request", "the request ends before its empty line");
    else if (received == 0 || (received < 0 && errno != EAGAIN))
        prof_client_drop(client);
}

static short prof_client_events(const prof_client *client)
{
    if (client->state == PROF_SENDING)
        return POLLOUT;
    return prof_awaits_page(client) && client->may_have_left ? 0 : POLLIN;
}

/* A client that awaits its page is not read, so it cannot keep the thread busy. If it stirs it has
 * most likely left; but that looks the same as a half-close, so it still gets its answer. */
static void prof_client_serve(prof_client *client, const prof_policy *policy, int events)
{
    if (client->state == PROF_SENDING)
        prof_client_send(client);
    else if (!prof_awaits_page(client))
        prof_client_receive(client, policy);
    else if (events & (POLLERR | POLLHUP))
        prof_client_drop(client);
    else
        client->may_have_left = true;
}

static void prof_client_time_out(prof_client *client)
{
    if (client->state == PROF_READING)
        prof_client_refuse(client, "408 Request Timeout", "the request took over 10 s to arrive");
    else if (client->state == PROF_WATCHING)
        prof_client_enter(client, PROF_QUEUED, PROF_QUEUE_TIME_NS);
    else if (client->state == PROF_QUEUED)
        prof_client_refuse(client, PROF_UNAVAILABLE, "the endpoint has been busy for 30 s");
    else
        prof_client_drop(client);
}

typedef bool (*prof_client_test)(const prof_client *client);

/* Of the clients that pass, the one longest in its state, or else the newest. */
static prof_client *prof_find_client(prof_clients *clients, prof_client_test passes, bool newest)
{
    prof_client *found = NULL;
    for (prof_client *client = clients->all; client < clients->all + clients->used; client++)
        if (passes(client) && (!found || (client->since_ns >= found->since_ns) == newest))
            found = client;
    return found;
}

static bool prof_is_queued(const prof_client *client)
{
    return client->state == PROF_QUEUED;
}

static bool prof_is_queued_for_now(const prof_client *client)
{
    return prof_is_queued(client) && !client->exchange.request.watch_ns;
}

static bool prof_is_not_queued(const prof_client *client)
{
    return client->state != PROF_GONE && !prof_is_queued(client);
}

static bool prof_is_slow_to_read(const prof_client *client)
{
    return client->state == PROF_SENDING;
}

static bool prof_may_have_vanished(const prof_client *client)
{
    return client->state == PROF_WATCHING && client->may_have_left;
}

static bool prof_is_expendable(const prof_client *client)
{
    return client->state == PROF_READING || client->state == PROF_LINGERING ||
           prof_is_slow_to_read(client) || prof_may_have_vanished(client);
}

static bool prof_evict_oldest(prof_clients *clients, prof_client_test passes, const char *reason)
{
    prof_client *oldest = prof_find_client(clients, passes, false);
    if (oldest)
        prof_client_evict(oldest, reason);
    return oldest != NULL;
}

static prof_client *prof_free_place(prof_clients *clients)
{
    prof_client *client = clients->all;
    while (client < clients->all + PROF_CLIENTS && client->state != PROF_GONE)
        client++;
    return client;
}

/* When full, a newcomer takes the place of the client that has idled longest. */
static void prof_clients_add(prof_clients *clients, long fd)
{
    static const char too_many[] = "the endpoint has its limit of 512 connections";
    prof_client *const no_place = &clients->all[PROF_CLIENTS];
    prof_client *client = prof_free_place(clients);
    if (client == no_place && prof_evict_oldest(clients, prof_is_expendable, too_many))
        client = prof_free_place(clients);
    client->fd = fd;
    client->len = 0;
    client->may_have_left = false;
    prof_client_enter(client, PROF_READING, PROF_REQUEST_TIME_NS);
    if (client == no_place) {
        prof_client_evict(client, too_many);
        return;
    }
    clients->used = prof_max(clients->used, (size_t)(client - clients->all) + 1);
    prof_client_receive(client, &clients->policy);
}

typedef struct prof_holdings {
    size_t watchers, moment_bytes, answer_bytes;
} prof_holdings;

static prof_holdings prof_holdings_of(const prof_clients *clients)
{
    prof_holdings held = {0, 0, 0};
    for (const prof_client *client = clients->all; client < clients->all + clients->used;
         client++) {
        const prof_moment *moment = client->exchange.watched_from;
        held.watchers += moment != NULL;
        held.moment_bytes += moment ? moment->faults_at : 0;
        held.answer_bytes += client->exchange.body.len;
    }
    return held;
}

static void prof_client_begin_watch(prof_client *client, prof_clients *clients)
{
    static const char too_many[] = "the endpoint has its limit of 256 watchers, or 64 MB for them";
    const prof_holdings held = prof_holdings_of(clients);
    if ((held.watchers >= PROF_WATCHERS || held.moment_bytes > PROF_HELD_BYTES) &&
        !prof_evict_oldest(clients, prof_may_have_vanished, too_many))
        prof_client_refuse(client, PROF_UNAVAILABLE, too_many);
    else if ((client->exchange.watched_from = prof_moment_take()) == NULL)
        prof_client_refuse(client, PROF_UNAVAILABLE, "there is no memory for this watch");
    else
        prof_client_enter(client, PROF_WATCHING, client->exchange.request.watch_ns);
}

/* Does one costly thing. Turns go by halves to the newest plain request, so that no backlog delays
 * a scrape, and to the oldest of all, so that none starves. */
static void prof_clients_take_turn(prof_clients *clients)
{
    prof_client *client =
        clients->turn++ % 2 ? prof_find_client(clients, prof_is_queued_for_now, true) : NULL;
    if (!client && (client = prof_find_client(clients, prof_is_queued, false)) == NULL)
        return;
    if (client->exchange.request.watch_ns && !client->exchange.watched_from) {
        prof_client_begin_watch(client, clients);
        return;
    }
    while (prof_holdings_of(clients).answer_bytes > PROF_HELD_BYTES &&
           prof_evict_oldest(clients, prof_is_slow_to_read, ""))
        continue;
    prof_answer_page(&client->exchange);
    prof_client_answer(client);
}

/* src/serve/fd_dump.h */
/* Writing a page to a descriptor that belongs to the host: without changing its flags, raising a
 * signal, or waiting long for a reader that has stalled. */

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define PROF_LONGEST_STALL_MS 1000
#define PROF_LONGEST_DUMP_NS (10 * PROF_SECOND)

typedef struct prof_fd_sink {
    int fd, error;
    bool is_socket, is_pipe, is_terminal;
    uint64_t give_up_ns;
} prof_fd_sink;

/* The most that cannot block once poll has found room. A terminal reports room for as little as
 * 128 bytes, and looks again at each line end. */
static size_t prof_safe_length(const prof_fd_sink *sink, const char *data, size_t len)
{
    if (!sink->is_terminal)
        return sink->is_pipe ? prof_min(len, PIPE_BUF) : len;
    prof_text rest = prof_text_at(data, prof_min(len, 128));
    return prof_max(prof_text_cut(&rest, '\n').len, 1);
}

static ssize_t prof_write_some(const prof_fd_sink *sink, const char *data, size_t len)
{
    struct pollfd wanted = {sink->fd, POLLOUT, 0};
    int ready = poll(&wanted, 1, 0);
    if (ready == 0 && prof_steady_ns() < sink->give_up_ns)
        ready = poll(&wanted, 1, PROF_LONGEST_STALL_MS);
    if (ready == 0)
        return prof_fail(ETIMEDOUT);
    if (ready < 0 && errno == EINTR)
        return -1;
    return sink->is_socket ? send(sink->fd, data, len, MSG_DONTWAIT | MSG_NOSIGNAL)
                           : write(sink->fd, data, prof_safe_length(sink, data, len));
}

/* A prof_write_fn. */
static int prof_write_to_fd(void *ctx, const char *data, size_t len)
{
    prof_fd_sink *sink = (prof_fd_sink *)ctx;

    while (len && !sink->error) {
        const ssize_t written = prof_write_some(sink, data, len);
        if (written > 0) {
            data += written;
            len -= (size_t)written;
        } else if (written < 0 && errno != EINTR && errno != EAGAIN) {
            sink->error = errno;
        } else if (prof_steady_ns() >= sink->give_up_ns) {
            sink->error = ETIMEDOUT;
        }
    }
    return sink->error;
}

static prof_fd_sink prof_sink_on(int fd)
{
    struct stat status;
    prof_fd_sink sink = {fd, 0, false, false, false, prof_steady_ns() + PROF_LONGEST_DUMP_NS};
    if (fstat(fd, &status) != 0) {
        sink.error = errno;
        return sink;
    }
    sink.is_socket = S_ISSOCK(status.st_mode);
    sink.is_pipe = S_ISFIFO(status.st_mode);
    sink.is_terminal = S_ISCHR(status.st_mode) && isatty(fd);
    return sink;
}

/* A failed write raises SIGPIPE or SIGXFSZ. They are held back meanwhile, and one that a write of
 * ours raised is taken off the queue. */
typedef struct prof_write_guard {
    sigset_t mask_before, pending_before;
} prof_write_guard;

static void prof_guard_begin(prof_write_guard *guard)
{
    sigset_t raised;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &guard->mask_before);
    sigpending(&guard->pending_before);
}

static void prof_guard_end(prof_write_guard *guard, int error)
{
    const int signo = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (signo && !sigismember(&guard->pending_before, signo)) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, signo);
        const struct timespec no_wait = {0, 0};
        sigtimedwait(&raised, NULL, &no_wait);
    }
    pthread_sigmask(SIG_SETMASK, &guard->mask_before, NULL);
}

/* Returns 0 or an errno. */
static int prof_dump_to(prof_fd_sink *sink, const char *request)
{
    if (sink->error)
        return sink->error;
    prof_write_guard guard;
    prof_guard_begin(&guard);
    const int error = prof_render(request, prof_write_to_fd, sink) == 0 ? 0 : errno;
    prof_guard_end(&guard, sink->error);
    return sink->error ? sink->error : error;
}

int prof_dump(int fd, const char *request)
{
    const int saved_errno = errno;
    prof_fd_sink sink = prof_sink_on(fd);
    const int error = prof_dump_to(&sink, request);
    errno = saved_errno;
    return error ? prof_fail(error) : 0;
}

/* src/serve/signal_dump.h */
/* The report on a signal. The handler writes it then and there, so it needs no thread and works
 * when the server is hung. The file is opened for each report, so no descriptor is held. */

#include <sys/syscall.h>

enum { PROF_DUMP_SIGNALS = 8 };

typedef enum prof_dump_state { PROF_IDLE, PROF_DUMPING, PROF_WANTED } prof_dump_state;

typedef struct prof_signal_dump {
    int signo;
    uint32_t state; /* a signal that finds another thread at work leaves PROF_WANTED for it */
    uint64_t rest_until_ns;
    int timer;
    bool has_timer;
} prof_signal_dump;

static prof_signal_dump prof_signal_dumps[PROF_DUMP_SIGNALS];

/* Absolute; empty for stderr. Kept apart, so that a fork need not touch their pages. */
static char *prof_path_for(const prof_signal_dump *dump)
{
    static char paths[PROF_DUMP_SIGNALS][PATH_MAX];
    return paths[dump - prof_signal_dumps];
}

/* O_NONBLOCK, or a FIFO with no reader would hang the open. */
#define PROF_APPENDING (O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* strerror is not safe in a signal handler. */
static const char *prof_file_error_in_words(int error)
{
    switch (error) {
    case EACCES:
        return "permission denied";
    case ELOOP:
        return "it is a symlink";
    case EMFILE:
        return "no descriptor is free";
    case ENOENT:
        return "its folder is gone";
    case ENOSPC:
        return "the disk is full";
    default:
        return "it failed";
    }
}

static void prof_explain_on_stderr(prof_fd_sink *sink, const char *path, int error)
{
    char buffer[256];
    prof_writer out = prof_writer_on(buffer, sizeof buffer, prof_write_to_fd, sink);
    prof_write_guard guard;
    prof_guard_begin(&guard);
    prof_print(&out, "prof: cannot append to %.*s: %s (errno %u). The report follows here.\n",
               (int)strlen(path), path, prof_file_error_in_words(error), (unsigned)error);
    prof_flush(&out);
    prof_guard_end(&guard, sink->error);
}

static void prof_report_to(const char *path)
{
    const int fd = path[0] ? open(path, PROF_APPENDING | O_CREAT, 0600) : -1;
    int error = errno;
    if (fd >= 0) {
        prof_fd_sink file = prof_sink_on(fd);

        error = prof_dump_to(&file, NULL);
        close(fd);
        if (!error)
            return;
    }
    prof_fd_sink standard_error = prof_sink_on(STDERR_FILENO);

    if (path[0])
        prof_explain_on_stderr(&standard_error, path, error);
    prof_dump_to(&standard_error, NULL);
}

/* The system calls are made directly, as libc's timer_create may call malloc. */
static void prof_timer_cancel(prof_signal_dump *dump)
{
    if (dump->has_timer)
        syscall(SYS_timer_delete, (long)dump->timer);
    dump->has_timer = false;
}

/* Gives the host `rest_ns` without a report, and has the signal sent again then. So no stream of
 * signals can starve a thread, and yet each is followed by a report that began after it. */
static void prof_defer_report(prof_signal_dump *dump, uint64_t rest_ns)
{
    const struct itimerspec delay = {
        {0, 0}, {(time_t)(rest_ns / PROF_SECOND), (long)(rest_ns % PROF_SECOND) | 1}};
    struct sigevent event;
    memset(&event, 0, sizeof event);
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = dump->signo;
    if (!dump->has_timer &&
        syscall(SYS_timer_create, (long)CLOCK_MONOTONIC, &event, &dump->timer) != 0)
        return;
    dump->has_timer = true;
    PROF_STORE(dump->rest_until_ns, prof_kernel_ns(CLOCK_MONOTONIC) + rest_ns);
    syscall(SYS_timer_settime, (long)dump->timer, 0L, &delay, NULL);
}

static void prof_answer_signal(prof_signal_dump *dump)
{
    const uint64_t began_ns = prof_kernel_ns(CLOCK_MONOTONIC);
    if (began_ns < PROF_LOAD(dump->rest_until_ns) ||
        PROF_EXCHANGE(dump->state, PROF_WANTED) != PROF_IDLE)
        return;
    PROF_STORE(dump->state, PROF_DUMPING);
    prof_timer_cancel(dump);
    prof_report_to(prof_path_for(dump));

    const uint64_t took_ns = prof_kernel_ns(CLOCK_MONOTONIC) - began_ns;
    sigset_t pending;
    if (sigpending(&pending) == 0 && sigismember(&pending, dump->signo))
        prof_defer_report(dump, took_ns);
    for (uint32_t state = PROF_DUMPING; !PROF_SWAP_IF(dump->state, state, PROF_IDLE);
         state = PROF_DUMPING) {
        PROF_STORE(dump->state, PROF_DUMPING);
        prof_defer_report(dump, took_ns);
    }
}

static void prof_on_signal(int signo)
{
    const int saved_errno = errno;
    for (size_t i = 0; i < PROF_DUMP_SIGNALS; i++)
        if (PROF_LOAD(prof_signal_dumps[i].signo) == signo)
            prof_answer_signal(&prof_signal_dumps[i]);
    errno = saved_errno;
}

/* Waits for a report in another thread to end, and holds off the next. Reports have time limits. */
static void prof_hold_reports(prof_signal_dump *dump)
{
    for (uint32_t idle = PROF_IDLE; !PROF_SWAP_IF(dump->state, idle, PROF_DUMPING);
         idle = PROF_IDLE)
        poll(NULL, 0, 1);
}

/* Writes `path` as an absolute path into PATH_MAX bytes. Returns 0 or an errno. */
static int prof_absolute_path(char *absolute, prof_text path)
{
    size_t len = 0;
    if (!path.len)
        return ENOENT;
    if (path.data[0] != '/') {
        if (!getcwd(absolute, PATH_MAX - 1))
            return errno;
        len = strlen(absolute);
        absolute[len++] = '/';
    }
    if (path.len >= PATH_MAX - len)
        return ENAMETOOLONG;
    memcpy(absolute + len, path.data, path.len);
    absolute[len + path.len] = '\0';
    return 0;
}

/* Finds out now what would fail at each signal. It makes no file: one made by root would be closed
 * to the server once that has dropped root. */
static int prof_check_report_path(char *absolute)
{
    struct stat status;
    if (lstat(absolute, &status) == 0) {
        if (S_ISLNK(status.st_mode) || S_ISDIR(status.st_mode))
            return S_ISLNK(status.st_mode) ? ELOOP : EISDIR;
        return faccessat(AT_FDCWD, absolute, W_OK, AT_EACCESS) == 0 ? 0 : errno;
    }
    if (errno != ENOENT)
        return errno;
    char *name = strrchr(absolute, '/') + 1;
    const char first = *name;
    *name = '\0';
    const int error = faccessat(AT_FDCWD, absolute, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
    *name = first;
    return error;
}

static prof_signal_dump *prof_signal_dump_for(int signo)
{
    for (size_t i = 0; i < PROF_DUMP_SIGNALS; i++) {
        int taken_by = 0;
        if (PROF_SWAP_IF(prof_signal_dumps[i].signo, taken_by, signo) || taken_by == signo)
            return &prof_signal_dumps[i];
    }
    return NULL;
}

/* A handler that returns from a fault meets it again. */
static bool prof_can_handle(int signo)
{
    return signo != SIGSEGV && signo != SIGBUS && signo != SIGFPE && signo != SIGILL &&
           signo != SIGKILL && signo != SIGSTOP;
}

int prof_dump_on_signal(int signo, const char *path)
{
    struct sigaction action;
    if (!prof_can_handle(signo) || sigaction(signo, NULL, &action) != 0)
        return prof_fail(EINVAL);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
        action.sa_handler != prof_on_signal)
        return prof_fail(EBUSY);

    char absolute[PATH_MAX] = "";
    int error = path ? prof_absolute_path(absolute, prof_text_of(path)) : 0;
    if (path && !error)
        error = prof_check_report_path(absolute);
    prof_signal_dump *dump = error ? NULL : prof_signal_dump_for(signo);
    if (!dump)
        return prof_fail(error ? error : ENOSPC);
    prof_hold_reports(dump);
    memcpy(prof_path_for(dump), absolute, strlen(absolute) + 1);
    PROF_STORE(dump->state, PROF_IDLE);

    /* No other handler may run inside this one, and perhaps longjmp out of it. */
    memset(&action, 0, sizeof action);
    sigfillset(&action.sa_mask);
    action.sa_handler = prof_on_signal;
    action.sa_flags = SA_RESTART;
    return sigaction(signo, &action, NULL);
}

/* Ignoring, unlike an empty handler, leaves nothing that points into an unloaded library. */
static void prof_signal_dumps_end(void)
{
    for (size_t i = 0; i < PROF_DUMP_SIGNALS; i++) {
        const int signo = PROF_LOAD(prof_signal_dumps[i].signo);
        struct sigaction action;
        if (!signo || sigaction(signo, NULL, &action) != 0 || action.sa_handler != prof_on_signal)
            continue;
        action.sa_handler = SIG_IGN;
        sigaction(signo, &action, NULL);
        prof_hold_reports(&prof_signal_dumps[i]);
        prof_timer_cancel(&prof_signal_dumps[i]);
        PROF_STORE(prof_signal_dumps[i].state, PROF_IDLE);
    }
}

/* For a forked child, which has no timer, nor the thread that may have been reporting. */
static void prof_signal_dumps_release(void)
{
    for (prof_signal_dump *dump = prof_signal_dumps; dump < prof_signal_dumps + PROF_DUMP_SIGNALS;
         dump++) {
        if (!dump->signo)
            continue;
        dump->has_timer = false;
        PROF_STORE(dump->rest_until_ns, 0);
        PROF_STORE(dump->state, PROF_IDLE);
    }
}

/* src/serve/endpoint.h */
/* The endpoint's one thread: it polls the clients, and ticks the history. */

#include <semaphore.h>
#include <sys/prctl.h>

/* It shares no descriptor with the host that could wake it, so it looks for the order to stop. */
#define PROF_LONGEST_SLEEP_NS (100 * PROF_MILLISECOND)

typedef struct prof_endpoint {
    prof_address address;
    pthread_t thread;
    sem_t started;
    int start_error;
    bool stopping;

    long listener;
    uint64_t accept_at_ns, tick_at_ns, tick_cost_ns;
    char socket_path[PATH_MAX]; /* absolute, to be removed at the end */
    struct stat socket_file;
    struct pollfd polled[PROF_CLIENTS + 1];
    prof_client *polled_clients[PROF_CLIENTS + 1];
    prof_clients clients;
} prof_endpoint;

static prof_endpoint *prof_running_endpoint;

#define PROF_NO_DESCRIPTORS "the process has reached its limit on descriptors"

/* accept can lack a descriptor even when no one waits, so a failure counts only if it comes first.
 * The listener then stays readable: unless room is made, it is left alone a while. */
static void prof_endpoint_accept(prof_endpoint *endpoint)
{
    int accepted = 0;
    for (long fd; accepted < 64 && (fd = prof_socket_accept(endpoint->listener)) >= 0; accepted++)
        prof_clients_add(&endpoint->clients, fd);
    if (accepted || errno == EAGAIN || errno == ECONNABORTED)
        return;
    if (errno != EMFILE ||
        !prof_evict_oldest(&endpoint->clients, prof_is_not_queued, PROF_NO_DESCRIPTORS))
        endpoint->accept_at_ns = prof_steady_ns() + PROF_LONGEST_SLEEP_NS;
}

/* Ticks as often as the shortest window needs, if that takes under 0.2% of a core or someone is
 * asking for such windows; and never takes over 2%. One costly tick alone may be chance. */
static void prof_endpoint_tick(prof_endpoint *endpoint, uint64_t now)
{
    const uint64_t cpu_before = prof_kernel_ns(CLOCK_THREAD_CPUTIME_ID);
    prof_tick();
    const uint64_t latest = prof_kernel_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    const uint64_t cost = prof_min(latest, endpoint->tick_cost_ns);
    const bool in_demand = now < PROF_LOAD(prof_history.short_window_wanted_until_ns);
    const uint64_t affordable_ns =
        prof_max(in_demand ? 0 : prof_min(700 * cost, PROF_SLOW_TICK_NS), 50 * cost);
    endpoint->tick_cost_ns = latest;
    endpoint->tick_at_ns = now + prof_max(PROF_TICK_EVERY_NS, affordable_ns);
}

/* Sleeps until a socket is ready or something is due. Returns how many sockets were polled. */
static size_t prof_endpoint_wait(prof_endpoint *endpoint)
{
    prof_clients *clients = &endpoint->clients;
    const uint64_t now = prof_steady_ns();
    uint64_t wake_ns = prof_min(now + PROF_LONGEST_SLEEP_NS, endpoint->tick_at_ns);
    const struct pollfd listener = {now < endpoint->accept_at_ns ? -1 : (int)endpoint->listener,
                                    POLLIN, 0};
    size_t count = 0;
    endpoint->polled[count++] = listener;
    for (prof_client *client = clients->all; client < clients->all + clients->used; client++) {
        if (client->state != PROF_GONE && now >= client->deadline_ns)
            prof_client_time_out(client);
        if (client->state == PROF_GONE)
            continue;
        const struct pollfd wanted = {(int)client->fd, prof_client_events(client), 0};
        endpoint->polled_clients[count] = client;
        endpoint->polled[count++] = wanted;
        wake_ns = prof_min(wake_ns, prof_is_queued(client) ? now : client->deadline_ns);
    }
    clients->used =
        count > 1 ? (size_t)(endpoint->polled_clients[count - 1] - clients->all) + 1 : 0;

    const int timeout_ms =
        (int)((prof_sub_or_zero(wake_ns, now) + PROF_MILLISECOND - 1) / PROF_MILLISECOND);
    if (poll(endpoint->polled, count, timeout_ms) >= 0)
        return count;
    /* poll refuses more sockets than RLIMIT_NOFILE, which the host may have lowered. */
    if (errno == EINVAL && count > 1)
        prof_client_evict(endpoint->polled_clients[count - 1], PROF_NO_DESCRIPTORS);
    else
        poll(NULL, 0, timeout_ms);
    return 0;
}

static void prof_endpoint_step(prof_endpoint *endpoint)
{
    const uint64_t now = prof_steady_ns();
    if (now >= endpoint->tick_at_ns)
        prof_endpoint_tick(endpoint, now);
    const size_t count = prof_endpoint_wait(endpoint);
    for (size_t i = 1; i < count; i++)
        if (endpoint->polled[i].revents)
            prof_client_serve(endpoint->polled_clients[i], &endpoint->clients.policy,
                              endpoint->polled[i].revents);
    if (count && endpoint->polled[0].revents)
        prof_endpoint_accept(endpoint);
    prof_clients_take_turn(&endpoint->clients);
}

/* Returns 0 or an errno. */
static int prof_endpoint_open(prof_endpoint *endpoint)
{
    if (prof_leave_hosts_descriptors() != 0 ||
        (endpoint->listener = prof_socket_listen(&endpoint->address)) < 0)
        return errno;
    /* Idle sockets take numbers 1 and 2, so that nothing meant for stderr reaches a client. */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        prof_socket_open(&endpoint->address);
    if (prof_is_unix(&endpoint->address) &&
        prof_absolute_path(endpoint->socket_path,
                           prof_text_of(endpoint->address.as.local.sun_path)) == 0)
        lstat(endpoint->socket_path, &endpoint->socket_file);
    return 0;
}

static void prof_endpoint_close(prof_endpoint *endpoint)
{
    prof_clients *clients = &endpoint->clients;
    for (prof_client *client = clients->all; client < clients->all + clients->used; client++)
        if (client->state != PROF_GONE)
            prof_client_evict(client, "the endpoint is shutting down");
    struct stat status;
    if (endpoint->socket_file.st_ino && lstat(endpoint->socket_path, &status) == 0 &&
        status.st_ino == endpoint->socket_file.st_ino &&
        status.st_dev == endpoint->socket_file.st_dev)
        unlink(endpoint->socket_path);
    prof_socket_close(endpoint->listener);
}

static void *prof_endpoint_run(void *argument)
{
    prof_endpoint *endpoint = (prof_endpoint *)argument;
    prctl(PR_SET_NAME, "prof");
    const int error = endpoint->start_error = prof_endpoint_open(endpoint);
    sem_post(&endpoint->started);
    if (error)
        return NULL;
    while (!PROF_LOAD(endpoint->stopping))
        prof_endpoint_step(endpoint);
    prof_endpoint_close(endpoint);
    return NULL;
}

/* The thread blocks all signals: they are the host's. Returns 0 or an errno. */
static int prof_endpoint_start(prof_endpoint *endpoint)
{
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&endpoint->started, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&endpoint->thread, NULL, prof_endpoint_run, endpoint);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return error;
    while (sem_wait(&endpoint->started) != 0)
        continue;
    if (endpoint->start_error)
        pthread_join(endpoint->thread, NULL);
    return endpoint->start_error;
}

/* Returns 0 or an errno. */
static int prof_endpoint_configure(prof_endpoint *endpoint, const char *address, const char *token)
{
    prof_policy *policy = &endpoint->clients.policy;
    const prof_text secret = prof_text_trim(prof_text_of(token ? token : ""));
    const int error =
        address ? prof_parse_address(&endpoint->address, prof_text_of(address)) : EINVAL;
    if (error)
        return error;
    if (secret.len > sizeof policy->token)
        return E2BIG;
    memcpy(policy->token, secret.data, secret.len);
    policy->token_len = secret.len;
    policy->on_unix_socket = prof_is_unix(&endpoint->address);
    return prof_clients_are_trusted(policy) || prof_is_loopback(&endpoint->address) ? 0 : EACCES;
}

/* Set from the start of prof_serve to the end of the thread. */
static bool prof_is_serving;

int prof_serve(const char *address, const char *token)
{
    prof_endpoint *endpoint = prof_ready() ? (prof_endpoint *)prof_map(sizeof *endpoint) : NULL;
    if (!endpoint)
        return prof_fail(ENOMEM);
    madvise(endpoint, sizeof *endpoint, MADV_DONTFORK);
    int error = prof_endpoint_configure(endpoint, address, token);
    if (!error && PROF_EXCHANGE(prof_is_serving, true))
        error = EBUSY;
    else if (!error && (error = prof_endpoint_start(endpoint)) != 0)
        PROF_STORE(prof_is_serving, false);
    if (error) {
        munmap(endpoint, sizeof *endpoint);
        return prof_fail(error);
    }
    /* The port is at the same place in both kinds of IP address. */
    const int port = prof_is_unix(&endpoint->address) ? 0 : ntohs(endpoint->address.as.v4.sin_port);
    PROF_STORE(prof_running_endpoint, endpoint);
    return port;
}

static void prof_endpoint_stop(void)
{
    prof_endpoint *endpoint = PROF_EXCHANGE(prof_running_endpoint, (prof_endpoint *)NULL);
    if (!endpoint)
        return;
    PROF_STORE(endpoint->stopping, true);
    pthread_join(endpoint->thread, NULL);
    munmap(endpoint, sizeof *endpoint);
    PROF_STORE(prof_is_serving, false);
}

/* For a forked child, which has neither the thread nor its memory. */
static void prof_endpoint_forget(void)
{
    prof_running_endpoint = NULL;
    prof_is_serving = false;
}

/* src/serve/lifecycle.h */
/* What belongs to one process, and so has to go in a forked child and when the library is unloaded.
 * This file includes all the others. */

/* Apart from prof_shutdown, which may be bound to another module's copy of the library. */
static void prof_stop_serving(void)
{
    const int saved_errno = errno;
    prof_endpoint_stop();
    prof_signal_dumps_end();
    errno = saved_errno;
}

void prof_shutdown(void)
{
    prof_stop_serving();
}

static void prof_forget_parent(void)
{
    prof_endpoint_forget();
    prof_signal_dumps_release();
    prof_history_forget();
    prof_report_forget();
}

__attribute__((constructor(101))) static void prof_watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, prof_forget_parent);
}

/* Runs last, at exit and at dlclose. The arena stays: threads may still be probing, and their
 * robust mutexes are in it. */
__attribute__((destructor(101))) static void prof_at_unload(void)
{
    prof_stop_serving();
    prof_history_free();
    prof_report_forget();
    prof_keep_spare_scratch(NULL);
}

#ifdef PROF_OPTIMISED_HERE
#pragma GCC pop_options
#endif
#pragma GCC diagnostic pop
#endif /* PROF_SUPPORTED */
#endif /* PROF_IMPL_H */
