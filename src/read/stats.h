/* prof_read: a snapshot of one section, for the host's own statistics. */
#pragma once

#include "snapshot.h"

int prof_read(prof_section section, prof_stats *stats)
{
    if (!stats)
        return prof_fail(EINVAL);
    memset(stats, 0, sizeof *stats);
    if (!prof_ready())
        return prof_fail(ENOMEM);
    if (!prof_name_of(section))
        return prof_fail(EINVAL);

    prof_scratch scratch = {NULL, 0, false};
    prof_snapshot snapshot;
    if (prof_snapshot_begin(&snapshot, &scratch, 1, PROF_WITH_SECTIONS))
        prof_read_section(&snapshot, section);
    if (snapshot.section_count) /* a section comes after the span of its name */
        *stats = snapshot.sections[snapshot.section_count - 1]->stats;
    const bool failed = scratch.failed;
    prof_scratch_free(&scratch);
    return failed ? prof_fail(ENOMEM) : 0;
}
