/* The first rows of a table, split into cells, from which its layout is told. */
#ifndef OFFLOAD_IO_CSV_SAMPLE_H
#define OFFLOAD_IO_CSV_SAMPLE_H

#include "io/csv_cells.h"
#include "io/csv_lines.h"

typedef struct {
    uint64_t line, last_line;
    Text text;   /* as in the file */
    Text pieces; /* a copy, which `cells` point into */
    CsvCells cells;
    size_t numbers, bools, texts; /* how many cells are such */
} SampleRow;

typedef struct {
    char separator;
    bool separator_is_guessed, has_comments;
    CsvChoice comments;
    uint64_t skipped_lines; /* by skip_rows and sep= */
    LIST(SampleRow) rows;   /* each has cells */
    SampleRow comment;      /* the last one above the rows, without its # */
} CsvSample;

/* Reads past options->skip_rows and a sep= line, and settles the separator. Call csv_sample_free
 * whether or not this succeeds. */
Status csv_sample_read(const ByteSource *source, const CsvOptions *options, CsvSample *sample);
void csv_sample_free(CsvSample *sample);

#endif
