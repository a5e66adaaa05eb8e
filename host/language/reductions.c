/* The table of reductions, and how each becomes nodes. */
#include "language/call.h"

#include <math.h>
#include <string.h>

static const char *const summing[] = {"a", "axis", "dtype", "out", "keepdims", NULL};
static const char *const picking[] = {"a", "axis", "out", "keepdims", NULL};
static const char *const spreading[] = {"a", "axis", "dtype", "out", "ddof", "keepdims", NULL};
static const char *const counting[] = {"a", "axis", "keepdims", NULL};
static const char *const measuring[] = {"x", "ord", "axis", "keepdims", NULL};
static const char *const binning[] = {"a", "bins", "range", "density", "weights", NULL};

typedef struct {
    const char *name;
    const char *const *parameters;
    Statistic statistic;
    bool skips_nan;
    enum { OF_VALUES, COUNTS_TRUTHS, GIVES_TRUTH } truths;
} Entry;

static const Entry entries[] = {
    {"sum", summing, STATISTIC_SUM, false, OF_VALUES},
    {"prod", summing, STATISTIC_PRODUCT, false, OF_VALUES},
    {"mean", summing, STATISTIC_MEAN, false, OF_VALUES},
    {"var", spreading, STATISTIC_VARIANCE, false, OF_VALUES},
    {"std", spreading, STATISTIC_DEVIATION, false, OF_VALUES},
    {"min", picking, STATISTIC_MIN, false, OF_VALUES},
    {"max", picking, STATISTIC_MAX, false, OF_VALUES},
    {"amin", picking, STATISTIC_MIN, false, OF_VALUES},
    {"amax", picking, STATISTIC_MAX, false, OF_VALUES},
    {"argmin", picking, STATISTIC_ARGMIN, false, OF_VALUES},
    {"argmax", picking, STATISTIC_ARGMAX, false, OF_VALUES},
    {"any", picking, STATISTIC_SUM, false, GIVES_TRUTH},
    {"all", picking, STATISTIC_MIN, false, GIVES_TRUTH},
    {"count_nonzero", counting, STATISTIC_SUM, false, COUNTS_TRUTHS},
    {"linalg.norm", measuring, STATISTIC_ROOT_OF_SUM, false, OF_VALUES},
    {"nansum", summing, STATISTIC_SUM, true, OF_VALUES},
    {"nanmean", summing, STATISTIC_MEAN, true, OF_VALUES},
    {"nanvar", spreading, STATISTIC_VARIANCE, true, OF_VALUES},
    {"nanstd", spreading, STATISTIC_DEVIATION, true, OF_VALUES},
    {"nanmin", picking, STATISTIC_MIN, true, OF_VALUES},
    {"nanmax", picking, STATISTIC_MAX, true, OF_VALUES},
    {"histogram", binning, STATISTIC_HISTOGRAM, false, OF_VALUES},
};

static const Entry *find_entry(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (strcmp(name, entries[i].name) == 0)
            return &entries[i];
    }
    return NULL;
}

bool reduction_is_known(const char *name)
{
    return find_entry(name) != NULL;
}

void reduction_offer_names(Suggestion *suggestion)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        suggestion_offer(suggestion, entries[i].name);
    if (strcmp(suggestion->typed, "norm") == 0)
        suggestion->best = "linalg.norm";
}

static bool is_spread(Statistic statistic)
{
    return statistic == STATISTIC_VARIANCE || statistic == STATISTIC_DEVIATION;
}

static bool is_index(Statistic statistic)
{
    return statistic == STATISTIC_ARGMIN || statistic == STATISTIC_ARGMAX;
}

static bool is_extreme(Statistic statistic)
{
    return statistic == STATISTIC_MIN || statistic == STATISTIC_MAX || is_index(statistic);
}

/* A reduction always runs over an array, so a single number becomes one. */
static NodeId as_array(Graph *graph, NodeId x)
{
    return node_is_scalar(graph_node(graph, x)) ? graph_insert_axes(graph, x, 1) : x;
}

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
    if (is_index(statistic)) {
        node->weak = true;
        node->range = (Range){0, count};
    } else if (is_extreme(statistic)) {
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

static NodeId reduce(Graph *graph, NodeId x, Reduction reduction);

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
    const NodeId re = reduce(graph, part_or_nan(graph, "real", z), reduction);
    const NodeId im = reduce(graph, part_or_nan(graph, "imag", z), reduction);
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
    const NodeId best_re = reduce(graph, re, reduction);
    const NodeId has_re =
        APPLY(graph, "equal", re, graph_insert_axes(graph, best_re, reduction.axes));
    const NodeId candidates = APPLY(graph, "where", has_re, im, graph_real(graph, NAN));
    reduction.skips_nan = true;
    const NodeId best_im = reduce(graph, candidates, reduction);
    if (!is_index(wanted))
        return APPLY(graph, " make_complex", best_re, best_im);
    const NodeId is_best =
        APPLY(graph, "equal", candidates, graph_insert_axes(graph, best_im, reduction.axes));
    return reduce(graph, APPLY(graph, "logical_or", is_best, APPLY(graph, "isnan", z)),
                  (Reduction){.statistic = STATISTIC_ARGMAX, .axes = reduction.axes});
}

/* Integers with more digits than float64 has are measured from the least, which takes a pass. */
static NodeId values_to_spread(Graph *graph, NodeId x, Axes axes)
{
    const Node *node = graph_node(graph, x);
    if (kind_of(node->dtype) == KIND_INTEGER && !node->weak && shape_size(&node->shape) &&
        range_magnitudes(node->range).high > (Int128)1 << 53) {
        const NodeId least =
            reduce(graph, x, (Reduction){.statistic = STATISTIC_MIN, .axes = axes});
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
    const NodeId estimate = reduce(graph, graph_convert(graph, x, DTYPE_FLOAT32), reduction);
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

static NodeId reduce(Graph *graph, NodeId x, Reduction reduction)
{
    const Statistic statistic = reduction.statistic;
    reduction.skips_nan &= kind_of(graph_node(graph, x)->dtype) >= KIND_REAL;
    if (statistic == STATISTIC_ROOT_OF_SUM)
        x = APPLY(graph, " abs_squared", graph_raise(graph, x, KIND_REAL));
    if (is_spread(statistic))
        x = values_to_spread(graph, x, reduction.axes);
    DType dtype = graph_node(graph, x)->dtype;
    if (dtype_is_complex(dtype) && is_spread(statistic))
        return complex_spread(graph, x, reduction);
    if (dtype_is_complex(dtype) && is_extreme(statistic))
        return complex_extreme(graph, x, reduction);
    if (statistic == STATISTIC_MEAN && kind_of(dtype) < KIND_REAL)
        dtype = DTYPE_FLOAT64;
    else if (is_index(statistic))
        dtype = DTYPE_INT64;
    else if (!is_extreme(statistic))
        dtype = sum_dtype(dtype);
    if (statistic == STATISTIC_PRODUCT && dtype == DTYPE_INT64)
        return integer_product(graph, x, reduction);
    return add_reduction(graph, x, reduction, dtype);
}

static Axes read_axis(const Call *call, const Expr *argument, int rank, Axes so_far)
{
    Graph *graph = call->graph;
    graph->span = argument->span;
    const Node *node = graph_node(graph, require_value(graph, argument, call->nodes));
    if (node->kind != NODE_LITERAL || kind_of(node->dtype) > KIND_INTEGER || rank == 0)
        graph_fail(graph, "this is taken as the axis, which must be one of the array's, written in "
                          "the formula as a whole number; "
                          "to compare two values, use minimum or maximum");
    const double axis = call_literal(call, argument, true);
    if (axis < -rank || axis >= rank)
        return (Axes)graph_fail(graph, "axis %.0f is out of bounds for an array of %d dimension%s",
                                axis, rank, rank == 1 ? "" : "s");
    const Axes bit = 1U << (int)(axis < 0 ? axis + rank : axis);
    if (so_far & bit)
        graph_fail(graph, "this axis is given twice");
    return so_far | bit;
}

static Axes read_axes(const Call *call, const Shape *shape, bool just_one)
{
    Graph *graph = call->graph;
    const Expr *argument = call_argument(call, "axis");
    if (!argument)
        return shape_all_axes(shape);
    if (argument->kind != EXPR_TUPLE)
        return read_axis(call, argument, shape->rank, 0);
    Axes axes = 0;
    for (const Expr *item = expr_first_child(graph, argument); item;
         item = expr_next_sibling(graph, item))
        axes = read_axis(call, item, shape->rank, axes);
    graph->span = argument->span;
    if (!axes || just_one)
        graph_fail(graph, "give %s one axis, or leave `axis` out", just_one ? "just" : "at least");
    return axes;
}

/* The two-norm of vectors and the Frobenius norm are the root of a sum; other norms are not. */
static void check_norm(const Call *call, Axes axes)
{
    const Expr *order = call_argument(call, "ord");
    const int count = __builtin_popcount(axes);
    if (!order ||
        (order->kind == EXPR_STRING ? count == 2 && strcmp(order->name, "fro") == 0
                                    : count == 1 && call_literal(call, order, false) == 2))
        return;
    call_refuse(call, "ord", "write the norm out, as in sum(abs(x)) or max(abs(x))");
}

/* With any other `dtype`, NumPy gives a truncated mean or a variance of mixed types. */
static NodeId convert_to_dtype(const Call *call, Statistic statistic, NodeId x)
{
    const Expr *argument = call_argument(call, "dtype");
    if (!argument)
        return x;
    const DType dtype = call_dtype(call, argument);
    const bool any_complex =
        dtype_is_complex(dtype) || dtype_is_complex(graph_node(call->graph, x)->dtype);
    const bool averages = statistic == STATISTIC_MEAN || is_spread(statistic);
    if (kind_of(dtype) < (averages ? KIND_REAL : KIND_INTEGER) ||
        (is_spread(statistic) && any_complex))
        call_refuse(call, "dtype", "leave it out, and convert the array or the result");
    return graph_convert(call->graph, x, dtype);
}

static NodeId resolve_statistic(const Call *call, const Entry *entry)
{
    Graph *graph = call->graph;
    NodeId x = call_value(call, entry->parameters[0]);
    const Shape shape = graph_node(graph, x)->shape;
    const Axes axes = read_axes(call, &shape, is_index(entry->statistic));
    const Reduction reduction = {entry->statistic, shape.rank ? axes : 1, entry->skips_nan,
                                 call_literal(call, call_argument(call, "ddof"), false)};
    const bool keeps_dims = call_literal(call, call_argument(call, "keepdims"), true) != 0;
    check_norm(call, axes);
    call_refuse(call, "out", "assign the result to a name, and give other arguments by name");
    graph->span = call->expr->span;
    x = convert_to_dtype(call, entry->statistic, x);
    if (entry->truths == OF_VALUES && is_extreme(entry->statistic) && !shape_extent(&shape, axes))
        graph_fail(graph, "%s of no elements has no value; the shape here is %s", entry->name,
                   shape_text(&shape).text);
    if (graph->status != STATUS_OK)
        return 0;
    x = as_array(graph, entry->truths == OF_VALUES ? x : graph_promote(graph, x, DTYPE_BOOL));
    const NodeId result = entry->truths == GIVES_TRUTH
                              ? add_reduction(graph, x, reduction, DTYPE_BOOL)
                              : reduce(graph, x, reduction);
    return keeps_dims ? graph_insert_axes(graph, result, axes) : result;
}

/* Without `range`, the data's own, which takes a pass. */
static void read_range(const Call *call, NodeId x, NodeId ends[2])
{
    Graph *graph = call->graph;
    const Expr *range = call_argument(call, "range");
    const Shape shape = graph_node(graph, x)->shape;
    const Expr *end = range && range->kind == EXPR_TUPLE ? expr_first_child(graph, range) : NULL;
    for (int i = 0; i < 2; i++) {
        const Reduction extreme = {i ? STATISTIC_MAX : STATISTIC_MIN, shape_all_axes(&shape), false,
                                   0};
        ends[i] = end                  ? require_value(graph, end, call->nodes)
                  : shape_size(&shape) ? reduce(graph, x, extreme)
                                       : graph_real(graph, i);
        const Node *node = graph_node(graph, ends[i]);
        const bool complete = end && (expr_next_sibling(graph, end) == NULL) == (i == 1);
        if (range && (!complete || !node_is_scalar(node) || dtype_is_complex(node->dtype))) {
            graph->span = range->span;
            graph_fail(graph, "`range` takes two real numbers, as in range=(0, 1)");
        }
        ends[i] = graph_convert(graph, ends[i], DTYPE_FLOAT64);
        end = end ? expr_next_sibling(graph, end) : NULL;
    }
    const Node *low = graph_node(graph, ends[0]), *high = graph_node(graph, ends[1]);
    if (low->kind == NODE_LITERAL && high->kind == NODE_LITERAL &&
        !(low->literal.re <= high->literal.re && isfinite(high->literal.re - low->literal.re)))
        graph_fail(graph, "`range` must be finite, with its lower end first");
}

static NodeId resolve_histogram(const Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = as_array(graph, graph_raise(graph, call_value(call, "a"), KIND_REAL));
    const Expr *given_bins = call_argument(call, "bins");
    if (given_bins && (given_bins->kind == EXPR_TUPLE || given_bins->kind == EXPR_STRING))
        call_refuse(call, "bins", "give a count of equal bins, as in bins=10, range=(0, 1)");
    const double bins = given_bins ? call_literal(call, given_bins, true) : 10;
    if (bins < 1 || bins > GRAPH_MAX_BINS)
        return graph_fail(graph, "`bins` must be from 1 to %d", GRAPH_MAX_BINS);
    if (dtype_is_complex(graph_node(graph, x)->dtype))
        return graph_fail(graph, "histogram takes real values; use abs(z), z.real or z.imag");
    if (call_literal(call, call_argument(call, "density"), true) != 0)
        call_refuse(call, "density", "divide the counts by their sum and by the width of a bin");

    Node node = node_new(NODE_REDUCTION, DTYPE_INT64, true, &(Shape){1, {(uint64_t)bins}});
    node.reduction.statistic = STATISTIC_HISTOGRAM;
    node.reduction.axes = shape_all_axes(&graph_node(graph, x)->shape);
    node.arguments[0] = x;
    const uint64_t count = shape_size(&graph_node(graph, x)->shape);
    node.range = (Range){0, count};
    read_range(call, x, node.arguments + 1);
    if (call_argument(call, "weights")) {
        node.arguments[3] = as_array(graph, call_value(call, "weights"));
        const Node *weights = graph_node(graph, node.arguments[3]);
        if (!shape_equal(&weights->shape, &graph_node(graph, x)->shape))
            return graph_fail(
                graph, "the weights have shape %s, but the values %s; they must agree",
                shape_text(&weights->shape).text, shape_text(&graph_node(graph, x)->shape).text);
        node.dtype = node.numpy_dtype =
            weights->dtype == DTYPE_BOOL ? DTYPE_BOOL : sum_dtype(weights->dtype);
        node.weak = weights->weak;
        if (kind_of(node.dtype) < KIND_REAL)
            bound_sum(&node, weights, count);
    }
    return graph_add(graph, node);
}

NodeId reduction_resolve(Call *call)
{
    const Entry *entry = find_entry(call->expr->name);
    call_match(call, entry->parameters, 1);
    call->graph->span = call->expr->span;
    if (call->graph->status != STATUS_OK)
        return 0;
    return entry->statistic == STATISTIC_HISTOGRAM ? resolve_histogram(call)
                                                   : resolve_statistic(call, entry);
}
