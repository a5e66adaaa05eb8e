#include "backend/gpu/device.h"

#include "backend/opencl/build.h"
#include "core/device_source.h"

enum {
    LARGEST_GROUP = 256,
    ITEMS_FOR_A_UNIT = 512, /* beyond which sharing a result among more of them gains nothing */
};

_Static_assert(sizeof(MergeTask) % sizeof(uint64_t) == 0, "a table holds words");
_Static_assert(sizeof(Instruction) % sizeof(uint64_t) == 0, "a table holds words");

/* The steps whose loads a work-item has under way at once. A processor gains nothing by more. */
static uint32_t own_steps(uint32_t group_size)
{
    return group_size > 1 ? 4 : 1;
}

bool gpu_can_merge(const OpenclTarget *target)
{
    return target->has_float64 && target->has_subnormals;
}

void gpu_merge_kernels_free(MergeKernels *kernels)
{
    if (kernels->merge)
        clReleaseKernel(kernels->merge);
    if (kernels->scalars)
        clReleaseKernel(kernels->scalars);
}

static Status build_kernel(const GpuDevice *gpu, const char *file, const char *name,
                           uint32_t group_size, cl_kernel *kernel)
{
    Text source = {0};
    text_printf(&source, "#define GROUP_SIZE %u\n#define OWN_STEPS %u\n", group_size,
                own_steps(group_size));
    device_source_append(&source, file);
    const Status status = opencl_build_kernel(&gpu->opencl, &source, "", name, kernel);
    text_free(&source);
    return status;
}

static Status build_merge_to_fit(GpuDevice *gpu)
{
    MergeKernels *kernels = &gpu->merging;
    for (uint32_t size = (uint32_t)min_u64(gpu->shape.group_size, LARGEST_GROUP);; size /= 2) {
        cl_kernel kernel;
        TRY(build_kernel(gpu, "opencl/merge.cl", "merge_partials", size, &kernel));
        if (size == 1 || opencl_kernel_needs(gpu->opencl.target, kernel).most_items >= size) {
            kernels->merge = kernel;
            kernels->group_size = size;
            return STATUS_OK;
        }
        clReleaseKernel(kernel);
    }
}

Status gpu_prepare_merging(Device *device, bool with_scalars)
{
    GpuDevice *gpu = (GpuDevice *)device;
    if (device->dry)
        return STATUS_OK;
    if (!gpu->merging.merge)
        TRY(build_merge_to_fit(gpu));
    if (with_scalars && !gpu->merging.scalars)
        TRY(build_kernel(gpu, "opencl/scalars.cl", "evaluate_scalars", 1, &gpu->merging.scalars));
    return STATUS_OK;
}

/* Both kernels' arguments end with the shared buffer, the table, a place in it, and a count. */
static Status set_table(Device *device, int queue, cl_kernel kernel, cl_uint index,
                        const void *words, size_t bytes, cl_uint count)
{
    GpuTable *table = &((GpuDevice *)device)->dispatchers[queue].table;
    uint64_t first;
    TRY(gpu_table_send(device, queue, table, words, bytes / sizeof(uint64_t), &first));
    TRY(opencl_set_buffer(kernel, index, device->shared));
    TRY(opencl_set_buffer(kernel, index + 1, table->buffer));
    TRY(opencl_set_argument(kernel, index + 2, sizeof first, &first));
    return opencl_set_argument(kernel, index + 3, sizeof count, &count);
}

/* The sharers of a result change the time, never the bits. */
Status gpu_merge(Device *device, int queue, Buffer *buffer, TileOffset origin, MergeTask *tasks,
                 size_t count)
{
    const GpuDevice *gpu = (GpuDevice *)device;
    const MergeKernels *kernels = &gpu->merging;
    const uint64_t enough = (uint64_t)gpu->opencl.target->compute_units * ITEMS_FOR_A_UNIT;
    uint64_t groups = 0;
    for (MergeTask *task = tasks; task < tasks + count; task++) {
        uint64_t sharers = 1;
        while (sharers < kernels->group_size &&
               sharers * own_steps(kernels->group_size) < task->steps &&
               sharers * task->results < enough)
            sharers *= 2;
        task->sharers = (uint32_t)sharers;
        task->first_group = (uint32_t)groups;
        groups += divide_up(task->results * sharers, kernels->group_size);
    }
    TRY(opencl_set_buffer(kernels->merge, 0, buffer));
    TRY(opencl_set_argument(kernels->merge, 1, sizeof origin.down, &origin.down));
    TRY(opencl_set_argument(kernels->merge, 2, sizeof origin.across, &origin.across));
    TRY(set_table(device, queue, kernels->merge, 3, tasks, count * sizeof *tasks, (cl_uint)count));
    return opencl_run(device, queue, kernels->merge, groups, kernels->group_size);
}

Status gpu_evaluate(Device *device, int queue, const Instruction *tasks, size_t length,
                    size_t count)
{
    cl_kernel kernel = ((GpuDevice *)device)->merging.scalars;
    TRY(set_table(device, queue, kernel, 0, tasks, count * length * sizeof *tasks,
                  (cl_uint)length));
    return opencl_run(device, queue, kernel, count, 1);
}
