#include "rounds/typed_formula.h"

#include <stdlib.h>
#include <string.h>

bool is_default_result(const Formula *formula, const NamedValue *value)
{
    return value->shape.rank == 0 ||
           (formula_ends_in_expression(formula) && strcmp(value->name, "result") == 0);
}

uint64_t room_in_memory(const NamedValue *value)
{
    return round_up(value_bytes(value), sizeof(max_align_t));
}

uint64_t room_on_disk(const NamedValue *value)
{
    enum { NPY_HEADER_BYTES = 128, DISK_BLOCK_BYTES = 4096 };
    return round_up(NPY_HEADER_BYTES + value_bytes(value), DISK_BLOCK_BYTES);
}

void keep_larger_shape(Shape *largest, const Shape *shape)
{
    if (shape->rank > 0 && (largest->rank == 0 || shape_size(shape) > shape_size(largest)))
        *largest = *shape;
}

static InputKind kind_of_input(const TypedFormula *typed, const MatrixInputs *matrix, size_t index)
{
    if (matrix->held && matrix->held[index].is_held)
        return matrix->held[index].is_weak ? INPUT_CONSTANT : INPUT_ARRAY;
    return typed->inputs->list.items[index].given.type.kind;
}

static IndexMap chunk_of_input(const MatrixInputs *matrix, size_t index)
{
    const bool is_from_file = matrix->arrays[index].kind == STORAGE_CHUNKED && matrix->files[index];
    return is_from_file ? matrix->files[index]->file.chunk : (IndexMap){0};
}

bool typed_formula_fits(const TypedFormula *typed, const MatrixInputs *matrix)
{
    if (!typed->computation || (typed->lengths.is_guessed && matrix->has_data))
        return false;
    for (size_t i = 0; i < matrix->count; i++) {
        const Tensor *array = &matrix->arrays[i];
        int64_t steps[MAX_RANK];
        tensor_steps(array, steps);
        const IndexMap chunk = chunk_of_input(matrix, i);
        if (typed->inputs->list.items[i].read &&
            (array->dtype != typed->types[i].dtype ||
             kind_of_input(typed, matrix, i) != typed->types[i].kind ||
             memcmp(steps, typed->types[i].steps, sizeof steps) != 0 ||
             !index_map_equal(&chunk, &typed->types[i].chunk) ||
             !shape_equal(&array->shape, &typed->types[i].shape)))
            return false;
    }
    return true;
}

static Status build_graph(TypedFormula *typed, const MatrixInputs *matrix)
{
    typed->types = calloc(matrix->count + 1, sizeof *typed->types);
    if (!typed->types)
        return FAIL_NO_MEMORY();
    /* Inputs that are not read go in too, as suggestions for a misspelt name. */
    for (size_t i = 0; i < matrix->count; i++) {
        const Input *input = &typed->inputs->list.items[i];
        typed->types[i] = input->given.type;
        typed->types[i].kind = kind_of_input(typed, matrix, i);
        typed->types[i].has_bounds &= !input->is_carried;
        if (input->given.source == SOURCE_CONSTANT && !input->is_carried)
            typed->types[i].value = &input->given.constants.items[0].value;
        if (input->read) {
            typed->types[i].dtype = matrix->arrays[i].dtype;
            typed->types[i].shape = matrix->arrays[i].shape;
            tensor_steps(&matrix->arrays[i], typed->types[i].steps);
            typed->types[i].chunk = chunk_of_input(matrix, i);
            keep_larger_shape(&typed->shape, &matrix->arrays[i].shape);
        }
    }
    return graph_build_for(typed->formula, typed->types, matrix->count, &typed->lengths,
                           &typed->graph);
}

/* Adds a value to the outputs, or a use to one that is there. */
static Status want(TypedFormula *typed, size_t index, bool reported, SavedAs saved)
{
    const NamedValue *value = graph_value(typed->graph, index);
    if (reported && value->shape.rank > 0 && typed->inputs->settings->has_output_folder)
        saved = SAVED_IN_FOLDER;
    for (size_t i = 0; i < typed->values.count; i++) {
        WantedValue *wanted = &typed->values.items[i];
        if (wanted->index == index) {
            wanted->reported |= reported;
            wanted->saved = saved > wanted->saved ? saved : wanted->saved;
            return STATUS_OK;
        }
    }
    return LIST_ADD(typed->values, (WantedValue){index, value, reported, .saved = saved});
}

static Status want_named(TypedFormula *typed, const ValueNames *list, bool reported, SavedAs saved)
{
    for (size_t i = 0; i < list->names.count; i++) {
        size_t index;
        TRY(status_at(graph_find_value(typed->graph, list->names.items[i], &index), &list->place));
        TRY(want(typed, index, reported, saved));
    }
    return STATUS_OK;
}

static Status want_default_results(TypedFormula *typed)
{
    const bool arrays_go_to_file = typed->inputs->settings->result_file != NULL;
    for (size_t i = 0; i < graph_value_count(typed->graph); i++) {
        const NamedValue *value = graph_value(typed->graph, i);
        if (arrays_go_to_file ? value->shape.rank == 0 : is_default_result(typed->formula, value))
            TRY(want(typed, i, true, SAVED_NOWHERE));
    }
    return STATUS_OK;
}

static Status choose_values(TypedFormula *typed)
{
    const RoundsSettings *settings = typed->inputs->settings;
    TRY(settings->results.given ? want_named(typed, &settings->results, true, SAVED_NOWHERE)
                                : want_default_results(typed));
    TRY(want_named(typed, &settings->save, false, SAVED_IN_FOLDER));
    if (settings->result_file) {
        size_t index;
        TRY(graph_find_value(typed->graph, formula_last_name(typed->formula), &index));
        TRY(want(typed, index, false, SAVED_AS_RESULT_FILE));
    }
    if (typed->values.count)
        return STATUS_OK;
    if (!settings->results.given && graph_value_count(typed->graph) == 1)
        return want(typed, 0, true, SAVED_NOWHERE);
    return FAIL(STATUS_INVALID,
                "there is nothing to print or save; reduce an array to a number, as in "
                "total = sum(y), end the formula with a bare expression, or list names in results "
                "or save");
}

/* A single number may become an array, as a total that starts at 0 does. */
static Status want_carried(TypedFormula *typed, const InputType *input)
{
    size_t index, place = 0;
    if (graph_find_value(typed->graph, input->name, &index) != STATUS_OK)
        return FAIL(STATUS_INVALID,
                    "cannot carry `%s`, which the formula never assigns; add a line `%s = ...`, or "
                    "take it out of carry",
                    input->name, input->name);
    const Shape *shape = &graph_value(typed->graph, index)->shape;
    if (input->shape.rank && !shape_equal(&input->shape, shape))
        return FAIL(STATUS_INVALID,
                    "cannot carry `%s`, whose shape changes from %s to %s in a round; make the "
                    "formula keep its shape, or give the new value another name",
                    input->name, shape_text(&input->shape).text, shape_text(shape).text);
    keep_larger_shape(&typed->shape, shape);
    TRY(want(typed, index, false, SAVED_NOWHERE));
    while (typed->values.items[place].index != index)
        place++;
    typed->values.items[place].is_carried = true;
    return LIST_ADD(typed->carried, place);
}

static void count_output(TypedFormula *typed, const WantedValue *wanted)
{
    const NamedValue *value = wanted->value;
    if (value_bytes(value) <= LARGEST_IN_MEMORY) {
        typed->memory_bytes += room_in_memory(value);
    } else {
        typed->files++;
        typed->has_temporary_file |= wanted->saved == SAVED_NOWHERE;
    }
    if (wanted->saved == SAVED_IN_FOLDER)
        typed->cost.saved_bytes += room_on_disk(value);
    if (wanted->saved == SAVED_IN_FOLDER && !wanted->reported)
        typed->only_saved_bytes += room_on_disk(value);
    if (wanted->saved == SAVED_AS_RESULT_FILE)
        typed->result_file_bytes = room_on_disk(value);
    if (wanted->reported && value->shape.rank > 0 && !typed->inputs->settings->has_output_folder)
        typed->sent_bytes += room_in_memory(value);
}

static bool may_be_fortran(const TypedFormula *typed, const WantedValue *wanted)
{
    return !wanted->reported && !typed->keeps_c_order &&
           saved_format(typed->inputs->settings, wanted->saved) == SAVE_AS_NPY;
}

static Status create_computation(TypedFormula *typed)
{
    size_t *indices = calloc(typed->values.count + 1, sizeof *indices);
    if (!indices)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < typed->values.count; i++) {
        count_output(typed, &typed->values.items[i]);
        indices[i] = typed->values.items[i].index;
        if (may_be_fortran(typed, &typed->values.items[i]))
            graph_allow_fortran(typed->graph, indices[i]);
    }
    Computation *computation = NULL;
    const Status status = computation_create(typed->executor, typed->graph, indices,
                                             typed->values.count, &computation);
    typed->computation = status == STATUS_OK ? computation : NULL;
    free(indices);
    return status;
}

Status typed_formula_make_for(TypedFormula *typed, const MatrixInputs *matrix, Lengths lengths)
{
    typed_formula_clear(typed);
    typed->lengths = lengths;
    Status status = build_graph(typed, matrix);
    typed->lengths.measure = NULL;
    if (status == STATUS_OK)
        status = choose_values(typed);
    TRY(status_at(status, &typed->inputs->settings->formula_place));
    for (size_t i = 0; i < typed->inputs->carried.count; i++)
        TRY(status_at(want_carried(typed, &typed->types[typed->inputs->carried.items[i]]),
                      &typed->inputs->settings->carry.place));
    /* What the device refuses points at its subexpression; a budget is not the formula's fault. */
    TRY(create_computation(typed));
    typed->cost.input_bytes = computation_input_bytes(typed->computation);
    return STATUS_OK;
}

Status typed_formula_measure(TypedFormula *typed, const MatrixInputs *matrix)
{
    Measuring measuring = {typed->executor, matrix->arrays};
    return typed_formula_make_for(typed, matrix,
                                  (Lengths){.measure = executor_measure, .context = &measuring});
}

/* Carried values keep the shapes that the check has found, so those cannot rest on a guess. */
Status typed_formula_make(TypedFormula *typed, const MatrixInputs *matrix)
{
    const bool may_guess = !rounds_carry(typed->inputs->settings);
    const Status status = typed_formula_make_for(typed, matrix, (Lengths){.may_guess = may_guess});
    const bool measures = typed->lengths.is_guessed && matrix->has_data && status != STATUS_FAILED;
    return measures ? typed_formula_measure(typed, matrix) : status;
}

bool typed_formula_may_be_stale(const TypedFormula *typed, Status outcome)
{
    return outcome == STATUS_INVALID && typed->lengths.met;
}

void typed_formula_clear(TypedFormula *typed)
{
    computation_destroy(typed->computation);
    graph_free(typed->graph);
    free(typed->types);
    free(typed->values.items);
    free(typed->carried.items);
    *typed = typed_formula_blank(typed);
}

TypedFormula typed_formula_blank(const TypedFormula *typed)
{
    return (TypedFormula){typed->inputs, typed->formula, typed->executor,
                          .keeps_c_order = typed->keeps_c_order};
}

MatrixCost typed_formula_mean_cost(const TypedFormula *typed, uint64_t first, uint64_t count)
{
    const uint64_t left_out = count - rounds_that_save(typed->inputs->settings, first, count);
    MatrixCost cost = typed->cost;
    cost.saved_bytes -= (uint64_t)((Int128)typed->only_saved_bytes * left_out / count);
    return cost;
}
