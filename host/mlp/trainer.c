#include "mlp/trainer.h"

#include "core/trace.h"
#include "mlp/step.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Between waits: long enough to hide them, and short enough to stop promptly. */
#define QUEUED_SECONDS 0.02
/* Each of a simulator's waits adds to the card's modelled time, so it has as few as still let a
 * stopped command save its checkpoint. */
#define SIMULATED_QUEUED_SECONDS 0.5
/* More overflows in a row than it takes a dynamic scale to fall from its ceiling to its floor. */
#define HOPELESS_STEPS 32

/* After so long, a stop does not wait for the queued steps, where the device can give them up. */
#define OVERDUE_SECONDS (2 * SIMULATED_QUEUED_SECONDS)

struct Trainer {
    Steps steps;
    uint64_t samples;
    uint64_t *order;
    float *reports; /* or integers in their place */
    uint64_t updates, skipped_in_a_row;
    double step_seconds; /* 0 until it is known */
    Poll poll;
    double overdue_at;
    bool gave_up; /* in the middle of a step, so the device's state is of no use */
};

Status trainer_create(const Placement *placement, const Network *network,
                      const TrainingSettings *settings, const Subset *samples, Trainer **trainer)
{
    Trainer *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    made->samples = samples->count;
    Status status = steps_create(&made->steps, placement, network, settings, samples);
    if (status == STATUS_OK)
        status = ALLOCATE(made->order, samples->count);
    if (status == STATUS_OK)
        status = ALLOCATE(made->reports, view_height(made->steps.reports));
    if (status == STATUS_OK)
        *trainer = made;
    else
        trainer_destroy(made);
    return status;
}

void trainer_destroy(Trainer *trainer)
{
    if (!trainer)
        return;
    steps_free(&trainer->steps);
    free(trainer->order);
    free(trainer->reports);
    free(trainer);
}

typedef Status Copy(RecordedSchedule *recorded, ArrayView view, const Tensor *host);

/* Adds the number of its parameters to `offset`. */
static Status copy_trainable(Trainer *trainer, const Trainable *trainable, bool turned,
                             const TrainingState *state, uint64_t *offset, Copy *copy)
{
    Tensor host = floats_for(trainable->master, state->parameters + *offset);
    tensor_set_dense(&host, turned);
    TRY(copy(&trainer->steps.recorded, trainable->master, &host));
    if (copy == recorded_write && view_height(trainable->narrow))
        TRY(copy(&trainer->steps.recorded, trainable->narrow, &host));
    for (int i = 0; i < optimizer_moments(&trainer->steps.settings.optimizer); i++) {
        host.data = state->moments[i] + *offset;
        TRY(copy(&trainer->steps.recorded, trainable->moments[i], &host));
    }
    *offset += shape_size(&host.shape);
    return STATUS_OK;
}

/* Gives the number of parameters too. */
static Status copy_state(Trainer *trainer, const TrainingState *state, const float *control,
                         Copy *copy, uint64_t *count)
{
    const Steps *steps = &trainer->steps;
    *count = 0;
    for (size_t i = 0; i < steps->layer_count; i++) {
        const TrainedLayer *layer = &steps->layers[i];
        TRY(copy_trainable(trainer, &layer->weights, layer->dense.turned, state, count, copy));
        TRY(copy_trainable(trainer, &layer->biases, false, state, count, copy));
    }
    const Tensor host = floats_for(steps->control, control);
    return copy(&trainer->steps.recorded, steps->control, &host);
}

Status trainer_load(Trainer *trainer, const TrainingState *state)
{
    const TrainingSettings *settings = &trainer->steps.settings;
    const double dynamic = state->loss_scale ? state->loss_scale : LOSS_SCALE_START;
    const float control[CONTROL_COUNT] = {
        [CONTROL_UPDATES] =
            scalar_from_bits((unsigned)min_u64(state->updates, CONTROL_MOST_UPDATES)),
        [CONTROL_SCALE] = (float)(settings->dynamic_scale ? dynamic : settings->fixed_scale),
        [CONTROL_STEPS_AT_SCALE] = scalar_from_bits((unsigned)state->steps_at_scale)};
    trainer->updates = state->updates;
    trainer->gave_up = false;
    return copy_state(trainer, state, control, recorded_write, &(uint64_t){0});
}

static Status fail_diverged(const Trainer *trainer, const char *what)
{
    const char *remedy = "the inputs or targets are likely too large: set standardize = true or "
                         "input_scale, and check the starting weights";
    if (trainer->updates > 0)
        remedy =
            "training has diverged, likely from too high a learning rate: lower optimizer.rate, "
            "or scale the inputs with standardize = true";
    return FAIL(STATUS_FAILED, "%s after %" PRIu64 " steps; %s%s", what, trainer->updates, remedy,
                trainer->steps.placement.precision == PRECISION_FP16
                    ? ". fp16 overflows at 65504, whatever the loss scale, and bf16 does not"
                    : "");
}

Status trainer_save(Trainer *trainer, TrainingState *state)
{
    if (trainer->gave_up)
        return STATUS_OK;
    float control[CONTROL_COUNT] = {0};
    uint64_t count;
    TRY(copy_state(trainer, state, control, recorded_read, &count));
    state->updates = trainer->updates;
    state->loss_scale = control[CONTROL_SCALE];
    state->steps_at_scale = scalar_bits(control[CONTROL_STEPS_AT_SCALE]);
    unsigned spoilt = 0;
    for (uint64_t i = 0; i < count; i++)
        spoilt |= !isfinite(state->parameters[i]);
    return spoilt ? fail_diverged(trainer, "a weight is NaN or infinite") : STATUS_OK;
}

static Status fail_overflowing(const Trainer *trainer, bool loss_is_finite)
{
    if (!loss_is_finite)
        return fail_diverged(trainer, "every step overflows, and the loss is NaN or infinite");
    if (trainer->steps.settings.dynamic_scale ||
        trainer->steps.settings.fixed_scale <= LOSS_SCALE_FLOOR)
        return fail_diverged(trainer,
                             "every step's gradients overflow, even with no loss scaling,");
    return FAIL(STATUS_FAILED,
                "every step's gradients overflow with a loss scale of %.0f; lower loss_scale, or "
                "set it to \"dynamic\"",
                trainer->steps.settings.fixed_scale);
}

/* Followers see the same reports, and leave it to the leader to find fault. */
static bool follows(const Trainer *trainer)
{
    return team_member(trainer->steps.placement.team) > 0;
}

static Status take_report(Trainer *trainer, StepReport report, uint64_t rows,
                          EpochProgress *progress)
{
    const uint64_t outputs = trainer->steps.last->outputs;
    const bool classes = trainer->steps.takes_classes;
    const double loss = report.loss;
    if (follows(trainer)) {
        progress->steps++;
        return STATUS_OK;
    }
    if (!isfinite(loss) && !trainer->steps.scales_loss)
        return fail_diverged(trainer, "the loss is NaN or infinite");
    const bool skipped = report.skipped;
    trainer->updates += !skipped;
    trainer->skipped_in_a_row = skipped ? trainer->skipped_in_a_row + 1 : 0;
    progress->steps++;
    progress->skipped_steps += skipped;
    if (isfinite(loss)) {
        progress->samples += rows;
        progress->correct += report.correct;
        progress->loss_sum += classes ? loss : loss / (double)outputs;
    }
    return trainer->skipped_in_a_row < HOPELESS_STEPS ? STATUS_OK
                                                      : fail_overflowing(trainer, isfinite(loss));
}

static const Step *step_at(const Trainer *trainer, uint64_t steps_done)
{
    const Steps *steps = &trainer->steps;
    return steps_done < trainer->samples / steps->whole.batch ? &steps->whole : &steps->rest;
}

static bool is_over(const Trainer *trainer, const EpochProgress *progress)
{
    return progress->steps >= divide_up(trainer->samples, trainer->steps.settings.batch);
}

static Status queue_step(Steps *steps, uint64_t place, uint64_t whole_steps)
{
    TRACE(placement_is_on_host(&steps->placement) ? "step" : NULL);
    return place < whole_steps ? steps_queue(steps, &steps->whole, place, whole_steps - place)
                               : steps_queue(steps, &steps->rest, place, 1);
}

/* The last list, which is usually the only one, is left to be launched. */
static Status queue_steps(Steps *steps, uint64_t samples)
{
    TRACE(placement_is_on_host(&steps->placement) ? NULL : "steps");
    const uint64_t whole = samples / steps->whole.batch;
    for (uint64_t place = 0; place * steps->whole.batch < samples; place++) {
        if (recorded_queue_is_long(&steps->recorded))
            TRY(recorded_launch(&steps->recorded, (Download){0}));
        TRY(queue_step(steps, place, whole));
    }
    return STATUS_OK;
}

/* Queues some steps, and awaits them. */
static Status run_steps(Trainer *trainer, EpochProgress *progress)
{
    Steps *steps = &trainer->steps;
    const uint64_t batch = steps->whole.batch, first = progress->steps * batch;
    const double seconds =
        steps->placement.device->info.simulated ? SIMULATED_QUEUED_SECONDS : QUEUED_SECONDS;
    const double fitting = trainer->step_seconds ? seconds / trainer->step_seconds : 0;
    const uint64_t wanted = (uint64_t)fmin(1 + fitting, (double)steps->most_queued);
    uint64_t samples = min_u64(wanted * batch, trainer->samples - first);
    TRY(feed_stage(&steps->feed, first, &samples));

    const double start = clock_seconds();
    const uint64_t count = divide_up(samples, batch);
    TRY(queue_steps(steps, samples));
    TRY(steps_read_reports(steps, count, trainer->reports));
    if (samples >= batch)
        trainer->step_seconds = (clock_seconds() - start) / (double)count;
    for (uint64_t i = 0; i < count; i++) {
        const Step *step = step_at(trainer, progress->steps);
        const float *rows = trainer->reports + i * steps->report_rows;
        TRY(take_report(trainer, step_report(steps, step, rows), step->batch, progress));
    }
    return STATUS_OK;
}

/* Runs some steps with the team, one at a time. */
static Status share_steps(Trainer *trainer, EpochProgress *progress)
{
    Steps *steps = &trainer->steps;
    const double until = clock_seconds() + QUEUED_SECONDS;
    do {
        const Step *step = step_at(trainer, progress->steps);
        uint64_t count = step->rows;
        if (count)
            TRY(feed_stage(&steps->feed, progress->steps * steps->whole.rows, &count));
        StepReport report;
        TRY(exchange_run_step(steps, step, trainer->poll, trainer->reports, &report));
        TRY(take_report(trainer, report, step->batch, progress));
    } while (!is_over(trainer, progress) && clock_seconds() < until);
    return STATUS_OK;
}

static Status poll_if_overdue(void *context)
{
    Trainer *trainer = context;
    const Status status =
        clock_seconds() > trainer->overdue_at ? poll_caller(trainer->poll) : STATUS_OK;
    trainer->gave_up |= status != STATUS_OK;
    return status;
}

static Status run_batches(Trainer *trainer, uint32_t epoch, EpochProgress *progress, Poll poll)
{
    const TrainingSettings *settings = &trainer->steps.settings;
    const Team *team = trainer->steps.placement.team;
    Device *device = trainer->steps.placement.device;
    const uint64_t own =
        trainer->samples / settings->batch * trainer->steps.whole.rows + trainer->steps.rest.rows;
    TRY(feed_begin(&trainer->steps.feed, trainer->order, own, poll));
    const double start = clock_seconds() - progress->seconds;
    if (settings->shuffle)
        samples_shuffle(settings->seed, "order", epoch, trainer->order, trainer->samples);
    for (uint64_t i = 0; i < trainer->samples && !settings->shuffle; i++)
        trainer->order[i] = i;
    if (team)
        slices_keep_own(team, settings->batch, trainer->order, trainer->samples);
    while (!is_over(trainer, progress)) {
        TRY(poll_caller(poll));
        trainer->overdue_at = clock_seconds() + OVERDUE_SECONDS;
        device->waiting = (Poll){poll_if_overdue, trainer};
        const Status status = (team ? share_steps : run_steps)(trainer, progress);
        device->waiting = (Poll){0};
        progress->seconds = clock_seconds() - start;
        TRY(status);
    }
    const bool all_skipped = progress->skipped_steps == progress->steps;
    if (!follows(trainer) && (!progress->samples || (all_skipped && !settings->dynamic_scale)))
        return fail_overflowing(trainer, progress->samples > 0);
    return STATUS_OK;
}

Status trainer_run_epoch(Trainer *trainer, uint32_t epoch, EpochProgress *progress, Poll poll)
{
    if (!trainer->steps.recorded.block.is_placed)
        return FAIL(STATUS_FAILED, "the device lost the training's state when its memory ran out");
    const EpochProgress before = *progress;
    trainer->poll = poll;
    const Status status = run_batches(trainer, epoch, progress, poll);
    if (trainer->gave_up)
        *progress = before;
    feed_end(&trainer->steps.feed);
    return status;
}

void trainer_take_leaders_weights(Trainer *trainer)
{
    trainer->steps.takes_leaders_weights = true;
}

void trainer_forget_samples(Trainer *trainer)
{
    trainer->steps.feed.loaded = false;
}

RunCounters *trainer_counters(Trainer *trainer)
{
    return &trainer->steps.recorded.counters;
}

TrainerNeeds trainer_needs(const Trainer *trainer)
{
    const Steps *steps = &trainer->steps;
    return (TrainerNeeds){steps->recorded.block.bytes,
                          steps->feed.staging.bytes + steps->mirror.bytes, steps->feed.resident};
}

static double step_cycles(const Steps *steps, const Step *step)
{
    if (!step->rows)
        return 0;
    const CommandList *commands = &steps->recorded.commands;
    return command_list_cycles(commands, step->first, step->opened) / (double)step->span +
           command_list_cycles(commands, step->opened, step->end);
}

double trainer_cycles(const Trainer *trainer)
{
    const Steps *steps = &trainer->steps;
    const uint64_t batches = trainer->samples / steps->whole.batch;
    return (double)batches * step_cycles(steps, &steps->whole) + step_cycles(steps, &steps->rest);
}

void trainer_describe(const Trainer *trainer, Text *lines)
{
    Schedule whole = trainer->steps.recorded.schedule;
    whole.steps.count = trainer->steps.whole.end;
    schedule_describe(&whole, NULL, lines);
}

/* The forward product comes first, and names the block. A member counts for its whole team, as if
 * the others padded as much. The biases' gradients are left out. */
static void count_products(const Steps *steps, const Step *step, size_t layer, uint64_t repeats,
                           Arithmetic *sum)
{
    const Schedule *schedule = &steps->recorded.schedule;
    for (size_t i = step->first; i < step->end; i++) {
        const ScheduleStep *one = &schedule->steps.items[i];
        if (one->kind != STEP_PRODUCT || one->label.number != layer + 1)
            continue;
        const ProductStep *product = &schedule->products.items[one->index];
        const GemmForm *form = &product->form;
        const GemmPlan *plan = &steps->recorded.plans[one->index];
        if (product->parts[PART_A].array == steps->ones.array)
            continue;
        if (!sum->useful) {
            memcpy(sum->block, plan->block, sizeof sum->block);
            sum->native = plan->native;
        }
        const double times = (double)repeats * (double)step->batch / (double)step->rows;
        sum->useful += times * (double)form->m * (double)form->n * (double)form->k;
        sum->issued += times * plan->multiply_adds;
    }
}

Arithmetic trainer_arithmetic(const Trainer *trainer, size_t layer)
{
    const Steps *steps = &trainer->steps;
    Arithmetic sum = {0}, busiest = {0};
    for (size_t i = layer == steps->layer_count ? 0 : layer; i < steps->layer_count && i <= layer;
         i++) {
        Arithmetic own = {0};
        count_products(steps, &steps->whole, i, trainer->samples / steps->whole.batch, &own);
        count_products(steps, &steps->rest, i, 1, &own);
        sum.useful += own.useful;
        sum.issued += own.issued;
        busiest = own.issued > busiest.issued ? own : busiest;
    }
    memcpy(sum.block, busiest.block, sizeof sum.block);
    sum.native = busiest.native;
    return sum;
}
