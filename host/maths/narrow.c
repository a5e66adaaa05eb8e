/* Conversions between F32 and the 16-bit formats. No subnormal F32 is involved in arithmetic, so
 * devices that flush them give the same bits. */
#include "maths/toolkit.h"

enum {
    FLOAT16_DROPPED_BITS = 13,
    FLOAT16_REBIAS = (127 - 15) << 23,
    FLOAT16_SIGN = 0x8000,
    FLOAT16_SMALLEST_NORMAL = 0x0400,
    FLOAT16_INFINITY = 0x7c00,
    FLOAT16_NAN = 0x7e00,
    BFLOAT16_DROPPED_BITS = 16,
    BFLOAT16_QUIET_BIT = 0x0040,
};

/* bits / 2^count, rounded to even. */
static Value drop_bits(Builder *b, Value bits, int count)
{
    const Value odd = keep_bits(b, shifted_right(b, bits, count), 1);
    return shifted_right(b, ir_add(b, plus(b, bits, (1 << (count - 1)) - 1), odd), count);
}

Value real_from_float16(Builder *b, Value x)
{
    const Value magnitude = keep_bits(b, x, FLOAT16_SIGN - 1);
    const Value moved = shifted_left(b, magnitude, FLOAT16_DROPPED_BITS);
    const Value rebias =
        ir_select(b, is_below(b, magnitude, FLOAT16_INFINITY), ir_like(b, x, FLOAT16_REBIAS),
                  ir_like(b, x, 2 * FLOAT16_REBIAS));
    const Value value =
        ir_select(b, is_below(b, magnitude, FLOAT16_SMALLEST_NORMAL),
                  times(b, to_float(b, magnitude), 0x1p-24), as_float(b, ir_add(b, moved, rebias)));
    return flip_sign(b, value, shifted_left(b, x, 16));
}

Value real_to_float16(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x);
    const Value rebiased = plus(b, as_integer(b, magnitude), -FLOAT16_REBIAS);
    const Value normal = at_most(b, drop_bits(b, rebiased, FLOAT16_DROPPED_BITS), FLOAT16_INFINITY);
    /* The last place of 0.5 is that of a subnormal float16. */
    const Value subnormal = keep_bits(b, as_integer(b, plus(b, magnitude, 0.5)), FLOAT16_SIGN - 1);
    const Value number = ir_select(b, is_below(b, magnitude, 0x1p-14), subnormal, normal);
    return ir_or(b, replace_where(b, real_isnan(b, x), FLOAT16_NAN, number),
                 shifted_right(b, sign_bit(b, x), 16));
}

Value real_from_bfloat16(Builder *b, Value x)
{
    return as_float(b, shifted_left(b, x, BFLOAT16_DROPPED_BITS));
}

Value real_to_bfloat16(Builder *b, Value x)
{
    const Value bits = as_integer(b, x);
    const Value quiet = ir_or(b, shifted_right(b, bits, BFLOAT16_DROPPED_BITS),
                              ir_like(b, bits, BFLOAT16_QUIET_BIT));
    return ir_select(b, real_isnan(b, x), quiet, drop_bits(b, bits, BFLOAT16_DROPPED_BITS));
}
