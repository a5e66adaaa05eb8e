/* Integers in programs. Each is held in the type that its range asks for, so narrow ones fill twice
 * the lanes, whatever their dtype is. */
#ifndef OFFLOAD_GRAPH_INTEGER_H
#define OFFLOAD_GRAPH_INTEGER_H

#include "graph/range.h"
#include "program/builder.h"

typedef struct {
    Value value; /* of range_type(range) */
    Range range;
} Integer;

/* The value's low bits, in this type: all of the value, if it fits. */
Value integer_bits(Builder *b, Integer x, Type type);
/* The same value, which is known to lie in this range too. */
Integer integer_in_range(Builder *b, Integer x, Range range);
/* Keeps the dtype's low bits, as a conversion does. */
Integer integer_wrapped(Builder *b, Integer x, DType dtype);
/* From a dtype's bits, with zeros above them. */
Integer integer_from_memory(Builder *b, DType dtype, Value bits);

/* Rounds once, to nearest. */
Value integer_to_float(Builder *b, Integer x, Type type);
/* Truncates. What does not fit gives what NumPy does on x86, on every device. */
Integer integer_from_float(Builder *b, Value x, DType dtype);

/* Bits that compare, as signed, in the order of the values; for operands within `common`. */
Value integer_order(Builder *b, Integer x, Range common);
/* A mask, for OP_LESS, OP_LESS_EQUAL, OP_EQUAL or OP_NOT_EQUAL. */
Value integer_compare(Builder *b, Op op, Integer x, Integer y);
/* A mask of this type. */
Value integer_is_negative(Builder *b, Integer x, Type type);

static inline Integer integer_constant(Builder *b, Int128 value)
{
    const Range range = range_of(value);
    return (Integer){ir_bits(b, range_type(range), (uint64_t)value), range};
}

#endif
