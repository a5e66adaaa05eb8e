/* offload.DeviceArray, which open files are too. */
#include "device.h"
#include "operand.h"

/* Returns with the device entered. */
static Data *begin_data(Device *device)
{
    Data *data = (Data *)data_type.tp_alloc(&data_type, 0);
    if (!data)
        return NULL;
    data->device = (Device *)Py_NewRef(device);
    if (!device_enter(device))
        Py_CLEAR(data);
    return data;
}

static PyObject *finish_data(Data *data, offload_status status)
{
    if (!device_leave(data->device, status))
        Py_CLEAR(data);
    return (PyObject *)data;
}

PyObject *open_file(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Device *device;
    const char *path, *settings = NULL;
    if (!PyArg_ParseTuple(arguments, "O!y|y", &device_type, &device, &path, &settings))
        return NULL;
    Data *data = begin_data(device);
    return data ? finish_data(data,
                              offload_data_open_with(device->handle, path, settings, &data->handle))
                : NULL;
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
    Data *data = begin_data(device);
    if (!data)
        return NULL;
    return finish_data(
        data, offload_data_keep(device->handle, &form, operand.argument.elements, &data->handle));
}

static void free_handle(void *handle)
{
    offload_data_free(handle);
}

static void data_dealloc(PyObject *self)
{
    Data *data = (Data *)self;
    device_free_holder(self, data->device, free_handle, data->handle);
}

static PyObject *data_read(PyObject *self, PyObject *Py_UNUSED(unused))
{
    Data *data = (Data *)self;
    PyArrayObject *array = (PyArrayObject *)array_of_form(offload_data_form(data->handle), false);
    if (array &&
        (!device_enter(data->device) ||
         !device_leave(data->device, offload_data_read(data->handle, PyArray_DATA(array)))))
        Py_CLEAR(array);
    return (PyObject *)array;
}

static PyObject *data_shape(PyObject *self, void *Py_UNUSED(closure))
{
    const offload_array *form = offload_data_form(((Data *)self)->handle);
    return PyArray_IntTupleFromIntp(form->rank, (const npy_intp *)form->shape);
}

static PyObject *data_dtype(PyObject *self, void *Py_UNUSED(closure))
{
    return (PyObject *)numpy_dtype(offload_data_form(((Data *)self)->handle)->dtype);
}

int read_argument(PyObject *object, void *place)
{
    offload_argument *argument = place;
    if (Py_IS_TYPE(object, &data_type))
        argument->data = ((Data *)object)->handle;
    else if (PyArray_Check(object))
        argument->elements = PyArray_DATA((PyArrayObject *)object);
    else
        PyErr_SetString(PyExc_TypeError, "a matrix is a NumPy array or a kept one");
    return !PyErr_Occurred();
}

static PyObject *data_device(PyObject *self, void *Py_UNUSED(closure))
{
    return Py_NewRef(((Data *)self)->device);
}

static PyObject *data_columns(PyObject *self, void *Py_UNUSED(closure))
{
    const offload_data *data = ((Data *)self)->handle;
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
    const char *notice = offload_data_notice(((Data *)self)->handle);
    return text_object(notice ? notice : "");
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
    const char *id = offload_device_describe(((Data *)self)->device->handle)->id;
    PyObject *text =
        shape ? PyUnicode_FromFormat("<offload.DeviceArray %S %S on %s>", dtype, shape, id) : NULL;
    Py_DECREF(dtype);
    Py_XDECREF(shape);
    return text;
}

static PyMethodDef methods[] = {
    {"read", data_read, METH_NOARGS, "A NumPy copy of it."},
    {"__array__", (PyCFunction)(void (*)(void))data_as_array, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {.name = "shape", .get = data_shape},    {.name = "dtype", .get = data_dtype},
    {.name = "_device", .get = data_device}, {.name = "_columns", .get = data_columns},
    {.name = "_notice", .get = data_notice}, {0},
};

PyTypeObject data_type = {
    TYPE_HEAD,
    .tp_name = "offload.DeviceArray",
    .tp_doc = "What offload.keep returns: an array that stays on its device.",
    .tp_basicsize = sizeof(Data),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = data_dealloc,
    .tp_repr = data_repr,
    .tp_methods = methods,
    .tp_getset = properties,
};
