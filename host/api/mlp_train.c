/* Trains a network on the caller's arrays, by a job's own epochs. An epoch that is stopped or
 * diverges is undone, since there is no checkpoint to go back to. */
#include "api/mlp.h"

#include "mlp/training.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What training may change, as the last whole epoch left it. */
typedef struct {
    float *arrays; /* the parameters, then each moment; NULL before any training can happen */
    TrainingState state;
    bool classifier, had_means, had_fills, had_class_numbers;
} Snapshot;

typedef struct {
    offload_mlp *mlp;
    offload_listener *listener;
    void *context;
    offload_data *train_x, *test_x; /* or NULL */
    SampleArrays train, test;
    Training training;
    Snapshot snapshot;
} Fit;

static void copy_state(Snapshot *snapshot, Checkpoint *checkpoint, bool back)
{
    TrainingState *state = &checkpoint->state;
    const uint64_t count = checkpoint->parameter_count;
    for (int i = 0; i <= checkpoint->moment_count; i++) {
        float *live = i ? state->moments[i - 1] : state->parameters;
        float *kept = snapshot->arrays + (uint64_t)i * count;
        memcpy(back ? live : kept, back ? kept : live, count * sizeof(float));
    }
    if (back)
        *state = snapshot->state;
    else
        snapshot->state = *state;
}

static void remember(Fit *fit)
{
    const Model *model = &fit->mlp->task.model;
    fit->snapshot.classifier = model->classifier;
    fit->snapshot.had_means = model->scaling.means != NULL;
    fit->snapshot.had_fills = model->fills != NULL;
    fit->snapshot.had_class_numbers = model->class_numbers.count > 0;
    if (fit->snapshot.arrays)
        copy_state(&fit->snapshot, &fit->mlp->checkpointer.checkpoint, false);
}

static void undo(Fit *fit)
{
    Model *model = &fit->mlp->task.model;
    Checkpoint *checkpoint = &fit->mlp->checkpointer.checkpoint;
    model->classifier = fit->snapshot.classifier;
    if (!fit->snapshot.had_means)
        model_free_means(model);
    if (!fit->snapshot.had_fills) {
        free(model->fills);
        model->fills = NULL;
    }
    if (!fit->snapshot.had_class_numbers) {
        free(model->class_numbers.items);
        model->class_numbers = (Integers){0};
    }
    checkpoint->progress = (EpochProgress){0};
    if (fit->snapshot.arrays)
        copy_state(&fit->snapshot, checkpoint, true);
    mlp_take_changes(fit->mlp);
}

static Status send_event(const Fit *fit, offload_event event)
{
    event.device = &fit->mlp->device->info;
    DEFAULT_FLOAT_MODE;
    if (fit->listener && !fit->listener(&event, fit->context))
        return FAIL(STATUS_STOPPED, "stopped at the caller's request");
    return STATUS_OK;
}

static Status send_notice(void *fit, const char *line)
{
    return send_event(fit, (offload_event){.kind = OFFLOAD_EVENT_NOTICE, .notice = line});
}

static Status on_epoch(void *context, size_t number)
{
    Fit *fit = context;
    offload_mlp *mlp = fit->mlp;
    if (!mlp->task.model.classifier)
        names_free(&mlp->task.model.classes);
    mlp->task.model.is_trained = true;
    remember(fit);
    mlp_take_changes(mlp);
    const offload_epoch epoch = public_epoch(&mlp->checkpointer, number, false);
    return send_event(fit, (offload_event){.kind = OFFLOAD_EVENT_EPOCH, .epoch = &epoch});
}

static Status take_arguments(Fit *fit, const offload_typed_samples *train,
                             const offload_typed_samples *test, int64_t epochs)
{
    MlpSettings *settings = &fit->mlp->settings;
    const uint64_t finished = fit->mlp->checkpointer.checkpoint.epochs.count;
    if (epochs < 1 || (uint64_t)epochs > MOST_EPOCHS - finished)
        return FAIL(STATUS_INVALID, "epochs is %" PRId64 "; it must be from 1 to %" PRIu64, epochs,
                    MOST_EPOCHS - finished);
    settings->epochs = finished + (uint64_t)epochs;
    TRY(mlp_wrap_samples(fit->mlp, train, fit->train_x, DATA_TRAIN, &fit->train, &settings->train));
    if (test && settings->holdout > 0)
        return status_at(
            FAIL(STATUS_INVALID, "there is test data already; leave out test or holdout"),
            &settings->holdout_place);
    return test ? mlp_wrap_samples(fit->mlp, test, fit->test_x, DATA_TEST, &fit->test,
                                   &settings->test)
                : STATUS_OK;
}

/* Data for regression makes a model forget its classes, but here only once an epoch counts. */
static Status open_data(MlpTask *task)
{
    const Names classes = task->model.classes;
    const bool was_trained = task->model.is_trained;
    task->model.classes = (Names){0};
    task->model.is_trained |= classes.count > 0; /* so that they get no numbers besides */
    const Status status = mlp_task_open_data(task);
    task->model.is_trained = was_trained;
    task->model.classes = classes;
    return status;
}

static Status open_checkpointer(offload_mlp *mlp)
{
    if (mlp->checkpointer.task)
        return STATUS_OK;
    mlp->checkpointer.task = &mlp->task;
    const Status status = checkpointer_create(&mlp->checkpointer);
    if (status != STATUS_OK) {
        checkpointer_free(&mlp->checkpointer);
        memset(&mlp->checkpointer, 0, sizeof mlp->checkpointer);
    }
    return status;
}

static Status check_files(const Fit *fit)
{
    const Poll poll = device_handle_poll(fit->mlp->device);
    TRY(data_end_reading(fit->train_x, poll));
    return data_end_reading(fit->test_x, poll);
}

static Status run(Fit *fit)
{
    offload_mlp *mlp = fit->mlp;
    Checkpoint *checkpoint = &mlp->checkpointer.checkpoint;
    const int arrays = 1 + optimizer_moments(&mlp->settings.training.optimizer);
    mlp->task.placement = mlp_placement(mlp, 2 * arrays); /* with the snapshot */
    TRY(data_begin_reading(fit->train_x));
    TRY(data_begin_reading(fit->test_x));
    TRY(open_data(&mlp->task));
    TRY(check_files(fit));
    TRY(open_checkpointer(mlp));
    mlp_take_changes(mlp); /* which frees the device's memory for the trainer */
    TRY(mlp_task_send_notices(&mlp->task, send_notice, fit));
    fit->training.checkpointer = &mlp->checkpointer;
    TRY(training_open(&fit->training));
    TRY(ALLOCATE(fit->snapshot.arrays, (uint64_t)arrays * checkpoint->parameter_count));
    copy_state(&fit->snapshot, checkpoint, false);
    TRY(training_run(&fit->training, (EpochObserver){on_epoch, fit}));
    return check_files(fit);
}

offload_status offload_mlp_train_typed(offload_mlp *mlp, const offload_typed_samples *train,
                                       const offload_typed_samples *test, int64_t epochs,
                                       offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(train);
    return offload_mlp_train_with(mlp, train, NULL, test, NULL, epochs, listener, context);
}

offload_status offload_mlp_train_with(offload_mlp *mlp, const offload_typed_samples *train,
                                      offload_data *train_x, const offload_typed_samples *test,
                                      offload_data *test_x, int64_t epochs,
                                      offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(train);
    if (mlp->is_training)
        return public_status(FAIL(
            STATUS_INVALID, "the network is being trained already; let that call return first"));
    mlp->is_training = true;
    Fit fit = {
        .mlp = mlp, .listener = listener, .context = context, .train_x = train_x, .test_x = test_x};
    remember(&fit);
    Status status = take_arguments(&fit, train, test, epochs);
    if (status == STATUS_OK)
        status = run(&fit);
    if (status != STATUS_OK)
        undo(&fit);
    training_close(&fit.training);
    mlp_task_close_data(&mlp->task);
    free(fit.snapshot.arrays);
    mlp->settings.train = mlp->settings.test = (DataSettings){0};
    mlp->is_training = false;
    return public_status(status);
}

offload_status offload_mlp_train(offload_mlp *mlp, const offload_samples *train,
                                 const offload_samples *test, int64_t epochs,
                                 offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(train);
    const offload_typed_samples typed[] = {mlp_float_samples(train),
                                           mlp_float_samples(test ? test : train)};
    return offload_mlp_train_typed(mlp, &typed[0], test ? &typed[1] : NULL, epochs, listener,
                                   context);
}
