#include "graph/number.h"

#include <math.h>

Kind kind_of(DType dtype)
{
    switch (dtype_kind(dtype)) {
    case 'b': return KIND_BOOL;
    case 'f': return KIND_REAL;
    case 'c': return KIND_COMPLEX;
    default: return KIND_INTEGER;
    }
}

bool is_single_precision(DType dtype)
{
    return dtype == DTYPE_FLOAT32 || dtype == DTYPE_COMPLEX64;
}

DType dtype_of(Kind kind, bool single_precision)
{
    switch (kind) {
    case KIND_BOOL: return DTYPE_BOOL;
    case KIND_INTEGER: return DTYPE_INT64;
    case KIND_REAL: return single_precision ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    default: return single_precision ? DTYPE_COMPLEX64 : DTYPE_COMPLEX128;
    }
}

Type number_type(DType dtype)
{
    const Type integer = dtype_part_size(dtype) == 8 ? TYPE_I64 : TYPE_I32;
    const bool is_float =
        dtype_is_complex(dtype) || dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64;
    return is_float ? type_float(integer) : integer;
}

void input_include_value(InputType *input, Int128 value)
{
    input->bounds =
        input->has_bounds ? range_hull(input->bounds, range_of(value)) : range_of(value);
    input->has_bounds = true;
}

NumberType input_computed_type(const InputType *input)
{
    const DType dtype = input->dtype;
    if (kind_of(dtype) >= KIND_REAL)
        return (NumberType){.dtype = dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : dtype};
    const Range limits = dtype_range(dtype);
    if (dtype == DTYPE_BOOL)
        return (NumberType){dtype, limits};
    return (NumberType){input->kind != INPUT_CONSTANT || dtype == DTYPE_UINT64 ? dtype
                                                                               : DTYPE_INT64,
                        input->has_bounds ? range_clipped(input->bounds, limits) : limits};
}

Number number_from_literal(Builder *b, const Literal *literal)
{
    const Type type = number_type(literal->dtype);
    switch (kind_of(literal->dtype)) {
    case KIND_BOOL: return number_of(ir_constant(b, type, -literal->re));
    case KIND_INTEGER: return number_of(integer_constant(b, literal_integer(literal)).value);
    case KIND_REAL: return number_of(ir_constant(b, type, literal->re));
    default: return (Number){ir_constant(b, type, literal->re), ir_constant(b, type, literal->im)};
    }
}

Literal number_to_literal(const Builder *b, Number number, NumberType type)
{
    const Type held = ir_type(b, number.re);
    const uint64_t bits = b->instructions.items[number.re].immediate;
    Literal literal = {.dtype = type.dtype, .re = bits_to_double(held, bits)};
    if (type.dtype == DTYPE_BOOL) {
        literal.re = (double)(literal.integer = bits != 0);
    } else if (kind_of(type.dtype) == KIND_INTEGER) {
        literal.integer =
            range_is_unsigned(type.range) ? (int64_t)bits : bits_to_signed(held, bits);
        literal.re = (double)literal_integer(&literal);
    } else if (dtype_is_complex(type.dtype)) {
        literal.im = bits_to_double(held, b->instructions.items[number.im].immediate);
    }
    return literal;
}

static Value is_nonzero(Builder *b, Value value)
{
    return ir_not_equal(b, value, ir_like(b, value, 0));
}

Range range_after_cast(NumberType from, DType to)
{
    return kind_of(from.dtype) < KIND_REAL && range_fits(from.range, to) ? from.range
                                                                         : dtype_range(to);
}

/* 1 or 0. */
static Value mask_to_number(Builder *b, Value mask, Type type)
{
    return ir_and(b, ir_constant(b, type, 1), ir_convert(b, type_integer(type), mask));
}

static Value cast_to_integer(Builder *b, Value value, NumberType from, DType to)
{
    switch (kind_of(from.dtype)) {
    case KIND_BOOL: return mask_to_number(b, value, TYPE_I32);
    case KIND_INTEGER: return integer_wrapped(b, (Integer){value, from.range}, to).value;
    default: return integer_from_float(b, value, to).value;
    }
}

static Value cast_to_float(Builder *b, Value value, NumberType from, Type type)
{
    switch (kind_of(from.dtype)) {
    case KIND_BOOL: return mask_to_number(b, value, type);
    case KIND_INTEGER: return integer_to_float(b, (Integer){value, from.range}, type);
    default: return ir_convert(b, type, value);
    }
}

Number number_cast(Builder *b, Number number, NumberType from, DType to)
{
    if (from.dtype == to)
        return number;
    const bool has_imaginary = dtype_is_complex(from.dtype);
    if (to == DTYPE_BOOL) {
        const Value re = is_nonzero(b, number.re);
        return number_of(has_imaginary ? ir_or(b, re, is_nonzero(b, number.im)) : re);
    }
    if (kind_of(to) == KIND_INTEGER)
        return number_of(cast_to_integer(b, number.re, from, to));
    const Type type = number_type(to);
    Number result = number_of(cast_to_float(b, number.re, from, type));
    if (dtype_is_complex(to))
        result.im = has_imaginary ? ir_convert(b, type, number.im) : ir_constant(b, type, 0);
    return result;
}

OperandType dtype_operand(DType dtype, Role role)
{
    return (OperandType){.role = (uint8_t)role,
                         .type = (uint8_t)number_type(dtype),
                         .part_size = (uint8_t)dtype_part_size(dtype),
                         .parts = dtype_is_complex(dtype) ? 2 : 1,
                         .row_index = NO_OPERAND};
}

OperandType input_operand(const InputType *input, Role role)
{
    OperandType operand = dtype_operand(input->dtype, role);
    if (input_is_generated(input))
        operand.type = (uint8_t)type_integer(operand.type);
    if (input->kind == INPUT_NORMAL)
        operand.parts = 2;
    return operand;
}

void input_scale(const InputType *input, double scale[3])
{
    const double first = input->distribution[0], second = input->distribution[1];
    scale[0] = first;
    scale[1] = input->kind == INPUT_UNIFORM ? second - first : second;
    scale[2] = is_single_precision(input->dtype) ? nextafterf((float)second, (float)first)
                                                 : nextafter(second, first);
}

/* Unfused, so that every device gives the same bits. */
static Value rescale(Builder *b, Value standard, const Value scale[3])
{
    return ir_add(b, ir_multiply(b, standard, scale[1]), scale[0]);
}

/* Rounding could reach `high`, which is not in the range. */
static Value draw_uniform(Builder *b, Value bits, const Value scale[3])
{
    return ir_min(b, rescale(b, random_uniform(b, bits), scale), scale[2]);
}

static Number draw(Builder *b, const InputType *input, Number bits, const Value scale[3])
{
    const bool is_complex = dtype_is_complex(input->dtype);
    if (input->kind == INPUT_UNIFORM)
        return (Number){draw_uniform(b, bits.re, scale),
                        is_complex ? draw_uniform(b, bits.im, scale) : NO_VALUE};
    const Complex pair = random_normal_pair(b, bits.re, bits.im);
    return (Number){rescale(b, pair.re, scale), is_complex ? rescale(b, pair.im, scale) : NO_VALUE};
}

Number input_decode(Builder *b, const InputType *input, Number parts, const Value scale[3])
{
    if (input_is_generated(input))
        return draw(b, input, parts, scale);
    if (input->dtype == DTYPE_FLOAT16)
        return number_of(real_from_float16(b, parts.re));
    return number_decode(b, (NumberType){input->dtype, input_computed_type(input).range}, parts);
}

/* Rounds the significand to nearest even at the place that the float32, subnormal or not, keeps. A
 * carry out of it raises the exponent. */
Value single_from_double_bits(Builder *b, Value bits)
{
    enum { LOWEST_NORMAL_EXPONENT = 1023 - 126, DROPPED_BITS = 52 - 23 };
    const Value zero = ir_like(b, bits, 0), one = ir_like(b, bits, 1);
    const Value magnitude = ir_and(b, bits, ir_bits(b, TYPE_I64, INT64_MAX));
    const Value exponent = ir_subtract(b, ir_shift_right(b, magnitude, ir_like(b, bits, 52)),
                                       ir_like(b, bits, LOWEST_NORMAL_EXPONENT));
    const Value significand =
        ir_or(b, ir_and(b, bits, ir_like(b, bits, 0x1p52 - 1)), ir_like(b, bits, 0x1p52));
    const Value shift =
        ir_min(b, ir_subtract(b, ir_like(b, bits, DROPPED_BITS), ir_min(b, exponent, zero)),
               ir_like(b, bits, 62));
    const Value under_half = ir_subtract(b, ir_shift_left(b, one, ir_subtract(b, shift, one)), one);
    const Value odd = ir_and(b, ir_shift_right(b, significand, shift), one);
    const Value rounded =
        ir_shift_right(b, ir_add(b, significand, ir_add(b, under_half, odd)), shift);
    const Value joined =
        ir_add(b, ir_shift_left(b, ir_max(b, exponent, zero), ir_like(b, bits, 23)), rounded);
    const Value is_nan = ir_less(b, ir_bits(b, TYPE_I64, 0x7ff0000000000000), magnitude);
    const Value unsigned_result = ir_select(b, is_nan, ir_like(b, bits, 0x7fc00000),
                                            ir_min(b, joined, ir_like(b, bits, 0x7f800000)));
    const Value sign = ir_shift_right(b, ir_xor(b, bits, magnitude), ir_like(b, bits, 32));
    return ir_bitcast(b, TYPE_F32, ir_convert(b, TYPE_I32, ir_or(b, unsigned_result, sign)));
}

Number number_decode(Builder *b, NumberType type, Number parts)
{
    if (kind_of(type.dtype) != KIND_INTEGER)
        return type.dtype == DTYPE_BOOL ? number_of(is_nonzero(b, parts.re)) : parts;
    return number_of(
        integer_in_range(b, integer_from_memory(b, type.dtype, parts.re), type.range).value);
}

Number number_encode(Builder *b, NumberType type, Number number)
{
    if (kind_of(type.dtype) == KIND_INTEGER)
        return number_of(
            integer_bits(b, (Integer){number.re, type.range}, number_type(type.dtype)));
    return type.dtype == DTYPE_BOOL ? number_of(mask_to_number(b, number.re, TYPE_I32)) : number;
}
