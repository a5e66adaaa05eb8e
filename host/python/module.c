/* The module's table, and the translation of errors and options. */
#define DEFINE_NUMPY_API
#include "native.h"

void release_memory(void *address_of_pointer)
{
    PyMem_Free(*(void **)address_of_pointer);
}

void *allocate(Py_ssize_t count, size_t size)
{
    void *memory = PyMem_Calloc((size_t)count, size);
    return memory ? memory : PyErr_NoMemory();
}

const char **strings_of(PyObject *tuple, const char *format)
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    const char **strings = count < 0 ? NULL : allocate(count, sizeof *strings);
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        if (!PyArg_Parse(PyTuple_GET_ITEM(tuple, i), format, &strings[i])) {
            PyMem_Free((void *)strings);
            return NULL;
        }
    }
    return strings;
}

PyObject *text_object(const char *text)
{
    if (!text)
        Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

ErrorText last_error_text(void)
{
    const offload_error *error = offload_last_error();
    char line[16] = "";
    if (error->file && error->line)
        snprintf(line, sizeof line, ":%d", error->line);
    ErrorText made; /* "job.cfg:3: rounds.count: the cause" */
    snprintf(made.text, sizeof made.text, "%s%s%s%s%s%s", error->file ? error->file : "", line,
             error->file ? ": " : "", error->setting ? error->setting : "",
             error->setting ? ": " : "", error->message);
    return made;
}

void raise_error(offload_status status, const ErrorText *error)
{
    PyErr_Format(status == OFFLOAD_INVALID ? PyExc_ValueError : PyExc_RuntimeError, "%s",
                 error->text);
}

bool succeeded(offload_status status)
{
    if (PyErr_Occurred())
        return false;
    if (status == OFFLOAD_OK)
        return true;
    const ErrorText error = last_error_text();
    raise_error(status, &error);
    return false;
}

offload_options *options_from(PyObject *pairs)
{
    offload_options *options;
    if (!succeeded(offload_options_create(&options)))
        return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(pairs); i++) {
        const char *name, *value;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "sy", &name, &value) ||
            !succeeded(offload_options_set(options, name, value))) {
            offload_options_free(options);
            return NULL;
        }
    }
    return options;
}

static PyMethodDef functions[] = {
    {"open_file", open_file, METH_VARARGS, NULL},
    {"keep_array", keep_array, METH_VARARGS, NULL},
    {"keep_zeros", keep_zeros, METH_VARARGS, NULL},
    {"list_devices", list_devices, METH_O, NULL},
    {"run_job", run_job, METH_VARARGS, NULL},
    {"open_reader", open_reader, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "offload._native",
    .m_size = -1,
    .m_methods = functions,
};

static bool fill(PyObject *module)
{
    PyTypeObject *const types[] = {&data_type,       &device_type, &formula_type, &graph_type,
                                   &network_type,    &plan_type,   &product_type, &program_type,
                                   &dispatcher_type, &script_type, NULL};
    for (PyTypeObject *const *type = types; *type; type++) {
        if (PyModule_AddType(module, *type) < 0)
            return false;
    }
    PyObject *none = PyTuple_New(0);
    reading_devices = none ? PyContextVar_New("reading_devices", none) : NULL;
    Py_XDECREF(none);
    return PyModule_AddObjectRef(module, "reading_devices", reading_devices) == 0 &&
           PyModule_AddStringConstant(module, "version", offload_version()) == 0 &&
           device_watch_forks();
}

PyMODINIT_FUNC PyInit__native(void); /* NOLINT(bugprone-reserved-identifier): CPython's name */

PyMODINIT_FUNC PyInit__native(void)
{
    if (PyArray_ImportNumPyAPI() < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
