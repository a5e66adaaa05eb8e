/* Lowers each statistic to the four folds that back ends know. runtime/merge.c reads the partial
 * results in the same terms. */
#include "schedule/lower.h"

#include "maths/factor.h"

/* A variance is measured from the mean of this share of the tile. The mean of any eighth is near
 * enough the tile's own that cancellation costs at most three bits. */
enum { SAMPLE_SHARE = 8, SAMPLE_COLUMN_STEP = 16 };

static bool holds_integers(const PassDraft *draft, NodeId id)
{
    return kind_of(graph_node(draft->graph, id)->dtype) < KIND_REAL;
}

/* Masks count as 0 and 1. */
static Integer folded_integer(StageDraft *stage, NodeId id)
{
    const Node *node = graph_node(stage->pass->graph, id);
    const Number x = draft_lower(&stage->draft, id);
    return (Integer){
        node->dtype == DTYPE_BOOL ? number_encode(&stage->draft.b, node_type(node), x).re : x.re,
        node->range};
}

/* Something in the same order as a real node's values. */
static Value ordered_value(StageDraft *stage, NodeId id)
{
    if (!holds_integers(stage->pass, id))
        return draft_lower(&stage->draft, id).re;
    const Integer x = folded_integer(stage, id);
    return integer_order(&stage->draft.b, x, x.range);
}

static int32_t fold(StageDraft *stage, const Merge *merge, Fold how, Value value)
{
    return stage_fold(stage, how, merge->scope, value, NO_VALUE);
}

/* A fold of floats that may be a sum, which could overflow on the way. */
static int32_t watched_fold(StageDraft *stage, Fold how, Scope scope, Value value, Value bin)
{
    const int32_t port = stage_fold(stage, how, scope, value, bin);
    if (how == FOLD_SUM)
        pass_draft_watch(stage->pass, port, WATCH_OVERFLOW);
    return port;
}

/* The mask of the elements that count. */
static Value is_present(Builder *b, const Merge *merge, Number x)
{
    if (!merge->reduction.skips_nan)
        return ir_constant(b, TYPE_I32, -1);
    const Value re = ir_equal(b, x.re, x.re);
    return x.im == NO_VALUE ? re : ir_and(b, re, ir_equal(b, x.im, x.im));
}

static Value or_identity(Builder *b, Value present, Value value, Fold how)
{
    const Type type = ir_type(b, value);
    return ir_select(b, present, value, ir_bits(b, type, fold_identity(how, type)));
}

static void count_present(StageDraft *stage, Merge *merge, Value present)
{
    if (merge->reduction.skips_nan && merge->reduction.statistic != STATISTIC_SUM)
        merge->ports[PARTIAL_COUNT] = fold(
            stage, merge, FOLD_SUM,
            number_encode(&stage->draft.b, (NumberType){.dtype = DTYPE_BOOL}, number_of(present))
                .re);
}

/* The most elements of a tile that go into one partial result. */
static uint64_t terms_in_tile(const Layout *layout, Scope scope)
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
    const uint64_t count = terms_in_tile(layout, merge->scope);
    const Range total = range_of_sum(x.range, shape_extent(&layout->shape, merge->reduction.axes));
    const Range in_tile = range_of_sum(x.range, count);
    const bool wraps = graph_node(merge->graph, merge->node)->dtype == DTYPE_UINT64;

    /* The low bits of all the terms must add up to less than 2^31. */
    const int shift = count <= 1 << 15 ? 16 : 10;
    const Range high_bits =
        range_of_sum((Range){x.range.low >> shift, x.range.high >> shift}, count);
    Type type = TYPE_I64;
    if (!range_fits(total, DTYPE_INT64)) {
        merge->high_shift = wraps ? 0 : 32;
    } else if (range_type(in_tile) == TYPE_I32) {
        type = TYPE_I32;
        merge->is_unsigned = range_is_unsigned(in_tile);
    } else if (range_type(x.range) == TYPE_I32 && count <= 1U << (31 - shift) &&
               range_fits(high_bits, DTYPE_INT32)) {
        type = TYPE_I32;
        merge->high_shift = shift;
    }
    const Value bits = integer_bits(b, x, type);
    merge->ports[PARTIAL_VALUE] = stage_fold(stage, FOLD_SUM, merge->scope, bits, bin);
    if (!merge->high_shift)
        return;
    const Value high = ir_binary(b, x.range.low < 0 ? OP_SHIFT_RIGHT_SIGNED : OP_SHIFT_RIGHT, bits,
                                 ir_like(b, bits, merge->high_shift));
    merge->ports[PARTIAL_SECOND] = stage_fold(stage, FOLD_SUM, merge->scope, high, bin);
}

static void fold_integers(StageDraft *stage, Merge *merge, NodeId id)
{
    const Fold how = statistic_fold(merge->reduction.statistic);
    if (how == FOLD_SUM) {
        sum_integers(stage, merge, id, NO_VALUE);
    } else if (how == FOLD_PRODUCT) {
        const Value bits = integer_bits(&stage->draft.b, folded_integer(stage, id), TYPE_I64);
        merge->ports[PARTIAL_VALUE] = fold(stage, merge, how, bits);
    } else {
        merge->is_unsigned = range_is_unsigned(graph_node(stage->pass->graph, id)->range);
        merge->ports[PARTIAL_VALUE] = fold(stage, merge, how, ordered_value(stage, id));
    }
}

/* Only a short product rounds to float32, whose errors would add up in a long one. */
static void multiply_floats(StageDraft *stage, Merge *merge, Number x)
{
    Builder *b = &stage->draft.b;
    const Layout *layout = &stage->pass->pass->layout;
    const bool is_short =
        shape_extent(&layout->shape, merge->reduction.axes) <= factor_most_mantissas(TYPE_F32);
    const bool suits_float64 =
        x.im == NO_VALUE && stage->pass->target->has_float64 &&
        terms_in_tile(layout, merge->scope) <= factor_most_mantissas(TYPE_F64);
    if (suits_float64 && !is_short)
        x.re = ir_convert(b, TYPE_F64, x.re);
    const Factor factor = factor_of(b, x, is_short || suits_float64);
    merge->ports[PARTIAL_VALUE] = fold(stage, merge, FOLD_PRODUCT, factor.scale);
    merge->ports[PARTIAL_EXPONENT] = fold(stage, merge, FOLD_SUM, factor.exponent);
    if (factor.fraction != NO_VALUE) {
        merge->ports[PARTIAL_FRACTION] = fold(stage, merge, FOLD_SUM, factor.fraction);
        merge->high_shift = FACTOR_EXPONENT_SHIFT;
    }
    if (factor.turns != NO_VALUE)
        merge->ports[PARTIAL_TURNS] = fold(stage, merge, FOLD_SUM, factor.turns);
}

static void fold_floats(StageDraft *stage, Merge *merge, Number x, Value bin)
{
    Builder *b = &stage->draft.b;
    const Fold how = statistic_fold(merge->reduction.statistic);
    const Value present = is_present(b, merge, x), parts[] = {x.re, x.im};
    for (int i = 0; i < 2 && parts[i] != NO_VALUE; i++)
        merge->ports[i ? PARTIAL_SECOND : PARTIAL_VALUE] =
            watched_fold(stage, how, merge->scope, or_identity(b, present, parts[i], how), bin);
    count_present(stage, merge, present);
}

static void lower_fold(PassDraft *draft, const Node *node, Merge *merge)
{
    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    if (holds_integers(draft, node->arguments[0]))
        fold_integers(stage, merge, node->arguments[0]);
    else if (merge->reduction.statistic == STATISTIC_PRODUCT)
        multiply_floats(stage, merge, draft_lower(&stage->draft, node->arguments[0]));
    else
        fold_floats(stage, merge, draft_lower(&stage->draft, node->arguments[0]), NO_VALUE);
}

/* First the tile's extreme, then the first place that has it, or that has a NaN. */
static void lower_index(PassDraft *draft, const Node *node, Merge *merge)
{
    StageDraft *survey = pass_draft_stage(draft, ORDER_SURVEY);
    merge->ports[PARTIAL_VALUE] = fold(survey, merge, statistic_fold(merge->reduction.statistic),
                                       ordered_value(survey, node->arguments[0]));

    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    Builder *b = &stage->draft.b;
    const Value x = ordered_value(stage, node->arguments[0]);
    const Value is_extreme = ir_equal(b, x, stage_load_partial(stage, merge->ports[PARTIAL_VALUE]));
    Value place = ir_position(b, merge->scope == SCOPE_COLUMN ? OP_ROW : OP_COLUMN);
    if (merge->scope == SCOPE_TILE && draft->pass->layout.row_axes) {
        const Value width = stage_argument(stage, TYPE_I32, draft->pass->layout.tile_columns);
        place = ir_add(b, ir_multiply(b, ir_position(b, OP_ROW), width), place);
    }
    const Value found = ir_or(b, is_extreme, ir_not_equal(b, x, x));
    merge->ports[PARTIAL_SECOND] =
        fold(stage, merge, FOLD_MIN, or_identity(b, found, place, FOLD_MIN));
}

/* A sample could be all NaN, so where those are skipped it is the whole tile. */
static StageDraft *sampling_stage(PassDraft *draft, const Merge *merge)
{
    const Layout *layout = &draft->pass->layout;
    if (merge->reduction.skips_nan)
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
    const Value present = is_present(b, merge, x), one = ir_like(b, x.re, 1);
    const int32_t sum = fold(sample, merge, FOLD_SUM, or_identity(b, present, x.re, FOLD_SUM));
    const int32_t count = fold(sample, merge, FOLD_SUM, or_identity(b, present, one, FOLD_SUM));

    StageDraft *centre = pass_draft_stage(draft, ORDER_CENTRE + (int)merge->scope);
    b = &centre->draft.b;
    if (merge->scope != SCOPE_ROW)
        centre->stage.row_limit = 1;
    if (merge->scope != SCOPE_COLUMN)
        centre->stage.column_limit = 1;
    const Value total = stage_load_partial(centre, sum),
                counted = stage_load_partial(centre, count);
    return fold(centre, merge, FOLD_SUM,
                ir_divide(b, total, ir_max(b, counted, ir_like(b, total, 1))));
}

static void lower_spread(PassDraft *draft, const Node *node, Merge *merge)
{
    merge->ports[PARTIAL_CENTRE] = lower_centre(draft, node, merge);
    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    Builder *b = &stage->draft.b;
    const Number x = draft_lower(&stage->draft, node->arguments[0]);
    const Value present = is_present(b, merge, x);
    const Value centre = stage_load_partial(stage, merge->ports[PARTIAL_CENTRE]);
    const Value deviation = or_identity(b, present, ir_subtract(b, x.re, centre), FOLD_SUM);
    merge->ports[PARTIAL_VALUE] = fold(stage, merge, FOLD_SUM, deviation);
    merge->ports[PARTIAL_SECOND] =
        watched_fold(stage, FOLD_SUM, merge->scope, ir_multiply(b, deviation, deviation), NO_VALUE);
    count_present(stage, merge, present);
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

static void lower_bins(PassDraft *draft, const Node *node, Merge *merge)
{
    const int last = draft->stages.count ? draft->stages.items[draft->stages.count - 1]->order : 0;
    StageDraft *stage = pass_draft_stage(draft, last < ORDER_BINS ? ORDER_BINS : last + 1);
    const uint64_t total = node->shape.dims[0];
    const uint32_t low = scalar_draft_output(&draft->scalars, node->arguments[1]);
    stage->stage.edges =
        (BinEdges){.count = (uint32_t)min_u64(total - merge->first_bin, PROGRAM_MAX_BINS),
                   .first = (uint32_t)merge->first_bin,
                   .total = (uint32_t)total,
                   .low = low,
                   .high = scalar_draft_output(&draft->scalars, node->arguments[2]),
                   .type = number_type(graph_node(draft->graph, node->arguments[0])->dtype)};
    const Value x = draft_lower(&stage->draft, node->arguments[0]).re;
    const NodeId weights = node->arguments[3];
    const Number weight = weights != NO_NODE ? draft_lower(&stage->draft, weights)
                                             : number_of(ir_constant(&stage->draft.b, TYPE_I32, 1));
    const Value bin = bin_of(stage, x); /* last, since its parameters follow all others */
    if (weights == NO_NODE)
        merge->ports[PARTIAL_VALUE] = stage_fold(stage, FOLD_SUM, SCOPE_BINS, weight.re, bin);
    else if (holds_integers(draft, weights))
        sum_integers(stage, merge, weights, bin);
    else
        fold_floats(stage, merge, weight, bin);
}

static Scope scope_of(const Layout *layout, const Reduction *reduction)
{
    if (reduction->statistic == STATISTIC_HISTOGRAM)
        return SCOPE_BINS;
    if (reduction->axes == shape_all_axes(&layout->shape))
        return SCOPE_TILE;
    return reduction->axes == layout->row_axes ? SCOPE_COLUMN : SCOPE_ROW;
}

void pass_draft_reduce(PassDraft *draft, NodeId id)
{
    const Node *node = graph_node(draft->graph, id);
    Merge merge = {.reduction = node->reduction,
                   .scope = scope_of(&draft->pass->layout, &node->reduction),
                   .ports = {NO_PORT, NO_PORT, NO_PORT, NO_PORT},
                   .array = draft->arrays[id].array,
                   .graph = draft->graph,
                   .node = id};
    do {
        switch (node->reduction.statistic) {
        case STATISTIC_ARGMIN:
        case STATISTIC_ARGMAX: lower_index(draft, node, &merge); break;
        case STATISTIC_VARIANCE:
        case STATISTIC_DEVIATION: lower_spread(draft, node, &merge); break;
        case STATISTIC_HISTOGRAM: lower_bins(draft, node, &merge); break;
        default: lower_fold(draft, node, &merge);
        }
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
    const bool is_plain_fold = reduction->statistic <= STATISTIC_MAX && !reduction->skips_nan &&
                               reduction->statistic != STATISTIC_PRODUCT;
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
    const Statistic statistic = node->reduction.statistic;
    StageDraft *earlier = pass_draft_stage(stage->pass, node->depth);
    const Number x = draft_lower(&earlier->draft, node->arguments[0]);
    Builder *b = &stage->draft.b;
    Value parts[2] = {x.re, x.im};
    for (int i = 0; i < 2 && parts[i] != NO_VALUE; i++) {
        parts[i] = stage_load_partial(
            stage, watched_fold(earlier, statistic_fold(statistic), SCOPE_ROW, parts[i], NO_VALUE));
        if (statistic == STATISTIC_MEAN)
            parts[i] = ir_divide(b, parts[i],
                                 stage_argument(stage, number_type(node->dtype),
                                                (double)stage->pass->pass->layout.columns));
        if (statistic == STATISTIC_ROOT_OF_SUM)
            parts[i] = ir_sqrt(b, parts[i]);
    }
    return (Number){parts[0], parts[1]};
}
