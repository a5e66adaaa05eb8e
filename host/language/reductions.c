/* The table of reductions, and their arguments. */
#include "graph/lookups.h"
#include "language/call.h"
#include "reducers/reducers.h"

/* A reduction's variant is any of these. */
enum { SKIPS_NAN = 1, OF_TRUTHS = 2, GIVES_TRUTH = 4 };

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

static bool picks(const Call *call)
{
    const Fold fold = call->builtin->reducer->fold;
    return (fold == FOLD_MIN || fold == FOLD_MAX) && !(call->builtin->variant & OF_TRUTHS);
}

static Terms read_terms(Call *call, Axes axes, bool keeps_dims)
{
    static const Function has_elements = CHECK_FUNCTION(
        "has no value, since the mask selects nothing; give initial=, or use where(mask, x, nan)");
    Graph *graph = call->graph;
    const Term *term = &call->arguments[0], *where = call_argument(call, "where");
    if (call_gives_none(call, "where"))
        graph_fail(graph, "`where` must be a mask; leave it out to take all elements");
    if (term->selection.mask) {
        call_refuse(call, "where", "select again, as in s[s > 0]");
        const bool is_reduced = axes >> selection_axis(graph, term) & 1;
        if (is_reduced && picks(call) && !call_argument(call, "initial"))
            graph_require(
                graph, &has_elements,
                graph_promote(graph, selection_count(graph, term->selection), DTYPE_BOOL));
        return call_terms(call, axes, keeps_dims, call->builtin->reducer->gives_index);
    }
    const NodeId x = term_value(graph, term);
    const Shape shape = graph_shape(graph, x);
    if (!where)
        return (Terms){x, NO_NODE, axes};
    term_value(graph, where);
    if (picks(call) && !call_argument(call, "initial"))
        graph_fail(graph, "%s with where= needs initial=, as in NumPy", call->expr->name);
    return (Terms){x, graph_broadcast(graph, call_mask(call, where), &shape), axes};
}

/* An index among the selected elements is the number of those before it. */
static NodeId index_among(Graph *graph, NodeId index, Terms terms)
{
    Shape shape = graph_shape(graph, terms.x);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = terms.axes >> axis & 1 ? shape.dims[axis] : 1;
    const NodeId places = graph_with_shape(graph, graph_indices(graph, shape_size(&shape)), &shape);
    const NodeId is_before =
        APPLY(graph, "less", places, graph_insert_axes(graph, index, terms.axes));
    return graph_count(graph, APPLY(graph, "bitwise_and", terms.mask, is_before), terms.axes);
}

static NodeId reduce_terms(const Call *call, Terms terms)
{
    Graph *graph = call->graph;
    const int variant = call->builtin->variant;
    const Reducer *reducer = call->builtin->reducer;
    const Reduction reduction = {reducer, terms.axes, variant & SKIPS_NAN, call_real(call, "ddof")};
    if (variant & OF_TRUTHS)
        terms.x = graph_promote(graph, terms.x, DTYPE_BOOL);
    if (graph->status != STATUS_OK)
        return 0;
    if (variant & GIVES_TRUTH)
        return graph_reduce_truths(
            graph, graph_masked(graph, terms.x, terms.mask, reducer == &reducer_min), reducer,
            terms.axes);
    const NodeId result = graph_reduce_where(graph, terms.x, terms.mask, reduction);
    return reducer->gives_index && terms.mask != NO_NODE ? index_among(graph, result, terms)
                                                         : result;
}

static NodeId reduce_with_initial(const Call *call, Terms terms, const Term *given)
{
    Graph *graph = call->graph;
    const Shape shape = graph_shape(graph, terms.x);
    const bool is_empty = picks(call) && !shape_extent(&shape, terms.axes);
    const NodeId result = is_empty ? terms.x : reduce_terms(call, terms);
    const NodeId initial = graph_as_type_of(
        graph, term_value_for(graph, given, graph_node(graph, result)->dtype), result);
    if (!node_is_scalar(graph_node(graph, initial)))
        return FAIL_ON(graph, given->expr, "`initial` must be a single number");
    if (is_empty) {
        const Node like =
            reduction_node(graph, result, (Reduction){.axes = terms.axes}, DTYPE_BOOL);
        return graph_broadcast(graph, initial, &like.shape);
    }
    NodeId both = APPLY(graph, call->builtin->reducer->operation, result, initial);
    if (picks(call) && call->builtin->variant & SKIPS_NAN)
        both = APPLY(graph, "where", APPLY(graph, "isnan", result), initial, both);
    return picks(call) && terms.mask != NO_NODE
               ? APPLY(graph, "where", graph_count(graph, terms.mask, terms.axes), both, initial)
               : both;
}

static NodeId resolve_reduction(Call *call)
{
    Graph *graph = call->graph;
    const NodeId size = reduce_sizes(call);
    if (size != NO_NODE)
        return size;
    const Shape shape = graph_shape(graph, term_elements(graph, &call->arguments[0]));
    const bool gives_index = call->builtin->reducer->gives_index;
    const Term *axis = call_argument(call, "axis"), *initial = call_argument(call, "initial");
    const bool has_no_axes = axis && axis->sequence && !axis->sequence->count && !gives_index;
    const Axes axes = has_no_axes ? 0 : call_axes(call, &shape, gives_index);
    const bool keeps_dims = call_integer(call, "keepdims", 0);
    graph->span = call->expr->span;
    if (picks(call) && !initial && !shape_extent(&shape, axes))
        graph_fail(graph, "%s of no elements has no value; the shape here is %s", call->expr->name,
                   shape_text(&shape).text);
    if (graph->status != STATUS_OK)
        return 0;
    Terms terms = read_terms(call, axes, keeps_dims);
    terms.x = convert_to_dtype(call, terms.x);
    if (!axes) { /* a reduction always runs over an axis */
        terms.axes = 1U << shape.rank;
        terms.x = graph_insert_axes(graph, terms.x, terms.axes);
        if (terms.mask != NO_NODE)
            terms.mask = graph_insert_axes(graph, terms.mask, terms.axes);
    }
    const NodeId x =
        initial ? reduce_with_initial(call, terms, initial) : reduce_terms(call, terms);
    return keeps_dims ? graph_insert_axes(graph, x, axes) : x;
}

/* clang-format off */
#define SUMMING resolve_reduction, 1, {"a", "axis", "dtype", "out", "keepdims", "initial", "where"}
#define AVERAGING resolve_reduction, 1, {"a", "axis", "dtype", "out", "keepdims", "where"}
#define PICKING resolve_reduction, 1, {"a", "axis", "out", "keepdims", "initial", "where"}
#define SEARCHING resolve_reduction, 1, {"a", "axis", "out", "keepdims"}
#define TESTING resolve_reduction, 1, {"a", "axis", "out", "keepdims", "where"}
#define SPREADING resolve_reduction, 1, {"a", "axis", "dtype", "out", "ddof", "keepdims", "where"}
/* clang-format on */

const Builtin reduction_builtins[] = {
    {"sum", SUMMING, .reducer = &reducer_sum},
    {"prod", SUMMING, .reducer = &reducer_product},
    {"mean", AVERAGING, .reducer = &reducer_mean},
    {"var", SPREADING, .reducer = &reducer_variance},
    {"std", SPREADING, .reducer = &reducer_deviation},
    {"min", PICKING, .reducer = &reducer_min},
    {"max", PICKING, .reducer = &reducer_max},
    {"amin", PICKING, .reducer = &reducer_min},
    {"amax", PICKING, .reducer = &reducer_max},
    {"argmin", SEARCHING, .reducer = &reducer_argmin},
    {"argmax", SEARCHING, .reducer = &reducer_argmax},
    {"any", TESTING, OF_TRUTHS | GIVES_TRUTH, .reducer = &reducer_sum},
    {"all", TESTING, OF_TRUTHS | GIVES_TRUTH, .reducer = &reducer_min},
    {"count_nonzero",
     resolve_reduction,
     1,
     {"a", "axis", "keepdims"},
     OF_TRUTHS,
     .reducer = &reducer_sum},
    {" euclidean_norm", resolve_reduction, 1, {"x", "axis", "keepdims"}, .reducer = &reducer_norm},
    {"nansum", SUMMING, SKIPS_NAN, .reducer = &reducer_sum},
    {"nanmean", AVERAGING, SKIPS_NAN, .reducer = &reducer_mean},
    {"nanvar", SPREADING, SKIPS_NAN, .reducer = &reducer_variance},
    {"nanstd", SPREADING, SKIPS_NAN, .reducer = &reducer_deviation},
    {"nanmin", PICKING, SKIPS_NAN, .reducer = &reducer_min},
    {"nanmax", PICKING, SKIPS_NAN, .reducer = &reducer_max},
    {0},
};
