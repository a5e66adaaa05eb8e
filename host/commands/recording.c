/* The files that record a run: its trace and its report. */
#include "commands/commands.h"

#include "core/float_mode.h"
#include "core/trace.h"
#include "io/number_text.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

/* About a million spans, which a browser still opens in seconds. */
#define TRACE_LIMIT (128 * MIB)

struct Recording {
    JobRun *run;
    offload_listener *listener; /* the caller's */
    void *context;
    bool compares;
    Trace *trace;
    Report *report;
    TraceThread outside; /* where the thread was before */
    bool finished;       /* under the Cancellation's lock */
    Text notice;         /* from finishing */
};

/* The caller's listener may use the library, and that is no part of this job. */
static bool listen(const offload_event *event, void *context)
{
    DEFAULT_FLOAT_MODE;
    Recording *recording = context;
    if (recording->report)
        report_take(recording->report, event);
    const TraceThread place = trace_enter(recording->outside);
    const bool goes_on = !recording->listener || recording->listener(event, recording->context);
    trace_enter(place);
    return goes_on;
}

static const char *without_dots(const char *path)
{
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return path;
}

static bool lies_in(const char *path, const char *folder)
{
    path = without_dots(path);
    folder = without_dots(folder);
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    return length && strncmp(path, folder, length) == 0 && strrchr(path, '/') == path + length;
}

/* A file may be meant for the output folder, which the run has yet to make. */
static Status make_folder_for(const JobRun *run, const char *path)
{
    const Setting *output = run->job ? setting_member(run->job->root, "output") : NULL;
    SplitPath parts = {"", run->options.out ? run->options.out : ""};
    if (output && !run->options.out)
        TRY(setting_path(output, run->job->folder, &parts));
    SCOPED_TEXT folder = {0};
    text_printf(&folder, "%s%s", parts.folder, parts.rest);
    return lies_in(path, text_string(&folder)) ? file_make_folders(folder.data, 0777) : STATUS_OK;
}

static void describe_setting(Report *report, const Setting *setting)
{
    if (setting->type == SETTING_GROUP) {
        for (size_t i = 0; i < setting->children.count; i++)
            describe_setting(report, setting->children.items[i]);
        return;
    }
    SCOPED_TEXT list = {0};
    if (!setting->text)
        setting_append_json(setting, &list);
    const char *value = setting->text ? setting->text : text_string(&list);
    report_add_setting(report, setting->path, value + strspn(value, "\n"));
}

static void describe_count(Report *report, const char *name, uint64_t count, bool given)
{
    report_add_setting(report, name, given ? integer_text(count).text : NULL);
}

/* Those that bear on the figures. */
static void describe_options(Report *report, const offload_options *options)
{
    report_add_setting(report, "--device", options->device);
    report_add_setting(report, "--platform", options->platform);
    report_add_setting(report, "--bitstream", options->bitstream);
    describe_count(report, "--threads", options->threads, options->threads);
    describe_count(report, "--memory", options->memory, options->memory);
    describe_count(report, "--device-memory", options->device_memory, options->device_memory);
    describe_count(report, "--runs", options->runs, options->runs);
    describe_count(report, "--warmup", options->warmup, options->has_warmup);
    if (options->has_tolerance)
        report_add_setting(report, "--tolerance", real_text(options->tolerance).text);
    if (options->resident)
        report_add_setting(report, "--resident", "the inputs stay on the device");
}

static Status open_report(Recording *recording, const char *path)
{
    const JobRun *run = recording->run;
    const Setting *root = run->job->root;
    TRY(make_folder_for(run, path));
    const ReportSubject subject = {root->file ? basename(root->file) : "A formula",
                                   recording->compares, setting_member(root, "sweep") != NULL};
    TRY(report_open(path, subject, &recording->report));
    report_add_setting(recording->report, "job file", root->file);
    describe_setting(recording->report, root);
    describe_options(recording->report, &run->options);
    return STATUS_OK;
}

static Status open_files(Recording *recording)
{
    const JobRun *run = recording->run;
    const char *trace = run->options.trace, *report = run->options.report;
    if (trace && report && strcmp(without_dots(trace), without_dots(report)) == 0)
        return FAIL(STATUS_INVALID, "the trace and the report cannot both be %s", report);
    if (trace) {
        TRY(make_folder_for(run, trace));
        TRY(trace_open(trace, TRACE_LIMIT, &recording->trace));
    }
    return report ? open_report(recording, report) : STATUS_OK;
}

static void offer_for_cancelling(Cancellation *cancellation, Recording *recording)
{
    LOCKED(&cancellation->lock);
    cancellation->recording = recording;
}

Status recording_start(JobRun *run, bool compares, Recording **recording)
{
    if (!run->options.trace && !run->options.report)
        return STATUS_OK;
    if (!run->job)
        return FAIL(STATUS_INVALID,
                    "--trace and --report record a job; name one, or leave them out");
    Recording *made = *recording = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (Recording){run, run->listener, run->context, compares,
                        .outside = trace_enter((TraceThread){0})};
    const Status status = open_files(made);
    made->finished = status != STATUS_OK;
    TRY(status);
    run->listener = listen;
    run->context = made;
    trace_enter((TraceThread){.trace = made->trace});
    offer_for_cancelling(run->cancellation, made);
    return STATUS_OK;
}

static Text *next_notice(Recording *recording)
{
    text_append(&recording->notice, recording->notice.length ? "\n" : "");
    return &recording->notice;
}

/* The record of a run that ended early is no replacement for an earlier one. */
static Status keep_earlier(Recording *recording, const Error *error, const char *path,
                           const FileKind *kind)
{
    if (!error || error->status == STATUS_DISAGREED)
        return STATUS_OK;
    SCOPED_TEXT kept = {0};
    TRY(own_file_keep_earlier(path, kind, &kept));
    if (kept.length)
        text_printf(next_notice(recording), "the earlier %s is kept as %s", path, kept.data);
    return STATUS_OK;
}

static Status finish_trace(Recording *recording, const Error *error)
{
    double covered;
    TRY(keep_earlier(recording, error, recording->run->options.trace, &trace_file));
    TRY(trace_finish(recording->trace, &covered));
    if (covered > 0)
        text_printf(next_notice(recording),
                    "the trace reached its limit of %d MiB, so it covers only the first %.1f s; "
                    "trace a shorter job to see the rest",
                    (int)(TRACE_LIMIT / MIB), covered);
    return STATUS_OK;
}

/* One file is written even if the other cannot be. */
static Status finish_files(Recording *recording, const Error *error, const offload_totals *totals)
{
    if (recording->finished)
        return STATUS_OK;
    recording->finished = true;
    const Status traced = recording->trace ? finish_trace(recording, error) : STATUS_OK;
    if (recording->report) {
        TRY(keep_earlier(recording, error, recording->run->options.report, &report_file));
        TRY(report_finish(recording->report, error, totals));
    }
    return traced;
}

Status recording_finish(Recording *recording, Status outcome)
{
    if (!recording)
        return outcome;
    JobRun *run = recording->run;
    Error error = *error_last();
    error.status = outcome;
    pthread_mutex_lock(&run->cancellation->lock);
    const Status status =
        finish_files(recording, outcome == STATUS_OK ? NULL : &error, &run->totals);
    pthread_mutex_unlock(&run->cancellation->lock);
    if (outcome == STATUS_OK) {
        TRY(status);
        return job_run_notify(run, text_string(&recording->notice));
    }
    if (status != STATUS_OK) /* the run's own error comes first */
        text_append(next_notice(recording), error_last()->message);
    if (recording->notice.length && outcome != STATUS_STOPPED)
        job_run_notify(run, recording->notice.data);
    return fail_with(&error);
}

void recording_abandon(Recording *recording)
{
    if (recording)
        finish_files(recording, &(Error){.status = STATUS_STOPPED}, NULL);
}

void recording_free(Recording *recording)
{
    if (!recording)
        return;
    offer_for_cancelling(recording->run->cancellation, NULL);
    trace_enter(recording->outside);
    trace_free(recording->trace);
    report_free(recording->report);
    text_free(&recording->notice);
    free(recording);
}
