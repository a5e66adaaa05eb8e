/* A dense layer in a schedule: its arrays, and its three products. */
#ifndef OFFLOAD_MLP_LAYER_H
#define OFFLOAD_MLP_LAYER_H

#include "mlp/network.h"
#include "runtime/record.h"

typedef struct {
    size_t number; /* from 1 */
    uint64_t inputs, outputs;
    /* The weights lie inputs × outputs, which products like best; unless that would make their rows
     * shorter than a vector. */
    bool turned;
    LayerActivation activation;
    const char *block;
    ArrayView weights; /* in the placement's precision */
    ArrayView biases;
    ArrayView values;    /* a row for each sample; float32 in the last layer */
    ArrayView arguments; /* of the activation, where its slope needs them */
    ArrayView deltas;    /* the loss's gradient by the arguments */
} Layer;

/* Adds its arrays, for up to `rows` samples; the last two only if it is `trained`. */
Layer layer_add(ScheduleBuilder *builder, const Placement *placement, const Network *network,
                size_t index, uint64_t rows, bool trained);

/* Each adds a product over the samples of `input`, or over so many. */

/* With `usual_rows`, it is prepared for those, and for weights that do not change; or else 0. */
void layer_add_forward(ScheduleBuilder *builder, const Layer *layer, ArrayView input,
                       uint64_t usual_rows);
/* From this layer's deltas to those of the one before. */
void layer_add_backward(ScheduleBuilder *builder, const Layer *layer, const Layer *before,
                        uint64_t rows);
/* `gradient` is some rows of an array like the weights, from a multiple of 32 on. `transient` is as
 * in Gemm. */
void layer_add_gradient(ScheduleBuilder *builder, const Layer *layer, ArrayView input,
                        ArrayView gradient, Follows follows, bool transient);

/* A finding is the largest exponent among some values, as float32 has it. */
#define FINDING_OVERFLOW 0x7f800000
/* Adds a step that gives a row of `findings` for each tile of `values`, which may be findings. */
void add_overflow_search(ScheduleBuilder *builder, ArrayView values, ArrayView findings,
                         Follows follows);

#endif
