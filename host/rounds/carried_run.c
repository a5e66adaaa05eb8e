/* Computes a job with `carry`: its rounds in order, a matrix at a time, with checkpoints. A round
 * may take a microsecond, so the caller is polled, and the journal written, only by the clock. */
#include "rounds/job.h"

#include "core/trace.h"

#include <inttypes.h>
#include <math.h>

#define POLL_EVERY_SECONDS 0.01
/* Unless the job sets the interval, it is at least this, and so many times a checkpoint's cost. */
#define LEAST_INTERVAL_SECONDS 1.0
#define INTERVAL_IN_CHECKPOINTS 50
/* The cost of the first, in bytes a second. */
#define ASSUMED_CHECKPOINT_RATE 5e8

typedef struct {
    RoundsJob *job;
    MatrixInputs inputs;
    MatrixOutputs outputs;
    Spent spent;
    double polled_at, checkpoint_due_at;
    bool has_progress; /* that no checkpoint has */
} CarriedRun;

static Status poll_now(CarriedRun *run)
{
    run->polled_at = clock_seconds();
    TRY(result_log_write(&run->job->result_log));
    return poll_caller(run->job->result_log.poll);
}

static Status poll_if_due(CarriedRun *run)
{
    return clock_seconds() - run->polled_at < POLL_EVERY_SECONDS ? STATUS_OK : poll_now(run);
}

static Status on_chunk(void *context, double done)
{
    CarriedRun *run = context;
    if (done < 1)
        forecast_advance(&run->job->forecast, done);
    return poll_if_due(run);
}

static void schedule_checkpoint(CarriedRun *run, double cost)
{
    const double given = run->job->settings.checkpoint_seconds;
    run->checkpoint_due_at =
        clock_seconds() +
        (given >= 0 ? given : fmax(LEAST_INTERVAL_SECONDS, INTERVAL_IN_CHECKPOINTS * cost));
}

/* It does not poll, since a stop would only have to begin it again. */
static Status take_checkpoint(CarriedRun *run)
{
    RoundsJob *job = run->job;
    if (!run->has_progress || !result_log_journals_matrices(&job->result_log))
        return STATUS_OK;
    TRACE("checkpoint");
    const double start = clock_seconds();
    run->has_progress = false;
    SCOPED_FILE file = {0};
    TRY(output_folder_begin_file(job->run->folder, STATE_FILE, &file));
    TRY(state_file_write(&job->carrier, &file, &run->spent.counters));
    TRY(result_log_commit_checkpoint(&job->result_log, &file));
    schedule_checkpoint(run, clock_seconds() - start);
    return STATUS_OK;
}

/* A run with nothing left to compute never gets here. */
static Status open_carrier(CarriedRun *run)
{
    RoundsJob *job = run->job;
    TRY(carrier_open(&job->carrier));
    TRY(state_file_load(&job->checkpoint, &job->carrier));
    state_file_close(&job->checkpoint);
    schedule_checkpoint(run, (double)job->rounds.carry.state_bytes / ASSUMED_CHECKPOINT_RATE);
    return STATUS_OK;
}

static Status prepare_formula(CarriedRun *run, double *start)
{
    Rounds *rounds = &run->job->rounds;
    if (typed_formula_fits(&rounds->typed, &run->inputs))
        return STATUS_OK;
    const double paused_at = clock_seconds();
    TRY(poll_if_due(run));
    TRY(rounds_fit_formula(rounds, &run->inputs));
    TRY(computation_compile(rounds->typed.computation));
    *start += clock_seconds() - paused_at;
    return STATUS_OK;
}

static Status compute(CarriedRun *run, MatrixId id, uint64_t matrix)
{
    RoundsJob *job = run->job;
    TRY(matrix_outputs_open_due(&run->outputs, &job->rounds.typed, job->run->folder, id));
    Status status =
        carrier_compute(&job->carrier, matrix, &run->inputs, &run->outputs, &run->spent.counters);
    if (status == STATUS_INVALID)
        error_add_context("round %" PRIu64 ", matrix %" PRIu64, id.round, id.matrix);
    /* The caller's last word before results count: it may know of a fault in a mapped file. */
    if (status == STATUS_OK && (run->inputs.stamps.count || job->carrier.store.file_size))
        status = poll_caller(job->result_log.poll);
    if (status != STATUS_OK)
        TRY(matrix_inputs_verify(&run->inputs)); /* a changed file would explain it best */
    TRY(status);
    return matrix_outputs_finish(&run->outputs, &run->inputs);
}

/* The states advance exactly when the journal gains the matrix, so that a checkpoint may follow any
 * failure. */
static Status run_matrix(CarriedRun *run, MatrixId id)
{
    RoundsJob *job = run->job;
    const uint64_t matrix = id.matrix - job->settings.first_matrix;
    if (job->settings.first_round + job->carrier.rounds_done[matrix] != id.round)
        return FAIL(STATUS_FAILED, "internal error: the carried values are of another round");
    if (!job->carrier.store.executor)
        TRY(open_carrier(run));
    double start = clock_seconds();
    carrier_supply(&job->carrier, matrix, &run->inputs);
    TRY(rounds_open_matrix(&job->rounds, id, &run->inputs));
    TRY(rounds_check_unchanged(&job->rounds, &run->inputs));
    TRY(prepare_formula(run, &start));
    forecast_begin_batch(&job->forecast, id, 1,
                         typed_formula_mean_cost(&job->rounds.typed, id.round, 1));
    TRY(compute(run, id, matrix));
    forecast_advance(&job->forecast, 1);
    TRY(result_log_add(&job->result_log, &run->outputs.record, true));
    carrier_advance(&job->carrier, matrix);
    run->has_progress = true;
    run->spent.seconds += clock_seconds() - start;
    TRY(rounds_send_matrix(job, &run->outputs.record, (offload_result){0}));
    matrix_inputs_close(&run->inputs);
    matrix_outputs_close(&run->outputs);
    return poll_if_due(run);
}

static Status run_round(CarriedRun *run, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    RoundsJob *job = run->job;
    for (uint64_t i = 0; i < job->carrier.matrices; i++) {
        const MatrixId id = {round, job->settings.first_matrix + i};
        size_t index;
        const bool waits = history_gap(&job->result_log.history, id, id.matrix + 1, &index);
        TRY(waits ? run_matrix(run, id) : rounds_repeat_matrix(job, index));
    }
    if (round == rounds_last(&job->settings) || clock_seconds() >= run->checkpoint_due_at)
        TRY(take_checkpoint(run));
    return rounds_end_round(job, &run->spent);
}

Status rounds_run_carried(RoundsJob *job)
{
    CarriedRun run = {.job = job};
    job->run->between_chunks = on_chunk;
    job->run->chunk_context = &run;
    job->forecast.current = (MatrixId){job->settings.first_round, job->settings.first_matrix};
    Status status = STATUS_OK;
    for (uint64_t i = 0; status == STATUS_OK && i < job->settings.count; i++)
        status = run_round(&run, job->settings.first_round + i);
    job->run->between_chunks = NULL;
    /* What a device or a disk gives back after its own failure is not to be trusted. */
    if (status == STATUS_STOPPED || status == STATUS_INVALID) {
        const Error error = *error_last();
        take_checkpoint(&run);
        *error_last() = error;
    }
    matrix_inputs_free(&run.inputs);
    matrix_outputs_free(&run.outputs);
    return status;
}
