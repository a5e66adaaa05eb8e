/* Python's values as the library's arrays. */
#ifndef OFFLOAD_PYTHON_OPERAND_H
#define OFFLOAD_PYTHON_OPERAND_H

#include "native.h"

/* What a plan depends on, besides the shape and the strides. */
typedef struct {
    uint8_t dtype, rank;
    bool constant;
} OperandKind;

/* It borrows from the object that it describes. */
typedef struct {
    OperandKind kind;
    const npy_intp *shape, *strides; /* the strides are NULL for C order */
    offload_argument argument;
    union {
        bool truth;
        int64_t whole;
        double parts[2];
    } number;
} Operand;

/* False, with no exception, for what must be converted first: all but a plain array, a NumPy
 * scalar, a Python number or data, of a type and rank that the library has. */
bool operand_describe(PyObject *object, Operand *operand);

/* Its one element, if it is a single number that can be read as it lies; or NULL. */
static inline const void *operand_value(const Operand *operand)
{
    return operand->kind.rank || operand->argument.swapped ? NULL : operand->argument.elements;
}

/* An input that a plan was made for. */
typedef struct {
    PyObject *name; /* interned */
    OperandKind kind;
    bool strided;
    bool is_fixed; /* the plan is for one value of it */
    int64_t shape[OFFLOAD_MAX_RANK], strides[OFFLOAD_MAX_RANK];
} OperandForm;

/* The result borrows from `form`. */
offload_array operand_keep_form(const Operand *operand, OperandForm *form);

/* Whether the spans of memory of two arrays meet. */
bool arrays_may_overlap(PyArrayObject *first, PyArrayObject *second);

/* A new reference, which cannot fail. */
PyArray_Descr *numpy_dtype(offload_dtype dtype);
/* A new array, whose elements are not set. */
PyObject *array_of_form(const offload_array *form, bool fortran_order);

/* Where a NumPy scalar holds its number. */
static inline void *scalar_data(PyObject *scalar)
{
    return &((PyDoubleScalarObject *)scalar)->obval;
}

#endif
