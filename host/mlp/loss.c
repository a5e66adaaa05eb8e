#include "mlp/step.h"

#include "maths/toolkit.h"

#include <stdlib.h>

/* A smaller probability counts as 0, or its products would be subnormal, and slow. */
#define LEAST_LOG_PROBABILITY (-46.0)
/* Up to here, an exponential of each class for each element costs a GPU less than two launches. */
#define FEW_CLASSES 16

void loss_add_arrays(Steps *steps)
{
    ScheduleBuilder *builder = &steps->builder;
    const uint64_t rows = view_height(steps->batch), outputs = steps->last->outputs;
    const bool classes = steps->settings.loss == LOSS_CROSS_ENTROPY;
    steps->targets =
        schedule_add_matrix(builder, TEMPORARY_STORED, classes ? DTYPE_INT32 : DTYPE_FLOAT32, rows,
                            classes ? 1 : outputs, "targets");
    if (!classes)
        return;
    steps->classes =
        schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, 1, outputs, "classes");
    if (steps->placement.device->batches_launches && outputs <= FEW_CLASSES)
        return;
    const uint64_t across = view_tiles(steps->classes);
    steps->maxima =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32, across, rows, "maxima");
    steps->winners =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32, across, rows, "winners");
    steps->sums =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32, across, rows, "sums");
}

Status loss_write_constants(Steps *steps)
{
    const uint64_t count = view_width(steps->classes);
    if (!count)
        return STATUS_OK;
    float *numbers = malloc(count * sizeof *numbers);
    if (!numbers)
        return FAIL_NO_MEMORY();
    for (uint64_t i = 0; i < count; i++)
        numbers[i] = (float)i;
    const Tensor host = floats_for(steps->classes, numbers);
    const Status status = recorded_write(&steps->recorded, steps->classes, &host);
    free(numbers);
    return status;
}

/* This row's partial results, joined over the tiles across. */
static Value row_result(Steps *steps, Op join, ArrayView partials)
{
    Value result = NO_VALUE;
    for (uint64_t tile = 0; tile < view_height(partials); tile++) {
        const Value part = step_broadcast(&steps->builder, TYPE_F32,
                                          view_transposed(view_rows(partials, tile, 1)));
        result = tile ? ir_binary(&steps->builder.ir, join, result, part) : part;
    }
    return result;
}

static Value output(Steps *steps)
{
    return step_load(&steps->builder, TYPE_F32, steps->last->values);
}

static Value class_number(Steps *steps)
{
    return step_load(&steps->builder, TYPE_F32, view_repeated(steps->classes));
}

static Value below_maximum(Steps *steps)
{
    const Value value = output(steps);
    return ir_subtract(&steps->builder.ir, value, row_result(steps, OP_MAX, steps->maxima));
}

static Value exponential(Builder *b, Value x)
{
    return replace_where(b, is_below(b, x, LEAST_LOG_PROBABILITY), 0,
                         real_exp(b, at_least(b, x, LEAST_LOG_PROBABILITY)));
}

/* Adds the two steps that softmax needs first, and gives how the next follows them. */
static Follows add_softmax_sums(Steps *steps, ArrayView values)
{
    ScheduleBuilder *builder = &steps->builder;
    Builder *b = &builder->ir;
    step_reduce(builder, FOLD_MAX, SCOPE_ROW, steps->maxima, output(steps));
    schedule_add_program(builder, (StepLabel){"softmax maxima", 0, FOLLOWS_ALL}, values, NULL);

    const Follows follows = view_height(steps->maxima) == 1 ? FOLLOWS_TILE : FOLLOWS_ALL;
    const Value shifted = below_maximum(steps);
    const Value number = class_number(steps);
    step_reduce(builder, FOLD_SUM, SCOPE_ROW, steps->sums, exponential(b, shifted));
    step_reduce(builder, FOLD_MIN, SCOPE_ROW, steps->winners,
                replace_where(b, is_below(b, shifted, 0), INFINITY, number));
    schedule_add_program(builder, (StepLabel){"softmax sums", 0, follows}, values, NULL);
    return follows;
}

/* An element less its row's largest, and that row's sum of exponentials and first largest class. */
typedef struct {
    Value shifted, sum, winner;
} Softmax;

static Softmax softmax_from_sums(Steps *steps)
{
    const Value shifted = below_maximum(steps);
    const Value sum = row_result(steps, OP_ADD, steps->sums);
    return (Softmax){shifted, sum, row_result(steps, OP_MIN, steps->winners)};
}

/* Every element goes through its row by itself. */
static Softmax softmax_from_row(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    Value row[FEW_CLASSES], maximum = NO_VALUE;
    const Layer *last = steps->last;
    for (uint64_t i = 0; i < last->outputs; i++) {
        row[i] = step_broadcast(&steps->builder, TYPE_F32, view_columns(last->values, i, 1));
        maximum = i ? ir_binary(b, OP_MAX, maximum, row[i]) : row[i];
    }
    const Value value = output(steps);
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

static Terms cross_entropy(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const Softmax softmax =
        (view_height(steps->sums) ? softmax_from_sums : softmax_from_row)(steps);
    const Value shifted = softmax.shifted, sum = softmax.sum, winner = softmax.winner;
    const Value number = class_number(steps);
    const Value label = to_float(b, step_broadcast(&steps->builder, TYPE_I32, steps->targets));
    const Value is_label = ir_equal(b, number, label);
    const Value probability = ir_divide(b, exponential(b, shifted), sum);
    return (Terms){
        ir_select(b, is_label, ir_subtract(b, real_log(b, sum), shifted), ir_like(b, sum, 0)),
        ir_subtract(b, probability, choose(b, is_label, 1, 0)),
        keep_bits(b, ir_and(b, is_label, ir_equal(b, number, winner)), 1)};
}

static Terms squared_error(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const Value value = output(steps);
    const Value error = ir_subtract(b, value, step_load(&steps->builder, TYPE_F32, steps->targets));
    return (Terms){squared(b, error), times(b, error, 2), NO_VALUE};
}

void loss_add(Steps *steps, Step *step)
{
    ScheduleBuilder *builder = &steps->builder;
    Builder *b = &builder->ir;
    const Layer *last = steps->last;
    const ArrayView values = view_rows(last->values, 0, step->rows);
    const bool classes = steps->settings.loss == LOSS_CROSS_ENTROPY;
    const double terms_in_mean = (double)step->batch * (classes ? 1 : (double)last->outputs);
    step->loss_parameter = scalar_bits((float)(1 / terms_in_mean));
    const Follows follows =
        view_height(steps->maxima) ? add_softmax_sums(steps, values) : FOLLOWS_ALL;
    const Terms terms = (classes ? cross_entropy : squared_error)(steps);
    const Value scale =
        step_broadcast(builder, TYPE_F32, view_repeated(control_row(steps, CONTROL_SCALE)));
    const Value weight = ir_multiply(b, scale, ir_parameter(b, TYPE_F32, 0));
    step_store(builder, last->deltas, ir_multiply(b, terms.gradient, weight));
    const ArrayView sums = view_rows(steps->reports, 0, steps->report_tiles);
    step_reduce(builder, FOLD_SUM, SCOPE_TILE, sums, terms.loss);
    if (classes)
        step_reduce(builder, FOLD_SUM, SCOPE_TILE,
                    view_rows(sums, steps->report_tiles, steps->report_tiles), terms.correct);
    schedule_add_program(builder, (StepLabel){"loss", 0, follows}, values, &step->loss_parameter);
}
