#include "graph/functions.h"

#include <string.h>

#define ON_PARTS "apply it to .real, .imag or abs() of a complex value"
#define ON_BITS                                                                                    \
    "it takes masks and integers; put each comparison in brackets, as in (a > 0) & (b > 0), and "  \
    "write a power as **"
#define ON_SHIFTS "convert it with int64(), or multiply by a power of two"

/* clang-format off */
#define ANY(arguments, from) .arity = (arguments), .lowest = (from), .highest = KIND_COMPLEX
#define REAL(arguments, from) .arity = (arguments), .lowest = (from), .highest = KIND_REAL, .advice = ON_PARTS
#define BITS(arguments) .arity = (arguments), .highest = KIND_INTEGER, .advice = ON_BITS
#define SHIFT .arity = 2, .lowest = KIND_INTEGER, .highest = KIND_INTEGER, .advice = ON_SHIFTS
#define LOGICAL(arguments) .arity = (arguments), .conditions = (arguments)
#define ANALYTIC(function) .name = #function, ANY(1, KIND_REAL), .real = real_##function, .cplx = complex_##function

static const Function functions[] = {
    {"positive", ANY(1, KIND_BOOL), .integer = &integer_identity, .any = lower_identity},
    {"negative", ANY(1, KIND_BOOL), .integer = &integer_negative, .any = lower_negative, .refuses_masks = true, .advice = "invert a mask with ~, or make it a number: -1 * mask"},
    {"add", ANY(2, KIND_BOOL), .integer = &integer_add, .any = lower_add},
    {"subtract", ANY(2, KIND_BOOL), .integer = &integer_subtract, .any = lower_subtract, .refuses_masks = true, .advice = "use ^, or make one a number: 1 * a - b"},
    {"multiply", ANY(2, KIND_BOOL), .integer = &integer_multiply, .any = lower_multiply},
    {"divide", ANY(2, KIND_REAL), .real2 = ir_divide, .cplx2 = complex_quotient},
    {"floor_divide", REAL(2, KIND_INTEGER), .real2 = real_floor_divide, .integer = &integer_floor_divide},
    {"remainder", REAL(2, KIND_INTEGER), .real2 = real_remainder, .integer = &integer_remainder},
    {"fmod", REAL(2, KIND_INTEGER), .real2 = real_fmod, .integer = &integer_fmod},
    {"power", ANY(2, KIND_INTEGER), .real2 = real_power, .cplx2 = complex_power, .integer = &integer_power},
    {"square", ANY(1, KIND_INTEGER), .integer = &integer_square, .any = lower_square},
    {"reciprocal", ANY(1, KIND_INTEGER), .real = real_reciprocal, .cplx = complex_reciprocal, .integer = &integer_reciprocal},

    {"less", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_less, .any = lower_less},
    {"less_equal", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_less_equal, .any = lower_less_equal},
    {"greater", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_greater, .any = lower_greater},
    {"greater_equal", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_greater_equal, .any = lower_greater_equal},
    {"equal", ANY(2, KIND_BOOL), .gives = GIVES_BOOL, .integer = &integer_equal, .any = lower_equal},
    {"not_equal", ANY(2, KIND_BOOL), .gives = GIVES_BOOL, .integer = &integer_not_equal, .any = lower_not_equal},
    {"bitwise_and", BITS(2), .integer = &integer_and, .any = lower_and},
    {"bitwise_or", BITS(2), .integer = &integer_or, .any = lower_or},
    {"bitwise_xor", BITS(2), .integer = &integer_xor, .any = lower_xor},
    {"invert", BITS(1), .any = lower_invert},
    {"left_shift", SHIFT, .integer = &integer_shift_left},
    {"right_shift", SHIFT, .integer = &integer_shift_right},
    {"logical_and", LOGICAL(2), .any = lower_and},
    {"logical_or", LOGICAL(2), .any = lower_or},
    {"logical_xor", LOGICAL(2), .any = lower_xor},
    {"logical_not", LOGICAL(1), .any = lower_invert},
    {"isnan", ANY(1, KIND_BOOL), .gives = GIVES_BOOL, .any = lower_isnan},
    {"isinf", ANY(1, KIND_BOOL), .gives = GIVES_BOOL, .any = lower_isinf},
    {"isfinite", ANY(1, KIND_BOOL), .gives = GIVES_BOOL, .any = lower_isfinite},
    {"signbit", REAL(1, KIND_REAL), .gives = GIVES_BOOL, .real = real_signbit},
    {"where", ANY(3, KIND_BOOL), .conditions = 1, .integer = &integer_where, .any = lower_where},
    {"minimum", ANY(2, KIND_BOOL), .real2 = real_minimum, .integer = &integer_minimum, .any = lower_minimum},
    {"maximum", ANY(2, KIND_BOOL), .real2 = real_maximum, .integer = &integer_maximum, .any = lower_maximum},
    {"fmin", REAL(2, KIND_BOOL), .real2 = real_fmin, .integer = &integer_minimum, .any = lower_minimum},
    {"fmax", REAL(2, KIND_BOOL), .real2 = real_fmax, .integer = &integer_maximum, .any = lower_maximum},

    {"abs", ANY(1, KIND_BOOL), .gives = GIVES_REAL, .integer = &integer_abs, .any = lower_abs},
    {"fabs", REAL(1, KIND_REAL), .real = real_abs},
    {"real", ANY(1, KIND_BOOL), .gives = GIVES_REAL, .integer = &integer_identity, .any = lower_real},
    {"imag", ANY(1, KIND_BOOL), .gives = GIVES_REAL, .integer = &integer_zero, .any = lower_imag},
    {"conj", ANY(1, KIND_INTEGER), .integer = &integer_identity, .any = lower_conj},
    {"angle", ANY(1, KIND_REAL), .gives = GIVES_REAL, .any = lower_angle},
    {"sign", ANY(1, KIND_INTEGER), .real = real_sign, .cplx = complex_sign, .integer = &integer_sign},
    {"copysign", REAL(2, KIND_REAL), .real2 = real_copysign},
    {"floor", REAL(1, KIND_BOOL), .real = real_floor, .integer = &integer_identity, .any = lower_identity},
    {"ceil", REAL(1, KIND_BOOL), .real = real_ceil, .integer = &integer_identity, .any = lower_identity},
    {"trunc", REAL(1, KIND_BOOL), .real = real_trunc, .integer = &integer_identity, .any = lower_identity},
    {"rint", ANY(1, KIND_REAL), .any = lower_rint},
    {"degrees", REAL(1, KIND_REAL), .real = real_degrees},
    {"radians", REAL(1, KIND_REAL), .real = real_radians},

    {"sqrt", ANY(1, KIND_REAL), .real = ir_sqrt, .cplx = complex_sqrt},
    {"cbrt", REAL(1, KIND_REAL), .real = real_cbrt},
    {"hypot", REAL(2, KIND_REAL), .real2 = real_hypot},
    {"arctan2", REAL(2, KIND_REAL), .real2 = real_arctan2},
    {ANALYTIC(exp)}, {ANALYTIC(exp2)}, {ANALYTIC(expm1)},
    {ANALYTIC(log)}, {ANALYTIC(log2)}, {ANALYTIC(log10)}, {ANALYTIC(log1p)},
    {ANALYTIC(sin)}, {ANALYTIC(cos)}, {ANALYTIC(tan)},
    {ANALYTIC(arcsin)}, {ANALYTIC(arccos)}, {ANALYTIC(arctan)},
    {ANALYTIC(sinh)}, {ANALYTIC(cosh)}, {ANALYTIC(tanh)},
    {ANALYTIC(arcsinh)}, {ANALYTIC(arccosh)}, {ANALYTIC(arctanh)},

    {" abs_squared", ANY(1, KIND_REAL), .gives = GIVES_REAL, .any = lower_abs_squared},
    {" unless_overflowed", .arity = 2, .highest = KIND_INTEGER, .conditions = 1, .integer = &integer_unless_overflowed},
    {" make_complex", ANY(2, KIND_COMPLEX), .any = lower_make_complex},
};
/* clang-format on */

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"absolute", "abs"},
    {"conjugate", "conj"},
    {"mod", "remainder"},
    {"pow", "power"},
    {"true_divide", "divide"},
    {"rad2deg", "degrees"},
    {"deg2rad", "radians"},
    {"asin", "arcsin"},
    {"acos", "arccos"},
    {"atan", "arctan"},
    {"atan2", "arctan2"},
    {"asinh", "arcsinh"},
    {"acosh", "arccosh"},
    {"atanh", "arctanh"},
    {"bitwise_not", "invert"},
    {"bitwise_invert", "invert"},
    {"bitwise_left_shift", "left_shift"},
    {"bitwise_right_shift", "right_shift"},
};

const Function *function_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(name, functions[i].name) == 0)
            return &functions[i];
    }
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcmp(name, aliases[i].alias) == 0)
            return function_find(aliases[i].name);
    }
    return NULL;
}

void function_offer_names(Suggestion *suggestion)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (functions[i].name[0] != ' ')
            suggestion_offer(suggestion, functions[i].name);
    }
}

Number function_lower(const Function *function, Builder *b, Kind kind, const Number *arguments)
{
    if (kind == KIND_REAL && function->real)
        return number_of(function->real(b, arguments[0].re));
    if (kind == KIND_REAL && function->real2)
        return number_of(function->real2(b, arguments[0].re, arguments[1].re));
    if (kind == KIND_COMPLEX && function->cplx)
        return function->cplx(b, arguments[0]);
    if (kind == KIND_COMPLEX && function->cplx2)
        return function->cplx2(b, arguments[0], arguments[1]);
    return function->any(b, kind, arguments);
}
