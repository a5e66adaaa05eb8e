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

typedef struct {
    const char *name;
    char kind; /* NumPy's letter: b, i, u, f or c */
    uint8_t size;
    const char *aliases[4]; /* NumPy's one-letter code and other names, then NULL */
} DTypeFacts;

/* What files, job settings and results know of each dtype. */
extern const DTypeFacts dtype_facts[];

static inline const char *dtype_name(DType dtype)
{
    return dtype_facts[dtype].name;
}

static inline size_t dtype_size(DType dtype)
{
    return dtype_facts[dtype].size;
}

static inline char dtype_kind(DType dtype)
{
    return dtype_facts[dtype].kind;
}

static inline bool dtype_is_integer(DType dtype)
{
    return dtype_kind(dtype) == 'i' || dtype_kind(dtype) == 'u';
}

static inline bool dtype_is_complex(DType dtype)
{
    return dtype_kind(dtype) == 'c';
}

/* The size of a real or imaginary part: the unit of alignment and of byte order. */
static inline size_t dtype_part_size(DType dtype)
{
    return dtype_size(dtype) / (dtype_is_complex(dtype) ? 2 : 1);
}

static inline DType dtype_of_part(DType dtype)
{
    return dtype == DTYPE_COMPLEX64    ? DTYPE_FLOAT32
           : dtype == DTYPE_COMPLEX128 ? DTYPE_FLOAT64
                                       : dtype;
}

bool dtype_from_name(const char *name, DType *dtype);
/* From any of NumPy's spellings: "float32", "np.single", "f", ">f4". `swapped` is whether the byte
 * order is not this machine's. */
bool dtype_from_text(const char *text, DType *dtype, bool *swapped);

/* Holds any element of any integer dtype. */
typedef __int128 Int128;

Int128 element_integer(DType dtype, const void *element);
/* The real (0) or imaginary (1) part of an element of any type but a 16-bit float. */
double element_part(DType dtype, const void *element, int part);

#endif
