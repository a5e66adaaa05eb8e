/* Lowers plain folds, and gives the other families of reductions the means to lower theirs. */
#include "schedule/lower.h"

/* Masks count as 0 and 1. */
static Integer folded_integer(StageDraft *stage, NodeId id)
{
    const Node *node = graph_node(stage->pass->graph, id);
    const Number x = draft_lower(&stage->draft, id);
    return (Integer){
        node->dtype == DTYPE_BOOL ? number_encode(&stage->draft.b, node_type(node), x).re : x.re,
        node->range};
}

Value stage_ordered_value(StageDraft *stage, NodeId id)
{
    if (holds_floats(stage->pass->graph, id))
        return draft_lower(&stage->draft, id).re;
    const Integer x = folded_integer(stage, id);
    return integer_order(&stage->draft.b, x, x.range);
}

int32_t merge_fold(StageDraft *stage, const Merge *merge, Fold how, Value value)
{
    return stage_fold(stage, how, merge->scope, value, NO_VALUE);
}

int32_t stage_watched_fold(StageDraft *stage, Fold how, Scope scope, Value value, Value bin)
{
    const int32_t port = stage_fold(stage, how, scope, value, bin);
    if (how == FOLD_SUM)
        pass_draft_watch(stage->pass, port, WATCH_OVERFLOW);
    return port;
}

Value merge_present(Builder *b, const Merge *merge, Number x)
{
    if (!merge->form.skips_nan)
        return ir_constant(b, TYPE_I32, -1);
    const Value re = ir_equal(b, x.re, x.re);
    return x.im == NO_VALUE ? re : ir_and(b, re, ir_equal(b, x.im, x.im));
}

Value value_or_identity(Builder *b, Value present, Value value, Fold how)
{
    const Type type = ir_type(b, value);
    return ir_select(b, present, value, ir_bits(b, type, fold_identity(how, type)));
}

void merge_count_present(StageDraft *stage, Merge *merge, Value present)
{
    if (merge->form.skips_nan)
        merge->ports[PARTIAL_COUNT] = merge_fold(
            stage, merge, FOLD_SUM,
            number_encode(&stage->draft.b, (NumberType){.dtype = DTYPE_BOOL}, number_of(present))
                .re);
}

uint64_t layout_terms_in_tile(const Layout *layout, Scope scope)
{
    return (uint64_t)(scope == SCOPE_ROW ? 1 : layout->tile_rows) *
           (scope == SCOPE_COLUMN ? 1 : layout->tile_columns);
}

/* Adds in 32 bits where it can. A sum that may wrap around comes with the sum of the terms' high
 * bits, which tells the host how often it did. */
static void sum_integers(StageDraft *stage, Merge *merge, NodeId terms, Value bin)
{
    Builder *b = &stage->draft.b;
    const Layout *layout = &stage->pass->pass->layout;
    const Integer x = folded_integer(stage, terms);
    const uint64_t count = layout_terms_in_tile(layout, merge->scope);
    const Range total = range_of_sum(x.range, merge->form.elements);
    const Range in_tile = range_of_sum(x.range, count);
    const DType dtype = graph_node(merge->graph, merge->node)->dtype;

    /* The low bits of all the terms must add up to less than 2^31. */
    const int shift = count <= 1 << 15 ? 16 : 10;
    const Range high_bits =
        range_of_sum((Range){x.range.low >> shift, x.range.high >> shift}, count);
    Type type = TYPE_I64;
    if (!range_fits(total, DTYPE_INT64)) {
        merge->form.high_shift = dtype == DTYPE_UINT64 ? 0 : 32;
    } else if (range_type(in_tile) == TYPE_I32) {
        type = TYPE_I32;
        merge->form.is_unsigned = range_is_unsigned(in_tile);
    } else if (range_type(x.range) == TYPE_I32 && count <= 1U << (31 - shift) &&
               range_fits(high_bits, DTYPE_INT32)) {
        type = TYPE_I32;
        merge->form.high_shift = (uint8_t)shift;
    }
    const Value bits = integer_bits(b, x, type);
    merge->ports[PARTIAL_VALUE] = stage_fold(stage, FOLD_SUM, merge->scope, bits, bin);
    if (!merge->form.high_shift)
        return;
    merge->form.family = FAMILY_WIDE_SUM;
    merge->form.may_overflow = dtype == DTYPE_INT64;
    const Value high = ir_binary(b, x.range.low < 0 ? OP_SHIFT_RIGHT_SIGNED : OP_SHIFT_RIGHT, bits,
                                 ir_like(b, bits, merge->form.high_shift));
    merge->ports[PARTIAL_SECOND] = stage_fold(stage, FOLD_SUM, merge->scope, high, bin);
}

static void fold_floats(StageDraft *stage, Merge *merge, Number x, Value bin)
{
    Builder *b = &stage->draft.b;
    const Fold how = merge->form.fold;
    const Value present = merge_present(b, merge, x), parts[] = {x.re, x.im};
    for (int i = 0; i < 2 && parts[i] != NO_VALUE; i++)
        merge->ports[i ? PARTIAL_SECOND : PARTIAL_VALUE] = stage_watched_fold(
            stage, how, merge->scope, value_or_identity(b, present, parts[i], how), bin);
    if (how != FOLD_SUM || merge->form.takes_mean)
        merge_count_present(stage, merge, present);
}

void merge_fold_node(StageDraft *stage, Merge *merge, NodeId id, Value bin)
{
    const Fold how = merge->form.fold;
    if (holds_floats(stage->pass->graph, id)) {
        fold_floats(stage, merge, draft_lower(&stage->draft, id), bin);
    } else if (how == FOLD_SUM) {
        sum_integers(stage, merge, id, bin);
    } else if (how == FOLD_PRODUCT) {
        const Value bits = integer_bits(&stage->draft.b, folded_integer(stage, id), TYPE_I64);
        merge->ports[PARTIAL_VALUE] = merge_fold(stage, merge, how, bits);
    } else {
        merge->form.is_unsigned = range_is_unsigned(graph_node(stage->pass->graph, id)->range);
        merge->ports[PARTIAL_VALUE] = merge_fold(stage, merge, how, stage_ordered_value(stage, id));
    }
}

static Scope scope_of(const Layout *layout, const Reduction *reduction)
{
    if (reduction->reducer->has_bins)
        return SCOPE_BINS;
    if (reduction->axes == shape_all_axes(&layout->shape))
        return SCOPE_TILE;
    return reduction->axes == layout->row_axes ? SCOPE_COLUMN : SCOPE_ROW;
}

/* What does not depend on the lowering. */
static MergeForm form_of(const Node *node, const Layout *layout)
{
    const Reduction *reduction = &node->reduction;
    return (MergeForm){.elements = shape_extent(&layout->shape, reduction->axes),
                       .ddof = reduction->ddof,
                       .fold = (uint8_t)reduction->reducer->fold,
                       .skips_nan = reduction->skips_nan,
                       .takes_mean = reduction->reducer->takes_mean,
                       .takes_root = reduction->reducer->takes_root,
                       .result_kind = node->dtype == DTYPE_BOOL       ? RESULT_BOOL
                                      : dtype_is_integer(node->dtype) ? RESULT_INTEGER
                                                                      : RESULT_FLOAT,
                       .part_size = (uint8_t)dtype_part_size(node->dtype),
                       .parts = dtype_is_complex(node->dtype) ? 2 : 1};
}

void pass_draft_reduce(PassDraft *draft, NodeId id)
{
    const Node *node = graph_node(draft->graph, id);
    Merge merge = {.form = form_of(node, &draft->pass->layout),
                   .scope = scope_of(&draft->pass->layout, &node->reduction),
                   .ports = {NO_PORT, NO_PORT, NO_PORT, NO_PORT},
                   .array = draft->arrays[id].array,
                   .graph = draft->graph,
                   .node = id};
    do {
        if (node->reduction.reducer->lower)
            node->reduction.reducer->lower(draft, node, &merge);
        else
            merge_fold_node(pass_draft_stage(draft, ORDER_MAIN), &merge, node->arguments[0],
                            NO_VALUE);
        draft->failed |= !LIST_PUSH(draft->pass->merges, merge);
        merge.first_bin += PROGRAM_MAX_BINS;
    } while (merge.scope == SCOPE_BINS && merge.first_bin < node->shape.dims[0]);
}

bool rows_fit_tile(const Graph *graph, const Node *node, const TileLimits *limits, Axes *row_axes)
{
    if (node->kind != NODE_REDUCTION || node_is_scalar(node))
        return false;
    const Reduction *reduction = &node->reduction;
    const Node *source = graph_node(graph, node->arguments[0]);
    const bool is_plain_fold = !reduction->reducer->lower && !reduction->skips_nan;
    *row_axes = shape_all_axes(&source->shape) & ~reduction->axes;
    const uint64_t columns = shape_extent(&source->shape, reduction->axes);
    return is_plain_fold && source->dtype == node->dtype && kind_of(node->dtype) >= KIND_REAL &&
           row_axes_are_natural(*row_axes) && columns && columns <= limits->columns &&
           row_axes_for_reduction(&source->shape, reduction->axes) == *row_axes;
}

bool reduces_within_tile(const Graph *graph, NodeId view, const TileLimits *limits, Axes *row_axes)
{
    const Node *node = graph_node(graph, graph_viewed(graph, view));
    if (!rows_fit_tile(graph, node, limits, row_axes))
        return false;
    const Shape *shape = &graph_node(graph, node->arguments[0])->shape;
    Shape column = *shape;
    for (int axis = node->shape.rank; axis < shape->rank; axis++)
        column.dims[axis] = 1;
    const IndexMap lined_up = index_map_broadcast(&column, shape);
    return index_map_equal(&graph_node(graph, view)->map, &lined_up);
}

Number stage_reduce_within_tile(StageDraft *stage, NodeId reduction)
{
    const Node *node = graph_node(stage->pass->graph, reduction);
    const Reducer *reducer = node->reduction.reducer;
    StageDraft *earlier = pass_draft_stage(stage->pass, node->depth);
    const Number x = draft_lower(&earlier->draft, node->arguments[0]);
    Builder *b = &stage->draft.b;
    Value parts[2] = {x.re, x.im};
    for (int i = 0; i < 2 && parts[i] != NO_VALUE; i++) {
        parts[i] = stage_load_partial(
            stage, stage_watched_fold(earlier, reducer->fold, SCOPE_ROW, parts[i], NO_VALUE));
        if (reducer->takes_mean)
            parts[i] = ir_divide(b, parts[i],
                                 stage_argument(stage, number_type(node->dtype),
                                                (double)stage->pass->pass->layout.columns));
        if (reducer->takes_root)
            parts[i] = ir_sqrt(b, parts[i]);
    }
    return (Number){parts[0], parts[1]};
}
