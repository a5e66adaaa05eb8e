/* What a traced function is compiled to: a list of steps that read and write numbered slots. A
 * program whose steps are all plans runs no Python. */
#include "plan.h"

#include <structmember.h>

enum { USUAL_SLOTS = 32, OVERLAP_EFFORT = 10000 };

typedef struct {
    Py_ssize_t count, *items;
} Numbers;

/* A plan writes into the array that a slot holds, and otherwise makes one. A function gives one
 * value; if it has no slot to write, it is a guard, and gives whether to go on. */
typedef struct {
    PyObject *action;
    Numbers reads, writes, drops;
} Step;

typedef struct {
    OperandForm form;
    bool is_data, is_file;
} Parameter;

typedef struct {
    PyObject ob_base;
    Device *device;
    PyObject *held;    /* a tuple for the slots after the inputs, with None for an empty one */
    PyObject *recheck; /* tells whether an error came of a guard that fails; or None */
    Py_ssize_t parameter_count, step_count, plan_count, slot_count;
    Parameter *parameters;
    Step *steps;
    Numbers results, changed;
} Program;

/* Here a Python integer has 64 bits whatever its value, so that one program serves them all. */
static bool describe(PyObject *object, Operand *operand)
{
    const bool known = operand_describe(object, operand);
    if (known && PyLong_CheckExact(object) && operand->kind.dtype != OFFLOAD_UINT64)
        operand->kind.dtype = OFFLOAD_INT64;
    return known;
}

static bool inputs_fit(const Program *program, PyObject *const *inputs)
{
    for (Py_ssize_t i = 0; i < program->parameter_count; i++) {
        const Parameter *parameter = &program->parameters[i];
        Operand operand;
        if (!describe(inputs[i], &operand) || !operand_has_form(&operand, &parameter->form) ||
            parameter->is_data != (operand.argument.data != NULL) ||
            parameter->is_file != is_file(inputs[i]))
            return false;
    }
    return true;
}

static Outcome check_apart(PyObject *first, PyObject *second)
{
    if (!PyArray_Check(first) || !PyArray_Check(second))
        return first == second ? MISSED : DONE;
    if (!arrays_may_overlap((PyArrayObject *)first, (PyArrayObject *)second))
        return DONE;
    PyObject *numpy = PyImport_ImportModule("numpy");
    PyObject *shares =
        numpy ? PyObject_CallMethod(numpy, "may_share_memory", "OOi", first, second, OVERLAP_EFFORT)
              : NULL;
    const Outcome outcome = !shares ? FAILED : shares == Py_False ? DONE : MISSED;
    Py_XDECREF(shares);
    Py_XDECREF(numpy);
    return outcome;
}

static Outcome check_changed(const Program *program, PyObject *const *inputs)
{
    for (Py_ssize_t k = 0; k < program->changed.count; k++) {
        const Py_ssize_t changed = program->changed.items[k];
        PyObject *target = inputs[changed];
        if (PyArray_Check(target) ? !PyArray_ISWRITEABLE((PyArrayObject *)target)
                                  : !Py_IS_TYPE(target, &data_type))
            return MISSED;
        for (Py_ssize_t i = 0; i < program->parameter_count; i++) {
            const Outcome outcome = i == changed ? DONE : check_apart(target, inputs[i]);
            if (outcome != DONE)
                return outcome;
        }
    }
    return DONE;
}

static bool run_plan(const Step *step, PyObject **slots)
{
    Plan *plan = (Plan *)step->action;
    Call call; /* not cleared, since it is large */
    call.count = step->reads.count;
    call.out = NULL;
    call.slots = slots;
    call.writes = step->writes.items;
    for (Py_ssize_t i = 0; i < call.count; i++) {
        call.values[i] = slots[step->reads.items[i]];
        const bool known = describe(call.values[i], &call.operands[i]);
        call.operands[i].kind.constant = false; /* an earlier step gives one as a NumPy scalar */
        if (!known || !operand_has_form(&call.operands[i], &plan->inputs[i])) {
            PyErr_SetString(PyExc_RuntimeError, "an input changed its form during the call");
            return false;
        }
    }
    PyObject *none = plan_run(plan, &call);
    Py_XDECREF(none);
    return none;
}

static PyObject *gather(const Numbers *numbers, PyObject *const *slots)
{
    PyObject *list = PyList_New(numbers->count);
    for (Py_ssize_t i = 0; list && i < numbers->count; i++)
        PyList_SET_ITEM(list, i, Py_NewRef(slots[numbers->items[i]]));
    return list;
}

static Outcome run_function(const Step *step, PyObject **slots)
{
    PyObject *arguments = gather(&step->reads, slots);
    PyObject *value = arguments
                          ? PyObject_Vectorcall(step->action, PySequence_Fast_ITEMS(arguments),
                                                (size_t)step->reads.count, NULL)
                          : NULL;
    Py_XDECREF(arguments);
    if (!value)
        return FAILED;
    const bool goes_on = step->writes.count || value == Py_True;
    if (step->writes.count)
        Py_SETREF(slots[step->writes.items[0]], value);
    else
        Py_DECREF(value);
    return goes_on ? DONE : MISSED;
}

/* Brief plans keep the GIL, so a long loop of them must make way for signals and other threads. */
static bool take_break(Py_ssize_t steps_done)
{
    enum { STEPS_BETWEEN_YIELDS = 1024 };
    if (steps_done % STEPS_BETWEEN_YIELDS == 0)
        PyEval_RestoreThread(PyEval_SaveThread());
    return PyErr_CheckSignals() == 0;
}

static Outcome run_steps(const Program *program, PyObject **slots)
{
    for (Py_ssize_t i = 0; i < program->step_count; i++) {
        const Step *step = &program->steps[i];
        if (i && !take_break(i))
            return FAILED;
        const Outcome outcome = !Py_IS_TYPE(step->action, &plan_type) ? run_function(step, slots)
                                : run_plan(step, slots)               ? DONE
                                                                      : FAILED;
        if (outcome != DONE)
            return outcome;
        for (Py_ssize_t k = 0; k < step->drops.count; k++)
            Py_SETREF(slots[step->drops.items[k]], Py_NewRef(Py_None));
    }
    return DONE;
}

/* A plan may fail only because a guard that it computes does not hold. */
static Outcome explain_failure(const Program *program, PyObject *const *inputs)
{
    if (program->recheck == Py_None || !PyErr_ExceptionMatches(PyExc_ValueError))
        return FAILED;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *holds =
        PyObject_Vectorcall(program->recheck, inputs, (size_t)program->parameter_count, NULL);
    const Outcome outcome = holds == Py_False ? MISSED : FAILED;
    if (holds && outcome == FAILED) {
        PyErr_Restore(type, value, traceback);
    } else {
        Py_XDECREF(type);
        Py_XDECREF(value);
        Py_XDECREF(traceback);
    }
    Py_XDECREF(holds);
    return outcome;
}

static Outcome run_in(const Program *program, PyObject *const *inputs, PyObject **slots,
                      PyObject **results)
{
    const Py_ssize_t given = program->parameter_count;
    for (Py_ssize_t i = 0; i < program->slot_count; i++)
        slots[i] = Py_NewRef(i < given ? inputs[i] : PyTuple_GET_ITEM(program->held, i - given));
    const Outcome outcome = run_steps(program, slots);
    for (Py_ssize_t i = 0; outcome == DONE && i < program->results.count; i++)
        results[i] = Py_NewRef(slots[program->results.items[i]]);
    for (Py_ssize_t i = 0; i < program->slot_count; i++)
        Py_DECREF(slots[i]);
    return outcome == FAILED ? explain_failure(program, inputs) : outcome;
}

Outcome program_run(PyObject *self, PyObject *const *inputs, Py_ssize_t count, PyObject **results)
{
    const Program *program = (Program *)self;
    if (count != program->parameter_count || !inputs_fit(program, inputs) ||
        device_is_lost(program->device))
        return MISSED;
    const Outcome outcome = check_changed(program, inputs);
    if (outcome != DONE)
        return outcome;
    if (program->slot_count <= USUAL_SLOTS) {
        PyObject *slots[USUAL_SLOTS];
        return run_in(program, inputs, slots, results);
    }
    SCOPED_MEMORY PyObject **slots = allocate(program->slot_count, sizeof(PyObject *));
    return slots ? run_in(program, inputs, slots, results) : FAILED;
}

Py_ssize_t program_result_count(PyObject *program)
{
    return ((Program *)program)->results.count;
}

static PyObject *program_call(PyObject *self, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *inputs;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &inputs))
        return NULL;
    const Py_ssize_t count = program_result_count(self);
    SCOPED_MEMORY PyObject **results = allocate(count, sizeof(PyObject *));
    const Outcome outcome = results ? program_run(self, PySequence_Fast_ITEMS(inputs),
                                                  PyTuple_GET_SIZE(inputs), results)
                                    : FAILED;
    if (outcome != DONE)
        return outcome == MISSED ? Py_NewRef(Py_None) : NULL;
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (list)
            PyList_SET_ITEM(list, i, results[i]);
        else
            Py_DECREF(results[i]);
    }
    return list;
}

/* Making one */

static bool read_numbers(PyObject *tuple, Py_ssize_t end, Numbers *numbers)
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0 || (count && !(numbers->items = allocate(count, sizeof *numbers->items))))
        return false;
    for (; numbers->count < count; numbers->count++) {
        const Py_ssize_t number = PyLong_AsSsize_t(PyTuple_GET_ITEM(tuple, numbers->count));
        if (number < 0 || number >= end) {
            PyErr_SetString(PyExc_ValueError, "there is no such slot");
            return false;
        }
        numbers->items[numbers->count] = number;
    }
    return true;
}

static bool read_step(Program *program, PyObject *tuple)
{
    PyObject *action, *reads, *writes, *drops;
    if (!PyArg_Parse(tuple, "(OOOO)", &action, &reads, &writes, &drops))
        return false;
    Step *step = &program->steps[program->step_count++];
    step->action = Py_NewRef(action);
    if (!read_numbers(reads, program->slot_count, &step->reads) ||
        !read_numbers(writes, program->slot_count, &step->writes) ||
        !read_numbers(drops, program->slot_count, &step->drops))
        return false;
    const Plan *plan = (Plan *)action;
    if (!Py_IS_TYPE(action, &plan_type) ||
        (step->reads.count == plan->input_count && step->writes.count == plan->output_count))
        return true;
    PyErr_SetString(PyExc_ValueError, "a step's slots do not match its plan");
    return false;
}

static bool read_parameter(Program *program, PyObject *example)
{
    Parameter *parameter = &program->parameters[program->parameter_count++];
    Operand operand;
    if (!describe(example, &operand)) {
        PyErr_SetString(PyExc_TypeError, "an input must be converted first");
        return false;
    }
    operand_keep_form(&operand, &parameter->form);
    parameter->is_data = operand.argument.data != NULL;
    parameter->is_file = is_file(example);
    return true;
}

static bool fill(Program *program, PyObject *examples, PyObject *steps, PyObject *results,
                 PyObject *changed)
{
    const Py_ssize_t given = PyTuple_GET_SIZE(examples), step_count = PyTuple_GET_SIZE(steps);
    program->slot_count = given + PyTuple_GET_SIZE(program->held);
    bool fine = (program->parameters = allocate(given, sizeof *program->parameters)) &&
                (program->steps = allocate(step_count, sizeof *program->steps));
    for (Py_ssize_t i = 0; fine && i < given; i++)
        fine = read_parameter(program, PyTuple_GET_ITEM(examples, i));
    for (Py_ssize_t i = 0; fine && i < step_count; i++)
        fine = read_step(program, PyTuple_GET_ITEM(steps, i));
    return fine && read_numbers(results, program->slot_count, &program->results) &&
           read_numbers(changed, given, &program->changed);
}

static PyObject *program_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *device, *examples, *held, *steps, *results, *changed, *recheck;
    Py_ssize_t plan_count;
    if (!PyArg_ParseTuple(arguments, "O!O!O!O!OOOn", &device_type, &device, &PyTuple_Type,
                          &examples, &PyTuple_Type, &held, &PyTuple_Type, &steps, &results,
                          &changed, &recheck, &plan_count))
        return NULL;
    Program *program = (Program *)type->tp_alloc(type, 0);
    if (!program)
        return NULL;
    program->device = (Device *)Py_NewRef(device);
    program->held = Py_NewRef(held);
    program->recheck = Py_NewRef(recheck);
    program->plan_count = plan_count;
    if (!fill(program, examples, steps, results, changed))
        Py_CLEAR(program);
    return (PyObject *)program;
}

static void program_dealloc(PyObject *self)
{
    Program *program = (Program *)self;
    for (Py_ssize_t i = 0; i < program->step_count; i++) {
        const Step *step = &program->steps[i];
        Py_DECREF(step->action);
        PyMem_Free(step->reads.items);
        PyMem_Free(step->writes.items);
        PyMem_Free(step->drops.items);
    }
    PyMem_Free(program->steps);
    PyMem_Free(program->parameters);
    PyMem_Free(program->results.items);
    PyMem_Free(program->changed.items);
    Py_DECREF(program->held);
    Py_DECREF(program->recheck);
    Py_DECREF(program->device);
    Py_TYPE(self)->tp_free(self);
}

static PyMemberDef members[] = {
    {"plan_count", T_PYSSIZET, offsetof(Program, plan_count), READONLY,
     "Formulas compiled for it."},
    {"step_count", T_PYSSIZET, offsetof(Program, step_count), READONLY, "Steps in a call."},
    {"result_count", T_PYSSIZET, offsetof(Program, results.count), READONLY, NULL},
    {0},
};

PyTypeObject program_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Program",
    .tp_basicsize = sizeof(Program),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_call = program_call,
    .tp_new = program_new,
    .tp_dealloc = program_dealloc,
    .tp_members = members,
};
