/* The readers behind array_file.h, one for each format.
 *
 * `array` comes in as the STORAGE_FILE of the source's fd, and a reader gives it a type and a
 * layout. Elements that cannot be read in place go through the empty `spool`, which the caller
 * frees. */
#ifndef OFFLOAD_IO_FORMATS_H
#define OFFLOAD_IO_FORMATS_H

#include "io/array_file.h"

#define SPOOL_BUFFER (256 * KIB)

/* Collects bytes of unknown length: in memory while they are few, then in a temporary file. Empty
 * when zeroed. */
typedef struct Spool {
    bool counts_only; /* set it to learn the size and keep nothing */
    char *buffer;
    size_t buffered;
    uint64_t flushed;
    bool has_file;
    int fd;
} Spool;

static inline uint64_t spool_size(const Spool *spool)
{
    return spool->flushed + spool->buffered;
}

/* Makes the buffer exist and, if it is full, empties it. */
Status spool_make_room(Spool *spool);

/* Gives the place for one more element. All have one `size`, a power of two. */
static inline Status spool_append(Spool *spool, size_t size, void **element)
{
    if (!spool->buffer || spool->buffered == SPOOL_BUFFER)
        TRY(spool_make_room(spool));
    *element = spool->buffer + spool->buffered;
    spool->buffered += size;
    return STATUS_OK;
}

/* Appends the rest of the stream, but stops soon after it has more than `limit` bytes. */
Status spool_drain(Spool *spool, ByteStream *stream, uint64_t limit);

/* Makes the bytes the array's elements. Its `data` or `fd` then belongs to the caller. A spool that
 * only counts leaves the array alone. */
Status spool_hand_over(Spool *spool, Tensor *array);
/* Drops what it has collected. It may be used again. */
void spool_free(Spool *spool);

/* Like array_file_open, but it leaves the zeroed file open, whatever the spec and the outcome. */
Status array_file_read(const ArrayFileSpec *spec, Poll poll, ArrayFile *file);

/* A .npy file, which may be compressed or lie inside another file. */
Status npy_read(const ByteSource *source, Spool *spool, Tensor *array);
Status npz_read(const ByteSource *source, const char *key, Spool *spool, Tensor *array);
bool idx_starts(const char *start, size_t length);
Status idx_read(const ByteSource *source, Spool *spool, Tensor *array);
Status raw_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array);
Status csv_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array);

/* These may make the array STORAGE_CHUNKED, whose reader may borrow the source's fd and name. That
 * of a Zarr store is a folder's. */
Status hdf5_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array);
Status matlab_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool,
                   Tensor *array);
Status tiff_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array);
Status zarr_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array);

/* If a path that does not exist leads into a Zarr group, makes the error list that one's arrays. */
void zarr_explain_missing(const char *path);

/* Finds or unpacks the elements, which follow a header that has been read from the stream. */
Status read_elements(ByteStream *stream, uint64_t header_size, Spool *spool, Tensor *array);

/* Sets the array's dtype and byte order from a NumPy name or code. */
Status parse_file_dtype(const char *text, Tensor *array);

#endif
