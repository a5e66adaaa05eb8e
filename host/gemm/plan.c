/* Plans a gemm job: loading the operands, the product's runs, and saving it. */

#include "gemm/job.h"
#include <math.h>

/* A sample is cut down until the model fits so many runs in the time, or its sides are short. */
#define WANTED_RUNS 6
#define MOST_SAMPLE_BYTES (256 * MIB)
enum { SHORTEST_CUT_SIDE = 64 };
/* The product's file and the journal. */
enum { SYNCS = 3 };

/* The job's problem or a smaller one, fitted to a device. It borrows the job's files. */
typedef struct {
    Operands operands;
    Product product;
    bool streamed;
} Fitted;

static Status fit(const GemmJob *job, const DevicePlan *device, const Problem *problem, bool saves,
                  Fitted *fitted)
{
    const offload_device *handle = device->handle;
    *fitted = (Fitted){.operands = {.problem = *problem, .shape = job->operands.shape}};
    return product_fit(&fitted->product, handle->device, handle->pool,
                       *executor_budgets(handle->executor), &fitted->operands, saves,
                       &fitted->streamed);
}

static void fitted_free(Fitted *fitted)
{
    product_free(&fitted->product);
    operands_free(&fitted->operands);
}

static double modelled_seconds(const Rates *rates, const GemmForm *form)
{
    const Work work = work_of_product(form);
    return cost_predict(rates, &work).seconds;
}

/* Its operands are the top left corners of the job's. */
static Problem cut_down(const Problem *whole, const Rates *rates, double seconds)
{
    Problem cut = *whole;
    GemmForm *form = &cut.form;
    while (modelled_seconds(rates, form) > seconds / WANTED_RUNS ||
           work_of_product(form).held_bytes > MOST_SAMPLE_BYTES) {
        uint64_t *longest = gemm_longest_side(form);
        if (*longest < 2 * SHORTEST_CUT_SIDE)
            break;
        *longest /= 2;
    }
    const Box corner = {.size = {form->m, form->n, form->k}};
    for (Part part = 0; part < PART_COUNT; part++) {
        const Rectangle area = problem_area(whole, part, &corner);
        if (problem_has(whole, part))
            cut.planes[part].array.shape = (Shape){2, {area.rows, area.columns}};
    }
    return cut;
}

/* Loading is measured with the first run's page faults, and scales with the bytes. */
static Status time_sample(const GemmJob *job, const DevicePlan *device, Fitted *sample,
                          PlanPart *loading, PlanPart *product)
{
    const double start = clock_seconds();
    Loader loader = {.pool = device->handle->pool,
                     .scratch_bytes = loader_scratch_bytes(sample->product.options.memory)};
    const Status status = operands_load(&sample->operands, &loader);
    loader_free(&loader);
    TRY(status);
    const double loaded_at = clock_seconds();
    TRY(product_run(&sample->product, &(RunCounters){0}));
    const double warm_at = clock_seconds();
    double runs = 0;
    for (; !runs || clock_seconds() - start < device->sample_seconds; runs++) {
        TRY(job_run_progress(job->run, NULL));
        TRY(product_run(&sample->product, &(RunCounters){0}));
    }
    const double seconds = (clock_seconds() - warm_at) / runs;
    const GemmForm *form = &sample->operands.problem.form;
    const Work cut = work_of_product(form), whole = work_of_product(&job->operands.problem.form);
    product->slowness = seconds / modelled_seconds(&device->rates, form);
    loading->work = (Work){0};
    loading->slowness = 1;
    loading->host_seconds +=
        (loaded_at - start) * whole.stored_bytes / cut.stored_bytes +
        fmin(fmax(warm_at - loaded_at - seconds, 0) * whole.result_bytes / cut.result_bytes,
             whole.result_bytes / device->rates.save_rate);
    return STATUS_OK;
}

static Status take_sample(const GemmJob *job, const DevicePlan *device, PlanPart *loading,
                          PlanPart *product)
{
    const Problem cut = cut_down(&job->operands.problem, &device->rates, device->sample_seconds);
    Fitted sample;
    Status status = fit(job, device, &cut, false, &sample);
    if (status == STATUS_OK)
        status = time_sample(job, device, &sample, loading, product);
    fitted_free(&sample);
    return status;
}

/* Rows cross the bus with the padding that they have in a panel. */
static double widening(const Product *product, Part part)
{
    const Panels *panels = &product->panels;
    if (product->device->borrows_host_memory)
        return 1;
    const Box step = panels_step(panels, &product->problem.form, 0);
    const uint64_t row_bytes = problem_area(&product->problem, part, &step).columns *
                               precision_size(product->problem.planes[part].precision);
    return (double)panels->pitch[part] / (double)row_bytes;
}

/* Panels read A again for each column of tiles, and B for each row of them, unless one stays. */
static Work work_of_panels(const Product *product)
{
    const GemmForm *form = &product->problem.form;
    const Panels *panels = &product->panels;
    Work work = work_of_product(form);
    work.cycles = product_cycles(product);
    if (product->is_empty || !panels->buffer_bytes)
        return work;
    const bool whole_k = panels->count[AXIS_K] == 1;
    const double a_reads = whole_k && !panels->down_first ? 1 : (double)panels->count[AXIS_N];
    const double b_reads = whole_k && panels->down_first ? 1 : (double)panels->count[AXIS_M];
    const double k_bytes = (double)(form->k * precision_size(form->precision));
    const double a_bytes = a_reads * (double)form->m * k_bytes;
    const double b_bytes = b_reads * (double)form->n * k_bytes;
    work.read_bytes = a_bytes + b_bytes;
    work.stored_bytes =
        round(a_bytes * widening(product, PART_A) + b_bytes * widening(product, PART_B));
    work.result_bytes = round(work.result_bytes * widening(product, PART_C));
    work.launches = (double)panels_tiles(panels) * (double)panels->count[AXIS_K];
    return work;
}

static PlanPart part_of_product(const JobRun *run, const Fitted *fitted)
{
    const Product *product = &fitted->product;
    const GemmForm *form = &fitted->operands.problem.form;
    const Panels *panels = &product->panels;
    const bool on_host = product->device->borrows_host_memory;
    const uint64_t lanes = (uint64_t)panels->lanes, buffers = lanes * panels->buffer_bytes;
    return (PlanPart){"product",
                      .first = 1,
                      .repeats = run->options.warmup + max_u64(run->options.runs, 1),
                      .shape = {3, {form->m, form->n, form->k}},
                      .work = work_of_panels(product),
                      .needs = {(fitted->streamed ? 0 : operands_bytes(&fitted->operands)) +
                                    (on_host ? buffers : lanes * panels->staging_bytes),
                                on_host ? 0 : buffers, product->padding}};
}

static Status add_parts(const GemmJob *job, DevicePlan *device, const Fitted *fitted)
{
    const JobRun *run = job->run;
    const GemmForm *form = &job->operands.problem.form;
    PlanPart product = part_of_product(run, fitted);
    PlanPart loading = {"loading", .first = 1, .repeats = 1, .host_seconds = device->open_seconds};
    const double modelled = modelled_seconds(&device->rates, form);
    if (form->k && plan_should_sample(device, modelled))
        TRY(take_sample(job, device, &loading, &product));
    else /* first touching memory is about as slow as writing a new file */
        loading.host_seconds += product.work.held_bytes / 2 / device->rates.save_rate;
    TRY(plan_add_part(device, &loading));
    TRY(plan_add_part(device, &product));
    if (!run->output_path.length)
        return STATUS_OK;
    const double bytes = work_of_product(form).result_bytes;
    return plan_add_part(device,
                         &(PlanPart){"saving", .first = 1, .repeats = 1, .work.saved_bytes = bytes,
                                     .disk_bytes = bytes, .syncs = SYNCS});
}

Status gemm_plan(void *state, DevicePlan *device)
{
    const GemmJob *job = state;
    device->compiles = device->handle->device->dry;
    Fitted fitted;
    Status status = fit(job, device, &job->operands.problem, job->run->output_path.length, &fitted);
    if (status == STATUS_OK)
        status = add_parts(job, device, &fitted);
    fitted_free(&fitted);
    return status;
}
