#define _GNU_SOURCE /* for memmem */
#include "kv_store.h"

#include "prof.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct entry *next;
    struct kv_text key, value;
    char bytes[]; /* the key, the value and a NUL */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *first_bucket;
static struct entry **buckets = &first_bucket;
static size_t bucket_count = 1, entry_count;

/* FNV-1a. */
static size_t hash(struct kv_text key)
{
    uint32_t sum = 2166136261u;
    for (size_t i = 0; i < key.len; i++)
        sum = (sum ^ (unsigned char)key.data[i]) * 16777619u;
    return sum;
}

/* The link to the key's entry, or the null link at the end of its chain. */
static struct entry **find(struct kv_text key)
{
    struct entry **link = &buckets[hash(key) % bucket_count];
    while (*link && ((*link)->key.len != key.len || memcmp((*link)->bytes, key.data, key.len) != 0))
        link = &(*link)->next;
    return link;
}

/* Rare and slow: the mean of `put` hides it, and its max does not. */
static void grow(void)
{
    PROF_scope(rehash);
    const size_t count = 4 * bucket_count;
    struct entry **grown = calloc(count, sizeof *grown);
    if (!grown)
        return;
    for (size_t i = 0; i < bucket_count; i++) {
        while (buckets[i]) {
            struct entry *entry = buckets[i], **bucket = &grown[hash(entry->key) % count];
            buckets[i] = entry->next;
            entry->next = *bucket;
            *bucket = entry;
        }
    }
    if (buckets != &first_bucket)
        free(buckets);
    buckets = grown;
    bucket_count = count;
}

enum kv_status kv_get(struct kv_call *call)
{
    const struct entry *entry = *find(call->key);
    if (!entry)
        return KV_NOT_FOUND;
    call->result_len = entry->value.len;
    memcpy(call->result, entry->value.data, entry->value.len);
    return KV_OK;
}

enum kv_status kv_delete(struct kv_call *call)
{
    struct entry **link = find(call->key), *entry = *link;
    if (!entry)
        return KV_NOT_FOUND;
    *link = entry->next;
    free(entry);
    entry_count--;
    return KV_OK;
}

enum kv_status kv_put(struct kv_call *call)
{
    const struct kv_text key = call->key, value = call->value;
    struct entry *entry = calloc(1, sizeof *entry + key.len + value.len + 1);
    if (!entry)
        return KV_NO_MEMORY;
    entry->key = (struct kv_text){memcpy(entry->bytes, key.data, key.len), key.len};
    entry->value =
        (struct kv_text){memcpy(entry->bytes + key.len, value.data, value.len), value.len};
    kv_delete(call);
    *find(key) = entry;
    if (++entry_count > bucket_count)
        grow();
    return KV_OK;
}

enum kv_status kv_increment(struct kv_call *call)
{
    const struct entry *entry = *find(call->key);
    const unsigned long long before = entry ? strtoull(entry->value.data, NULL, 10) : 0;
    call->result_len = (size_t)sprintf(call->result, "%llu\n", before + 1);
    call->value = (struct kv_text){call->result, call->result_len};
    return kv_put(call);
}

enum kv_status kv_search(struct kv_call *call)
{
    size_t found = 0;
    for (size_t i = 0; i < bucket_count; i++) {
        for (const struct entry *entry = buckets[i]; entry; entry = entry->next) {
            PROF_scope_sampled(match, 64); /* a tight loop: count all, time a few */
            if (memmem(entry->value.data, entry->value.len, call->key.data, call->key.len))
                found++;
        }
    }
    call->result_len = (size_t)sprintf(call->result, "%zu\n", found);
    return KV_OK;
}

enum kv_status kv_run(kv_command *command, struct kv_call *call)
{
    PROF_start(lock);
    pthread_mutex_lock(&lock);
    PROF_stop(lock);
    const enum kv_status status = command(call);
    pthread_mutex_unlock(&lock);
    return status;
}
