#include "mlp/step_memory.h"

#include <inttypes.h>
#include <stdlib.h>

/* Bounds on the steps between two waits. */
enum { MOST_QUEUED_STEPS = 256, MOST_QUEUED_SAMPLES = 1 << 15 };
/* Batches that are gathered ahead should still be in a GPU's cache when their step comes. */
#define SPAN_BYTES (16 * MIB)

static ArenaRows add_like_master(Arena *arena, const Trainable *trainable)
{
    return arena_add(arena, trainable->master.rows, trainable->master.columns, PRECISION_FP32);
}

static void add_moments(Arena *arena, Trainable *trainable, int moments)
{
    if (!arena->placement.team)
        trainable->gradient = add_like_master(arena, trainable);
    for (int i = 0; i < moments; i++)
        trainable->moments[i] = add_like_master(arena, trainable);
}

static void lay_out_summed_stretch(StepMemory *memory)
{
    Arena *arena = &memory->arena;
    memory->summed_from = arena->bytes;
    for (size_t i = memory->layer_count; i--;) {
        TrainedLayer *layer = &memory->layers[i];
        layer->biases.gradient = add_like_master(arena, &layer->biases);
        layer->weights.gradient = add_like_master(arena, &layer->weights);
    }
    memory->tally = arena_add(arena, 1, TALLY_COUNT, PRECISION_FP32);
    if (!arena->placement.device->borrows_host_memory)
        memory->mirror_bytes = arena->bytes - memory->summed_from;
}

static Status charge_for_mirror(StepMemory *memory)
{
    uint64_t *budget = &memory->arena.placement.memory;
    if (memory->mirror_bytes > *budget)
        return FAIL(STATUS_INVALID,
                    "out of memory: the host's copy of the gradients takes %" PRIu64
                    " bytes, and %" PRIu64 " are left; use smaller layers, or raise --memory",
                    memory->mirror_bytes, *budget);
    *budget -= memory->mirror_bytes;
    return STATUS_OK;
}

static TrainedLayer lay_out_layer(Arena *arena, const Network *network, size_t index,
                                  const TrainingSettings *settings)
{
    TrainedLayer layer = {.dense = layer_lay_out(arena, network, index, settings->batch, true)};
    layer.biases.master = layer.dense.biases;
    layer.weights.master = layer.dense.weights;
    if (arena->placement.precision != PRECISION_FP32) {
        layer.weights.narrow = layer.dense.weights;
        layer.weights.master = layer_add_like_weights(arena, &layer.dense);
    }
    add_moments(arena, &layer.weights, optimizer_moments(&settings->optimizer));
    add_moments(arena, &layer.biases, optimizer_moments(&settings->optimizer));
    return layer;
}

const Trainable *trainable_at(const StepMemory *memory, size_t index)
{
    return index % 2 ? &memory->layers[index / 2].biases : &memory->layers[index / 2].weights;
}

static void lay_out(StepMemory *memory, const Network *network, const TrainingSettings *settings)
{
    Arena *arena = &memory->arena;
    const uint64_t batch = settings->batch;
    memory->batch = arena_add(arena, batch, network->widths[0], arena->placement.precision);
    memory->ones = arena_add(arena, batch, 1, arena->placement.precision);
    for (size_t i = 0; i < network->layer_count; i++)
        memory->layers[i] = lay_out_layer(arena, network, i, settings);
    const Layer *last = &memory->layers[network->layer_count - 1].dense;
    memory->loss = loss_lay_out(arena, settings->loss, last);
    memory->optimizer = optimizer_lay_out(arena, settings);
    if (arena->placement.team)
        lay_out_summed_stretch(memory);

    uint64_t gradient_tiles = 0;
    for (size_t i = 0; i < 2 * memory->layer_count; i++)
        gradient_tiles += tiles_of(&trainable_at(memory, i)->gradient);
    memory->findings = arena_add(arena, 2 * gradient_tiles, 1, PRECISION_FP32);
    memory->report_tiles = tiles_of(&last->values);
    memory->report_rows = 2 * memory->report_tiles + 1;
    memory->most_queued = min_u64(divide_up(MOST_QUEUED_SAMPLES, batch), MOST_QUEUED_STEPS);
    memory->reports =
        arena_add(arena, memory->most_queued * memory->report_rows, 1, PRECISION_FP32);
}

static ArenaRows add_slots(Arena *arena, const ArenaRows *like, uint64_t slots)
{
    ArenaRows first = arena_add(arena, slots * like->rows, like->columns, like->precision);
    first.rows = like->rows;
    return first;
}

/* Takes only room that is left over, since it changes nothing but the number of launches. */
static void lay_out_slots(StepMemory *memory, uint64_t samples)
{
    enum { SCHEDULE_BYTES = 3 * DEVICE_ALIGNMENT };
    Arena *arena = &memory->arena;
    ArenaRows *const batch = &memory->batch, *const targets = &memory->loss.targets;
    const uint64_t limit = arena_limit(arena);
    const uint64_t room = min_u64(limit - min_u64(limit, arena->bytes), SPAN_BYTES);
    const uint64_t fitting =
        room / batch->rows / (batch->row_stride + targets->row_stride + SCHEDULE_BYTES);
    const uint64_t span = min_u64(min_u64(fitting, samples / batch->rows),
                                  min_u64(memory->most_queued, SCRIPT_TILE_ROWS));
    memory->span = 1;
    if (span < 2 || arena->placement.team || !arena->placement.device->batches_launches)
        return;
    memory->span = span;
    memory->slotted[0] = *batch = add_slots(arena, batch, span);
    memory->slotted[1] = *targets = add_slots(arena, targets, span);
    if (memory->optimizer.scaled)
        return;
    optimizer_lay_out_schedule(arena, &memory->optimizer, span);
    memory->slotted[2] = memory->optimizer.step_size;
    memory->slotted[3] = memory->optimizer.correction;
}

static Status fill_ones(StepMemory *memory)
{
    float *ones = malloc(memory->ones.rows * sizeof *ones);
    if (!ones)
        return FAIL_NO_MEMORY();
    for (uint64_t i = 0; i < memory->ones.rows; i++)
        ones[i] = 1;
    const Status status = arena_send(&memory->arena, &memory->ones, ones, false);
    free(ones);
    return status;
}

Status step_memory_create(StepMemory *memory, const Placement *placement, const Network *network,
                          const TrainingSettings *settings, const Samples *samples)
{
    *memory = (StepMemory){.arena.placement = *placement,
                           .layer_count = network->layer_count,
                           .layers = calloc(network->layer_count, sizeof(TrainedLayer))};
    if (!memory->layers)
        return FAIL_NO_MEMORY();
    if (settings->loss == LOSS_CROSS_ENTROPY && network_outputs(network) > LOSS_MAX_CLASSES)
        return FAIL(STATUS_INVALID, "cross_entropy trains up to %" PRIu64 " classes, not %" PRIu64,
                    LOSS_MAX_CLASSES, network_outputs(network));
    if (settings->batch > INT32_MAX / 2)
        return FAIL(STATUS_INVALID, "a batch can have up to %d samples", INT32_MAX / 2);
    TrainingSettings own = *settings;
    own.batch = max_u64(slice_of(placement->team, settings->batch).count, 1);
    lay_out(memory, network, &own);
    TRY(charge_for_mirror(memory));
    const uint64_t before_samples = memory->arena.bytes;
    feed_lay_out(&memory->feed, &memory->arena, samples, network->widths[0],
                 memory->loss.targets.columns, own.batch, memory->most_queued * own.batch);
    lay_out_slots(memory, samples->count);
    TRY(arena_allocate(&memory->arena, "the weights, gradients, optimizer state and batches",
                       before_samples));
    TRY(feed_allocate(&memory->feed));
    TRY(fill_ones(memory));
    return loss_fill(&memory->arena, &memory->loss);
}

void step_memory_free(StepMemory *memory)
{
    arena_release(&memory->arena);
    feed_free(&memory->feed);
    free(memory->layers);
}
