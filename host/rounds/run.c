/* Runs the rounds in order on one device, a batch at a time. */
#include "rounds/run.h"

#include "core/trace.h"
#include "rounds/batch.h"

#include <stdlib.h>

typedef struct {
    Rounds *rounds;
    ResultLog *result_log;
    const RoundsObserver *observer;
    Batch batch;
    Replay replay;
    RoundReport report;
} RoundsRun;

static Status on_computing(void *context)
{
    const RoundsObserver *observer = ((RoundsRun *)context)->observer;
    return observer->computing(observer->context);
}

static Status on_refusal(void *context, Status failure)
{
    const RoundsObserver *observer = ((RoundsRun *)context)->observer;
    return observer->refused(observer->context, failure);
}

/* Matrices that share a file must all see the version that was checked. */
static Status on_opened(void *context, const MatrixInputs *matrix)
{
    Rounds *rounds = ((RoundsRun *)context)->rounds;
    for (size_t i = 0; i < matrix->count; i++) {
        const InputFile *file = matrix->files[i];
        bool unchanged = true;
        if (file)
            TRY(file_set_has_unchanged(&rounds->input_files, file, &unchanged));
        if (!unchanged)
            return status_at(FAIL(STATUS_FAILED,
                                  "%s was changed or replaced during the run; leave inputs alone "
                                  "until the run is over",
                                  file->path),
                             &rounds->inputs.list.items[i].given.place);
    }
    return STATUS_OK;
}

static Status on_finished(void *context, const MatrixReport *report, MatrixRecord *record)
{
    ResultLog *result_log = ((RoundsRun *)context)->result_log;
    if (record)
        record->run = result_log->run;
    return result_log_add(result_log, report, record);
}

static Status report_finished(RoundsRun *run)
{
    const double start = clock_seconds();
    TRY(result_log_write(run->result_log));
    run->report.seconds += clock_seconds() - start;
    for (size_t i = 0; i < run->batch.finished; i++)
        TRY(run->observer->matrix(run->observer->context, &run->batch.matrices[i].report));
    batch_close(&run->batch);
    return STATUS_OK;
}

/* `waiting` matrices in a row are still to be computed. Those before one that fails are kept. */
static Status run_batch(RoundsRun *run, MatrixId first, uint64_t waiting)
{
    const Status status = batch_run(&run->batch, first, waiting);
    if (status == STATUS_OK)
        return report_finished(run);
    if (!run->batch.finished)
        return status;
    const Error error = *error_last();
    const bool stopped = report_finished(run) == STATUS_STOPPED;
    *error_last() = error;
    return stopped ? STATUS_STOPPED : status;
}

Status rounds_repeat_matrix(ResultLog *result_log, Replay *replay, size_t index,
                            const RoundsObserver *observer, RoundReport *round)
{
    TRY(replay_load(replay, &result_log->history, index, &result_log->rounds->inputs,
                    result_log->folder));
    TRY(result_log_add(result_log, &replay->report, NULL));
    round_report_note(round, &replay->record.shape, replay->record.passes);
    if (++round->resumed_matrices == round->matrices)
        round->earlier_device = replay->report.earlier_device;
    return observer->matrix(observer->context, &replay->report);
}

static Status run_round(RoundsRun *run, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    const uint64_t matrices = inputs_matrices_in_round(&run->rounds->inputs, round);
    run->report = (RoundReport){.round = round, .matrices = matrices};
    MatrixId next = {round, run->rounds->settings->first_matrix};
    TRY(run->observer->place(run->observer->context, round));
    for (const uint64_t end = next.matrix + matrices; next.matrix < end;) {
        size_t index;
        const uint64_t waiting = history_gap(&run->result_log->history, next, end, &index);
        TRY(waiting ? run_batch(run, next, waiting)
                    : rounds_repeat_matrix(run->result_log, &run->replay, index, run->observer,
                                           &run->report));
        next.matrix += waiting ? run->batch.count : 1;
    }
    TRY(result_log_summarise(run->result_log, &run->report));
    return run->observer->round(run->observer->context, &run->report);
}

Status rounds_run(ResultLog *result_log, Forecast *forecast, const RoundsObserver *observer)
{
    RoundsRun *run = calloc(1, sizeof *run);
    if (!run)
        return FAIL_NO_MEMORY();
    run->rounds = run->batch.rounds = result_log->rounds;
    run->result_log = result_log;
    run->observer = observer;
    run->replay.reader.journal = &result_log->journal;
    run->batch.folder = result_log->folder;
    run->batch.forecast = forecast;
    run->batch.tally = &run->report;
    run->batch.owner = (BatchOwner){on_computing, on_refusal, on_opened, on_finished, run};
    run->batch.makes_records = result_log_journals_matrices(result_log);

    const RoundsSettings *settings = result_log->rounds->settings;
    forecast->current = (MatrixId){settings->first_round, settings->first_matrix};
    Status status = STATUS_OK;
    for (uint64_t i = 0; status == STATUS_OK && i < settings->count; i++)
        status = run_round(run, settings->first_round + i);

    batch_free(&run->batch);
    replay_free(&run->replay);
    free(run);
    return status;
}
