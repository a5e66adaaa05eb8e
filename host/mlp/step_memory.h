/* What training steps work on, laid out in one arena. */
#ifndef OFFLOAD_MLP_STEP_MEMORY_H
#define OFFLOAD_MLP_STEP_MEMORY_H

#include "mlp/feed.h"
#include "mlp/loss.h"
#include "mlp/optimizer.h"
#include "mlp/slice.h"

typedef struct {
    Layer dense;
    Trainable weights, biases;
} TrainedLayer;

/* The columns of the tally. */
enum { TALLY_LOSS, TALLY_CORRECT, TALLY_COUNT };

typedef struct {
    Arena arena;
    size_t layer_count;
    TrainedLayer *layers;
    ArenaRows batch, ones;
    LossTensors loss;
    OptimizerKernels optimizer;
    ArenaRows findings; /* of the search for overflows, level after level */
    /* For each step that is queued, `report_rows` rows: the tiles' losses, as many counts of right
     * answers, and whether it was skipped. */
    ArenaRows reports;
    uint64_t report_tiles, report_rows, most_queued;
    /* A team sums one stretch of the arena: the gradients in the order in which they are made, and
     * then the tally. Unless the device borrows the host's memory, the host needs a mirror of it.
     */
    uint64_t summed_from, mirror_bytes;
    ArenaRows tally;
    Feed feed;
    /* How many steps have their samples gathered, and are counted, at once. Each then has a slot:
     * the `slotted` tensors are the first's, and the others' follow each of them. */
    uint64_t span;
    ArenaRows slotted[4];
} StepMemory;

/* Lays it out, allocates it and writes what is constant. It must not move afterwards. Free it even
 * if this fails. */
Status step_memory_create(StepMemory *memory, const Placement *placement, const Network *network,
                          const TrainingSettings *settings, const Samples *samples);
void step_memory_free(StepMemory *memory);

/* Weights and biases in turn, below 2 * layer_count. */
const Trainable *trainable_at(const StepMemory *memory, size_t index);

static inline uint64_t tiles_of(const ArenaRows *tensor)
{
    return script_tiles(tensor->rows, tensor->columns);
}

#endif
