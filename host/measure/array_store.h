/* Room for whole arrays: in memory while a budget lasts, and after that in temporary files. */
#ifndef OFFLOAD_MEASURE_ARRAY_STORE_H
#define OFFLOAD_MEASURE_ARRAY_STORE_H

#include "core/status.h"
#include "io/tensor.h"

/* Set `room`, and zero the rest. */
typedef struct {
    uint64_t room; /* the memory that is left */
    bool spilled;  /* some array is in a file */
    LIST(Tensor) arrays;
} ArrayStore;

/* A dense array of zeros, which lasts until array_store_clear. */
Status array_store_add(ArrayStore *store, DType dtype, const Shape *shape, Tensor *array);
/* Replaces an array in a file by a copy with the same strides, if there is room in memory. */
Status array_store_read_in(ArrayStore *store, Tensor *array, Poll poll);
void array_store_clear(ArrayStore *store);

#endif
