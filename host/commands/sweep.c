/* Runs a job once for each combination in its sweep, and compares the runs. */
#include "commands/commands.h"
#include "commands/sweep_folder.h"
#include "core/trace.h"
#include "events/sweep_row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A sweep with more runs syncs its whole file system at the end, rather than each run's folder. */
enum { MOST_RUNS_SYNCED_SINGLY = 16 };
/* sweep.csv grows with the runs. Past this many, writing it takes only a share of the time. */
enum { MOST_RUNS_TABLED_SINGLY = 100 };
#define TABLE_SHARE 0.02

typedef struct {
    JobRun *run;
    offload_options given; /* the caller's, with nothing filled in from the job */
    Sweep sweep;
    SweepRow *rows;
    Journal journal;
    LIST(bool) repeat_themselves; /* for each run, as in its Workload */
    double started_at;
    size_t replayed; /* runs that an earlier sweep finished, which took no time */
    bool table_is_stale;
    double table_due_at;

    /* The run in member. */
    size_t index;
    uint64_t repetition, repetitions; /* the last is the one that is reported and kept */
    Tally tally;
    bool has_started, has_device;
    KeptDevice device;
    Status refusal; /* why the listener ended it, with `error` */
    Error error;
} SweepJob;

static Status write_table(SweepJob *job)
{
    const double start = clock_seconds();
    job->table_is_stale = false;
    TRY(sweep_folder_write_table(job->run, job->rows, job->sweep.runs.count));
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
    if (event->device) {
        job->device = KEEP_DEVICE(event->product ? event->product->device : event->device);
        job->has_device = true;
    }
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
    const offload_row published = row_publish(row, job->index);
    offload_event passed = *event;
    passed.row = &published;
    passed.sweep = &(offload_sweep){.row_count = job->sweep.runs.count};
    return job_run_send(job->run, passed);
}

static bool listen(const offload_event *event, void *context)
{
    SweepJob *job = context;
    job->refusal = take_event(job, event);
    if (job->refusal != STATUS_OK)
        job->error = *error_last();
    return job->refusal == STATUS_OK;
}

/* `folder` is empty if there is none. */
static Status run_once(SweepJob *job, const Text *folder, bool resume)
{
    JobRun run = {.job = job->run->job,
                  .options = job->given,
                  .listener = listen,
                  .context = job,
                  .cancellation = job->run->cancellation,
                  .cluster = job->run->cluster,
                  .runs_to_come =
                      (job->sweep.runs.count - job->index) * job->repetitions - job->repetition - 1,
                  .defers_sync = defers_syncs(job) || job->repetition + 1 < job->repetitions,
                  .sweep = {job->index + 1, sweep_pinned_by(&job->given)}};
    run.options.out = folder->length ? folder->data : NULL;
    run.options.resume = resume;
    job->refusal = STATUS_OK;
    tally_begin_repetition(&job->tally);
    Status status = job_run_take_combination(&run, &job->sweep.runs.items[job->index]);
    if (status == STATUS_OK)
        status = run_job(&run);
    status = job_run_tell_of_kept(job->run, run.folder, status);
    job_run_close(&run);
    if (status == STATUS_STOPPED && job->refusal != STATUS_OK) {
        *error_last() = job->error;
        return job->refusal;
    }
    TRY(status);
    return tally_end_repetition(&job->tally, job->repetition + 1 < job->repetitions &&
                                                 job->repetition < job->given.warmup);
}

/* The repetitions before the last are only timed, and their files are not kept. */
static Status run_earlier_repetitions(SweepJob *job)
{
    const JobRun *run = job->run;
    SCOPED_TEXT scratch = {0};
    Status status = run->folder ? sweep_folder_scratch(run, &scratch) : STATUS_OK;
    for (job->repetition = 0; status == STATUS_OK; job->repetition++) {
        if (run->folder)
            sweep_folder_remove_scratch(run);
        if (job->repetition + 1 == job->repetitions)
            break;
        status = run_once(job, &scratch, false);
    }
    if (run->folder && status != STATUS_OK)
        sweep_folder_remove_scratch(run);
    return status;
}

/* A run that an earlier sweep finished is resumed like any other, which checks that its job and
 * inputs are the same, and computes only what they have gained. */
static Status repeat(SweepJob *job, const Text *folder)
{
    const bool once = job->rows[job->index].is_over || job->repeat_themselves.items[job->index];
    job->repetitions = once ? 1 : job->given.warmup + max_u64(job->given.runs, 1);
    TRY(run_earlier_repetitions(job));
    return run_once(job, folder, job->given.resume);
}

static Status set_reason(SweepRow *row)
{
    const Error *error = error_last();
    Text reason = {0};
    text_printf(&reason, "%s%s%s", error->setting, error->setting[0] ? ": " : "", error->message);
    row->reason = reason.data;
    return text_status(&reason);
}

static Status settle_row(SweepJob *job, Status outcome)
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
    row->has_device = job->has_device;
    row->device = job->device;
    TRY(outcome == STATUS_OK ? tally_fill_row(&job->tally, row) : set_reason(row));
    if (run->folder && outcome == STATUS_OK)
        TRY(sweep_folder_end_run(&job->journal, row, job->index + 1));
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
    job->has_started = job->has_device = false;
    Status status = run->folder
                        ? sweep_folder_begin_run(run, &job->journal, row, job->index + 1, &folder)
                        : STATUS_OK;
    if (status == STATUS_OK)
        status = settle_row(job, repeat(job, &folder));
    tally_free(&job->tally);
    TRY(status);
    const offload_row published = row_publish(row, job->index);
    const offload_sweep size = {.row_count = job->sweep.runs.count};
    return job_run_send(
        run, (offload_event){.kind = OFFLOAD_EVENT_ROW, .row = &published, .sweep = &size});
}

/* Reads every setting, but opens no device and no data. It also finds the output folder. */
static Status check_combination(SweepJob *job, size_t index)
{
    JobRun check = {.job = job->run->job, .options = job->given};
    Status status = job_run_take_combination(&check, &job->sweep.runs.items[index]);
    if (status == STATUS_OK)
        status = read_job(&check);
    if (index == 0)
        text_append(&job->run->output_path, text_string(&check.output_path));
    job_run_close(&check);
    TRY(status);
    TRY(text_status(&job->run->output_path));
    if (!LIST_PUSH(job->repeat_themselves, check.workload->repeats_itself))
        return FAIL_NO_MEMORY();
    return row_set_settings(&job->rows[index], &job->sweep.runs.items[index]);
}

static Status read_and_check(SweepJob *job)
{
    TRY(read_sweep(job->run->job, sweep_pinned_by(&job->given), &job->sweep));
    if (!(job->rows = calloc(job->sweep.runs.count, sizeof *job->rows)))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < job->sweep.runs.count; i++) {
        TRY(check_combination(job, i));
        TRY(job_run_progress(job->run, NULL));
    }
    return STATUS_OK;
}

static Status send_table(SweepJob *job, offload_row *rows, const offload_row **places)
{
    offload_sweep table = {.row_count = job->sweep.runs.count, .rows = places};
    double best = 0;
    size_t failures = 0;
    for (size_t i = 0; i < table.row_count; i++) {
        rows[i] = row_publish(&job->rows[i], i);
        places[i] = &rows[i];
        failures += job->rows[i].status != STATUS_OK;
        if (job->rows[i].speed > best) {
            best = job->rows[i].speed;
            table.fastest = rows[i].run;
        }
    }
    TRY(job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_SWEEP, .sweep = &table}));
    if (failures)
        return FAIL(STATUS_FAILED, "%zu of the sweep's %zu runs failed; their rows say why",
                    failures, table.row_count);
    return STATUS_OK;
}

static Status compare_runs(SweepJob *job)
{
    const size_t count = job->sweep.runs.count;
    offload_row *rows = calloc(count, sizeof *rows);
    const offload_row **places = (const offload_row **)calloc(count, sizeof(offload_row *));
    const Status status = rows && places ? send_table(job, rows, places) : FAIL_NO_MEMORY();
    free(rows);
    free((void *)places);
    return status;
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

static Status finish_folder(SweepJob *job)
{
    TRY(write_table(job));
    if (defers_syncs(job))
        TRY(output_folder_sync_everything(job->run->folder));
    return job_run_sync_folder(job->run);
}

static Status check_and_run(SweepJob *job)
{
    JobRun *run = job->run;
    TRY(read_and_check(job));
    TRY(job_run_open_folder(run));
    if (run->folder) {
        TRY(sweep_folder_begin(run, job->rows, job->sweep.runs.count, &job->journal));
        TRY(job_run_write_record(run));
    }
    for (size_t i = 0; i < job->sweep.pinned.count; i++)
        TRY(NOTIFY(run, "%s is not swept, since the command line sets it",
                   job->sweep.pinned.items[i]));
    TRY(run_combinations(job));
    if (run->folder)
        TRY(finish_folder(job));
    return compare_runs(job);
}

Status run_sweep(JobRun *run)
{
    SweepJob job = {.run = run, .given = run->options, .journal.fd = -1};
    const Status status = check_and_run(&job);
    for (size_t i = 0; job.rows && i < job.sweep.runs.count; i++)
        row_free(&job.rows[i]);
    free(job.rows);
    free(job.repeat_themselves.items);
    journal_close(&job.journal);
    sweep_free(&job.sweep);
    return status;
}
