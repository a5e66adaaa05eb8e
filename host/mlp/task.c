#include "mlp/task.h"

#include "io/number_text.h"
#include "mlp/missing.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The rest of the budget is for the trainer, which is faster still if it can hold the samples. */
enum { DATA_SHARE = 4 };
/* Chunks are unpacked before the trainer needs its part. */
enum { CHUNK_SHARE = 2 };

static Status open_data(MlpTask *task, DataRole role, Loading *loading, Subset *subset)
{
    Dataset *dataset = &task->datasets[role];
    TRY(dataset_open(dataset, task->settings, role, &task->model, loading));
    task->placement.memory -= dataset->x.held_bytes + dataset->y.held_bytes;
    *subset = subset_of(dataset, &task->model);
    if (dataset->x_file)
        TRY(file_set_add_input(&task->files, dataset->x_file));
    return dataset->y_file ? file_set_add_input(&task->files, dataset->y_file) : STATUS_OK;
}

static Status hold_out(MlpTask *task)
{
    const uint64_t count = task->train.count;
    const uint64_t held = (uint64_t)round(task->settings->holdout * (double)count);
    if (held == 0 || held == count)
        return FAIL(STATUS_INVALID,
                    "this share of %" PRIu64 " rows leaves none to %s on; change it, or give more "
                    "data",
                    count, held ? "train" : "test");
    TRY(ALLOCATE(task->split, count));
    uint64_t *split = task->split;
    samples_shuffle(task->settings->training.seed, "holdout", 0, split, count);
    qsort(split, held, sizeof *split, ascending_u64);
    for (uint64_t row = 0, passed = 0; row < count; row++) {
        if (passed < held && split[passed] == row)
            passed++;
        else
            split[held + row - passed] = row;
    }
    for (uint64_t i = 0; i < count; i++)
        split[i] = subset_row(&task->train, split[i]);
    task->test = (Subset){task->train.dataset, &task->model, split, held};
    task->train.rows = split + held;
    task->train.count -= held;
    return STATUS_OK;
}

static Status measure(const MlpTask *task, Scaling *scaling)
{
    const Subset *train = &task->train;
    const Rows *rows = &train->dataset->x.rows;
    const Names *columns = &task->model.columns;
    TRY(standardize_measure(rows, train->rows, train->count, task->poll, scaling));
    for (uint64_t i = 0; i < rows->width; i++) {
        if (isnan(scaling->means[i]))
            return status_at(
                FAIL(STATUS_INVALID,
                     "in %s, column %.60s has no value in any training row, and so no mean; leave "
                     "it out",
                     train->dataset->name,
                     columns->count ? columns->items[i] : integer_text((int64_t)i).text),
                &task->settings->train.place);
    }
    return STATUS_OK;
}

/* A category's input stays 0 or 1, since that of a rare one would become huge. */
static Status measure_inputs(MlpTask *task)
{
    Model *model = &task->model;
    Scaling *scaling = &model->scaling;
    TRY(measure(task, scaling));
    for (uint64_t i = 0; i < model->network.widths[0]; i++) {
        if (encoding_is_category(&model->encoding, i)) {
            scaling->means[i] = scaling->remainders[i] = 0;
            scaling->deviations[i] = 1;
        }
    }
    return STATUS_OK;
}

/* Weights from elsewhere that are not trained further keep the units of their outputs. */
static Status measure_targets(MlpTask *task)
{
    const Subset *train = &task->train;
    Model *model = &task->model;
    const char *weights = task->settings->weights.spec.path;
    if (model->classifier || model->loss != LOSS_MSE || !network_ends_linear(&model->network) ||
        (weights && !task->settings->epochs))
        return STATUS_OK;
    TRY(model_allocate_target_means(model));
    return standardize_measure(&train->dataset->y.rows, train->rows, train->count, task->poll,
                               &model->targets);
}

static Status measure_fills(MlpTask *task)
{
    const MlpSettings *settings = task->settings;
    Model *model = &task->model;
    bool are_wanted = false;
    for (DataRole role = DATA_TRAIN; role <= DATA_PREDICT; role++)
        are_wanted |= missing_setting(settings, data_settings(settings, role)) == MISSING_MEAN;
    if (!are_wanted || model->fills)
        return STATUS_OK;
    Scaling moments = {0};
    TRY(scaling_allocate(&moments, model->network.widths[0]));
    model->fills = moments.means;
    return measure(task, &moments);
}

void mlp_task_leave_targets_unscaled(MlpTask *task)
{
    if (!task->model.described)
        model_free_target_means(&task->model);
}

Status mlp_task_round_inputs_first(MlpTask *task)
{
    Model *model = &task->model;
    if (!model->scaling.means || model->described || model->scaling.rounds_first)
        return STATUS_OK;
    model->scaling.rounds_first = true;
    return measure_inputs(task);
}

static Status open_training_data(MlpTask *task, Loading *loading)
{
    const MlpSettings *settings = task->settings;
    Model *model = &task->model;
    TRY(open_data(task, DATA_TRAIN, loading, &task->train));
    TRY(model_take_widths(settings, &task->placement.memory, model));
    model->classifier = task->train.dataset->classes != NULL;
    if (!model->classifier)
        names_free(&model->classes);
    if (settings->holdout > 0)
        TRY(status_at(hold_out(task), &settings->holdout_place));
    TRY(measure_fills(task));
    if (!settings->standardize || model->scaling.means)
        return STATUS_OK;
    TRY(model_allocate_means(model));
    TRY(measure_inputs(task));
    return measure_targets(task);
}

Status mlp_task_open(MlpTask *task)
{
    const MlpSettings *settings = task->settings;
    TRY(model_create(settings, &task->placement.memory, &task->model));
    if (settings->weights.spec.path)
        TRY(file_set_add(&task->files, &task->model.source));
    return mlp_task_open_data(task);
}

Status mlp_task_open_data(MlpTask *task)
{
    const MlpSettings *settings = task->settings;
    /* Arrays that are in memory already stay where they are. */
    Loading loading = {settings->train.x.array ? 0 : task->placement.memory / DATA_SHARE,
                       task->placement.pool, .poll = task->poll,
                       .chunk_memory = task->placement.memory / CHUNK_SHARE};
    if (settings->train.given)
        TRY(open_training_data(task, &loading));
    if (settings->test.given)
        TRY(open_data(task, DATA_TEST, &loading, &task->test));
    loading.memory = 0;
    loading.is_read_once = true;
    if (settings->predict.given && !settings->live)
        TRY(open_data(task, DATA_PREDICT, &loading, &task->predict));
    for (DataRole role = DATA_TRAIN; role <= DATA_PREDICT && settings->precision == PRECISION_FP16;
         role++)
        TRY(status_at(dataset_check_fp16(&task->datasets[role], &task->model, task->poll),
                      &data_settings(settings, role)->place));
    return STATUS_OK;
}

void mlp_task_close_data(MlpTask *task)
{
    for (size_t i = 0; i < COUNT_OF(task->datasets); i++)
        dataset_close(&task->datasets[i]);
    free(task->split);
    task->split = NULL;
    task->train = task->test = task->predict = (Subset){0};
}

void mlp_task_close(MlpTask *task)
{
    mlp_task_close_data(task);
    model_free(&task->model);
    file_set_free(&task->files);
}

Status mlp_task_send_notices(const MlpTask *task, Status (*send)(void *context, const char *line),
                             void *context)
{
    for (size_t i = 0; i < COUNT_OF(task->datasets); i++) {
        for (const char *at = text_string(&task->datasets[i].notice); *at; at += *at == '\n') {
            SCOPED_TEXT line = {0};
            text_append_bytes(&line, at, strcspn(at, "\n"));
            TRY(text_status(&line));
            TRY(send(context, text_string(&line)));
            at += line.length;
        }
    }
    return STATUS_OK;
}

Status mlp_task_verify(const MlpTask *task)
{
    for (size_t i = 0; i < COUNT_OF(task->datasets); i++)
        TRY(dataset_verify(&task->datasets[i]));
    return STATUS_OK;
}

static void append_file(Text *text, ArrayFileSpec spec)
{
    text_append(text, basename(spec.path));
    spec.has_shape = spec.rank > 0; /* as checkpoints have it */
    array_file_spell(&spec, (SpecStyle){", ", " ", " "}, text);
}

static void put_data(Fingerprint *fingerprint, const char *setting, const DataSettings *data,
                     const Dataset *dataset)
{
    const Missing missing = dataset->missing;
    Text *text = &fingerprint_add(fingerprint, "", setting)->text;
    if (!data->given)
        text_append(text, "none");
    else if (data->random_rows)
        text_printf(text, "%" PRIu64 " random rows", data->random_rows);
    else
        append_file(text, data->x.spec);
    for (size_t i = 0; i < data->label.count; i++)
        text_printf(text, ", label \"%s\"", data->label.items[i]);
    for (size_t i = 0; i < data->categories.count; i++)
        text_printf(text, ", categories \"%s\"", data->categories.items[i]);
    if (missing && dataset->x_file)
        text_printf(text, ", missing \"%s\"", missing_names[missing - 1]);
    if (data->y.spec.path) {
        text_append(text, " and ");
        append_file(text, data->y.spec);
    }
    char part[32];
    snprintf(part, sizeof part, "%s.%s", setting, data->has_label_columns ? "file" : "x");
    if (dataset->x_file)
        fingerprint_put_file(fingerprint, part, basename(data->x.spec.path),
                             &dataset->x_file->file.source);
    snprintf(part, sizeof part, "%s.y", setting);
    if (data->y.spec.path)
        fingerprint_put_file(fingerprint, part, basename(data->y.spec.path),
                             &dataset->y_file->file.source);
}

static void put_weights(Fingerprint *fingerprint, const MlpSettings *settings, const Model *model)
{
    const ArrayFileSpec *file = &settings->weights.spec;
    if (file->path) {
        append_file(&fingerprint_add(fingerprint, "mlp.", "weights")->text, *file);
        fingerprint_put_file(fingerprint, "mlp.weights", basename(file->path), &model->source);
    } else {
        fingerprint_put(fingerprint, "mlp.weights", "none");
    }
    FingerprintPart *order = fingerprint_add(fingerprint, "mlp.", "order");
    order->is_newer = true;
    for (size_t i = 0; i < settings->order.count; i++)
        text_printf(&order->text, "%s\"%s\"", i ? ", " : "", settings->order.items[i]);
    text_append(&order->text, settings->order.count ? "" : "none");
}

void mlp_task_fingerprint(const MlpTask *task, Fingerprint *fingerprint)
{
    const MlpSettings *settings = task->settings;
    const TrainingSettings *training = &settings->training;
    const Optimizer *optimizer = &training->optimizer;
    const Model *model = &task->model;
    put_data(fingerprint, "mlp.train", &settings->train, &task->datasets[DATA_TRAIN]);
    put_data(fingerprint, "mlp.test", &settings->test, &task->datasets[DATA_TEST]);
    put_weights(fingerprint, settings, model);
    append_layers(&fingerprint_add(fingerprint, "mlp.", "layers")->text, &model->network);
    char activations[ACTIVATIONS_TEXT_SIZE];
    activations_spell(&model->network, activations);
    fingerprint_put(fingerprint, "mlp.activation", activations);
    fingerprint_put(fingerprint, "mlp.loss", loss_names[model->loss]);
    fingerprint_put(fingerprint, "mlp.optimizer.name", optimizer_names[optimizer->kind]);
    fingerprint_put(fingerprint, "mlp.optimizer.rate", real_text(optimizer->rate).text);
    fingerprint_put(fingerprint, "mlp.optimizer.weight_decay",
                    real_text(optimizer->weight_decay).text);
    fingerprint_put(fingerprint, "mlp.optimizer.momentum", real_text(optimizer->momentum).text);
    fingerprint_put(fingerprint, "mlp.optimizer.beta1", real_text(optimizer->beta1).text);
    fingerprint_put(fingerprint, "mlp.optimizer.beta2", real_text(optimizer->beta2).text);
    fingerprint_put(fingerprint, "mlp.optimizer.epsilon", real_text(optimizer->epsilon).text);
    fingerprint_put(fingerprint, "mlp.batch", integer_text((int64_t)training->batch).text);
    fingerprint_put(fingerprint, "mlp.shuffle", training->shuffle ? "true" : "false");
    fingerprint_put(fingerprint, "mlp.seed", integer_text((int64_t)training->seed).text);
    fingerprint_put(fingerprint, "mlp.precision", precision_names[settings->precision]);
    fingerprint_put(fingerprint, "mlp.block", settings->block ? settings->block : "auto");
    fingerprint_put(fingerprint, "mlp.loss_scale",
                    training->dynamic_scale ? "dynamic" : real_text(training->fixed_scale).text);
    text_printf(&fingerprint_add(fingerprint, "mlp.", "input_scale")->text, "%.9g",
                model->scaling.factor);
    fingerprint_put(fingerprint, "mlp.standardize", model->scaling.means ? "true" : "false");
    fingerprint_put(fingerprint, "mlp.holdout", real_text(settings->holdout).text);
}
