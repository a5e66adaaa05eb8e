/* Bit operations and shifts, on two's complement of any length. */
#include "graph/integer_operators.h"

#include "maths/toolkit.h"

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

#define BITWISE(name, op, range)                                                                   \
    static Value lower_##name(const IntegerCall *call)                                             \
    {                                                                                              \
        return ir_binary(call->b, op, integer_argument(call, 0), integer_argument(call, 1));       \
    }                                                                                              \
    const IntegerOperator integer_##name = {                                                       \
        .bounds = (range), .lower = lower_##name, .modular = true}
BITWISE(and, OP_AND, and_bounds);
BITWISE(or, OP_OR, digits_bounds);
BITWISE(xor, OP_XOR, digits_bounds);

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
