#include "rounds/sample.h"

#include "rounds/forecast.h"
#include "rounds/outputs.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_BATCH = 32, SHORTEST_CUT_SIDE = 64, MOST_CUTS = 64 };
/* A batch is cut down until the model fits so many in the time. */
#define WANTED_BATCHES 8

typedef struct {
    Rounds *rounds;
    const Rates *rates;
    MatrixId first;
    uint64_t matrices, taken;
    int cuts;
    size_t count; /* in a batch */
    MatrixInputs inputs[LARGEST_BATCH];
    MatrixOutputs outputs[LARGEST_BATCH];
    Binding bindings[LARGEST_BATCH];
} Sampler;

/* Halves the longest side wherever it occurs, so that shapes still broadcast. A file then stands
 * for a smaller dense array. False if all are short. */
static bool cut_down(const Inputs *inputs, MatrixInputs *matrix)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < matrix->count; i++) {
        for (int axis = 0; inputs->list.items[i].read && axis < matrix->arrays[i].shape.rank;
             axis++)
            longest = max_u64(longest, matrix->arrays[i].shape.dims[axis]);
    }
    if (longest < 2 * SHORTEST_CUT_SIDE)
        return false;
    for (size_t i = 0; i < matrix->count; i++) {
        Tensor *array = &matrix->arrays[i];
        const int rank = inputs->list.items[i].read ? array->shape.rank : 0;
        for (int axis = 0; axis < rank; axis++)
            array->shape.dims[axis] /= array->shape.dims[axis] == longest ? 2 : 1;
        if (rank)
            tensor_set_dense(array, array->strides[0] < array->strides[rank - 1]);
    }
    return true;
}

static Status open_next(Sampler *sampler, MatrixInputs *matrix)
{
    const MatrixId id = {sampler->first.round,
                         sampler->first.matrix + sampler->taken++ % sampler->matrices};
    TRY(matrix_inputs_open(matrix, &sampler->rounds->inputs, id));
    for (int i = 0; i < sampler->cuts; i++)
        cut_down(&sampler->rounds->inputs, matrix);
    return STATUS_OK;
}

static double modelled_seconds(const Sampler *sampler)
{
    const TypedFormula *typed = &sampler->rounds->typed;
    const Work work =
        work_of_computation(typed->computation, typed_formula_cost(typed).saved_bytes);
    return cost_predict(sampler->rates, &work).seconds;
}

static Status choose_size(Sampler *sampler, double seconds)
{
    TypedFormula *typed = &sampler->rounds->typed;
    MatrixInputs *matrix = &sampler->inputs[0];
    TRY(typed_formula_make(typed, matrix));
    while (modelled_seconds(sampler) > seconds / WANTED_BATCHES && sampler->cuts < MOST_CUTS &&
           cut_down(&sampler->rounds->inputs, matrix)) {
        sampler->cuts++;
        TRY(typed_formula_make(typed, matrix));
    }
    sampler->count = min_u64(min_u64(computation_batch_limit(typed->computation), LARGEST_BATCH),
                             sampler->cuts ? 1 : sampler->matrices);
    return computation_compile(typed->computation);
}

static void close_batch(Sampler *sampler)
{
    for (size_t i = 0; i < LARGEST_BATCH; i++) {
        matrix_inputs_close(&sampler->inputs[i]);
        matrix_outputs_close(&sampler->outputs[i]);
    }
}

typedef struct {
    double opening, computing, matrices;
} Spent;

static Status run_batch(Sampler *sampler, Spent *spent)
{
    const TypedFormula *typed = &sampler->rounds->typed;
    close_batch(sampler);
    const double start = clock_seconds();
    for (size_t i = 0; i < sampler->count; i++) {
        TRY(open_next(sampler, &sampler->inputs[i]));
        if (!typed_formula_fits(typed, &sampler->inputs[i]))
            return FAIL(STATUS_FAILED, "an input was changed while the job was planned");
        TRY(matrix_outputs_open(&sampler->outputs[i], typed, NULL, sampler->first));
        sampler->bindings[i] =
            (Binding){sampler->inputs[i].arrays, sampler->outputs[i].arrays.items};
    }
    const double opened_at = clock_seconds();
    TRY(computation_run(typed->computation, sampler->bindings, sampler->count, &(RunCounters){0}));
    spent->opening += opened_at - start;
    spent->computing += clock_seconds() - opened_at;
    spent->matrices += (double)sampler->count;
    return STATUS_OK;
}

/* The first batch warms up, and counts only if it takes all the time. */
static Status take_sample(Sampler *sampler, double seconds, Poll poll, RoundsSample *sample)
{
    const double start = clock_seconds();
    TRY(open_next(sampler, &sampler->inputs[0]));
    const double first_opening = clock_seconds() - start;
    TRY(choose_size(sampler, seconds));
    const double deadline = clock_seconds() + seconds;
    Spent warming = {0}, spent = {0};
    TRY(run_batch(sampler, &warming));
    while (clock_seconds() < deadline) {
        TRY(poll_caller(poll));
        TRY(run_batch(sampler, &spent));
    }
    spent = spent.matrices ? spent : warming;
    sample->slowness = spent.computing / spent.matrices / modelled_seconds(sampler);
    sample->open_seconds = spent.opening / spent.matrices;
    sample->once_seconds = fmax(first_opening - sample->open_seconds, 0);
    return STATUS_OK;
}

Status sample_rounds(Rounds *rounds, MatrixId first, uint64_t matrices, const Rates *rates,
                     double seconds, Poll poll, RoundsSample *sample)
{
    Sampler *sampler = malloc(sizeof *sampler);
    if (!sampler)
        return FAIL_NO_MEMORY();
    *sampler = (Sampler){.rounds = rounds, .rates = rates, .first = first, .matrices = matrices};
    const Status status = take_sample(sampler, seconds, poll, sample);
    for (size_t i = 0; i < LARGEST_BATCH; i++) {
        matrix_inputs_free(&sampler->inputs[i]);
        matrix_outputs_free(&sampler->outputs[i]);
    }
    free(sampler);
    return status;
}
