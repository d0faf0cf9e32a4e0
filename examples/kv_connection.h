/* One client of the server: reads its requests, runs them and sends the answers. */
#ifndef KV_CONNECTION_H
#define KV_CONNECTION_H

struct kv_connection;

/* Takes over a non-blocking socket. NULL if there is no memory. */
struct kv_connection *kv_connection_open(int fd);

/* Does all that it can now. Returns the poll event to wait for, or 0 if it is time to close. */
short kv_connection_serve(struct kv_connection *connection);

void kv_connection_close(struct kv_connection *connection);

#endif
