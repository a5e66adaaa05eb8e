/* Folds a chain's shifts and scalings into its weights, which it reads a piece at a time. */
#include "mlp/chain.h"

#include <math.h>

enum { PIECE = 1024 };

static double widen(DType dtype, const char *bytes)
{
    union {
        float single;
        double wide;
    } aligned;
    if (dtype == DTYPE_FLOAT32) {
        memcpy(&aligned, bytes, sizeof aligned.single);
        return aligned.single;
    }
    memcpy(&aligned, bytes, dtype_size(dtype));
    return dtype == DTYPE_FLOAT64 ? aligned.wide : element_part(dtype, &aligned, 0);
}

static Status read_piece(const Numbers *numbers, uint64_t first, size_t count, double *to)
{
    char stored[PIECE * sizeof(double)];
    const size_t spacing = numbers->spacing;
    const char *bytes = numbers->data ? (const char *)numbers->data + first * spacing : stored;
    if (!numbers->data)
        TRY(file_read_at(numbers->fd, numbers->path, stored, count * spacing,
                         numbers->offset + first * spacing));
    if (numbers->dtype != DTYPE_FLOAT16 && numbers->dtype != DTYPE_BFLOAT16) {
        for (size_t i = 0; i < count; i++)
            to[i] = widen(numbers->dtype, bytes + i * spacing);
        return STATUS_OK;
    }
    uint16_t halves[PIECE] = {0};
    float singles[PIECE];
    for (size_t i = 0; i < count; i++)
        memcpy(&halves[i], bytes + i * spacing, sizeof *halves);
    precision_widen(dtype_precision(numbers->dtype), singles, halves, count);
    for (size_t i = 0; i < count; i++)
        to[i] = singles[i];
    return STATUS_OK;
}

Status numbers_read(const Numbers *numbers, uint64_t first, uint64_t count, double *to)
{
    for (uint64_t done = 0; done < count; done += PIECE)
        TRY(read_piece(numbers, first + done, min_u64(PIECE, count - done), to + done));
    return STATUS_OK;
}

/* (x - centre) * scale + shift. The centre is kept apart because it may dwarf the differences from
 * it, as the mean of timestamps does. */
typedef struct {
    double centre, scale, shift;
} Affine;

static double affine_at(const Affine *affine, double x)
{
    return (x - affine->centre) * affine->scale + affine->shift;
}

typedef struct {
    const char *path;
    Precision precision;
    /* Each has room for the widest layer. */
    Affine *before, *after;
    double *scratch;
} Folding;

static Affine apply_step(const ChainStep *step, double value, Affine affine)
{
    const double constant = step->constant;
    if (step->operation == CHAIN_ADD && affine.scale == 1 && affine.centre == 0)
        return (Affine){-value * constant, 1, affine.shift};
    if (step->operation == CHAIN_ADD)
        return (Affine){affine.centre, affine.scale, affine.shift + value * constant};
    const double factor = step->operation == CHAIN_MULTIPLY ? value * constant
                          : step->operation == CHAIN_DIVIDE ? 1 / value
                                                            : 1 / sqrt(value + constant);
    return (Affine){affine.centre, affine.scale * factor, affine.shift * factor};
}

static Status compose(const Folding *folding, const ChainStep *first, const ChainStep *end,
                      uint64_t width, Affine *affines)
{
    for (uint64_t i = 0; i < width; i++)
        affines[i] = (Affine){.scale = 1};
    for (const ChainStep *step = first; step < end; step++) {
        const uint64_t count = max_u64(step->values.count, 1), repeat = max_u64(step->repeat, 1);
        folding->scratch[0] = 1;
        TRY(numbers_read(&step->values, 0, step->values.count, folding->scratch));
        for (uint64_t i = 0; i < width; i++) {
            affines[i] = apply_step(step, folding->scratch[i / repeat % count], affines[i]);
            if (!isfinite(affine_at(&affines[i], 0)))
                return FAIL(STATUS_INVALID,
                            "in %s, \"%.80s\" gives NaN or infinity; use a model from before its "
                            "training diverged",
                            folding->path, step->name);
        }
    }
    return STATUS_OK;
}

/* Moves what it can of an input's affine function into the scaling, which is applied before the
 * input is rounded. That takes no sign, no zero, and nothing beyond float32's range. */
static void standardize_input(Affine *affine, uint64_t input, const Scaling *scaling)
{
    double rest = -affine->shift / affine->scale, deviation = 1 / fabs(affine->scale);
    const double centre = affine->centre;
    if (isnormal((float)deviation) && isfinite((float)(centre + rest))) {
        *affine = (Affine){.scale = copysign(1, affine->scale)};
    } else if (isfinite((float)centre)) {
        rest = affine->centre = 0;
        deviation = 1;
    } else {
        rest = -centre;
        deviation = 1;
    }
    const double mean = centre + rest, taken = mean - centre;
    scaling->means[input] = mean;
    scaling->remainders[input] = (centre - (mean - taken)) + (rest - taken); /* Knuth's */
    scaling->deviations[input] = deviation;
}

/* The job's `input_scale` comes first. Where there are no means, model_create multiplies by it. */
static Status take_scaling(Affine *affines, double input_scale, Model *model)
{
    const uint64_t inputs = model->network.widths[0];
    const double scale = affines[0].scale;
    bool is_one_factor = scale > 0 && isnormal((float)scale);
    for (uint64_t i = 0; i < inputs; i++)
        is_one_factor &= affines[i].scale == scale && affine_at(&affines[i], 0) == 0;
    if (is_one_factor) {
        model->scaling.factor *= (float)scale;
        for (uint64_t i = 0; i < inputs; i++)
            affines[i] = (Affine){.scale = 1};
        return STATUS_OK;
    }
    TRY(model_allocate_means(model));
    model->scaling.is_folded = true;
    for (uint64_t i = 0; i < inputs; i++) {
        affines[i].centre /= input_scale;
        affines[i].scale *= input_scale;
        standardize_input(&affines[i], i, &model->scaling);
    }
    return STATUS_OK;
}

/* Also adds to `sums` what the inputs' shifts contribute to each output. */
static Status fold_weights(const Folding *folding, const ChainLayer *layer, float *weights,
                           double *sums)
{
    const ChainStep *dense = layer->dense;
    const Numbers *values = &dense->values;
    const uint64_t columns = dense->transposed ? layer->outputs : layer->inputs;
    for (uint64_t first = 0, row = 0, column = 0; first < values->count; first += PIECE) {
        double piece[PIECE];
        const size_t count = min_u64(PIECE, values->count - first);
        TRY(read_piece(values, first, count, piece));
        for (size_t i = 0; i < count; i++) {
            const uint64_t input = dense->transposed ? row : column;
            const uint64_t output = dense->transposed ? column : row;
            const double weight = piece[i] * dense->constant;
            sums[output] += weight * affine_at(&folding->before[input], 0);
            weights[output * layer->inputs + input] =
                (float)(weight * folding->before[input].scale * folding->after[output].scale);
            if (++column == columns) {
                column = 0;
                row++;
            }
        }
    }
    return STATUS_OK;
}

/* `before` is ready, and the parameters are zeros. */
static Status fold_layer(const Folding *folding, const ChainLayer *layer, float *parameters)
{
    const uint64_t inputs = layer->inputs, outputs = layer->outputs;
    float *weights = parameters + layer->is_paired * inputs;
    float *biases = weights + outputs * inputs + layer->is_paired;
    if (layer->dense) {
        TRY(compose(folding, layer->dense + 1, layer->end, outputs, folding->after));
        double *sums = memset(folding->scratch, 0, outputs * sizeof *sums);
        TRY(fold_weights(folding, layer, weights, sums));
        for (uint64_t i = 0; i < outputs; i++)
            biases[i] = (float)affine_at(&folding->after[i], sums[i]);
    }
    for (uint64_t i = 0; !layer->dense && i < outputs; i++) {
        weights[i * inputs + i] = (float)folding->before[i].scale;
        biases[i] = (float)affine_at(&folding->before[i], 0);
    }
    const char *name = (layer->dense ? layer->dense : layer->first)->name;
    TRY(weights_check_range(folding->path, name, folding->precision, weights, outputs * inputs));
    return weights_check_range(folding->path, name, PRECISION_FP32, biases, outputs);
}

Status chain_fold(const Chain *chain, const MlpSettings *settings, uint64_t *memory, Model *model)
{
    const char *path = settings->weights.spec.path;
    ChainLayers layers;
    TRY(chain_find_layers(chain, path, &layers));
    TRY(model_allocate_parameters(settings, memory, model));
    uint64_t widest = 0;
    for (size_t i = 0; i <= layers.count; i++)
        widest = max_u64(widest, model->network.widths[i]);
    const uint64_t bytes = widest * (2 * sizeof(Affine) + sizeof(double));
    if (bytes > max_u64(*memory, MIB))
        return FAIL(STATUS_INVALID, "reading %s takes %s beside its parameters; raise --memory",
                    path, size_text(bytes).text);
    SCOPED_MEMORY Affine *affines = NULL;
    SCOPED_MEMORY double *scratch = NULL;
    TRY(ALLOCATE(affines, 2 * widest));
    TRY(ALLOCATE(scratch, widest));
    const Folding folding = {path, settings->precision, affines, affines + widest, scratch};
    for (size_t i = 0; i < layers.count; i++) {
        const ChainLayer *layer = &layers.items[i];
        TRY(compose(&folding, layer->first, layer->dense ? layer->dense : layer->end, layer->inputs,
                    folding.before));
        if (i == 0)
            TRY(take_scaling(folding.before, settings->input_scale, model));
        TRY(fold_layer(&folding, layer, model->parameters + network_offset(&model->network, i)));
    }
    return STATUS_OK;
}
