/* What the parts of the extension module offload._native share. As in CPython, a function that
 * returns NULL or false has raised an exception, unless it says otherwise. */
#ifndef OFFLOAD_PYTHON_NATIVE_H
#define OFFLOAD_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL offload_numpy_api
#ifndef DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#if NPY_ABI_VERSION < 0x02000000
#error "The module is built with NumPy 2, and then runs with NumPy 1 too. These are older headers."
#endif

#include <offload.h>

/* The first member of a static type, in a form that clang-format leaves on its own line. */
#define TYPE_HEAD .ob_base = {PyObject_HEAD_INIT(NULL) 0}

extern PyTypeObject data_type, device_type, formula_type, network_type, plan_type, product_type;

/* For memory from `allocate` that is freed at the end of its block. */
#define SCOPED_MEMORY __attribute__((cleanup(release_memory)))
void release_memory(void *address_of_pointer);
/* Zeroed, for PyMem_Free. */
void *allocate(Py_ssize_t count, size_t size);

/* Raises the library's last error, if it failed and no exception has stopped it. */
bool succeeded(offload_status status);
/* Text from the library, which may quote a file name that is not UTF-8. None for NULL. */
PyObject *text_object(const char *text);
/* From a tuple of (name, value) pairs. */
offload_options *options_from(PyObject *pairs);

PyObject *check_formula(PyObject *module, PyObject *arguments);
PyObject *open_file(PyObject *module, PyObject *arguments);
PyObject *keep_array(PyObject *module, PyObject *arguments);
PyObject *list_devices(PyObject *module, PyObject *unused);
PyObject *run_job(PyObject *module, PyObject *arguments);

#endif
