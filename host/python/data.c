#include "data.h"

#include "device.h"

static PyObject *data_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    Device *device;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "O!y", &device_type, &device, &path))
        return NULL;
    Data *data = (Data *)type->tp_alloc(type, 0);
    if (data && (!device_enter(device) ||
                 !device_leave(device, offload_data_open(device->handle, path, &data->handle))))
        Py_CLEAR(data);
    return (PyObject *)data;
}

static void data_dealloc(PyObject *self)
{
    offload_data_free(((Data *)self)->handle);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject data_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Data",
    .tp_basicsize = sizeof(Data),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = data_new,
    .tp_dealloc = data_dealloc,
};
