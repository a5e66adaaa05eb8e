/* What a run finds for each matrix and round, and its table of single numbers. */
#ifndef OFFLOAD_ROUNDS_REPORT_H
#define OFFLOAD_ROUNDS_REPORT_H

#include "io/journal.h"
#include "io/output_folder.h"
#include "offload.h"
#include "rounds/inputs.h"
#include "runtime/executor.h"

typedef struct {
    const NamedValue *value;
    const void *data; /* in C order */
    bool mapped;      /* from a file */
} ReportedValue;

/* The files that the * in inputs' paths matched. */
typedef LIST(offload_matched_file) MatchedFiles;

/* Replaces the list by this matrix's, in the order of the inputs. */
Status find_matched_files(const Inputs *inputs, MatrixId id, MatchedFiles *files);

/* The member of a team that computed a matrix. Zeroed where there was no team. */
typedef struct {
    const KeptDevice *device;
    int rank;
    int parts; /* the members that it was split among, this being the first; 0 if unknown */
} Maker;

typedef struct {
    MatrixId id;
    const ReportedValue *values;
    size_t value_count;
    const offload_matched_file *files;
    size_t file_count;
    bool resumed;                     /* an earlier run computed it */
    const KeptDevice *earlier_device; /* of that run, if the journal still knows it */
    Maker maker;
} MatrixReport;

typedef struct {
    uint64_t round, matrices, resumed_matrices;
    Shape shape;    /* of the largest input */
    int passes;     /* the most that a matrix took */
    double seconds; /* this, the bytes and the counters leave out resumed matrices */
    uint64_t input_bytes;
    RunCounters counters;
    const offload_summary *summaries;
    size_t summary_count;
    const KeptDevice *earlier_device; /* where an earlier run did the whole round; or NULL */
    const offload_share *shares; /* of the members that had work; none where there is no team */
    size_t share_count;
    uint64_t bytes_exchanged; /* by all of them, the leader's orders included */
} RoundReport;

Shape largest_input_shape(const MatrixInputs *inputs);
/* Takes a matrix's largest input and its passes into account. */
void round_report_note(RoundReport *report, const Shape *shape, int passes);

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
