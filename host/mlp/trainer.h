/* Trains a network on any device, with its weights, gradients and optimizer state kept there. */
#ifndef OFFLOAD_MLP_TRAINER_H
#define OFFLOAD_MLP_TRAINER_H

#include "core/poll.h"
#include "mlp/network.h"
#include "mlp/samples.h"

typedef enum { LOSS_CROSS_ENTROPY, LOSS_MSE } Loss;
typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAM, OPTIMIZER_ADAMW } OptimizerKind;

/* As in PyTorch: weight decay is decoupled in AdamW, and added to the gradient in the others. */
typedef struct {
    OptimizerKind kind;
    double rate, weight_decay;
    double momentum;              /* SGD */
    double beta1, beta2, epsilon; /* Adam and AdamW */
} Optimizer;

/* How many numbers it keeps for each parameter: 0, 1 or 2. */
static inline int optimizer_moments(const Optimizer *optimizer)
{
    return optimizer->kind == OPTIMIZER_SGD ? optimizer->momentum != 0 : 2;
}

/* A dynamic scale halves when a step overflows, and doubles after so many that do not. */
#define LOSS_SCALE_START 65536.0
#define LOSS_SCALE_FLOOR 1.0
#define LOSS_SCALE_CEILING 16777216.0
#define LOSS_SCALE_GROWTH_STEPS 2000

typedef struct {
    Loss loss;
    Optimizer optimizer;
    uint64_t batch; /* of the whole team; at most the number of samples */
    bool shuffle;
    uint64_t seed;
    /* The loss is multiplied by a scale, and steps whose gradients overflow are skipped. This is so
     * in fp16, and wherever the scale is dynamic or not 1. */
    bool dynamic_scale;
    double fixed_scale;
} TrainingSettings;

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

/* What the arithmetic of one layer, or of all, is spent on in an epoch. */
typedef struct {
    char block[BLOCK_NAME_SIZE]; /* that does the most */
    double useful, issued;       /* multiply-adds, without and with padding */
    bool native;
} Arithmetic;

typedef struct Trainer Trainer;

/* Refuses what the device or the budgets cannot hold, and compiles the kernels. It copies the
 * network, the settings and the placement, and borrows the samples, which it does not read yet. */
Status trainer_create(const Placement *placement, const Network *network,
                      const TrainingSettings *settings, const Samples *samples, Trainer **trainer);
/* Takes NULL. */
void trainer_destroy(Trainer *trainer);

/* Copy the state to the device, and back into the caller's arrays. Load before the first epoch. */
Status trainer_load(Trainer *trainer, const TrainingState *state);
Status trainer_save(Trainer *trainer, TrainingState *state);

/* Runs the rest of an epoch, numbered from 1. `poll` is called some tens of times a second, with
 * `progress` up to date. If it fails, that status is returned, and the state can be saved and
 * continued with the same bits. A loss that is not finite, or steps that overflow at any scale,
 * give STATUS_FAILED and the likely cause; the state is then worthless.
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
    uint64_t arena_bytes;   /* in the device's memory, which for the cpu is the host's */
    uint64_t staging_bytes; /* in the host's */
    bool holds_samples;     /* they go to the device only once */
} TrainerNeeds;

TrainerNeeds trainer_needs(const Trainer *trainer);

/* `layer` is layer_count for the whole network. */
Arithmetic trainer_arithmetic(const Trainer *trainer, size_t layer);

#endif
