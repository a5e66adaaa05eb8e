#include "mlp/step.h"

#include "maths/toolkit.h"

#include <stdlib.h>

void loss_add_arrays(Steps *steps, const Network *network)
{
    ScheduleBuilder *builder = &steps->builder;
    Final *final = &steps->final;
    const uint64_t rows = view_height(steps->batch), outputs = steps->last->outputs;
    const bool classes = steps->takes_classes;
    steps->targets =
        schedule_add_matrix(builder, TEMPORARY_STORED, classes ? DTYPE_INT32 : DTYPE_FLOAT32, rows,
                            classes ? 1 : outputs, "targets");
    *final = final_add_arrays(builder, steps->placement.device,
                              classes ? FINAL_SOFTMAX : network->final, steps->last->values);
    if (classes)
        final->classes =
            schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, 1, outputs, "classes");
    if (classes && view_height(final->maxima))
        final->winners = final_add_partials(builder, final, "winners");
    if (!classes && final_is_softmax(final->function))
        steps->error_sums = final_add_partials(builder, final, "error sums");
}

Status loss_write_constants(Steps *steps)
{
    const ArrayView classes = steps->final.classes;
    const uint64_t count = view_width(classes);
    if (!count)
        return STATUS_OK;
    float *numbers = malloc(count * sizeof *numbers);
    if (!numbers)
        return FAIL_NO_MEMORY();
    for (uint64_t i = 0; i < count; i++)
        numbers[i] = (float)i;
    const Tensor host = floats_for(classes, numbers);
    const Status status = recorded_write(&steps->recorded, classes, &host);
    free(numbers);
    return status;
}

static Value load(Steps *steps, ArrayView view)
{
    return step_load(&steps->builder, TYPE_F32, view);
}

/* An element's terms of the sample's loss, of its gradient by the last layer's value, and of
 * whether it is right. */
typedef struct {
    Value loss, gradient, correct;
} Terms;

static Terms cross_entropy(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const Softmax softmax = final_softmax(&steps->builder, &steps->final);
    const Value shifted = softmax.shifted, sum = softmax.sum, winner = softmax.winner;
    const Value number = load(steps, view_repeated(steps->final.classes));
    const Value label = to_float(b, step_broadcast(&steps->builder, TYPE_I32, steps->targets));
    const Value is_label = ir_equal(b, number, label);
    const Value probability = ir_divide(b, flushed_exp(b, shifted), sum);
    return (Terms){
        ir_select(b, is_label, ir_subtract(b, real_log(b, sum), shifted), ir_like(b, sum, 0)),
        ir_subtract(b, probability, choose(b, is_label, 1, 0)),
        keep_bits(b, ir_and(b, is_label, ir_equal(b, number, winner)), 1)};
}

/* All from exp(-|z|), which cannot overflow. */
typedef struct {
    Value exponential, value, slope;
} Sigmoid;

static Sigmoid sigmoid_of(Builder *b, Value z)
{
    const Value e = flushed_exp(b, real_negative(b, real_abs(b, z))), sum = plus(b, e, 1);
    const Value value = ir_divide(b, replace_where(b, is_above(b, z, 0), 1, e), sum);
    return (Sigmoid){e, value, ir_divide(b, e, squared(b, sum))};
}

static Terms binary_cross_entropy(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const Value z = load(steps, steps->last->values), target = load(steps, steps->targets);
    const Sigmoid sigmoid = sigmoid_of(b, z);
    const Value answer = choose(b, is_above(b, z, 0), 1, 0);
    const Value linear = ir_multiply(b, z, ir_subtract(b, answer, target));
    const Value loss = ir_add(b, linear, real_log1p(b, sigmoid.exponential));
    const Value gradient = ir_subtract(b, sigmoid.value, target);
    return (Terms){loss, gradient, keep_bits(b, ir_equal(b, answer, target), 1)};
}

static Terms squared_error(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const bool squashes = steps->final.function == FINAL_SIGMOID;
    const Value z = load(steps, steps->last->values);
    const Sigmoid sigmoid = squashes ? sigmoid_of(b, z) : (Sigmoid){.value = z};
    const Value error = ir_subtract(b, sigmoid.value, load(steps, steps->targets));
    const Value loss = squared(b, error), gradient = times(b, error, 2);
    return (Terms){loss, squashes ? ir_multiply(b, gradient, sigmoid.slope) : gradient, NO_VALUE};
}

/* After a softmax or its logarithm, half the gradient of the squared errors by a logit is its
 * `share`, less its probability times the sum of its row's shares. */
typedef struct {
    Value error, probability, share;
} SoftmaxError;

static SoftmaxError softmax_error(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const Softmax softmax = final_softmax(&steps->builder, &steps->final);
    const Value probability = ir_divide(b, flushed_exp(b, softmax.shifted), softmax.sum);
    const bool takes_log = steps->final.function == FINAL_LOG_SOFTMAX;
    const Value output =
        takes_log ? ir_subtract(b, softmax.shifted, real_log(b, softmax.sum)) : probability;
    const Value error = ir_subtract(b, output, load(steps, steps->targets));
    return (SoftmaxError){error, probability,
                          takes_log ? error : ir_multiply(b, error, probability)};
}

static Terms squared_error_of_softmax(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const SoftmaxError own = softmax_error(steps);
    const Value shares = row_result(&steps->builder, OP_ADD, steps->error_sums);
    const Value half = ir_subtract(b, own.share, ir_multiply(b, own.probability, shares));
    const Value loss = squared(b, own.error);
    return (Terms){loss, times(b, half, 2), NO_VALUE};
}

static Terms loss_terms(Steps *steps)
{
    if (steps->settings.loss == LOSS_CROSS_ENTROPY)
        return steps->takes_classes ? cross_entropy(steps) : binary_cross_entropy(steps);
    return view_height(steps->error_sums) ? squared_error_of_softmax(steps) : squared_error(steps);
}

/* As activation_slope gives it in a product, which no product after the last layer could. */
static Value last_slope(Steps *steps)
{
    Builder *b = &steps->builder.ir;
    const Layer *last = steps->last;
    const Value saved = load(steps, view_height(last->arguments) ? last->arguments : last->values);
    switch (last->activation.kind) {
    case ACTIVATION_TANH: return subtract_from(b, 1, squared(b, saved));
    case ACTIVATION_SIGMOID: return ir_multiply(b, saved, subtract_from(b, 1, saved));
    case ACTIVATION_GELU: {
        const Value bell = flushed_exp(b, times(b, squared(b, saved), -0.5));
        const Value share = times(b, real_erfc(b, times(b, saved, -M_SQRT1_2)), 0.5);
        return ir_multiply_add(b, times(b, saved, ACTIVATION_BELL_HEIGHT), bell, share);
    }
    default: { /* ReLU, leaky or not */
        const Value below = ir_parameter(b, TYPE_F32, LOSS_NEGATIVE_SLOPE);
        return replace_where(b, is_above(b, saved, 0), 1, below);
    }
    }
}

void loss_add(Steps *steps, Step *step)
{
    ScheduleBuilder *builder = &steps->builder;
    Builder *b = &builder->ir;
    const Layer *last = steps->last;
    const ArrayView values = view_rows(last->values, 0, step->rows);
    const double terms_in_mean =
        (double)step->batch * (steps->takes_classes ? 1 : (double)last->outputs);
    step->loss_parameters[LOSS_WEIGHT] = scalar_bits((float)(1 / terms_in_mean));
    step->loss_parameters[LOSS_NEGATIVE_SLOPE] = scalar_bits(last->activation.negative_slope);
    const Follows follows = final_add_sums(builder, &steps->final, step->rows);
    if (view_height(steps->error_sums)) {
        step_reduce(builder, FOLD_SUM, SCOPE_ROW, steps->error_sums, softmax_error(steps).share);
        schedule_add_program(builder, (StepLabel){"error sums", 0, follows}, values, NULL);
    }
    Terms terms = loss_terms(steps);
    if (last->activation.kind != ACTIVATION_NONE)
        terms.gradient = ir_multiply(b, terms.gradient, last_slope(steps));
    const Value scale =
        step_broadcast(builder, TYPE_F32, view_repeated(control_row(steps, CONTROL_SCALE)));
    const Value weight = ir_multiply(b, scale, ir_parameter(b, TYPE_F32, LOSS_WEIGHT));
    step_store(builder, last->deltas, ir_multiply(b, terms.gradient, weight));
    const ArrayView sums = view_rows(steps->reports, 0, steps->report_tiles);
    step_reduce(builder, FOLD_SUM, SCOPE_TILE, sums, terms.loss);
    if (steps->has_accuracy)
        step_reduce(builder, FOLD_SUM, SCOPE_TILE,
                    view_rows(sums, steps->report_tiles, steps->report_tiles), terms.correct);
    schedule_add_program(builder, (StepLabel){"loss", 0, follows}, values, step->loss_parameters);
}
