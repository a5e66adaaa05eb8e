/* Signs, classes, rounding and extremes: the functions that are always exact. */
#include "maths/toolkit.h"

#include <float.h>

Value real_negative(Builder *b, Value x)
{
    return ir_xor(b, x, integer_like(b, x, float_format(b, x)->sign_mask));
}

Value real_abs(Builder *b, Value x)
{
    return keep_bits(b, x, ~float_format(b, x)->sign_mask);
}

Value real_copysign(Builder *b, Value x, Value y)
{
    return flip_sign(b, real_abs(b, x), y);
}

Value real_sign(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x);
    return ir_select(b, is_above(b, magnitude, 0), flip_sign(b, ir_like(b, x, 1), x), magnitude);
}

Value real_isnan(Builder *b, Value x)
{
    return ir_not_equal(b, x, x);
}

Value real_isinf(Builder *b, Value x)
{
    return is_exactly(b, real_abs(b, x), INFINITY);
}

Value real_isfinite(Builder *b, Value x)
{
    return is_below(b, real_abs(b, x), INFINITY);
}

Value real_signbit(Builder *b, Value x)
{
    return is_below(b, as_integer(b, x), 0);
}

/* From 2^fraction_bits on, every float is an integer; below, adding that much rounds to one. */
static Value round_magnitude(Builder *b, Value magnitude)
{
    const double whole = ldexp(1, float_format(b, magnitude)->fraction_bits);
    const Value offset = ir_and(b, ir_like(b, magnitude, whole), is_below(b, magnitude, whole));
    return ir_subtract(b, ir_add(b, magnitude, offset), offset);
}

static Value step_down_to(Builder *b, Value rounded, Value x)
{
    return ir_subtract(b, rounded, ir_and(b, ir_like(b, x, 1), ir_less(b, x, rounded)));
}

Value real_rint(Builder *b, Value x)
{
    return flip_sign(b, round_magnitude(b, real_abs(b, x)), x);
}

Value real_floor(Builder *b, Value x)
{
    return step_down_to(b, real_rint(b, x), x);
}

Value real_ceil(Builder *b, Value x)
{
    return real_negative(b, real_floor(b, real_negative(b, x)));
}

Value real_trunc(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x);
    return flip_sign(b, step_down_to(b, round_magnitude(b, magnitude), magnitude), x);
}

Value real_minimum(Builder *b, Value x, Value y)
{
    return ir_select(b, real_isnan(b, x), x, ir_min(b, x, y));
}

Value real_maximum(Builder *b, Value x, Value y)
{
    return ir_select(b, real_isnan(b, x), x, ir_max(b, x, y));
}

Value real_fmin(Builder *b, Value x, Value y)
{
    return ir_select(b, real_isnan(b, y), x, ir_min(b, x, y));
}

Value real_fmax(Builder *b, Value x, Value y)
{
    return ir_select(b, real_isnan(b, y), x, ir_max(b, x, y));
}

Value real_heaviside(Builder *b, Value x, Value at_zero)
{
    const Value step = ir_select(b, real_isnan(b, x), x, choose(b, is_above(b, x, 0), 1, 0));
    return ir_select(b, is_exactly(b, x, 0), at_zero, step);
}

/* Integers in the order of the floats, with 0 for both zeros. */
static Value rank_of(Builder *b, Value x)
{
    const Value magnitude = as_integer(b, real_abs(b, x));
    return ir_select(b, real_signbit(b, x), subtract_from(b, 0, magnitude), magnitude);
}

/* On the bits, so that it is right on a device that flushes subnormals. */
Value real_nextafter(Builder *b, Value x, Value y)
{
    const Value from = rank_of(b, x), to = rank_of(b, y);
    const Value next = ir_select(b, ir_less(b, from, to), plus(b, from, 1), plus(b, from, -1));
    const Value magnitude = ir_select(b, is_below(b, next, 0), subtract_from(b, 0, next), next);
    const Value side = ir_select(b, is_exactly(b, from, 0), y, x);
    const Value moved = flip_sign(b, as_float(b, magnitude), side);
    return replace_where(b, ir_or(b, real_isnan(b, x), real_isnan(b, y)), NAN,
                         ir_select(b, ir_equal(b, from, to), y, moved));
}

/* The toolkit */

const FloatFormat *float_format(const Builder *b, Value x)
{
    static const FloatFormat narrow = {
        .width = 32,
        .fraction_bits = 23,
        .bias = 127,
        .smallest_normal = FLT_MIN,
        .largest = FLT_MAX,
        .sign_mask = 0x80000000,
        .exponent_mask = 0x7f800000,
        .fraction_mask = 0x007fffff,
    };
    static const FloatFormat wide = {
        .width = 64,
        .fraction_bits = 52,
        .bias = 1023,
        .smallest_normal = DBL_MIN,
        .largest = DBL_MAX,
        .sign_mask = 0x8000000000000000,
        .exponent_mask = 0x7ff0000000000000,
        .fraction_mask = 0x000fffffffffffff,
    };
    return is_wide(b, x) ? &wide : &narrow;
}

Value polynomial_at(Builder *b, const Polynomial *polynomial, Value x)
{
    const double *coefficients = is_wide(b, x) ? polynomial->wide : polynomial->narrow;
    int degree = 0;
    while (coefficients[degree + 1] != 0)
        degree++;
    Value sum = ir_like(b, x, coefficients[degree]);
    while (degree-- > 0)
        sum = ir_multiply_add(b, sum, x, ir_like(b, x, coefficients[degree]));
    return sum;
}

Value odd_series(Builder *b, const Polynomial *tail, Value x)
{
    const Value square = squared(b, x);
    /* Adding zero costs nothing, and keeps the excess from being -0, which would turn -0 to 0. */
    const Value excess =
        ir_multiply_add(b, square, polynomial_at(b, tail, square), ir_like(b, x, 0));
    return ir_multiply_add(b, x, excess, x);
}

Value normalizing_factor(Builder *b, Value magnitude)
{
    const FloatFormat *format = float_format(b, magnitude);
    const Value binade = keep_bits(b, magnitude, format->exponent_mask);
    const Value bounded = at_most(b, binade, ldexp(1, format->bias - 2));
    const Value top = as_integer(b, ir_like(b, magnitude, ldexp(1, format->bias - 1)));
    return as_float(b, ir_subtract(b, top, as_integer(b, bounded)));
}
