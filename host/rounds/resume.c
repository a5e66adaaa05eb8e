/* Starts a run in its output folder: from nothing, or from where earlier runs stopped. */
#include "rounds/job.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    RoundsJob *job;
    RunRecord run;
    MatrixInputs *now; /* only its stamps */
    uint64_t withdrawn;
} Resumption;

static uint64_t last_round(const RoundsSettings *settings)
{
    return settings->first_round + settings->count - 1;
}

static bool is_in_job(const Inputs *inputs, MatrixId id)
{
    const RoundsSettings *settings = inputs->settings;
    return id.round >= settings->first_round && id.round <= last_round(settings) &&
           id.matrix >= settings->first_matrix &&
           id.matrix - settings->first_matrix < inputs_matrices_in_round(inputs, id.round);
}

static MatrixId last_of_job(const Inputs *inputs)
{
    const RoundsSettings *settings = inputs->settings;
    const uint64_t unlike_rounds = inputs->vary_by_round ? settings->count : 1;
    uint64_t most = 1;
    for (uint64_t i = 0; i < unlike_rounds; i++)
        most = max_u64(most, inputs_matrices_in_round(inputs, settings->first_round + i));
    return (MatrixId){last_round(settings), settings->first_matrix + most - 1};
}

static bool is_saved_by_job(const Rounds *rounds, const char *name, MatrixId *id)
{
    size_t length;
    if (!parse_saved_name(name, &length, id) || !is_in_job(&rounds->inputs, *id))
        return false;
    for (size_t i = 0; i < rounds->saved_values.count; i++) {
        const char *value = rounds->saved_values.items[i];
        if (strlen(value) == length && strncmp(value, name, length) == 0)
            return true;
    }
    return false;
}

static bool job_writes(const void *job, const char *name)
{
    MatrixId id;
    return strcmp(name, TABLE_FILE) == 0 ||
           is_saved_by_job(&((const RoundsJob *)job)->rounds, name, &id);
}

static bool history_could_write(const void *job, const char *name)
{
    const ResultLog *result_log = &((const RoundsJob *)job)->result_log;
    MatrixId id;
    if (!is_saved_by_job(result_log->rounds, name, &id))
        return true;
    for (size_t i = 0; i < result_log->history.runs.count; i++) {
        const MatrixId last = result_log->history.runs.items[i].last;
        if (id.round <= last.round && id.matrix <= last.matrix)
            return true;
    }
    return false;
}

static bool ran_since_boot(const Resumption *resumption, int64_t number)
{
    const RunRecord *run = history_run(&resumption->job->result_log.history, number);
    return run && run->boot.text[0] && strcmp(run->boot.text, resumption->run.boot.text) == 0;
}

static Status check_still_in_job(const Inputs *inputs, MatrixId id)
{
    if (is_in_job(inputs, id))
        return STATUS_OK;
    const bool by_round = id.round > last_round(inputs->settings);
    const char *setting = by_round ? "rounds.count" : "rounds.matrices";
    error_set(STATUS_INVALID,
              "cannot resume, because %s has shrunk%s: round %" PRIu64 ", matrix %" PRIu64
              " is finished, and is no longer in the job; change it back, " OR_START_AGAIN,
              setting, by_round ? "" : " (or a * matches fewer files)", id.round, id.matrix);
    error_locate(NULL, 0, setting);
    return STATUS_INVALID;
}

static Status compare_stamps(const FileStamp *before, const FileStamp *now, MatrixId id)
{
    if (strcmp(before->name, now->name) != 0)
        return FAIL(
            STATUS_INVALID,
            "cannot resume, because the input %s of round %" PRIu64 ", matrix %" PRIu64
            " was the file %s, and is now %s; put the files back as they were, " OR_START_AGAIN,
            now->input, id.round, id.matrix, before->name, now->name);
    if (before->size != now->size || before->modified_ns != now->modified_ns)
        return refuse_changed_file(now->name, before->size, now->size);
    return STATUS_OK;
}

/* The job's fingerprint is the same, so its inputs are; only their order may differ. */
static Status check_input_files(const Inputs *inputs, const MatrixRecord *record, MatrixInputs *now)
{
    if (!record->stamps.count)
        return STATUS_OK;
    TRY(matrix_inputs_open(now, inputs, record->id, FILE_STAMPED));
    for (size_t i = 0; i < record->stamps.count; i++) {
        for (size_t j = 0; j < now->stamps.count; j++) {
            const FileStamp *before = &record->stamps.items[i], *stamp = &now->stamps.items[j];
            if (strcmp(before->input, stamp->input) == 0)
                TRY(status_at(compare_stamps(before, stamp, record->id), stamp->place));
        }
    }
    return STATUS_OK;
}

static bool saved_files_are_present(const MatrixRecord *record, const OutputFolder *folder,
                                    uint64_t *saved_bytes)
{
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        if (!recorded->file_size)
            continue;
        SCOPED_TEXT path = {0};
        text_append(&path, output_folder_path(folder));
        append_saved_name(&path, recorded->value.name, record->id);
        struct stat facts;
        if (stat(text_string(&path), &facts) != 0 || (uint64_t)facts.st_size != recorded->file_size)
            return false;
        *saved_bytes += room_on_disk(&recorded->value);
    }
    return true;
}

/* Refuses to resume, withdraws the matrix so that it is computed again, or counts it as done. */
static Status judge(Resumption *resumption, Finished *finished)
{
    ResultLog *result_log = &resumption->job->result_log;
    const Inputs *inputs = &resumption->job->rounds.inputs;
    const MatrixRecord *record = &result_log->replay.record;
    TRY(poll_caller(result_log->poll));
    TRY(check_still_in_job(inputs, finished->id));
    TRY(replay_load(&result_log->replay, finished));
    TRY(check_input_files(inputs, record, resumption->now));

    MatrixCost cost = {.input_bytes = record->input_bytes};
    const bool synced = finished->offset < result_log->history.synced_to;
    const bool cached =
        finished->offset > result_log->history.lost_to && ran_since_boot(resumption, record->run);
    finished->withdrawn = !saved_files_are_present(record, result_log->folder, &cost.saved_bytes) ||
                          (cost.saved_bytes && !synced && !cached);
    if (finished->withdrawn) {
        history_put_withdrawal(&result_log->journal, finished->id);
        resumption->withdrawn++;
        return STATUS_OK;
    }
    forecast_skip(&resumption->job->forecast, cost);
    if (!synced)
        result_log_note_files(result_log, record);
    return STATUS_OK;
}

/* Leaves the history empty if there is nothing to resume. */
static Status read_history(Resumption *resumption, const char *path)
{
    ResultLog *result_log = &resumption->job->result_log;
    History *history = &result_log->history;
    Text *notice = &resumption->job->resume_notice;
    if (access(path, F_OK) != 0)
        return STATUS_OK;
    TRY(journal_open(&result_log->journal, path));
    TRY(history_read(history, &result_log->journal, &resumption->job->run->fingerprint));
    if (!history->has_job) {
        text_printf(notice, "%s does not say which job it is for, so the run starts again", path);
        history_free(&result_log->history);
        journal_close(&result_log->journal);
        return STATUS_OK;
    }
    for (size_t i = 0; i < history->finished.count; i++)
        TRY(judge(resumption, &history->finished.items[i]));
    history_keep_latest(history);
    text_printf(notice, "resuming; matrices already finished: %zu", history->finished.count);
    if (resumption->withdrawn)
        text_printf(notice, "; to compute again, for a missing or doubtful file: %" PRIu64,
                    resumption->withdrawn);
    if (history->damaged)
        text_printf(notice, "; damaged journal lines skipped: %" PRIu64, history->damaged);
    return STATUS_OK;
}

Status rounds_ready_folder(void *state)
{
    RoundsJob *job = state;
    ResultLog *result_log = &job->result_log;
    OutputFolder *folder = result_log->folder = job->run->folder;
    result_log->synced_at = clock_seconds();
    SCOPED(matrix_inputs_free) MatrixInputs now = {0};
    Resumption resumption = {job,
                             {.boot = boot_id(),
                              .last = last_of_job(&job->rounds.inputs),
                              .device = KEEP_DEVICE(&job->run->device->info)},
                             .now = &now};
    const FolderPath path = output_folder_file(folder, OUTPUT_JOURNAL);
    if (job->run->options.resume)
        TRY(read_history(&resumption, path.text));

    TRY(check_disk_space(output_folder_path(folder), forecast_bytes_to_save(&job->forecast)));
    const bool restarted = !ran_since_boot(&resumption, result_log->history.highest_run);
    const OutputIntent intent = {&job->rounds.input_files, job_writes, history_could_write,
                                 restarted, job};
    if (result_log->history.has_job) {
        TRY(output_folder_start(folder, &intent, true));
    } else {
        TRY(output_folder_start(folder, &intent, false));
        TRY(journal_open(&result_log->journal, path.text));
    }
    history_put_job(&result_log->journal, &job->run->fingerprint);
    TRY(result_log_add_part(result_log, resumption.run));
    /* A withdrawal must reach the disk before a new, unsynced file stands under the old name. */
    TRY(resumption.withdrawn ? journal_sync(&result_log->journal)
                             : journal_write(&result_log->journal));
    return table_begin_file(&job->rounds.table, folder, job->settings.live);
}
