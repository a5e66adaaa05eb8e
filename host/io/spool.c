#include "io/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static Status flush(Spool *spool)
{
    if (!spool->counts_only && !spool->has_file)
        spool->has_file = file_open_temporary(NULL, &spool->fd) == STATUS_OK;
    if (!spool->counts_only &&
        (!spool->has_file || file_write_at(spool->fd, "a temporary file", spool->buffer,
                                           spool->buffered, spool->flushed) != STATUS_OK))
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
    if (!spool->has_file) {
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

void spool_free(Spool *spool)
{
    if (spool->has_file)
        close(spool->fd);
    free(spool->buffer);
    *spool = (Spool){.counts_only = spool->counts_only};
}

Status read_elements(ByteStream *stream, uint64_t header_size, Spool *spool, Tensor *array)
{
    const ByteSource *source = &stream->source;
    const bool in_place = source->packing == PACKING_NONE;
    if (!in_place && spool->counts_only)
        return STATUS_OK;
    if (!in_place)
        TRY(spool_drain(spool, stream, tensor_bytes(array)));
    const uint64_t present = in_place ? source->size - header_size : spool_size(spool);
    if (present < tensor_bytes(array))
        return FAIL(STATUS_INVALID,
                    "%s is truncated: %s %s takes %" PRIu64 " bytes, and it holds %" PRIu64
                    "; copy or save it again",
                    source->name, dtype_name(array->dtype), shape_text(&array->shape).text,
                    tensor_bytes(array), present);
    if (present > tensor_bytes(array) && !in_place) /* and so its checksum was not reached */
        return FAIL(STATUS_INVALID,
                    "%s is damaged: it holds more than the %" PRIu64
                    " bytes that its header gives; copy or save it again",
                    source->name, tensor_bytes(array));
    array->offset = source->offset + header_size;
    return in_place ? STATUS_OK : spool_hand_over(spool, array);
}
