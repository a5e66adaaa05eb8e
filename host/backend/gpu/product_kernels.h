/* The kernels of matrix products, which all the forms of a device share. */
#ifndef OFFLOAD_BACKEND_GPU_PRODUCT_KERNELS_H
#define OFFLOAD_BACKEND_GPU_PRODUCT_KERNELS_H

#include "backend/gpu/product_tuning.h"
#include "backend/opencl/device.h"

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
/* Builds the kernel that serves a form, unless it is there. Its shape shrinks until it fits. */
Status gpu_product_kernel_require(const OpenclDevice *device, ProductKernels *kernels,
                                  ShapeName name, const GemmForm *form);
void gpu_product_kernel_free(ProductKernel *kernel);
void gpu_product_kernels_free(ProductKernels *kernels);

#endif
