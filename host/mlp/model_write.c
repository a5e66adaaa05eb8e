#include "mlp/model.h"

#include "io/json.h"
#include "io/number_text.h"
#include "io/safetensors.h"

#include <stdio.h>
#include <stdlib.h>

/* The format's metadata holds only text, so a list is JSON within it. One that is absent is left
 * out. */
static Status add_list(Metadata *metadata, const char *key, char *const *names,
                       const double *numbers, size_t count)
{
    if (!count || (!names && !numbers))
        return STATUS_OK;
    Text list = {0};
    JsonWriter json = json_into_text(&list);
    json_open(&json, '[');
    for (size_t i = 0; i < count; i++) {
        if (names)
            json_put_string(&json, names[i]);
        else
            json_put_real(&json, numbers[i]);
    }
    json_close(&json, ']');
    json_finish(&json);
    if (!list.failed)
        list.data[--list.length] = '\0'; /* the line's end */
    return metadata_add_text(metadata, key, &list);
}

static Status add_names(Metadata *metadata, const char *key, const Names *names)
{
    return add_list(metadata, key, names->items, NULL, names->count);
}

static Status describe(const Model *model, uint64_t epochs, Metadata *metadata)
{
    const Scaling *scaling = &model->scaling;
    TRY(metadata_add(metadata, "format", "pt")); /* which some loaders insist on */
    TRY(metadata_add(metadata, "offload_model", integer_text(MODEL_FORMAT).text));
    TRY(metadata_add(metadata, "activation", activation_names[model->network.activation]));
    TRY(metadata_add(metadata, "loss", loss_names[model->loss]));
    TRY(metadata_add(metadata, "task", model->classifier ? "classification" : "regression"));
    TRY(metadata_add(metadata, "epochs", integer_text((int64_t)epochs).text));
    TRY(metadata_add(metadata, "input_scale", real_text(scaling->factor).text));
    const size_t inputs = model->network.widths[0];
    TRY(add_list(metadata, "input_mean", NULL, scaling->means, inputs));
    if (!scaling->rounds_first)
        TRY(add_list(metadata, "input_mean_remainder", NULL, scaling->remainders, inputs));
    TRY(add_list(metadata, "input_std", NULL, scaling->deviations, inputs));
    TRY(add_names(metadata, "columns", &model->columns));
    TRY(add_names(metadata, "label_columns", &model->label_columns));
    return add_names(metadata, "classes", &model->classes);
}

/* In a Sequential, an activation stands between each two layers. */
static void name_tensors(const Model *model, FloatTensor *tensors)
{
    const Network *network = &model->network;
    for (size_t i = 0; i < network->layer_count; i++) {
        const uint64_t inputs = network->widths[i], outputs = network->widths[i + 1];
        FloatTensor *weight = &tensors[2 * i], *bias = weight + 1;
        *weight = (FloatTensor){.shape = {2, {outputs, inputs}},
                                .data = model->parameters + network_offset(network, i)};
        *bias = (FloatTensor){.shape = {1, {outputs}}, .data = weight->data + outputs * inputs};
        snprintf(weight->name, sizeof weight->name, "%u.weight", (unsigned)(2 * i));
        snprintf(bias->name, sizeof bias->name, "%u.bias", (unsigned)(2 * i));
    }
}

Status model_write(const Model *model, uint64_t epochs, const PendingFile *file)
{
    const size_t count = 2 * model->network.layer_count;
    FloatTensor *tensors = calloc(count, sizeof *tensors);
    if (!tensors)
        return FAIL_NO_MEMORY();
    name_tensors(model, tensors);
    Metadata metadata = {0};
    Status status = describe(model, epochs, &metadata);
    if (status == STATUS_OK)
        status = safetensors_write(file, &metadata, tensors, count);
    metadata_free(&metadata);
    free(tensors);
    return status;
}
