/* Complex products, quotients, roots and powers. */
#include "maths/kernels.h"

static Complex private_complex(Builder *b, Value mask, Complex z, int tag)
{
    return (Complex){private_copy(b, mask, z.re, tag), private_copy(b, mask, z.im, tag)};
}

/* long_way(z, w) where the seldom set mask is, and `usual` elsewhere. */
static Complex complex_select_rare(Builder *b, Value mask, ComplexBinary *long_way, Complex z,
                                   Complex w, Complex usual)
{
    const Value re = long_way(b, private_complex(b, mask, z, 1), private_complex(b, mask, w, 1)).re;
    const Value im = long_way(b, private_complex(b, mask, z, 2), private_complex(b, mask, w, 2)).im;
    return (Complex){ir_select_rare(b, mask, re, usual.re), ir_select_rare(b, mask, im, usual.im)};
}

Complex complex_multiply(Builder *b, Complex z, Complex w)
{
    /* Unlike a flipped bit, compilers fold this negation into the multiply-add. */
    const Value minus = subtract_from(b, -0.0, ir_multiply(b, z.im, w.im));
    return (Complex){ir_multiply_add(b, z.re, w.re, minus),
                     ir_multiply_add(b, z.re, w.im, ir_multiply(b, z.im, w.re))};
}

static Value is_mostly_real(Builder *b, Complex z)
{
    return ir_less_equal(b, real_abs(b, z.im), real_abs(b, z.re));
}

/* Smith's method: w over its larger part is (1, ratio) or (ratio, 1). */
typedef struct {
    Value mostly_real, ratio, denominator;
} Slope;

static Slope slope_of(Builder *b, Complex w)
{
    const Value mostly_real = is_mostly_real(b, w);
    const Value larger = ir_select(b, mostly_real, w.re, w.im);
    const Value smaller = ir_select(b, mostly_real, w.im, w.re);
    const Value ratio = ir_divide(b, smaller, larger);
    return (Slope){mostly_real, ratio, ir_multiply_add(b, smaller, ratio, larger)};
}

/* The quotient as NumPy computes it, which settles what zeros, infinities and overflow give. */
static Complex divide_by_slope(Builder *b, Complex z, Complex w)
{
    const Slope slope = slope_of(b, w);
    const Value one = ir_like(b, z.re, 1);
    const Value c = ir_select(b, slope.mostly_real, one, slope.ratio);
    const Value d = ir_select(b, slope.mostly_real, slope.ratio, one);
    const Complex numerator = complex_multiply(b, z, (Complex){c, real_negative(b, d)});
    const Complex quotient = {ir_divide(b, numerator.re, slope.denominator),
                              ir_divide(b, numerator.im, slope.denominator)};
    const Value zero = ir_and(b, is_exactly(b, w.re, 0), is_exactly(b, w.im, 0));
    return complex_select(b, zero, complex_scaled(b, z, ir_like(b, z.re, INFINITY)), quotient);
}

/* z conj(w) / |w|^2, after an exact scaling that brings w near 1 and so z near the result. The
 * products are not fused, so that z / z is exactly 1. */
Complex complex_divide(Builder *b, Complex z, Complex w)
{
    /* With the larger part's sign on both sides of the fraction, zeros get NumPy's signs. */
    const Value larger = ir_select(b, is_mostly_real(b, w), w.re, w.im);
    const Value factor = normalizing_factor(b, larger);
    const Complex top = complex_scaled(b, z, factor), bottom = complex_scaled(b, w, factor);
    const Complex along = {flip_sign(b, bottom.re, larger), flip_sign(b, bottom.im, larger)};
    const Value denominator =
        ir_add(b, ir_multiply(b, bottom.re, along.re), ir_multiply(b, bottom.im, along.im));
    const Value re = ir_add(b, ir_multiply(b, top.re, along.re), ir_multiply(b, top.im, along.im));
    const Value im =
        ir_subtract(b, ir_multiply(b, top.im, along.re), ir_multiply(b, top.re, along.im));
    const Complex usual = {ir_divide(b, re, denominator), ir_divide(b, im, denominator)};
    const Value failed = ir_not(b, real_isfinite(b, ir_add(b, usual.re, usual.im)));
    return complex_select_rare(b, failed, divide_by_slope, z, w, usual);
}

Complex complex_reciprocal(Builder *b, Complex z)
{
    /* The scaling keeps the denominator from overflowing or losing bits. */
    const Value factor = normalizing_factor(b, larger_part(b, z));
    const Slope slope = slope_of(b, complex_scaled(b, z, factor));
    const Value inverse = ir_divide(b, ir_like(b, z.re, 1), slope.denominator);
    const Value larger = ir_multiply(b, inverse, factor);
    const Value smaller = ir_multiply(b, ir_multiply(b, slope.ratio, inverse), factor);
    return (Complex){ir_select(b, slope.mostly_real, larger, smaller),
                     real_negative(b, ir_select(b, slope.mostly_real, smaller, larger))};
}

/* One part of the sign of a number with an infinite part. */
static Value sign_at_infinity(Builder *b, Value part, Value other)
{
    const Value unit = replace_where(b, real_isinf(b, other), NAN, real_sign(b, part));
    return ir_and(b, unit, real_isinf(b, part));
}

Complex complex_sign(Builder *b, Complex z)
{
    const Complex scaled = complex_scaled(b, z, normalizing_factor(b, larger_part(b, z)));
    const Value modulus = ir_sqrt(b, squared_modulus(b, scaled));
    const Value zero = is_exactly(b, modulus, 0), infinite = has_infinite_part(b, z);
    const Value re = replace_where(b, zero, 0, ir_divide(b, scaled.re, modulus));
    const Value im = replace_where(b, zero, 0, ir_divide(b, scaled.im, modulus));
    return (Complex){ir_select_rare(b, infinite, sign_at_infinity(b, z.re, z.im), re),
                     ir_select_rare(b, infinite, sign_at_infinity(b, z.im, z.re), im)};
}

/* The root's larger part is sqrt((|x| + |z|) / 2), and twice the product of its parts is y. */
Complex complex_sqrt(Builder *b, Complex z)
{
    const FloatFormat *format = float_format(b, z.re);
    /* A power of two near the root, from half the exponent; and its inverse. */
    const Value one = as_integer(b, ir_like(b, z.re, 1));
    const Value halved = shifted_right(b, ir_add(b, as_integer(b, larger_part(b, z)), one), 1);
    const Value scale = keep_bits(b, halved, format->exponent_mask);
    const Value inverse = as_float(b, ir_subtract(b, ir_add(b, one, one), scale));

    const Complex scaled = complex_scaled(b, complex_scaled(b, z, inverse), inverse);
    const Value sum = ir_add(b, real_abs(b, scaled.re), ir_sqrt(b, squared_modulus(b, scaled)));
    const Value root = ir_multiply(b, ir_sqrt(b, times(b, sum, 0.5)), as_float(b, scale));
    const Value larger = replace_where(b, has_infinite_part(b, z), INFINITY, root);
    const Value doubled = at_least(b, ir_add(b, larger, larger), format->smallest_normal);
    const Value smaller =
        replace_where(b, real_isinf(b, z.im), INFINITY, ir_divide(b, real_abs(b, z.im), doubled));
    const Value left = is_below(b, z.re, 0);
    return (Complex){ir_select(b, left, smaller, larger),
                     flip_sign(b, ir_select(b, left, larger, smaller), z.im)};
}

/* Powers, by NumPy's rules */

/* NumPy multiplies for integer exponents of smaller magnitude than this. */
enum { MULTIPLYING_LIMIT = 100 };

static Complex real_constant(Builder *b, Value like, double value)
{
    return (Complex){ir_like(b, like, value), ir_like(b, like, 0)};
}

/* z^n for n = w.re, a non-zero integer within the limit, by repeated squaring. */
static Complex integer_power(Builder *b, Complex z, Complex w)
{
    const Value n = as_integer(b, plus(b, real_abs(b, w.re), rounding_offset(b, w.re)));
    const Complex one = real_constant(b, z.re, 1);
    Complex power = z, square = z;
    for (int bit = 1; 2 * bit < MULTIPLYING_LIMIT; bit *= 2) {
        square = complex_multiply(b, square, square);
        /* The first factor is taken as it is: even a product with 1 spoils an infinity. */
        const Value first = is_exactly(b, keep_bits(b, n, 2 * bit - 1), 0);
        const Complex product =
            complex_select(b, first, square, complex_multiply(b, power, square));
        power = complex_select(b, is_exactly(b, keep_bits(b, n, 2 * bit), 0), power, product);
    }
    return complex_select(b, is_below(b, w.re, 0), complex_divide(b, one, power), power);
}

/* The direction of an infinite number, in parts of 0 or 1; any other number with NaN as 0. */
static Complex without_nan(Builder *b, Complex z)
{
    const Complex direction = {real_copysign(b, choose(b, real_isinf(b, z.re), 1, 0), z.re),
                               real_copysign(b, choose(b, real_isinf(b, z.im), 1, 0), z.im)};
    const Complex numbers = {replace_where(b, real_isnan(b, z.re), 0, z.re),
                             replace_where(b, real_isnan(b, z.im), 0, z.im)};
    return complex_select(b, has_infinite_part(b, z), direction, numbers);
}

/* C99's product where the plain one is all NaN: an infinite factor makes it infinite. */
static Complex recover_infinity(Builder *b, Complex z, Complex w)
{
    const Value infinite = ir_or(b, has_infinite_part(b, z), has_infinite_part(b, w));
    return complex_scaled(b, complex_multiply(b, without_nan(b, z), without_nan(b, w)),
                          choose(b, infinite, INFINITY, NAN));
}

/* e^(w log z). As in NumPy, the error grows with |w log z|. */
static Complex general_power(Builder *b, Complex z, Complex w)
{
    const Complex log = complex_log(b, z), product = complex_multiply(b, w, log);
    const Value lost = ir_and(b, real_isnan(b, product.re), real_isnan(b, product.im));
    return complex_exp(b, complex_select_rare(b, lost, recover_infinity, w, log, product));
}

static Complex half_power(Builder *b, Complex z, Complex w)
{
    (void)w;
    return complex_sqrt(b, z);
}

Complex complex_power(Builder *b, Complex z, Complex w)
{
    const Value real = is_exactly(b, w.im, 0);
    const Value small_integer = ir_and(b, ir_equal(b, real_rint(b, w.re), w.re),
                                       is_below(b, real_abs(b, w.re), MULTIPLYING_LIMIT));
    Complex power = general_power(b, z, w);
    power = complex_select_rare(b, ir_and(b, real, small_integer), integer_power, z, w, power);

    const Value zero_base = ir_and(b, is_exactly(b, z.re, 0), is_exactly(b, z.im, 0));
    const Value of_zero = choose(b, is_above(b, w.re, 0), 0, NAN);
    power = complex_select(b, zero_base, (Complex){of_zero, of_zero}, power);

    /* NumPy's ** takes the square root for this exponent, so that (-4 + 0j) ** 0.5 is just 2j. */
    const Value half = ir_and(b, real, is_exactly(b, w.re, 0.5));
    power = complex_select_rare(b, half, half_power, z, w, power);
    return complex_select(b, ir_and(b, real, is_exactly(b, w.re, 0)), real_constant(b, z.re, 1),
                          power);
}
