/* A request handler with every kind of probe, each on lines of its own so that they can be deleted.
 * It needs no C library. */
#include "prof.h"

struct request {
    prof_span span;
    const char *command;
    size_t command_len;
    unsigned weights[64];
};

int parse(struct request *request);
int look_up(struct request *request, unsigned weight);
int reply(struct request *request, int status);
int handle(struct request *request, int fd, prof_write_fn sink);

static unsigned weigh(const struct request *request)
{
    PROF_scope_sampled(weigh, request->command_len);
    unsigned sum = 0;
    for (int i = 0; i < 64; i++) {
        PROF_start_sampled(add, 64);
        sum += request->weights[i];
        PROF_stop(add);
    }
    return sum;
}

int handle(struct request *request, int fd, prof_write_fn sink)
{
    PROF_scope(request);
    const int mark = prof_mark();
    const prof_section command = prof_section_named(request->command, request->command_len);
    const char *const note = request->command;
    int status;
    prof_thread_name(request->command);
    prof_span_begin(&request->span, PROF_section(flight));
    PROF_start(parse);
    if (parse(request) != 0) {
        prof_unwind(mark);
        prof_span_end_noted(&request->span, note, 3);
        return -1;
    }
    PROF_next(parse, lookup);
    prof_note(note, request->command_len);
    prof_start(command);
    status = look_up(request, weigh(request));
    prof_stop(command);
    PROF_stop_noted(lookup, note, PROF_TO_NUL);
    prof_record(command, request->weights[0]);
    prof_span_end(&request->span);
    prof_enable(status);
    prof_read(command, NULL);
    prof_dump(fd, note);
    prof_render(note, sink, request);
    prof_content_type(note);
    prof_serve(note, NULL);
    prof_tick();
    prof_shutdown();
    return reply(request, status);
}
