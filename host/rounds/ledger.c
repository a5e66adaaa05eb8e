#include "rounds/ledger.h"

#include "core/trace.h"
#include "rounds/outputs.h"
#include "rounds/replay.h"

#include <stdlib.h>
#include <string.h>

#define SYNC_EVERY_SECONDS 1.0
#define LONGEST_SYNC_AFTER_FAILURE_SECONDS 0.5

Ledger ledger_create(Rounds *rounds, OutputFolder *folder, pthread_mutex_t *lock, Poll poll)
{
    return (Ledger){.rounds = rounds,
                    .folder = folder,
                    .poll = poll,
                    .lock = lock,
                    .journal.fd = -1,
                    .synced_at = clock_seconds()};
}

void ledger_free(Ledger *ledger)
{
    history_free(&ledger->history);
    journal_close(&ledger->journal);
    free(ledger->parts.items);
    free(ledger->ahead.items);
    text_free(&ledger->unsynced_files);
}

Status ledger_add_part(Ledger *ledger, RunRecord part)
{
    ledger->run = part.number = ledger->history.highest_run + 1 + (int64_t)ledger->parts.count;
    history_put_run(&ledger->journal, &part);
    return LIST_PUSH(ledger->parts, part) ? STATUS_OK : FAIL_NO_MEMORY();
}

Status ledger_use_device(Ledger *ledger, Executor *executor, const KeptDevice *device)
{
    recipe_clear(&ledger->rounds->recipe);
    ledger->rounds->recipe.executor = executor;
    if (!ledger->folder)
        return STATUS_OK;
    for (size_t i = 0; i < ledger->parts.count; i++) {
        ledger->run = ledger->parts.items[i].number;
        if (strcmp(ledger->parts.items[i].device.id, device->id) == 0)
            return STATUS_OK;
    }
    RunRecord part = ledger->parts.items[0];
    part.device = *device;
    pthread_mutex_lock(ledger->lock);
    const Status status = ledger_add_part(ledger, part);
    pthread_mutex_unlock(ledger->lock);
    return status;
}

Status ledger_find_round(const Ledger *ledger, uint64_t round, bool *unfinished,
                         const KeptDevice **device)
{
    const History *history = &ledger->history;
    const size_t first = history_search(history, (MatrixId){round, 0});
    const size_t end = history_search(history, (MatrixId){round + 1, 0});
    *unfinished = end - first < inputs_matrices_in_round(&ledger->rounds->inputs, round);
    *device = NULL;
    if (first == end)
        return STATUS_OK;
    Replay replay = {.reader.journal = &ledger->journal};
    const Status status = replay_load(&replay, history, end - 1, &ledger->rounds->inputs, NULL);
    *device = replay.report.earlier_device;
    replay_free(&replay);
    return status;
}

static void note_file(Ledger *ledger, const char *value, MatrixId id)
{
    append_saved_name(&ledger->unsynced_files, value, id);
    text_append_bytes(&ledger->unsynced_files, "", 1);
}

void ledger_note_files(Ledger *ledger, const MatrixRecord *record)
{
    for (size_t i = 0; i < record->values.count; i++) {
        if (record->values.items[i].file_size)
            note_file(ledger, record->values.items[i].value.name, record->id);
    }
    ledger->has_unsynced = true;
}

/* Once there are so many names that the whole file system is synced, more would only take memory.
 */
void ledger_note_frame(Ledger *ledger, MatrixId id)
{
    const Recipe *recipe = &ledger->rounds->recipe;
    for (size_t i = 0; i < recipe->values.count; i++) {
        const WantedValue *wanted = &recipe->values.items[i];
        if (wanted->saved == SAVED_IN_FOLDER && ledger->frame_files <= MOST_FILES_SYNCED_SINGLY) {
            note_file(ledger, wanted->value->name, id);
            ledger->frame_files++;
        }
    }
}

bool ledger_journals_matrices(const Ledger *ledger)
{
    return ledger->folder && !ledger->rounds->settings->result_file;
}

static Status check_not_ended(const Ledger *ledger)
{
    return ledger->ended ? FAIL(STATUS_STOPPED, "the run was abandoned by its caller") : STATUS_OK;
}

static Status add(Ledger *ledger, const MatrixReport *report, const MatrixRecord *record)
{
    TRY(check_not_ended(ledger));
    TRY(table_add_row(&ledger->rounds->table, report));
    ledger->next_row = (MatrixId){report->id.round, report->id.matrix + 1};
    if (record) {
        matrix_record_put(record, &ledger->journal);
        ledger_note_files(ledger, record);
    }
    return STATUS_OK;
}

Status ledger_add(Ledger *ledger, const MatrixReport *report, const MatrixRecord *record)
{
    pthread_mutex_lock(ledger->lock);
    const Status status = add(ledger, report, record);
    pthread_mutex_unlock(ledger->lock);
    return status;
}

/* Drops those that have had their turn, once the list is full. It is left at most half so. */
static Status make_room_ahead(Ledger *ledger)
{
    if (ledger->ahead.count < ledger->ahead.capacity)
        return STATUS_OK;
    size_t kept = 0;
    for (size_t i = 0; i < ledger->ahead.count; i++) {
        const MatrixId id = ledger->ahead.items[i].id, next = ledger->next_row;
        if (id.round > next.round || (id.round == next.round && id.matrix >= next.matrix))
            ledger->ahead.items[kept++] = ledger->ahead.items[i];
    }
    ledger->ahead.count = kept;
    return list_reserve((void *)&ledger->ahead.items, &ledger->ahead.capacity, 2 * kept + 1,
                        sizeof(Finished))
               ? STATUS_OK
               : FAIL_NO_MEMORY();
}

static Status take_ahead(Ledger *ledger, RunRecord *member, MatrixRecord *records, size_t count)
{
    Journal *journal = &ledger->journal;
    TRY(check_not_ended(ledger));
    if (!member->number) {
        member->last = ledger->parts.items[0].last;
        TRY(ledger_add_part(ledger, *member));
        member->number = ledger->run;
    }
    for (size_t i = 0; i < count; i++) {
        TRY(make_room_ahead(ledger));
        ledger->ahead.items[ledger->ahead.count++] =
            (Finished){.id = records[i].id, .offset = journal->size + journal->unwritten.length};
        records[i].run = member->number;
        matrix_record_put(&records[i], journal);
        ledger_note_files(ledger, &records[i]);
    }
    return journal_write(journal);
}

Status ledger_take_ahead(Ledger *ledger, RunRecord *member, MatrixRecord *records, size_t count)
{
    if (!ledger_journals_matrices(ledger))
        return STATUS_OK;
    TRACE("journal");
    pthread_mutex_lock(ledger->lock);
    const Status status = take_ahead(ledger, member, records, count);
    pthread_mutex_unlock(ledger->lock);
    return status;
}

Status ledger_write(Ledger *ledger)
{
    TRACE(ledger->folder ? "journal" : NULL);
    if (!ledger->folder)
        return STATUS_OK;
    pthread_mutex_lock(ledger->lock);
    const Status status = journal_write(&ledger->journal);
    pthread_mutex_unlock(ledger->lock);
    return status;
}

Status ledger_summarise(Ledger *ledger, RoundReport *report)
{
    pthread_mutex_lock(ledger->lock);
    const Status status = table_summarise(&ledger->rounds->table, report);
    pthread_mutex_unlock(ledger->lock);
    return status;
}

/* A disk reports an error once, and may have dropped the data. So no later sync may vouch for these
 * files, and no later run may trust them. */
static Status sync_folder(Ledger *ledger, Poll poll)
{
    const Status status = output_folder_sync(ledger->folder, &ledger->unsynced_files, poll);
    ledger->has_unsynced = status == STATUS_STOPPED;
    if (status == STATUS_FAILED) {
        const Error error = *error_last();
        ledger->sync_failed = true;
        history_put_lost(&ledger->journal);
        ledger_write(ledger);
        *error_last() = error;
    }
    TRY(status);
    text_clear(&ledger->unsynced_files);
    history_put_synced(&ledger->journal);
    TRY(ledger_write(ledger));
    TRY(journal_sync(&ledger->journal));
    ledger->synced_at = clock_seconds();
    return STATUS_OK;
}

static bool sync_is_due(const Ledger *ledger)
{
    return clock_seconds() - ledger->synced_at >= SYNC_EVERY_SECONDS;
}

Status ledger_sync_if_due(Ledger *ledger)
{
    return ledger->has_unsynced && sync_is_due(ledger) ? sync_folder(ledger, ledger->poll)
                                                       : STATUS_OK;
}

static Status find_unreached(const Ledger *ledger, History *unreached)
{
    const History *history = &ledger->history;
    for (size_t i = history_search(history, ledger->next_row); i < history->finished.count; i++) {
        if (!LIST_PUSH(unreached->finished, history->finished.items[i]))
            return FAIL_NO_MEMORY();
    }
    for (size_t i = 0; i < ledger->ahead.count; i++) {
        const Finished *finished = &ledger->ahead.items[i];
        if (finished->offset < ledger->journal.size && !LIST_PUSH(unreached->finished, *finished))
            return FAIL_NO_MEMORY();
    }
    history_keep_last_words(unreached);
    return STATUS_OK;
}

/* A run may end before it has come to all that earlier runs, or its members, finished. */
static Status add_unreached_rows(Ledger *ledger)
{
    History unreached = {0};
    Replay replay = {.reader.journal = &ledger->journal};
    Status status = find_unreached(ledger, &unreached);
    for (size_t i = history_search(&unreached, ledger->next_row);
         status == STATUS_OK && i < unreached.finished.count; i++) {
        status = replay_load(&replay, &unreached, i, &ledger->rounds->inputs, NULL);
        if (status == STATUS_OK)
            status = table_add_row(&ledger->rounds->table, &replay.report);
    }
    replay_free(&replay);
    history_free(&unreached);
    return status;
}

Status ledger_end(Ledger *ledger)
{
    const bool has_table = ledger->folder && !ledger->ended;
    ledger->ended = true;
    if (!has_table)
        return STATUS_OK;
    TRY(add_unreached_rows(ledger));
    return table_commit_file(&ledger->rounds->table, ledger->folder);
}

static Status until_deadline(void *deadline)
{
    return clock_seconds() < *(const double *)deadline ? STATUS_OK : STATUS_STOPPED;
}

static Status end_and_sync(Ledger *ledger, Poll poll)
{
    pthread_mutex_lock(ledger->lock);
    const Status status = ledger_end(ledger);
    pthread_mutex_unlock(ledger->lock);
    TRY(status);
    /* Saved arrays cannot be left to the caller, since the journal must vouch for them. */
    const bool deferred = ledger->defers_sync && !ledger->unsynced_files.length;
    if (!ledger->folder || deferred || ledger->sync_failed)
        return STATUS_OK;
    return sync_folder(ledger, poll);
}

Status ledger_finish(Ledger *ledger, Status outcome)
{
    if (outcome == STATUS_OK)
        return end_and_sync(ledger, ledger->poll);
    const Error error = *error_last();
    double deadline = clock_seconds() + LONGEST_SYNC_AFTER_FAILURE_SECONDS;
    end_and_sync(ledger, (Poll){until_deadline, &deadline});
    *error_last() = error;
    return outcome;
}
