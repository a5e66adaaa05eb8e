/* Numbers with about ten bits more than their format has, as pairs of floats: there may be no wider
 * type, and no fused multiply-add to rely on. */
#ifndef OFFLOAD_MATHS_PAIR_H
#define OFFLOAD_MATHS_PAIR_H

#include "maths/toolkit.h"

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
