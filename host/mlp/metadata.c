#include "mlp/metadata.h"

#include "io/json.h"
#include "io/number_text.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool encoding_has_columns(const Encoding *encoding, uint64_t count)
{
    uint64_t used = 0;
    for (size_t i = 0; i < encoding->columns.count; i++)
        used += encoding_starts_column(encoding, i);
    return used && (count == used || count == encoding->column_count);
}

void encoding_free(Encoding *encoding)
{
    names_free(&encoding->categories);
    free(encoding->columns.items);
    *encoding = (Encoding){0};
}

static Status add_any_list(Metadata *metadata, const char *key, char *const *names,
                           const double *numbers, const int64_t *integers, size_t count)
{
    if (!count || (!names && !numbers && !integers))
        return STATUS_OK;
    SCOPED_TEXT list = {0};
    JsonWriter json = json_into_text(&list);
    json_open(&json, '[');
    for (size_t i = 0; i < count; i++) {
        if (names)
            json_put_string(&json, names[i]);
        else if (numbers)
            json_put_real(&json, numbers[i]);
        else
            json_put_integer(&json, integers[i]);
    }
    json_close(&json, ']');
    json_flush(&json);
    return metadata_add_text(metadata, key, &list);
}

Status metadata_add_list(Metadata *metadata, const char *key, char *const *names,
                         const double *numbers, size_t count)
{
    return add_any_list(metadata, key, names, numbers, NULL, count);
}

static Status add_integers(Metadata *metadata, const char *key, const Integers *integers)
{
    return add_any_list(metadata, key, NULL, NULL, integers->items, integers->count);
}

Status model_describe_data(const Model *model, Metadata *metadata)
{
    const Encoding *encoding = &model->encoding;
    const size_t inputs = model->network.widths[0], outputs = network_outputs(&model->network);
    if (model_scales_targets(model)) {
        TRY(metadata_add_list(metadata, "target_mean", NULL, model->targets.means, outputs));
        TRY(metadata_add_list(metadata, "target_std", NULL, model->targets.deviations, outputs));
    }
    if (model->classifier)
        TRY(add_integers(metadata, "class_numbers", &model->class_numbers));
    if (encoding->categories.count) {
        TRY(metadata_add_list(metadata, "categories", encoding->categories.items, NULL, inputs));
        TRY(add_integers(metadata, "column_places", &encoding->columns));
        TRY(metadata_add(metadata, "column_count",
                         integer_text((int64_t)encoding->column_count).text));
    }
    return metadata_add_list(metadata, "input_fill", NULL, model->fills, inputs);
}

Status metadata_refuse(const Safetensors *file, const char *key)
{
    return FAIL(STATUS_INVALID,
                "in the metadata of %s, \"%s\" is missing or does not fit the weights; correct it, "
                "or save the weights without metadata",
                file->file.array.path, key);
}

Status metadata_read_list(const Safetensors *file, const char *key, uint64_t count, Names *names,
                          double *numbers)
{
    const char *text = metadata_get(&file->metadata, key);
    if (!text)
        return names ? STATUS_OK : metadata_refuse(file, key);
    errno = 0;
    json_t *list = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    if (!list && errno == ENOMEM)
        return FAIL_NO_MEMORY();
    const size_t size = json_array_size(list);
    Status status = size && (size == count || !count) ? STATUS_OK : metadata_refuse(file, key);
    for (size_t i = 0; status == STATUS_OK && i < size; i++) {
        const json_t *item = json_array_get(list, i);
        if (names && json_is_string(item))
            status = names_add(names, json_string_value(item));
        else if (!names && json_is_real(item) && isfinite((float)json_real_value(item)))
            numbers[i] = json_real_value(item);
        else
            status = metadata_refuse(file, key);
    }
    json_decref(list);
    return status;
}

/* Each is at least `step` above the one before. */
static Status read_ascending(const Safetensors *file, const char *key, uint64_t count, int step,
                             Integers *integers)
{
    SCOPED_MEMORY double *numbers = NULL;
    TRY(ALLOCATE(numbers, count));
    TRY(metadata_read_list(file, key, count, NULL, numbers));
    for (uint64_t i = 0; i < count; i++) {
        if (numbers[i] != floor(numbers[i]) || fabs(numbers[i]) >= 0x1p53 ||
            (i && numbers[i] < numbers[i - 1] + step))
            return metadata_refuse(file, key);
        TRY(LIST_ADD(*integers, (int64_t)numbers[i]));
    }
    return STATUS_OK;
}

static Status read_targets(const Safetensors *file, Model *model)
{
    const uint64_t outputs = network_outputs(&model->network);
    if (!network_ends_linear(&model->network))
        return metadata_refuse(file, "target_mean");
    TRY(model_allocate_target_means(model));
    TRY(metadata_read_list(file, "target_mean", outputs, NULL, model->targets.means));
    TRY(metadata_read_list(file, "target_std", outputs, NULL, model->targets.deviations));
    for (uint64_t i = 0; i < outputs; i++) {
        if ((float)model->targets.deviations[i] <= 0)
            return metadata_refuse(file, "target_std");
    }
    return STATUS_OK;
}

static Status read_encoding(const Safetensors *file, uint64_t inputs, Encoding *encoding)
{
    const char *count = metadata_get(&file->metadata, "column_count");
    TRY(metadata_read_list(file, "categories", inputs, &encoding->categories, NULL));
    TRY(read_ascending(file, "column_places", inputs, 0, &encoding->columns));
    encoding->column_count = count ? strtoull(count, NULL, 10) : 0;
    const int64_t *places = encoding->columns.items;
    if (places[0] < 0 || (uint64_t)places[inputs - 1] >= encoding->column_count)
        return metadata_refuse(file, "column_count");
    char *const *names = encoding->categories.items;
    for (uint64_t i = 1; i < inputs; i++) {
        if (!encoding_starts_column(encoding, i) &&
            (!*names[i - 1] || strcmp(names[i - 1], names[i]) >= 0))
            return metadata_refuse(file, "categories");
    }
    return STATUS_OK;
}

Status model_read_data(const Safetensors *file, Model *model)
{
    const Metadata *metadata = &file->metadata;
    const uint64_t inputs = model->network.widths[0];
    if (metadata_get(metadata, "target_mean"))
        TRY(read_targets(file, model));
    if (metadata_get(metadata, "class_numbers") && model->classes.count)
        return metadata_refuse(file, "class_numbers");
    if (metadata_get(metadata, "class_numbers"))
        TRY(read_ascending(file, "class_numbers", network_classes(&model->network), 1,
                           &model->class_numbers));
    if (metadata_get(metadata, "categories"))
        TRY(read_encoding(file, inputs, &model->encoding));
    if (!metadata_get(metadata, "input_fill"))
        return STATUS_OK;
    TRY(ALLOCATE(model->fills, inputs));
    return metadata_read_list(file, "input_fill", inputs, NULL, model->fills);
}
