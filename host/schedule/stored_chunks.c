/* Fits a pass's walk and tiles to inputs that are stored in chunks, so that few of those are partly
 * read at any time. No budget has a say, since tiles decide the last bits of a sum. */
#include "schedule/planner.h"

#include <stdlib.h>

/* An input of this size is left as any other would be, and so is a band. */
#define SMALL_BYTES (8 * MIB)
/* A vector of rows. Only in a device's buffer must a tile's rows start at a wider boundary. */
#define FEWEST_ROWS_ON_HOST 16

/* How far a stored chunk reaches over the rows, and over the columns, of a pass. */
typedef struct {
    uint64_t rows, columns;
    uint64_t element_size; /* 0 if the pass reads no large input in chunks */
} Reach;

/* The steps of an axis from a chunk's first element to its last. */
static uint64_t reach_along(const IndexMap *chunk, uint64_t step, uint64_t length)
{
    uint64_t reach = 1;
    for (int axis = 0; step && axis < chunk->shape.rank; axis++) {
        const uint64_t stride = (uint64_t)chunk->steps[axis];
        if (stride < step * length && chunk->shape.dims[axis] > 1)
            reach = max_u64(reach, chunk->shape.dims[axis] * stride / step);
    }
    return min_u64(reach, length);
}

/* The same over several axes, which count in C order. */
static uint64_t reach_over(const IndexMap *chunk, const IndexMap *memory, Axes axes)
{
    uint64_t reach = 1, inner = 1;
    for (int axis = memory->shape.rank - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1))
            continue;
        const uint64_t length = memory->shape.dims[axis];
        const uint64_t own = reach_along(chunk, (uint64_t)llabs(memory->steps[axis]), length);
        reach = own > 1 ? own * inner : reach;
        inner *= length;
    }
    return reach;
}

static Reach reach_in(const Planner *planner, size_t pass, const Layout *layout)
{
    const Graph *graph = planner->graph;
    Reach reach = {0};
    for (const Sink *sink = planner->sinks.items;
         sink < planner->sinks.items + planner->sinks.count; sink++) {
        if (sink->kind == SINK_STEP || sink->pass != pass ||
            sink->level != planner->groups.items[pass].level)
            continue;
        for (size_t k = 0; k < sink->accesses.count; k++) {
            const Access *access = &sink->accesses.items[k];
            const Node *source = access->bytes && access->node != NO_NODE
                                     ? graph_node(graph, graph_viewed(graph, access->node))
                                     : NULL;
            if (!source || source->kind != NODE_INPUT)
                continue;
            const InputType *input = &graph->inputs[source->input];
            if (!input->chunk.shape.rank ||
                shape_size(&input->shape) * access->bytes <= SMALL_BYTES)
                continue;
            reach.rows =
                max_u64(reach.rows, reach_over(&input->chunk, &access->memory, layout->row_axes));
            reach.columns = max_u64(reach.columns, reach_over(&input->chunk, &access->memory,
                                                              layout_column_axes(layout)));
            reach.element_size = max_u64(reach.element_size, access->bytes);
        }
    }
    return reach;
}

/* The elements of the chunks that are partly read, going across the bands or down the strips. */
static uint64_t open_across(const Layout *layout, Reach reach)
{
    return max_u64(layout->tile_rows * reach.columns, (reach.rows - 1) * layout->columns);
}

static uint64_t open_down(const Layout *layout, Reach reach)
{
    return max_u64(layout->tile_columns * reach.rows, (reach.columns - 1) * layout->rows);
}

void planner_fit_tiles_to_chunks(const Planner *planner, size_t pass, Layout *layout)
{
    const Reach reach = reach_in(planner, pass, layout);
    const uint32_t step = planner->target->has_own_memory ? TILE_STEP : FEWEST_ROWS_ON_HOST;
    while (layout->tile_rows > step && layout->tile_rows / 2 >= reach.rows &&
           reach.columns > layout->tile_columns &&
           layout->tile_rows * reach.columns * reach.element_size > SMALL_BYTES)
        layout->tile_rows = (uint32_t)round_up(layout->tile_rows / 2, step);
}

void planner_fit_walk_to_chunks(const Planner *planner, size_t index, Pass *pass)
{
    Layout *layout = &pass->layout;
    const Reach reach = reach_in(planner, index, layout);
    pass->open_share = 1;
    if (!reach.element_size || !shape_size(&layout->shape))
        return;
    const uint64_t across = open_across(layout, reach), down = open_down(layout, reach);
    const uint64_t chosen = layout->walks_down ? down : across;
    const bool has_one_band = layout_tiles_down(layout) <= 1; /* so both walks are the same */
    if (!has_one_band && chosen * reach.element_size > SMALL_BYTES)
        layout->walks_down = down < across;
    pass->open_share = (double)(layout->walks_down || has_one_band ? down : across) /
                       ((double)layout->rows * (double)layout->columns);
}
