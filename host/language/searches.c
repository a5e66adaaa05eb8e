/* Places in a sorted vector or in a shape, and interpolation. */
#include "graph/lookups.h"
#include "language/call.h"

/* Up to this length, comparing with every element is faster than looking some up. */
#define SHORT_TABLE 16

/* In the order of sorting, where NaN comes last. */
static NodeId precedes(Graph *graph, NodeId entry, NodeId x, bool or_equals)
{
    const NodeId ordered = APPLY(graph, or_equals ? "less_equal" : "less", entry, x);
    if (!holds_floats(graph, x))
        return ordered;
    NodeId by_nan = APPLY(graph, "isnan", x);
    if (!or_equals)
        by_nan = APPLY(graph, "logical_and", by_nan, APPLY(graph, "equal", entry, entry));
    return APPLY(graph, "logical_or", ordered, by_nan);
}

NodeId search_sorted(Graph *graph, NodeId table, NodeId x, bool from_right)
{
    const Shape shape = graph_shape(graph, x);
    uint64_t left = graph_shape(graph, table).dims[0];
    const bool is_short = left <= SHORT_TABLE;
    NodeId place = graph_integer(graph, 0);
    for (int64_t probe = 0; left > 0; probe++) {
        const uint64_t step = is_short ? 1 : max_u64(left / 2, 1);
        const NodeId entry =
            is_short ? graph_element(graph, table, probe)
            : !probe ? graph_element(graph, table, (int64_t)step - 1)
                     : graph_look_up(graph, table,
                                     APPLY(graph, "add", place, graph_integer(graph, step - 1)));
        const NodeId further = APPLY(graph, "add", place, graph_integer(graph, step));
        place = APPLY(graph, "where", precedes(graph, entry, x, from_right), further, place);
        left -= step;
    }
    return graph_broadcast(graph, place, &shape);
}

NodeId call_real_vector(const Call *call, const char *parameter)
{
    const NodeId x = call_value(call, parameter);
    const Node *node = graph_node(call->graph, x);
    if (node->shape.rank != 1 || dtype_is_complex(node->dtype))
        return FAIL_ON(call->graph, call_argument(call, parameter)->expr,
                       "`%s` must be a real vector, not %s of shape %s", parameter,
                       dtype_name(node->dtype), shape_text(&node->shape).text);
    return x;
}

static NodeId real_values(const Call *call, const char *parameter)
{
    const NodeId x = call_value(call, parameter);
    if (dtype_is_complex(graph_node(call->graph, x)->dtype))
        return graph_fail(call->graph, "%s takes real values; use abs(z), z.real or z.imag",
                          call->expr->name);
    return x;
}

void require_order(Graph *graph, NodeId edges)
{
    static const Function is_in_order =
        CHECK_FUNCTION("is given edges that are not in order; sort them");
    const uint64_t gaps = max_u64(graph_shape(graph, edges).dims[0], 1) - 1;
    const NodeId lower = graph_slice(graph, edges, 0, 0, gaps);
    const NodeId rises =
        APPLY(graph, "less_equal", lower, graph_slice(graph, edges, 0, gaps > 0, gaps));
    graph_require(graph, &is_in_order, graph_all(graph, rises));
}

static NodeId resolve_searchsorted(Call *call)
{
    static const char *const sides[] = {"left", "right", NULL};
    const NodeId table = call_real_vector(call, "a"), x = real_values(call, "v");
    return search_sorted(call->graph, table, x, call_choice(call, "side", sides));
}

static NodeId resolve_digitize(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = real_values(call, "x"), given = call_real_vector(call, "bins");
    const uint64_t count = graph_shape(graph, given).dims[0];
    if (!count)
        return search_sorted(graph, given, x, true);
    const NodeId first = graph_element(graph, given, 0);
    const NodeId falls = APPLY(graph, "greater", first, graph_element(graph, given, -1));
    const NodeId edges = APPLY(graph, "where", falls, graph_flip(graph, given, NULL), given);
    require_order(graph, edges);
    const NodeId place = search_sorted(graph, edges, x, !call_integer(call, "right", 0));
    return APPLY(graph, "where", falls,
                 APPLY(graph, "subtract", graph_integer(graph, count), place), place);
}

/* On the line through the two points that lie around x. As in NumPy, where one of their values is
 * infinite, the line is followed from whichever end gives a number. */
static NodeId between_points(Graph *graph, NodeId xp, NodeId fp, NodeId x)
{
    const uint64_t gaps = graph_shape(graph, xp).dims[0] - 1;
    const NodeId place = search_sorted(graph, graph_slice(graph, xp, 0, 1, gaps - 1), x, true);
    NodeId from[2], value[2], y[2];
    for (int end = 0; end < 2; end++) {
        const NodeId index = APPLY(graph, "add", place, graph_integer(graph, end));
        from[end] = graph_look_up(graph, xp, index);
        value[end] = graph_look_up(graph, fp, index);
    }
    const NodeId rise = APPLY(graph, "subtract", value[1], value[0]);
    const NodeId slope = APPLY(graph, "divide", rise, APPLY(graph, "subtract", from[1], from[0]));
    for (int end = 0; end < 2; end++)
        y[end] = APPLY(graph, "add",
                       APPLY(graph, "multiply", slope, APPLY(graph, "subtract", x, from[end])),
                       value[end]);
    const NodeId is_level = APPLY(graph, "equal", value[0], value[1]);
    const NodeId at_start = APPLY(graph, "equal", x, from[0]);
    return APPLY(graph, "where", APPLY(graph, "logical_or", is_level, at_start), value[0],
                 APPLY(graph, "where", APPLY(graph, "isnan", y[0]), y[1], y[0]));
}

static NodeId resolve_interp(Call *call)
{
    Graph *graph = call->graph;
    call_refuse(call, "period", "take x modulo the period, and add a point at each end");
    const DType dtype = call_float_dtype(call);
    const NodeId x = graph_convert(graph, real_values(call, "x"), dtype);
    const NodeId xp = graph_convert(graph, call_real_vector(call, "xp"), dtype);
    const NodeId fp = graph_convert(graph, call_real_vector(call, "fp"), dtype);
    const uint64_t count = graph_shape(graph, xp).dims[0];
    if (!count || graph_shape(graph, fp).dims[0] != count)
        return graph_fail(graph, "give at least one point, and as many values in `fp` as in `xp`");
    const NodeId last = graph_element(graph, fp, -1), end = graph_element(graph, xp, -1);
    const NodeId left = call_value_or(call, "left", graph_element(graph, fp, 0));
    const NodeId right = call_value_or(call, "right", last);
    if (graph_shape(graph, left).rank || graph_shape(graph, right).rank)
        return graph_fail(graph, "`left` and `right` must be single numbers");
    NodeId y = last;
    if (count > 1) {
        y = APPLY(graph, "where", APPLY(graph, "equal", x, end), last,
                  between_points(graph, xp, fp, x));
        y = APPLY(graph, "where", APPLY(graph, "isnan", x), x, y);
    }
    y = APPLY(graph, "where", APPLY(graph, "greater", x, end), graph_convert(graph, right, dtype),
              y);
    return APPLY(graph, "where", APPLY(graph, "less", x, graph_element(graph, xp, 0)),
                 graph_convert(graph, left, dtype), y);
}

static NodeId resolve_unravel_index(Call *call)
{
    static const char *const orders[] = {"C", "F", NULL};
    static const Function is_in_bounds =
        CHECK_FUNCTION("has an index that is out of bounds for its shape");
    Graph *graph = call->graph;
    const Integers sizes = call_required_integers(call, "shape");
    const Shape shape = graph_shape_of_sizes(graph, &sizes);
    const bool is_fortran = call_choice(call, "order", orders);
    NodeId index = term_indices(graph, &call->arguments[0]);
    if (holds_floats(graph, index))
        return graph_fail(graph, "indices must be integers; convert with int64()");
    const NodeId size = graph_integer(graph, shape_size(&shape));
    const NodeId is_positive = APPLY(graph, "greater_equal", index, graph_integer(graph, 0));
    graph_require(graph, &is_in_bounds,
                  graph_all(graph, APPLY(graph, "logical_and", is_positive,
                                         APPLY(graph, "less", index, size))));
    index = graph_convert(graph, index, DTYPE_INT64);
    Sequence *all = call->results = sequence_new(call->resolver, call->expr, (uint64_t)shape.rank);
    for (int i = 0; all && i < shape.rank; i++) {
        const int axis = is_fortran ? i : shape.rank - 1 - i;
        const NodeId length = graph_integer(graph, shape.dims[axis]);
        all->items[axis].node = APPLY(graph, "remainder", index, length);
        index = APPLY(graph, "floor_divide", index, length);
    }
    return NO_NODE;
}

const Builtin search_builtins[] = {
    {"searchsorted", resolve_searchsorted, 2, .parameters = {"a", "v", "side"}},
    {"digitize", resolve_digitize, 2, .parameters = {"x", "bins", "right"}},
    {"interp", resolve_interp, 3,
     .parameters = {"x", "xp", "fp", "left", "right", "period", "dtype"}},
    {"unravel_index", resolve_unravel_index, 2, .parameters = {"indices", "shape", "order"}},
    {0},
};
