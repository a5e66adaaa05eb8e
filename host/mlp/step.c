#include "mlp/step.h"

#include "core/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Bounds on the steps between two waits. */
enum { MOST_QUEUED_STEPS = 256, MOST_QUEUED_SAMPLES = 1 << 15 };

static void add_moments(Arena *arena, Trainable *trainable, int moments)
{
    const uint64_t rows = trainable->master.rows, columns = trainable->master.columns;
    trainable->gradient = arena_add(arena, rows, columns, PRECISION_FP32);
    for (int i = 0; i < moments; i++)
        trainable->moments[i] = arena_add(arena, rows, columns, PRECISION_FP32);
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

/* Weights and biases in turn, below 2 * layer_count. */
static const Trainable *trainable_at(const StepMemory *memory, size_t index)
{
    return index % 2 ? &memory->layers[index / 2].biases : &memory->layers[index / 2].weights;
}

static uint64_t tiles_of(const Tensor *tensor)
{
    return script_tiles(tensor->rows, tensor->columns);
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
    lay_out(memory, network, settings);
    const uint64_t before_samples = memory->arena.bytes;
    feed_lay_out(&memory->feed, &memory->arena, samples, network->widths[0],
                 memory->loss.targets.columns, settings->batch,
                 memory->most_queued * settings->batch);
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

/* Copies rows as 32-bit words. Returns the operand that names them. */
static Operand *add_gather(Sketch *sketch, const Tensor *from, Tensor to, uint64_t rows, bool first)
{
    const uint32_t index = sketch_operand(
        sketch, (OperandType){.role = ROLE_BROADCAST, .type = TYPE_I32, .row_index = NO_OPERAND},
        PRECISION_FP32,
        (Operand){.row_stride = sizeof(int32_t),
                  .down_stride = SCRIPT_TILE_ROWS * sizeof(int32_t)});
    Operand source = script_elements(sketch->script, from);
    source.down_stride = 0;
    const uint32_t gathered = sketch_operand(
        sketch, (OperandType){.role = ROLE_INPUT, .type = TYPE_I32, .row_index = (int32_t)index},
        PRECISION_FP32, source);
    to.precision = PRECISION_FP32;
    sketch_store(sketch, &to, ir_load(&sketch->builder, gathered, 0));
    Operand *operands =
        sketch_finish(sketch, (Launch){.rows = rows,
                                       .columns = from->columns,
                                       .follows = first ? FOLLOWS_ALL : FOLLOWS_NOTHING});
    return operands ? operands + index : NULL;
}

static const Tensor *input_of(const StepMemory *memory, size_t layer)
{
    return layer ? &memory->layers[layer - 1].dense.values : &memory->batch;
}

/* The forward product comes first, and names the block. */
static void count_product(Step *step, const StepMemory *memory, size_t index, const GemmPlan *plan)
{
    const Layer *layer = &memory->layers[index].dense;
    Arithmetic *sum = &step->arithmetic[index];
    if (!sum->useful) {
        memcpy(sum->block, plan->block, sizeof sum->block);
        sum->native = plan->native;
    }
    sum->useful += (double)step->rows * (double)layer->inputs * (double)layer->outputs;
    sum->issued += plan->multiply_adds;
}

/* The sums of the deltas' columns. No named block: it would pad this one row, and only blur the
 * comparison of blocks. */
static void add_bias_gradient(Step *step, const StepMemory *memory, const TrainedLayer *layer)
{
    const Arena *arena = &memory->arena;
    const GemmForm form = {.m = 1,
                           .n = layer->dense.outputs,
                           .k = step->rows,
                           .transpose_a = true,
                           .precision = arena->placement.precision};
    script_add_product(&step->script, &form,
                       (Gemm){.a = arena_matrix(arena, &memory->ones),
                              .b = arena_matrix(arena, &layer->dense.deltas),
                              .c = arena_matrix(arena, &layer->biases.gradient),
                              .alpha = 1},
                       NULL);
}

/* Unless the step may yet be skipped, each gradient is used as it is made, while it is in cache. */
static void add_backward(Step *step, const StepMemory *memory, Sketch *sketch, size_t index)
{
    const TrainedLayer *layer = &memory->layers[index];
    const bool updates = !memory->optimizer.scaled;
    GemmPlan plan = {0};
    if (index) {
        layer_add_backward(&step->script, &layer->dense, &layer[-1].dense, step->rows, &plan);
        count_product(step, memory, index, &plan);
    }
    layer_add_gradient(&step->script, &layer->dense, input_of(memory, index), step->rows,
                       &layer->weights.gradient, updates, &plan);
    count_product(step, memory, index, &plan);
    if (updates)
        optimizer_add_update(sketch, &memory->optimizer, &layer->weights,
                             (Launch){.follows = FOLLOWS_TILE});
    add_bias_gradient(step, memory, layer);
    if (updates)
        optimizer_add_update(sketch, &memory->optimizer, &layer->biases,
                             (Launch){.follows = FOLLOWS_TILE});
}

static void add_updates_unless_overflowed(Step *step, const StepMemory *memory, Sketch *sketch)
{
    Tensor level = tensor_rows(&memory->findings, 0, 0);
    for (size_t i = 0; i < 2 * memory->layer_count; i++) {
        const Tensor *gradient = &trainable_at(memory, i)->gradient;
        const Tensor findings = tensor_rows(&level, level.rows, tiles_of(gradient));
        optimizer_add_overflow_search(sketch, gradient, &findings, i == 0);
        level.rows += findings.rows;
    }
    while (level.rows > 1) {
        const Tensor next = tensor_rows(&level, level.rows, tiles_of(&level));
        optimizer_add_overflow_search(sketch, &level, &next, true);
        level = next;
    }
    step->skipped = optimizer_add_control(sketch, &memory->optimizer, &level);
    for (size_t i = 0; i < 2 * memory->layer_count; i++)
        optimizer_add_update(sketch, &memory->optimizer, trainable_at(memory, i),
                             (Launch){.follows = i ? FOLLOWS_NOTHING : FOLLOWS_ALL});
}

Status step_write(Step *step, StepMemory *memory, Library *library, uint64_t rows)
{
    *step = (Step){.rows = rows,
                   .script.arena = &memory->arena,
                   .arithmetic = calloc(memory->layer_count, sizeof(Arithmetic))};
    if (!step->arithmetic)
        return FAIL_NO_MEMORY();
    Sketch sketch = {.script = &step->script, .library = library};
    const OptimizerKernels *optimizer = &memory->optimizer;
    step->indices[0] = add_gather(&sketch, &memory->feed.x, memory->batch, rows, true);
    step->indices[1] = add_gather(&sketch, &memory->feed.y, memory->loss.targets, rows, false);
    if (!optimizer->scaled)
        optimizer_add_control(&sketch, optimizer, NULL);
    for (size_t i = 0; i < memory->layer_count; i++) {
        GemmPlan plan = {0};
        layer_add_forward(&step->script, &memory->layers[i].dense, input_of(memory, i), rows, false,
                          &plan);
        count_product(step, memory, i, &plan);
    }
    step->reports = loss_add(&sketch, &memory->loss, &memory->layers[memory->layer_count - 1].dense,
                             rows, script_scalar(&step->script, &optimizer->control, CONTROL_SCALE),
                             &memory->reports, &step->loss_parameter);
    for (size_t i = memory->layer_count; i--;)
        add_backward(step, memory, &sketch, i);
    if (optimizer->scaled)
        add_updates_unless_overflowed(step, memory, &sketch);
    return step->script.status;
}

void step_free(Step *step)
{
    script_clear(&step->script);
    free(step->arithmetic);
}

Status step_run(Step *step, const StepMemory *memory, uint64_t place)
{
    TRACE("step");
    const uint64_t indices = arena_matrix(&memory->arena, &memory->feed.indices).address;
    for (size_t i = 0; i < COUNT_OF(step->indices); i++)
        step->indices[i]->address = indices + place * memory->batch.rows * sizeof(int32_t);
    Operand *const reports[] = {step->reports.loss, step->reports.correct, step->skipped};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        const uint64_t row = place * memory->report_rows + i * memory->report_tiles;
        if (reports[i])
            reports[i]->address = script_scalar(&step->script, &memory->reports, row).address;
    }
    return script_run(&step->script);
}
