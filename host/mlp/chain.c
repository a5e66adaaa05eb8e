/* Groups a chain's steps into layers. */
#include "mlp/chain.h"

#include "io/decoder.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Between two layers. Each costs a pass over a sample's width, though it may hold one number. */
enum { MOST_STEPS_IN_A_ROW = 64 };

Status chain_add(Chain *chain, ChainStep step)
{
    return LIST_ADD(chain->steps, step);
}

Status chain_add_batch_norm(Chain *chain, const char *name, const BatchNorm *norm)
{
    const ChainStep steps[] = {
        {CHAIN_ADD, name, norm->mean, -1, .repeat = norm->repeat},
        {CHAIN_NORMALIZE, name, norm->variance, norm->epsilon, .repeat = norm->repeat},
        {CHAIN_MULTIPLY, name, norm->scale, 1, .repeat = norm->repeat},
        {CHAIN_ADD, name, norm->shift, 1, .repeat = norm->repeat}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (steps[i].values.count)
            TRY(chain_add(chain, steps[i]));
    }
    return STATUS_OK;
}

void chain_free(Chain *chain)
{
    free(chain->steps.items);
    names_free(&chain->class_names);
    free(chain->class_numbers.items);
}

typedef struct {
    const char *path;
    ChainLayers *layers;
    const ChainStep *unused; /* the first step that is in no layer yet */
    ChainLayer *open;        /* the last layer, until it has its activation; or NULL */
    uint64_t width;
} Grouping;

static Status refuse_step(const Grouping *grouping, const ChainStep *step, const char *why)
{
    return FAIL(STATUS_INVALID, "in %s, \"%.80s\" %s", grouping->path, step->name, why);
}

static Status refuse_width(const Grouping *grouping, const ChainStep *step, uint64_t width)
{
    return FAIL(STATUS_INVALID,
                "in %s, \"%.80s\" is for %" PRIu64 " numbers, but each sample has %" PRIu64
                " there; save the model again",
                grouping->path, step->name, width, grouping->width);
}

/* It takes all the unused steps before `end`. */
static Status open_layer(Grouping *grouping, const ChainStep *dense, const ChainStep *end)
{
    ChainLayers *layers = grouping->layers;
    const uint64_t inputs = grouping->width, outputs = dense ? dense->outputs : inputs;
    if (layers->count == NETWORK_MAX_LAYERS || max_u64(inputs, outputs) > NETWORK_MAX_WIDTH)
        return FAIL(STATUS_INVALID,
                    "%s is too large: a network has at most %d layers, of width %" PRIu64,
                    grouping->path, NETWORK_MAX_LAYERS, NETWORK_MAX_WIDTH);
    grouping->open = &layers->items[layers->count++];
    *grouping->open = (ChainLayer){grouping->unused, end, dense, inputs, .outputs = outputs};
    grouping->unused = end;
    grouping->width = outputs;
    return STATUS_OK;
}

static Status take_dense(Grouping *grouping, const ChainStep *step)
{
    if (!step->inputs || !step->outputs)
        return refuse_step(grouping, step, "has no weights; leave that layer out");
    if (step->inputs != grouping->width)
        return refuse_width(grouping, step, step->inputs);
    return open_layer(grouping, step, step + 1);
}

static Status take_arithmetic(Grouping *grouping, const ChainStep *step)
{
    const uint64_t count = step->values.count, span = count * max_u64(step->repeat, 1);
    if (count > 1 && (step->repeat ? grouping->width % span : grouping->width != span))
        return refuse_width(grouping, step, span);
    if (step - (grouping->open ? grouping->open->first : grouping->unused) > MOST_STEPS_IN_A_ROW)
        return refuse_step(grouping, step,
                           "follows too many other shifts and scalings; combine them");
    if (grouping->open)
        grouping->unused = grouping->open->end = step + 1;
    return STATUS_OK;
}

static Status take_activation(Grouping *grouping, const ChainStep *step)
{
    const float slope = step->activation == ACTIVATION_LEAKY_RELU ? (float)step->constant : 0;
    if (!isfinite(slope))
        return refuse_step(grouping, step, "has a slope that is NaN or infinite; correct it");
    if (!grouping->open)
        TRY(open_layer(grouping, NULL, step));
    grouping->open->activation = (LayerActivation){step->activation, slope};
    grouping->open = NULL;
    grouping->unused = step + 1;
    return STATUS_OK;
}

static Status take_final(Grouping *grouping, const ChainStep *step)
{
    const bool pairs = step->operation == CHAIN_TWO_CLASSES;
    if (!grouping->open && (pairs || grouping->unused < step || !grouping->layers->count))
        TRY(open_layer(grouping, NULL, step));
    if (pairs)
        grouping->open->is_paired = true;
    grouping->layers->final =
        step->operation == CHAIN_LOG_SOFTMAX ? FINAL_LOG_SOFTMAX : FINAL_SOFTMAX;
    grouping->unused = step + 1;
    return STATUS_OK;
}

static Status take_step(Grouping *grouping, const ChainStep *step)
{
    if (grouping->layers->final)
        return FAIL(STATUS_INVALID,
                    "in %s, \"%.80s\" follows the softmax \"%.80s\", which can only come last; end "
                    "the model there",
                    grouping->path, step->name, step[-1].name);
    switch (step->operation) {
    case CHAIN_DENSE: return take_dense(grouping, step);
    case CHAIN_ACTIVATION: return take_activation(grouping, step);
    case CHAIN_SOFTMAX:
    case CHAIN_LOG_SOFTMAX:
    case CHAIN_TWO_CLASSES: return take_final(grouping, step);
    default: return take_arithmetic(grouping, step);
    }
}

Status chain_find_layers(const Chain *chain, const char *path, ChainLayers *layers)
{
    const ChainStep *steps = chain->steps.items;
    size_t dense = 0;
    while (dense < chain->steps.count && steps[dense].operation != CHAIN_DENSE)
        dense++;
    if (dense == chain->steps.count)
        return FAIL(STATUS_INVALID, "%s has no dense layer; give a network that has one", path);
    layers->count = 0;
    layers->final = FINAL_NONE;
    Grouping grouping = {path, layers, steps, .width = steps[dense].inputs};
    const ChainStep *end = steps + chain->steps.count;
    for (const ChainStep *step = steps; step < end; step++)
        TRY(take_step(&grouping, step));
    return grouping.unused < end ? open_layer(&grouping, NULL, end) : STATUS_OK;
}

static Status take_classes(const Chain *chain, const char *path, Model *model)
{
    const Names *names = &chain->class_names;
    const size_t count = names->count + chain->class_numbers.count;
    if (count && count != network_classes(&model->network))
        return FAIL(STATUS_INVALID, "%s has %zu classes for %" PRIu64 " outputs; save it again",
                    path, count, network_outputs(&model->network));
    model->is_trained = count > 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t *numbers = chain->class_numbers.items;
        const bool ascends = !i || (numbers ? numbers[i - 1] < numbers[i]
                                            : strcmp(names->items[i - 1], names->items[i]) < 0);
        if (!ascends || (!numbers && !is_utf8(names->items[i])))
            return FAIL(STATUS_INVALID,
                        "the classes of %s are not in ascending order, or not UTF-8; save it with "
                        "sorted classes, or with none",
                        path);
        if (!numbers)
            TRY(names_add(&model->classes, names->items[i]));
        else if (numbers[0] != 0 || numbers[count - 1] != (int64_t)count - 1)
            TRY(LIST_ADD(model->class_numbers, numbers[i]));
    }
    return STATUS_OK;
}

Status chain_build(const Chain *chain, const MlpSettings *settings, uint64_t *memory, Model *model)
{
    const char *path = settings->weights.spec.path;
    if (settings->order.count)
        return status_at(
            FAIL(STATUS_INVALID, "%s has its own order of layers; leave the setting out", path),
            &settings->order_place);
    ChainLayers layers;
    TRY(chain_find_layers(chain, path, &layers));
    Network *network = &model->network;
    network->layer_count = layers.count;
    for (size_t i = 0; i < layers.count; i++) {
        network->widths[i] = layers.items[i].inputs;
        network->widths[i + 1] = layers.items[i].outputs + layers.items[i].is_paired;
        network->activations[i] = layers.items[i].activation;
    }
    network->final = layers.final;
    network_settle_ending(network);
    model->has_activations = true;
    model->gives_vector = chain->gives_vector && network_outputs(network) == 1;
    model->loss = chain->is_regression && !network->final ? LOSS_MSE : LOSS_CROSS_ENTROPY;
    TRY(take_classes(chain, path, model));
    return chain_fold(chain, settings, memory, model);
}
