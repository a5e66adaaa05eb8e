#include "io/npy.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

Status npy_begin(const PendingFile *file, DType dtype, const Shape *shape, Tensor *array)
{
    enum { PREAMBLE = 10, ALIGNMENT = 64 };
    char header[128 + sizeof(ShapeText) + ALIGNMENT] = "\x93NUMPY\1";
    const char order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
    const size_t used =
        PREAMBLE + (size_t)snprintf(header + PREAMBLE, sizeof header - PREAMBLE,
                                    "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': %s, }",
                                    dtype_size(dtype) == 1 ? '|' : order, dtype_kind(dtype),
                                    dtype_size(dtype), shape_text(shape).text);
    const size_t size = round_up(used + 1, ALIGNMENT);
    memset(header + used, ' ', size - used);
    header[size - 1] = '\n';
    header[PREAMBLE - 2] = (char)((size - PREAMBLE) & 0xFF);
    header[PREAMBLE - 1] = (char)((size - PREAMBLE) >> 8);

    *array = (Tensor){.kind = STORAGE_FILE,
                      .dtype = dtype,
                      .shape = *shape,
                      .fd = file->fd,
                      .offset = size,
                      .path = file->path};
    tensor_set_dense(array, false);
    TRY(file_write_at(file->fd, file->path, header, size, 0));
    if (ftruncate(file->fd, (off_t)(size + tensor_bytes(array))) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file->path);
    return STATUS_OK;
}
