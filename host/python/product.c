/* A prepared matrix product. _gemm.py sees to it that the arrays have its form. */
#include "native.h"

typedef struct {
    offload_gemm *handle;
    offload_argument a, b, bias, c;
} Run;

/* The form points into `factors`. */
static bool read_form(PyObject *tuple, offload_gemm_form *form, Py_complex factors[2])
{
    int bias, activation, precision, narrowed, transpose_a, transpose_b;
    *form = offload_gemm_form_of(0, 0, 0);
    if (!PyArg_ParseTuple(tuple, "lllllllDDiidippps", &form->m, &form->n, &form->k, &form->a_stride,
                          &form->b_stride, &form->bias_stride, &form->c_stride, &factors[0],
                          &factors[1], &bias, &activation, &form->negative_slope, &precision,
                          &narrowed, &transpose_a, &transpose_b, &form->block))
        return false;
    if (precision >= OFFLOAD_FP64) {
        form->wide_alpha = (const double *)&factors[0];
        form->wide_beta = (const double *)&factors[1];
    } else {
        form->alpha = (float)factors[0].real;
        form->beta = (float)factors[1].real;
    }
    form->bias = (offload_bias)bias;
    form->activation = (offload_activation)activation;
    form->precision = (offload_precision)precision;
    form->narrowed = narrowed;
    form->transpose_a = transpose_a;
    form->transpose_b = transpose_b;
    return true;
}

static PyObject *product_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    Device *device;
    PyObject *tuple;
    offload_gemm_form form;
    Py_complex factors[2];
    if (!PyArg_ParseTuple(arguments, "O!O!", &device_type, &device, &PyTuple_Type, &tuple) ||
        !read_form(tuple, &form, factors))
        return NULL;
    Holder *product = holder_begin(type, device);
    if (!product)
        return NULL;
    return holder_finish(product, offload_gemm_prepare(device->handle, &form, &product->gemm));
}

static offload_status multiply(void *context)
{
    const Run *run = context;
    return offload_gemm_run_with(run->handle, &run->a, &run->b, &run->bias, &run->c);
}

static PyObject *product_run(PyObject *self, PyObject *arguments)
{
    Holder *product = (Holder *)self;
    Run run = {.handle = product->gemm};
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", read_argument, &run.a, read_argument, &run.b,
                          read_argument, &run.bias, read_argument, &run.c))
        return NULL;
    PyObject *const *given = PySequence_Fast_ITEMS(arguments);
    const bool fine = is_file(given[0]) || is_file(given[1]) || is_file(given[2])
                          ? device_run_reading(product->device, multiply, &run, given, 3)
                          : device_run(product->device, multiply, &run, &product->brief);
    return fine ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {{"run", product_run, METH_VARARGS, NULL}, {0}};

PyTypeObject product_type = {
    TYPE_HEAD,
    .tp_name = "offload._native.Product",
    .tp_basicsize = sizeof(Holder),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = product_new,
    .tp_dealloc = holder_dealloc,
    .tp_methods = methods,
};
