/* Runs the rounds in order, each as batches of consecutive matrices that share a recipe. */
#include "rounds/run.h"

#include "core/trace.h"
#include "rounds/outputs.h"
#include "rounds/replay.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { LARGEST_BATCH = 256, MOST_ARRAYS_IN_BATCH = 4096 };
#define MOST_OUTPUT_BYTES_IN_BATCH (2 * MIB)

typedef struct {
    MatrixInputs inputs;
    MatrixOutputs outputs;
    MatchedFiles files;
    MatrixReport report;
} OpenMatrix;

typedef struct {
    Rounds *rounds;
    Ledger *ledger;
    Forecast *forecast;
    const RoundsObserver *observer;
    uint64_t file_allowance; /* how many files a batch may have open */

    OpenMatrix batch[LARGEST_BATCH];
    Binding bindings[LARGEST_BATCH];
    size_t count, most_opened; /* matrices in the batch */
    MatrixId first;            /* of the batch */
    MatrixRecord record;
    Replay replay;

    RoundReport report;
    double resumed_at; /* the round's clock stands still for compiling and reporting */
} RoundsRun;

static void pause_clock(RoundsRun *run)
{
    run->report.seconds += clock_seconds() - run->resumed_at;
}

static void resume_clock(RoundsRun *run)
{
    run->resumed_at = clock_seconds();
}

static Status tell_computing(const RoundsRun *run)
{
    return run->observer->computing(run->observer->context);
}

static MatrixId id_in_batch(const RoundsRun *run, size_t index)
{
    return (MatrixId){run->first.round, run->first.matrix + index};
}

/* A quarter of the limit, since the process and the device's driver have files of their own. */
static uint64_t file_allowance(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 4 : 0;
}

static uint64_t batch_limit(const RoundsRun *run, uint64_t waiting)
{
    const Rounds *rounds = run->rounds;
    const OutputNeeds needs = output_needs(&rounds->recipe);
    const uint64_t files = needs.files + rounds->inputs.files_per_matrix;
    const uint64_t arrays = rounds->recipe.values.count + rounds->inputs.list.count;
    uint64_t limit = min_u64(LARGEST_BATCH, waiting);
    limit = min_u64(limit, computation_batch_limit(rounds->recipe.computation));
    limit = min_u64(limit, run->file_allowance / max_u64(files, 1));
    limit = min_u64(limit, MOST_ARRAYS_IN_BATCH / max_u64(arrays, 1));
    return min_u64(limit, MOST_OUTPUT_BYTES_IN_BATCH / max_u64(needs.bytes, 1));
}

/* Matrices that share a file must all see the version that was checked. */
static Status check_files_as_before(Rounds *rounds, const MatrixInputs *matrix)
{
    for (size_t i = 0; i < matrix->count; i++) {
        const InputFile *file = matrix->files[i];
        if (file && !file_set_has_unchanged(&rounds->input_files, &file->file.source))
            return status_at(FAIL(STATUS_FAILED,
                                  "%s was changed or replaced during the run; leave inputs alone "
                                  "until the run is over",
                                  file->path),
                             &rounds->inputs.list.items[i].given.place);
    }
    return STATUS_OK;
}

static Status open_inputs(RoundsRun *run, size_t index)
{
    MatrixInputs *matrix = &run->batch[index].inputs;
    run->most_opened = max_u64(run->most_opened, index + 1);
    const Status status = matrix_inputs_open(matrix, &run->rounds->inputs, id_in_batch(run, index));
    if (status == STATUS_INVALID) { /* the check found nothing wrong with it */
        error_add_context("an input is damaged past its header, or was changed during the run");
        return error_last()->status = STATUS_FAILED;
    }
    return status == STATUS_OK ? check_files_as_before(run->rounds, matrix) : status;
}

static Status compile_recipe(RoundsRun *run)
{
    Recipe *recipe = &run->rounds->recipe;
    if (!recipe_fits(recipe, &run->batch[0].inputs))
        TRY(recipe_make(recipe, &run->batch[0].inputs));
    return computation_compile(recipe->computation);
}

static Status prepare_recipe(RoundsRun *run)
{
    TRY(tell_computing(run));
    const Status status = compile_recipe(run);
    if (status == STATUS_OK)
        return STATUS_OK;
    TRY(run->observer->refused(run->observer->context, status));
    return compile_recipe(run);
}

/* A matrix that cannot be opened ends the batch, and fails as the first of the next. */
static Status open_batch(RoundsRun *run, uint64_t waiting)
{
    TRACE("open inputs");
    const Recipe *recipe = &run->rounds->recipe;
    resume_clock(run);
    TRY(open_inputs(run, 0));
    pause_clock(run);
    TRY(prepare_recipe(run));
    resume_clock(run);

    const uint64_t limit = batch_limit(run, waiting);
    for (run->count = 1; run->count < limit; run->count++) {
        MatrixInputs *next = &run->batch[run->count].inputs;
        if (open_inputs(run, run->count) != STATUS_OK || !recipe_fits(recipe, next)) {
            matrix_inputs_close(next);
            break;
        }
    }
    for (size_t i = 0; i < run->count; i++) {
        OpenMatrix *matrix = &run->batch[i];
        TRY(matrix_outputs_open(&matrix->outputs, recipe, run->ledger->folder,
                                id_in_batch(run, i)));
        run->bindings[i] = (Binding){matrix->inputs.arrays, matrix->outputs.arrays.items};
    }
    return STATUS_OK;
}

static Status compute_batch(RoundsRun *run)
{
    const Recipe *recipe = &run->rounds->recipe;
    forecast_begin_batch(run->forecast, run->first, run->count, recipe_cost(recipe));
    Status status =
        computation_run(recipe->computation, run->bindings, run->count, &run->report.counters);
    pause_clock(run);
    /* The caller's last word before results count: it may know of a fault in a mapped file. */
    if (status == STATUS_OK)
        status = tell_computing(run);
    resume_clock(run);
    for (size_t i = 0; status != STATUS_OK && i < run->count; i++)
        TRY(matrix_inputs_verify(&run->batch[i].inputs)); /* that would explain a failure best */
    return status;
}

static Status describe_matrix(RoundsRun *run, const OpenMatrix *matrix)
{
    MatrixRecord *record = &run->record;
    record->id = matrix->report.id;
    record->stamps.count = 0;
    for (size_t i = 0; i < matrix->inputs.stamps.count; i++) {
        if (!LIST_PUSH(record->stamps, matrix->inputs.stamps.items[i]))
            return FAIL_NO_MEMORY();
    }
    return matrix_outputs_record(&matrix->outputs, &run->rounds->recipe, record);
}

static Status finish_matrix(RoundsRun *run, size_t index)
{
    OpenMatrix *matrix = &run->batch[index];
    OutputFolder *folder = run->ledger->folder;
    const MatrixId id = id_in_batch(run, index);
    TRY(matrix_inputs_verify(&matrix->inputs));
    TRY(matrix_outputs_finish(&matrix->outputs, &run->rounds->recipe, folder, id));
    TRY(find_matched_files(&run->rounds->inputs, id, &matrix->files));
    matrix->report = matrix_outputs_report(&matrix->outputs, id, &matrix->files);
    /* A result file lies outside the folder, so a resumed run makes it again. */
    const bool journalled = folder && !run->rounds->settings->result_file;
    if (journalled)
        TRY(describe_matrix(run, matrix));
    TRY(ledger_add(run->ledger, &matrix->report, journalled ? &run->record : NULL));
    matrix_inputs_close(&matrix->inputs);
    return STATUS_OK;
}

static void count_batch(RoundsRun *run)
{
    const Computation *computation = run->rounds->recipe.computation;
    MatrixRecord *alike = &run->record;
    alike->run = run->ledger->run;
    alike->passes = computation_passes(computation);
    alike->input_bytes = computation_input_bytes(computation);
    alike->shape = largest_input_shape(&run->batch[0].inputs);
    round_report_note(&run->report, &alike->shape, alike->passes);
    run->report.input_bytes += run->count * alike->input_bytes;
}

static Status report_finished(RoundsRun *run, size_t count)
{
    TRY(ledger_write(run->ledger));
    pause_clock(run);
    for (size_t i = 0; i < count; i++) {
        TRY(run->observer->matrix(run->observer->context, &run->batch[i].report));
        matrix_outputs_close(&run->batch[i].outputs);
    }
    return STATUS_OK;
}

/* `waiting` matrices in a row are still to be computed. Those before one that fails are kept. */
static Status run_batch(RoundsRun *run, uint64_t waiting)
{
    TRY(open_batch(run, waiting));
    TRY(compute_batch(run));
    count_batch(run);
    for (size_t i = 0; i < run->count; i++) {
        const Status status = finish_matrix(run, i);
        if (status == STATUS_OK)
            continue;
        const Error error = *error_last();
        const bool stopped = report_finished(run, i) == STATUS_STOPPED;
        *error_last() = error;
        return stopped ? STATUS_STOPPED : status;
    }
    const Status status = report_finished(run, run->count);
    forecast_advance(run->forecast, 1);
    return status;
}

static Status repeat_matrix(RoundsRun *run, size_t index)
{
    Ledger *ledger = run->ledger;
    Replay *replay = &run->replay;
    TRY(replay_load(replay, &ledger->history, index, &run->rounds->inputs, ledger->folder));
    TRY(ledger_add(ledger, &replay->report, NULL));
    round_report_note(&run->report, &replay->record.shape, replay->record.passes);
    if (++run->report.resumed_matrices == run->report.matrices)
        run->report.earlier_device = replay->report.earlier_device;
    run->count = 1;
    return run->observer->matrix(run->observer->context, &replay->report);
}

/* Deals with one or more matrices, from run->first up to the matrix numbered `end`. */
static Status take_step(RoundsRun *run, uint64_t end)
{
    const History *history = &run->ledger->history;
    const size_t index = history_search(history, run->first);
    if (index < history->finished.count &&
        history->finished.items[index].id.round == run->first.round)
        end = history->finished.items[index].id.matrix;
    return end == run->first.matrix ? repeat_matrix(run, index)
                                    : run_batch(run, end - run->first.matrix);
}

static Status run_round(RoundsRun *run, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    const uint64_t matrices = inputs_matrices_in_round(&run->rounds->inputs, round);
    run->report = (RoundReport){.round = round, .matrices = matrices};
    run->first = (MatrixId){round, run->rounds->settings->first_matrix};
    TRY(run->observer->place(run->observer->context, round));
    for (const uint64_t end = run->first.matrix + matrices; run->first.matrix < end;
         run->first.matrix += run->count)
        TRY(take_step(run, end));
    TRY(ledger_summarise(run->ledger, &run->report));
    return run->observer->round(run->observer->context, &run->report);
}

Status rounds_run(Ledger *ledger, Forecast *forecast, const RoundsObserver *observer)
{
    RoundsRun *run = calloc(1, sizeof *run);
    if (!run)
        return FAIL_NO_MEMORY();
    run->rounds = ledger->rounds;
    run->ledger = ledger;
    run->forecast = forecast;
    run->observer = observer;
    run->file_allowance = file_allowance();
    run->replay.reader.journal = &ledger->journal;

    const RoundsSettings *settings = ledger->rounds->settings;
    forecast->current = (MatrixId){settings->first_round, settings->first_matrix};
    Status status = STATUS_OK;
    for (uint64_t i = 0; status == STATUS_OK && i < settings->count; i++)
        status = run_round(run, settings->first_round + i);

    for (size_t i = 0; i < run->most_opened; i++) {
        matrix_inputs_free(&run->batch[i].inputs);
        matrix_outputs_free(&run->batch[i].outputs);
        free(run->batch[i].files.items);
    }
    matrix_record_free(&run->record);
    replay_free(&run->replay);
    free(run);
    return status;
}
