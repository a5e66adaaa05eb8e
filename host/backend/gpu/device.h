/* What this back end's Device pointers point to, and the operations that use all of it. */
#ifndef OFFLOAD_BACKEND_GPU_DEVICE_H
#define OFFLOAD_BACKEND_GPU_DEVICE_H

#include "backend/gpu/product.h"

typedef struct {
    cl_kernel handle;
    uint32_t operand_count, parameter_count;
} GpuKernel;

/* What the Module pointer of programs points to. */
typedef struct {
    Module base;
    uint32_t group_size;
    size_t count;
    GpuKernel kernels[];
} GpuModule;

typedef struct {
    size_t first, count;
} TableEntry;

typedef struct {
    const Launch *launch;
    const GpuKernel *kernel; /* NULL for a product */
    size_t stage;            /* it needs only launches of earlier stages */
} StagedLaunch;

/* One queue's table, and memory that is used again by each list. Empty when zeroed. */
typedef struct {
    /* The words that tell kernels what to do. Recent ones stay on the device, so work that is
     * repeated uploads nothing. */
    Buffer *table;
    LIST(uint64_t) sent; /* that the table starts with */
    LIST(TableEntry) entries;

    LIST(StagedLaunch) order;
    LIST(uint64_t) words;
    /* NULL, or for the sums of a product with 16-bit output and too long a k for one NDRange. */
    Buffer *spare;
} Dispatcher;

/* So that an upload, a kernel and a download can run at once. */
enum { GPU_QUEUE_COUNT = 3 };

typedef struct {
    OpenclDevice opencl;
    KernelShape shape;
    ProductKernels products, float64_products;
    cl_kernel copier, merger, evaluator; /* each is NULL until it is needed */
    uint32_t merger_group_size;
    Dispatcher dispatchers[GPU_QUEUE_COUNT];
} GpuDevice;

/* For kernels that are queued before the next call, the words lie in the table from `*first` on. */
Status gpu_table_send(Device *device, int queue, const void *words, size_t count, uint64_t *first);

/* Queues products that may run in any order. */
Status gpu_run_products(Device *device, int queue, Buffer *buffer, const StagedLaunch *staged,
                        size_t count);

/* The rest are as in Backend. */
Status gpu_prepare(Device *device, const Program *programs, size_t count, Module **module);
Status gpu_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module);
void gpu_release(Device *device, Module *module);
Status gpu_launch(Device *device, int queue, Buffer *buffer, const Launch *launches, size_t count);
Status gpu_copy(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy);
Status gpu_prepare_merging(Device *device, bool with_scalars);
Status gpu_merge(Device *device, int queue, Buffer *buffer, TileOffset origin, MergeTask *tasks,
                 size_t count);
Status gpu_evaluate(Device *device, int queue, const Instruction *tasks, size_t length,
                    size_t count);

#endif
