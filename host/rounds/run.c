/* Computes a job on one device: its rounds in order, a batch at a time, or a live stream. */
#include "rounds/job.h"

#include "core/trace.h"
#include "session/workload.h"

#include <stdlib.h>

static Status on_refusal(void *context, Status failure)
{
    RoundsJob *job = context;
    job->fell_back = true;
    return chooser_fall_back(job->run->chooser, failure);
}

static Status on_opened(void *context, const MatrixInputs *matrix)
{
    return rounds_check_unchanged(&((RoundsJob *)context)->rounds, matrix);
}

/* Nobody hears of a matrix before the journal has it. Those before one that fails are kept. */
static Status report_finished(RoundsJob *job, Batch *batch)
{
    const double start = clock_seconds();
    Status status = STATUS_OK;
    size_t added = 0;
    for (; added < batch->finished; added++) {
        status = result_log_add(&job->result_log, &batch->matrices[added].outputs.record, true);
        if (status != STATUS_OK)
            break;
    }
    if (added)
        TRY(result_log_write(&job->result_log));
    batch->spent.seconds += clock_seconds() - start;
    for (size_t i = 0; i < added; i++)
        TRY(rounds_send_matrix(job, &batch->matrices[i].outputs.record, (offload_result){0}));
    batch_close(batch);
    return status;
}

/* `waiting` matrices in a row are still to be computed. */
static Status run_batch(RoundsJob *job, Batch *batch, MatrixId first, uint64_t waiting)
{
    const Status status = batch_run(batch, first, waiting);
    if (status == STATUS_OK)
        return report_finished(job, batch);
    const Error error = *error_last();
    const bool stopped = report_finished(job, batch) == STATUS_STOPPED;
    *error_last() = error;
    return stopped ? STATUS_STOPPED : status;
}

static Status run_round(RoundsJob *job, Batch *batch, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    if (round > job->settings.first_round) { /* the command has placed the first */
        WorkLeft left = {0};
        TRY(rounds_describe_round(job, round, &left));
        TRY(chooser_place(job->run->chooser, &left));
    }
    MatrixId next = {round, job->settings.first_matrix};
    const uint64_t end = next.matrix + inputs_matrices_in_round(&job->rounds.inputs, round);
    while (next.matrix < end) {
        size_t index;
        const uint64_t waiting = history_gap(&job->result_log.history, next, end, &index);
        TRY(waiting ? run_batch(job, batch, next, waiting) : rounds_repeat_matrix(job, index));
        next.matrix += waiting ? batch->count : 1;
    }
    return rounds_end_round(job, &batch->spent);
}

Status rounds_run(RoundsJob *job)
{
    Batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return FAIL_NO_MEMORY();
    batch->rounds = &job->rounds;
    batch->folder = job->run->folder;
    batch->forecast = &job->forecast;
    batch->owner = (BatchOwner){rounds_poll, on_refusal, on_opened, job};
    job->forecast.current = (MatrixId){job->settings.first_round, job->settings.first_matrix};
    Status status = STATUS_OK;
    for (uint64_t i = 0; status == STATUS_OK && i < job->settings.count; i++)
        status = run_round(job, batch, job->settings.first_round + i);
    batch_free(batch);
    free(batch);
    return status;
}

static Status prepare_for_frame(RoundsJob *job, const MatrixInputs *inputs)
{
    TRY(rounds_fit_formula(&job->rounds, inputs));
    if (job->carrier.rounds && !carrier_is_open(&job->carrier)) {
        TRY(carrier_open(&job->carrier));
        TRY(rounds_fit_formula(&job->rounds, inputs));
    }
    TRY(computation_compile(job->rounds.typed.computation));
    return rounds_poll(job);
}

static Status compute_frame(RoundsJob *job, MatrixInputs *inputs, MatrixOutputs *outputs,
                            RunCounters *counters)
{
    if (job->carrier.rounds)
        return carrier_compute(&job->carrier, 0, inputs, outputs, counters);
    const Binding binding = {inputs->arrays, outputs->arrays.items};
    return computation_run(job->rounds.typed.computation, &binding, 1, counters);
}

/* A frame's latency runs from its last byte's arrival until its answer is out, less compiling. */
static Status answer_frame(RoundsJob *job, MatrixId id, MatrixInputs *inputs,
                           MatrixOutputs *outputs, Spent *spent, Latencies *latencies)
{
    TypedFormula *typed = &job->rounds.typed;
    if (!latencies->count || !typed_formula_fits(typed, inputs))
        TRY(prepare_for_frame(job, inputs));
    const double start = clock_seconds();
    TRY(matrix_outputs_open_due(outputs, typed, job->run->folder, id));
    Status status = compute_frame(job, inputs, outputs, &spent->counters);
    if (!job->carrier.rounds && typed_formula_may_be_stale(typed, status)) {
        matrix_outputs_close(outputs);
        TRY(typed_formula_measure(typed, inputs));
        TRY(matrix_outputs_open_due(outputs, typed, job->run->folder, id));
        status = compute_frame(job, inputs, outputs, &spent->counters);
    }
    if (status != STATUS_OK)
        TRY(matrix_inputs_verify(inputs)); /* a changed file would explain it best */
    TRY(status);
    TRY(matrix_outputs_finish(outputs, inputs));
    if (job->carrier.rounds)
        carrier_advance(&job->carrier, 0);
    spent->seconds += clock_seconds() - start;
    TRY(result_log_add(&job->result_log, &outputs->record, true));
    TRY(rounds_send_matrix(job, &outputs->record, (offload_result){0}));
    TRY(rounds_poll(job));
    latencies_add(latencies, clock_seconds() - start);
    return STATUS_OK;
}

/* Each frame is the next matrix of the only round. While frames keep their shape, and nothing is
 * saved, the loop allocates nothing. */
static Status answer_frames(RoundsJob *job, Latencies *latencies)
{
    SCOPED(matrix_inputs_free) MatrixInputs inputs = {0};
    SCOPED(matrix_outputs_free) MatrixOutputs outputs = {0};
    Spent spent = {0};
    MatrixId id = {job->settings.first_round, job->settings.first_matrix};
    if (job->rounds.typed.computation) /* raw frames have their shape already */
        TRY(computation_compile(job->rounds.typed.computation));
    TRY(rounds_poll(job));
    for (FrameOutcome outcome = FRAME_READY; outcome != FRAME_END;) {
        if (job->carrier.rounds)
            carrier_supply(&job->carrier, 0, &inputs);
        TRY(matrix_inputs_open_frame(&inputs, &job->rounds.inputs, id, &outcome));
        if (outcome == FRAME_INTERRUPTED)
            TRY(rounds_poll(job));
        if (outcome != FRAME_READY)
            continue;
        TRY(answer_frame(job, id, &inputs, &outputs, &spent, latencies));
        matrix_inputs_close(&inputs);
        matrix_outputs_close(&outputs);
        id.matrix++;
    }
    return latencies->count ? rounds_end_round(job, &spent) : STATUS_OK;
}

Status rounds_run_live(RoundsJob *job)
{
    Latencies latencies = {0};
    const Status status = answer_frames(job, &latencies);
    job_run_take_latencies(job->run, &latencies);
    return status;
}
