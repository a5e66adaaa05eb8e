/* Elementwise functions that are made of those in graph/functions.c. */
#include "language/call.h"

#include <math.h>

static NodeId as_floats(const Call *call, const char *parameter)
{
    return graph_raise(call->graph, call_value(call, parameter), KIND_REAL);
}

static NodeId resolve_sinc(Call *call)
{
    Graph *graph = call->graph;
    const NodeId angle = APPLY(graph, "multiply", graph_real(graph, M_PI), call_value(call, "x"));
    const NodeId y = APPLY(graph, "where", angle, angle, graph_real(graph, 1e-20));
    return APPLY(graph, "divide", APPLY(graph, "sin", y), y);
}

static NodeId resolve_float_power(Call *call)
{
    Graph *graph = call->graph;
    NodeId x[] = {call_value(call, "x1"), call_value(call, "x2")};
    for (size_t k = 0; k < COUNT_OF(x); k++) {
        const bool is_complex = dtype_is_complex(graph_node(graph, x[k])->dtype);
        x[k] = graph_cast(graph, x[k], is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64,
                          k == 1 && graph_node(graph, x[k])->weak);
    }
    return APPLY(graph, "power", x[0], x[1]);
}

static NodeId resolve_divmod(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = call_value(call, "x1"), y = call_value(call, "x2");
    const NodeId quotient = APPLY(graph, "floor_divide", x, y);
    return call_give_pair(call, quotient, APPLY(graph, "remainder", x, y));
}

static NodeId resolve_modf(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = call_value(call, "x");
    const NodeId whole = APPLY(graph, "copysign", APPLY(graph, "trunc", x), x);
    const NodeId rest = APPLY(graph, "where", APPLY(graph, "isinf", x), graph_real(graph, 0),
                              APPLY(graph, "subtract", x, whole));
    return call_give_pair(call, APPLY(graph, "copysign", rest, x), whole);
}

static NodeId finite_part(const Call *call, NodeId x)
{
    Graph *graph = call->graph;
    const NodeId largest = APPLY(graph, " largest", x);
    const struct {
        const char *parameter, *test;
        NodeId usual;
    } cases[] = {{"nan", "isnan", graph_real(graph, 0)},
                 {"posinf", "isposinf", largest},
                 {"neginf", "isneginf", APPLY(graph, "negative", largest)}};
    const Node type = *graph_node(graph, x);
    NodeId result = x;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const NodeId fill = call_value_or(call, cases[i].parameter, cases[i].usual);
        const NodeId typed = graph_cast(graph, fill, type.dtype, type.weak);
        result = APPLY(graph, "where", APPLY(graph, cases[i].test, x), typed, result);
    }
    return result;
}

static NodeId resolve_nan_to_num(Call *call)
{
    static const char *const fills[] = {"nan", "posinf", "neginf"};
    Graph *graph = call->graph;
    const NodeId x = call_value(call, "x");
    for (size_t i = 0; i < COUNT_OF(fills); i++) {
        const Node *fill = graph_node(graph, call_value_or(call, fills[i], graph_real(graph, 0)));
        if (!node_is_scalar(fill) || dtype_is_complex(fill->dtype))
            call_refuse(call, fills[i], "give a single real number, or use where()");
    }
    if (!call_leaves_on(call, "copy"))
        call_refuse(call, "copy", "write x[...] = nan_to_num(x)");
    if (!dtype_is_complex(graph_node(graph, x)->dtype))
        return holds_floats(graph, x) ? finite_part(call, x) : x;
    const NodeId re = finite_part(call, APPLY(graph, "real", x));
    return APPLY(graph, " make_complex", re, finite_part(call, APPLY(graph, "imag", x)));
}

static NodeId resolve_select(Call *call)
{
    Graph *graph = call->graph;
    NodeId conditions[SEQUENCE_MAX_ITEMS], choices[SEQUENCE_MAX_ITEMS + 1];
    const int count = call_arrays(call, "condlist", conditions);
    if (call_arrays(call, "choicelist", choices) != count)
        return graph_fail(graph, "give a choice for each condition");
    choices[count] = call_value_or(call, "default", graph_integer(graph, 0));
    const DType dtype = graph_common_type(graph, choices, count + 1).dtype;
    for (int i = 0; i <= count && kind_of(dtype) >= KIND_REAL; i++)
        choices[i] = graph_promote(graph, choices[i], dtype);
    NodeId result = choices[count];
    for (int i = count - 1; i >= 0; i--) {
        if (graph_node(graph, conditions[i])->dtype != DTYPE_BOOL)
            return graph_fail(graph, "the conditions must be masks, such as x > 0");
        result = APPLY(graph, "where", conditions[i], choices[i], result);
    }
    return result;
}

static NodeId resolve_polyval(Call *call)
{
    Graph *graph = call->graph;
    const Sequence *coefficients = term_items(call->resolver, call_argument(call, "p"));
    const NodeId x = call_value(call, "x");
    const Node type = *graph_node(graph, x);
    NodeId y = graph_broadcast(
        graph, graph_cast(graph, graph_integer(graph, 0), type.dtype, type.weak), &type.shape);
    for (int i = 0; coefficients && i < coefficients->count; i++) {
        const NodeId scaled = APPLY(graph, "multiply", y, x);
        y = APPLY(graph, "add", scaled, term_value(graph, &coefficients->items[i]));
    }
    return y;
}

/* Comparisons */

static NodeId or_both_nan(const Call *call, NodeId mask, NodeId a, NodeId b)
{
    Graph *graph = call->graph;
    if (!call_integer(call, "equal_nan", 0))
        return mask;
    const NodeId first = APPLY(graph, "isnan", a);
    return APPLY(graph, "logical_or", mask,
                 APPLY(graph, "logical_and", first, APPLY(graph, "isnan", b)));
}

static NodeId resolve_isclose(Call *call)
{
    Graph *graph = call->graph;
    const NodeId a = call_value(call, "a"), b = as_floats(call, "b");
    const NodeId rtol = call_value_or(call, "rtol", graph_real(graph, 1e-5));
    const NodeId atol = call_value_or(call, "atol", graph_real(graph, 1e-8));
    const NodeId limit =
        APPLY(graph, "add", atol, APPLY(graph, "multiply", rtol, APPLY(graph, "abs", b)));
    const NodeId near =
        APPLY(graph, "less_equal", APPLY(graph, "abs", APPLY(graph, "subtract", a, b)), limit);
    const NodeId close = APPLY(graph, "logical_and", near, APPLY(graph, "isfinite", b));
    return or_both_nan(call, APPLY(graph, "logical_or", close, APPLY(graph, "equal", a, b)), a, b);
}

static NodeId resolve_allclose(Call *call)
{
    return graph_all(call->graph, resolve_isclose(call));
}

static NodeId resolve_array_equal(Call *call)
{
    Graph *graph = call->graph;
    const NodeId a = call_value(call, "a1"), b = call_value(call, "a2");
    if (!shape_equal(&graph_node(graph, a)->shape, &graph_node(graph, b)->shape))
        return graph_literal(graph, (Literal){.dtype = DTYPE_BOOL});
    return graph_all(graph, or_both_nan(call, APPLY(graph, "equal", a, b), a, b));
}

const Builtin elementwise_builtins[] = {
    {"sinc", resolve_sinc, 1, {"x"}, .is_elementwise = true},
    {"float_power", resolve_float_power, 2, {"x1", "x2"}, .is_elementwise = true},
    {"divmod", resolve_divmod, 2, .parameters = {"x1", "x2"}},
    {"modf", resolve_modf, 1, .parameters = {"x"}},
    {"nan_to_num",
     resolve_nan_to_num,
     1,
     {"x", "copy", "nan", "posinf", "neginf"},
     .is_elementwise = true},
    {"select", resolve_select, 2, .parameters = {"condlist", "choicelist", "default"}},
    {"polyval", resolve_polyval, 2, .parameters = {"p", "x"}},
    {"isclose",
     resolve_isclose,
     2,
     {"a", "b", "rtol", "atol", "equal_nan"},
     .is_elementwise = true},
    {"allclose", resolve_allclose, 2, .parameters = {"a", "b", "rtol", "atol", "equal_nan"}},
    {"array_equal", resolve_array_equal, 2, .parameters = {"a1", "a2", "equal_nan"}},
    {0},
};
