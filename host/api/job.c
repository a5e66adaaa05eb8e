#include "session/job_run.h"

#include "api/handles.h"
#include "commands/recording.h"
#include "core/float_mode.h"
#include "core/machine.h"
#include "core/trace.h"
#include "job/parse.h"
#include "session/members.h"

#include <stdlib.h>

static offload_job *allocate_job(void)
{
    offload_job *job = malloc(sizeof *job);
    if (job)
        *job = (offload_job){.rescue.lock = PTHREAD_MUTEX_INITIALIZER};
    return job;
}

static const struct {
    const char *name; /* of its group in a job file */
    Status (*run)(JobRun *run);
} workloads[] = {
    {"rounds", run_rounds},
    {"gemm", run_gemm},
    {"mlp", run_mlp},
};

static offload_status hand_over(Status status, offload_job *made, offload_job **job)
{
    if (status == STATUS_OK)
        *job = made;
    else
        offload_job_free(made);
    return public_status(status);
}

offload_status offload_job_open(const char *path, offload_job **job)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    *job = NULL;
    REQUIRE(path);
    offload_job *made = allocate_job();
    return hand_over(made ? job_open(path, &made->job) : FAIL_NO_MEMORY(), made, job);
}

offload_status offload_job_from_formula(const char *text, const char *result_file,
                                        offload_job **job)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    *job = NULL;
    REQUIRE(text);
    if (result_file && !*result_file)
        return public_status(FAIL(STATUS_INVALID, "the name of the file to save to is empty"));
    offload_job *made = allocate_job();
    return hand_over(made ? job_from_formula(text, result_file, &made->job) : FAIL_NO_MEMORY(),
                     made, job);
}

void offload_job_free(offload_job *job)
{
    if (job)
        job_free(&job->job);
    free(job);
}

offload_status offload_job_add_input(offload_job *job, const char *name, const char *value)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    REQUIRE(name);
    REQUIRE(value);
    return public_status(job_add_input(&job->job, name, value));
}

offload_status offload_job_set(offload_job *job, const char *path, const char *value)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    REQUIRE(path);
    REQUIRE(value);
    return public_status(parse_override(job->job.root, path, value));
}

static Status merge_options(JobRun *run)
{
    offload_options *options = &run->options;
    const JobSettings *settings = &run->settings;
    options->threads = options->threads ? options->threads : settings->threads;
    options->memory = options->memory ? options->memory : settings->memory;
    options->device_memory =
        options->device_memory ? options->device_memory : settings->device_memory;
    options->resident = false; /* every matrix has inputs of its own */
    if (options->out)
        text_append(&run->output_path, options->out);
    else if (settings->output.rest)
        text_printf(&run->output_path, "%s%s", settings->output.folder, settings->output.rest);
    TRY(text_status(&run->output_path));
    if (options->resume && !run->output_path.length)
        return FAIL(STATUS_INVALID, "there is no output folder to resume in; give --out DIR, or "
                                    "add output = \"results\"; to the job");
    return STATUS_OK;
}

Status job_run_read(JobRun *run)
{
    const char *names[COUNT_OF(workloads)];
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        names[i] = workloads[i].name;
    TRY(job_read(run->job, names, COUNT_OF(names), &run->settings));
    return merge_options(run);
}

Status job_run_workload(JobRun *run)
{
    TRY(job_run_read(run));
    Status (*const run_it)(JobRun *) = workloads[run->settings.workload_index].run;
    if ((run->options.runs || run->options.has_warmup) && run_it != run_gemm && !run->in_sweep)
        TRY(job_run_notify(run, "--runs and --warmup repeat only gemm jobs and sweeps, so this job "
                                "runs once"));
    TRY(company_dismiss(run, run_it(run)));
    return job_run_sync_folder(run);
}

static Status run_as_written(JobRun *run)
{
    TRY(cluster_take_job(run->cluster, run->job, &run->options));
    TRY(cluster_start_job(run->cluster));
    const Status outcome =
        setting_member(run->job->root, "sweep") ? run_sweep(run) : job_run_workload(run);
    return job_run_tell_of_kept(run, run->folder, outcome);
}

static Status do_work(JobRun *run, JobWork *work)
{
    TRACE("job");
    return work(run);
}

static Status run_job(JobRun *run, JobWork *work, Recording **recording)
{
    const bool compares = work == run_comparison;
    if (run->job && run->options.report && !compares && work != run_as_written)
        return FAIL(STATUS_INVALID, "--report belongs to run and compare; save this with --json");
    TRY(recording_start(run, compares, recording));
    const double start = clock_seconds();
    const Status outcome = do_work(run, work);
    run->totals.seconds = clock_seconds() - start;
    run->totals.peak_memory_bytes = machine_peak_memory();
    TRY(recording_finish(*recording, outcome));
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_DONE, .totals = &run->totals});
}

/* The listener may call the library, so the error is put back afterwards. */
static void send_error(JobRun *run)
{
    const Error error = *error_last();
    const offload_error described = public_error(&error);
    job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_ERROR, .error = &described});
    *error_last() = error;
}

offload_status job_perform(const offload_job *job, const offload_options *options,
                           offload_listener *listener, void *context, JobWork *work)
{
    Rescue unreachable = {.lock = PTHREAD_MUTEX_INITIALIZER};
    JobRun run = {.job = job ? &job->job : NULL,
                  .listener = listener,
                  .context = context,
                  .rescue = job ? (Rescue *)&job->rescue : &unreachable};
    if (options)
        run.options = *options;
    offload_cluster alone = CLUSTER_OF_ONE;
    if (work == run_as_written)
        run.cluster = run.options.cluster ? run.options.cluster : &alone;
    if (run.cluster && cluster_follows(run.cluster))
        return public_status(company_follow(&run));
    Recording *recording = NULL;
    const Status status = run_job(&run, work, &recording);
    if (status != STATUS_OK && status != STATUS_STOPPED)
        send_error(&run);
    job_run_close(&run);
    recording_free(recording);
    if (run.cluster)
        cluster_end_job(run.cluster, status);
    return public_status(status);
}

offload_status offload_job_run(const offload_job *job, const offload_options *options,
                               offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    return job_perform(job, options, listener, context, run_as_written);
}

offload_status offload_job_compare(const offload_job *job, const offload_options *options,
                                   offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    return job_perform(job, options, listener, context, run_comparison);
}

void offload_job_abandon(offload_job *job)
{
    if (!job)
        return;
    pthread_mutex_lock(&job->rescue.lock);
    if (job->rescue.end)
        job->rescue.end(job->rescue.context);
    recording_abandon(job->rescue.recording);
    pthread_mutex_unlock(&job->rescue.lock);
}

offload_status offload_job_plan(const offload_job *job, const offload_options *options,
                                offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    return job_perform(job, options, listener, context, run_plan);
}

offload_status offload_tune(const offload_job *job, const offload_options *options,
                            offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    return job_perform(job, options, listener, context, run_tune);
}
