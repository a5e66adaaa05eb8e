/* x[mask], whose length is not known until the formula runs. Its node has all the elements along
 * the selected axis, and the mask goes with it until a reduction or an assignment applies it. */
#include "graph/lookups.h"
#include "language/call.h"
#include "routines/scans.h"

int selection_axis(const Graph *graph, const Term *term)
{
    return graph_node(graph, term->node)->shape.rank - 1 - term->selection.later_axes;
}

NodeId selection_refuse(Graph *graph, const Term *term)
{
    return FAIL_ON(graph, term->expr, "this " IS_SELECTION);
}

static NodeId with_later_axes(Graph *graph, NodeId mask, int count)
{
    return graph_insert_axes(graph, mask, ((1U << count) - 1) << graph_shape(graph, mask).rank);
}

NodeId selection_flat_mask(Graph *graph, Selection selection)
{
    return selection.mask
               ? with_later_axes(graph, graph_ravel(graph, selection.mask), selection.later_axes)
               : NO_NODE;
}

NodeId selection_count(Graph *graph, Selection selection)
{
    return graph_count(graph, selection.mask,
                       shape_all_axes(&graph_node(graph, selection.mask)->shape));
}

NodeId term_elements(Graph *graph, const Term *term)
{
    return term->selection.mask ? term->node : term_value(graph, term);
}

NodeId term_guarded(Graph *graph, const Term *term)
{
    const NodeId x = term_elements(graph, term);
    return kind_of(graph_node(graph, x)->dtype) == KIND_INTEGER
               ? graph_masked(graph, x, selection_flat_mask(graph, term->selection), 0)
               : x;
}

NodeId term_selected(Graph *graph, const Term *term, NodeId *mask)
{
    *mask = NO_NODE;
    if (!term->selection.mask)
        return term_value(graph, term);
    const Shape flat = graph_shape(graph, term->node),
                own = graph_shape(graph, term->selection.mask);
    const int axis = selection_axis(graph, term);
    Shape shape = graph_checked_shape(graph, &(Shape){flat.rank - 1 + own.rank, {0}});
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i < axis              ? flat.dims[i]
                        : i < axis + own.rank ? own.dims[i - axis]
                                              : flat.dims[i - own.rank + 1];
    *mask = graph_broadcast(
        graph, with_later_axes(graph, term->selection.mask, term->selection.later_axes), &shape);
    return graph_with_shape(graph, term->node, &shape);
}

/* From axes of the term to those of term_selected. */
static Axes selection_axes(const Graph *graph, const Term *term, Axes axes)
{
    const int axis = selection_axis(graph, term);
    const int rank = graph_node(graph, term->selection.mask)->shape.rank;
    const Axes own = axes >> axis & 1 ? ((1U << rank) - 1) << axis : 0;
    return (axes & ((1U << axis) - 1)) | own | (axes >> (axis + 1) << (axis + rank));
}

Terms call_terms(Call *call, Axes axes, bool keeps_dims, bool one_or_all)
{
    Graph *graph = call->graph;
    const Term *term = &call->arguments[0];
    if (!term->selection.mask)
        return (Terms){term_value(graph, term), NO_NODE, axes};
    const Shape shape = graph_shape(graph, term->node);
    const int axis = selection_axis(graph, term);
    const NodeId flat_mask = selection_flat_mask(graph, term->selection);
    if (!(axes >> axis & 1)) {
        call->selection = term->selection;
        call->selection.later_axes -= keeps_dims ? 0 : __builtin_popcount(axes >> axis);
        return (Terms){graph_masked(graph, term->node, flat_mask, 0), NO_NODE, axes};
    }
    if (one_or_all && axes != shape_all_axes(&shape))
        return (Terms){term->node, graph_broadcast(graph, flat_mask, &shape), axes};
    Terms terms = {.axes = selection_axes(graph, term, axes)};
    terms.x = term_selected(graph, term, &terms.mask);
    return terms;
}

void selection_include(Graph *graph, Selection *common, const Term *term)
{
    const Selection own = term->selection;
    if (own.mask && common->mask && own.mask != common->mask)
        FAIL_ON(graph, term->expr,
                "this is selected by another mask than what it meets, so their lengths may "
                "differ; use one mask for both, or where()");
    else if (own.mask && common->mask && own.later_axes != common->later_axes)
        FAIL_ON(graph, term->expr,
                "this is selected along another axis than what it meets; line them up, as in "
                "v[mask][:, None]");
    if (own.mask)
        *common = own;
}

NodeId selection_operand(Graph *graph, Selection common, const Term *term)
{
    static const Function is_as_long = CHECK_FUNCTION(
        "is not as long as the selection that it meets; select it with the same mask");
    selection_include(graph, &common, term);
    const NodeId x = term_guarded(graph, term);
    const Shape shape = graph_shape(graph, x);
    const int axis = shape.rank - 1 - common.later_axes;
    if (!common.mask || term->selection.mask || axis < 0 || shape.dims[axis] == 1)
        return x;
    const Span span = graph->span;
    const NodeId length = graph_integer(graph, shape.dims[axis]);
    const NodeId count = selection_count(graph, common);
    graph->span = term->expr->span;
    graph_require(graph, &is_as_long, APPLY(graph, "equal", count, length));
    graph->span = span;
    if (!shape.dims[axis])
        return graph_as_type_of(graph, graph_integer(graph, 0), x);
    const NodeId counted = graph_scan(graph, graph_ravel(graph, common.mask), 0, FOLD_SUM);
    const NodeId places = APPLY(graph, "subtract", counted, graph_integer(graph, 1));
    Term spread = {term->expr, .node = graph_take(graph, x, places, axis, TAKE_CLIP)};
    spread.selection = common;
    return term_guarded(graph, &spread);
}

void selection_enter_call(Call *call)
{
    Graph *graph = call->graph;
    for (int i = 0; i < CALL_MAX_PARAMETERS; i++) {
        if (call->arguments[i].expr)
            selection_include(graph, &call->selection, &call->arguments[i]);
    }
    for (int i = 0; call->selection.mask && i < CALL_MAX_PARAMETERS; i++) {
        Term *argument = &call->arguments[i];
        if (argument->expr && (argument->node != NO_NODE || argument->sequence))
            argument->node = selection_operand(graph, call->selection, argument);
        argument->selection = (Selection){0};
    }
    if (call->selection.mask)
        call_refuse(call, "shape", "a selection has its own");
}

NodeId selection_product(Call *call, const Term *a, const Term *b)
{
    Graph *graph = call->graph;
    const Shape left = graph_shape(graph, term_elements(graph, a));
    const Shape right = graph_shape(graph, term_elements(graph, b));
    NodeId (*const product)(Graph *, NodeId, NodeId) = call->builtin->product;
    const Term *selected = a->selection.mask ? a : b;
    const bool are_vectors = left.rank == 1 && right.rank == 1;
    const bool is_matmul = (product == graph_matmul || product == graph_dot) && left.rank &&
                           right.rank && left.rank <= 2 && right.rank <= 2;
    if (!is_matmul && !(are_vectors && product != graph_outer))
        return selection_refuse(graph, selected);
    const bool sums_a = a->selection.mask && !a->selection.later_axes;
    const bool sums_b = b->selection.mask && !selection_axis(graph, b);
    if (sums_a && sums_b) {
        Selection common = {a->selection.mask, b->selection.later_axes};
        selection_include(graph, &common, b);
    } else if (sums_a || sums_b || (a->selection.mask && b->selection.mask)) {
        return selection_refuse(graph, selected);
    } else {
        call->selection = (Selection){selected->selection.mask, selected == a && right.rank == 2};
    }
    NodeId factors[2];
    for (int i = 0; i < 2; i++) {
        const Term *factor = i ? b : a;
        factors[i] = graph_masked(graph, term_elements(graph, factor),
                                  selection_flat_mask(graph, factor->selection), 0);
    }
    return product(graph, factors[0], factors[1]);
}
