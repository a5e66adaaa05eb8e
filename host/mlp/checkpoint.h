/* A training run's state, and what each finished epoch gave. */
#ifndef OFFLOAD_MLP_CHECKPOINT_H
#define OFFLOAD_MLP_CHECKPOINT_H

#include "io/journal.h"
#include "io/output_folder.h"
#include "mlp/task.h"
#include "mlp/trainer.h"
#include "offload.h"
#include "session/resume.h"
#include <stdatomic.h>

/* Checkpoints hold the figures in this order. NaN stands for one that does not apply. */
typedef enum {
    FIGURE_LOSS,
    FIGURE_ACCURACY,
    FIGURE_TEST_LOSS,
    FIGURE_TEST_ACCURACY,
    FIGURE_LOSS_SCALE,
    FIGURE_SKIPPED_STEPS,
    FIGURE_SECONDS,
    FIGURE_MCPS,
    FIGURE_GFLOPS,
    FIGURE_PADDING,
    FIGURE_CORES,
    FIGURE_GHZ,
    FIGURE_NATIVE,
    FIGURE_EMULATED,
    FIGURE_COUNT
} Figure;

typedef struct {
    double figures[FIGURE_COUNT];
    offload_regression regression; /* NaN where it does not apply, or was not kept */
    char block[BLOCK_NAME_SIZE];
    KeptDevice device; /* emulated if any of its team is */
    /* No file keeps these two. */
    Modelled modelled;
    uint64_t launches;
} EpochRecord;

/* Epoch 1 is first. */
typedef LIST(EpochRecord) Epochs;

/* Appends results.csv, which has only the columns that apply. */
void epochs_append_table(const Epochs *epochs, const MlpTask *task, Text *text);

#define CHECKPOINT_FILE "offload-run.checkpoint"

/* All that the rest of a run depends on, in one file that is replaced whole. */
typedef struct {
    const Fingerprint *fingerprint;
    uint64_t parameter_count;
    int moment_count;
    TrainingState state;
    Epochs epochs;          /* that are finished */
    EpochProgress progress; /* of the next */
    KeptDevice device;      /* that trained last; its id is empty if that is unknown */
    bool rounds_first;      /* as in a Scaling */
    bool scales_targets;
} Checkpoint;

/* The fingerprint, the counts and the state's arrays come in set. Refuses a damaged file, and one
 * of another job. */
Status checkpoint_read(const char *path, Checkpoint *checkpoint);

#define MODEL_FILE "model.safetensors"

/* Holds the state on the host, and writes the files in the output folder that keep it. */
typedef struct {
    MlpTask *task;
    OutputFolder *folder;  /* or NULL */
    Checkpoint checkpoint; /* its parameters are the model's */
    bool resumed;
    size_t kept_epochs;    /* that the model's file has been trained for */
    atomic_bool abandoned; /* any thread may set it: nothing more is written */
} Checkpointer;

/* Set the first member and zero the rest. Call checkpointer_free whether or not this succeeds. */
Status checkpointer_create(Checkpointer *checkpointer);
void checkpointer_free(Checkpointer *checkpointer);

/* Readies the folder for any mlp job, once the checkpoint has its fingerprint. To `resume`, it
 * reads the checkpoint if there is one. */
Status checkpointer_begin_in_folder(Checkpointer *checkpointer, OutputFolder *folder, bool resume);
/* Writes the checkpoint and, between epochs, the model and results.csv. */
Status checkpointer_write(Checkpointer *checkpointer);

#endif
