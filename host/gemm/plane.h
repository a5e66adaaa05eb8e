/* A product's matrices, wherever they are, and copies between them and plain rows. */
#ifndef OFFLOAD_GEMM_PLANE_H
#define OFFLOAD_GEMM_PLANE_H

#include "core/precision.h"
#include "runtime/gather.h"

typedef struct {
    /* Of rank 2, and real. A generated one is float32, uniform in [-1, 1). */
    Tensor array;
    Precision precision; /* that kernels take it in */
    bool narrowed;       /* the elements are that precision's bits, whatever the dtype says */
} Plane;

static inline uint64_t plane_rows(const Plane *plane)
{
    return plane->array.shape.dims[0];
}

static inline uint64_t plane_columns(const Plane *plane)
{
    return plane->array.shape.dims[1];
}

/* Dense rows of a precision's bits. */
Plane plane_in_memory(uint64_t rows, uint64_t columns, Precision precision, void *data);
/* Swaps the axes, and moves nothing. */
void plane_transpose(Plane *plane);
/* Whether its elements are not yet in its precision. */
bool plane_needs_converting(const Plane *plane);
/* Whether a kernel that addresses host memory can use it where it lies. */
bool plane_is_usable(const Plane *plane);

/* Set the first three, and zero the rest. */
typedef struct {
    Pool *pool;
    Poll poll;
    uint64_t scratch_bytes; /* for elements on their way to another type */
    char *scratch;
    Gather gather;
} Loader;

/* The scratch that suits a memory budget. */
uint64_t loader_scratch_bytes(uint64_t memory);
void loader_free(Loader *loader);

/* Rounds a rectangle to the plane's precision, once and to even, into rows `pitch` bytes apart. */
Status plane_load(Loader *loader, const Plane *plane, Rectangle area, char *to, uint64_t pitch);
/* Writes a rectangle of a float32 plane with plain rows. It may overwrite `from`. */
Status plane_store(const Plane *plane, Rectangle area, char *from, uint64_t pitch);

#endif
