/* Strided copies within a buffer, by the kernel of device/opencl/copy.cl. */
#include "backend/gpu/device.h"
#include "core/device_source.h"

#include <stdlib.h>

#include "opencl/copy.h"

_Static_assert(COPY_MOST_AXES == MAX_RANK, "a job holds any extent");

enum {
    LARGEST_GROUP = 256,
    ELEMENTS_OF_AN_ITEM = 8,
    SMALLEST_TILE = 2048, /* elements; a processor's groups have one work-item */
    /* Of a tile that turns the array, so that it reads and writes whole cache lines. */
    TURNED_ROWS = 32,
    TURNED_ITEMS_ACROSS = 16,
    MOST_GROUPS_AT_ONCE = 1 << 16,
};

static CopySide side_of(const Extent *extent, uint64_t first, uint64_t count)
{
    CopySide side = {.rank = (uint64_t)extent->rank, .first = first, .count = count};
    for (int i = 0; i < extent->rank; i++) {
        side.dims[i] = extent->dims[extent->rank - 1 - i];
        side.strides[i] = (uint64_t)extent->strides[extent->rank - 1 - i];
    }
    return side;
}

/* The power of two that covers `count`, or else `most`. */
static uint64_t cover(uint64_t count, uint64_t most)
{
    uint64_t size = 1;
    while (size < count && 2 * size <= most)
        size *= 2;
    return size;
}

static CopyJob describe(const DeviceCopy *copy, uint64_t group_size)
{
    CopyJob job = {.down = side_of(&copy->down, copy->row, copy->rows),
                   .across = side_of(&copy->across, copy->column, copy->columns),
                   .from = copy->from,
                   .to = copy->to,
                   .pitch = copy->pitch,
                   .element_size = copy->element_size,
                   .scatters = copy->scatters};
    uint64_t bits = copy->element_size | copy->from;
    for (int i = 0; i < MAX_RANK; i++)
        bits |= job.down.strides[i] | job.across.strides[i];
    job.word_size = bits & -bits;
    const bool turns = llabs((int64_t)job.down.strides[0]) < llabs((int64_t)job.across.strides[0]);
    const uint64_t area = max_u64(group_size * ELEMENTS_OF_AN_ITEM, SMALLEST_TILE);
    const uint64_t least_rows = turns ? cover(copy->rows, TURNED_ROWS) : 1;
    job.across.tile = cover(copy->columns, area / least_rows);
    job.down.tile = area / job.across.tile;
    job.across.items = min_u64(min_u64(job.across.tile, group_size),
                               max_u64(group_size / least_rows, TURNED_ITEMS_ACROSS));
    job.down.items = group_size / job.across.items;
    return job;
}

Status gpu_copy(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy)
{
    GpuDevice *gpu = (GpuDevice *)device;
    if (!gpu->copier) {
        SCOPED_TEXT source = {0};
        device_source_append(&source, "opencl/copy.cl");
        TRY(opencl_build_kernel(&gpu->opencl, &source, "", "copy_strided", &gpu->copier));
    }
    const uint64_t group_size =
        cover(min_u64(gpu->shape.group_size, LARGEST_GROUP),
              opencl_kernel_needs(gpu->opencl.target, gpu->copier).most_items);
    CopyJob job = describe(copy, group_size);
    const uint64_t groups =
        divide_up(copy->rows, job.down.tile) * divide_up(copy->columns, job.across.tile);
    TRY(opencl_set_buffer(gpu->copier, 0, buffer));
    for (; job.first_group < groups; job.first_group += MOST_GROUPS_AT_ONCE) {
        TRY(opencl_set_argument(gpu->copier, 1, sizeof job, &job));
        TRY(opencl_run(device, queue, gpu->copier,
                       min_u64(groups - job.first_group, MOST_GROUPS_AT_ONCE), group_size));
    }
    return STATUS_OK;
}
