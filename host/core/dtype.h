/* The types of array elements, by NumPy's names. */
#ifndef OFFLOAD_CORE_DTYPE_H
#define OFFLOAD_CORE_DTYPE_H

#include "core/base.h"

/* Formulas read float16 as float32. The order is that of offload_dtype. */
typedef enum {
    DTYPE_BOOL,
    DTYPE_INT64,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_COMPLEX64,
    DTYPE_COMPLEX128,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_COUNT,                  /* of those that arrays of formulas and files may have */
    DTYPE_BFLOAT16 = DTYPE_COUNT, /* only in products and networks */
} DType;

const char *dtype_name(DType dtype);
size_t dtype_size(DType dtype);
/* NumPy's kind letter: b, i, u, f or c. */
char dtype_kind(DType dtype);
bool dtype_from_name(const char *name, DType *dtype);
bool dtype_from_kind(char kind, size_t size, DType *dtype);

/* Holds any element of any integer dtype. */
typedef __int128 Int128;

static inline bool dtype_is_integer(DType dtype)
{
    return dtype == DTYPE_INT64 || (dtype >= DTYPE_INT8 && dtype <= DTYPE_UINT64);
}

static inline bool dtype_is_complex(DType dtype)
{
    return dtype == DTYPE_COMPLEX64 || dtype == DTYPE_COMPLEX128;
}

/* The size of a real or imaginary part: the unit of alignment and of byte order. */
static inline size_t dtype_part_size(DType dtype)
{
    return dtype_size(dtype) / (dtype_is_complex(dtype) ? 2 : 1);
}

#endif
