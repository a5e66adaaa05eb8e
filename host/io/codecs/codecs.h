/* Unpacks one buffer into another, for the formats whose chunks are compressed. Any thread may call
 * any of this at any time, and no input makes it read or write outside the buffers. */
#ifndef OFFLOAD_IO_CODECS_CODECS_H
#define OFFLOAD_IO_CODECS_CODECS_H

#include "core/base.h"
#include "core/optional_library.h"

typedef enum { UNPACK_OK, UNPACK_CORRUPT, UNPACK_TOO_LONG, UNPACK_NO_MEMORY } UnpackResult;

typedef struct {
    const char *name;
    UnpackResult (*unpack)(const void *from, size_t size, void *to, size_t room, size_t *length);
    OptionalLibrary *library;   /* or NULL */
    const char *absent_package; /* in place of the last two, if the build did not find it */
} Codec;

extern const Codec codec_zlib; /* RFC 1950, which HDF5 calls gzip and TIFF deflate */
extern const Codec codec_gzip;
extern const Codec codec_zstd;
extern const Codec codec_blosc; /* version 1 of its format, with any compressor and shuffle */
extern const Codec codec_lz4;   /* a bare block: each format has a header of its own */

/* Call it on opening `path`, so that a missing library is reported before any work. */
Status codec_load(const Codec *codec, const char *path);

/* `length` gets the number of bytes, which is at most `room`. If it is NULL, they must fill `room`.
 * An error starts with `name`, which says whose bytes they are: "run.h5:/data, chunk (0, 64)". */
Status codec_unpack(const Codec *codec, const char *name, const void *from, size_t size, void *to,
                    size_t room, size_t *length);

/* Undoes the shuffle that stores every element's first byte, then every second byte, and so on.
 * Bytes after the last whole element are copied. The buffers do not overlap. */
void unshuffle_bytes(const void *from, void *to, size_t bytes, size_t element_size);

#endif
