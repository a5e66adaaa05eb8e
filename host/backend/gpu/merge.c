/* The kernels that merge partial results, and work on single numbers. */
#include "backend/gpu/device.h"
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

static Status build_kernel(const GpuDevice *gpu, const char *file, const char *name,
                           uint32_t group_size, cl_kernel *kernel)
{
    SCOPED_TEXT source = {0};
    text_printf(&source, "#define GROUP_SIZE %u\n#define OWN_STEPS %u\n", group_size,
                own_steps(group_size));
    device_source_append(&source, file);
    return opencl_build_kernel(&gpu->opencl, &source, "", name, kernel);
}

Status gpu_prepare_merging(Device *device, bool with_scalars)
{
    GpuDevice *gpu = (GpuDevice *)device;
    if (device->dry)
        return STATUS_OK;
    for (uint32_t size = (uint32_t)min_u64(gpu->shape.group_size, LARGEST_GROUP); !gpu->merger;
         size /= 2) {
        TRY(build_kernel(gpu, "opencl/merge.cl", "merge_partials", size, &gpu->merger));
        gpu->merger_group_size = size;
        if (size > 1 && opencl_kernel_needs(gpu->opencl.target, gpu->merger).most_items < size)
            opencl_release_kernel(&gpu->merger);
    }
    if (with_scalars && !gpu->evaluator)
        TRY(build_kernel(gpu, "opencl/scalars.cl", "evaluate_scalars", 1, &gpu->evaluator));
    return STATUS_OK;
}

/* Both kernels' arguments end with the shared buffer, the table, a place in it, and a count. */
static Status set_table(Device *device, int queue, cl_kernel kernel, cl_uint index,
                        const void *words, size_t bytes, cl_uint count)
{
    uint64_t first;
    TRY(gpu_table_send(device, queue, words, bytes / sizeof(uint64_t), &first));
    TRY(opencl_set_buffer(kernel, index, device->shared));
    TRY(opencl_set_buffer(kernel, index + 1, ((GpuDevice *)device)->dispatchers[queue].table));
    TRY(opencl_set_argument(kernel, index + 2, sizeof first, &first));
    return opencl_set_argument(kernel, index + 3, sizeof count, &count);
}

/* The sharers of a result change the time, never the bits. */
Status gpu_merge(Device *device, int queue, Buffer *buffer, TileOffset origin, MergeTask *tasks,
                 size_t count)
{
    const GpuDevice *gpu = (GpuDevice *)device;
    const uint32_t group_size = gpu->merger_group_size;
    const uint64_t enough = (uint64_t)gpu->opencl.target->compute_units * ITEMS_FOR_A_UNIT;
    uint64_t groups = 0;
    for (MergeTask *task = tasks; task < tasks + count; task++) {
        uint64_t sharers = 1;
        while (sharers < group_size && sharers * own_steps(group_size) < task->steps &&
               sharers * task->results < enough)
            sharers *= 2;
        task->sharers = (uint32_t)sharers;
        task->first_group = (uint32_t)groups;
        groups += divide_up(task->results * sharers, group_size);
    }
    TRY(opencl_set_buffer(gpu->merger, 0, buffer));
    TRY(opencl_set_argument(gpu->merger, 1, sizeof origin.down, &origin.down));
    TRY(opencl_set_argument(gpu->merger, 2, sizeof origin.across, &origin.across));
    TRY(set_table(device, queue, gpu->merger, 3, tasks, count * sizeof *tasks, (cl_uint)count));
    return opencl_run(device, queue, gpu->merger, groups, group_size);
}

Status gpu_evaluate(Device *device, int queue, const Instruction *tasks, size_t length,
                    size_t count)
{
    cl_kernel kernel = ((GpuDevice *)device)->evaluator;
    TRY(set_table(device, queue, kernel, 0, tasks, count * length * sizeof *tasks,
                  (cl_uint)length));
    return opencl_run(device, queue, kernel, count, 1);
}
