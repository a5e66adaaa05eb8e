/* Collects bytes of unknown length: in memory while they are few, then in a temporary file. */
#ifndef OFFLOAD_IO_SPOOL_H
#define OFFLOAD_IO_SPOOL_H

#include "io/byte_stream.h"
#include "io/tensor.h"

#define SPOOL_BUFFER (256 * KIB)

/* Empty when zeroed. */
typedef struct Spool {
    bool counts_only; /* set it to learn the size and keep nothing */
    char *buffer;
    size_t buffered;
    uint64_t flushed; /* fd is open unless this is 0, or the spool only counts */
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
/* Drops what it has collected. */
void spool_clear(Spool *spool);
void spool_free(Spool *spool);

#endif
