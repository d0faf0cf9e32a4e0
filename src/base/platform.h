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
#ifndef PROF_SEAM_TICKS
#define PROF_SEAM_TICKS(ticks) (ticks)
#define PROF_SEAM_NS(clock, ns) (ns)
#endif
#ifndef PROF_SEAM_STORE
#define PROF_SEAM_LOAD() ((void)0)
#define PROF_SEAM_STORE() ((void)0)
#endif

/* Words that change under a reader are stored with release and loaded with acquire, which gives
 * one rule to reason with: whoever sees a store sees all that its writer did before it. PROF_PEEK
 * orders nothing: it is for the gate, and for loading just once a word that never changes. */
#define PROF_LOAD(place) (PROF_SEAM_LOAD(), __atomic_load_n(&(place), __ATOMIC_ACQUIRE))
#define PROF_STORE(place, value)                                                                   \
    (PROF_SEAM_STORE(), __atomic_store_n(&(place), value, __ATOMIC_RELEASE))

/* For private words on a probe's path: keeps the compiler from pairing stores in vector registers,
 * which takes more instructions than it saves. */
#define PROF_STORE_ALONE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* Keeps a load out of the instruction that uses it. On AMD, arithmetic straight from memory can
 * hold up what follows it until an earlier counter read completes. */
#define PROF_APART(place)                                                                          \
    __extension__({                                                                                \
        __typeof__((place) + 0) prof_loaded = (place);                                             \
        __asm__("" : "+r"(prof_loaded));                                                           \
        prof_loaded;                                                                               \
    })

/* For a 64-bit counter with one writer: no lock prefix, yet no reader sees half of it. x86 has one
 * instruction for that, where compilers make three of an atomic store. */
#ifdef __x86_64__
#define PROF_ADD(counter, amount)                                                                  \
    do {                                                                                           \
        PROF_SEAM_STORE();                                                                         \
        __asm__ __volatile__("add{q %1, %0| %0, %1}"                                               \
                             : "+m"(counter)                                                       \
                             : "er"((uint64_t)(amount))                                            \
                             : "memory");                                                          \
    } while (0)
#else
#define PROF_ADD(counter, amount) PROF_STORE(counter, (counter) + (amount))
#endif

/* For the few words with many writers. None is on a probe's usual path. */
#define PROF_FETCH_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_ACQ_REL)
#define PROF_EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_ACQ_REL)
#define PROF_SWAP_IF(place, expected, value)                                                       \
    __atomic_compare_exchange_n(&(place), &(expected), value, false, __ATOMIC_ACQ_REL,             \
                                __ATOMIC_ACQUIRE)

/* The dynamic TLS of glibc can call malloc; musl refuses initial-exec under dlopen. */
#ifdef __GLIBC__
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

/* The place of the highest set bit. AMD takes seven micro-operations for bsr and one for lzcnt,
 * which the oldest processors run as bsr; what it makes of 1 tells which this is. */
#if defined(__x86_64__) && !defined(__LZCNT__)
static uint64_t prof_lzcnt_of_one;

PROF_INLINE uint64_t prof_top_bit(uint64_t value)
{
    __asm__("lzcnt %0, %0" : "+r"(value) : : "cc");
    return value ^ PROF_APART(prof_lzcnt_of_one);
}

static void prof_top_bit_load(void)
{
    prof_lzcnt_of_one ^= prof_top_bit(1);
}
#else
PROF_INLINE uint64_t prof_top_bit(uint64_t value)
{
    return 63 ^ (uint64_t)__builtin_clzll(value);
}

static void prof_top_bit_load(void)
{
}
#endif

/* Knowing that a length is small, gcc copies with "rep movs", which takes 10 ns to get going. */
PROF_INLINE void prof_copy(void *to, const void *from, size_t len)
{
    __asm__("" : "+r"(len));
    memcpy(to, from, len);
}

static int prof_fail(int error)
{
    errno = error;
    return -1;
}
