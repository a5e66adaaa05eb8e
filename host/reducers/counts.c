/* bincount. The arguments of a node are the bins, where -1 stands for none, and the weights. More
 * bins than a kernel has would cost each tile more than its elements do, so the host adds those. */
#include "graph/error_bound.h"
#include "graph/lookups.h"
#include "reducers/reducers.h"
#include "schedule/lower.h"

#include <inttypes.h>

/* It serves to check a formula, and to plan it, where there is no data. */
#define GUESSED_LENGTH 256

static const Reducer reducer_counts;

static NodeId add_counts(Graph *graph, NodeId bins, NodeId weights, uint64_t length, DType dtype)
{
    const Shape shape = graph_shape(graph, bins);
    Node node = node_new(NODE_REDUCTION, dtype, dtype == DTYPE_INT64, &(Shape){1, {length}});
    node.reduction = (Reduction){.reducer = &reducer_counts, .axes = shape_all_axes(&shape)};
    node.range = (Range){0, dtype == DTYPE_INT64 ? shape_size(&shape) : 0};
    node.arguments[0] = bins;
    node.arguments[1] = weights;
    return graph_add(graph, node);
}

/* An element that may be in another bin counts against all. */
static NodeId bound_of_counts(const Reducing *r)
{
    Graph *graph = r->graph;
    const NodeId weights = r->node.arguments[1];
    const NodeId terms =
        bound_sum(graph, r->bounds[weights], bound_share(graph, weights, r->tolerance));
    const NodeId total = terms == NO_NODE
                             ? NO_NODE
                             : add_counts(graph, r->x, terms, r->node.shape.dims[0], DTYPE_FLOAT64);
    if (r->bound == NO_NODE)
        return total;
    const NodeId may_move = APPLY(graph, "greater", r->bound, graph_real(graph, 0));
    const NodeId sizes = bound_sum(graph, finite_size(graph, weights), r->bounds[weights]);
    Reducing whole = *r;
    whole.node.shape = (Shape){0};
    return bound_sum(graph, total,
                     bound_reduce(&whole, &reducer_sum, bound_where(graph, may_move, sizes)));
}

/* Where a kernel's bins are plain memory, they share the main stage, and so the work of computing
 * them. */
static void lower_counts(PassDraft *draft, const Node *node, Merge *merge)
{
    StageDraft *stage = draft->target->has_own_memory ? pass_draft_new_stage(draft)
                                                      : pass_draft_stage(draft, ORDER_MAIN);
    Builder *b = &stage->draft.b;
    const NodeId weights = node->arguments[1];
    const Value bin = ir_convert(b, TYPE_I32, draft_lower(&stage->draft, node->arguments[0]).re);
    stage->bins = (uint16_t)node->shape.dims[0];
    if (graph_node(draft->graph, weights)->dtype != DTYPE_FLOAT32 || !draft->target->has_float64) {
        merge_fold_node(stage, merge, weights, bin);
        return;
    }
    const Value terms = ir_convert(b, TYPE_F64, draft_lower(&stage->draft, weights).re);
    merge->ports[PARTIAL_VALUE] = stage_fold(stage, FOLD_SUM, SCOPE_BINS, terms, bin);
}

static const Reducer reducer_counts = {
    NULL, bound_of_counts, lower_counts, .adds = ADDS_TERMS, .terms = 1, .has_bins = true};

static NodeId selected_or(Graph *graph, NodeId x, NodeId mask, int otherwise)
{
    return mask == NO_NODE ? x : APPLY(graph, "where", mask, x, graph_integer(graph, otherwise));
}

/* Of what is selected; `otherwise` if that is nothing. */
static NodeId extreme(Graph *graph, const Reducer *reducer, NodeId x, NodeId mask, int otherwise)
{
    const Shape shape = graph_shape(graph, x);
    if (!shape_size(&shape))
        return graph_integer(graph, otherwise);
    return graph_reduce(graph, selected_or(graph, x, mask, otherwise),
                        (Reduction){.reducer = reducer, .axes = shape_all_axes(&shape)});
}

/* Adds the bins that a largest value needs to the graph's lengths. */
static void measure_length(Graph *graph, NodeId largest)
{
    Lengths *lengths = graph->lengths;
    if (lengths->count == MOST_MEASURED_LENGTHS) {
        graph_fail(graph,
                   "a formula can have %d bincounts whose length depends on the data; give "
                   "each a minlength above its largest value",
                   MOST_MEASURED_LENGTHS);
        return;
    }
    int64_t value = lengths->count ? (int64_t)(lengths->needed[lengths->count - 1] - 1) : 0;
    if (!lengths->count || largest != graph->measured) {
        graph_add_value(graph, "length", largest);
        if (graph->status != STATUS_OK)
            return;
        graph->status =
            lengths->measure(lengths->context, graph, graph->variables.count - 1, &value);
        graph->variables.count--;
    }
    graph->measured = largest;
    lengths->needed[lengths->count++] = (uint64_t)value + 1;
}

static uint64_t assume_length(Graph *graph, NodeId largest, int64_t least)
{
    Lengths *lengths = graph->lengths;
    const size_t number = lengths ? lengths->met++ : 0;
    if (lengths && lengths->measure && number == lengths->count)
        measure_length(graph, largest);
    if (lengths && number < lengths->count)
        return max_u64(lengths->needed[number], least < 0 ? 0 : (uint64_t)least);
    if (lengths && lengths->may_guess && least <= 0) {
        lengths->is_guessed = true;
        return GUESSED_LENGTH;
    }
    if (least < 0)
        return (uint64_t)graph_fail(
            graph, "the length of this bincount depends on its data, which is not at hand here; "
                   "give a minlength above its largest value");
    return (uint64_t)least;
}

/* Gives the result's length, and has every run check it. */
static uint64_t settle_length(Graph *graph, NodeId x, NodeId mask, int64_t least)
{
    static const Function has_no_negative =
        CHECK_FUNCTION("is given a negative value; leave those out, as in x[x >= 0]");
    static const Function has_this_length = CHECK_FUNCTION(
        "needs another length than it was planned for; give a minlength above its largest value");
    const NodeId zero = graph_integer(graph, 0);
    const Range range = graph_node(graph, x)->range;
    const uint64_t shortest = least < 0 ? 0 : (uint64_t)least;
    if (range.low < 0)
        graph_require(graph, &has_no_negative,
                      APPLY(graph, "less_equal", zero, extreme(graph, &reducer_min, x, mask, 0)));
    if (range.high < shortest || !shape_size(&graph_node(graph, x)->shape))
        return shortest;
    const NodeId largest = extreme(graph, &reducer_max, x, mask, -1);
    const uint64_t length = assume_length(graph, largest, least);
    if (length > BINCOUNT_MAX_BINS)
        return (uint64_t)graph_fail(
            graph,
            "this needs %" PRIu64
            " bins, over the limit of %d; count a part of the values at a time",
            length, BINCOUNT_MAX_BINS);
    graph_require(graph, &has_this_length,
                  APPLY(graph, length > shortest ? "equal" : "less_equal", largest,
                        graph_integer(graph, (Int128)length - 1)));
    return length;
}

NodeId graph_bincount(Graph *graph, NodeId x, NodeId weights, NodeId mask, int64_t least)
{
    x = graph_convert(graph, x, DTYPE_INT64);
    const Shape shape = graph_shape(graph, x);
    const uint64_t length = settle_length(graph, x, mask, least);
    const DType dtype = weights == NO_NODE ? DTYPE_INT64 : DTYPE_FLOAT64;
    if (!length)
        return graph_full(graph, &(Shape){1, {0}}, graph_integer(graph, 0), dtype);
    if (weights == NO_NODE)
        weights = graph_broadcast(graph, graph_integer(graph, 1), &shape);
    x = selected_or(graph, x, mask, -1);
    if (length <= PROGRAM_MAX_BINS)
        return add_counts(graph, x, weights, length, dtype);
    if (!holds_floats(graph, weights)) {
        const bool fits = range_fits(graph_node(graph, weights)->range, DTYPE_INT64);
        weights = graph_convert(graph, weights, fits ? DTYPE_INT64 : DTYPE_FLOAT64);
    }
    const NodeId zero = graph_cast(graph, graph_integer(graph, 0), dtype, dtype == DTYPE_INT64);
    return graph_scatter(graph, graph_broadcast(graph, zero, &(Shape){1, {length}}), x, weights,
                         true);
}
