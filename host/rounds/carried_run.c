/* When a job with `carry` takes checkpoints, and how one device computes it. A round may take a
 * microsecond, so the caller is polled, and the journal written, only by the clock. */
#include "rounds/job.h"

#include "core/trace.h"

#include <math.h>

#define POLL_EVERY_SECONDS 0.01
/* Unless the job sets the interval, it is at least this, and so many times a checkpoint's cost. */
#define LEAST_INTERVAL_SECONDS 1.0
#define INTERVAL_IN_CHECKPOINTS 50
/* For the cost of the first, in bytes a second. */
#define ASSUMED_CHECKPOINT_RATE 5e8

static void schedule_checkpoint(RoundsJob *job, double cost)
{
    const double given = job->settings.checkpoint_seconds;
    job->checkpoint_due_at =
        clock_seconds() +
        (given >= 0 ? given : fmax(LEAST_INTERVAL_SECONDS, INTERVAL_IN_CHECKPOINTS * cost));
}

void rounds_close_checkpoint(RoundsJob *job)
{
    job->began_at = clock_seconds() - job->checkpoint.record.seconds;
    state_file_close(&job->checkpoint);
    schedule_checkpoint(job, (double)job->rounds.carry.state_bytes / ASSUMED_CHECKPOINT_RATE);
}

/* On one device it does not poll, since a stop would only have to begin it again. */
static Status take_checkpoint(RoundsJob *job, RunCounters *counters)
{
    if (!job->is_past_checkpoint || !result_log_journals_matrices(&job->result_log))
        return STATUS_OK;
    TRACE("checkpoint");
    const double start = clock_seconds();
    job->is_past_checkpoint = false;
    SCOPED_FILE file = {0};
    TRY(state_file_begin(job->run->folder, &file));
    uint64_t offset = STATE_FILE_HEADING_BYTES;
    TRY(job->team.worker ? team_gather_states(job, &file, counters)
                         : state_file_append(&job->carrier, file.fd, file.path, &offset, counters));
    /* Saved files and the journal have to be synced anyway. That takes longer the longer it is put
     * off, so counting it would stretch each interval more than the last. */
    double syncing_seconds;
    TRY(result_log_commit_checkpoint(&job->result_log, &file, start - job->began_at,
                                     &syncing_seconds));
    schedule_checkpoint(job, clock_seconds() - start - syncing_seconds);
    return STATUS_OK;
}

Status rounds_checkpoint_if_due(RoundsJob *job, uint64_t round, RunCounters *counters)
{
    const bool is_due =
        round == rounds_last(&job->settings) || clock_seconds() >= job->checkpoint_due_at;
    return is_due ? take_checkpoint(job, counters) : STATUS_OK;
}

typedef struct {
    RoundsJob *job;
    Batch batch;
    double polled_at;
} CarriedRun;

static Status poll_if_due(CarriedRun *run)
{
    const double now = clock_seconds();
    if (now - run->polled_at < POLL_EVERY_SECONDS)
        return STATUS_OK;
    run->polled_at = now;
    TRY(result_log_write(&run->job->result_log));
    return poll_caller(run->job->result_log.poll);
}

/* The caller may know of a fault in a mapped file, so results that read one cannot count before it
 * has been asked. */
static Status poll_around_matrix(void *context)
{
    CarriedRun *run = context;
    if (run->batch.matrices[0].inputs.stamps.count || run->job->carrier.store.file_size)
        TRY(poll_caller(run->job->result_log.poll));
    return poll_if_due(run);
}

static Status on_chunk(void *context, double done)
{
    CarriedRun *run = context;
    if (done < 1)
        forecast_advance(&run->job->forecast, done);
    return poll_if_due(run);
}

static Status on_opened(void *context, const MatrixInputs *matrix)
{
    return rounds_check_unchanged(&((CarriedRun *)context)->job->rounds, matrix);
}

/* A run with nothing left to compute never loads the checkpoint. */
static Status run_matrix(CarriedRun *run, MatrixId id)
{
    RoundsJob *job = run->job;
    if (!carrier_is_open(&job->carrier)) {
        TRY(carrier_open(&job->carrier));
        TRY(state_file_load(&job->checkpoint, &job->carrier));
        rounds_close_checkpoint(job);
    }
    TRY(batch_run(&run->batch, id, 1));
    MatrixRecord *record = &run->batch.matrices[0].outputs.record;
    const Status status = result_log_add(&job->result_log, record, true);
    job->is_past_checkpoint = status == STATUS_OK; /* none may be ahead of the journal */
    TRY(status);
    TRY(rounds_send_matrix(job, record, (offload_result){0}));
    batch_close(&run->batch);
    return STATUS_OK;
}

static Status run_round(CarriedRun *run, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    RoundsJob *job = run->job;
    RunCounters *counters = &run->batch.spent.counters;
    TRY(history_turn_to(&job->result_log.history, &job->result_log.journal, round));
    for (uint64_t i = 0; i < job->carrier.matrices; i++) {
        /* A round may take hours. An interval of 0 asks for one to a round. */
        if (i && job->is_past_checkpoint && job->settings.checkpoint_seconds != 0 &&
            clock_seconds() >= job->checkpoint_due_at)
            TRY(take_checkpoint(job, counters));
        const MatrixId id = {round, job->settings.first_matrix + i};
        size_t index;
        const bool waits = history_gap(&job->result_log.history, id, id.matrix + 1, &index);
        TRY(waits ? run_matrix(run, id) : rounds_repeat_matrix(job, index));
    }
    TRY(rounds_checkpoint_if_due(job, round, counters));
    return rounds_end_round(job, &run->batch.spent);
}

Status rounds_run_carried(RoundsJob *job)
{
    SCOPED_MEMORY CarriedRun *run = NULL;
    TRY(ALLOCATE(run, 1));
    run->job = job;
    run->batch.rounds = &job->rounds;
    run->batch.folder = job->run->folder;
    run->batch.forecast = &job->forecast;
    run->batch.owner = (BatchOwner){poll_around_matrix, NULL, on_opened, run};
    run->batch.carrier = &job->carrier;
    job->run->between_chunks = on_chunk;
    job->run->chunk_context = run;
    job->forecast.current = (MatrixId){job->settings.first_round, job->settings.first_matrix};
    Status status = STATUS_OK;
    for (uint64_t i = 0; status == STATUS_OK && i < job->settings.count; i++)
        status = run_round(run, job->settings.first_round + i);
    job->run->between_chunks = NULL;
    /* What a device or a disk gives back after its own failure is not to be trusted. */
    if (status == STATUS_STOPPED || status == STATUS_INVALID) {
        const Error error = *error_last();
        take_checkpoint(job, &run->batch.spent.counters);
        *error_last() = error;
    }
    batch_free(&run->batch);
    return status;
}
