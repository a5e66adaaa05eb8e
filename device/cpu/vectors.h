/* The primitives of program/emit.h on GCC's vector extensions, for the LANES in force where they
 * are used.
 *
 * Kernels are compiled while the user waits, so this includes no header (immintrin.h alone takes
 * longer than a whole kernel) and consists of macros. What the extensions cannot say is in
 * instructions.h. */
#ifndef OFFLOAD_DEVICE_CPU_VECTORS_H
#define OFFLOAD_DEVICE_CPU_VECTORS_H

typedef float f32;
typedef double f64;
typedef __INT32_TYPE__ i32;
typedef __INT64_TYPE__ i64;
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define DECLARE_VECTOR(type)                                                                       \
    typedef type v##type __attribute__((vector_size(LANES * sizeof(type))));                       \
    typedef v##type unaligned_v##type __attribute__((aligned(1)))
#define DECLARE_VECTOR_TYPES                                                                       \
    DECLARE_VECTOR(f32);                                                                           \
    DECLARE_VECTOR(f64);                                                                           \
    DECLARE_VECTOR(i32);                                                                           \
    DECLARE_VECTOR(i64);                                                                           \
    DECLARE_VECTOR(u8);                                                                            \
    DECLARE_VECTOR(u16);                                                                           \
    DECLARE_VECTOR(u32);                                                                           \
    DECLARE_VECTOR(u64);

/* f(lane, x) for every lane, with commas between. */
#define EACH_2(f, x) f(0, x), f(1, x)
#define EACH_4(f, x) EACH_2(f, x), f(2, x), f(3, x)
#define EACH_8(f, x) EACH_4(f, x), f(4, x), f(5, x), f(6, x), f(7, x)
#define EACH_16(f, x)                                                                              \
    EACH_8(f, x), f(8, x), f(9, x), f(10, x), f(11, x), f(12, x), f(13, x), f(14, x), f(15, x)
#define EACH(f, x) JOIN(EACH_, LANES)(f, x)
#define LANE_PLUS(lane, x) (lane + (x))
#define LANE_OF(lane, vector) vector[lane]
#define IOTA EACH(LANE_PLUS, 0)

/* Lane i of the result is lane f(i, x) of a and b laid end to end. */
#ifdef __clang__
#define SHUFFLE(a, b, f, x) __builtin_shufflevector(a, b, EACH(f, x))
#else
#define SHUFFLE(a, b, f, x)                                                                        \
    __builtin_shuffle(                                                                             \
        a, b, __builtin_choose_expr(sizeof(a[0]) == 4, (vi32){EACH(f, x)}, (vi64){EACH(f, x)}))
#endif

#if defined __clang__ || __GNUC__ >= 9
#define CONVERT(Vector, a) __builtin_convertvector(a, Vector)
#else
#define CONVERT(Vector, a) ((Vector){EACH(LANE_OF, (a))})
#endif

#define BLEND_BITS(Vector, Mask, mask, a, b)                                                       \
    ((Vector)(((mask) & (Mask)(a)) | (~(mask) & (Mask)(b))))

#include "instructions.h"

#define constant_i32(bits) ((vi32){0} + (i32)(bits))
#define constant_i64(bits) ((vi64){0} + (i64)(bits))
#define constant_f32(bits) ((vf32)constant_i32(bits))
#define constant_f64(bits) ((vf64)constant_i64(bits))

#define add_f32(a, b) ((a) + (b))
#define add_f64(a, b) ((a) + (b))
#define add_i32(a, b) ((a) + (b))
#define add_i64(a, b) ((a) + (b))
#define subtract_f32(a, b) ((a) - (b))
#define subtract_f64(a, b) ((a) - (b))
#define subtract_i32(a, b) ((a) - (b))
#define subtract_i64(a, b) ((a) - (b))
#define multiply_f32(a, b) ((a) * (b))
#define multiply_f64(a, b) ((a) * (b))
#define multiply_i32(a, b) ((a) * (b))
#define multiply_i64(a, b) ((a) * (b))
#define divide_f32(a, b) ((a) / (b))
#define divide_f64(a, b) ((a) / (b))

#define less_f32(a, b) ((vi32)((a) < (b)))
#define less_f64(a, b) ((vi64)((a) < (b)))
#define less_i32(a, b) ((vi32)((a) < (b)))
#define less_i64(a, b) ((vi64)((a) < (b)))
#define less_equal_f32(a, b) ((vi32)((a) <= (b)))
#define less_equal_f64(a, b) ((vi64)((a) <= (b)))
#define less_equal_i32(a, b) ((vi32)((a) <= (b)))
#define less_equal_i64(a, b) ((vi64)((a) <= (b)))
#define equal_f32(a, b) ((vi32)((a) == (b)))
#define equal_f64(a, b) ((vi64)((a) == (b)))
#define equal_i32(a, b) ((vi32)((a) == (b)))
#define equal_i64(a, b) ((vi64)((a) == (b)))
#define not_equal_f32(a, b) ((vi32)((a) != (b)))
#define not_equal_f64(a, b) ((vi64)((a) != (b)))
#define not_equal_i32(a, b) ((vi32)((a) != (b)))
#define not_equal_i64(a, b) ((vi64)((a) != (b)))

#define and_i32(a, b) ((a) & (b))
#define and_i64(a, b) ((a) & (b))
#define or_i32(a, b) ((a) | (b))
#define or_i64(a, b) ((a) | (b))
#define xor_i32(a, b) ((a) ^ (b))
#define xor_i64(a, b) ((a) ^ (b))
#define shift_left_i32(a, b) ((a) << (b))
#define shift_left_i64(a, b) ((a) << (b))
#define shift_right_signed_i32(a, b) ((a) >> (b))
#define shift_right_signed_i64(a, b) ((a) >> (b))
#define shift_right_i32(a, b) ((vi32)((vu32)(a) >> (vu32)(b)))
#define shift_right_i64(a, b) ((vi64)((vu64)(a) >> (vu64)(b)))

#define bitcast_f32_i32(a) ((vf32)(a))
#define bitcast_i32_f32(a) ((vi32)(a))
#define bitcast_f64_i64(a) ((vf64)(a))
#define bitcast_i64_f64(a) ((vi64)(a))
#define convert_f32_f64(a) CONVERT(vf32, a)
#define convert_f32_i32(a) CONVERT(vf32, a)
#define convert_f32_i64(a) CONVERT(vf32, a)
#define convert_f64_f32(a) CONVERT(vf64, a)
#define convert_f64_i32(a) CONVERT(vf64, a)
#define convert_f64_i64(a) CONVERT(vf64, a)
#define convert_i32_f32(a) CONVERT(vi32, a)
#define convert_i32_f64(a) CONVERT(vi32, a)
#define convert_i32_i64(a) CONVERT(vi32, a)
#define convert_i64_f32(a) CONVERT(vi64, a)
#define convert_i64_f64(a) CONVERT(vi64, a)
#define convert_i64_i32(a) CONVERT(vi64, a)

#define select_f32(mask, a, b) BLEND(vf32, vi32, "s", mask, a, b)
#define select_f64(mask, a, b) BLEND(vf64, vi64, "d", mask, a, b)
#define select_i32(mask, a, b) BLEND(vi32, vi32, "s", mask, a, b)
#define select_i64(mask, a, b) BLEND(vi64, vi64, "d", mask, a, b)
#define any_i32(mask) __builtin_expect(ANY(mask), 0)
#define any_i64(mask) __builtin_expect(ANY(mask), 0)
#define sqrt_f32(a) SQRT("s", a)
#define multiply_add_f32(a, b, c) MULTIPLY_ADD("s", a, b, c)
#define sqrt_f64(a) SQRT("d", a)
#define multiply_add_f64(a, b, c) MULTIPLY_ADD("d", a, b, c)
#define min_f32(a, b) PICK("vminps", a, b, select_f32(less_f32(a, b), a, b))
#define min_f64(a, b) PICK("vminpd", a, b, select_f64(less_f64(a, b), a, b))
#define min_i32(a, b) PICK("vpminsd", a, b, select_i32(less_i32(a, b), a, b))
#define min_i64(a, b) select_i64(less_i64(a, b), a, b)
#define max_f32(a, b) PICK("vmaxps", a, b, select_f32(less_f32(b, a), a, b))
#define max_f64(a, b) PICK("vmaxpd", a, b, select_f64(less_f64(b, a), a, b))
#define max_i32(a, b) PICK("vpmaxsd", a, b, select_i32(less_i32(b, a), a, b))
#define max_i64(a, b) select_i64(less_i64(b, a), a, b)

/* The folds of an accumulator a with b. A NaN in a stays; one in b sets every bit, which is a NaN.
 */
#define least_f32(a, b) ((vf32)((vi32)min_f32(b, a) | not_equal_f32(b, b)))
#define least_f64(a, b) ((vf64)((vi64)min_f64(b, a) | not_equal_f64(b, b)))
#define least_i32(a, b) min_i32(a, b)
#define least_i64(a, b) min_i64(a, b)
#define greatest_f32(a, b) ((vf32)((vi32)max_f32(b, a) | not_equal_f32(b, b)))
#define greatest_f64(a, b) ((vf64)((vi64)max_f64(b, a) | not_equal_f64(b, b)))
#define greatest_i32(a, b) max_i32(a, b)
#define greatest_i64(a, b) max_i64(a, b)

#endif
