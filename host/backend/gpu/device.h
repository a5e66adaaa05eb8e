/* What this back end's Device pointers point to, and the operations that use all of it. */
#ifndef OFFLOAD_BACKEND_GPU_DEVICE_H
#define OFFLOAD_BACKEND_GPU_DEVICE_H

#include "backend/gpu/dispatch.h"
#include "backend/gpu/product.h"
#include "backend/opencl/discover.h"

/* The kernels that merge partial results and work on single numbers. Empty when zeroed. */
typedef struct {
    cl_kernel merge, scalars;
    uint32_t group_size;
} MergeKernels;

/* Whether the device's arithmetic gives the host's bits. */
bool gpu_can_merge(const OpenclTarget *target);
void gpu_merge_kernels_free(MergeKernels *kernels);

/* As in Backend. */
Status gpu_prepare_merging(Device *device, bool with_scalars);
Status gpu_merge(Device *device, int queue, Buffer *buffer, TileOffset origin, MergeTask *tasks,
                 size_t count);
Status gpu_evaluate(Device *device, int queue, const Instruction *tasks, size_t length,
                    size_t count);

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
