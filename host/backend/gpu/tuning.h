/* The figures that differ between devices, from the files of tunings/. The kernels do not differ.
 */
#ifndef OFFLOAD_BACKEND_GPU_TUNING_H
#define OFFLOAD_BACKEND_GPU_TUNING_H

#include "backend/gpu/source.h"
#include "backend/opencl/discover.h"

/* The shapes of the product kernels, and the rules that they follow. tunings/ has the figures. */

typedef struct {
    uint32_t rows, columns;
} Sides;

/* What the kernels in device/opencl ask for. The direct shape has no depth, and its work-items are
 * counted as columns. Only the tensor shapes have stages. */
typedef struct {
    Sides block, items, passes;
    uint32_t lanes, depth, stages;
    uint32_t registers; /* the most that NVIDIA's compiler may give a work-item, or 0 */
    uint32_t float64;   /* 1 for that type's kernels */
} ProductShape;

/* Those before SHAPE_DIRECT are tiled, in the order of the device's blocks. */
typedef enum {
    SHAPE_4X4,
    SHAPE_8X8,
    SHAPE_TUNED,
    SHAPE_DIRECT,
    SHAPE_TENSOR_SMALL,
    SHAPE_TENSOR,
    SHAPE_COUNT
} ShapeName;

/* The kernel that a shape gets. The first two are for groups of one work-item. */
typedef enum {
    KERNEL_SERIAL,
    KERNEL_DIRECT,
    KERNEL_TILED,
    KERNEL_SLICED,
    KERNEL_TENSOR
} KernelKind;

enum { TENSOR_CORES_OFF, TENSOR_CORES_AUTO, TENSOR_CORES_PTX, TENSOR_CORES_MODEL };
enum { MOST_PRODUCT_JOBS = 16 };

typedef struct {
    ProductShape shapes[SHAPE_COUNT];
    uint32_t multiply_adds_per_unit;
    bool specialised;      /* kernels are built for one format and layout */
    uint32_t tensor_cores; /* never TENSOR_CORES_AUTO, once it fits a device */
    /* For the sliced kernel. tunings/common.cfg explains them. */
    uint32_t jobs, most_slices, sliced_slowdown, launch_cost;
    uint32_t compute_units;
    /* The most that one NDRange does: a desktop resets a GPU whose kernel runs for seconds. The
     * depth is a multiple of every plan's depth_step. */
    uint64_t most_multiply_adds, most_depth;
} ProductTuning;

/* Why the kernel cannot have that shape, or NULL. */
const char *gpu_product_shape_fault(const ProductShape *shape, ShapeName name);
/* Sets what follows from the device, and brings the shapes within its limits. The tensor shapes
 * stay as they are, since their kernels are tried before they are used. */
void gpu_product_tuning_fit(const OpenclTarget *target, ProductTuning *tuning);
/* The same kernels for float64, in about as many registers and as much local memory. */
ProductTuning gpu_product_tuning_for_float64(const OpenclTarget *target, ProductTuning tuning);
void gpu_product_tuning_blocks(const ProductTuning *tuning, Blocks *blocks);

/* Makes the work-group and the panels smaller until they fit, or can shrink no more. */
void gpu_product_shape_fit(ProductShape *shape, uint64_t most_items, uint64_t local_bytes);
uint64_t gpu_product_shape_local_bytes(const ProductShape *shape);

static inline uint32_t product_shape_items(const ProductShape *shape)
{
    return shape->items.rows * shape->items.columns;
}

static inline KernelKind product_shape_kind(const ProductShape *shape)
{
    if (shape->stages)
        return KERNEL_TENSOR;
    if (product_shape_items(shape) == 1)
        return shape->depth ? KERNEL_SERIAL : KERNEL_DIRECT;
    return shape->depth ? KERNEL_TILED : KERNEL_SLICED;
}

/* What all the work-items of a group compute at once, and so what edges are padded to. */
static inline Sides product_shape_pass(const ProductShape *shape)
{
    return (Sides){shape->block.rows * shape->items.rows,
                   shape->block.columns * shape->items.columns};
}

static inline Sides product_shape_tile(const ProductShape *shape)
{
    const Sides pass = product_shape_pass(shape);
    return (Sides){pass.rows * shape->passes.rows, pass.columns * shape->passes.columns};
}

typedef struct {
    KernelShape shape;
    TileLimits tile_limits;
    bool merges_on_device;
    ProductTuning products;
} GpuTuning;

/* `choice` is what OFFLOAD_GPU_TUNING may be: NULL or empty for the device's own tuning, a name, or
 * the path of a file of changes. Built-in figures shrink to the device's limits on work-groups and
 * local memory, and a file's are refused. */
Status gpu_load_tuning(const OpenclTarget *target, const char *choice, GpuTuning *tuning);
/* The same, with the variable's value. */
Status gpu_choose_tuning(const OpenclTarget *target, GpuTuning *tuning);
/* The same, for an NVIDIA GPU that need not be there. */
Status gpu_usual_tuning(GpuTuning *tuning);

/* Adds a tuning that is not the device's own to its `driver`, so that what is measured or computed
 * under one is never taken for another's. */
void gpu_note_tuning(const OpenclTarget *target, const GpuTuning *tuning, Device *device);

#endif
