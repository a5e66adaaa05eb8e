#include "mlp/keeper.h"

#include "core/trace.h"
#include "mlp/inference.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RESULTS_FILE "results.csv"

Status keeper_create(Keeper *keeper)
{
    const Problem *problem = keeper->problem;
    Checkpoint *checkpoint = &keeper->checkpoint;
    checkpoint->parameter_count = network_parameter_count(&problem->model.network);
    checkpoint->state.parameters = problem->model.parameters;
    if (problem->train.dataset)
        checkpoint->moment_count = optimizer_moments(&problem->settings->training.optimizer);
    for (int i = 0; i < checkpoint->moment_count; i++) {
        checkpoint->state.moments[i] =
            calloc(max_u64(checkpoint->parameter_count, 1), sizeof(float));
        if (!checkpoint->state.moments[i])
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

void keeper_free(Keeper *keeper)
{
    Checkpoint *checkpoint = &keeper->checkpoint;
    for (size_t i = 0; i < COUNT_OF(checkpoint->state.moments); i++)
        free(checkpoint->state.moments[i]);
    free(checkpoint->epochs.items);
    metadata_free(&checkpoint->meaning);
}

static bool is_written_by_training(const void *context, const char *name)
{
    (void)context;
    return strcmp(name, MODEL_FILE) == 0 || strcmp(name, CHECKPOINT_FILE) == 0 ||
           strcmp(name, RESULTS_FILE) == 0;
}

static bool job_writes(const void *context, const char *name)
{
    const Problem *problem = context;
    const bool predictions = strcmp(name, PREDICTIONS_ARRAY) == 0 ||
                             (problem->model.classifier && strcmp(name, PREDICTIONS_TABLE) == 0);
    return (problem->train.dataset && is_written_by_training(NULL, name)) ||
           (problem->predict.dataset && predictions) ||
           (problem->settings->live && strcmp(name, PREDICTIONS_TABLE) == 0);
}

static bool could_have_written(const void *context, const char *name)
{
    return strcmp(name, OUTPUT_RECORD) == 0 || is_written_by_training(context, name);
}

static Status check_epochs(const Keeper *keeper)
{
    const Checkpoint *checkpoint = &keeper->checkpoint;
    const uint64_t begun = checkpoint->epochs.count + (checkpoint->progress.steps > 0);
    if (begun <= keeper->problem->settings->epochs)
        return STATUS_OK;
    error_set(STATUS_INVALID,
              "cannot resume, because mlp.epochs has shrunk: the run has reached epoch %" PRIu64
              "; change it back, " MLP_START_AGAIN,
              begun);
    error_locate(NULL, 0, "mlp.epochs");
    return STATUS_INVALID;
}

static bool folder_has(const Keeper *keeper, const char *name, Text *path)
{
    text_clear(path);
    text_printf(path, "%s%s", output_folder_path(keeper->folder), name);
    return access(text_string(path), F_OK) == 0;
}

static Status read_earlier_run(Keeper *keeper, Text *path)
{
    keeper->resumed = folder_has(keeper, CHECKPOINT_FILE, path);
    TRY(text_status(path));
    if (keeper->resumed) {
        TRY(checkpoint_read(text_string(path), &keeper->checkpoint));
        keeper->kept_epochs = keeper->checkpoint.epochs.count;
        if (keeper->checkpoint.rounds_first)
            TRY(problem_round_inputs_first(keeper->problem));
        return check_epochs(keeper);
    }
    if (folder_has(keeper, OUTPUT_JOURNAL, path))
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the run in %s is not an mlp job's; choose another "
                    "output folder, " MLP_START_AGAIN,
                    output_folder_path(keeper->folder));
    return STATUS_OK;
}

static Status check_room(const Keeper *keeper)
{
    const Problem *problem = keeper->problem;
    const Checkpoint *checkpoint = &keeper->checkpoint;
    uint64_t floats = problem->predict.count * network_outputs(&problem->model.network);
    /* The model, and a checkpoint beside the one that it replaces. */
    if (problem->train.dataset && !keeper->resumed)
        floats += checkpoint->parameter_count * (3 + 2 * (uint64_t)checkpoint->moment_count);
    return check_disk_space(output_folder_path(keeper->folder), floats * sizeof(float));
}

Status keeper_begin_in_folder(Keeper *keeper, OutputFolder *folder, bool resume)
{
    TRY(mlp_meaning_create(keeper->problem, &keeper->checkpoint.meaning));
    keeper->folder = folder;
    Text path = {0};
    const Status status = resume ? read_earlier_run(keeper, &path) : STATUS_OK;
    text_free(&path);
    TRY(status);
    TRY(check_room(keeper));
    const OutputIntent intent = {.inputs = &keeper->problem->files,
                                 .writes = job_writes,
                                 .could_have_written = could_have_written,
                                 .machine_restarted = true, /* a checkpoint vouches for its files */
                                 .context = keeper->problem};
    if (!keeper->resumed)
        return output_folder_start_afresh(folder, &intent);
    TRY(output_folder_continue(folder, &intent));
    /* Reading it has checked the sums inside it. */
    return output_folder_lacks_checksum(folder, CHECKPOINT_FILE)
               ? output_folder_vouch_for(folder, CHECKPOINT_FILE)
               : STATUS_OK;
}

static Status write_results(const Keeper *keeper)
{
    const Problem *problem = keeper->problem;
    const Dataset *test = problem->test.dataset;
    const EpochColumns columns = {.accuracy = problem->model.loss == LOSS_CROSS_ENTROPY,
                                  .test_loss = test != NULL,
                                  .test_accuracy = test && test->classes,
                                  .loss_scale = mlp_scales_loss(problem->settings)};
    Text table = {0};
    epochs_append_table(&keeper->checkpoint.epochs, columns, &table);
    const Status status = output_folder_write_file(keeper->folder, RESULTS_FILE, &table);
    text_free(&table);
    return status;
}

Status keeper_write(Keeper *keeper)
{
    TRACE(keeper->folder ? "save" : NULL);
    OutputFolder *folder = keeper->folder;
    const Checkpoint *checkpoint = &keeper->checkpoint;
    if (!folder)
        return STATUS_OK;
    if (keeper->abandoned)
        return FAIL(STATUS_STOPPED, "the run was abandoned by its caller");
    /* Only the checkpoint waits for the disk, since the others can be made again from it. */
    PendingFile file;
    TRY(output_folder_begin_file(folder, CHECKPOINT_FILE, &file));
    TRY(output_folder_end_file(folder, &file, checkpoint_write(checkpoint, &file), true));
    if (!checkpoint->progress.steps) {
        TRY(output_folder_begin_file(folder, MODEL_FILE, &file));
        const Status written =
            model_write(&keeper->problem->model, checkpoint->epochs.count, &file);
        TRY(output_folder_end_file(folder, &file, written, false));
        keeper->kept_epochs = checkpoint->epochs.count;
    }
    return write_results(keeper);
}
