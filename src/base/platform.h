/* What the library takes from the compiler and the system, and the operations through which
 * threads and processes share memory. */
#pragma once

#include "supported.h"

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
