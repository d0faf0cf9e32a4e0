/* json: everything, for programs and the dashboard. docs/json.md lists the keys. */
#pragma once

#include "active.h"
#include "slow.h"
#include "threads.h"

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
