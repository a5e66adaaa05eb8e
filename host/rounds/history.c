#include "rounds/history.h"

#include <stdio.h>
#include <stdlib.h>

#define JOB_RECORD "job"
#define RUN_RECORD "run"
#define SYNCED_RECORD "synced"
#define LOST_RECORD "lost"
#define WITHDRAWAL_RECORD "withdrawn"
#define CHECKPOINT_RECORD "checkpoint"
#define WORKLOAD "rounds"

enum { RECORDS_IN_SPAN = 4096, MATRICES_IN_PAGE = 32768 };

void history_put_job(Journal *journal, const Fingerprint *fingerprint)
{
    journal_begin(journal, JOB_RECORD);
    journal_put_text(journal, WORKLOAD);
    journal_put_fingerprint(journal, fingerprint);
    journal_end(journal);
}

void history_put_run(Journal *journal, const RunRecord *run)
{
    journal_begin(journal, RUN_RECORD);
    journal_put_number(journal, run->number);
    journal_put_text(journal, OFFLOAD_VERSION);
    journal_put_text(journal, run->boot.text);
    journal_put_device(journal, &run->device);
    journal_put_number(journal, (int64_t)run->last.round);
    journal_put_number(journal, (int64_t)run->last.matrix);
    if (run->shared)
        journal_put_number(journal, run->rank);
    journal_end(journal);
}

void history_put_sync(Journal *journal, bool succeeded)
{
    journal_begin(journal, succeeded ? SYNCED_RECORD : LOST_RECORD);
    journal_end(journal);
}

void history_put_withdrawal(Journal *journal, MatrixId id)
{
    journal_begin(journal, WITHDRAWAL_RECORD);
    journal_put_number(journal, (int64_t)id.round);
    journal_put_number(journal, (int64_t)id.matrix);
    journal_end(journal);
}

void history_put_checkpoint(Journal *journal, uint64_t checksum, double seconds)
{
    journal_begin(journal, CHECKPOINT_RECORD);
    journal_put_bytes(journal, &checksum, sizeof checksum);
    journal_put_real(journal, seconds);
    journal_end(journal);
}

static Status read_checkpoint(History *history, Record *record)
{
    CheckpointRecord checkpoint = {.offset = record->offset};
    record_bytes(record, &checkpoint.checksum, sizeof checkpoint.checksum);
    checkpoint.seconds = record->rest ? record_real(record) : 0;
    return record->malformed ? STATUS_OK : LIST_ADD(history->checkpoints, checkpoint);
}

/* A number that no run could have reached is passed over, so that counting on cannot overflow. */
static void note_run_number(History *history, int64_t number)
{
    if (number > history->highest_run && number <= UINT32_MAX)
        history->highest_run = number;
}

static Status read_run(History *history, Record *record)
{
    RunRecord run = {.number = record_number(record)};
    record_text(record); /* the version is there for people */
    snprintf(run.boot.text, sizeof run.boot.text, "%s", record_text(record));
    run.device = record_device(record);
    run.last.round = (uint64_t)record_number(record);
    run.last.matrix = (uint64_t)record_number(record);
    run.shared = record->rest != NULL;
    run.rank = run.shared ? (int)record_number(record) : 0;
    note_run_number(history, run.number);
    return record->malformed ? STATUS_OK : LIST_ADD(history->runs, run);
}

static bool is_about_a_matrix(const Record *record)
{
    return strcmp(record->kind, MATRIX_RECORD) == 0 || strcmp(record->kind, WITHDRAWAL_RECORD) == 0;
}

/* The caller looks at `record->malformed` afterwards. */
static Status take_entry(Record *record, MatrixRecord *matrix, Finished *entry)
{
    *entry = (Finished){.offset = record->offset,
                        .withdrawn = strcmp(record->kind, WITHDRAWAL_RECORD) == 0};
    if (entry->withdrawn) {
        entry->id = record_matrix_id(record);
        return STATUS_OK;
    }
    TRY(matrix_record_take(matrix, record));
    record->malformed |= !matrix_record_has_files(matrix);
    entry->id = matrix->id;
    return STATUS_OK;
}

static Status add_to_span(Paging *paging, const Finished *entry)
{
    const size_t count = paging->spans.count;
    if (!count || paging->spans.items[count - 1].records == RECORDS_IN_SPAN)
        TRY(LIST_ADD(paging->spans, (JournalSpan){entry->offset, .lowest_round = UINT32_MAX}));
    JournalSpan *span = &paging->spans.items[paging->spans.count - 1];
    span->last_offset = entry->offset;
    span->lowest_round = (uint32_t)min_u64(span->lowest_round, entry->id.round);
    span->highest_round = (uint32_t)max_u64(span->highest_round, entry->id.round);
    span->records++;
    return STATUS_OK;
}

/* Kinds that this version does not know are skipped. */
static Status read_record(History *history, Record *record, const Fingerprint *fingerprint,
                          MatrixRecord *matrix)
{
    if (strcmp(record->kind, JOB_RECORD) == 0) {
        history->has_job = true;
        const char *workload = record_text(record);
        return strcmp(workload, WORKLOAD) == 0
                   ? fingerprint_check_record(fingerprint, record)
                   : refuse_changed_setting("the kind of job", workload, WORKLOAD);
    }
    if (strcmp(record->kind, RUN_RECORD) == 0)
        return read_run(history, record);
    if (strcmp(record->kind, CHECKPOINT_RECORD) == 0)
        return read_checkpoint(history, record);
    if (strcmp(record->kind, SYNCED_RECORD) == 0)
        history->synced_to = record->offset;
    if (strcmp(record->kind, LOST_RECORD) == 0)
        history->lost_to = record->offset;
    if (!is_about_a_matrix(record))
        return STATUS_OK;
    Finished entry;
    TRY(take_entry(record, matrix, &entry));
    if (!entry.withdrawn)
        note_run_number(history, matrix->run);
    if (record->malformed)
        return STATUS_OK;
    return history->paging.rounds ? add_to_span(&history->paging, &entry)
                                  : LIST_ADD(history->finished, entry);
}

static int compare_ids(MatrixId a, MatrixId b)
{
    return a.round != b.round ? compare_u64(a.round, b.round) : compare_u64(a.matrix, b.matrix);
}

static int compare_entries(const void *first, const void *second)
{
    const Finished *a = first, *b = second;
    const int order = compare_ids(a->id, b->id);
    return order ? order : compare_u64(a->offset, b->offset);
}

static void keep_latest(FinishedList *list, bool with_withdrawals)
{
    Finished *entries = list->items;
    const size_t count = list->count;
    if (count)
        qsort(entries, count, sizeof *entries, compare_entries);
    list->count = 0;
    for (size_t i = 0; i < count; i++) {
        const bool last = i + 1 == count || compare_ids(entries[i].id, entries[i + 1].id) != 0;
        if (last && (with_withdrawals || !entries[i].withdrawn))
            entries[list->count++] = entries[i];
    }
}

void finished_keep_latest(FinishedList *list)
{
    keep_latest(list, false);
}

void finished_free(FinishedList *list)
{
    free(list->items);
}

Status history_read(History *history, const Journal *journal, const Fingerprint *fingerprint)
{
    SCOPED(replay_free) Replay replay = {.reader.journal = journal};
    Record record;
    TRY(journal_read(&replay.reader, &record));
    while (record.kind) {
        TRY(read_record(history, &record, fingerprint, &replay.record));
        history->damaged += record.malformed;
        TRY(journal_read(&replay.reader, &record));
    }
    history->damaged += replay.reader.damaged;
    finished_keep_latest(&history->finished);
    return STATUS_OK;
}

void history_use_pages(History *history, MatrixId first, uint64_t matrices)
{
    history->paging = (Paging){
        .rounds = divide_up(MATRICES_IN_PAGE, matrices), .first = first, .matrices = matrices};
}

/* Takes the rounds from `first` up to `end`, and lowers `*next` to any later one. */
static Status read_span(Replay *replay, const JournalSpan *span, uint64_t first, uint64_t end,
                        uint64_t *next, FinishedList *page)
{
    for (replay->reader.next = span->first_offset; replay->reader.next <= span->last_offset;) {
        Record record;
        TRY(journal_read(&replay->reader, &record));
        if (!record.kind || record.offset > span->last_offset)
            break;
        if (!is_about_a_matrix(&record))
            continue;
        Finished entry;
        TRY(take_entry(&record, &replay->record, &entry));
        if (record.malformed || entry.id.round < first)
            continue;
        if (entry.id.round < end)
            TRY(LIST_ADD(*page, entry));
        else
            *next = min_u64(*next, entry.id.round);
    }
    return STATUS_OK;
}

Status history_read_page(const History *history, const Journal *journal, uint64_t *round,
                         FinishedList *page)
{
    SCOPED(replay_free) Replay replay = {.reader.journal = journal};
    const uint64_t first = *round, end = first + history->paging.rounds;
    *round = NO_MORE_ROUNDS;
    page->count = 0;
    for (size_t i = 0; i < history->paging.spans.count; i++) {
        const JournalSpan *span = &history->paging.spans.items[i];
        if (span->lowest_round >= end)
            *round = min_u64(*round, span->lowest_round);
        else if (span->highest_round >= first)
            TRY(read_span(&replay, span, first, end, round, page));
    }
    keep_latest(page, true);
    return STATUS_OK;
}

static bool is_kept(const Paging *paging, MatrixId id)
{
    const uint64_t matrix = id.matrix - paging->first.matrix;
    return matrix < paging->matrices &&
           id.round - paging->first.round < paging->rounds_kept[matrix];
}

Status history_copy_page(const History *history, const Journal *journal, uint64_t *round,
                         FinishedList *page)
{
    page->count = 0;
    if (!history->paging.rounds) {
        const FinishedList *all = &history->finished;
        for (size_t i = history_search(history, (MatrixId){*round, 0}); i < all->count; i++)
            TRY(LIST_ADD(*page, all->items[i]));
    } else if (history->finished_count && *round <= history->last.id.round) {
        TRY(history_read_page(history, journal, round, page));
        const size_t count = page->count;
        page->count = 0;
        for (size_t i = 0; i < count; i++) {
            if (is_kept(&history->paging, page->items[i].id))
                page->items[page->count++] = page->items[i];
        }
        return STATUS_OK;
    }
    *round = NO_MORE_ROUNDS;
    return STATUS_OK;
}

Status history_turn_to(History *history, const Journal *journal, uint64_t round)
{
    Paging *paging = &history->paging;
    if (!paging->rounds || round < paging->next_round)
        return STATUS_OK;
    paging->next_round = round;
    return history_copy_page(history, journal, &paging->next_round, &history->finished);
}

void history_free(History *history)
{
    free(history->runs.items);
    finished_free(&history->finished);
    free(history->paging.spans.items);
    free(history->paging.rounds_kept);
    free(history->checkpoints.items);
    *history = (History){0};
}

const RunRecord *history_run(const History *history, int64_t number)
{
    for (size_t i = 0; i < history->runs.count; i++) {
        if (history->runs.items[i].number == number)
            return &history->runs.items[i];
    }
    return NULL;
}

CheckpointRecord history_find_checkpoint(const History *history, uint64_t checksum)
{
    for (size_t i = history->checkpoints.count; i-- > 0;) {
        if (history->checkpoints.items[i].checksum == checksum)
            return history->checkpoints.items[i];
    }
    return (CheckpointRecord){0};
}

size_t history_search(const History *history, MatrixId id)
{
    size_t low = 0, high = history->finished.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (compare_ids(history->finished.items[middle].id, id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t history_count_in_round(const History *history, uint64_t round)
{
    return history_search(history, (MatrixId){round + 1, 0}) -
           history_search(history, (MatrixId){round, 0});
}

uint64_t history_gap(const History *history, MatrixId id, uint64_t end, size_t *index)
{
    *index = history_search(history, id);
    if (*index < history->finished.count && history->finished.items[*index].id.round == id.round)
        end = history->finished.items[*index].id.matrix;
    return end - id.matrix;
}

Status replay_load(Replay *replay, const Finished *finished)
{
    JournalReader *reader = &replay->reader;
    Record record;
    reader->next = finished->offset;
    TRY(journal_read(reader, &record));
    const bool present = record.kind && record.offset == finished->offset;
    if (present)
        TRY(matrix_record_take(&replay->record, &record));
    if (!present || record.malformed || !matrix_record_has_files(&replay->record))
        return FAIL(STATUS_FAILED, "%s was changed during the run; resume again",
                    reader->journal->path);
    return STATUS_OK;
}

void replay_free(Replay *replay)
{
    journal_reader_free(&replay->reader);
    matrix_record_free(&replay->record);
}
