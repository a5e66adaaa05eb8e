/* What all commands share: the workloads, reading a job, and the first and last events. */
#include "commands/commands.h"
#include "backend/registry.h"
#include "core/machine.h"
#include "core/trace.h"
#include "gemm/job.h"
#include "mlp/job.h"
#include "rounds/job.h"
#include <stdlib.h>

/* Every kind of job. */
static const Workload *const workloads[] = {
    &rounds_workload,
    &gemm_workload,
    &mlp_workload,
};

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

Status read_shared_settings(JobRun *run)
{
    const char *names[COUNT_OF(workloads)];
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        names[i] = workloads[i]->name;
    TRY(job_read(run->job, names, COUNT_OF(names), &run->settings));
    run->workload = workloads[run->settings.workload_index];
    return merge_options(run);
}

Status read_job(JobRun *run)
{
    if (!run->workload)
        TRY(read_shared_settings(run));
    if (!(run->state = calloc(1, run->workload->state_size)))
        return FAIL_NO_MEMORY();
    return run->workload->read(run->state, run);
}

unsigned sweep_pinned_by(const offload_options *given)
{
    return (given->device ? 1U : 0) | (given->threads ? 2U : 0) | (given->memory ? 4U : 0) |
           (given->device_memory ? 8U : 0);
}

Status read_sweep(const Job *job, unsigned pinned, Sweep *sweep)
{
    static const char *const names[] = {"device", "threads", "memory", "device_memory"};
    const char *by_options[COUNT_OF(names) + 1] = {0}, **next = by_options;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (pinned >> i & 1)
            *next++ = names[i];
    }
    return sweep_read(job, by_options, sweep);
}

Status devices_named(const char *names, bool no_emulation, DeviceList *devices)
{
    if (!names_all_devices(names)) {
        for (const char *rest = names; rest;) {
            DeviceInfo info = {.kind = "", .available = true};
            TRY(device_take_name(names, &rest, info.id, sizeof info.id));
            TRY(LIST_ADD(*devices, info));
        }
        return STATUS_OK;
    }
    TRY(device_list(devices));
    size_t kept = 0;
    for (size_t i = 0; i < devices->count; i++) {
        const DeviceInfo *info = &devices->items[i];
        /* A device whose id does not start with its kind is another way to one that does. */
        if (string_starts_with(info->id, info->kind) && !(no_emulation && info->emulated))
            devices->items[kept++] = *info;
    }
    devices->count = kept;
    return STATUS_OK;
}

static Status traced(Command *command, JobRun *run)
{
    TRACE("job");
    return command(run);
}

static Status recorded(Command *command, JobRun *run, Recording **recording)
{
    if (run->job && run->options.report && command != command_compare && command != command_run)
        return FAIL(STATUS_INVALID, "--report belongs to run and compare; save this with --json");
    if (run->options.steps && command != command_plan)
        return FAIL(STATUS_INVALID, "--steps belongs to plan; use offload plan --steps JOB");
    TRY(recording_start(run, command == command_compare, recording));
    const double start = clock_seconds();
    const Status outcome = traced(command, run);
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

Status command_perform(Command *command, const Job *job, Cancellation *cancellation,
                       const offload_options *options, offload_listener *listener, void *context)
{
    Cancellation unreachable = {.lock = PTHREAD_MUTEX_INITIALIZER};
    JobRun run = {.job = job,
                  .listener = listener,
                  .context = context,
                  .cancellation = cancellation ? cancellation : &unreachable};
    if (options)
        run.options = *options;
    offload_cluster alone = CLUSTER_OF_ONE;
    if (command == command_run)
        run.cluster = run.options.cluster ? run.options.cluster : &alone;
    if (run.cluster && cluster_follows(run.cluster))
        return members_follow(&run);
    Recording *recording = NULL;
    const Status status = recorded(command, &run, &recording);
    if (status != STATUS_OK && status != STATUS_STOPPED)
        send_error(&run);
    job_run_close(&run);
    recording_free(recording);
    if (run.cluster)
        cluster_end_job(run.cluster, status);
    return status;
}

void command_abandon(Cancellation *cancellation)
{
    LOCKED(&cancellation->lock);
    const JobRun *run = cancellation->run;
    if (run && run->workload->abandon)
        run->workload->abandon(run->state);
    recording_abandon(cancellation->recording);
}

Status command_emit(const Job *job, const char *target, Text *source)
{
    const SourceTarget *found;
    TRY(source_target_find(target, &found));
    SCOPED(job_run_close) JobRun run = {.job = job, .assumes_folder = true};
    TRY(read_shared_settings(&run));
    const Setting *sweep = setting_member(run.job->root, "sweep");
    if (sweep)
        return FAIL_AT_SETTING(
            sweep, "a sweep's runs may need different kernels; leave out the sweep, and "
                   "choose one run with --set");
    if (!run.workload->programs)
        return FAIL_AT_SETTING(run.settings.workload,
                               "only a rounds job has a formula to make a kernel for; "
                               "matrix products and networks run on the stock kernels");
    TileLimits tiles;
    TRY(found->tiles(&tiles));
    TRY(read_job(&run));
    SCOPED(program_set_free) ProgramSet programs = {0};
    TRY(run.workload->programs(run.state, tiles, &programs));
    const Setting *formula = setting_member(run.settings.workload, "formula");
    const Place place = place_of(run.job, formula ? formula : run.settings.workload);
    return status_at(found->append(source, &programs), &place);
}
