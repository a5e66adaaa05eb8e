#include "mlp/problem.h"

#include "core/order.h"
#include "mlp/standardize.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The rest of the budget is for the trainer, which is faster still if it can hold the samples. */
enum { DATA_SHARE = 4 };

static Status open_data(Problem *problem, DataRole role, Loading *loading, Subset *subset)
{
    Dataset *dataset = &problem->datasets[role];
    TRY(dataset_open(dataset, problem->settings, role, &problem->model, loading));
    problem->placement.memory -= dataset->x.held_bytes + dataset->y.held_bytes;
    *subset = (Subset){dataset, &problem->model, NULL, dataset->x.rows.count};
    if (dataset->x_file)
        TRY(file_set_add(&problem->files, &dataset->x_file->file.source));
    return dataset->y_file ? file_set_add(&problem->files, &dataset->y_file->file.source)
                           : STATUS_OK;
}

static Status hold_out(Problem *problem)
{
    const uint64_t count = problem->train.count;
    const uint64_t held = (uint64_t)round(problem->settings->holdout * (double)count);
    if (held == 0 || held == count)
        return FAIL(STATUS_INVALID,
                    "this share of %" PRIu64 " rows leaves none to %s on; change it, or give more "
                    "data",
                    count, held ? "train" : "test");
    uint64_t *split = problem->split = calloc(count, sizeof *split);
    if (!split)
        return FAIL_NO_MEMORY();
    samples_shuffle(problem->settings->training.seed, "holdout", 0, split, count);
    qsort(split, held, sizeof *split, ascending_u64);
    for (uint64_t row = 0, passed = 0; row < count; row++) {
        if (passed < held && split[passed] == row)
            passed++;
        else
            split[held + row - passed] = row;
    }
    problem->test = (Subset){problem->train.dataset, &problem->model, split, held};
    problem->train.rows = split + held;
    problem->train.count -= held;
    return STATUS_OK;
}

static Status measure_inputs(Problem *problem)
{
    const Subset *train = &problem->train;
    return standardize_measure(&train->dataset->x.rows, train->rows, train->count, problem->poll,
                               &problem->model.scaling);
}

Status problem_round_inputs_first(Problem *problem)
{
    Model *model = &problem->model;
    if (!model->scaling.means || model->described || model->scaling.rounds_first)
        return STATUS_OK;
    model->scaling.rounds_first = true;
    return measure_inputs(problem);
}

static Status open_training_data(Problem *problem, Loading *loading)
{
    const MlpSettings *settings = problem->settings;
    Model *model = &problem->model;
    TRY(open_data(problem, DATA_TRAIN, loading, &problem->train));
    model->classifier = problem->train.dataset->classes != NULL;
    if (!model->classifier)
        names_free(&model->classes);
    if (settings->holdout > 0)
        TRY(status_at(hold_out(problem), &settings->holdout_place));
    if (!settings->standardize || model->scaling.means)
        return STATUS_OK;
    TRY(model_allocate_means(model));
    return measure_inputs(problem);
}

static Status check_fp16(const Problem *problem)
{
    for (DataRole role = DATA_TRAIN; role <= DATA_PREDICT; role++)
        TRY(status_at(dataset_check_fp16(&problem->datasets[role], &problem->model, problem->poll),
                      &data_settings(problem->settings, role)->place));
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

Status problem_open(Problem *problem)
{
    const MlpSettings *settings = problem->settings;
    TRY(model_create(settings, &problem->placement.memory, &problem->model));
    if (settings->weights.spec.path)
        TRY(file_set_add(&problem->files, &problem->model.source));
    return problem_open_data(problem);
}

Status problem_open_data(Problem *problem)
{
    const MlpSettings *settings = problem->settings;
    /* Arrays that are in memory already stay where they are. */
    Loading loading = {settings->train.x.array ? 0 : problem->placement.memory / DATA_SHARE,
                       problem->placement.pool, problem->poll};
    if (settings->train.given)
        TRY(open_training_data(problem, &loading));
    if (settings->test.given)
        TRY(open_data(problem, DATA_TEST, &loading, &problem->test));
    loading.memory = 0; /* it is read once, in order */
    if (settings->predict.given && !settings->live)
        TRY(open_data(problem, DATA_PREDICT, &loading, &problem->predict));
    return settings->precision == PRECISION_FP16 ? check_fp16(problem) : STATUS_OK;
}

void problem_close_data(Problem *problem)
{
    for (size_t i = 0; i < COUNT_OF(problem->datasets); i++)
        dataset_close(&problem->datasets[i]);
    free(problem->split);
    problem->split = NULL;
    problem->train = problem->test = problem->predict = (Subset){0};
}

void problem_close(Problem *problem)
{
    problem_close_data(problem);
    model_free(&problem->model);
    file_set_free(&problem->files);
}

Status problem_verify(const Problem *problem)
{
    for (size_t i = 0; i < COUNT_OF(problem->datasets); i++)
        TRY(dataset_verify(&problem->datasets[i]));
    return STATUS_OK;
}
