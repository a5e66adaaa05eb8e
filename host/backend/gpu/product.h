/* Matrix products: the kernels that all the forms of a device share, and their launches. */
#ifndef OFFLOAD_BACKEND_GPU_PRODUCT_H
#define OFFLOAD_BACKEND_GPU_PRODUCT_H

#include "backend/gpu/product_plan.h"
#include "backend/opencl/device.h"
#include "opencl/product.h"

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
void gpu_product_kernel_free(ProductKernel *kernel);
void gpu_product_kernels_free(ProductKernels *kernels);

/* A job's, which a specialised kernel has built in. */
static inline unsigned product_layout_flags(const GemmForm *form)
{
    return (form->transpose_a ? 0 : JOB_A_ALONG_K) | (form->transpose_b ? JOB_B_ALONG_K : 0);
}

/* What a product's Module pointer points to; free() releases it. */
typedef struct {
    bool is_product;                /* true; GpuModule starts with false */
    ProductTuning tuning;           /* with the shapes that its kernels were built in */
    cl_kernel kernels[SHAPE_COUNT]; /* those of its route, which the device owns */
    GemmForm form;
    Route route;
} ProductModule;

/* Products that may run in any order. Those of the sliced kernel wait here for one another, and go
 * out together. Set the first four members, and zero the rest. */
typedef struct {
    Device *device;
    int queue;
    Buffer *buffer;
    /* The queue's own buffer, which may be NULL. It is made to hold the sums of a product with
     * 16-bit output and too long a k for one NDRange. */
    Buffer **spare;

    cl_kernel kernel;
    uint32_t group_size, room, count;
    uint64_t groups, work;
    ProductJob jobs[MOST_PRODUCT_JOBS];
} ProductBatch;

Status gpu_product_add(ProductBatch *batch, const ProductModule *module, const Gemm *gemm);
/* Queues those that still wait. */
Status gpu_product_flush(ProductBatch *batch);

/* Builds and checks the tensor kernel that serves a form, unless it is there. If it is refused or
 * wrong, this turns the tuning's tensor cores off, adds a notice, and succeeds. It waits for the
 * device's last queue. */
Status gpu_product_require_tensor(OpenclDevice *device, ProductKernels *kernels, ShapeName name,
                                  const GemmForm *form);

/* If the tensor cores fail their probe, this adds a notice, and later forms do without them. */
Status gpu_product_prepare(OpenclDevice *device, ProductKernels *kernels, const GemmForm *form,
                           GemmPlan *plan, ProductModule **module);

#endif
