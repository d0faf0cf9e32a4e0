/* histogram: the shape of one section's latency, as bars. */
#pragma once

#include "text_page.h"

enum { PROF_MOST_BARS = 32, PROF_BAR_COLUMNS = 60, PROF_NAMES_SUGGESTED = 100 };

static void prof_put_bars(prof_job *job, const prof_row *row, const prof_histogram *histogram)
{
    /* A bar is a power of two of buckets, so that its edges are round in binary. */
    const size_t first = prof_bucket_of(row->stats.min_ns),
                 last = prof_bucket_of(row->stats.max_ns);
    unsigned bits = 0;
    while (prof_sub_or_zero(last >> bits, first >> bits) >= PROF_MOST_BARS)
        bits++;
    const size_t bars = prof_sub_or_zero(last >> bits, first >> bits) + 1;
    uint64_t counts[PROF_MOST_BARS] = {0}, tallest = 0;
    for (prof_bucket_walk walk = prof_walk_buckets(histogram); prof_next_bucket(&walk);) {
        const size_t bar = prof_min(prof_sub_or_zero(walk.bucket >> bits, first >> bits), bars - 1);
        tallest = prof_max(tallest, counts[bar] += walk.count);
    }

    char marks[PROF_BAR_COLUMNS];
    memset(marks, '#', sizeof marks);
    for (prof_table table = prof_table_of(&job->out, "from|calls|up to here|<", 0);
         prof_table_pass(&table);) {
        uint64_t so_far = 0;
        for (size_t bar = 0; bar < bars; bar++) {
            const uint64_t length = prof_ratio(counts[bar], tallest, sizeof marks);
            so_far += counts[bar];
            prof_cell(&table, prof_time(job, prof_bucket_lowest(((first >> bits) + bar) << bits)));
            prof_cell(&table, prof_number(counts[bar]));
            prof_cell(&table, prof_decimal(prof_ratio(so_far, row->stats.timed, 100000), 3, "%"));
            prof_cell_word(&table, counts[bar] && !length ? prof_text_of(".")
                                                          : prof_text_at(marks, length));
        }
    }
}

static void prof_put_shape(prof_job *job, const prof_row *row, prof_histogram *histogram)
{
    const prof_stats *stats = &row->stats;
    prof_print(&job->out, "%s %.*s: %lu call%s, %lu timed\n", prof_kind_of(row),
               PROF_ESCAPED(row->name), stats->calls, prof_plural(stats->calls), stats->timed);
    if (!stats->timed)
        return;
    prof_print(&job->out, "min %s  mean %s  p50 %s  p90 %s  p99 %s  p99.9 %s  max %s\n\n",
               prof_time(job, stats->min_ns).text, prof_time(job, stats->mean_ns).text,
               prof_time(job, stats->p50_ns).text, prof_time(job, stats->p90_ns).text,
               prof_time(job, stats->p99_ns).text, prof_time(job, stats->p999_ns).text,
               prof_time(job, stats->max_ns).text);
    prof_unpack(histogram, row->packed_buckets);
    prof_put_bars(job, row, histogram);
}

/* The name as given, or else in another letter case. 0 if there is none. */
static prof_section prof_section_asked_for(const prof_job *job)
{
    const prof_text wanted = prof_value_text(&job->request.section);
    prof_section alike = 0;
    for (prof_section section = 1; section < job->snapshot.name_count; section++) {
        const prof_text name = prof_section_name(section);
        if (name.len == wanted.len && memcmp(name.data, wanted.data, name.len) == 0)
            return section;
        if (!alike && prof_text_compare(name, prof_text_trim(wanted)) == 0)
            alike = section;
    }
    return alike;
}

static void prof_refuse_section(prof_job *job)
{
    const prof_text wanted = prof_value_text(&job->request.section);
    job->error = EINVAL;
    if (wanted.len)
        prof_print(&job->out, "prof: there is no section '%.*s'.", PROF_ESCAPED(wanted));
    else
        prof_put(&job->out, "prof: histogram needs section=NAME.");
    job->request.limit = SIZE_MAX;
    job->request.sort = PROF_BY_NAME;
    const prof_rows list = prof_pick_sections(job);
    prof_put(&job->out, list.count ? " Those with calls are:\n" : " None has calls yet.\n");
    for (size_t i = 0; i < list.count && i < PROF_NAMES_SUGGESTED; i++)
        prof_print(&job->out, "  %.*s%s\n", PROF_ESCAPED(list.rows[i]->name),
                   list.rows[i]->is_span ? " (a span)" : "");
    if (list.count > PROF_NAMES_SUGGESTED)
        prof_print(&job->out, "... and %lu more; cpu_profile lists them all\n",
                   list.count - PROF_NAMES_SUGGESTED);
}

static void prof_page_histogram(prof_job *job)
{
    prof_snapshot *snapshot = prof_look(job, PROF_WITH_SECTIONS | PROF_WITH_BUCKETS);
    if (!snapshot)
        return;
    const prof_section section = prof_section_asked_for(job);
    if (!section) {
        prof_refuse_section(job);
        return;
    }
    prof_put_heading(job, "histogram");
    size_t shown = 0;
    for (size_t i = snapshot->section_count; i-- > 0;) {
        if (snapshot->sections[i]->section != section)
            continue;
        prof_put(&job->out, shown++ ? "\n" : "");
        prof_put_shape(job, snapshot->sections[i], prof_spare_histogram(snapshot));
    }
    const prof_text name = prof_section_name(section);
    if (!shown)
        prof_print(&job->out, "No call of %.*s has ended in this time.\n", PROF_ESCAPED(name));
}
