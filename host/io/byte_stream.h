/* Reads a stretch of a file from start to end, inflating it on the way if it is compressed. */
#ifndef OFFLOAD_IO_BYTE_STREAM_H
#define OFFLOAD_IO_BYTE_STREAM_H

#include "core/text.h"

typedef enum { PACKING_NONE, PACKING_DEFLATE, PACKING_GZIP, PACKING_ZLIB } Packing;

typedef struct {
    int fd;
    const char *name; /* for errors */
    uint64_t offset, size;
    Packing packing;
    uint32_t crc; /* of a ZIP member, once it is inflated. The others have their own. */
    Poll poll;
    Text *notice; /* as in ArrayFileSpec */
} ByteSource;

/* Set `source`, and zero the rest. */
typedef struct {
    ByteSource source;
    uint64_t consumed;
    struct Inflater *inflater;
} ByteStream;

/* Gives fewer than `wanted` bytes only at the end, which is also where checksums are checked. */
Status byte_stream_read(ByteStream *stream, void *data, size_t wanted, size_t *got);
void byte_stream_close(ByteStream *stream);
#define SCOPED_STREAM SCOPED(byte_stream_close) ByteStream

#endif
