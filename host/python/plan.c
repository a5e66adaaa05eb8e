/* Checking formulas, and making plans. plan_run.c runs them. */
#include "plan.h"

bool call_describe(Call *call, PyObject *names, PyObject *values)
{
    call->count = PyTuple_GET_SIZE(names);
    if (call->count > MAX_INPUTS) {
        PyErr_Format(PyExc_ValueError, "a formula can have at most %d inputs", MAX_INPUTS);
        return false;
    }
    for (Py_ssize_t i = 0; i < call->count; i++) {
        call->names[i] = PyTuple_GET_ITEM(names, i);
        call->values[i] = PyTuple_GetItem(values, i);
        if (!call->values[i])
            return false;
        if (!PyUnicode_Check(call->names[i]) ||
            !operand_describe(call->values[i], &call->operands[i])) {
            PyErr_Format(PyExc_TypeError, "the input %R is no array or number", call->names[i]);
            return false;
        }
    }
    return true;
}

static bool target_needs_c_order(PyObject *target)
{
    PyArrayObject *array = (PyArrayObject *)target;
    return !PyArray_Check(target) || (PyArray_NDIM(array) > 1 && PyArray_IS_C_CONTIGUOUS(array));
}

bool out_needs_c_order(PyObject *out)
{
    if (!PyDict_Check(out))
        return target_needs_c_order(out);
    PyObject *target;
    for (Py_ssize_t place = 0; PyDict_Next(out, &place, NULL, &target);) {
        if (target_needs_c_order(target))
            return true;
    }
    return false;
}

/* What the library needs to know of a call's inputs. It borrows from `kept`, and from the call. */
typedef struct {
    offload_array forms[MAX_INPUTS];
    const void *numbers[MAX_INPUTS];
} Inputs;

static Inputs *inputs_of(const Call *call, OperandForm *kept)
{
    Inputs *inputs = kept ? allocate(1, sizeof *inputs) : NULL;
    for (Py_ssize_t i = 0; inputs && i < call->count; i++) {
        inputs->forms[i] = operand_keep_form(&call->operands[i], &kept[i]);
        inputs->numbers[i] = operand_value(&call->operands[i]);
        if (!PyArg_Parse(call->names[i], "s", &inputs->forms[i].name)) {
            PyMem_Free(inputs);
            return NULL;
        }
    }
    return inputs;
}

static PyObject *describe_checked(const offload_formula *formula)
{
    PyObject *ranks = PyDict_New();
    for (size_t i = 0; ranks && i < offload_formula_output_count(formula); i++) {
        const offload_array *form = offload_formula_output(formula, i);
        PyObject *rank = PyLong_FromLong(form->rank);
        if (!rank || PyDict_SetItemString(ranks, form->name, rank) < 0)
            Py_CLEAR(ranks);
        Py_XDECREF(rank);
    }
    return Py_BuildValue("NN", ranks, PyBool_FromLong(offload_formula_ends_in_expression(formula)));
}

PyObject *check_formula(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *names, *values;
    const char *text;
    Call call;
    if (!PyArg_ParseTuple(arguments, "sO!O!", &text, &PyTuple_Type, &names, &PyTuple_Type,
                          &values) ||
        !call_describe(&call, names, values))
        return NULL;
    SCOPED_MEMORY OperandForm *kept = allocate(call.count, sizeof *kept);
    SCOPED_MEMORY Inputs *inputs = inputs_of(&call, kept);
    offload_formula *formula;
    if (!inputs ||
        !succeeded(offload_formula_compile_for(NULL, text, inputs->forms, inputs->numbers,
                                               (size_t)call.count, NULL, 0, false, &formula)))
        return NULL;
    PyObject *found = describe_checked(formula);
    offload_formula_free(formula);
    return found;
}

static bool compile(Plan *plan, const char *text, const Call *call, PyObject *results)
{
    const Py_ssize_t count = PyTuple_GET_SIZE(results);
    plan->inputs = allocate(call->count, sizeof *plan->inputs);
    SCOPED_MEMORY Inputs *inputs = inputs_of(call, plan->inputs);
    SCOPED_MEMORY const char **names = inputs ? allocate(count, sizeof *names) : NULL;
    for (Py_ssize_t i = 0; names && i < count; i++) {
        if (!PyArg_Parse(PyTuple_GET_ITEM(results, i), "s", &names[i]))
            return false;
    }
    if (!names || !device_enter(plan->device) ||
        !device_leave(plan->device,
                      offload_formula_compile_for(plan->device->handle, text, inputs->forms,
                                                  inputs->numbers, (size_t)call->count, names,
                                                  (size_t)count, !plan->c_order, &plan->handle)))
        return false;
    for (Py_ssize_t i = 0; i < call->count; i++, plan->input_count++) {
        plan->inputs[i].is_fixed = !offload_formula_accepts(plan->handle, (size_t)i, NULL);
        if (!(plan->inputs[i].name = PyUnicode_InternFromString(inputs->forms[i].name)))
            return false;
    }
    return true;
}

static bool keep_outputs(Plan *plan)
{
    const size_t count = offload_formula_output_count(plan->handle);
    plan->outputs = allocate((Py_ssize_t)count, sizeof *plan->outputs);
    if (!plan->outputs)
        return false;
    for (size_t i = 0; i < count; i++) {
        const offload_array *form = offload_formula_output(plan->handle, i);
        PyObject *name = PyUnicode_InternFromString(form->name);
        if (!name)
            return false;
        plan->outputs[plan->output_count++] = (Output){name, form, numpy_dtype(form->dtype)};
    }
    return true;
}

static PyObject *plan_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *device, *names, *values, *results;
    const char *text;
    int single, c_order;
    Call call;
    if (!PyArg_ParseTuple(arguments, "O!sO!O!O!pp", &device_type, &device, &text, &PyTuple_Type,
                          &names, &PyTuple_Type, &values, &PyTuple_Type, &results, &single,
                          &c_order) ||
        !call_describe(&call, names, values))
        return NULL;
    Plan *plan = (Plan *)type->tp_alloc(type, 0);
    if (!plan)
        return NULL;
    plan->device = (Device *)Py_NewRef(device);
    plan->single = single;
    plan->c_order = c_order;
    if (!compile(plan, text, &call, results) || !keep_outputs(plan))
        Py_CLEAR(plan);
    return (PyObject *)plan;
}

static void free_handle(void *handle)
{
    offload_formula_free(handle);
}

static void plan_dealloc(PyObject *self)
{
    Plan *plan = (Plan *)self;
    for (Py_ssize_t i = 0; i < plan->input_count; i++)
        Py_DECREF(plan->inputs[i].name);
    for (Py_ssize_t i = 0; i < plan->output_count; i++) {
        Py_DECREF(plan->outputs[i].name);
        Py_DECREF(plan->outputs[i].dtype);
    }
    PyMem_Free(plan->inputs);
    PyMem_Free(plan->outputs);
    device_free_holder(self, plan->device, free_handle, plan->handle);
}

PyTypeObject plan_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Plan",
    .tp_basicsize = sizeof(Plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = plan_new,
    .tp_dealloc = plan_dealloc,
};
