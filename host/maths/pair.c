#include "maths/kernels.h"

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
