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

/* The functions of integers: the bounds of each, its exact value, and where that overflows. */

/* Why an element has no value. */
typedef enum { FAULT_OVERFLOW, FAULT_NEGATIVE, FAULT_BOUNDS, FAULT_KINDS } Fault;

/* For each kind, the mask of the elements that have it, or NO_VALUE if none can. */
typedef struct {
    Value masks[FAULT_KINDS];
} Faults;

#define NO_FAULTS ((Faults){{NO_VALUE, NO_VALUE, NO_VALUE}})

typedef struct IntegerOperator IntegerOperator;

typedef struct {
    const IntegerOperator *operation;
    Builder *b;
    const Integer *x; /* a condition has only its mask */
    int count;
    DType dtype;      /* of the result */
    bool has_float64; /* the program may use it */
    Type type;        /* of the result; integer_lower sets it */
} IntegerCall;

struct IntegerOperator {
    /* Of the exact result, given those of the arguments. */
    Range (*bounds)(const Range *x);
    /* The exact result's low bits. NULL if `op` gives them; with no `bounds`, that compares. */
    Value (*lower)(const IntegerCall *call);
    /* For int64 arguments: the mask of the results that int64 cannot hold. */
    Value (*overflows)(const IntegerCall *call, Value result);
    Op op;
    bool widens;  /* the result is int64, where NumPy keeps a narrow type */
    bool modular; /* in uint64 it wraps around */
    bool divides;
    /* What the second argument is called, if it must not be negative. */
    const char *count_name;
    /* Of a check: the mask of the elements that fail it, or NO_VALUE. */
    Value (*is_out_of_bounds)(const IntegerCall *call);
};

extern const IntegerOperator integer_identity, integer_zero, integer_negative, integer_abs,
    integer_sign, integer_reciprocal, integer_add, integer_subtract, integer_multiply,
    integer_square, integer_power, integer_minimum, integer_maximum, integer_where,
    integer_unless_overflowed, integer_less, integer_less_equal, integer_equal, integer_not_equal,
    integer_and, integer_or, integer_xor, integer_shift_left, integer_shift_right;
/* integer_division.c */
extern const IntegerOperator integer_floor_divide, integer_remainder, integer_fmod;

/* An argument's low bits, in the result's type. */
static inline Value integer_argument(const IntegerCall *call, int k)
{
    return integer_bits(call->b, call->x[k], call->type);
}

/* The range of a result of this dtype whose exact value lies in `exact`. */
Range integer_result_range(const IntegerOperator *operation, Range exact, DType dtype);

/* The result, in the type for its integer_result_range. */
Value integer_lower(IntegerCall call, Faults *faults);

#endif
