/* x^y = e^(y log x). The exponent needs about ten bits more than the format has. */
#include "maths/kernels.h"
#include "maths/pair.h"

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
