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
    uint64_t past_checkpoint; /* withdrawn only for want of their carried values */
} Resumption;

static bool is_in_job(const Inputs *inputs, MatrixId id)
{
    const RoundsSettings *settings = inputs->settings;
    return id.round >= settings->first_round && id.round <= rounds_last(settings) &&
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
    return (MatrixId){rounds_last(settings), settings->first_matrix + most - 1};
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
    const Rounds *rounds = &((const RoundsJob *)job)->rounds;
    MatrixId id;
    return strcmp(name, TABLE_FILE) == 0 || is_saved_by_job(rounds, name, &id) ||
           (rounds_carry(rounds->settings) && strcmp(name, STATE_FILE) == 0);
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
    const bool by_round = id.round > rounds_last(inputs->settings);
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

/* Of the files that the job still asks for: `count` and `save_every` may have changed. */
static bool saved_files_are_present(const RoundsJob *job, const MatrixRecord *record)
{
    const RoundsSettings *settings = &job->settings;
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        if (!recorded->file_size ||
            (!recorded->reported && !rounds_save_is_due(settings, record->id)))
            continue;
        SCOPED_TEXT path = {0};
        text_append(&path, output_folder_path(job->run->folder));
        append_saved_name(&path, recorded->value.name, record->id);
        struct stat facts;
        if (stat(text_string(&path), &facts) != 0 || (uint64_t)facts.st_size != recorded->file_size)
            return false;
    }
    return true;
}

/* A lower `count` can make a round the last that was not due to save anything. */
static bool lacks_last_files(const RoundsSettings *settings, const MatrixRecord *record)
{
    for (size_t i = 0; record->id.round == rounds_last(settings) && i < settings->save.names.count;
         i++) {
        bool is_saved = false;
        for (size_t k = 0; k < record->values.count; k++)
            is_saved |= !strcmp(record->values.items[k].value.name, settings->save.names.items[i]);
        if (!is_saved)
            return true;
    }
    return false;
}

static MatrixCost cost_of_record(const MatrixRecord *record)
{
    MatrixCost cost = {.input_bytes = record->input_bytes};
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        cost.saved_bytes += recorded->file_size ? room_on_disk(&recorded->value) : 0;
    }
    return cost;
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

    const MatrixCost cost = cost_of_record(record);
    const bool synced = finished->offset < result_log->history.synced_to;
    const bool cached =
        finished->offset > result_log->history.lost_to && ran_since_boot(resumption, record->run);
    finished->withdrawn = !saved_files_are_present(resumption->job, record) ||
                          lacks_last_files(inputs->settings, record) ||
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

/* A matrix number goes on from the checkpoint only if all its rounds up to there are still good,
 * and are the ones that led to it. Otherwise it starts again. */
static Status trust_checkpoint(RoundsJob *job)
{
    const History *history = &job->result_log.history;
    Carrier *carrier = &job->carrier;
    SCOPED_MEMORY uint32_t *good = NULL;
    TRY(ALLOCATE(good, carrier->matrices));
    for (size_t i = 0; i < history->finished.count; i++) {
        const Finished *finished = &history->finished.items[i];
        uint32_t *count = &good[finished->id.matrix - job->settings.first_matrix];
        *count += !finished->withdrawn && finished->offset < job->checkpoint.journal_offset &&
                  finished->id.round == job->settings.first_round + *count;
    }
    for (uint64_t i = 0; i < carrier->matrices; i++)
        carrier->rounds_done[i] *= good[i] >= carrier->rounds_done[i];
    return STATUS_OK;
}

static Status withdraw_past_checkpoint(Resumption *resumption)
{
    RoundsJob *job = resumption->job;
    ResultLog *result_log = &job->result_log;
    const History *history = &result_log->history;
    TRY(state_file_open(&job->checkpoint, result_log->folder, history, &job->carrier));
    TRY(trust_checkpoint(job));
    for (size_t i = 0; i < history->finished.count; i++) {
        Finished *finished = &history->finished.items[i];
        const uint64_t matrix = finished->id.matrix - job->settings.first_matrix;
        if (finished->withdrawn ||
            finished->id.round - job->settings.first_round < job->carrier.rounds_done[matrix])
            continue;
        TRY(replay_load(&result_log->replay, finished));
        forecast_repeat(&job->forecast, cost_of_record(&result_log->replay.record));
        finished->withdrawn = true;
        history_put_withdrawal(&result_log->journal, finished->id);
        resumption->past_checkpoint++;
    }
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
    if (rounds_carry(&resumption->job->settings))
        TRY(withdraw_past_checkpoint(resumption));
    history_keep_latest(history);
    text_printf(notice, "resuming; matrices already finished: %zu", history->finished.count);
    if (resumption->withdrawn)
        text_printf(notice, "; to compute again, for a missing or doubtful file: %" PRIu64,
                    resumption->withdrawn);
    if (resumption->past_checkpoint)
        text_printf(notice, "; to compute again, %s: %" PRIu64,
                    resumption->job->checkpoint.is_doubtful ? "since the checkpoint " STATE_FILE
                                                              " is missing or damaged"
                                                            : "for their carried values",
                    resumption->past_checkpoint);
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

    /* Each checkpoint is written beside the one before. */
    const uint64_t checkpoints = job->rounds.carry.state_bytes * (job->checkpoint.fd < 0 ? 2 : 1);
    TRY(check_disk_space(output_folder_path(folder),
                         forecast_bytes_to_save(&job->forecast) + checkpoints));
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
    TRY(resumption.withdrawn || resumption.past_checkpoint ? journal_sync(&result_log->journal)
                                                           : journal_write(&result_log->journal));
    return table_begin_file(&job->rounds.table, folder, job->settings.live);
}
