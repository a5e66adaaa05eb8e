/* Exponentials and hyperbolic functions. e^x = 2^n e^r, with a polynomial for the small r. */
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

/* Hyperbolic functions from e^x - 1, and their inverses from log(1 + x) */

/* From here on, sqrt(x^2 + 1) and sqrt(x^2 - 1) round to x in both widths. */
#define SQUARE_DWARFS_ONE 0x1p28

static Value is_large(Builder *b, Value x)
{
    return is_above(b, real_abs(b, x), EXP_DWARFS_ONE);
}

/* e^|x| / 2. */
static Factors half_growth(Builder *b, Value x)
{
    const Factors growth = exp_factors(b, real_abs(b, x));
    return (Factors){times(b, growth.first, 0.5), growth.second};
}

/* |sinh x| and cosh x, for an x that is not large. */
static Hyperbolic moderate_pair(Builder *b, Value x)
{
    const Value excess = expm1_reduced(b, exp_reduce(b, real_abs(b, x)));
    const Value growth = plus(b, excess, 1), ratio = ir_divide(b, excess, growth);
    const Value sinh = times(b, ir_add(b, excess, ratio), 0.5);
    const Value cosh = times_add(b, ir_multiply(b, excess, ratio), 0.5, ir_like(b, x, 1));
    return (Hyperbolic){sinh, cosh, ir_like(b, x, 1)};
}

Hyperbolic hyperbolic_pair(Builder *b, Value x)
{
    const Value large = is_large(b, x);
    const Hyperbolic moderate = moderate_pair(b, x);
    const Factors growth = half_growth(b, x);
    return (Hyperbolic){flip_sign(b, ir_select(b, large, growth.first, moderate.sinh), x),
                        ir_select(b, large, growth.first, moderate.cosh),
                        ir_select(b, large, growth.second, moderate.scale)};
}

static Value unless_large(Builder *b, Value x, Value moderate)
{
    const Factors growth = half_growth(b, x);
    return ir_select_rare(b, is_large(b, x), ir_multiply(b, growth.first, growth.second), moderate);
}

Value real_sinh(Builder *b, Value x)
{
    return flip_sign(b, unless_large(b, x, moderate_pair(b, x).sinh), x);
}

Value real_cosh(Builder *b, Value x)
{
    return unless_large(b, x, moderate_pair(b, x).cosh);
}

Value real_tanh(Builder *b, Value x)
{
    const Value doubled = at_most(b, real_abs(b, ir_add(b, x, x)), EXP_DWARFS_ONE);
    ExpReduction reduction = exp_reduce(b, doubled);
    /* Where n is large enough for n ln 2 to round, tanh is too flat to show it. */
    reduction.rest = times_add(b, reduction.n, -M_LN2, doubled);
    const Value excess = expm1_reduced(b, reduction);
    return flip_sign(b, ir_divide(b, excess, plus(b, excess, 2)), x);
}

/* log(1 + excess), or log 2x where x is so large that the excess may have overflowed. */
static Value log1p_or_log_of_double(Builder *b, Value excess, Value x)
{
    const Value huge = is_above(b, x, SQUARE_DWARFS_ONE);
    return log1p_scaled(b, ir_select(b, huge, plus(b, x, -1), excess), choose(b, huge, 1, 0));
}

Value real_arcsinh(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x), square = squared(b, x);
    const Value root_excess = ir_divide(b, square, plus(b, ir_sqrt(b, plus(b, square, 1)), 1));
    return flip_sign(b, log1p_or_log_of_double(b, ir_add(b, magnitude, root_excess), magnitude), x);
}

Value real_arccosh(Builder *b, Value x)
{
    const Value t = replace_where(b, is_below(b, x, 1), NAN, plus(b, x, -1));
    const Value root = ir_sqrt(b, ir_multiply_add(b, t, t, ir_add(b, t, t)));
    return log1p_or_log_of_double(b, ir_add(b, t, root), x);
}

Value real_arctanh(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x), doubled = ir_add(b, magnitude, magnitude);
    const Value ratio = ir_divide(b, magnitude, subtract_from(b, 1, magnitude));
    const Value excess = ir_multiply_add(b, doubled, ratio, doubled);
    const Value half_log = times(b, log1p_scaled(b, excess, ir_like(b, x, 0)), 0.5);
    return flip_sign(b, replace_where(b, is_above(b, magnitude, 1), NAN, half_log), x);
}
