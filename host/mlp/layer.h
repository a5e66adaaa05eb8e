/* A dense layer on the device, and its three products. */
#ifndef OFFLOAD_MLP_LAYER_H
#define OFFLOAD_MLP_LAYER_H

#include "mlp/script.h"

typedef struct {
    uint64_t inputs, outputs;
    /* The weights lie inputs × outputs, which products like best; unless that would make their rows
     * shorter than a vector. */
    bool turned;
    ArenaRows weights; /* in the placement's precision */
    ArenaRows biases;
    Activation activation;
    ArenaRows values;    /* a row for each sample; float32 in the last layer */
    ArenaRows arguments; /* of the activation, where its slope needs them */
    ArenaRows deltas;    /* the loss's gradient by the arguments */
} Layer;

/* Adds its tensors to the arena, for up to `rows` samples; the last two only if it is `trained`. */
Layer layer_lay_out(Arena *arena, const Network *network, size_t index, uint64_t rows,
                    bool trained);
/* Another of the weights' shape, in float32. */
ArenaRows layer_add_like_weights(Arena *arena, const Layer *layer);

/* Each adds a product over `rows` samples to the script. `plan` may be NULL. */

/* With `constant` weights, the script is good only until they change. */
void layer_add_forward(Script *script, const Layer *layer, const ArenaRows *input, uint64_t rows,
                       bool constant, GemmPlan *plan);
/* From this layer's deltas to those of the one before. */
void layer_add_backward(Script *script, const Layer *layer, const Layer *before, uint64_t rows,
                        GemmPlan *plan);
/* `gradient` holds the weights' rows from `first` on, a multiple of 32. `transient` is as in Gemm.
 */
void layer_add_gradient(Script *script, const Layer *layer, const ArenaRows *input, uint64_t rows,
                        const ArenaRows *gradient, uint64_t first, bool transient, GemmPlan *plan);

#endif
