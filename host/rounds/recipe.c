#include "rounds/recipe.h"

#include <stdlib.h>
#include <string.h>

static bool is_last_expression(const Formula *formula, const NamedValue *value)
{
    return formula_ends_in_expression(formula) && strcmp(value->name, "result") == 0;
}

bool is_default_result(const Formula *formula, const NamedValue *value)
{
    return value->shape.rank == 0 || is_last_expression(formula, value);
}

bool recipe_fits(const Recipe *recipe, const MatrixInputs *matrix)
{
    if (!recipe->computation)
        return false;
    for (size_t i = 0; i < matrix->count; i++) {
        const Tensor *array = &matrix->arrays[i];
        if (recipe->inputs->list.items[i].read &&
            (array->dtype != recipe->types[i].dtype ||
             tensor_run_axes(array) != recipe->types[i].run_axes ||
             !shape_equal(&array->shape, &recipe->types[i].shape)))
            return false;
    }
    return true;
}

static Status build_graph(Recipe *recipe, const MatrixInputs *matrix)
{
    recipe->types = calloc(matrix->count + 1, sizeof *recipe->types);
    if (!recipe->types)
        return FAIL_NO_MEMORY();
    /* Inputs that are not read go in too, as suggestions for a misspelt name. */
    for (size_t i = 0; i < matrix->count; i++) {
        const Input *input = &recipe->inputs->list.items[i];
        recipe->types[i] = input->given.type;
        if (input->read) {
            recipe->types[i].dtype = matrix->arrays[i].dtype;
            recipe->types[i].shape = matrix->arrays[i].shape;
            recipe->types[i].run_axes = tensor_run_axes(&matrix->arrays[i]);
        }
    }
    return graph_build(recipe->formula, recipe->types, matrix->count, &recipe->graph);
}

/* Adds a value to the outputs, or a use to one that is there. */
static Status want(Recipe *recipe, size_t index, bool reported, SavedAs saved)
{
    const NamedValue *value = graph_value(recipe->graph, index);
    if (reported && value->shape.rank > 0 && recipe->inputs->settings->has_output_folder)
        saved = SAVED_IN_FOLDER;
    for (size_t i = 0; i < recipe->values.count; i++) {
        WantedValue *wanted = &recipe->values.items[i];
        if (wanted->index == index) {
            wanted->reported |= reported;
            wanted->saved = saved > wanted->saved ? saved : wanted->saved;
            return STATUS_OK;
        }
    }
    if (!LIST_PUSH(recipe->values, (WantedValue){index, value, reported, saved}))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

static Status want_named(Recipe *recipe, const ValueNames *list, bool reported, SavedAs saved)
{
    for (size_t i = 0; i < list->names.count; i++) {
        size_t index;
        TRY(status_at(graph_find_value(recipe->graph, list->names.items[i], &index), &list->place));
        TRY(want(recipe, index, reported, saved));
    }
    return STATUS_OK;
}

static Status want_default_results(Recipe *recipe)
{
    const bool arrays_go_to_file = recipe->inputs->settings->result_file != NULL;
    for (size_t i = 0; i < graph_value_count(recipe->graph); i++) {
        const NamedValue *value = graph_value(recipe->graph, i);
        if (arrays_go_to_file ? value->shape.rank == 0 : is_default_result(recipe->formula, value))
            TRY(want(recipe, i, true, SAVED_NOWHERE));
    }
    return STATUS_OK;
}

static Status want_result_file(Recipe *recipe)
{
    size_t index;
    TRY(graph_find_value(recipe->graph, formula_last_name(recipe->formula), &index));
    return want(recipe, index, false, SAVED_AS_RESULT_FILE);
}

static Status choose_values(Recipe *recipe)
{
    const RoundsSettings *settings = recipe->inputs->settings;
    TRY(settings->results.given ? want_named(recipe, &settings->results, true, SAVED_NOWHERE)
                                : want_default_results(recipe));
    TRY(want_named(recipe, &settings->save, false, SAVED_IN_FOLDER));
    if (settings->result_file)
        TRY(want_result_file(recipe));
    if (recipe->values.count)
        return STATUS_OK;
    if (!settings->results.given && graph_value_count(recipe->graph) == 1)
        return want(recipe, 0, true, SAVED_NOWHERE);
    return FAIL(STATUS_INVALID,
                "there is nothing to print or save; reduce an array to a number, as in "
                "total = sum(y), end the formula with a bare expression, or list names in results "
                "or save");
}

static Status create_computation(Recipe *recipe)
{
    size_t *indices = calloc(recipe->values.count + 1, sizeof *indices);
    if (!indices)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < recipe->values.count; i++)
        indices[i] = recipe->values.items[i].index;
    Computation *computation = NULL;
    const Status status = computation_create(recipe->executor, recipe->graph, indices,
                                             recipe->values.count, &computation);
    recipe->computation = status == STATUS_OK ? computation : NULL;
    free(indices);
    return status;
}

Status recipe_make(Recipe *recipe, const MatrixInputs *matrix)
{
    recipe_clear(recipe);
    Status status = build_graph(recipe, matrix);
    if (status == STATUS_OK)
        status = choose_values(recipe);
    TRY(status_at(status, &recipe->inputs->settings->formula_place));
    /* What the device refuses points at its subexpression; a budget is not the formula's fault. */
    return create_computation(recipe);
}

void recipe_clear(Recipe *recipe)
{
    if (recipe->computation)
        computation_destroy(recipe->computation);
    if (recipe->graph)
        graph_free(recipe->graph);
    free(recipe->types);
    free(recipe->values.items);
    *recipe = (Recipe){
        .inputs = recipe->inputs, .formula = recipe->formula, .executor = recipe->executor};
}
