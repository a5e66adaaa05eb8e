/* Runs a network forwards, with its weights on the device and packed once. Between runs the heap
 * may evict them, and the next run sends them again. */
#ifndef OFFLOAD_MLP_PREDICTOR_H
#define OFFLOAD_MLP_PREDICTOR_H

#include "core/text.h"
#include "mlp/model.h"

typedef struct Predictor Predictor;

/* It takes any number of rows, and runs `usual_rows` at a time, or fewer if the budgets require,
 * to the same bits. It copies the placement, and borrows the model. */
Status predictor_create(const Placement *placement, const Model *model, uint64_t usual_rows,
                        Predictor **predictor);
/* Takes NULL. */
void predictor_destroy(Predictor *predictor);

/* What it takes of the device's memory. */
uint64_t predictor_bytes(const Predictor *predictor);
/* The share of its arithmetic that is spent on padding, for the usual rows. */
double predictor_padding(const Predictor *predictor);
/* The modelled cycles for so many rows; see device_foresee_cycles. */
double predictor_cycles(const Predictor *predictor, uint64_t rows);
void predictor_describe(const Predictor *predictor, Text *lines);
/* All of its work adds to them; the caller may zero them. */
RunCounters *predictor_counters(Predictor *predictor);

/* Sends the model's parameters now. Call it whenever they have changed. */
Status predictor_load(Predictor *predictor);
/* Both arrays are dense, and the inputs are scaled. Only the first run allocates. A row that
 * overflows in any layer gets NaN or infinity among its outputs. */
Status predictor_run(Predictor *predictor, const float *inputs, uint64_t rows, float *outputs);
/* The same without the final function. */
Status predictor_run_to_logits(Predictor *predictor, const float *inputs, uint64_t rows,
                               float *logits);

/* Readies it for matrices in the device's memory, with inputs of this dtype, and pins it so that
 * they cannot push it out. Call predictor_unpin whether or not this succeeds. */
Status predictor_pin(Predictor *predictor, DType dtype);
void predictor_unpin(Predictor *predictor);
/* The inputs are as the user gave them, on the device, or else as for predictor_run. Where `finite`
 * is not NULL, it tells whether the inputs and every layer's values have been so since the pin. */
Status predictor_run_on_device(Predictor *predictor, const Tensor *inputs, const Tensor *outputs,
                               bool *finite);

#endif
