/* The complex exponential, and the hyperbolic and circular functions made from it. Special values
 * are those of C99's Annex G. */
#include "maths/kernels.h"

/* first * factor * second. A zero factor wins even over an infinity or a NaN. */
static Value grow(Builder *b, Factors growth, Value factor)
{
    const Value product = ir_multiply(b, ir_multiply(b, growth.first, factor), growth.second);
    return ir_select(b, is_exactly(b, factor, 0), flip_sign(b, factor, growth.first), product);
}

static Value is_not_finite(Builder *b, Value x)
{
    return ir_not(b, real_isfinite(b, x));
}

/* A power with modulus `growth`, which comes from the real part x. */
static Complex from_polar(Builder *b, Value x, Factors growth, Value angle)
{
    const Complex phasor = phasor_of(b, angle);
    const Value re = ir_multiply(b, ir_multiply(b, growth.first, phasor.re), growth.second);
    const Value im = grow(b, (Factors){real_abs(b, growth.first), growth.second}, phasor.im);
    /* A modulus of zero or infinity shows even where there is no angle. */
    const Value aimless = ir_and(b, real_isinf(b, x), is_not_finite(b, angle));
    const Value no_im = replace_where(b, is_above(b, x, 0), NAN, sign_bit(b, angle));
    return (Complex){ir_select(b, aimless, growth.first, re), ir_select(b, aimless, no_im, im)};
}

Complex complex_exp(Builder *b, Complex z)
{
    return from_polar(b, z.re, exp_factors(b, z.re), z.im);
}

Complex complex_exp2(Builder *b, Complex z)
{
    return from_polar(b, z.re, exp2_factors(b, z.re), times(b, z.im, M_LN2));
}

/* The real part is (e^x - 1) cos y - (1 - cos y). C99 has no such function; as in NumPy, special
 * values are whatever the arithmetic gives. */
Complex complex_expm1(Builder *b, Complex z)
{
    const Complex phasor = phasor_of(b, z.im);
    const Value versine = ir_select(b, is_above(b, phasor.re, 0),
                                    ir_divide(b, squared(b, phasor.im), plus(b, phasor.re, 1)),
                                    subtract_from(b, 1, phasor.re));
    const Value re = ir_subtract(b, ir_multiply(b, real_expm1(b, z.re), phasor.re), versine);
    const Factors growth = exp_factors(b, z.re);
    const Complex power = complex_scaled(b, complex_scaled(b, phasor, growth.first), growth.second);
    return (Complex){ir_select(b, is_above(b, z.re, EXP_DWARFS_ONE), power.re, re), power.im};
}

/* sinh x times a sine or cosine of y. That is NaN for a y that is not finite, yet sinh 0 wins. */
static Value times_sinh(Builder *b, Hyperbolic pair, Value factor)
{
    const Value number =
        replace_where(b, ir_and(b, is_exactly(b, pair.sinh, 0), real_isnan(b, factor)), 1, factor);
    return grow(b, (Factors){pair.sinh, pair.scale}, number);
}

static Value times_cosh(Builder *b, Hyperbolic pair, Value factor)
{
    return grow(b, (Factors){pair.cosh, pair.scale}, factor);
}

/* The result is infinite where x is, even if y gives it no direction. */
static Value keep_infinite(Builder *b, Complex z, Value re)
{
    return replace_where(b, ir_and(b, real_isinf(b, z.re), is_not_finite(b, z.im)), INFINITY, re);
}

Complex complex_sinh(Builder *b, Complex z)
{
    const Hyperbolic pair = hyperbolic_pair(b, z.re);
    const Complex phasor = phasor_of(b, z.im);
    return (Complex){keep_infinite(b, z, times_sinh(b, pair, phasor.re)),
                     times_cosh(b, pair, phasor.im)};
}

Complex complex_cosh(Builder *b, Complex z)
{
    const Hyperbolic pair = hyperbolic_pair(b, z.re);
    const Complex phasor = phasor_of(b, z.im);
    return (Complex){keep_infinite(b, z, times_cosh(b, pair, phasor.re)),
                     times_sinh(b, pair, phasor.im)};
}

/* (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels. */
Complex complex_tanh(Builder *b, Complex z)
{
    /* From here on the imaginary part underflows, and further out the squares would overflow. */
    const double flat = is_wide(b, z.re) ? 400 : 60;
    const Hyperbolic pair = hyperbolic_pair(b, at_least(b, at_most(b, z.re, flat), -flat));
    const Value aimless = ir_and(b, real_isinf(b, z.re), is_not_finite(b, z.im));
    const Complex phasor = phasor_of(b, ir_select(b, aimless, sign_bit(b, z.im), z.im));
    const Value denominator = ir_add(b, squared(b, pair.sinh), squared(b, phasor.re));
    const Value re = ir_divide(b, ir_multiply(b, pair.sinh, pair.cosh), denominator);
    const Value im = ir_divide(b, ir_divide(b, ir_multiply(b, phasor.im, phasor.re), denominator),
                               squared(b, pair.scale));
    return (Complex){ir_select(b, is_exactly(b, z.re, 0), z.re, re),
                     ir_select(b, is_exactly(b, z.im, 0), z.im, im)};
}

Complex complex_sin(Builder *b, Complex z)
{
    return complex_rotated(b, complex_sinh, z);
}

Complex complex_cos(Builder *b, Complex z)
{
    return complex_cosh(b, (Complex){real_negative(b, z.im), z.re});
}

Complex complex_tan(Builder *b, Complex z)
{
    return complex_rotated(b, complex_tanh, z);
}
