/* An array's elements, wherever they are: in memory, in a file, or still to be generated. */
#ifndef OFFLOAD_IO_TENSOR_H
#define OFFLOAD_IO_TENSOR_H

#include "core/dtype.h"
#include "core/index_map.h"
#include "core/philox.h"

typedef enum {
    STORAGE_HOST,
    STORAGE_FILE,
    STORAGE_RANDOM,
    STORAGE_INDICES, /* int64 that count the elements */
    STORAGE_DEVICE,  /* `data` is an address in a device's buffer */
    STORAGE_CHUNKED, /* read only, and addressed as if it were dense; see chunked.h */
} Storage;

/* A description: it owns neither the memory nor the file. */
typedef struct {
    Storage kind;
    DType dtype;
    Shape shape;
    int64_t strides[MAX_RANK]; /* in bytes; negative only in memory; unused for STORAGE_RANDOM */
    bool swapped;              /* the byte order is not this machine's */

    void *data; /* STORAGE_HOST: the first element */
    /* Or NULL. This is then that array's copy on the host, which may be out of date. */
    struct KeptArray *kept;

    int fd;           /* STORAGE_FILE */
    uint64_t offset;  /* of the first element */
    const char *path; /* for errors */
    /* Or NULL. Whoever reads the file tells it, and finishes it before a result counts. */
    struct CrcCheck *crc_check;

    PhiloxStream stream;          /* STORAGE_RANDOM */
    struct ChunkedArray *chunked; /* STORAGE_CHUNKED, with `offset` and `path` */
    struct CachedArray *cached;   /* its part of the cache that it is read through, or NULL */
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

/* Its strides, as far as they matter to a schedule: all 0 if it is dense and in C order. */
static inline void tensor_steps(const Tensor *tensor, int64_t steps[MAX_RANK])
{
    const Tensor dense = tensor_in_memory(tensor->dtype, &tensor->shape, NULL);
    bool differs = false;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        differs |= tensor->shape.dims[axis] > 1 && tensor->strides[axis] != dense.strides[axis];
    differs &= tensor->kind != STORAGE_RANDOM && shape_size(&tensor->shape);
    for (int axis = 0; axis < MAX_RANK; axis++)
        steps[axis] = differs && axis < tensor->shape.rank ? tensor->strides[axis] : 0;
}

/* Where its elements lie, in bytes from the first. */
static inline IndexMap tensor_memory(const Tensor *array)
{
    IndexMap memory = {.shape = array->shape};
    for (int axis = 0; axis < array->shape.rank; axis++)
        memory.steps[axis] = array->strides[axis];
    return memory;
}

/* Up to `count` indices of the first axis, from `first` on, of a tensor in some memory. */
static inline Tensor tensor_rows(const Tensor *tensor, uint64_t first, uint64_t count)
{
    Tensor part = *tensor;
    part.data =
        (void *)((uintptr_t)tensor->data + first * (uint64_t)tensor->strides[0]); /* NOLINT */
    part.shape.dims[0] = min_u64(count, tensor->shape.dims[0] - first);
    return part;
}

static inline uint64_t tensor_bytes(const Tensor *array)
{
    return shape_size(&array->shape) * dtype_size(array->dtype);
}

#endif
