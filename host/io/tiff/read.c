#include "io/formats.h"

Status tiff_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    (void)spec, (void)spool, (void)array;
    return FAIL(STATUS_INVALID, "%s is in a format that is not read; save it with numpy.save",
                source->name);
}
