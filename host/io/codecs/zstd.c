#include "io/codecs/codecs.h"

#include <zstd.h>
#include <zstd_errors.h>

#define ZSTD_SYMBOLS(X) X(ZSTD_decompress) X(ZSTD_getErrorCode)
static struct {
    ZSTD_SYMBOLS(SYMBOL_POINTER)
} zstd;
static OptionalLibrary library =
    OPTIONAL_LIBRARY(OFFLOAD_ZSTD_LIBRARY, "libzstd-dev", zstd, ZSTD_SYMBOLS);

static UnpackResult unpack(const void *from, size_t size, void *to, size_t room, size_t *length)
{
    *length = zstd.ZSTD_decompress(to, room, from, size);
    switch (zstd.ZSTD_getErrorCode(*length)) {
    case ZSTD_error_no_error: return UNPACK_OK;
    case ZSTD_error_dstSize_tooSmall: return UNPACK_TOO_LONG;
    case ZSTD_error_memory_allocation: return UNPACK_NO_MEMORY;
    default: return UNPACK_CORRUPT;
    }
}

const Codec codec_zstd = {"zstd", unpack, .library = &library};
