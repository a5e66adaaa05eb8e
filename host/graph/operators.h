/* Definitions of the functions that span several kinds of number. Those that take only floats are
 * in maths/, and those of integers in integer_operators.h. */
#ifndef OFFLOAD_GRAPH_OPERATORS_H
#define OFFLOAD_GRAPH_OPERATORS_H

#include "graph/number.h"

/* Lowers a function whose arguments all have this kind. */
typedef Number Lowering(Builder *b, Kind kind, const Number *arguments);

Lowering lower_identity, lower_negative, lower_add, lower_subtract, lower_multiply, lower_square;
Lowering lower_abs, lower_abs_squared, lower_rint;
Lowering lower_real, lower_imag, lower_conj, lower_angle, lower_make_complex;
Lowering lower_less, lower_less_equal, lower_greater, lower_greater_equal;
Lowering lower_equal, lower_not_equal;
Lowering lower_and, lower_or, lower_xor, lower_invert;
Lowering lower_isnan, lower_isinf, lower_isfinite;
Lowering lower_minimum, lower_maximum, lower_where;

RealUnary real_reciprocal, real_degrees, real_radians;
/* complex_divide, but shorter where the divisor is known to be real. */
ComplexBinary complex_quotient;

#endif
