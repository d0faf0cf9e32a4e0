/* The server's data: one hash table under one lock. Its profile shows what that costs. */
#ifndef KV_STORE_H
#define KV_STORE_H

#include <stddef.h>

struct kv_text {
    const char *data;
    size_t len;
};

/* `result` has room for any value that was put, and for a number. */
struct kv_call {
    struct kv_text key, value;
    char *result;
    size_t result_len;
};

/* The values are HTTP's. */
enum kv_status { KV_OK = 200, KV_NOT_FOUND = 404, KV_NO_MEMORY = 507 };

typedef enum kv_status kv_command(struct kv_call *call);

kv_command kv_get, kv_put, kv_delete;
kv_command kv_increment; /* adds 1 to a decimal value, or to 0 if there is none */
kv_command kv_search;    /* counts the values that contain the text of `key` */

/* Runs a command under the lock. */
enum kv_status kv_run(kv_command *command, struct kv_call *call);

#endif
