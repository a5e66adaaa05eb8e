/* Plans an mlp job: loading its data, its epochs, testing and predicting. The data is read and
 * checked once, for all devices. */

#include "mlp/job.h"

#include <math.h>

/* In additions. */
enum { ACTIVATION_COST = 4, ADAM_COST = 30, SGD_COST = 4 };

#define STEPS_PER_WAIT 32.0

#define INFERENCE_BATCH 1024.0

static Work work_of_forward(const Network *network, double samples, double batches)
{
    const double inputs = samples * (double)network->widths[0] * sizeof(float);
    const double weights = (double)network_parameter_count(network);
    Work work = {.passes = 1,
                 .held_bytes = inputs,
                 .stored_bytes = inputs,
                 .read_bytes = inputs,
                 .kernel_bytes = inputs + batches * weights * sizeof(float),
                 .multiply_adds = samples * weights,
                 .launches = batches * (double)(network->layer_count + 1)};
    for (size_t i = 1; i <= network->layer_count; i++)
        work.float32_primitives += samples * (double)network->widths[i] * ACTIVATION_COST;
    return work;
}

Work work_of_epoch(const Network *network, const TrainingSettings *settings, uint64_t samples)
{
    const double steps = (double)divide_up(samples, max_u64(settings->batch, 1));
    const double weights = (double)network_parameter_count(network);
    const int moments = optimizer_moments(&settings->optimizer);
    Work work = work_of_forward(network, (double)samples, steps);
    /* The first layer passes no gradient back. */
    work.multiply_adds =
        3 * work.multiply_adds - (double)samples * (double)network_offset(network, 1);
    work.float32_primitives += steps * weights * (moments == 2 ? ADAM_COST : SGD_COST);
    work.kernel_bytes += steps * weights * sizeof(float) * (1 + moments);
    work.launches += steps * (4 * (double)network->layer_count + 2);
    work.spared_launches = work.launches - steps * (2 * (double)network->layer_count + 2);
    work.waits = ceil(steps / STEPS_PER_WAIT);
    return work;
}

Work work_of_inference(const Network *network, uint64_t samples)
{
    const double batches = ceil((double)samples / INFERENCE_BATCH);
    Work work = work_of_forward(network, (double)samples, batches);
    work.result_bytes = (double)samples * (double)network_outputs(network) * sizeof(float);
    work.waits = batches;
    return work;
}

/* Of the time for samples; training has the rest. */
#define INFERENCE_SHARE 0.15
/* After training, the neighbouring widths of each layer are timed. */
#define SECONDS_PER_HIDDEN_LAYER 0.02
/* An epoch leaves a checkpoint, the model and results.csv. The first and its folder are synced. */
enum { FILES_PER_EPOCH = 3, SYNCS_PER_EPOCH = 2, LABEL_BYTES = 4 };

static Needs needs_of(const MlpJob *job, uint64_t block_bytes, uint64_t staging_bytes)
{
    const bool on_host = placement_is_on_host(&job->task.placement);
    return (Needs){.host_bytes = job->held_bytes + staging_bytes + (on_host ? block_bytes : 0),
                   .device_bytes = on_host ? 0 : block_bytes};
}

static double modelled_seconds(const DevicePlan *device, const PlanPart *part)
{
    return cost_predict(&device->rates, &part->work).seconds;
}

typedef struct {
    JobRun *run;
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
    TRY(job_run_progress(watch->run, NULL));
    watch->is_over =
        watch->steps > watch->warm_steps && watch->now - watch->warm_at >= watch->seconds;
    return watch->is_over ? STATUS_STOPPED : STATUS_OK;
}

/* Trains for a moment, from the job's own start. If that diverges, the model's time stands. */
static Status sample_training(MlpJob *job, const DevicePlan *device, Training *training,
                              PlanPart *loading, PlanPart *epochs)
{
    TrainingState *state = &job->checkpointer.checkpoint.state;
    const double start = clock_seconds(), modelled = modelled_seconds(device, epochs);
    EpochProgress progress;
    Stopwatch watch = {job->run, &progress,
                       .seconds = fmin(device->sample_seconds, modelled * (double)epochs->repeats)};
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
    const double steps = (double)divide_up(job->task.train.count, training->batch);
    const double step_seconds = (watch.now - watch.warm_at) / (watch.steps - watch.warm_steps);
    epochs->slowness = steps * step_seconds / modelled;
    epochs->host_seconds += copy_seconds / 2; /* back again, into memory that has been touched */
    loading->host_seconds += watch.stepping_at - start;
    loading->slowness = 1;
    return STATUS_OK;
}

static PlanPart part_of_epochs(const MlpJob *job, const Training *training, PlanPart *loading)
{
    const Network *network = &job->task.model.network;
    TrainingSettings settings = job->settings.training;
    settings.batch = training->batch;
    const TrainerNeeds needs = trainer_needs(training->trainer);
    PlanPart part = {"epoch",
                     .first = 1,
                     .repeats = job->settings.epochs,
                     .shape = {2, {job->task.train.count, network->widths[0]}},
                     .work = work_of_epoch(network, &settings, job->task.train.count),
                     .needs = needs_of(job, needs.block_bytes, needs.staging_bytes)};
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

static PlanPart part_of_checkpoints(const MlpJob *job, const PlanPart *epochs)
{
    const double model = (double)network_parameter_count(&job->task.model.network) * sizeof(float);
    const double bytes = model + epochs->work.result_bytes;
    return (PlanPart){"saving",
                      .first = 1,
                      .repeats = epochs->repeats + 1,
                      .work.saved_bytes = bytes,
                      .disk_bytes = bytes,
                      .files = FILES_PER_EPOCH,
                      .syncs = SYNCS_PER_EPOCH};
}

static Status sample_inference(const DevicePlan *device, Inference *inference, const Subset *data,
                               PlanPart *part)
{
    TRY(predictor_load(inference->predictor));
    const double start = clock_seconds(), seconds = INFERENCE_SHARE * device->sample_seconds;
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

static Status add_inference(MlpJob *job, DevicePlan *device, Inference *inference,
                            const Subset *data, uint64_t repeats)
{
    const Network *network = &job->task.model.network;
    const bool predicts = data == &job->task.predict;
    PlanPart part = {predicts ? "prediction" : "test",
                     .first = 1,
                     .repeats = repeats,
                     .shape = {2, {data->count, network->widths[0]}},
                     .work = work_of_inference(network, data->count),
                     .needs = needs_of(job, predictor_bytes(inference->predictor), 0)};
    if (device->steps) {
        text_printf(device->steps, "%s:\n", predicts ? "a prediction" : "a test");
        predictor_describe(inference->predictor, device->steps);
    }
    part.work.cycles = predictor_cycles(inference->predictor, data->count);
    part.needs.padding = predictor_padding(inference->predictor);
    if (predicts)
        part.disk_bytes = part.work.saved_bytes =
            part.work.result_bytes +
            (double)(job->task.model.classifier * data->count * LABEL_BYTES);
    if (plan_should_sample(device, (double)repeats * modelled_seconds(device, &part)))
        TRY(sample_inference(device, inference, data, &part));
    return data->count ? plan_add_part(device, &part) : STATUS_OK;
}

static Status add_training(MlpJob *job, DevicePlan *device, Training *training)
{
    TRY(training_open(training));
    if (device->steps) {
        text_append(device->steps, "a training step:\n");
        trainer_describe(training->trainer, device->steps);
    }
    PlanPart *loading = &device->parts.items[0];
    PlanPart epochs = part_of_epochs(job, training, loading);
    if (!epochs.repeats)
        return STATUS_OK;
    loading->host_seconds +=
        SECONDS_PER_HIDDEN_LAYER * (double)(job->task.model.network.layer_count - 1);
    if (plan_should_sample(device, (double)epochs.repeats * modelled_seconds(device, &epochs)))
        TRY(sample_training(job, device, training, loading, &epochs));
    TRY(plan_add_part(device, &epochs));
    if (job->task.test.dataset)
        TRY(add_inference(job, device, &training->tester, &job->task.test, epochs.repeats));
    const PlanPart checkpoints = part_of_checkpoints(job, &epochs);
    return job->run->output_path.length ? plan_add_part(device, &checkpoints) : STATUS_OK;
}

static Status plan_inference(MlpJob *job, DevicePlan *device, const Subset *data)
{
    SCOPED(inference_close) Inference inference;
    TRY(inference_open(&inference, &job->task.placement, &job->task.model, data->count));
    return add_inference(job, device, &inference, data, 1);
}

Status mlp_plan(void *state, DevicePlan *device)
{
    MlpJob *job = state;
    const MlpSettings *settings = &job->settings;
    mlp_job_place(job);
    device->compiles = settings->train.given || device->handle->device->dry ||
                       job->task.model.network.final != FINAL_NONE;
    TRY(plan_add_part(device, &(PlanPart){"loading", .first = 1, .repeats = 1,
                                          .needs.host_bytes = job->held_bytes,
                                          .host_seconds = device->open_seconds}));
    if (settings->train.given) {
        SCOPED(training_close) Training training = {.checkpointer = &job->checkpointer};
        TRY(add_training(job, device, &training));
    } else if (settings->test.given) {
        TRY(plan_inference(job, device, &job->task.test));
    }
    return settings->predict.given ? plan_inference(job, device, &job->task.predict) : STATUS_OK;
}
