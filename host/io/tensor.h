/* An array's elements, wherever they are: in memory, in a file, or still to be generated. */
#ifndef OFFLOAD_IO_TENSOR_H
#define OFFLOAD_IO_TENSOR_H

#include "core/dtype.h"
#include "core/philox.h"
#include "core/shape.h"

/* An STORAGE_DEVICE is an image of a kept array: its `data` is an address in a device's buffer. */
typedef enum { STORAGE_HOST, STORAGE_FILE, STORAGE_RANDOM, STORAGE_DEVICE } Storage;

/* A description: it owns neither the memory nor the file. */
typedef struct {
    Storage kind;
    DType dtype;
    Shape shape;
    int64_t strides[MAX_RANK]; /* in bytes; negative only in memory; unused for STORAGE_RANDOM */
    bool swapped;              /* the byte order is not this machine's */

    void *data; /* STORAGE_HOST: the first element */

    int fd;           /* STORAGE_FILE */
    uint64_t offset;  /* of the first element */
    const char *path; /* for errors */
    /* Or NULL. Whoever reads the file tells it, and finishes it before a result counts. */
    struct CrcCheck *crc_check;

    PhiloxStream stream; /* STORAGE_RANDOM */
} Tensor;

/* Sets the strides of elements that lie side by side, in C or in Fortran order. */
static inline void tensor_set_dense(Tensor *array, bool fortran_order)
{
    int64_t stride = (int64_t)dtype_size(array->dtype);
    for (int i = 0; i < array->shape.rank; i++) {
        const int axis = fortran_order ? i : array->shape.rank - 1 - i;
        array->strides[axis] = stride;
        stride *= (int64_t)array->shape.dims[axis];
    }
}

static inline Tensor tensor_in_memory(DType dtype, const Shape *shape, void *data)
{
    Tensor array = {.kind = STORAGE_HOST, .dtype = dtype, .shape = *shape, .data = data};
    tensor_set_dense(&array, false);
    return array;
}

/* The axes along which elements lie side by side, where they do so only in long runs: in Fortran
 * order, or with gaps between rows. Otherwise none. */
static inline Axes tensor_run_axes(const Tensor *array)
{
    enum { SHORTEST_RUN = 64 };
    Axes axes = 0;
    uint64_t run = 1;
    for (int axis = array->shape.rank - 1; axis >= 0 && array->kind != STORAGE_RANDOM; axis--) {
        if (array->shape.dims[axis] > 1 &&
            (uint64_t)array->strides[axis] == run * dtype_size(array->dtype)) {
            axes |= 1U << axis;
            run *= array->shape.dims[axis];
        }
    }
    return run >= SHORTEST_RUN && run < shape_size(&array->shape) ? axes : 0;
}

static inline uint64_t tensor_bytes(const Tensor *array)
{
    return shape_size(&array->shape) * dtype_size(array->dtype);
}

#endif
