/* Reads a CSV or TSV table row by row, in fixed memory, as cells of text or as numbers. */
#ifndef OFFLOAD_IO_CSV_H
#define OFFLOAD_IO_CSV_H

#include "io/csv_cells.h"
#include "io/csv_layout.h"
#include "io/csv_lines.h"
#include "io/csv_number.h"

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

#endif
