/* Matrix products: their routes, the kernels that all forms of a device share, and launches. */
#ifndef OFFLOAD_BACKEND_GPU_PRODUCT_H
#define OFFLOAD_BACKEND_GPU_PRODUCT_H

#include "backend/gpu/tuning.h"
#include "backend/opencl/device.h"
#include "opencl/product.h"

/* Which kernel computes which part of a product. */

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

/* `block` is what blocks_choose gives. */
Route gpu_product_route(const ProductTuning *tuning, const GemmForm *form, int block);

/* A variant is a precision, and whether each operand is transposed. float64 has a ProductKernels of
 * its own. */
enum { PRODUCT_VARIANTS = 4 * PRECISION_FP64 };

typedef struct {
    cl_kernel handle;   /* NULL until a form needs it */
    ProductShape shape; /* the tuning's, or a smaller one if that did not fit */
} ProductKernel;

typedef struct {
    ProductTuning tuning;
    ProductKernel kernels[SHAPE_COUNT][PRODUCT_VARIANTS];
} ProductKernels;

/* The place of the kernel that serves a form, whether or not it is built. */
ProductKernel *gpu_product_kernel(ProductKernels *kernels, ShapeName name, const GemmForm *form);
/* Builds `kernel` for a form, in exactly its shape. */
Status gpu_product_kernel_build(const OpenclDevice *device, const ProductTuning *tuning,
                                const GemmForm *form, ProductKernel *kernel);

/* A job's, which a specialised kernel has built in. */
static inline unsigned product_layout_flags(const GemmForm *form)
{
    return (form->transpose_a ? 0 : JOB_A_ALONG_K) | (form->transpose_b ? JOB_B_ALONG_K : 0);
}

/* What a product's Module pointer points to; free() releases it. */
typedef struct {
    Module base;
    ProductTuning tuning;           /* with the shapes that its kernels were built in */
    cl_kernel kernels[SHAPE_COUNT]; /* those of its route, which the device owns */
    GemmForm form;
    Route route;
} ProductModule;

/* Builds and checks the tensor kernel that serves a form, unless it is there. If it is refused or
 * wrong, this turns the tuning's tensor cores off, adds a notice, and succeeds. It waits for the
 * device's last queue. */
Status gpu_product_require_tensor(OpenclDevice *device, ProductKernels *kernels, ShapeName name,
                                  const GemmForm *form);

#endif
