/* A rounds job whose every round has been checked before the first one starts, its table and its
 * progress. */
#ifndef OFFLOAD_ROUNDS_ROUNDS_H
#define OFFLOAD_ROUNDS_ROUNDS_H

#include "offload.h"
#include "rounds/carry.h"
#include "rounds/outputs.h"
#include "runtime/work.h"

#define TABLE_FILE "results.csv"

typedef struct Column Column;

/* The single-number results of a run: results.csv, and each round's summary. Set the first member,
 * and zero the rest. */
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

/* A job that has passed its checks. It must not move. */
typedef struct {
    const RoundsSettings *settings;
    Formula *formula;
    Inputs inputs;
    TypedFormula typed;           /* for the matrix that was last looked at */
    LIST(TypedFormula) set_aside; /* with `carry`: for other matrices, whose turn will come again */
    CarryNeeds carry;
    Table table;
    FileSet input_files;
    LIST(uint64_t) fingerprints; /* of their stamps, which mean the same on other machines */
    Names saved_values;          /* the names of those that go to the output folder */
} Rounds;

/* Without the checks, for a job that another has checked. Call rounds_free either way. */
Status rounds_create(const RoundsSettings *settings, Executor *executor, Rounds *rounds);
void rounds_free(Rounds *rounds);

/* It leaves out comments, layout, count, matrices, the job's folder and the inputs that the formula
 * does not read. The inputs' files are compared for each finished matrix instead. */
void rounds_fingerprint(const Inputs *inputs, const Formula *formula, Fingerprint *fingerprint);

/* `matrices` consecutive matrices from `first` on, in each of `rounds` consecutive rounds. */
typedef struct {
    MatrixId first;
    uint64_t matrices;
    uint64_t rounds; /* more than 1 only where no file, shape or type depends on the round */
    const TypedFormula *typed; /* fits them all; valid during the call */
} AlikeMatrices;

/* Of one of them. With `carry`, it leaves out the traffic of what stays on a device. */
Work alike_work(const AlikeMatrices *alike);
/* Of their rounds, by `save_every`. */
double alike_share_that_saves(const AlikeMatrices *alike);
/* Of all of them in one round; see computation_cycles. */
double alike_cycles(const AlikeMatrices *alike);

/* Hears of every matrix once, in order, and often during a long check; of a live job's only the
 * first, if its frames are raw. Any status but STATUS_OK ends the check with it. */
typedef Status CheckObserver(void *context, const AlikeMatrices *matrices);

/* Checks every round's files, types and needs, and writes nothing. It borrows the settings and the
 * executor. Call rounds_free whether or not it succeeds. */
Status rounds_check(const RoundsSettings *settings, Executor *executor, CheckObserver *observer,
                    void *context, Rounds *rounds);

/* Makes the typed formula fit an open matrix, if it does not yet, and adds its results to the
 * table's columns. A stream of .npy records has neither until this has seen its first frame. */
Status rounds_fit_formula(Rounds *rounds, const MatrixInputs *matrix);
void rounds_forget_types(Rounds *rounds);
/* The part of the host's budget that carried values and copies of inputs get. */
uint64_t carry_memory(const Rounds *rounds);

/* Opens a matrix of a checked job, where a file that is refused is a failure of the run. */
Status rounds_open_matrix(const Rounds *rounds, MatrixId id, MatrixInputs *matrix);
/* Matrices that share a file must all see the version that was checked. */
Status rounds_check_unchanged(Rounds *rounds, const MatrixInputs *matrix);

/* How much work a job is, how much of it is done, and how long the rest will take. Empty when
 * zeroed. Work is in bytes moved; doubles, since a job may describe more than 2^64. */
typedef struct {
    double work, saved_bytes; /* of the whole job */
    double work_done, saved_bytes_done;

    MatrixId current; /* the first of the batch in hand */
    double batch_work, batch_share, measured_at;
    double recent_work, recent_seconds; /* fading sums, whose ratio is the present speed */
} Forecast;

double work_of(MatrixCost cost);

void forecast_add(Forecast *forecast, const AlikeMatrices *alike);
/* Counts matrices that an earlier run finished. */
void forecast_skip(Forecast *forecast, uint64_t matrices, MatrixCost total);
uint64_t forecast_bytes_to_save(const Forecast *forecast);

/* Begin after compiling, which says nothing about the speed. A share of 1 ends the batch. */
void forecast_begin_batch(Forecast *forecast, MatrixId first, size_t count, MatrixCost cost);
void forecast_advance(Forecast *forecast, double batch_share);
/* Counts work that others have done since the last call. */
void forecast_gain(Forecast *forecast, double work);

/* From 0 to 1. */
double forecast_share_done(const Forecast *forecast);
/* Negative until there is a speed to go by. */
double forecast_seconds_left(const Forecast *forecast);

#endif
