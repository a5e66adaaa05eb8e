/* Runs a gemm job: checks it, times the product, and saves it. */

#include "core/trace.h"
#include "gemm/job.h"
#include "io/number_text.h"
#include "runtime/piece.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Without --runs, a product that takes less than this is repeated for about as long, since one cold
 * run of it says little. */
#define SHORT_SECONDS 0.1
enum { MOST_UNASKED_RUNS = 1000 };

#define PRODUCT_RECORD "product"

static const char *product_file(const GemmJob *job)
{
    return job->settings.save_format == SAVE_AS_HDF5 ? "product.h5" : "product.npy";
}

static Status read_settings(void *state, JobRun *run)
{
    GemmJob *job = state;
    *job = (GemmJob){.run = run, .journal.fd = -1};
    TRY(read_gemm(run->job, run->settings.workload, &job->settings));
    run->traits = (JobTraits){
        .resumable = true, .block = job->settings.block, .block_place = job->settings.block_place};
    return STATUS_OK;
}

static Status open_operands(void *state)
{
    GemmJob *job = state;
    return operands_open(&job->settings, job_run_poll(job->run), &job->operands);
}

static void close_job(void *state)
{
    GemmJob *job = state;
    pending_file_discard(&job->file);
    journal_close(&job->journal);
    fitted_free(&job->fitted);
    operands_free(&job->operands);
    gemm_settings_free(&job->settings);
    free(job->seconds.items);
    free(job->kernel_seconds.items);
    free(job->transfer_seconds.items);
}

/* A file is known by the setting that says how to read it, since the job's folder may move. */
static void spell_operand(const GemmJob *job, Part part, Text *text)
{
    const InputFile *file = job->operands.files[part];
    if (file) {
        setting_append_json(setting_member(job->run->settings.workload, part_names[part]), text);
        text_printf(text, " (%" PRId64 " bytes, modified at %" PRId64 " ns)",
                    (int64_t)file->file.source.st_size, input_file_modified_ns(file));
    } else if (part != PART_BIAS) {
        text_printf(text, "random with seed %" PRIu64, job->settings.seed);
    } else {
        text_append(text, job->settings.bias_is_number
                              ? real_text((float)job->operands.bias_number).text
                              : "not set");
    }
}

static void take_fingerprint(void *state, Fingerprint *fingerprint)
{
    const GemmJob *job = state;
    const GemmSettings *settings = &job->settings;
    const GemmTask *task = &job->operands.task;
    for (Part part = 0; part < PART_C; part++)
        spell_operand(job, part, &fingerprint_add(fingerprint, "gemm.", part_names[part])->text);
    fingerprint_put(fingerprint, "gemm.m", integer_text((int64_t)task->size[AXIS_M]).text);
    fingerprint_put(fingerprint, "gemm.n", integer_text((int64_t)task->size[AXIS_N]).text);
    fingerprint_put(fingerprint, "gemm.k", integer_text((int64_t)task->size[AXIS_K]).text);
    fingerprint_put(fingerprint, "gemm.alpha", real_text((float)creal(task->alpha)).text);
    fingerprint_put(fingerprint, "gemm.beta", real_text((float)creal(task->beta)).text);
    fingerprint_put(fingerprint, "gemm.transpose_a",
                    settings->transposes[PART_A] ? "true" : "false");
    fingerprint_put(fingerprint, "gemm.transpose_b",
                    settings->transposes[PART_B] ? "true" : "false");
    fingerprint_put(fingerprint, "gemm.block", settings->block ? settings->block : "auto");
    fingerprint_put(fingerprint, "gemm.activation",
                    activation_text(settings->activation, settings->negative_slope).text);
    fingerprint_put(fingerprint, "gemm.precision", gemm_precision_names[task->precision]);
    if (settings->save_format != SAVE_AS_NPY)
        fingerprint_put(fingerprint, "gemm.save_format", save_format_names[settings->save_format]);
    /* All their digits follow the precision, so that a change in that is named first. */
    if (task_precision(task, PART_C) == PRECISION_FP64) {
        fingerprint_put(fingerprint, "gemm.bias", real_text(job->operands.bias_number).text);
        fingerprint_put(fingerprint, "gemm.alpha", real_text(creal(task->alpha)).text);
        fingerprint_put(fingerprint, "gemm.beta", real_text(creal(task->beta)).text);
    }
}

/* What an earlier run's journal is read into. */
typedef struct {
    const char *file;
    ProductReport report;
} EarlierProduct;

static bool job_writes(const void *context, const char *name)
{
    return strcmp(name, ((const EarlierProduct *)context)->file) == 0;
}

static Status take_record(void *context, Record *record)
{
    ProductReport *report = &((EarlierProduct *)context)->report, taken = *report;
    if (strcmp(record->kind, PRODUCT_RECORD) != 0)
        return STATUS_OK;
    taken.device = record_device(record);
    snprintf(taken.block, sizeof taken.block, "%s", record_text(record));
    taken.product.padding = record_real(record);
    taken.product.native = record_number(record);
    taken.product.streamed = record_number(record);
    taken.product.runs = record_number(record);
    taken.product.seconds = record_real(record);
    taken.product.spread = record_real(record);
    taken.counters.kernel_seconds = record_real(record);
    taken.counters.transfer_seconds = record_real(record);
    taken.counters.bytes_to_device = (uint64_t)record_number(record);
    taken.counters.bytes_from_device = (uint64_t)record_number(record);
    taken.product.resumed = true;
    if (!record->malformed)
        *report = taken;
    return STATUS_OK;
}

static Status journal_product(GemmJob *job)
{
    JobRun *run = job->run;
    Journal *journal = &job->journal;
    const ProductReport *report = &job->report;
    SCOPED_TEXT names = {0};
    text_append_bytes(&names, product_file(job), strlen(product_file(job)) + 1);
    TRY(output_folder_sync(run->folder, &names, job_run_poll(run)));
    const KeptDevice device = KEEP_DEVICE(&run->device->info);
    journal_begin(journal, PRODUCT_RECORD);
    journal_put_device(journal, &device);
    journal_put_text(journal, report->block);
    journal_put_real(journal, report->product.padding);
    journal_put_number(journal, report->product.native);
    journal_put_number(journal, report->product.streamed);
    journal_put_number(journal, report->product.runs);
    journal_put_real(journal, report->product.seconds);
    journal_put_real(journal, report->product.spread);
    journal_put_real(journal, report->counters.kernel_seconds);
    journal_put_real(journal, report->counters.transfer_seconds);
    journal_put_number(journal, (int64_t)report->counters.bytes_to_device);
    journal_put_number(journal, (int64_t)report->counters.bytes_from_device);
    journal_end(journal);
    return journal_sync(journal);
}

static bool product_is_there(const GemmJob *job)
{
    const FolderPath path = output_folder_file(job->run->folder, product_file(job));
    const ArrayFileSpec file = {path.text, .only_describes = true};
    ArrayFile saved;
    return array_file_open(&file, (Poll){0}, &saved) == STATUS_OK &&
           saved.array.dtype == task_dtype(&job->operands.task, PART_C) &&
           shape_equal(&saved.array.shape, &job->operands.shape);
}

/* A product is one piece of work: it is finished, or starts again. */
static Status begin_journal(GemmJob *job, FileSet *inputs)
{
    JobRun *run = job->run;
    for (Part part = 0; part < PART_C; part++) {
        if (job->operands.files[part])
            TRY(file_set_add_input(inputs, job->operands.files[part]));
    }
    EarlierProduct earlier = {product_file(job), job->report};
    const JournalIntent intent = {"gemm",     &run->fingerprint, take_record,
                                  job_writes, &earlier,          inputs};
    TRY(journal_begin_in_folder(run->folder, run->options.resume, &intent, &job->journal));
    if (earlier.report.product.resumed && product_is_there(job))
        job->report = earlier.report;
    /* Now, so that a power cut cannot leave a list that has reached the disk without it. */
    return output_folder_claim(run->folder, product_file(job));
}

static Status ready_folder(void *state)
{
    GemmJob *job = state;
    const bool resume = job->run->options.resume;
    const char *folder = output_folder_path(job->run->folder);
    const uint64_t bytes = tensor_bytes(&job->operands.task.matrices[PART_C]);
    if (!resume) /* before an earlier run is moved aside */
        TRY(check_disk_space(folder, bytes));
    FileSet inputs = {0};
    const Status status = begin_journal(job, &inputs);
    file_set_free(&inputs);
    TRY(status);
    return resume && !job->report.product.resumed ? check_disk_space(folder, bytes) : STATUS_OK;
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
    fitted_free(&job->fitted);
    return fitted_prepare(&job->fitted, job->run->device->executor, &job->operands.task);
}

static Status run_once(GemmJob *job)
{
    TRACE_FOR("run", "run", job->finished + 1);
    TRY(send_progress(job, 0));
    RunCounters counters = {0};
    Timeline *timeline = job->run->device->device->timeline;
    timeline_start(timeline);
    const double start = clock_seconds();
    TRY(gemm_run(&job->fitted.gemm, &counters));
    const double seconds = clock_seconds() - start;
    timeline_stop(timeline, &job->modelled);
    const offload_options *options = &job->run->options;
    if (job->finished++ < job->warmup)
        return STATUS_OK;
    if (job->runs == 1 && !options->runs && seconds < SHORT_SECONDS && !job->fitted.gemm.is_empty) {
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
    memcpy(report->block, job->fitted.gemm.plan.block, sizeof report->block);
    report->product.padding = job->fitted.gemm.padding;
    report->product.streamed = job->fitted.streamed;
    report->product.native = job->fitted.gemm.plan.native;
    report->product.runs = (int64_t)job->seconds.count;
    report->product.seconds = timings_median(&job->seconds);
    report->product.spread = timings_spread(&job->seconds);
    report->counters.kernel_seconds = timings_median(&job->kernel_seconds);
    report->counters.transfer_seconds = timings_median(&job->transfer_seconds);
    return STATUS_OK;
}

static Status open_file(GemmJob *job)
{
    TRY(output_folder_begin_file(job->run->folder, product_file(job), &job->file));
    Tensor *c = &job->fitted.gemm.matrices[PART_C];
    TRY(saving_begin(&job->file, job->settings.save_format, "product", c->dtype,
                     &job->operands.shape, false, &job->saved));
    if (job->fitted.streamed) {
        c->fd = job->saved.fd;
        c->offset = job->saved.offset;
        c->path = job->saved.path;
    }
    return STATUS_OK;
}

static Status save(GemmJob *job)
{
    TRACE("save");
    const char *held = job->fitted.gemm.matrices[PART_C].data;
    const uint64_t bytes = job->fitted.streamed ? 0 : tensor_bytes(&job->saved), piece = 64 * MIB;
    for (uint64_t at = 0; at < bytes; at += piece) {
        TRY(job_run_progress(job->run, NULL));
        TRY(tensor_write(&job->saved, at, held + at, min_u64(piece, bytes - at)));
    }
    TRY(output_folder_commit(job->run->folder, &job->file, COMMIT_ONCE));
    return journal_product(job);
}

static Status compute(GemmJob *job)
{
    JobRun *run = job->run;
    if (!run->folder && (job->operands.files[PART_A] || job->operands.files[PART_B]))
        TRY(job_run_notify(run, "there is no output folder, so the product is only timed; give "
                                "--out DIR to keep it"));
    if (run->folder)
        TRY(open_file(job));
    TRY(fitted_load(&job->fitted, &job->operands.task, run->device->pool, job_run_poll(run)));
    Executor *executor = run->device->executor;
    const ExecutorOptions before = *executor_budgets(executor);
    executor_set_poll(executor, send_progress, job);
    const Status status = measure(job);
    executor_set_poll(executor, before.poll, before.poll_context);
    TRY(status);
    TRY(operands_verify(&job->operands, job_run_poll(job->run)));
    return run->folder ? save(job) : STATUS_OK;
}

static Status send_product(GemmJob *job)
{
    const GemmTask *task = &job->operands.task;
    const offload_device_info earlier = kept_device_info(&job->report.device);
    const double operations = task_operations(task);
    offload_product product = job->report.product;
    product.m = (int64_t)task->size[AXIS_M];
    product.n = (int64_t)task->size[AXIS_N];
    product.k = (int64_t)task->size[AXIS_K];
    product.precision = gemm_precision_names[task->precision];
    product.block = job->report.block;
    product.gflops = operations > 0 ? operations / product.seconds / 1e9 : 0;
    product.issued_gflops = product.gflops / (1 - product.padding);
    product.samples = job->seconds.items;
    product.counters = &job->report.counters;
    product.device = product.resumed ? &earlier : &job->run->device->info;
    TRY(job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_GEMM, .product = &product}));
    const int64_t shape[] = {product.m, product.n, product.k};
    return job_run_send_model(job->run, &job->modelled, (ModelledWork){3, .shape = shape},
                              (offload_event){0});
}

static Status find_work(void *state, WorkLeft *left)
{
    const GemmJob *job = state;
    const offload_options *options = &job->run->options;
    if (job->report.product.resumed)
        return STATUS_OK;
    *left = (WorkLeft){"the product", .remedy = "use smaller matrices"};
    const double runs = (double)(options->warmup + max_u64(options->runs, 1));
    const Work each = gemm_work(&job->fitted.gemm, job->run->device->info.simulated);
    work_add(&left->simulated, &each, runs);
    left->work = left->simulated;
    left->work.cycles = 0;
    return STATUS_OK;
}

static Status run_job(void *state)
{
    GemmJob *job = state;
    for (Part part = PART_A; part < PART_C; part++) {
        if (job->operands.files[part])
            TRY(job_run_notify_text(job->run, &job->operands.files[part]->notice));
    }
    if (!job->report.product.resumed)
        TRY(compute(job));
    return send_product(job);
}

const Workload gemm_workload = {
    .name = "gemm",
    .state_size = sizeof(GemmJob),
    .repeats_itself = true,
    .read = read_settings,
    .open = open_operands,
    .close = close_job,
    .check = prepare,
    .fingerprint = take_fingerprint,
    .ready_folder = ready_folder,
    .work = find_work,
    .change_device = prepare,
    .run = run_job,
    .plan = gemm_plan,
    .benchmark = &gemm_benchmark,
};
