/* Elementwise functions that take more than one step, and Python's own numbers. */
#include "language/call.h"

#include <math.h>

static NodeId resolve_clip(Call *call)
{
    static const struct {
        const char *parameter, *older_name, *function;
    } bounds[] = {{"min", "a_min", "maximum"}, {"max", "a_max", "minimum"}};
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
    const NodeId x = call_value(call, "a");
    const double decimals = (double)call_integer(call, "decimals", 0);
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
    const NodeId angle = APPLY(call->graph, "angle", call_value(call, "z"));
    return call_integer(call, "deg", 0) ? APPLY(call->graph, "degrees", angle) : angle;
}

static NodeId resolve_astype(Call *call)
{
    const NodeId x = call_value(call, "x");
    return graph_convert(call->graph, x, call_dtype(call, DTYPE_FLOAT64));
}

/* Python's own int(), float() and complex() give Python numbers, which never widen an array. */
static NodeId python_number(const Call *call, NodeId x, DType dtype)
{
    Graph *graph = call->graph;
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
    Graph *graph = call->graph;
    const NodeId x = call_value(call, "x");
    const Node node = *graph_node(graph, x);
    const DType dtype = node.dtype == DTYPE_UINT64 ? DTYPE_UINT64 : DTYPE_INT64;
    if (!node_is_scalar(&node))
        return graph_convert(graph, x, dtype);
    if ((node_is_python_integer(&node) && !node.may_be_fraction) || node_is_large_integer(&node))
        return x;
    const NodeId whole = python_number(call, x, dtype);
    if (kind_of(node.dtype) < KIND_REAL && !node.may_be_fraction)
        return whole;
    const NodeId unfit = APPLY(graph, "equal", whole, graph_integer(graph, INT64_MIN));
    return APPLY(graph, " unless_overflowed", unfit, whole);
}

static NodeId resolve_python_float(Call *call)
{
    return python_number(call, call_value(call, "x"), DTYPE_FLOAT64);
}

static NodeId resolve_python_complex(Call *call)
{
    Graph *graph = call->graph;
    const NodeId z = python_number(call, call_value(call, "real"), DTYPE_COMPLEX128);
    if (!call_argument(call, "imag"))
        return z;
    if (dtype_is_complex(graph_node(graph, call_value(call, "real"))->dtype) ||
        dtype_is_complex(graph_node(graph, call_value(call, "imag"))->dtype))
        return graph_fail(graph, "the two parts must be real; write a + 1j * b");
    return APPLY(graph, " make_complex", z,
                 python_number(call, call_value(call, "imag"), DTYPE_COMPLEX128));
}

static NodeId resolve_item(Call *call)
{
    Graph *graph = call->graph;
    const Node x = *graph_node(graph, call_value(call, "a"));
    if (shape_size(&x.shape) != 1)
        return graph_fail(graph, "item takes an array of one element, not shape %s; index it first",
                          shape_text(&x.shape).text);
    const DType dtype = x.dtype == DTYPE_UINT64 ? x.dtype : dtype_of(kind_of(x.dtype), false);
    return python_number(call, graph_squeeze(graph, call_value(call, "a"), NULL), dtype);
}

const Builtin number_builtins[] = {
    {"clip", resolve_clip, 1, .parameters = {"a", "min", "max", "a_min", "a_max"},
     .is_elementwise = true},
    {"round", resolve_round, 1, .parameters = {"a", "decimals"}, .is_elementwise = true},
    {"around", resolve_round, 1, .parameters = {"a", "decimals"}, .is_elementwise = true},
    {"angle", resolve_angle, 1, .parameters = {"z", "deg"}, .is_elementwise = true},
    {"astype", resolve_astype, 2, {"x", "dtype", "copy"}, .is_elementwise = true},
    {"int", resolve_python_int, 1, .parameters = {"x"}, .is_elementwise = true},
    {"float", resolve_python_float, 1, .parameters = {"x"}},
    {"complex", resolve_python_complex, 1, .parameters = {"real", "imag"}},
    {"item", resolve_item, 1, .parameters = {"a"}},
    {0},
};
