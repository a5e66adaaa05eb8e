/* Distributions, from random bits. */
#include "maths/kernels.h"

/* program/bytecode_fuse.c looks for this form. */
Value random_uniform(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const int kept = format->fraction_bits + 1;
    return times(b, to_float(b, shifted_right(b, x, format->width - kept)), ldexp(1, -kept));
}

/* Whole turns reduce exactly. */
static Angle uniform_angle(Builder *b, Value bits)
{
    const Value quarters = times(b, random_uniform(b, bits), 4);
    const double offset = rounding_offset(b, quarters);
    const Value nearest = plus(b, quarters, offset);
    const Value rest = ir_subtract(b, quarters, plus(b, nearest, -offset));
    return (Angle){as_integer(b, nearest), times(b, rest, M_PI_2)};
}

Complex random_normal_pair(Builder *b, Value modulus_bits, Value angle_bits)
{
    const Value complement = subtract_from(b, 1, random_uniform(b, modulus_bits));
    const Value modulus = ir_sqrt(b, times(b, log_of_normal(b, complement), -2));
    return complex_scaled(b, angle_phasor(b, uniform_angle(b, angle_bits)), modulus);
}
