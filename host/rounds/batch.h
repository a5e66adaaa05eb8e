/* Computes consecutive matrices that share a typed formula, from opening their inputs to naming
 * their saved files. */
#ifndef OFFLOAD_ROUNDS_BATCH_H
#define OFFLOAD_ROUNDS_BATCH_H

#include "rounds/carrier.h"

enum { LARGEST_BATCH = 256 };

typedef struct {
    Status (*poll)(void *context); /* before any long wait, and after computing */
    /* The device failed to prepare. Returns `failure`, or STATUS_OK with another device. Or NULL.
     */
    Status (*refused)(void *context, Status failure);
    /* May refuse files that are not the ones that were checked. */
    Status (*opened)(void *context, const MatrixInputs *matrix);
    void *context;
} BatchOwner;

typedef struct {
    MatrixInputs inputs;
    MatrixOutputs outputs;
} OpenMatrix;

/* What computing has taken. The time leaves out compiling. */
typedef struct {
    double seconds, compiling_seconds;
    RunCounters counters;
} Spent;

/* Set the first five members, and zero the rest. */
typedef struct {
    Rounds *rounds;
    OutputFolder *folder; /* or NULL */
    Forecast *forecast;
    BatchOwner owner;
    Carrier *carrier; /* open, for a job with `carry`, whose batches have one matrix; or NULL */

    OpenMatrix matrices[LARGEST_BATCH];
    Binding bindings[LARGEST_BATCH];
    MatrixId first;
    size_t count, finished, most_opened;
    uint64_t file_allowance; /* how many files it may have open */
    Spent spent;             /* since the owner last cleared it */
    double resumed_at;
} Batch;

/* Computes one or more of the `waiting` matrices from `first` on. After a failure, the `finished`
 * ones before it still count. Their records last until batch_close. */
Status batch_run(Batch *batch, MatrixId first, uint64_t waiting);
void batch_close(Batch *batch);
void batch_free(Batch *batch);

/* The steps of batch_run, around opening the outputs and computing. */
Status batch_open_inputs(Batch *batch, MatrixId first, uint64_t waiting);
Status batch_judge_computing(Batch *batch, Status outcome);
Status batch_finish(Batch *batch);

#endif
