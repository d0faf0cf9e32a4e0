/* Aligned text tables. The caller goes over its rows twice; the first time only measures them:
 *
 *     for (prof_table table = prof_table_of(out, "<name|calls", 0); prof_table_pass(&table);)
 *         for (each row) { prof_cell_text(...); prof_cell(...); }
 */
#pragma once

#include "writer.h"

enum {
    PROF_TABLE_COLUMNS = 16,
    PROF_WIDEST_COLUMN = 72, /* a longer cell shifts its own row only */
    PROF_DEEPEST_INDENT = 24
};

typedef struct prof_table {
    prof_writer *out;
    const char *headings; /* parted by "|"; "<" aligns a column left */
    unsigned hidden;      /* a set of columns */
    int pass;
    size_t column, column_count;
    size_t spaces_owed;
    unsigned left_aligned;
    unsigned char widths[PROF_TABLE_COLUMNS];
} prof_table;

static prof_table prof_table_of(prof_writer *out, const char *headings, unsigned hidden)
{
    prof_table table = {out, headings, hidden, 0, 0, 0, 0, 0, {0}};
    for (prof_text rest = prof_text_of(headings); rest.len; table.column_count++) {
        prof_text heading = prof_text_cut(&rest, '|');
        table.left_aligned |= (unsigned)prof_text_skip(&heading, "<") << table.column_count;
    }
    return table;
}

/* Pads up to a cell of this width. Returns whether the caller should now write it. */
static bool prof_cell_begin(prof_table *table, size_t columns)
{
    unsigned char *width = &table->widths[table->column];
    if (table->hidden >> table->column & 1)
        return false;
    if (table->pass == 1) {
        *width = (unsigned char)prof_max(*width, columns <= PROF_WIDEST_COLUMN ? columns : 0);
        return false;
    }
    const size_t padding = prof_sub_or_zero(*width, columns);
    const bool left = table->left_aligned >> table->column & 1;
    table->spaces_owed += left ? 0 : padding;
    if (columns) {
        prof_put_repeated(table->out, ' ', table->spaces_owed);
        table->spaces_owed = 0;
    }
    table->spaces_owed += (left ? padding : 0) + 2;
    return true;
}

/* The last cell ends the row. */
static void prof_cell_end(prof_table *table)
{
    if (++table->column < table->column_count)
        return;
    if (table->pass == 2)
        prof_put_char(table->out, '\n');
    table->column = table->spaces_owed = 0;
}

/* The library's own text, in ASCII. */
static void prof_cell_word(prof_table *table, prof_text word)
{
    if (prof_cell_begin(table, word.len))
        prof_put_bytes(table->out, word.data, word.len);
    prof_cell_end(table);
}

static void prof_cell(prof_table *table, prof_figure figure)
{
    prof_cell_word(table, prof_text_at(figure.text, figure.len));
}

static void prof_cells_blank(prof_table *table, size_t count)
{
    while (count-- > 0)
        prof_cell_word(table, prof_text_of(""));
}

/* Users' text, `level` steps in. Past the deepest indent, the level is given as a number. */
static void prof_cell_text(prof_table *table, prof_text text, size_t level)
{
    const size_t indent = 2 * prof_min(level, PROF_DEEPEST_INDENT);
    const prof_figure number =
        level > PROF_DEEPEST_INDENT ? prof_decimal(level + 1, 0, ": ") : prof_figure_of("");
    if (prof_cell_begin(table,
                        indent + number.len + prof_escaped_extent(text, PROF_TERMINAL).columns)) {
        prof_put_repeated(table->out, ' ', indent);
        prof_print(table->out, "%s%.*s", number.text, PROF_ESCAPED(text));
    }
    prof_cell_end(table);
}

/* Begins a pass with the headings. False after the second. */
static bool prof_table_pass(prof_table *table)
{
    if (++table->pass > 2)
        return false;
    prof_text rest = prof_text_of(table->headings);
    while (rest.len)
        prof_cell_word(table, prof_text_strip(prof_text_cut(&rest, '|'), "<"));
    return true;
}
