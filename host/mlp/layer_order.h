/* The order of a file's linear layers, which safetensors does not keep. */
#ifndef OFFLOAD_MLP_LAYER_ORDER_H
#define OFFLOAD_MLP_LAYER_ORDER_H

#include "io/safetensors.h"
#include "mlp/settings.h"

typedef struct {
    const StoredTensor *weight; /* outputs × inputs */
    const StoredTensor *bias;   /* or NULL; its size is still unchecked */
    int name_length;            /* of "fc1" in the weight's name, "fc1.weight" */
} StoredLayer;

static inline uint64_t stored_inputs(const StoredLayer *layer)
{
    return layer->weight->shape.dims[1];
}

static inline uint64_t stored_outputs(const StoredLayer *layer)
{
    return layer->weight->shape.dims[0];
}

static inline bool stored_bias_fits(const StoredLayer *layer)
{
    return layer->bias && shape_size(&layer->bias->shape) == stored_outputs(layer);
}

/* Rearranges layers, which come in the natural order of their names, so that each takes the outputs
 * of the one before. That is the job's `order` or else the only one that fits; any doubt is an
 * error. There are from 1 to NETWORK_MAX_LAYERS. */
Status layers_arrange(const MlpSettings *settings, StoredLayer *layers, size_t count);

#endif
