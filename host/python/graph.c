/* Statements that are typed one by one, and then compiled into a plan. */
#include "plan.h"

typedef struct {
    PyObject ob_base;
    offload_graph *handle;
    Py_ssize_t input_count;
    OperandForm inputs[MAX_INPUTS];
} Graph;

static PyObject *graph_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                           PyObject *Py_UNUSED(keywords))
{
    Graph *graph = PyObject_New(Graph, type);
    if (!graph)
        return NULL;
    graph->input_count = 0;
    if (!succeeded(offload_graph_create(&graph->handle)))
        Py_CLEAR(graph);
    return (PyObject *)graph;
}

static void graph_dealloc(PyObject *self)
{
    offload_graph_free(((Graph *)self)->handle);
    Py_TYPE(self)->tp_free(self);
}

static bool read_sizes(PyObject *tuple, int rank, int64_t *sizes)
{
    if (PyTuple_Size(tuple) != rank || rank > OFFLOAD_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "an array has at most %d dimensions", OFFLOAD_MAX_RANK);
        return false;
    }
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, axis));
    return !PyErr_Occurred();
}

static PyObject *graph_input(PyObject *self, PyObject *arguments)
{
    Graph *graph = (Graph *)self;
    offload_array form = {0};
    offload_traits traits = {0};
    PyObject *shape, *strides, *bounds;
    int constant, weak;
    if (!PyArg_ParseTuple(arguments, "s(O&O&O!pp)OO", &form.name, read_dtype, &form.dtype,
                          read_dtype, &traits.numpy_dtype, &PyTuple_Type, &shape, &weak, &constant,
                          &bounds, &strides))
        return NULL;
    form.rank = (int)PyTuple_GET_SIZE(shape);
    form.constant = constant;
    traits.weak = weak;
    traits.bounded = bounds != Py_None;
    OperandForm kept = {.kind = {(uint8_t)form.dtype, (uint8_t)form.rank, false},
                        .strided = strides != Py_None};
    form.strides = kept.strided ? kept.strides : NULL;
    if (!read_sizes(shape, form.rank, form.shape) ||
        (kept.strided && !read_sizes(strides, form.rank, kept.strides)) ||
        (traits.bounded && !PyArg_Parse(bounds, "(ll)", &traits.low, &traits.high)) ||
        !succeeded(offload_graph_input(graph->handle, &form, &traits)))
        return NULL;
    memcpy(kept.shape, form.shape, sizeof kept.shape);
    graph->inputs[graph->input_count++] = kept;
    Py_RETURN_NONE;
}

static PyObject *graph_add(PyObject *self, PyObject *arguments)
{
    const char *text;
    offload_place place;
    if (!PyArg_ParseTuple(arguments, "syiy", &text, &place.file, &place.line, &place.quote) ||
        !succeeded(offload_graph_add(((Graph *)self)->handle, text, &place)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *graph_describe(PyObject *self, PyObject *argument)
{
    const char *name;
    const offload_type *type;
    if (!PyArg_Parse(argument, "s", &name) ||
        !succeeded(offload_graph_type(((Graph *)self)->handle, name, &type)))
        return NULL;
    if (type->is_tuple)
        return PyLong_FromSize_t(type->items);
    const offload_array form = type->form;
    const offload_traits *traits = &type->traits;
    return Py_BuildValue("(NNNNN)N", numpy_dtype(form.dtype), numpy_dtype(traits->numpy_dtype),
                         PyArray_IntTupleFromIntp(form.rank, (const npy_intp *)form.shape),
                         PyBool_FromLong(traits->weak), PyBool_FromLong(form.constant),
                         traits->bounded ? Py_BuildValue("ll", traits->low, traits->high)
                                         : Py_NewRef(Py_None));
}

static PyObject *graph_compile(PyObject *self, PyObject *arguments)
{
    const Graph *graph = (Graph *)self;
    Device *device;
    PyObject *outputs;
    int any_order;
    if (!PyArg_ParseTuple(arguments, "O!O!p", &device_type, &device, &PyTuple_Type, &outputs,
                          &any_order))
        return NULL;
    SCOPED_MEMORY const char **names = strings_of(outputs, "s");
    const size_t count = (size_t)PyTuple_GET_SIZE(outputs);
    Holder *holder = names ? holder_begin(&plan_type, device) : NULL;
    if (!holder)
        return NULL;
    PyObject *plan =
        holder_finish(holder, offload_graph_compile(graph->handle, device->handle, names, count,
                                                    any_order, &holder->formula));
    if (plan && !plan_complete((Plan *)plan, graph->inputs, graph->input_count))
        Py_CLEAR(plan);
    return plan;
}

static PyMethodDef methods[] = {
    {"input", graph_input, METH_VARARGS, NULL},
    {"add", graph_add, METH_VARARGS, NULL},
    {"describe", graph_describe, METH_O, NULL},
    {"compile", graph_compile, METH_VARARGS, NULL},
    {0},
};

PyTypeObject graph_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Graph",
    .tp_basicsize = sizeof(Graph),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = graph_new,
    .tp_dealloc = graph_dealloc,
    .tp_methods = methods,
};
