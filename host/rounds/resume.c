#include "rounds/resume.h"

#include "rounds/outputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define START_AGAIN "or leave out --resume to start again"

typedef struct {
    Ledger *ledger;
    const Inputs *inputs;
    Forecast *forecast;
    Meaning meaning;
    RunRecord run;

    JournalReader reader;
    MatrixRecord record;
    MatrixInputs now; /* only its stamps */
    Text path;
    uint64_t withdrawn;
} Beginning;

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
           is_saved_by_job(((const Beginning *)context)->ledger->rounds, name, &id);
}

static bool history_could_write(const void *context, const char *name)
{
    const Ledger *ledger = ((const Beginning *)context)->ledger;
    MatrixId id;
    if (!is_saved_by_job(ledger->rounds, name, &id))
        return true;
    for (size_t i = 0; i < ledger->history.runs.count; i++) {
        const MatrixId last = ledger->history.runs.items[i].last;
        if (id.round <= last.round && id.matrix <= last.matrix)
            return true;
    }
    return false;
}

static bool ran_since_boot(const Beginning *beginning, int64_t number)
{
    const RunRecord *run = history_run(&beginning->ledger->history, number);
    return run && run->boot.text[0] && strcmp(run->boot.text, beginning->run.boot.text) == 0;
}

static Status check_still_in_job(const Inputs *inputs, MatrixId id)
{
    if (is_in_job(inputs, id))
        return STATUS_OK;
    const bool by_round = id.round > last_round(inputs->settings);
    const char *setting = by_round ? "rounds.count" : "rounds.matrices";
    error_set(STATUS_INVALID,
              "cannot resume, because %s has shrunk%s: round %" PRIu64 ", matrix %" PRIu64
              " is finished, and is no longer in the job; change it back, " START_AGAIN,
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
            " was the file %s, and is now %s; put the files back as they were, " START_AGAIN,
            now->input, id.round, id.matrix, before->name, now->name);
    if (before->size != now->size)
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the input file %s has changed in size, from %" PRIu64
                    " to %" PRIu64 " bytes; put the earlier file back, " START_AGAIN,
                    now->name, before->size, now->size);
    if (before->modified_ns != now->modified_ns)
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the modification time of the input file %s has "
                    "changed; put the earlier file back (cp -p keeps times), " START_AGAIN,
                    now->name);
    return STATUS_OK;
}

static const Place *place_of_input(const Inputs *inputs, const char *name)
{
    const Input *input = inputs->list.items;
    while (strcmp(input->given.type.name, name) != 0)
        input++;
    return &input->given.place;
}

/* The job's meaning is the same, so its inputs are; only their order may differ. */
static Status check_input_files(Beginning *beginning)
{
    const MatrixRecord *record = &beginning->record;
    if (!record->stamps.count)
        return STATUS_OK;
    TRY(matrix_inputs_stamp(&beginning->now, beginning->inputs, record->id));
    for (size_t i = 0; i < record->stamps.count; i++) {
        for (size_t j = 0; j < beginning->now.stamps.count; j++) {
            const FileStamp *before = &record->stamps.items[i],
                            *now = &beginning->now.stamps.items[j];
            if (strcmp(before->input, now->input) == 0)
                TRY(status_at(compare_stamps(before, now, record->id),
                              place_of_input(beginning->inputs, now->input)));
        }
    }
    return STATUS_OK;
}

static bool saved_files_are_present(Beginning *beginning, uint64_t *saved_bytes)
{
    const MatrixRecord *record = &beginning->record;
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        if (!recorded->file_size)
            continue;
        text_clear(&beginning->path);
        text_append(&beginning->path, output_folder_path(beginning->ledger->folder));
        append_saved_name(&beginning->path, recorded->value.name, record->id);
        struct stat facts;
        if (stat(text_string(&beginning->path), &facts) != 0 ||
            (uint64_t)facts.st_size != recorded->file_size)
            return false;
        *saved_bytes += saved_bytes_of(&recorded->value);
    }
    return true;
}

/* Refuses to resume, withdraws the matrix so that it is computed again, or counts it as done. */
static Status judge(Beginning *beginning, Finished *finished)
{
    Ledger *ledger = beginning->ledger;
    const MatrixRecord *record = &beginning->record;
    TRY(check_still_in_job(beginning->inputs, finished->id));
    TRY(history_load(finished, &beginning->reader, &beginning->record));
    TRY(check_input_files(beginning));

    MatrixCost cost = {.input_bytes = record->input_bytes};
    const bool synced = finished->offset < ledger->history.synced_to;
    const bool cached =
        finished->offset > ledger->history.lost_to && ran_since_boot(beginning, record->run);
    finished->withdrawn = !saved_files_are_present(beginning, &cost.saved_bytes) ||
                          (cost.saved_bytes && !synced && !cached);
    if (finished->withdrawn) {
        history_put_withdrawal(&ledger->journal, finished->id);
        beginning->withdrawn++;
        return STATUS_OK;
    }
    forecast_skip(beginning->forecast, cost);
    if (!synced)
        ledger_note_files(ledger, record);
    return STATUS_OK;
}

static Status judge_history(Beginning *beginning)
{
    Ledger *ledger = beginning->ledger;
    Finished *finished = ledger->history.finished.items;
    size_t kept = 0;
    for (size_t i = 0; i < ledger->history.finished.count; i++) {
        TRY(poll_caller(ledger->poll));
        TRY(judge(beginning, &finished[i]));
        if (!finished[i].withdrawn)
            finished[kept++] = finished[i];
    }
    ledger->history.finished.count = kept;
    return STATUS_OK;
}

static const char *journal_path(Beginning *beginning)
{
    text_clear(&beginning->path);
    text_printf(&beginning->path, "%s" OUTPUT_JOURNAL,
                output_folder_path(beginning->ledger->folder));
    return text_string(&beginning->path);
}

/* Leaves the history empty if there is nothing to resume. */
static Status read_history(Beginning *beginning, Text *notice)
{
    Ledger *ledger = beginning->ledger;
    const History *history = &ledger->history;
    const char *path = journal_path(beginning);
    if (access(path, F_OK) != 0)
        return STATUS_OK;
    TRY(journal_open(&ledger->journal, path));
    TRY(history_read(&ledger->history, &ledger->journal, &beginning->meaning));
    if (!history->has_job) {
        text_printf(notice, "%s does not say which job it is for, so the run starts again", path);
        history_free(&ledger->history);
        journal_close(&ledger->journal);
        return STATUS_OK;
    }
    TRY(judge_history(beginning));
    text_printf(notice, "resuming; matrices already finished: %zu", history->finished.count);
    if (beginning->withdrawn)
        text_printf(notice, "; to compute again, for a missing or doubtful file: %" PRIu64,
                    beginning->withdrawn);
    if (history->damaged)
        text_printf(notice, "; damaged journal lines skipped: %" PRIu64, history->damaged);
    return STATUS_OK;
}

static Status ready_folder(Beginning *beginning)
{
    Ledger *ledger = beginning->ledger;
    TRY(check_disk_space(output_folder_path(ledger->folder),
                         forecast_bytes_to_save(beginning->forecast)));
    const OutputIntent intent = {.inputs = &ledger->rounds->input_files,
                                 .writes = job_writes,
                                 .could_have_written = history_could_write,
                                 .machine_restarted =
                                     !ran_since_boot(beginning, ledger->history.highest_run),
                                 .context = beginning};
    if (ledger->history.has_job)
        return output_folder_continue(ledger->folder, &intent);
    TRY(output_folder_start_afresh(ledger->folder, &intent));
    return journal_open(&ledger->journal, journal_path(beginning));
}

static Status begin(Beginning *beginning, bool resume, Text *notice)
{
    Ledger *ledger = beginning->ledger;
    Rounds *rounds = ledger->rounds;
    TRY(table_add_file_columns(&rounds->table, &rounds->inputs));
    TRY(meaning_create(&rounds->inputs, rounds->formula, &beginning->meaning));
    if (resume)
        TRY(read_history(beginning, notice));
    TRY(ready_folder(beginning));

    history_put_job(&ledger->journal, &beginning->meaning);
    TRY(ledger_add_part(ledger, beginning->run));
    /* A withdrawal must reach the disk before a new, unsynced file stands under the old name. */
    TRY(beginning->withdrawn ? journal_sync(&ledger->journal) : journal_write(&ledger->journal));
    return table_begin_file(&rounds->table, ledger->folder, rounds->settings->live);
}

Status rounds_begin_in_folder(Ledger *ledger, bool resume, const DeviceInfo *device,
                              Forecast *forecast, Text *notice)
{
    const Inputs *inputs = &ledger->rounds->inputs;
    Beginning beginning = {
        .ledger = ledger,
        .inputs = inputs,
        .forecast = forecast,
        .run = {.boot = boot_id(), .last = last_of_job(inputs), .device = KEEP_DEVICE(device)},
        .reader.journal = &ledger->journal};
    const Status status = begin(&beginning, resume, notice);
    meaning_free(&beginning.meaning);
    journal_reader_free(&beginning.reader);
    matrix_record_free(&beginning.record);
    matrix_inputs_free(&beginning.now);
    text_free(&beginning.path);
    return status;
}
