#include "io/codecs/codecs.h"

#include <limits.h>
#include <lz4.h>

#define LZ4_SYMBOLS(X) X(LZ4_decompress_safe)
static struct {
    LZ4_SYMBOLS(SYMBOL_POINTER)
} lz4;
static OptionalLibrary library =
    OPTIONAL_LIBRARY(OFFLOAD_LZ4_LIBRARY, "liblz4-dev", lz4, LZ4_SYMBOLS);

static UnpackResult unpack(const void *from, size_t size, void *to, size_t room, size_t *length)
{
    if (size > INT_MAX)
        return UNPACK_CORRUPT;
    const int made = lz4.LZ4_decompress_safe(from, to, (int)size, (int)min_u64(room, INT_MAX));
    if (made < 0)
        return UNPACK_CORRUPT;
    *length = (size_t)made;
    return UNPACK_OK;
}

const Codec codec_lz4 = {"lz4", unpack, .library = &library};
