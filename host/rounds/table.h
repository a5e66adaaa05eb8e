/* The single-number results of a run: results.csv, and each round's summary. */
#ifndef OFFLOAD_ROUNDS_TABLE_H
#define OFFLOAD_ROUNDS_TABLE_H

#include "io/output_folder.h"
#include "rounds/report.h"

#define TABLE_FILE "results.csv"

typedef struct Column Column;

/* Empty when zeroed. */
typedef struct {
    LIST(Column) columns;
    MatchedFiles file_columns; /* only their inputs count */
    LIST(offload_summary) summaries;
    PendingFile file;
    GrowingFile live_file; /* in place of that */
    bool has_heading;
    uint64_t written;
    Text rows; /* not yet written */
} Table;

/* A result that is complex for any matrix is complex in the table. The file's columns cannot change
 * after its first row. */
Status table_add_column(Table *table, const NamedValue *value);
/* Adds a last column, INPUT_file, for each input with a * in its path. */
Status table_add_file_columns(Table *table, const Inputs *inputs);
/* Refuses results whose columns in the file would have the same heading. */
Status table_check_headings(const Table *table);

/* Without these two, the table only makes summaries. The file appears when it is committed, but
 * a `live` one has each row as soon as it is added. */
Status table_begin_file(Table *table, OutputFolder *folder, bool live);
Status table_commit_file(Table *table, OutputFolder *folder);

Status table_add_row(Table *table, const MatrixReport *report);
/* Fills in the summary of the rows since the last call. */
Status table_summarise(Table *table, RoundReport *report);

void table_free(Table *table);

#endif
