#include "session/job_run.h"

#include "core/float_mode.h"
#include "session/workload.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_FORMAT = 1 };

void job_run_take_latencies(JobRun *run, const Latencies *latencies)
{
    run->totals = (offload_totals){.live = true,
                                   .frames = latencies->count,
                                   .p50_us = latencies_percentile_us(latencies, 50),
                                   .p99_us = latencies_percentile_us(latencies, 99)};
}

Status job_run_send(JobRun *run, offload_event event)
{
    DEFAULT_FLOAT_MODE;
    if (!event.device)
        event.device = offload_device_describe(run->device);
    if ((event.start || event.round) && run->reason.length)
        event.reason = text_string(&run->reason);
    if (run->listener && !run->listener(&event, run->context))
        return FAIL(STATUS_STOPPED, "the run was stopped by its caller");
    return STATUS_OK;
}

Status job_run_notify(JobRun *run, const char *notice)
{
    if (!*notice || names_have(&run->notices, notice))
        return STATUS_OK;
    TRY(names_add(&run->notices, notice));
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_NOTICE, .notice = notice});
}

Status job_run_notify_text(JobRun *run, const Text *notice)
{
    TRY(text_status(notice));
    return job_run_notify(run, text_string(notice));
}

static Status send_notice(JobRun *run)
{
    char *notice = run->device->device->notice;
    if (run->lends_device || !notice[0])
        return STATUS_OK;
    const Status status = job_run_notify(run, notice);
    notice[0] = '\0';
    return status;
}

static Status send_idle_progress(void *run)
{
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_PROGRESS});
}

Status job_run_hear_follower(JobRun *run)
{
    Message message = {0};
    Status status = team_receive(run->team, TEAM_ANYONE, CHANNEL_JOB,
                                 (Poll){send_idle_progress, run}, &message);
    if (status == STATUS_OK && message.bytes.length)
        status = job_run_notify(run, message.bytes.data);
    else if (status == STATUS_OK)
        run->followers_at_work--;
    text_free(&message.bytes);
    return status;
}

Status job_run_progress(JobRun *run, const offload_progress *progress)
{
    if (run->started || (job_run_follows(run) && run->device))
        TRY(send_notice(run));
    while (run->started && run->members && run->team &&
           team_has_message(run->team, TEAM_ANYONE, CHANNEL_JOB))
        TRY(job_run_hear_follower(run));
    if (run->cluster && !run->team)
        TRY(cluster_check_resting(run->cluster));
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_PROGRESS, .progress = progress});
}

static Status progress_without_figures(void *run)
{
    return job_run_progress(run, NULL);
}

Poll job_run_poll(JobRun *run)
{
    return run->poll.call ? run->poll : (Poll){progress_without_figures, run};
}

static Status between_chunks(void *context, double done)
{
    JobRun *run = context;
    return run->between_chunks ? run->between_chunks(run->chunk_context, done) : STATUS_OK;
}

Status job_run_use_device(JobRun *run, const char *id, offload_options options)
{
    size_t index = 0;
    while (index < run->devices.count && strcmp(run->devices.items[index]->info.id, id) != 0)
        index++;
    if (index == run->devices.count) {
        if (!list_reserve((void *)&run->devices.items, &run->devices.capacity, index + 1,
                          sizeof(offload_device *)))
            return FAIL_NO_MEMORY();
        options.no_emulation |= run->chooser != NULL;
        TRY(device_handle_open(id, &options, between_chunks, run, &run->devices.items[index]));
        run->devices.count++;
    }
    if (run->device && run->device != run->devices.items[index])
        executor_rest(run->device->executor);
    run->device = run->devices.items[index];
    return STATUS_OK;
}

const char *job_run_devices_named(const JobRun *run)
{
    const char *name = run->options.device ? run->options.device : run->settings.device;
    return name ? name : "auto";
}

static bool has_members(const JobRun *run)
{
    return run->cluster && (run->cluster->ranks || strchr(job_run_devices_named(run), ','));
}

Status job_run_open_device(JobRun *run)
{
    const char *names = job_run_devices_named(run);
    run->shares = has_members(run) && run->traits.shareable;
    if (strcmp(names, "auto") == 0) {
        if (run->shares)
            text_append(&run->reason, "auto is the cpu when ranks share a job");
        else if (run->traits.live)
            text_append(&run->reason, "a live stream is answered on the cpu");
        else
            TRY(chooser_create(run));
    }
    MemberResources share;
    Status status = run->shares ? resources_of_member(run->cluster, names, &run->options,
                                                      run->own_index, &share)
                                : resources_alone(names, &run->options, &share);
    if (status == STATUS_OK)
        status = job_run_use_device(run, share.device, share.options);
    if (status != STATUS_OK && run->settings.device && !run->options.device)
        setting_locate(setting_member(run->job->root, "device"));
    TRY(status);
    if (job_run_follows(run))
        TRY(send_notice(run));
    return job_run_check_block(run, run->device);
}

Status job_run_check_block(const JobRun *run, const offload_device *device)
{
    return device_check_block(device->device, run->traits.block, &run->traits.block_place);
}

Status job_run_write_record(JobRun *run)
{
    SCOPED_TEXT record = {0};
    JsonWriter json = json_into_text(&record);
    json_open(&json, '{');
    json_put_integer(json_key(&json, "format"), RECORD_FORMAT);
    json_put_string(json_key(&json, "version"), offload_version());
    if (run->device)
        json_device_member(&json, &run->device->info);
    json_put_string(json_key(&json, "job_file"), run->job->root->file);
    setting_write_json(run->job->root, json_key(&json, "job"));
    json_close(&json, '}');
    json_finish(&json);
    const Status status = output_folder_write_file(run->folder, OUTPUT_RECORD, &record);
    return job_run_blame_folder(run, status);
}

Status job_run_blame_folder(const JobRun *run, Status status)
{
    if (status != STATUS_OK && !run->options.out && !error_last()->setting[0])
        setting_locate(setting_member(run->job->root, "output"));
    return status;
}

Status job_run_open_folder(JobRun *run)
{
    if (run->options.feed && !run->traits.live)
        return FAIL(STATUS_INVALID,
                    "the job has no live input to push frames to; make \"-\" one of "
                    "its inputs, or what it predicts, and leave out any sweep");
    if (!run->output_path.length || job_run_follows(run))
        return STATUS_OK;
    return job_run_blame_folder(run,
                                output_folder_open(text_string(&run->output_path), &run->folder));
}

Status job_run_sync_folder(JobRun *run)
{
    if (!run->folder || run->defers_sync)
        return STATUS_OK;
    return output_folder_finish(run->folder, (Poll){send_idle_progress, run});
}

Status job_run_tell_of_kept(JobRun *run, const OutputFolder *folder, Status outcome)
{
    SCOPED_TEXT notice = {0};
    if (folder)
        output_folder_describe_kept(folder, &notice);
    if (!notice.length)
        return outcome;
    const Error error = *error_last();
    const Status status = job_run_notify(run, notice.data);
    if (outcome == STATUS_OK)
        return status;
    *error_last() = error;
    return outcome;
}

static Status tell_of_idle_hardware(JobRun *run)
{
    if (!has_members(run) || job_run_follows(run))
        return STATUS_OK;
    const char *why = run->traits.why_unshared;
    if (!run->shares)
        TRY(NOTIFY(run, "%s, so this job runs on the first device of the first rank",
                   why ? why
                       : "only rounds of stored or generated matrices, and training, are shared"));
    if (run->shares && !run->options.threads && ranks_leave_cores_idle(run->cluster))
        TRY(job_run_notify(run, "mpirun has bound the ranks to some of this host's cores; "
                                "mpirun --bind-to none lets them divide all of them"));
    return STATUS_OK;
}

Status job_run_start(JobRun *run)
{
    if (run->folder)
        TRY(job_run_write_record(run));
    run->started = true;
    const offload_start start = {.live = run->traits.live,
                                 .resumable = run->folder && run->traits.resumable,
                                 .summary = run->settings.prints_summary,
                                 .output = run->folder ? text_string(&run->output_path) : NULL};
    TRY(job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_START, .start = &start}));
    TRY(tell_of_idle_hardware(run));
    return send_notice(run);
}

Status job_run_take_combination(JobRun *run, const Combination *combination)
{
    TRY(sweep_make_job(run->job, combination, &run->swept));
    run->job = &run->swept;
    run->in_sweep = true;
    return STATUS_OK;
}

void job_run_close_workload(JobRun *run)
{
    if (run->state)
        run->workload->close(run->state);
    free(run->state);
    run->state = NULL;
}

void job_run_close(JobRun *run)
{
    job_run_close_workload(run);
    output_folder_close(run->folder);
    for (size_t i = 0; i < run->devices.count; i++)
        device_handle_release(run->devices.items[i]);
    free((void *)run->devices.items);
    chooser_free(run->chooser);
    fingerprint_free(&run->fingerprint);
    names_free(&run->notices);
    text_free(&run->notice);
    text_free(&run->reason);
    text_free(&run->output_path);
    job_free(&run->swept);
}

Status job_run_send_model(JobRun *run, const Modelled *modelled, ModelledWork work,
                          offload_event event)
{
    if (!modelled->units_used)
        return STATUS_OK;
    const double *seconds = modelled->end.seconds;
    offload_model model = {.platform = modelled->design->name,
                           .board = modelled->design->board,
                           .rank = work.rank,
                           .modelled_us = 1e6 * moment_seconds(&modelled->end),
                           .launch_us = 1e6 * seconds[CAUSE_LAUNCH],
                           .pcie_us = 1e6 * seconds[CAUSE_PCIE],
                           .memory_us = 1e6 * seconds[CAUSE_MEMORY],
                           .compute_us = 1e6 * seconds[CAUSE_COMPUTE],
                           .bound = cause_names[moment_bound(&modelled->end)],
                           .units = (int)modelled->units_used,
                           .cycles = (uint64_t)round(modelled->cycles),
                           .simulated = modelled->simulated,
                           .inference = work.inference,
                           .frames = work.frames};
    memcpy(model.shape, work.shape, (size_t)work.rank * sizeof *work.shape);
    event.kind = OFFLOAD_EVENT_MODEL;
    event.model = &model;
    return job_run_send(run, event);
}

Status point_to_each(Pointers *pointers, const void *items, size_t count, size_t item_size)
{
    pointers->count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(LIST_ADD(*pointers, (const char *)items + i * item_size));
    return STATUS_OK;
}
