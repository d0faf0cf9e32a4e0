/* What the profilers show. A figure that is missing is NAN, which meets no target. */
#ifndef ACCURACY_PROFILERS_H
#define ACCURACY_PROFILERS_H

#include "prof.h"

#include <stdbool.h>

/* What a section gained since the last call with this `so_far`, which starts zeroed. */
typedef struct gain {
    double calls, total_ns, self_ns, off_cpu_ns;
} gain;

gain gain_of(prof_section section, prof_stats *so_far);

/* A cell of the `tree` page, as a user reads it. The path is "outer/inner"; times are in ns. */
double tree_cell(const char *path, const char *column);

/* Whether the `tree` page has this text. */
bool tree_says(const char *text);

/* A function's figures, from the output of gprof.sh on standard input. */
typedef struct gprof_figures {
    double calls, self_ns, children_ns;
} gprof_figures;

gprof_figures gprof_of(const char *function);

#endif
