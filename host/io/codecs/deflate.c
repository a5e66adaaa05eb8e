#include "io/codecs/codecs.h"

#include <libdeflate.h>

static UnpackResult result_of(enum libdeflate_result result)
{
    return result == LIBDEFLATE_SUCCESS              ? UNPACK_OK
           : result == LIBDEFLATE_INSUFFICIENT_SPACE ? UNPACK_TOO_LONG
                                                     : UNPACK_CORRUPT;
}

static UnpackResult unpack_zlib(const void *from, size_t size, void *to, size_t room,
                                size_t *length)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return UNPACK_NO_MEMORY;
    const enum libdeflate_result result =
        libdeflate_zlib_decompress(inflater, from, size, to, room, length);
    libdeflate_free_decompressor(inflater);
    return result_of(result);
}

/* Several members may follow each other. */
static UnpackResult unpack_gzip(const void *from, size_t size, void *to, size_t room,
                                size_t *length)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return UNPACK_NO_MEMORY;
    enum libdeflate_result result = LIBDEFLATE_SUCCESS;
    *length = 0;
    for (size_t done = 0; done < size && result == LIBDEFLATE_SUCCESS;) {
        size_t taken = 0, made = 0;
        result = libdeflate_gzip_decompress_ex(inflater, (const char *)from + done, size - done,
                                               (char *)to + *length, room - *length, &taken, &made);
        done += taken;
        *length += made;
    }
    libdeflate_free_decompressor(inflater);
    return result_of(result);
}

const Codec codec_zlib = {"zlib", .unpack = unpack_zlib};
const Codec codec_gzip = {"gzip", .unpack = unpack_gzip};
