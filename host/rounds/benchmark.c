#include "rounds/benchmark.h"

#include "measure/shelf.h"
#include "rounds/check.h"
#include "rounds/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Subject base;
    Rounds rounds;
    Formula *copy;         /* "x", which makes a generated input */
    LIST(MatrixId) firsts; /* of each size */
    MatrixInputs matrix;
    Shelf shelf;
    Tensor *results, *reference; /* as the recipe's values */
} RoundsSubject;

static Status compute_on_referee(const RoundsSubject *subject, const Graph *graph, size_t index,
                                 const Tensor *inputs, Shelf *shelf, Tensor *output)
{
    const NamedValue *value = graph_value(graph, index);
    TRY(shelf_add(shelf, value->dtype, &value->shape, output));
    Computation *computation;
    TRY(computation_create(subject->base.referee.station.executor, graph, &index, 1, &computation));
    const Status status =
        computation_run(computation, &(Binding){inputs, output}, 1, &(RunCounters){0});
    computation_destroy(computation);
    return status;
}

static Status generate(RoundsSubject *subject, InputType type, Tensor *array)
{
    const Tensor random = *array;
    type.name = "x";
    type.shape = random.shape;
    Graph *graph;
    TRY(graph_build(subject->copy, &type, 1, &graph));
    const Status status = compute_on_referee(subject, graph, 0, &random, &subject->shelf, array);
    graph_free(graph);
    return status;
}

static Status hold_inputs(RoundsSubject *subject)
{
    for (size_t i = 0; i < subject->matrix.count; i++) {
        Tensor *array = &subject->matrix.arrays[i];
        if (array->kind == STORAGE_RANDOM)
            TRY(generate(subject, subject->rounds.settings->inputs.items[i].type, array));
        else if (array->kind == STORAGE_FILE)
            TRY(shelf_read_in(&subject->shelf, array, subject->base.referee.poll));
    }
    TRY(matrix_inputs_verify(&subject->matrix));
    return matrix_inputs_check_crcs(&subject->matrix, subject->base.referee.poll);
}

static Status hold_results(RoundsSubject *subject, Tensor **arrays)
{
    const Recipe *recipe = &subject->rounds.recipe;
    free(*arrays);
    if (!(*arrays = calloc(recipe->values.count, sizeof **arrays)))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < recipe->values.count; i++) {
        const NamedValue *value = recipe->values.items[i].value;
        TRY(shelf_add(&subject->shelf, value->dtype, &value->shape, &(*arrays)[i]));
    }
    return STATUS_OK;
}

static Status load(Subject *base, size_t size)
{
    RoundsSubject *subject = (RoundsSubject *)base;
    shelf_clear(&subject->shelf);
    subject->shelf.room = base->referee.memory;
    TRY(matrix_inputs_open(&subject->matrix, &subject->rounds.inputs, subject->firsts.items[size]));
    TRY(recipe_make(&subject->rounds.recipe, &subject->matrix));
    TRY(hold_inputs(subject));
    TRY(hold_results(subject, &subject->results));
    TRY(hold_results(subject, &subject->reference));
    base->spilled = subject->shelf.spilled;
    return STATUS_OK;
}

static Status prepare(Subject *base, const Station *station, void **entry)
{
    RoundsSubject *subject = (RoundsSubject *)base;
    Recipe *recipe = *entry = malloc(sizeof *recipe);
    if (!recipe)
        return FAIL_NO_MEMORY();
    *recipe = (Recipe){.inputs = &subject->rounds.inputs,
                       .formula = subject->rounds.formula,
                       .executor = station->executor};
    TRY(recipe_make(recipe, &subject->matrix));
    return computation_compile(recipe->computation);
}

static Status spoil(Subject *base)
{
    const RoundsSubject *subject = (RoundsSubject *)base;
    for (size_t i = 0; i < subject->rounds.recipe.values.count; i++)
        TRY(array_spoil(&subject->results[i], &subject->reference[i], base->referee.poll));
    return STATUS_OK;
}

static Status sample(Subject *base, void *entry, RunCounters *counters)
{
    const RoundsSubject *subject = (RoundsSubject *)base;
    const Binding binding = {subject->matrix.arrays, subject->results};
    return computation_run(((Recipe *)entry)->computation, &binding, 1, counters);
}

static bool holds_integers(const Tensor *array)
{
    return strchr("biu", dtype_kind(array->dtype));
}

/* How one result fares: its error, and the usual tolerance for that. */
typedef struct {
    double error, tolerance;
} Finding;

static Status apply_yardstick(RoundsSubject *subject, Graph *graph, size_t result, Shelf *shelf,
                              Difference difference, Finding *finding)
{
    const Poll poll = subject->base.referee.poll;
    const Tensor *inputs = subject->matrix.arrays;
    const Tensor *reference = &subject->reference[result], *other = &subject->results[result];
    Yardstick yardstick;
    TRY(graph_add_yardstick(graph, subject->rounds.recipe.values.items[result].index,
                            isinf(difference.distance), &yardstick));
    if (yardstick.kind == YARDSTICK_EXACT)
        return STATUS_OK;
    Tensor bounds, searched;
    Allowance allowance = {&bounds, finding->tolerance, .axes = yardstick.axes};
    TRY(compute_on_referee(subject, graph, yardstick.bounds, inputs, shelf, &bounds));
    if (yardstick.kind == YARDSTICK_SEARCHED) {
        TRY(compute_on_referee(subject, graph, yardstick.searched, inputs, shelf, &searched));
        TRY(difference_at_indices(reference, other, &searched, yardstick.axes, poll, &difference));
        allowance.searched = &searched;
    }
    if (!holds_integers(allowance.searched ? &searched : reference))
        allowance.least = difference.magnitude;
    return error_within(&allowance, reference, other, poll, &finding->error);
}

/* A yardstick costs a kernel and passes over the inputs, so only results that need one get it. */
static Status measure_result(RoundsSubject *subject, size_t result, const double *asked,
                             Finding *finding)
{
    const Recipe *recipe = &subject->rounds.recipe;
    const bool is_exact = holds_integers(&subject->reference[result]);
    Difference difference;
    TRY(difference_of(&subject->reference[result], &subject->results[result],
                      subject->base.referee.poll, &difference));
    finding->error = difference_error(difference);
    if (finding->error <= (is_exact ? 0 : asked ? *asked : finding->tolerance))
        return STATUS_OK;
    Graph *graph;
    TRY(graph_build(recipe->formula, recipe->types, subject->matrix.count, &graph));
    Shelf shelf = {.room = subject->shelf.room};
    Finding bounded = {NAN, finding->tolerance};
    const Status status = apply_yardstick(subject, graph, result, &shelf, difference, &bounded);
    shelf_clear(&shelf);
    graph_free(graph);
    if (status == STATUS_OK && !isnan(bounded.error) && !(is_exact && isinf(bounded.error)))
        *finding = bounded;
    else if (is_exact)
        finding->tolerance = 0;
    /* Bounds that exceed a formula's limits leave the plain error standing. */
    return status == STATUS_INVALID ? STATUS_OK : status;
}

static Status judge(Subject *base, void *entry, bool is_reference, Agreement *agreement)
{
    RoundsSubject *subject = (RoundsSubject *)base;
    const Recipe *recipe = entry;
    for (size_t i = 0; i < recipe->values.count; i++) {
        const WantedValue *wanted = &recipe->values.items[i];
        bool is_double;
        TRY(graph_value_is_double(recipe->graph, wanted->index, &is_double));
        Finding finding = {0, is_double ? DOUBLE_TOLERANCE : SINGLE_TOLERANCE};
        if (is_reference) {
            const Tensor spare = subject->reference[i];
            subject->reference[i] = subject->results[i];
            subject->results[i] = spare;
        } else {
            TRY(measure_result(subject, i, agreement->asked, &finding));
        }
        agreement_add(agreement, wanted->value->name, finding.error, finding.tolerance);
    }
    return STATUS_OK;
}

static Work work(const Subject *subject, const void *entry)
{
    (void)subject;
    Computation *computation = ((const Recipe *)entry)->computation;
    Work work = work_of_computation(computation, 0);
    work.cycles = computation_cycles(computation, 1);
    return work;
}

static void release(void *entry)
{
    recipe_clear(entry);
    free(entry);
}

static void free_subject(Subject *base)
{
    RoundsSubject *subject = (RoundsSubject *)base;
    shelf_clear(&subject->shelf);
    matrix_inputs_free(&subject->matrix);
    rounds_free(&subject->rounds);
    formula_free(subject->copy);
    free(subject->firsts.items);
    free(subject->results);
    free(subject->reference);
}

static Status note_size(void *context, const AlikeMatrices *matrices)
{
    RoundsSubject *subject = context;
    Subject *base = &subject->base;
    TRY(poll_caller(base->referee.poll));
    TRY(matrix_inputs_describe(&subject->matrix, &subject->rounds.inputs, matrices->first));
    const Size size = {.round = matrices->first.round,
                       .shape = largest_input_shape(&subject->matrix),
                       .work = (double)computation_input_bytes(matrices->recipe->computation),
                       .unit = "bytes"};
    for (size_t i = base->sizes.count; i-- > 0;) {
        const Size *known = &base->sizes.items[i];
        if (known->work == size.work && shape_equal(&known->shape, &size.shape))
            return STATUS_OK;
    }
    TRY(subject_add_size(base, size, NULL));
    return LIST_PUSH(subject->firsts, matrices->first) ? STATUS_OK : FAIL_NO_MEMORY();
}

Status subject_of_rounds(const RoundsSettings *settings, const Referee *referee, Subject **made)
{
    static const SubjectKind kind = {load,  prepare, spoil,   sample,
                                     judge, work,    release, free_subject};
    TRY(subject_create(&kind, sizeof(RoundsSubject), referee, made));
    RoundsSubject *subject = (RoundsSubject *)*made;
    TRY(rounds_check(settings, referee->station.executor, &(CheckObserver){note_size, subject},
                     &subject->rounds));
    /* To the devices, a generated input is an array like any other. */
    for (size_t i = 0; i < subject->rounds.inputs.list.count; i++) {
        JobInput *input = &subject->rounds.inputs.list.items[i].given;
        if (input->source == SOURCE_GENERATED)
            input->type.kind = INPUT_ARRAY;
    }
    return formula_parse("x", NULL, &subject->copy);
}
