/* A value that overflows fp16 usually reaches the outputs, but the next layer's activation can make
 * an infinite sum finite. The layers whose overflows could be hidden so are watched. */
#ifndef OFFLOAD_MLP_WATCHED_LAYERS_H
#define OFFLOAD_MLP_WATCHED_LAYERS_H

#include "mlp/layer.h"

/* No value that a layer gives exceeds its largest input times `gain`, plus `offset`. */
typedef struct {
    float gain, offset;
} Bound;

typedef struct {
    size_t count; /* from the first layer */
    Bound bounds[NETWORK_MAX_LAYERS];
} WatchedLayers;

size_t count_watched_layers(const Network *network, Precision precision);
/* `parameters` start at the layer's own. */
Bound layer_bound(const Layer *layer, const float *parameters);
/* After a run on these inputs, a row that overflowed in a watched layer gets NaN as its first
 * output. Only layers whose bound allows an overflow are fetched and searched. */
Status reveal_overflows(const WatchedLayers *watched, RecordedSchedule *recorded,
                        const Layer *layers, const Tensor *inputs, Tensor *outputs);

#endif
