/* Unsigned integers that are in the order of real values or integers, for kernels on the cpu. */
#ifndef OFFLOAD_ROUTINES_KEYS_H
#define OFFLOAD_ROUTINES_KEYS_H

#include "core/dtype.h"
#include "core/target.h"

#include <string.h>

typedef uint64_t Key;

static inline Key highest_key(DType dtype)
{
    return UINT64_MAX >> (64 - 8 * dtype_size(dtype));
}

/* A NaN gets the highest key. Gives how many there are. */
#define DEFINE_FLOAT_KEYS(Real, Bits)                                                              \
    INLINED size_t keys_of_##Real(const char *restrict from, size_t step, size_t count,            \
                                  Key *restrict keys)                                              \
    {                                                                                              \
        const int sign = 8 * sizeof(Bits) - 1;                                                     \
        size_t missing = 0;                                                                        \
        for (size_t i = 0; i < count; i++) {                                                       \
            Real x;                                                                                \
            Bits bits;                                                                             \
            memcpy(&x, from + i * step, sizeof x);                                                 \
            memcpy(&bits, &x, sizeof x);                                                           \
            const Bits is_nan = x != x;                                                            \
            keys[i] = (Bits)((bits ^ (-(bits >> sign) | (Bits)1 << sign)) | -is_nan);              \
            missing += is_nan;                                                                     \
        }                                                                                          \
        return missing;                                                                            \
    }

DEFINE_FLOAT_KEYS(float, uint32_t)
DEFINE_FLOAT_KEYS(double, uint64_t)

/* Its sign bit, if it has one. */
static inline Key sign_of(DType dtype)
{
    return dtype_kind(dtype) == 'i' || dtype_kind(dtype) == 'f' ? highest_key(dtype) / 2 + 1 : 0;
}

INLINED size_t keys_of_integers(const char *restrict from, size_t step, size_t count,
                                Key *restrict keys, size_t size, Key sign)
{
    for (size_t i = 0; i < count; i++) {
        const void *at = from + i * step;
        keys[i] = sign ^ (size == 1   ? *(const uint8_t *)at
                          : size == 2 ? *(const uint16_t *)at
                          : size == 4 ? *(const uint32_t *)at
                                      : *(const uint64_t *)at);
    }
    return 0;
}

/* With a constant step, the loop needs no gathering. */
#define WITH_STEP(size, function, ...)                                                             \
    (step == (size) ? function(from, size, __VA_ARGS__) : function(from, step, __VA_ARGS__))

INLINED size_t make_keys(DType dtype, const char *from, size_t step, size_t count, Key *keys)
{
    if (dtype == DTYPE_FLOAT32)
        return WITH_STEP(4, keys_of_float, count, keys);
    if (dtype == DTYPE_FLOAT64)
        return WITH_STEP(8, keys_of_double, count, keys);
    switch (dtype_size(dtype)) {
    case 1: return WITH_STEP(1, keys_of_integers, count, keys, 1, sign_of(dtype));
    case 2: return WITH_STEP(2, keys_of_integers, count, keys, 2, sign_of(dtype));
    case 4: return WITH_STEP(4, keys_of_integers, count, keys, 4, sign_of(dtype));
    default: return WITH_STEP(8, keys_of_integers, count, keys, 8, sign_of(dtype));
    }
}

/* The element's bits, given its type's highest_key and sign_of. */
INLINED uint64_t key_to_bits(Key key, Key highest, Key sign, bool is_float)
{
    return key ^ (is_float && !(key & sign) ? highest : sign);
}

#endif
