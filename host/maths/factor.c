#include "maths/factor.h"

#include "maths/kernels.h"

static const SplitConstant log2_of_e = {{0x1.714p+0, 0x1.47652cp-12},
                                        {0x1.715476p+0, 0x1.4ae0bf85ddf44p-26}};
static const SplitConstant turns_per_radian = {{0x1.45ep-3, 0x1.306dcap-15},
                                               {0x1.45f3068p-3, 0x1.727220a94fe14p-29}};

/* (atan(q) - q) / q^3 in q^2, by Taylor's series, for |q| <= 1/16. */
static const Polynomial arctan_tail = {
    {-1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9},
    {-1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9, -1.0 / 11, 1.0 / 13, -1.0 / 15},
};

/* Angles are measured from the nearest slope that is a whole number of eighths. */
enum { SLOPES = 8 };

/* pair * 2^places, as an I64. */
static Value fixed_point(Builder *b, Pair pair, int places)
{
    return ir_add(b, ir_convert(b, TYPE_I64, times(b, pair.high, ldexp(1, places))),
                  ir_convert(b, TYPE_I64, times(b, pair.low, ldexp(1, places))));
}

/* For the number e^logarithm * 2^(halves / 2), where the logarithm is at most about ln 2 / 2. */
static Factor with_fraction(Builder *b, Value scale, Pair logarithm, Value halves)
{
    enum { PLACES = 62, DROPPED = FACTOR_EXPONENT_SHIFT - (64 - PLACES) };
    const Pair binary =
        pair_product(b, shortened(b, logarithm), pair_constant(b, &log2_of_e, halves));
    const Value part = fixed_point(b, binary, PLACES);
    const Value whole = ir_convert(b, TYPE_I64, ir_convert(b, TYPE_I32, halves));
    return (Factor){scale,
                    ir_add(b, shifted_left(b, whole, 63 - FACTOR_EXPONENT_SHIFT),
                           ir_shift_right_signed(b, part, ir_like(b, part, DROPPED))),
                    ir_add(b, shifted_left(b, whole, 63), shifted_left(b, part, 64 - PLACES)),
                    NO_VALUE};
}

static Value is_ordinary(Builder *b, Value magnitude)
{
    return ir_and(b, is_above(b, magnitude, 0), is_below(b, magnitude, INFINITY));
}

static Factor real_factor(Builder *b, Value x, bool few)
{
    const Value one = ir_like(b, x, 1), ordinary = is_ordinary(b, real_abs(b, x));
    const Value magnitude = ir_select(b, ordinary, real_abs(b, x), one);
    const Value normalizer = normalizing_factor(b, magnitude);
    const LogReduction parts = log_reduce(b, ir_multiply(b, magnitude, normalizer));
    const Value exponent = ir_subtract(b, parts.exponent, log_reduce(b, normalizer).exponent);
    const Value scale = ir_select(b, ordinary, flip_sign(b, few ? parts.mantissa : one, x), x);
    if (few)
        return (Factor){scale, ir_convert(b, TYPE_I32, exponent), NO_VALUE, NO_VALUE};
    return with_fraction(b, scale, pair_log_of_mantissa(b, parts.mantissa), times(b, exponent, 2));
}

/* For x >= y >= 0, where x is normal and under 4. */
static Value turns_in_first_octant(Builder *b, Value x, Value y)
{
    const double offset = rounding_offset(b, x) / SLOPES;
    const Value slope = plus(b, plus(b, ir_divide(b, y, x), offset), -offset);
    /* Turning back by the slope is exact for the part across, which nearly cancels. */
    const Pair xs = short_pair(b, x), ys = short_pair(b, y);
    const Value across = ir_subtract(b, ir_subtract(b, y, ir_multiply(b, slope, xs.high)),
                                     ir_multiply(b, slope, xs.low));
    const Pair along =
        short_sum(b, x, (Pair){ir_multiply(b, slope, ys.high), ir_multiply(b, slope, ys.low)});
    const Value inverse = ir_divide(b, ir_like(b, x, 1), pair_value(b, along));
    const Value rough = ir_multiply(b, across, inverse), high = high_half(b, rough);
    const Value left = ir_subtract(b, ir_subtract(b, across, ir_multiply(b, high, along.high)),
                                   ir_multiply(b, high, along.low));
    const Value square = squared(b, rough);
    const Value low =
        ir_multiply_add(b, ir_multiply(b, rough, square), polynomial_at(b, &arctan_tail, square),
                        ir_multiply(b, left, inverse));
    const Pair rest = pair_product(b, (Pair){high, low}, pair_constant(b, &turns_per_radian, x));

    Value start = ir_bits(b, TYPE_I64, 0);
    for (int k = 1; k <= SLOPES; k++) {
        const long double turns = atanl((long double)k / SLOPES) / (2 * M_PIl);
        start = ir_select(b, is_exactly(b, slope, (double)k / SLOPES),
                          ir_bits(b, TYPE_I64, (uint64_t)llroundl(ldexpl(turns, 64))), start);
    }
    return ir_add(b, start, fixed_point(b, rest, 64));
}

/* `mirror` - turns, where the mask is set. */
static Value reflected(Builder *b, Value mask, uint64_t mirror, Value turns)
{
    return ir_select(b, mask, ir_subtract(b, ir_bits(b, TYPE_I64, mirror), turns), turns);
}

static Factor complex_factor(Builder *b, Complex z)
{
    const Value re = real_abs(b, z.re), im = real_abs(b, z.im), one = ir_like(b, re, 1);
    const Value steep = ir_less(b, re, im);
    const Value larger = ir_select(b, steep, im, re), smaller = ir_select(b, steep, re, im);
    const Value ordinary = ir_and(b, is_ordinary(b, larger), ir_less_equal(b, smaller, larger));
    /* An infinite number keeps its direction. */
    const Value normalizer = ir_select(b, ordinary, normalizing_factor(b, larger), one);
    const Value x = ir_select(b, ordinary, ir_multiply(b, larger, normalizer), one);
    const Value y = ir_select(b, ordinary, ir_multiply(b, smaller, normalizer),
                              ir_and(b, one, real_isinf(b, smaller)));

    const Pair x_squared = pair_product(b, short_pair(b, x), short_pair(b, x));
    const Pair y_squared = pair_product(b, short_pair(b, y), short_pair(b, y));
    Pair norm = short_sum(b, x_squared.high, y_squared);
    norm.low = ir_add(b, norm.low, x_squared.low);
    const Value rounded = pair_value(b, norm);
    const Value lost = ir_add(b, ir_subtract(b, norm.high, rounded), norm.low);
    const LogReduction parts = log_reduce(b, rounded);
    const Pair log_norm = pair_log_of_mantissa(b, parts.mantissa);
    const Pair log_modulus = {times(b, log_norm.high, 0.5),
                              times(b, ir_add(b, log_norm.low, ir_divide(b, lost, rounded)), 0.5)};
    Factor factor =
        with_fraction(b, ir_select(b, ordinary, one, ir_add(b, re, im)), log_modulus,
                      times_add(b, log_reduce(b, normalizer).exponent, -2, parts.exponent));

    factor.turns = reflected(b, steep, (uint64_t)1 << 62, turns_in_first_octant(b, x, y));
    factor.turns = reflected(b, real_signbit(b, z.re), (uint64_t)1 << 63, factor.turns);
    factor.turns = reflected(b, real_signbit(b, z.im), 0, factor.turns);
    return factor;
}

Factor factor_of(Builder *b, Complex z, bool few)
{
    return z.im == NO_VALUE ? real_factor(b, z.re, few) : complex_factor(b, z);
}
