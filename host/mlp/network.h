/* A multilayer perceptron's form, and how its parameters lie on the host. */
#ifndef OFFLOAD_MLP_NETWORK_H
#define OFFLOAD_MLP_NETWORK_H

#include "cluster/team.h"
#include "runtime/executor.h"

#define NETWORK_MAX_LAYERS 256
#define NETWORK_MAX_WIDTH ((uint64_t)1 << 24)

/* Layer i takes widths[i] numbers and gives widths[i + 1]. The last is linear.
 *
 * Parameters are one array of floats in PyTorch's order: each layer's weights, outputs × inputs,
 * and then its biases. */
typedef struct {
    size_t layer_count; /* not 0 */
    uint64_t widths[NETWORK_MAX_LAYERS + 1];
    Activation activation;
} Network;

static inline uint64_t network_outputs(const Network *network)
{
    return network->widths[network->layer_count];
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
