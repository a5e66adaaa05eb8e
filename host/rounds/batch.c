#include "rounds/batch.h"

#include "core/trace.h"

#include <inttypes.h>
#include <sys/resource.h>

enum { MOST_ARRAYS_IN_BATCH = 4096 };
#define MOST_OUTPUT_BYTES_IN_BATCH (2 * MIB)

static void pause_clock(Batch *batch)
{
    batch->spent.seconds += clock_seconds() - batch->resumed_at;
}

static MatrixId id_in_batch(const Batch *batch, size_t index)
{
    return (MatrixId){batch->first.round, batch->first.matrix + index};
}

/* A quarter of the limit, since the process and the device's driver have files of their own. */
static uint64_t file_allowance(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 4 : 0;
}

static uint64_t batch_limit(const Batch *batch, uint64_t waiting)
{
    const Rounds *rounds = batch->rounds;
    const uint64_t files = rounds->typed.files + rounds->inputs.files_per_matrix;
    const uint64_t arrays = rounds->typed.values.count + rounds->inputs.list.count;
    uint64_t limit = rounds->typed.lengths.count ? 1 : min_u64(LARGEST_BATCH, waiting);
    limit = min_u64(limit, computation_batch_limit(rounds->typed.computation));
    limit = min_u64(limit, batch->file_allowance / max_u64(files, 1));
    limit = min_u64(limit, MOST_ARRAYS_IN_BATCH / max_u64(arrays, 1));
    return min_u64(limit, MOST_OUTPUT_BYTES_IN_BATCH / max_u64(rounds->typed.memory_bytes, 1));
}

static Status open_inputs(Batch *batch, size_t index)
{
    MatrixInputs *matrix = &batch->matrices[index].inputs;
    batch->most_opened = max_u64(batch->most_opened, index + 1);
    TRY(rounds_open_matrix(batch->rounds, id_in_batch(batch, index), matrix));
    return batch->owner.opened(batch->owner.context, matrix);
}

static Status compile_formula(Batch *batch)
{
    TypedFormula *typed = &batch->rounds->typed;
    if (batch->carrier)
        TRY(rounds_fit_formula(batch->rounds, &batch->matrices[0].inputs));
    else if (!typed_formula_fits(typed, &batch->matrices[0].inputs))
        TRY(typed_formula_make(typed, &batch->matrices[0].inputs));
    return computation_compile(typed->computation);
}

static Status prepare_formula(Batch *batch)
{
    TRY(batch->owner.poll(batch->owner.context));
    const Status status = compile_formula(batch);
    if (status == STATUS_OK || !batch->owner.refused)
        return status;
    TRY(batch->owner.refused(batch->owner.context, status));
    return compile_formula(batch);
}

/* A matrix that cannot be opened ends the batch, and fails as the first of the next. */
Status batch_open_inputs(Batch *batch, MatrixId first, uint64_t waiting)
{
    TRACE("open inputs");
    const TypedFormula *typed = &batch->rounds->typed;
    batch->first = first;
    batch->count = batch->finished = 0;
    if (!batch->file_allowance)
        batch->file_allowance = file_allowance();
    batch->resumed_at = clock_seconds();
    TRY(open_inputs(batch, 0));
    pause_clock(batch);
    const double paused_at = clock_seconds();
    TRY(prepare_formula(batch));
    batch->resumed_at = clock_seconds();
    batch->spent.compiling_seconds += batch->resumed_at - paused_at;

    const uint64_t limit = batch_limit(batch, waiting);
    for (batch->count = 1; batch->count < limit; batch->count++) {
        MatrixInputs *next = &batch->matrices[batch->count].inputs;
        if (open_inputs(batch, batch->count) != STATUS_OK || !typed_formula_fits(typed, next)) {
            matrix_inputs_close(next);
            break;
        }
    }
    forecast_begin_batch(batch->forecast, first, batch->count,
                         typed_formula_mean_cost(typed, first.round, 1));
    return STATUS_OK;
}

Status batch_judge_computing(Batch *batch, Status outcome)
{
    pause_clock(batch);
    /* The caller's last word before results count: it may know of a fault in a mapped file. */
    const Status status = outcome == STATUS_OK ? batch->owner.poll(batch->owner.context) : outcome;
    batch->resumed_at = clock_seconds();
    for (size_t i = 0; status != STATUS_OK && i < batch->count; i++)
        TRY(matrix_inputs_verify(&batch->matrices[i].inputs)); /* that would explain it best */
    return status;
}

Status batch_finish(Batch *batch)
{
    for (; batch->finished < batch->count; batch->finished++) {
        OpenMatrix *matrix = &batch->matrices[batch->finished];
        matrix->inputs.follows_in_batch = batch->finished > 0;
        TRY(matrix_outputs_finish(&matrix->outputs, &matrix->inputs));
        matrix_inputs_close(&matrix->inputs);
    }
    pause_clock(batch);
    forecast_advance(batch->forecast, 1);
    return STATUS_OK;
}

/* The matrices that were complete before a failure count, as they would have one at a time. */
static Status finish_salvaged(Batch *batch, size_t salvaged)
{
    const Error error = *error_last();
    const size_t opened = batch->count;
    batch->count = salvaged;
    Status status = batch_judge_computing(batch, STATUS_OK);
    if (status == STATUS_OK)
        status = batch_finish(batch);
    batch->count = opened;
    return status == STATUS_STOPPED ? status : fail_with(&error);
}

/* After an error in some matrix's values, such as an overflow: computes them one at a time, up to
 * the one that has it. Returns how many come before that. */
static size_t find_faulty_matrix(Batch *batch)
{
    size_t index = 0;
    while (batch->count > 1 && index < batch->count &&
           computation_run(batch->rounds->typed.computation, &batch->bindings[index], 1,
                           &batch->spent.counters) == STATUS_OK)
        index++;
    const RoundsSettings *settings = batch->rounds->inputs.settings;
    const MatrixId id = id_in_batch(batch, index);
    if (settings->count > 1 || inputs_matrices_in_round(&batch->rounds->inputs, id.round) > 1)
        error_add_context("round %" PRIu64 ", matrix %" PRIu64, id.round, id.matrix);
    return index;
}

static Status open_outputs(Batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        OpenMatrix *matrix = &batch->matrices[i];
        TRY(matrix_outputs_open(&matrix->outputs, &batch->rounds->typed, batch->folder,
                                id_in_batch(batch, i)));
        batch->bindings[i] = (Binding){matrix->inputs.arrays, matrix->outputs.arrays.items};
    }
    return STATUS_OK;
}

static Status compute(Batch *batch)
{
    return batch_judge_computing(batch,
                                 computation_run(batch->rounds->typed.computation, batch->bindings,
                                                 batch->count, &batch->spent.counters));
}

/* Leaves the batch its first matrix, with the lengths that this needs. */
static Status measure_first(Batch *batch)
{
    batch_close(batch);
    while (batch->count > 1)
        matrix_inputs_close(&batch->matrices[--batch->count].inputs);
    TypedFormula *typed = &batch->rounds->typed;
    if (typed_formula_measure(typed, &batch->matrices[0].inputs) != STATUS_OK) {
        find_faulty_matrix(batch);
        return error_last()->status;
    }
    forecast_begin_batch(batch->forecast, batch->first, 1, typed->cost);
    return open_outputs(batch);
}

/* The carried values advance only if the matrix is finished. */
static Status run_carried(Batch *batch, MatrixId id)
{
    const RoundsSettings *settings = batch->rounds->settings;
    const uint64_t index = id.matrix - settings->first_matrix;
    OpenMatrix *matrix = &batch->matrices[0];
    batch->count = batch->finished = 0;
    if (settings->first_round + batch->carrier->rounds_done[index] != id.round)
        return FAIL(STATUS_FAILED, "internal error: the carried values are of another round");
    carrier_supply(batch->carrier, index, &matrix->inputs);
    TRY(batch_open_inputs(batch, id, 1));
    TRY(matrix_outputs_open_due(&matrix->outputs, &batch->rounds->typed, batch->folder, id));
    const Status status =
        batch_judge_computing(batch, carrier_compute(batch->carrier, index, &matrix->inputs,
                                                     &matrix->outputs, &batch->spent.counters));
    if (status == STATUS_INVALID)
        find_faulty_matrix(batch);
    TRY(status);
    TRY(batch_finish(batch));
    carrier_advance(batch->carrier, index);
    return STATUS_OK;
}

Status batch_run(Batch *batch, MatrixId first, uint64_t waiting)
{
    if (batch->carrier)
        return run_carried(batch, first);
    TRY(batch_open_inputs(batch, first, waiting));
    TRY(open_outputs(batch));
    Status status = compute(batch);
    if (typed_formula_may_be_stale(&batch->rounds->typed, status)) {
        TRY(measure_first(batch));
        status = compute(batch);
    }
    const Computation *computation = batch->rounds->typed.computation;
    if (status == STATUS_OK)
        return batch_finish(batch);
    const size_t salvaged =
        status == STATUS_INVALID ? find_faulty_matrix(batch) : computation_salvaged(computation);
    return salvaged ? finish_salvaged(batch, salvaged) : status;
}

void batch_close(Batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        matrix_outputs_close(&batch->matrices[i].outputs);
}

void batch_free(Batch *batch)
{
    for (size_t i = 0; i < batch->most_opened; i++) {
        matrix_inputs_free(&batch->matrices[i].inputs);
        matrix_outputs_free(&batch->matrices[i].outputs);
    }
}
