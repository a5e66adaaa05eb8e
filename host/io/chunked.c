#include "io/chunked.h"

#include "core/lock.h"

#include <stdlib.h>

typedef struct ChunkCache {
    pthread_mutex_t mutex;
    ChunkScratch scratch;
    char *data;
    bool is_filled;
    uint64_t origin[MAX_RANK];
} ChunkCache;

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
    if (status == STATUS_OK)
        status = ALLOCATE(made->cache, 1);
    if (status != STATUS_OK) {
        free(made);
        reader->close(context);
        return status;
    }
    *made =
        (ChunkedArray){reader, context, chunk ? *chunk : array->shape, fortran_order, made->cache};
    pthread_mutex_init(&made->cache->mutex, NULL);
    array->kind = STORAGE_CHUNKED;
    array->chunked = made;
    array->offset = 0;
    tensor_set_dense(array, fortran_order);
    return STATUS_OK;
}

void chunked_close(ChunkedArray *chunked)
{
    if (!chunked)
        return;
    chunked->reader->close(chunked->context);
    chunk_scratch_free(&chunked->cache->scratch);
    free(chunked->cache->data);
    free(chunked->cache);
    free(chunked);
}

Status chunked_read(const Tensor *array, uint64_t offset, void *to, uint64_t bytes)
{
    const ChunkedArray *chunked = array->chunked;
    if (chunked->reader->read_bytes)
        return chunked->reader->read_bytes(chunked->context, offset, to, bytes);
    ChunkCache *cache = chunked->cache;
    LOCKED(&cache->mutex);
    Tensor chunk = {.dtype = array->dtype, .shape = chunked->chunk};
    tensor_set_dense(&chunk, chunked->fortran_order);
    if (!cache->data && !(cache->data = malloc(tensor_bytes(&chunk))))
        return FAIL_NO_MEMORY();
    const uint64_t size = dtype_size(array->dtype);
    const int last = chunked->fortran_order ? 0 : array->shape.rank - 1;
    while (bytes) {
        uint64_t origin[MAX_RANK] = {0}, inside = offset % size, run = size;
        for (int axis = 0; axis < array->shape.rank; axis++) {
            const uint64_t index =
                offset / (uint64_t)array->strides[axis] % array->shape.dims[axis];
            origin[axis] = index - index % chunk.shape.dims[axis];
            inside += (index - origin[axis]) * (uint64_t)chunk.strides[axis];
            if (axis == last)
                run *=
                    min_u64(origin[axis] + chunk.shape.dims[axis], array->shape.dims[axis]) - index;
        }
        if (!cache->is_filled || memcmp(origin, cache->origin, sizeof origin) != 0) {
            cache->is_filled = false;
            TRY(chunked->reader->read_chunk(chunked->context, origin, cache->data,
                                            &cache->scratch));
            memcpy(cache->origin, origin, sizeof origin);
            cache->is_filled = true;
        }
        run = min_u64(run - offset % size, bytes);
        memcpy(to, cache->data + inside, run);
        to = (char *)to + run;
        offset += run;
        bytes -= run;
    }
    return STATUS_OK;
}
