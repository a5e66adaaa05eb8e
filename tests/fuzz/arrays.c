/* What the targets for array files share. */
#include "fuzz.h"

#include "core/file.h"
#include "io/chunked.h"

#include <string.h>
#include <zlib.h>

void check_array(const Tensor *array)
{
    REQUIRE(array->dtype < DTYPE_COUNT && array->shape.rank >= 0 && array->shape.rank <= MAX_RANK);
    REQUIRE(shape_is_within_limit(&array->shape));
    if (!tensor_bytes(array))
        return;
    uint64_t end = dtype_size(array->dtype);
    for (int axis = 0; axis < array->shape.rank; axis++)
        end += (array->shape.dims[axis] - 1) * (uint64_t)array->strides[axis];
    /* Only a TIFF's pages have gaps between them. */
    REQUIRE(end == tensor_bytes(array) ||
            (end > tensor_bytes(array) && strstr(array->path, "/x.tif")));
    char last;
    if (array->kind == STORAGE_HOST)
        (void)((const volatile char *)array->data)[end - 1];
    else if (array->kind == STORAGE_FILE)
        REQUIRE(file_read_at(array->fd, "it", &last, 1, array->offset + end - 1) == STATUS_OK);
}

/* As stored blocks with a right checksum, so that the fuzzer's changes reach what is inside. */
static void append_gzipped(Text *file, Bytes content)
{
    text_append_bytes(file, "\x1f\x8b\x08\0\0\0\0\0\0\3", 10);
    size_t done = 0;
    do {
        const size_t size = min_u64(content.size - done, UINT16_MAX);
        append_little_endian(file, done + size == content.size, 1);
        append_little_endian(file, size | ~size << 16, 4);
        text_append_bytes(file, content.data + done, size);
        done += size;
    } while (done < content.size);
    append_little_endian(file, crc32_z(0, (const Bytef *)content.data, content.size), 4);
    append_little_endian(file, content.size, 4);
}

/* A job is checked on descriptions, and then run on what is opened. */
static void check_description(const ArrayFileSpec *spec, const Tensor *array)
{
    ArrayFileSpec describing = *spec;
    describing.only_describes = true;
    ArrayFile file;
    REQUIRE(array_file_open(&describing, (Poll){0}, &file) == STATUS_OK);
    const Tensor described = file.array;
    REQUIRE(described.dtype == array->dtype && shape_equal(&described.shape, &array->shape));
}

/* A run would refuse larger chunks than its budget holds. */
static Status read_ends(const Tensor *array)
{
    const size_t size = dtype_size(array->dtype);
    if (array->kind != STORAGE_CHUNKED || !tensor_bytes(array) ||
        (tensor_is_cached(array) && shape_size(&array->chunked->chunk) * size > MIB))
        return STATUS_OK;
    char element[2 * sizeof(double)];
    TRY(chunked_read(array, 0, element, size));
    return chunked_read(array, tensor_bytes(array) - size, element, size);
}

Status read_array(const ArrayFileSpec *spec)
{
    SCOPED(array_file_close) ArrayFile file;
    TRY(array_file_open(spec, (Poll){0}, &file));
    check_array(&file.array);
    if (!spec->table.read)
        check_description(spec, &file.array);
    return read_ends(&file.array);
}

Status read_array_file(const char *name, bool gzipped, Bytes content, ArrayFileSpec spec)
{
    Text packed = {0};
    if (gzipped)
        append_gzipped(&packed, content);
    spec.path = scratch_write(name, gzipped ? text_bytes(&packed) : content);
    text_free(&packed);
    return read_array(&spec);
}
