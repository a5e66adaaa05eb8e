#include "rounds/result_log.h"

#include "core/lock.h"
#include "core/trace.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void unmap_arrays(Replay *replay)
{
    for (size_t i = 0; i < replay->mappings.count; i++)
        mapping_close(&replay->mappings.items[i]);
    replay->mappings.count = 0;
}

static Status map_array(Replay *replay, const RecordedValue *recorded, MatrixId id,
                        const OutputFolder *folder, const void **data)
{
    const NamedValue *value = &recorded->value;
    text_clear(&replay->path);
    text_append(&replay->path, output_folder_path(folder));
    append_saved_name(&replay->path, value->name, id);
    TRY(text_status(&replay->path));
    TRY(LIST_ADD(replay->mappings, (Mapping){0}));
    Tensor array = {.dtype = value->dtype, .shape = value->shape, .path = replay->path.data};
    array.offset = recorded->file_size - tensor_bytes(&array);
    array.fd = open(array.path, O_RDONLY | O_CLOEXEC);
    if (array.fd < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", array.path);
    const Status status =
        mapping_open(&replay->mappings.items[replay->mappings.count - 1], &array, data);
    close(array.fd);
    return status;
}

Status replay_describe(Replay *replay, const MatrixRecord *record, const Inputs *inputs,
                       const OutputFolder *folder, const char **carried)
{
    unmap_arrays(replay);
    replay->values.count = 0;
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        const bool is_array = recorded->value.shape.rank > 0;
        ReportedValue value = {&recorded->value, &recorded->number, is_array && folder};
        if (!recorded->reported || (is_array && !folder && !carried))
            continue;
        if (value.mapped) {
            TRY(map_array(replay, recorded, record->id, folder, &value.data));
        } else if (is_array) {
            value.data = *carried;
            *carried += room_in_memory(value.value);
        }
        TRY(LIST_ADD(replay->values, value));
    }
    TRY(find_matched_files(inputs, record->id, &replay->files));
    replay->report = (MatrixReport){.id = record->id,
                                    .values = replay->values.items,
                                    .value_count = replay->values.count,
                                    .files = replay->files.items,
                                    .file_count = replay->files.count};
    return STATUS_OK;
}

Status replay_load(Replay *replay, const History *history, size_t index, const Inputs *inputs,
                   const OutputFolder *folder)
{
    TRY(history_load(&history->finished.items[index], &replay->reader, &replay->record));
    TRY(replay_describe(replay, &replay->record, inputs, folder, NULL));
    const RunRecord *run = history_run(history, replay->record.run);
    replay->report.resumed = true;
    replay->report.earlier_device = run ? &run->device : NULL;
    if (run && run->shared)
        replay->report.maker = (Maker){.device = &run->device, .rank = run->rank};
    return STATUS_OK;
}

void replay_free(Replay *replay)
{
    unmap_arrays(replay);
    journal_reader_free(&replay->reader);
    matrix_record_free(&replay->record);
    free(replay->values.items);
    free(replay->mappings.items);
    free(replay->files.items);
    text_free(&replay->path);
}

#define SYNC_EVERY_SECONDS 1.0
#define LONGEST_SYNC_AFTER_FAILURE_SECONDS 0.5

ResultLog result_log_create(Rounds *rounds, pthread_mutex_t *lock, Poll poll)
{
    return (ResultLog){.rounds = rounds, .poll = poll, .lock = lock, .journal.fd = -1};
}

void result_log_free(ResultLog *result_log)
{
    history_free(&result_log->history);
    journal_close(&result_log->journal);
    free(result_log->parts.items);
    free(result_log->ahead.items);
    text_free(&result_log->unsynced_files);
}

Status result_log_add_part(ResultLog *result_log, RunRecord part)
{
    result_log->run = part.number =
        result_log->history.highest_run + 1 + (int64_t)result_log->parts.count;
    history_put_run(&result_log->journal, &part);
    return LIST_ADD(result_log->parts, part);
}

Status result_log_use_device(ResultLog *result_log, Executor *executor, const KeptDevice *device)
{
    typed_formula_clear(&result_log->rounds->typed);
    result_log->rounds->typed.executor = executor;
    if (!result_log->folder)
        return STATUS_OK;
    for (size_t i = 0; i < result_log->parts.count; i++) {
        result_log->run = result_log->parts.items[i].number;
        if (strcmp(result_log->parts.items[i].device.id, device->id) == 0)
            return STATUS_OK;
    }
    RunRecord part = result_log->parts.items[0];
    part.device = *device;
    LOCKED(result_log->lock);
    return result_log_add_part(result_log, part);
}

Status result_log_find_round(const ResultLog *result_log, uint64_t round, bool *unfinished,
                             const KeptDevice **device)
{
    const History *history = &result_log->history;
    const size_t first = history_search(history, (MatrixId){round, 0});
    const size_t end = history_search(history, (MatrixId){round + 1, 0});
    *unfinished = end - first < inputs_matrices_in_round(&result_log->rounds->inputs, round);
    *device = NULL;
    if (first == end)
        return STATUS_OK;
    SCOPED(replay_free) Replay replay = {.reader.journal = &result_log->journal};
    const Status status = replay_load(&replay, history, end - 1, &result_log->rounds->inputs, NULL);
    *device = replay.report.earlier_device;
    return status;
}

static void note_file(ResultLog *result_log, const char *value, MatrixId id)
{
    append_saved_name(&result_log->unsynced_files, value, id);
    text_append_bytes(&result_log->unsynced_files, "", 1);
}

void result_log_note_files(ResultLog *result_log, const MatrixRecord *record)
{
    for (size_t i = 0; i < record->values.count; i++) {
        if (record->values.items[i].file_size)
            note_file(result_log, record->values.items[i].value.name, record->id);
    }
    result_log->has_unsynced = true;
}

/* Once there are so many names that the whole file system is synced, more would only take memory.
 */
void result_log_note_frame(ResultLog *result_log, MatrixId id)
{
    const TypedFormula *typed = &result_log->rounds->typed;
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        if (wanted->saved == SAVED_IN_FOLDER &&
            result_log->frame_files <= MOST_FILES_SYNCED_SINGLY) {
            note_file(result_log, wanted->value->name, id);
            result_log->frame_files++;
        }
    }
}

bool result_log_journals_matrices(const ResultLog *result_log)
{
    return result_log->folder && !result_log->rounds->settings->result_file;
}

static Status check_not_ended(const ResultLog *result_log)
{
    return result_log->ended ? FAIL(STATUS_STOPPED, "the run was abandoned by its caller")
                             : STATUS_OK;
}

Status result_log_add(ResultLog *result_log, const MatrixReport *report, const MatrixRecord *record)
{
    LOCKED(result_log->lock);
    TRY(check_not_ended(result_log));
    TRY(table_add_row(&result_log->rounds->table, report));
    result_log->next_row = (MatrixId){report->id.round, report->id.matrix + 1};
    if (record) {
        matrix_record_put(record, &result_log->journal);
        result_log_note_files(result_log, record);
    }
    return STATUS_OK;
}

/* Drops those that have had their turn, once the list is full. It is left at most half so. */
static Status make_room_ahead(ResultLog *result_log)
{
    if (result_log->ahead.count < result_log->ahead.capacity)
        return STATUS_OK;
    size_t kept = 0;
    for (size_t i = 0; i < result_log->ahead.count; i++) {
        const MatrixId id = result_log->ahead.items[i].id, next = result_log->next_row;
        if (id.round > next.round || (id.round == next.round && id.matrix >= next.matrix))
            result_log->ahead.items[kept++] = result_log->ahead.items[i];
    }
    result_log->ahead.count = kept;
    return list_reserve((void *)&result_log->ahead.items, &result_log->ahead.capacity, 2 * kept + 1,
                        sizeof(Finished))
               ? STATUS_OK
               : FAIL_NO_MEMORY();
}

Status result_log_take_ahead(ResultLog *result_log, RunRecord *member, MatrixRecord *records,
                             size_t count)
{
    if (!result_log_journals_matrices(result_log))
        return STATUS_OK;
    TRACE("journal");
    LOCKED(result_log->lock);
    Journal *journal = &result_log->journal;
    TRY(check_not_ended(result_log));
    if (!member->number) {
        member->last = result_log->parts.items[0].last;
        TRY(result_log_add_part(result_log, *member));
        member->number = result_log->run;
    }
    for (size_t i = 0; i < count; i++) {
        TRY(make_room_ahead(result_log));
        result_log->ahead.items[result_log->ahead.count++] =
            (Finished){.id = records[i].id, .offset = journal->size + journal->unwritten.length};
        records[i].run = member->number;
        matrix_record_put(&records[i], journal);
        result_log_note_files(result_log, &records[i]);
    }
    return journal_write(journal);
}

Status result_log_write(ResultLog *result_log)
{
    TRACE(result_log->folder ? "journal" : NULL);
    if (!result_log->folder)
        return STATUS_OK;
    LOCKED(result_log->lock);
    return journal_write(&result_log->journal);
}

Status result_log_summarise(ResultLog *result_log, RoundReport *report)
{
    LOCKED(result_log->lock);
    return table_summarise(&result_log->rounds->table, report);
}

/* A disk reports an error once, and may have dropped the data. So no later sync may vouch for these
 * files, and no later run may trust them. */
static Status sync_folder(ResultLog *result_log, Poll poll)
{
    const Status status = output_folder_sync(result_log->folder, &result_log->unsynced_files, poll);
    result_log->has_unsynced = status == STATUS_STOPPED;
    if (status == STATUS_FAILED) {
        const Error error = *error_last();
        result_log->sync_failed = true;
        history_put_lost(&result_log->journal);
        result_log_write(result_log);
        *error_last() = error;
    }
    TRY(status);
    text_clear(&result_log->unsynced_files);
    history_put_synced(&result_log->journal);
    TRY(result_log_write(result_log));
    TRY(journal_sync(&result_log->journal));
    result_log->synced_at = clock_seconds();
    return STATUS_OK;
}

static bool sync_is_due(const ResultLog *result_log)
{
    return clock_seconds() - result_log->synced_at >= SYNC_EVERY_SECONDS;
}

Status result_log_sync_if_due(ResultLog *result_log)
{
    return result_log->has_unsynced && sync_is_due(result_log)
               ? sync_folder(result_log, result_log->poll)
               : STATUS_OK;
}

static Status find_unreached(const ResultLog *result_log, History *unreached)
{
    const History *history = &result_log->history;
    for (size_t i = history_search(history, result_log->next_row); i < history->finished.count;
         i++) {
        TRY(LIST_ADD(unreached->finished, history->finished.items[i]));
    }
    for (size_t i = 0; i < result_log->ahead.count; i++) {
        const Finished *finished = &result_log->ahead.items[i];
        if (finished->offset < result_log->journal.size &&
            !LIST_PUSH(unreached->finished, *finished))
            return FAIL_NO_MEMORY();
    }
    history_keep_latest(unreached);
    return STATUS_OK;
}

/* A run may end before it has come to all that earlier runs, or its members, finished. */
static Status add_unreached_rows(ResultLog *result_log)
{
    SCOPED(history_free) History unreached = {0};
    SCOPED(replay_free) Replay replay = {.reader.journal = &result_log->journal};
    Status status = find_unreached(result_log, &unreached);
    for (size_t i = history_search(&unreached, result_log->next_row);
         status == STATUS_OK && i < unreached.finished.count; i++) {
        status = replay_load(&replay, &unreached, i, &result_log->rounds->inputs, NULL);
        if (status == STATUS_OK)
            status = table_add_row(&result_log->rounds->table, &replay.report);
    }
    return status;
}

Status result_log_end(ResultLog *result_log)
{
    const bool has_table = result_log->folder && !result_log->ended;
    result_log->ended = true;
    if (!has_table)
        return STATUS_OK;
    TRY(add_unreached_rows(result_log));
    return table_commit_file(&result_log->rounds->table, result_log->folder);
}

static Status until_deadline(void *deadline)
{
    return clock_seconds() < *(const double *)deadline ? STATUS_OK : STATUS_STOPPED;
}

static Status end_and_sync(ResultLog *result_log, Poll poll)
{
    pthread_mutex_lock(result_log->lock);
    const Status status = result_log_end(result_log);
    pthread_mutex_unlock(result_log->lock);
    TRY(status);
    /* Saved arrays cannot be left to the caller, since the journal must vouch for them. */
    const bool deferred = result_log->defers_sync && !result_log->unsynced_files.length;
    if (!result_log->folder || deferred || result_log->sync_failed)
        return STATUS_OK;
    return sync_folder(result_log, poll);
}

Status result_log_finish(ResultLog *result_log, Status outcome)
{
    if (outcome == STATUS_OK)
        return end_and_sync(result_log, result_log->poll);
    const Error error = *error_last();
    double deadline = clock_seconds() + LONGEST_SYNC_AFTER_FAILURE_SECONDS;
    end_and_sync(result_log, (Poll){until_deadline, &deadline});
    *error_last() = error;
    return outcome;
}
