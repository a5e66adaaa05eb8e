/* What the kernel of copy.cl is told; the host includes this file too. */
#ifndef OFFLOAD_DEVICE_OPENCL_COPY_H
#define OFFLOAD_DEVICE_OPENCL_COPY_H

#ifdef __OPENCL_VERSION__
typedef ulong CopyNumber;
#else
#include <stdint.h>
typedef uint64_t CopyNumber;
#endif

enum { COPY_MOST_AXES = 8 };

/* The rows or the columns. The fastest axis comes first, and negative strides wrap around. */
typedef struct {
    CopyNumber rank, dims[COPY_MOST_AXES], strides[COPY_MOST_AXES];
    CopyNumber first, count; /* of the rectangle */
    CopyNumber tile, items;  /* of a work-group; powers of two */
} CopySide;

typedef struct {
    CopySide down, across;
    CopyNumber from, to, pitch, first_group;
    CopyNumber element_size, word_size; /* a word is as much of an element as is aligned */
    CopyNumber scatters;
} CopyJob;

#endif
