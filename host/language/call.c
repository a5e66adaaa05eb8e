#include "language/call.h"

#include <math.h>
#include <string.h>

#define PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

static NodeId resolve_function(Call *call, const Function *function)
{
    static const char *const parameters[][4] = {{"x"}, {"x1", "x2"}, {"condition", "x", "y"}};
    call_match(call, parameters[function->arity - 1], function->arity);
    NodeId arguments[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < function->arity; k++)
        arguments[k] = call_value(call, call->parameters[k]);
    return graph_apply(call->graph, function, arguments);
}

static NodeId resolve_clip(Call *call)
{
    static const struct {
        const char *parameter, *older_name, *function;
    } bounds[] = {{"min", "a_min", "maximum"}, {"max", "a_max", "minimum"}};
    call_match(call, PARAMETERS("a", "min", "max", "a_min", "a_max"), 1);
    NodeId result = call_value(call, "a");
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        if (call_argument(call, bounds[i].parameter))
            call_refuse(call, bounds[i].older_name, "give each bound once");
        const char *name =
            call_argument(call, bounds[i].parameter) ? bounds[i].parameter : bounds[i].older_name;
        if (call_argument(call, name))
            result = APPLY(call->graph, bounds[i].function, result, call_value(call, name));
    }
    return result;
}

/* As NumPy does it: scale, round to even, and scale back. */
static NodeId round_part(Graph *graph, NodeId x, double decimals)
{
    const NodeId scale = graph_real(graph, pow(10, fabs(decimals)));
    const char *there = decimals > 0 ? "multiply" : "divide";
    const char *back = decimals > 0 ? "divide" : "multiply";
    return APPLY(graph, back, APPLY(graph, "rint", APPLY(graph, there, x, scale)), scale);
}

/* To a multiple of a power of ten, and at a tie to an even one. */
static NodeId round_integer(Graph *graph, NodeId x, double decimals)
{
    if (decimals < -18)
        return graph_fail(graph,
                          "integers can be rounded to at most 18 places; convert with float64()");
    Int128 unit = 1;
    for (int place = 0; place > decimals; place--)
        unit *= 10;
    const NodeId step = graph_integer(graph, unit);
    const NodeId below = APPLY(graph, "floor_divide", x, step);
    const NodeId odd = APPLY(graph, "bitwise_and", below, graph_integer(graph, 1));
    const NodeId excess = APPLY(graph, "add", APPLY(graph, "remainder", x, step), odd);
    const NodeId up = APPLY(graph, "greater", excess, graph_integer(graph, unit / 2));
    return APPLY(graph, "multiply", APPLY(graph, "add", below, up), step);
}

static NodeId resolve_round(Call *call)
{
    Graph *graph = call->graph;
    call_match(call, PARAMETERS("a", "decimals"), 1);
    const NodeId x = call_value(call, "a");
    const double decimals = call_literal(call, call_argument(call, "decimals"), true);
    const Kind kind = kind_of(graph_node(graph, x)->dtype);
    if (kind == KIND_INTEGER && !graph_node(graph, x)->may_be_fraction)
        return decimals >= 0 ? x : round_integer(graph, x, decimals);
    if (decimals == 0)
        return APPLY(graph, "rint", x);
    if (kind != KIND_COMPLEX)
        return round_part(graph, x, decimals);
    const NodeId re = round_part(graph, APPLY(graph, "real", x), decimals);
    return APPLY(graph, " make_complex", re, round_part(graph, APPLY(graph, "imag", x), decimals));
}

static NodeId resolve_angle(Call *call)
{
    call_match(call, PARAMETERS("z", "deg"), 1);
    const NodeId angle = APPLY(call->graph, "angle", call_value(call, "z"));
    const bool in_degrees = call_literal(call, call_argument(call, "deg"), true) != 0;
    return in_degrees ? APPLY(call->graph, "degrees", angle) : angle;
}

static NodeId resolve_astype(Call *call)
{
    call_match(call, PARAMETERS("x", "dtype"), 2);
    const NodeId x = call_value(call, "x");
    return graph_convert(call->graph, x, call_dtype(call, call_argument(call, "dtype")));
}

/* Python's own int(), float() and complex() give Python numbers, which never widen an array. */
static NodeId python_number(const Call *call, const char *parameter, DType dtype)
{
    Graph *graph = call->graph;
    const NodeId x = call_value(call, parameter);
    if (!node_is_scalar(graph_node(graph, x)))
        return graph_fail(graph, "%s() takes a single number; for an array, use %s()",
                          call->expr->name, dtype_name(dtype));
    if (dtype == DTYPE_FLOAT64 && node_is_large_integer(graph_node(graph, x)))
        return graph_real(graph, graph_node(graph, x)->literal.re);
    if (graph_node(graph, x)->weak)
        return graph_promote(graph, x, dtype);
    Node number = node_new(NODE_CAST, dtype, true, &(Shape){0});
    number.arguments[0] = graph_convert(graph, x, dtype);
    number.range = graph_node(graph, number.arguments[0])->range;
    return graph_add(graph, number);
}

/* Unlike Python's, it takes arrays too. It leaves a uint64 whole. Of one float, it fails where
 * int64() would give the least int64. */
static NodeId resolve_python_int(Call *call)
{
    call_match(call, PARAMETERS("x"), 1);
    Graph *graph = call->graph;
    const NodeId x = call_value(call, "x");
    const Node node = *graph_node(graph, x);
    const DType dtype = node.dtype == DTYPE_UINT64 ? DTYPE_UINT64 : DTYPE_INT64;
    if (!node_is_scalar(&node))
        return graph_convert(graph, x, dtype);
    if ((node_is_python_integer(&node) && !node.may_be_fraction) || node_is_large_integer(&node))
        return x;
    const NodeId whole = python_number(call, "x", dtype);
    if (kind_of(node.dtype) < KIND_REAL && !node.may_be_fraction)
        return whole;
    const NodeId unfit = APPLY(graph, "equal", whole, graph_integer(graph, INT64_MIN));
    return APPLY(graph, " unless_overflowed", unfit, whole);
}

static NodeId resolve_python_float(Call *call)
{
    call_match(call, PARAMETERS("x"), 1);
    return python_number(call, "x", DTYPE_FLOAT64);
}

static NodeId resolve_python_complex(Call *call)
{
    Graph *graph = call->graph;
    call_match(call, PARAMETERS("real", "imag"), 1);
    const NodeId z = python_number(call, "real", DTYPE_COMPLEX128);
    if (!call_argument(call, "imag"))
        return z;
    if (dtype_is_complex(graph_node(graph, call_value(call, "real"))->dtype) ||
        dtype_is_complex(graph_node(graph, call_value(call, "imag"))->dtype))
        return graph_fail(graph, "the two parts must be real; write a + 1j * b");
    return APPLY(graph, " make_complex", z, python_number(call, "imag", DTYPE_COMPLEX128));
}

static NodeId resolve_conversion(Call *call, DType dtype)
{
    call_match(call, PARAMETERS("x"), 1);
    return graph_convert(call->graph, call_value(call, "x"), dtype);
}

static NodeId resolve_length(Call *call)
{
    call_match(call, PARAMETERS("x"), 1);
    const Shape shape = graph_node(call->graph, call_value(call, "x"))->shape;
    if (!shape.rank)
        return graph_fail(call->graph, "a single number has no length; use .size");
    return graph_integer(call->graph, (int64_t)shape.dims[0]);
}

static const struct Composite {
    const char *name;
    NodeId (*resolve)(Call *call);
} composites[] = {
    {"clip", resolve_clip},          {"round", resolve_round},
    {"around", resolve_round},       {"angle", resolve_angle},
    {"astype", resolve_astype},      {"len", resolve_length},
    {"float", resolve_python_float}, {"complex", resolve_python_complex},
    {"int", resolve_python_int},
};

static const struct Composite *find_composite(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(composites); i++) {
        if (strcmp(name, composites[i].name) == 0)
            return &composites[i];
    }
    return NULL;
}

bool call_is_known(const char *name)
{
    DType dtype;
    return find_composite(name) || function_find(name) || reduction_is_known(name) ||
           dtype_from_spelling(name, &dtype);
}

static NodeId refuse_unknown(const Call *call)
{
    static const struct {
        const char *names, *advice;
    } alternatives[] = {
        {" dot vdot inner matmul einsum ",
         "write a dot product as sum(a * b), and a matrix times a vector as sum(m * v, axis=1)"},
        {" outer ", "write a[:, None] * b"},
        {" transpose swapaxes reshape ravel flatten squeeze ",
         "reduce along another axis, add axes with v[:, None], or save the input in that form"},
        {" average ", "write sum(x * w) / sum(w), or mean(x)"},
        {" ptp ", "write max(x) - min(x)"},
        {" nanargmin nanargmax ", "write argmin(where(isnan(x), inf, x)), or argmax with -inf"},
        {" nanprod ", "write prod(where(isnan(x), 1, x))"},
        {" float16 ", "convert with float32()"},
        {" copy item ", "leave it out, since the value is the same without it"},
        {" nan_to_num ", "write where(isfinite(x), x, 0)"},
        {" median percentile quantile sort argsort ", "a histogram gives quantiles approximately"},
        {" array asarray load zeros ones arange linspace ", "give the array as an input"},
        {" print ", "named single numbers are printed by themselves"},
    };
    const char *name = call->expr->name;
    for (size_t i = 0; i < COUNT_OF(alternatives); i++) {
        for (const char *at = alternatives[i].names; (at = strstr(at, name)); at++) {
            if (at[-1] == ' ' && at[strlen(name)] == ' ')
                return graph_fail(call->graph, "%s is not supported; %s", name,
                                  alternatives[i].advice);
        }
    }
    Suggestion suggestion = {.typed = name};
    function_offer_names(&suggestion);
    reduction_offer_names(&suggestion);
    for (size_t i = 0; i < COUNT_OF(composites); i++)
        suggestion_offer(&suggestion, composites[i].name);
    for (DType dtype = DTYPE_FLOAT32; dtype <= DTYPE_COMPLEX128; dtype++)
        suggestion_offer(&suggestion, dtype_name(dtype));
    if (suggestion.best)
        return graph_fail(call->graph, "there is no function `%s`; did you mean `%s`?", name,
                          suggestion.best);
    return graph_fail(call->graph, "there is no function `%s`; docs/formulas.md lists them", name);
}

NodeId call_resolve(Graph *graph, const Expr *expr, const NodeId *nodes)
{
    Call call = {.graph = graph, .expr = expr, .nodes = nodes};
    const struct Composite *composite = find_composite(expr->name);
    if (composite)
        return composite->resolve(&call);
    const Function *function = function_find(expr->name);
    if (function)
        return resolve_function(&call, function);
    DType dtype;
    if (dtype_from_spelling(expr->name, &dtype))
        return resolve_conversion(&call, dtype);
    return reduction_is_known(expr->name) ? reduction_resolve(&call) : refuse_unknown(&call);
}
