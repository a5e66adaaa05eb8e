#include "native.h"

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are passed as they are");
_Static_assert(offsetof(PyDoubleScalarObject, obval) == offsetof(PyBoolScalarObject, obval) &&
                   offsetof(PyDoubleScalarObject, obval) == offsetof(PyCDoubleScalarObject, obval),
               "all of NumPy's scalars hold their number in one place");

static const int numpy_types[] = {
    [OFFLOAD_BOOL] = NPY_BOOL,           [OFFLOAD_INT64] = NPY_INT64,
    [OFFLOAD_FLOAT32] = NPY_FLOAT32,     [OFFLOAD_FLOAT64] = NPY_FLOAT64,
    [OFFLOAD_COMPLEX64] = NPY_COMPLEX64, [OFFLOAD_COMPLEX128] = NPY_COMPLEX128,
    [OFFLOAD_INT8] = NPY_INT8,           [OFFLOAD_INT16] = NPY_INT16,
    [OFFLOAD_INT32] = NPY_INT32,         [OFFLOAD_UINT8] = NPY_UINT8,
    [OFFLOAD_UINT16] = NPY_UINT16,       [OFFLOAD_UINT32] = NPY_UINT32,
    [OFFLOAD_UINT64] = NPY_UINT64,       [OFFLOAD_FLOAT16] = NPY_FLOAT16,
};

PyArray_Descr *numpy_dtype(offload_dtype dtype)
{
    return PyArray_DescrFromType(numpy_types[dtype]);
}

PyObject *array_of_form(const offload_array *form, bool fortran_order)
{
    return PyArray_New(&PyArray_Type, form->rank, (const npy_intp *)form->shape,
                       numpy_types[form->dtype], NULL, NULL, 0, fortran_order, NULL);
}

static bool find_dtype(int numpy_type, OperandKind *kind)
{
    /* C has two types of 64 bits, and NumPy tells them apart. */
    if (numpy_type == NPY_LONGLONG || numpy_type == NPY_ULONGLONG)
        numpy_type = numpy_type == NPY_LONGLONG ? NPY_INT64 : NPY_UINT64;
    for (size_t dtype = 0; dtype < Py_ARRAY_LENGTH(numpy_types); dtype++) {
        if (numpy_types[dtype] == numpy_type) {
            kind->dtype = (uint8_t)dtype;
            return true;
        }
    }
    return false;
}

int read_dtype(PyObject *object, void *place)
{
    OperandKind kind;
    if (!PyArray_DescrCheck(object) || !find_dtype(((PyArray_Descr *)object)->type_num, &kind)) {
        PyErr_Format(PyExc_TypeError, "%R is no dtype that offload has", object);
        return false;
    }
    *(offload_dtype *)place = (offload_dtype)kind.dtype;
    return true;
}

static bool describe_array(PyArrayObject *array, Operand *operand)
{
    operand->kind = (OperandKind){.rank = (uint8_t)PyArray_NDIM(array)};
    operand->shape = PyArray_DIMS(array);
    operand->strides = PyArray_IS_C_CONTIGUOUS(array) ? NULL : PyArray_STRIDES(array);
    operand->argument = (offload_argument){.elements = PyArray_DATA(array),
                                           .swapped = PyArray_ISBYTESWAPPED(array)};
    return PyArray_NDIM(array) <= OFFLOAD_MAX_RANK &&
           find_dtype(PyArray_TYPE(array), &operand->kind);
}

static bool describe_scalar(PyObject *scalar, Operand *operand)
{
    PyArray_Descr *dtype = PyArray_DescrFromScalar(scalar);
    if (!dtype) {
        PyErr_Clear();
        return false;
    }
    const bool known = find_dtype(dtype->type_num, &operand->kind);
    Py_DECREF(dtype);
    operand->argument.elements = scalar_data(scalar);
    return known;
}

/* The type tells the library its bounds. A narrow one lies in the low bytes of `whole`. */
static bool describe_integer(PyObject *number, Operand *operand)
{
    int overflow;
    const int64_t value = operand->number.whole = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (overflow) {
        operand->kind.dtype = OFFLOAD_UINT64;
        operand->number.whole = (int64_t)PyLong_AsUnsignedLongLong(number);
        const bool fits = !PyErr_Occurred();
        PyErr_Clear();
        return fits;
    }
    operand->kind.dtype = value == (uint8_t)value    ? OFFLOAD_UINT8
                          : value == (uint16_t)value ? OFFLOAD_UINT16
                          : value == (int16_t)value  ? OFFLOAD_INT16
                          : value == (uint32_t)value ? OFFLOAD_UINT32
                                                     : OFFLOAD_INT64;
    return true;
}

static bool describe_number(PyObject *number, Operand *operand)
{
    operand->kind.constant = true;
    operand->argument.elements = &operand->number;
    if (PyFloat_CheckExact(number)) {
        operand->kind.dtype = OFFLOAD_FLOAT64;
        operand->number.parts[0] = PyFloat_AS_DOUBLE(number);
    } else if (PyLong_CheckExact(number)) {
        return describe_integer(number, operand);
    } else if (PyComplex_CheckExact(number)) {
        operand->kind.dtype = OFFLOAD_COMPLEX128;
        operand->number.parts[0] = PyComplex_RealAsDouble(number);
        operand->number.parts[1] = PyComplex_ImagAsDouble(number);
    } else if (PyBool_Check(number)) {
        operand->kind.dtype = OFFLOAD_BOOL;
        operand->number.truth = number == Py_True;
    } else {
        return false;
    }
    return true;
}

bool operand_describe(PyObject *object, Operand *operand)
{
    if (PyArray_CheckExact(object))
        return describe_array((PyArrayObject *)object, operand);
    *operand = (Operand){0};
    if (Py_IS_TYPE(object, &data_type)) {
        operand->argument.data = ((Holder *)object)->data;
        const offload_array *form = offload_data_form(operand->argument.data);
        operand->kind = (OperandKind){.dtype = (uint8_t)form->dtype, .rank = (uint8_t)form->rank};
        operand->shape = (const npy_intp *)form->shape;
        operand->strides = (const npy_intp *)offload_data_strides(operand->argument.data);
        return true;
    }
    return PyArray_IsScalar(object, Generic) ? describe_scalar(object, operand)
                                             : describe_number(object, operand);
}

offload_array operand_keep_form(const Operand *operand, OperandForm *form)
{
    form->kind = operand->kind;
    form->strided = operand->strides != NULL;
    offload_array array = {.dtype = (offload_dtype)form->kind.dtype,
                           .rank = form->kind.rank,
                           .strides = form->strided ? form->strides : NULL,
                           .constant = form->kind.constant};
    for (int axis = 0; axis < array.rank; axis++) {
        array.shape[axis] = form->shape[axis] = operand->shape[axis];
        form->strides[axis] = operand->strides ? operand->strides[axis] : 0;
    }
    return array;
}

typedef struct {
    intptr_t first, end;
} Span;

static Span span_of(PyArrayObject *array)
{
    const intptr_t data = (intptr_t)PyArray_DATA(array);
    Span span = {data, data + PyArray_ITEMSIZE(array)};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        const npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        *(reach < 0 ? &span.first : &span.end) += reach;
    }
    return span;
}

bool arrays_may_overlap(PyArrayObject *first, PyArrayObject *second)
{
    const Span one = span_of(first), other = span_of(second);
    return one.first < other.end && other.first < one.end;
}
