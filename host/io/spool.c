#include "io/formats.h"

#include "core/file.h"

#include <stdlib.h>
#include <unistd.h>

static Status write_buffer(Spool *spool)
{
    if (spool->flushed == 0)
        TRY(file_open_temporary(NULL, &spool->fd));
    const Status status = file_write_at(spool->fd, "a temporary file", spool->buffer,
                                        spool->buffered, spool->flushed);
    if (status != STATUS_OK && spool->flushed == 0)
        close(spool->fd);
    return status;
}

static Status flush(Spool *spool)
{
    if (!spool->counts_only && write_buffer(spool) != STATUS_OK)
        return FAIL(STATUS_FAILED, "%s; set TMPDIR to a folder with room for the unpacked input",
                    error_last()->message);
    spool->flushed += spool->buffered;
    spool->buffered = 0;
    return STATUS_OK;
}

Status spool_make_room(Spool *spool)
{
    if (!spool->buffer && !(spool->buffer = malloc(SPOOL_BUFFER)))
        return FAIL_NO_MEMORY();
    return spool->buffered == SPOOL_BUFFER ? flush(spool) : STATUS_OK;
}

Status spool_drain(Spool *spool, ByteStream *stream, uint64_t limit)
{
    size_t got;
    do {
        TRY(spool_make_room(spool));
        TRY(byte_stream_read(stream, spool->buffer + spool->buffered,
                             SPOOL_BUFFER - spool->buffered, &got));
        spool->buffered += got;
    } while (got > 0 && spool_size(spool) <= limit);
    return STATUS_OK;
}

Status spool_hand_over(Spool *spool, Tensor *array)
{
    if (spool->counts_only)
        return STATUS_OK;
    if (spool->flushed == 0) {
        char *fitted = realloc(spool->buffer, max_u64(spool->buffered, 1));
        if (!fitted)
            return FAIL_NO_MEMORY();
        array->kind = STORAGE_HOST;
        array->data = fitted;
    } else {
        TRY(flush(spool));
        free(spool->buffer);
        array->kind = STORAGE_FILE;
        array->fd = spool->fd;
    }
    array->offset = 0;
    *spool = (Spool){0};
    return STATUS_OK;
}

void spool_clear(Spool *spool)
{
    const bool counts_only = spool->counts_only;
    spool_free(spool);
    spool->counts_only = counts_only;
}

void spool_free(Spool *spool)
{
    if (spool->flushed > 0 && !spool->counts_only)
        close(spool->fd);
    free(spool->buffer);
    *spool = (Spool){0};
}
