#include "mlp/read_data.h"

#include "job/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_RANDOM_ROWS ((uint64_t)1 << 30)

static const char *const sample_settings[] = {"x",     "y",          "random", "file",
                                              "label", CSV_SETTINGS, NULL};

static Status join_path(const char *folder, const char *rest, DataFile *file)
{
    char *path;
    if (asprintf(&path, "%s%s", folder, rest) < 0)
        return FAIL_NO_MEMORY();
    file->spec.path = path;
    return STATUS_OK;
}

/* `live` is the settings if the file may be "-", and otherwise NULL. */
static Status take_input(const Setting *setting, JobInput *input, DataFile *file, MlpSettings *live)
{
    if (input->source == SOURCE_LIVE && live) {
        live->live = true;
        live->has_raw_frames = input->has_own_shape;
        live->raw_frame = tensor_in_memory(input->type.dtype, &input->type.shape, NULL);
        live->raw_frame.swapped = input->swapped;
        return STATUS_OK;
    }
    if (input->source == SOURCE_LIVE)
        return FAIL_AT(setting, "only predict can be a live stream; name a file");
    if (input->source != SOURCE_FILE)
        return FAIL_AT(setting, "expected a file, as in %s = \"data.npy\";", setting->name);
    file->spec = input->file;
    input->file.csv.columns = NULL;
    return join_path(input->folder, input->pattern, file);
}

/* A file is given as a formula's input is. */
static Status read_file(const Job *job, const Setting *setting, DataFile *file, MlpSettings *live)
{
    file->place = place_of(job, setting);
    JobInput input = {.source = SOURCE_GENERATED};
    Status status = STATUS_OK;
    if (setting->text || setting_member(setting, "file"))
        status = read_input(job, setting, &input);
    if (status == STATUS_OK)
        status = take_input(setting, &input, file, live);
    job_input_free(&input);
    return status;
}

/* A name or an index, or a list of them. */
static Status read_label(const Setting *label, DataSettings *data)
{
    const bool list = label->type == SETTING_LIST;
    if (list && !label->children.count)
        return FAIL_AT(label, "the list is empty; name the column of the targets");
    for (size_t i = 0; i < (list ? label->children.count : 1); i++) {
        const char *name;
        TRY(setting_text(list ? label->children.items[i] : label, &name));
        if (!LIST_PUSH(data->label, name))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

static Status read_table(const Job *job, const Setting *setting, DataSettings *data)
{
    const Setting *label = setting_member(setting, "label");
    data->has_label_columns = true;
    data->label_place = place_of(job, label ? label : setting);
    if (label)
        TRY(read_label(label, data));
    /* The rest of the group describes a file. */
    Setting file = *setting, *members[COUNT_OF(sample_settings)];
    file.children.items = members;
    file.children.count = 0;
    for (size_t i = 0; i < setting->children.count; i++) {
        if (setting->children.items[i] != label)
            members[file.children.count++] = setting->children.items[i];
    }
    return read_file(job, &file, &data->x, NULL);
}

static Status read_samples(const Job *job, const Setting *setting, DataSettings *data)
{
    if (!setting)
        return STATUS_OK;
    data->given = true;
    data->place = place_of(job, setting);
    if (setting->text)
        return read_table(job, setting, data);
    TRY(read_check_group(setting, sample_settings));
    const Setting *x = setting_member(setting, "x"), *y = setting_member(setting, "y");
    const Setting *random = setting_member(setting, "random");
    if (random && setting->children.count == 1)
        return read_whole(setting, "random", 1, MOST_RANDOM_ROWS, &data->random_rows);
    if (setting_member(setting, "file") && !x && !y && !random)
        return read_table(job, setting, data);
    if (!x || !y || setting->children.count != 2)
        return FAIL_AT(setting, "expected one of { x = \"x.npy\"; y = \"y.npy\"; }, { file = "
                                "\"table.csv\"; label = \"NAME\"; } and { random = 10000; }");
    TRY(read_file(job, x, &data->x, NULL));
    return read_file(job, y, &data->y, NULL);
}

static Status read_order(const Job *job, const Setting *order, MlpSettings *settings)
{
    settings->order_place = place_of(job, order);
    if (order->type != SETTING_LIST || !order->children.count)
        return FAIL_AT(order, "expected the names of the layers, from the inputs to the outputs, "
                              "such as [\"stem\", \"body\", \"top\"]");
    for (size_t i = 0; i < order->children.count; i++) {
        const char *name;
        TRY(setting_text(order->children.items[i], &name));
        if (!LIST_PUSH(settings->order, name))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

Status read_mlp_data(const Job *job, const Setting *group, MlpSettings *settings)
{
    TRY(read_samples(job, setting_member(group, "train"), &settings->train));
    TRY(read_samples(job, setting_member(group, "test"), &settings->test));
    const Setting *predict = setting_member(group, "predict");
    if (predict) {
        settings->predict.given = true;
        settings->predict.place = place_of(job, predict);
        TRY(read_file(job, predict, &settings->predict.x, settings));
    }
    const Setting *weights = setting_member(group, "weights");
    const Setting *order = setting_member(group, "order");
    if (order && !weights)
        return FAIL_AT(order, "there is no file whose layers this could name; add weights, or "
                              "leave it out");
    if (!weights)
        return STATUS_OK;
    if (order)
        TRY(read_order(job, order, settings));
    SplitPath path;
    settings->weights.place = place_of(job, weights);
    TRY(setting_path(weights, job->folder, &path));
    return join_path(path.folder, path.rest, &settings->weights);
}

static void free_file(DataFile *file)
{
    free((char *)file->spec.path);
    free((void *)file->spec.csv.columns);
}

void mlp_data_free(MlpSettings *settings)
{
    DataSettings *all[] = {&settings->train, &settings->test, &settings->predict};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        free_file(&all[i]->x);
        free_file(&all[i]->y);
        free((void *)all[i]->label.items);
    }
    free_file(&settings->weights);
    free((void *)settings->order.items);
}
