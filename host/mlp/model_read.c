/* Reads offload's own models, and any other safetensors file that holds a chain of linear layers.
 */

#include "io/number_text.h"
#include "mlp/importers.h"
#include "mlp/metadata.h"
#include "mlp/rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path;
    const Safetensors *file;
    Model *model;
    StoredLayer layers[NETWORK_MAX_LAYERS];
    bool has_batch_norms;
} Reading;

/* The length of "fc1." in "fc1.weight"; -1 if the name has another ending. */
static int layer_name_length(const char *name, const char *ending)
{
    const int length = (int)strlen(name) - (int)strlen(ending);
    return length >= 0 && strcmp(name + length, ending) == 0 ? length : -1;
}

static int compare_tensors(const void *a, const void *b)
{
    return compare_naturally(((const StoredTensor *)a)->name, ((const StoredTensor *)b)->name);
}

static Status refuse_tensor(const Reading *reading, const StoredTensor *tensor)
{
    return FAIL(STATUS_INVALID,
                "in %s, the tensor \"%.80s\" of shape %s is not a linear layer's weight or bias; "
                "save a network of linear layers and batch norms alone, with names such as "
                "\"0.weight\" and \"0.bias\"",
                reading->path, tensor->name, shape_text(&tensor->shape).text);
}

static Status add_layer(Reading *reading, const StoredTensor *weight)
{
    Network *network = &reading->model->network;
    const size_t layer = network->layer_count;
    const uint64_t outputs = weight->shape.dims[0], inputs = weight->shape.dims[1];
    if (weight->shape.rank != 2 || !inputs || !outputs)
        return refuse_tensor(reading, weight);
    if (layer == NETWORK_MAX_LAYERS || max_u64(inputs, outputs) > NETWORK_MAX_WIDTH)
        return FAIL(STATUS_INVALID,
                    "%s is too large: a network has at most %d layers, of width %" PRIu64,
                    reading->path, NETWORK_MAX_LAYERS, NETWORK_MAX_WIDTH);
    int length = layer_name_length(weight->name, "weight");
    length -= length > 0 && strchr("._/", weight->name[length - 1]);
    reading->layers[network->layer_count++] = (StoredLayer){weight, NULL, length};
    return STATUS_OK;
}

static Status add_bias(Reading *reading, const StoredTensor *bias)
{
    const int length = layer_name_length(bias->name, "bias");
    for (size_t i = 0; length >= 0 && i < reading->model->network.layer_count; i++) {
        const char *weight = reading->layers[i].weight->name;
        if (layer_name_length(weight, "weight") == length &&
            strncmp(weight, bias->name, (size_t)length) == 0) {
            reading->layers[i].bias = bias;
            return STATUS_OK;
        }
    }
    return refuse_tensor(reading, bias);
}

static Status take_widths(const Reading *reading)
{
    Network *network = &reading->model->network;
    for (size_t i = 0; i < network->layer_count; i++) {
        const StoredLayer *layer = &reading->layers[i];
        if (layer->bias && !stored_bias_fits(layer))
            return FAIL(STATUS_INVALID,
                        "in %s, the tensor \"%.80s\" of shape %s does not fit its weight, of shape "
                        "%s; store each weight as outputs x inputs, with a bias for each output",
                        reading->path, layer->bias->name, shape_text(&layer->bias->shape).text,
                        shape_text(&layer->weight->shape).text);
        network->widths[i] = stored_inputs(layer);
        network->widths[i + 1] = stored_outputs(layer);
    }
    return STATUS_OK;
}

static Status find_layers(Reading *reading, const MlpSettings *settings)
{
    StoredTensor *tensors = reading->file->tensors.items;
    const size_t count = reading->file->tensors.count;
    if (!count)
        return FAIL(STATUS_INVALID, "%s holds no tensors; save the model again", reading->path);
    reading->model->network.layer_count = 0;
    qsort(tensors, count, sizeof *tensors, compare_tensors);
    for (size_t i = 0; i < count; i++) {
        if (is_batch_norm_tensor(reading->file, &tensors[i]))
            reading->has_batch_norms = true;
        else if (layer_name_length(tensors[i].name, "weight") >= 0)
            TRY(add_layer(reading, &tensors[i]));
    }
    if (!reading->model->network.layer_count)
        return refuse_tensor(reading, tensors);
    for (size_t i = 0; i < count; i++) {
        if (is_batch_norm_tensor(reading->file, &tensors[i]))
            continue;
        if (layer_name_length(tensors[i].name, "weight") < 0)
            TRY(add_bias(reading, &tensors[i]));
        TRY(safetensors_check_floats(reading->file, &tensors[i]));
    }
    TRY(layers_arrange(settings, reading->layers, reading->model->network.layer_count));
    return take_widths(reading);
}

Status weights_check_range(const char *path, const char *name, Precision precision,
                           const float *values, uint64_t count)
{
    const uint64_t at = precision_find_overflow(precision, values, count);
    if (at == count)
        return STATUS_OK;
    if (!all_finite(values, count))
        return FAIL(STATUS_INVALID,
                    "in %s, the tensor \"%.80s\" holds NaN or infinity as float32; use a model "
                    "from before its training diverged",
                    path, name);
    return FAIL(
        STATUS_INVALID,
        "in %s, the tensor \"%.80s\" holds %s, which overflows %s; use precision = \"fp32\"", path,
        name, real_text(values[at]).text, precision_names[precision]);
}

static Status read_tensor(const Reading *reading, const StoredTensor *tensor, Precision precision,
                          float *to)
{
    TRY(safetensors_read_floats(reading->file, tensor, to));
    return weights_check_range(reading->path, tensor->name, precision, to,
                               shape_size(&tensor->shape));
}

static Status read_parameters(const Reading *reading, Precision precision)
{
    Model *model = reading->model;
    for (size_t i = 0; i < model->network.layer_count; i++) {
        float *weights = model->parameters + network_offset(&model->network, i);
        const StoredLayer *layer = &reading->layers[i];
        TRY(read_tensor(reading, layer->weight, precision, weights));
        if (layer->bias)
            TRY(read_tensor(reading, layer->bias, PRECISION_FP32,
                            weights + shape_size(&layer->weight->shape)));
    }
    return STATUS_OK;
}

static Status refuse_metadata(const Reading *reading, const char *key)
{
    return metadata_refuse(reading->file, key);
}

static Status read_word(const Reading *reading, const char *key, const char *const *words,
                        int *index)
{
    const char *text = metadata_get(&reading->file->metadata, key);
    *index = text ? name_index(words, text) : -1;
    return *index < 0 ? refuse_metadata(reading, key) : STATUS_OK;
}

static bool is_true(const Reading *reading, const char *key)
{
    const char *text = metadata_get(&reading->file->metadata, key);
    return text && strcmp(text, "true") == 0;
}

static Status read_scaling(const Reading *reading)
{
    Model *model = reading->model;
    Scaling *scaling = &model->scaling;
    const char *factor = metadata_get(&reading->file->metadata, "input_scale");
    char *end = NULL;
    scaling->factor = factor ? (float)parse_double(factor, &end) : 0;
    if (!end || *end || !isnormal(scaling->factor))
        return refuse_metadata(reading, "input_scale");
    if (!metadata_get(&reading->file->metadata, "input_mean"))
        return STATUS_OK;
    const uint64_t inputs = model->network.widths[0];
    TRY(model_allocate_means(model));
    TRY(metadata_read_list(reading->file, "input_mean", inputs, NULL, scaling->means));
    TRY(metadata_read_list(reading->file, "input_std", inputs, NULL, scaling->deviations));
    scaling->is_folded = is_true(reading, "input_mean_folded");
    scaling->rounds_first = !metadata_get(&reading->file->metadata, "input_mean_remainder");
    if (!scaling->rounds_first)
        TRY(metadata_read_list(reading->file, "input_mean_remainder", inputs, NULL,
                               scaling->remainders));
    for (uint64_t i = 0; i < inputs; i++) {
        if (scaling->deviations[i] <= 0)
            return refuse_metadata(reading, "input_std");
        scaling->rounds_first &= scaling->means[i] == (float)scaling->means[i] &&
                                 scaling->deviations[i] == (float)scaling->deviations[i];
    }
    return STATUS_OK;
}

static Status read_names(const Reading *reading)
{
    Model *model = reading->model;
    const Names *classes = &model->classes;
    TRY(metadata_read_list(reading->file, "columns", model->network.widths[0], &model->columns,
                           NULL));
    TRY(metadata_read_list(reading->file, "label_columns", 0, &model->label_columns, NULL));
    TRY(metadata_read_list(reading->file, "classes", network_classes(&model->network),
                           &model->classes, NULL));
    for (size_t i = 1; i < classes->count; i++) {
        if (strcmp(classes->items[i - 1], classes->items[i]) >= 0)
            return refuse_metadata(reading, "classes");
    }
    return STATUS_OK;
}

static Status read_activations(const Reading *reading)
{
    const char *text = metadata_get(&reading->file->metadata, "activation");
    if (!text)
        return refuse_metadata(reading, "activation");
    ActivationList list = {.is_list = text[0] == '['};
    SCOPED(names_free) Names names = {0};
    TRY(list.is_list ? metadata_read_list(reading->file, "activation", 0, &names, NULL)
                     : names_add(&names, text));
    Status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < names.count; i++)
        status = activations_add(&list, names.items[i]);
    if (status == STATUS_OK)
        status = activations_apply(&list, &reading->model->network);
    reading->model->has_activations = true;
    return status == STATUS_INVALID ? refuse_metadata(reading, "activation") : status;
}

static Status read_description(const Reading *reading)
{
    static const char *const tasks[] = {"regression", "classification", NULL};
    Model *model = reading->model;
    const char *format = metadata_get(&reading->file->metadata, "offload_model");
    if (!format)
        return STATUS_OK;
    if (format[0] < '1' || format[0] > '0' + NEWEST_MODEL_FORMAT || format[1])
        return FAIL(STATUS_INVALID, "%s is a model of format %.16s; it needs a newer offload",
                    reading->path, format);
    int loss, task;
    TRY(read_activations(reading));
    TRY(read_word(reading, "loss", loss_names, &loss));
    TRY(read_word(reading, "task", tasks, &task));
    model->described = true;
    model->loss = (Loss)loss;
    model->classifier = task == 1;
    model->gives_vector = is_true(reading, "gives_vector") && network_outputs(&model->network) == 1;
    TRY(read_scaling(reading));
    TRY(read_names(reading));
    return model_read_data(reading->file, model);
}

Status model_read(const MlpSettings *settings, uint64_t *memory, Model *model)
{
    const char *path = settings->weights.spec.path;
    bool is_imported;
    TRY(model_import(settings, memory, model, &is_imported));
    if (is_imported)
        return STATUS_OK;
    SCOPED(safetensors_close) Safetensors file;
    TRY(safetensors_open(path, &file));
    if (metadata_get(&file.metadata, "offload_checkpoint"))
        return FAIL(STATUS_INVALID,
                    "%s is a checkpoint; name the model.safetensors beside it, or "
                    "continue its run with --resume",
                    path);
    model->source = file.file.source;
    Reading reading = {path, &file, .model = model};
    TRY(find_layers(&reading, settings));
    TRY(read_description(&reading));
    if (reading.has_batch_norms)
        return fold_batch_norms(&file, reading.layers, settings, memory, model);
    TRY(model_allocate_parameters(settings, memory, model));
    return read_parameters(&reading, settings->precision);
}
