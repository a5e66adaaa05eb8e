#include "mlp/trainer.h"

#include "mlp/exchange.h"
#include "mlp/step_queue.h"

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

struct Trainer {
    TrainingSettings settings;
    uint64_t samples;
    StepMemory memory;
    Library library;
    Step whole, rest; /* the second has no batch if they come out even */
    StepQueue queue;
    Exchange exchange; /* in a team */

    uint64_t *order;
    float *reports; /* or integers in their place */
    uint64_t updates, skipped_in_a_row;
    double step_seconds; /* 0 until it is known */
};

static Status prepare(Trainer *trainer, const Placement *placement, const Network *network,
                      const Samples *samples)
{
    StepMemory *memory = &trainer->memory;
    const uint64_t batch = trainer->settings.batch;
    TRY(step_memory_create(memory, placement, network, &trainer->settings, samples));
    trainer->order = calloc(samples->count, sizeof *trainer->order);
    trainer->reports = calloc(memory->reports.rows, sizeof *trainer->reports);
    if (!trainer->order || !trainer->reports)
        return FAIL_NO_MEMORY();
    if (placement->team)
        TRY(exchange_create(&trainer->exchange, memory));
    TRY(step_write(&trainer->whole, memory, &trainer->library, batch));
    if (samples->count % batch)
        TRY(step_write(&trainer->rest, memory, &trainer->library, samples->count % batch));
    Script *const scripts[] = {&trainer->whole.script, &trainer->rest.script};
    return library_compile(&trainer->library, scripts, COUNT_OF(scripts));
}

Status trainer_create(const Placement *placement, const Network *network,
                      const TrainingSettings *settings, const Samples *samples, Trainer **trainer)
{
    Trainer *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    made->settings = *settings;
    made->samples = samples->count;
    made->queue = (StepQueue){.memory = &made->memory, .library = &made->library};
    const Status status = prepare(made, placement, network, samples);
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
    step_memory_free(&trainer->memory);
    exchange_free(&trainer->exchange);
    step_queue_free(&trainer->queue);
    step_free(&trainer->whole);
    step_free(&trainer->rest);
    library_free(&trainer->library, trainer->memory.arena.placement.device);
    free(trainer->order);
    free(trainer->reports);
    free(trainer);
}

static Status copy_trainable(Trainer *trainer, const Trainable *trainable, bool turned,
                             const TrainingState *state, uint64_t offset, bool to_device)
{
    Arena *arena = &trainer->memory.arena;
    for (int i = 0; i <= optimizer_moments(&trainer->settings.optimizer); i++) {
        const ArenaRows *tensor = i ? &trainable->moments[i - 1] : &trainable->master;
        float *const host = (i ? state->moments[i - 1] : state->parameters) + offset;
        TRY(to_device ? arena_send(arena, tensor, host, turned)
                      : arena_fetch(arena, tensor, host, turned));
    }
    if (to_device && trainable->narrow.rows)
        TRY(arena_send(arena, &trainable->narrow, state->parameters + offset, turned));
    return STATUS_OK;
}

/* Gives the number of parameters too. */
static Status copy_layers(Trainer *trainer, const TrainingState *state, bool to_device,
                          uint64_t *offset)
{
    *offset = 0;
    for (size_t i = 0; i < trainer->memory.layer_count; i++) {
        const TrainedLayer *layer = &trainer->memory.layers[i];
        TRY(copy_trainable(trainer, &layer->weights, layer->dense.turned, state, *offset,
                           to_device));
        *offset += layer->dense.inputs * layer->dense.outputs;
        TRY(copy_trainable(trainer, &layer->biases, false, state, *offset, to_device));
        *offset += layer->dense.outputs;
    }
    return STATUS_OK;
}

Status trainer_load(Trainer *trainer, const TrainingState *state)
{
    const TrainingSettings *settings = &trainer->settings;
    const double dynamic = state->loss_scale ? state->loss_scale : LOSS_SCALE_START;
    const float control[CONTROL_COUNT] = {
        [CONTROL_UPDATES] =
            scalar_from_bits((unsigned)min_u64(state->updates, CONTROL_MOST_UPDATES)),
        [CONTROL_SCALE] = (float)(settings->dynamic_scale ? dynamic : settings->fixed_scale),
        [CONTROL_STEPS_AT_SCALE] = scalar_from_bits((unsigned)state->steps_at_scale)};
    trainer->updates = state->updates;
    uint64_t count;
    TRY(copy_layers(trainer, state, true, &count));
    return arena_send(&trainer->memory.arena, &trainer->memory.optimizer.control, control, false);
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
                trainer->memory.arena.placement.precision == PRECISION_FP16
                    ? ". fp16 overflows at 65504, whatever the loss scale, and bf16 does not"
                    : "");
}

Status trainer_save(Trainer *trainer, TrainingState *state)
{
    float control[CONTROL_COUNT];
    uint64_t count;
    TRY(arena_fetch(&trainer->memory.arena, &trainer->memory.optimizer.control, control, false));
    TRY(copy_layers(trainer, state, false, &count));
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
    if (trainer->settings.dynamic_scale || trainer->settings.fixed_scale <= LOSS_SCALE_FLOOR)
        return fail_diverged(trainer,
                             "every step's gradients overflow, even with no loss scaling,");
    return FAIL(STATUS_FAILED,
                "every step's gradients overflow with a loss scale of %.0f; lower loss_scale, or "
                "set it to \"dynamic\"",
                trainer->settings.fixed_scale);
}

/* Followers see the same reports, and leave it to the leader to find fault. */
static bool follows(const Trainer *trainer)
{
    return team_member(trainer->memory.arena.placement.team) > 0;
}

static Status take_report(Trainer *trainer, StepReport report, uint64_t rows,
                          EpochProgress *progress)
{
    const StepMemory *memory = &trainer->memory;
    const uint64_t outputs = memory->layers[memory->layer_count - 1].dense.outputs;
    const bool classes = trainer->settings.loss == LOSS_CROSS_ENTROPY;
    const double loss = report.loss;
    if (follows(trainer)) {
        progress->steps++;
        return STATUS_OK;
    }
    if (!isfinite(loss) && !memory->optimizer.scaled)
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

static Step *next_step(Trainer *trainer, uint64_t steps_done)
{
    return steps_done < trainer->samples / trainer->settings.batch ? &trainer->whole
                                                                   : &trainer->rest;
}

static bool is_over(const Trainer *trainer, const EpochProgress *progress)
{
    return progress->steps >= divide_up(trainer->samples, trainer->settings.batch);
}

/* Queues some steps, and awaits them. */
static Status run_steps(Trainer *trainer, EpochProgress *progress)
{
    StepMemory *memory = &trainer->memory;
    const uint64_t batch = trainer->settings.batch, first = progress->steps * batch;
    const double seconds =
        memory->arena.placement.device->info.simulated ? SIMULATED_QUEUED_SECONDS : QUEUED_SECONDS;
    const double fitting = trainer->step_seconds ? seconds / trainer->step_seconds : 0;
    const uint64_t wanted = (uint64_t)fmin(1 + fitting, (double)memory->most_queued);
    uint64_t count = min_u64(wanted * batch, trainer->samples - first);
    TRY(feed_stage(&memory->feed, first, &count));

    const double start = clock_seconds();
    const uint64_t steps = divide_up(count, batch);
    TRY(step_queue_run(&trainer->queue, &trainer->whole, count / batch,
                       count % batch ? &trainer->rest : NULL, trainer->reports));
    if (count >= batch)
        trainer->step_seconds = (clock_seconds() - start) / (double)steps;
    for (uint64_t i = 0; i < steps; i++) {
        const Step *step = next_step(trainer, progress->steps);
        const float *rows = trainer->reports + i * memory->report_rows;
        TRY(take_report(trainer, step_report(step, memory, rows), step->batch, progress));
    }
    return STATUS_OK;
}

/* Runs some steps with the team, one at a time. */
static Status share_steps(Trainer *trainer, EpochProgress *progress, Poll poll)
{
    const double until = clock_seconds() + QUEUED_SECONDS;
    do {
        Step *step = next_step(trainer, progress->steps);
        uint64_t count = step->rows;
        if (count)
            TRY(feed_stage(&trainer->memory.feed, progress->steps * trainer->whole.rows, &count));
        StepReport report;
        TRY(exchange_run_step(&trainer->exchange, step, poll, &report));
        TRY(take_report(trainer, report, step->batch, progress));
    } while (!is_over(trainer, progress) && clock_seconds() < until);
    return STATUS_OK;
}

static Status run_batches(Trainer *trainer, uint32_t epoch, EpochProgress *progress, Poll poll)
{
    const TrainingSettings *settings = &trainer->settings;
    const Team *team = trainer->memory.arena.placement.team;
    const uint64_t own =
        trainer->samples / settings->batch * trainer->whole.rows + trainer->rest.rows;
    TRY(feed_begin(&trainer->memory.feed, trainer->order, own, poll));
    const double start = clock_seconds() - progress->seconds;
    if (settings->shuffle)
        samples_shuffle(settings->seed, "order", epoch, trainer->order, trainer->samples);
    for (uint64_t i = 0; i < trainer->samples && !settings->shuffle; i++)
        trainer->order[i] = i;
    if (team)
        slices_keep_own(team, settings->batch, trainer->order, trainer->samples);
    while (!is_over(trainer, progress)) {
        TRY(poll_caller(poll));
        const Status status =
            team ? share_steps(trainer, progress, poll) : run_steps(trainer, progress);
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
    const Status status = run_batches(trainer, epoch, progress, poll);
    feed_end(&trainer->memory.feed);
    return status;
}

void trainer_take_leaders_weights(Trainer *trainer)
{
    trainer->exchange.takes_leaders_weights = true;
}

void trainer_forget_samples(Trainer *trainer)
{
    trainer->memory.feed.loaded = false;
}

RunCounters *trainer_counters(Trainer *trainer)
{
    return &trainer->memory.arena.counters;
}

TrainerNeeds trainer_needs(const Trainer *trainer)
{
    const StepMemory *memory = &trainer->memory;
    return (TrainerNeeds){memory->arena.bytes, memory->feed.staging_bytes + memory->mirror_bytes,
                          memory->feed.resident};
}

static double step_cycles(Device *device, const Step *step)
{
    if (!step->rows)
        return 0;
    const Launch *launches = step->script.launches.items;
    const size_t opening = step->opening;
    return device_foresee_cycles(device, launches, opening) / (double)step->span +
           device_foresee_cycles(device, launches + opening, step->script.launches.count - opening);
}

double trainer_cycles(const Trainer *trainer)
{
    Device *device = trainer->memory.arena.placement.device;
    const uint64_t batches = trainer->samples / trainer->settings.batch;
    return (double)batches * step_cycles(device, &trainer->whole) +
           step_cycles(device, &trainer->rest);
}

Arithmetic trainer_arithmetic(const Trainer *trainer, size_t layer)
{
    const size_t count = trainer->memory.layer_count;
    const uint64_t batches = trainer->samples / trainer->settings.batch;
    Arithmetic sum = {0};
    double most = 0;
    for (size_t i = layer == count ? 0 : layer; i < count && i <= layer; i++) {
        const Arithmetic *whole = &trainer->whole.arithmetic[i];
        const Arithmetic rest = trainer->rest.rows ? trainer->rest.arithmetic[i] : (Arithmetic){0};
        sum.useful += (double)batches * whole->useful + rest.useful;
        sum.issued += (double)batches * whole->issued + rest.issued;
        if (whole->issued > most) {
            most = whole->issued;
            memcpy(sum.block, whole->block, sizeof sum.block);
            sum.native = whole->native;
        }
    }
    return sum;
}
