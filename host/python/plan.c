/* Making plans, and running them. */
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

static PyObject *plan_describe(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const offload_formula *formula = ((Holder *)self)->formula;
    PyObject *names = PyDict_New();
    for (size_t i = 0; names && i < offload_formula_output_count(formula); i++) {
        const offload_array *form = offload_formula_output(formula, i);
        const bool is_result = !form->rank || !offload_formula_output_is_read(formula, i);
        if (PyDict_SetItemString(names, form->name, is_result ? Py_True : Py_False) < 0)
            Py_CLEAR(names);
    }
    return Py_BuildValue("NN", names, PyBool_FromLong(offload_formula_ends_in_expression(formula)));
}

/* What the library needs to know of a call's inputs. It borrows from the plan, and from the call.
 */
typedef struct {
    offload_array forms[MAX_INPUTS];
    const void *numbers[MAX_INPUTS];
    offload_argument arguments[MAX_INPUTS];
} Inputs;

typedef struct {
    Plan *plan;
    const char *text;
    const Inputs *inputs;
    const char *const *outputs;
    size_t output_count;
    bool checks, measures;
} Compilation;

static offload_status compile_formula(void *context)
{
    const Compilation *asked = context;
    const Inputs *inputs = asked->inputs;
    Plan *plan = asked->plan;
    offload_device *device = plan->holder.device->handle;
    offload_formula **formula = &plan->holder.formula;
    const size_t count = (size_t)plan->input_count;
    if (!asked->measures)
        return offload_formula_compile_for(asked->checks ? NULL : device, asked->text,
                                           inputs->forms, inputs->numbers, count, asked->outputs,
                                           asked->output_count, !plan->c_order, formula);
    if (asked->checks)
        return offload_formula_check_with(device, asked->text, inputs->forms, inputs->arguments,
                                          count, formula);
    return offload_formula_compile_with(device, asked->text, inputs->forms, inputs->arguments,
                                        count, asked->outputs, asked->output_count, !plan->c_order,
                                        formula);
}

/* With no results, it only checks, and has all the formula's values as outputs. */
static bool compile(Plan *plan, const char *text, const Call *call, PyObject *results,
                    bool measures)
{
    Holder *holder = &plan->holder;
    plan->inputs = allocate(call->count, sizeof *plan->inputs);
    SCOPED_MEMORY Inputs *inputs = plan->inputs ? allocate(1, sizeof *inputs) : NULL;
    for (Py_ssize_t i = 0; inputs && i < call->count; i++, plan->input_count++) {
        inputs->forms[i] = operand_keep_form(&call->operands[i], &plan->inputs[i]);
        inputs->numbers[i] = operand_value(&call->operands[i]);
        inputs->arguments[i] = call->operands[i].argument;
        if (!PyArg_Parse(call->names[i], "s", &inputs->forms[i].name) ||
            !(plan->inputs[i].name = PyUnicode_InternFromString(inputs->forms[i].name)))
            return false;
    }
    const bool checks = results == Py_None;
    SCOPED_MEMORY const char **names = inputs && !checks ? strings_of(results, "s") : NULL;
    if (!inputs || !(checks || names))
        return false;
    Compilation compilation = {
        plan,   text,    inputs, names, checks ? 0 : (size_t)PyTuple_GET_SIZE(results),
        checks, measures};
    const bool fine = device_run_reading(holder->device, compile_formula, &compilation,
                                         call->values, measures ? call->count : 0);
    for (Py_ssize_t i = 0; i < call->count; i++)
        plan->inputs[i].is_fixed = !offload_formula_accepts(holder->formula, (size_t)i, NULL);
    return fine;
}

static bool keep_outputs(Plan *plan)
{
    const size_t count = offload_formula_output_count(plan->holder.formula);
    plan->outputs = allocate((Py_ssize_t)count, sizeof *plan->outputs);
    if (!plan->outputs)
        return false;
    for (size_t i = 0; i < count; i++) {
        const offload_array *form = offload_formula_output(plan->holder.formula, i);
        PyObject *name = PyUnicode_InternFromString(form->name);
        if (!name)
            return false;
        plan->outputs[plan->output_count++] = (Output){name, form, numpy_dtype(form->dtype)};
    }
    return true;
}

bool plan_complete(Plan *plan, const OperandForm *inputs, Py_ssize_t count)
{
    plan->inputs = allocate(count, sizeof *plan->inputs);
    for (; plan->inputs && plan->input_count < count; plan->input_count++)
        plan->inputs[plan->input_count] = inputs[plan->input_count];
    return plan->inputs && keep_outputs(plan);
}

static PyObject *plan_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *device, *names, *values, *results;
    const char *text;
    int single, c_order, measures = false;
    Call call;
    if (!PyArg_ParseTuple(arguments, "O!sO!O!Opp|p", &device_type, &device, &text, &PyTuple_Type,
                          &names, &PyTuple_Type, &values, &results, &single, &c_order, &measures) ||
        !call_describe(&call, names, values))
        return NULL;
    Plan *plan = (Plan *)type->tp_alloc(type, 0);
    if (!plan)
        return NULL;
    plan->holder.device = (Device *)Py_NewRef(device);
    plan->single = single;
    plan->c_order = c_order;
    if (!compile(plan, text, &call, results, measures) || !keep_outputs(plan))
        Py_CLEAR(plan);
    return (PyObject *)plan;
}

static void plan_dealloc(PyObject *self)
{
    Plan *plan = (Plan *)self;
    for (Py_ssize_t i = 0; i < plan->input_count; i++)
        Py_XDECREF(plan->inputs[i].name);
    for (Py_ssize_t i = 0; i < plan->output_count; i++) {
        Py_DECREF(plan->outputs[i].name);
        Py_DECREF(plan->outputs[i].dtype);
    }
    PyMem_Free(plan->inputs);
    PyMem_Free(plan->outputs);
    holder_dealloc(self);
}

static PyMethodDef methods[] = {{"describe", plan_describe, METH_NOARGS, NULL}, {0}};

PyTypeObject plan_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Plan",
    .tp_basicsize = sizeof(Plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = plan_new,
    .tp_dealloc = plan_dealloc,
    .tp_methods = methods,
};

/* Running a plan: finding room for its results, in `out` or in new objects, and returning them. */

enum { USUAL_OUTPUTS = 16 };

typedef struct {
    PyObject *storage;     /* the array, scalar or data that the library writes to */
    PyArrayObject *target; /* the caller's array, which may be the storage; or NULL */
} Slot;

typedef struct {
    offload_formula *handle;
    offload_argument inputs[MAX_INPUTS], *outputs;
    Slot *slots;
    Py_ssize_t slot_count; /* that are set */
} Run;

static bool check_shape(const Output *output, int rank, const npy_intp *shape)
{
    const npy_intp *right = (const npy_intp *)output->form->shape;
    if (rank == output->form->rank && PyArray_CompareLists(shape, right, rank))
        return true;
    PyObject *wanted = PyArray_IntTupleFromIntp(output->form->rank, right);
    if (wanted)
        PyErr_Format(PyExc_ValueError, "out for %U must have the shape %R", output->name, wanted);
    Py_XDECREF(wanted);
    return false;
}

static bool check_kept_target(const Output *output, const Holder *target)
{
    const offload_array *form = offload_data_form(target->data);
    if (form->dtype == output->form->dtype)
        return check_shape(output, form->rank, (const npy_intp *)form->shape);
    PyErr_Format(PyExc_TypeError, "%U is %S, and a kept out must be too, not %s", output->name,
                 output->dtype, offload_dtype_name(form->dtype));
    return false;
}

static bool check_target(const Output *output, PyObject *target)
{
    if (!PyArray_Check(target)) {
        PyErr_Format(PyExc_TypeError, "out for %U must be a NumPy array, not %s", output->name,
                     Py_TYPE(target)->tp_name);
        return false;
    }
    PyArrayObject *array = (PyArrayObject *)target;
    if (!check_shape(output, PyArray_NDIM(array), PyArray_DIMS(array)))
        return false;
    /* An int64 may stand for any narrower type, signed or not. */
    const bool of_integers = PyDataType_ISINTEGER(output->dtype) && PyArray_ISINTEGER(array);
    if (!PyArray_ISNUMBER(array) ||
        !(of_integers ||
          PyArray_CanCastTypeTo(output->dtype, PyArray_DESCR(array), NPY_SAME_KIND_CASTING))) {
        PyErr_Format(PyExc_TypeError, "%U is %S, which an out of %S cannot hold", output->name,
                     output->dtype, PyArray_DESCR(array));
        return false;
    }
    return PyArray_FailUnlessWriteable(array, "out") == 0;
}

static bool is_output(const Plan *plan, PyObject *name)
{
    for (Py_ssize_t i = 0; PyUnicode_Check(name) && i < plan->output_count; i++) {
        if (name_is(name, plan->outputs[i].name))
            return true;
    }
    return false;
}

static bool check_out(const Plan *plan, PyObject *out)
{
    if (!PyDict_Check(out)) {
        if (plan->output_count == 1)
            return true;
        PyErr_SetString(PyExc_TypeError, "the formula has several results, so out must be a dict "
                                         "from their names to arrays");
        return false;
    }
    PyObject *name;
    for (Py_ssize_t place = 0; PyDict_Next(out, &place, &name, NULL);) {
        if (!is_output(plan, name)) {
            PyErr_Format(PyExc_ValueError,
                         "out has %R, which is not a result; name it in results=", name);
            return false;
        }
    }
    return true;
}

/* Whether the library can write where the caller wants it to. Otherwise the result is copied. */
static bool can_write_directly(const Output *output, const Call *call, const Run *run,
                               PyArrayObject *target)
{
    const bool in_order =
        output->form->strides ? PyArray_ISFARRAY(target) : PyArray_ISCARRAY(target);
    if (!in_order || !PyArray_EquivTypes(output->dtype, PyArray_DESCR(target)))
        return false;
    for (Py_ssize_t i = 0; i < call->count; i++) {
        PyArrayObject *input = (PyArrayObject *)call->values[i];
        if (PyArray_Check(call->values[i]) && arrays_may_overlap(target, input) &&
            (PyArray_DATA(input) != PyArray_DATA(target) ||
             !offload_formula_may_overwrite(run->handle, (size_t)run->slot_count - 1, (size_t)i)))
            return false;
    }
    for (const Slot *slot = run->slots; slot < run->slots + run->slot_count - 1; slot++) {
        if (slot->target && arrays_may_overlap(target, slot->target))
            return false;
    }
    return true;
}

static PyObject *find_out(const Output *output, const Call *call, Py_ssize_t index)
{
    if (call->slots) {
        PyObject *held = call->slots[call->writes[index]];
        return PyArray_CheckExact(held) || Py_IS_TYPE(held, &data_type) ? held : NULL;
    }
    return call->out && PyDict_Check(call->out) ? PyDict_GetItem(call->out, output->name)
                                                : call->out;
}

static bool add_slot(const Output *output, const Call *call, Run *run)
{
    PyObject *out = find_out(output, call, run->slot_count);
    offload_argument *argument = &run->outputs[run->slot_count];
    Slot *slot = &run->slots[run->slot_count++];
    *slot = (Slot){0};
    if (out && Py_IS_TYPE(out, &data_type)) {
        slot->storage = Py_NewRef(out);
        *argument = (offload_argument){.data = ((Holder *)out)->data};
        return check_kept_target(output, (Holder *)out);
    }
    if (out && !check_target(output, out))
        return false;
    slot->target = (PyArrayObject *)Py_XNewRef(out);
    /* NumPy has only two bool scalars, so none can be made to write to. */
    if (!slot->target && output->form->rank == 0 && output->form->dtype != OFFLOAD_BOOL) {
        slot->storage = output->dtype->typeobj->tp_alloc(output->dtype->typeobj, 0);
        *argument =
            (offload_argument){.elements = slot->storage ? scalar_data(slot->storage) : NULL};
        return slot->storage;
    }
    slot->storage = slot->target && can_write_directly(output, call, run, slot->target)
                        ? Py_NewRef(slot->target)
                        : array_of_form(output->form, output->form->strides != NULL);
    *argument = (offload_argument){
        .elements = slot->storage ? PyArray_DATA((PyArrayObject *)slot->storage) : NULL};
    return slot->storage;
}

/* A borrowed reference. */
static PyObject *finish_slot(Slot *slot)
{
    PyArrayObject *storage = (PyArrayObject *)slot->storage;
    if (slot->target)
        return storage == slot->target || PyArray_CopyInto(slot->target, storage) == 0
                   ? (PyObject *)slot->target
                   : NULL;
    if (PyArray_CheckExact(slot->storage))
        slot->storage = PyArray_Return(storage);
    return slot->storage;
}

static PyObject *scatter(const Plan *plan, const Call *call, Slot *slots)
{
    for (Py_ssize_t i = 0; i < plan->output_count; i++) {
        PyObject *value = finish_slot(&slots[i]);
        if (!value)
            return NULL;
        Py_SETREF(call->slots[call->writes[i]], Py_NewRef(value));
    }
    Py_RETURN_NONE;
}

static PyObject *gather(const Plan *plan, Slot *slots)
{
    if (plan->single)
        return Py_XNewRef(finish_slot(&slots[0]));
    PyObject *results = PyDict_New();
    for (Py_ssize_t i = 0; results && i < plan->output_count; i++) {
        PyObject *value = finish_slot(&slots[i]);
        if (!value || PyDict_SetItem(results, plan->outputs[i].name, value) < 0)
            Py_CLEAR(results);
    }
    return results;
}

static offload_status compute(void *context)
{
    Run *run = context;
    return offload_formula_run_with(run->handle, run->inputs, run->outputs);
}

static PyObject *run_in(Plan *plan, const Call *call, Slot *slots, offload_argument *outputs)
{
    Run run; /* not cleared, since it is large */
    run.handle = plan->holder.formula;
    run.outputs = outputs;
    run.slots = slots;
    run.slot_count = 0;
    bool in_memory = true; /* a file may take any time to read */
    for (Py_ssize_t i = 0; i < call->count; i++) {
        run.inputs[i] = call->operands[i].argument;
        in_memory &= !run.inputs[i].data || !((Holder *)call->values[i])->is_file;
    }
    bool fine = !call->out || check_out(plan, call->out);
    for (Py_ssize_t i = 0; fine && i < plan->output_count; i++)
        fine = add_slot(&plan->outputs[i], call, &run);
    Device *device = plan->holder.device;
    fine =
        fine && (in_memory ? device_run(device, compute, &run, &plan->holder.brief)
                           : device_run_reading(device, compute, &run, call->values, call->count));
    PyObject *results = !fine         ? NULL
                        : call->slots ? scatter(plan, call, slots)
                                      : gather(plan, slots);
    for (Py_ssize_t i = 0; i < run.slot_count; i++) {
        Py_XDECREF(slots[i].storage);
        Py_XDECREF(slots[i].target);
    }
    return results;
}

PyObject *plan_run(Plan *plan, const Call *call)
{
    if (plan->output_count <= USUAL_OUTPUTS) {
        Slot slots[USUAL_OUTPUTS];
        offload_argument outputs[USUAL_OUTPUTS];
        return run_in(plan, call, slots, outputs);
    }
    SCOPED_MEMORY Slot *slots = allocate(plan->output_count, sizeof *slots);
    SCOPED_MEMORY offload_argument *outputs = allocate(plan->output_count, sizeof *outputs);
    return slots && outputs ? run_in(plan, call, slots, outputs) : NULL;
}
