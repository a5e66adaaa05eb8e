#include "mlp/watched_layers.h"

#include <math.h>
#include <string.h>

static bool is_bounded(Activation activation)
{
    return activation == ACTIVATION_TANH || activation == ACTIVATION_SIGMOID;
}

size_t count_watched_layers(const Network *network, Precision precision)
{
    size_t count = 0;
    for (size_t i = 1; precision == PRECISION_FP16 && i < network->layer_count; i++) {
        const Activation next = network->activations[i].kind;
        const bool passes_it_on = next == ACTIVATION_NONE || next == ACTIVATION_LEAKY_RELU;
        const bool is_cut_off = is_bounded(network->activations[i - 1].kind);
        count = passes_it_on || is_cut_off ? count : i;
    }
    return count;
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

Bound layer_bound(const Layer *layer, const float *parameters)
{
    if (is_bounded(layer->activation.kind))
        return (Bound){0, 1};
    const float rounding = 1.01F;
    const float margin = rounding * fmaxf(1, fabsf(layer->activation.negative_slope));
    double gain = 0;
    for (uint64_t output = 0; output < layer->outputs; output++) {
        double sum = 0;
        for (uint64_t input = 0; input < layer->inputs; input++)
            sum += fabsf(*parameters++);
        gain = fmax(gain, sum);
    }
    return (Bound){margin * (float)gain, margin * largest_size(parameters, layer->outputs)};
}

/* A PieceVisitor for rows of fp16. One that holds infinity or NaN gets NaN as its first output. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static Status mark_overflows(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    enum { EXPONENT = 0x7C00 };
    const Tensor *outputs = context;
    for (uint64_t row = 0; row < piece->rows; row++) {
        const uint16_t *halves = (const uint16_t *)(rows + row * pitch);
        int found = 0;
        for (uint64_t i = 0; i < piece->columns; i++)
            found |= (halves[i] & EXPONENT) == EXPONENT;
        if (found)
            ((float *)outputs->data)[(piece->row + row) * outputs->shape.dims[1]] = NAN;
    }
    return STATUS_OK;
}

Status reveal_overflows(const WatchedLayers *watched, RecordedSchedule *recorded,
                        const Layer *layers, const Tensor *inputs, Tensor *outputs)
{
    float bound = watched->count ? largest_size(inputs->data, shape_size(&inputs->shape)) : 0;
    for (size_t i = 0; i < watched->count; i++) {
        bound = bound * watched->bounds[i].gain + watched->bounds[i].offset;
        const ArrayView values = view_rows(layers[i].values, 0, inputs->shape.dims[0]);
        if (!(bound < FP16_OVERFLOW))
            TRY(recorded_visit(recorded, values, (PieceVisitor){mark_overflows, outputs}));
    }
    return STATUS_OK;
}
