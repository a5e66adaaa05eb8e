/* A formula compiled for one set of names, types, shapes and strides. */
#ifndef OFFLOAD_PYTHON_PLAN_H
#define OFFLOAD_PYTHON_PLAN_H

#include "native.h"

enum { MAX_INPUTS = 256 };

typedef struct {
    Py_ssize_t count;
    PyObject *names[MAX_INPUTS], *values[MAX_INPUTS]; /* borrowed, like `out` */
    Operand operands[MAX_INPUTS];
    PyObject *out;   /* NULL if there is none */
    PyObject *spare; /* of a formula's call: the device to use in place of its own, or None */
    /* NULL, or else output i goes to slots[writes[i]]: into its array, or in place of anything
     * else. */
    PyObject **slots;
    const Py_ssize_t *writes;
} Call;

typedef struct {
    PyObject *name;
    const offload_array *form;
    PyArray_Descr *dtype;
} Output;

typedef struct {
    Holder holder;
    Py_ssize_t input_count, output_count;
    OperandForm *inputs;
    Output *outputs;
    PyObject *spare; /* as in the formula's calls that it serves; borrowed */
    bool single;     /* it returns its one output, rather than a dict */
    bool c_order;    /* its outputs are in C order, whatever its inputs are in */
} Plan;

/* Sets all but `out`, from tuples of names and of values that need no converting. */
bool call_describe(Call *call, PyObject *names, PyObject *values);

/* Keywords that are written in the source are interned, so comparing them takes no reading. */
static inline bool name_is(PyObject *name, PyObject *interned)
{
    return name == interned ||
           (!PyUnicode_CHECK_INTERNED(name) && PyUnicode_Compare(name, interned) == 0);
}

/* Sets the inputs and the outputs of a plan that has only its formula. */
bool plan_complete(Plan *plan, const OperandForm *inputs, Py_ssize_t count);

/* Returns a value or a dict, or None if the call has slots. The call must fit. */
PyObject *plan_run(Plan *plan, const Call *call);

#endif
