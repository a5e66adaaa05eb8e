/* Powers and roots. x^y = e^(y log x), whose exponent needs about ten bits more than the format
 * has. */
#include "maths/kernels.h"

/* log x as a short pair, for a finite x above zero. */
static Pair precise_log(Builder *b, Value x)
{
    const Value tiny = is_below(b, x, float_format(b, x)->smallest_normal);
    const LogReduction reduction = log_reduce(b, ir_multiply(b, x, choose(b, tiny, 0x1p54, 1)));
    const Value exponent = ir_add(b, reduction.exponent, choose(b, tiny, -54, 0));

    const double *ln2 = split_parts(b, &split_ln2, x);
    Pair log_m = pair_log_of_mantissa(b, reduction.mantissa);
    log_m.low = times_add(b, exponent, ln2[1], log_m.low);
    return short_sum(b, times(b, exponent, ln2[0]), log_m);
}

/* Only the last addition rounds by much, so a power that the format can hold comes out exactly. */
static Value precise_exp(Builder *b, Pair x)
{
    const ExpReduction reduction = exp_reduce(b, pair_value(b, x));
    const double *ln2 = split_parts(b, &split_ln2, x.high);
    const Pair rest = {times_add(b, reduction.n, -ln2[0], x.high),
                       times_add(b, reduction.n, -ln2[1], x.low)};
    const Value r = pair_value(b, rest), leading = plus(b, rest.high, 1);
    const Value lost = ir_add(b, ir_add(b, subtract_from(b, 1, leading), rest.high), rest.low);
    const Value tail = ir_multiply_add(b, squared(b, r), exp_series_tail(b, r), lost);
    return exp_finish(b, ir_add(b, leading, tail), reduction);
}

/* x^y where x is not positive and finite, or y is NaN, given |x|^y for the other finite x. */
static Value special_power(Builder *b, Value x, Value y, Value of_magnitude)
{
    const Value zero = is_exactly(b, x, 0), extreme = ir_or(b, zero, real_isinf(b, x));
    const Value limit = choose(b, ir_xor(b, zero, is_below(b, y, 0)), 0, INFINITY);
    const Value half = times(b, y, 0.5);
    const Value whole = ir_equal(b, real_rint(b, y), y);
    const Value odd = ir_and(b, whole, ir_not_equal(b, real_rint(b, half), half));
    const Value undefined = ir_and(b, is_below(b, x, 0), ir_not(b, whole));

    Value power = ir_select(b, extreme, limit, replace_where(b, undefined, NAN, of_magnitude));
    power = flip_sign(b, power, ir_and(b, x, odd));
    power = replace_where(b, ir_or(b, real_isnan(b, x), real_isnan(b, y)), NAN, power);
    return replace_where(b, ir_or(b, is_exactly(b, x, 1), is_exactly(b, y, 0)), 1, power);
}

Value real_power(Builder *b, Value x, Value y)
{
    /* Any larger exponent acts as an infinite one, and could overflow the pairs. */
    const double decisive = 0x1p64;
    const Value bounded = at_least(b, at_most(b, y, decisive), -decisive);
    const Value of_magnitude =
        precise_exp(b, pair_product(b, short_pair(b, bounded), precise_log(b, real_abs(b, x))));
    const Value ordinary = ir_and(b, is_above(b, x, 0), is_below(b, x, INFINITY));
    return ir_select_rare(b, ir_or(b, ir_not(b, ordinary), real_isnan(b, y)),
                          special_power(b, x, y, of_magnitude), of_magnitude);
}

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

/* Pairs */

/* (3 atanh(s) / s - 3 - s^2) / s^4 in s^2, for |s| <= 0.1717. The relative error in atanh s is
 * 2^-36.8 and 2^-66.3. */
static const Polynomial atanh_far_tail = {
    {0.6000023, 0.42820632, 0.35129592},
    {0.6000000000000341, 0.4285714285513823, 0.3333333378196038, 0.2727267636177576,
     0.23080145010897893, 0.1988500991312798, 0.1979656378321407},
};

static const SplitConstant two_thirds = {{0x1.554p-1, 0x1.555556p-13},
                                         {0x1.555555p-1, 0x1.5555555555555p-27}};

Value pair_value(Builder *b, Pair pair)
{
    return ir_add(b, pair.high, pair.low);
}

Pair short_pair(Builder *b, Value x)
{
    const Value high = high_half(b, x);
    return (Pair){high, ir_subtract(b, x, high)};
}

Pair short_sum(Builder *b, Value x, Pair y)
{
    const Value high = high_half(b, ir_add(b, x, pair_value(b, y)));
    return (Pair){high, ir_add(b, ir_add(b, ir_subtract(b, x, high), y.high), y.low)};
}

Pair shortened(Builder *b, Pair pair)
{
    const Value high = high_half(b, pair_value(b, pair));
    return (Pair){high, ir_add(b, ir_subtract(b, pair.high, high), pair.low)};
}

Pair pair_product(Builder *b, Pair x, Pair y)
{
    return (Pair){ir_multiply(b, x.high, y.high),
                  ir_multiply_add(b, x.high, y.low, ir_multiply(b, x.low, pair_value(b, y)))};
}

/* (m - 1) / (m + 1) as a short pair. */
static Pair atanh_argument(Builder *b, Value m)
{
    const Value numerator = plus(b, m, -1), rounded_sum = plus(b, m, 1);
    const Value sum_high = high_half(b, rounded_sum);
    const Value sum_low = ir_subtract(b, m, plus(b, sum_high, -1));
    const Value inverse = ir_divide(b, ir_like(b, m, 1), rounded_sum);
    const Value high = high_half(b, ir_multiply(b, numerator, inverse));
    const Value left = ir_subtract(b, ir_subtract(b, numerator, ir_multiply(b, high, sum_high)),
                                   ir_multiply(b, high, sum_low));
    return (Pair){high, ir_multiply(b, left, inverse)};
}

/* log m = 2/3 s (3 + s^2 + ...). */
Pair pair_log_of_mantissa(Builder *b, Value m)
{
    const Pair s = atanh_argument(b, m);
    Pair terms = pair_product(b, s, s);
    const Value square = pair_value(b, terms);
    terms.low = ir_multiply_add(b, squared(b, square), polynomial_at(b, &atanh_far_tail, square),
                                terms.low);
    const Pair series = shortened(b, pair_product(b, s, short_sum(b, ir_like(b, m, 3), terms)));
    return pair_product(b, series, pair_constant(b, &two_thirds, m));
}
