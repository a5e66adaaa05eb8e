#include "graph/integer.h"

#include "maths/toolkit.h"

static Value top_bit(Builder *b, Type type)
{
    return ir_bits(b, type, (uint64_t)1 << (8 * type_size(type) - 1));
}

Value integer_bits(Builder *b, Integer x, Type type)
{
    const Value converted = ir_convert(b, type, x.value);
    const bool gains_false_sign =
        type == TYPE_I64 && range_type(x.range) == TYPE_I32 && range_is_unsigned(x.range);
    return gains_false_sign ? keep_bits(b, converted, UINT32_MAX) : converted;
}

Integer integer_in_range(Builder *b, Integer x, Range range)
{
    return (Integer){integer_bits(b, x, range_type(range)), range};
}

Integer integer_from_memory(Builder *b, DType dtype, Value bits)
{
    const Range range = dtype_range(dtype);
    if (range.low == 0 || dtype_size(dtype) >= 4)
        return (Integer){bits, range};
    const Value sign = integer_like(b, bits, (uint64_t)-range.low);
    return (Integer){ir_subtract(b, ir_xor(b, bits, sign), sign), range};
}

Integer integer_wrapped(Builder *b, Integer x, DType dtype)
{
    const Range range = dtype_range(dtype);
    if (range_within(x.range, range))
        return x;
    const Value bits = integer_bits(b, x, range_type(range));
    return integer_from_memory(
        b, dtype,
        dtype_size(dtype) < 4 ? keep_bits(b, bits, (uint64_t)(range.high - range.low)) : bits);
}

Value integer_to_float(Builder *b, Integer x, Type type)
{
    if (!range_is_unsigned(x.range))
        return ir_convert(b, type, x.value);
    if (type == TYPE_F64 && !is_wide(b, x.value))
        return plus(b, ir_convert(b, type, ir_xor(b, x.value, top_bit(b, TYPE_I32))), 0x1p31);
    /* With the top bit set: halve, keeping the lowest bit for the rounding, and double. */
    const Value large = is_below(b, x.value, 0);
    const Value half = ir_or(b, shifted_right(b, x.value, 1), keep_bits(b, x.value, 1));
    const Value converted = ir_convert(b, type, ir_select(b, large, half, x.value));
    return ir_select(b, large, ir_add(b, converted, converted), converted);
}

/* The smallest value of the type stands for all that do not fit. */
static Value truncated(Builder *b, Value x, Type type)
{
    const Value fits = is_below(b, real_abs(b, x), type == TYPE_I64 ? 0x1p63 : 0x1p31);
    return ir_select(b, fits, ir_convert(b, type, x), top_bit(b, type));
}

Integer integer_from_float(Builder *b, Value x, DType dtype)
{
    if (dtype == DTYPE_UINT64) {
        const Value large = ir_less_equal(b, ir_like(b, x, 0x1p63), x);
        const Value rest = ir_subtract(b, x, ir_and(b, ir_like(b, x, 0x1p63), large));
        const Value top = ir_and(b, top_bit(b, TYPE_I64), ir_convert(b, TYPE_I64, large));
        return (Integer){ir_xor(b, truncated(b, rest, TYPE_I64), top), dtype_range(dtype)};
    }
    const Range whole =
        dtype_range(range_fits(dtype_range(dtype), DTYPE_INT32) ? DTYPE_INT32 : DTYPE_INT64);
    return integer_wrapped(b, (Integer){truncated(b, x, range_type(whole)), whole}, dtype);
}

Value integer_order(Builder *b, Integer x, Range common)
{
    const Type type = range_type(common);
    const Value bits = integer_bits(b, x, type);
    return range_is_unsigned(common) ? ir_xor(b, bits, top_bit(b, type)) : bits;
}

Value integer_is_negative(Builder *b, Integer x, Type type)
{
    return x.range.low < 0 ? ir_convert(b, type, is_below(b, x.value, 0)) : ir_bits(b, type, 0);
}

Value integer_compare(Builder *b, Op op, Integer x, Integer y)
{
    const Range common = range_hull(x.range, y.range);
    const Value mask = ir_binary(b, op, integer_order(b, x, common), integer_order(b, y, common));
    if (range_fits_64_bits(common))
        return mask;
    /* A uint64 was compared with a signed value as if that had no sign. */
    const bool first_is_signed = x.range.low < 0;
    const bool if_negative = op == OP_NOT_EQUAL || (op != OP_EQUAL && first_is_signed);
    return replace_where(b, integer_is_negative(b, first_is_signed ? x : y, TYPE_I64),
                         if_negative ? -1 : 0, mask);
}
