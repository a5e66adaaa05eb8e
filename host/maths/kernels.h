/* The cores of the real functions, for the other functions that are made from them. */
#ifndef OFFLOAD_MATHS_KERNELS_H
#define OFFLOAD_MATHS_KERNELS_H

#include "maths/toolkit.h"

extern const SplitConstant split_ln2;

/* exp.c */

/* Beyond this x, e^x - 1 rounds to e^x in both widths, and e^2x is still finite. */
#define EXP_DWARFS_ONE 40

/* x = n ln 2 + rest, where |rest| is at most about ln 2 / 2. */
typedef struct {
    Value offset_n; /* n plus a rounding offset and the exponent bias */
    Value n, rest;
} ExpReduction;

/* A number that may be out of range, as first * second. Multiplying by `second` last avoids
 * needless overflow and underflow. */
typedef struct {
    Value first, second;
} Factors;

ExpReduction exp_reduce(Builder *b, Value x);
/* (e^r - 1 - r) / r^2, for a reduced r. */
Value exp_series_tail(Builder *b, Value r);
/* e^x - 1, where 2^n is normal. A zero loses its sign. */
Value expm1_reduced(Builder *b, ExpReduction reduction);
/* fraction * 2^n for any n, given a fraction near 1. */
Value exp_finish(Builder *b, Value fraction, ExpReduction reduction);
Factors exp_factors(Builder *b, Value x);
Factors exp2_factors(Builder *b, Value x);

/* sinh x and cosh x, each divided by `scale`, which is 1 unless x is large. */
typedef struct {
    Value sinh, cosh, scale;
} Hyperbolic;

Hyperbolic hyperbolic_pair(Builder *b, Value x);

/* log.c */

/* x = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2). Both are floats. */
typedef struct {
    Value mantissa, exponent;
} LogReduction;

/* These two need a positive, normal, finite x. */
LogReduction log_reduce(Builder *b, Value x);
Value log_of_normal(Builder *b, Value x);
/* log((x + error) * 2^exponent), for an error within x's last place and an x that is not
 * subnormal. */
Value log_of_sum(Builder *b, Value x, Value error, Value exponent);
/* log((1 + x) * 2^exponent). A zero loses its sign. */
Value log1p_scaled(Builder *b, Value x, Value exponent);

/* trigonometric.c */

/* (cos x, sin x). */
Complex phasor_of(Builder *b, Value x);
/* The same of 2 pi times a few turns at most. */
Complex phasor_of_turns(Builder *b, Value turns);

/* Complex numbers */

static inline Value squared_modulus(Builder *b, Complex z)
{
    return ir_multiply_add(b, z.re, z.re, squared(b, z.im));
}

static inline Value larger_part(Builder *b, Complex z)
{
    return ir_max(b, real_abs(b, z.re), real_abs(b, z.im));
}

static inline Value has_infinite_part(Builder *b, Complex z)
{
    return ir_or(b, real_isinf(b, z.re), real_isinf(b, z.im));
}

static inline Complex complex_scaled(Builder *b, Complex z, Value factor)
{
    return (Complex){ir_multiply(b, z.re, factor), ir_multiply(b, z.im, factor)};
}

static inline Complex complex_select(Builder *b, Value mask, Complex if_set, Complex if_clear)
{
    return (Complex){ir_select(b, mask, if_set.re, if_clear.re),
                     ir_select(b, mask, if_set.im, if_clear.im)};
}

/* i f(z / i): the circular function that goes with an odd hyperbolic one, and the reverse. As f is
 * odd and commutes with conjugation, swapping the parts is enough. */
static inline Complex complex_rotated(Builder *b, ComplexUnary *function, Complex z)
{
    const Complex w = function(b, (Complex){z.im, z.re});
    return (Complex){w.im, w.re};
}

/* power.c: numbers with about ten bits more than their format has, as pairs of floats. There may be
 * no wider type, and no fused multiply-add to rely on. */

/* high + low, where low is much the smaller. A pair is short if `high` is a high_half. */
typedef struct {
    Value high, low;
} Pair;

Value pair_value(Builder *b, Pair pair);
Pair short_pair(Builder *b, Value x);
Pair shortened(Builder *b, Pair pair);
/* x + y as a short pair, for an x that is zero or the larger. */
Pair short_sum(Builder *b, Value x, Pair y);
/* Of two short pairs. */
Pair pair_product(Builder *b, Pair x, Pair y);
/* The natural logarithm, for an m between sqrt(1/2) and sqrt(2). */
Pair pair_log_of_mantissa(Builder *b, Value m);

/* As wide as x. */
static inline Pair pair_constant(Builder *b, const SplitConstant *constant, Value x)
{
    const double *parts = split_parts(b, constant, x);
    return (Pair){ir_like(b, x, parts[0]), ir_like(b, x, parts[1])};
}

#endif
