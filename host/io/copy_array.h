/* Copies an array into a file in another layout, in bounded memory. */
#ifndef OFFLOAD_IO_COPY_ARRAY_H
#define OFFLOAD_IO_COPY_ARRAY_H

#include "core/status.h"
#include "io/tensor.h"

static inline bool tensor_is_fortran(const Tensor *array)
{
    return array->shape.rank > 1 && array->strides[0] < array->strides[array->shape.rank - 1];
}

/* Both have one type and shape, and any byte order and positive strides. `from` is in memory, in a
 * file or chunked, and each of its chunks is read once. */
Status copy_array_to_file(const Tensor *from, const Tensor *to);

#endif
