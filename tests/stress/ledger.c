#include "ledger.h"

enum { ROWS = 8, LEVELS = 3, QUEUE_NS = 12345 };

/* The switch goes round these. */
enum { ON, GOING_OFF, OFF, GOING_ON, PHASES };

static const char *const writer_names[WRITER_KINDS] = {"in.thread", "in.process", "in.victim"};

static struct ledger {
    _Atomic uint64_t phase;
    struct account {
        _Atomic uint64_t begun, wholly_on, wholly_off;
    } accounts[WRITER_KINDS];
} * ledger;

static bool makes_new_paths;

__attribute__((noinline)) static void descend(int levels)
{
    PROF_scope(descend);
    if (levels > 1)
        descend(levels - 1);
}

static void visit_new_path(void)
{
    char name[32];
    const int len = snprintf(name, sizeof name, "key %d", (int)draw_below(300));
    const prof_section key = prof_section_named(name, (size_t)len);
    prof_start(key);
    PROF_start(value);
    PROF_stop(value);
    prof_stop_noted(key, name, PROF_TO_NUL);
}

static void handle_request(prof_section outer)
{
    prof_span reply;
    prof_span_begin(&reply, PROF_section(reply));
    prof_record(PROF_section(queue), QUEUE_NS);
    prof_start(outer);
    prof_note("GET \"\xff\"\n", 8);
    PROF_start(parse);
    for (int row = 0; row < ROWS; row++) {
        PROF_scope_sampled(row, 4);
    }
    PROF_next(parse, lookup);
    descend(LEVELS);
    if (draw_below(2000) == 0)
        usleep((useconds_t)draw_below(2000)); /* for the slow log */
    PROF_stop(lookup);
    prof_stop(outer);
    prof_span_end_noted(&reply, "200", 3);
}

void serve_request(writer kind)
{
    struct account *account = &ledger->accounts[kind];
    const uint64_t phase = ledger->phase;
    account->begun++;
    handle_request(named(writer_names[kind]));
    if (ledger->phase == phase) {
        account->wholly_on += phase % PHASES == ON;
        account->wholly_off += phase % PHASES == OFF;
    }
    if (makes_new_paths && draw_below(8) == 0)
        visit_new_path();
}

void ledger_open(bool fills_arena)
{
    ledger = shared_memory(sizeof *ledger);
    for (writer kind = 0; kind < WRITER_KINDS; kind++)
        serve_request(kind); /* makes the names while there is room */
    makes_new_paths = fills_arena;
}

void flip_switch(bool on)
{
    ledger->phase++;
    prof_enable(on);
    ledger->phase++;
}

request_counts requests_due(void)
{
    request_counts due;
    for (writer kind = 0; kind < WRITER_KINDS; kind++)
        due.of[kind] = ledger->accounts[kind].wholly_on;
    return due;
}

typedef struct bounds {
    uint64_t least, most;
} bounds;

static void assert_calls(const json *now, const char *name, uint64_t each, bounds requests)
{
    const uint64_t calls = calls_in(section(now, name)) + calls_in(span(now, name));
    const uint64_t dropped = number(now, "faults.dropped");
    if (calls + dropped < each * requests.least || calls > each * requests.most)
        fail_msg("%s has %lu calls (%lu dropped in all), not %lu to %lu", name, calls, dropped,
                 each * requests.least, each * requests.most);
}

void assert_agrees_with_ledger(const json *now, request_counts due)
{
    bounds all = {0, 0};
    for (writer kind = 0; kind < WRITER_KINDS; kind++) {
        const uint64_t off = ledger->accounts[kind].wholly_off;
        const bounds own = {due.of[kind], ledger->accounts[kind].begun - off};
        assert_calls(now, writer_names[kind], 1, own);
        all.least += own.least;
        all.most += own.most;
    }
    assert_calls(now, "parse", 1, all);
    assert_calls(now, "row", ROWS, all);
    assert_calls(now, "lookup", 1, all);
    assert_calls(now, "descend", LEVELS, all);
    assert_calls(now, "reply", 1, all);
    assert_calls(now, "queue", 1, all);
    assert_int_equal(number(span(now, "queue"), "min_ns"), QUEUE_NS);
    assert_int_equal(number(span(now, "queue"), "max_ns"), QUEUE_NS);
}
