/* The types, instructions and folds that programs are made of; see host/program/program.h. */
#ifndef OFFLOAD_DEVICE_COMMON_PRIMITIVES_H
#define OFFLOAD_DEVICE_COMMON_PRIMITIVES_H

#include "wide.h"

/* A mask is an integer with all bits set or none. Integer arithmetic wraps around. */
typedef enum { TYPE_F32, TYPE_F64, TYPE_I32, TYPE_I64, TYPE_COUNT } Type;

/* Arguments have the instruction's type unless said otherwise. Float arithmetic is IEEE 754,
 * rounded to nearest. */
typedef enum {
    OP_CONSTANT,  /* the bits in `immediate` */
    OP_PARAMETER, /* the launch's parameters[immediate]; 32-bit types are in the low half */
    OP_LOOKUP,    /* parameters[immediate + a], for an I32 a that is in range in every lane */
    OP_ROW,       /* I32: the element's row, counted from the top of its tile */
    OP_COLUMN,    /* I32: the element's column, counted from the left of its tile */
    OP_LOAD,      /* part `part` of the element of operand `immediate`; of a table, element a */

    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,       /* floats */
    OP_SQRT,         /* floats */
    OP_MULTIPLY_ADD, /* floats: a * b + c, with one rounding or two as the device prefers */
    OP_MIN,          /* a < b ? a : b, so b if either is NaN */
    OP_MAX,          /* a > b ? a : b */

    /* The result is a mask as wide as the arguments. Integers compare as signed. */
    OP_LESS,
    OP_LESS_EQUAL,
    OP_EQUAL,
    OP_NOT_EQUAL,

    /* Integers. A shift count b outside [0, bits) gives an unspecified value. */
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,        /* fills with zeros */
    OP_SHIFT_RIGHT_SIGNED, /* fills with the sign */

    OP_BITCAST, /* a has the other type of the same width */
    /* a has any other type. Floats become integers by truncation (unspecified when out of range);
     * I32 becomes I64 by sign extension, and I64 becomes I32 by dropping the high half. */
    OP_CONVERT,

    OP_SELECT, /* a ? b : c, for a mask a as wide as the result */
    /* A select whose mask is seldom set, such as the one that picks the long way for sin(1e30). It
     * comes at the end of a block that opens with OP_RARE_BLOCK on the same mask. */
    OP_SELECT_RARE,
    /* No value. Instructions from here up to `immediate`, an OP_SELECT_RARE, serve only that
     * select's b, so they may be skipped where mask a is set in no lane. Blocks nest, and hold only
     * arithmetic. Ignoring this instruction is always correct. */
    OP_RARE_BLOCK,

    /* No value. Stores come after all loads, so an output may be the same memory as an input. */
    OP_STORE,  /* a, and b if it has two parts, to the element of operand `immediate` */
    OP_REDUCE, /* folds a into operand `immediate`; under SCOPE_BINS into the bin that I32 b names
                */
    OP_COUNT
} Op;

/* The index of the instruction that computes a value; always an earlier one. */
typedef int32_t Value;
#define NO_VALUE ((Value)-1)

typedef struct {
    uint64_t immediate;
    Value arguments[3]; /* a, b, c; NO_VALUE where unused */
    uint8_t op;         /* an Op */
    uint8_t type;       /* a Type: the result's, or a's where there is no result */
    uint16_t part;
} Instruction;

/* Float minima and maxima are NaN if any value is. Counts are integer sums. */
typedef enum { FOLD_SUM, FOLD_PRODUCT, FOLD_MIN, FOLD_MAX } Fold;

/* What a tile writes to a reduction operand, side by side. It overwrites what was there. */
typedef enum {
    SCOPE_TILE,   /* one value */
    SCOPE_ROW,    /* one for each row */
    SCOPE_COLUMN, /* one for each column */
    SCOPE_BINS,   /* `bins` sums; an element whose bin is outside [0, bins) is left out */
} Scope;

SCALAR bool type_is_float(Type type)
{
    return type == TYPE_F32 || type == TYPE_F64;
}

SCALAR size_t type_size(Type type)
{
    return type == TYPE_F64 || type == TYPE_I64 ? 8 : 4;
}

/* A single value is held as its bits, those of 32-bit types in the low half. */
SCALAR uint64_t bits_wrap(Type type, uint64_t bits)
{
    return type_size(type) == 8 ? bits : (uint32_t)bits;
}

SCALAR int64_t bits_to_signed(Type type, uint64_t bits)
{
    return type_size(type) == 8 ? (int64_t)bits : (int32_t)(uint32_t)bits;
}

SCALAR uint64_t bits_from_float(float value)
{
    return scalar_bits(value);
}

SCALAR uint64_t bits_from_double(Type type, double value)
{
    const Cell cell = {.real = value};
    if (type_is_float(type))
        return type == TYPE_F32 ? bits_from_float((float)value) : cell.integer;
    return bits_wrap(type, fabs(value) < 0x1p63 ? (uint64_t)(int64_t)value : (uint64_t)1 << 63);
}

SCALAR double bits_to_double(Type type, uint64_t bits)
{
    const Cell cell = {.integer = bits};
    if (type_is_float(type))
        return type == TYPE_F32 ? scalar_from_bits((uint32_t)bits) : cell.real;
    return (double)bits_to_signed(type, bits);
}

/* Of what arithmetic has given, rounded to a type of floats. */
SCALAR uint64_t bits_of_result(Type type, double value)
{
    const Cell cell = {.real = with_plain_nan(value)};
    return type == TYPE_F32 ? bits_from_float(narrowed_with_plain_nan(value)) : cell.integer;
}

#endif
