/* Presents an array's stored parts as elements of its class: as they lie where that is the same,
 * and otherwise widened and interleaved as they are read. */
#include "io/chunked.h"
#include "io/matlab/matlab.h"

#include <stdlib.h>
#include <unistd.h>

enum { BLOCK = 2048, LARGEST_PART = 8, LARGEST_ELEMENT = 16 };

typedef struct {
    Tensor bytes; /* STORAGE_FILE or STORAGE_HOST */
    bool owns_bytes;
    StoredParts stored;
    DType dtype;
} Converter;

typedef union {
    int64_t integers[BLOCK];
    double reals[BLOCK];
} Numbers;

/* A case that takes each number into the member of `numbers` that suits the array's class. */
#define LOAD(Type)                                                                                 \
    for (size_t i = 0; i < count; i++) {                                                           \
        Type value;                                                                                \
        memcpy(&value, from + i * sizeof value, sizeof value);                                     \
        if (as_integers)                                                                           \
            numbers->integers[i] = (int64_t)value;                                                 \
        else                                                                                       \
            numbers->reals[i] = (double)value;                                                     \
    }                                                                                              \
    break

/* Floats are not asked for as integers. */
static void load(DType dtype, const char *from, size_t count, bool as_integers, Numbers *numbers)
{
    switch (dtype) {
    case DTYPE_INT8: LOAD(int8_t); /* NOLINT(bugprone-signed-char-misuse,cert-str34-c) */
    case DTYPE_INT16: LOAD(int16_t);
    case DTYPE_INT32: LOAD(int32_t);
    case DTYPE_INT64: LOAD(int64_t);
    case DTYPE_UINT8: LOAD(uint8_t);
    case DTYPE_UINT16: LOAD(uint16_t);
    case DTYPE_UINT32: LOAD(uint32_t);
    case DTYPE_UINT64: LOAD(uint64_t);
    case DTYPE_FLOAT32: LOAD(float);
    default: LOAD(double);
    }
}

#define STORE(Type, expression)                                                                    \
    for (size_t i = 0; i < count; i++) {                                                           \
        const Type value = (Type)(expression);                                                     \
        memcpy(to + i * step, &value, sizeof value);                                               \
    }                                                                                              \
    break

static void store(DType dtype, const Numbers *numbers, size_t count, char *to, size_t step)
{
    switch (dtype) {
    case DTYPE_BOOL: STORE(uint8_t, numbers->reals[i] != 0);
    case DTYPE_FLOAT32: STORE(float, numbers->reals[i]);
    case DTYPE_FLOAT64: STORE(double, numbers->reals[i]);
    case DTYPE_INT8:
    case DTYPE_UINT8: STORE(uint8_t, numbers->integers[i]);
    case DTYPE_INT16:
    case DTYPE_UINT16: STORE(uint16_t, numbers->integers[i]);
    case DTYPE_INT32:
    case DTYPE_UINT32: STORE(uint32_t, numbers->integers[i]);
    default: STORE(int64_t, numbers->integers[i]);
    }
}

/* Some programs other than MATLAB store every class as doubles. */
static Status make_integers(const Converter *converter, size_t count, Numbers *numbers)
{
    const bool is_signed = dtype_kind(converter->dtype) == 'i';
    const double half = (double)((uint64_t)1 << (8 * dtype_size(converter->dtype) - 1));
    const double least = is_signed ? -half : 0;
    for (size_t i = 0; i < count; i++) {
        const double value = numbers->reals[i];
        if (!(value >= least && value < least + 2 * half) || (double)(Int128)value != value)
            return matlab_damaged(&(ByteSource){.name = converter->bytes.path},
                                  "an array of integers holds another number");
        numbers->integers[i] = (int64_t)(Int128)value;
    }
    return STATUS_OK;
}

static Status convert_block(const Converter *converter, uint64_t first, size_t count, char *to)
{
    const Tensor *bytes = &converter->bytes;
    const DType dtype = converter->dtype;
    for (int i = 0; i <= dtype_is_complex(dtype); i++, to += dtype_part_size(dtype)) {
        const StoredPart *part = &converter->stored.parts[i];
        const size_t size = dtype_size(part->dtype);
        const uint64_t offset = part->offset + first * size;
        char stored[BLOCK * LARGEST_PART];
        if (bytes->kind == STORAGE_HOST)
            memcpy(stored, (const char *)bytes->data + offset, count * size);
        else
            TRY(file_read_at(bytes->fd, bytes->path, stored, count * size, offset));
        if (converter->stored.swapped)
            swap_parts(stored, count, size);
        Numbers numbers;
        load(part->dtype, stored, count, dtype_is_integer(dtype) && dtype_is_integer(part->dtype),
             &numbers);
        if (dtype_is_integer(dtype) && !dtype_is_integer(part->dtype))
            TRY(make_integers(converter, count, &numbers));
        store(dtype_of_part(dtype), &numbers, count, to, dtype_size(dtype));
    }
    return STATUS_OK;
}

static Status read_bytes(void *context, uint64_t offset, void *to, uint64_t bytes)
{
    const Converter *converter = context;
    const size_t size = dtype_size(converter->dtype);
    for (uint64_t done = 0, run; done < bytes; done += run, offset += run) {
        const uint64_t inside = offset % size, left = bytes - done;
        if (!inside && left >= size) {
            run = min_u64(left / size, BLOCK) * size;
            TRY(convert_block(converter, offset / size, run / size, (char *)to + done));
            continue;
        }
        char element[LARGEST_ELEMENT];
        TRY(convert_block(converter, offset / size, 1, element));
        run = min_u64(size - inside, left);
        memcpy((char *)to + done, element + inside, run);
    }
    return STATUS_OK;
}

static void close_converter(void *context)
{
    Converter *converter = context;
    if (converter->owns_bytes && converter->bytes.kind == STORAGE_HOST)
        free(converter->bytes.data);
    else if (converter->owns_bytes)
        close(converter->bytes.fd);
    free(converter);
}

Status matlab_lay_out(const StoredParts *stored, Spool *spool, Tensor *array)
{
    static const ChunkReader reader = {.read_bytes = read_bytes, .close = close_converter};
    if (stored->parts[0].dtype == array->dtype || !shape_size(&array->shape)) {
        array->swapped = stored->swapped && dtype_size(array->dtype) > 1;
        array->offset = stored->parts[0].offset;
        tensor_set_dense(array, true);
        return spool ? spool_hand_over(spool, array) : STATUS_OK;
    }
    Converter *converter;
    TRY(ALLOCATE(converter, 1));
    *converter = (Converter){*array, spool != NULL, *stored, array->dtype};
    const Status status = spool ? spool_hand_over(spool, &converter->bytes) : STATUS_OK;
    if (status != STATUS_OK) {
        free(converter);
        return status;
    }
    return chunked_open(array, true, NULL, &reader, converter);
}
