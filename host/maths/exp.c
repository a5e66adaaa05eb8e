/* Exponentials: e^x = 2^n e^r, with a polynomial for the small r. */
#include "maths/kernels.h"

const SplitConstant split_ln2 = {{0x1.62e4p-1, 0x1.7f7d1cp-20},
                                 {0x1.62e42fefa3p-1, 0x1.3de6af278ece6p-42}};

/* (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2. The relative error in e^r - 1 is 2^-25.8 and 2^-54.8. */
static const Polynomial series_tail = {
    {0.49999997, 0.16666543, 0.0416672, 0.008366579, 0.0013882493},
    {0.5000000000000006, 0.16666666666666588, 0.041666666666576126, 0.008333333333389798,
     0.001388888893179061, 0.0001984126971877801, 2.4801504983318028e-05, 2.7557407417294233e-06,
     2.762615985190402e-07, 2.505393123550771e-08},
};

/* Leaves n's exponent field in the low bits of a sum. */
static double biased_offset(const Builder *b, Value x)
{
    return rounding_offset(b, x) + float_format(b, x)->bias;
}

static Value power_from_field(Builder *b, Value field)
{
    return as_float(b, shifted_left(b, field, float_format(b, field)->fraction_bits));
}

/* The largest |n| for which a fraction times 2^n is normal. */
static double normal_reach(const Builder *b, Value x)
{
    return float_format(b, x)->bias - 2;
}

ExpReduction exp_reduce(Builder *b, Value x)
{
    const double offset = biased_offset(b, x), *ln2 = split_parts(b, &split_ln2, x);
    const Value offset_n = times_add(b, x, M_LOG2E, ir_like(b, x, offset));
    const Value n = plus(b, offset_n, -offset);
    return (ExpReduction){offset_n, n, times_add(b, n, -ln2[1], times_add(b, n, -ln2[0], x))};
}

/* The same for 2^x. */
static ExpReduction exp2_reduce(Builder *b, Value x)
{
    const double offset = biased_offset(b, x);
    const Value offset_n = plus(b, x, offset), n = plus(b, offset_n, -offset);
    return (ExpReduction){offset_n, n, times(b, ir_subtract(b, x, n), M_LN2)};
}

Value exp_series_tail(Builder *b, Value r)
{
    return polynomial_at(b, &series_tail, r);
}

static Value exp_of_rest(Builder *b, Value r)
{
    const Value one = ir_like(b, r, 1);
    return ir_multiply_add(b, ir_multiply_add(b, exp_series_tail(b, r), r, one), r, one);
}

/* Splits 2^n in halves. Beyond twice the normal reach the fraction means nothing. */
static Factors scale_in_halves(Builder *b, Value fraction, Value n)
{
    const double offset = biased_offset(b, n), reach = 2 * normal_reach(b, n);
    const Value offset_half = times_add(b, n, 0.5, ir_like(b, n, offset));
    const Value offset_rest = plus(b, ir_subtract(b, n, plus(b, offset_half, -offset)), offset);
    const Value first = ir_multiply(b, fraction, power_from_field(b, offset_half));
    const Value far = is_above(b, real_abs(b, n), reach);
    const Value limit = ir_and(b, ir_like(b, n, INFINITY), is_above(b, n, 0));
    return (Factors){ir_select(b, far, limit, first),
                     replace_where(b, far, 1, power_from_field(b, offset_rest))};
}

Value exp_finish(Builder *b, Value fraction, ExpReduction reduction)
{
    const Factors factors = scale_in_halves(b, fraction, reduction.n);
    const Value extreme = is_above(b, real_abs(b, reduction.n), normal_reach(b, fraction));
    return ir_select_rare(b, extreme, ir_multiply(b, factors.first, factors.second),
                          ir_multiply(b, fraction, power_from_field(b, reduction.offset_n)));
}

Factors exp_factors(Builder *b, Value x)
{
    const ExpReduction reduction = exp_reduce(b, x);
    return scale_in_halves(b, exp_of_rest(b, reduction.rest), reduction.n);
}

Factors exp2_factors(Builder *b, Value x)
{
    const ExpReduction reduction = exp2_reduce(b, x);
    return scale_in_halves(b, exp_of_rest(b, reduction.rest), reduction.n);
}

Value expm1_reduced(Builder *b, ExpReduction reduction)
{
    const Value r = reduction.rest, power = power_from_field(b, reduction.offset_n);
    const Value excess = ir_multiply_add(b, squared(b, r), exp_series_tail(b, r), r);
    return ir_multiply_add(b, power, excess, plus(b, power, -1));
}

Value real_exp(Builder *b, Value x)
{
    const ExpReduction reduction = exp_reduce(b, x);
    return exp_finish(b, exp_of_rest(b, reduction.rest), reduction);
}

Value real_exp2(Builder *b, Value x)
{
    const ExpReduction reduction = exp2_reduce(b, x);
    return exp_finish(b, exp_of_rest(b, reduction.rest), reduction);
}

Value real_expm1(Builder *b, Value x)
{
    const Value bounded = at_least(b, x, -EXP_DWARFS_ONE);
    const Value usual = ir_or(b, expm1_reduced(b, exp_reduce(b, bounded)), sign_bit(b, x));
    const Factors large = exp_factors(b, bounded);
    return ir_select_rare(b, is_above(b, x, EXP_DWARFS_ONE),
                          ir_multiply(b, large.first, large.second), usual);
}
