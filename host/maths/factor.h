/* A factor of a product, in a form that cannot overflow or underflow on the way, in whatever order
 * the factors are taken:
 *     scale * 2^exponent * e^(2 pi i turns)
 * The scales are multiplied, and the others, which are integers, added. Where a tile has few real
 * factors, the scale is the mantissa. Otherwise it is only a sign, 0, infinity or NaN, and the
 * integers have about ten bits more than the floats, so that long products stay accurate. */
#ifndef OFFLOAD_MATHS_FACTOR_H
#define OFFLOAD_MATHS_FACTOR_H

#include "maths/maths.h"

#define FACTOR_EXPONENT_SHIFT 36

typedef struct {
    Value scale;
    /* The exponent is a whole I32 if `fraction` is NO_VALUE. Otherwise it has 64 binary places:
     * those are the I64 `fraction`, and the I64 `exponent` is all of it, shifted right by
     * FACTOR_EXPONENT_SHIFT. */
    Value exponent, fraction;
    Value turns; /* 64 binary places in an I64, or NO_VALUE for a real number */
} Factor;

/* So many mantissas between sqrt(1/2) and sqrt(2) cannot overflow or underflow. */
static inline uint32_t factor_most_mantissas(Type type)
{
    return type == TYPE_F64 ? 2040 : 248;
}

/* `z.im` is NO_VALUE for a real factor, whose scale is its mantissa if there are `few`. */
Factor factor_of(Builder *b, Complex z, bool few);

#endif
