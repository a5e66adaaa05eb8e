#include "mlp/meaning.h"

#include "io/number_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PREFIX "mlp."
#define ORDER_KEY PREFIX "order"
#define NAME_KEY " name"
#define SIZE_KEY " size"
#define TIME_KEY " time"

typedef struct {
    Metadata *parts;
    Text value;
    Status status;
} Writing;

/* Adds the value that has been built. */
static void put(Writing *writing, const char *setting, const char *suffix)
{
    char key[64];
    snprintf(key, sizeof key, PREFIX "%s%s", setting, suffix);
    if (writing->status == STATUS_OK)
        writing->status = metadata_add_text(writing->parts, key, &writing->value);
    text_free(&writing->value);
}

static void put_word(Writing *writing, const char *setting, const char *word)
{
    text_append(&writing->value, word);
    put(writing, setting, "");
}

static void put_real(Writing *writing, const char *setting, double value)
{
    put_word(writing, setting, real_text(value).text);
}

static void put_whole(Writing *writing, const char *setting, uint64_t value)
{
    put_word(writing, setting, integer_text((int64_t)value).text);
}

static void append_option(Text *text, const char *name, const char *value)
{
    if (value)
        text_printf(text, ", %s \"%s\"", name, value);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void append_file(Text *text, const ArrayFileSpec *spec)
{
    text_append(text, base_name(spec->path));
    append_option(text, "key", spec->key);
    append_option(text, "dtype", spec->dtype);
    for (int axis = 0; axis < spec->rank; axis++)
        text_printf(text, "%s %" PRId64, axis ? "" : ", shape", spec->dims[axis]);
    if (spec->offset)
        text_printf(text, ", offset %" PRIu64, spec->offset);
    csv_spell_settings(&spec->csv, append_option, text);
    if (spec->csv.skip_rows)
        text_printf(text, ", skip_rows %" PRIu64, spec->csv.skip_rows);
    for (size_t i = 0; i < spec->csv.column_count; i++)
        append_option(text, "column", spec->csv.columns[i]);
}

static void put_stamp(Writing *writing, const char *setting, const char *path,
                      const struct stat *facts)
{
    text_append(&writing->value, base_name(path));
    put(writing, setting, NAME_KEY);
    text_printf(&writing->value, "%" PRId64, (int64_t)facts->st_size);
    put(writing, setting, SIZE_KEY);
    text_printf(&writing->value, "%" PRId64 ".%09ld", (int64_t)facts->st_mtim.tv_sec,
                facts->st_mtim.tv_nsec);
    put(writing, setting, TIME_KEY);
}

static void put_data(Writing *writing, const char *setting, const DataSettings *data,
                     const Dataset *dataset)
{
    Text *value = &writing->value;
    if (!data->given)
        text_append(value, "none");
    else if (data->random_rows)
        text_printf(value, "%" PRIu64 " random rows", data->random_rows);
    else
        append_file(value, &data->x.spec);
    for (size_t i = 0; i < data->label.count; i++)
        append_option(value, "label", data->label.items[i]);
    if (data->y.spec.path) {
        text_append(value, " and ");
        append_file(value, &data->y.spec);
    }
    put(writing, setting, "");
    char part[16];
    snprintf(part, sizeof part, "%s.%s", setting, data->has_label_columns ? "file" : "x");
    if (dataset->x_file)
        put_stamp(writing, part, data->x.spec.path, &dataset->x_file->file.source);
    snprintf(part, sizeof part, "%s.y", setting);
    if (data->y.spec.path)
        put_stamp(writing, part, data->y.spec.path, &dataset->y_file->file.source);
}

static void put_optimizer(Writing *writing, const Optimizer *optimizer)
{
    put_word(writing, "optimizer.name", optimizer_names[optimizer->kind]);
    put_real(writing, "optimizer.rate", optimizer->rate);
    put_real(writing, "optimizer.weight_decay", optimizer->weight_decay);
    put_real(writing, "optimizer.momentum", optimizer->momentum);
    put_real(writing, "optimizer.beta1", optimizer->beta1);
    put_real(writing, "optimizer.beta2", optimizer->beta2);
    put_real(writing, "optimizer.epsilon", optimizer->epsilon);
}

Status mlp_meaning_create(const MlpTask *task, Metadata *meaning)
{
    const MlpSettings *settings = task->settings;
    const TrainingSettings *training = &settings->training;
    const Model *model = &task->model;
    Writing writing = {meaning, .status = STATUS_OK};
    put_data(&writing, "train", &settings->train, &task->datasets[DATA_TRAIN]);
    put_data(&writing, "test", &settings->test, &task->datasets[DATA_TEST]);
    if (settings->weights.spec.path)
        append_file(&writing.value, &settings->weights.spec);
    put_word(&writing, "weights", settings->weights.spec.path ? "" : "none");
    if (settings->weights.spec.path)
        put_stamp(&writing, "weights", settings->weights.spec.path, &model->source);
    for (size_t i = 0; i < settings->order.count; i++)
        text_printf(&writing.value, "%s\"%s\"", i ? ", " : "", settings->order.items[i]);
    put_word(&writing, "order", settings->order.count ? "" : "none");
    append_layers(&writing.value, &model->network);
    put(&writing, "layers", "");
    put_word(&writing, "activation", activation_names[model->network.activation]);
    put_word(&writing, "loss", loss_names[model->loss]);
    put_optimizer(&writing, &training->optimizer);
    put_whole(&writing, "batch", training->batch);
    put_word(&writing, "shuffle", training->shuffle ? "true" : "false");
    put_whole(&writing, "seed", training->seed);
    put_word(&writing, "precision", precision_names[settings->precision]);
    put_word(&writing, "block", settings->block ? settings->block : "auto");
    put_word(&writing, "loss_scale",
             training->dynamic_scale ? "dynamic" : real_text(training->fixed_scale).text);
    text_printf(&writing.value, "%.9g", model->scaling.factor);
    put(&writing, "input_scale", "");
    put_word(&writing, "standardize", model->scaling.means ? "true" : "false");
    put_real(&writing, "holdout", settings->holdout);
    return writing.status;
}

static Status refuse(const MetadataEntry *now, const char *earlier, const char *file)
{
    char setting[64];
    const char *suffix = now->key + strcspn(now->key, " ");
    snprintf(setting, sizeof setting, "%.*s", (int)(suffix - now->key), now->key);
    if (strcmp(suffix, SIZE_KEY) == 0)
        error_set(
            STATUS_INVALID,
            "cannot resume, because the input file %s has changed in size, from %s to %s bytes; "
            "put the earlier file back, " MLP_START_AGAIN,
            file, earlier, now->value);
    else if (strcmp(suffix, TIME_KEY) == 0)
        error_set(
            STATUS_INVALID,
            "cannot resume, because the modification time of the input file %s has changed; put "
            "the earlier file back (cp -p keeps times), " MLP_START_AGAIN,
            file);
    else
        error_set(STATUS_INVALID,
                  "cannot resume, because %s has changed: it was %.600s, and is now %.600s; change "
                  "it back, " MLP_START_AGAIN,
                  setting, earlier, now->value);
    error_locate(NULL, 0, setting);
    return STATUS_INVALID;
}

/* A file's stamps come after the text that says whether there is one, so no key is left over. */
Status mlp_meaning_compare(const Metadata *earlier, const Metadata *now)
{
    const char *file = "";
    for (size_t i = 0; i < now->count; i++) {
        if (strstr(now->items[i].key, NAME_KEY))
            file = now->items[i].value;
        const char *value = metadata_get(earlier, now->items[i].key);
        if (!value && strcmp(now->items[i].key, ORDER_KEY) == 0)
            continue; /* the checkpoint is older than the setting, and its layers have an order */
        if (!value || strcmp(value, now->items[i].value) != 0)
            return refuse(&now->items[i], value ? value : "none", file);
    }
    return STATUS_OK;
}
