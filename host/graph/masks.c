#include "graph/masks.h"

#include "graph/error_bound.h"

/* An infinite value stands for the end of an integer's range, or of the complex numbers. */
static NodeId fill_for(Graph *graph, NodeId x, double fill)
{
    const Node *node = graph_node(graph, x);
    switch (kind_of(node->dtype)) {
    case KIND_BOOL: return graph_literal(graph, (Literal){DTYPE_BOOL, fill > 0, fill > 0, 0});
    case KIND_INTEGER:
        return graph_integer(graph, !isinf(fill) ? (Int128)fill
                                    : fill < 0   ? node->range.low
                                                 : node->range.high);
    case KIND_REAL: return graph_real(graph, fill);
    default:
        return graph_literal(graph,
                             (Literal){DTYPE_COMPLEX128, 0, fill, isfinite(fill) ? 0 : fill});
    }
}

NodeId graph_masked(Graph *graph, NodeId x, NodeId mask, double fill)
{
    return mask == NO_NODE ? x : APPLY(graph, "where", mask, x, fill_for(graph, x, fill));
}

double fold_fill(Fold fold)
{
    return fold == FOLD_MIN ? INFINITY : fold == FOLD_MAX ? -INFINITY : fold == FOLD_PRODUCT;
}

NodeId graph_count(Graph *graph, NodeId mask, Axes axes)
{
    return graph_reduce(graph, mask, (Reduction){.reducer = &reducer_sum, .axes = axes});
}

/* The exact sum over the count, unless that may not fit 64 bits. */
static NodeId mean_of_integers(Graph *graph, NodeId x, NodeId mask, Reduction reduction)
{
    const Node terms = *graph_node(graph, x);
    const uint64_t length = shape_extent(&terms.shape, reduction.axes);
    NodeId count = graph_count(graph, mask, reduction.axes);
    if (range_fits(range_of_sum(terms.range, length), DTYPE_INT64))
        reduction.reducer = &reducer_sum;
    else
        count = APPLY(graph, "divide", count, graph_integer(graph, length));
    const NodeId total = graph_reduce(graph, graph_masked(graph, x, mask, 0), reduction);
    return APPLY(graph, "divide", graph_promote(graph, total, DTYPE_FLOAT64), count);
}

/* Integers with more digits than float64 has are measured from the least. */
static NodeId as_floats(Graph *graph, NodeId x, NodeId mask, Axes axes)
{
    const Node node = *graph_node(graph, x);
    if (kind_of(node.dtype) == KIND_INTEGER && shape_size(&node.shape) && !node.weak &&
        range_magnitudes(node.range).high > (Int128)1 << 53) {
        const Reduction lowest = {.reducer = &reducer_min, .axes = axes};
        const NodeId least =
            graph_insert_axes(graph, graph_reduce_where(graph, x, mask, lowest), axes);
        x = APPLY(graph, "subtract", graph_convert(graph, x, DTYPE_UINT64),
                  graph_convert(graph, least, DTYPE_UINT64));
    }
    return graph_raise(graph, x, KIND_REAL);
}

NodeId graph_restore_nan(Graph *graph, NodeId result, NodeId x, NodeId mask, Axes axes)
{
    if (!holds_floats(graph, x))
        return result;
    const NodeId nans = APPLY(graph, "logical_and", mask, APPLY(graph, "isnan", x));
    const NodeId has_nan = graph_reduce_truths(graph, nans, &reducer_sum, axes);
    return graph_masked(graph, result, APPLY(graph, "logical_not", has_nan), NAN);
}

/* Those that divide by the count skip the other elements as they would NaN. */
static NodeId reduce_by_skipping(Graph *graph, NodeId x, NodeId mask, Reduction reduction)
{
    const bool skipped_nan = reduction.skips_nan && holds_floats(graph, x);
    const NodeId values = graph_masked(graph, as_floats(graph, x, mask, reduction.axes), mask, NAN);
    reduction.skips_nan = true;
    NodeId result = graph_reduce(graph, values, reduction);
    if (reduction.ddof > 1 && !skipped_nan) { /* where nanvar gives NaN, var gives infinity */
        const NodeId count = graph_count(graph, mask, reduction.axes);
        const NodeId too_few = APPLY(graph, "less_equal", count, graph_real(graph, reduction.ddof));
        reduction.ddof = 0;
        const NodeId spread = graph_reduce(graph, values, reduction);
        result = APPLY(graph, "where", too_few,
                       APPLY(graph, "divide", spread, graph_real(graph, 0)), result);
    }
    return skipped_nan ? result : graph_restore_nan(graph, result, x, mask, reduction.axes);
}

NodeId graph_reduce_where(Graph *graph, NodeId x, NodeId mask, Reduction reduction)
{
    const Reducer *reducer = reduction.reducer;
    if (mask == NO_NODE || graph->status != STATUS_OK)
        return graph->status == STATUS_OK ? graph_reduce(graph, x, reduction) : 0;
    if (reducer->takes_mean && !holds_floats(graph, x))
        return mean_of_integers(graph, x, mask, reduction);
    if (reducer->takes_mean || reducer->adds == ADDS_DEVIATIONS)
        return reduce_by_skipping(graph, x, mask, reduction);
    const double fill =
        reduction.skips_nan && holds_floats(graph, x) ? NAN : fold_fill(reducer->fold);
    return graph_reduce(graph, graph_masked(graph, x, mask, fill), reduction);
}

/* How far the result moves if these terms have another value. */
static NodeId moved_by(const Reducing *r, NodeId mask, NodeId value)
{
    Graph *graph = r->graph;
    Node other = r->node;
    other.arguments[0] = APPLY(graph, "where", mask, value, r->x);
    const NodeId apart = APPLY(graph, "subtract", graph_add(graph, other), r->id);
    return APPLY(graph, "abs", in_double(graph, apart));
}

/* A fill that is not finite is at no distance from a term, so the terms' own bounds miss this. The
 * result moves furthest if all the terms in doubt are left out, or at one end of the range. */
NodeId bound_of_mask(const Reducing *r)
{
    Graph *graph = r->graph;
    const Node choice = *graph_node(graph, r->x);
    if (choice.function != function_find("where") || kind_of(choice.dtype) != KIND_REAL ||
        r->node.reduction.reducer->has_bins || r->bounds[choice.arguments[0]] == NO_NODE)
        return NO_NODE;
    const Node *fill = graph_node(graph, choice.arguments[2]);
    if (fill->kind != NODE_LITERAL || isfinite(fill->literal.re) || !r->length)
        return NO_NODE;
    const Axes axes = r->node.reduction.axes;
    const NodeId mask = choice.arguments[0];
    const NodeId in_doubt = graph_broadcast(
        graph, APPLY(graph, "greater", r->bounds[mask], graph_real(graph, 0)), &choice.shape);
    const NodeId candidates =
        graph_masked(graph, choice.arguments[1], APPLY(graph, "logical_or", mask, in_doubt), NAN);
    NodeId moved = moved_by(r, in_doubt, choice.arguments[2]);
    for (int side = 0; side < 2; side++) {
        const Reduction extreme = {side ? &reducer_max : &reducer_min, axes, .skips_nan = true};
        const NodeId end = graph_insert_axes(graph, graph_reduce(graph, candidates, extreme), axes);
        moved = bound_sum(graph, moved, moved_by(r, in_doubt, end));
    }
    const NodeId is_open = r->node.reduction.reducer->gives_index
                               ? graph_promote(graph, moved, DTYPE_BOOL)
                               : APPLY(graph, "isnan", moved);
    return bound_where(graph, graph_reduce_truths(graph, in_doubt, &reducer_sum, axes),
                       APPLY(graph, "where", is_open, graph_real(graph, INFINITY), moved));
}
