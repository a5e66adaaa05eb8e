/* Runs a job once for each combination in its sweep, and compares the runs. */
#include "commands/commands.h"
#include "core/folder.h"
#include "core/trace.h"
#include "events/sweep_row.h"
#include "io/path_pattern.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A sweep with more runs syncs its whole file system at the end, rather than each run's folder. */
enum { MOST_RUNS_SYNCED_SINGLY = 16 };
/* sweep.csv grows with the runs. Past this many, writing it takes only a share of the time. */
enum { MOST_RUNS_TABLED_SINGLY = 100 };
#define TABLE_SHARE 0.02

typedef struct {
    JobRun *run;
    Sweep sweep;
    SweepRow *rows;
    LIST(const offload_row *) table; /* once all are over */
    Journal journal;
    double started_at;
    size_t replayed; /* runs that an earlier sweep finished, which took no time */
    bool table_is_stale;
    double table_due_at;

    /* The run in hand. */
    size_t index;
    uint64_t repetition, repetitions; /* the last is the one that is reported and kept */
    Tally tally;
    bool has_started;
    KeptDevice device;
    Error refusal; /* why the listener ended it, if it did */
} SweepJob;

#define RUN_PREFIX "run-"
#define SCRATCH ".offload-repetition"

static bool sweep_writes(const void *context, const char *name)
{
    if (!string_starts_with(name, RUN_PREFIX))
        return strcmp(name, SWEEP_FILE) == 0;
    const char *digits = name + strlen(RUN_PREFIX);
    return *digits >= '1' && !digits[strspn(digits, "0123456789")] &&
           strtoull(digits, NULL, 10) <= ((const SweepJob *)context)->sweep.runs.count;
}

/* Each run's own journal guards the rest of the job; but to it, the device or the threads may
 * change. */
static Status check_settings(SweepJob *job, uint64_t number, const char *before)
{
    const bool is_there = number <= job->sweep.runs.count;
    const char *now = is_there ? text_string(&job->rows[number - 1].label) : "";
    if (is_there && strcmp(before, now) == 0)
        return STATUS_OK;
    error_set(STATUS_INVALID,
              "cannot resume, because run %" PRIu64 " had (%.400s), and now %s%.400s%s; a sweep "
              "may only gain runs at its end. Change it back, " OR_START_AGAIN,
              number, before, is_there ? "has (" : "is gone", now, is_there ? ")" : "");
    error_locate(NULL, 0, "sweep");
    return STATUS_INVALID;
}

static Status take_record(void *context, Record *record)
{
    SweepJob *job = context;
    const bool has_outcome = strcmp(record->kind, ROW_RECORD) == 0;
    const int64_t number = record_number(record);
    const char *settings = record_text(record);
    if (record->malformed || number < 1 ||
        (!has_outcome && strcmp(record->kind, BEGUN_RECORD) != 0))
        return STATUS_OK;
    TRY(check_settings(job, (uint64_t)number, settings));
    return has_outcome ? row_take_record(&job->rows[number - 1], record) : STATUS_OK;
}

/* Notes the file and the folders on its way. */
static Status note_path(const char *folder, const char *name, FileSet *inputs)
{
    SCOPED_TEXT path = {0};
    text_printf(&path, "%s%s", folder, name);
    TRY(text_status(&path));
    for (char *end = path.data + path.length; end; end = strrchr(path.data, '/')) {
        *end = '\0';
        struct stat facts;
        if (stat(path.data, &facts) == 0)
            TRY(file_set_add(inputs, &facts));
    }
    return STATUS_OK;
}

/* Any text in the job may name an input, which must not move aside with an earlier run's folder. */
static Status note_inputs(const Job *job, const Setting *setting, FileSet *inputs)
{
    for (size_t i = 0; i < setting->children.count; i++)
        TRY(note_inputs(job, setting->children.items[i], inputs));
    Setting plain = *setting;
    if (setting->type == SETTING_TEXT && after_stack_prefix(setting->text))
        plain.text = (char *)after_stack_prefix(setting->text);
    SplitPath split;
    if (setting->type != SETTING_TEXT || setting_path(&plain, job->folder, &split) != STATUS_OK)
        return STATUS_OK;
    TRY(note_path(split.folder, split.rest, inputs));
    /* A * may also choose among folders, such as those of an earlier sweep. */
    SCOPED(names_free) Names names = {0};
    SCOPED_TEXT pattern = {0};
    const char *star = strchr(split.rest, '*');
    if (!star || !strchr(star, '/'))
        return STATUS_OK;
    text_append_bytes(&pattern, split.rest, (size_t)(strchrnul(star, ':') - split.rest));
    TRY(text_status(&pattern));
    if (find_files(split.folder, pattern.data, &names) != STATUS_OK && error_last()->no_memory)
        return STATUS_FAILED;
    for (size_t i = 0; i < names.count; i++)
        TRY(note_path(split.folder, names.items[i], inputs));
    return STATUS_OK;
}

/* A table with no checksum is offload's if the journal's rows make it again. */
static Status recognise_table(const SweepJob *job)
{
    OutputFolder *folder = job->run->folder;
    if (!output_folder_lacks_checksum(folder, SWEEP_FILE))
        return STATUS_OK;
    const FolderPath path = output_folder_file(folder, SWEEP_FILE);
    SCOPED_TEXT made = {0};
    SCOPED_TEXT found = {0};
    TRY(rows_append_csv(job->rows, job->sweep.runs.count, &made));
    const bool same = file_read_all(path.text, made.length, &found) == STATUS_OK &&
                      strcmp(text_string(&found), made.data) == 0;
    return same ? output_folder_vouch_for(folder, SWEEP_FILE) : STATUS_OK;
}

/* When resuming, the rows that succeeded get their outcomes back. */
static Status ready_folder(SweepJob *job)
{
    JobRun *run = job->run;
    SCOPED(file_set_free) FileSet inputs = {0};
    TRY(note_inputs(run->job, run->job->root, &inputs));
    const JournalIntent intent = {"sweep", &run->fingerprint, take_record, sweep_writes, job,
                                  &inputs};
    TRY(job_run_blame_folder(
        run, journal_begin_in_folder(run->folder, run->options.resume, &intent, &job->journal)));
    TRY(recognise_table(job));
    /* Every name is on the disk before its folder, so that no power cut leaves one unlisted. */
    TRY(output_folder_claim(run->folder, SWEEP_FILE));
    for (size_t number = 1; number <= job->sweep.runs.count; number++) {
        char name[32];
        snprintf(name, sizeof name, RUN_PREFIX "%zu", number);
        TRY(output_folder_claim(run->folder, name));
    }
    TRY(job_run_sync_folder(run));
    return job_run_write_record(run);
}

/* Journals that the run in hand has begun, or its outcome. */
static Status journal_run(SweepJob *job, bool has_outcome)
{
    const SweepRow *row = &job->rows[job->index];
    journal_begin(&job->journal, has_outcome ? ROW_RECORD : BEGUN_RECORD);
    journal_put_number(&job->journal, (int64_t)job->index + 1);
    journal_put_text(&job->journal, text_string(&row->label));
    if (has_outcome)
        row_put_record(row, &job->journal);
    journal_end(&job->journal);
    return journal_write(&job->journal);
}

/* A link or a file of that name is not ours. */
static void remove_scratch(const Text *path)
{
    struct stat facts;
    if (path->length && lstat(path->data, &facts) == 0 && S_ISDIR(facts.st_mode))
        folder_remove(path->data);
}

static Status write_table(SweepJob *job)
{
    const double start = clock_seconds();
    job->table_is_stale = false;
    SCOPED_TEXT csv = {0};
    TRY(rows_append_csv(job->rows, job->sweep.runs.count, &csv));
    TRY(output_folder_write_file(job->run->folder, SWEEP_FILE, &csv));
    job->table_due_at = start + (clock_seconds() - start) / TABLE_SHARE;
    return STATUS_OK;
}

static Status write_table_if_due(SweepJob *job)
{
    const bool due =
        job->sweep.runs.count <= MOST_RUNS_TABLED_SINGLY || clock_seconds() >= job->table_due_at;
    return job->table_is_stale && due ? write_table(job) : STATUS_OK;
}

static bool defers_syncs(const SweepJob *job)
{
    return job->sweep.runs.count > MOST_RUNS_SYNCED_SINGLY;
}

static Status send_progress(const SweepJob *job, const offload_progress *inner)
{
    const size_t count = job->sweep.runs.count;
    const double part =
        ((double)job->repetition + (inner ? inner->share_done : 0)) / (double)job->repetitions;
    const double done = (double)job->index + part, timed = done - (double)job->replayed;
    const double spent = clock_seconds() - job->started_at;
    const offload_progress progress = {.round = (int64_t)job->index + 1,
                                       .last_round = (int64_t)count,
                                       .share_done = done / (double)count,
                                       .seconds_left =
                                           timed > 0 ? spent / timed * ((double)count - done) : -1,
                                       .unit = "run"};
    return job_run_progress(job->run, &progress);
}

static Status take_event(SweepJob *job, const offload_event *event)
{
    SweepRow *row = &job->rows[job->index];
    if (event->device)
        job->device = KEEP_DEVICE(event->product ? event->product->device : event->device);
    switch (event->kind) {
    case OFFLOAD_EVENT_PROGRESS:
        TRY(write_table_if_due(job));
        return send_progress(job, event->progress);
    case OFFLOAD_EVENT_NOTICE:
        return row->is_over ? STATUS_OK : job_run_notify(job->run, event->notice);
    default: break;
    }
    if (event->start && event->start->live)
        return FAIL(STATUS_INVALID, "a live stream can be read only once, so it cannot be swept; "
                                    "save its records to files");
    job->has_started = true;
    TRY(tally_event(&job->tally, event));
    if (job->repetition + 1 < job->repetitions)
        return STATUS_OK;
    offload_event passed = *event;
    passed.row = row_publish(row, job->index);
    passed.sweep = &(offload_sweep){.row_count = job->sweep.runs.count};
    return job_run_send(job->run, passed);
}

static bool listen(const offload_event *event, void *context)
{
    SweepJob *job = context;
    const bool goes_on = take_event(job, event) == STATUS_OK;
    if (!goes_on)
        job->refusal = *error_last();
    return goes_on;
}

/* `folder` is empty if there is none. */
static Status run_once(SweepJob *job, const Text *folder, bool resume)
{
    JobRun run = {.job = job->run->job,
                  .options = job->run->options,
                  .listener = listen,
                  .context = job,
                  .cancellation = job->run->cancellation,
                  .cluster = job->run->cluster,
                  .runs_to_come =
                      (job->sweep.runs.count - job->index) * job->repetitions - job->repetition - 1,
                  .defers_sync = defers_syncs(job) || job->repetition + 1 < job->repetitions,
                  .sweep = {job->index + 1, sweep_pinned_by(&job->run->options)}};
    run.options.out = folder->length ? folder->data : NULL;
    run.options.resume = resume;
    job->refusal.status = STATUS_OK;
    tally_begin_repetition(&job->tally);
    Status status = job_run_take_combination(&run, &job->sweep.runs.items[job->index]);
    if (status == STATUS_OK)
        status = run_job(&run);
    status = job_run_tell_of_kept(job->run, run.folder, status);
    job_run_close(&run);
    if (status == STATUS_STOPPED && job->refusal.status != STATUS_OK)
        return fail_with(&job->refusal);
    TRY(status);
    return tally_end_repetition(&job->tally, job->repetition + 1 < job->repetitions &&
                                                 job->repetition < job->run->options.warmup);
}

/* A run that an earlier sweep finished is resumed like any other, which checks that its job and
 * inputs are the same, and computes only what they have gained. */
static Status repeat(SweepJob *job, const Text *folder)
{
    const bool once = job->rows[job->index].is_over || job->rows[job->index].repeats_itself;
    job->repetitions = once ? 1 : job->run->options.warmup + max_u64(job->run->options.runs, 1);
    /* The repetitions before the last are only timed, and their files are not kept. */
    SCOPED_TEXT scratch = {0};
    if (job->run->folder)
        text_printf(&scratch, "%s" SCRATCH, output_folder_path(job->run->folder));
    TRY(text_status(&scratch));
    remove_scratch(&scratch);
    for (job->repetition = 0; job->repetition + 1 < job->repetitions; job->repetition++) {
        const Status status = run_once(job, &scratch, false);
        remove_scratch(&scratch);
        TRY(status);
    }
    return run_once(job, folder, job->run->options.resume);
}

static Status finish_row(SweepJob *job, Status outcome)
{
    SweepRow *row = &job->rows[job->index];
    const JobRun *run = job->run;
    if (outcome == STATUS_STOPPED)
        return outcome;
    if (row->is_over && outcome == STATUS_INVALID && !job->has_started) {
        error_add_context("run %zu", job->index + 1); /* it cannot be resumed: keep what it has */
        return outcome;
    }
    if (row->is_over && outcome == STATUS_OK && !job->tally.now.computed) {
        row->resumed = true;
        job->replayed++;
        return STATUS_OK;
    }
    row_forget_outcome(row);
    row->is_over = true;
    row->status = outcome;
    row->device = job->device;
    const Error *error = error_last();
    if (outcome != STATUS_OK)
        text_printf(&row->reason, "%s%s%s", error->setting, error->setting[0] ? ": " : "",
                    error->message);
    TRY(outcome == STATUS_OK ? tally_fill_row(&job->tally, row) : text_status(&row->reason));
    if (run->folder && outcome == STATUS_OK)
        TRY(journal_run(job, true));
    job->table_is_stale = run->folder != NULL;
    return write_table_if_due(job);
}

static Status run_combination(SweepJob *job)
{
    TRACE_FOR("combination", "combination", job->index + 1);
    JobRun *run = job->run;
    SweepRow *row = &job->rows[job->index];
    SCOPED_TEXT folder = {0};
    job->tally = (Tally){0};
    job->has_started = false;
    job->device = (KeptDevice){0};
    if (run->folder) {
        text_printf(&folder, "%s" RUN_PREFIX "%zu", output_folder_path(run->folder),
                    job->index + 1);
        TRY(text_status(&folder));
        TRY(journal_run(job, false));
    }
    const Status status = finish_row(job, repeat(job, &folder));
    tally_free(&job->tally);
    TRY(status);
    const offload_sweep size = {.row_count = job->sweep.runs.count};
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_ROW,
                                             .row = row_publish(row, job->index),
                                             .sweep = &size});
}

/* Reads every setting, but opens no device and no data. It also finds the output folder. */
static Status check_combination(SweepJob *job, size_t index)
{
    SCOPED(job_run_close) JobRun check = {.job = job->run->job, .options = job->run->options};
    TRY(job_run_take_combination(&check, &job->sweep.runs.items[index]));
    TRY(read_job(&check));
    if (index == 0)
        text_append(&job->run->output_path, text_string(&check.output_path));
    TRY(text_status(&job->run->output_path));
    job->rows[index].repeats_itself = check.workload->repeats_itself;
    return row_set_settings(&job->rows[index], &job->sweep.runs.items[index]);
}

static Status read_and_check(SweepJob *job)
{
    TRY(read_sweep(job->run->job, sweep_pinned_by(&job->run->options), &job->sweep));
    if (!(job->rows = calloc(job->sweep.runs.count, sizeof *job->rows)))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < job->sweep.runs.count; i++) {
        TRY(check_combination(job, i));
        TRY(job_run_progress(job->run, NULL));
    }
    return STATUS_OK;
}

static Status send_table(SweepJob *job)
{
    offload_sweep table = {.row_count = job->sweep.runs.count};
    double best = 0;
    size_t failures = 0;
    for (size_t i = 0; i < table.row_count; i++) {
        TRY(LIST_ADD(job->table, row_publish(&job->rows[i], i)));
        failures += job->rows[i].status != STATUS_OK;
        if (job->rows[i].speed > best) {
            best = job->rows[i].speed;
            table.fastest = (int64_t)i + 1;
        }
    }
    table.rows = job->table.items;
    TRY(job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_SWEEP, .sweep = &table}));
    if (failures)
        return FAIL(STATUS_FAILED, "%zu of the sweep's %zu runs failed; their rows say why",
                    failures, table.row_count);
    return STATUS_OK;
}

/* The table has every finished run, however the sweep ends. */
static Status run_combinations(SweepJob *job)
{
    job->started_at = clock_seconds();
    Status status = STATUS_OK;
    for (; status == STATUS_OK && job->index < job->sweep.runs.count; job->index++)
        status = run_combination(job);
    if (status != STATUS_OK && job->table_is_stale) {
        const Error error = *error_last();
        write_table(job);
        *error_last() = error;
    }
    return status;
}

static Status check_and_run(SweepJob *job)
{
    JobRun *run = job->run;
    TRY(read_and_check(job));
    TRY(job_run_open_folder(run));
    if (run->folder)
        TRY(ready_folder(job));
    for (size_t i = 0; i < job->sweep.pinned.count; i++)
        TRY(NOTIFY(run, "%s is not swept, since the command line sets it",
                   job->sweep.pinned.items[i]));
    TRY(run_combinations(job));
    if (run->folder)
        TRY(write_table(job));
    if (run->folder && defers_syncs(job))
        TRY(output_folder_sync_everything(run->folder));
    TRY(job_run_sync_folder(run));
    return send_table(job);
}

Status run_sweep(JobRun *run)
{
    SweepJob job = {.run = run, .journal.fd = -1};
    const Status status = check_and_run(&job);
    for (size_t i = 0; job.rows && i < job.sweep.runs.count; i++)
        row_free(&job.rows[i]);
    free(job.rows);
    free((void *)job.table.items);
    journal_close(&job.journal);
    sweep_free(&job.sweep);
    return status;
}
