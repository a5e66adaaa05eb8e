/* Which kernel computes which part of a product. */
#ifndef OFFLOAD_BACKEND_GPU_PRODUCT_PLAN_H
#define OFFLOAD_BACKEND_GPU_PRODUCT_PLAN_H

#include "backend/gpu/product_tuning.h"

/* How a rectangle of C is computed. */
typedef struct {
    ShapeName shape;
    bool transposed;    /* the kernel computes the transpose of C */
    bool trims_rows;    /* the serial kernel skips the rows that its last block has too many */
    bool lanes_along_k; /* in the direct kernel */
    Sides items;        /* that cover a tile of the sliced kernel */
    uint32_t depth_step;
} Method;

/* What a form fixes for all its launches. */
typedef struct {
    Method method;
    /* A few rows or columns past the last whole pass go to the direct kernel, unpadded. */
    bool splits_edges;
} Route;

typedef struct {
    uint64_t top, left, rows, columns;
    Method method;
} Region;

enum { MOST_REGIONS = 3 };

/* Covers m × n, and returns the number of regions. */
int gpu_product_regions(const ProductTuning *tuning, const Route *route, uint64_t m, uint64_t n,
                        Region regions[MOST_REGIONS]);
/* The part of C that a work-group computes. */
Sides gpu_product_tile(const ProductTuning *tuning, const Method *method);
/* The work-groups of a method, for a rectangle of C. */
uint64_t gpu_product_groups(const ProductTuning *tuning, const Method *method, uint64_t rows,
                            uint64_t columns);
GemmPlan gpu_product_plan(const ProductTuning *tuning, const Route *route, const GemmForm *form);

/* The direct kernel, with the bits of the tiled ones. */
static inline Method product_in_one_chain(bool transposed)
{
    return (Method){.shape = SHAPE_DIRECT, .transposed = transposed, .depth_step = 1};
}

/* `block` is the place of the form's block among the device's, if it names one. */
Route gpu_product_route(const ProductTuning *tuning, const GemmForm *form, int block);
/* Moves a tiled route to a preferred block. Tiled kernels all sum in one chain, so no bit changes.
 */
Route gpu_product_reroute(const ProductTuning *tuning, const GemmForm *form, Route route,
                          int block);

#endif
