/* A rounds job without running it: a part of the plan for each round, or for all where they are
 * alike; and the programs that it needs. */

#include "rounds/job.h"

#include "io/chunked.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_SAMPLE_BATCH = 32, SHORTEST_CUT_SIDE = 64, MOST_CUTS = 64 };
/* A batch is cut down until the model fits so many in the time. */
#define WANTED_BATCHES 8
/* One that cannot be cut down to this is left to the model. */
#define LONGEST_BATCH_SECONDS 2.0

/* Times a little of the job on the cpu: its own kernel on its own inputs, cut down if they are
 * large. What would be saved goes to files with no name. */
typedef struct {
    Rounds *rounds;
    const Rates *rates;
    MatrixId first;
    uint64_t matrices, taken;
    int cuts;
    size_t count; /* in a batch */
    OpenMatrix open[LARGEST_SAMPLE_BATCH];
    Binding bindings[LARGEST_SAMPLE_BATCH];
} Sampler;

/* Halves the longest side wherever it occurs, so that shapes still broadcast. A file then stands
 * for a smaller dense array, or for a slice if it is stored in chunks. False if all are short. */
static bool cut_down(const Inputs *inputs, MatrixInputs *matrix)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < matrix->count; i++) {
        for (int axis = 0; inputs->list.items[i].read && axis < matrix->arrays[i].shape.rank;
             axis++)
            longest = max_u64(longest, matrix->arrays[i].shape.dims[axis]);
    }
    if (longest < 2 * SHORTEST_CUT_SIDE)
        return false;
    for (size_t i = 0; i < matrix->count; i++) {
        Tensor *array = &matrix->arrays[i];
        const int rank = inputs->list.items[i].read ? array->shape.rank : 0;
        for (int axis = 0; axis < rank; axis++)
            array->shape.dims[axis] /= array->shape.dims[axis] == longest ? 2 : 1;
        if (rank && !tensor_is_cached(array))
            tensor_set_dense(array, array->strides[0] < array->strides[rank - 1]);
    }
    return true;
}

static Status open_next(Sampler *sampler, MatrixInputs *matrix)
{
    const MatrixId id = {sampler->first.round,
                         sampler->first.matrix + sampler->taken++ % sampler->matrices};
    TRY(matrix_inputs_open(matrix, &sampler->rounds->inputs, id, FILE_OPENED));
    for (int i = 0; i < sampler->cuts; i++)
        cut_down(&sampler->rounds->inputs, matrix);
    return STATUS_OK;
}

static double modelled_seconds(const Sampler *sampler)
{
    const TypedFormula *typed = &sampler->rounds->typed;
    const Work work = work_of_computation(typed->computation, typed->cost.saved_bytes);
    return cost_predict(sampler->rates, &work).seconds;
}

static Status choose_size(Sampler *sampler, double seconds)
{
    TypedFormula *typed = &sampler->rounds->typed;
    MatrixInputs *matrix = &sampler->open[0].inputs;
    TRY(typed_formula_make(typed, matrix));
    while (modelled_seconds(sampler) > seconds / WANTED_BATCHES && sampler->cuts < MOST_CUTS &&
           cut_down(&sampler->rounds->inputs, matrix)) {
        sampler->cuts++;
        TRY(typed_formula_make(typed, matrix));
    }
    sampler->count =
        min_u64(min_u64(computation_batch_limit(typed->computation), LARGEST_SAMPLE_BATCH),
                sampler->cuts ? 1 : sampler->matrices);
    return computation_compile(typed->computation);
}

typedef struct {
    double opening, computing, matrices;
} Sampled;

static Status run_batch(Sampler *sampler, Sampled *spent)
{
    const TypedFormula *typed = &sampler->rounds->typed;
    for (size_t i = 0; i < sampler->count; i++) {
        matrix_inputs_close(&sampler->open[i].inputs);
        matrix_outputs_close(&sampler->open[i].outputs);
    }
    const double start = clock_seconds();
    for (size_t i = 0; i < sampler->count; i++) {
        TRY(open_next(sampler, &sampler->open[i].inputs));
        if (!typed_formula_fits(typed, &sampler->open[i].inputs))
            return FAIL(STATUS_FAILED, "an input was changed while the job was planned");
        TRY(matrix_outputs_open(&sampler->open[i].outputs, typed, NULL, sampler->first));
        sampler->bindings[i] =
            (Binding){sampler->open[i].inputs.arrays, sampler->open[i].outputs.arrays.items};
    }
    const double opened_at = clock_seconds();
    const Status status =
        computation_run(typed->computation, sampler->bindings, sampler->count, &(RunCounters){0});
    if (!typed_formula_may_be_stale(typed, status)) /* other lengths take about as long */
        TRY(status);
    spent->opening += opened_at - start;
    spent->computing += clock_seconds() - opened_at;
    spent->matrices += (double)sampler->count;
    return STATUS_OK;
}

/* Of recording and printing a matrix's results, which vectors do not speed up. */
#define CYCLES_PER_MATRIX 600
#define CYCLES_PER_RESULT 1000
/* A saved file is also named, and noted for the journal. */
#define FILES_PER_SAVED_ARRAY 2.0

typedef struct {
    RoundsJob *job;
    DevicePlan *device;
    AlikeMatrices heaviest; /* without its formula */
    double heaviest_seconds, modelled_seconds;
    Text described; /* the latest steps that were shown, without their numbers */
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
    const Status status =
        computation_needs(typed->computation, (Binding){NULL, outputs}, batch, needs);
    free(outputs);
    return status;
}

static void note_shape(PlanPart *part, const Shape *shape, const Needs *needs)
{
    if (shape->rank && (!part->shape.rank || shape_size(shape) > shape_size(&part->shape))) {
        part->shape = *shape;
        part->needs.padding = needs->padding;
    }
    part->needs.host_bytes = max_u64(part->needs.host_bytes, needs->host_bytes);
    part->needs.device_bytes = max_u64(part->needs.device_bytes, needs->device_bytes);
}

static void add_outputs(PlanPart *part, const AlikeMatrices *alike)
{
    const double matrices = (double)alike->matrices;
    const double saving = alike_share_that_saves(alike);
    double cycles = CYCLES_PER_MATRIX;
    for (size_t i = 0; i < alike->typed->values.count; i++) {
        const WantedValue *wanted = &alike->typed->values.items[i];
        cycles += wanted->reported ? CYCLES_PER_RESULT : 0;
        if (wanted->saved == SAVED_IN_FOLDER)
            part->files += (wanted->reported ? 1 : saving) * matrices * FILES_PER_SAVED_ARRAY;
    }
    part->host_seconds += matrices * cycles / host_cycle_rate();
    part->disk_bytes = (double)part->repeats * part->work.saved_bytes;
}

/* Shows the first matrix's steps, and those of each later one that differ in more than numbers. */
static Status describe_steps(RoundsPlan *plan, const AlikeMatrices *alike)
{
    SCOPED_TEXT lines = {0};
    SCOPED_TEXT words = {0};
    computation_describe(alike->typed->computation, &lines);
    for (const char *at = text_string(&lines); *at; at++)
        text_append_bytes(&words, at, !strchr("0123456789", *at));
    TRY(text_status(&lines));
    TRY(text_status(&words));
    if (strcmp(text_string(&words), text_string(&plan->described)) == 0)
        return STATUS_OK;
    text_printf(plan->device->steps, "from round %" PRIu64 ", matrix %" PRIu64 ":\n%s",
                alike->first.round, alike->first.matrix, text_string(&lines));
    text_clear(&plan->described);
    text_append(&plan->described, text_string(&words));
    return text_status(&plan->described);
}

static Status on_alike(void *context, const AlikeMatrices *alike)
{
    RoundsPlan *plan = context;
    DevicePlan *device = plan->device;
    Computation *computation = alike->typed->computation;
    if (device->handle->device->dry) /* which builds nothing, but may refuse */
        TRY(computation_compile(computation));
    if (device->steps)
        TRY(describe_steps(plan, alike));
    if (alike->first.matrix == plan->job->settings.first_matrix)
        TRY(plan_add_part(device,
                          &(PlanPart){plan->job->settings.live ? "frame" : "round",
                                      .first = alike->first.round, .repeats = alike->rounds}));
    PlanPart *part = &device->parts.items[device->parts.count - 1];
    const Work work = alike_work(alike);
    work_add(&part->work, &work, (double)alike->matrices);
    part->work.cycles += alike_cycles(alike);
    part->matrices += alike->matrices;
    Needs needs;
    TRY(find_needs(alike, &needs));
    note_shape(part, &alike->typed->shape, &needs);
    add_outputs(part, alike);

    const double seconds = cost_predict(&device->rates, &work).seconds * (double)alike->matrices *
                           (double)alike->rounds;
    plan->modelled_seconds += seconds;
    if (seconds > plan->heaviest_seconds) {
        plan->heaviest_seconds = seconds;
        plan->heaviest = *alike;
    }
    return job_run_progress(plan->job->run, NULL);
}

/* The first batch warms up, and counts only if it takes all the time. */
static Status take_sample(const RoundsPlan *plan, Sampler *sampler)
{
    DevicePlan *device = plan->device;
    const double seconds = fmin(device->sample_seconds, plan->modelled_seconds);
    const double start = clock_seconds();
    TRY(open_next(sampler, &sampler->open[0].inputs));
    const double first_opening = clock_seconds() - start;
    TRY(choose_size(sampler, seconds));
    if (modelled_seconds(sampler) > LONGEST_BATCH_SECONDS)
        return STATUS_OK;
    const double deadline = clock_seconds() + seconds;
    Sampled warming = {0}, spent = {0};
    TRY(run_batch(sampler, &warming));
    while (clock_seconds() < deadline) {
        TRY(job_run_progress(plan->job->run, NULL));
        TRY(run_batch(sampler, &spent));
    }
    spent = spent.matrices ? spent : warming;
    const double opening = spent.opening / spent.matrices;
    for (size_t i = 0; i < device->parts.count; i++) {
        PlanPart *part = &device->parts.items[i];
        part->slowness = spent.computing / spent.matrices / modelled_seconds(sampler);
        part->host_seconds += (double)part->matrices * opening;
        if (part->first == sampler->first.round)
            part->host_seconds += fmax(first_opening - opening, 0) / (double)part->repeats;
    }
    return STATUS_OK;
}

/* The heaviest matrices stand for all, since they decide the time. */
static Status scale_by_sample(const RoundsPlan *plan, Rounds *rounds)
{
    Sampler sampler = {rounds, &plan->device->rates, plan->heaviest.first,
                       .matrices = plan->heaviest.matrices};
    const Status status = take_sample(plan, &sampler);
    for (size_t i = 0; i < LARGEST_SAMPLE_BATCH; i++) {
        matrix_inputs_free(&sampler.open[i].inputs);
        matrix_outputs_free(&sampler.open[i].outputs);
    }
    /* Sizes and indices in the formula may not suit inputs that are cut down. */
    return status == STATUS_INVALID && sampler.cuts ? STATUS_OK : status;
}

/* Times the first matrix's own rounds, once the first two have compiled and filled its buffers. */
static Status sample_carried(const RoundsPlan *plan, Rounds *rounds)
{
    enum { UNTIMED_ROUNDS = 2 };
    const RoundsSettings *settings = rounds->settings;
    DevicePlan *device = plan->device;
    SCOPED(carrier_free) Carrier carrier = {0};
    SCOPED(matrix_inputs_free) MatrixInputs inputs = {0};
    SCOPED(matrix_outputs_free) MatrixOutputs outputs = {0};
    TRY(carrier_create(rounds, &carrier));
    TRY(carrier_open(&carrier));
    double seconds = 0, modelled = 0;
    for (uint64_t i = 0; i < settings->count && seconds < device->sample_seconds; i++) {
        const MatrixId id = {settings->first_round + i, settings->first_matrix};
        TRY(job_run_progress(plan->job->run, NULL));
        carrier_supply(&carrier, 0, &inputs);
        TRY(matrix_inputs_open(&inputs, &rounds->inputs, id, FILE_OPENED));
        TRY(rounds_fit_formula(rounds, &inputs));
        TRY(computation_compile(rounds->typed.computation));
        const double start = clock_seconds();
        TRY(matrix_outputs_open_due(&outputs, &rounds->typed, NULL, id));
        const Status status = carrier_compute(&carrier, 0, &inputs, &outputs, &(RunCounters){0});
        if (status == STATUS_INVALID) /* a fault in the values, which is the run's to report */
            break;
        TRY(status);
        carrier_advance(&carrier, 0);
        matrix_outputs_close(&outputs);
        if (i < UNTIMED_ROUNDS)
            continue;
        seconds += clock_seconds() - start;
        const Work work = alike_work(&(AlikeMatrices){id, 1, 1, &rounds->typed});
        modelled += cost_predict(&device->rates, &work).seconds;
    }
    for (size_t i = 0; modelled > 0 && i < device->parts.count; i++)
        device->parts.items[i].slowness = seconds / modelled;
    return STATUS_OK;
}

/* A round cannot be cut down, since the next one reads it. Long ones are left to the model. */
static Status plan_carried(const RoundsPlan *plan, Rounds *rounds)
{
    DevicePlan *device = plan->device;
    const CarryNeeds *needs = &rounds->carry;
    const Heap *heap = executor_heap(device->handle->executor);
    const Budgets budgets = heap_share(heap, 1);
    for (size_t i = 0; i < device->parts.count; i++) {
        Needs *part = &device->parts.items[i].needs;
        part->host_bytes = min_u64(part->host_bytes + carry_memory(rounds), budgets.host);
        if (!heap_is_on_host(heap))
            part->device_bytes = min_u64(
                part->device_bytes + needs->buffer_bytes + needs->file_bytes, budgets.device);
    }
    if (rounds->settings->writes_table)
        device->parts.items[device->parts.count - 1].disk_bytes += 2 * (double)needs->state_bytes;
    const double each = plan->modelled_seconds /
                        (double)(rounds->settings->count * carry_matrices(&rounds->inputs));
    const bool is_quick = each < device->sample_seconds / WANTED_BATCHES;
    return is_quick && plan_should_sample(device, plan->modelled_seconds)
               ? sample_carried(plan, rounds)
               : STATUS_OK;
}

Status rounds_plan(void *state, DevicePlan *device)
{
    RoundsPlan plan = {.job = state, .device = device};
    const RoundsSettings *settings = &plan.job->settings;
    device->compiles = true;
    SCOPED(rounds_free) Rounds rounds;
    const Status status =
        rounds_check(settings, device->handle->executor, on_alike, &plan, &rounds);
    text_free(&plan.described);
    TRY(status);
    if (settings->live)
        return STATUS_OK;
    if (rounds_carry(settings))
        return plan_carried(&plan, &rounds);
    return plan_should_sample(device, plan.modelled_seconds) ? scale_by_sample(&plan, &rounds)
                                                             : STATUS_OK;
}

/* A device that only keeps what it is asked to prepare. */
typedef struct {
    Device base;
    ProgramSet *set;
} Recorder;

static Status record(Device *device, const Program *programs, size_t count, Module **module)
{
    for (size_t i = 0; i < count; i++)
        TRY(program_set_add(((Recorder *)device)->set, &programs[i]));
    *module = (Module *)device;
    return STATUS_OK;
}

/* Products run on the stock kernels, so there is nothing to keep. */
static Status pass_over_product(Device *device, const GemmForm *form, GemmPlan *plan,
                                Module **module)
{
    (void)form;
    *plan = (GemmPlan){.depth_step = 1};
    *module = (Module *)device;
    return STATUS_OK;
}

static void release_nothing(Device *device, Module *module)
{
    (void)device;
    (void)module;
}

static Status record_alike(void *has_formula, const AlikeMatrices *matrices)
{
    *(bool *)has_formula = true;
    return computation_compile(matrices->typed->computation);
}

Status rounds_programs(void *state, TileLimits tiles, ProgramSet *set)
{
    const RoundsSettings *settings = &((RoundsJob *)state)->settings;
    static const Backend backend = {
        .prepare = record, .prepare_gemm = pass_over_product, .release = release_nothing};
    Recorder recorder = {.base = {.backend = &backend,
                                  .info = {.id = "the kernel", .kind = ""},
                                  .has_float64 = true,
                                  .queue_count = 1,
                                  .tile_limits = tiles,
                                  .memory_bytes = 4 * GIB,
                                  .max_buffer_bytes = 4 * GIB},
                         .set = set};
    Pool *pool;
    TRY(pool_create(1, &pool));
    Executor *executor;
    Status status = executor_create(&recorder.base, pool, &(ExecutorOptions){0}, &executor);
    Rounds rounds = {0};
    bool has_formula = false;
    if (status == STATUS_OK)
        status = rounds_check(settings, executor, record_alike, &has_formula, &rounds);
    rounds_free(&rounds);
    executor_destroy(executor);
    pool_destroy(pool);
    if (status == STATUS_OK && !has_formula)
        status = FAIL(STATUS_INVALID,
                      "the kernel depends on the type and shape of the .npy records, which "
                      "are unknown until they arrive; name a file like them as the input");
    if (status == STATUS_OK && set->count == 0)
        status =
            FAIL(STATUS_INVALID, "the formula needs no kernel of its own: the host works on single "
                                 "numbers and empty arrays, and products run on the stock kernels");
    return status_at(status, &settings->formula_place);
}
