#include "io/chunked.h"

#include "io/chunk_cache.h"

#include <stdlib.h>

Status chunk_scratch_reserve(ChunkScratch *scratch, int index, size_t bytes, void **data)
{
    __auto_type buffer = &scratch->buffers[index];
    if (!list_reserve(&buffer->items, &buffer->capacity, bytes + 1, 1))
        return FAIL_NO_MEMORY();
    *data = buffer->items;
    return STATUS_OK;
}

void chunk_scratch_free(ChunkScratch *scratch)
{
    for (size_t i = 0; i < COUNT_OF(scratch->buffers); i++)
        free(scratch->buffers[i].items);
    *scratch = (ChunkScratch){0};
}

static Status check_sizes(const Tensor *array, const Shape *chunk)
{
    if (!shape_is_within_limit(&array->shape))
        return FAIL(STATUS_INVALID,
                    "%s claims the shape %s, which is beyond the limit of 2^54 elements",
                    array->path, shape_text(&array->shape).text);
    if (chunk &&
        (chunk->rank != array->shape.rank || !shape_is_within_limit(chunk) || !shape_size(chunk) ||
         shape_size(chunk) * dtype_size(array->dtype) > MAX_CHUNK_BYTES))
        return FAIL(
            STATUS_INVALID,
            "%s claims chunks of shape %s for an array of shape %s; a chunk has the array's "
            "axes, and from one element to 16 GiB",
            array->path, shape_text(chunk).text, shape_text(&array->shape).text);
    return STATUS_OK;
}

Status chunked_open(Tensor *array, bool fortran_order, const Shape *chunk,
                    const ChunkReader *reader, void *context)
{
    ChunkedArray *made = NULL;
    Status status = check_sizes(array, chunk);
    if (status == STATUS_OK)
        status = ALLOCATE(made, 1);
    if (status != STATUS_OK) {
        reader->close(context);
        return status;
    }
    *made = (ChunkedArray){reader, context, array->shape, chunk ? *chunk : array->shape,
                           .fortran_order = fortran_order};
    Tensor opened = *array;
    opened.kind = STORAGE_CHUNKED;
    opened.chunked = made;
    opened.cached = NULL;
    opened.offset = 0;
    tensor_set_dense(&opened, fortran_order);
    if (!reader->read_bytes) {
        made->grid = chunk_grid_make(&opened, &made->chunk, fortran_order);
        status = chunk_cache_create_own(&opened, &made->cache);
    }
    if (status == STATUS_OK)
        *array = opened;
    else
        chunked_close(made);
    return status;
}

void chunked_close(ChunkedArray *chunked)
{
    if (!chunked)
        return;
    chunk_cache_destroy(chunked->cache);
    chunked->reader->close(chunked->context);
    free(chunked);
}

Status chunked_read(const Tensor *array, uint64_t offset, void *to, uint64_t bytes)
{
    const ChunkedArray *chunked = array->chunked;
    if (chunked->reader->read_bytes)
        return chunked->reader->read_bytes(chunked->context, offset, to, bytes);
    Tensor stored = *array;
    stored.swapped = false;
    stored.offset = 0;
    Piece run = {&stored, 1, (int64_t)offset, .rows = to};
    piece_add_axis(&run, (Axis){bytes, 1, 1});
    _Alignas(max_align_t) char bounce[COPY_PIECE_BYTES];
    return bytes ? chunk_cache_read(&run, bounce) : STATUS_OK;
}

static Tensor as_stored(const Tensor *array)
{
    Tensor stored = {.dtype = array->dtype, .shape = array->chunked->shape};
    tensor_set_dense(&stored, array->chunked->fortran_order);
    return stored;
}

uint64_t tensor_chunk_size(const Tensor *array, int axis)
{
    if (!tensor_is_cached(array))
        return 1;
    /* A stack of members in Fortran order stores its axes in another order than it shows them. */
    const Tensor stored = as_stored(array);
    for (int i = 0; i < stored.shape.rank; i++) {
        const int own = (axis + i) % stored.shape.rank;
        if (stored.strides[own] == array->strides[axis] &&
            stored.shape.dims[own] == array->shape.dims[axis])
            return array->chunked->chunk.dims[own];
    }
    return 1;
}

IndexMap tensor_chunk(const Tensor *array)
{
    if (!tensor_is_cached(array))
        return (IndexMap){0};
    Tensor stored = as_stored(array);
    stored.shape = array->chunked->chunk;
    const IndexMap chunk = tensor_memory(&stored);
    return array->chunked->fortran_order ? index_map_reverse_axes(&chunk) : chunk;
}
