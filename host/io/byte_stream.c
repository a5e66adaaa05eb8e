#include "io/byte_stream.h"

#include "core/file.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zlib.h>

typedef struct Inflater {
    z_stream zlib;
    uint32_t crc;
    bool ended;
    unsigned char input[64 * KIB];
} Inflater;

static Status read_stored(ByteStream *stream, void *data, size_t wanted, size_t *got)
{
    const ByteSource *source = &stream->source;
    TRY(poll_caller(source->poll));
    *got = min_u64(wanted, source->size - stream->consumed);
    TRY(file_read_at(source->fd, source->name, data, *got, source->offset + stream->consumed));
    stream->consumed += *got;
    return STATUS_OK;
}

static Status start_inflating(ByteStream *stream)
{
    enum { GZIP_WRAPPER = 16 };
    const Packing packing = stream->source.packing;
    const int window = packing == PACKING_GZIP   ? MAX_WBITS + GZIP_WRAPPER
                       : packing == PACKING_ZLIB ? MAX_WBITS
                                                 : -MAX_WBITS;
    Inflater *inflater = calloc(1, sizeof *inflater);
    if (!inflater || inflateInit2(&inflater->zlib, window) != Z_OK) {
        free(inflater);
        return FAIL_NO_MEMORY();
    }
    stream->inflater = inflater;
    return STATUS_OK;
}

static Status refill(ByteStream *stream)
{
    Inflater *inflater = stream->inflater;
    if (inflater->zlib.avail_in > 0)
        return STATUS_OK;
    size_t got;
    TRY(read_stored(stream, inflater->input, sizeof inflater->input, &got));
    inflater->zlib.next_in = inflater->input;
    inflater->zlib.avail_in = (uInt)got;
    return STATUS_OK;
}

static Status damaged(const ByteStream *stream, const char *how)
{
    return FAIL(STATUS_INVALID, "%s is damaged (%s); copy or save it again", stream->source.name,
                how);
}

/* A gzip file may be several joined together, and may be padded with zeros. */
static Status end_gzip_member(ByteStream *stream)
{
    z_stream *zlib = &stream->inflater->zlib;
    for (;; zlib->next_in++, zlib->avail_in--) {
        TRY(refill(stream));
        if (zlib->avail_in == 0 || *zlib->next_in != 0)
            break;
    }
    stream->inflater->ended = zlib->avail_in == 0;
    inflateReset(zlib);
    return STATUS_OK;
}

static Status inflate_some(ByteStream *stream, unsigned char *data, size_t wanted, size_t *got)
{
    Inflater *inflater = stream->inflater;
    z_stream *zlib = &inflater->zlib;
    TRY(refill(stream));
    zlib->next_out = data;
    zlib->avail_out = (uInt)min_u64(wanted, GIB);
    const int outcome = inflate(zlib, Z_NO_FLUSH);
    *got = (size_t)(zlib->next_out - data);
    if (outcome == Z_MEM_ERROR)
        return FAIL_NO_MEMORY();
    if (outcome == Z_BUF_ERROR)
        return damaged(stream, "it is truncated");
    if (outcome != Z_OK && outcome != Z_STREAM_END)
        return damaged(stream, zlib->msg ? zlib->msg : "it does not inflate");
    if (stream->source.packing == PACKING_GZIP)
        return outcome == Z_STREAM_END ? end_gzip_member(stream) : STATUS_OK;
    inflater->ended = outcome == Z_STREAM_END;
    if (stream->source.packing == PACKING_ZLIB)
        return STATUS_OK;
    inflater->crc = libdeflate_crc32(inflater->crc, data, *got);
    if (inflater->ended && inflater->crc != stream->source.crc)
        return damaged(stream, "its CRC does not match");
    return STATUS_OK;
}

Status byte_stream_read(ByteStream *stream, void *data, size_t wanted, size_t *got)
{
    if (stream->source.packing == PACKING_NONE)
        return read_stored(stream, data, wanted, got);
    if (!stream->inflater)
        TRY(start_inflating(stream));
    for (*got = 0; *got < wanted && !stream->inflater->ended;) {
        size_t more;
        TRY(inflate_some(stream, (unsigned char *)data + *got, wanted - *got, &more));
        *got += more;
    }
    return STATUS_OK;
}

void byte_stream_close(ByteStream *stream)
{
    if (stream->inflater)
        inflateEnd(&stream->inflater->zlib);
    free(stream->inflater);
    stream->inflater = NULL;
}
