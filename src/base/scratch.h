/* Private memory for readers. They may run in a signal handler, where malloc is out of bounds. */
#pragma once

#include "platform.h"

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
