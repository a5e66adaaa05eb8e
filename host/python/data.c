/* offload.DeviceArray, which open files and the arrays that Python reads are too. */
#include "native.h"

PyObject *open_file(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Device *device;
    const char *path, *settings = NULL;
    if (!PyArg_ParseTuple(arguments, "O!y|y", &device_type, &device, &path, &settings))
        return NULL;
    Holder *data = holder_begin(&data_type, device);
    if (!data)
        return NULL;
    data->is_file = true;
    return holder_finish(data, offload_data_open_with(device->handle, path, settings, &data->data));
}

PyObject *open_reader(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *device, *reader, *shape, *chunk;
    offload_array form = {0};
    npy_intp sizes[OFFLOAD_MAX_RANK] = {0};
    int reads_many;
    if (!PyArg_ParseTuple(arguments, "O!OyO&OOp", &device_type, &device, &reader, &form.name,
                          read_dtype, &form.dtype, &shape, &chunk, &reads_many) ||
        (form.rank = PyArray_IntpFromSequence(shape, (npy_intp *)form.shape, OFFLOAD_MAX_RANK)) <
            0 ||
        PyArray_IntpFromSequence(chunk, sizes, OFFLOAD_MAX_RANK) < 0)
        return NULL;
    Holder *data = (Holder *)data_type.tp_alloc(&data_type, 0);
    if (!data)
        return NULL;
    data->device = (Device *)Py_NewRef(device);
    data->is_file = true;
    data->reader = Py_NewRef(reader);
    data->reads_many = reads_many;
    if (!succeeded(offload_data_from_reader(&form, (const int64_t *)sizes, request_box, data,
                                            &data->data)))
        Py_CLEAR(data);
    return (PyObject *)data;
}

PyObject *keep_array(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Device *device;
    PyObject *array;
    Operand operand;
    if (!PyArg_ParseTuple(arguments, "O!O!", &device_type, &device, &PyArray_Type, &array))
        return NULL;
    if (!operand_describe(array, &operand) || operand.argument.swapped)
        return PyErr_Format(PyExc_TypeError, "the array must be converted first");
    OperandForm kept;
    const offload_array form = operand_keep_form(&operand, &kept);
    Holder *data = holder_begin(&data_type, device);
    if (!data)
        return NULL;
    return holder_finish(
        data, offload_data_keep(device->handle, &form, operand.argument.elements, &data->data));
}

PyObject *keep_zeros(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Device *device;
    offload_array form = {0};
    PyObject *shape;
    if (!PyArg_ParseTuple(arguments, "O!O&O!", &device_type, &device, read_dtype, &form.dtype,
                          &PyTuple_Type, &shape))
        return NULL;
    form.rank = PyArray_IntpFromSequence(shape, (npy_intp *)form.shape, OFFLOAD_MAX_RANK);
    Holder *data = form.rank < 0 ? NULL : holder_begin(&data_type, device);
    if (!data)
        return NULL;
    return holder_finish(data, offload_data_keep(device->handle, &form, NULL, &data->data));
}

static PyObject *data_read(PyObject *self, PyObject *Py_UNUSED(unused))
{
    Holder *data = (Holder *)self;
    PyArrayObject *array = (PyArrayObject *)array_of_form(offload_data_form(data->data), false);
    if (array && (!device_enter(data->device) ||
                  !device_leave(data->device, offload_data_read(data->data, PyArray_DATA(array)))))
        Py_CLEAR(array);
    return (PyObject *)array;
}

/* Takes an array of its type and shape, in C order. */
static PyObject *data_write(PyObject *self, PyObject *array)
{
    Holder *data = (Holder *)self;
    offload_argument given = {0};
    if (!read_argument(array, &given) || !device_enter(data->device) ||
        !device_leave(data->device, offload_data_write(data->data, given.elements)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *data_defer_checks(PyObject *self, PyObject *flag)
{
    Holder *data = (Holder *)self;
    if (data->reader)
        Py_RETURN_NONE;
    if (!device_enter(data->device))
        return NULL;
    const offload_status status = flag == Py_True
                                      ? offload_data_begin_reading(data->data)
                                      : offload_data_end_reading(data->device->handle, data->data);
    return device_leave(data->device, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *data_shape(PyObject *self, void *Py_UNUSED(closure))
{
    const offload_array *form = offload_data_form(((Holder *)self)->data);
    return PyArray_IntTupleFromIntp(form->rank, (const npy_intp *)form->shape);
}

static PyObject *data_dtype(PyObject *self, void *Py_UNUSED(closure))
{
    return (PyObject *)numpy_dtype(offload_data_form(((Holder *)self)->data)->dtype);
}

int read_argument(PyObject *object, void *place)
{
    offload_argument *argument = place;
    if (Py_IS_TYPE(object, &data_type))
        argument->data = ((Holder *)object)->data;
    else if (PyArray_Check(object))
        argument->elements = PyArray_DATA((PyArrayObject *)object);
    else
        PyErr_SetString(PyExc_TypeError, "a matrix is a NumPy array or a kept one");
    return !PyErr_Occurred();
}

static PyObject *data_device(PyObject *self, void *Py_UNUSED(closure))
{
    return Py_NewRef(((Holder *)self)->device);
}

static PyObject *data_is_file(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(((Holder *)self)->is_file);
}

static PyObject *data_reader(PyObject *self, void *Py_UNUSED(closure))
{
    PyObject *reader = ((Holder *)self)->reader;
    return Py_NewRef(reader ? reader : Py_None);
}

static PyObject *data_chunk(PyObject *self, void *Py_UNUSED(closure))
{
    const offload_data *data = ((Holder *)self)->data;
    const int rank = offload_data_form(data)->rank;
    npy_intp sizes[OFFLOAD_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = offload_data_chunk_size(data, axis);
    return PyArray_IntTupleFromIntp(rank, sizes);
}

static PyObject *data_strides(PyObject *self, void *Py_UNUSED(closure))
{
    const offload_data *data = ((Holder *)self)->data;
    const npy_intp *strides = (const npy_intp *)offload_data_strides(data);
    return strides ? PyArray_IntTupleFromIntp(offload_data_form(data)->rank, strides)
                   : Py_NewRef(Py_None);
}

static PyObject *data_columns(PyObject *self, void *Py_UNUSED(closure))
{
    const offload_data *data = ((Holder *)self)->data;
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && offload_data_column(data, i); i++) {
        PyObject *name = text_object(offload_data_column(data, i));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *data_notice(PyObject *self, void *Py_UNUSED(closure))
{
    return text_object(offload_data_notice(((Holder *)self)->data));
}

/* NumPy converts the result, if it asked for another type. */
static PyObject *data_as_array(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO", names, &dtype, &copy))
        return NULL;
    if (copy == Py_False)
        return PyErr_Format(PyExc_ValueError, "a kept array can only be read as a copy");
    return data_read(self, NULL);
}

static PyObject *data_repr(PyObject *self)
{
    PyObject *dtype = data_dtype(self, NULL), *shape = data_shape(self, NULL);
    const char *id = offload_device_describe(((Holder *)self)->device->handle)->id;
    PyObject *text =
        shape ? PyUnicode_FromFormat("<offload.DeviceArray %S %S on %s>", dtype, shape, id) : NULL;
    Py_DECREF(dtype);
    Py_XDECREF(shape);
    return text;
}

static PyMethodDef methods[] = {
    {"read", data_read, METH_NOARGS, "A NumPy copy of it."},
    {"_defer_checks", data_defer_checks, METH_O, NULL},
    {"_write", data_write, METH_O, NULL},
    {"__array__", (PyCFunction)(void (*)(void))data_as_array, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {.name = "shape", .get = data_shape},      {.name = "dtype", .get = data_dtype},
    {.name = "_device", .get = data_device},   {.name = "_columns", .get = data_columns},
    {.name = "_notice", .get = data_notice},   {.name = "_is_file", .get = data_is_file},
    {.name = "_strides", .get = data_strides}, {.name = "_reader", .get = data_reader},
    {.name = "_chunk", .get = data_chunk},     {0},
};

PyTypeObject data_type = {
    TYPE_HEAD,
    .tp_name = "offload.DeviceArray",
    .tp_doc = "What offload.keep returns: an array that stays on its device.",
    .tp_basicsize = sizeof(Holder),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = holder_dealloc,
    .tp_repr = data_repr,
    .tp_methods = methods,
    .tp_getset = properties,
};
