#include "mlp/model.h"

#include "core/machine.h"
#include "io/number_text.h"
#include "io/safetensors.h"
#include "mlp/metadata.h"
#include "mlp/missing.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *const loss_names[3] = {"cross_entropy", "mse", NULL};
const char *const optimizer_names[4] = {"sgd", "adam", "adamw", NULL};

/* The host keeps the parameters and the optimizer's moments, to save them. */
static int host_copies(const MlpSettings *settings)
{
    return 1 + (settings->train.given ? optimizer_moments(&settings->training.optimizer) : 0);
}

Status model_allocate_parameters(const MlpSettings *settings, uint64_t *memory, Model *model)
{
    const uint64_t count = network_parameter_count(&model->network);
    if (count == 0 || count > machine_memory() / sizeof(float))
        return FAIL(STATUS_INVALID,
                    "the network's %" PRIu64 " parameters do not fit in memory; narrow its layers",
                    count);
    const int copies = host_copies(settings);
    const uint64_t bytes = count * sizeof(float) * copies;
    if (bytes >= *memory)
        return FAIL(STATUS_INVALID,
                    "the network's parameters%s alone take %s, and the memory budget is %s; raise "
                    "--memory, or narrow its layers",
                    copies > 1 ? " and optimizer state" : "", size_text(bytes).text,
                    size_text(*memory).text);
    *memory -= bytes;
    return ALLOCATE(model->parameters, count);
}

Status scaling_allocate(Scaling *scaling, uint64_t width)
{
    TRY(ALLOCATE(scaling->means, 3 * width));
    scaling->remainders = scaling->means + width;
    scaling->deviations = scaling->remainders + width;
    return STATUS_OK;
}

Status model_allocate_means(Model *model)
{
    return scaling_allocate(&model->scaling, model->network.widths[0]);
}

Status model_allocate_target_means(Model *model)
{
    model->targets = (Scaling){.factor = 1, .rounds_first = true};
    return scaling_allocate(&model->targets, network_outputs(&model->network));
}

void model_free_target_means(Model *model)
{
    free(model->targets.means);
    model->targets = (Scaling){0};
}

void model_free_means(Model *model)
{
    free(model->scaling.means);
    model->scaling = (Scaling){.factor = model->scaling.factor};
    model_free_target_means(model);
}

void model_free(Model *model)
{
    free(model->parameters);
    model_free_means(model);
    names_free(&model->columns);
    names_free(&model->label_columns);
    names_free(&model->classes);
    free(model->class_numbers.items);
    encoding_free(&model->encoding);
    free(model->fills);
}

void append_layers(Text *text, const Network *network)
{
    for (size_t i = 0; i <= network->layer_count; i++)
        text_printf(text, "%s%" PRIu64, i ? ", " : "[", network->widths[i]);
    text_append(text, "]");
}

static Status check_layers(const MlpSettings *settings, const Model *model)
{
    const Network *stored = &model->network;
    bool same = settings->network.layer_count == stored->layer_count;
    for (size_t i = 0; same && i <= stored->layer_count; i++) {
        const uint64_t given = settings->network.widths[i];
        same = !given || given == stored->widths[i] ||
               (i == 0 && encoding_has_columns(&model->encoding, given));
    }
    if (same || !settings->layers_given.given)
        return STATUS_OK;
    SCOPED_TEXT layers = {0};
    append_layers(&layers, stored);
    error_set(STATUS_INVALID, "%s has the layers %s; give those, or leave the setting out",
              settings->weights.spec.path, text_string(&layers));
    return status_at(STATUS_INVALID, &settings->layers_given.place);
}

static Status settle_activation(const MlpSettings *settings, Model *model)
{
    const char *path = settings->weights.spec.path;
    const bool given = settings->activation_given.given;
    Network *network = &model->network;
    if (!model->has_activations && path && !given && network->layer_count > 1)
        return FAIL(STATUS_INVALID,
                    "%s does not say which activation it was trained with; add it to the job, as "
                    "in activation = \"relu\";",
                    path);
    if (!model->has_activations)
        return activations_apply(&settings->activations, network);
    bool agree = true;
    if (given)
        TRY(activations_agree(&settings->activations, network, &agree));
    if (agree)
        return STATUS_OK;
    char own[ACTIVATIONS_TEXT_SIZE];
    activations_spell(network, own);
    const char *quote = network_has_one_activation(network) ? "\"" : "";
    return FAIL(STATUS_INVALID,
                "%s was trained with activation = %s%s%s; give that, or leave the setting out",
                path, quote, own, quote);
}

static Status refuse_scaling(const MlpSettings *settings, const Model *model, const Given *setting)
{
    SCOPED_TEXT scale = {0};
    text_printf(&scale, "input_scale = %.7g", model->scaling.factor);
    error_set(
        STATUS_INVALID,
        "%s was trained with %s, and scales its inputs in the same way; leave the setting out",
        settings->weights.spec.path,
        model->scaling.means         ? "standardize = true"
        : model->scaling.factor != 1 ? text_string(&scale)
                                     : "its inputs as they are");
    return status_at(STATUS_INVALID, &setting->place);
}

static Status settle_scaling(const MlpSettings *settings, Model *model)
{
    const double typing_error = 1e-5; /* 0.00392157 is 1/255 */
    Scaling *scaling = &model->scaling;
    if (!scaling->means && scaling->factor != 1 && settings->standardize)
        return refuse_scaling(settings, model, &settings->standardize_given);
    if (!model->described && !scaling->means && settings->standardize && !settings->train.given)
        return status_at(FAIL(STATUS_INVALID,
                              "%s holds no means, and there is no train data to take them from; "
                              "standardize the inputs yourself, and leave the setting out",
                              settings->weights.spec.path),
                         &settings->standardize_given.place);
    if (!model->described) /* an importer's means have taken it in */
        scaling->factor *= scaling->means ? 1 : (float)settings->input_scale;
    else if (settings->standardize_given.given && settings->standardize != (scaling->means != NULL))
        return refuse_scaling(settings, model, &settings->standardize_given);
    else if (settings->input_scale_given.given &&
             fabs(settings->input_scale / scaling->factor - 1) > typing_error)
        return refuse_scaling(settings, model, &settings->input_scale_given);
    return STATUS_OK;
}

static Status settle_loss(const MlpSettings *settings, Model *model)
{
    const Network *network = &model->network;
    const bool one_class = network_classes(network) == 1;
    if (settings->loss_given.given)
        model->loss = settings->training.loss;
    else if (!model->described && one_class)
        model->loss = LOSS_MSE;
    if (model->loss == LOSS_CROSS_ENTROPY && one_class)
        return FAIL(STATUS_INVALID,
                    "cross_entropy needs an output for each class, and the last layer has 1; give "
                    "it 2 for two classes, end the list of activations with \"sigmoid\", or set "
                    "loss = \"mse\"");
    model->classifier |= loss_has_accuracy(model->loss, network);
    return STATUS_OK;
}

/* As PyTorch does: uniform within 1 / sqrt(inputs) of zero. */
static void initialise_parameters(const Network *network, uint64_t seed, float *parameters)
{
    enum { WORDS_AT_ONCE = 1024 };
    for (size_t layer = 0; layer < network->layer_count; layer++) {
        const PhiloxStream stream = philox_stream(seed, "parameters", (uint32_t)layer, 0);
        const float bound = (float)(1 / sqrt((double)network->widths[layer]));
        const uint64_t count = (network->widths[layer] + 1) * network->widths[layer + 1];
        for (uint64_t first = 0; first < count; first += WORDS_AT_ONCE) {
            uint32_t words[WORDS_AT_ONCE];
            const uint64_t taken = min_u64(WORDS_AT_ONCE, count - first);
            philox_fill(&stream, first, taken, words);
            for (uint64_t i = 0; i < taken; i++)
                *parameters++ = bound * ((float)(words[i] >> 8) * 0x1p-23F - 1);
        }
    }
}

Status model_make_parameters(const MlpSettings *settings, uint64_t *memory, Model *model)
{
    TRY(status_at(model_allocate_parameters(settings, memory, model),
                  &settings->layers_given.place));
    initialise_parameters(&model->network, settings->training.seed, model->parameters);
    return STATUS_OK;
}

Status model_take_widths(const MlpSettings *settings, uint64_t *memory, Model *model)
{
    if (settings->weights.spec.path || !settings->train.x.spec.path ||
        (model->parameters && model->network.widths[0] == settings->network.widths[0]))
        return STATUS_OK;
    if (model->parameters)
        *memory +=
            network_parameter_count(&settings->network) * sizeof(float) * host_copies(settings);
    free(model->parameters);
    model->parameters = NULL;
    return model_make_parameters(settings, memory, model);
}

Status model_create(const MlpSettings *settings, uint64_t *memory, Model *model)
{
    *model = (Model){.scaling.factor = 1};
    if (settings->weights.spec.path) {
        TRY(status_at(model_read(settings, memory, model), &settings->weights.place));
        TRY(check_layers(settings, model));
    } else {
        model->network = settings->network;
        if (network_has_widths(&model->network))
            TRY(model_make_parameters(settings, memory, model));
    }
    model->missing = missing_setting(settings, &settings->predict);
    TRY(status_at(settle_activation(settings, model), &settings->activation_given.place));
    if (!network_outputs(&model->network) && model->network.final == FINAL_SIGMOID)
        return status_at(FAIL(STATUS_INVALID, "before a sigmoid the last width cannot be \"auto\"; "
                                              "give 1 for two classes, or 1 for each target"),
                         &settings->layers_given.place);
    TRY(settle_scaling(settings, model));
    return status_at(settle_loss(settings, model), &settings->loss_given.place);
}

static Status add_names(Metadata *metadata, const char *key, const Names *names)
{
    return metadata_add_list(metadata, key, names->items, NULL, names->count);
}

int model_format(const Model *model)
{
    const Network *network = &model->network;
    const LayerActivation first =
        network->layer_count > 1 ? network->activations[0] : network->unused;
    if (!network_has_one_activation(network) || first.kind == ACTIVATION_LEAKY_RELU)
        return 2;
    if (model_scales_targets(model) || model->encoding.categories.count ||
        (model->classifier && model->class_numbers.count))
        return 2;
    return 1;
}

static Status describe(const Model *model, uint64_t epochs, Metadata *metadata)
{
    const Scaling *scaling = &model->scaling;
    TRY(metadata_add(metadata, "format", "pt")); /* which some loaders insist on */
    TRY(metadata_add(metadata, "offload_model", integer_text(model_format(model)).text));
    char activations[ACTIVATIONS_TEXT_SIZE];
    activations_spell(&model->network, activations);
    TRY(metadata_add(metadata, "activation", activations));
    TRY(metadata_add(metadata, "loss", loss_names[model->loss]));
    TRY(metadata_add(metadata, "task", model->classifier ? "classification" : "regression"));
    TRY(metadata_add(metadata, "epochs", integer_text((int64_t)epochs).text));
    TRY(metadata_add(metadata, "input_scale", real_text(scaling->factor).text));
    const size_t inputs = model->network.widths[0];
    TRY(metadata_add_list(metadata, "input_mean", NULL, scaling->means, inputs));
    if (!scaling->rounds_first)
        TRY(metadata_add_list(metadata, "input_mean_remainder", NULL, scaling->remainders, inputs));
    TRY(metadata_add_list(metadata, "input_std", NULL, scaling->deviations, inputs));
    TRY(add_names(metadata, "columns", &model->columns));
    TRY(add_names(metadata, "label_columns", &model->label_columns));
    TRY(add_names(metadata, "classes", &model->classes));
    if (scaling->is_folded)
        TRY(metadata_add(metadata, "input_mean_folded", "true"));
    if (model->gives_vector)
        TRY(metadata_add(metadata, "gives_vector", "true"));
    return model_describe_data(model, metadata);
}

Status model_write(const Model *model, uint64_t epochs, const PendingFile *file)
{
    const Network *network = &model->network;
    SCOPED_MEMORY FloatTensor *tensors = NULL;
    TRY(ALLOCATE(tensors, 2 * network->layer_count));
    /* In a Sequential, an activation stands between each two layers. */
    for (size_t i = 0; i < network->layer_count; i++) {
        const uint64_t inputs = network->widths[i], outputs = network->widths[i + 1];
        FloatTensor *weight = &tensors[2 * i], *bias = weight + 1;
        *weight = (FloatTensor){.shape = {2, {outputs, inputs}},
                                .data = model->parameters + network_offset(network, i)};
        *bias = (FloatTensor){.shape = {1, {outputs}}, .data = weight->data + outputs * inputs};
        snprintf(weight->name, sizeof weight->name, "%u.weight", (unsigned)(2 * i));
        snprintf(bias->name, sizeof bias->name, "%u.bias", (unsigned)(2 * i));
    }
    SCOPED(metadata_free) Metadata metadata = {0};
    TRY(describe(model, epochs, &metadata));
    return safetensors_write(file, &metadata, tensors, 2 * network->layer_count);
}
