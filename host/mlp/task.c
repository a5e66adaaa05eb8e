#include "mlp/task.h"

#include "core/base.h"
#include "mlp/standardize.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The rest of the budget is for the trainer, which is faster still if it can hold the samples. */
enum { DATA_SHARE = 4 };

static Status open_data(MlpTask *task, DataRole role, Loading *loading, Subset *subset)
{
    Dataset *dataset = &task->datasets[role];
    TRY(dataset_open(dataset, task->settings, role, &task->model, loading));
    task->placement.memory -= dataset->x.held_bytes + dataset->y.held_bytes;
    *subset = (Subset){dataset, &task->model, NULL, dataset->x.rows.count};
    if (dataset->x_file)
        TRY(file_set_add(&task->files, &dataset->x_file->file.source));
    return dataset->y_file ? file_set_add(&task->files, &dataset->y_file->file.source) : STATUS_OK;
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
    uint64_t *split = task->split = calloc(count, sizeof *split);
    if (!split)
        return FAIL_NO_MEMORY();
    samples_shuffle(task->settings->training.seed, "holdout", 0, split, count);
    qsort(split, held, sizeof *split, ascending_u64);
    for (uint64_t row = 0, passed = 0; row < count; row++) {
        if (passed < held && split[passed] == row)
            passed++;
        else
            split[held + row - passed] = row;
    }
    task->test = (Subset){task->train.dataset, &task->model, split, held};
    task->train.rows = split + held;
    task->train.count -= held;
    return STATUS_OK;
}

static Status measure_inputs(MlpTask *task)
{
    const Subset *train = &task->train;
    return standardize_measure(&train->dataset->x.rows, train->rows, train->count, task->poll,
                               &task->model.scaling);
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
    model->classifier = task->train.dataset->classes != NULL;
    if (!model->classifier)
        names_free(&model->classes);
    if (settings->holdout > 0)
        TRY(status_at(hold_out(task), &settings->holdout_place));
    if (!settings->standardize || model->scaling.means)
        return STATUS_OK;
    TRY(model_allocate_means(model));
    return measure_inputs(task);
}

static Status check_fp16(const MlpTask *task)
{
    for (DataRole role = DATA_TRAIN; role <= DATA_PREDICT; role++)
        TRY(status_at(dataset_check_fp16(&task->datasets[role], &task->model, task->poll),
                      &data_settings(task->settings, role)->place));
    return STATUS_OK;
}

Status mlp_require_folder(const MlpSettings *settings, bool has_folder)
{
    if (has_folder || !settings->predict.given || settings->live)
        return STATUS_OK;
    return status_at(FAIL(STATUS_INVALID, "there is no output folder for the predictions; give "
                                          "--out DIR, or add output = \"results\"; to the job"),
                     &settings->predict.place);
}

Status mlp_check_block(const MlpSettings *settings, const Device *device)
{
    int index;
    if (!settings->block)
        return STATUS_OK;
    return status_at(blocks_find(&device->info.blocks, settings->block, &index),
                     &settings->block_place);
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
                       task->placement.pool, task->poll};
    if (settings->train.given)
        TRY(open_training_data(task, &loading));
    if (settings->test.given)
        TRY(open_data(task, DATA_TEST, &loading, &task->test));
    loading.memory = 0; /* it is read once, in order */
    if (settings->predict.given && !settings->live)
        TRY(open_data(task, DATA_PREDICT, &loading, &task->predict));
    return settings->precision == PRECISION_FP16 ? check_fp16(task) : STATUS_OK;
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

Status mlp_task_verify(const MlpTask *task)
{
    for (size_t i = 0; i < COUNT_OF(task->datasets); i++)
        TRY(dataset_verify(&task->datasets[i]));
    return STATUS_OK;
}
