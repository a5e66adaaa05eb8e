/* Plans a gemm job: loading the operands, the product's runs, and saving it. */

#include "gemm/job.h"

#include <math.h>

/* A sample is cut down until the model fits so many runs in the time, or its sides are short. */
#define WANTED_RUNS 6
#define MOST_SAMPLE_BYTES (256 * MIB)
enum { SHORTEST_CUT_SIDE = 64 };
/* The product's file and the journal. */
enum { SYNCS = 3 };

Work gemm_work(const PreparedGemm *gemm, bool with_cycles)
{
    if (gemm->is_empty)
        return (Work){.passes = 1};
    Work work = work_of_computation(gemm->computation, 0);
    work_end_batch(&work);
    work.cycles = with_cycles ? computation_cycles(gemm->computation, 1) : 0;
    return work;
}

static Work work_of_task(const GemmTask *task)
{
    const GemmForm form = task_real_form(task);
    return work_of_product(&form);
}

/* Its operands are the top left corners of the job's. */
static GemmTask cut_down(const GemmTask *whole, const Rates *rates, double seconds)
{
    GemmTask cut = *whole;
    for (Work work = work_of_task(&cut);
         cost_predict(rates, &work).seconds > seconds / WANTED_RUNS ||
         work.held_bytes > MOST_SAMPLE_BYTES;
         work = work_of_task(&cut)) {
        uint64_t *longest = &cut.size[cut.size[AXIS_M] >= cut.size[AXIS_N] ? AXIS_M : AXIS_N];
        longest = cut.size[AXIS_K] > *longest ? &cut.size[AXIS_K] : longest;
        if (*longest < 2 * SHORTEST_CUT_SIDE)
            break;
        *longest /= 2;
    }
    for (Part part = 0; part < PART_COUNT; part++) {
        const Shape corner = task_shape(&cut, part);
        uint64_t *dims = cut.matrices[part].shape.dims;
        for (int axis = 0; axis < 2; axis++)
            dims[axis] = min_u64(dims[axis], corner.dims[axis]);
    }
    return cut;
}

/* Loading is measured with the first run's page faults, and scales with the bytes. */
static Status take_sample(const GemmJob *job, const DevicePlan *device, PlanPart *loading,
                          PlanPart *product)
{
    const GemmTask task = cut_down(&job->operands.task, &device->rates, device->sample_seconds);
    SCOPED(fitted_free) FittedGemm sample = {0};
    TRY(fitted_prepare(&sample, device->handle->executor, &task));
    const double start = clock_seconds();
    TRY(fitted_load(&sample, &task, device->handle->pool, (Poll){0}));
    const double loaded_at = clock_seconds();
    TRY(gemm_run(&sample.gemm, &(RunCounters){0}));
    const double warm_at = clock_seconds();
    double runs = 0;
    for (; !runs || clock_seconds() - start < device->sample_seconds; runs++) {
        TRY(job_run_progress(job->run, NULL));
        TRY(gemm_run(&sample.gemm, &(RunCounters){0}));
    }
    const double seconds = (clock_seconds() - warm_at) / runs;
    const Work cut = work_of_task(&task), whole = work_of_task(&job->operands.task);
    const Work sampled = gemm_work(&sample.gemm, false);
    product->slowness = seconds / cost_predict(&device->rates, &sampled).seconds;
    loading->work = (Work){0};
    loading->slowness = 1;
    loading->host_seconds +=
        (loaded_at - start) * whole.stored_bytes / cut.stored_bytes +
        fmin(fmax(warm_at - loaded_at - seconds, 0) * whole.result_bytes / cut.result_bytes,
             whole.result_bytes / device->rates.save_rate);
    return STATUS_OK;
}

static Status plan_product(const GemmJob *job, DevicePlan *device, PlanPart *part)
{
    const offload_options *options = &job->run->options;
    const GemmTask *task = &job->operands.task;
    SCOPED(fitted_free) FittedGemm fitted = {0};
    const PreparedGemm *gemm = &fitted.gemm;
    TRY(fitted_prepare(&fitted, device->handle->executor, task));
    *part =
        (PlanPart){"product", .first = 1, .repeats = options->warmup + max_u64(options->runs, 1),
                   .shape = {3, {task->size[AXIS_M], task->size[AXIS_N], task->size[AXIS_K]}}};
    if (!gemm->is_empty)
        TRY(computation_needs(gemm->computation, (Binding){gemm->matrices, &gemm->matrices[PART_C]},
                              1, &part->needs));
    if (!gemm->is_empty && device->steps)
        computation_describe(gemm->computation, device->steps);
    part->needs.host_bytes += fitted.streamed ? 0 : held_bytes(task);
    part->needs.padding = gemm->padding;
    part->work = gemm_work(gemm, true);
    return STATUS_OK;
}

Status gemm_plan(void *state, DevicePlan *device)
{
    const GemmJob *job = state;
    const GemmTask *task = &job->operands.task;
    device->compiles = device->handle->device->dry || !task_is_fused(task);
    PlanPart product,
        loading = {"loading", .first = 1, .repeats = 1, .host_seconds = device->open_seconds};
    TRY(plan_product(job, device, &product));
    const Work whole = work_of_task(task);
    if (task_touches(task, PART_A) &&
        plan_should_sample(device, cost_predict(&device->rates, &whole).seconds))
        TRY(take_sample(job, device, &loading, &product));
    else /* first touching memory is about as slow as writing a new file */
        loading.host_seconds += whole.held_bytes / 2 / device->rates.save_rate;
    TRY(plan_add_part(device, &loading));
    TRY(plan_add_part(device, &product));
    if (!job->run->output_path.length)
        return STATUS_OK;
    return plan_add_part(device, &(PlanPart){"saving", .first = 1, .repeats = 1,
                                             .work.saved_bytes = whole.result_bytes,
                                             .disk_bytes = whole.result_bytes, .syncs = SYNCS});
}
