/* Copies a rectangle of a strided array to rows, or back. A work-group takes a tile, in which
 * neighbouring work-items have neighbouring elements of the rows. */
#include "copy.h"

#define INLINE static inline __attribute__((always_inline))

/* Also gives how many elements from this one on lie along the fastest axis. The loop is unrolled,
 * since a variable index would move the job to the stack. */
INLINE ulong find_offset(const CopySide *side, ulong index, ulong *run)
{
    ulong offset = 0;
    index += side->first;
#pragma unroll
    for (uint axis = 0; axis < COPY_MOST_AXES; axis++) {
        if (axis >= side->rank)
            continue;
        const ulong outer = axis + 1 < side->rank ? index / side->dims[axis] : 0;
        const ulong place = index - outer * side->dims[axis];
        if (axis == 0)
            *run = side->dims[0] - place;
        offset += place * side->strides[axis];
        index = outer;
    }
    return offset;
}

#define COPY_RUN(Word)                                                                             \
    case sizeof(Word):                                                                             \
        for (ulong i = 0; i < count; i += items)                                                   \
            *(global Word *)(memory + (to + i * to_step)) =                                        \
                *(global const Word *)(memory + (from + i * from_step));                           \
        break;

/* One word of every `items`-th element. */
INLINE void copy_run(global uchar *memory, const CopyJob *job, ulong in_rows, ulong in_array,
                     ulong count)
{
    const ulong items = job->across.items, stride = job->across.strides[0];
    const ulong size = job->element_size;
    const ulong to = job->scatters ? in_array : in_rows, to_step = job->scatters ? stride : size;
    const ulong from = job->scatters ? in_rows : in_array,
                from_step = job->scatters ? size : stride;
    switch (job->word_size) {
        COPY_RUN(uchar)
        COPY_RUN(ushort)
        COPY_RUN(uint)
        COPY_RUN(uint2)
        COPY_RUN(uint4)
    }
}

kernel void copy_strided(global uchar *memory, const CopyJob job)
{
    const ulong group = job.first_group + get_group_id(0), items = job.across.items;
    const ulong tiles_across = (job.across.count + job.across.tile - 1) / job.across.tile;
    const ulong top = group / tiles_across * job.down.tile;
    const ulong left = group % tiles_across * job.across.tile;
    const ulong bottom = min(top + job.down.tile, job.down.count);
    const ulong right = min(left + job.across.tile, job.across.count);
    const uint item = get_local_id(0);
    for (ulong row = top + item / (uint)items; row < bottom; row += job.down.items) {
        ulong run = 1;
        const ulong start = job.from + find_offset(&job.down, row, &run);
        for (ulong column = left + (item & (items - 1)); column < right;
             column += (run + items - 1) & -items) {
            const ulong from = start + find_offset(&job.across, column, &run);
            const ulong to = job.to + row * job.pitch + column * job.element_size;
            run = min(run, right - column);
            for (ulong word = 0; word < job.element_size; word += job.word_size)
                copy_run(memory, &job, to + word, from + word, run);
        }
    }
}
