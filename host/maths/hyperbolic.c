/* Hyperbolic functions from e^x - 1, and their inverses from log(1 + x). */
#include "maths/kernels.h"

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
