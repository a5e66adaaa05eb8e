/* A live stream: each frame is the next matrix of the only round. While frames keep their shape,
 * and nothing is saved, the loop allocates nothing. */
#include "rounds/run.h"

#include "rounds/outputs.h"

#include <stdlib.h>

typedef struct {
    ResultLog *result_log;
    const RoundsObserver *observer;
    MatrixInputs inputs;
    MatrixOutputs outputs;
    MatchedFiles files;
    RoundReport report;
} LiveRun;

static Status compile_for_frame(LiveRun *run)
{
    Rounds *rounds = run->result_log->rounds;
    TRY(rounds_fit_formula(rounds, &run->inputs));
    TRY(computation_compile(rounds->typed.computation));
    return run->observer->computing(run->observer->context);
}

static Status compute_frame(LiveRun *run, MatrixId id)
{
    const TypedFormula *typed = &run->result_log->rounds->typed;
    TRY(matrix_outputs_open(&run->outputs, typed, run->result_log->folder, id));
    const Binding binding = {run->inputs.arrays, run->outputs.arrays.items};
    const Status status = computation_run(typed->computation, &binding, 1, &run->report.counters);
    TRY(matrix_inputs_verify(&run->inputs)); /* a changed file explains a failure best */
    TRY(status);
    TRY(matrix_inputs_check_crcs(&run->inputs, run->result_log->rounds->settings->poll));
    return matrix_outputs_finish(&run->outputs, typed, run->result_log->folder, id);
}

/* A frame's latency runs from its last byte's arrival until its answer is out, less compiling. */
static Status answer_frame(LiveRun *run, MatrixId id, Latencies *latencies)
{
    const TypedFormula *typed = &run->result_log->rounds->typed;
    const RoundsObserver *observer = run->observer;
    if (!latencies->count || !typed_formula_fits(typed, &run->inputs))
        TRY(compile_for_frame(run));
    const double start = clock_seconds();
    TRY(compute_frame(run, id));
    run->report.seconds += clock_seconds() - start;
    TRY(find_matched_files(typed->inputs, id, &run->files));
    const MatrixReport report = matrix_outputs_report(&run->outputs, id, &run->files);
    result_log_note_frame(run->result_log, id);
    TRY(result_log_add(run->result_log, &report, NULL));
    TRY(observer->matrix(observer->context, &report));
    TRY(observer->computing(observer->context));
    latencies_add(latencies, clock_seconds() - start);

    const Shape shape = largest_input_shape(&run->inputs);
    round_report_note(&run->report, &shape, computation_passes(typed->computation));
    run->report.input_bytes += computation_input_bytes(typed->computation);
    run->report.matrices++;
    return STATUS_OK;
}

static Status answer_frames(LiveRun *run, Latencies *latencies)
{
    Rounds *rounds = run->result_log->rounds;
    const RoundsObserver *observer = run->observer;
    MatrixId id = {rounds->settings->first_round, rounds->settings->first_matrix};
    run->report.round = id.round;
    run->report.live = true;
    if (rounds->typed.computation) /* raw frames have their shape already */
        TRY(computation_compile(rounds->typed.computation));
    TRY(observer->computing(observer->context));
    for (FrameOutcome outcome = FRAME_READY; outcome != FRAME_END;) {
        TRY(matrix_inputs_open_frame(&run->inputs, &rounds->inputs, id, &outcome));
        if (outcome == FRAME_INTERRUPTED)
            TRY(observer->computing(observer->context));
        if (outcome != FRAME_READY)
            continue;
        TRY(answer_frame(run, id, latencies));
        matrix_inputs_close(&run->inputs);
        matrix_outputs_close(&run->outputs);
        id.matrix++;
    }
    if (!run->report.matrices)
        return STATUS_OK;
    TRY(result_log_summarise(run->result_log, &run->report));
    return observer->round(observer->context, &run->report);
}

Status rounds_run_live(ResultLog *result_log, const RoundsObserver *observer, Latencies *latencies)
{
    LiveRun run = {.result_log = result_log, .observer = observer};
    const Status status = answer_frames(&run, latencies);
    matrix_inputs_free(&run.inputs);
    matrix_outputs_free(&run.outputs);
    free(run.files.items);
    return status;
}
