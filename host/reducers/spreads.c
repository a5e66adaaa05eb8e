/* Variances and standard deviations. */
#include "graph/error_bound.h"
#include "reducers/reducers.h"
#include "schedule/lower.h"

/* A variance is measured from the mean of this share of the tile. The mean of any eighth is near
 * enough the tile's own that cancellation costs at most three bits. */
enum { SAMPLE_SHARE = 8, SAMPLE_COLUMN_STEP = 16 };

/* Long runs of equal values round one way, which moves a variance more than a sum. */
#define SPREAD_TOLERANCES 8

/* Integers with more digits than float64 has are measured from the least, which takes a pass. */
static NodeId values_to_spread(Graph *graph, NodeId x, Axes axes)
{
    const Node *node = graph_node(graph, x);
    if (kind_of(node->dtype) == KIND_INTEGER && !node->weak && shape_size(&node->shape) &&
        range_magnitudes(node->range).high > (Int128)1 << 53) {
        const NodeId least =
            graph_reduce(graph, x, (Reduction){.reducer = &reducer_min, .axes = axes});
        const NodeId origin = graph_convert(graph, least, DTYPE_UINT64);
        x = APPLY(graph, "subtract", graph_convert(graph, x, DTYPE_UINT64),
                  node_is_scalar(graph_node(graph, least))
                      ? origin
                      : graph_insert_axes(graph, origin, axes));
    }
    return graph_raise(graph, x, KIND_REAL);
}

static NodeId add_spread(Graph *graph, NodeId x, Reduction reduction)
{
    x = values_to_spread(graph, x, reduction.axes);
    const DType dtype = graph_node(graph, x)->dtype;
    if (!dtype_is_complex(dtype))
        return graph_add(graph, reduction_node(graph, x, reduction, dtype));
    const bool takes_root = reduction.reducer->takes_root;
    reduction.reducer = &reducer_variance;
    const NodeId re = graph_reduce(graph, graph_part_or_nan(graph, "real", x), reduction);
    const NodeId im = graph_reduce(graph, graph_part_or_nan(graph, "imag", x), reduction);
    const NodeId variance = APPLY(graph, "add", re, im);
    return takes_root ? APPLY(graph, "sqrt", variance) : variance;
}

/* A standard deviation moves by no more than the root mean square of its terms' errors. */
static NodeId bound_of_spread(const Reducing *r)
{
    Graph *graph = r->graph;
    const NodeId own = bound_share(graph, r->id, SPREAD_TOLERANCES * r->tolerance);
    if (r->bound == NO_NODE)
        return own;
    const NodeId mean_square = bound_reduce(r, &reducer_mean, APPLY(graph, "square", r->bound));
    const double correction = r->length / fmax(r->length - r->node.reduction.ddof, 1);
    const NodeId moved = APPLY(graph, "sqrt", bound_scaled(graph, mean_square, correction));
    if (r->node.reduction.reducer->takes_root)
        return bound_sum(graph, own, moved);
    const NodeId twice = bound_scaled(graph, APPLY(graph, "sqrt", finite_size(graph, r->id)), 2);
    return bound_sum(graph, own, APPLY(graph, "multiply", moved, bound_sum(graph, twice, moved)));
}

/* A sample could be all NaN, so where those are skipped it is the whole tile. */
static StageDraft *sampling_stage(PassDraft *draft, const Merge *merge)
{
    const Layout *layout = &draft->pass->layout;
    if (merge->form.skips_nan)
        return pass_draft_stage(draft, ORDER_SURVEY);
    const bool of_rows = merge->scope == SCOPE_COLUMN;
    StageDraft *sample =
        pass_draft_stage(draft, of_rows ? ORDER_SAMPLE_ROWS : ORDER_SAMPLE_COLUMNS);
    if (of_rows)
        sample->stage.row_limit = (uint32_t)divide_up(layout->tile_rows, SAMPLE_SHARE);
    else
        sample->stage.column_limit = (uint32_t)min_u64(
            round_up(divide_up(layout->tile_columns, SAMPLE_SHARE), SAMPLE_COLUMN_STEP),
            layout->tile_columns);
    return sample;
}

/* The sample's mean, worked out once for each of its sums and kept as a partial result, so that the
 * host knows its exact bits. */
static int32_t lower_centre(PassDraft *draft, const Node *node, const Merge *merge)
{
    StageDraft *sample = sampling_stage(draft, merge);
    Builder *b = &sample->draft.b;
    const Number x = draft_lower(&sample->draft, node->arguments[0]);
    const Value present = merge_present(b, merge, x), one = ir_like(b, x.re, 1);
    const int32_t sum =
        merge_fold(sample, merge, FOLD_SUM, value_or_identity(b, present, x.re, FOLD_SUM));
    const int32_t count =
        merge_fold(sample, merge, FOLD_SUM, value_or_identity(b, present, one, FOLD_SUM));

    StageDraft *centre = pass_draft_stage(draft, ORDER_CENTRE + (int)merge->scope);
    b = &centre->draft.b;
    if (merge->scope != SCOPE_ROW)
        centre->stage.row_limit = 1;
    if (merge->scope != SCOPE_COLUMN)
        centre->stage.column_limit = 1;
    const Value total = stage_load_partial(centre, sum),
                counted = stage_load_partial(centre, count);
    return merge_fold(centre, merge, FOLD_SUM,
                      ir_divide(b, total, ir_max(b, counted, ir_like(b, total, 1))));
}

static void lower_spread(PassDraft *draft, const Node *node, Merge *merge)
{
    merge->form.family = FAMILY_SPREAD;
    merge->ports[PARTIAL_CENTRE] = lower_centre(draft, node, merge);
    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    Builder *b = &stage->draft.b;
    const Number x = draft_lower(&stage->draft, node->arguments[0]);
    const Value present = merge_present(b, merge, x);
    const Value centre = stage_load_partial(stage, merge->ports[PARTIAL_CENTRE]);
    const Value deviation = value_or_identity(b, present, ir_subtract(b, x.re, centre), FOLD_SUM);
    merge->ports[PARTIAL_VALUE] = merge_fold(stage, merge, FOLD_SUM, deviation);
    merge->ports[PARTIAL_SECOND] = stage_watched_fold(
        stage, FOLD_SUM, merge->scope, ir_multiply(b, deviation, deviation), NO_VALUE);
    merge_count_present(stage, merge, present);
}

#define SPREAD .adds = ADDS_DEVIATIONS, .needs_floats = true, .needs_reals = true
const Reducer reducer_variance = {add_spread, bound_of_spread, lower_spread, SPREAD};
const Reducer reducer_deviation = {add_spread, bound_of_spread, lower_spread, SPREAD,
                                   .takes_root = true};
