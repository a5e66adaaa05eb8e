#include "maths/toolkit.h"

#include <float.h>

const FloatFormat *float_format(const Builder *b, Value x)
{
    static const FloatFormat narrow = {
        .type = TYPE_F32,
        .integer = TYPE_I32,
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
        .type = TYPE_F64,
        .integer = TYPE_I64,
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
