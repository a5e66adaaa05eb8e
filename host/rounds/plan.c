/* Plans a rounds job: a part for each round, or for all of them where they are alike. */
#include "session/plan.h"

#include "backend/kinds.h"
#include "rounds/forecast.h"
#include "rounds/read.h"
#include "rounds/sample.h"

#include <math.h>
#include <stdlib.h>

/* Of recording and printing a matrix's results, which vectors do not speed up. */
#define CYCLES_PER_MATRIX 600
#define CYCLES_PER_RESULT 1000
/* A saved file is also named, and noted for the journal. */
#define FILES_PER_SAVED_ARRAY 2.0

typedef struct {
    Planner *planner;
    RoundsSettings settings;
    DevicePlan *device;
    AlikeMatrices heaviest; /* without its typed */
    double heaviest_seconds, modelled_seconds;
} RoundsPlan;

static Status find_needs(const AlikeMatrices *alike, Needs *needs)
{
    const TypedFormula *typed = alike->typed;
    Tensor *outputs = calloc(typed->values.count, sizeof *outputs);
    if (!outputs)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        outputs[i] = tensor_in_memory(wanted->value->dtype, &wanted->value->shape, NULL);
        outputs[i].kind = wanted->saved == SAVED_NOWHERE ? STORAGE_HOST : STORAGE_FILE;
    }
    const size_t batch = min_u64(computation_batch_limit(typed->computation), alike->matrices);
    const Status status = computation_needs(typed->computation, outputs, batch, needs);
    free(outputs);
    return status;
}

static void note_shape(PlanPart *part, const TypedFormula *typed, const Needs *needs)
{
    for (size_t i = 0; i < typed->inputs->list.count; i++) {
        const Shape *shape = &typed->types[i].shape;
        if (typed->inputs->list.items[i].read && shape->rank &&
            (!part->shape.rank || shape_size(shape) > shape_size(&part->shape))) {
            part->shape = *shape;
            part->needs.padding = needs->padding;
        }
    }
    part->needs.host_bytes = max_u64(part->needs.host_bytes, needs->host_bytes);
    part->needs.device_bytes = max_u64(part->needs.device_bytes, needs->device_bytes);
}

static void add_outputs(PlanPart *part, const AlikeMatrices *alike)
{
    const double matrices = (double)alike->matrices;
    double cycles = CYCLES_PER_MATRIX;
    for (size_t i = 0; i < alike->typed->values.count; i++) {
        const WantedValue *wanted = &alike->typed->values.items[i];
        cycles += wanted->reported ? CYCLES_PER_RESULT : 0;
        part->files += wanted->saved == SAVED_IN_FOLDER ? matrices * FILES_PER_SAVED_ARRAY : 0;
    }
    part->host_seconds += matrices * cycles / host_cycle_rate();
    part->disk_bytes = (double)part->repeats * part->work.saved_bytes;
}

static Status on_alike(void *context, const AlikeMatrices *alike)
{
    RoundsPlan *plan = context;
    DevicePlan *device = plan->device;
    Computation *computation = alike->typed->computation;
    if (device->handle->device->dry) /* which builds nothing, but may refuse */
        TRY(computation_compile(computation));
    if (alike->first.matrix == plan->settings.first_matrix)
        TRY(plan_add_part(
            device, &(PlanPart){"round", .first = alike->first.round, .repeats = alike->rounds}));
    PlanPart *part = &device->parts.items[device->parts.count - 1];
    const Work work =
        work_of_computation(computation, typed_formula_cost(alike->typed).saved_bytes);
    work_add(&part->work, &work, (double)alike->matrices);
    part->work.cycles += computation_cycles(computation, alike->matrices);
    part->matrices += alike->matrices;
    Needs needs;
    TRY(find_needs(alike, &needs));
    note_shape(part, alike->typed, &needs);
    add_outputs(part, alike);

    const double seconds = cost_predict(&device->rates, &work).seconds * (double)alike->matrices *
                           (double)alike->rounds;
    plan->modelled_seconds += seconds;
    if (seconds > plan->heaviest_seconds) {
        plan->heaviest_seconds = seconds;
        plan->heaviest = *alike;
    }
    return planner_poll(plan->planner);
}

/* The heaviest matrices stand for all, since they decide the time. */
static Status take_sample(const RoundsPlan *plan, Rounds *rounds)
{
    DevicePlan *device = plan->device;
    RoundsSample sample;
    TRY(sample_rounds(rounds, plan->heaviest.first, plan->heaviest.matrices, &device->rates,
                      fmin(plan->planner->sample_seconds, plan->modelled_seconds),
                      (Poll){planner_poll, plan->planner}, &sample));
    for (size_t i = 0; i < device->parts.count; i++) {
        PlanPart *part = &device->parts.items[i];
        part->slowness = sample.slowness;
        part->host_seconds += (double)part->matrices * sample.open_seconds;
        if (part->first == plan->heaviest.first.round)
            part->host_seconds += sample.once_seconds / (double)part->repeats;
    }
    return STATUS_OK;
}

/* Raw frames have their shape before any has come, so one of them can be planned. */
static Status plan_frame(RoundsPlan *plan, TypedFormula *typed)
{
    const MatrixId first = {plan->settings.first_round, plan->settings.first_matrix};
    TRY(on_alike(plan, &(AlikeMatrices){first, 1, 1, typed}));
    plan->device->parts.items[0].name = "frame";
    return STATUS_OK;
}

static Status plan_on(void *context, DevicePlan *device)
{
    RoundsPlan *plan = context;
    plan->device = device;
    plan->heaviest_seconds = plan->modelled_seconds = 0;
    device->compiles = true;
    Rounds rounds;
    Status status = rounds_check(&plan->settings, device->handle->executor,
                                 &(CheckObserver){on_alike, plan}, &rounds);
    if (status == STATUS_OK && plan->settings.live)
        status = rounds.typed.computation ? plan_frame(plan, &rounds.typed) : STATUS_OK;
    else if (status == STATUS_OK &&
             planner_should_sample(plan->planner, device, plan->modelled_seconds))
        status = take_sample(plan, &rounds);
    rounds_free(&rounds);
    return status;
}

Status plan_rounds(Planner *planner)
{
    JobRun *run = planner->run;
    RoundsPlan plan = {.planner = planner};
    Status status = read_rounds(run->job, run->settings.workload, &plan.settings);
    plan.settings.has_output_folder = run->output_path.length > 0;
    plan.settings.memory = run->options.memory;
    plan.settings.poll = (Poll){planner_poll, planner};
    planner->chooses_per_part = true;
    planner->is_live = plan.settings.live;
    if (status == STATUS_OK)
        status = planner_try_devices(planner, plan_on, &plan);
    rounds_settings_free(&plan.settings);
    return status;
}
