/* A multilayer perceptron's form, and how its parameters lie on the host. */
#ifndef OFFLOAD_MLP_NETWORK_H
#define OFFLOAD_MLP_NETWORK_H

#include "cluster/team.h"
#include "runtime/executor.h"

#define NETWORK_MAX_LAYERS 256
#define NETWORK_MAX_WIDTH ((uint64_t)1 << 24)

typedef struct {
    Activation kind;
    float negative_slope; /* of leaky ReLU: any finite number. 0 for the others */
} LayerActivation;

/* What turns the last layer's values, the logits, into the network's outputs. */
typedef enum { FINAL_NONE, FINAL_SOFTMAX, FINAL_LOG_SOFTMAX, FINAL_SIGMOID } FinalFunction;

/* As job files spell them; a NULL follows the last. */
extern const char *const final_names[5];

static inline bool final_is_softmax(FinalFunction function)
{
    return function == FINAL_SOFTMAX || function == FINAL_LOG_SOFTMAX;
}

/* Layer i takes widths[i] numbers and gives widths[i + 1], through activations[i].
 *
 * Parameters are one array of floats in PyTorch's order: each layer's weights, outputs × inputs,
 * and then its biases. */
typedef struct {
    size_t layer_count; /* not 0 */
    uint64_t widths[NETWORK_MAX_LAYERS + 1];
    LayerActivation activations[NETWORK_MAX_LAYERS];
    FinalFunction final;
    LayerActivation unused; /* the name that a network with no hidden layer goes by */
} Network;

static inline uint64_t network_outputs(const Network *network)
{
    return network->widths[network->layer_count];
}

/* A new one may leave its first and last width to its training data. */
static inline bool network_has_widths(const Network *network)
{
    return network->widths[0] && network_outputs(network);
}

/* Whether its outputs are the last layer's sums. */
static inline bool network_ends_linear(const Network *network)
{
    return !network->final &&
           network->activations[network->layer_count - 1].kind == ACTIVATION_NONE;
}

/* Whether its one output is the probability of the second of two classes. */
static inline bool network_is_binary(const Network *network)
{
    return network->final == FINAL_SIGMOID && network_outputs(network) == 1;
}

/* How many classes it tells apart, as a classifier. */
static inline uint64_t network_classes(const Network *network)
{
    return network_is_binary(network) ? 2 : network_outputs(network);
}

/* Where a layer's weights start; for layer_count, how many parameters there are. */
static inline uint64_t network_offset(const Network *network, size_t layer)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < layer; i++)
        offset += (network->widths[i] + 1) * network->widths[i + 1];
    return offset;
}

static inline uint64_t network_parameter_count(const Network *network)
{
    return network_offset(network, network->layer_count);
}

/* Where and how a network runs. */
typedef struct {
    Device *device;
    Pool *pool;
    Precision precision;
    const char *block;              /* NULL for the device's choice */
    uint64_t memory, device_memory; /* budgets; the second is unused on the host's own memory */
    Team *team;                     /* that shares every batch in training, or NULL */
    Executor *executor;
} Placement;

static inline bool placement_is_on_host(const Placement *placement)
{
    return heap_is_on_host(executor_heap(placement->executor));
}

/* The most bytes that a network's arrays may take: at all, and beside what is pinned now. */
static inline uint64_t placement_budget(const Placement *placement)
{
    return placement_is_on_host(placement) ? placement->memory : placement->device_memory;
}

static inline uint64_t placement_room(const Placement *placement)
{
    return min_u64(placement_budget(placement),
                   heap_block_room(executor_heap(placement->executor)));
}

#endif
