/* Logarithms: log x = k ln 2 + log m, and log m = 2 atanh s for s = (m - 1) / (m + 1). */
#include "maths/kernels.h"

static const SplitConstant split_log10_of_2 = {{0x1.344p-2, 0x1.3509f8p-18},
                                               {0x1.34413509f7p-2, 0x1.3fde623e2566bp-43}};

/* (2 - 2 atanh(s) / s) / s^2 in s^2, for |s| <= 0.1717. The relative error in atanh s is 2^-30.2
 * and 2^-59.5. */
static const Polynomial atanh_tail = {
    {-0.66666776, -0.39977568, -0.2987146},
    {-0.6666666666666735, -0.39999999999409325, -0.2857142874369567, -0.2222219842786226,
     -0.18183572417888547, -0.15313830508859136, -0.14798275021999768},
};

typedef enum { BASE_E, BASE_2, BASE_10 } Base;

LogReduction log_reduce(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const Value lowest = as_integer(b, ir_like(b, x, M_SQRT1_2));
    const Value distance = ir_subtract(b, as_integer(b, x), lowest);
    const Value mantissa = ir_add(b, keep_bits(b, distance, format->fraction_mask), lowest);
    if (!is_wide(b, x)) {
        const Value count = ir_like(b, distance, format->fraction_bits);
        return (LogReduction){as_float(b, mantissa),
                              to_float(b, ir_shift_right_signed(b, distance, count))};
    }
    /* AVX2 can neither convert 64-bit integers nor shift them with their sign. Instead the
     * exponent's 12 bits, with the top one flipped, become the low bits of a float. */
    const Value offset = ir_like(b, x, 0x1p52 + 0x800);
    const Value sum = ir_xor(b, offset, shifted_right(b, distance, format->fraction_bits));
    return (LogReduction){as_float(b, mantissa), ir_subtract(b, sum, offset)};
}

/* log m + addend. Since 2s = f - sf for the exact f = m - 1, the quotient's error reaches only a
 * small term. */
static Value log_of_mantissa(Builder *b, Value m, Value addend)
{
    const Value f = plus(b, m, -1), minus_s = ir_divide(b, f, subtract_from(b, -1, m));
    const Value square = squared(b, minus_s);
    const Value factor = ir_multiply_add(b, square, polynomial_at(b, &atanh_tail, square), f);
    if (addend == NO_VALUE)
        return ir_multiply_add(b, minus_s, factor, f);
    return ir_add(b, f, ir_multiply_add(b, minus_s, factor, addend));
}

/* The logarithm of m * 2^exponent, from the natural one of m. */
static Value combine(Builder *b, Value exponent, Value log_m, Base base)
{
    if (base == BASE_E)
        return times_add(b, exponent, M_LN2, log_m);
    if (base == BASE_2)
        return times_add(b, log_m, M_LOG2E, exponent);
    /* Careful enough that powers of ten give integers. */
    const double *log10_of_2 = split_parts(b, &split_log10_of_2, exponent);
    const Value tail = times_add(b, log_m, M_LOG10E, times(b, exponent, log10_of_2[1]));
    return times_add(b, exponent, log10_of_2[0], tail);
}

static Value log_of_reduced(Builder *b, LogReduction reduction, Base base)
{
    return combine(b, reduction.exponent, log_of_mantissa(b, reduction.mantissa, NO_VALUE), base);
}

/* Set unless x is positive, normal and finite: one comparison of bits moved so that this range
 * begins at the most negative integer. */
static Value is_unusual(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const uint64_t move = format->sign_mask - (format->fraction_mask + 1);
    const Value moved = ir_add(b, as_integer(b, x), integer_like(b, x, move));
    return ir_less(b, integer_like(b, x, format->exponent_mask - 1 + move), moved);
}

/* The logarithm of a zero, a negative number, an infinity or a NaN. */
static Value log_of_special(Builder *b, Value x)
{
    return replace_where(b, is_exactly(b, x, 0), -INFINITY, ir_or(b, x, is_below(b, x, 0)));
}

/* The bits of a subnormal count its last place. */
static LogReduction reduce_subnormal(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const LogReduction count = log_reduce(b, to_float(b, as_integer(b, x)));
    return (LogReduction){count.mantissa,
                          plus(b, count.exponent, 1 - format->bias - format->fraction_bits)};
}

static Value logarithm(Builder *b, Value x, Base base)
{
    const Value unusual = is_unusual(b, x);
    const Value own = private_copy(b, unusual, x, (int)base);
    const Value subnormal = ir_and(b, is_above(b, as_integer(b, own), 0), is_below(b, own, 1));
    const Value long_way = ir_select_rare(
        b, subnormal, log_of_reduced(b, reduce_subnormal(b, own), base), log_of_special(b, own));
    return ir_select_rare(b, unusual, long_way, log_of_reduced(b, log_reduce(b, x), base));
}

Value log_of_normal(Builder *b, Value x)
{
    return log_of_reduced(b, log_reduce(b, x), BASE_E);
}

Value log_of_sum(Builder *b, Value x, Value error, Value exponent)
{
    const LogReduction reduction = log_reduce(b, x);
    const Value log_m = log_of_mantissa(b, reduction.mantissa, ir_divide(b, error, x));
    return ir_select_rare(b, is_unusual(b, x), log_of_special(b, x),
                          combine(b, ir_add(b, reduction.exponent, exponent), log_m, BASE_E));
}

Value log1p_scaled(Builder *b, Value x, Value exponent)
{
    const Value sum = plus(b, x, 1);
    return log_of_sum(b, sum, ir_subtract(b, x, plus(b, sum, -1)), exponent);
}

Value real_log(Builder *b, Value x)
{
    return logarithm(b, x, BASE_E);
}

Value real_log2(Builder *b, Value x)
{
    return logarithm(b, x, BASE_2);
}

Value real_log10(Builder *b, Value x)
{
    return logarithm(b, x, BASE_10);
}

Value real_log1p(Builder *b, Value x)
{
    return ir_or(b, log1p_scaled(b, x, ir_like(b, x, 0)), sign_bit(b, x));
}
