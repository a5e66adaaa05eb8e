/* Cuts a line of a table into its cells. */
#ifndef OFFLOAD_IO_CSV_CELLS_H
#define OFFLOAD_IO_CSV_CELLS_H

#include "core/text.h"

/* As a separator: any run of spaces and tabs. */
#define CSV_BLANKS ' '

typedef LIST(char *) CsvCells;

/* A line that starts with #, unless that begins a spreadsheet's error value, such as #N/A; or
 * the Markdown fence around a pasted table. */
bool csv_is_comment(const char *line);

/* Replaces `cells` by pointers into the line, which is changed. Cells lose their quotes and the
 * blanks around them. A comment, a blank line and a line of bare separators have no cells. */
Status csv_split(char *line, char separator, CsvCells *cells);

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

#endif
