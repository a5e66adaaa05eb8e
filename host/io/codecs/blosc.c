#include "io/codecs/codecs.h"

#include <blosc.h>

#define BLOSC_SYMBOLS(X) X(blosc_cbuffer_validate) X(blosc_decompress_ctx)
static struct {
    BLOSC_SYMBOLS(SYMBOL_POINTER)
} blosc;
static OptionalLibrary library =
    OPTIONAL_LIBRARY(OFFLOAD_BLOSC_LIBRARY, "libblosc-dev", blosc, BLOSC_SYMBOLS);

/* The library believes the header's sizes unless they are validated first. */
static UnpackResult unpack(const void *from, size_t size, void *to, size_t room, size_t *length)
{
    if (blosc.blosc_cbuffer_validate(from, size, length) != 0)
        return UNPACK_CORRUPT;
    if (*length > room)
        return UNPACK_TOO_LONG;
    const int made = blosc.blosc_decompress_ctx(from, to, *length, 1);
    return made >= 0 && (size_t)made == *length ? UNPACK_OK : UNPACK_CORRUPT;
}

const Codec codec_blosc = {"blosc", unpack, .library = &library};
