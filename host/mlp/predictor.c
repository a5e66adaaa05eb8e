#include "mlp/predictor.h"

#include "core/trace.h"
#include "mlp/layer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* No value that a layer gives exceeds its largest input times `gain`, plus `offset`. */
typedef struct {
    float gain, offset;
} Bound;

struct Predictor {
    Network network;
    Arena arena;
    Script script;
    uint64_t rows; /* at once */
    /* What its products are prepared for. That fixes the order of their sums, so no budget may
     * change it. */
    uint64_t usual_rows;
    ArenaRows input;
    double padding;
    Bound bounds[NETWORK_MAX_LAYERS]; /* of the watched layers */
    Layer layers[];
};

static void lay_out(Predictor *predictor, const Placement *placement, uint64_t rows)
{
    const Network *network = &predictor->network;
    predictor->arena = (Arena){.placement = *placement};
    predictor->rows = rows;
    predictor->input = arena_add(&predictor->arena, rows, network->widths[0], placement->precision);
    for (size_t i = 0; i < network->layer_count; i++)
        predictor->layers[i] = layer_lay_out(&predictor->arena, network, i, rows, false);
}

static Status write_script(Predictor *predictor)
{
    Script *script = &predictor->script;
    script_clear(script);
    script->arena = &predictor->arena;
    double useful = 0, issued = 0;
    for (size_t i = 0; i < predictor->network.layer_count; i++) {
        const Layer *layer = &predictor->layers[i];
        GemmPlan plan = {0};
        layer_add_forward(script, layer, i ? &predictor->layers[i - 1].values : &predictor->input,
                          predictor->usual_rows, true, &plan);
        useful += (double)predictor->usual_rows * (double)layer->inputs * (double)layer->outputs;
        issued += plan.multiply_adds;
    }
    predictor->padding = issued > 0 ? 1 - useful / issued : 0;
    return script->status;
}

Status predictor_create(const Placement *placement, const Network *network, uint64_t usual_rows,
                        Predictor **predictor)
{
    Predictor *made = calloc(1, sizeof *made + network->layer_count * sizeof(Layer));
    if (!made)
        return FAIL_NO_MEMORY();
    made->network = *network;
    made->usual_rows = max_u64(usual_rows, 1);
    lay_out(made, placement, made->usual_rows);
    while (made->rows > 1 && made->arena.bytes > arena_limit(&made->arena))
        lay_out(made, placement, made->rows / 2);
    Status status = arena_allocate(&made->arena, "the network's weights", made->arena.bytes);
    if (status == STATUS_OK)
        status = write_script(made);
    if (status == STATUS_OK)
        *predictor = made;
    else
        predictor_destroy(made);
    return status;
}

void predictor_destroy(Predictor *predictor)
{
    if (!predictor)
        return;
    arena_release(&predictor->arena);
    script_clear(&predictor->script);
    free(predictor);
}

uint64_t predictor_bytes(const Predictor *predictor)
{
    return predictor->arena.bytes;
}

double predictor_padding(const Predictor *predictor)
{
    return predictor->padding;
}

/* An activation that overflows fp16 usually reaches the outputs, but the next layer can turn it
 * into -inf, and relu or gelu that into 0. This many layers, from the first, could hide one so. */
static size_t watched_layers(const Predictor *predictor)
{
    const Network *network = &predictor->network;
    const bool can_hide =
        network->activation == ACTIVATION_RELU || network->activation == ACTIVATION_GELU;
    return can_hide && predictor->input.precision == PRECISION_FP16 && network->layer_count > 2
               ? network->layer_count - 2
               : 0;
}

static float largest_size(const float *values, uint64_t count)
{
    uint32_t largest = 0; /* sizes are in the order of their bits, which a vector can compare */
    for (uint64_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        bits &= INT32_MAX;
        largest = bits > largest ? bits : largest;
    }
    float size;
    memcpy(&size, &largest, sizeof size);
    return size;
}

static Bound bound_of(const Layer *layer, const float *parameters)
{
    const float rounding = 1.01F;
    double gain = 0;
    for (uint64_t output = 0; output < layer->outputs; output++) {
        double sum = 0;
        for (uint64_t input = 0; input < layer->inputs; input++)
            sum += fabsf(*parameters++);
        gain = fmax(gain, sum);
    }
    return (Bound){rounding * (float)gain, rounding * largest_size(parameters, layer->outputs)};
}

Status predictor_load(Predictor *predictor, const float *parameters)
{
    for (size_t i = 0; i < predictor->network.layer_count; i++) {
        const Layer *layer = &predictor->layers[i];
        if (i < watched_layers(predictor))
            predictor->bounds[i] = bound_of(layer, parameters);
        TRY(arena_send(&predictor->arena, &layer->weights, parameters, layer->turned));
        parameters += layer->inputs * layer->outputs;
        TRY(arena_send(&predictor->arena, &layer->biases, parameters, false));
        parameters += layer->outputs;
    }
    return write_script(predictor);
}

/* The script's own, which it lets its writer change. */
static Gemm *product_of(Predictor *predictor, size_t layer)
{
    return (Gemm *)predictor->script.launches.items[layer].gemm;
}

/* Only layers whose bound allows an overflow are fetched and searched. */
static Status reveal_overflows(Predictor *predictor, const float *inputs, uint64_t rows,
                               float *outputs)
{
    const size_t watched = watched_layers(predictor);
    float bound = watched ? largest_size(inputs, rows * predictor->input.columns) : 0;
    for (size_t i = 0; i < watched; i++) {
        bound = bound * predictor->bounds[i].gain + predictor->bounds[i].offset;
        const ArenaRows values = arena_rows(&predictor->layers[i].values, 0, rows);
        if (!(bound < FP16_OVERFLOW))
            TRY(arena_mark_overflows(&predictor->arena, &values, outputs,
                                     network_outputs(&predictor->network)));
    }
    return STATUS_OK;
}

static Status run_rows(Predictor *predictor, const float *inputs, uint64_t rows, float *outputs)
{
    Arena *arena = &predictor->arena;
    const size_t last = predictor->network.layer_count - 1;
    const ArenaRows input = arena_rows(&predictor->input, 0, rows);
    const ArenaRows output = arena_rows(&predictor->layers[last].values, 0, rows);
    for (size_t i = 0; i <= last; i++)
        product_of(predictor, i)->m = rows;
    if (arena->memory && input.precision == PRECISION_FP32)
        product_of(predictor, 0)->a = (Matrix){(uintptr_t)inputs, input.columns * sizeof(float)};
    else
        TRY(arena_send_ahead(arena, &input, inputs));
    const Script *script = &predictor->script;
    TRY(arena_run_and_fetch(arena, script->launches.items, script->launches.count, &output,
                            outputs));
    return reveal_overflows(predictor, inputs, rows, outputs);
}

Status predictor_run(Predictor *predictor, const float *inputs, uint64_t rows, float *outputs)
{
    TRACE("predict");
    const Network *network = &predictor->network;
    for (uint64_t first = 0; first < rows; first += predictor->rows)
        TRY(run_rows(predictor, inputs + first * network->widths[0],
                     min_u64(predictor->rows, rows - first),
                     outputs + first * network_outputs(network)));
    return STATUS_OK;
}

double predictor_cycles(const Predictor *predictor, uint64_t rows)
{
    const Script *script = &predictor->script;
    const uint64_t each = script->launches.items[0].gemm->m;
    return device_foresee_cycles(predictor->arena.placement.device, script->launches.items,
                                 script->launches.count) *
           (double)rows / (double)each;
}

RunCounters *predictor_counters(Predictor *predictor)
{
    return &predictor->arena.counters;
}
