/* The error function and its complement, and sums of exponentials. */
#include "maths/kernels.h"

/* -log(erfc x) / x - 1, up to where erf x rounds to 1. The relative error that it leaves in erf x
 * is 2^-27.6 and 2^-55.3. */
static const Polynomial erf_exponent = {
    {0.12837917, 0.6366195, 0.102776945, -0.019150259, -0.00016505149, 0.001671314, -0.0006350253,
     0.00011821812, -9.317258e-06},
    {0.12837916709551256,     0.6366197723675899,     0.102772603301352,
     -0.0191284469937042,     -0.0002091948481073429, 0.0016962076344104297,
     -0.0005901322818475365,  2.590405279442623e-05,  6.442147713114045e-05,
     -2.957739699809414e-05,  3.171990084037965e-06,  3.130509501908681e-06,
     -2.0351225210414475e-06, 5.692396759134119e-07,  -1.0955210443687348e-08,
     -6.605958442395384e-08,  3.4697351997962875e-08, -1.0804002157389388e-08,
     2.367011795090184e-09,   -3.77118173746627e-10,  4.314159569245009e-11,
     -3.3744463374330488e-12, 1.6199470363682165e-13, -3.604030446518941e-15},
};

/* 1 - e^(log erfc x) serves every x, so vectors need not compute two ways and choose. */
Value real_erf(Builder *b, Value x)
{
    const Value size = at_most(b, real_abs(b, x), is_wide(b, x) ? 6 : 4);
    const Value exponent = ir_multiply(b, size, plus(b, polynomial_at(b, &erf_exponent, size), 1));
    return real_copysign(b, expm1_reduced(b, exp_reduce(b, real_negative(b, exponent))), x);
}

/* (1 + 2x) e^(x^2) erfc x - 1, in x / (x + k) - 1/2, where k is 2 and 4, up to where erfc x rounds
 * to 0. The relative error that it leaves in erfc x is 2^-25.5 and 2^-55.8. */
static const Polynomial erfc_excess = {
    {0.2769784, -0.18552797, -0.6641267, 1.3124428, -0.8672415, -0.2579028, 0.55214274, 0.1678582,
     -0.3138402, -0.20370057},
    {0.2329951186255525,    -0.2792422336811257,  0.06151860841048483,  0.5447764340378698,
     -1.616625056581774,    2.9994507199009313,   -4.245143411932094,   4.7574419918020965,
     -4.146619919369065,    2.5763685209916667,   -0.7759598931300825,  -0.4080753844064097,
     0.6169485166055483,    -0.19990969342292791, -0.18390433441409287, 0.18735797480306915,
     0.019729468618381762,  -0.10945661987018142, 0.016516324976251308, 0.06051763348347531,
     -0.008203319087709769, -0.02882471452270039, -0.007690935806094948},
};

/* As exp_reduce of -x^2, without rounding the square. */
static ExpReduction reduce_negative_square(Builder *b, Value x)
{
    ExpReduction reduction = exp_reduce(b, real_negative(b, squared(b, x)));
    const double *ln2 = split_parts(b, &split_ln2, x);
    const Value high = high_half(b, x);
    const Value head = times_add(b, reduction.n, -ln2[0], real_negative(b, squared(b, high)));
    const Value tail = ir_multiply(b, ir_subtract(b, high, x), ir_add(b, high, x));
    reduction.rest = ir_add(b, head, times_add(b, reduction.n, -ln2[1], tail));
    return reduction;
}

Value real_erfc(Builder *b, Value x)
{
    const Value size = at_most(b, real_abs(b, x), is_wide(b, x) ? 27.3 : 10.25);
    const Value place = plus(b, ir_divide(b, size, plus(b, size, is_wide(b, x) ? 4 : 2)), -0.5);
    const Value excess = polynomial_at(b, &erfc_excess, place);
    const ExpReduction reduction = reduce_negative_square(b, size);
    const Value r = reduction.rest;
    const Value growth = ir_multiply_add(b, squared(b, r), exp_series_tail(b, r), r);
    const Value both = ir_add(b, ir_multiply_add(b, excess, growth, growth), excess);
    /* Near 0, the rounding of the divisor would cost a whole last place, so it is made up for. */
    const Value divisor = times_add(b, size, 2, ir_like(b, x, 1));
    const Value lost = times_add(b, size, 2, subtract_from(b, 1, divisor));
    const Value amended = ir_subtract(b, both, ir_and(b, lost, is_below(b, size, 0.25)));
    const Value fraction = ir_divide(b, plus(b, amended, 1), divisor);
    const Value tail = exp_finish(b, fraction, reduction);
    return ir_select(b, is_below(b, x, 0), subtract_from(b, 2, tail), tail);
}

/* With e^-|x|, which cannot overflow. */
Value real_expit(Builder *b, Value x)
{
    const Value small = real_exp(b, real_negative(b, real_abs(b, x)));
    return ir_divide(b, replace_where(b, is_above(b, x, 0), 1, small), plus(b, small, 1));
}

/* -|x - y|, which is 0 for equal infinities. */
static Value negative_gap(Builder *b, Value x, Value y)
{
    return replace_where(b, ir_equal(b, x, y), 0,
                         real_negative(b, real_abs(b, ir_subtract(b, x, y))));
}

Value real_logaddexp(Builder *b, Value x, Value y)
{
    return ir_add(b, ir_max(b, x, y), real_log1p(b, real_exp(b, negative_gap(b, x, y))));
}

Value real_logaddexp2(Builder *b, Value x, Value y)
{
    const Value excess = real_log1p(b, real_exp2(b, negative_gap(b, x, y)));
    return ir_add(b, ir_max(b, x, y), times(b, excess, M_LOG2E));
}
