#include "mlp/step.h"

#include <stdlib.h>
#include <string.h>

/* A sum of less would be mostly latency, so smaller gradients travel with the next. */
#define BUCKET_BYTES (128 * KIB)
/* A large gradient is made and sent in pieces. Each reads the deltas again, so they are few, and
 * their rows fill whole blocks on every device. */
#define PIECE_BYTES (2 * MIB)
enum { MOST_PIECES = 8, PIECE_ROW_STEP = 384 };

/* Copies rows as 32-bit words. Returns the operand that names them. */
static Operand *add_gather(ProgramWriter *writer, const ArenaRows *from, ArenaRows to,
                           uint64_t rows, bool first)
{
    const uint32_t index = writer_operand(
        writer, (OperandType){.role = ROLE_BROADCAST, .type = TYPE_I32, .row_index = NO_OPERAND},
        PRECISION_FP32,
        (Operand){.row_stride = sizeof(int32_t),
                  .down_stride = SCRIPT_TILE_ROWS * sizeof(int32_t)});
    Operand source = script_elements(writer->script, from);
    source.down_stride = 0;
    const uint32_t gathered = writer_operand(
        writer, (OperandType){.role = ROLE_INPUT, .type = TYPE_I32, .row_index = (int32_t)index},
        PRECISION_FP32, source);
    to.precision = PRECISION_FP32;
    writer_store(writer, &to, ir_load(&writer->builder, gathered, 0));
    Operand *operands =
        writer_finish(writer, (Launch){.rows = rows,
                                       .columns = from->columns,
                                       .follows = first ? FOLLOWS_ALL : FOLLOWS_NOTHING});
    return operands ? operands + index : NULL;
}

static const ArenaRows *input_of(const StepMemory *memory, size_t layer)
{
    return layer ? &memory->layers[layer - 1].dense.values : &memory->batch;
}

/* The forward product comes first, and names the block. A member counts for its whole team, as if
 * the others padded as much. */
static void count_product(Step *step, const StepMemory *memory, size_t index, const GemmPlan *plan)
{
    const Layer *layer = &memory->layers[index].dense;
    Arithmetic *sum = &step->arithmetic[index];
    if (!sum->useful) {
        memcpy(sum->block, plan->block, sizeof sum->block);
        sum->native = plan->native;
    }
    sum->useful += (double)step->batch * (double)layer->inputs * (double)layer->outputs;
    sum->issued += plan->multiply_adds * ((double)step->batch / (double)step->rows);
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

static void add_deltas_before(Step *step, const StepMemory *memory, size_t index)
{
    if (!index || !step->rows)
        return;
    const TrainedLayer *layer = &memory->layers[index];
    GemmPlan plan = {0};
    layer_add_backward(&step->script, &layer->dense, &layer[-1].dense, step->rows, &plan);
    count_product(step, memory, index, &plan);
}

/* Unless the step may yet be skipped, each gradient is used as it is made, while it is in cache. */
static void add_backward(Step *step, const StepMemory *memory, ProgramWriter *writer, size_t index)
{
    const TrainedLayer *layer = &memory->layers[index];
    const bool updates = !memory->optimizer.scaled;
    GemmPlan plan = {0};
    add_deltas_before(step, memory, index);
    layer_add_gradient(&step->script, &layer->dense, input_of(memory, index), step->rows,
                       &layer->weights.gradient, 0, updates, &plan);
    count_product(step, memory, index, &plan);
    if (updates)
        optimizer_add_update(writer, &memory->optimizer, &layer->weights,
                             (Launch){.follows = FOLLOWS_TILE});
    add_bias_gradient(step, memory, layer);
    if (updates)
        optimizer_add_update(writer, &memory->optimizer, &layer->biases,
                             (Launch){.follows = FOLLOWS_TILE});
}

/* All the deltas come first, so that no gradient has to wait for another. */
static void add_batched_backward(Step *step, const StepMemory *memory)
{
    for (size_t i = memory->layer_count; i--;)
        add_deltas_before(step, memory, i);
    const size_t first = step->script.launches.count;
    for (size_t i = 0; i < memory->layer_count; i++) {
        const TrainedLayer *layer = &memory->layers[i];
        GemmPlan plan = {0};
        layer_add_gradient(&step->script, &layer->dense, input_of(memory, i), step->rows,
                           &layer->weights.gradient, 0, false, &plan);
        count_product(step, memory, i, &plan);
        add_bias_gradient(step, memory, layer);
    }
    for (size_t i = first + 1; i < step->script.launches.count; i++)
        step->script.launches.items[i].follows = FOLLOWS_NOTHING;
}

static void end_bucket(Step *step, uint64_t end)
{
    const Bucket bucket = {step->script.launches.count, end};
    if (!LIST_PUSH(step->buckets, bucket))
        step->script.status = FAIL_NO_MEMORY();
}

static void end_bucket_if_full(Step *step, const StepMemory *memory, uint64_t end)
{
    const size_t count = step->buckets.count;
    const uint64_t start = count ? step->buckets.items[count - 1].end : memory->summed_from;
    if (end - start >= BUCKET_BYTES && end < memory->tally.offset)
        end_bucket(step, end);
}

/* The gradients come first, so that they travel while the deltas of the layer before are made. */
static void add_shared_backward(Step *step, const StepMemory *memory, size_t index)
{
    const TrainedLayer *layer = &memory->layers[index];
    const ArenaRows *gradient = &layer->weights.gradient;
    const uint64_t piece_rows = round_up(max_u64(divide_up(PIECE_BYTES, gradient->row_stride),
                                                 divide_up(gradient->rows, MOST_PIECES)),
                                         PIECE_ROW_STEP);
    GemmPlan all = {0};
    if (step->rows)
        add_bias_gradient(step, memory, layer);
    for (uint64_t first = 0; first < gradient->rows; first += piece_rows) {
        const ArenaRows piece =
            arena_rows(gradient, first, min_u64(piece_rows, gradient->rows - first));
        GemmPlan plan = {0};
        if (step->rows)
            layer_add_gradient(&step->script, &layer->dense, input_of(memory, index), step->rows,
                               &piece, first, false, &plan);
        all.multiply_adds += plan.multiply_adds;
        end_bucket_if_full(step, memory, piece.offset + piece.rows * piece.row_stride);
    }
    if (step->rows)
        count_product(step, memory, index, &all);
    add_deltas_before(step, memory, index);
}

static void add_updates(const StepMemory *memory, ProgramWriter *writer)
{
    for (size_t i = 0; i < 2 * memory->layer_count; i++)
        optimizer_add_update(writer, &memory->optimizer, trainable_at(memory, i),
                             (Launch){.follows = i ? FOLLOWS_NOTHING : FOLLOWS_ALL});
}

/* An overflow in any member's slice reaches the sums, so all skip the same steps. */
static void add_updates_unless_overflowed(Step *step, const StepMemory *memory,
                                          ProgramWriter *writer)
{
    ArenaRows level = arena_rows(&memory->findings, 0, 0);
    for (size_t i = 0; i < 2 * memory->layer_count; i++) {
        const ArenaRows *gradient = &trainable_at(memory, i)->gradient;
        const ArenaRows findings = arena_rows(&level, level.rows, tiles_of(gradient));
        optimizer_add_overflow_search(writer, gradient, &findings, i == 0);
        level.rows += findings.rows;
    }
    while (level.rows > 1) {
        const ArenaRows next = arena_rows(&level, level.rows, tiles_of(&level));
        optimizer_add_overflow_search(writer, &level, &next, true);
        level = next;
    }
    step->skipped = optimizer_add_control(writer, &memory->optimizer, &level);
    add_updates(memory, writer);
}

static void add_forward(Step *step, const StepMemory *memory, ProgramWriter *writer)
{
    for (size_t i = 0; i < memory->layer_count; i++) {
        GemmPlan plan = {0};
        layer_add_forward(&step->script, &memory->layers[i].dense, input_of(memory, i), step->rows,
                          false, &plan);
        count_product(step, memory, i, &plan);
    }
    step->reports = loss_add(
        writer, &memory->loss, &memory->layers[memory->layer_count - 1].dense, step->rows,
        step->batch, script_scalar(&step->script, &memory->optimizer.control, CONTROL_SCALE),
        &memory->reports, &step->loss_parameter);
}

static void add_opening(Step *step, const StepMemory *memory, ProgramWriter *writer)
{
    const OptimizerKernels *optimizer = &memory->optimizer;
    const uint64_t rows = step->span * step->rows;
    if (rows) {
        step->indices[0] = add_gather(writer, &memory->feed.x, memory->batch, rows, true);
        step->indices[1] = add_gather(writer, &memory->feed.y, memory->loss.targets, rows, false);
    }
    if (optimizer->counts.rows)
        optimizer_add_schedule(writer, optimizer, step->span);
    else if (!optimizer->scaled)
        optimizer_add_control(writer, optimizer, NULL);
    step->opening = step->script.launches.count;
}

Status step_write(Step *step, StepMemory *memory, Library *library, uint64_t batch)
{
    const Team *team = memory->arena.placement.team;
    const uint64_t rows = slice_of(team, batch).count;
    *step = (Step){.batch = batch,
                   .rows = rows,
                   .script.arena = &memory->arena,
                   .span = rows == memory->batch.rows ? memory->span : 1,
                   .arithmetic = calloc(memory->layer_count, sizeof(Arithmetic))};
    if (!step->arithmetic)
        return FAIL_NO_MEMORY();
    ProgramWriter writer = {.script = &step->script, .library = library};
    const bool batched = !team && memory->arena.placement.device->batches_launches;
    add_opening(step, memory, &writer);
    if (rows)
        add_forward(step, memory, &writer);
    if (batched)
        add_batched_backward(step, memory);
    for (size_t i = memory->layer_count; !batched && i--;) {
        if (team)
            add_shared_backward(step, memory, i);
        else
            add_backward(step, memory, &writer, i);
    }
    if (team)
        end_bucket(step, memory->tally.offset + memory->tally.row_stride);
    if (memory->optimizer.scaled)
        add_updates_unless_overflowed(step, memory, &writer);
    else if (team || batched)
        add_updates(memory, &writer);
    return step->script.status;
}

void step_free(Step *step)
{
    script_clear(&step->script);
    free(step->buckets.items);
    free(step->arithmetic);
}

void step_aim(Step *step, const StepMemory *memory, uint64_t place)
{
    const uint64_t indices = arena_matrix(&memory->arena, &memory->feed.indices).address;
    for (size_t i = 0; i < COUNT_OF(step->indices) && step->rows; i++)
        step->indices[i]->address = indices + place * memory->batch.rows * sizeof(int32_t);
    Operand *const reports[] = {step->reports.loss, step->reports.correct, step->skipped};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        const uint64_t row = place * memory->report_rows + i * memory->report_tiles;
        if (reports[i])
            reports[i]->address = script_scalar(&step->script, &memory->reports, row).address;
    }
}

StepReport step_report(const Step *step, const StepMemory *memory, const float *rows)
{
    const uint64_t outputs = memory->layers[memory->layer_count - 1].dense.outputs;
    StepReport report = {.skipped = step->skipped && scalar_bits(rows[2 * memory->report_tiles])};
    for (uint64_t tile = 0; tile < script_tiles(step->rows, outputs); tile++) {
        report.loss += rows[tile];
        report.correct +=
            step->reports.correct ? scalar_bits(rows[memory->report_tiles + tile]) : 0;
    }
    return report;
}
