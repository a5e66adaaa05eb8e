/* Building blocks that let one definition of a function serve both float widths.
 *
 * A rare block yields one value, and work that two blocks share is moved out of both, onto the
 * usual path. So a long way either packs its results into one value or runs on private_copy. */
#ifndef OFFLOAD_MATHS_TOOLKIT_H
#define OFFLOAD_MATHS_TOOLKIT_H

#include "maths/maths.h"

/* An IEEE 754 binary format. */
typedef struct {
    int width, fraction_bits, bias;
    double smallest_normal, largest;
    uint64_t sign_mask, exponent_mask, fraction_mask;
} FloatFormat;

/* The float format as wide as x, which may be an integer. */
const FloatFormat *float_format(const Builder *b, Value x);

static inline bool is_wide(const Builder *b, Value x)
{
    return type_size(ir_type(b, x)) == 8;
}

/* Arithmetic with a constant of x's type. */

static inline Value plus(Builder *b, Value x, double addend)
{
    return ir_add(b, x, ir_like(b, x, addend));
}

static inline Value times(Builder *b, Value x, double factor)
{
    return ir_multiply(b, x, ir_like(b, x, factor));
}

static inline Value times_add(Builder *b, Value x, double factor, Value addend)
{
    return ir_multiply_add(b, x, ir_like(b, x, factor), addend);
}

static inline Value subtract_from(Builder *b, double minuend, Value x)
{
    return ir_subtract(b, ir_like(b, x, minuend), x);
}

static inline Value squared(Builder *b, Value x)
{
    return ir_multiply(b, x, x);
}

/* Both let a NaN through. */
static inline Value at_most(Builder *b, Value x, double limit)
{
    return ir_min(b, ir_like(b, x, limit), x);
}

static inline Value at_least(Builder *b, Value x, double limit)
{
    return ir_max(b, ir_like(b, x, limit), x);
}

/* Masks, all clear for a NaN. */

static inline Value is_below(Builder *b, Value x, double limit)
{
    return ir_less(b, x, ir_like(b, x, limit));
}

static inline Value is_above(Builder *b, Value x, double limit)
{
    return ir_less(b, ir_like(b, x, limit), x);
}

static inline Value is_exactly(Builder *b, Value x, double value)
{
    return ir_equal(b, x, ir_like(b, x, value));
}

/* `constant` where the mask is set, and x elsewhere. */
static inline Value replace_where(Builder *b, Value mask, double constant, Value x)
{
    return ir_select(b, mask, ir_like(b, x, constant), x);
}

static inline Value choose(Builder *b, Value mask, double if_set, double if_clear)
{
    const Type type = type_float(ir_type(b, mask));
    return ir_select(b, mask, ir_constant(b, type, if_set), ir_constant(b, type, if_clear));
}

/* x where the mask is set. Copies with different tags share no later work. */
static inline Value private_copy(Builder *b, Value mask, Value x, int tag)
{
    return ir_select(b, mask, x, ir_like(b, x, tag));
}

/* Bits. Masks and shifts take floats too, and keep x's type. */

static inline Value as_integer(Builder *b, Value x)
{
    return ir_bitcast(b, type_integer(ir_type(b, x)), x);
}

static inline Value as_float(Builder *b, Value x)
{
    return ir_bitcast(b, type_float(ir_type(b, x)), x);
}

/* An integer constant as wide as x. */
static inline Value integer_like(Builder *b, Value x, uint64_t bits)
{
    return ir_bits(b, type_integer(ir_type(b, x)), bits);
}

static inline Value keep_bits(Builder *b, Value x, uint64_t mask)
{
    return ir_and(b, x, integer_like(b, x, mask));
}

static inline Value shifted_left(Builder *b, Value x, int count)
{
    return ir_shift_left(b, x, integer_like(b, x, count));
}

static inline Value shifted_right(Builder *b, Value x, int count)
{
    return ir_shift_right(b, x, integer_like(b, x, count));
}

static inline Value sign_bit(Builder *b, Value x)
{
    return keep_bits(b, x, float_format(b, x)->sign_mask);
}

/* x, negated where `source` has its sign bit set: a cheaper copysign for an x that is positive. */
static inline Value flip_sign(Builder *b, Value x, Value source)
{
    return ir_xor(b, x, sign_bit(b, source));
}

/* Between numbers of one width. to_integer truncates, and needs a value in range. */

static inline Value to_float(Builder *b, Value n)
{
    return ir_convert(b, type_float(ir_type(b, n)), n);
}

static inline Value to_integer(Builder *b, Value x)
{
    return ir_convert(b, type_integer(ir_type(b, x)), x);
}

/* Adding this to a float of small magnitude rounds it to an integer, which the sum also holds in
 * its low bits. Unlike a conversion it is defined for every input, and fast for F64 on AVX2. */
static inline double rounding_offset(const Builder *b, Value x)
{
    return is_wide(b, x) ? 0x1.8p52 : 0x1.8p23;
}

/* The leading 12 or 26 bits of x. The product of two such halves is exact, fused or not. */
static inline Value high_half(Builder *b, Value x)
{
    return keep_bits(b, x, UINT64_MAX << (is_wide(b, x) ? 27 : 12));
}

/* Coefficients for each width, from the constant term up, ending at the first zero. */
typedef struct {
    double narrow[11], wide[25];
} Polynomial;

Value polynomial_at(Builder *b, const Polynomial *polynomial, Value x);
/* x + x^3 tail(x^2). A zero keeps its sign. */
Value odd_series(Builder *b, const Polynomial *tail, Value x);

/* A constant for each width as a short head, whose product with any exponent is exact, and the
 * rest. */
typedef struct {
    double narrow[2], wide[2];
} SplitConstant;

static inline const double *split_parts(const Builder *b, const SplitConstant *constant, Value x)
{
    return is_wide(b, x) ? constant->wide : constant->narrow;
}

/* The power of two that takes a magnitude into [1/2, 1), or as near as a normal factor can: at
 * worst into [2^-fraction_bits, 4). */
Value normalizing_factor(Builder *b, Value magnitude);

#endif
