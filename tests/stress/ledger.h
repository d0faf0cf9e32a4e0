/* The work that writers do, and an account of it that is kept apart from the profile. */
#ifndef STRESS_LEDGER_H
#define STRESS_LEDGER_H

#include "stress.h"

/* Each kind of writer has an outer section of its own, so kills leave the others' counts exact. */
typedef enum writer { SHORT_THREAD, SHORT_PROCESS, VICTIM, WRITER_KINDS } writer;

/* The most sections that a request has open. */
enum { REQUEST_DEPTH = 5 };

typedef struct request_counts {
    uint64_t of[WRITER_KINDS];
} request_counts;

/* Call it before the first fork. With `fills_arena`, requests keep making new paths. */
void ledger_open(bool fills_arena);

void serve_request(writer kind);

/* prof_enable, entered in the ledger. Only one process may call it, with off and on in turn. */
void flip_switch(bool on);

/* The requests that a page taken from now on must count. */
request_counts requests_due(void);

/* Asserts that a json page counts all that was `due` before it, and no more than has begun since.
 * With nothing in flight, killed or switched off, the two are the same. */
void assert_agrees_with_ledger(const json *now, request_counts due);

#endif
