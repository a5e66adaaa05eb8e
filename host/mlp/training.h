/* The epochs of a job: training, testing, and keeping each one. */
#ifndef OFFLOAD_MLP_TRAINING_H
#define OFFLOAD_MLP_TRAINING_H

#include "mlp/checkpoint.h"
#include "mlp/inference.h"
#include "offload.h"

typedef struct {
    /* Called once the epoch is kept. */
    Status (*epoch)(void *context, size_t number);
    void *context;
} EpochObserver;

/* Of the whole team, or of a run on its own. */
typedef struct {
    int cores;     /* 0 unless every device is a cpu */
    bool emulated; /* any device is */
    bool unlike;   /* the devices differ in model, driver or instructions */
} TeamTraits;

typedef struct {
    Checkpointer *checkpointer;
    uint64_t batch;
    Trainer *trainer;
    Inference tester;
    TeamTraits traits;
    double ghz;
} Training;

/* Set the first member and zero the rest. Refuses what the device or the budgets cannot hold. Call
 * training_close whether or not this succeeds. */
Status training_open(Training *training);
void training_close(Training *training);

/* Runs the epochs that the checkpointer does not have. If the task's poll stops it, the work so far
 * is kept. */
Status training_run(Training *training, EpochObserver observer);
/* What the other members of the placement's team do meanwhile: their slices, and nothing else. */
Status training_follow(Training *training);
/* From 0 to 1. */
double training_share_done(const Training *training);

/* A finished epoch, numbered from 1, as events have it. */
offload_epoch public_epoch(const Checkpointer *checkpointer, size_t number, bool resumed);

/* Times the products that a training step of `batch` samples does for a layer, with its number of
 * outputs as it is and, unless it is the last, changed. It takes some tens of milliseconds on a
 * fast device. It sets the report's `gflops`, NaN if the budgets have no room for this, and the
 * nearest smaller and larger widths that are clearly faster, if any are. */
Status widths_measure(const Placement *placement, const Network *network, size_t layer,
                      uint64_t batch, Poll poll, offload_layer *report);

#endif
