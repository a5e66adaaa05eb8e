/* The nodes of scans, quantiles and sorts, and how far two devices may differ in them. */
#include "routines/scans.h"

#include "graph/error_bound.h"
#include "graph/tolerance.h"
#include "routines/scan_forms.h"

/* With fewer lines, a network takes the cpu longer to compile and launch than it saves. */
#define FEWEST_NETWORK_LINES 256
/* Longer rows are sorted faster by a routine than by a pass, which gathers and scatters them. */
#define LONGEST_FUSED_ROW 4

/* Scans */

/* Relative errors add up. The cpu, like NumPy, also loses what a product has below the normal range
 * and stays infinite after an overflow, where other devices may come back into range. */
static NodeId bound_of_products(Graph *graph, NodeId id, NodeId bound)
{
    const Node node = *graph_node(graph, id);
    const int axis = node.lines.axis;
    const bool single = is_single_precision(node.dtype);
    const NodeId sizes = APPLY(graph, "abs", in_double(graph, node.arguments[0]));
    const double ulps = !holds_floats(graph, id) ? 0 : dtype_is_complex(node.dtype) ? 4 : 2;
    NodeId shares = graph_full(graph, &node.shape, graph_real(graph, ulps * epsilon_of(node.dtype)),
                               DTYPE_FLOAT64);
    if (bound != NO_NODE) {
        const NodeId given = APPLY(graph, "divide", bound, sizes);
        shares = bound_sum(graph, shares, APPLY(graph, "fmax", given, graph_real(graph, 0)));
    }
    const NodeId least = graph_real(graph, single ? FLT_MIN : DBL_MIN);
    const NodeId relative = APPLY(graph, "expm1", graph_scan(graph, shares, axis, FOLD_SUM));
    const NodeId size = APPLY(graph, "maximum", finite_size(graph, id), least);
    const NodeId rounding = APPLY(graph, "multiply", size, relative);
    if (!holds_floats(graph, id))
        return rounding;

    const NodeId logs = graph_scan(graph, APPLY(graph, "log", sizes), axis, FOLD_SUM);
    const NodeId regained = APPLY(graph, "subtract", logs, graph_scan(graph, logs, axis, FOLD_MIN));
    const NodeId lost =
        APPLY(graph, "exp", APPLY(graph, "add", regained, APPLY(graph, "log", least)));
    const NodeId highest = graph_scan(graph, logs, axis, FOLD_MAX);
    const NodeId overflowed =
        APPLY(graph, "greater", highest, graph_real(graph, log(single ? FLT_MAX : DBL_MAX) - 1));
    const NodeId finite = bound_sum(graph, rounding, APPLY(graph, "fmax", lost, least));
    return APPLY(graph, "where", overflowed, graph_real(graph, INFINITY), finite);
}

static NodeId bound_of_scan(Graph *graph, NodeId id, NodeId bound)
{
    const Node node = *graph_node(graph, id);
    const Fold fold = (Fold)node.lines.variant;
    const NodeId x = node.arguments[0];
    const bool rounds = holds_floats(graph, id) && (fold == FOLD_SUM || fold == FOLD_PRODUCT);
    if (bound == NO_NODE && !rounds)
        return NO_NODE;
    if (fold == FOLD_PRODUCT)
        return bound_of_products(graph, id, bound);
    if (fold == FOLD_SUM) {
        const double share = is_single_precision(node.dtype) ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE;
        const NodeId terms = bound_sum(graph, bound, bound_share(graph, x, rounds ? share : 0));
        return graph_scan(graph, terms, node.lines.axis, FOLD_SUM);
    }
    const NodeId most = APPLY(graph, "add", in_double(graph, x), bound);
    const NodeId least = APPLY(graph, "subtract", in_double(graph, x), bound);
    const NodeId highest = graph_scan(graph, most, node.lines.axis, fold);
    return APPLY(graph, "subtract", highest, graph_scan(graph, least, node.lines.axis, fold));
}

NodeId graph_scan(Graph *graph, NodeId x, int axis, Fold fold)
{
    static const Routine routine = {"scan", scan_prepare, NULL, bound_of_scan, scan_sweep};
    const NodeId portable = portable_scan(graph, x, axis, fold);
    const bool picks = fold == FOLD_MIN || fold == FOLD_MAX;
    if (graph->status != STATUS_OK || graph_shape(graph, x).dims[axis] == 1 ||
        (picks && dtype_is_complex(graph_node(graph, x)->dtype)))
        return portable;
    return graph_routine(graph, &routine, x, axis, fold, portable);
}

/* Quantiles */

static NodeId quantile_along(Graph *graph, NodeId x, int axis, Quantile quantile);

static NodeId largest_along(Graph *graph, NodeId x, int axis)
{
    const NodeId largest = graph_reduce(graph, x, (Reduction){&reducer_max, .axes = 1U << axis});
    return graph_insert_axes(graph, largest, 1U << axis);
}

/* A quantile never falls as a value rises, and never moves further than the values do. */
static NodeId bound_of_quantile(Graph *graph, NodeId id, NodeId bound)
{
    const Node node = *graph_node(graph, id);
    const Quantile quantile = quantile_from_variant(node.lines.variant);
    const int axis = node.lines.axis;
    const NodeId x = in_double(graph, node.arguments[0]);
    const double rounding = 2 * epsilon_of(node.dtype);
    NodeId own = NO_NODE;
    if (!quantile.is_median)
        own = largest_along(graph, bound_share(graph, x, rounding), axis);
    if (bound == NO_NODE)
        return own;
    const NodeId most = quantile_along(graph, APPLY(graph, "add", x, bound), axis, quantile);
    const NodeId least = quantile_along(graph, APPLY(graph, "subtract", x, bound), axis, quantile);
    const NodeId apart = APPLY(graph, "subtract", most, least);
    const NodeId moved = APPLY(graph, "fmin", apart, largest_along(graph, bound, axis));
    return bound_sum(graph, moved, own == NO_NODE ? bound_share(graph, id, rounding) : own);
}

static NodeId quantile_along(Graph *graph, NodeId x, int axis, Quantile quantile)
{
    static const Routine selection = {"selection", select_prepare, NULL, bound_of_quantile,
                                      select_sweep};
    static const Routine network = {"network", .error_bound = bound_of_quantile};
    if (graph->status != STATUS_OK)
        return 0;
    const Shape shape = graph_shape(graph, x);
    const uint64_t length = shape.dims[axis];
    const bool is_fused = length == 1 || (length <= LONGEST_NETWORK &&
                                          shape_size(&shape) / length >= FEWEST_NETWORK_LINES);
    const NodeId portable = portable_quantile(graph, x, axis, quantile);
    return graph_routine(graph, is_fused ? &network : &selection, x, axis,
                         quantile_to_variant(quantile), portable);
}

/* Makes the axes one, at the place of the last. */
static NodeId merge_axes(Graph *graph, NodeId x, Axes axes, int *merged_axis)
{
    const Shape shape = graph_shape(graph, x);
    Integers order = {0};
    Shape merged = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axes >> axis == 1) {
            for (Axes left = axes; left; left &= left - 1)
                order.items[order.count++] = __builtin_ctz(left);
            *merged_axis = merged.rank;
            merged.dims[merged.rank++] = shape_extent(&shape, axes);
        } else if (!(axes >> axis & 1)) {
            order.items[order.count++] = axis;
            merged.dims[merged.rank++] = shape.dims[axis];
        }
    }
    return graph_with_shape(graph, graph_transpose(graph, x, &order), &merged);
}

NodeId graph_quantile(Graph *graph, NodeId x, Axes axes, Quantile quantile)
{
    const DType dtype = holds_floats(graph, x) ? graph_node(graph, x)->dtype : DTYPE_FLOAT64;
    if (!axes || graph->status != STATUS_OK)
        return graph_promote(graph, x, dtype);
    const Shape shape = reduction_node(graph, x, (Reduction){.axes = axes}, dtype).shape;
    if (!shape_size(&graph_node(graph, x)->shape))
        return graph_full(graph, &shape, graph_real(graph, NAN), dtype);
    quantile.skips_nan &= holds_floats(graph, x);
    int axis = 0;
    x = merge_axes(graph, graph_raise(graph, x, KIND_INTEGER), axes, &axis);
    return graph_with_shape(graph, quantile_along(graph, x, axis, quantile), &shape);
}

/* Sorts */

static NodeId bound_of_sort(Graph *graph, NodeId id, NodeId bound)
{
    if (bound == NO_NODE)
        return NO_NODE;
    const int axis = graph_node(graph, id)->lines.axis;
    const NodeId x = in_double(graph, graph_node(graph, id)->arguments[0]);
    const NodeId most = graph_sort(graph, APPLY(graph, "add", x, bound), axis);
    return APPLY(graph, "subtract", most,
                 graph_sort(graph, APPLY(graph, "subtract", x, bound), axis));
}

NodeId graph_sort(Graph *graph, NodeId x, int axis)
{
    static const Routine sort = {"sort", sort_prepare, sort_run, .error_bound = bound_of_sort};
    static const Routine network = {"network", .error_bound = bound_of_sort};
    const Shape shape = graph_shape(graph, x);
    const uint64_t length = shape.dims[axis];
    if (graph->status != STATUS_OK || !shape_size(&shape) || length == 1)
        return x;
    if (graph_node(graph, x)->dtype == DTYPE_BOOL)
        return graph_promote(graph, graph_sort(graph, graph_convert(graph, x, DTYPE_UINT8), axis),
                             DTYPE_BOOL);
    const bool is_fused = shape_size(&shape) / length >= FEWEST_NETWORK_LINES &&
                          (length <= LONGEST_FUSED_ROW || axis < shape.rank - 1);
    return graph_routine(graph, is_fused ? &network : &sort, x, axis, 0,
                         portable_sort(graph, x, axis));
}
