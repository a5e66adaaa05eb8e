/* Runs an mlp job: checks it, readies its folder, and trains, tests and predicts. */
#include "mlp/events.h"

#include "mlp/choice.h"
#include "mlp/read.h"
#include "mlp/work.h"
#include "session/model_event.h"
#include "session/simulation_notice.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    JobRun *run;
    MlpSettings settings;
    MlpTask task;
    Checkpointer checkpointer;
    Training training;
    Inference inference;
    Text notice;

    bool is_training;
    double began_at, share_before; /* of this run's training */
    bool explained_skipping;
    uint64_t rows_answered;
} MlpJob;

static Status send_progress(void *context)
{
    const MlpJob *job = context;
    if (!job->is_training)
        return job_run_progress(job->run, NULL);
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

/* Sends the notice that has been built, and empties it. */
static Status notify(MlpJob *job)
{
    const Status status = job_run_notify(job->run, text_string(&job->notice));
    text_clear(&job->notice);
    return status;
}

static Status explain_skipping(MlpJob *job, size_t number)
{
    const double *figures = job->checkpointer.checkpoint.epochs.items[number - 1].figures;
    const double skipped = figures[FIGURE_SKIPPED_STEPS];
    if (skipped == 0 || job->explained_skipping)
        return STATUS_OK;
    job->explained_skipping = true;
    text_printf(
        &job->notice,
        "epoch %zu skipped %.0f of its %" PRIu64 " steps, whose gradients overflowed. %s", number,
        skipped, divide_up(job->task.train.count, job->training.batch),
        job->settings.training.dynamic_scale
            ? "A few are normal: that is how the loss scale finds its level"
            : "A few do no harm; if there are many, lower loss_scale or make it \"dynamic\"");
    return notify(job);
}

/* A run can end before a dynamic scale has fallen far enough for any step. */
static Status warn_if_untrained(MlpJob *job)
{
    const TrainingState *state = &job->checkpointer.checkpoint.state;
    if (!job->settings.epochs || state->updates)
        return STATUS_OK;
    text_printf(&job->notice,
                "every step overflowed and was skipped, so the model is untrained; the loss scale "
                "has fallen only to %.0f. Add epochs, scale the inputs and targets down, or use "
                "precision = \"bf16\"",
                state->loss_scale);
    return notify(job);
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
        text_printf(&job->notice,
                    native ? "%s multiplies in %s natively, and sums in fp32"
                           : "%s only stores %s: it widens the numbers, and multiplies in fp32",
                    job->run->device->info.id, precision_names[precision]);
        TRY(notify(job));
    }
    if (!job->checkpointer.resumed)
        return STATUS_OK;
    text_printf(&job->notice, "resuming; epochs already finished: %zu", checkpoint->epochs.count);
    if (checkpoint->progress.steps)
        text_printf(&job->notice, "; steps of the next: %" PRIu64, checkpoint->progress.steps);
    TRY(notify(job));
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
        WidthAdvice advice;
        TRY(widths_measure(&task->placement, network, i, rows, task->poll, &advice));
        TRY(send_layer(job->run, network, i, &arithmetic[i], &advice));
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
    return inference_load(&job->inference);
}

static Timeline *timeline_of(const MlpJob *job)
{
    return job->task.placement.device->timeline;
}

/* Of the work since the timeline was started, which leaves out sending the weights. */
static Status send_inference_model(MlpJob *job, uint64_t rows, uint64_t frames)
{
    Modelled modelled = {0};
    timeline_stop(timeline_of(job), &modelled);
    const int64_t shape[] = {(int64_t)rows, (int64_t)job->task.model.network.widths[0]};
    return send_model(job->run, &modelled, (ModelSubject){2, shape, true, frames});
}

static Status test(MlpJob *job)
{
    const MlpTask *task = &job->task;
    timeline_start(timeline_of(job));
    const double start = clock_seconds();
    Score score;
    TRY(inference_score(&job->inference, &task->test, true, task->poll, &score));
    const offload_test report = {(int64_t)task->test.count, score.loss, score.accuracy,
                                 clock_seconds() - start};
    TRY(job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_TEST, .test = &report}));
    return send_inference_model(job, task->test.count, 0);
}

static Status predict_file(MlpJob *job)
{
    const MlpTask *task = &job->task;
    timeline_start(timeline_of(job));
    const double start = clock_seconds();
    TRY(inference_write(&job->inference, &task->predict, job->run->folder, task->poll));
    const offload_prediction report = {.rows = (int64_t)task->predict.count,
                                       .seconds = clock_seconds() - start};
    TRY(job_run_send(job->run,
                     (offload_event){.kind = OFFLOAD_EVENT_PREDICT, .prediction = &report}));
    return send_inference_model(job, task->predict.count, 0);
}

static Status on_answer(void *context, const Answer *answer)
{
    MlpJob *job = context;
    job->rows_answered += answer->rows;
    return send_answer(job->run, &job->task.model.network, answer);
}

static Status predict_live(MlpJob *job)
{
    Latencies *latencies = calloc(1, sizeof *latencies);
    if (!latencies)
        return FAIL_NO_MEMORY();
    const Status status = serve(&job->task, &job->inference, job->run->folder,
                                (AnswerObserver){on_answer, job}, latencies);
    job_run_take_latencies(job->run, latencies);
    free(latencies);
    TRY(status);
    return send_inference_model(job, job->rows_answered, job->run->totals.frames);
}

/* Of the first task, which is the one that is open, and by far the longest. */
static Status tell_of_simulation(MlpJob *job)
{
    if (!job->run->device->info.simulated)
        return STATUS_OK;
    const MlpSettings *settings = &job->settings;
    const MlpTask *task = &job->task;
    const Network *network = &task->model.network;
    if (!settings->train.given) {
        const uint64_t rows = settings->test.given ? task->test.count : task->predict.count;
        Work work = work_of_inference(network, rows);
        work.cycles = predictor_cycles(job->inference.predictor, rows);
        return tell_of_long_simulation(job->run, &work, 1, "use fewer samples");
    }
    Work epoch = work_of_epoch(network, &settings->training, task->train.count), work = {0};
    epoch.cycles = trainer_cycles(job->training.trainer);
    work_add(&work, &epoch, (double)settings->epochs);
    return tell_of_long_simulation(job->run, &work, 1 - training_share_done(&job->training),
                                   "use fewer epochs or samples");
}

static Status start_and_work(MlpJob *job)
{
    const MlpSettings *settings = &job->settings;
    const bool trains = settings->train.given;
    TRY(job_run_start(job->run, (offload_start){.live = settings->live,
                                                .resumable = job->run->folder && trains}));
    for (DataRole role = DATA_TRAIN; role <= DATA_PREDICT; role++) {
        const Dataset *dataset = &job->task.datasets[role];
        if (dataset->x_file)
            TRY(job_run_tell_of_input(job->run, &dataset->x_file->notice));
        if (dataset->y_file)
            TRY(job_run_tell_of_input(job->run, &dataset->y_file->notice));
    }
    TRY(tell_of_simulation(job));
    if (trains)
        TRY(train(job));
    if (!trains && settings->test.given)
        TRY(test(job));
    if (!settings->predict.given)
        return STATUS_OK;
    if (trains || settings->test.given)
        TRY(open_inference(job, &job->task.predict));
    return settings->live ? predict_live(job) : predict_file(job);
}

static void abandon(void *checkpointer)
{
    ((Checkpointer *)checkpointer)->abandoned = true;
}

/* Every epoch that has been reported is in the folder already, so there is nothing to write. */
static Status work_within_reach(MlpJob *job)
{
    Rescue *rescue = job->run->rescue;
    pthread_mutex_lock(&rescue->lock);
    rescue->end = abandon;
    rescue->context = &job->checkpointer;
    pthread_mutex_unlock(&rescue->lock);
    const Status status = start_and_work(job);
    pthread_mutex_lock(&rescue->lock);
    rescue->end = NULL;
    pthread_mutex_unlock(&rescue->lock);
    return status;
}

static Status open_task(MlpJob *job)
{
    const MlpSettings *settings = &job->settings;
    const offload_device *handle = job->run->device;
    TRY(mlp_check_block(&job->settings, handle->device));
    job->task = (MlpTask){settings, .poll = {send_progress, job},
                          .placement = {handle->device, handle->pool, settings->precision,
                                        settings->block, executor_budgets(handle->executor)->memory,
                                        .team = job->run->team}};
    return mlp_task_open(&job->task);
}

/* On the run's device, in place of any other. */
static Status open_first_task(void *context)
{
    MlpJob *job = context;
    const offload_device *handle = job->run->device;
    MlpTask *task = &job->task;
    training_close(&job->training);
    inference_close(&job->inference);
    TRY(mlp_check_block(&job->settings, handle->device));
    task->placement.device = handle->device;
    task->placement.device_memory = executor_budgets(handle->executor)->device_memory;
    if (job->settings.train.given)
        return training_open(&job->training);
    return open_inference(job, job->settings.test.given ? &task->test : &task->predict);
}

static Status open_checkpointer(MlpJob *job)
{
    job->checkpointer.task = &job->task;
    job->training.checkpointer = &job->checkpointer;
    return checkpointer_create(&job->checkpointer);
}

/* Only training is shared, so a follower opens no other data. */
static Status follow(MlpJob *job)
{
    JobRun *run = job->run;
    job->settings.test.given = job->settings.predict.given = job->settings.live = false;
    TRY(job_run_open_device(run, true));
    TRY(open_task(job));
    TRY(open_checkpointer(job));
    TRY(open_first_task(job));
    TRY(choose_device_for_network(run, &job->checkpointer, (Adopter){open_first_task, job}));
    return training_follow(&job->training);
}

static Status check_and_run(MlpJob *job)
{
    JobRun *run = job->run;
    const MlpSettings *settings = &job->settings;
    TRY(mlp_require_folder(settings, run->output_path.length));
    if (settings->live && !settings->train.given && run->options.resume)
        return FAIL(STATUS_INVALID, "a live stream cannot be resumed, since its records are gone; "
                                    "leave out --resume");
    TRY(job_run_open_device(run, settings->train.given));
    TRY(open_task(job));
    TRY(open_checkpointer(job));
    /* Before the trainer is made, since a slice may fit where the batch does not. */
    if (settings->train.given)
        TRY(job_run_summon(run));
    job->task.placement.team = run->team;
    TRY(open_first_task(job));
    TRY(job_run_open_folder(run));
    if (run->folder)
        TRY(job_run_blame_folder(run, checkpointer_begin_in_folder(&job->checkpointer, run->folder,
                                                                   run->options.resume)));
    TRY(choose_device_for_network(run, &job->checkpointer, (Adopter){open_first_task, job}));
    return work_within_reach(job);
}

Status run_mlp(JobRun *run)
{
    MlpJob job = {.run = run};
    Status status = read_mlp(run->job, run->settings.workload, &job.settings);
    job.settings.feed = job_run_take_feed(run, job.settings.live);
    if (status == STATUS_OK)
        status = job_run_follows(run) ? follow(&job) : check_and_run(&job);
    inference_close(&job.inference);
    training_close(&job.training);
    checkpointer_free(&job.checkpointer);
    mlp_task_close(&job.task);
    mlp_data_free(&job.settings);
    text_free(&job.notice);
    return status;
}
