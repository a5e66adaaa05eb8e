/* The functions of integers, but for division. */
#include "graph/integer.h"

#include "maths/toolkit.h"

/* Values and signs */

static Range first_bounds(const Range *x)
{
    return x[0];
}

static Value lower_last(const IntegerCall *call)
{
    return integer_argument(call, call->count - 1);
}

const IntegerOperator integer_identity = {.bounds = first_bounds, .lower = lower_last};

static Range zero_bounds(const Range *x)
{
    (void)x;
    return range_of(0);
}

static Value lower_zero(const IntegerCall *call)
{
    return ir_bits(call->b, call->type, 0);
}

const IntegerOperator integer_zero = {.bounds = zero_bounds, .lower = lower_zero};

static Range negative_bounds(const Range *x)
{
    return (Range){-x->high, -x->low};
}

static Value lower_negative(const IntegerCall *call)
{
    return subtract_from(call->b, 0, integer_argument(call, 0));
}

static Value negative_overflows(const IntegerCall *call, Value result)
{
    return is_below(call->b, ir_and(call->b, integer_argument(call, 0), result), 0);
}

const IntegerOperator integer_negative = {negative_bounds, lower_negative, negative_overflows,
                                          .widens = true, .modular = true};

static Range abs_bounds(const Range *x)
{
    return range_magnitudes(*x);
}

static Value lower_abs(const IntegerCall *call)
{
    const Value x = integer_argument(call, 0);
    return ir_select(call->b, integer_is_negative(call->b, call->x[0], call->type),
                     subtract_from(call->b, 0, x), x);
}

const IntegerOperator integer_abs = {.bounds = abs_bounds, .lower = lower_abs};

static Range unit_bounds(const Range *x)
{
    return (Range){x->low < 0 ? -1 : 0, 1};
}

static Value lower_sign(const IntegerCall *call)
{
    Builder *b = call->b;
    const Value nonzero = ir_not(b, is_exactly(b, call->x->value, 0));
    return ir_or(b, keep_bits(b, ir_convert(b, call->type, nonzero), 1),
                 integer_is_negative(b, *call->x, call->type));
}

const IntegerOperator integer_sign = {.bounds = unit_bounds, .lower = lower_sign};

static Value lower_reciprocal(const IntegerCall *call)
{
    Builder *b = call->b;
    const Value one = integer_compare(b, OP_EQUAL, *call->x, integer_constant(b, 1));
    const Value minus_one = integer_compare(b, OP_EQUAL, *call->x, integer_constant(b, -1));
    return ir_subtract(b, ir_convert(b, call->type, minus_one), ir_convert(b, call->type, one));
}

const IntegerOperator integer_reciprocal = {.bounds = unit_bounds, .lower = lower_reciprocal};

/* Sums and products */

static Range add_bounds(const Range *x)
{
    return (Range){x[0].low + x[1].low, x[0].high + x[1].high};
}

static Value add_overflows(const IntegerCall *call, Value result)
{
    Builder *b = call->b;
    const Value x = integer_argument(call, 0), y = integer_argument(call, 1);
    return is_below(b, ir_and(b, ir_xor(b, x, result), ir_xor(b, y, result)), 0);
}

const IntegerOperator integer_add = {add_bounds, NULL,           add_overflows,
                                     OP_ADD,     .widens = true, .modular = true};

static Range subtract_bounds(const Range *x)
{
    return (Range){x[0].low - x[1].high, x[0].high - x[1].low};
}

static Value subtract_overflows(const IntegerCall *call, Value result)
{
    Builder *b = call->b;
    const Value x = integer_argument(call, 0), y = integer_argument(call, 1);
    return is_below(b, ir_and(b, ir_xor(b, x, y), ir_xor(b, x, result)), 0);
}

const IntegerOperator integer_subtract = {subtract_bounds, NULL,           subtract_overflows,
                                          OP_SUBTRACT,     .widens = true, .modular = true};

/* A result that has wrapped around is at least 2^64 from the true one, so even a float32 estimate
 * of that shows it. */
static Value misses_estimate(Builder *b, Value result, Value estimate)
{
    const Value distance = real_abs(b, ir_subtract(b, estimate, ir_convert(b, TYPE_F32, result)));
    return ir_convert(b, TYPE_I64, ir_not(b, is_below(b, distance, 0x1p62)));
}

static Range multiply_bounds(const Range *x)
{
    return range_product(x[0], x[1]);
}

static Value product_overflows(Builder *b, Value x, Value y, Value result)
{
    const Value beyond_int32 =
        shifted_right(b, ir_or(b, plus(b, x, 0x1p31), plus(b, y, 0x1p31)), 32);
    const Value estimate = ir_multiply(b, ir_convert(b, TYPE_F32, x), ir_convert(b, TYPE_F32, y));
    return ir_select_rare(b, ir_not(b, is_exactly(b, beyond_int32, 0)),
                          misses_estimate(b, result, estimate), ir_like(b, x, 0));
}

static Value multiply_overflows(const IntegerCall *call, Value result)
{
    return product_overflows(call->b, integer_argument(call, 0), integer_argument(call, 1), result);
}

const IntegerOperator integer_multiply = {multiply_bounds, NULL,           multiply_overflows,
                                          OP_MULTIPLY,     .widens = true, .modular = true};

static Range square_bounds(const Range *x)
{
    return range_product(range_magnitudes(*x), range_magnitudes(*x));
}

static Value lower_square(const IntegerCall *call)
{
    return squared(call->b, integer_argument(call, 0));
}

static Value square_overflows(const IntegerCall *call, Value result)
{
    (void)result;
    const double largest_root = 3037000499;
    const Value x = integer_argument(call, 0);
    return ir_or(call->b, is_above(call->b, x, largest_root), is_below(call->b, x, -largest_root));
}

const IntegerOperator integer_square = {square_bounds, lower_square, square_overflows,
                                        .widens = true, .modular = true};

/* Powers */

/* From here on, a larger exponent of the same parity changes no signed power that fits. */
enum { DECISIVE_EXPONENT = 64 };

static Int128 bounded_power(Int128 base, Int128 exponent)
{
    Range power = range_of(1);
    for (Int128 i = min_i128(exponent, DECISIVE_EXPONENT + exponent % 2); i > 0; i--)
        power = range_product(power, range_of(base));
    return power.low;
}

static Range power_bounds(const Range *x)
{
    if (x[0].low == x[0].high && x[1].low == x[1].high)
        return range_of(bounded_power(x[0].low, x[1].low));
    const Int128 largest = max_i128(bounded_power(range_magnitudes(x[0]).high, x[1].high), 1);
    return (Range){x[0].low < 0 ? -largest : 0, largest};
}

/* By squaring. The base may be a float. */
static Value raised(const IntegerCall *call, Value base)
{
    Builder *b = call->b;
    Value exponent = call->x[1].value, power = ir_like(b, base, 1);
    Int128 highest = max_i128(call->x[1].range.high, 0);
    if (call->dtype != DTYPE_UINT64 && highest > DECISIVE_EXPONENT) {
        const Integer decisive = integer_constant(b, DECISIVE_EXPONENT);
        exponent = ir_select(b, integer_compare(b, OP_LESS, call->x[1], decisive), exponent,
                             plus(b, keep_bits(b, exponent, 1), DECISIVE_EXPONENT));
        highest = DECISIVE_EXPONENT + 1;
    }
    for (int bit = 0; bit < bit_length(highest); bit++) {
        const Value clear = is_exactly(b, keep_bits(b, exponent, (uint64_t)1 << bit), 0);
        power = ir_select(b, clear, power, ir_multiply(b, power, base));
        base = squared(b, base);
    }
    return power;
}

static Value lower_power(const IntegerCall *call)
{
    return raised(call, integer_argument(call, 0));
}

static Value power_overflows(const IntegerCall *call, Value result)
{
    const Value estimate = raised(call, integer_to_float(call->b, call->x[0], TYPE_F32));
    return misses_estimate(call->b, result, estimate);
}

const IntegerOperator integer_power = {power_bounds,   lower_power,     power_overflows,
                                       .widens = true, .modular = true, .count_name = "exponent"};

/* Choices */

static Value lower_extreme(const IntegerCall *call)
{
    const Op op = call->operation->op;
    Builder *b = call->b;
    const Integer *x = call->x;
    const Range common = range_hull(x[0].range, x[1].range);
    if (!range_is_unsigned(common)) {
        const Type type = range_type(common);
        const Value found =
            ir_binary(b, op, integer_bits(b, x[0], type), integer_bits(b, x[1], type));
        return ir_convert(b, call->type, found);
    }
    return ir_select(b, integer_compare(b, OP_LESS, x[0], x[1]),
                     integer_argument(call, op == OP_MAX), integer_argument(call, op != OP_MAX));
}

static Range minimum_bounds(const Range *x)
{
    return (Range){min_i128(x[0].low, x[1].low), min_i128(x[0].high, x[1].high)};
}

const IntegerOperator integer_minimum = {minimum_bounds, lower_extreme, .op = OP_MIN};

static Range maximum_bounds(const Range *x)
{
    return (Range){max_i128(x[0].low, x[1].low), max_i128(x[0].high, x[1].high)};
}

const IntegerOperator integer_maximum = {maximum_bounds, lower_extreme, .op = OP_MAX};

static Range where_bounds(const Range *x)
{
    return range_hull(x[1], x[2]);
}

static Value lower_where(const IntegerCall *call)
{
    return ir_select(call->b, call->x[0].value, integer_argument(call, 1),
                     integer_argument(call, 2));
}

const IntegerOperator integer_where = {.bounds = where_bounds, .lower = lower_where};

/* Its arguments are a mask, and a value that has wrapped around where that is set. */
static Range unchecked_bounds(const Range *x)
{
    return (Range){x[1].low - 1, x[1].high + 1};
}

static Value given_overflows(const IntegerCall *call, Value result)
{
    (void)result;
    return call->x[0].value;
}

const IntegerOperator integer_unless_overflowed = {
    .bounds = unchecked_bounds, .lower = lower_last, .overflows = given_overflows};

const IntegerOperator integer_less = {.op = OP_LESS}, integer_less_equal = {.op = OP_LESS_EQUAL};
const IntegerOperator integer_equal = {.op = OP_EQUAL}, integer_not_equal = {.op = OP_NOT_EQUAL};

/* Bit operations and shifts, on two's complement of any length */

/* Every value with no more digits than these have. */
static Range digits_bounds(const Range *x)
{
    const Range both = range_hull(x[0], x[1]);
    const Int128 count = (Int128)1 << bit_length(max_i128(both.high, ~both.low));
    return (Range){both.low < 0 ? -count : 0, count - 1};
}

static Range and_bounds(const Range *x)
{
    if (x[0].low < 0 && x[1].low < 0)
        return digits_bounds(x);
    return (Range){0, min_i128(x[x[0].low < 0].high, x[x[1].low >= 0].high)};
}

const IntegerOperator integer_and = {and_bounds, .op = OP_AND, .modular = true};
const IntegerOperator integer_or = {digits_bounds, .op = OP_OR, .modular = true};
const IntegerOperator integer_xor = {digits_bounds, .op = OP_XOR, .modular = true};

static const Range useful_counts = {0, 64};

/* By a count that is negative or too large, every digit is shifted out. */
static Value shifted(Builder *b, Op op, Value x, Integer count)
{
    const Type type = ir_type(b, x);
    const int width = 8 * (int)type_size(type);
    const Value bits = integer_bits(b, count, type);
    if (range_within(count.range, (Range){0, width - 1}))
        return ir_binary(b, op, x, bits);
    const Value fits = is_exactly(b, keep_bits(b, count.value, (uint64_t)-width), 0);
    const Value moved = ir_binary(b, op, x, ir_select(b, fits, bits, ir_like(b, x, width - 1)));
    return op == OP_SHIFT_RIGHT_SIGNED ? moved : ir_select(b, fits, moved, ir_like(b, x, 0));
}

static Range shift_left_bounds(const Range *x)
{
    const Range counts = range_clipped(x[1], useful_counts);
    return range_product(x[0], (Range){(Int128)1 << counts.low, (Int128)1 << counts.high});
}

static Value lower_shift_left(const IntegerCall *call)
{
    return shifted(call->b, OP_SHIFT_LEFT, integer_argument(call, 0), call->x[1]);
}

static Value shift_left_overflows(const IntegerCall *call, Value result)
{
    return ir_not_equal(call->b, shifted(call->b, OP_SHIFT_RIGHT_SIGNED, result, call->x[1]),
                        integer_argument(call, 0));
}

const IntegerOperator integer_shift_left = {shift_left_bounds,    lower_shift_left,
                                            shift_left_overflows, .widens = true,
                                            .modular = true,      .count_name = "shift count"};

static Range shift_right_bounds(const Range *x)
{
    const Range counts = range_clipped(x[1], useful_counts);
    const int fewest = (int)counts.low, most = (int)(x[1].low < 0 ? useful_counts : counts).high;
    return range_hull((Range){x[0].low >> fewest, x[0].high >> fewest},
                      (Range){x[0].low >> most, x[0].high >> most});
}

static Value lower_shift_right(const IntegerCall *call)
{
    const Integer x = call->x[0];
    const Op op = x.range.low < 0 ? OP_SHIFT_RIGHT_SIGNED : OP_SHIFT_RIGHT;
    return ir_convert(call->b, call->type, shifted(call->b, op, x.value, call->x[1]));
}

const IntegerOperator integer_shift_right = {.bounds = shift_right_bounds,
                                             .lower = lower_shift_right};

/* Any operator, with its checks */

Range integer_result_range(const IntegerOperator *operation, Range exact, DType dtype)
{
    const bool wraps = dtype == DTYPE_UINT64 && operation->modular && !range_fits(exact, dtype);
    return wraps ? dtype_range(dtype) : range_clipped(exact, dtype_range(dtype));
}

static Value is_outside(Builder *b, Integer x, DType dtype)
{
    const Range limits = dtype_range(dtype);
    const Value under = integer_compare(b, OP_LESS, x, integer_constant(b, limits.low));
    const Value over = integer_compare(b, OP_LESS, integer_constant(b, limits.high), x);
    if (x.range.low >= limits.low || x.range.high <= limits.high)
        return x.range.low < limits.low ? under : over;
    return ir_or(b, under, ir_convert(b, ir_type(b, under), over));
}

Value integer_lower(IntegerCall call, Faults *faults)
{
    const IntegerOperator *operation = call.operation;
    Builder *b = call.b;
    const Integer *x = call.x;
    const DType dtype = call.dtype;
    const bool wraps = dtype == DTYPE_UINT64;
    if (!operation->bounds)
        return integer_compare(b, operation->op, x[0], x[1]);
    Range ranges[3] = {0};
    for (int k = 0; k < call.count; k++)
        ranges[k] = x[k].range;
    const Range exact = operation->bounds(ranges);
    const Range range = integer_result_range(operation, exact, dtype);
    if (operation->count_name && ranges[1].low < 0)
        faults->masks[FAULT_NEGATIVE] = integer_is_negative(b, x[1], range_type(ranges[1]));
    if (operation->is_out_of_bounds)
        faults->masks[FAULT_BOUNDS] = operation->is_out_of_bounds(&call);

    const bool checks = !range_fits(exact, dtype) && !(wraps && operation->modular);
    call.type = range_type(checks ? exact : range);
    const Value result = operation->lower ? operation->lower(&call)
                                          : ir_binary(b, operation->op, integer_argument(&call, 0),
                                                      integer_argument(&call, 1));
    if (!checks)
        return result;
    Value *overflow = &faults->masks[FAULT_OVERFLOW];
    if (range_fits_64_bits(exact)) {
        *overflow = is_outside(b, (Integer){result, exact}, dtype);
    } else if (wraps) {
        *overflow = ir_bits(b, TYPE_I64, 0);
        for (int k = 0; k < call.count; k++)
            *overflow = ir_or(b, *overflow, integer_is_negative(b, x[k], TYPE_I64));
    } else {
        *overflow = operation->overflows(&call, result);
    }
    return integer_bits(b, (Integer){result, exact}, range_type(range));
}
