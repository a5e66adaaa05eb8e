/* How a formula's element is held in a program's values, and how it lies in memory. */
#ifndef OFFLOAD_GRAPH_NUMBER_H
#define OFFLOAD_GRAPH_NUMBER_H

#include "graph/integer.h"
#include "graph/values.h"
#include "maths/maths.h"

/* In order of promotion. */
typedef enum { KIND_BOOL, KIND_INTEGER, KIND_REAL, KIND_COMPLEX } Kind;

/* A bool is a mask of either width, and an integer is an Integer's value. `im` is NO_VALUE unless
 * it is complex. */
typedef Complex Number;

typedef struct {
    DType dtype;
    Range range; /* of an integer or a bool */
} NumberType;

static inline Number number_of(Value value)
{
    return (Number){value, NO_VALUE};
}

/* A number known from the text. A bool or an integer's bits are in `integer`, and its value in `re`
 * too. */
typedef struct {
    DType dtype;
    int64_t integer;
    double re, im;
} Literal;

static inline Int128 literal_integer(const Literal *literal)
{
    return literal->dtype == DTYPE_UINT64 ? (Int128)(uint64_t)literal->integer : literal->integer;
}

Kind kind_of(DType dtype);
bool is_single_precision(DType dtype);
/* A real or complex dtype, or else bool or int64. */
DType dtype_of(Kind kind, bool single_precision);
/* The type of each part in memory. */
Type number_type(DType dtype);

static inline bool input_is_generated(const InputType *input)
{
    return input->kind == INPUT_UNIFORM || input->kind == INPUT_NORMAL;
}

/* What an input's elements are computed as. */
NumberType input_computed_type(const InputType *input);

Number number_from_literal(Builder *b, const Literal *literal);
/* The number's parts are constants. */
Literal number_to_literal(const Builder *b, Number number, NumberType type);

/* The range of an integer that is converted from this. */
Range range_after_cast(NumberType from, DType to);
Number number_cast(Builder *b, Number number, NumberType from, DType to);

/* An operand that holds elements of this dtype. */
OperandType dtype_operand(DType dtype, Role role);
/* An operand that holds the input's elements or, if it is generated, their random bits. */
OperandType input_operand(const InputType *input, Role role);

/* From the parts of an input_operand to the computed type. `scale` is read for generated inputs:
 * the three values that input_scale gives. */
Number input_decode(Builder *b, const InputType *input, Number parts, const Value scale[3]);
void input_scale(const InputType *input, double scale[3]);

/* float32 of a float64 that is given as an integer's bits, with no use of F64. */
Value single_from_double_bits(Builder *b, Value bits);

/* From and to the parts of a dtype_operand. */
Number number_decode(Builder *b, NumberType type, Number parts);
Number number_encode(Builder *b, NumberType type, Number number);

#endif
