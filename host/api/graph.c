/* Builds a formula a statement at a time. */
#include "api/handles.h"

#include "language/open_formula.h"

#include <stdlib.h>

struct offload_graph {
    OpenFormula *open;
    size_t input_count;
    offload_array inputs[FORMULA_MAX_INPUTS]; /* their names are owned */
    int64_t strides[FORMULA_MAX_INPUTS][MAX_RANK];
    offload_type found;
};

offload_status offload_graph_create(offload_graph **graph)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(graph);
    offload_graph *made = calloc(1, sizeof *made);
    const Status status = made ? open_formula_create(&made->open) : FAIL_NO_MEMORY();
    if (status == STATUS_OK)
        *graph = made;
    else
        free(made);
    return public_status(status);
}

void offload_graph_free(offload_graph *graph)
{
    if (!graph)
        return;
    open_formula_free(graph->open);
    for (size_t i = 0; i < graph->input_count; i++)
        free((char *)graph->inputs[i].name);
    free(graph);
}

static Status take_traits(const offload_traits *traits, InputType *type)
{
    const bool is_integer = dtype_is_integer(type->dtype);
    if (is_integer &&
        !(offload_dtype_name(traits->numpy_dtype) && dtype_is_integer((DType)traits->numpy_dtype)))
        return FAIL(STATUS_INVALID, "input %s: its numpy_dtype must be an integer's", type->name);
    if (traits->weak && kind_of(type->dtype) >= KIND_REAL && type->dtype != DTYPE_FLOAT64 &&
        type->dtype != DTYPE_COMPLEX128)
        return FAIL(STATUS_INVALID, "input %s: %s cannot be weak", type->name,
                    dtype_name(type->dtype));
    type->is_result = true;
    type->weak = traits->weak;
    type->numpy_dtype = (DType)traits->numpy_dtype;
    type->has_bounds = is_integer && traits->bounded;
    type->bounds = (Range){traits->low, traits->high};
    if (type->has_bounds && (traits->low > traits->high || !range_fits(type->bounds, type->dtype)))
        return FAIL(STATUS_INVALID, "input %s: its bounds must be in order, and fit %s", type->name,
                    dtype_name(type->dtype));
    return STATUS_OK;
}

static Status add_input(offload_graph *graph, const offload_array *form,
                        const offload_traits *traits)
{
    InputType type;
    Tensor array;
    TRY(input_type_of_form(form, &type, &array));
    if (traits)
        TRY(take_traits(traits, &type));
    char *name = strdup(form->name);
    type.name = name;
    const Status status = name ? open_formula_add_input(graph->open, &type) : FAIL_NO_MEMORY();
    if (status != STATUS_OK) {
        free(name);
        return status;
    }
    const size_t index = graph->input_count++;
    graph->inputs[index] = *form;
    graph->inputs[index].name = name;
    if (form->strides)
        graph->inputs[index].strides =
            memcpy(graph->strides[index], form->strides, (size_t)form->rank * sizeof(int64_t));
    return STATUS_OK;
}

offload_status offload_graph_input(offload_graph *graph, const offload_array *form,
                                   const offload_traits *traits)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(graph);
    REQUIRE(form);
    return public_status(add_input(graph, form, traits));
}

offload_status offload_graph_add(offload_graph *graph, const char *statements,
                                 const offload_place *place)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(graph);
    REQUIRE(statements);
    const offload_place at = place ? *place : (offload_place){0};
    return public_status(open_formula_add(graph->open, statements, at.file, at.line, at.quote));
}

static offload_type public_type(const NameType *found)
{
    const Node *node = &found->node;
    if (found->items >= 0)
        return (offload_type){.is_tuple = true, .items = (size_t)found->items};
    const bool is_integer = dtype_is_integer(node->dtype);
    offload_type type = {
        .form = public_form(&(NamedValue){NULL, node->dtype, node->shape}),
        .traits = {.weak = node->weak,
                   .numpy_dtype = (offload_dtype)(is_integer ? node->numpy_dtype : node->dtype),
                   .bounded = is_integer && node->range.high <= INT64_MAX},
        .is_selection = found->is_selection};
    type.form.constant = node->weak && node->constant;
    if (found->is_selection)
        type.form.shape[found->selected_axis] = -1;
    if (type.traits.bounded) {
        type.traits.low = (int64_t)node->range.low;
        type.traits.high = (int64_t)node->range.high;
    }
    return type;
}

offload_status offload_graph_type(offload_graph *graph, const char *name, const offload_type **type)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(type);
    REQUIRE(graph);
    REQUIRE(name);
    NameType found;
    const Status status = open_formula_find(graph->open, name, &found);
    if (status == STATUS_OK) {
        graph->found = public_type(&found);
        *type = &graph->found;
    }
    return public_status(status);
}

offload_status offload_graph_compile(const offload_graph *graph, offload_device *device,
                                     const char *const *outputs, size_t output_count,
                                     bool any_order, offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(formula);
    REQUIRE(graph);
    REQUIRE(device);
    REQUIRE(outputs);
    FormulaRequest request = {.device = device,
                              .inputs = graph->inputs,
                              .types = open_formula_inputs(graph->open),
                              .input_count = graph->input_count,
                              .outputs = outputs,
                              .output_count = output_count,
                              .any_order = any_order};
    Status status = open_formula_copy(graph->open, &request.parsed);
    if (status == STATUS_OK)
        status = formula_handle_create(&request, formula);
    return public_status(status);
}
