#include "unit/chunked_copy.h"

#include <stdlib.h>

uint64_t chunked_copy_chunk_of(const ChunkedCopy *copy, const uint64_t *index)
{
    uint64_t number = 0;
    for (int axis = 0; axis < copy->chunk.rank; axis++)
        number = number * divide_up(copy->source.shape.dims[axis], copy->chunk.dims[axis]) +
                 index[axis] / copy->chunk.dims[axis];
    return number;
}

static void copy_box(const Tensor *to, const Tensor *from, const uint64_t *origin, int axis,
                     char *target, const char *source)
{
    const size_t size = dtype_size(to->dtype);
    const uint64_t length = min_u64(to->shape.dims[axis], from->shape.dims[axis] - origin[axis]);
    source += (int64_t)origin[axis] * from->strides[axis];
    if (axis + 1 == to->shape.rank && from->strides[axis] == (int64_t)size &&
        to->strides[axis] == (int64_t)size) {
        memcpy(target, source, length * size);
        return;
    }
    for (uint64_t i = 0; i < length;
         i++, target += to->strides[axis], source += from->strides[axis]) {
        if (axis + 1 < to->shape.rank)
            copy_box(to, from, origin, axis + 1, target, source);
        else
            memcpy(target, source, size);
    }
}

static Status read_chunk(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch)
{
    (void)scratch;
    ChunkedCopy *copy = context;
    const uint64_t number = chunked_copy_chunk_of(copy, origin);
    copy->reads[number]++;
    if (number + 1 == copy->broken)
        return FAIL(STATUS_INVALID, "a chunk is broken");
    Tensor chunk = tensor_in_memory(copy->source.dtype, &copy->chunk, to);
    tensor_set_dense(&chunk, copy->fortran_order);
    memset(to, 0x5a, tensor_bytes(&chunk));
    copy_box(&chunk, &copy->source, origin, 0, to, copy->source.data);
    return STATUS_OK;
}

static void close_copy(void *context)
{
    ChunkedCopy *copy = context;
    free(copy->reads);
    *copy = (ChunkedCopy){0};
}

Tensor chunked_copy_open(ChunkedCopy *copy, const Tensor *source, const Shape *chunk,
                         bool fortran_order)
{
    static const ChunkReader reader = {.read_chunk = read_chunk, .close = close_copy};
    *copy = (ChunkedCopy){*source, *chunk, .chunks = 1, .fortran_order = fortran_order};
    for (int axis = 0; axis < chunk->rank; axis++)
        copy->chunks *= divide_up(source->shape.dims[axis], chunk->dims[axis]);
    copy->reads = calloc(copy->chunks + 1, sizeof *copy->reads);
    Tensor array = {.dtype = source->dtype,
                    .shape = source->shape,
                    .swapped = source->swapped,
                    .path = "a test's chunks"};
    if (!copy->reads || chunked_open(&array, fortran_order, chunk, &reader, copy) != STATUS_OK)
        abort();
    return array;
}
