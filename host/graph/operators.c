#include "graph/operators.h"

#include <math.h>

/* Applies a primitive to each part. Masks may differ in width, and are narrowed to agree. */
static Number partwise(Builder *b, Op op, Kind kind, Number x, Number y)
{
    if (kind == KIND_BOOL && ir_type(b, x.re) != ir_type(b, y.re)) {
        x.re = ir_convert(b, TYPE_I32, x.re);
        y.re = ir_convert(b, TYPE_I32, y.re);
    }
    return (Number){ir_binary(b, op, x.re, y.re),
                    kind == KIND_COMPLEX ? ir_binary(b, op, x.im, y.im) : NO_VALUE};
}

static Number map_parts(Builder *b, RealUnary *function, Kind kind, Number x)
{
    return (Number){function(b, x.re), kind == KIND_COMPLEX ? function(b, x.im) : NO_VALUE};
}

static Number choose(Builder *b, Kind kind, Value mask, Number x, Number y)
{
    if (kind == KIND_BOOL)
        y.re = ir_convert(b, ir_type(b, x.re), y.re);
    return (Number){ir_select(b, mask, x.re, y.re),
                    kind == KIND_COMPLEX ? ir_select(b, mask, x.im, y.im) : NO_VALUE};
}

Number lower_identity(Builder *b, Kind kind, const Number *x)
{
    (void)b, (void)kind;
    return x[0];
}

Number lower_negative(Builder *b, Kind kind, const Number *x)
{
    return map_parts(b, real_negative, kind, x[0]);
}

Number lower_add(Builder *b, Kind kind, const Number *x)
{
    return partwise(b, kind == KIND_BOOL ? OP_OR : OP_ADD, kind, x[0], x[1]);
}

Number lower_subtract(Builder *b, Kind kind, const Number *x)
{
    return partwise(b, OP_SUBTRACT, kind, x[0], x[1]);
}

Number lower_multiply(Builder *b, Kind kind, const Number *x)
{
    if (kind == KIND_COMPLEX)
        return complex_multiply(b, x[0], x[1]);
    return partwise(b, kind == KIND_BOOL ? OP_AND : OP_MULTIPLY, kind, x[0], x[1]);
}

Number lower_square(Builder *b, Kind kind, const Number *x)
{
    return lower_multiply(b, kind, (const Number[]){x[0], x[0]});
}

Value real_reciprocal(Builder *b, Value x)
{
    return ir_divide(b, ir_like(b, x, 1), x);
}

Value real_degrees(Builder *b, Value x)
{
    return ir_multiply(b, x, ir_like(b, x, 180 / M_PI));
}

Value real_radians(Builder *b, Value x)
{
    return ir_multiply(b, x, ir_like(b, x, M_PI / 180));
}

Complex complex_quotient(Builder *b, Complex z, Complex w)
{
    const Value zero = ir_like(b, w.re, 0);
    if (w.im != zero)
        return complex_divide(b, z, w);
    /* As in NumPy, a part that is not finite makes the other NaN, unless the divisor is 0. */
    const Value by_zero = ir_equal(b, w.re, zero), divisor = ir_add(b, w.re, zero);
    const Value re = ir_select(b, by_zero, z.re, ir_multiply_add(b, z.im, zero, z.re));
    const Value im = ir_select(b, by_zero, z.im, ir_subtract(b, z.im, ir_multiply(b, z.re, zero)));
    return (Complex){ir_divide(b, re, divisor), ir_divide(b, im, divisor)};
}

Number lower_abs(Builder *b, Kind kind, const Number *x)
{
    switch (kind) {
    case KIND_BOOL: return x[0];
    case KIND_REAL: return number_of(real_abs(b, x[0].re));
    default: return number_of(real_hypot(b, x[0].re, x[0].im));
    }
}

Number lower_abs_squared(Builder *b, Kind kind, const Number *x)
{
    const Value square = ir_multiply(b, x[0].re, x[0].re);
    return number_of(kind == KIND_COMPLEX ? ir_multiply_add(b, x[0].im, x[0].im, square) : square);
}

Number lower_rint(Builder *b, Kind kind, const Number *x)
{
    return map_parts(b, real_rint, kind, x[0]);
}

Number lower_real(Builder *b, Kind kind, const Number *x)
{
    (void)b, (void)kind;
    return number_of(x[0].re);
}

Number lower_imag(Builder *b, Kind kind, const Number *x)
{
    return number_of(kind == KIND_COMPLEX ? x[0].im : ir_like(b, x[0].re, 0));
}

Number lower_conj(Builder *b, Kind kind, const Number *x)
{
    return kind == KIND_COMPLEX ? (Number){x[0].re, real_negative(b, x[0].im)} : x[0];
}

Number lower_angle(Builder *b, Kind kind, const Number *x)
{
    return number_of(real_arctan2(b, lower_imag(b, kind, x).re, x[0].re));
}

Number lower_make_complex(Builder *b, Kind kind, const Number *x)
{
    (void)b, (void)kind;
    return (Number){x[0].re, x[1].re};
}

/* Complex numbers are ordered by real part, then by imaginary part. */
static Number ordered(Builder *b, Op op, Kind kind, Number x, Number y)
{
    if (kind != KIND_COMPLEX)
        return number_of(ir_binary(b, op, x.re, y.re));
    const Value no_nan = ir_and(b, ir_equal(b, x.im, x.im), ir_equal(b, y.im, y.im));
    const Value by_real = ir_and(b, ir_less(b, x.re, y.re), no_nan);
    const Value by_imaginary = ir_and(b, ir_equal(b, x.re, y.re), ir_binary(b, op, x.im, y.im));
    return number_of(ir_or(b, by_real, by_imaginary));
}

Number lower_less(Builder *b, Kind kind, const Number *x)
{
    return ordered(b, OP_LESS, kind, x[0], x[1]);
}

Number lower_less_equal(Builder *b, Kind kind, const Number *x)
{
    return ordered(b, OP_LESS_EQUAL, kind, x[0], x[1]);
}

Number lower_greater(Builder *b, Kind kind, const Number *x)
{
    return ordered(b, OP_LESS, kind, x[1], x[0]);
}

Number lower_greater_equal(Builder *b, Kind kind, const Number *x)
{
    return ordered(b, OP_LESS_EQUAL, kind, x[1], x[0]);
}

/* One mask from a mask for each part. */
static Number join_parts(Builder *b, Op op, Number masks)
{
    return masks.im == NO_VALUE ? masks : number_of(ir_binary(b, op, masks.re, masks.im));
}

Number lower_equal(Builder *b, Kind kind, const Number *x)
{
    return join_parts(b, OP_AND, partwise(b, OP_EQUAL, kind, x[0], x[1]));
}

Number lower_not_equal(Builder *b, Kind kind, const Number *x)
{
    return join_parts(b, OP_OR, partwise(b, OP_NOT_EQUAL, kind, x[0], x[1]));
}

Number lower_and(Builder *b, Kind kind, const Number *x)
{
    return partwise(b, OP_AND, kind, x[0], x[1]);
}

Number lower_or(Builder *b, Kind kind, const Number *x)
{
    return partwise(b, OP_OR, kind, x[0], x[1]);
}

Number lower_xor(Builder *b, Kind kind, const Number *x)
{
    return partwise(b, OP_XOR, kind, x[0], x[1]);
}

Number lower_invert(Builder *b, Kind kind, const Number *x)
{
    return map_parts(b, ir_not, kind, x[0]);
}

Number lower_isnan(Builder *b, Kind kind, const Number *x)
{
    if (kind < KIND_REAL)
        return number_of(ir_constant(b, TYPE_I32, 0));
    return join_parts(b, OP_OR, map_parts(b, real_isnan, kind, x[0]));
}

Number lower_isinf(Builder *b, Kind kind, const Number *x)
{
    if (kind < KIND_REAL)
        return number_of(ir_constant(b, TYPE_I32, 0));
    return join_parts(b, OP_OR, map_parts(b, real_isinf, kind, x[0]));
}

Number lower_isfinite(Builder *b, Kind kind, const Number *x)
{
    if (kind < KIND_REAL)
        return number_of(ir_constant(b, TYPE_I32, -1));
    return join_parts(b, OP_AND, map_parts(b, real_isfinite, kind, x[0]));
}

/* The first argument if it is NaN or `wins`; the second, NaN or not, otherwise. */
static Number extreme(Builder *b, Kind kind, const Number *x, Lowering *wins)
{
    const Value first = ir_or(b, lower_isnan(b, kind, x).re, wins(b, kind, x).re);
    return choose(b, kind, first, x[0], x[1]);
}

Number lower_minimum(Builder *b, Kind kind, const Number *x)
{
    return kind == KIND_BOOL ? lower_and(b, kind, x) : extreme(b, kind, x, lower_less_equal);
}

Number lower_maximum(Builder *b, Kind kind, const Number *x)
{
    return kind == KIND_BOOL ? lower_or(b, kind, x) : extreme(b, kind, x, lower_greater_equal);
}

Number lower_where(Builder *b, Kind kind, const Number *x)
{
    return choose(b, kind, x[0].re, x[1], x[2]);
}
