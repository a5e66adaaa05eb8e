/* Statistics that are made of the reductions in reductions.c, and so take selections as those do.
 */
#include "graph/lookups.h"
#include "language/call.h"

#include <math.h>

/* Another reduction with this call's arguments, of a value that is selected like the first. */
static NodeId reduce_as(Call *call, const char *name, NodeId x)
{
    Call reduction = call_as(call, name);
    call_set(&reduction, reduction.builtin->parameters[0], x);
    return call_run(call, &reduction);
}

/* Fails the run unless the mask, which is selected like the call's result, is all set. */
static void require_all(const Call *call, const Function *check, NodeId mask)
{
    Graph *graph = call->graph;
    const NodeId selected = selection_flat_mask(graph, call->selection);
    graph_require(graph, check, graph_all(graph, graph_masked(graph, mask, selected, 1)));
}

static NodeId resolve_ptp(Call *call)
{
    const NodeId x = term_elements(call->graph, &call->arguments[0]);
    const NodeId largest = reduce_as(call, "max", x);
    return APPLY(call->graph, "subtract", largest, reduce_as(call, "min", x));
}

static NodeId without_nan(const Call *call, double fill)
{
    Graph *graph = call->graph;
    const NodeId x = term_elements(graph, &call->arguments[0]);
    return holds_floats(graph, x)
               ? APPLY(graph, "where", APPLY(graph, "isnan", x), graph_real(graph, fill), x)
               : x;
}

static NodeId resolve_nanprod(Call *call)
{
    return reduce_as(call, "prod", without_nan(call, 1));
}

/* The variant is the sign of the extreme. */
static NodeId resolve_nan_search(Call *call)
{
    static const Function has_numbers = CHECK_FUNCTION(
        "has no value for a slice that is all NaN; replace NaN with nan_to_num, and use argmin or "
        "argmax");
    Graph *graph = call->graph;
    const int sign = call->builtin->variant;
    const NodeId x = term_elements(graph, &call->arguments[0]);
    const NodeId index = reduce_as(call, sign > 0 ? "argmax" : "argmin",
                                   without_nan(call, -sign * (double)INFINITY));
    if (holds_floats(graph, x))
        require_all(call, &has_numbers, reduce_as(call, "any", APPLY(graph, "equal", x, x)));
    return index;
}

/* As in NumPy, they have the array's shape, or else that of its `axis`, in the order given. */
static Term lined_up_weights(const Call *call, const Shape *shape)
{
    Graph *graph = call->graph;
    Term weights = *call_argument(call, "weights");
    weights.node = term_guarded(graph, &weights);
    const Shape given = graph_shape(graph, weights.node);
    if (shape_equal(&given, shape))
        return weights;
    Integers axes = {0}, last = {0};
    call_integers(call, "axis", &axes);
    Shape along = {axes.count, {0}};
    for (; last.count < axes.count; last.count++) {
        along.dims[last.count] =
            shape->dims[graph_axis(graph, axes.items[last.count], shape->rank)];
        last.items[last.count] = last.count - axes.count;
    }
    if (!axes.count || !shape_equal(&given, &along))
        FAIL_ON(graph, weights.expr,
                "weights of shape %s fit neither shape %s nor an `axis` of it that is given",
                shape_text(&given).text, shape_text(shape).text);
    if (graph->status != STATUS_OK)
        return weights;
    if (weights.selection.mask)
        weights.selection.later_axes =
            shape->rank - 1 -
            graph_axis(graph, axes.items[selection_axis(graph, &weights)], shape->rank);
    const NodeId raised =
        graph_insert_axes(graph, weights.node, (1U << (shape->rank - given.rank)) - 1);
    weights.node = graph_move_axes(graph, raised, &last, &axes);
    return weights;
}

static NodeId weighted_mean(Call *call, NodeId x, NodeId *total)
{
    static const Function has_weight = CHECK_FUNCTION("has weights that add up to 0; give others");
    Graph *graph = call->graph;
    const Shape shape = graph_shape(graph, x);
    Term weights = lined_up_weights(call, &shape);
    if (weights.selection.mask && !call->arguments[0].selection.mask)
        return selection_refuse(graph, &weights);
    weights.node = selection_operand(graph, call->arguments[0].selection, &weights);
    /* Masks and counts leave the type to the weights. */
    const NodeId terms = APPLY(graph, "multiply", graph_raise(graph, x, KIND_REAL), weights.node);
    const NodeId typed = graph_promote(graph, weights.node, graph_node(graph, terms)->dtype);
    const bool is_plain = !call->arguments[0].selection.mask;
    *total = reduce_as(call, "sum", is_plain ? typed : graph_broadcast(graph, typed, &shape));
    require_all(call, &has_weight, graph_promote(graph, *total, DTYPE_BOOL));
    return APPLY(graph, "divide", reduce_as(call, "sum", terms), *total);
}

static NodeId resolve_average(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = term_guarded(graph, &call->arguments[0]);
    NodeId total = NO_NODE;
    const NodeId mean = call_argument(call, "weights") ? weighted_mean(call, x, &total)
                                                       : reduce_as(call, "mean", x);
    if (!call_integer(call, "returned", 0))
        return mean;
    if (call->arguments[0].selection.mask)
        return selection_refuse(graph, &call->arguments[0]);
    const Node type = *graph_node(graph, mean);
    const double size = (double)shape_size(&graph_node(graph, x)->shape);
    if (total == NO_NODE)
        total = graph_real(graph, size / (double)max_u64(shape_size(&type.shape), 1));
    total = graph_cast(graph, total, type.dtype, type.weak);
    return call_give_pair(call, mean, graph_broadcast(graph, total, &type.shape));
}

/* Covariances */

/* With a row for each variable. */
static NodeId variables_of(const Call *call, const Term *given, bool is_second)
{
    Graph *graph = call->graph;
    const NodeId x = term_value(graph, given);
    const Shape shape = graph_shape(graph, x);
    if (shape.rank > 2)
        return FAIL_ON(graph, given->expr, "give a vector or a matrix, not shape %s",
                       shape_text(&shape).text);
    if (shape.rank < 2)
        return graph_with_shape(graph, x, &(Shape){2, {1, shape_size(&shape)}});
    const bool has_rows = call_leaves_on(call, "rowvar") || (is_second && shape.dims[0] == 1);
    return has_rows ? x : graph_transpose(graph, x, NULL);
}

static NodeId resolve_cov(Call *call)
{
    Graph *graph = call->graph;
    NodeId parts[2] = {variables_of(call, &call->arguments[0], false)};
    const int count = call_argument(call, "y") ? 2 : 1;
    if (count == 2)
        parts[1] = variables_of(call, call_argument(call, "y"), true);
    const bool is_complex = dtype_is_complex(graph_common_type(graph, parts, count).dtype);
    const DType dtype = call_dtype(call, is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64);
    if (kind_of(dtype) < KIND_REAL)
        call_refuse(call, "dtype", "give a real or a complex type");
    const NodeId x = graph_convert(graph, graph_concatenate(graph, parts, count, 0), dtype);
    const int64_t ddof = call_integer(call, "ddof", !call_integer(call, "bias", 0));
    const double freedom = fmax((double)graph_shape(graph, x).dims[1] - (double)ddof, 0);
    if (graph->status != STATUS_OK)
        return 0;
    const NodeId means = graph_reduce(graph, x, (Reduction){&reducer_mean, .axes = 2});
    const NodeId centred = APPLY(graph, "subtract", x, graph_insert_axes(graph, means, 2));
    const NodeId mirrored = dtype_is_complex(dtype) ? APPLY(graph, "conj", centred) : centred;
    const NodeId sums = graph_matmul(graph, centred, graph_transpose(graph, mirrored, NULL));
    return graph_squeeze(graph, APPLY(graph, "multiply", sums, graph_real(graph, 1 / freedom)),
                         NULL);
}

static NodeId within_one(Graph *graph, NodeId x)
{
    return APPLY(graph, "minimum", APPLY(graph, "maximum", x, graph_real(graph, -1)),
                 graph_real(graph, 1));
}

static NodeId resolve_corrcoef(Call *call)
{
    Graph *graph = call->graph;
    const NodeId c = resolve_cov(call);
    if (!graph_shape(graph, c).rank)
        return APPLY(graph, "divide", c, c);
    const NodeId spreads =
        APPLY(graph, "sqrt", APPLY(graph, "real", graph_diagonal(graph, c, 0, 0, 1)));
    const NodeId r = APPLY(
        graph, "divide", APPLY(graph, "divide", c, graph_insert_axes(graph, spreads, 2)), spreads);
    const NodeId re = within_one(graph, APPLY(graph, "real", r));
    return dtype_is_complex(graph_node(graph, r)->dtype)
               ? APPLY(graph, " make_complex", re, within_one(graph, APPLY(graph, "imag", r)))
               : re;
}

/* add.reduce and its kin are these reductions, along the first axis unless told otherwise. */
enum { ADD, MULTIPLY, MINIMUM, MAXIMUM, FMIN, FMAX, AND, OR };

static NodeId resolve_reduce(Call *call)
{
    static const char *const names[] = {"sum",    "prod",   "min", "max",
                                        "nanmin", "nanmax", "all", "any"};
    static const char *const not_for_all[] = {"dtype", "initial"};
    Call reduction = call_as(call, names[call->builtin->variant]);
    for (size_t i = 0; i < COUNT_OF(not_for_all); i++) {
        if (!call_argument(&reduction, not_for_all[i]))
            call_refuse(call, not_for_all[i], "leave it out");
    }
    const NodeId x = term_elements(call->graph, &call->arguments[0]);
    if (!call->arguments[1].expr && graph_shape(call->graph, x).rank)
        call_set(&reduction, "axis", graph_integer(call->graph, 0));
    return call_run(call, &reduction);
}

/* clang-format off */
#define REDUCE(which) resolve_reduce, 1, {"array", "axis", "dtype", "out", "keepdims", "initial", "where"}, .variant = (which)
/* clang-format on */

const Builtin statistic_builtins[] = {
    {"ptp", resolve_ptp, 1, .parameters = {"a", "axis", "out", "keepdims"}},
    {"nanprod", resolve_nanprod, 1,
     .parameters = {"a", "axis", "dtype", "out", "keepdims", "initial", "where"}},
    {"nanargmin", resolve_nan_search, 1, {"a", "axis", "out", "keepdims"}, .variant = -1},
    {"nanargmax", resolve_nan_search, 1, {"a", "axis", "out", "keepdims"}, .variant = 1},
    {"average", resolve_average, 1, .parameters = {"a", "axis", "weights", "returned", "keepdims"}},
    {"cov", resolve_cov, 1, .parameters = {"m", "y", "rowvar", "bias", "ddof", "dtype"}},
    {"corrcoef", resolve_corrcoef, 1, .parameters = {"x", "y", "rowvar", "dtype"}},
    {"add.reduce", REDUCE(ADD)},
    {"multiply.reduce", REDUCE(MULTIPLY)},
    {"minimum.reduce", REDUCE(MINIMUM)},
    {"maximum.reduce", REDUCE(MAXIMUM)},
    {"fmin.reduce", REDUCE(FMIN)},
    {"fmax.reduce", REDUCE(FMAX)},
    {"logical_and.reduce", REDUCE(AND)},
    {"logical_or.reduce", REDUCE(OR)},
    {0},
};
