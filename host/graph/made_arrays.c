/* Arrays that are made from a few numbers. They have NumPy's types, and so are not weak. */
#include "graph/arrays.h"

#include <math.h>

NodeId graph_indices(Graph *graph, uint64_t count)
{
    const Shape shape = graph_checked_shape(graph, &(Shape){1, {count}});
    Node node = node_new(NODE_INDICES, DTYPE_INT64, false, &shape);
    node.range = (Range){0, max_u64(count, 1) - 1};
    return graph_add(graph, node);
}

NodeId graph_full(Graph *graph, const Shape *shape, NodeId value, DType dtype)
{
    return graph_broadcast(graph, graph_cast(graph, value, dtype, false), shape);
}

NodeId graph_eye(Graph *graph, const Shape *shape, int64_t offset, DType dtype)
{
    const NodeId rows = graph_insert_axes(graph, graph_indices(graph, shape->dims[0]), 2);
    const NodeId ones = offset ? APPLY(graph, "add", rows, graph_integer(graph, offset)) : rows;
    const NodeId columns = graph_indices(graph, shape->dims[1]);
    return graph_cast(graph, APPLY(graph, "equal", ones, columns), dtype, false);
}

static Int128 arange_length(Graph *graph, const NodeId ids[3], bool whole)
{
    const Literal *start = &graph_node(graph, ids[0])->literal;
    const Literal *stop = &graph_node(graph, ids[1])->literal;
    const Literal *step = &graph_node(graph, ids[2])->literal;
    if (step->re == 0)
        return graph_fail(graph, "the step cannot be 0");
    if (whole) {
        const Int128 unit = literal_integer(step), sign = unit < 0 ? -1 : 1;
        return (literal_integer(stop) - literal_integer(start) + unit - sign) / unit;
    }
    const double reach = stop->re - start->re, steps = reach / step->re;
    if (isnan(steps))
        return graph_fail(graph, "the number of steps is NaN; give finite ends and a finite step");
    return steps == 0 && reach != 0 ? !signbit(steps) : (Int128)fmin(fmax(ceil(steps), 0), 0x1p63);
}

/* As in NumPy, the first two elements, in the array's type, set the spacing. */
NodeId graph_arange(Graph *graph, NodeId start, NodeId stop, NodeId step, const DType *dtype)
{
    const NodeId ids[] = {start, stop, step};
    const bool whole = kind_of(graph_common_type(graph, ids, 3).dtype) < KIND_REAL;
    const DType chosen = dtype ? *dtype : whole ? DTYPE_INT64 : DTYPE_FLOAT64;
    if (chosen == DTYPE_BOOL)
        return graph_fail(graph, "arange cannot make a mask; compare its values");
    const Int128 length =
        range_clipped(range_of(arange_length(graph, ids, whole)), (Range){0, INT64_MAX}).low;
    const NodeId first = graph_cast(graph, start, chosen, false);
    const NodeId second =
        length > 1 ? graph_cast(graph, APPLY(graph, "add", start, step), chosen, false) : first;
    const NodeId spacing = APPLY(graph, "subtract", second, first);
    const NodeId i = graph_indices(graph, (uint64_t)length);
    NodeId x = i;
    if (kind_of(chosen) >= KIND_REAL || chosen == DTYPE_UINT64)
        x = graph_cast(graph, x, chosen, false);
    if (graph_node(graph, spacing)->literal.re != 1)
        x = APPLY(graph, "multiply", x, spacing);
    if (graph_node(graph, first)->literal.re != 0)
        x = APPLY(graph, "add", x, first);
    if (kind_of(chosen) >= KIND_REAL && APPLY(graph, "add", first, spacing) != second)
        x = APPLY(graph, "where", APPLY(graph, "equal", i, graph_integer(graph, 1)), second, x);
    return graph_cast(graph, x, chosen, false);
}

NodeId graph_linspace(Graph *graph, NodeId start, NodeId stop, int64_t count, bool endpoint,
                      const DType *dtype)
{
    const NodeId ends[] = {start, stop, graph_real(graph, 0)};
    const DType computed = graph_common_type(graph, ends, 3).dtype;
    const Shape length = graph_shape_of_sizes(graph, &(Integers){1, {count}});
    const NodeId i = graph_insert_axes(graph, graph_indices(graph, length.dims[0]),
                                       (2U << graph_common_shape(graph, ends, 2).rank) - 2);
    start = graph_cast(graph, start, computed, false);
    stop = graph_cast(graph, stop, computed, false);
    const NodeId intervals = graph_integer(graph, max_i128(count - endpoint, 1));
    const NodeId step = APPLY(graph, "divide", APPLY(graph, "subtract", stop, start), intervals);
    const NodeId steps = graph_cast(graph, i, computed, false);
    NodeId x = APPLY(graph, "add", APPLY(graph, "multiply", steps, step), start);
    if (endpoint && count > 1)
        x = APPLY(graph, "where", APPLY(graph, "equal", i, intervals), stop, x);
    if (dtype && kind_of(*dtype) == KIND_INTEGER)
        x = APPLY(graph, "floor", x);
    return graph_cast(graph, x, dtype ? *dtype : computed, false);
}

NodeId graph_grid(Graph *graph, NodeId x, const Shape *shape, int axis, bool sparse)
{
    x = graph_insert_axes(graph, graph_ravel(graph, x), shape_all_axes(shape) & ~(1U << axis));
    return sparse ? x : graph_broadcast(graph, x, shape);
}
