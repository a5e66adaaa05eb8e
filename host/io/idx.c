/* IDX, the format of MNIST: two zeros, a type, a rank, 32-bit sizes and the elements, big-endian.
 */
#include "io/formats.h"

enum { MAGIC_SIZE = 4, SIZE_SIZE = 4 };

static bool dtype_from_code(unsigned char code, DType *dtype)
{
    /* It has no bools, so they stand for no type. */
    static const DType dtypes[] = {
        [0x08] = DTYPE_UINT8, [0x09] = DTYPE_INT8,    [0x0B] = DTYPE_INT16,
        [0x0C] = DTYPE_INT32, [0x0D] = DTYPE_FLOAT32, [0x0E] = DTYPE_FLOAT64};
    *dtype = code < COUNT_OF(dtypes) ? dtypes[code] : DTYPE_BOOL;
    return *dtype != DTYPE_BOOL;
}

/* Beyond it, the file is more likely raw floats. */
enum { MOST_LIKELY_RANK = 32 };

bool idx_starts(const char *start, size_t length)
{
    DType dtype;
    return length >= MAGIC_SIZE && !start[0] && !start[1] &&
           dtype_from_code((unsigned char)start[2], &dtype) && start[3] > 0 &&
           start[3] <= MOST_LIKELY_RANK;
}

Status idx_read(const ByteSource *source, Spool *spool, Tensor *array)
{
    SCOPED_STREAM stream = {.source = *source};
    const char *name = source->name;
    unsigned char magic[MAGIC_SIZE], sizes[MAX_RANK][SIZE_SIZE];
    size_t got;
    TRY(byte_stream_read(&stream, magic, sizeof magic, &got));
    if (!idx_starts((const char *)magic, got) || !dtype_from_code(magic[2], &array->dtype))
        return FAIL(STATUS_FAILED, "%s changed while it was being read", name);
    if (magic[3] > MAX_RANK)
        return FAIL(STATUS_INVALID,
                    "%s starts like an IDX file of more than %d dimensions; reshape it to fewer, "
                    "or give its dtype if it is raw binary",
                    name, MAX_RANK);
    const size_t sizes_size = (size_t)magic[3] * SIZE_SIZE;
    TRY(byte_stream_read(&stream, sizes, sizes_size, &got));
    if (got < sizes_size)
        return FAIL(STATUS_INVALID, "%s is truncated in its header; copy or save it again", name);
    array->shape = (Shape){.rank = magic[3]};
    for (int axis = 0; axis < array->shape.rank; axis++) {
        for (int i = 0; i < SIZE_SIZE; i++)
            array->shape.dims[axis] = array->shape.dims[axis] << 8 | sizes[axis][i];
    }
    if (!shape_is_within_limit(&array->shape))
        return FAIL(STATUS_INVALID,
                    "%s has a damaged IDX header, with over 2^54 elements; copy or save it again",
                    name);
    array->swapped = dtype_size(array->dtype) > 1;
    tensor_set_dense(array, false);
    return read_elements(&stream, MAGIC_SIZE + sizes_size, spool, array);
}
