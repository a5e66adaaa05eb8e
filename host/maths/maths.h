/* NumPy's elementwise functions, each defined once as a sequence of primitives that every back end
 * runs. Arguments are floats of one type, F32 or F64, and so is the result unless it is a mask. An
 * F32 function uses no 64-bit type.
 *
 * Real functions are within 4 units in the last place, with multiply-adds fused or not. Complex
 * ones are within a few last places of the modulus, except that, as in NumPy, the errors of
 * complex_power and complex_exp2 grow with the exponent. */
#ifndef OFFLOAD_MATHS_MATHS_H
#define OFFLOAD_MATHS_MATHS_H

#include "program/builder.h"

typedef struct {
    Value re, im;
} Complex;

typedef Value RealUnary(Builder *b, Value x);
typedef Value RealBinary(Builder *b, Value x, Value y);
typedef Complex ComplexUnary(Builder *b, Complex z);
typedef Complex ComplexBinary(Builder *b, Complex z, Complex w);

RealUnary real_negative, real_abs, real_sign, real_floor, real_ceil, real_trunc, real_rint;
RealUnary real_isnan, real_isinf, real_isfinite, real_signbit; /* masks */
RealBinary real_copysign, real_minimum, real_maximum, real_fmin, real_fmax;
RealBinary real_heaviside, real_nextafter;
RealBinary real_fmod, real_remainder, real_floor_divide;

RealUnary real_cbrt, real_exp, real_exp2, real_expm1, real_log, real_log2, real_log10, real_log1p;
RealBinary real_power, real_hypot;
RealUnary real_erf, real_erfc, real_expit;
RealBinary real_logaddexp, real_logaddexp2; /* as accurate as NumPy's, which round x - y */

RealUnary real_sin, real_cos, real_tan, real_arcsin, real_arccos, real_arctan;
RealBinary real_arctan2;
RealUnary real_sinh, real_cosh, real_tanh, real_arcsinh, real_arccosh, real_arctanh;

ComplexBinary complex_multiply, complex_divide, complex_power;
ComplexUnary complex_reciprocal, complex_sign, complex_sqrt;
ComplexUnary complex_exp, complex_exp2, complex_expm1;
ComplexUnary complex_log, complex_log2, complex_log10, complex_log1p;
ComplexUnary complex_sin, complex_cos, complex_tan, complex_arcsin, complex_arccos, complex_arctan;
ComplexUnary complex_sinh, complex_cosh, complex_tanh;
ComplexUnary complex_arcsinh, complex_arccosh, complex_arctanh;

/* Between F32 and the 16-bit formats, held in the low half of an I32. Narrowing rounds to even. */
RealUnary real_from_float16, real_to_float16, real_from_bfloat16, real_to_bfloat16;

/* From random bits: I32 for F32 results, I64 for F64.
 * Uniform in [0, 1): the top 24 or 53 bits times 2^-24 or 2^-53. */
RealUnary random_uniform;
/* Two independent standard normal values (Box and Muller): with u = random_uniform(bits), the
 * modulus is sqrt(-2 log(1 - u)) from the first word, and the angle is 2 pi u from the second. */
Complex random_normal_pair(Builder *b, Value modulus_bits, Value angle_bits);

#endif
