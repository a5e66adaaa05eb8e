/* Undoes what was done to a chunk when it was written. */
#include "io/zarr/zarr.h"

#include <inttypes.h>
#include <pthread.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* crc_tables[k][byte] is the remainder of that byte with k zero bytes after it. */
static uint32_t crc_tables[8][256];

static void make_crc_tables(void)
{
    const uint32_t castagnoli = 0x82F63B78;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (size_t k = 0; k < COUNT_OF(crc_tables); k++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? castagnoli : 0);
            crc_tables[k][byte] = crc;
        }
    }
}

uint32_t zarr_crc32c(uint32_t so_far, const void *bytes, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_crc_tables);
    const uint8_t *at = bytes;
    uint32_t crc = ~so_far;
    for (; size >= 8; at += 8, size -= 8) {
        const uint64_t word = little_endian(at, 8) ^ crc;
        crc = 0;
        for (int k = 0; k < 8; k++)
            crc ^= crc_tables[7 - k][word >> 8 * k & 0xFF];
    }
    for (; size; at++, size--)
        crc = crc >> 8 ^ crc_tables[0][(crc ^ *at) & 0xFF];
    return ~crc;
}

typedef struct {
    const char *data;
    size_t size;
} Bytes;

static Status corrupt(const char *name, const char *cause)
{
    return FAIL(STATUS_INVALID, "%s is truncated or corrupt: %s; copy or save it again", name,
                cause);
}

static Status check_size(const char *name, uint64_t size, uint64_t right)
{
    if (size == right)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s is truncated or corrupt: it holds %" PRIu64 " bytes, not %" PRIu64
                "; copy or save it again",
                name, size, right);
}

static Status strip_checksum(const Filter *filter, const char *name, Bytes *bytes)
{
    const size_t width = sizeof(uint32_t);
    if (bytes->size < width)
        return corrupt(name, "it has no checksum");
    bytes->size -= width;
    const char *stored = filter->checksum_leads ? bytes->data : bytes->data + bytes->size;
    bytes->data += filter->checksum_leads ? width : 0;
    if (filter->checksum(0, bytes->data, bytes->size) != little_endian(stored, width))
        return corrupt(name, "its checksum is wrong");
    return STATUS_OK;
}

static Status unpack(const Filter *filter, const char *name, Bytes from, char *to, size_t *size)
{
    /* Numcodecs puts the unpacked size before an LZ4 block. */
    const size_t header = filter->codec == &codec_lz4 ? min_u64(from.size, sizeof(uint32_t)) : 0;
    TRY(codec_unpack(filter->codec, name, from.data + header, from.size - header, to,
                     filter->most_bytes, size));
    return header ? check_size(name, *size, little_endian(from.data, header)) : STATUS_OK;
}

ALWAYS_INLINE uint64_t in_order(uint64_t bits, size_t size, bool swapped)
{
    return swapped ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

/* The sizes are arguments so that constants can make the usual cases quick. */
ALWAYS_INLINE void add_integers(const Filter *filter, const char *from, size_t from_size, char *to,
                                size_t to_size, size_t count)
{
    const bool swaps_from = filter->differences.swapped, swaps_to = filter->sums.swapped;
    const uint64_t sign = (uint64_t)(dtype_kind(filter->differences.dtype) == 'i')
                          << (8 * from_size - 1);
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t stored = little_endian(from + i * from_size, from_size);
        sum += (in_order(stored, from_size, swaps_from) ^ sign) - sign;
        const uint64_t bits = in_order(sum, to_size, swaps_to);
        memcpy(to + i * to_size, &bits, to_size);
    }
}

ALWAYS_INLINE void add_floats(const Filter *filter, const char *from, size_t from_size, char *to,
                              size_t to_size, size_t count)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } term, sum = {0};
    for (size_t i = 0; i < count; i++) {
        term.bits = in_order(little_endian(from + i * from_size, from_size), from_size,
                             filter->differences.swapped);
        const double wide = from_size == sizeof(float) ? term.narrow : term.wide;
        if (to_size == sizeof(float))
            sum.narrow = i ? sum.narrow + term.narrow : term.narrow;
        else
            sum.wide = i ? sum.wide + wide : wide;
        const uint64_t bits = in_order(sum.bits, to_size, filter->sums.swapped);
        memcpy(to + i * to_size, &bits, to_size);
    }
}

static Status add_up(const Filter *filter, const char *name, Bytes from, char *to, size_t *size)
{
    const size_t from_size = dtype_size(filter->differences.dtype);
    const size_t to_size = dtype_size(filter->sums.dtype), count = from.size / from_size;
    if (from.size % from_size || count * to_size > filter->most_bytes)
        return corrupt(name, "its size does not suit its delta filter");
    *size = count * to_size;
    if (filter->sums.dtype == DTYPE_FLOAT32)
        add_floats(filter, from.data, 4, to, 4, count);
    else if (filter->sums.dtype == DTYPE_FLOAT64)
        add_floats(filter, from.data, from_size, to, 8, count);
    else if (from_size == 2 && to_size == 2)
        add_integers(filter, from.data, 2, to, 2, count);
    else if (from_size == 4 && to_size == 4)
        add_integers(filter, from.data, 4, to, 4, count);
    else if (from_size == 8 && to_size == 8)
        add_integers(filter, from.data, 8, to, 8, count);
    else
        add_integers(filter, from.data, from_size, to, to_size, count);
    return STATUS_OK;
}

ALWAYS_INLINE void gather_row(const char *from, size_t step, char *to, size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * step, size);
}

static void put_in_c_order(const ZarrArray *array, const char *from, char *to)
{
    const Shape *chunk = &array->chunk;
    const size_t size = dtype_size(array->type.dtype);
    const int last = chunk->rank - 1;
    size_t steps[MAX_RANK] = {0}, bytes = size;
    for (int i = last; i >= 0; i--) {
        steps[array->axes[i]] = bytes;
        bytes *= chunk->dims[array->axes[i]];
    }
    const size_t count = chunk->dims[last], step = steps[last];
    for (size_t row = 0; row < bytes / size / count; row++, to += count * size) {
        const char *first = from;
        size_t rest = row;
        for (int axis = last - 1; axis >= 0; rest /= chunk->dims[axis--])
            first += rest % chunk->dims[axis] * steps[axis];
        switch (size) {
        case 1: gather_row(first, step, to, 1, count); break;
        case 2: gather_row(first, step, to, 2, count); break;
        case 4: gather_row(first, step, to, 4, count); break;
        case 8: gather_row(first, step, to, 8, count); break;
        default: gather_row(first, step, to, size, count);
        }
    }
}

/* `to` has room for the filter's `most_bytes`. */
static Status undo(const ZarrArray *array, const Filter *filter, const char *name, Bytes from,
                   char *to, size_t *size)
{
    if (filter->kind == FILTER_CODEC)
        return unpack(filter, name, from, to, size);
    if (filter->kind == FILTER_DELTA)
        return add_up(filter, name, from, to, size);
    *size = from.size;
    if (filter->kind == FILTER_TRANSPOSE || from.size > filter->most_bytes)
        TRY(check_size(name, from.size, filter->most_bytes));
    if (filter->kind == FILTER_TRANSPOSE)
        put_in_c_order(array, from.data, to);
    else
        unshuffle_bytes(from.data, to, from.size, filter->element_size);
    return STATUS_OK;
}

Status zarr_unfilter(const ZarrArray *array, const char *name, size_t size, void *to,
                     ChunkScratch *scratch)
{
    Bytes bytes = {scratch->buffers[0].items, size};
    int spare = 1;
    for (size_t i = array->filter_count; i-- > 0;) {
        const Filter *filter = &array->filters[i];
        if (filter->kind == FILTER_CHECKSUM) {
            TRY(strip_checksum(filter, name, &bytes));
            continue;
        }
        void *result = to;
        if (i)
            TRY(chunk_scratch_reserve(scratch, spare, filter->most_bytes, &result));
        TRY(undo(array, filter, name, bytes, result, &bytes.size));
        bytes.data = result;
        spare ^= 1;
    }
    TRY(check_size(name, bytes.size, shape_size(&array->chunk) * dtype_size(array->type.dtype)));
    if (bytes.data != to)
        memcpy(to, bytes.data, bytes.size);
    return STATUS_OK;
}
