/* The primitives that program/emit.h prints, for one lane. Each use becomes a core of its own. */
#ifndef OFFLOAD_HLS_PIPELINE_PRIMITIVES_H
#define OFFLOAD_HLS_PIPELINE_PRIMITIVES_H

#include "hls/port.h"

#include "hls/interface.h" /* second, for the integer types in OpenCL C */

/* A formula uses only some of the fixed parts. */
#define PART INLINE __attribute__((unused))

/* Integers are unsigned so that they wrap around. */
typedef float vf32;
typedef uint32_t vi32;
typedef uint64_t vi64;
typedef int32_t signed_i32;
typedef int64_t signed_i64;

#define BINARY(name, T, Result, expression)                                                        \
    PART v##Result name##_##T(v##T a, v##T b)                                                      \
    {                                                                                              \
        return expression;                                                                         \
    }

/* M is the type of T's masks, and Ordered the one that T is compared as. */
#define PRIMITIVES_OF_ANY(T, M, Ordered)                                                           \
    BINARY(add, T, T, a + b)                                                                       \
    BINARY(subtract, T, T, a - b)                                                                  \
    BINARY(multiply, T, T, (a) * (b))                                                              \
    BINARY(min, T, T, (Ordered)a < (Ordered)b ? a : b)                                             \
    BINARY(max, T, T, (Ordered)a > (Ordered)b ? a : b)                                             \
    BINARY(less, T, M, -(v##M)((Ordered)a < (Ordered)b))                                           \
    BINARY(less_equal, T, M, -(v##M)((Ordered)a <= (Ordered)b))                                    \
    BINARY(equal, T, M, -(v##M)(a == b))                                                           \
    BINARY(not_equal, T, M, -(v##M)(a != b))                                                       \
    PART v##T select_##T(v##M mask, v##T a, v##T b)                                                \
    {                                                                                              \
        return mask ? a : b;                                                                       \
    }

#define PRIMITIVES_OF_INTEGER(T, width)                                                            \
    PRIMITIVES_OF_ANY(T, T, signed_##T)                                                            \
    BINARY(and, T, T, (a) & (b))                                                                   \
    BINARY(or, T, T, a | b)                                                                        \
    BINARY(xor, T, T, a ^ b)                                                                       \
    BINARY(shift_left, T, T, a << b % (width))                                                     \
    BINARY(shift_right, T, T, a >> b % (width))                                                    \
    BINARY(shift_right_signed, T, T, (v##T)((signed_##T)a >> b % (width)))                         \
    PART v##T constant_##T(uint64_t bits)                                                          \
    {                                                                                              \
        return (v##T)bits;                                                                         \
    }                                                                                              \
    PART uint64_t bits_##T(v##T a)                                                                 \
    {                                                                                              \
        return a;                                                                                  \
    }                                                                                              \
    PART bool any_##T(v##T mask)                                                                   \
    {                                                                                              \
        return mask != 0;                                                                          \
    }

/* Padding lanes hold anything, and C leaves a conversion out of range undefined. */
#define CONVERSIONS(F, I, limit)                                                                   \
    PART v##I convert_##I##_##F(v##F a)                                                            \
    {                                                                                              \
        return (v##I)(signed_##I)(a > -(limit) && a < (limit) ? a : -(limit));                     \
    }                                                                                              \
    PART v##F convert_##F##_##I(v##I a)                                                            \
    {                                                                                              \
        return (v##F)(signed_##I)a;                                                                \
    }

/* A multiply-add rounds twice, as the engine's does. */
#define PRIMITIVES_OF_FLOAT(T, M, root)                                                            \
    typedef union {                                                                                \
        v##M bits;                                                                                 \
        v##T value;                                                                                \
    } Word_##T;                                                                                    \
    PRIMITIVES_OF_ANY(T, M, v##T)                                                                  \
    BINARY(divide, T, T, a / b)                                                                    \
    CONVERSIONS(T, i32, 0x1p31F)                                                                   \
    CONVERSIONS(T, i64, 0x1p63F)                                                                   \
    PART v##T sqrt_##T(v##T a)                                                                     \
    {                                                                                              \
        return root(a);                                                                            \
    }                                                                                              \
    PART v##T multiply_add_##T(v##T a, v##T b, v##T c)                                             \
    {                                                                                              \
        return add_##T(multiply_##T(a, b), c);                                                     \
    }                                                                                              \
    PART v##T bitcast_##T##_##M(v##M a)                                                            \
    {                                                                                              \
        const Word_##T word = {.bits = a};                                                         \
        return word.value;                                                                         \
    }                                                                                              \
    PART v##M bitcast_##M##_##T(v##T a)                                                            \
    {                                                                                              \
        const Word_##T word = {.value = a};                                                        \
        return word.bits;                                                                          \
    }                                                                                              \
    PART v##T constant_##T(uint64_t bits)                                                          \
    {                                                                                              \
        return bitcast_##T##_##M((v##M)bits);                                                      \
    }                                                                                              \
    PART uint64_t bits_##T(v##T a)                                                                 \
    {                                                                                              \
        return bitcast_##M##_##T(a);                                                               \
    }

PRIMITIVES_OF_INTEGER(i32, 32)
PRIMITIVES_OF_INTEGER(i64, 64)
PRIMITIVES_OF_FLOAT(f32, i32, sqrtf)

#define convert_i64_i32(a) ((vi64)(signed_i32)(a))
#define convert_i32_i64(a) ((vi32)(a))

#if PIPELINE_FLOAT64
#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef double vf64;
PRIMITIVES_OF_FLOAT(f64, i64, sqrt)
#define convert_f64_f32(a) ((vf64)(a))
#define convert_f32_f64(a) ((vf32)(a))
#endif

#endif
