/* Reads a CSV or TSV table row by row, in fixed memory, as cells of text or as numbers. */
#ifndef OFFLOAD_IO_CSV_H
#define OFFLOAD_IO_CSV_H

#include "io/array_file.h"
#include "io/decoder.h"

/* The lines of a text table, whatever its encoding and line ends. */

#define CSV_MAX_LINE (16 * MIB)

typedef struct {
    ByteStream stream;
    const char *encoding;
    Decoder decoder;
    char cut[16]; /* the part of a character that ended the last block */
    size_t cut_length;
    bool started, ended, is_spoilt; /* the last: `text` ends where decoding failed */
    Text text;
    size_t next;
    uint64_t lines_read;
} CsvLines;

typedef struct {
    char *text; /* terminated, and the caller's to change until the next line; NULL at the end */
    uint64_t number; /* from 1 */
} CsvLine;

static inline CsvLines csv_lines(const ByteSource *source, const char *encoding)
{
    return (CsvLines){.stream.source = *source, .encoding = encoding};
}

/* With `join_quoted`, a line end inside a quoted cell is part of the line. */
Status csv_lines_next(CsvLines *lines, bool join_quoted, CsvLine *line);
void csv_lines_close(CsvLines *lines);

/* Cuts a line of a table into its cells. */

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

/* What one cell of a table holds. Nothing here depends on the locale. */

#define CSV_MAX_NUMBER 1100 /* characters: enough for any double, written out in full */

typedef enum { CELL_TEXT, CELL_MISSING, CELL_BOOL, CELL_REAL, CELL_COMPLEX } CellKind;

typedef struct {
    CellKind kind;
    double real, imaginary; /* correctly rounded; a missing cell is NaN + 0j */
    bool is_integer;        /* it is written as one */
    bool is_whole;          /* its value is whole, however written, and `magnitude` is exact */
    bool is_rounded;        /* it is written as an integer that `real` is not */
    uint64_t magnitude;
    char decimal;      /* the decimal mark that this reading takes, or 0 if either would do */
    bool may_be_group; /* the mark could as well separate thousands: 1,234 or 1.234 */
} CellValue;

/* `cell` has no blanks around it. With a `decimal` of 0, either mark is taken. */
void cell_value(const char *cell, char decimal, CellValue *value);

static inline bool cell_is_number(CellKind kind)
{
    return kind >= CELL_BOOL;
}

static inline CellKind cell_kind(const char *cell)
{
    CellValue value;
    cell_value(cell, 0, &value);
    return value.kind;
}

/* Where a table's data begins, and what its columns are. */

typedef struct {
    char *name;                /* NULL if the table has no names */
    bool name_is_escaped;      /* it was not UTF-8 */
    bool is_text, has_complex; /* in the first rows; True and False count as text */
    bool has_only_numbers;     /* there: some, and no text */
    bool hints_at_thousands;   /* it has both 20 and 4.500, as no one format for fractions gives */
} CsvColumn;

typedef struct {
    char separator;
    uint64_t heading_lines; /* all up to the last title, header or row of units */
    uint64_t first_line;    /* that has data */
    uint64_t header_line;   /* 0 if there is none, or it is a comment */
    size_t width;
    CsvColumn *columns;
    size_t row_labels; /* 1 if the first column has the rows' names, as pandas and R write them */
} CsvLayout;

/* Fills a zeroed layout, which has memory to free even after a failure. */
Status csv_layout_detect(const ByteSource *source, const CsvOptions *options, CsvLayout *layout);

/* The first number that used a decimal mark. */
typedef struct {
    uint64_t line; /* 0 if none has */
    char cell[48];
    bool is_certain; /* some number's mark could not be one of thousands */
} MarkUse;

typedef struct {
    const char *path;
    CsvOptions options;
    CsvLayout layout;
    CsvCells cells; /* of the current row: layout.width or more, or none after the last row */
    uint64_t line;  /* of the current row */
    uint64_t rows;  /* read so far */

    CsvLines lines;
    struct CsvNameSlot *by_name[2]; /* exactly, and in any case; each made when first needed */
    char decimal;                   /* 0 unless the options give it */
    MarkUse point, comma;
    bool hints_at_thousands; /* a column that has been read does */
    bool told_of_comment;
    uint64_t empty_line;                  /* the first empty row since the last row of data; or 0 */
    uint64_t total_rows, last_total_line; /* rows labelled "Total" */
} CsvReader;

/* `options->columns` is the caller's to apply. Call csv_close whether or not this succeeds. */
Status csv_open(const ByteSource *source, const CsvOptions *options, CsvReader *reader);
/* Goes back to before the first row. */
Status csv_rewind(CsvReader *reader);
void csv_close(CsvReader *reader);

/* Moves to the next row. Some doubts are settled only by the whole table, so the numbers can be
 * trusted once this has succeeded at the end. */
Status csv_next_row(CsvReader *reader);

/* A cell of the current row, as a number or as missing. Text is an error. */
Status csv_number(CsvReader *reader, size_t column, CellValue *value);

/* For a name or a label that is needed as text, and is not UTF-8. */
Status csv_refuse_encoding(const CsvReader *reader);

/* Fails with the place of a cell of the current row and its text, followed by `complaint`. */
Status csv_refuse_cell(const CsvReader *reader, size_t column, const char *complaint);

/* Finds a table's columns by name or index, in a time that does not grow with their number. */

typedef LIST(size_t) CsvColumns;

/* Appends each one, found by its index among the columns after the row labels (-1 is the last),
 * unless this is `by_name`; or else by its exact name; or else by its name in any case. */
Status csv_find_columns(CsvReader *reader, const char *const *wanted, size_t count, bool by_name,
                        CsvColumns *columns);
/* Whether the column has a name, and no other column has that name. */
Status csv_has_own_name(CsvReader *reader, size_t column, bool *has_own_name);

#endif
