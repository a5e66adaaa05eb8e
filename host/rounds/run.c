/* Computes a job on one device: its rounds in order, a batch at a time, or a live stream. */
#include "rounds/job.h"

#include "core/trace.h"
#include "session/chooser.h"

#include <stdlib.h>

typedef struct {
    RoundsJob *job;
    Batch batch;
    Replay replay;
    RoundReport report;
} RoundsRun;

static Status on_refusal(void *context, Status failure)
{
    RoundsJob *job = context;
    job->fell_back = true;
    return chooser_fall_back(job->run->chooser, failure);
}

/* Matrices that share a file must all see the version that was checked. */
static Status on_opened(void *context, const MatrixInputs *matrix)
{
    Rounds *rounds = &((RoundsJob *)context)->rounds;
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
    ResultLog *result_log = &((RoundsJob *)context)->result_log;
    if (record)
        record->run = result_log->run;
    return result_log_add(result_log, report, record);
}

static Status report_finished(RoundsRun *run)
{
    const double start = clock_seconds();
    TRY(result_log_write(&run->job->result_log));
    run->report.seconds += clock_seconds() - start;
    for (size_t i = 0; i < run->batch.finished; i++)
        TRY(rounds_send_matrix(run->job, &run->batch.matrices[i].report));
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

Status rounds_repeat_matrix(RoundsJob *job, Replay *replay, size_t index, RoundReport *round)
{
    ResultLog *result_log = &job->result_log;
    TRY(replay_load(replay, &result_log->history, index, &job->rounds.inputs, result_log->folder));
    TRY(result_log_add(result_log, &replay->report, NULL));
    round_report_note(round, &replay->record.shape, replay->record.passes);
    if (++round->resumed_matrices == round->matrices)
        round->earlier_device = replay->report.earlier_device;
    return rounds_send_matrix(job, &replay->report);
}

static Status run_round(RoundsRun *run, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    const uint64_t matrices = inputs_matrices_in_round(&run->job->rounds.inputs, round);
    run->report = (RoundReport){.round = round, .matrices = matrices};
    MatrixId next = {round, run->job->rounds.settings->first_matrix};
    if (round > run->job->settings.first_round)
        TRY(rounds_place(run->job, round));
    for (const uint64_t end = next.matrix + matrices; next.matrix < end;) {
        size_t index;
        const uint64_t waiting = history_gap(&run->job->result_log.history, next, end, &index);
        TRY(waiting ? run_batch(run, next, waiting)
                    : rounds_repeat_matrix(run->job, &run->replay, index, &run->report));
        next.matrix += waiting ? run->batch.count : 1;
    }
    return rounds_end_round(run->job, &run->report);
}

Status rounds_run(RoundsJob *job)
{
    RoundsRun *run = calloc(1, sizeof *run);
    if (!run)
        return FAIL_NO_MEMORY();
    run->job = job;
    run->replay.reader.journal = &job->result_log.journal;
    run->batch.rounds = &job->rounds;
    run->batch.folder = job->run->folder;
    run->batch.forecast = &job->forecast;
    run->batch.tally = &run->report;
    run->batch.owner = (BatchOwner){rounds_poll, on_refusal, on_opened, on_finished, job};
    run->batch.makes_records = result_log_journals_matrices(&job->result_log);
    job->forecast.current = (MatrixId){job->settings.first_round, job->settings.first_matrix};
    Status status = STATUS_OK;
    for (uint64_t i = 0; status == STATUS_OK && i < job->settings.count; i++)
        status = run_round(run, job->settings.first_round + i);
    batch_free(&run->batch);
    replay_free(&run->replay);
    free(run);
    return status;
}

/* A live stream: each frame is the next matrix of the only round. While frames keep their shape,
 * and nothing is saved, the loop allocates nothing. */
typedef struct {
    RoundsJob *job;
    MatrixInputs inputs;
    MatrixOutputs outputs;
    MatchedFiles files;
    RoundReport report;
} LiveRun;

static Status compile_for_frame(LiveRun *run)
{
    Rounds *rounds = &run->job->rounds;
    TRY(rounds_fit_formula(rounds, &run->inputs));
    TRY(computation_compile(rounds->typed.computation));
    return rounds_poll(run->job);
}

static Status compute_frame(LiveRun *run, MatrixId id)
{
    const TypedFormula *typed = &run->job->rounds.typed;
    TRY(matrix_outputs_open(&run->outputs, typed, run->job->run->folder, id));
    const Binding binding = {run->inputs.arrays, run->outputs.arrays.items};
    const Status status = computation_run(typed->computation, &binding, 1, &run->report.counters);
    TRY(matrix_inputs_verify(&run->inputs)); /* a changed file explains a failure best */
    TRY(status);
    TRY(matrix_inputs_check_crcs(&run->inputs, run->job->rounds.settings->poll));
    return matrix_outputs_finish(&run->outputs, typed, run->job->run->folder, id);
}

/* A frame's latency runs from its last byte's arrival until its answer is out, less compiling. */
static Status answer_frame(LiveRun *run, MatrixId id, Latencies *latencies)
{
    const TypedFormula *typed = &run->job->rounds.typed;
    if (!latencies->count || !typed_formula_fits(typed, &run->inputs))
        TRY(compile_for_frame(run));
    const double start = clock_seconds();
    TRY(compute_frame(run, id));
    run->report.seconds += clock_seconds() - start;
    TRY(find_matched_files(typed->inputs, id, &run->files));
    const MatrixReport report = matrix_outputs_report(&run->outputs, id, &run->files);
    result_log_note_frame(&run->job->result_log, id);
    TRY(result_log_add(&run->job->result_log, &report, NULL));
    TRY(rounds_send_matrix(run->job, &report));
    TRY(rounds_poll(run->job));
    latencies_add(latencies, clock_seconds() - start);

    const Shape shape = largest_input_shape(&run->inputs);
    round_report_note(&run->report, &shape, computation_passes(typed->computation));
    run->report.input_bytes += computation_input_bytes(typed->computation);
    run->report.matrices++;
    return STATUS_OK;
}

static Status answer_frames(LiveRun *run, Latencies *latencies)
{
    Rounds *rounds = &run->job->rounds;
    MatrixId id = {rounds->settings->first_round, rounds->settings->first_matrix};
    run->report.round = id.round;
    if (rounds->typed.computation) /* raw frames have their shape already */
        TRY(computation_compile(rounds->typed.computation));
    TRY(rounds_poll(run->job));
    for (FrameOutcome outcome = FRAME_READY; outcome != FRAME_END;) {
        TRY(matrix_inputs_open_frame(&run->inputs, &rounds->inputs, id, &outcome));
        if (outcome == FRAME_INTERRUPTED)
            TRY(rounds_poll(run->job));
        if (outcome != FRAME_READY)
            continue;
        TRY(answer_frame(run, id, latencies));
        matrix_inputs_close(&run->inputs);
        matrix_outputs_close(&run->outputs);
        id.matrix++;
    }
    if (!run->report.matrices)
        return STATUS_OK;
    return rounds_end_round(run->job, &run->report);
}

Status rounds_run_live(RoundsJob *job)
{
    Latencies *latencies = calloc(1, sizeof *latencies);
    if (!latencies)
        return FAIL_NO_MEMORY();
    LiveRun run = {.job = job};
    const Status status = answer_frames(&run, latencies);
    job_run_take_latencies(job->run, latencies);
    free(latencies);
    matrix_inputs_free(&run.inputs);
    matrix_outputs_free(&run.outputs);
    free(run.files.items);
    return status;
}
