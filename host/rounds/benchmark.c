/* A rounds job under comparison. Each form of inputs is a size, and its first matrix the sample. */
#include "rounds/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Benchmark base;
    Rounds rounds;
    Formula *copy;         /* "x", which makes a generated input */
    LIST(MatrixId) firsts; /* of each size */
    MatrixInputs matrix;
} RoundsBenchmark;

static Status compute_on_judge(const RoundsBenchmark *benchmark, const Graph *graph, size_t index,
                               const Tensor *inputs, ArrayStore *store, Tensor *output)
{
    const NamedValue *value = graph_value(graph, index);
    TRY(array_store_add(store, value->dtype, &value->shape, output));
    Computation *computation;
    TRY(computation_create(benchmark->base.run->device->executor, graph, &index, 1, &computation));
    const Status status =
        computation_run(computation, &(Binding){inputs, output}, 1, &(RunCounters){0});
    computation_destroy(computation);
    return status;
}

static Status generate(RoundsBenchmark *benchmark, InputType type, Tensor *array)
{
    const Tensor random = *array;
    type.name = "x";
    type.shape = random.shape;
    Graph *graph;
    TRY(graph_build(benchmark->copy, &type, 1, &graph));
    const Status status =
        compute_on_judge(benchmark, graph, 0, &random, &benchmark->base.store, array);
    graph_free(graph);
    return status;
}

static Status load(Benchmark *base, size_t size)
{
    RoundsBenchmark *benchmark = (RoundsBenchmark *)base;
    TRY(matrix_inputs_open(&benchmark->matrix, &benchmark->rounds.inputs,
                           benchmark->firsts.items[size], FILE_OPENED));
    for (size_t i = 0; i < benchmark->matrix.count; i++) {
        Tensor *array = &benchmark->matrix.arrays[i];
        if (array->kind == STORAGE_RANDOM)
            TRY(generate(benchmark, benchmark->rounds.settings->inputs.items[i].type, array));
        else if (array->kind == STORAGE_FILE || array->kind == STORAGE_CHUNKED)
            TRY(array_store_read_in(&base->store, array, base->run->poll));
    }
    TRY(typed_formula_measure(&benchmark->rounds.typed, &benchmark->matrix));
    TRY(matrix_inputs_verify(&benchmark->matrix));
    TRY(matrix_inputs_check_crcs(&benchmark->matrix, base->run->poll));
    const TypedFormula *typed = &benchmark->rounds.typed;
    for (size_t i = 0; i < typed->values.count; i++) {
        const NamedValue *value = typed->values.items[i].value;
        TRY(benchmark_add_result(base, value->dtype, &value->shape));
    }
    return STATUS_OK;
}

static Status prepare(Benchmark *base, const offload_device *device, void *entry)
{
    RoundsBenchmark *benchmark = (RoundsBenchmark *)base;
    TypedFormula *typed = entry;
    *typed = (TypedFormula){.inputs = &benchmark->rounds.inputs,
                            .formula = benchmark->rounds.formula,
                            .executor = device->executor,
                            .keeps_c_order = true};
    TRY(typed_formula_make_for(typed, &benchmark->matrix, benchmark->rounds.typed.lengths));
    return computation_compile(typed->computation);
}

static Status sample(Benchmark *base, void *entry, RunCounters *counters)
{
    const RoundsBenchmark *benchmark = (RoundsBenchmark *)base;
    const Binding binding = {benchmark->matrix.arrays, base->results.items};
    return computation_run(((TypedFormula *)entry)->computation, &binding, 1, counters);
}

static bool holds_integers(const Tensor *array)
{
    return strchr("biu", dtype_kind(array->dtype));
}

/* How one result fares: its error, and the usual tolerance for that. */
typedef struct {
    double error, tolerance;
} Finding;

static Status apply_tolerance(RoundsBenchmark *benchmark, Graph *graph, size_t result,
                              ArrayStore *store, Difference difference, Finding *finding)
{
    const Poll poll = benchmark->base.run->poll;
    const Tensor *inputs = benchmark->matrix.arrays;
    const Tensor *reference = &benchmark->base.reference.items[result],
                 *other = &benchmark->base.results.items[result];
    Tolerance tolerance;
    TRY(graph_add_tolerance(graph, benchmark->rounds.typed.values.items[result].index,
                            isinf(difference.distance), &tolerance));
    if (tolerance.kind == TOLERANCE_EXACT)
        return STATUS_OK;
    Tensor bounds, searched;
    Allowance allowance = {&bounds, finding->tolerance, .axes = tolerance.axes};
    TRY(compute_on_judge(benchmark, graph, tolerance.bounds, inputs, store, &bounds));
    if (tolerance.kind == TOLERANCE_SEARCHED) {
        TRY(compute_on_judge(benchmark, graph, tolerance.searched, inputs, store, &searched));
        TRY(difference_at_indices(reference, other, &searched, tolerance.axes, poll, &difference));
        allowance.searched = &searched;
    }
    if (!holds_integers(allowance.searched ? &searched : reference))
        allowance.least = difference.magnitude;
    return error_within(&allowance, reference, other, poll, &finding->error);
}

/* A tolerance costs a kernel and passes over the inputs, so only results that need one get it. */
static Status measure_result(RoundsBenchmark *benchmark, size_t result, const double *asked,
                             Finding *finding)
{
    const TypedFormula *typed = &benchmark->rounds.typed;
    const bool is_exact = holds_integers(&benchmark->base.reference.items[result]);
    Difference difference;
    TRY(difference_of(&benchmark->base.reference.items[result],
                      &benchmark->base.results.items[result], benchmark->base.run->poll,
                      &difference));
    finding->error = difference_error(difference);
    if (finding->error <= (is_exact ? 0 : asked ? *asked : finding->tolerance))
        return STATUS_OK;
    Graph *graph;
    Lengths lengths = typed->lengths;
    TRY(graph_build_for(typed->formula, typed->types, benchmark->matrix.count, &lengths, &graph));
    SCOPED(array_store_clear) ArrayStore store = {.room = benchmark->base.store.room};
    Finding bounded = {NAN, finding->tolerance};
    const Status status = apply_tolerance(benchmark, graph, result, &store, difference, &bounded);
    graph_free(graph);
    if (status == STATUS_OK && !isnan(bounded.error) && !(is_exact && isinf(bounded.error)))
        *finding = bounded;
    else if (is_exact)
        finding->tolerance = 0;
    /* Bounds that exceed a formula's limits leave the plain error standing. */
    return status == STATUS_INVALID ? STATUS_OK : status;
}

static Status judge(Benchmark *base, void *entry, bool is_reference, Agreement *agreement)
{
    RoundsBenchmark *benchmark = (RoundsBenchmark *)base;
    const TypedFormula *typed = entry;
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        bool is_double;
        TRY(graph_value_is_double(typed->graph, wanted->index, &is_double));
        Finding finding = {0, is_double ? DOUBLE_TOLERANCE : SINGLE_TOLERANCE};
        if (!is_reference)
            TRY(measure_result(benchmark, i, agreement->asked, &finding));
        agreement_add(agreement, wanted->value->name, finding.error, finding.tolerance);
    }
    return STATUS_OK;
}

static Work work(const Benchmark *benchmark, const void *entry)
{
    (void)benchmark;
    Computation *computation = ((const TypedFormula *)entry)->computation;
    Work work = work_of_computation(computation, 0);
    work.cycles = computation_cycles(computation, 1);
    return work;
}

static void release(void *entry)
{
    typed_formula_clear(entry);
}

static void free_benchmark(Benchmark *base)
{
    RoundsBenchmark *benchmark = (RoundsBenchmark *)base;
    matrix_inputs_free(&benchmark->matrix);
    rounds_free(&benchmark->rounds);
    formula_free(benchmark->copy);
    free(benchmark->firsts.items);
}

static Status note_size(void *context, const AlikeMatrices *matrices)
{
    RoundsBenchmark *benchmark = context;
    Benchmark *base = &benchmark->base;
    TRY(poll_caller(base->run->poll));
    const RoundsSettings *settings = benchmark->rounds.settings;
    if (rounds_carry(settings) && matrices->first.round > settings->first_round)
        return STATUS_OK; /* only the first round's inputs are known */
    const Size size = {.round = matrices->first.round,
                       .shape = matrices->typed->shape,
                       .work = (double)matrices->typed->cost.input_bytes,
                       .unit = "bytes"};
    for (size_t i = base->sizes.count; i-- > 0;) {
        const Size *known = &base->sizes.items[i];
        if (known->work == size.work && shape_equal(&known->shape, &size.shape))
            return STATUS_OK;
    }
    TRY(benchmark_add_size(base, size, NULL));
    return LIST_ADD(benchmark->firsts, matrices->first);
}

static Status begin(Benchmark *base)
{
    RoundsBenchmark *benchmark = (RoundsBenchmark *)base;
    const RoundsSettings *settings = &((RoundsJob *)base->run->state)->settings;
    TRY(rounds_check(settings, base->run->device->executor, note_size, benchmark,
                     &benchmark->rounds));
    /* To the devices, a generated input is an array like any other. */
    for (size_t i = 0; i < benchmark->rounds.inputs.list.count; i++) {
        JobInput *input = &benchmark->rounds.inputs.list.items[i].given;
        if (input->source == SOURCE_GENERATED)
            input->type.kind = INPUT_ARRAY;
    }
    return formula_parse("x", NULL, &benchmark->copy);
}

const BenchmarkKind rounds_benchmark = {sizeof(RoundsBenchmark),
                                        sizeof(TypedFormula),
                                        begin,
                                        load,
                                        prepare,
                                        sample,
                                        judge,
                                        work,
                                        release,
                                        free_benchmark};
