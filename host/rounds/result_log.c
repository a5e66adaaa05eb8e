/* Adds finished matrices to the table and the journal, and syncs their files. */
#include "rounds/job.h"

#include "core/lock.h"
#include "core/trace.h"

#include <stdlib.h>
#include <string.h>

#define SYNC_EVERY_SECONDS 1.0
#define LONGEST_SYNC_AFTER_FAILURE_SECONDS 0.5

void result_log_free(ResultLog *result_log)
{
    history_free(&result_log->history);
    replay_free(&result_log->replay);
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

Status result_log_use_device(ResultLog *result_log, KeptDevice device)
{
    if (!result_log->folder)
        return STATUS_OK;
    for (size_t i = 0; i < result_log->parts.count; i++) {
        result_log->run = result_log->parts.items[i].number;
        if (strcmp(result_log->parts.items[i].device.id, device.id) == 0)
            return STATUS_OK;
    }
    RunRecord part = result_log->parts.items[0];
    part.device = device;
    LOCKED(result_log->lock);
    return result_log_add_part(result_log, part);
}

/* Once there are so many names that the whole file system is synced, more would only take memory.
 */
void result_log_note_files(ResultLog *result_log, const MatrixRecord *record)
{
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        if (recorded->file_size && result_log->unsynced_count++ <= MOST_FILES_SYNCED_SINGLY) {
            append_saved_name(&result_log->unsynced_files, recorded->value.name, record->id,
                              result_log->rounds->settings->save_format);
            text_append_bytes(&result_log->unsynced_files, "", 1);
        }
    }
    result_log->has_unsynced = !result_log->rounds->settings->live;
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

Status result_log_add(ResultLog *result_log, MatrixRecord *record, bool is_new)
{
    LOCKED(result_log->lock);
    TRY(check_not_ended(result_log));
    TRY(table_add_row(&result_log->rounds->table, record));
    result_log->next_row = (MatrixId){record->id.round, record->id.matrix + 1};
    if (!is_new || !result_log_journals_matrices(result_log))
        return STATUS_OK;
    record->run = result_log->run;
    if (!result_log->rounds->settings->live) /* which cannot be resumed */
        matrix_record_put(record, &result_log->journal);
    result_log_note_files(result_log, record);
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

Status result_log_summarise(ResultLog *result_log)
{
    LOCKED(result_log->lock);
    return table_summarise(&result_log->rounds->table);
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
        history_put_sync(&result_log->journal, false);
        result_log_write(result_log);
        *error_last() = error;
    }
    TRY(status);
    text_clear(&result_log->unsynced_files);
    result_log->unsynced_count = 0;
    history_put_sync(&result_log->journal, true);
    TRY(result_log_write(result_log));
    TRY(journal_sync(&result_log->journal));
    result_log->synced_at = clock_seconds();
    return STATUS_OK;
}

Status result_log_sync_if_due(ResultLog *result_log)
{
    if (!result_log->has_unsynced || clock_seconds() - result_log->synced_at < SYNC_EVERY_SECONDS)
        return STATUS_OK;
    return sync_folder(result_log, result_log->poll);
}

/* The journal is on the disk first, so whichever checkpoint a crash leaves has its record there. */
Status result_log_commit_checkpoint(ResultLog *result_log, PendingFile *file, double run_seconds,
                                    double *syncing_seconds)
{
    uint64_t checksum;
    TRY(file_checksum(file->fd, file->path, &checksum));
    history_put_checkpoint(&result_log->journal, checksum, run_seconds);
    const double start = clock_seconds();
    TRY(sync_folder(result_log, (Poll){0}));
    *syncing_seconds = clock_seconds() - start;
    return output_folder_commit(result_log->folder, file, COMMIT_DURABLY);
}

/* A run may end before it has come to all that earlier runs, or its members, finished. */
static Status add_unreached_rows(ResultLog *result_log)
{
    const MatrixId next = result_log->next_row;
    SCOPED(finished_free) FinishedList page = {0};
    SCOPED(replay_free) Replay replay = {.reader.journal = &result_log->journal};
    for (uint64_t round = next.round; round != NO_MORE_ROUNDS;) {
        const uint64_t first = round;
        TRY(history_copy_page(&result_log->history, &result_log->journal, &round, &page));
        for (size_t i = 0; i < result_log->ahead.count; i++) {
            const Finished *ahead = &result_log->ahead.items[i];
            if (ahead->offset < result_log->journal.size && ahead->id.round >= first &&
                ahead->id.round < round)
                TRY(LIST_ADD(page, *ahead));
        }
        finished_keep_latest(&page);
        for (size_t i = 0; i < page.count; i++) {
            if (page.items[i].id.round == next.round && page.items[i].id.matrix < next.matrix)
                continue;
            TRY(replay_load(&replay, &page.items[i]));
            TRY(table_add_row(&result_log->rounds->table, &replay.record));
        }
    }
    return STATUS_OK;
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
