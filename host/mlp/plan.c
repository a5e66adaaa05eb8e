/* Plans an mlp job: loading its data, its epochs, testing and predicting. The data is read and
 * checked once, for all devices. */
#include "session/plan.h"

#include "mlp/read.h"
#include "mlp/training.h"
#include "mlp/work.h"

#include <math.h>

/* Of the time for samples; training has the rest. */
#define INFERENCE_SHARE 0.15
/* After training, the neighbouring widths of each layer are timed. */
#define SECONDS_PER_HIDDEN_LAYER 0.02
/* An epoch leaves a checkpoint, the model and results.csv. The first and its folder are synced. */
enum { FILES_PER_EPOCH = 3, SYNCS_PER_EPOCH = 2, LABEL_BYTES = 4 };

typedef struct {
    Planner *planner;
    MlpSettings settings;
    MlpTask task;
    Checkpointer checkpointer;
    bool is_open;
    double open_seconds;
    uint64_t held_bytes; /* of the host's budget: the data, and the copy of the state */
} MlpPlan;

static Status open_task(MlpPlan *plan, Placement placement)
{
    const double start = clock_seconds();
    mlp_task_close(&plan->task);
    plan->task =
        (MlpTask){&plan->settings, .poll = {planner_poll, plan->planner}, .placement = placement};
    TRY(mlp_task_open(&plan->task));
    plan->checkpointer.task = &plan->task;
    TRY(checkpointer_create(&plan->checkpointer));
    plan->held_bytes = placement.memory - plan->task.placement.memory;
    plan->open_seconds = clock_seconds() - start;
    plan->is_open = true;
    return STATUS_OK;
}

static Status move_to(MlpPlan *plan, const DevicePlan *device)
{
    const MlpSettings *settings = &plan->settings;
    const offload_device *handle = device->handle;
    const ExecutorOptions *budgets = executor_budgets(handle->executor);
    TRY(mlp_check_block(settings, handle->device));
    Placement placement = {handle->device,      handle->pool,
                           settings->precision, settings->block,
                           budgets->memory,     .device_memory = budgets->device_memory};
    if (!plan->is_open)
        return open_task(plan, placement);
    placement.memory -= plan->held_bytes;
    plan->task.placement = placement;
    return STATUS_OK;
}

static Needs needs_of(const MlpPlan *plan, uint64_t arena_bytes, uint64_t staging_bytes)
{
    const bool on_host = plan->task.placement.device->borrows_host_memory;
    return (Needs){.host_bytes = plan->held_bytes + staging_bytes + (on_host ? arena_bytes : 0),
                   .device_bytes = on_host ? 0 : arena_bytes};
}

static double modelled_seconds(const DevicePlan *device, const PlanPart *part)
{
    return cost_predict(&device->rates, &part->work).seconds;
}

typedef struct {
    Planner *planner;
    const EpochProgress *progress;
    double seconds;             /* that the sample may take */
    double earlier_steps;       /* of its finished epochs */
    double stepping_at;         /* when the samples were loaded; 0 until then */
    double warm_at, warm_steps; /* once the first steps were done */
    double now, steps;
    bool is_over;
} Stopwatch;

static Status watch_steps(void *context)
{
    Stopwatch *watch = context;
    watch->now = clock_seconds();
    watch->steps = watch->earlier_steps + (double)watch->progress->steps;
    if (!watch->steps) {
        watch->stepping_at = watch->now;
    } else if (!watch->warm_steps) {
        watch->warm_at = watch->now;
        watch->warm_steps = watch->steps;
    }
    TRY(planner_poll(watch->planner));
    watch->is_over =
        watch->steps > watch->warm_steps && watch->now - watch->warm_at >= watch->seconds;
    return watch->is_over ? STATUS_STOPPED : STATUS_OK;
}

/* Trains for a moment, from the job's own start. If that diverges, the model's time stands. */
static Status sample_training(MlpPlan *plan, const DevicePlan *device, Training *training,
                              PlanPart *loading, PlanPart *epochs)
{
    TrainingState *state = &plan->checkpointer.checkpoint.state;
    const double start = clock_seconds(), modelled = modelled_seconds(device, epochs);
    EpochProgress progress;
    Stopwatch watch = {plan->planner, &progress,
                       .seconds =
                           fmin(plan->planner->sample_seconds, modelled * (double)epochs->repeats)};
    Status status = trainer_load(training->trainer, state);
    const double copy_seconds = clock_seconds() - start;
    for (uint32_t epoch = 1; status == STATUS_OK; epoch++) {
        progress = (EpochProgress){0};
        status =
            trainer_run_epoch(training->trainer, epoch, &progress, (Poll){watch_steps, &watch});
        watch.earlier_steps += (double)progress.steps;
    }
    if (!watch.is_over)
        return status == STATUS_STOPPED ? status : STATUS_OK;
    const double steps = (double)divide_up(training->samples.count, training->batch);
    const double step_seconds = (watch.now - watch.warm_at) / (watch.steps - watch.warm_steps);
    epochs->slowness = steps * step_seconds / modelled;
    epochs->host_seconds += copy_seconds / 2; /* back again, into memory that has been touched */
    loading->host_seconds += watch.stepping_at - start;
    loading->slowness = 1;
    return STATUS_OK;
}

static PlanPart part_of_epochs(const MlpPlan *plan, const Training *training, PlanPart *loading)
{
    const Network *network = &plan->task.model.network;
    TrainingSettings settings = plan->settings.training;
    settings.batch = training->batch;
    const TrainerNeeds needs = trainer_needs(training->trainer);
    PlanPart part = {"epoch",
                     .first = 1,
                     .repeats = plan->settings.epochs,
                     .shape = {2, {training->samples.count, network->widths[0]}},
                     .work = work_of_epoch(network, &settings, training->samples.count),
                     .needs = needs_of(plan, needs.arena_bytes, needs.staging_bytes)};
    part.work.cycles = trainer_cycles(training->trainer);
    const Arithmetic arithmetic = trainer_arithmetic(training->trainer, network->layer_count);
    part.needs.padding = 1 - arithmetic.useful / arithmetic.issued;
    if (needs.holds_samples) {
        loading->work.stored_bytes = loading->work.read_bytes = part.work.stored_bytes;
        part.work.stored_bytes = part.work.read_bytes = 0;
    }
    part.work.result_bytes = (double)network_parameter_count(network) * sizeof(float) *
                             (1 + optimizer_moments(&settings.optimizer));
    return part;
}

static PlanPart part_of_checkpoints(const MlpPlan *plan, const PlanPart *epochs)
{
    const double model = (double)network_parameter_count(&plan->task.model.network) * sizeof(float);
    const double bytes = model + epochs->work.result_bytes;
    return (PlanPart){"saving",
                      .first = 1,
                      .repeats = epochs->repeats + 1,
                      .work.saved_bytes = bytes,
                      .disk_bytes = bytes,
                      .files = FILES_PER_EPOCH,
                      .syncs = SYNCS_PER_EPOCH};
}

static Status sample_inference(const MlpPlan *plan, const DevicePlan *device, Inference *inference,
                               const Subset *data, PlanPart *part)
{
    TRY(inference_load(inference));
    const double start = clock_seconds(), seconds = INFERENCE_SHARE * plan->planner->sample_seconds;
    uint64_t done = 0;
    while (done < data->count && (!done || clock_seconds() - start < seconds)) {
        const uint64_t rows = min_u64(inference->rows, data->count - done);
        TRY(subset_read(data, done, rows, inference->inputs, NULL));
        TRY(predictor_run(inference->predictor, inference->inputs, rows, inference->outputs));
        done += rows;
    }
    part->slowness = (clock_seconds() - start) / (double)done * (double)data->count /
                     modelled_seconds(device, part);
    return STATUS_OK;
}

static Status add_inference(MlpPlan *plan, DevicePlan *device, Inference *inference,
                            const Subset *data, uint64_t repeats)
{
    const Network *network = &plan->task.model.network;
    const bool predicts = data == &plan->task.predict;
    PlanPart part = {predicts ? "prediction" : "test",
                     .first = 1,
                     .repeats = repeats,
                     .shape = {2, {data->count, network->widths[0]}},
                     .work = work_of_inference(network, data->count),
                     .needs = needs_of(plan, predictor_bytes(inference->predictor), 0)};
    part.work.cycles = predictor_cycles(inference->predictor, data->count);
    part.needs.padding = predictor_padding(inference->predictor);
    if (predicts)
        part.disk_bytes = part.work.saved_bytes =
            part.work.result_bytes +
            (double)(plan->task.model.classifier * data->count * LABEL_BYTES);
    if (planner_should_sample(plan->planner, device,
                              (double)repeats * modelled_seconds(device, &part)))
        TRY(sample_inference(plan, device, inference, data, &part));
    return data->count ? plan_add_part(device, &part) : STATUS_OK;
}

static Status add_training(MlpPlan *plan, DevicePlan *device, Training *training)
{
    TRY(training_open(training));
    PlanPart *loading = &device->parts.items[0];
    PlanPart epochs = part_of_epochs(plan, training, loading);
    if (!epochs.repeats)
        return STATUS_OK;
    loading->host_seconds +=
        SECONDS_PER_HIDDEN_LAYER * (double)(plan->task.model.network.layer_count - 1);
    if (planner_should_sample(plan->planner, device,
                              (double)epochs.repeats * modelled_seconds(device, &epochs)))
        TRY(sample_training(plan, device, training, loading, &epochs));
    TRY(plan_add_part(device, &epochs));
    if (plan->task.test.dataset)
        TRY(add_inference(plan, device, &training->tester, &plan->task.test, epochs.repeats));
    const PlanPart checkpoints = part_of_checkpoints(plan, &epochs);
    return plan->planner->run->output_path.length ? plan_add_part(device, &checkpoints) : STATUS_OK;
}

static Status plan_inference(MlpPlan *plan, DevicePlan *device, const Subset *data)
{
    Inference inference;
    Status status =
        inference_open(&inference, &plan->task.placement, &plan->task.model, data->count);
    if (status == STATUS_OK)
        status = add_inference(plan, device, &inference, data, 1);
    inference_close(&inference);
    return status;
}

static Status plan_on(void *context, DevicePlan *device)
{
    MlpPlan *plan = context;
    const MlpSettings *settings = &plan->settings;
    TRY(move_to(plan, device));
    device->compiles = settings->train.given || device->handle->device->dry;
    TRY(plan_add_part(device, &(PlanPart){"loading", .first = 1, .repeats = 1,
                                          .needs.host_bytes = plan->held_bytes,
                                          .host_seconds = plan->open_seconds}));
    if (settings->train.given) {
        Training training = {.checkpointer = &plan->checkpointer};
        const Status status = add_training(plan, device, &training);
        training_close(&training);
        TRY(status);
    } else if (settings->test.given) {
        TRY(plan_inference(plan, device, &plan->task.test));
    }
    return settings->predict.given ? plan_inference(plan, device, &plan->task.predict) : STATUS_OK;
}

Status plan_mlp(Planner *planner)
{
    const JobRun *run = planner->run;
    MlpPlan plan = {.planner = planner};
    Status status = read_mlp(run->job, run->settings.workload, &plan.settings);
    planner->is_live = plan.settings.live;
    if (status == STATUS_OK)
        status = mlp_require_folder(&plan.settings, run->output_path.length);
    if (status == STATUS_OK)
        status = planner_try_devices(planner, plan_on, &plan);
    checkpointer_free(&plan.checkpointer);
    mlp_task_close(&plan.task);
    mlp_data_free(&plan.settings);
    return status;
}
