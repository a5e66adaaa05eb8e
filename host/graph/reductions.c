/* The types and ranges of reductions, and those that take several nodes. */
#include "graph/arrays.h"

#include <math.h>

/* The sum of `count` integers or masks like these. */
static void bound_sum(Node *sum, const Node *terms, uint64_t count)
{
    const Range exact = range_of_sum(terms->range, count);
    sum->range = range_clipped(exact, dtype_range(sum->dtype));
    /* NumPy's sum of unsigned values is a uint64, which a signed array would turn into floats. */
    if (!terms->weak && sum->dtype == DTYPE_INT64 && dtype_kind(terms->numpy_dtype) == 'u')
        sum->numpy_dtype = DTYPE_UINT32;
}

static void bound_integers(Node *node, const Node *source)
{
    const Statistic statistic = node->reduction.statistic;
    const uint64_t count = shape_extent(&source->shape, node->reduction.axes);
    if (statistic_is_index(statistic)) {
        node->weak = true;
        node->range = (Range){0, count};
    } else if (statistic_is_extreme(statistic)) {
        node->range = source->range;
        node->numpy_dtype = source->numpy_dtype;
    } else if (statistic == STATISTIC_SUM) {
        bound_sum(node, source, count);
    }
}

static NodeId add_reduction(Graph *graph, NodeId x, Reduction reduction, DType dtype)
{
    const Node *source = graph_node(graph, x);
    Shape shape = {0};
    for (int axis = 0; axis < source->shape.rank; axis++) {
        if (!(reduction.axes >> axis & 1))
            shape.dims[shape.rank++] = source->shape.dims[axis];
    }
    Node node = node_new(NODE_REDUCTION, dtype, source->weak, &shape);
    node.arguments[0] = x;
    node.reduction = reduction;
    if (kind_of(dtype) == KIND_INTEGER)
        bound_integers(&node, source);
    return graph_add(graph, node);
}

/* One part of z, NaN wherever either part is. */
static NodeId part_or_nan(Graph *graph, const char *part, NodeId z)
{
    const NodeId missing = APPLY(graph, "isnan", z), nan = graph_real(graph, NAN);
    return APPLY(graph, "where", missing, nan, APPLY(graph, part, z));
}

static NodeId complex_spread(Graph *graph, NodeId z, Reduction reduction)
{
    const bool takes_root = reduction.statistic == STATISTIC_DEVIATION;
    reduction.statistic = STATISTIC_VARIANCE;
    const NodeId re = graph_reduce(graph, part_or_nan(graph, "real", z), reduction);
    const NodeId im = graph_reduce(graph, part_or_nan(graph, "imag", z), reduction);
    const NodeId variance = APPLY(graph, "add", re, im);
    return takes_root ? APPLY(graph, "sqrt", variance) : variance;
}

/* The extreme real part, and then the extreme imaginary part among the elements that have it. */
static NodeId complex_extreme(Graph *graph, NodeId z, Reduction reduction)
{
    const Statistic wanted = reduction.statistic;
    const bool lowest = wanted == STATISTIC_MIN || wanted == STATISTIC_ARGMIN;
    reduction.statistic = lowest ? STATISTIC_MIN : STATISTIC_MAX;
    const NodeId re = part_or_nan(graph, "real", z), im = part_or_nan(graph, "imag", z);
    const NodeId best_re = graph_reduce(graph, re, reduction);
    const NodeId has_re =
        APPLY(graph, "equal", re, graph_insert_axes(graph, best_re, reduction.axes));
    const NodeId candidates = APPLY(graph, "where", has_re, im, graph_real(graph, NAN));
    reduction.skips_nan = true;
    const NodeId best_im = graph_reduce(graph, candidates, reduction);
    if (!statistic_is_index(wanted))
        return APPLY(graph, " make_complex", best_re, best_im);
    const NodeId is_best =
        APPLY(graph, "equal", candidates, graph_insert_axes(graph, best_im, reduction.axes));
    return graph_reduce(graph, APPLY(graph, "logical_or", is_best, APPLY(graph, "isnan", z)),
                        (Reduction){.statistic = STATISTIC_ARGMAX, .axes = reduction.axes});
}

/* Integers with more digits than float64 has are measured from the least, which takes a pass. */
static NodeId values_to_spread(Graph *graph, NodeId x, Axes axes)
{
    const Node *node = graph_node(graph, x);
    if (kind_of(node->dtype) == KIND_INTEGER && !node->weak && shape_size(&node->shape) &&
        range_magnitudes(node->range).high > (Int128)1 << 53) {
        const NodeId least =
            graph_reduce(graph, x, (Reduction){.statistic = STATISTIC_MIN, .axes = axes});
        const NodeId origin = graph_convert(graph, least, DTYPE_UINT64);
        x = APPLY(graph, "subtract", graph_convert(graph, x, DTYPE_UINT64),
                  node_is_scalar(graph_node(graph, least))
                      ? origin
                      : graph_insert_axes(graph, origin, axes));
    }
    return graph_raise(graph, x, KIND_REAL);
}

/* The product wraps around on the device, and is then 2^64 or more from the product of floats. */
static NodeId integer_product(Graph *graph, NodeId x, Reduction reduction)
{
    const NodeId wrapped = add_reduction(graph, x, reduction, DTYPE_INT64);
    if (range_within(graph_node(graph, x)->range, (Range){-1, 1}))
        return wrapped;
    const NodeId estimate = graph_reduce(graph, graph_convert(graph, x, DTYPE_FLOAT32), reduction);
    const NodeId error =
        APPLY(graph, "subtract", estimate, graph_convert(graph, wrapped, DTYPE_FLOAT32));
    const NodeId overflows =
        APPLY(graph, "greater", APPLY(graph, "abs", error), graph_real(graph, 0x1p62));
    return APPLY(graph, " unless_overflowed", overflows, wrapped);
}

/* Of a sum of values of this type. */
static DType sum_dtype(DType dtype)
{
    return kind_of(dtype) >= KIND_REAL || dtype == DTYPE_UINT64 ? dtype : DTYPE_INT64;
}

NodeId graph_reduce(Graph *graph, NodeId x, Reduction reduction)
{
    const Statistic statistic = reduction.statistic;
    reduction.skips_nan &= kind_of(graph_node(graph, x)->dtype) >= KIND_REAL;
    if (statistic == STATISTIC_ROOT_OF_SUM)
        x = APPLY(graph, " abs_squared", graph_raise(graph, x, KIND_REAL));
    if (statistic_is_spread(statistic))
        x = values_to_spread(graph, x, reduction.axes);
    DType dtype = graph_node(graph, x)->dtype;
    if (dtype_is_complex(dtype) && statistic_is_spread(statistic))
        return complex_spread(graph, x, reduction);
    if (dtype_is_complex(dtype) && statistic_is_extreme(statistic))
        return complex_extreme(graph, x, reduction);
    if (statistic == STATISTIC_MEAN && kind_of(dtype) < KIND_REAL)
        dtype = DTYPE_FLOAT64;
    else if (statistic_is_index(statistic))
        dtype = DTYPE_INT64;
    else if (!statistic_is_extreme(statistic))
        dtype = sum_dtype(dtype);
    if (statistic == STATISTIC_PRODUCT && dtype == DTYPE_INT64)
        return integer_product(graph, x, reduction);
    return add_reduction(graph, x, reduction, dtype);
}

NodeId graph_reduce_truths(Graph *graph, NodeId x, Statistic statistic, Axes axes)
{
    return add_reduction(graph, x, (Reduction){.statistic = statistic, .axes = axes}, DTYPE_BOOL);
}

NodeId graph_histogram(Graph *graph, NodeId x, uint64_t bins, const NodeId ends[2], NodeId weights)
{
    const Shape shape = graph_shape(graph, x);
    Node node = node_new(NODE_REDUCTION, DTYPE_INT64, true, &(Shape){1, {bins}});
    node.reduction = (Reduction){.statistic = STATISTIC_HISTOGRAM, .axes = shape_all_axes(&shape)};
    node.range = (Range){0, shape_size(&shape)};
    node.arguments[0] = x;
    node.arguments[1] = ends[0];
    node.arguments[2] = ends[1];
    node.arguments[3] = weights;
    if (weights == NO_NODE)
        return graph_add(graph, node);
    const Node *terms = graph_node(graph, weights);
    if (!shape_equal(&terms->shape, &shape))
        return graph_fail(graph, "the weights have shape %s, but the values %s; they must agree",
                          shape_text(&terms->shape).text, shape_text(&shape).text);
    node.dtype = node.numpy_dtype =
        terms->dtype == DTYPE_BOOL ? DTYPE_BOOL : sum_dtype(terms->dtype);
    node.weak = terms->weak;
    if (kind_of(node.dtype) < KIND_REAL)
        bound_sum(&node, terms, shape_size(&shape));
    return graph_add(graph, node);
}
