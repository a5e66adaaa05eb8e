/* Gives sinks their passes, and passes their layouts, tiles and walking order. */
#include "schedule/planner.h"

#include "maths/factor.h"

/* Up to this many columns, merging keeps the state of them all while it goes down the rows. */
#define MOST_COLUMNS_IN_PROGRESS 16384
#define BEYOND_CACHES (64 * MIB)

/* How many reads of this shape's sinks would have to be copied out, rather than used in place. */
static size_t irregular_reads(const Planner *planner, const Shape *shape, Axes row_axes)
{
    size_t count = 0;
    for (size_t i = 0; i < planner->sinks.count; i++) {
        const Sink *sink = &planner->sinks.items[i];
        for (size_t k = 0; k < sink->accesses.count && shape_equal(sink->shape, shape); k++) {
            const Shape *read = &sink->accesses.items[k].shape;
            count += operand_spread(read, shape, row_axes) == SPREAD_MIXED ||
                     operand_spread(read, shape, shape_all_axes(shape) & ~row_axes) == SPREAD_MIXED;
        }
    }
    return count;
}

/* The row axes with which a sink's arrays that have gaps can be used where they lie, if any. */
static Axes stored_row_axes(const Sink *sink)
{
    Axes row_axes = 0;
    for (size_t k = 0; k < sink->accesses.count; k++) {
        const Axes run_axes = sink->accesses.items[k].run_axes;
        row_axes |= run_axes ? shape_all_axes(sink->shape) & ~run_axes : 0;
    }
    return row_axes;
}

Axes sink_reduction_row_axes(const Sink *sink, Axes reduced)
{
    const Axes stored = stored_row_axes(sink);
    return stored == reduced || stored == (shape_all_axes(sink->shape) & ~reduced)
               ? stored
               : row_axes_for_reduction(sink->shape, reduced);
}

/* For a sink that does not reduce along axes. */
static bool can_take(const Planner *planner, const Sink *sink, Axes row_axes)
{
    return !sink->needs_natural_order || row_axes_are_natural(row_axes) ||
           (sink->kind == SINK_WRITE &&
            (row_axes_are_transposed(sink->shape, row_axes) ||
             row_axes_make_slabs(sink->shape, row_axes, &planner->target->tiles)));
}

/* Whether one step describes these axes of the map. */
static bool steps_evenly(const IndexMap *map, Axes axes)
{
    int inner = -1;
    for (int axis = map->shape.rank - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1) || map->shape.dims[axis] == 1)
            continue;
        if (inner >= 0 && map->steps[axis] != map->steps[inner] * (int64_t)map->shape.dims[inner])
            return false;
        inner = axis;
    }
    return true;
}

/* Whether every array of the sink steps evenly along the rows, the axes before them, and those
 * after.
 */
static bool lies_in_tiles(const Sink *sink, Axes row_axes)
{
    const Axes before = row_axes ? (row_axes & -row_axes) - 1 : 0;
    const Axes after = shape_all_axes(sink->shape) & ~row_axes & ~before;
    bool lies = true;
    for (size_t k = 0; k < sink->accesses.count; k++) {
        const Access *access = &sink->accesses.items[k];
        const IndexMap *map = &access->memory;
        const bool repeats_in_run =
            operand_spread(&access->shape, sink->shape, after) == SPREAD_NONE;
        lies &=
            !access->is_strided || (steps_evenly(map, row_axes) && steps_evenly(map, after) &&
                                    steps_evenly(map, repeats_in_run ? before | after : before));
    }
    return lies;
}

/* Rows along middle axes spare gathering where the leading axes do not step evenly, as in the
 * interior of a block. */
static Axes prefer_slabs(const Planner *planner, const Sink *sink, Axes row_axes)
{
    if (!row_axes_are_natural(row_axes) || lies_in_tiles(sink, row_axes))
        return row_axes;
    for (int end = sink->shape->rank - 1; end > 1; end--) {
        for (int first = 1; first < end; first++) {
            const Axes middle = (1U << end) - (1U << first);
            if (row_axes_make_slabs(sink->shape, middle, &planner->target->tiles) &&
                can_take(planner, sink, middle) && lies_in_tiles(sink, middle))
                return middle;
        }
    }
    return row_axes;
}

/* Whether the sink stores an array of three or more axes that it reads with the last one strided.
 */
static bool stores_permuted(const Sink *sink, int last)
{
    bool is_permuted = false;
    for (size_t k = 0; k < sink->accesses.count; k++) {
        const Access *access = &sink->accesses.items[k];
        is_permuted |= access->bytes && access->memory.steps[last] > (int64_t)access->bytes;
    }
    return is_permuted && sink->kind == SINK_WRITE && sink->owner != NO_NODE &&
           shape_without_ones(sink->shape).rank > 2;
}

/* A device copies such an array a plane at a time: one run of rows by one of columns. These row
 * axes end in the longest run, and pad nothing but the last axis, which later steps can then reach.
 * None if the sink is not of that kind. */
static Axes rows_for_device_copy(const Sink *sink)
{
    const Shape *shape = sink->shape;
    int last = shape->rank - 1;
    while (last > 0 && shape->dims[last] == 1)
        last--;
    if (last < 2 || !stores_permuted(sink, last))
        return 0;
    int longest = last - 1;
    for (int axis = last - 2; axis >= 0 && shape->dims[last] % DEVICE_LANES == 0; axis--)
        longest = shape->dims[axis] > shape->dims[longest] ? axis : longest;
    const Axes rows = (2U << longest) - 1;
    return rows_are_narrow(shape, rows) ? 0 : rows;
}

/* For a pass that has a choice. All such passes over a shape get the same layout, and that of a
 * pass with no choice if there is one, so that inputs can stay on the device between them. */
static Axes choose_row_axes(const Planner *planner, const Sink *sink)
{
    const Shape *shape = sink->shape;
    for (size_t i = planner->sinks.count; i-- > 0;) {
        const Sink *other = &planner->sinks.items[i];
        if (other->row_axes != ANY_ROW_AXES && shape_equal(other->shape, shape) &&
            can_take(planner, sink, other->row_axes))
            return other->row_axes;
    }
    const Axes copied = planner->target->has_own_memory ? rows_for_device_copy(sink) : 0;
    if (copied)
        return copied;
    Axes best = stored_row_axes(sink);
    if (!can_take(planner, sink, best))
        best = 0;
    for (Axes first = 1; first < shape_all_axes(shape); first = 2 * first + 1) {
        const Axes rows = rows_are_narrow(shape, first) ? shape_all_axes(shape) & ~first : first;
        if (can_take(planner, sink, rows) &&
            irregular_reads(planner, shape, rows) < irregular_reads(planner, shape, best))
            best = rows;
    }
    return prefer_slabs(planner, sink, best);
}

static bool can_join(const Planner *planner, const Sink *sink, const Group *group)
{
    if (sink->level != group->level || !shape_equal(sink->shape, group->shape))
        return false;
    return sink->row_axes == ANY_ROW_AXES ? can_take(planner, sink, group->row_axes)
                                          : sink->row_axes == group->row_axes;
}

static void join_group(Planner *planner, Sink *sink)
{
    for (sink->pass = 0; sink->pass < planner->groups.count; sink->pass++) {
        if (can_join(planner, sink, &planner->groups.items[sink->pass]))
            return;
    }
    const Axes row_axes =
        sink->row_axes != ANY_ROW_AXES ? sink->row_axes : choose_row_axes(planner, sink);
    planner->failed |= !LIST_PUSH(planner->groups, (Group){sink->shape, row_axes, sink->level});
}

/* Sinks with no choice of layout go first, so that the others can join them. */
void planner_group_sinks(Planner *planner, int level)
{
    for (int is_free = 0; is_free < 2; is_free++) {
        for (size_t i = 0; i < planner->sinks.count; i++) {
            Sink *sink = &planner->sinks.items[i];
            if (sink->level == level && sink->kind != SINK_STEP &&
                (sink->row_axes == ANY_ROW_AXES) == is_free)
                join_group(planner, sink);
        }
    }
}

static bool has_scope(const Pass *pass, Scope scope)
{
    for (size_t i = 0; i < pass->merges.count; i++) {
        if (pass->merges.items[i].scope == scope)
            return true;
    }
    return false;
}

/* Walks so that the reduction whose state must be kept throughout is the smaller one. Where inputs
 * can stay on the device, other passes of that layout walk the same way, to meet the same chunks.
 */
void planner_choose_walks(const Planner *planner)
{
    Schedule *schedule = planner->schedule;
    for (size_t i = 0; i < schedule->passes.count; i++) {
        Pass *pass = &schedule->passes.items[i];
        Layout *layout = &pass->layout;
        if (layout->columns <= MOST_COLUMNS_IN_PROGRESS || layout_tiles_down(layout) <= 1 ||
            (has_scope(pass, SCOPE_ROW) && layout->rows >= layout->columns))
            continue;
        for (size_t k = 0; k < schedule->passes.count; k++) {
            const Pass *other = &schedule->passes.items[k];
            const bool alike = shape_equal(&other->layout.shape, &layout->shape) &&
                               other->layout.row_axes == layout->row_axes;
            if (other == pass || (alike && planner->target->has_own_memory))
                layout->walks_down |= has_scope(other, SCOPE_COLUMN);
        }
    }
}

/* What the sinks over one shape read for each element. */
typedef struct {
    uint64_t bytes, bytes_down; /* the most of any sink, and of any that reduces columns */
    bool generated;
} Appetite;

static Appetite appetite_for(const Planner *planner, const Shape *shape)
{
    const Graph *graph = planner->graph;
    Appetite appetite = {.bytes = sizeof(float)};
    for (size_t i = 0; i < planner->sinks.count; i++) {
        const Sink *sink = &planner->sinks.items[i];
        if (!shape_equal(sink->shape, shape))
            continue;
        uint64_t bytes = 0;
        for (size_t k = 0; k < sink->accesses.count; k++) {
            const Access *access = &sink->accesses.items[k];
            if (access->node == NO_NODE)
                continue;
            const Node *source = graph_node(graph, graph_viewed(graph, access->node));
            bytes += access->bytes;
            appetite.generated |=
                source->kind == NODE_INPUT && input_is_generated(&graph->inputs[source->input]);
        }
        appetite.bytes = max_u64(appetite.bytes, bytes);
        if (sink->kind == SINK_REDUCTION &&
            sink->row_axes == graph_node(graph, sink->node)->reduction.axes)
            appetite.bytes_down = max_u64(appetite.bytes_down, max_u64(bytes, sizeof(float)));
    }
    return appetite;
}

/* A side of a tile of float32, for elements of `bytes`; 0 where there are none. */
static uint64_t scaled_side(uint32_t side, uint64_t bytes)
{
    return bytes ? side * sizeof(float) / bytes / TILE_STEP * TILE_STEP : 0;
}

/* Whether a product of real floats is taken over this shape. */
static bool has_real_product(const Planner *planner, const Shape *shape)
{
    for (size_t i = 0; i < planner->sinks.count; i++) {
        const Sink *sink = &planner->sinks.items[i];
        const Node *node = graph_node(planner->graph, sink->node);
        if (sink->kind == SINK_REDUCTION && shape_equal(sink->shape, shape) &&
            node->reduction.reducer->fold == FOLD_PRODUCT && kind_of(node->dtype) == KIND_REAL)
            return true;
    }
    return false;
}

/* Tall tiles keep column reductions' partial results few. Otherwise they only raise the least
 * memory that a pass needs, so their height falls as elements grow. All passes over a shape get the
 * same. */
TileLimits planner_tile_limits(const Planner *planner, const Shape *shape)
{
    const Appetite appetite = appetite_for(planner, shape);
    TileLimits limits = planner->target->tiles;
    limits.rows = (uint32_t)max_u64(scaled_side(limits.rows, appetite.bytes_down), TILE_STEP);
    limits.tall_rows = (uint32_t)scaled_side(limits.tall_rows, appetite.bytes_down);
    if (limits.fewest_flat_tiles) {
        while (limits.flat_columns < limits.streaming_flat_columns &&
               shape_size(shape) / limits.flat_columns >= 2 * (uint64_t)limits.fewest_flat_tiles)
            limits.flat_columns *= 2;
    } else if (!appetite.generated && shape_size(shape) >= BEYOND_CACHES / appetite.bytes) {
        limits.columns = (uint32_t)max_u64(
            scaled_side(limits.streaming_columns, appetite.bytes_down), limits.columns);
        limits.flat_columns = (uint32_t)max_u64(limits.streaming_flat_columns, limits.flat_columns);
    }
    /* Multiplying mantissas is several times faster than adding their logarithms. */
    if (planner->target->has_float64 && has_real_product(planner, shape)) {
        limits.flat_columns = factor_most_mantissas(TYPE_F64) / TILE_STEP * TILE_STEP;
        limits.columns = (uint32_t)min_u64(limits.columns, limits.flat_columns);
    }
    return limits;
}
