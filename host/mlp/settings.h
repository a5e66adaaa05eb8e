/* What an mlp job asks for. Its text is borrowed from whoever read the job, except where noted. */
#ifndef OFFLOAD_MLP_SETTINGS_H
#define OFFLOAD_MLP_SETTINGS_H

#include "io/frame_reader.h"
#include "mlp/activations.h"

typedef enum { LOSS_CROSS_ENTROPY, LOSS_MSE } Loss;

/* Whether the loss takes a class for each sample. Otherwise it takes a target for each output, as
 * cross_entropy does after a sigmoid, where each output answers a question of its own. */
static inline bool loss_takes_classes(Loss loss, const Network *network)
{
    return loss == LOSS_CROSS_ENTROPY && network->final != FINAL_SIGMOID;
}

/* Whether it needs classes as the targets, and training counts the right answers. */
static inline bool loss_has_accuracy(Loss loss, const Network *network)
{
    return loss_takes_classes(loss, network) ||
           (loss == LOSS_CROSS_ENTROPY && network_is_binary(network));
}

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

/* Epochs are numbered in 32 bits of a Philox counter. */
#define MOST_EPOCHS (UINT32_MAX - 1)

/* As job files spell them; a NULL follows the last. */
extern const char *const loss_names[3], *const optimizer_names[4];

typedef struct {
    ArrayFileSpec spec; /* the settings own its path, which is NULL for no file, and its columns */
    Place place;
    const Tensor *array; /* in memory, in place of a file; its path names it. Or NULL */
} DataFile;

/* What becomes of a row with a missing value. As a setting, the first is none. */
typedef enum { MISSING_REFUSED, MISSING_DROP, MISSING_MEAN } Missing;
extern const char *const missing_names[3]; /* from the second on */

/* `train`, `test` or `predict`. */
typedef struct {
    bool given;
    Place place;
    uint64_t random_rows; /* 0 if there are files */
    DataFile x, y;
    /* x is a table that holds the targets too, in the `label` columns, and there is no y. */
    bool has_label_columns;
    Strings label; /* empty for the model's, or else the last */
    Place label_place;
    Strings categories; /* columns of x that hold them, whatever their cells look like */
    Missing missing;
} DataSettings;

/* A setting that a model may give instead. Its place is the group's if the job has none. */
typedef struct {
    bool given;
    Place place;
} Given;

typedef struct {
    Network network; /* only its widths; the first and the last are 0 for "auto" */
    ActivationList activations;
    TrainingSettings training; /* `batch` is as given */
    uint64_t epochs;
    Precision precision;
    const char *block; /* NULL for the device's choice */
    double input_scale, holdout;
    bool standardize;
    Missing missing;
    Given layers_given, activation_given, loss_given, input_scale_given, standardize_given;
    Place place, holdout_place, block_place, order_place;

    DataFile weights;
    const struct Chain *chain; /* or NULL; stands in for that file, whose path only names it */
    Strings order;             /* of its layers, by name; or empty */
    DataSettings train, test, predict;
    bool live;             /* predict is "-" */
    const FrameFeed *feed; /* in place of stdin, or NULL; whoever runs the job sets it */
    bool has_raw_frames;
    Tensor raw_frame; /* their type and layout */
} MlpSettings;

static inline bool mlp_scales_loss(const MlpSettings *settings)
{
    return settings->precision == PRECISION_FP16 || settings->training.dynamic_scale ||
           settings->training.fixed_scale != 1;
}

#endif
