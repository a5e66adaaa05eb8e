#include "mlp/benchmark.h"

#include "measure/shelf.h"
#include "mlp/predictor.h"
#include "mlp/problem.h"
#include "mlp/work.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Where activations are rounded to 16 bits, the order of a sum can move them by a whole unit. */
#define FP16_TOLERANCE 1e-3
#define BF16_TOLERANCE 1e-2

typedef struct {
    Subject base;
    Problem problem;
    const Subset *data;
    uint64_t batch;
    Shelf shelf;
    Tensor x, y;
    Tensor results, reference; /* the outputs; or the losses before and after a step */
    Samples samples;
    TrainingState start;
} MlpSubject;

typedef struct {
    Placement placement;
    bool resident;
    Trainer *trainer; /* or */
    Predictor *predictor;
} Entry;

static bool trains(const MlpSubject *subject)
{
    return subject->data == &subject->problem.train;
}

static Status read_batch(const void *context, const uint64_t *numbers, size_t count,
                         const SampleRows *to)
{
    const MlpSubject *subject = context;
    const uint64_t x_bytes = (uint64_t)subject->x.strides[0];
    const uint64_t y_bytes = (uint64_t)subject->y.strides[0];
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)to->x + i * to->x_stride, (char *)subject->x.data + numbers[i] * x_bytes,
               x_bytes);
        memcpy((char *)to->y + i * to->y_stride, (char *)subject->y.data + numbers[i] * y_bytes,
               y_bytes);
    }
    return STATUS_OK;
}

static Status hold(MlpSubject *subject, uint64_t rows, uint64_t columns, Tensor *array)
{
    return shelf_add(&subject->shelf, DTYPE_FLOAT32, &(Shape){2, {rows, columns}}, array);
}

static Status load_targets(MlpSubject *subject)
{
    const Model *model = &subject->problem.model;
    const uint64_t words = model->loss == LOSS_MSE ? network_outputs(&model->network) : 1;
    const Samples all = subset_samples(subject->data);
    TRY(hold(subject, subject->batch, words, &subject->y));
    SampleRows row = {subject->x.data, subject->y.data, 0, 0};
    for (uint64_t i = 0; i < subject->batch; i++) {
        TRY(all.read(all.context, &i, 1, &row));
        row.x += model->network.widths[0];
        row.y = (float *)row.y + words;
    }
    Tensor zeros;
    TRY(hold(subject, 1, network_parameter_count(&model->network), &zeros));
    subject->start = (TrainingState){model->parameters, .moments = {zeros.data, zeros.data}};
    subject->samples = (Samples){subject->batch, read_batch, subject};
    return STATUS_OK;
}

static Status load(Subject *base, size_t size)
{
    (void)size;
    MlpSubject *subject = (MlpSubject *)base;
    const Network *network = &subject->problem.model.network;
    const uint64_t rows = trains(subject) ? 2 : subject->batch;
    const uint64_t columns = trains(subject) ? 1 : network_outputs(network);
    subject->shelf.room = UINT64_MAX;
    TRY(hold(subject, subject->batch, network->widths[0], &subject->x));
    TRY(hold(subject, rows, columns, &subject->results));
    TRY(hold(subject, rows, columns, &subject->reference));
    return trains(subject) ? load_targets(subject)
                           : subset_read(subject->data, 0, subject->batch, subject->x.data, NULL);
}

/* One at a time, because the budgets may not hold two. */
static Status replace_trainer(const MlpSubject *subject, Entry *entry, bool learns)
{
    trainer_destroy(entry->trainer);
    entry->trainer = NULL;
    TrainingSettings settings = subject->problem.settings->training;
    settings.loss = subject->problem.model.loss;
    settings.batch = subject->batch;
    settings.shuffle = false;
    settings.optimizer.rate = learns ? settings.optimizer.rate : 0;
    TRY(trainer_create(&entry->placement, &subject->problem.model.network, &settings,
                       &subject->samples, &entry->trainer));
    return trainer_load(entry->trainer, &subject->start);
}

static Status prepare(Subject *base, const Station *station, void **made)
{
    const MlpSubject *subject = (MlpSubject *)base;
    const MlpSettings *settings = subject->problem.settings;
    const Model *model = &subject->problem.model;
    const ExecutorOptions *budgets = executor_budgets(station->executor);
    TRY(station_check_block(station, settings->block, &settings->block_place));
    Entry *entry = *made = malloc(sizeof *entry);
    if (!entry)
        return FAIL_NO_MEMORY();
    *entry =
        (Entry){.placement = {station->device, station->pool, settings->precision, settings->block,
                              budgets->memory, .device_memory = budgets->device_memory},
                .resident = budgets->resident};
    /* Timed steps have a rate of 0: the arithmetic is the same, and no number of them diverges. */
    if (trains(subject))
        return replace_trainer(subject, entry, false);
    TRY(predictor_create(&entry->placement, &model->network, subject->batch, &entry->predictor));
    TRY(predictor_load(entry->predictor, model->parameters));
    return STATUS_OK;
}

static Status spoil(Subject *base)
{
    const MlpSubject *subject = (MlpSubject *)base;
    return array_spoil(&subject->results, &subject->reference, base->referee.poll);
}

static Status sample(Subject *base, void *context, RunCounters *counters)
{
    const MlpSubject *subject = (MlpSubject *)base;
    const Entry *entry = context;
    RunCounters *own =
        entry->trainer ? trainer_counters(entry->trainer) : predictor_counters(entry->predictor);
    *own = (RunCounters){0};
    if (entry->trainer && !entry->resident)
        trainer_forget_samples(entry->trainer);
    TRY(entry->trainer ? trainer_run_epoch(entry->trainer, 1, &(EpochProgress){0}, (Poll){0})
                       : predictor_run(entry->predictor, subject->x.data, subject->batch,
                                       subject->results.data));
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
static Status find_losses(const MlpSubject *subject, Entry *entry, float losses[2])
{
    const Poll poll = subject->base.referee.poll;
    EpochProgress before, after = {0};
    TRY(replace_trainer(subject, entry, true));
    TRY(update_once(entry->trainer, poll, &before));
    TRY(trainer_run_epoch(entry->trainer, 1, &after, poll));
    losses[0] = (float)(before.loss_sum / (double)subject->batch);
    losses[1] = (float)(after.loss_sum / (double)subject->batch);
    /* The samples that follow get a trainer as warm as the one that this replaced. */
    TRY(replace_trainer(subject, entry, false));
    return update_once(entry->trainer, poll, &after);
}

/* A loss near 0 is what is left of larger numbers: of probabilities near 1, or of outputs near
 * their targets, whose errors it has times twice the residual. */
static double hidden_magnitude(const MlpSubject *subject, double loss)
{
    if (subject->problem.model.loss != LOSS_MSE)
        return 1;
    const float *targets = subject->y.data;
    const uint64_t count = shape_size(&subject->y.shape);
    double squares = 0;
    for (uint64_t i = 0; i < count; i++)
        squares += (double)targets[i] * targets[i];
    const double size = sqrt(squares / (double)count);
    return size * (2 * sqrt(loss) + SINGLE_TOLERANCE * size);
}

static Status judge(Subject *base, void *entry, bool is_reference, Agreement *agreement)
{
    const MlpSubject *subject = (MlpSubject *)base;
    const Precision precision = subject->problem.settings->precision;
    if (trains(subject))
        TRY(find_losses(subject, entry, subject->results.data));
    if (is_reference)
        memcpy(subject->reference.data, subject->results.data, tensor_bytes(&subject->results));
    Difference difference;
    TRY(difference_of(&subject->reference, &subject->results, base->referee.poll, &difference));
    if (trains(subject))
        difference.magnitude =
            fmax(difference.magnitude, hidden_magnitude(subject, difference.magnitude));
    agreement_add(agreement, trains(subject) ? "loss" : "outputs", difference_error(difference),
                  precision == PRECISION_FP16   ? FP16_TOLERANCE
                  : precision == PRECISION_BF16 ? BF16_TOLERANCE
                                                : SINGLE_TOLERANCE);
    return STATUS_OK;
}

static Work work(const Subject *base, const void *prepared)
{
    const MlpSubject *subject = (const MlpSubject *)base;
    const Entry *entry = prepared;
    const Network *network = &subject->problem.model.network;
    const uint64_t batch = subject->batch;
    Work work = trains(subject)
                    ? work_of_epoch(network, &subject->problem.settings->training, batch)
                    : work_of_inference(network, batch);
    work.cycles = trains(subject) ? trainer_cycles(entry->trainer)
                                  : predictor_cycles(entry->predictor, batch);
    return work;
}

static void release(void *context)
{
    Entry *entry = context;
    trainer_destroy(entry->trainer);
    predictor_destroy(entry->predictor);
    free(entry);
}

static void free_subject(Subject *base)
{
    MlpSubject *subject = (MlpSubject *)base;
    shelf_clear(&subject->shelf);
    problem_close(&subject->problem);
}

/* A step has three products for each layer but the first, whose inputs need no gradient. A shape
 * without room for every width ends in the last. */
static Status add_size(MlpSubject *subject)
{
    const Network *network = &subject->problem.model.network;
    Size size = {.shape = {2, {subject->batch, network->widths[0]}}, .unit = "flop"};
    for (size_t i = 0; i < network->layer_count; i++) {
        const double products = !trains(subject) ? 1 : i ? 3 : 2;
        const double weights = (double)(network->widths[i] * network->widths[i + 1]);
        size.work += 2 * products * weights * (double)subject->batch;
        size.shape.rank += size.shape.rank < MAX_RANK;
        size.shape.dims[size.shape.rank - 1] = network->widths[i + 1];
    }
    Text label = {0};
    text_printf(&label, "%" PRIu64 " x ", subject->batch);
    append_layers(&label, network);
    const Status status = subject_add_size(&subject->base, size, text_string(&label));
    text_free(&label);
    return status;
}

Status subject_of_mlp(const MlpSettings *settings, const Referee *referee, Subject **made)
{
    static const SubjectKind kind = {load,  prepare, spoil,   sample,
                                     judge, work,    release, free_subject};
    TRY(subject_create(&kind, sizeof(MlpSubject), referee, made));
    MlpSubject *subject = (MlpSubject *)*made;
    Problem *problem = &subject->problem;
    *problem = (Problem){settings, referee->poll,
                         .placement = {referee->station.device, referee->station.pool,
                                       settings->precision, .memory = referee->memory}};
    TRY(problem_open(problem));
    subject->data = settings->train.given  ? &problem->train
                    : settings->test.given ? &problem->test
                                           : &problem->predict;
    subject->batch = min_u64(settings->training.batch, subject->data->count);
    if (!subject->batch)
        return status_at(FAIL(STATUS_INVALID, "there are no rows to compare on; name a file that "
                                              "has some"),
                         &settings->place);
    return add_size(subject);
}
