/* Serves an array in memory as a chunked one, and counts the reads of each chunk. */
#ifndef OFFLOAD_TESTS_UNIT_CHUNKED_COPY_H
#define OFFLOAD_TESTS_UNIT_CHUNKED_COPY_H

#include "io/chunked.h"

#include <stdatomic.h>

typedef struct {
    Tensor source; /* dense, and borrowed */
    Shape chunk;
    bool fortran_order;
    uint64_t chunks;
    atomic_uint *reads; /* for each chunk, in C order */
    uint64_t broken;    /* 1 + the chunk that cannot be read, or 0 */
} ChunkedCopy;

/* Close the result with chunked_close, after which `copy` is empty. */
Tensor chunked_copy_open(ChunkedCopy *copy, const Tensor *source, const Shape *chunk,
                         bool fortran_order);

/* The number of the chunk that holds an element. */
uint64_t chunked_copy_chunk_of(const ChunkedCopy *copy, const uint64_t *index);

#endif
