#include "api/job_run.h"

#include "api/event_json.h"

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
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_NOTICE, .notice = notice});
}

static Status send_notice(JobRun *run)
{
    char *notice = run->device->device->notice;
    if (!notice[0])
        return STATUS_OK;
    const Status status = job_run_notify(run, notice);
    notice[0] = '\0';
    return status;
}

Status job_run_progress(JobRun *run, const offload_progress *progress)
{
    if (run->started)
        TRY(send_notice(run));
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_PROGRESS, .progress = progress});
}

static Status between_chunks(void *context, double done)
{
    JobRun *run = context;
    return run->between_chunks ? run->between_chunks(run->workload, done) : STATUS_OK;
}

static Status find_or_open(JobRun *run, const char *id, offload_device **device)
{
    for (size_t i = 0; i < run->devices.count; i++) {
        *device = run->devices.items[i];
        if (strcmp((*device)->info.id, id) == 0)
            return STATUS_OK;
    }
    offload_options options = run->options;
    options.no_emulation |= run->chooses;
    TRY(device_handle_open(id, &options, between_chunks, run, device));
    if (LIST_PUSH(run->devices, *device))
        return STATUS_OK;
    offload_device_close(*device);
    return FAIL_NO_MEMORY();
}

Status job_run_use_device(JobRun *run, const char *id)
{
    offload_device *device;
    TRY(find_or_open(run, id, &device));
    if (run->device && run->device != device)
        executor_rest(run->device->executor);
    run->device = device;
    return STATUS_OK;
}

Status job_run_open_device(JobRun *run)
{
    if (run->only_checks)
        return FAIL(STATUS_STOPPED, "the settings are in order");
    const char *name = run->options.device ? run->options.device : run->settings.device;
    run->chooses = !name || strcmp(name, "auto") == 0;
    const Status status = job_run_use_device(run, name ? name : "auto");
    if (status != STATUS_OK && name && !run->options.device)
        setting_locate(setting_member(run->job->root, "device"));
    return status;
}

void job_run_stay_for_stream(JobRun *run)
{
    if (run->chooses)
        text_append(&run->reason, "a live stream is answered on the cpu");
    run->chooses = false;
}

Status job_run_write_record(JobRun *run)
{
    Text record = {0};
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
    text_free(&record);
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
    if (!run->output_path.length)
        return STATUS_OK;
    return job_run_blame_folder(run,
                                output_folder_open(text_string(&run->output_path), &run->folder));
}

Status job_run_start(JobRun *run, offload_start start)
{
    if (run->folder)
        TRY(job_run_write_record(run));
    run->started = true;
    TRY(job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_START, .start = &start}));
    return send_notice(run);
}

void job_run_close(JobRun *run)
{
    output_folder_close(run->folder);
    for (size_t i = 0; i < run->devices.count; i++)
        offload_device_close(run->devices.items[i]);
    free((void *)run->devices.items);
    text_free(&run->reason);
    text_free(&run->output_path);
}
