/* Functions that repeat, join, cut or mask arrays, made of the views and pieces of graph/. */
#include "language/call.h"

#include <inttypes.h>

static NodeId with_leading_axes(Graph *graph, NodeId x, int rank)
{
    const int missing = rank - graph_shape(graph, x).rank;
    return missing > 0 ? graph_insert_axes(graph, x, (1U << missing) - 1) : x;
}

/* As atleast_3d does, it makes a vector a row first, and adds a third axis last. */
static NodeId at_least(Graph *graph, NodeId x, int rank)
{
    x = with_leading_axes(graph, x, rank < 2 ? rank : 2);
    return graph_shape(graph, x).rank < rank ? graph_insert_axes(graph, x, 4) : x;
}

static NodeId resolve_at_least(Call *call)
{
    return at_least(call->graph, call_value(call, "ary"), call->builtin->variant);
}

static NodeId resolve_contiguous(Call *call)
{
    Call array = call_as(call, "asarray");
    return at_least(call->graph, call_run(call, &array), 1);
}

/* Repeats the axis as a whole, or else each of its elements in place. */
static NodeId repeat_along(Graph *graph, NodeId x, int axis, int64_t count, bool as_whole)
{
    if (count < 0)
        return graph_fail(graph, "a count cannot be negative, as %" PRId64 " is", count);
    if (count == 1)
        return x;
    Shape shape = graph_shape(graph, x);
    const uint64_t outer = shape_extent(&shape, (1U << (axis + !as_whole)) - 1);
    const uint64_t inner = outer ? shape_size(&shape) / outer : 0;
    const Shape folded = graph_checked_shape(graph, &(Shape){3, {outer, (uint64_t)count, inner}});
    graph_checked_shape(graph, &(Shape){2, {shape.dims[axis], (uint64_t)count}});
    shape.dims[axis] *= (uint64_t)count;
    const NodeId once = graph_with_shape(graph, x, &(Shape){3, {outer, 1, inner}});
    return graph_with_shape(graph, graph_broadcast(graph, once, &folded), &shape);
}

static NodeId resolve_tile(Call *call)
{
    Graph *graph = call->graph;
    const Integers counts = call_required_integers(call, "reps");
    NodeId x = with_leading_axes(graph, call_value(call, "A"), counts.count);
    const int first = graph_shape(graph, x).rank - counts.count;
    for (int i = counts.count - 1; i >= 0 && graph->status == STATUS_OK; i--)
        x = repeat_along(graph, x, first + i, counts.items[i], true);
    return x;
}

static NodeId resolve_repeat(Call *call)
{
    Graph *graph = call->graph;
    NodeId x = call_value(call, "a");
    if (!call_argument(call, "axis") || !graph_shape(graph, x).rank)
        x = graph_ravel(graph, x);
    if (graph_shape(graph, call_value(call, "repeats")).rank)
        call_refuse(call, "repeats", "give one count for all the elements");
    const int axis = graph_axis(graph, call_integer(call, "axis", 0), graph_shape(graph, x).rank);
    return repeat_along(graph, x, axis, call_integer(call, "repeats", 1), false);
}

static NodeId resolve_append(Call *call)
{
    Graph *graph = call->graph;
    NodeId parts[] = {call_value(call, "arr"), term_value(graph, &call->arguments[1])};
    for (size_t i = 0; i < COUNT_OF(parts) && !call_argument(call, "axis"); i++)
        parts[i] = graph_ravel(graph, parts[i]);
    return graph_concatenate(graph, parts, COUNT_OF(parts), call_integer(call, "axis", 0));
}

/* The variant is the axis: 1 for column_stack, and 2 for dstack. */
static NodeId resolve_stack_along(Call *call)
{
    Graph *graph = call->graph;
    const int axis = call->builtin->variant;
    NodeId parts[SEQUENCE_MAX_ITEMS];
    const int count = call_arrays(call, "tup", parts);
    for (int i = 0; i < count; i++) {
        const bool is_column = axis == 1 && graph_shape(graph, parts[i]).rank == 1;
        parts[i] =
            is_column ? graph_insert_axes(graph, parts[i], 2) : at_least(graph, parts[i], axis + 1);
    }
    return count ? graph_concatenate(graph, parts, count, axis) : 0;
}

/* A variant of a split is its usual axis, or this. */
enum { UNEVEN = -1 };

/* Where a part starts. The first parts take what is left over. */
static int64_t start_of_part(Graph *graph, const Sequence *places, int64_t length, int count,
                             int part)
{
    if (!places)
        return length / count * part + (int64_t)min_i128(length % count, part);
    return !part ? 0 : part == count ? length : term_integer(graph, &places->items[part - 1], true);
}

static NodeId resolve_split(Call *call)
{
    Graph *graph = call->graph;
    const int variant = call->builtin->variant;
    const NodeId x = call_value(call, "ary");
    const Shape shape = graph_shape(graph, x);
    const int usual = variant == UNEVEN || (variant == 1 && shape.rank == 1) ? 0 : variant;
    const int axis = graph_axis(graph, call_integer(call, "axis", usual), shape.rank);
    const int64_t length = (int64_t)shape.dims[axis];
    const Sequence *places = call->arguments[1].sequence;
    const int64_t count =
        places ? places->count + 1 : term_integer(graph, &call->arguments[1], false);
    if (count < 1)
        return graph_fail(graph, "give at least one part");
    if (!places && variant != UNEVEN && length % count)
        return graph_fail(graph,
                          "a length of %" PRId64 " makes no %" PRId64
                          " equal parts; array_split allows unequal ones",
                          length, count);
    Sequence *parts = call->results = sequence_new(call->resolver, call->expr, (uint64_t)count);
    Index indices[MAX_RANK];
    for (int i = 0; i < axis; i++)
        indices[i] = (Index){INDEX_SLICE, .start = OPEN_END, .stop = OPEN_END, .step = 1};
    for (int i = 0; parts && i < parts->count; i++) {
        indices[axis] = (Index){INDEX_SLICE, .step = 1};
        indices[axis].start = start_of_part(graph, places, length, parts->count, i);
        indices[axis].stop = start_of_part(graph, places, length, parts->count, i + 1);
        parts->items[i].node = graph_index(graph, x, indices, axis + 1);
    }
    return NO_NODE;
}

static NodeId resolve_rot90(Call *call)
{
    Graph *graph = call->graph;
    NodeId x = call_value(call, "m");
    Integers axes = {2, {0, 1}};
    call_integers(call, "axes", &axes);
    if (axes.count != 2)
        return graph_fail(graph, "give the two axes of the plane, as in axes=(0, 1)");
    const int rank = graph_shape(graph, x).rank;
    graph_add_axis(graph, graph_add_axis(graph, 0, axes.items[0], rank), axes.items[1], rank);
    for (int64_t turns = call_integer(call, "k", 1) & 3; turns > 0; turns--) {
        x = graph_flip(graph, x, &(Integers){1, {axes.items[1]}});
        x = graph_swap_axes(graph, x, axes.items[0], axes.items[1]);
    }
    return x;
}

static NodeId resolve_windows(Call *call)
{
    Graph *graph = call->graph;
    NodeId x = call_value(call, "x");
    const int rank = graph_shape(graph, x).rank;
    const Integers sizes = call_required_integers(call, "window_shape");
    Integers axes = {rank, {0, 1, 2, 3, 4, 5, 6, 7}};
    call_integers(call, "axis", &axes);
    if (sizes.count != axes.count)
        return graph_fail(graph, "give a window's size for each of the %d axes, or name its `axis`",
                          axes.count);
    for (int i = 0; i < axes.count; i++)
        x = graph_windows(graph, x, graph_axis(graph, axes.items[i], rank), sizes.items[i]);
    return x;
}

/* Triangles and diagonals */

/* Compares each column's number with that of its row plus k. */
static NodeId beside_diagonal(Graph *graph, const char *comparison, uint64_t rows, uint64_t columns,
                              int64_t k)
{
    const NodeId row = graph_insert_axes(graph, graph_indices(graph, rows), 2);
    return APPLY(graph, comparison, graph_indices(graph, columns),
                 APPLY(graph, "add", row, graph_integer(graph, k)));
}

static NodeId zero_elsewhere(Graph *graph, NodeId mask, NodeId x)
{
    return graph_node(graph, x)->dtype == DTYPE_BOOL
               ? APPLY(graph, "logical_and", mask, x)
               : APPLY(graph, "where", mask, x, graph_integer(graph, 0));
}

enum { LOWER, UPPER };

static NodeId resolve_triangle(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = call_value(call, "m");
    const Shape shape = graph_shape(graph, x);
    if (!shape.rank)
        return graph_fail(graph, "%s takes a matrix, not a single number", call->expr->name);
    const NodeId mask =
        beside_diagonal(graph, call->builtin->variant == LOWER ? "less_equal" : "greater_equal",
                        shape.dims[shape.rank > 1 ? shape.rank - 2 : 0], shape.dims[shape.rank - 1],
                        call_integer(call, "k", 0));
    return zero_elsewhere(graph, mask, x);
}

static NodeId resolve_tri(Call *call)
{
    Graph *graph = call->graph;
    const int64_t n = call_integer(call, "N", 0);
    const Shape shape =
        graph_shape_of_sizes(graph, &(Integers){2, {n, call_integer(call, "M", n)}});
    const NodeId mask = beside_diagonal(graph, "less_equal", shape.dims[0], shape.dims[1],
                                        call_integer(call, "k", 0));
    return graph_cast(graph, mask, call_dtype(call, DTYPE_FLOAT64), false);
}

static NodeId resolve_diag(Call *call)
{
    Graph *graph = call->graph;
    NodeId v = call_value(call, "v");
    const int64_t k = call_integer(call, "k", 0);
    const Shape shape = graph_shape(graph, v);
    if (shape.rank == 2)
        return graph_diagonal(graph, v, k, 0, 1);
    if (shape.rank != 1)
        return graph_fail(graph, "diag takes a vector or a matrix, not shape %s; see diagonal",
                          shape_text(&shape).text);
    const NodeId zero = graph_integer(graph, 0);
    v = graph_pad(graph, v, &(Padding){PAD_CONSTANT, {{0, imaxabs(k)}}, {{zero, zero}}});
    const uint64_t n = graph_shape(graph, v).dims[0];
    return zero_elsewhere(graph, beside_diagonal(graph, "equal", n, n, k),
                          k < 0 ? v : graph_insert_axes(graph, v, 2));
}

const Builtin shape_builtins[] = {
    {"atleast_1d", resolve_at_least, 1, {"ary"}, .variant = 1},
    {"atleast_2d", resolve_at_least, 1, {"ary"}, .variant = 2},
    {"atleast_3d", resolve_at_least, 1, {"ary"}, .variant = 3},
    {"ascontiguousarray", resolve_contiguous, 1, .parameters = {"a", "dtype"}},
    {"asfortranarray", resolve_contiguous, 1, .parameters = {"a", "dtype"}},
    {"tile", resolve_tile, 2, .parameters = {"A", "reps"}},
    {"repeat", resolve_repeat, 2, .parameters = {"a", "repeats", "axis"}},
    {"append", resolve_append, 2, .parameters = {"arr", "values", "axis"}},
    {"column_stack", resolve_stack_along, 1, {"tup"}, .variant = 1},
    {"dstack", resolve_stack_along, 1, {"tup"}, .variant = 2},
    {"split", resolve_split, 2, {"ary", "indices_or_sections", "axis"}, .variant = 0},
    {"array_split", resolve_split, 2, {"ary", "indices_or_sections", "axis"}, .variant = UNEVEN},
    {"vsplit", resolve_split, 2, {"ary", "indices_or_sections"}, .variant = 0},
    {"hsplit", resolve_split, 2, {"ary", "indices_or_sections"}, .variant = 1},
    {"dsplit", resolve_split, 2, {"ary", "indices_or_sections"}, .variant = 2},
    {"rot90", resolve_rot90, 1, .parameters = {"m", "k", "axes"}},
    {"sliding_window_view", resolve_windows, 2, .parameters = {"x", "window_shape", "axis"}},
    {"tril", resolve_triangle, 1, {"m", "k"}, .variant = LOWER},
    {"triu", resolve_triangle, 1, {"m", "k"}, .variant = UPPER},
    {"tri", resolve_tri, 1, .parameters = {"N", "M", "k", "dtype"}},
    {"diag", resolve_diag, 1, .parameters = {"v", "k"}},
    {0},
};
