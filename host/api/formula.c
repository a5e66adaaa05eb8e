/* Checks and compiles formulas, and answers questions about them. */
#include "api/formula.h"

#include "io/chunked.h"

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

Status input_type_of_form(const offload_array *form, InputType *type, Tensor *array)
{
    if (!form->name || !formula_is_name(form->name))
        return FAIL(STATUS_INVALID,
                    "a formula cannot use \"%s\" as an input's name; choose one made of letters, "
                    "digits and _ that is not a Python keyword",
                    form->name ? form->name : "");
    if (check_form(form, array) != STATUS_OK) {
        error_add_context("input %s", form->name);
        return STATUS_INVALID;
    }
    *type = (InputType){.name = form->name,
                        .kind = form->constant ? INPUT_CONSTANT : INPUT_ARRAY,
                        .dtype = (DType)form->dtype,
                        .shape = array->shape};
    tensor_steps(array, type->steps);
    return STATUS_OK;
}

/* `known` is its type, or NULL. */
static Status add_input(offload_formula *formula, const offload_array *form, const InputType *known,
                        void *data)
{
    InputType type;
    Tensor array;
    TRY(input_type_of_form(form, &type, &array));
    if (has_input(formula, form->name))
        return FAIL(STATUS_INVALID, "the input %s is given twice; remove one of them", form->name);
    char *name = strdup(form->name);
    if (!name)
        return FAIL_NO_MEMORY();
    const size_t index = formula->input_count++;
    formula->types[index] = known ? *known : type;
    formula->types[index].name = name;
    array.data = data;
    formula->inputs[index] = array;
    formula->needs_data[index] =
        shape_size(&array.shape) > 0 && formula_reads(formula->parsed, name);
    return STATUS_OK;
}

static Status add_inputs(offload_formula *formula, const FormulaRequest *request)
{
    const size_t count = request->input_count;
    static const char *const implied[IMPLIED_INPUTS] = {"round_number", "matrix_number"};
    if (count > FORMULA_MAX_INPUTS)
        return FAIL(STATUS_INVALID, "a formula can have at most %d inputs", FORMULA_MAX_INPUTS);
    TRY(ALLOCATE(formula->types, count + IMPLIED_INPUTS));
    TRY(ALLOCATE(formula->inputs, count + IMPLIED_INPUTS));
    TRY(ALLOCATE(formula->needs_data, count + IMPLIED_INPUTS));
    for (size_t i = 0; i < count; i++) {
        TRY(add_input(formula, &request->inputs[i], request->types ? &request->types[i] : NULL,
                      NULL));
        formula->types[i].value = request->values ? request->values[i] : NULL;
    }
    formula->given_count = count;
    formula->one = 1;
    for (size_t i = 0; i < IMPLIED_INPUTS; i++) {
        const offload_array form = {.name = implied[i], .dtype = OFFLOAD_INT64, .constant = true};
        if (formula_reads(formula->parsed, form.name) && !has_input(formula, form.name))
            TRY(add_input(formula, &form, NULL, &formula->one));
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
    formula->outputs[output] = tensor_in_memory(value->dtype, &value->shape, NULL);
    formula->forms[output] = public_form(value);
    return STATUS_OK;
}

/* With no names, the default results or `all` values. */
static Status add_outputs(offload_formula *formula, const char *const *names, size_t count,
                          bool all)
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
        if (all || is_default_result(formula->parsed, graph_value(formula->graph, i)))
            TRY(add_output(formula, i));
    }
    if (!formula->output_count)
        return FAIL(STATUS_INVALID, "there is nothing to compute; name the outputs, or end the "
                                    "formula with a bare expression");
    return STATUS_OK;
}

static Status type_formula(offload_formula *formula, Lengths *lengths)
{
    TRY(graph_build_for(formula->parsed, formula->types, formula->input_count, lengths,
                        &formula->graph));
    formula->depends_on_data = lengths->met;
    return STATUS_OK;
}

static Status type_for_arguments(offload_formula *formula, const offload_argument *arguments)
{
    TRY(ALLOCATE(formula->bound, formula->input_count));
    memcpy(formula->bound, formula->inputs, formula->input_count * sizeof(Tensor));
    for (size_t i = 0; i < formula->given_count; i++) {
        TRY(formula_bind_input(formula, i, &arguments[i]));
        formula->types[i].chunk =
            formula->needs_data[i] ? tensor_chunk(&formula->bound[i]) : (IndexMap){0};
        formula->reads_chunks |= formula->types[i].chunk.shape.rank != 0;
        formula->types[i].value = arguments[i].data ? NULL : known_value(&formula->bound[i]);
    }
    Measuring measuring = {formula->device->executor, formula->bound};
    Lengths lengths = {.measure = executor_measure, .context = &measuring};
    TRY(device_handle_enter(formula->device));
    return device_handle_leave(formula->device, type_formula(formula, &lengths));
}

static Status build_graph(offload_formula *formula, const FormulaRequest *request)
{
    TRY(add_inputs(formula, request));
    TRY(request->measures ? type_for_arguments(formula, request->arguments)
                          : type_formula(formula, &(Lengths){0}));
    free(formula->bound);
    formula->bound = NULL;
    const size_t most = graph_value_count(formula->graph);
    TRY(ALLOCATE(formula->values, most));
    TRY(ALLOCATE(formula->outputs, most));
    TRY(ALLOCATE(formula->forms, most));
    return ALLOCATE(formula->bound, formula->input_count + most);
}

static Status compile(offload_formula *formula, offload_device *device, bool any_order)
{
    for (size_t i = 0; any_order && i < formula->output_count; i++)
        graph_allow_fortran(formula->graph, formula->values[i]);
    TRY(computation_create(device->executor, formula->graph, formula->values, formula->output_count,
                           &formula->computation));
    Computation *computation = formula->computation;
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

Status formula_handle_create(const FormulaRequest *request, offload_formula **formula)
{
    offload_device *device = request->only_checks ? NULL : request->device;
    offload_formula *made = calloc(1, sizeof *made);
    if (!made) {
        formula_free(request->parsed);
        return FAIL_NO_MEMORY();
    }
    made->parsed = request->parsed;
    made->device = request->device ? device_handle_hold(request->device) : NULL;
    Status status = build_graph(made, request);
    if (status == STATUS_OK)
        status =
            add_outputs(made, device ? request->outputs : NULL, request->output_count, !device);
    if (status == STATUS_OK && device)
        status = compile(made, device, request->any_order);
    if (status == STATUS_OK)
        *formula = made;
    else
        offload_formula_free(made);
    return status;
}

static offload_status create(const char *caller, bool needs_device, const char *text,
                             FormulaRequest request, offload_formula **formula)
{
    const offload_device *device = request.device;
    const offload_array *inputs = request.inputs;
    const offload_argument *arguments = request.arguments;
    REQUIRE_IN(caller, formula);
    *formula = NULL;
    if (needs_device)
        REQUIRE_IN(caller, device);
    REQUIRE_IN(caller, text);
    if (request.input_count)
        REQUIRE_IN(caller, inputs);
    if (request.input_count && request.measures)
        REQUIRE_IN(caller, arguments);
    const Status status = formula_parse(text, NULL, &request.parsed);
    return public_status(status == STATUS_OK ? formula_handle_create(&request, formula) : status);
}

offload_status offload_formula_compile(offload_device *device, const char *text,
                                       const offload_array *inputs, size_t input_count,
                                       const char *const *outputs, size_t output_count,
                                       offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const FormulaRequest request = {device,  inputs,       input_count,
                                    outputs, output_count, .any_order = false};
    return create(__func__, true, text, request, formula);
}

offload_status offload_formula_compile_any_order(offload_device *device, const char *text,
                                                 const offload_array *inputs, size_t input_count,
                                                 const char *const *outputs, size_t output_count,
                                                 offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const FormulaRequest request = {device,  inputs,       input_count,
                                    outputs, output_count, .any_order = true};
    return create(__func__, true, text, request, formula);
}

offload_status offload_formula_check(const char *text, const offload_array *inputs,
                                     size_t input_count, offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const FormulaRequest request = {NULL, inputs, input_count, .only_checks = true};
    return create(__func__, false, text, request, formula);
}

offload_status offload_formula_compile_for(offload_device *device, const char *text,
                                           const offload_array *inputs, const void *const *values,
                                           size_t input_count, const char *const *outputs,
                                           size_t output_count, bool any_order,
                                           offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const FormulaRequest request = {device,       inputs,    input_count,     outputs,
                                    output_count, any_order, .values = values};
    return create(__func__, false, text, request, formula);
}

offload_status offload_formula_compile_with(offload_device *device, const char *text,
                                            const offload_array *inputs,
                                            const offload_argument *arguments, size_t input_count,
                                            const char *const *outputs, size_t output_count,
                                            bool any_order, offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const FormulaRequest request = {
        device,       inputs,    input_count,      outputs,
        output_count, any_order, .measures = true, .arguments = arguments};
    return create(__func__, true, text, request, formula);
}

offload_status offload_formula_check_with(offload_device *device, const char *text,
                                          const offload_array *inputs,
                                          const offload_argument *arguments, size_t input_count,
                                          offload_formula **formula)
{
    DEFAULT_FLOAT_MODE;
    const FormulaRequest request = {
        device, inputs, input_count, .only_checks = true, .measures = true, .arguments = arguments};
    return create(__func__, true, text, request, formula);
}

bool offload_formula_depends_on_data(const offload_formula *formula)
{
    return formula && formula->depends_on_data;
}

bool offload_formula_accepts(const offload_formula *formula, size_t input, const void *value)
{
    return formula && input < formula->given_count &&
           graph_accepts_value(formula->graph, input, value);
}

bool offload_formula_may_overwrite(const offload_formula *formula, size_t output, size_t input)
{
    if (!formula || !formula->computation || output >= formula->output_count ||
        input >= formula->given_count || offload_formula_depends_on_data(formula))
        return false;
    const Tensor *from = &formula->inputs[input], *to = &formula->outputs[output];
    return dtype_size(from->dtype) == dtype_size(to->dtype) &&
           shape_equal(&from->shape, &to->shape) &&
           memcmp(from->strides, to->strides, (size_t)to->shape.rank * sizeof(int64_t)) == 0 &&
           computation_may_overwrite(formula->computation, output, input);
}

void offload_formula_free(offload_formula *formula)
{
    if (!formula)
        return;
    if (formula->computation && !device_handle_is_torn(formula->device))
        computation_destroy(formula->computation);
    graph_free(formula->graph);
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

bool offload_formula_output_is_read(const offload_formula *formula, size_t index)
{
    return index < offload_formula_output_count(formula) &&
           graph_value_is_read(formula->graph, formula->values[index]);
}

bool offload_formula_ends_in_expression(const offload_formula *formula)
{
    return formula && formula_ends_in_expression(formula->parsed);
}
