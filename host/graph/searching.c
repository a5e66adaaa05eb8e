/* Binary searches of sorted vectors, as chains of look-ups. */
#include "graph/lookups.h"

/* Up to this length, comparing with every element is faster than looking some up. */
#define SHORT_VECTOR 16

static uint64_t sorted_length(Graph *graph, NodeId sorted, NodeId x)
{
    const Shape shape = graph_shape(graph, sorted);
    if (shape.rank != 1)
        graph_fail(graph, "the sorted values must have one dimension, not shape %s",
                   shape_text(&shape).text);
    if (dtype_is_complex(graph_node(graph, sorted)->dtype) ||
        dtype_is_complex(graph_node(graph, x)->dtype))
        graph_fail(graph, "complex values cannot be searched; use .real or abs()");
    return graph->status == STATUS_OK ? shape.dims[0] : 0;
}

/* Whether x goes after this entry, in the order that puts NaN last. */
static NodeId goes_after(Graph *graph, NodeId entry, NodeId x, bool on_right)
{
    NodeId after = APPLY(graph, on_right ? "less_equal" : "less", entry, x);
    if (!holds_floats(graph, x))
        return after;
    NodeId is_last = APPLY(graph, "isnan", x);
    if (!on_right)
        is_last = APPLY(graph, "logical_and", is_last, APPLY(graph, "equal", entry, entry));
    return APPLY(graph, "logical_or", after, is_last);
}

static NodeId plus(Graph *graph, NodeId x, uint64_t count)
{
    return count ? APPLY(graph, "add", x, graph_integer(graph, count)) : x;
}

NodeId graph_search_sorted(Graph *graph, NodeId sorted, NodeId x, bool on_right)
{
    const Shape shape = graph_shape(graph, x);
    NodeId place = graph_full(graph, &shape, graph_integer(graph, 0), DTYPE_INT64);
    const uint64_t length = sorted_length(graph, sorted, x);
    if (length <= SHORT_VECTOR) {
        for (uint64_t i = 0; i < length; i++)
            place = APPLY(graph, "add", place,
                          goes_after(graph, graph_element(graph, sorted, (int64_t)i), x, on_right));
        return place;
    }
    /* The answer lies from `place` to `place + left`. */
    for (uint64_t left = length; left; left /= 2) {
        const uint64_t step = left - left / 2;
        const NodeId entry = graph_look_up(graph, sorted, plus(graph, place, step - 1));
        place = APPLY(graph, "where", goes_after(graph, entry, x, on_right),
                      plus(graph, place, step), place);
    }
    return place;
}

NodeId graph_is_sorted(Graph *graph, NodeId x)
{
    const uint64_t pairs = graph_shape(graph, x).dims[0] - 1;
    const NodeId earlier = graph_slice(graph, x, 0, 0, pairs);
    return graph_all(graph,
                     APPLY(graph, "less_equal", earlier, graph_slice(graph, x, 0, 1, pairs)));
}

NodeId graph_digitize(Graph *graph, NodeId x, NodeId bins, bool right)
{
    static const Function is_monotonic =
        CHECK_FUNCTION("is given bins that neither rise nor fall throughout; sort them");
    const uint64_t length = sorted_length(graph, bins, x);
    if (length < 2)
        return graph_search_sorted(graph, bins, x, !right);
    const NodeId falls =
        APPLY(graph, "less", graph_element(graph, bins, -1), graph_element(graph, bins, 0));
    const NodeId rising = APPLY(graph, "where", falls, graph_flip(graph, bins, NULL), bins);
    graph_require(graph, &is_monotonic, graph_is_sorted(graph, rising));
    const NodeId place = graph_search_sorted(graph, rising, x, !right);
    return APPLY(graph, "where", falls,
                 APPLY(graph, "subtract", graph_integer(graph, length), place), place);
}

/* The line through a point. */
static NodeId on_line(Graph *graph, NodeId x, NodeId slope, NodeId x0, NodeId y0)
{
    return APPLY(graph, "add", APPLY(graph, "multiply", slope, APPLY(graph, "subtract", x, x0)),
                 y0);
}

/* As in NumPy, an infinite value is approached from the other end of its interval. */
static NodeId between_points(Graph *graph, NodeId x, NodeId xs, NodeId ys, uint64_t length)
{
    const NodeId first =
        graph_search_sorted(graph, graph_slice(graph, xs, 0, 1, length - 2), x, true);
    const NodeId next = plus(graph, first, 1);
    const NodeId x0 = graph_look_up(graph, xs, first), y0 = graph_look_up(graph, ys, first);
    const NodeId x1 = graph_look_up(graph, xs, next), y1 = graph_look_up(graph, ys, next);
    const NodeId slope =
        APPLY(graph, "divide", APPLY(graph, "subtract", y1, y0), APPLY(graph, "subtract", x1, x0));
    NodeId y = on_line(graph, x, slope, x0, y0);
    y = APPLY(graph, "where", APPLY(graph, "isnan", y), on_line(graph, x, slope, x1, y1), y);
    const NodeId is_level =
        APPLY(graph, "logical_and", APPLY(graph, "isnan", y), APPLY(graph, "equal", y0, y1));
    y = APPLY(graph, "where", APPLY(graph, "logical_or", is_level, APPLY(graph, "equal", x, x0)),
              y0, y);
    y = APPLY(graph, "where", APPLY(graph, "equal", x, x1), y1, y);
    return APPLY(graph, "where", APPLY(graph, "isnan", x), x, y);
}

NodeId graph_interpolate(Graph *graph, NodeId x, NodeId xs, NodeId ys, const NodeId outside[2],
                         DType dtype)
{
    const uint64_t length = sorted_length(graph, xs, x);
    if (sorted_length(graph, ys, x) != length || !length)
        return graph_fail(graph, "give as many values as points, and at least one");
    x = graph_convert(graph, x, dtype);
    xs = graph_convert(graph, xs, dtype);
    ys = graph_convert(graph, ys, dtype);
    NodeId y = length > 1 ? between_points(graph, x, xs, ys, length) : graph_element(graph, ys, 0);
    for (int end = 0; end < 2; end++) {
        const NodeId value =
            outside[end] == NO_NODE ? graph_element(graph, ys, -end) : outside[end];
        if (graph_shape(graph, value).rank || dtype_is_complex(graph_node(graph, value)->dtype))
            return graph_fail(graph, "`left` and `right` must be single real numbers");
        y = APPLY(graph, "where",
                  APPLY(graph, end ? "greater" : "less", x, graph_element(graph, xs, -end)),
                  graph_convert(graph, value, dtype), y);
    }
    return y;
}
