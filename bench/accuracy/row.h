/* A row of the table, written with tabs between the cells for run.sh to align. */
#ifndef ACCURACY_ROW_H
#define ACCURACY_ROW_H

#include <stdbool.h>

/* A cell left out is a dash. A row with no target is there for comparison. */
typedef struct row {
    const char *workload, *truth, *prof, *gprof, *target;
    bool met;
} row;

void print_row(row cells);

/* Text for a cell. It lasts until the row is printed. */
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);
const char *duration(double ns);

#endif
