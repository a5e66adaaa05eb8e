/* Trains a network on any device, with its weights, gradients and optimizer state kept there. */
#ifndef OFFLOAD_MLP_TRAINER_H
#define OFFLOAD_MLP_TRAINER_H

#include "core/text.h"
#include "mlp/dataset.h"
#include "mlp/network.h"

/* How far an epoch has come. Zero at its start. */
typedef struct {
    uint64_t steps, skipped_steps;
    /* Over the samples of the steps whose loss was finite. */
    uint64_t samples, correct;
    double loss_sum;
    double seconds;
} EpochProgress;

/* With the epoch and its progress, all that the rest of a run depends on. */
typedef struct {
    float *parameters;
    float *moments[2]; /* like `parameters`, as many as optimizer_moments; zero at the start */
    uint64_t updates;  /* steps taken and not skipped */
    double loss_scale; /* 0 at the start */
    uint64_t steps_at_scale;
} TrainingState;

typedef struct Trainer Trainer;

/* Refuses what the device or the budgets cannot hold, and compiles the kernels. It copies the
 * network, the settings and the placement, and borrows the samples, which it does not read yet. */
Status trainer_create(const Placement *placement, const Network *network,
                      const TrainingSettings *settings, const Subset *samples, Trainer **trainer);
/* Takes NULL. */
void trainer_destroy(Trainer *trainer);

/* Copy the state to the device, and back into the caller's arrays. Load before the first epoch. */
Status trainer_load(Trainer *trainer, const TrainingState *state);
Status trainer_save(Trainer *trainer, TrainingState *state);

/* Runs the rest of an epoch, numbered from 1. `poll` is called some tens of times a second, with
 * `progress` up to date. If it fails, that status is returned, and the state can be saved and
 * continued with the same bits; but a simulator gives up steps that take too long, and `progress`
 * then goes back to where the call found it, and saving changes nothing. A loss that is not finite,
 * or steps that overflow at any scale, give STATUS_FAILED and the likely cause; the state is then
 * worthless.
 *
 * In a team, every member runs it with the same state, and only the leader finds such faults. */
Status trainer_run_epoch(Trainer *trainer, uint32_t epoch, EpochProgress *progress, Poll poll);

/* For every member of a team whose devices may round differently: from now on, each step starts
 * from the leader's weights. */
void trainer_take_leaders_weights(Trainer *trainer);

/* Makes the next epoch send its samples again, even if the device has kept them. */
void trainer_forget_samples(Trainer *trainer);
/* All of its work adds to them; the caller may zero them. */
RunCounters *trainer_counters(Trainer *trainer);

typedef struct {
    uint64_t block_bytes;   /* in the device's memory, which for the cpu is the host's */
    uint64_t staging_bytes; /* in the host's */
    bool holds_samples;     /* they go to the device only once */
} TrainerNeeds;

TrainerNeeds trainer_needs(const Trainer *trainer);

/* The modelled cycles of an epoch; see device_foresee_cycles. */
double trainer_cycles(const Trainer *trainer);

/* Prints the schedule of a step on a whole batch. */
void trainer_describe(const Trainer *trainer, Text *lines);

/* What the arithmetic of one layer, or of all, is spent on in an epoch. */
typedef struct {
    char block[BLOCK_NAME_SIZE]; /* that does the most */
    double useful, issued;       /* multiply-adds, without and with padding */
    bool native;
} Arithmetic;

/* `layer` is layer_count for the whole network. */
Arithmetic trainer_arithmetic(const Trainer *trainer, size_t layer);

#endif
