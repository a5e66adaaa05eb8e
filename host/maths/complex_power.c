/* Complex powers, by NumPy's rules. */
#include "maths/kernels.h"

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
