/* An mlp job under comparison: one size, whose sample is a training step on the first batch or, in
 * a job that does not train, that batch's way forwards. The weights stay on the device. */

#include "measure/agreement.h"
#include "mlp/job.h"

#include <inttypes.h>
#include <math.h>

/* Where activations are rounded to 16 bits, the order of a sum can move them by a whole unit. */
#define FP16_TOLERANCE 1e-3
#define BF16_TOLERANCE 1e-2

typedef struct {
    Benchmark base;
    const MlpTask *task;
    const Subset *data;
    uint64_t batch;
    Tensor x, y;
    /* The same batch, to train on. It is scaled already. */
    Model unscaled;
    Dataset dataset;
    Subset samples;
    TrainingState start;
    double largest_logit; /* of the reference, where a final function follows; or 0 */
} MlpBenchmark;

typedef struct {
    Placement placement;
    bool resident;
    Trainer *trainer; /* or */
    Predictor *predictor;
} Entry;

static bool trains(const MlpBenchmark *benchmark)
{
    return benchmark->data == &benchmark->task->train;
}

static Status hold(MlpBenchmark *benchmark, uint64_t rows, uint64_t columns, Tensor *array)
{
    return array_store_add(&benchmark->base.store, DTYPE_FLOAT32, &(Shape){2, {rows, columns}},
                           array);
}

static Status load_targets(MlpBenchmark *benchmark)
{
    const Model *model = &benchmark->task->model;
    const bool has_classes = loss_takes_classes(model->loss, &model->network);
    Tensor zeros;
    TRY(hold(benchmark, benchmark->batch, has_classes ? 1 : network_outputs(&model->network),
             &benchmark->y));
    TRY(hold(benchmark, 1, network_parameter_count(&model->network), &zeros));
    benchmark->start = (TrainingState){model->parameters, .moments = {zeros.data, zeros.data}};
    benchmark->unscaled = (Model){model->network, .loss = model->loss, .scaling.factor = 1};
    benchmark->dataset = (Dataset){.x.rows = rows_of(&benchmark->x, false),
                                   .y.rows = rows_of(&benchmark->y, false),
                                   .classes = has_classes ? benchmark->y.data : NULL};
    benchmark->samples =
        (Subset){&benchmark->dataset, &benchmark->unscaled, NULL, benchmark->batch};
    return STATUS_OK;
}

static Status load(Benchmark *base, size_t size)
{
    (void)size;
    MlpBenchmark *benchmark = (MlpBenchmark *)base;
    const Network *network = &benchmark->task->model.network;
    const uint64_t rows = trains(benchmark) ? 2 : benchmark->batch;
    const uint64_t columns = trains(benchmark) ? 1 : network_outputs(network);
    benchmark->base.store.room = UINT64_MAX;
    TRY(hold(benchmark, benchmark->batch, network->widths[0], &benchmark->x));
    /* The outputs; or the losses before and after a step. */
    TRY(benchmark_add_result(base, DTYPE_FLOAT32, &(Shape){2, {rows, columns}}));
    if (trains(benchmark))
        TRY(load_targets(benchmark));
    return subset_read(benchmark->data, 0, benchmark->batch, benchmark->x.data, benchmark->y.data);
}

/* One at a time, because the budgets may not hold two. */
static Status replace_trainer(const MlpBenchmark *benchmark, Entry *entry, bool learns)
{
    trainer_destroy(entry->trainer);
    entry->trainer = NULL;
    TrainingSettings settings = benchmark->task->settings->training;
    settings.loss = benchmark->task->model.loss;
    settings.batch = benchmark->batch;
    settings.shuffle = false;
    settings.optimizer.rate = learns ? settings.optimizer.rate : 0;
    TRY(trainer_create(&entry->placement, &benchmark->task->model.network, &settings,
                       &benchmark->samples, &entry->trainer));
    return trainer_load(entry->trainer, &benchmark->start);
}

static Status prepare(Benchmark *base, const offload_device *device, void *context)
{
    const MlpBenchmark *benchmark = (MlpBenchmark *)base;
    const Model *model = &benchmark->task->model;
    Entry *entry = context;
    entry->placement = mlp_placement_on(benchmark->task->settings, device);
    entry->resident = executor_budgets(device->executor)->resident;
    /* Timed steps have a rate of 0: the arithmetic is the same, and no number of them diverges. */
    if (trains(benchmark))
        return replace_trainer(benchmark, entry, false);
    TRY(predictor_create(&entry->placement, model, benchmark->batch, &entry->predictor));
    return predictor_load(entry->predictor);
}

static Status sample(Benchmark *base, void *context, RunCounters *counters)
{
    const MlpBenchmark *benchmark = (MlpBenchmark *)base;
    const Entry *entry = context;
    RunCounters *own =
        entry->trainer ? trainer_counters(entry->trainer) : predictor_counters(entry->predictor);
    *own = (RunCounters){0};
    if (entry->trainer && !entry->resident)
        trainer_forget_samples(entry->trainer);
    TRY(entry->trainer ? trainer_run_epoch(entry->trainer, 1, &(EpochProgress){0}, (Poll){0})
                       : predictor_run(entry->predictor, benchmark->x.data, benchmark->batch,
                                       base->results.items[0].data));
    *counters = *own;
    return STATUS_OK;
}

/* Steps until one is not skipped, since a dynamic scale may have to fall first. The trainer fails
 * after a few dozen in a row. */
static Status update_once(Trainer *trainer, Poll poll, EpochProgress *progress)
{
    do {
        *progress = (EpochProgress){0};
        TRY(trainer_run_epoch(trainer, 1, progress, poll));
    } while (progress->skipped_steps);
    return STATUS_OK;
}

/* The second loss depends on every gradient and on the optimizer. Weights would not do: Adam moves
 * each by the sign of its gradient, which for one near zero is a matter of rounding. */
static Status find_losses(const MlpBenchmark *benchmark, Entry *entry, float losses[2])
{
    const Poll poll = benchmark->base.run->poll;
    EpochProgress before, after = {0};
    TRY(replace_trainer(benchmark, entry, true));
    TRY(update_once(entry->trainer, poll, &before));
    TRY(trainer_run_epoch(entry->trainer, 1, &after, poll));
    losses[0] = (float)(before.loss_sum / (double)benchmark->batch);
    losses[1] = (float)(after.loss_sum / (double)benchmark->batch);
    /* The samples that follow get a trainer as warm as the one that this replaced. */
    TRY(replace_trainer(benchmark, entry, false));
    return update_once(entry->trainer, poll, &after);
}

/* A loss near 0 is what is left of larger numbers: of probabilities near 1, or of outputs near
 * their targets, whose errors it has times twice the residual. */
static double hidden_magnitude(const MlpBenchmark *benchmark, double loss)
{
    if (benchmark->task->model.loss != LOSS_MSE)
        return 1;
    const float *targets = benchmark->y.data;
    const uint64_t count = shape_size(&benchmark->y.shape);
    double squares = 0;
    for (uint64_t i = 0; i < count; i++)
        squares += (double)targets[i] * targets[i];
    const double size = sqrt(squares / (double)count);
    return size * (2 * sqrt(loss) + SINGLE_TOLERANCE * size);
}

static Status find_largest_logit(MlpBenchmark *benchmark, const Entry *entry)
{
    const uint64_t width = network_outputs(&benchmark->task->model.network);
    Tensor logits;
    Difference own;
    TRY(hold(benchmark, benchmark->batch, width, &logits));
    TRY(predictor_run_to_logits(entry->predictor, benchmark->x.data, benchmark->batch,
                                logits.data));
    TRY(difference_of(&logits, &logits, benchmark->base.run->poll, &own));
    benchmark->largest_logit = own.magnitude;
    return STATUS_OK;
}

/* An error in a logit is that much error in a log-softmax, and that share of a probability. */
static double magnitude_of_outputs(const MlpBenchmark *benchmark, double largest)
{
    return benchmark->task->model.network.final == FINAL_LOG_SOFTMAX
               ? fmax(largest, benchmark->largest_logit)
               : largest * fmax(1, benchmark->largest_logit);
}

static Status judge(Benchmark *base, void *entry, bool is_reference, Agreement *agreement)
{
    MlpBenchmark *benchmark = (MlpBenchmark *)base;
    const Precision precision = benchmark->task->settings->precision;
    if (trains(benchmark))
        TRY(find_losses(benchmark, entry, base->results.items[0].data));
    else if (is_reference && benchmark->task->model.network.final)
        TRY(find_largest_logit(benchmark, entry));
    Difference difference = {0};
    if (!is_reference)
        TRY(difference_of(base->reference.items, base->results.items, base->run->poll,
                          &difference));
    if (trains(benchmark))
        difference.magnitude =
            fmax(difference.magnitude, hidden_magnitude(benchmark, difference.magnitude));
    else
        difference.magnitude = magnitude_of_outputs(benchmark, difference.magnitude);
    agreement_add(agreement, trains(benchmark) ? "loss" : "outputs", difference_error(difference),
                  precision == PRECISION_FP16   ? FP16_TOLERANCE
                  : precision == PRECISION_BF16 ? BF16_TOLERANCE
                                                : SINGLE_TOLERANCE);
    return STATUS_OK;
}

static Work work(const Benchmark *base, const void *prepared)
{
    const MlpBenchmark *benchmark = (const MlpBenchmark *)base;
    const Entry *entry = prepared;
    const Network *network = &benchmark->task->model.network;
    const uint64_t batch = benchmark->batch;
    Work work = trains(benchmark)
                    ? work_of_epoch(network, &benchmark->task->settings->training, batch)
                    : work_of_inference(network, batch);
    work.cycles = trains(benchmark) ? trainer_cycles(entry->trainer)
                                    : predictor_cycles(entry->predictor, batch);
    return work;
}

static void release(void *context)
{
    Entry *entry = context;
    trainer_destroy(entry->trainer);
    predictor_destroy(entry->predictor);
}

/* A step has three products for each layer but the first, whose inputs need no gradient. A shape
 * without room for every width ends in the last. */
static Status add_size(MlpBenchmark *benchmark)
{
    const Network *network = &benchmark->task->model.network;
    Size size = {.shape = {2, {benchmark->batch, network->widths[0]}}, .unit = "flop"};
    for (size_t i = 0; i < network->layer_count; i++) {
        const double products = !trains(benchmark) ? 1 : i ? 3 : 2;
        const double weights = (double)(network->widths[i] * network->widths[i + 1]);
        size.work += 2 * products * weights * (double)benchmark->batch;
        size.shape.rank += size.shape.rank < MAX_RANK;
        size.shape.dims[size.shape.rank - 1] = network->widths[i + 1];
    }
    SCOPED_TEXT label = {0};
    text_printf(&label, "%" PRIu64 " x ", benchmark->batch);
    append_layers(&label, network);
    return benchmark_add_size(&benchmark->base, size, text_string(&label));
}

static Status begin(Benchmark *base)
{
    MlpBenchmark *benchmark = (MlpBenchmark *)base;
    const MlpTask *task = benchmark->task = &((MlpJob *)base->run->state)->task;
    const MlpSettings *settings = task->settings;
    benchmark->data = settings->train.given  ? &task->train
                      : settings->test.given ? &task->test
                                             : &task->predict;
    benchmark->batch = min_u64(settings->training.batch, benchmark->data->count);
    if (!benchmark->batch)
        return status_at(FAIL(STATUS_INVALID, "there are no rows to compare on; name a file that "
                                              "has some"),
                         &settings->place);
    return add_size(benchmark);
}

const BenchmarkKind mlp_benchmark = {
    sizeof(MlpBenchmark), sizeof(Entry), begin, load, prepare, sample, judge, work, release, NULL};
