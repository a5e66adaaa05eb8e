/* The formats that matrix products and networks store their numbers in. */
#ifndef OFFLOAD_CORE_PRECISION_H
#define OFFLOAD_CORE_PRECISION_H

#include "core/dtype.h"

/* The order is that of offload_precision. All but the last are summed in float32. */
typedef enum {
    PRECISION_FP32,
    PRECISION_FP16,
    PRECISION_BF16,
    PRECISION_FP64,
    PRECISION_COUNT
} Precision;

/* As job files spell them; a NULL follows the last. The second list lacks float64. */
extern const char *const precision_names[PRECISION_COUNT + 1];
extern const char *const narrow_precision_names[PRECISION_FP64 + 1];

static inline size_t precision_size(Precision precision)
{
    return precision == PRECISION_FP32 ? 4 : precision == PRECISION_FP64 ? 8 : 2;
}

static inline DType precision_dtype(Precision precision)
{
    static const DType dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_FLOAT64};
    return dtypes[precision];
}

/* Float32 for a dtype that is no precision's. */
static inline Precision dtype_precision(DType dtype)
{
    Precision precision = PRECISION_FP64;
    while (precision && precision_dtype(precision) != dtype)
        precision--;
    return precision;
}

/* What products in this precision are summed in. */
static inline Precision precision_of_sums(Precision precision)
{
    return precision == PRECISION_FP64 ? PRECISION_FP64 : PRECISION_FP32;
}

/* The rest is not for float64. */

/* Convert `count` numbers. Narrowing rounds to even. `to` and `from` do not overlap. */
void precision_narrow(Precision precision, void *to, const float *from, size_t count);
void precision_widen(Precision precision, float *to, const void *from, size_t count);

/* The least that rounds to infinity. */
#define FP16_OVERFLOW 65520.0F
/* The place of the first value that is NaN or would be infinite in the precision; or `count`. */
size_t precision_find_overflow(Precision precision, const float *values, size_t count);

#endif
