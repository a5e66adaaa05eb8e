/* The cube root, and the root of a sum of squares. */
#include "maths/kernels.h"

/* Newton's iteration, for a positive normal x. */
static Value cbrt_of_normal(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    /* The bits of a float are nearly its logarithm, so a third of them is a guess within 3.3%. */
    const int half = format->width / 2;
    const Value third = times(b, shifted_right(b, as_integer(b, x), half), ldexp(1, half) / 3);
    Value root = plus(b, third, ldexp(format->bias * 2.0 / 3 - 0.033, format->fraction_bits));
    for (int steps_left = is_wide(b, x) ? 4 : 3; steps_left > 0; steps_left--) {
        if (steps_left == 1) {
            /* Rounding to two thirds of the bits lands on the root of a perfect cube. */
            const int dropped = format->fraction_bits / 3;
            root = plus(b, as_integer(b, root), ldexp(1, dropped - 1));
            root = keep_bits(b, root, UINT64_MAX << dropped);
        }
        root = as_float(b, root);
        root = times_add(b, ir_subtract(b, ir_divide(b, x, squared(b, root)), root), 1.0 / 3, root);
    }
    return root;
}

Value real_cbrt(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x);
    const Value tiny = is_below(b, magnitude, float_format(b, x)->smallest_normal);
    const Value normal = ir_multiply(b, magnitude, choose(b, tiny, 0x1p54, 1));
    const Value root = ir_multiply(b, cbrt_of_normal(b, normal), choose(b, tiny, 0x1p-18, 1));
    /* Zeros, infinities and NaN are their own roots. Doubling changes none of them, and makes a
     * zero of a subnormal that was taken for one. */
    const Value ordinary = ir_and(b, is_above(b, magnitude, 0), real_isfinite(b, x));
    return ir_select(b, ordinary, flip_sign(b, root, x), ir_add(b, x, x));
}

Value real_hypot(Builder *b, Value x, Value y)
{
    const FloatFormat *format = float_format(b, x);
    const double huge = ldexp(1, (format->bias + 1) * 3 / 4), tiny = 1 / huge;
    const Complex z = {x, y};
    const Value sum = squared_modulus(b, z);

    /* A tiny sum has lost bits, unless x and y are both zero. Merged, their bits are zero then, and
     * otherwise a NaN or at least the larger of the two, which exceeds a tiny sum. */
    const Value floor = ir_min(b, real_abs(b, ir_or(b, x, y)), ir_like(b, x, tiny));
    const Value in_range = ir_max(b, ir_min(b, sum, ir_like(b, x, format->largest)), floor);

    const Value overflowed = is_above(b, sum, 1);
    const Complex scaled = complex_scaled(b, z, choose(b, overflowed, tiny, huge));
    const Value rescaled =
        ir_multiply(b, ir_sqrt(b, squared_modulus(b, scaled)), choose(b, overflowed, huge, tiny));
    return ir_select_rare(b, ir_not_equal(b, sum, in_range),
                          replace_where(b, has_infinite_part(b, z), INFINITY, rescaled),
                          ir_sqrt(b, sum));
}
