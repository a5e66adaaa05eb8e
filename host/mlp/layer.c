#include "mlp/layer.h"

#include "maths/toolkit.h"

Layer layer_add(ScheduleBuilder *builder, const Placement *placement, const Network *network,
                size_t index, uint64_t rows, bool trained)
{
    const DType dtype = precision_dtype(placement->precision);
    const size_t number = index + 1;
    const bool last = number == network->layer_count;
    const uint64_t inputs = network->widths[index], outputs = network->widths[number];
    const bool turned = outputs >= min_u64(DEVICE_LANES, inputs);
    Layer layer = {
        number, inputs, outputs, turned, network->activations[index], .block = placement->block};
    layer.weights = schedule_add_matrix(builder, TEMPORARY_STATE, dtype, turned ? inputs : outputs,
                                        turned ? outputs : inputs, "weights%zu", number);
    layer.biases = schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, 1, outputs,
                                       "biases%zu", number);
    const DType values_dtype = last ? DTYPE_FLOAT32 : dtype;
    layer.values = schedule_add_matrix(builder, TEMPORARY_STORED, values_dtype, rows, outputs,
                                       "values%zu", number);
    if (trained &&
        activation_slope_needs_argument(layer.activation.kind, layer.activation.negative_slope))
        layer.arguments = schedule_add_matrix(builder, TEMPORARY_STORED, values_dtype, rows,
                                              outputs, "arguments%zu", number);
    if (trained)
        layer.deltas = schedule_add_matrix(builder, TEMPORARY_STORED, dtype, rows, outputs,
                                           "deltas%zu", number);
    return layer;
}

static ProductStep product_of(const Layer *layer, ArrayView a, ArrayView b, ArrayView c)
{
    return (ProductStep){.form.block = layer->block,
                         .alpha = 1,
                         .beta = 1,
                         .parts = {[PART_A] = a, [PART_B] = b, [PART_C] = c}};
}

void layer_add_forward(ScheduleBuilder *builder, const Layer *layer, ArrayView input,
                       uint64_t usual_rows)
{
    const uint64_t rows = view_height(input);
    ProductStep step = product_of(layer, input, layer->weights, view_rows(layer->values, 0, rows));
    step.form.m = usual_rows;
    step.form.constant_b = usual_rows > 0;
    step.form.transpose_b = !layer->turned;
    step.form.bias = BIAS_ALONG_ROWS;
    step.parts[PART_BIAS] = view_repeated(layer->biases);
    step.form.activation = layer->activation.kind;
    step.form.negative_slope = layer->activation.negative_slope;
    if (view_height(layer->arguments)) {
        step.form.epilogue = EPILOGUE_ACTIVATE_AND_SAVE;
        step.saved = view_rows(layer->arguments, 0, rows);
    }
    schedule_add_product(builder, (StepLabel){"forward", layer->number, FOLLOWS_ALL}, step);
}

void layer_add_backward(ScheduleBuilder *builder, const Layer *layer, const Layer *before,
                        uint64_t rows)
{
    ProductStep step = product_of(layer, view_rows(layer->deltas, 0, rows), layer->weights,
                                  view_rows(before->deltas, 0, rows));
    step.form.transpose_b = layer->turned;
    step.form.activation = before->activation.kind;
    step.form.negative_slope = before->activation.negative_slope;
    step.form.epilogue = EPILOGUE_DIFFERENTIATE;
    step.saved =
        view_rows(view_height(before->arguments) ? before->arguments : before->values, 0, rows);
    schedule_add_product(builder, (StepLabel){"backward", layer->number, FOLLOWS_ALL}, step);
}

void layer_add_gradient(ScheduleBuilder *builder, const Layer *layer, ArrayView input,
                        ArrayView gradient, Follows follows, bool transient)
{
    const ArrayView deltas = view_rows(layer->deltas, 0, view_height(input));
    const uint64_t first = (uint64_t)gradient.map.offset / view_width(gradient);
    ProductStep step = product_of(
        layer, view_columns(layer->turned ? input : deltas, first, view_height(gradient)),
        layer->turned ? deltas : input, gradient);
    step.form.transpose_a = true;
    step.transient = transient;
    schedule_add_product(builder, (StepLabel){"gradient", layer->number, follows}, step);
}

void add_overflow_search(ScheduleBuilder *builder, ArrayView values, ArrayView findings,
                         Follows follows)
{
    Builder *b = &builder->ir;
    const Value bits = as_integer(b, step_load(builder, TYPE_I32, values));
    step_reduce(builder, FOLD_MAX, SCOPE_TILE, findings, keep_bits(b, bits, FINDING_OVERFLOW));
    schedule_add_program(builder, (StepLabel){"find overflows", 0, follows}, values, NULL);
}
