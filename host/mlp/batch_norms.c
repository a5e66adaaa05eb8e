/* The batch norms of a state_dict. It does not record the activations, so a norm's place is certain
 * only where a Sequential numbers it next to one linear layer: nothing can stand between the two.
 */
#include "mlp/importers.h"

#include "mlp/chain.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define TORCH_EPSILON 1e-5 /* which a state_dict does not hold */

typedef struct {
    char text[256]; /* "net.1", or empty */
} NormName;

static const char *const parts[] = {"running_mean", "running_var",         "weight",
                                    "bias",         "num_batches_tracked", NULL};

typedef struct {
    char text[sizeof(NormName) + 32];
} PartName;

static PartName part_name(const NormName *norm, const char *part)
{
    PartName name;
    snprintf(name.text, sizeof name.text, "%s.%s", norm->text, part);
    return name;
}

static bool is_norm(const Safetensors *file, const NormName *norm)
{
    return *norm->text && json_object_get(file->header, part_name(norm, parts[0]).text) &&
           json_object_get(file->header, part_name(norm, parts[1]).text);
}

static NormName owner_of(const StoredTensor *tensor)
{
    NormName norm = {""};
    const char *dot = strrchr(tensor->name, '.');
    if (dot && name_index(parts, dot + 1) >= 0 && (size_t)(dot - tensor->name) < sizeof norm.text)
        memcpy(norm.text, tensor->name, (size_t)(dot - tensor->name));
    return norm;
}

bool is_batch_norm_tensor(const Safetensors *file, const StoredTensor *tensor)
{
    const NormName norm = owner_of(tensor);
    return !metadata_get(&file->metadata, "offload_model") && is_norm(file, &norm);
}

/* Of "net.3": "net.2" or "net.4". Empty if its name does not end in such a number. */
static NormName neighbour_of(const StoredLayer *layer, int distance)
{
    const NormName own = owner_of(layer->weight);
    const char *dot = strrchr(own.text, '.'), *number = dot ? dot + 1 : own.text;
    const size_t digits = strspn(number, "0123456789");
    NormName neighbour = {""};
    if (digits && digits < 9 && !number[digits])
        snprintf(neighbour.text, sizeof neighbour.text, "%.*s%ld", (int)(number - own.text),
                 own.text, strtol(number, NULL, 10) + distance);
    return neighbour;
}

static Status check_places(const Safetensors *file, const StoredLayer *layers, size_t count)
{
    for (size_t i = 0; i < file->tensors.count; i++) {
        const StoredTensor *tensor = &file->tensors.items[i];
        const NormName norm = owner_of(tensor);
        if (!is_norm(file, &norm))
            continue;
        int neighbours = 0;
        for (size_t k = 0; k < 2 * count; k++)
            neighbours += strcmp(neighbour_of(&layers[k / 2], k % 2 ? 1 : -1).text, norm.text) == 0;
        if (neighbours != 1)
            return FAIL(STATUS_INVALID,
                        "%s does not tell where the batch norm \"%.80s\" stands among the layers "
                        "and their activations; export the model with torch.onnx.export, or in "
                        "Python pass the module itself as weights",
                        file->file.array.path, norm.text);
    }
    return STATUS_OK;
}

/* Empty for NULL. */
static Status numbers_of(const Safetensors *file, const StoredTensor *tensor, Numbers *numbers)
{
    *numbers = (Numbers){0};
    if (!tensor)
        return STATUS_OK;
    TRY(safetensors_check_floats(file, tensor));
    const DType dtype = strcmp(tensor->dtype, "F64") == 0   ? DTYPE_FLOAT64
                        : strcmp(tensor->dtype, "F32") == 0 ? DTYPE_FLOAT32
                        : strcmp(tensor->dtype, "F16") == 0 ? DTYPE_FLOAT16
                                                            : DTYPE_BFLOAT16;
    *numbers = (Numbers){dtype,
                         shape_size(&tensor->shape),
                         dtype_size(dtype),
                         .fd = file->file.source_fd,
                         .offset = tensor->offset,
                         .path = file->file.array.path};
    return STATUS_OK;
}

static Status add_neighbour(const Safetensors *file, const StoredLayer *layer, int distance,
                            Chain *chain)
{
    const NormName name = neighbour_of(layer, distance);
    if (!is_norm(file, &name))
        return STATUS_OK;
    BatchNorm norm = {.epsilon = TORCH_EPSILON};
    Numbers *numbers[] = {&norm.mean, &norm.variance, &norm.scale, &norm.shift};
    const uint64_t width = distance < 0 ? stored_inputs(layer) : stored_outputs(layer);
    const StoredTensor *tensors[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        tensors[i] = safetensors_find(file, part_name(&name, parts[i]).text);
        TRY(numbers_of(file, tensors[i], numbers[i]));
        if (tensors[i] && numbers[i]->count != width)
            return FAIL(STATUS_INVALID,
                        "in %s, the tensor \"%.80s\" of shape %s does not fit \"%.80s\" beside it; "
                        "export the model with torch.onnx.export",
                        file->file.array.path, tensors[i]->name,
                        shape_text(&tensors[i]->shape).text, layer->weight->name);
    }
    return chain_add_batch_norm(chain, tensors[1]->name, &norm);
}

static Status add_layer(const Safetensors *file, const StoredLayer *layer, Chain *chain)
{
    ChainStep dense = {CHAIN_DENSE, layer->weight->name, .constant = 1,
                       .inputs = stored_inputs(layer), .outputs = stored_outputs(layer)};
    TRY(add_neighbour(file, layer, -1, chain));
    TRY(numbers_of(file, layer->weight, &dense.values));
    TRY(chain_add(chain, dense));
    if (layer->bias) {
        ChainStep bias = {CHAIN_ADD, layer->bias->name, .constant = 1};
        TRY(numbers_of(file, layer->bias, &bias.values));
        TRY(chain_add(chain, bias));
    }
    TRY(add_neighbour(file, layer, 1, chain));
    /* The job names the activation later. Nothing is folded across its place. */
    return chain_add(chain, (ChainStep){CHAIN_ACTIVATION, .name = layer->weight->name});
}

Status fold_batch_norms(const Safetensors *file, const StoredLayer *layers,
                        const MlpSettings *settings, uint64_t *memory, Model *model)
{
    TRY(check_places(file, layers, model->network.layer_count));
    SCOPED(chain_free) Chain chain = {0};
    for (size_t i = 0; i < model->network.layer_count; i++)
        TRY(add_layer(file, &layers[i], &chain));
    model->notice =
        "a state_dict does not hold the eps of its batch norms, so PyTorch's default of "
        "1e-5 is taken; if they had another, export the model with torch.onnx.export, "
        "or in Python pass the module itself as weights";
    return chain_fold(&chain, settings, memory, model);
}
