/* How a network is trained: its loss, its optimizer, its batches. */
#ifndef OFFLOAD_MLP_TRAINING_SETTINGS_H
#define OFFLOAD_MLP_TRAINING_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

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

#endif
