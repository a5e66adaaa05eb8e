/* Remainders and floored quotients. A division here only ever gives an estimate, which may be a few
 * places off. */
#include "maths/toolkit.h"

/* A magnitude as the integer `count` times 2^(field - bias - fraction_bits). */
typedef struct {
    Value count, field;
} Unpacked;

typedef struct {
    Value value;   /* an integer */
    Value inverse; /* a float near 1 / value */
} Modulus;

static Unpacked unpack(Builder *b, Value magnitude)
{
    const int fraction_bits = float_format(b, magnitude)->fraction_bits;
    const Value bits = as_integer(b, magnitude);
    const Value field = at_least(b, shifted_right(b, bits, fraction_bits), 1);
    return (Unpacked){ir_subtract(b, bits, shifted_left(b, plus(b, field, -1), fraction_bits)),
                      field};
}

/* n less a multiple of the modulus, chosen from a float near n. Wrapping around does no harm, since
 * the true difference is small. */
static Value subtract_multiple(Builder *b, Value n, Value estimate, Modulus modulus)
{
    const Value quotient = to_integer(b, ir_multiply(b, estimate, modulus.inverse));
    return ir_subtract(b, n, ir_multiply(b, quotient, modulus.value));
}

/* A residue of either sign, at most barely larger than the modulus. */
static Value residue(Builder *b, Value n, Modulus modulus)
{
    return subtract_multiple(b, n, to_float(b, n), modulus);
}

/* For a residue x, and a y with at most one bit more than a significand. */
static Value residue_of_product(Builder *b, Value x, Value y, Modulus modulus)
{
    const Value estimate = ir_multiply(b, to_float(b, x), to_float(b, y));
    return residue(b, subtract_multiple(b, ir_multiply(b, x, y), estimate, modulus), modulus);
}

/* The residue of 2^exponent by repeated squaring, for a difference of exponent fields. */
static Value residue_of_power(Builder *b, Value exponent, Modulus modulus)
{
    const int squarings = is_wide(b, exponent) ? 6 : 4;
    const Value leading = shifted_right(b, exponent, squarings);
    Value power = residue(b, ir_shift_left(b, ir_like(b, exponent, 1), leading), modulus);
    for (int bit = squarings - 1; bit >= 0; bit--) {
        const Value doubling = keep_bits(b, shifted_right(b, exponent, bit), 1);
        power = residue_of_product(b, power, ir_shift_left(b, power, doubling), modulus);
    }
    return power;
}

/* x mod y for magnitudes with x >= y, however large the quotient: their integer significands give
 * it, in units of y's last place. */
static Value long_remainder(Builder *b, Value x, Value y)
{
    const FloatFormat *format = float_format(b, x);
    const Unpacked dividend = unpack(b, x), divisor = unpack(b, y);
    const Value count = at_least(b, divisor.count, 1);
    const Modulus modulus = {count, ir_divide(b, ir_like(b, x, 1), to_float(b, count))};
    const Value distance = at_least(b, ir_subtract(b, dividend.field, divisor.field), 0);

    Value left =
        residue_of_product(b, residue_of_power(b, distance, modulus), dividend.count, modulus);
    for (int i = 0; i < 2; i++)
        left = ir_add(b, left, ir_and(b, count, is_below(b, left, 0)));
    left = ir_subtract(b, left, ir_and(b, count, ir_less_equal(b, count, left)));

    const Value binade = as_float(b, shifted_left(b, divisor.field, format->fraction_bits));
    const Value exact =
        ir_multiply(b, times(b, to_float(b, left), ldexp(1, -format->fraction_bits)), binade);
    return ir_select(b, ir_and(b, is_below(b, x, INFINITY), is_above(b, y, 0)), exact,
                     ir_like(b, x, NAN));
}

/* x - factor * y, exact when the factor is a high_half near x / y. */
static Value subtract_product(Builder *b, Value x, Value factor, Value y)
{
    const Value high = high_half(b, y), minus = real_negative(b, factor);
    return ir_multiply_add(b, minus, ir_subtract(b, y, high), ir_multiply_add(b, minus, high, x));
}

Value real_fmod(Builder *b, Value x, Value y)
{
    const FloatFormat *format = float_format(b, x);
    const Value dividend = real_abs(b, x), divisor = real_abs(b, y);
    const Value quotient = ir_divide(b, dividend, divisor);
    const double offset = rounding_offset(b, x);
    const Value nearest = plus(b, plus(b, quotient, offset), -offset);
    const Value left = subtract_product(b, dividend, nearest, divisor);
    const Value usual = ir_add(b, left, ir_and(b, divisor, is_below(b, left, 0)));

    /* The quotient must be short, and no step may overflow or be flushed. */
    const double lowest = ldexp(format->smallest_normal, format->fraction_bits);
    const Value in_range =
        ir_and(b, is_above(b, divisor, lowest), is_below(b, dividend, format->largest / 2));
    const Value easy = ir_and(b, in_range, is_below(b, quotient, is_wide(b, x) ? 0x1p25 : 0x1p11));
    const Value magnitude =
        ir_select_rare(b, ir_not(b, easy), long_remainder(b, dividend, divisor), usual);
    return flip_sign(b, ir_select(b, ir_less(b, dividend, divisor), dividend, magnitude), x);
}

/* Whether truncating and flooring the quotient differ. */
static Value rounds_down(Builder *b, Value truncated_remainder, Value y)
{
    return ir_and(b, ir_not_equal(b, truncated_remainder, ir_like(b, y, 0)),
                  real_signbit(b, ir_xor(b, truncated_remainder, y)));
}

Value real_remainder(Builder *b, Value x, Value y)
{
    const Value left = real_fmod(b, x, y);
    return real_copysign(b, ir_add(b, left, ir_and(b, y, rounds_down(b, left, y))), y);
}

/* x / y, corrected once where a few places are enough to reach another integer. */
static Value careful_quotient(Builder *b, Value x, Value y)
{
    const double whole = ldexp(1, float_format(b, x)->fraction_bits);
    const Value quotient = ir_divide(b, x, y), high = high_half(b, quotient);
    /* Scaling up keeps the products of a tiny y exact. */
    const Value scale = choose(b, is_below(b, real_abs(b, y), 1), 0x1p64, 1);
    const Value divisor = ir_multiply(b, y, scale);
    Value left = subtract_product(b, ir_multiply(b, x, scale), high, divisor);
    left = subtract_product(b, left, ir_subtract(b, quotient, high), divisor);
    const Value corrected = ir_add(b, quotient, ir_divide(b, left, divisor));
    return ir_select_rare(b, is_above(b, real_abs(b, quotient), whole / 16),
                          ir_select(b, real_isfinite(b, corrected), corrected, quotient), quotient);
}

/* NumPy's steps, so that quotients too large to be exact round as they do there. */
Value real_floor_divide(Builder *b, Value x, Value y)
{
    const Value left = real_fmod(b, x, y), one = ir_like(b, x, 1);
    const Value near = ir_subtract(b, careful_quotient(b, ir_subtract(b, x, left), y),
                                   ir_and(b, one, rounds_down(b, left, y)));
    const Value below = real_floor(b, near);
    const Value whole =
        ir_add(b, below, ir_and(b, one, is_above(b, ir_subtract(b, near, below), 0.5)));
    return ir_select(b, is_exactly(b, y, 0), times(b, flip_sign(b, x, y), INFINITY),
                     real_copysign(b, whole, ir_xor(b, x, y)));
}
