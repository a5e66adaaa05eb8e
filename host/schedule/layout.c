#include "schedule/layout.h"

enum { NARROW_COLUMNS = 16, MANY_ROWS = 256, SHORTEST_RUN = 32, SMALLEST_SLAB = 2048 };

/* The elements of the axes after the last row axis. */
static uint64_t last_axes_extent(const Layout *layout)
{
    uint64_t extent = 1;
    for (int axis = layout->shape.rank - 1; axis >= 0 && !(layout->row_axes >> axis & 1); axis--)
        extent *= layout->shape.dims[axis];
    return extent;
}

/* Rows that fit one tile stay whole, since they may be reduced and used within it. */
static void make_tiles_tall(Layout *layout, const TileLimits *limits)
{
    if (layout->columns > limits->columns)
        layout->tile_columns = (uint32_t)min_u64(layout->tile_columns, limits->tall_columns);
    /* A tile stays within the memory that a narrow one may take. */
    const uint64_t most_rows =
        min_u64(min_u64(layout->rows, limits->tall_rows),
                (uint64_t)limits->tall_rows * limits->tall_columns / layout->tile_columns);
    while (2 * (uint64_t)layout->tile_rows <= most_rows &&
           layout_tiles_down(layout) * layout_tiles_across(layout) >=
               2 * (uint64_t)limits->fewest_tall_tiles)
        layout->tile_rows *= 2;
}

Layout layout_make(const Shape *shape, Axes row_axes, const TileLimits *limits)
{
    Layout layout = {.shape = *shape, .row_axes = row_axes};
    layout.rows = shape_extent(shape, row_axes);
    layout.columns = shape_extent(shape, layout_column_axes(&layout));
    const uint32_t widest = layout.rows > 1 ? limits->columns : limits->flat_columns;
    layout.tile_rows = (uint32_t)max_u64(min_u64(layout.rows, limits->rows), 1);
    layout.tile_columns = (uint32_t)max_u64(min_u64(layout.columns, widest), 1);
    if (limits->tall_rows && layout.rows > limits->rows)
        make_tiles_tall(&layout, limits);
    const uint64_t run = last_axes_extent(&layout);
    if (limits->follows_last_axes && run >= SHORTEST_RUN && run < layout.tile_columns &&
        run * layout.tile_rows >= SMALLEST_SLAB)
        layout.tile_columns = (uint32_t)run;
    return layout;
}

bool row_axes_make_slabs(const Shape *shape, Axes row_axes, const TileLimits *limits)
{
    const Layout layout = layout_make(shape, row_axes, limits);
    return limits->follows_last_axes && row_axes &&
           row_axes_are_natural(row_axes | (row_axes - 1)) &&
           layout.tile_columns < layout.columns && layout.tile_columns == last_axes_extent(&layout);
}

bool layout_equal(const Layout *a, const Layout *b)
{
    return shape_equal(&a->shape, &b->shape) && a->row_axes == b->row_axes &&
           a->tile_rows == b->tile_rows && a->walks_down == b->walks_down;
}

bool rows_are_narrow(const Shape *shape, Axes row_axes)
{
    return shape_extent(shape, shape_all_axes(shape) & ~row_axes) < NARROW_COLUMNS &&
           shape_extent(shape, row_axes) >= MANY_ROWS;
}

bool row_axes_are_transposed(const Shape *shape, Axes row_axes)
{
    const Axes column_axes = shape_all_axes(shape) & ~row_axes;
    return row_axes_are_natural(column_axes) && rows_are_narrow(shape, column_axes);
}

/* The last axis goes with the columns, where elements lie side by side, unless that leaves most
 * lanes idle: then transposing the chunks costs less. */
Axes row_axes_for_reduction(const Shape *shape, Axes reduced)
{
    const Axes all = shape_all_axes(shape);
    const Axes rows = reduced >> (shape->rank - 1) ? all & ~reduced : reduced;
    return rows_are_narrow(shape, rows) ? all & ~rows : rows;
}

Spread operand_spread(const Shape *operand, const Shape *shape, Axes axes)
{
    bool changes = false, repeats = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int own = axis - (shape->rank - operand->rank);
        if (axes >> axis & 1 && shape->dims[axis] != 1)
            *(own >= 0 && operand->dims[own] != 1 ? &changes : &repeats) = true;
    }
    return !repeats ? SPREAD_FULL : changes ? SPREAD_MIXED : SPREAD_NONE;
}
