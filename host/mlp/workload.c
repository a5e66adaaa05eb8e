/* Runs an mlp job: checks it, readies its folder, and trains, tests and predicts. */

#include "mlp/job.h"

#include <inttypes.h>

static Status send_epoch(JobRun *run, const Checkpointer *checkpointer, size_t number, bool resumed)
{
    const EpochRecord *record = &checkpointer->checkpoint.epochs.items[number - 1];
    const offload_device_info device = kept_device_info(&record->device);
    const offload_epoch epoch = public_epoch(checkpointer, number, resumed);
    TRY(job_run_send(
        run, (offload_event){.kind = OFFLOAD_EVENT_EPOCH, .device = &device, .epoch = &epoch}));
    const int64_t shape[] = {epoch.samples, (int64_t)checkpointer->task->model.network.widths[0]};
    return job_run_send_model(run, &record->modelled, (ModelledWork){2, .shape = shape},
                              (offload_event){0});
}

static Status send_progress(void *context)
{
    const MlpJob *job = context;
    if (!job->is_training)
        return poll_caller(job_run_poll(job->run));
    const uint64_t epochs = job->settings.epochs;
    const double share = training_share_done(&job->training), gained = share - job->share_before;
    const offload_progress progress = {
        .round = (int64_t)min_u64(job->checkpointer.checkpoint.epochs.count + 1, epochs),
        .last_round = (int64_t)epochs,
        .share_done = share,
        .seconds_left = gained > 0 ? (clock_seconds() - job->began_at) / gained * (1 - share) : -1,
        .unit = "epoch"};
    return job_run_progress(job->run, &progress);
}

static Status explain_skipping(MlpJob *job, size_t number)
{
    const double *figures = job->checkpointer.checkpoint.epochs.items[number - 1].figures;
    const double skipped = figures[FIGURE_SKIPPED_STEPS];
    if (skipped == 0 || job->explained_skipping)
        return STATUS_OK;
    job->explained_skipping = true;
    return NOTIFY(
        job->run, "epoch %zu skipped %.0f of its %" PRIu64 " steps, whose gradients overflowed. %s",
        number, skipped, divide_up(job->task.train.count, job->training.batch),
        job->settings.training.dynamic_scale
            ? "A few are normal: that is how the loss scale finds its level"
            : "A few do no harm; if there are many, lower loss_scale or make it \"dynamic\"");
}

/* A run can end before a dynamic scale has fallen far enough for any step. */
static Status warn_if_untrained(MlpJob *job)
{
    const TrainingState *state = &job->checkpointer.checkpoint.state;
    if (!job->settings.epochs || state->updates)
        return STATUS_OK;
    return NOTIFY(
        job->run,
        "every step overflowed and was skipped, so the model is untrained; the loss scale "
        "has fallen only to %.0f. Add epochs, scale the inputs and targets down, or use "
        "precision = \"bf16\"",
        state->loss_scale);
}

static Status on_epoch(void *context, size_t number)
{
    MlpJob *job = context;
    TRY(send_epoch(job->run, &job->checkpointer, number, false));
    TRY(explain_skipping(job, number));
    return send_progress(job);
}

static Status introduce_training(MlpJob *job)
{
    const Checkpoint *checkpoint = &job->checkpointer.checkpoint;
    const Precision precision = job->settings.precision;
    if (!job->run->folder)
        TRY(job_run_notify(job->run,
                           "there is no output folder, so the trained model will not be "
                           "saved; give --out DIR, or add output = \"results\"; to the job"));
    if (precision != PRECISION_FP32) {
        const bool native =
            trainer_arithmetic(job->training.trainer, job->task.model.network.layer_count).native;
        TRY(NOTIFY(job->run,
                   native ? "%s multiplies in %s natively, and sums in fp32"
                          : "%s only stores %s: it widens the numbers, and multiplies in fp32",
                   job->run->device->info.id, precision_names[precision]));
    }
    if (!job->checkpointer.resumed)
        return STATUS_OK;
    SCOPED_TEXT notice = {0};
    text_printf(&notice, "resuming; epochs already finished: %zu", checkpoint->epochs.count);
    if (checkpoint->progress.steps)
        text_printf(&notice, "; steps of the next: %" PRIu64, checkpoint->progress.steps);
    TRY(job_run_notify_text(job->run, &notice));
    for (size_t i = 0; i < checkpoint->epochs.count; i++)
        TRY(send_epoch(job->run, &job->checkpointer, i + 1, true));
    return STATUS_OK;
}

/* The trainer is closed first, so that the measurements have its memory. */
static Status report_layers(MlpJob *job)
{
    const MlpTask *task = &job->task;
    const Network *network = &task->model.network;
    Arithmetic arithmetic[NETWORK_MAX_LAYERS];
    const size_t count = job->settings.epochs ? network->layer_count : 0;
    for (size_t i = 0; i < count; i++)
        arithmetic[i] = trainer_arithmetic(job->training.trainer, i);
    training_close(&job->training);
    const uint64_t rows = divide_up(job->training.batch, (uint64_t)team_size(job->run->team));
    for (size_t i = 0; i < count; i++) {
        offload_layer report = {.layer = (int64_t)i + 1,
                                .inputs = (int64_t)network->widths[i],
                                .outputs = (int64_t)network->widths[i + 1],
                                .block = arithmetic[i].block,
                                .padding = 1 - arithmetic[i].useful / arithmetic[i].issued};
        TRY(widths_measure(&task->placement, network, i, rows, task->poll, &report));
        TRY(job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_LAYER, .layer = &report}));
    }
    return STATUS_OK;
}

static Status train(MlpJob *job)
{
    TRY(introduce_training(job));
    job->is_training = true;
    job->began_at = clock_seconds();
    job->share_before = training_share_done(&job->training);
    const Status status = training_run(&job->training, (EpochObserver){on_epoch, job});
    job->is_training = false;
    TRY(status);
    TRY(warn_if_untrained(job));
    return report_layers(job);
}

/* For the data that is there. A live stream has none yet, and runs a sample at a time, unless the
 * device loses nothing by being ready for more. */
static Status open_inference(MlpJob *job, const Subset *data)
{
    inference_close(&job->inference);
    const Placement *placement = &job->task.placement;
    const bool takes_many = !data->count && placement->device->forms_sum_alike;
    TRY(inference_open(&job->inference, placement, &job->task.model,
                       takes_many ? UINT64_MAX : data->count));
    return predictor_load(job->inference.predictor);
}

/* Of the work since the timeline was started, which leaves out sending the weights. */
static Status send_inference_model(MlpJob *job, uint64_t rows, uint64_t frames)
{
    Modelled modelled = {0};
    timeline_stop(job->task.placement.device->timeline, &modelled);
    const int64_t shape[] = {(int64_t)rows, (int64_t)job->task.model.network.widths[0]};
    return job_run_send_model(job->run, &modelled, (ModelledWork){2, shape, true, frames},
                              (offload_event){0});
}

static Status test(MlpJob *job)
{
    const MlpTask *task = &job->task;
    timeline_start(job->task.placement.device->timeline);
    Score score;
    TRY(inference_score(&job->inference, &task->test, true, task->poll, &score));
    TRY(job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_TEST,
                                               .test = &score.test,
                                               .test_r2 = score.regression.r2,
                                               .test_rmse = score.regression.rmse}));
    return send_inference_model(job, task->test.count, 0);
}

static Status predict_file(MlpJob *job)
{
    const MlpTask *task = &job->task;
    timeline_start(job->task.placement.device->timeline);
    const double start = clock_seconds();
    TRY(inference_write(&job->inference, &task->predict, job->run->folder, task->poll));
    const offload_prediction report = {.rows = (int64_t)task->predict.count,
                                       .seconds = clock_seconds() - start};
    TRY(job_run_send(job->run,
                     (offload_event){.kind = OFFLOAD_EVENT_PREDICT, .prediction = &report}));
    return send_inference_model(job, task->predict.count, 0);
}

static Status send_notice(void *run, const char *line)
{
    return job_run_notify(run, line);
}

static Status run_tasks(void *state)
{
    MlpJob *job = state;
    const MlpSettings *settings = &job->settings;
    const bool trains = settings->train.given;
    if (job->task.model.notice)
        TRY(job_run_notify(job->run, job->task.model.notice));
    for (DataRole role = DATA_TRAIN; role <= DATA_PREDICT; role++) {
        const Dataset *dataset = &job->task.datasets[role];
        if (dataset->x_file)
            TRY(job_run_notify_text(job->run, &dataset->x_file->notice));
        if (dataset->y_file)
            TRY(job_run_notify_text(job->run, &dataset->y_file->notice));
    }
    TRY(mlp_task_send_notices(&job->task, send_notice, job->run));
    if (trains)
        TRY(train(job));
    if (!trains && settings->test.given)
        TRY(test(job));
    if (!settings->predict.given)
        return STATUS_OK;
    if (trains || settings->test.given)
        TRY(open_inference(job, &job->task.predict));
    if (!settings->live)
        return predict_file(job);
    uint64_t rows = 0;
    TRY(mlp_serve(job, &rows));
    return send_inference_model(job, rows, job->run->totals.frames);
}

static Status read_settings(void *state, JobRun *run)
{
    MlpJob *job = state;
    MlpSettings *settings = &job->settings;
    job->run = run;
    TRY(read_mlp(run->job, run->settings.workload, true, settings));
    settings->feed = run->options.feed;
    if (job_run_follows(run)) /* only training is shared, so it opens no other data */
        settings->test.given = settings->predict.given = settings->live = false;
    const bool trains = settings->train.given;
    run->traits = (JobTraits){.live = settings->live,
                              .only_live = settings->live && !trains && !settings->test.given,
                              .resumable = trains,
                              .shareable = trains,
                              .block = settings->block,
                              .block_place = settings->block_place};
    if (settings->predict.given && !settings->live && !job_run_may_save(run))
        return status_at(FAIL(STATUS_INVALID, "there is no output folder for the predictions; give "
                                              "--out DIR, or add output = \"results\"; to the job"),
                         &settings->predict.place);
    return STATUS_OK;
}

Placement mlp_placement_on(const MlpSettings *settings, const offload_device *device)
{
    const ExecutorOptions *budgets = executor_budgets(device->executor);
    return (Placement){
        device->device,  device->pool,           settings->precision,         settings->block,
        budgets->memory, budgets->device_memory, .executor = device->executor};
}

void mlp_job_place(MlpJob *job)
{
    Placement *placement = &job->task.placement;
    *placement = mlp_placement_on(&job->settings, job->run->device);
    placement->memory -= min_u64(job->held_bytes, placement->memory);
    placement->team = job->run->team;
}

static Status open_task(void *state)
{
    MlpJob *job = state;
    Placement placement = mlp_placement_on(&job->settings, job->run->device);
    if (job->run->data_memory)
        placement.memory = job->run->data_memory;
    job->task = (MlpTask){&job->settings, {send_progress, job}, .placement = placement};
    TRY(mlp_task_open(&job->task));
    job->held_bytes = placement.memory - job->task.placement.memory;
    job->checkpointer.task = &job->task;
    job->training.checkpointer = &job->checkpointer;
    return checkpointer_create(&job->checkpointer);
}

static void close_job(void *state)
{
    MlpJob *job = state;
    inference_close(&job->inference);
    training_close(&job->training);
    checkpointer_free(&job->checkpointer);
    mlp_task_close(&job->task);
    mlp_settings_free(&job->settings);
}

/* Readies the first task on the run's device, in place of any other. The team is there by now,
 * since a slice may fit where the batch does not. */
static Status prepare(void *state)
{
    MlpJob *job = state;
    training_close(&job->training);
    inference_close(&job->inference);
    mlp_job_place(job);
    if (job->settings.train.given)
        return training_open(&job->training);
    return open_inference(job, job->settings.test.given ? &job->task.test : &job->task.predict);
}

static Status check(void *state)
{
    const MlpJob *job = state;
    if (job->settings.live && !job->settings.train.given && job->run->options.resume)
        return FAIL(STATUS_INVALID, "a live stream cannot be resumed, since its records are gone; "
                                    "leave out --resume");
    return prepare(state);
}

static void take_fingerprint(void *state, Fingerprint *fingerprint)
{
    mlp_task_fingerprint(&((MlpJob *)state)->task, fingerprint);
}

static Status ready_folder(void *state)
{
    MlpJob *job = state;
    job->checkpointer.checkpoint.fingerprint = &job->run->fingerprint;
    return checkpointer_begin_in_folder(&job->checkpointer, job->run->folder,
                                        job->run->options.resume);
}

static Work work_left(const MlpTask *task, uint64_t epochs)
{
    const Network *network = &task->model.network;
    Work work = work_of_inference(network, task->predict.count);
    const Work test = work_of_inference(network, task->test.count);
    work_add(&work, &test, task->train.dataset ? (double)epochs : 1);
    if (!epochs)
        return work;
    Work epoch = work_of_epoch(network, &task->settings->training, task->train.count);
    work_add(&work, &epoch, 1);
    epoch.stored_bytes = 0; /* a device that holds the samples has them by now */
    work_add(&work, &epoch, (double)(epochs - 1));
    return work;
}

/* Only the first task counts, which is the one that is open, and by far the longest. */
static void find_simulated_work(const MlpJob *job, WorkLeft *left)
{
    const MlpSettings *settings = &job->settings;
    const Network *network = &job->task.model.network;
    if (!settings->train.given) {
        const uint64_t rows = settings->test.given ? job->task.test.count : job->task.predict.count;
        left->simulated = work_of_inference(network, rows);
        left->simulated.cycles = predictor_cycles(job->inference.predictor, rows);
        left->remedy = "use fewer samples";
        return;
    }
    Work epoch = work_of_epoch(network, &settings->training, job->task.train.count);
    epoch.cycles = trainer_cycles(job->training.trainer);
    work_add(&left->simulated, &epoch, (double)settings->epochs);
    left->share_done = training_share_done(&job->training);
    left->remedy = "use fewer epochs or samples";
}

/* A training that has begun keeps its device. */
static Status find_work(void *state, WorkLeft *left)
{
    const MlpJob *job = state;
    const Checkpoint *checkpoint = &job->checkpointer.checkpoint;
    const uint64_t epochs =
        job->settings.train.given ? job->settings.epochs - checkpoint->epochs.count : 0;
    *left = (WorkLeft){"the network", .work = work_left(&job->task, epochs)};
    if (epochs && (checkpoint->epochs.count || checkpoint->progress.steps) &&
        checkpoint->device.id[0])
        left->begun_on = &checkpoint->device;
    if (job->run->device->info.simulated)
        find_simulated_work(job, left);
    return STATUS_OK;
}

static Status follow(void *state)
{
    TRY(prepare(state));
    return training_follow(&((MlpJob *)state)->training);
}

/* Every epoch that has been reported is in the folder already, so there is nothing to write. */
static void abandon(void *state)
{
    ((MlpJob *)state)->checkpointer.abandoned = true;
}

const Workload mlp_workload = {
    .name = "mlp",
    .state_size = sizeof(MlpJob),
    .read = read_settings,
    .open = open_task,
    .close = close_job,
    .check = check,
    .fingerprint = take_fingerprint,
    .ready_folder = ready_folder,
    .work = find_work,
    .change_device = prepare,
    .run = run_tasks,
    .follow = follow,
    .abandon = abandon,
    .plan = mlp_plan,
    .benchmark = &mlp_benchmark,
};
