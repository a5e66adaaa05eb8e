/* Runs a gemm job: checks it, times the product, and saves it. */
#include "gemm/resume.h"

#include "core/trace.h"
#include "gemm/fitting.h"
#include "gemm/read.h"
#include "io/npy.h"
#include "measure/timings.h"
#include "session/chooser.h"
#include "session/model_event.h"
#include "session/simulation_notice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Without --runs, a product that takes less than this is repeated for about as long, since one cold
 * run of it says little. */
#define SHORT_SECONDS 0.1
enum { MOST_UNASKED_RUNS = 1000 };

typedef struct {
    JobRun *run;
    GemmSettings settings;
    Operands operands;
    Product product;
    Journal journal;
    PendingFile file;
    Tensor saved; /* in that file */

    uint64_t warmup, runs, finished; /* `finished` counts both */
    double started_at;
    Timings seconds, kernel_seconds, transfer_seconds;
    ProductReport report;
    Modelled modelled; /* the last run */
} GemmJob;

static Status send_idle_progress(void *context)
{
    return job_run_progress(((GemmJob *)context)->run, NULL);
}

static Status send_progress(void *context, double done)
{
    const GemmJob *job = context;
    const uint64_t count = job->warmup + job->runs;
    const double share = ((double)job->finished + done) / (double)count;
    const double spent = clock_seconds() - job->started_at;
    const offload_progress progress = {.round = (int64_t)job->finished + 1,
                                       .last_round = (int64_t)count,
                                       .share_done = share,
                                       .seconds_left = share > 0 ? spent / share - spent : -1,
                                       .unit = "run"};
    return job_run_progress(job->run, &progress);
}

static Status prepare(void *context)
{
    GemmJob *job = context;
    product_free(&job->product);
    operands_free_room(&job->operands);
    const offload_device *handle = job->run->device;
    ExecutorOptions options = *executor_budgets(handle->executor);
    options.poll = send_progress;
    options.poll_context = job;
    int index;
    if (job->settings.block)
        TRY(status_at(blocks_find(&handle->device->info.blocks, job->settings.block, &index),
                      &job->settings.block_place));
    return product_fit(&job->product, handle->device, handle->pool, options, &job->operands,
                       job->run->output_path.length, &job->report.product.streamed);
}

static Status run_once(GemmJob *job)
{
    TRACE_FOR("run", "run", job->finished + 1);
    TRY(send_progress(job, 0));
    RunCounters counters = {0};
    timeline_start(job->product.device->timeline);
    const double start = clock_seconds();
    TRY(product_run(&job->product, &counters));
    const double seconds = clock_seconds() - start;
    timeline_stop(job->product.device->timeline, &job->modelled);
    const offload_options *options = &job->run->options;
    if (job->finished++ < job->warmup)
        return STATUS_OK;
    if (job->runs == 1 && !options->runs && seconds < SHORT_SECONDS && !job->product.is_empty) {
        job->warmup += !options->has_warmup;
        job->runs = (uint64_t)fmin(fmax(SHORT_SECONDS / seconds, 2), MOST_UNASKED_RUNS);
        if (!options->has_warmup)
            return STATUS_OK;
    }
    job->report.counters = public_counters(&counters, 1);
    const bool kept = LIST_PUSH(job->seconds, seconds) &&
                      LIST_PUSH(job->kernel_seconds, counters.times.kernel_seconds) &&
                      LIST_PUSH(job->transfer_seconds, counters.times.transfer_seconds);
    return kept ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status measure(GemmJob *job)
{
    job->runs = max_u64(job->run->options.runs, 1);
    job->warmup = job->run->options.warmup;
    job->started_at = clock_seconds();
    while (job->finished < job->warmup + job->runs)
        TRY(run_once(job));
    ProductReport *report = &job->report;
    memcpy(report->block, job->product.plan.block, sizeof report->block);
    report->product.padding = job->product.padding;
    report->product.native = job->product.plan.native;
    report->product.runs = (int64_t)job->seconds.count;
    report->product.seconds = timings_median(&job->seconds);
    report->product.spread = timings_spread(&job->seconds);
    report->counters.kernel_seconds = timings_median(&job->kernel_seconds);
    report->counters.transfer_seconds = timings_median(&job->transfer_seconds);
    return STATUS_OK;
}

static Status load(GemmJob *job)
{
    Loader loader = {.pool = job->run->device->pool,
                     .poll = {send_idle_progress, job},
                     .scratch_bytes = loader_scratch_bytes(job->product.options.memory)};
    const Status status = operands_load(&job->operands, &loader);
    loader_free(&loader);
    return status;
}

static Status open_file(GemmJob *job)
{
    TRY(output_folder_begin_file(job->run->folder, PRODUCT_FILE, &job->file));
    TRY(npy_begin(&job->file, DTYPE_FLOAT32, &job->operands.shape, &job->saved));
    Tensor *c = &job->product.problem.planes[PART_C].array;
    if (job->report.product.streamed) {
        c->fd = job->saved.fd;
        c->offset = job->saved.offset;
        c->path = job->saved.path;
    }
    return STATUS_OK;
}

static Status save(GemmJob *job)
{
    TRACE("save");
    const char *held = job->operands.held[PART_C];
    const uint64_t bytes = held ? tensor_bytes(&job->saved) : 0, piece = 64 * MIB;
    for (uint64_t at = 0; at < bytes; at += piece) {
        TRY(send_idle_progress(job));
        TRY(tensor_write(&job->saved, at, held + at, min_u64(piece, bytes - at)));
    }
    TRY(output_folder_commit_once(job->run->folder, &job->file));
    return gemm_journal_finish(job->run, &job->journal, &job->report,
                               (Poll){send_idle_progress, job});
}

static Status compute(GemmJob *job)
{
    JobRun *run = job->run;
    if (!run->folder && (job->operands.files[PART_A] || job->operands.files[PART_B]))
        TRY(job_run_notify(run, "there is no output folder, so the product is only timed; give "
                                "--out DIR to keep it"));
    if (!job->product.is_empty && !job->product.panels.same_bits)
        TRY(job_run_notify(run, "the budget is so small that the sums are cut short, which can "
                                "change their last bits; raise --memory or --device-memory"));
    if (run->folder)
        TRY(open_file(job));
    TRY(load(job));
    TRY(measure(job));
    TRY(operands_verify(&job->operands, (Poll){send_idle_progress, job}));
    return run->folder ? save(job) : STATUS_OK;
}

static Status send_product(GemmJob *job)
{
    const GemmForm *form = &job->operands.problem.form;
    const offload_device_info earlier = kept_device_info(&job->report.device);
    const double operations = 2 * (double)form->m * (double)form->n * (double)form->k;
    offload_product product = job->report.product;
    product.m = (int64_t)form->m;
    product.n = (int64_t)form->n;
    product.k = (int64_t)form->k;
    product.precision = precision_names[form->precision];
    product.block = job->report.block;
    product.gflops = operations > 0 ? operations / product.seconds / 1e9 : 0;
    product.issued_gflops = product.gflops / (1 - product.padding);
    product.samples = job->seconds.items;
    product.counters = &job->report.counters;
    product.device = product.resumed ? &earlier : &job->run->device->info;
    TRY(job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_GEMM, .product = &product}));
    const int64_t shape[] = {product.m, product.n, product.k};
    return send_model(job->run, &job->modelled, (ModelSubject){3, .shape = shape});
}

static Work work_of_runs(const GemmJob *job, double cycles_each)
{
    const offload_options *options = &job->run->options;
    Work each = work_of_product(&job->operands.problem.form);
    each.cycles = cycles_each;
    Work work = {0};
    work_add(&work, &each, (double)(options->warmup + max_u64(options->runs, 1)));
    return work;
}

static Status tell_of_simulation(GemmJob *job)
{
    if (!job->run->device->info.simulated)
        return STATUS_OK;
    const Work work = work_of_runs(job, product_cycles(&job->product));
    return tell_of_long_simulation(job->run, &work, 1, "use smaller matrices");
}

static Status choose_device_for_product(GemmJob *job)
{
    const Work work = work_of_runs(job, 0);
    return choose_device_once(job->run, "the product", &work, NULL, (Adopter){prepare, job});
}

static Status check_and_run(GemmJob *job)
{
    JobRun *run = job->run;
    TRY(read_gemm(run->job, run->settings.workload, &job->settings));
    TRY(job_run_open_device(run, false));
    TRY(operands_open(&job->settings, (Poll){send_idle_progress, job}, &job->operands));
    TRY(prepare(job));
    TRY(job_run_open_folder(run));
    if (run->folder) {
        const uint64_t bytes = shape_size(&job->operands.shape) * sizeof(float);
        if (!run->options.resume) /* before an earlier run is moved aside */
            TRY(check_disk_space(output_folder_path(run->folder), bytes));
        TRY(gemm_journal_begin(run, &job->settings, &job->operands, &job->journal, &job->report));
        if (run->options.resume && !job->report.product.resumed)
            TRY(check_disk_space(output_folder_path(run->folder), bytes));
    }
    if (!job->report.product.resumed)
        TRY(choose_device_for_product(job));
    TRY(job_run_start(run, (offload_start){.resumable = run->folder != NULL}));
    for (Part part = PART_A; part < PART_C; part++) {
        if (job->operands.files[part])
            TRY(job_run_tell_of_input(run, &job->operands.files[part]->notice));
    }
    if (!job->report.product.resumed) {
        TRY(tell_of_simulation(job));
        TRY(compute(job));
    }
    return send_product(job);
}

Status run_gemm(JobRun *run)
{
    GemmJob job = {.run = run, .journal.fd = -1};
    const Status status = check_and_run(&job);
    pending_file_discard(&job.file);
    journal_close(&job.journal);
    product_free(&job.product);
    operands_free(&job.operands);
    gemm_settings_free(&job.settings);
    free(job.seconds.items);
    free(job.kernel_seconds.items);
    free(job.transfer_seconds.items);
    return status;
}
