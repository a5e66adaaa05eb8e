/* A training run's state on the host, and the files in the output folder that keep it. */
#ifndef OFFLOAD_MLP_CHECKPOINTER_H
#define OFFLOAD_MLP_CHECKPOINTER_H

#include "io/output_folder.h"
#include "mlp/checkpoint.h"

#include <stdatomic.h>

#define MODEL_FILE "model.safetensors"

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
