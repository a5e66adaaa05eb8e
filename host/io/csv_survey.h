/* What is worked out from a table's first rows, on the way to its layout. */
#ifndef OFFLOAD_IO_CSV_SURVEY_H
#define OFFLOAD_IO_CSV_SURVEY_H

#include "io/csv.h"

#include <stdlib.h>
#include <string.h>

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

/* Reads past options->skip_rows and a sep= line, and settles the separator. It has memory to
 * free even after a failure. */
Status csv_sample_read(const ByteSource *source, const CsvOptions *options, CsvSample *sample);

#define DIGITS "0123456789"

typedef struct {
    const char *path;
    const CsvOptions *options;
    CsvSample sample;
    size_t usual_width, used_width; /* the second is without empty cells at the end */
    int *number_lead; /* for each usual column: its values less its texts, in rows with values */
    size_t first_row; /* of the data */
    const SampleRow *header;
    bool header_is_short; /* R has no cell above the rows' names */
} Survey;

void csv_survey_free(Survey *survey);

/* Passes titles, the header and units, in a sample that has rows. It may pass them all. */
Status csv_pass_headings(Survey *survey);
/* Takes the line above the data for R's header, or refuses it, if it is one name short. */
Status csv_settle_row_names(Survey *survey);

static inline bool is_digits(const char *cell)
{
    return *cell && !cell[strspn(cell, DIGITS)];
}

/* At most two characters, as "V", "mm" and "°C" have. */
static inline bool is_symbol(const char *word)
{
    for (int i = 0; i < 2 && *word; i++)
        word += max_u64((uint64_t)utf8_length(word), 1);
    return !*word;
}

/* Whether the cells from `first` on are 0, 1, 2…, the names that pandas gives by default. */
static inline bool counts_columns(const SampleRow *row, size_t first)
{
    for (size_t i = first; i < row->cells.count; i++) {
        const char *cell = row->cells.items[i];
        if (!is_digits(cell) || strtoull(cell, NULL, 10) != i - first)
            return false;
    }
    return row->cells.count >= 2;
}

static inline size_t filled_cells(const SampleRow *row)
{
    size_t count = 0;
    for (size_t i = 0; i < row->cells.count; i++)
        count += *row->cells.items[i] != '\0';
    return count;
}

#endif
