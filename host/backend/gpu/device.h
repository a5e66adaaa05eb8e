/* What this back end's Device pointers point to. */
#ifndef OFFLOAD_BACKEND_GPU_DEVICE_H
#define OFFLOAD_BACKEND_GPU_DEVICE_H

#include "backend/gpu/dispatch.h"
#include "backend/gpu/merge.h"
#include "backend/gpu/product.h"

/* So that an upload, a kernel and a download can run at once. */
enum { GPU_QUEUE_COUNT = 3 };

typedef struct {
    OpenclDevice opencl;
    KernelShape shape;
    ProductKernels products, float64_products;
    cl_kernel copier; /* NULL until it is needed */
    MergeKernels merging;
    Dispatcher dispatchers[GPU_QUEUE_COUNT];
} GpuDevice;

/* Backend.copy. */
Status gpu_copy(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy);

#endif
