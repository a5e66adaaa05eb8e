/* All that the rest of a training run depends on, in one file that is replaced whole. */
#ifndef OFFLOAD_MLP_CHECKPOINT_H
#define OFFLOAD_MLP_CHECKPOINT_H

#include "io/journal.h"
#include "mlp/epochs.h"
#include "mlp/task.h"
#include "mlp/trainer.h"
#include "session/resume.h"

#define CHECKPOINT_FILE "offload-run.checkpoint"

typedef struct {
    const Fingerprint *fingerprint;
    uint64_t parameter_count;
    int moment_count;
    TrainingState state;
    Epochs epochs;          /* that are finished */
    EpochProgress progress; /* of the next */
    KeptDevice device;      /* that trained last; its id is empty if that is unknown */
    bool rounds_first;      /* as in a Scaling */
} Checkpoint;

/* Fills an empty file. */
Status checkpoint_write(const Checkpoint *checkpoint, const PendingFile *file);
/* The fingerprint, the counts and the state's arrays come in set. Refuses a damaged file, and one
 * of another job. */
Status checkpoint_read(const char *path, Checkpoint *checkpoint);

#endif
