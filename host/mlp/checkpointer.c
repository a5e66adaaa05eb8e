#include "mlp/checkpoint.h"

#include "core/trace.h"
#include "mlp/inference.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RESULTS_FILE "results.csv"

Status checkpointer_create(Checkpointer *checkpointer)
{
    const MlpTask *task = checkpointer->task;
    Checkpoint *checkpoint = &checkpointer->checkpoint;
    checkpoint->parameter_count = network_parameter_count(&task->model.network);
    checkpoint->state.parameters = task->model.parameters;
    if (task->train.dataset)
        checkpoint->moment_count = optimizer_moments(&task->settings->training.optimizer);
    for (int i = 0; i < checkpoint->moment_count; i++)
        TRY(ALLOCATE(checkpoint->state.moments[i], checkpoint->parameter_count));
    return STATUS_OK;
}

void checkpointer_free(Checkpointer *checkpointer)
{
    Checkpoint *checkpoint = &checkpointer->checkpoint;
    for (size_t i = 0; i < COUNT_OF(checkpoint->state.moments); i++)
        free(checkpoint->state.moments[i]);
    free(checkpoint->epochs.items);
}

static bool is_written_by_training(const char *name)
{
    return strcmp(name, MODEL_FILE) == 0 || strcmp(name, CHECKPOINT_FILE) == 0 ||
           strcmp(name, RESULTS_FILE) == 0;
}

static bool job_writes(const void *context, const char *name)
{
    const MlpTask *task = context;
    const bool predictions = strcmp(name, PREDICTIONS_ARRAY) == 0 ||
                             (task->model.classifier && strcmp(name, PREDICTIONS_TABLE) == 0);
    return (task->train.dataset && is_written_by_training(name)) ||
           (task->predict.dataset && predictions) ||
           (task->settings->live && strcmp(name, PREDICTIONS_TABLE) == 0);
}

static bool could_have_written(const void *context, const char *name)
{
    (void)context;
    return strcmp(name, OUTPUT_RECORD) == 0 || is_written_by_training(name);
}

static Status check_epochs(const Checkpointer *checkpointer)
{
    const Checkpoint *checkpoint = &checkpointer->checkpoint;
    const uint64_t begun = checkpoint->epochs.count + (checkpoint->progress.steps > 0);
    if (begun <= checkpointer->task->settings->epochs)
        return STATUS_OK;
    error_set(STATUS_INVALID,
              "cannot resume, because mlp.epochs has shrunk: the run has reached epoch %" PRIu64
              "; change it back, " OR_START_AGAIN,
              begun);
    return status_at(STATUS_INVALID, &(Place){.setting = "mlp.epochs"});
}

static Status read_earlier_run(Checkpointer *checkpointer)
{
    const FolderPath path = output_folder_file(checkpointer->folder, CHECKPOINT_FILE);
    checkpointer->resumed = access(path.text, F_OK) == 0;
    if (checkpointer->resumed) {
        TRY(checkpoint_read(path.text, &checkpointer->checkpoint));
        checkpointer->kept_epochs = checkpointer->checkpoint.epochs.count;
        if (checkpointer->checkpoint.rounds_first)
            TRY(mlp_task_round_inputs_first(checkpointer->task));
        return check_epochs(checkpointer);
    }
    if (access(output_folder_file(checkpointer->folder, OUTPUT_JOURNAL).text, F_OK) == 0)
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the run in %s is not an mlp job's; choose another "
                    "output folder, " OR_START_AGAIN,
                    output_folder_path(checkpointer->folder));
    return STATUS_OK;
}

static Status check_room(const Checkpointer *checkpointer)
{
    const MlpTask *task = checkpointer->task;
    const Checkpoint *checkpoint = &checkpointer->checkpoint;
    uint64_t floats = task->predict.count * network_outputs(&task->model.network);
    /* The model, and a checkpoint beside the one that it replaces. */
    if (task->train.dataset && !checkpointer->resumed)
        floats += checkpoint->parameter_count * (3 + 2 * (uint64_t)checkpoint->moment_count);
    return check_disk_space(output_folder_path(checkpointer->folder), floats * sizeof(float));
}

Status checkpointer_begin_in_folder(Checkpointer *checkpointer, OutputFolder *folder, bool resume)
{
    checkpointer->folder = folder;
    if (resume)
        TRY(read_earlier_run(checkpointer));
    TRY(check_room(checkpointer));
    const OutputIntent intent = {.inputs = &checkpointer->task->files,
                                 .writes = job_writes,
                                 .could_have_written = could_have_written,
                                 .machine_restarted = true, /* a checkpoint vouches for its files */
                                 .context = checkpointer->task};
    TRY(output_folder_start(folder, &intent, checkpointer->resumed));
    /* Reading it has checked the sums inside it. */
    return checkpointer->resumed && output_folder_lacks_checksum(folder, CHECKPOINT_FILE)
               ? output_folder_vouch_for(folder, CHECKPOINT_FILE)
               : STATUS_OK;
}

static Status write_results(const Checkpointer *checkpointer)
{
    const MlpTask *task = checkpointer->task;
    const Dataset *test = task->test.dataset;
    const EpochColumns columns = {.accuracy = task->model.loss == LOSS_CROSS_ENTROPY,
                                  .test_loss = test != NULL,
                                  .test_accuracy = test && test->classes,
                                  .loss_scale = mlp_scales_loss(task->settings)};
    SCOPED_TEXT table = {0};
    epochs_append_table(&checkpointer->checkpoint.epochs, columns, &table);
    return output_folder_write_file(checkpointer->folder, RESULTS_FILE, &table);
}

Status checkpointer_write(Checkpointer *checkpointer)
{
    TRACE(checkpointer->folder ? "save" : NULL);
    OutputFolder *folder = checkpointer->folder;
    const Checkpoint *checkpoint = &checkpointer->checkpoint;
    if (!folder)
        return STATUS_OK;
    if (checkpointer->abandoned)
        return FAIL(STATUS_STOPPED, "the run was abandoned by its caller");
    /* Only the checkpoint waits for the disk, since the others can be made again from it. */
    SCOPED_FILE file = {0};
    TRY(output_folder_begin_file(folder, CHECKPOINT_FILE, &file));
    TRY(checkpoint_write(checkpoint, &file));
    TRY(output_folder_commit(folder, &file, COMMIT_DURABLY));
    if (!checkpoint->progress.steps) {
        TRY(output_folder_begin_file(folder, MODEL_FILE, &file));
        TRY(model_write(&checkpointer->task->model, checkpoint->epochs.count, &file));
        TRY(output_folder_commit(folder, &file, COMMIT_PLAINLY));
        checkpointer->kept_epochs = checkpoint->epochs.count;
    }
    return write_results(checkpointer);
}
