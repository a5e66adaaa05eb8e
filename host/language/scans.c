/* The table of scans, quantiles and sort, and their arguments. */
#include "routines/scans.h"

#include "language/call.h"

#include <math.h>

/* A variant is a Fold for a scan, with any of these. */
enum {
    FOLD_BITS = 3,
    SKIPS_NAN = 4,
    OF_TRUTHS = 8,
    ALONG_FIRST_AXIS = 16, /* unless told otherwise; others take the flattened array */
    NEEDS_AXIS = 32,       /* beyond one dimension */
    IN_PERCENT = 64,
};

static NodeId scanned_values(const Call *call, Fold fold)
{
    Graph *graph = call->graph;
    const Term *term = &call->arguments[0];
    NodeId x = term_elements(graph, term);
    if (call->builtin->variant & SKIPS_NAN && holds_floats(graph, x))
        x = APPLY(graph, "where", APPLY(graph, "isnan", x), graph_real(graph, fold == FOLD_PRODUCT),
                  x);
    if (call->builtin->variant & OF_TRUTHS) {
        if (call_dtype(call, DTYPE_BOOL) != DTYPE_BOOL)
            call_refuse(call, "dtype", "leave it out, and convert the result");
        return graph_promote(graph, x, DTYPE_BOOL);
    }
    return call_argument(call, "dtype") ? graph_convert(graph, x, call_dtype(call, DTYPE_FLOAT64))
                                        : x;
}

/* What a selection leaves out has no effect on a scan of it, which has the same selection. */
static NodeId scanned_selection(Call *call, NodeId x, Fold fold)
{
    const Term *term = &call->arguments[0];
    if (!term->selection.mask)
        return x;
    const int rank = graph_shape(call->graph, term->node).rank;
    if (graph_shape(call->graph, x).rank != rank || call_integer(call, "include_initial", 0))
        return selection_refuse(call->graph, term);
    call->selection = term->selection;
    return graph_masked(call->graph, x, selection_flat_mask(call->graph, term->selection),
                        fold_fill(fold));
}

static NodeId with_initial(Graph *graph, NodeId x, int axis, Fold fold)
{
    Padding padding = {.mode = PAD_CONSTANT};
    padding.widths[axis][0] = 1;
    padding.fills[axis][0] = graph_integer(graph, fold == FOLD_PRODUCT);
    for (int i = 0; i < 2 * MAX_RANK; i++)
        padding.fills[i / 2][i % 2] = padding.fills[axis][0];
    return graph_pad(graph, x, &padding);
}

static NodeId resolve_scan(Call *call)
{
    Graph *graph = call->graph;
    const int variant = call->builtin->variant;
    Fold fold = (Fold)(variant & FOLD_BITS);
    NodeId x = scanned_values(call, fold);
    const int rank = graph_shape(graph, x).rank;
    const bool has_axis = call_argument(call, "axis");
    const bool needs_axis =
        variant & NEEDS_AXIS || (variant & ALONG_FIRST_AXIS && call_gives_none(call, "axis"));
    if (!has_axis && needs_axis && rank > 1)
        return graph_fail(graph, "%s of more than one dimension needs an `axis`", call->expr->name);
    if (variant & ALONG_FIRST_AXIS && !rank)
        return graph_fail(graph, "%s takes an array, not a single number", call->expr->name);
    if (!rank || !(has_axis || variant & ALONG_FIRST_AXIS))
        x = graph_ravel(graph, x);
    const int64_t given_axis = call_integer(call, "axis", 0);
    const bool includes_initial = call_integer(call, "include_initial", 0);
    graph->span = call->expr->span;
    const int axis = graph_axis(graph, given_axis, graph_shape(graph, x).rank);
    if (call_dtype(call, DTYPE_INT64) == DTYPE_BOOL && (fold == FOLD_SUM || fold == FOLD_PRODUCT))
        fold = fold == FOLD_SUM ? FOLD_MAX : FOLD_MIN;
    x = scanned_selection(call, x, fold);
    if (graph->status != STATUS_OK)
        return 0;
    x = graph_scan(graph, x, axis, fold);
    return includes_initial ? with_initial(graph, x, axis, (Fold)(variant & FOLD_BITS)) : x;
}

/* Quantiles */

#define MOST_QUANTILES 16

static double read_q(const Call *call, const Term *term)
{
    Graph *graph = call->graph;
    const double whole = call->builtin->variant & IN_PERCENT ? 100 : 1;
    if (graph_shape(graph, term_value(graph, term)).rank)
        return FAIL_ON(graph, term->expr,
                       "`q` cannot be an array; give a list, as in [0.25, 0.75]");
    const double q = graph_node(graph, term_literal(graph, term, KIND_REAL))->literal.re;
    if (!(q >= 0 && q <= whole))
        return FAIL_ON(graph, term->expr, "`q` must be from 0 to %g", whole);
    return q / whole;
}

/* What a selection leaves out is skipped as NaN would be. */
static NodeId quantile_for(Call *call, Axes axes, const Term *q)
{
    Graph *graph = call->graph;
    const bool skips_nan = call->builtin->variant & SKIPS_NAN;
    Quantile quantile = {q ? read_q(call, q) : 0.5, !q, skips_nan};
    const bool keeps_dims = call_integer(call, "keepdims", 0);
    graph->span = call->expr->span;
    const Terms terms = call_terms(call, axes, keeps_dims, false);
    const bool is_masked = terms.mask != NO_NODE;
    const NodeId x = is_masked ? graph_raise(graph, terms.x, KIND_REAL) : terms.x;
    quantile.skips_nan |= is_masked;
    NodeId result =
        graph_quantile(graph, graph_masked(graph, x, terms.mask, NAN), terms.axes, quantile);
    if (is_masked && !skips_nan)
        result = graph_restore_nan(graph, result, terms.x, terms.mask, terms.axes);
    return keeps_dims ? graph_insert_axes(graph, result, axes) : result;
}

static NodeId ordered_values(const Call *call)
{
    const NodeId x = term_elements(call->graph, &call->arguments[0]);
    if (dtype_is_complex(graph_node(call->graph, x)->dtype))
        return graph_fail(call->graph, "%s takes real values; use abs(z), z.real or z.imag",
                          call->expr->name);
    return x;
}

static NodeId resolve_quantile(Call *call)
{
    static const char *const methods[] = {"linear", NULL};
    Graph *graph = call->graph;
    const NodeId x = ordered_values(call);
    const Shape shape = graph_shape(graph, x);
    const Axes axes = call_axes(call, &shape, false);
    call_choice(call, "method", methods);
    const Term *q = call_argument(call, "q");
    if (!q || !q->sequence)
        return quantile_for(call, axes, q);
    NodeId parts[MOST_QUANTILES];
    const int count = q->sequence->count;
    if (count < 1 || count > MOST_QUANTILES)
        return FAIL_ON(graph, q->expr, "give from 1 to %d values of `q` in one call",
                       MOST_QUANTILES);
    for (int i = 0; i < count; i++)
        parts[i] = quantile_for(call, axes, &q->sequence->items[i]);
    return graph->status == STATUS_OK ? graph_stack(graph, parts, count, 0) : 0;
}

/* Equal values cannot be told apart, so `kind` and `stable` change nothing. */
static NodeId resolve_sort(Call *call)
{
    Graph *graph = call->graph;
    if (call->expr->focus.start > call->arguments[0].expr->span.start)
        return graph_fail(
            graph, "the method sort, which works in place, is not supported; write x = sort(x)");
    NodeId x = ordered_values(call);
    term_value(graph, &call->arguments[0]); /* refuses a selection */
    call_refuse(call, "order", "arrays have no fields");
    if (call_gives_none(call, "axis"))
        x = graph_ravel(graph, x);
    const Shape shape = graph_shape(graph, x);
    const int64_t given_axis = call_integer(call, "axis", -1);
    graph->span = call->expr->span;
    const int axis = graph_axis(graph, given_axis, shape.rank);
    if (shape.dims[axis] > LONGEST_NETWORK)
        return graph_fail(graph,
                          "sort is not supported along an axis of over %d, as in shape %s; median "
                          "and quantile pick values by their rank along any",
                          LONGEST_NETWORK, shape_text(&shape).text);
    return graph_sort(graph, x, axis);
}

/* clang-format off */
#define SCAN(flags) resolve_scan, 1, {"a", "axis", "dtype", "out"}, .variant = (flags)
#define ACCUMULATE(flags) resolve_scan, 1, {"array", "axis", "dtype", "out"}, .variant = (flags) | ALONG_FIRST_AXIS
#define CUMULATIVE(fold) resolve_scan, 1, {"x", "axis", "dtype", "out", "include_initial"}, .variant = (fold) | NEEDS_AXIS
#define MEDIAN(flags) resolve_quantile, 1, {"a", "axis", "out", "overwrite_input", "keepdims"}, .variant = (flags)
#define QUANTILE(flags) resolve_quantile, 2, {"a", "q", "axis", "out", "overwrite_input", "method", "keepdims"}, .variant = (flags)
/* clang-format on */

const Builtin scan_builtins[] = {
    {"cumsum", SCAN(FOLD_SUM)},
    {"cumprod", SCAN(FOLD_PRODUCT)},
    {"nancumsum", SCAN(FOLD_SUM | SKIPS_NAN)},
    {"nancumprod", SCAN(FOLD_PRODUCT | SKIPS_NAN)},
    {"cumulative_sum", CUMULATIVE(FOLD_SUM)},
    {"cumulative_prod", CUMULATIVE(FOLD_PRODUCT)},
    {"add.accumulate", ACCUMULATE(FOLD_SUM)},
    {"multiply.accumulate", ACCUMULATE(FOLD_PRODUCT)},
    {"minimum.accumulate", ACCUMULATE(FOLD_MIN)},
    {"maximum.accumulate", ACCUMULATE(FOLD_MAX)},
    {"logical_and.accumulate", ACCUMULATE(FOLD_MIN | OF_TRUTHS)},
    {"logical_or.accumulate", ACCUMULATE(FOLD_MAX | OF_TRUTHS)},
    {"median", MEDIAN(0)},
    {"nanmedian", MEDIAN(SKIPS_NAN)},
    {"quantile", QUANTILE(0)},
    {"nanquantile", QUANTILE(SKIPS_NAN)},
    {"percentile", QUANTILE(IN_PERCENT)},
    {"nanpercentile", QUANTILE(SKIPS_NAN | IN_PERCENT)},
    {"sort", resolve_sort, 1, {"a", "axis", "kind", "order", "stable"}, .variant = 0},
    {0},
};
