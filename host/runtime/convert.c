/* Reads a piece in another precision. */
#include "runtime/piece.h"

#include "io/number_text.h"

#include <math.h>
#include <string.h>

/* The numbers that pass through float32 at a time. */
enum { RUN = 1024 };

/* The neighbour with an odd last bit, unless it is exact. Rounding that again to fewer bits gives
 * what rounding once would. */
static float round_to_odd(double value)
{
    float nearest = (float)value;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    if (nearest != value && !isnan(value))
        bits = (bits - (fabsf(nearest) > fabs(value))) | 1;
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

/* Runs STORE(value) for number i of `count`, unless they are 16-bit floats. */
#define FOR_EACH_OF(Type, STORE)                                                                   \
    for (size_t i = 0; i < count; i++)                                                             \
        STORE(((const Type *)from)[i]);                                                            \
    break
#define FOR_EACH_NUMBER(dtype, STORE)                                                              \
    switch (dtype) {                                                                               \
    case DTYPE_FLOAT32: FOR_EACH_OF(float, STORE);                                                 \
    case DTYPE_FLOAT64: FOR_EACH_OF(double, STORE);                                                \
    case DTYPE_INT8: FOR_EACH_OF(int8_t, STORE);                                                   \
    case DTYPE_INT16: FOR_EACH_OF(int16_t, STORE);                                                 \
    case DTYPE_INT32: FOR_EACH_OF(int32_t, STORE);                                                 \
    case DTYPE_INT64: FOR_EACH_OF(int64_t, STORE);                                                 \
    case DTYPE_UINT8: FOR_EACH_OF(uint8_t, STORE);                                                 \
    case DTYPE_UINT16: FOR_EACH_OF(uint16_t, STORE);                                               \
    case DTYPE_UINT32: FOR_EACH_OF(uint32_t, STORE);                                               \
    case DTYPE_UINT64: FOR_EACH_OF(uint64_t, STORE);                                               \
    default:                                                                                       \
        for (size_t i = 0; i < count; i++)                                                         \
            STORE(((const uint8_t *)from)[i] != 0);                                                \
    }

static void to_float32(const Piece *piece, float *to, const void *from, size_t count)
{
    const DType dtype = dtype_of_part(piece->array->dtype);
    const bool rounded_again = precision_size(piece->precision) < sizeof(float);
#define STORE(x) to[i] = sizeof(x) > 2 && rounded_again ? round_to_odd((double)(x)) : (float)(x)
    if (piece->array->kind == STORAGE_RANDOM) {
        for (size_t i = 0; i < count; i++)
            to[i] = (float)(int32_t)(((const uint32_t *)from)[i] >> 8) * 0x1p-23F - 1;
    } else if (dtype == DTYPE_FLOAT32) {
        memcpy(to, from, count * sizeof *to);
    } else if (dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16) {
        precision_widen(dtype == DTYPE_FLOAT16 ? PRECISION_FP16 : PRECISION_BF16, to, from, count);
    } else {
        FOR_EACH_NUMBER(dtype, STORE)
    }
#undef STORE
}

static void to_float64(const Piece *piece, double *to, const void *from, size_t count)
{
    const DType dtype = dtype_of_part(piece->array->dtype);
#define STORE(x) to[i] = (double)(x)
    if (piece->array->kind == STORAGE_RANDOM) {
        for (size_t i = 0; i < count; i++)
            to[i] = (double)(int64_t)(((const uint64_t *)from)[i] >> 11) * 0x1p-52 - 1;
    } else if (dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16) {
        float run[RUN];
        to_float32(piece, run, from, count);
        from = run;
        FOR_EACH_NUMBER(DTYPE_FLOAT32, STORE)
    } else {
        FOR_EACH_NUMBER(dtype, STORE)
    }
#undef STORE
}

/* Infinities and NaN pass, but no finite number may become one. `run` is `from` as float32. */
static Status check_range(const Piece *piece, const float *run, const void *from, size_t count)
{
    const Precision precision = piece->precision;
    const bool is_double = dtype_of_part(piece->array->dtype) == DTYPE_FLOAT64;
    for (size_t at = precision_find_overflow(precision, run, count); at < count; at++) {
        const double value = is_double ? ((const double *)from)[at] : run[at];
        if (isfinite(value) && precision_find_overflow(precision, run + at, 1) == 0)
            return FAIL(STATUS_INVALID, "%s holds %s, which overflows %s; %s", piece->array->path,
                        real_text(value).text, precision_names[precision],
                        precision == PRECISION_FP16
                            ? "fp16 ends at 65504, so use the precision bf16 or fp32"
                            : "scale it down");
    }
    return STATUS_OK;
}

static Status convert_row(const Piece *piece, char *to, const char *from, uint64_t numbers)
{
    for (size_t count; numbers; numbers -= count) {
        count = min_u64(numbers, RUN);
        if (piece->precision == PRECISION_FP64) {
            to_float64(piece, (double *)to, from, count);
        } else {
            float run[RUN];
            to_float32(piece, run, from, count);
            TRY(check_range(piece, run, from, count));
            precision_narrow(piece->precision, to, run, count);
        }
        from += count * dtype_part_size(piece->array->dtype);
        to += count * precision_size(piece->precision);
    }
    return STATUS_OK;
}

Status piece_convert(const Piece *piece, char *bounce)
{
    _Alignas(double) char elements[CONVERTED_PIECE_BYTES];
    const uint64_t parts = piece->element_size / dtype_part_size(piece->array->dtype);
    const int64_t converted_size = (int64_t)(parts * precision_size(piece->precision));
    Axis down = {.length = 1}, across = {.length = 1};
    for (int i = 0; i < piece->rank; i++)
        *(piece->axes[i].to == converted_size ? &across : &down) = piece->axes[i];
    const uint64_t pitch = across.length * piece->element_size;
    Piece dense = *piece;
    dense.rows = elements;
    for (int i = 0; i < piece->rank; i++)
        dense.axes[i].to =
            (int64_t)(piece->axes[i].to == converted_size ? piece->element_size : pitch);
    TRY(piece_read(&dense, bounce));
    for (uint64_t row = 0; row < down.length; row++)
        TRY(convert_row(piece, piece->rows + (int64_t)row * down.to, elements + row * pitch,
                        across.length * parts));
    return STATUS_OK;
}
