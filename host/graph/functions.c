/* The table of elementwise functions, and how a cast or a function is lowered. */
#include "graph/lookups.h"

#include "maths/kernels.h"

#include <string.h>

/* Definitions too short for maths/ */

static Value always(Builder *b, Value x)
{
    (void)x;
    return ir_constant(b, TYPE_I32, -1);
}

static Value never(Builder *b, Value x)
{
    (void)x;
    return ir_constant(b, TYPE_I32, 0);
}

static Value real_imag(Builder *b, Value x)
{
    return ir_like(b, x, 0);
}

static Value real_isposinf(Builder *b, Value x)
{
    return is_exactly(b, x, INFINITY);
}

static Value real_isneginf(Builder *b, Value x)
{
    return is_exactly(b, x, -INFINITY);
}

static Value real_largest(Builder *b, Value x)
{
    return ir_like(b, x, float_format(b, x)->largest);
}

static Value real_angle(Builder *b, Value x)
{
    return real_arctan2(b, real_imag(b, x), x);
}

static Value real_reciprocal(Builder *b, Value x)
{
    return ir_divide(b, ir_like(b, x, 1), x);
}

static Value real_degrees(Builder *b, Value x)
{
    return ir_multiply(b, x, ir_like(b, x, 180 / M_PI));
}

static Value real_radians(Builder *b, Value x)
{
    return ir_multiply(b, x, ir_like(b, x, M_PI / 180));
}

/* complex_divide, but shorter where the divisor is known to be real. */
static Complex complex_quotient(Builder *b, Complex z, Complex w)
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

static Complex complex_square(Builder *b, Complex z)
{
    return complex_multiply(b, z, z);
}

static Complex complex_conj(Builder *b, Complex z)
{
    return (Complex){z.re, real_negative(b, z.im)};
}

static Number complex_imag(Builder *b, Complex z)
{
    (void)b;
    return number_of(z.im);
}

static Number complex_abs(Builder *b, Complex z)
{
    return number_of(real_hypot(b, z.re, z.im));
}

static Number complex_abs_squared(Builder *b, Complex z)
{
    return number_of(ir_multiply_add(b, z.im, z.im, squared(b, z.re)));
}

static Number complex_angle(Builder *b, Complex z)
{
    return number_of(real_arctan2(b, z.im, z.re));
}

static Complex complex_of_reals(Builder *b, Complex z, Complex w)
{
    (void)b;
    return (Complex){z.re, w.re};
}

static Complex complex_of_turns(Builder *b, Complex z)
{
    return phasor_of_turns(b, z.re);
}

/* Complex numbers are ordered by real part, then by imaginary part. */
static Number ordered(Builder *b, Op op, Complex z, Complex w)
{
    const Value no_nan = ir_and(b, ir_equal(b, z.im, z.im), ir_equal(b, w.im, w.im));
    const Value by_real = ir_and(b, ir_less(b, z.re, w.re), no_nan);
    const Value by_imaginary = ir_and(b, ir_equal(b, z.re, w.re), ir_binary(b, op, z.im, w.im));
    return number_of(ir_or(b, by_real, by_imaginary));
}

static Number complex_less(Builder *b, Complex z, Complex w)
{
    return ordered(b, OP_LESS, z, w);
}

static Number complex_less_equal(Builder *b, Complex z, Complex w)
{
    return ordered(b, OP_LESS_EQUAL, z, w);
}

/* z if it is NaN or `wins`; w, NaN or not, otherwise. */
static Complex extreme(Builder *b, Complex z, Complex w, Number wins)
{
    const Value is_nan = ir_or(b, real_isnan(b, z.re), real_isnan(b, z.im));
    return complex_select(b, ir_or(b, is_nan, wins.re), z, w);
}

static Complex complex_minimum(Builder *b, Complex z, Complex w)
{
    return extreme(b, z, w, complex_less_equal(b, z, w));
}

static Complex complex_maximum(Builder *b, Complex z, Complex w)
{
    return extreme(b, z, w, complex_less_equal(b, w, z));
}

/* The table */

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
#define OF_SCIPY(function) .name = #function, REAL(1, KIND_REAL), .widens_integers = true, .real = real_##function

static const Function functions[] = {
    {"positive", ANY(1, KIND_BOOL), .integer = &integer_identity},
    {"negative", ANY(1, KIND_BOOL), .integer = &integer_negative, .real = real_negative, .refuses_masks = true, .advice = "invert a mask with ~, or make it a number: -1 * mask"},
    {"add", ANY(2, KIND_BOOL), .integer = &integer_add, .mask2 = ir_or, .real2 = ir_add},
    {"subtract", ANY(2, KIND_BOOL), .integer = &integer_subtract, .real2 = ir_subtract, .refuses_masks = true, .advice = "use ^, or make one a number: 1 * a - b"},
    {"multiply", ANY(2, KIND_BOOL), .integer = &integer_multiply, .mask2 = ir_and, .real2 = ir_multiply, .cplx2 = complex_multiply},
    {"divide", ANY(2, KIND_REAL), .widens_integers = true, .real2 = ir_divide, .cplx2 = complex_quotient},
    {"floor_divide", REAL(2, KIND_INTEGER), .real2 = real_floor_divide, .integer = &integer_floor_divide},
    {"remainder", REAL(2, KIND_INTEGER), .real2 = real_remainder, .integer = &integer_remainder},
    {"fmod", REAL(2, KIND_INTEGER), .real2 = real_fmod, .integer = &integer_fmod},
    {"power", ANY(2, KIND_INTEGER), .real2 = real_power, .cplx2 = complex_power, .integer = &integer_power},
    {"square", ANY(1, KIND_INTEGER), .integer = &integer_square, .real = squared, .cplx = complex_square},
    {"reciprocal", ANY(1, KIND_INTEGER), .real = real_reciprocal, .cplx = complex_reciprocal, .integer = &integer_reciprocal},

    {"less", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_less, .real2 = ir_less, .cplx2 = complex_less},
    {"less_equal", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_less_equal, .real2 = ir_less_equal, .cplx2 = complex_less_equal},
    {"greater", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_less, .real2 = ir_less, .cplx2 = complex_less, .swaps = true},
    {"greater_equal", ANY(2, KIND_INTEGER), .gives = GIVES_BOOL, .integer = &integer_less_equal, .real2 = ir_less_equal, .cplx2 = complex_less_equal, .swaps = true},
    {"equal", ANY(2, KIND_BOOL), .gives = GIVES_BOOL, .integer = &integer_equal, .mask2 = ir_equal, .real2 = ir_equal, .join = ir_and},
    {"not_equal", ANY(2, KIND_BOOL), .gives = GIVES_BOOL, .integer = &integer_not_equal, .mask2 = ir_not_equal, .real2 = ir_not_equal, .join = ir_or},
    {"bitwise_and", BITS(2), .integer = &integer_and, .mask2 = ir_and},
    {"bitwise_or", BITS(2), .integer = &integer_or, .mask2 = ir_or},
    {"bitwise_xor", BITS(2), .integer = &integer_xor, .mask2 = ir_xor},
    {"invert", BITS(1), .mask = ir_not},
    {"left_shift", SHIFT, .integer = &integer_shift_left},
    {"right_shift", SHIFT, .integer = &integer_shift_right},
    {"logical_and", LOGICAL(2), .mask2 = ir_and},
    {"logical_or", LOGICAL(2), .mask2 = ir_or},
    {"logical_xor", LOGICAL(2), .mask2 = ir_xor},
    {"logical_not", LOGICAL(1), .mask = ir_not},
    {"isnan", ANY(1, KIND_BOOL), .gives = GIVES_BOOL, .mask = never, .real = real_isnan, .join = ir_or},
    {"isinf", ANY(1, KIND_BOOL), .gives = GIVES_BOOL, .mask = never, .real = real_isinf, .join = ir_or},
    {"isfinite", ANY(1, KIND_BOOL), .gives = GIVES_BOOL, .mask = always, .real = real_isfinite, .join = ir_and},
    {"isposinf", REAL(1, KIND_BOOL), .gives = GIVES_BOOL, .mask = never, .real = real_isposinf},
    {"isneginf", REAL(1, KIND_BOOL), .gives = GIVES_BOOL, .mask = never, .real = real_isneginf},
    {"signbit", REAL(1, KIND_REAL), .gives = GIVES_BOOL, .real = real_signbit},
    {"where", ANY(3, KIND_BOOL), .conditions = 1, .integer = &integer_where},
    {"minimum", ANY(2, KIND_BOOL), .real2 = real_minimum, .cplx2 = complex_minimum, .integer = &integer_minimum, .mask2 = ir_and},
    {"maximum", ANY(2, KIND_BOOL), .real2 = real_maximum, .cplx2 = complex_maximum, .integer = &integer_maximum, .mask2 = ir_or},
    {"fmin", REAL(2, KIND_BOOL), .real2 = real_fmin, .integer = &integer_minimum, .mask2 = ir_and},
    {"fmax", REAL(2, KIND_BOOL), .real2 = real_fmax, .integer = &integer_maximum, .mask2 = ir_or},

    {"abs", ANY(1, KIND_BOOL), .gives = GIVES_REAL, .integer = &integer_abs, .real = real_abs, .cplx = complex_abs},
    {"fabs", REAL(1, KIND_REAL), .real = real_abs},
    {"real", ANY(1, KIND_BOOL), .gives = GIVES_REAL, .integer = &integer_identity},
    {"imag", ANY(1, KIND_BOOL), .gives = GIVES_REAL, .integer = &integer_zero, .mask = real_imag, .real = real_imag, .cplx = complex_imag},
    {"conj", ANY(1, KIND_INTEGER), .integer = &integer_identity, .cplx = complex_conj},
    {"angle", ANY(1, KIND_REAL), .gives = GIVES_REAL, .real = real_angle, .cplx = complex_angle},
    {"sign", ANY(1, KIND_INTEGER), .real = real_sign, .cplx = complex_sign, .integer = &integer_sign},
    {"copysign", REAL(2, KIND_REAL), .real2 = real_copysign},
    {"heaviside", REAL(2, KIND_REAL), .real2 = real_heaviside},
    {"nextafter", REAL(2, KIND_REAL), .real2 = real_nextafter},
    {"floor", REAL(1, KIND_BOOL), .real = real_floor, .integer = &integer_identity},
    {"ceil", REAL(1, KIND_BOOL), .real = real_ceil, .integer = &integer_identity},
    {"trunc", REAL(1, KIND_BOOL), .real = real_trunc, .integer = &integer_identity},
    {"rint", ANY(1, KIND_REAL), .real = real_rint},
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
    {"logaddexp", REAL(2, KIND_REAL), .real2 = real_logaddexp},
    {"logaddexp2", REAL(2, KIND_REAL), .real2 = real_logaddexp2},
    {OF_SCIPY(erf)}, {OF_SCIPY(erfc)}, {OF_SCIPY(expit)},

    {" abs_squared", ANY(1, KIND_REAL), .gives = GIVES_REAL, .real = squared, .cplx = complex_abs_squared},
    {" unless_overflowed", .arity = 2, .highest = KIND_INTEGER, .conditions = 1, .integer = &integer_unless_overflowed},
    {" watched", ANY(1, KIND_REAL)}, /* a sum that is written out; see graph_with_scaled_sums */
    {" phasor_of_turns", ANY(1, KIND_COMPLEX), .cplx = complex_of_turns},
    {" largest", REAL(1, KIND_REAL), .real = real_largest},
    {" make_complex", ANY(2, KIND_COMPLEX), .cplx2 = complex_of_reals},
};
/* clang-format on */

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"absolute", "abs"},
    {"conjugate", "conj"},
    {"mod", "remainder"},
    {"pow", "power"},
    {"fix", "trunc"},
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

/* Lowering */

static Number lower_where(Builder *b, Kind kind, const Number *x)
{
    if (kind == KIND_COMPLEX)
        return complex_select(b, x[0].re, x[1], x[2]);
    return number_of(ir_select(b, x[0].re, x[1].re, ir_convert(b, ir_type(b, x[1].re), x[2].re)));
}

/* Masks may differ in width, and are narrowed to agree. */
static Value lower_masks(const Function *function, Builder *b, Value x, Value y)
{
    if (!function->mask2)
        return function->mask ? function->mask(b, x) : x;
    const Type type = ir_type(b, x) == ir_type(b, y) ? ir_type(b, x) : TYPE_I32;
    return function->mask2(b, ir_convert(b, type, x), ir_convert(b, type, y));
}

static Value lower_real(const Function *function, Builder *b, Value x, Value y)
{
    return function->real2 ? function->real2(b, x, y) : function->real ? function->real(b, x) : x;
}

static Number lower_complex(const Function *function, Builder *b, Complex z, Complex w)
{
    if (function->cplx || function->cplx2)
        return function->cplx ? function->cplx(b, z) : function->cplx2(b, z, w);
    const Value re = lower_real(function, b, z.re, w.re), im = lower_real(function, b, z.im, w.im);
    if (function->join)
        return number_of(function->join(b, re, im));
    return (Number){re, function->gives == GIVES_SAME ? im : NO_VALUE};
}

Number node_lower(const Graph *graph, const Node *node, Builder *b, const Number *arguments,
                  bool has_float64, Faults *faults)
{
    if (node->kind != NODE_FUNCTION) /* a view is a cast to its own type */
        return number_cast(b, arguments[0], node_type(graph_node(graph, node->arguments[0])),
                           node->dtype);
    const Function *function = node->function;
    const int last = function->arity - 1;
    const Kind kind = kind_of(graph_node(graph, node->arguments[last])->dtype);
    if (kind == KIND_INTEGER && function->integer) {
        Integer integers[NODE_ARGUMENTS];
        for (int k = 0; k <= last; k++)
            integers[function->swaps ? last - k : k] =
                (Integer){arguments[k].re, graph_node(graph, node->arguments[k])->range};
        const IntegerCall call = {function->integer, b,           integers,
                                  function->arity,   node->dtype, .has_float64 = has_float64};
        return number_of(integer_lower(call, faults));
    }
    if (function->arity == 3)
        return lower_where(b, kind, arguments);
    const Number x = arguments[function->swaps ? last : 0],
                 y = arguments[function->swaps ? 0 : last];
    if (kind == KIND_COMPLEX)
        return lower_complex(function, b, x, y);
    return number_of((kind == KIND_REAL ? lower_real : lower_masks)(function, b, x.re, y.re));
}

Status node_report_fault(const Graph *graph, const Node *node, Fault fault)
{
    const SourceText *source = graph->source;
    const Excerpt excerpt = source_excerpt(source, node->span);
    if (fault == FAULT_BOUNDS)
        return node_report_bounds(graph, node);
    if (fault == FAULT_NEGATIVE)
        return FAIL_AT(source, node->span,
                       "%s of integers has a negative %s in `%.*s`; write a power of a float, as "
                       "in 2.0 ** n",
                       node->call, node->function->integer->count_name, excerpt.length,
                       excerpt.text);
    const char *advice = node->dtype != DTYPE_INT64       ? "convert an operand with int64()"
                         : strcmp(node->call, "int") == 0 ? "write trunc(), which takes any float"
                         : node->function == function_find("left_shift")
                             ? "shift a uint64(), which wraps around"
                             : "convert an operand with float64()";
    return FAIL_AT(source, node->span, "%s overflows %s in `%.*s`; %s", node->call,
                   dtype_name(node->dtype), excerpt.length, excerpt.text, advice);
}
