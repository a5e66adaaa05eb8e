/* The table of reductions, and their arguments. */
#include "language/call.h"
#include "reducers/reducers.h"

#include <math.h>
#include <string.h>

/* A reduction's variant is any of these. */
enum { SKIPS_NAN = 1, OF_TRUTHS = 2, GIVES_TRUTH = 4 };

static double real_argument(const Call *call, const char *parameter)
{
    const Term *term = call_argument(call, parameter);
    return term ? graph_node(call->graph, term_literal(call->graph, term, KIND_REAL))->literal.re
                : 0;
}

/* A reduction always runs over an array, so a single number becomes one. */
static NodeId as_array(Graph *graph, NodeId x)
{
    return node_is_scalar(graph_node(graph, x)) ? graph_insert_axes(graph, x, 1) : x;
}

static Axes read_axis(Graph *graph, const Term *term, int rank, Axes so_far)
{
    graph->span = term->expr->span;
    const Node *node = graph_node(graph, term_value(graph, term));
    if (!node_is_scalar(node) || kind_of(node->dtype) > KIND_INTEGER || rank == 0)
        graph_fail(graph, "this is taken as the axis, which must be one of the array's, as a whole "
                          "number; to compare two values, use minimum or maximum");
    return graph_add_axis(graph, so_far, term_integer(graph, term, false), rank);
}

Axes call_axes(const Call *call, const Shape *shape, bool just_one)
{
    Graph *graph = call->graph;
    const Term *term = call_argument(call, "axis");
    if (!term)
        return shape_all_axes(shape);
    if (!term->sequence)
        return read_axis(graph, term, shape->rank, 0);
    Axes axes = 0;
    for (int i = 0; i < term->sequence->count; i++)
        axes = read_axis(graph, &term->sequence->items[i], shape->rank, axes);
    if (!axes || just_one)
        FAIL_ON(graph, term->expr, "give %s one axis, or leave `axis` out",
                just_one ? "just" : "at least");
    return axes;
}

/* The two-norm of vectors and the Frobenius norm are the root of a sum; other norms are not. */
static void check_norm(const Call *call, Axes axes)
{
    const Term *order = call_argument(call, "ord");
    const int count = __builtin_popcount(axes);
    if (!order ||
        (order->expr->kind == EXPR_STRING ? count == 2 && strcmp(order->expr->name, "fro") == 0
                                          : count == 1 && real_argument(call, "ord") == 2))
        return;
    call_refuse(call, "ord", "write the norm out, as in sum(abs(x)) or max(abs(x))");
}

/* With any other `dtype`, NumPy gives a truncated mean or a variance of mixed types. */
static NodeId convert_to_dtype(const Call *call, NodeId x)
{
    if (!call_argument(call, "dtype"))
        return x;
    const DType dtype = call_dtype(call, DTYPE_FLOAT64);
    const bool any_complex =
        dtype_is_complex(dtype) || dtype_is_complex(graph_node(call->graph, x)->dtype);
    const Reducer *reducer = call->builtin->reducer;
    if (kind_of(dtype) < (reducer->needs_floats ? KIND_REAL : KIND_INTEGER) ||
        (reducer->needs_reals && any_complex))
        call_refuse(call, "dtype", "leave it out, and convert the array or the result");
    return graph_convert(call->graph, x, dtype);
}

/* A reduction of Python's integers, as in prod(x.shape), stays one and so can be a size. NO_NODE
 * for any other. */
static NodeId reduce_sizes(const Call *call)
{
    const char *operation = call->builtin->reducer->operation;
    const Sequence *sizes = call->arguments[0].sequence;
    if (!sizes || call->builtin->variant || !operation ||
        term_next_sibling(call->resolver, expr_first_child(call->resolver, call->expr)))
        return NO_NODE;
    NodeId result = NO_NODE;
    for (int i = 0; i < sizes->count; i++) {
        const NodeId size = sizes->items[i].node;
        if (size == NO_NODE || !node_is_python_integer(graph_node(call->graph, size)))
            return NO_NODE;
        result = i ? APPLY(call->graph, operation, result, size) : size;
    }
    return result;
}

static NodeId resolve_reduction(Call *call)
{
    Graph *graph = call->graph;
    const int variant = call->builtin->variant;
    const Reducer *reducer = call->builtin->reducer;
    NodeId x = reduce_sizes(call);
    if (x != NO_NODE)
        return x;
    x = term_value(graph, &call->arguments[0]);
    const Shape shape = graph_shape(graph, x);
    const Axes axes = call_axes(call, &shape, reducer->gives_index);
    const Reduction reduction = {reducer, shape.rank ? axes : 1, variant & SKIPS_NAN,
                                 real_argument(call, "ddof")};
    const bool keeps_dims = call_integer(call, "keepdims", 0);
    check_norm(call, axes);
    call_refuse(call, "out", "assign the result to a name, and give other arguments by name");
    graph->span = call->expr->span;
    x = convert_to_dtype(call, x);
    const bool picks = reducer->fold == FOLD_MIN || reducer->fold == FOLD_MAX;
    if (picks && !(variant & OF_TRUTHS) && !shape_extent(&shape, axes))
        graph_fail(graph, "%s of no elements has no value; the shape here is %s", call->expr->name,
                   shape_text(&shape).text);
    if (graph->status != STATUS_OK)
        return 0;
    x = as_array(graph, variant & OF_TRUTHS ? graph_promote(graph, x, DTYPE_BOOL) : x);
    x = variant & GIVES_TRUTH ? graph_reduce_truths(graph, x, reducer, reduction.axes)
                              : graph_reduce(graph, x, reduction);
    return keeps_dims ? graph_insert_axes(graph, x, axes) : x;
}

/* Without `range`, the data's own, which takes a pass. */
static void read_range(const Call *call, NodeId x, NodeId ends[2])
{
    Graph *graph = call->graph;
    const Term *range = call_argument(call, "range");
    const Shape shape = graph_shape(graph, x);
    const bool is_pair = range && range->sequence && range->sequence->count == 2;
    for (int i = 0; i < 2; i++) {
        const Reduction extreme = {.reducer = i ? &reducer_max : &reducer_min,
                                   .axes = shape_all_axes(&shape)};
        ends[i] = is_pair              ? term_value(graph, &range->sequence->items[i])
                  : shape_size(&shape) ? graph_reduce(graph, x, extreme)
                                       : graph_real(graph, i);
        const Node *node = graph_node(graph, ends[i]);
        if (range && (!is_pair || !node_is_scalar(node) || dtype_is_complex(node->dtype)))
            FAIL_ON(graph, range->expr, "`range` takes two real numbers, as in range=(0, 1)");
        ends[i] = graph_convert(graph, ends[i], DTYPE_FLOAT64);
    }
    const Node *low = graph_node(graph, ends[0]), *high = graph_node(graph, ends[1]);
    if (low->kind == NODE_LITERAL && high->kind == NODE_LITERAL &&
        !(low->literal.re <= high->literal.re && isfinite(high->literal.re - low->literal.re)))
        graph_fail(graph, "`range` must be finite, with its lower end first");
}

static NodeId resolve_histogram(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = as_array(graph, graph_raise(graph, call_value(call, "a"), KIND_REAL));
    const Term *given_bins = call_argument(call, "bins");
    if (given_bins && (given_bins->node == NO_NODE || graph_shape(graph, given_bins->node).rank))
        call_refuse(call, "bins", "give a count of equal bins, as in bins=10, range=(0, 1)");
    const int64_t bins = call_integer(call, "bins", 10);
    if (bins < 1 || bins > GRAPH_MAX_BINS)
        return graph_fail(graph, "`bins` must be from 1 to %d", GRAPH_MAX_BINS);
    if (dtype_is_complex(graph_node(graph, x)->dtype))
        return graph_fail(graph, "histogram takes real values; use abs(z), z.real or z.imag");
    if (call_integer(call, "density", 0))
        call_refuse(call, "density", "divide the counts by their sum and by the width of a bin");
    NodeId ends[2];
    read_range(call, x, ends);
    const NodeId weights = call_value(call, "weights");
    const NodeId counts = graph_histogram(graph, x, (uint64_t)bins, ends,
                                          weights == NO_NODE ? NO_NODE : as_array(graph, weights));
    call->results = sequence_new(call->resolver, call->expr, 2);
    if (call->results) {
        call->results->is_histogram = true;
        call->results->items[0].node = counts;
    }
    return NO_NODE;
}

/* clang-format off */
#define SUMMING resolve_reduction, 1, {"a", "axis", "dtype", "out", "keepdims"}
#define PICKING resolve_reduction, 1, {"a", "axis", "out", "keepdims"}
#define SPREADING resolve_reduction, 1, {"a", "axis", "dtype", "out", "ddof", "keepdims"}
/* clang-format on */

const Builtin reduction_builtins[] = {
    {"sum", SUMMING, .reducer = &reducer_sum},
    {"prod", SUMMING, .reducer = &reducer_product},
    {"mean", SUMMING, .reducer = &reducer_mean},
    {"var", SPREADING, .reducer = &reducer_variance},
    {"std", SPREADING, .reducer = &reducer_deviation},
    {"min", PICKING, .reducer = &reducer_min},
    {"max", PICKING, .reducer = &reducer_max},
    {"amin", PICKING, .reducer = &reducer_min},
    {"amax", PICKING, .reducer = &reducer_max},
    {"argmin", PICKING, .reducer = &reducer_argmin},
    {"argmax", PICKING, .reducer = &reducer_argmax},
    {"any", PICKING, OF_TRUTHS | GIVES_TRUTH, .reducer = &reducer_sum},
    {"all", PICKING, OF_TRUTHS | GIVES_TRUTH, .reducer = &reducer_min},
    {"count_nonzero",
     resolve_reduction,
     1,
     {"a", "axis", "keepdims"},
     OF_TRUTHS,
     .reducer = &reducer_sum},
    {"linalg.norm",
     resolve_reduction,
     1,
     {"x", "ord", "axis", "keepdims"},
     .reducer = &reducer_norm},
    {"nansum", SUMMING, SKIPS_NAN, .reducer = &reducer_sum},
    {"nanmean", SUMMING, SKIPS_NAN, .reducer = &reducer_mean},
    {"nanvar", SPREADING, SKIPS_NAN, .reducer = &reducer_variance},
    {"nanstd", SPREADING, SKIPS_NAN, .reducer = &reducer_deviation},
    {"nanmin", PICKING, SKIPS_NAN, .reducer = &reducer_min},
    {"nanmax", PICKING, SKIPS_NAN, .reducer = &reducer_max},
    {"histogram", resolve_histogram, 1, {"a", "bins", "range", "density", "weights"}, .variant = 0},
    {0},
};
