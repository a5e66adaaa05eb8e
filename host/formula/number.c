#include "formula/number.h"

#include <math.h>

Kind kind_of(DType dtype)
{
    switch (dtype) {
    case DTYPE_BOOL: return KIND_BOOL;
    case DTYPE_INT64: return KIND_INTEGER;
    default: return dtype_is_complex(dtype) ? KIND_COMPLEX : KIND_REAL;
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

DType input_computed_dtype(const InputType *input)
{
    const DType dtype = input->dtype;
    if (input->kind == INPUT_CONSTANT || dtype == DTYPE_BOOL || type_is_float(number_type(dtype)))
        return dtype;
    return dtype_size(dtype) <= 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

Number number_from_literal(Builder *b, const Literal *literal)
{
    const Type type = number_type(literal->dtype);
    switch (kind_of(literal->dtype)) {
    case KIND_BOOL: return number_of(ir_constant(b, type, -literal->re));
    case KIND_INTEGER: return number_of(ir_bits(b, type, (uint64_t)literal->integer));
    case KIND_REAL: return number_of(ir_constant(b, type, literal->re));
    default: return (Number){ir_constant(b, type, literal->re), ir_constant(b, type, literal->im)};
    }
}

Literal number_to_literal(const Builder *b, Number number, DType dtype)
{
    const Type type = number_type(dtype);
    const uint64_t bits = b->instructions.items[number.re].immediate;
    Literal literal = {.dtype = dtype, .re = bits_to_double(type, bits)};
    if (dtype == DTYPE_BOOL)
        literal = (Literal){.dtype = dtype, .integer = bits != 0, .re = bits != 0};
    else if (dtype == DTYPE_INT64)
        literal.integer = (int64_t)bits;
    else if (dtype_is_complex(dtype))
        literal.im = bits_to_double(type, b->instructions.items[number.im].immediate);
    return literal;
}

static Value is_nonzero(Builder *b, Value value)
{
    return ir_not_equal(b, value, ir_like(b, value, 0));
}

Number number_cast(Builder *b, Number number, DType from, DType to)
{
    if (from == to)
        return number;
    if (to == DTYPE_BOOL) {
        const Value re = is_nonzero(b, number.re);
        return number_of(dtype_is_complex(from) ? ir_or(b, re, is_nonzero(b, number.im)) : re);
    }
    const Type type = number_type(to);
    Number result =
        number_of(from == DTYPE_BOOL ? ir_and(b, ir_constant(b, type, 1),
                                              ir_convert(b, type_integer(type), number.re))
                                     : ir_convert(b, type, number.re));
    if (dtype_is_complex(to))
        result.im =
            dtype_is_complex(from) ? ir_convert(b, type, number.im) : ir_constant(b, type, 0);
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

/* Reads as unsigned an integer that was converted as signed. */
static Value from_unsigned(Builder *b, Value bits)
{
    if (ir_type(b, bits) == TYPE_I32) {
        const Value shifted = ir_xor(b, bits, ir_constant(b, TYPE_I32, INT32_MIN));
        return ir_add(b, ir_convert(b, TYPE_F64, shifted), ir_constant(b, TYPE_F64, 0x1p31));
    }
    const Value high = ir_convert(b, TYPE_F64, ir_shift_right(b, bits, ir_like(b, bits, 32)));
    const Value low = ir_convert(b, TYPE_F64, ir_and(b, bits, ir_like(b, bits, UINT32_MAX)));
    return ir_multiply_add(b, high, ir_like(b, high, 0x1p32), low);
}

Number input_decode(Builder *b, const InputType *input, Number parts, const Value scale[3])
{
    const DType stored = input->dtype, computed = input_computed_dtype(input);
    if (input_is_generated(input))
        return draw(b, input, parts, scale);
    if (stored == computed)
        return number_decode(b, stored, parts);
    if (stored == DTYPE_FLOAT16)
        return number_of(real_from_float16(b, parts.re));
    if (stored == DTYPE_UINT32 || stored == DTYPE_UINT64)
        return number_of(from_unsigned(b, parts.re));
    Value integer = parts.re;
    if (stored == DTYPE_INT8 || stored == DTYPE_INT16) {
        const Value sign = ir_like(b, integer, stored == DTYPE_INT8 ? 0x80 : 0x8000);
        integer = ir_subtract(b, ir_xor(b, integer, sign), sign);
    }
    return number_of(ir_convert(b, number_type(computed), integer));
}

/* Rounds the significand to nearest even at the place that the float32, subnormal or not, keeps. A
 * carry out of it raises the exponent. */
static Value single_from_double_bits(Builder *b, Value bits)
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

Value single_from_bits(Builder *b, DType stored, Value bits)
{
    if (dtype_kind(stored) == 'i')
        return ir_convert(b, TYPE_F32, bits);
    if (dtype_kind(stored) != 'u')
        return single_from_double_bits(b, bits);
    /* With the top bit set: halve, keeping the lowest bit for the rounding, and double. */
    const Value one = ir_like(b, bits, 1);
    const Value half =
        ir_convert(b, TYPE_F32, ir_or(b, ir_shift_right(b, bits, one), ir_and(b, bits, one)));
    return ir_select(b, ir_less(b, bits, ir_like(b, bits, 0)), ir_add(b, half, half),
                     ir_convert(b, TYPE_F32, bits));
}

Number number_decode(Builder *b, DType dtype, Number parts)
{
    return dtype == DTYPE_BOOL ? number_of(is_nonzero(b, parts.re)) : parts;
}

Number number_encode(Builder *b, DType dtype, Number number)
{
    if (dtype != DTYPE_BOOL)
        return number;
    return number_of(ir_and(b, ir_convert(b, TYPE_I32, number.re), ir_constant(b, TYPE_I32, 1)));
}
