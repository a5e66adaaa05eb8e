/* offload.Formula. A call that one of its plans fits runs no Python; for any other, its planner
 * converts the inputs or makes a plan. */
#include "plan.h"

#include <structmember.h>

enum { MAX_PLANS = 32 };

typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
    PyObject *planner, *adopt; /* the second is its method */
    PyObject *out_keyword;
    int plan_count;
    Plan *plans[MAX_PLANS]; /* the last that was used comes first */
} Formula;

static bool target_needs_c_order(PyObject *target)
{
    PyArrayObject *array = (PyArrayObject *)target;
    return !PyArray_Check(target) || (PyArray_NDIM(array) > 1 && PyArray_IS_C_CONTIGUOUS(array));
}

/* Whether it is, or is a dict with, a kept array or a matrix in C order. */
static bool out_needs_c_order(PyObject *out)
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

static bool plan_fits(const Plan *plan, const Call *call)
{
    if (call->count != plan->input_count || call->spare != plan->spare ||
        plan->c_order != (call->out && out_needs_c_order(call->out)) ||
        device_is_lost(plan->holder.device))
        return false;
    for (Py_ssize_t i = 0; i < call->count; i++) {
        if (!name_is(call->names[i], plan->inputs[i].name) ||
            !operand_has_form(&call->operands[i], &plan->inputs[i]) ||
            (plan->inputs[i].is_fixed &&
             !offload_formula_accepts(plan->holder.formula, (size_t)i,
                                      operand_value(&call->operands[i]))))
            return false;
    }
    return true;
}

static void put_first(Formula *formula, Plan *plan, int vacated)
{
    for (int i = vacated; i > 0; i--)
        formula->plans[i] = formula->plans[i - 1];
    formula->plans[0] = plan;
}

/* A new reference, since another thread may evict it; NULL, with no exception, if none fits. */
static Plan *find_plan(Formula *formula, const Call *call)
{
    for (int i = 0; i < formula->plan_count; i++) {
        Plan *plan = formula->plans[i];
        if (plan_fits(plan, call)) {
            put_first(formula, plan, i);
            return (Plan *)Py_NewRef(plan);
        }
    }
    return NULL;
}

static void keep_plan(Formula *formula, Plan *plan)
{
    Plan *evicted = formula->plan_count == MAX_PLANS ? formula->plans[--formula->plan_count] : NULL;
    put_first(formula, (Plan *)Py_NewRef(plan), formula->plan_count++);
    Py_XDECREF(evicted);
}

static Plan *make_plan(Formula *formula, Call *call, PyObject *names, PyObject *values,
                       bool measures)
{
    PyObject *c_order = call->out && out_needs_c_order(call->out) ? Py_True : Py_False;
    Plan *plan = (Plan *)PyObject_CallMethod(formula->planner, "plan", "OOOOO", names, values,
                                             c_order, measures ? Py_True : Py_False, call->spare);
    if (plan && Py_IS_TYPE(plan, &plan_type))
        plan->spare = call->spare;
    /* Other threads have run meanwhile, and an array's shape can be assigned. */
    if (plan && Py_IS_TYPE(plan, &plan_type) && call_describe(call, names, values) &&
        plan_fits(plan, call)) {
        keep_plan(formula, plan);
        return plan;
    }
    if (!PyErr_Occurred())
        PyErr_SetString(PyExc_RuntimeError, "an input changed its form during the call");
    Py_XDECREF(plan);
    return NULL;
}

static PyObject *run_and_release(Plan *plan, const Call *call)
{
    PyObject *results = plan ? plan_run(plan, call) : NULL;
    Py_XDECREF(plan);
    return results;
}

static void forget_plan(Formula *formula, Plan *plan)
{
    for (int i = 0; i < formula->plan_count; i++) {
        if (formula->plans[i] != plan)
            continue;
        for (formula->plan_count--; i < formula->plan_count; i++)
            formula->plans[i] = formula->plans[i + 1];
        Py_DECREF(plan);
    }
}

/* Gives NULL with no exception if the plan's lengths may not be the data's, and then drops it. */
static PyObject *try_and_release(Formula *formula, Plan *plan, const Call *call)
{
    PyObject *results = plan ? plan_run(plan, call) : NULL;
    if (plan && !results && offload_formula_depends_on_data(plan->holder.formula) &&
        PyErr_ExceptionMatches(PyExc_ValueError)) {
        PyErr_Clear();
        forget_plan(formula, plan);
    }
    Py_XDECREF(plan);
    return results;
}

static PyObject *run_adopted(Formula *formula, Call *call, PyObject *adopted, bool was_tried)
{
    PyObject *names, *values, *out;
    if (!PyArg_ParseTuple(adopted, "O!O!OO", &PyTuple_Type, &names, &PyTuple_Type, &values, &out,
                          &call->spare) ||
        !call_describe(call, names, values))
        return NULL;
    call->out = out == Py_None ? NULL : out;
    if (!was_tried) {
        Plan *plan = find_plan(formula, call);
        PyObject *results = try_and_release(
            formula, plan ? plan : make_plan(formula, call, names, values, false), call);
        if (results || PyErr_Occurred())
            return results;
    }
    return run_and_release(make_plan(formula, call, names, values, true), call);
}

/* False, with no exception, if anything needs converting. */
static bool read_keywords(const Formula *formula, PyObject *const *values, PyObject *keywords,
                          Call *call)
{
    Py_ssize_t count = 0;
    call->out = NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keywords); i++) {
        PyObject *name = PyTuple_GET_ITEM(keywords, i);
        if (name_is(name, formula->out_keyword)) {
            call->out = values[i] == Py_None ? NULL : values[i];
            continue;
        }
        if (count == MAX_INPUTS || !operand_describe(values[i], &call->operands[count]))
            return false;
        call->names[count] = name;
        call->values[count++] = values[i];
    }
    call->count = count;
    return !call->out || PyArray_CheckExact(call->out);
}

static PyObject *formula_call(PyObject *self, PyObject *const *arguments, size_t count,
                              PyObject *keywords)
{
    Formula *formula = (Formula *)self;
    Call call;
    call.slots = NULL;
    call.spare = Py_None;
    bool was_tried = false;
    if (keywords && !PyVectorcall_NARGS(count) &&
        read_keywords(formula, arguments, keywords, &call)) {
        Plan *plan = find_plan(formula, &call);
        was_tried = plan != NULL;
        PyObject *results = try_and_release(formula, plan, &call);
        if (results || PyErr_Occurred())
            return results;
    }
    PyObject *adopted = PyObject_Vectorcall(formula->adopt, arguments, count, keywords);
    PyObject *results = adopted ? run_adopted(formula, &call, adopted, was_tried) : NULL;
    Py_XDECREF(adopted);
    return results;
}

static PyObject *formula_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *planner;
    if (!PyArg_ParseTuple(arguments, "O", &planner))
        return NULL;
    Formula *formula = (Formula *)type->tp_alloc(type, 0);
    if (!formula)
        return NULL;
    formula->call = formula_call;
    formula->planner = Py_NewRef(planner);
    if (!(formula->adopt = PyObject_GetAttrString(planner, "adopt")) ||
        !(formula->out_keyword = PyUnicode_InternFromString("out")))
        Py_CLEAR(formula);
    return (PyObject *)formula;
}

static void formula_dealloc(PyObject *self)
{
    Formula *formula = (Formula *)self;
    for (int i = 0; i < formula->plan_count; i++)
        Py_DECREF(formula->plans[i]);
    Py_DECREF(formula->planner);
    Py_XDECREF(formula->adopt);
    Py_XDECREF(formula->out_keyword);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *formula_repr(PyObject *self)
{
    return PyObject_Repr(((Formula *)self)->planner);
}

static PyObject *formula_reduce(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyObject_CallMethod(((Formula *)self)->planner, "reduce", NULL);
}

static PyMethodDef methods[] = {{"__reduce__", formula_reduce, METH_NOARGS, NULL}, {0}};

static PyMemberDef members[] = {
    {"plan_count", T_INT, offsetof(Formula, plan_count), READONLY, "How many plans it holds."},
    {0},
};

PyTypeObject formula_type = {
    TYPE_HEAD,
    .tp_name = "offload.Formula",
    .tp_doc = "What offload.compile returns. Call it with its inputs by name, and optionally out=.",
    .tp_basicsize = sizeof(Formula),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Formula, call),
    .tp_call = PyVectorcall_Call,
    .tp_new = formula_new,
    .tp_dealloc = formula_dealloc,
    .tp_repr = formula_repr,
    .tp_methods = methods,
    .tp_members = members,
};
