#include "session/job_run.h"

#include "core/float_mode.h"
#include "events/events.h"
#include "session/resources.h"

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

/* Members with like devices have the same things to say. */
Status job_run_notify(JobRun *run, const char *notice)
{
    bool is_new = true;
    if (run->shares)
        TRY(notices_add(&run->notices, notice, &is_new));
    if (!is_new)
        return STATUS_OK;
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_NOTICE, .notice = notice});
}

Status notices_send_once(Notices *notices, JobRun *run, const char *notice)
{
    bool is_new;
    TRY(notices_add(notices, notice, &is_new));
    return is_new ? job_run_notify(run, notice) : STATUS_OK;
}

Status job_run_tell_of_input(JobRun *run, const Text *notice)
{
    if (!notice->length)
        return STATUS_OK;
    /* A run that shares its work sends every notice once. */
    return run->shares ? job_run_notify(run, notice->data)
                       : notices_send_once(&run->notices, run, notice->data);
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
    Message letter = {0};
    Status status =
        team_receive(run->team, TEAM_ANYONE, CHANNEL_JOB, (Poll){send_idle_progress, run}, &letter);
    if (status == STATUS_OK && letter.bytes.length)
        status = job_run_notify(run, letter.bytes.data);
    else if (status == STATUS_OK)
        run->followers_at_work--;
    text_free(&letter.bytes);
    return status;
}

static Status pass_on_notices(JobRun *run)
{
    while (run->team && team_has_message(run->team, TEAM_ANYONE, CHANNEL_JOB))
        TRY(job_run_hear_follower(run));
    return STATUS_OK;
}

Status job_run_progress(JobRun *run, const offload_progress *progress)
{
    if (run->started || (job_run_follows(run) && run->device))
        TRY(send_notice(run));
    if (run->started && run->company)
        TRY(pass_on_notices(run));
    if (run->cluster && !run->team)
        TRY(cluster_check_resting(run->cluster));
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_PROGRESS, .progress = progress});
}

static Status between_chunks(void *context, double done)
{
    JobRun *run = context;
    return run->between_chunks ? run->between_chunks(run->workload, done) : STATUS_OK;
}

static Status find_or_open(JobRun *run, const char *id, offload_options options,
                           offload_device **device)
{
    for (size_t i = 0; i < run->devices.count; i++) {
        *device = run->devices.items[i];
        if (strcmp((*device)->info.id, id) == 0)
            return STATUS_OK;
    }
    options.no_emulation |= run->chooses;
    TRY(device_handle_open(id, &options, between_chunks, run, device));
    if (LIST_PUSH(run->devices, *device))
        return STATUS_OK;
    offload_device_close(*device);
    return FAIL_NO_MEMORY();
}

static Status use_device(JobRun *run, const char *id, const offload_options *options)
{
    offload_device *device;
    TRY(find_or_open(run, id, *options, &device));
    if (run->device && run->device != device)
        executor_rest(run->device->executor);
    run->device = device;
    return STATUS_OK;
}

Status job_run_use_device(JobRun *run, const char *id)
{
    return use_device(run, id, &run->options);
}

const char *job_run_devices_named(const JobRun *run)
{
    const char *name = run->options.device ? run->options.device : run->settings.device;
    return name ? name : "auto";
}

static bool has_company(const JobRun *run)
{
    return run->cluster && (run->cluster->ranks || strchr(job_run_devices_named(run), ','));
}

static Status take_seat(JobRun *run, bool shareable)
{
    const char *names = job_run_devices_named(run);
    const bool is_auto = strcmp(names, "auto") == 0;
    run->shares = has_company(run) && shareable;
    run->chooses = is_auto && !run->shares;
    if (is_auto && run->shares)
        text_append(&run->reason, "auto is the cpu when ranks share a job");
    Seat seat;
    TRY(run->shares ? seat_find(run->cluster, names, &run->options, run->own_index, &seat)
                    : seat_alone(names, &run->options, &seat));
    return use_device(run, seat.device, &seat.options);
}

Status job_run_open_device(JobRun *run, bool shareable)
{
    if (run->only_checks)
        return FAIL(STATUS_STOPPED, "the settings are in order");
    const Status status = take_seat(run, shareable);
    if (status != STATUS_OK && run->settings.device && !run->options.device)
        setting_locate(setting_member(run->job->root, "device"));
    return status == STATUS_OK && job_run_follows(run) ? send_notice(run) : status;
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

const FrameFeed *job_run_take_feed(JobRun *run, bool live)
{
    run->takes_feed = live;
    return run->options.feed;
}

Status job_run_open_folder(JobRun *run)
{
    if (run->options.feed && !run->takes_feed)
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
    Text notice = {0};
    if (folder)
        output_folder_describe_kept(folder, &notice);
    if (!notice.length)
        return outcome;
    const Error error = *error_last();
    const Status status = job_run_notify(run, notice.data);
    text_free(&notice);
    if (outcome == STATUS_OK)
        return status;
    *error_last() = error;
    return outcome;
}

static Status tell_of_idle_hardware(JobRun *run)
{
    if (!has_company(run) || job_run_follows(run))
        return STATUS_OK;
    if (!run->shares)
        TRY(job_run_notify(run, "only rounds of stored or generated matrices, and training, are "
                                "shared, so this job runs on the first device of the first rank"));
    if (run->shares && !run->options.threads && seats_leave_cores_idle(run->cluster))
        TRY(job_run_notify(run, "mpirun has bound the ranks to some of this host's cores; "
                                "mpirun --bind-to none lets them divide all of them"));
    return STATUS_OK;
}

Status job_run_start(JobRun *run, offload_start start)
{
    if (run->folder)
        TRY(job_run_write_record(run));
    run->started = true;
    start.summary = run->settings.prints_summary;
    start.output = run->folder ? text_string(&run->output_path) : NULL;
    TRY(job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_START, .start = &start}));
    TRY(tell_of_idle_hardware(run));
    return send_notice(run);
}

void job_run_close(JobRun *run)
{
    output_folder_close(run->folder);
    for (size_t i = 0; i < run->devices.count; i++)
        offload_device_close(run->devices.items[i]);
    free((void *)run->devices.items);
    notices_free(&run->notices);
    text_free(&run->reason);
    text_free(&run->output_path);
}
