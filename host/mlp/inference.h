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

/* Closed when zeroed. */
typedef struct {
    const Model *model;
    Precision precision;
    Device *device;
    Predictor *predictor;
    uint64_t rows; /* that the arrays hold */
    float *inputs, *outputs, *targets;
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

/* Outputs that overflow spoil the loss or, if they `must_be_finite`, are a failure. The accuracy is
 * NaN where there are no classes. */
Status inference_score(Inference *inference, const Subset *data, bool must_be_finite, Poll poll,
                       offload_test *score);
/* Writes the outputs and, for a classifier, the labels. */
Status inference_write(Inference *inference, const Subset *data, OutputFolder *folder, Poll poll);

/* The lines of a classifier's predictions.csv. */
void append_label_heading(const Model *model, Text *lines);
void append_label_row(const Model *model, uint64_t row, const float *outputs, Text *lines);

/* That of the first of the largest outputs; of two, the second if one sigmoid is above a half. */
uint64_t best_class(const Network *network, const float *outputs);
/* Its name, or else its number, which is kept in `room`. */
const char *class_label(const Model *model, uint64_t label, NumberText *room);

#endif
