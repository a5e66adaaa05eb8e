/* All that the rest of a training run depends on, in one file that is replaced whole. */
#ifndef OFFLOAD_MLP_CHECKPOINT_H
#define OFFLOAD_MLP_CHECKPOINT_H

#include "io/journal.h"
#include "mlp/epochs.h"
#include "mlp/meaning.h"

#define CHECKPOINT_FILE "offload-run.checkpoint"

typedef struct {
    Metadata meaning;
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
/* The meaning, the counts and the state's arrays come in set. Refuses a damaged file, and one of
 * another meaning. */
Status checkpoint_read(const char *path, Checkpoint *checkpoint);

#endif
