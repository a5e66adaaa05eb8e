/* Exact quotients and remainders, for devices that divide only floats. Dividing by 0 gives 0, as
 * in NumPy. */
#include "graph/integer.h"

#include "maths/toolkit.h"

typedef struct {
    Range range; /* of the three magnitudes */
    Value quotient, remainder, divisor;
    Value rounds_down; /* the mask of inexact quotients below zero */
} Division;

static Value negated_where(Builder *b, Value mask, Value x)
{
    return ir_select(b, mask, subtract_from(b, 0, x), x);
}

static Integer magnitude_of(Builder *b, Integer x)
{
    const Range range = range_magnitudes(x.range);
    const Value negative = integer_is_negative(b, x, range_type(x.range));
    return (Integer){ir_convert(b, range_type(range), negated_where(b, negative, x.value)), range};
}

/* To within two roundings, which is quicker than one. */
static Value estimate_of(Builder *b, Integer x, Type type)
{
    if (type == TYPE_F64) { /* by its halves, since AVX2 cannot convert 64-bit integers */
        const Value bits = integer_bits(b, x, TYPE_I64);
        const Value high = ir_or(b, ir_constant(b, type, 0x1p84), shifted_right(b, bits, 32));
        const Value low = ir_or(b, ir_constant(b, type, 0x1p52), keep_bits(b, bits, UINT32_MAX));
        return ir_add(b, plus(b, high, -(0x1p84 + 0x1p52)), low);
    }
    const Value as_signed = ir_convert(b, type, x.value);
    if (!range_is_unsigned(x.range))
        return as_signed;
    const Value whole_type = ir_like(b, as_signed, is_wide(b, x.value) ? 0x1p64 : 0x1p32);
    return ir_add(b, as_signed, ir_and(b, whole_type, is_below(b, as_signed, 0)));
}

/* An integer from x - 1 to x, for a small x that is not negative. */
static Value digit_of(Builder *b, Value x)
{
    if (!is_wide(b, x))
        return to_integer(b, x);
    const Value offset = ir_like(b, x, rounding_offset(b, x));
    return ir_subtract(b, as_integer(b, ir_add(b, plus(b, x, -0.5), offset)),
                       as_integer(b, offset));
}

/* Long division, with digits estimated in floats. They have four bits less than a float's fraction,
 * so even where a device's own division is 2.5 places off, an estimate that is lowered by half a
 * digit's last place is never too large, and is short by less than 2. So each digit overlaps the
 * last by a bit. */
static Division divide(const IntegerCall *call)
{
    Builder *b = call->b;
    const Integer dividend = magnitude_of(b, call->x[0]), given = magnitude_of(b, call->x[1]);
    const Range range = {0, max_i128(dividend.range.high, given.range.high)};
    const Value by_zero =
        given.range.low ? ir_like(b, given.value, 0) : is_exactly(b, given.value, 0);
    const Integer nonzero = {replace_where(b, by_zero, 1, given.value), given.range};
    const Integer divisor = integer_in_range(b, nonzero, range);
    const Type real = call->has_float64 ? type_float(range_type(range)) : TYPE_F32;
    const Value rough_divisor = estimate_of(b, nonzero, real);
    const int digit_bits = float_format(b, rough_divisor)->fraction_bits - 4;
    const Value inverse =
        ir_divide(b, ir_constant(b, real, 1 - ldexp(0.5, -digit_bits)), rough_divisor);

    Integer left = integer_in_range(b, dividend, range);
    left.value = replace_where(b, by_zero, 0, left.value);
    Value quotient = ir_like(b, left.value, 0);
    int place = bit_length(dividend.range.high / max_i128(given.range.low, 1)) - 1;
    do {
        place = place < digit_bits ? 0 : place - (digit_bits - 1);
        const Value estimate =
            ir_multiply(b, estimate_of(b, left, real), times(b, inverse, ldexp(1, -place)));
        const Value digit =
            shifted_left(b, ir_convert(b, range_type(range), digit_of(b, estimate)), place);
        quotient = ir_add(b, quotient, digit);
        left.value = ir_subtract(b, left.value, ir_multiply(b, digit, divisor.value));
    } while (place);
    const Value short_by_one = integer_compare(b, OP_LESS_EQUAL, divisor, left);
    quotient = ir_subtract(b, quotient, short_by_one);
    left.value = ir_subtract(b, left.value, ir_and(b, divisor.value, short_by_one));
    const Value signs_differ = ir_xor(b, integer_is_negative(b, call->x[0], range_type(range)),
                                      integer_is_negative(b, call->x[1], range_type(range)));
    return (Division){
        range, quotient, left.value, divisor.value,
        ir_select(b, signs_differ, ir_not(b, is_exactly(b, left.value, 0)), signs_differ)};
}

static Value argument_is_negative(const IntegerCall *call, int k)
{
    return integer_is_negative(call->b, call->x[k], call->type);
}

static Value with_sign(const IntegerCall *call, Value negative, Integer magnitude)
{
    return negated_where(call->b, negative, integer_bits(call->b, magnitude, call->type));
}

static Range floored_quotient(Int128 x, Int128 y)
{
    return range_of(y ? x / y - (x % y != 0 && (x < 0) != (y < 0)) : 0);
}

/* The extremes are at the ends, or at the divisors next to 0. */
static Range floor_divide_bounds(const Range *x)
{
    const Range near_zero = range_clipped((Range){-1, 1}, x[1]);
    const Int128 divisors[] = {x[1].low, x[1].high, near_zero.low, near_zero.high,
                               range_clipped(range_of(0), x[1]).low};
    Range range = floored_quotient(x[0].low, x[1].low);
    for (size_t i = 0; i < COUNT_OF(divisors); i++)
        range = range_hull(range, range_hull(floored_quotient(x[0].low, divisors[i]),
                                             floored_quotient(x[0].high, divisors[i])));
    return range;
}

static Value lower_floor_divide(const IntegerCall *call)
{
    Builder *b = call->b;
    const Division division = divide(call);
    const Value negative = ir_xor(b, argument_is_negative(call, 0), argument_is_negative(call, 1));
    const Value magnitude = ir_subtract(b, division.quotient, division.rounds_down);
    return with_sign(call, negative, (Integer){magnitude, division.range});
}

/* Only the least value over -1 does. */
static Value floor_divide_overflows(const IntegerCall *call, Value result)
{
    Builder *b = call->b;
    return ir_and(b, ir_and(b, argument_is_negative(call, 0), argument_is_negative(call, 1)),
                  is_below(b, result, 0));
}

const IntegerOperator integer_floor_divide = {.bounds = floor_divide_bounds,
                                              .lower = lower_floor_divide,
                                              .overflows = floor_divide_overflows,
                                              .divides = true};

static Range remainder_bounds(const Range *x)
{
    const Range range = {min_i128(x[1].low + 1, 0), max_i128(x[1].high - 1, 0)};
    return x[0].low < 0 ? range : (Range){range.low, min_i128(range.high, x[0].high)};
}

static Value lower_remainder(const IntegerCall *call)
{
    Builder *b = call->b;
    const Division division = divide(call);
    const Value magnitude =
        ir_select(b, division.rounds_down, ir_subtract(b, division.divisor, division.remainder),
                  division.remainder);
    return with_sign(call, argument_is_negative(call, 1), (Integer){magnitude, division.range});
}

const IntegerOperator integer_remainder = {
    .bounds = remainder_bounds, .lower = lower_remainder, .divides = true};

static Range fmod_bounds(const Range *x)
{
    const Int128 largest = max_i128(range_magnitudes(x[1]).high - 1, 0);
    return range_clipped(range_hull(x[0], range_of(0)), (Range){-largest, largest});
}

static Value lower_fmod(const IntegerCall *call)
{
    const Division division = divide(call);
    return with_sign(call, argument_is_negative(call, 0),
                     (Integer){division.remainder, division.range});
}

const IntegerOperator integer_fmod = {.bounds = fmod_bounds, .lower = lower_fmod, .divides = true};
