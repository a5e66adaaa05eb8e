/* How a pass sees its arrays: whatever their rank, as rows and columns cut into tiles. */
#ifndef OFFLOAD_SCHEDULE_LAYOUT_H
#define OFFLOAD_SCHEDULE_LAYOUT_H

#include "core/shape.h"
#include "program/program.h"

typedef struct {
    Shape shape;
    Axes row_axes; /* these number the rows, in C order; the others number the columns */
    uint64_t rows, columns;
    uint32_t tile_rows, tile_columns;
    /* Tiles are taken a strip of columns at a time, rather than a band of rows. */
    bool walks_down;
} Layout;

Layout layout_make(const Shape *shape, Axes row_axes, const TileLimits *limits);
bool layout_equal(const Layout *a, const Layout *b);

/* Whether going along the rows in turn is going through the array in C order. */
static inline bool row_axes_are_natural(Axes row_axes)
{
    return (row_axes & (row_axes + 1)) == 0;
}

/* Whether the rows are the array's last few axes, and so few that every chunk has them all. */
bool row_axes_are_transposed(const Shape *shape, Axes row_axes);

/* Whether the rows are neighbouring middle axes, and a tile is as wide as the axes after them. */
bool row_axes_make_slabs(const Shape *shape, Axes row_axes, const TileLimits *limits);
/* The row axes that make a reduction over some, but not all, axes one of rows or of columns. */
Axes row_axes_for_reduction(const Shape *shape, Axes reduced);
/* Whether these rows are too short to fill a vector. */
bool rows_are_narrow(const Shape *shape, Axes row_axes);

/* How an operand that broadcasts to `shape` changes along some of its axes. */
typedef enum { SPREAD_FULL, SPREAD_NONE, SPREAD_MIXED } Spread;
Spread operand_spread(const Shape *operand, const Shape *shape, Axes axes);

static inline Axes layout_column_axes(const Layout *layout)
{
    return shape_all_axes(&layout->shape) & ~layout->row_axes;
}

static inline uint64_t layout_tiles_down(const Layout *layout)
{
    return divide_up(layout->rows, layout->tile_rows);
}

static inline uint64_t layout_tiles_across(const Layout *layout)
{
    return divide_up(layout->columns, layout->tile_columns);
}

#endif
