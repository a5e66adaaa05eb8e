#include "mlp/layer.h"

static ArenaRows add_weights(Arena *arena, const Layer *layer, Precision precision)
{
    return layer->turned ? arena_add(arena, layer->inputs, layer->outputs, precision)
                         : arena_add(arena, layer->outputs, layer->inputs, precision);
}

Layer layer_lay_out(Arena *arena, const Network *network, size_t index, uint64_t rows, bool trained)
{
    const Precision precision = arena->placement.precision;
    const bool last = index + 1 == network->layer_count;
    Layer layer = {.inputs = network->widths[index],
                   .outputs = network->widths[index + 1],
                   .activation = last ? ACTIVATION_NONE : network->activation};
    layer.turned = layer.outputs >= min_u64(DEVICE_LANES, layer.inputs);
    layer.weights = add_weights(arena, &layer, precision);
    layer.biases = arena_add(arena, 1, layer.outputs, PRECISION_FP32);
    layer.values = arena_add(arena, rows, layer.outputs, last ? PRECISION_FP32 : precision);
    if (trained && activation_slope_needs_argument(layer.activation))
        layer.arguments = arena_add(arena, rows, layer.outputs, precision);
    if (trained)
        layer.deltas = arena_add(arena, rows, layer.outputs, precision);
    return layer;
}

ArenaRows layer_add_like_weights(Arena *arena, const Layer *layer)
{
    return add_weights(arena, layer, PRECISION_FP32);
}

static GemmForm form_of(const Script *script, uint64_t m, uint64_t n, uint64_t k,
                        const ArenaRows *c)
{
    const Placement *placement = &script->arena->placement;
    return (GemmForm){.m = m,
                      .n = n,
                      .k = k,
                      .precision = placement->precision,
                      .output = c->precision,
                      .block = placement->block};
}

static Gemm gemm_of(const Script *script, const ArenaRows *a, const ArenaRows *b,
                    const ArenaRows *c)
{
    const Arena *arena = script->arena;
    return (Gemm){.a = arena_matrix(arena, a),
                  .b = arena_matrix(arena, b),
                  .c = arena_matrix(arena, c),
                  .alpha = 1,
                  .beta = 1};
}

void layer_add_forward(Script *script, const Layer *layer, const ArenaRows *input, uint64_t rows,
                       bool constant, GemmPlan *plan)
{
    GemmForm form = form_of(script, rows, layer->outputs, layer->inputs, &layer->values);
    form.transpose_b = !layer->turned;
    form.bias = BIAS_ALONG_ROWS;
    form.activation = layer->activation;
    form.epilogue = layer->arguments.rows ? EPILOGUE_ACTIVATE_AND_SAVE : EPILOGUE_ACTIVATE;
    form.constant_b = constant;
    Gemm gemm = gemm_of(script, input, &layer->weights, &layer->values);
    gemm.bias = (Matrix){arena_matrix(script->arena, &layer->biases).address, 0};
    gemm.saved = arena_matrix(script->arena, &layer->arguments);
    script_add_product(script, &form, gemm, plan);
}

void layer_add_backward(Script *script, const Layer *layer, const Layer *before, uint64_t rows,
                        GemmPlan *plan)
{
    GemmForm form = form_of(script, rows, layer->inputs, layer->outputs, &before->deltas);
    form.transpose_b = layer->turned;
    form.activation = before->activation;
    form.epilogue = EPILOGUE_DIFFERENTIATE;
    Gemm gemm = gemm_of(script, &layer->deltas, &layer->weights, &before->deltas);
    gemm.saved =
        arena_matrix(script->arena, before->arguments.rows ? &before->arguments : &before->values);
    script_add_product(script, &form, gemm, plan);
}

void layer_add_gradient(Script *script, const Layer *layer, const ArenaRows *input, uint64_t rows,
                        const ArenaRows *gradient, uint64_t first, bool transient, GemmPlan *plan)
{
    GemmForm form = form_of(script, gradient->rows, gradient->columns, rows, gradient);
    form.transpose_a = true;
    Gemm gemm = layer->turned ? gemm_of(script, input, &layer->deltas, gradient)
                              : gemm_of(script, &layer->deltas, input, gradient);
    gemm.a.address += first * precision_size(form.precision);
    gemm.transient = transient;
    script_add_product(script, &form, gemm, plan);
}
