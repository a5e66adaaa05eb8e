/* The complex logarithm, and the inverse circular and hyperbolic functions. Branch cuts and special
 * values are those of C99's Annex G. */
#include "maths/kernels.h"

/* Beyond this, 1 is lost beside z^2 in both widths, and z^2 is still finite. */
#define FAR_FROM_ORIGIN 0x1p30

/* log |z|. Near |z| = 1 it is taken from `near_one`, which is z - 1 or a mirror image of that. */
static Value log_modulus(Builder *b, Complex z, Complex near_one)
{
    const Value factor = normalizing_factor(b, larger_part(b, z));
    const Value scaled_square = squared_modulus(b, complex_scaled(b, z, factor));
    const Value exponent = times(b, log_reduce(b, factor).exponent, -2);

    const Value near = is_below(b, larger_part(b, near_one), 0.5);
    const Value excess =
        ir_multiply_add(b, near_one.re, plus(b, near_one.re, 2), squared(b, near_one.im));
    const Value square = plus(b, excess, 1), error = ir_subtract(b, excess, plus(b, square, -1));

    const Value log = log_of_sum(b, ir_select(b, near, square, scaled_square),
                                 ir_and(b, error, near), replace_where(b, near, 0, exponent));
    return replace_where(b, has_infinite_part(b, z), INFINITY, times(b, log, 0.5));
}

Complex complex_log(Builder *b, Complex z)
{
    const Value smaller = ir_min(b, real_abs(b, z.im), real_abs(b, z.re));
    const Complex near_one = {plus(b, larger_part(b, z), -1), smaller};
    return (Complex){log_modulus(b, z, near_one), real_arctan2(b, z.im, z.re)};
}

Complex complex_log2(Builder *b, Complex z)
{
    return complex_scaled(b, complex_log(b, z), ir_like(b, z.re, M_LOG2E));
}

Complex complex_log10(Builder *b, Complex z)
{
    return complex_scaled(b, complex_log(b, z), ir_like(b, z.re, M_LOG10E));
}

Complex complex_log1p(Builder *b, Complex z)
{
    const Complex sum = {plus(b, z.re, 1), z.im};
    return (Complex){log_modulus(b, sum, z), real_arctan2(b, sum.im, sum.re)};
}

static Value is_far(Builder *b, Complex z)
{
    return ir_or(b, is_above(b, real_abs(b, z.re), FAR_FROM_ORIGIN),
                 is_above(b, real_abs(b, z.im), FAR_FROM_ORIGIN));
}

/* Half of |z|, which cannot overflow. */
static Value half_modulus(Builder *b, Complex z)
{
    return real_hypot(b, times(b, z.re, 0.5), times(b, z.im, 0.5));
}

/* arcsin z = arctan2(x, adjacent) + i height, for y >= 0. */
typedef struct {
    Value adjacent, height;
} Arc;

/* Kahan's way, from the roots of 1 - z and 1 + z: no sum cancels. */
static Arc arc_of(Builder *b, Complex z)
{
    const Value y = real_abs(b, z.im), far = is_far(b, z);
    const Complex below = complex_sqrt(b, (Complex){subtract_from(b, 1, z.re), y});
    const Complex above = complex_sqrt(b, (Complex){plus(b, z.re, 1), y});
    const Value adjacent =
        ir_multiply_add(b, below.re, above.re, ir_multiply(b, below.im, above.im));
    const Value sinh = ir_multiply_add(b, below.re, above.im, ir_multiply(b, below.im, above.re));

    /* Far out the height is log 2|z|, which is arcsinh(|z| / 2) + log 2. */
    const Complex own = {private_copy(b, far, z.re, 1), private_copy(b, far, y, 1)};
    const Value height = real_arcsinh(b, ir_select_rare(b, far, half_modulus(b, own), sinh));
    /* On the imaginary axis the angle does not depend on y, which may be NaN. */
    return (Arc){replace_where(b, is_exactly(b, z.re, 0), 1, ir_select(b, far, y, adjacent)),
                 ir_add(b, height, choose(b, far, M_LN2, 0))};
}

Complex complex_arcsin(Builder *b, Complex z)
{
    const Arc arc = arc_of(b, z);
    return (Complex){real_arctan2(b, z.re, arc.adjacent), flip_sign(b, arc.height, z.im)};
}

Complex complex_arccos(Builder *b, Complex z)
{
    const Arc arc = arc_of(b, z);
    return (Complex){real_arctan2(b, arc.adjacent, z.re),
                     real_negative(b, flip_sign(b, arc.height, z.im))};
}

Complex complex_arcsinh(Builder *b, Complex z)
{
    return complex_rotated(b, complex_arcsin, z);
}

Complex complex_arccosh(Builder *b, Complex z)
{
    const Arc arc = arc_of(b, z);
    return (Complex){arc.height, flip_sign(b, real_arctan2(b, arc.adjacent, z.re), z.im)};
}

/* The real part of arctanh z for x >= 0: log(1 + 4x / |1 - z|^2) / 4. */
static Value arctanh_real_part(Builder *b, Complex z)
{
    const Complex gap = {subtract_from(b, 1, z.re), z.im};
    const Value ratio = ir_divide(b, times(b, z.re, 4), squared_modulus(b, gap));
    const Value usual = times(b, log1p_scaled(b, ratio, ir_like(b, ratio, 0)), 0.25);

    /* Beside the pole, where y^2 may underflow, it is log(2 / |y|) / 2. */
    const Value y = real_abs(b, z.im);
    const Value at_pole = ir_and(b, is_exactly(b, z.re, 1), is_below(b, y, 1 / FAR_FROM_ORIGIN));
    const Value log_y = real_log(b, private_copy(b, at_pole, y, 1));
    const Value near =
        ir_select_rare(b, at_pole, times(b, subtract_from(b, M_LN2, log_y), 0.5), usual);

    /* Far out it is x / |z|^2. */
    const Value far = is_far(b, z);
    const Complex own = {private_copy(b, far, z.re, 1), private_copy(b, far, y, 1)};
    const Value inverse =
        replace_where(b, has_infinite_part(b, own), 0, complex_reciprocal(b, own).re);
    return replace_where(b, is_exactly(b, z.re, 0), 0, ir_select_rare(b, far, inverse, near));
}

Complex complex_arctanh(Builder *b, Complex z)
{
    const Value x = real_abs(b, z.re);
    const Value cosine =
        ir_subtract(b, ir_multiply(b, subtract_from(b, 1, x), plus(b, x, 1)), squared(b, z.im));
    const Value angle = real_arctan2(b, ir_add(b, z.im, z.im), cosine);
    /* Where twice y is infinite, the angle is a half turn whatever x is. */
    const Value upright = real_isinf(b, ir_add(b, z.im, z.im));
    const Value known = ir_and(b, upright, ir_or(b, real_isinf(b, z.im), ir_equal(b, x, x)));
    const Value half_turn = flip_sign(b, ir_like(b, x, M_PI), z.im);
    return (Complex){flip_sign(b, arctanh_real_part(b, (Complex){x, z.im}), z.re),
                     times(b, ir_select(b, known, half_turn, angle), 0.5)};
}

Complex complex_arctan(Builder *b, Complex z)
{
    return complex_rotated(b, complex_arctanh, z);
}
