/* Starts a run in its output folder: from nothing, or from where earlier runs stopped. */
#include "rounds/job.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    ResultLog *result_log;
    const Inputs *inputs;
    Forecast *forecast;
    const Fingerprint *fingerprint;
    RunRecord run;

    JournalReader reader;
    MatrixRecord record;
    MatrixInputs now; /* only its stamps */
    Text path;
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

static bool job_writes(const void *context, const char *name)
{
    MatrixId id;
    return strcmp(name, TABLE_FILE) == 0 ||
           is_saved_by_job(((const Resumption *)context)->result_log->rounds, name, &id);
}

static bool history_could_write(const void *context, const char *name)
{
    const ResultLog *result_log = ((const Resumption *)context)->result_log;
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
    const RunRecord *run = history_run(&resumption->result_log->history, number);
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

static const Place *place_of_input(const Inputs *inputs, const char *name)
{
    const Input *input = inputs->list.items;
    while (strcmp(input->given.type.name, name) != 0)
        input++;
    return &input->given.place;
}

/* The job's fingerprint is the same, so its inputs are; only their order may differ. */
static Status check_input_files(Resumption *resumption)
{
    const MatrixRecord *record = &resumption->record;
    if (!record->stamps.count)
        return STATUS_OK;
    TRY(matrix_inputs_open(&resumption->now, resumption->inputs, record->id, FILE_STAMPED));
    for (size_t i = 0; i < record->stamps.count; i++) {
        for (size_t j = 0; j < resumption->now.stamps.count; j++) {
            const FileStamp *before = &record->stamps.items[i],
                            *now = &resumption->now.stamps.items[j];
            if (strcmp(before->input, now->input) == 0)
                TRY(status_at(compare_stamps(before, now, record->id),
                              place_of_input(resumption->inputs, now->input)));
        }
    }
    return STATUS_OK;
}

static bool saved_files_are_present(Resumption *resumption, uint64_t *saved_bytes)
{
    const MatrixRecord *record = &resumption->record;
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        if (!recorded->file_size)
            continue;
        text_clear(&resumption->path);
        text_append(&resumption->path, output_folder_path(resumption->result_log->folder));
        append_saved_name(&resumption->path, recorded->value.name, record->id);
        struct stat facts;
        if (stat(text_string(&resumption->path), &facts) != 0 ||
            (uint64_t)facts.st_size != recorded->file_size)
            return false;
        *saved_bytes += saved_bytes_of(&recorded->value);
    }
    return true;
}

/* Refuses to resume, withdraws the matrix so that it is computed again, or counts it as done. */
static Status judge(Resumption *resumption, Finished *finished)
{
    ResultLog *result_log = resumption->result_log;
    const MatrixRecord *record = &resumption->record;
    TRY(check_still_in_job(resumption->inputs, finished->id));
    TRY(history_load(finished, &resumption->reader, &resumption->record));
    TRY(check_input_files(resumption));

    MatrixCost cost = {.input_bytes = record->input_bytes};
    const bool synced = finished->offset < result_log->history.synced_to;
    const bool cached =
        finished->offset > result_log->history.lost_to && ran_since_boot(resumption, record->run);
    finished->withdrawn = !saved_files_are_present(resumption, &cost.saved_bytes) ||
                          (cost.saved_bytes && !synced && !cached);
    if (finished->withdrawn) {
        history_put_withdrawal(&result_log->journal, finished->id);
        resumption->withdrawn++;
        return STATUS_OK;
    }
    forecast_skip(resumption->forecast, cost);
    if (!synced)
        result_log_note_files(result_log, record);
    return STATUS_OK;
}

static Status judge_history(Resumption *resumption)
{
    ResultLog *result_log = resumption->result_log;
    Finished *finished = result_log->history.finished.items;
    size_t kept = 0;
    for (size_t i = 0; i < result_log->history.finished.count; i++) {
        TRY(poll_caller(result_log->poll));
        TRY(judge(resumption, &finished[i]));
        if (!finished[i].withdrawn)
            finished[kept++] = finished[i];
    }
    result_log->history.finished.count = kept;
    return STATUS_OK;
}

static const char *journal_path(Resumption *resumption)
{
    text_clear(&resumption->path);
    text_printf(&resumption->path, "%s" OUTPUT_JOURNAL,
                output_folder_path(resumption->result_log->folder));
    return text_string(&resumption->path);
}

/* Leaves the history empty if there is nothing to resume. */
static Status read_history(Resumption *resumption, Text *notice)
{
    ResultLog *result_log = resumption->result_log;
    const History *history = &result_log->history;
    const char *path = journal_path(resumption);
    if (access(path, F_OK) != 0)
        return STATUS_OK;
    TRY(journal_open(&result_log->journal, path));
    TRY(history_read(&result_log->history, &result_log->journal, resumption->fingerprint));
    if (!history->has_job) {
        text_printf(notice, "%s does not say which job it is for, so the run starts again", path);
        history_free(&result_log->history);
        journal_close(&result_log->journal);
        return STATUS_OK;
    }
    TRY(judge_history(resumption));
    text_printf(notice, "resuming; matrices already finished: %zu", history->finished.count);
    if (resumption->withdrawn)
        text_printf(notice, "; to compute again, for a missing or doubtful file: %" PRIu64,
                    resumption->withdrawn);
    if (history->damaged)
        text_printf(notice, "; damaged journal lines skipped: %" PRIu64, history->damaged);
    return STATUS_OK;
}

static Status ready_folder(Resumption *resumption)
{
    ResultLog *result_log = resumption->result_log;
    TRY(check_disk_space(output_folder_path(result_log->folder),
                         forecast_bytes_to_save(resumption->forecast)));
    const OutputIntent intent = {.inputs = &result_log->rounds->input_files,
                                 .writes = job_writes,
                                 .could_have_written = history_could_write,
                                 .machine_restarted =
                                     !ran_since_boot(resumption, result_log->history.highest_run),
                                 .context = resumption};
    if (result_log->history.has_job)
        return output_folder_continue(result_log->folder, &intent);
    TRY(output_folder_start_afresh(result_log->folder, &intent));
    return journal_open(&result_log->journal, journal_path(resumption));
}

static Status begin(Resumption *resumption, bool resume, Text *notice)
{
    ResultLog *result_log = resumption->result_log;
    Rounds *rounds = result_log->rounds;
    TRY(table_add_file_columns(&rounds->table, &rounds->inputs));
    if (resume)
        TRY(read_history(resumption, notice));
    TRY(ready_folder(resumption));

    history_put_job(&result_log->journal, resumption->fingerprint);
    TRY(result_log_add_part(result_log, resumption->run));
    /* A withdrawal must reach the disk before a new, unsynced file stands under the old name. */
    TRY(resumption->withdrawn ? journal_sync(&result_log->journal)
                              : journal_write(&result_log->journal));
    return table_begin_file(&rounds->table, result_log->folder, rounds->settings->live);
}

Status rounds_ready_folder(void *state)
{
    RoundsJob *job = state;
    ResultLog *result_log = &job->result_log;
    result_log->folder = job->run->folder;
    result_log->synced_at = clock_seconds();
    const Inputs *inputs = &result_log->rounds->inputs;
    Resumption resumption = {.result_log = result_log,
                             .inputs = inputs,
                             .forecast = &job->forecast,
                             .fingerprint = &job->run->fingerprint,
                             .run = {.boot = boot_id(),
                                     .last = last_of_job(inputs),
                                     .device = KEEP_DEVICE(&job->run->device->info)},
                             .reader.journal = &result_log->journal};
    const Status status = begin(&resumption, job->run->options.resume, &job->resume_notice);
    journal_reader_free(&resumption.reader);
    matrix_record_free(&resumption.record);
    matrix_inputs_free(&resumption.now);
    text_free(&resumption.path);
    return status;
}
