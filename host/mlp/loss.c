#include "mlp/loss.h"

#include "maths/toolkit.h"

#include <stdlib.h>

/* A smaller probability counts as 0, or its products would be subnormal, and slow. */
#define LEAST_LOG_PROBABILITY (-46.0)
/* Up to here, an exponential of each class for each element costs a GPU less than two launches. */
#define FEW_CLASSES 16

LossTensors loss_lay_out(Arena *arena, Loss kind, const Layer *last)
{
    const uint64_t rows = last->values.rows, across = script_tiles(1, last->outputs);
    LossTensors loss = {
        kind,
        .targets = arena_add(arena, rows, kind == LOSS_MSE ? last->outputs : 1, PRECISION_FP32)};
    if (kind == LOSS_MSE)
        return loss;
    loss.classes = arena_add(arena, 1, last->outputs, PRECISION_FP32);
    loss.in_one_launch = arena->placement.device->batches_launches && last->outputs <= FEW_CLASSES;
    if (loss.in_one_launch)
        return loss;
    loss.maxima = arena_add(arena, across, rows, PRECISION_FP32);
    loss.winners = arena_add(arena, across, rows, PRECISION_FP32);
    loss.sums = arena_add(arena, across, rows, PRECISION_FP32);
    return loss;
}

Status loss_fill(Arena *arena, const LossTensors *loss)
{
    if (loss->kind == LOSS_MSE)
        return STATUS_OK;
    float *numbers = malloc(loss->classes.columns * sizeof *numbers);
    if (!numbers)
        return FAIL_NO_MEMORY();
    for (uint64_t i = 0; i < loss->classes.columns; i++)
        numbers[i] = (float)i;
    const Status status = arena_send(arena, &loss->classes, numbers, false);
    free(numbers);
    return status;
}

static void reduce_rows(ProgramWriter *writer, Fold fold, const ArenaRows *partials, Value value)
{
    const Matrix matrix = arena_matrix(writer->script->arena, partials);
    writer_reduce(writer, fold, SCOPE_ROW,
                  (Operand){.address = matrix.address,
                            .down_stride = SCRIPT_TILE_ROWS * sizeof(float),
                            .across_stride = matrix.row_stride},
                  value);
}

/* What reduce_rows left for this row, joined over the tiles across. */
static Value row_result(ProgramWriter *writer, Op join, const ArenaRows *partials)
{
    Value result = NO_VALUE;
    for (uint64_t tile = 0; tile < partials->rows; tile++) {
        ArenaRows line = arena_rows(partials, tile, 1);
        line.row_stride = sizeof(float);
        const Value part =
            writer_broadcast(writer, TYPE_F32, script_row_values(writer->script, &line));
        result = tile ? ir_binary(&writer->builder, join, result, part) : part;
    }
    return result;
}

static Value class_number(ProgramWriter *writer, const LossTensors *loss)
{
    ArenaRows same_for_all = loss->classes;
    same_for_all.row_stride = 0;
    return writer_load(writer, TYPE_F32, &same_for_all);
}

static Value below_maximum(ProgramWriter *writer, const LossTensors *loss, const Layer *last)
{
    const Value value = writer_load(writer, TYPE_F32, &last->values);
    return ir_subtract(&writer->builder, value, row_result(writer, OP_MAX, &loss->maxima));
}

static Value exponential(Builder *b, Value x)
{
    return replace_where(b, is_below(b, x, LEAST_LOG_PROBABILITY), 0,
                         real_exp(b, at_least(b, x, LEAST_LOG_PROBABILITY)));
}

/* Adds the two launches that softmax needs first. */
static void add_softmax_sums(ProgramWriter *writer, const LossTensors *loss, const Layer *last,
                             Launch *launch)
{
    Builder *b = &writer->builder;
    reduce_rows(writer, FOLD_MAX, &loss->maxima, writer_load(writer, TYPE_F32, &last->values));
    writer_finish(writer, *launch);

    launch->follows = loss->maxima.rows == 1 ? FOLLOWS_TILE : FOLLOWS_ALL;
    const Value shifted = below_maximum(writer, loss, last);
    const Value number = class_number(writer, loss);
    reduce_rows(writer, FOLD_SUM, &loss->sums, exponential(b, shifted));
    reduce_rows(writer, FOLD_MIN, &loss->winners,
                replace_where(b, is_below(b, shifted, 0), INFINITY, number));
    writer_finish(writer, *launch);
}

/* An element less its row's largest, and that row's sum of exponentials and first largest class. */
typedef struct {
    Value shifted, sum, winner;
} Softmax;

static Softmax softmax_from_sums(ProgramWriter *writer, const LossTensors *loss, const Layer *last)
{
    const Value shifted = below_maximum(writer, loss, last);
    const Value sum = row_result(writer, OP_ADD, &loss->sums);
    return (Softmax){shifted, sum, row_result(writer, OP_MIN, &loss->winners)};
}

static Softmax softmax_from_row(ProgramWriter *writer, const Layer *last)
{
    Builder *b = &writer->builder;
    Value row[FEW_CLASSES], maximum = NO_VALUE;
    Operand column = script_row_values(writer->script, &last->values);
    for (uint64_t i = 0; i < last->outputs; i++, column.address += sizeof(float)) {
        row[i] = writer_broadcast(writer, TYPE_F32, column);
        maximum = i ? ir_binary(b, OP_MAX, maximum, row[i]) : row[i];
    }
    const Value value = writer_load(writer, TYPE_F32, &last->values);
    Softmax softmax = {ir_subtract(b, value, maximum), NO_VALUE, NO_VALUE};
    for (uint64_t i = 0; i < last->outputs; i++) {
        const Value shifted = ir_subtract(b, row[i], maximum);
        const Value term = exponential(b, shifted);
        const Value candidate = choose(b, is_below(b, shifted, 0), INFINITY, (double)i);
        softmax.sum = i ? ir_add(b, softmax.sum, term) : term;
        softmax.winner = i ? ir_binary(b, OP_MIN, softmax.winner, candidate) : candidate;
    }
    return softmax;
}

/* An element's terms of the sample's loss, of its gradient, and of whether it is right. */
typedef struct {
    Value loss, gradient, correct;
} Terms;

static Terms cross_entropy(ProgramWriter *writer, const LossTensors *loss, const Layer *last)
{
    Builder *b = &writer->builder;
    const Softmax softmax = loss->in_one_launch ? softmax_from_row(writer, last)
                                                : softmax_from_sums(writer, loss, last);
    const Value shifted = softmax.shifted, sum = softmax.sum, winner = softmax.winner;
    const Value number = class_number(writer, loss);
    const Value label = to_float(
        b, writer_broadcast(writer, TYPE_I32, script_row_values(writer->script, &loss->targets)));
    const Value is_label = ir_equal(b, number, label);
    const Value probability = ir_divide(b, exponential(b, shifted), sum);
    return (Terms){
        ir_select(b, is_label, ir_subtract(b, real_log(b, sum), shifted), ir_like(b, sum, 0)),
        ir_subtract(b, probability, choose(b, is_label, 1, 0)),
        keep_bits(b, ir_and(b, is_label, ir_equal(b, number, winner)), 1)};
}

static Terms squared_error(ProgramWriter *writer, const LossTensors *loss, const Layer *last)
{
    Builder *b = &writer->builder;
    const Value value = writer_load(writer, TYPE_F32, &last->values);
    const Value error = ir_subtract(b, value, writer_load(writer, TYPE_F32, &loss->targets));
    return (Terms){squared(b, error), times(b, error, 2), NO_VALUE};
}

LossReports loss_add(ProgramWriter *writer, const LossTensors *loss, const Layer *last,
                     uint64_t rows, uint64_t batch, Operand scale, const ArenaRows *reports,
                     uint64_t *parameter)
{
    Builder *b = &writer->builder;
    const bool classes = loss->kind == LOSS_CROSS_ENTROPY;
    *parameter = scalar_bits((float)(1 / ((double)batch * (classes ? 1 : (double)last->outputs))));
    Launch launch = {
        .rows = rows, .columns = last->outputs, .follows = FOLLOWS_ALL, .parameters = parameter};
    if (classes && !loss->in_one_launch)
        add_softmax_sums(writer, loss, last, &launch);
    const Terms terms = (classes ? cross_entropy : squared_error)(writer, loss, last);
    const Value weight =
        ir_multiply(b, writer_broadcast(writer, TYPE_F32, scale), ir_parameter(b, TYPE_F32, 0));
    writer_store(writer, &last->deltas, ir_multiply(b, terms.gradient, weight));
    const Operand place = script_tile_results(writer->script, &last->values, reports);
    const uint32_t sum = writer_reduce(writer, FOLD_SUM, SCOPE_TILE, place, terms.loss);
    const uint32_t count =
        classes ? writer_reduce(writer, FOLD_SUM, SCOPE_TILE, place, terms.correct) : 0;
    Operand *operands = writer_finish(writer, launch);
    if (!operands)
        return (LossReports){0};
    return (LossReports){operands + sum, classes ? operands + count : NULL};
}
