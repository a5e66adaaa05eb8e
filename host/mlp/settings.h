/* What an mlp job asks for. Its text is borrowed from whoever read the job, except where noted. */
#ifndef OFFLOAD_MLP_SETTINGS_H
#define OFFLOAD_MLP_SETTINGS_H

#include "io/frame_reader.h"
#include "mlp/trainer.h"

/* Epochs are numbered in 32 bits of a Philox counter. */
#define MOST_EPOCHS (UINT32_MAX - 1)

/* As job files spell them; a NULL follows the last. */
extern const char *const loss_names[3], *const optimizer_names[4];

typedef struct {
    ArrayFileSpec spec; /* the settings own its path, which is NULL for no file, and its columns */
    Place place;
    const Tensor *array; /* in memory, in place of a file; its path names it. Or NULL */
} DataFile;

/* `train`, `test` or `predict`. */
typedef struct {
    bool given;
    Place place;
    uint64_t random_rows; /* 0 if there are files */
    DataFile x, y;
    /* x is a table that holds the targets too, in the `label` columns, and there is no y. */
    bool has_label_columns;
    LIST(const char *) label; /* empty for the model's, or else the last */
    Place label_place;
} DataSettings;

/* A setting that a model may give instead. Its place is the group's if the job has none. */
typedef struct {
    bool given;
    Place place;
} Given;

typedef struct {
    Network network;
    TrainingSettings training; /* `batch` is as given */
    uint64_t epochs;
    Precision precision;
    const char *block; /* NULL for the device's choice */
    double input_scale, holdout;
    bool standardize;
    Given layers_given, activation_given, loss_given, input_scale_given, standardize_given;
    Place place, holdout_place, block_place, order_place;

    DataFile weights;
    LIST(const char *) order; /* of its layers, by name; or empty */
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
