/* A model applied to data, a piece at a time: scores on test data, and predictions in files. */
#ifndef OFFLOAD_MLP_INFERENCE_H
#define OFFLOAD_MLP_INFERENCE_H

#include "io/number_text.h"
#include "io/output_folder.h"
#include "mlp/dataset.h"
#include "mlp/predictor.h"
#include "offload.h"

#define PREDICTIONS_ARRAY "predictions.npy"
#define PREDICTIONS_TABLE "predictions.csv"

enum { INFERENCE_MOST_ROWS = 512 };

/* Closed when zeroed. */
typedef struct {
    const Model *model;
    Precision precision;
    Device *device;
    Predictor *predictor;
    uint64_t rows; /* that the arrays hold */
    float *inputs, *outputs, *targets;
    /* The rows of `inputs` that had missing values, and are to get NaN as their outputs. */
    uint16_t dropped[INFERENCE_MOST_ROWS];
    size_t dropped_count;
} Inference;

/* For about `usual_rows` at a time. Call inference_close whether or not this succeeds. */
Status inference_open(Inference *inference, const Placement *placement, const Model *model,
                      uint64_t usual_rows);
void inference_close(Inference *inference);
/* Scales and checks the rows, and gives their outputs, without allocating. `name` is for errors. */
Status inference_run(Inference *inference, const Rows *rows, const char *name, Poll poll,
                     float *outputs);
/* The same for two dense matrices, of which either may be a kept array. That stays on the device if
 * there is room, and the device can scale it. After a failure, `outputs` may hold anything. */
Status inference_run_kept(Inference *inference, const Tensor *x, const Tensor *outputs, Poll poll);

typedef struct {
    offload_test test;
    offload_regression regression; /* NaN unless the loss is mse and the targets are numbers */
} Score;

/* Outputs that overflow spoil the loss or, if they `must_be_finite`, are a failure. The accuracy is
 * NaN where there are no classes. */
Status inference_score(Inference *inference, const Subset *data, bool must_be_finite, Poll poll,
                       Score *score);
/* Writes the outputs and, for a classifier, the labels. */
Status inference_write(Inference *inference, const Subset *data, OutputFolder *folder, Poll poll);

/* The lines of a classifier's predictions.csv. */
void append_label_heading(const Model *model, Text *lines);
void append_label_row(const Model *model, uint64_t row, const float *outputs, Text *lines);

/* That of the first of the largest outputs; of two, the second if one sigmoid is above a half. */
uint64_t best_class(const Network *network, const float *outputs);
/* The name of its best class, or else the number, which is kept in `room`. It is empty for a row
 * that was dropped. */
const char *class_label(const Model *model, const float *outputs, NumberText *room);

#endif
