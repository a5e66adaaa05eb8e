/* Cuts a line of a table into its cells. */
#ifndef OFFLOAD_IO_CSV_CELLS_H
#define OFFLOAD_IO_CSV_CELLS_H

#include "io/csv_options.h"

/* As a separator: any run of spaces and tabs. */
#define CSV_BLANKS ' '

typedef LIST(char *) CsvCells;

/* Whether the text starts with a spreadsheet's error value, such as #N/A or #DIV/0!. */
bool csv_is_error_value(const char *text);

/* A line that starts with #, unless that begins an error value; or the Markdown fence around a
 * pasted table. */
bool csv_is_comment(const char *line, CsvChoice comments);

/* Replaces `cells` by pointers into the line, which is changed. Cells lose their quotes and the
 * blanks around them, and the line a comment at its end. A blank line has no cells. */
Status csv_split(char *line, char separator, CsvChoice comments, CsvCells *cells);

/* Appends a comma and the text, in quotes if it needs them. Text that a spreadsheet would run as a
 * formula gets an apostrophe in front; a number with a sign does not. */
void csv_append_cell(Text *row, const char *text);

/* The number of cells without the empty ones at the end. */
static inline size_t csv_used_cells(const CsvCells *cells)
{
    size_t count = cells->count;
    while (count > 0 && !*cells->items[count - 1])
        count--;
    return count;
}

/* Bare separators. A lone "" is not that: it is how a one-column table writes a missing value. */
static inline bool csv_is_empty_row(const CsvCells *cells)
{
    return cells->count > 1 && csv_used_cells(cells) == 0;
}

#endif
