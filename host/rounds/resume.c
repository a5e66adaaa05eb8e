/* Starts a run in its output folder: from nothing, or from where earlier runs stopped. */
#include "rounds/job.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define MOST_SECONDS_REPEATED_UNASKED 60

typedef struct {
    RoundsJob *job;
    RunRecord run;
    MatrixInputs *now; /* only its stamps */
    uint64_t withdrawn;
    uint64_t past_checkpoint; /* withdrawn only for want of their carried values */
    uint64_t started_again;   /* matrix numbers that cannot go on from the checkpoint */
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
    if (!parse_saved_name(name, rounds->settings->save_format, &length, id) ||
        !is_in_job(&rounds->inputs, *id))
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
    if (before->size == now->size && before->modified_ns == now->modified_ns)
        return STATUS_OK;
    if (!now->parts->sums.count)
        return refuse_changed_file(now->name, before->size, now->size);
    return FAIL(STATUS_INVALID,
                "cannot resume, because a file of the input %s has been changed, added or removed "
                "(the last to be touched was %s); put the earlier files back (cp -p keeps "
                "times), " OR_START_AGAIN,
                now->name, now->parts->last_touched.data);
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
        append_saved_name(&path, recorded->value.name, record->id, settings->save_format);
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

/* Refuses to resume, or marks the matrix as withdrawn if it has to be computed again. */
static Status judge(Resumption *resumption, Finished *finished, MatrixCost *cost)
{
    ResultLog *result_log = &resumption->job->result_log;
    const Inputs *inputs = &resumption->job->rounds.inputs;
    const MatrixRecord *record = &result_log->replay.record;
    TRY(poll_caller(result_log->poll));
    TRY(check_still_in_job(inputs, finished->id));
    TRY(replay_load(&result_log->replay, finished));
    TRY(check_input_files(inputs, record, resumption->now));

    *cost = cost_of_record(record);
    const bool synced = finished->offset < result_log->history.synced_to;
    const bool cached =
        finished->offset > result_log->history.lost_to && ran_since_boot(resumption, record->run);
    finished->withdrawn = !saved_files_are_present(resumption->job, record) ||
                          lacks_last_files(inputs->settings, record) ||
                          (cost->saved_bytes && !synced && !cached);
    resumption->withdrawn += finished->withdrawn;
    if (!finished->withdrawn && !synced)
        result_log_note_files(result_log, record);
    return STATUS_OK;
}

static Status judge_independent_rounds(Resumption *resumption)
{
    ResultLog *result_log = &resumption->job->result_log;
    History *history = &result_log->history;
    for (size_t i = 0; i < history->finished.count; i++) {
        Finished *finished = &history->finished.items[i];
        MatrixCost cost;
        TRY(judge(resumption, finished, &cost));
        if (finished->withdrawn)
            history_put_withdrawal(&result_log->journal, finished->id);
        else
            forecast_skip(&resumption->job->forecast, 1, cost);
    }
    finished_keep_latest(&history->finished);
    history->finished_count = history->finished.count;
    return STATUS_OK;
}

/* What the journal has of one matrix number, in the rounds so far. */
typedef struct {
    uint64_t latest_offset;
    uint32_t judged, sound;
    /* Its first rounds, while they are sound and are the ones that led to the checkpoint. */
    uint32_t good;
    uint64_t last_good_offset;
    MatrixCost good_cost;
} Sequence;

/* Starting again cannot be undone, and files are often moved away only to make room. */
static Status check_loss_is_small(const RoundsJob *job, MatrixId id)
{
    if (job->checkpoint.record.seconds < MOST_SECONDS_REPEATED_UNASKED)
        return STATUS_OK;
    uint64_t rounds = 0;
    for (uint64_t i = 0; i < job->carrier.matrices; i++)
        rounds = max_u64(rounds, job->carrier.rounds_done[i]);
    const uint64_t next = job->settings.first_round + rounds;
    return FAIL(STATUS_INVALID,
                "cannot resume, because a file that round %" PRIu64 ", matrix %" PRIu64
                " should have saved is missing or has another size, and making it would repeat up "
                "to %.0f minutes of work. Put it back; or set rounds.save_from to %" PRIu64
                " and have rounds.count reach that round, to go on without the earlier files of "
                "`save`; or remove %s, to compute it all again",
                id.round, id.matrix, ceil(job->checkpoint.record.seconds / 60), next,
                job->checkpoint.path);
}

/* A record is void if one about an earlier round of its matrix number came after it. */
static Status judge_in_sequence(Resumption *resumption, Sequence *sequences, Finished *finished)
{
    const RoundsJob *job = resumption->job;
    const uint64_t matrix = finished->id.matrix - job->settings.first_matrix;
    if (matrix >= job->carrier.matrices)
        return finished->withdrawn ? STATUS_OK
                                   : check_still_in_job(&job->rounds.inputs, finished->id);
    Sequence *sequence = &sequences[matrix];
    const bool is_void = finished->offset < sequence->latest_offset;
    sequence->latest_offset = max_u64(sequence->latest_offset, finished->offset);
    if (is_void || finished->withdrawn)
        return STATUS_OK;
    MatrixCost cost;
    TRY(judge(resumption, finished, &cost));
    sequence->judged++;
    sequence->sound += !finished->withdrawn;
    if (finished->offset > job->checkpoint.record.offset ||
        sequence->good == job->carrier.rounds_done[matrix] ||
        finished->id.round != job->settings.first_round + sequence->good)
        return STATUS_OK;
    if (finished->withdrawn)
        return check_loss_is_small(job, finished->id);
    sequence->good++;
    sequence->last_good_offset = finished->offset;
    sequence->good_cost.input_bytes += cost.input_bytes;
    sequence->good_cost.saved_bytes += cost.saved_bytes;
    return STATUS_OK;
}

/* A matrix number goes on from the checkpoint only if all its rounds up to there are good.
 * Otherwise it starts again. One withdrawal voids all its later records. */
static void settle_sequence(Resumption *resumption, uint64_t matrix, const Sequence *sequence)
{
    RoundsJob *job = resumption->job;
    History *history = &job->result_log.history;
    const bool starts_again = sequence->good < job->carrier.rounds_done[matrix];
    const uint32_t kept = starts_again ? 0 : sequence->good;
    job->carrier.rounds_done[matrix] = history->paging.rounds_kept[matrix] = kept;
    resumption->started_again += starts_again;
    resumption->past_checkpoint += sequence->sound - kept;
    const MatrixId next = {job->settings.first_round + kept, job->settings.first_matrix + matrix};
    if (sequence->judged > kept)
        history_put_withdrawal(&job->result_log.journal, next);
    if (!kept)
        return;
    forecast_skip(&job->forecast, kept, sequence->good_cost);
    history->finished_count += kept;
    if (next.round > history->last.id.round)
        history->last =
            (Finished){{next.round - 1, next.matrix}, .offset = sequence->last_good_offset};
}

static Status judge_carried_rounds(Resumption *resumption)
{
    RoundsJob *job = resumption->job;
    ResultLog *result_log = &job->result_log;
    History *history = &result_log->history;
    TRY(state_file_open(&job->checkpoint, result_log->folder, history, &job->carrier));
    SCOPED_MEMORY Sequence *sequences = NULL;
    TRY(ALLOCATE(sequences, job->carrier.matrices));
    TRY(ALLOCATE(history->paging.rounds_kept, job->carrier.matrices));
    SCOPED(finished_free) FinishedList page = {0};
    for (uint64_t round = 0; round != NO_MORE_ROUNDS;) {
        TRY(history_read_page(history, &result_log->journal, &round, &page));
        for (size_t i = 0; i < page.count; i++)
            TRY(judge_in_sequence(resumption, sequences, &page.items[i]));
    }
    for (uint64_t matrix = 0; matrix < job->carrier.matrices; matrix++)
        settle_sequence(resumption, matrix, &sequences[matrix]);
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
    const RoundsSettings *settings = &resumption->job->settings;
    if (rounds_carry(settings))
        history_use_pages(history, (MatrixId){settings->first_round, settings->first_matrix},
                          resumption->job->carrier.matrices);
    TRY(journal_open(&result_log->journal, path));
    TRY(history_read(history, &result_log->journal, &resumption->job->run->fingerprint));
    if (!history->has_job) {
        text_printf(notice, "%s does not say which job it is for, so the run starts again", path);
        history_free(&result_log->history);
        journal_close(&result_log->journal);
        return STATUS_OK;
    }
    TRY(rounds_carry(settings) ? judge_carried_rounds(resumption)
                               : judge_independent_rounds(resumption));
    text_printf(notice, "resuming; matrices already finished: %" PRIu64, history->finished_count);
    if (resumption->withdrawn)
        text_printf(notice, "; to compute again, for a missing or doubtful file: %" PRIu64,
                    resumption->withdrawn);
    if (resumption->past_checkpoint)
        text_printf(notice, "; to compute again, %s: %" PRIu64,
                    resumption->job->checkpoint.is_doubtful ? "since the checkpoint " STATE_FILE
                                                              " is missing or damaged"
                                                            : "for their carried values",
                    resumption->past_checkpoint);
    if (resumption->started_again)
        text_printf(notice, "; matrix numbers that go back to the first round: %" PRIu64,
                    resumption->started_again);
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
