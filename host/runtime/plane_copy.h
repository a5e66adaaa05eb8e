/* Copies elements between two layouts. */
#ifndef OFFLOAD_RUNTIME_PLANE_COPY_H
#define OFFLOAD_RUNTIME_PLANE_COPY_H

#include "core/base.h"

/* Strides are in bytes. */
typedef struct {
    uint64_t length;
    int64_t from, to;
} Axis;

static inline uint64_t stride_magnitude(int64_t stride)
{
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

/* `size` is 1, 2, 4, 8 or 16. */
void copy_plane(size_t size, char *to, const char *from, Axis outer, Axis inner);

#endif
