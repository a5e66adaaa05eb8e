/* Runs formulas on the caller's arrays and on those that the library holds. */
#include "api/formula.h"

#include "io/chunked.h"

static Status point_input(const offload_formula *formula, size_t index, const void *elements,
                          Tensor *array)
{
    array->data = (void *)elements;
    if (!elements && formula->needs_data[index])
        return FAIL(STATUS_INVALID, "the input %s is NULL", formula->types[index].name);
    return STATUS_OK;
}

static Status point_output(const offload_formula *formula, size_t index, const void *elements,
                           Tensor *array)
{
    array->data = (void *)elements;
    if (!elements && tensor_bytes(array))
        return FAIL(STATUS_INVALID, "the output %s is NULL", formula->forms[index].name);
    return STATUS_OK;
}

/* Before the formula is touched, since it may be running. */
static Status enter(const offload_formula *formula)
{
    if (!formula->computation)
        return FAIL(STATUS_INVALID, "the formula was only checked; use offload_formula_compile");
    return device_handle_enter(formula->device);
}

/* A form does not say how an array is stored, so the schedule follows the chunks of each run. */
static Status follow_chunks(offload_formula *formula, const Tensor *inputs)
{
    bool has_changed = formula->is_stale;
    formula->reads_chunks = false;
    for (size_t i = 0; i < formula->given_count; i++) {
        const IndexMap chunk = formula->needs_data[i] ? tensor_chunk(&inputs[i]) : (IndexMap){0};
        has_changed |= graph_set_chunk(formula->graph, i, &chunk);
        formula->reads_chunks |= chunk.shape.rank != 0;
    }
    if (!has_changed)
        return STATUS_OK;
    formula->is_stale = true;
    Computation *fitted;
    TRY(computation_create(formula->device->executor, formula->graph, formula->values,
                           formula->output_count, &fitted));
    computation_destroy(formula->computation);
    formula->computation = fitted;
    formula->is_stale = false;
    return STATUS_OK;
}

static inline Status run(offload_formula *formula, const Binding *binding)
{
    bool has_chunks = formula->reads_chunks || formula->is_stale;
    for (size_t i = 0; i < formula->given_count; i++) {
        has_chunks |= binding->inputs[i].kind == STORAGE_CHUNKED;
        if (!graph_accepts_value(formula->graph, i, known_value(&binding->inputs[i])))
            return FAIL(STATUS_INVALID,
                        "the formula was compiled for another value of %s, which it needs in "
                        "advance; compile it again",
                        formula->types[i].name);
    }
    if (has_chunks)
        TRY(follow_chunks(formula, binding->inputs));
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
    DEFAULT_FLOAT_MODE;
    REQUIRE(formula);
    REQUIRE(outputs);
    if (formula->given_count)
        REQUIRE(inputs);
    Status status = enter(formula);
    if (status == STATUS_OK)
        status = device_handle_leave(formula->device, run_on_pointers(formula, inputs, outputs));
    return public_status(status);
}

/* Replaces the bound array, which has the form that the formula was compiled for. */
static Status take_data(offload_formula *formula, size_t place, const offload_data *data,
                        const char *name)
{
    const Tensor *held = &data->array;
    Tensor *array = &formula->bound[place];
    if (held->dtype != array->dtype || !shape_equal(&held->shape, &array->shape))
        return FAIL(STATUS_INVALID,
                    "%s is %s %s, but the formula was compiled for %s %s; compile it again", name,
                    dtype_name(held->dtype), shape_text(&held->shape).text,
                    dtype_name(array->dtype), shape_text(&array->shape).text);
    if (data->kept)
        TRY(data_check_kept(data, formula->device, name));
    *array = *held;
    return STATUS_OK;
}

Status formula_bind_input(offload_formula *formula, size_t index, const offload_argument *given)
{
    if (given->data)
        return take_data(formula, index, given->data, formula->types[index].name);
    Tensor *array = &formula->bound[index];
    array->swapped = given->swapped && dtype_size(array->dtype) > 1;
    return point_input(formula, index, given->elements, array);
}

static Status bind_output(offload_formula *formula, size_t index, const offload_argument *given)
{
    const char *name = formula->forms[index].name;
    const size_t place = formula->input_count + index;
    if (!given->data && given->swapped)
        return FAIL(STATUS_INVALID, "the output %s is swapped; only an input can be", name);
    if (!given->data)
        return point_output(formula, index, given->elements, &formula->bound[place]);
    if (!given->data->kept)
        return FAIL(STATUS_INVALID, "the output %s is a file, which can only be an input", name);
    if (formula->forms[index].strides)
        return FAIL(STATUS_INVALID,
                    "the output %s is in Fortran order, and a kept array is not; use "
                    "offload_formula_compile",
                    name);
    for (size_t i = 0; i < place; i++) {
        if (formula->bound[i].kept == given->data->kept)
            return FAIL(STATUS_INVALID,
                        "the output %s is also another argument; keep a second array for it", name);
    }
    return take_data(formula, place, given->data, name);
}

/* An empty array counts, since damage to its header may have made it so. */
static bool reads_data(const offload_formula *formula, size_t index, const offload_data *data)
{
    return data && (formula->needs_data[index] || !tensor_bytes(&data->array));
}

static Status run_on_arguments(offload_formula *formula, const offload_argument *inputs,
                               const offload_argument *outputs)
{
    const size_t first_output = formula->input_count;
    for (size_t i = 0; i < first_output + formula->output_count; i++) {
        const bool is_input = i < first_output;
        formula->bound[i] = is_input ? formula->inputs[i] : formula->outputs[i - first_output];
        if (i < formula->given_count)
            TRY(formula_bind_input(formula, i, &inputs[i]));
        else if (!is_input)
            TRY(bind_output(formula, i - first_output, &outputs[i - first_output]));
    }
    for (size_t i = 0; i < formula->given_count; i++) {
        if (reads_data(formula, i, inputs[i].data))
            TRY(data_begin_reading(inputs[i].data));
    }
    TRY(run(formula, &(Binding){formula->bound, formula->bound + first_output}));
    for (size_t i = 0; i < formula->given_count; i++) {
        if (reads_data(formula, i, inputs[i].data))
            TRY(data_end_reading(inputs[i].data, device_handle_poll(formula->device)));
    }
    return STATUS_OK;
}

offload_status offload_formula_run_with(offload_formula *formula, const offload_argument *inputs,
                                        const offload_argument *outputs)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(formula);
    REQUIRE(outputs);
    if (formula->given_count)
        REQUIRE(inputs);
    Status status = enter(formula);
    if (status == STATUS_OK)
        status = device_handle_leave(formula->device, run_on_arguments(formula, inputs, outputs));
    return public_status(status);
}

const offload_counters *offload_formula_counters(const offload_formula *formula)
{
    return formula ? &formula->counters : NULL;
}
