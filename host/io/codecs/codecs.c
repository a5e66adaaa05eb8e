#include "io/codecs/codecs.h"

Status codec_load(const Codec *codec, const char *path)
{
    if (codec->absent_package)
        return optional_library_absent(codec->absent_package, path);
    return codec->library ? optional_library_load(codec->library, path) : STATUS_OK;
}

Status codec_unpack(const Codec *codec, const char *name, const void *from, size_t size, void *to,
                    size_t room, size_t *length)
{
    TRY(codec_load(codec, name));
    size_t got = 0;
    switch (size ? codec->unpack(from, size, to, room, &got) : UNPACK_CORRUPT) {
    case UNPACK_OK: break;
    case UNPACK_NO_MEMORY: return FAIL_NO_MEMORY();
    case UNPACK_TOO_LONG:
        return FAIL(STATUS_INVALID,
                    "%s is corrupt: its %s data unpacks to more than %zu bytes; copy or save it "
                    "again",
                    name, codec->name, room);
    case UNPACK_CORRUPT:
        return FAIL(STATUS_INVALID,
                    "%s is truncated or corrupt: its %s data cannot be unpacked; copy or save it "
                    "again",
                    name, codec->name);
    }
    if (length)
        *length = got;
    else if (got != room)
        return FAIL(STATUS_INVALID,
                    "%s is truncated or corrupt: its %s data unpacks to %zu bytes, not %zu; copy "
                    "or save it again",
                    name, codec->name, got, room);
    return STATUS_OK;
}
