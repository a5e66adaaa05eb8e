/* An array that is stored as a grid of chunks, each of which is read and unpacked whole: HDF5,
 * Zarr, TIFF, a stack of files, or the caller's own. A format only says how to read one chunk. */
#ifndef OFFLOAD_IO_CHUNKED_H
#define OFFLOAD_IO_CHUNKED_H

#include "io/chunk_grid.h"

/* Two buffers that a reader may grow to about a chunk's size each. They belong
 * to the calling thread, and keep their memory from one chunk to the next. */
typedef struct {
    LIST(char) buffers[2];
} ChunkScratch;

/* Makes one of them hold `bytes`, and keeps what it has. */
Status chunk_scratch_reserve(ChunkScratch *scratch, int index, size_t bytes, void **data);
void chunk_scratch_free(ChunkScratch *scratch);

typedef Status FileVisitor(void *context, const char *path);

/* Several threads may call the first two at once. Their errors name the file and the cause. */
typedef struct {
    /* `origin` is the index of the chunk's first element. `to` has the whole chunk's shape, and the
     * array's order and byte order. What lies beyond the array's edge need not be written. */
    Status (*read_chunk)(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch);
    /* In place of read_chunk, where any part can be read by itself: bytes of the whole array, as if
     * it were dense. Nothing is then cached. */
    Status (*read_bytes)(void *context, uint64_t offset, void *to, uint64_t bytes);
    /* Or NULL. Visits the files that hold its elements, other than the one that the user named, in
     * an order that only their names decide. */
    Status (*visit_files)(void *context, FileVisitor *visit, void *visit_context);
    void (*close)(void *context);
} ChunkReader;

typedef struct ChunkedArray {
    const ChunkReader *reader;
    void *context;
    Shape shape; /* as it was opened; a tensor may show the same bytes in another */
    Shape chunk; /* no larger than the array on any axis, unless it is stored so */
    bool fortran_order;
    ChunkGrid grid;           /* these two only with read_chunk */
    struct ChunkCache *cache; /* its own */
} ChunkedArray;

/* No budget is asked to hold more than this for one chunk. */
#define MAX_CHUNK_BYTES (16 * GIB)

/* What was never written takes no room, so a few bytes can claim years of work. An array this large
 * is believed only if its files hold a millionth of it. */
static inline bool size_is_believable(uint64_t bytes, uint64_t stored_bytes)
{
    return bytes <= 256 * GIB || bytes / 1000000 <= stored_bytes;
}

/* Makes `array`, which has its path, type, shape and byte order, STORAGE_CHUNKED and dense. `chunk`
 * is NULL with read_bytes. It refuses a shape or a chunk that is beyond the limits. The context is
 * closed if this fails, and otherwise by chunked_close. */
Status chunked_open(Tensor *array, bool fortran_order, const Shape *chunk,
                    const ChunkReader *reader, void *context);
/* Takes NULL. */
void chunked_close(ChunkedArray *chunked);

/* Whether it is read a chunk at a time. */
static inline bool tensor_is_cached(const Tensor *array)
{
    return array->kind == STORAGE_CHUNKED && array->cached;
}

/* Where the elements of its first chunk lie, in bytes, with the outermost axis first. Of rank 0
 * unless it is read a chunk at a time. */
IndexMap tensor_chunk(const Tensor *array);
/* On an axis of the array as it was opened. 1 unless it is read a chunk at a time. */
uint64_t tensor_chunk_size(const Tensor *array, int axis);

/* Bytes of the array as if it were dense. Several threads may call it at once. */
Status chunked_read(const Tensor *array, uint64_t offset, void *to, uint64_t bytes);

#endif
