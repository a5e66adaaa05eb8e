/* Runs a compiled formula on the caller's arrays, and on those that the library holds. */
#include "api/formula.h"

static Status check_elements(const void *elements, bool needed, const char *role, const char *name)
{
    return elements || !needed ? STATUS_OK : FAIL(STATUS_INVALID, "the %s %s is NULL", role, name);
}

static Status point_input(const offload_formula *formula, size_t index, const void *elements,
                          Array *array)
{
    array->data = (void *)elements;
    return check_elements(elements, formula->needs_data[index], "input",
                          formula->types[index].name);
}

static Status point_output(const offload_formula *formula, size_t index, const void *elements,
                           Array *array)
{
    array->data = (void *)elements;
    return check_elements(elements, !elements && array_bytes(array), "output",
                          formula->forms[index].name);
}

static Status run(offload_formula *formula, const Binding *binding)
{
    if (!formula->computation)
        return FAIL(STATUS_INVALID, "the formula was only checked; use offload_formula_compile");
    RunCounters counters = {0};
    const Status status = computation_run(formula->computation, binding, 1, &counters);
    formula->counters = public_counters(&counters, formula->counters.passes);
    return status;
}

static Status run_on_pointers(offload_formula *formula, const void *const *inputs,
                              void *const *outputs)
{
    for (size_t i = 0; i < formula->given_count; i++)
        TRY(point_input(formula, i, inputs[i], &formula->inputs[i]));
    for (size_t i = 0; i < formula->output_count; i++)
        TRY(point_output(formula, i, outputs[i], &formula->outputs[i]));
    return run(formula, &(Binding){formula->inputs, formula->outputs});
}

offload_status offload_formula_run(offload_formula *formula, const void *const *inputs,
                                   void *const *outputs)
{
    REQUIRE(formula);
    REQUIRE(outputs);
    if (formula->given_count)
        REQUIRE(inputs);
    return public_status(run_on_pointers(formula, inputs, outputs));
}

/* Replaces `array`, which has the form that the formula was compiled for. */
static Status take_data(const offload_data *data, const char *name, Array *array)
{
    const Array *held = &data->array;
    if (held->dtype != array->dtype || !shape_equal(&held->shape, &array->shape))
        return FAIL(STATUS_INVALID,
                    "%s is %s %s, but the formula was compiled for %s %s; compile it again", name,
                    dtype_name(held->dtype), shape_text(&held->shape).text,
                    dtype_name(array->dtype), shape_text(&array->shape).text);
    *array = *held;
    return STATUS_OK;
}

static Status bind_input(const offload_formula *formula, size_t index,
                         const offload_argument *given, Array *array)
{
    if (given->data)
        return take_data(given->data, formula->types[index].name, array);
    array->swapped = given->swapped && dtype_size(array->dtype) > 1;
    return point_input(formula, index, given->elements, array);
}

static Status bind_output(const offload_formula *formula, size_t index,
                          const offload_argument *given, Array *array)
{
    const char *name = formula->forms[index].name;
    if (given->data)
        return FAIL(STATUS_INVALID, "the output %s is a file, which can only be an input", name);
    if (given->swapped)
        return FAIL(STATUS_INVALID, "the output %s is swapped; only an input can be", name);
    return point_output(formula, index, given->elements, array);
}

static Status run_on_arguments(offload_formula *formula, const offload_argument *inputs,
                               const offload_argument *outputs)
{
    Array *bound_inputs = formula->bound, *bound_outputs = formula->bound + formula->input_count;
    for (size_t i = 0; i < formula->input_count; i++) {
        bound_inputs[i] = formula->inputs[i];
        if (i < formula->given_count)
            TRY(bind_input(formula, i, &inputs[i], &bound_inputs[i]));
    }
    for (size_t i = 0; i < formula->output_count; i++) {
        bound_outputs[i] = formula->outputs[i];
        TRY(bind_output(formula, i, &outputs[i], &bound_outputs[i]));
    }
    return run(formula, &(Binding){bound_inputs, bound_outputs});
}

offload_status offload_formula_run_with(offload_formula *formula, const offload_argument *inputs,
                                        const offload_argument *outputs)
{
    REQUIRE(formula);
    REQUIRE(outputs);
    if (formula->given_count)
        REQUIRE(inputs);
    return public_status(run_on_arguments(formula, inputs, outputs));
}

const offload_counters *offload_formula_counters(const offload_formula *formula)
{
    return formula ? &formula->counters : NULL;
}
