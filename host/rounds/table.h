/* The single-number results of a run: results.csv, and each round's summary. */
#ifndef OFFLOAD_ROUNDS_TABLE_H
#define OFFLOAD_ROUNDS_TABLE_H

#include "io/output_folder.h"
#include "offload.h"
#include "rounds/history.h"

#define TABLE_FILE "results.csv"

typedef struct Column Column;

/* Set the first member, and zero the rest. */
typedef struct {
    const Inputs *inputs; /* each with a * in its path has a last column, INPUT_file */
    LIST(Column) columns;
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
/* Refuses results whose columns in the file would have the same heading. */
Status table_check_headings(const Table *table);

/* Without these two, the table only makes summaries. The file appears when it is committed, but
 * a `live` one has each row as soon as it is added. */
Status table_begin_file(Table *table, OutputFolder *folder, bool live);
Status table_commit_file(Table *table, OutputFolder *folder);

Status table_add_row(Table *table, const MatrixRecord *matrix);
/* Replaces the summaries by those of the rows since the last call. */
Status table_summarise(Table *table);

void table_free(Table *table);

#endif
