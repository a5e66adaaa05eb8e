/* Compiles formulas for the caller's arrays. */
#include "api/formula.h"

#include "core/float_mode.h"
#include "rounds/typed_formula.h"

#include <stdlib.h>
#include <string.h>

/* Room for round_number and matrix_number after the caller's inputs. */
enum { IMPLIED_INPUTS = 2 };

static Status check_form(const offload_array *form, Tensor *array)
{
    TRY(tensor_of_form(form, array));
    const bool python_type = form->dtype == OFFLOAD_BOOL || dtype_is_integer(array->dtype) ||
                             form->dtype == OFFLOAD_FLOAT64 || form->dtype == OFFLOAD_COMPLEX128;
    if (form->constant && (form->rank != 0 || !python_type))
        return FAIL(STATUS_INVALID,
                    "a constant has rank 0 and is bool, an integer, float64 or complex128");
    return STATUS_OK;
}

static bool has_input(const offload_formula *formula, const char *name)
{
    for (size_t i = 0; i < formula->input_count; i++) {
        if (strcmp(formula->types[i].name, name) == 0)
            return true;
    }
    return false;
}

static Status add_input(offload_formula *formula, const offload_array *form, void *data)
{
    if (!form->name || !formula_is_name(form->name))
        return FAIL(STATUS_INVALID,
                    "a formula cannot use \"%s\" as an input's name; choose one made of letters, "
                    "digits and _ that is not a Python keyword",
                    form->name ? form->name : "");
    if (has_input(formula, form->name))
        return FAIL(STATUS_INVALID, "the input %s is given twice; remove one of them", form->name);
    Tensor array;
    if (check_form(form, &array) != STATUS_OK) {
        error_add_context("input %s", form->name);
        return STATUS_INVALID;
    }
    char *name = strdup(form->name);
    if (!name)
        return FAIL_NO_MEMORY();
    const size_t index = formula->input_count++;
    formula->types[index] = (InputType){.name = name,
                                        .kind = form->constant ? INPUT_CONSTANT : INPUT_ARRAY,
                                        .dtype = (DType)form->dtype,
                                        .shape = array.shape};
    tensor_steps(&array, formula->types[index].steps);
    array.data = data;
    formula->inputs[index] = array;
    formula->needs_data[index] =
        shape_size(&array.shape) > 0 && formula_reads(formula->parsed, name);
    return STATUS_OK;
}

static Status add_inputs(offload_formula *formula, const offload_array *inputs, size_t count)
{
    static const char *const implied[IMPLIED_INPUTS] = {"round_number", "matrix_number"};
    if (count > FORMULA_MAX_INPUTS)
        return FAIL(STATUS_INVALID, "a formula can have at most %d inputs", FORMULA_MAX_INPUTS);
    formula->types = calloc(count + IMPLIED_INPUTS, sizeof *formula->types);
    formula->inputs = calloc(count + IMPLIED_INPUTS, sizeof *formula->inputs);
    formula->needs_data = calloc(count + IMPLIED_INPUTS, sizeof *formula->needs_data);
    if (!formula->types || !formula->inputs || !formula->needs_data)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        TRY(add_input(formula, &inputs[i], NULL));
    formula->given_count = count;
    formula->one = 1;
    for (size_t i = 0; i < IMPLIED_INPUTS; i++) {
        const offload_array form = {.name = implied[i], .dtype = OFFLOAD_INT64, .constant = true};
        if (formula_reads(formula->parsed, form.name) && !has_input(formula, form.name))
            TRY(add_input(formula, &form, &formula->one));
    }
    return STATUS_OK;
}

static Status add_output(offload_formula *formula, size_t index)
{
    const NamedValue *value = graph_value(formula->graph, index);
    for (size_t i = 0; i < formula->output_count; i++) {
        if (formula->values[i] == index)
            return FAIL(STATUS_INVALID, "the output %s is named twice; remove one of them",
                        value->name);
    }
    const size_t output = formula->output_count++;
    formula->values[output] = index;
    if (formula->any_order)
        graph_allow_fortran(formula->graph, index);
    formula->outputs[output] = tensor_in_memory(value->dtype, &value->shape, NULL);
    formula->forms[output] = public_form(value);
    return STATUS_OK;
}

static Status reserve_outputs(offload_formula *formula)
{
    const size_t most = graph_value_count(formula->graph);
    formula->values = calloc(most + 1, sizeof *formula->values);
    formula->outputs = calloc(most + 1, sizeof *formula->outputs);
    formula->forms = calloc(most + 1, sizeof *formula->forms);
    formula->bound = calloc(formula->input_count + most + 1, sizeof *formula->bound);
    if (!formula->values || !formula->outputs || !formula->forms || !formula->bound)
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

static Status add_outputs(offload_formula *formula, const char *const *names, size_t count)
{
    const size_t most = graph_value_count(formula->graph);
    for (size_t i = 0; names && i < count; i++) {
        if (!names[i])
            return FAIL(STATUS_INVALID, "the name of output %zu is NULL", i);
        size_t index;
        TRY(graph_find_value(formula->graph, names[i], &index));
        TRY(add_output(formula, index));
    }
    for (size_t i = 0; !names && i < most; i++) {
        if (is_default_result(formula->parsed, graph_value(formula->graph, i)))
            TRY(add_output(formula, i));
    }
    if (!formula->output_count)
        return FAIL(STATUS_INVALID, "there is nothing to compute; name the outputs, or end the "
                                    "formula with a bare expression");
    return STATUS_OK;
}

static Status build_graph(offload_formula *formula, const char *text, const offload_array *inputs,
                          const void *const *values, size_t input_count)
{
    Formula *parsed;
    TRY(formula_parse(text, NULL, &parsed));
    formula->parsed = parsed;
    TRY(add_inputs(formula, inputs, input_count));
    for (size_t i = 0; values && i < input_count; i++)
        formula->types[i].value = values[i];
    Graph *graph;
    TRY(graph_build(parsed, formula->types, formula->input_count, &graph));
    formula->graph = graph;
    return reserve_outputs(formula);
}

static Status compile(offload_formula *formula, offload_device *device)
{
    formula->device = device_handle_hold(device);
    Computation *computation;
    TRY(computation_create(device->executor, formula->graph, formula->values, formula->output_count,
                           &computation));
    formula->computation = computation;
    formula->counters.passes = computation_passes(computation);
    for (size_t i = 0; i < formula->output_count; i++) {
        if (computation_output_is_fortran(computation, i)) {
            tensor_set_dense(&formula->outputs[i], true);
            formula->forms[i].strides = formula->outputs[i].strides;
        }
    }
    TRY(device_handle_enter(device));
    return device_handle_leave(device, computation_compile(computation));
}

typedef struct {
    const char *text;
    const offload_array *inputs;
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    bool any_order;
    const void *const *values;
} Request;

static Status fill(offload_formula *formula, offload_device *device, const Request *request)
{
    formula->any_order = request->any_order;
    TRY(build_graph(formula, request->text, request->inputs, request->values,
                    request->input_count));
    if (device) {
        TRY(add_outputs(formula, request->outputs, request->output_count));
        return compile(formula, device);
    }
    for (size_t i = 0; i < graph_value_count(formula->graph); i++)
        TRY(add_output(formula, i));
    return STATUS_OK;
}

/* Without a device, it only checks. */
static offload_status create(const char *caller, bool needs_device, offload_device *device,
                             Request request, offload_formula **formula)
{
    const char *text = request.text;
    const offload_array *inputs = request.inputs;
    REQUIRE_IN(caller, formula);
    *formula = NULL;
    if (needs_device)
        REQUIRE_IN(caller, device);
    REQUIRE_IN(caller, text);
    if (request.input_count)
        REQUIRE_IN(caller, inputs);
    offload_formula *made = calloc(1, sizeof *made);
    const Status status = made ? fill(made, device, &request) : FAIL_NO_MEMORY();
    if (status == STATUS_OK)
        *formula = made;
    else
        offload_formula_free(made);
    return public_status(status);
}

offload_status offload_formula_compile(offload_device *device, const char *text,
                                       const offload_array *inputs, size_t input_count,
                                       const char *const *outputs, size_t output_count,
                                       offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const Request request = {text, inputs, input_count, outputs, output_count, false, NULL};
    return create(__func__, true, device, request, formula);
}

offload_status offload_formula_compile_any_order(offload_device *device, const char *text,
                                                 const offload_array *inputs, size_t input_count,
                                                 const char *const *outputs, size_t output_count,
                                                 offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const Request request = {text, inputs, input_count, outputs, output_count, true, NULL};
    return create(__func__, true, device, request, formula);
}

offload_status offload_formula_check(const char *text, const offload_array *inputs,
                                     size_t input_count, offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const Request request = {text, inputs, input_count, NULL, 0, false, NULL};
    return create(__func__, false, NULL, request, formula);
}

offload_status offload_formula_compile_for(offload_device *device, const char *text,
                                           const offload_array *inputs, const void *const *values,
                                           size_t input_count, const char *const *outputs,
                                           size_t output_count, bool any_order,
                                           offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const Request request = {text, inputs, input_count, outputs, output_count, any_order, values};
    return create(__func__, false, device, request, formula);
}

bool offload_formula_accepts(const offload_formula *formula, size_t input, const void *value)
{
    return formula && input < formula->given_count &&
           graph_accepts_value(formula->graph, input, value);
}

void offload_formula_free(offload_formula *formula)
{
    if (!formula)
        return;
    if (formula->computation && !device_handle_is_torn(formula->device))
        computation_destroy(formula->computation);
    if (formula->graph)
        graph_free(formula->graph);
    if (formula->parsed)
        formula_free(formula->parsed);
    for (size_t i = 0; i < formula->input_count; i++)
        free((char *)formula->types[i].name);
    free(formula->types);
    free(formula->inputs);
    free(formula->bound);
    device_handle_release(formula->device);
    free(formula->needs_data);
    free(formula->values);
    free(formula->outputs);
    free(formula->forms);
    free(formula);
}

size_t offload_formula_output_count(const offload_formula *formula)
{
    return formula ? formula->output_count : 0;
}

const offload_array *offload_formula_output(const offload_formula *formula, size_t index)
{
    return index < offload_formula_output_count(formula) ? &formula->forms[index] : NULL;
}

bool offload_formula_ends_in_expression(const offload_formula *formula)
{
    return formula && formula_ends_in_expression(formula->parsed);
}
