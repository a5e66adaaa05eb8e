/* The functions of integers: the bounds of each, its exact value, and where that overflows. */
#ifndef OFFLOAD_GRAPH_INTEGER_OPERATORS_H
#define OFFLOAD_GRAPH_INTEGER_OPERATORS_H

#include "graph/integer.h"

/* Why an element has no value. */
typedef enum { FAULT_OVERFLOW, FAULT_NEGATIVE, FAULT_KINDS } Fault;

/* For each kind, the mask of the elements that have it, or NO_VALUE if none can. */
typedef struct {
    Value masks[FAULT_KINDS];
} Faults;

#define NO_FAULTS ((Faults){{NO_VALUE, NO_VALUE}})

typedef struct {
    Builder *b;
    const Integer *x; /* a condition has only its mask */
    int count;
    DType dtype;      /* of the result */
    bool has_float64; /* the program may use it */
    Type type;        /* of the result; integer_lower sets it */
} IntegerCall;

typedef struct {
    /* Of the exact result, given those of the arguments. */
    Range (*bounds)(const Range *x);
    /* The exact result's low bits; or a mask, if there are no `bounds`. */
    Value (*lower)(const IntegerCall *call);
    /* For int64 arguments: the mask of the results that int64 cannot hold. */
    Value (*overflows)(const IntegerCall *call, Value result);
    bool widens;  /* the result is int64, where NumPy keeps a narrow type */
    bool modular; /* in uint64 it wraps around */
    bool divides;
    /* What the second argument is called, if it must not be negative. */
    const char *count_name;
} IntegerOperator;

extern const IntegerOperator integer_identity, integer_zero, integer_negative, integer_abs,
    integer_sign, integer_reciprocal, integer_add, integer_subtract, integer_multiply,
    integer_square, integer_power, integer_minimum, integer_maximum, integer_where,
    integer_unless_overflowed, integer_less, integer_less_equal, integer_greater,
    integer_greater_equal, integer_equal, integer_not_equal;
/* integer_bitwise.c */
extern const IntegerOperator integer_and, integer_or, integer_xor, integer_shift_left,
    integer_shift_right;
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
Value integer_lower(const IntegerOperator *operation, IntegerCall call, Faults *faults);

#endif
