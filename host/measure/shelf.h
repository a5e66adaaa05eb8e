/* Room for whole arrays: in memory while a budget lasts, and after that in temporary files. */
#ifndef OFFLOAD_MEASURE_SHELF_H
#define OFFLOAD_MEASURE_SHELF_H

#include "core/poll.h"
#include "io/tensor.h"

/* Set `room`, and zero the rest. */
typedef struct {
    uint64_t room; /* the memory that is left */
    bool spilled;  /* some array is in a file */
    LIST(Tensor) arrays;
} Shelf;

/* A dense array of zeros, which lasts until shelf_clear. */
Status shelf_add(Shelf *shelf, DType dtype, const Shape *shape, Tensor *array);
/* Replaces an array in a file by a copy with the same strides, if there is room in memory. */
Status shelf_read_in(Shelf *shelf, Tensor *array, Poll poll);
void shelf_clear(Shelf *shelf);

#endif
