/* Histograms. The arguments of a node are the values, the low and the high end, and any weights. */
#include "graph/error_bound.h"
#include "reducers/reducers.h"
#include "schedule/lower.h"

static NodeId binned(const Reducing *r, NodeId x, NodeId weights)
{
    Node node = node_new(NODE_REDUCTION, DTYPE_FLOAT64, false, &r->node.shape);
    node.reduction = r->node.reduction;
    node.arguments[0] = x;
    node.arguments[1] = r->node.arguments[1];
    node.arguments[2] = r->node.arguments[2];
    node.arguments[3] = in_double(r->graph, weights);
    return graph_add(r->graph, node);
}

/* A value that may be on either side of an edge counts against both bins; one that may be further
 * off than that, against all. */
static NodeId near_edges(const Reducing *r, NodeId bound, NodeId weights)
{
    Graph *graph = r->graph;
    const NodeId low = r->node.arguments[1], high = r->node.arguments[2];
    const NodeId width =
        bound_scaled(graph, APPLY(graph, "subtract", high, low), 1 / (double)r->node.shape.dims[0]);
    const NodeId reach = bound_sum(graph, finite_size(graph, low), finite_size(graph, high));
    bound = bound_sum(graph, bound,
                      bound_scaled(graph, reach, epsilon_of(graph_node(graph, r->x)->dtype)));
    NodeId ends[2], bins[2];
    for (int side = 0; side < 2; side++) {
        ends[side] = APPLY(graph, side ? "add" : "subtract", in_double(graph, r->x), bound);
        bins[side] =
            APPLY(graph, "floor",
                  APPLY(graph, "divide", APPLY(graph, "subtract", ends[side], low), width));
    }
    const NodeId edges = APPLY(graph, "subtract", bins[1], bins[0]);
    const NodeId near =
        bound_where(graph, APPLY(graph, "equal", edges, graph_real(graph, 1)), weights);
    const NodeId far =
        bound_where(graph, APPLY(graph, "greater", edges, graph_real(graph, 1)), weights);
    Reducing whole = *r;
    whole.node.shape = (Shape){0};
    return bound_sum(graph, bound_reduce(&whole, &reducer_sum, far),
                     bound_sum(graph, binned(r, ends[0], near), binned(r, ends[1], near)));
}

static NodeId bound_of_histogram(const Reducing *r)
{
    Graph *graph = r->graph;
    const NodeId *arguments = r->node.arguments, weights = arguments[3];
    NodeId sizes = graph_real(graph, 1), total = NO_NODE;
    if (weights != NO_NODE) {
        const NodeId terms =
            bound_sum(graph, r->bounds[weights], bound_share(graph, weights, r->tolerance));
        total = terms == NO_NODE ? NO_NODE : binned(r, r->x, terms);
        sizes = finite_size(graph, weights);
    }
    const NodeId moved = bound_sum(
        graph, r->bound, bound_sum(graph, r->bounds[arguments[1]], r->bounds[arguments[2]]));
    return moved == NO_NODE ? total : bound_sum(graph, total, near_edges(r, moved, sizes));
}

/* As in NumPy, arithmetic gives a guess and the edges correct it. A value outside the stage's bins,
 * or NaN, ends up one bin beyond them. */
static Value bin_of(StageDraft *stage, Value x)
{
    Builder *b = &stage->draft.b;
    const BinEdges *edges = &stage->stage.edges;
    const Value first = stage_argument(stage, edges->type, edges->first);
    const uint32_t slot = (uint32_t)stage->stage.parameters.count;
    const Value offset = ir_subtract(b, x, ir_parameter(b, edges->type, slot));
    const Value position =
        ir_subtract(b, ir_multiply(b, offset, ir_parameter(b, edges->type, slot + 1)), first);
    const Value within =
        ir_min(b, ir_max(b, position, ir_like(b, x, 0)), ir_like(b, x, edges->count - 1));
    const Value guess = ir_convert(b, TYPE_I32, within);
    const Value left = ir_lookup(b, edges->type, slot + 2, edges->count, guess);
    const Value right = ir_lookup(b, edges->type, slot + 3, edges->count, guess);
    const Value below = ir_convert(b, TYPE_I32, ir_not(b, ir_less_equal(b, left, x)));
    return ir_subtract(b, ir_add(b, guess, below),
                       ir_convert(b, TYPE_I32, ir_less_equal(b, right, x)));
}

/* One window of the bins, from the merge's first on. */
static void lower_bins(PassDraft *draft, const Node *node, Merge *merge)
{
    StageDraft *stage = pass_draft_new_stage(draft);
    const uint64_t total = node->shape.dims[0];
    const uint32_t low = scalar_draft_output(&draft->scalars, node->arguments[1]);
    stage->stage.edges =
        (BinEdges){.count = (uint32_t)min_u64(total - merge->first_bin, PROGRAM_MAX_BINS),
                   .first = (uint32_t)merge->first_bin,
                   .total = (uint32_t)total,
                   .low = low,
                   .high = scalar_draft_output(&draft->scalars, node->arguments[2]),
                   .type = number_type(graph_node(draft->graph, node->arguments[0])->dtype)};
    stage->bins = (uint16_t)stage->stage.edges.count;
    const Value x = draft_lower(&stage->draft, node->arguments[0]).re;
    const NodeId weights = node->arguments[3];
    const Number weight = weights != NO_NODE ? draft_lower(&stage->draft, weights)
                                             : number_of(ir_constant(&stage->draft.b, TYPE_I32, 1));
    const Value bin = bin_of(stage, x); /* last, since its parameters follow all others */
    if (weights == NO_NODE)
        merge->ports[PARTIAL_VALUE] = stage_fold(stage, FOLD_SUM, SCOPE_BINS, weight.re, bin);
    else
        merge_fold_node(stage, merge, weights, bin);
}

static const Reducer reducer_histogram = {
    NULL, bound_of_histogram, lower_bins, .adds = ADDS_TERMS, .terms = 3, .has_bins = true};

NodeId graph_histogram(Graph *graph, NodeId x, uint64_t bins, const NodeId ends[2], NodeId weights)
{
    const Shape shape = graph_shape(graph, x);
    Node node = node_new(NODE_REDUCTION, DTYPE_INT64, true, &(Shape){1, {bins}});
    node.reduction = (Reduction){.reducer = &reducer_histogram, .axes = shape_all_axes(&shape)};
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
        set_range_of_sum(&node, terms, shape_size(&shape));
    return graph_add(graph, node);
}
