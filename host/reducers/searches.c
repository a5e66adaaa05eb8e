/* The index of the first minimum or maximum. */
#include "graph/error_bound.h"
#include "reducers/reducers.h"
#include "schedule/lower.h"

static NodeId add_search(Graph *graph, NodeId x, Reduction reduction)
{
    if (dtype_is_complex(graph_node(graph, x)->dtype)) {
        const ComplexExtreme best = graph_complex_extreme(graph, x, reduction);
        const NodeId is_best = APPLY(graph, "equal", best.candidates,
                                     graph_insert_axes(graph, best.im, reduction.axes));
        x = APPLY(graph, "logical_or", is_best, APPLY(graph, "isnan", x));
        reduction = (Reduction){&reducer_argmax, .axes = reduction.axes};
    }
    Node node = reduction_node(graph, x, reduction, DTYPE_INT64);
    node.weak = true;
    node.range = (Range){0, shape_extent(&graph_node(graph, x)->shape, reduction.axes)};
    return graph_add(graph, node);
}

/* An index may be anywhere if more than one term could be the extreme. */
static NodeId bound_of_search(const Reducing *r)
{
    Graph *graph = r->graph;
    if (r->bound == NO_NODE)
        return NO_NODE;
    NodeId highest;
    const NodeId at_least = bound_least_extreme(r, &highest);
    const NodeId lined_up = graph_insert_axes(graph, at_least, r->node.reduction.axes);
    const NodeId rivals =
        bound_reduce(r, &reducer_sum, APPLY(graph, "greater_equal", highest, lined_up));
    return bound_where(graph, APPLY(graph, "greater", rivals, graph_real(graph, 1)),
                       graph_real(graph, r->length));
}

/* First the tile's extreme, then the first place that has it, or that has a NaN. */
static void lower_search(PassDraft *draft, const Node *node, Merge *merge)
{
    merge->form.family = FAMILY_INDEX;
    StageDraft *survey = pass_draft_stage(draft, ORDER_SURVEY);
    merge->ports[PARTIAL_VALUE] = merge_fold(survey, merge, merge->form.fold,
                                             stage_ordered_value(survey, node->arguments[0]));

    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    Builder *b = &stage->draft.b;
    const Value x = stage_ordered_value(stage, node->arguments[0]);
    const Value is_extreme = ir_equal(b, x, stage_load_partial(stage, merge->ports[PARTIAL_VALUE]));
    Value place = ir_position(b, merge->scope == SCOPE_COLUMN ? OP_ROW : OP_COLUMN);
    if (merge->scope == SCOPE_TILE && draft->pass->layout.row_axes) {
        const Value width = stage_argument(stage, TYPE_I32, draft->pass->layout.tile_columns);
        place = ir_add(b, ir_multiply(b, ir_position(b, OP_ROW), width), place);
    }
    const Value found = ir_or(b, is_extreme, ir_not_equal(b, x, x));
    merge->ports[PARTIAL_SECOND] =
        merge_fold(stage, merge, FOLD_MIN, value_or_identity(b, found, place, FOLD_MIN));
}

const Reducer reducer_argmin = {add_search, bound_of_search, lower_search, FOLD_MIN,
                                .gives_index = true};
const Reducer reducer_argmax = {add_search, bound_of_search, lower_search, FOLD_MAX,
                                .gives_index = true};
