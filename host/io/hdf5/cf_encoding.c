#include "io/hdf5/cf_encoding.h"

#include "io/piece.h"

#include <math.h>

enum { BLOCK = 256 };

typedef union {
    uint8_t u8[BLOCK * sizeof(double)];
    int8_t i8[BLOCK];
    int16_t i16[BLOCK];
    uint16_t u16[BLOCK];
    int32_t i32[BLOCK];
    uint32_t u32[BLOCK];
    int64_t i64[BLOCK];
    uint64_t u64[BLOCK];
    float f32[BLOCK];
    double f64[BLOCK];
} Block;

static void widen(const Block *block, DType dtype, double numbers[restrict BLOCK])
{
#define WIDEN(member)                                                                              \
    for (size_t i = 0; i < BLOCK; i++)                                                             \
    numbers[i] = (double)block->member[i]
    switch (dtype) {
    case DTYPE_INT8: WIDEN(i8); break;
    case DTYPE_UINT8: WIDEN(u8); break;
    case DTYPE_INT16: WIDEN(i16); break;
    case DTYPE_UINT16: WIDEN(u16); break;
    case DTYPE_INT32: WIDEN(i32); break;
    case DTYPE_UINT32: WIDEN(u32); break;
    case DTYPE_INT64: WIDEN(i64); break;
    case DTYPE_UINT64: WIDEN(u64); break;
    case DTYPE_FLOAT32: WIDEN(f32); break;
    default: WIDEN(f64); break;
    }
}

static void decode_block(CfEncoding encoding, DType stored, Block *block)
{
    double numbers[BLOCK];
    widen(block, stored, numbers);
    for (int j = 0; j < encoding.missing_count; j++) {
        for (size_t i = 0; i < BLOCK; i++)
            numbers[i] = numbers[i] == encoding.missing[j] ? NAN : numbers[i];
    }
    if (encoding.dtype == DTYPE_FLOAT32) {
        for (size_t i = 0; i < BLOCK; i++)
            block->f32[i] = (float)numbers[i] * (float)encoding.scale + (float)encoding.offset;
    } else {
        for (size_t i = 0; i < BLOCK; i++)
            block->f64[i] = numbers[i] * encoding.scale + encoding.offset;
    }
}

/* From the end, so that no value overwrites a number that is still needed. */
void cf_decode(const CfEncoding *encoding, DType stored, bool swapped, void *elements, size_t count)
{
    const size_t stored_size = dtype_size(stored), value_size = dtype_size(encoding->dtype);
    Block block = {.u8 = {0}};
    while (count) {
        const size_t length = min_u64(count, BLOCK);
        count -= length;
        memcpy(&block, (char *)elements + count * stored_size, length * stored_size);
        if (swapped)
            swap_parts(&block, length, stored_size);
        decode_block(*encoding, stored, &block);
        memcpy((char *)elements + count * value_size, &block, length * value_size);
    }
}
