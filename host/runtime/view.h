/* An array as a pass sees it: broadcast to the pass's shape, and laid out as rows and columns. */
#ifndef OFFLOAD_RUNTIME_VIEW_H
#define OFFLOAD_RUNTIME_VIEW_H

#include "backend/backend.h"
#include "io/tensor.h"
#include "schedule/layout.h"

typedef struct {
    uint64_t row, column, rows, columns;
} Rectangle;

typedef struct {
    const Tensor *array;
    size_t element_size;
    Extent down, across;
    int64_t offset; /* of its first element, from the array's */
    bool is_part;   /* it has fewer elements than the array */
    /* Reading rounds its numbers to `precision`, once and to even, and refuses one that overflows.
     * Random bits become numbers in [-1, 1). It then has one axis each way, and no negative stride.
     */
    bool converts;
    Precision precision;
    size_t cell_size; /* if not 0, the elements of plain rows lie so many bytes apart */
} View;

/* `map` has the layout's shape; NULL stands for the whole array. A generated array counts as dense,
 * with `element_size` bytes of random bits for each element. False if no strides describe it. */
bool view_init(View *view, const Tensor *array, const IndexMap *map, size_t element_size,
               const Layout *layout);

static inline int64_t extent_stride(const Extent *extent)
{
    return extent->rank ? extent->strides[0] : 0;
}

/* Whether each row's elements lie side by side (or are one element), and rows are evenly spaced.
 * Only then does extent_stride describe the view. */
static inline bool view_is_plain(const View *view)
{
    const int64_t across = extent_stride(&view->across);
    return view->down.rank <= 1 && extent_stride(&view->down) >= 0 && view->across.rank <= 1 &&
           (across == 0 || across == (int64_t)view->element_size);
}

/* Whether it is plain within each tile, and the tiles across are evenly spaced. */
static inline bool view_is_in_slabs(const View *view, const Layout *layout)
{
    const Extent *across = &view->across;
    return view->down.rank <= 1 && extent_stride(&view->down) >= 0 && across->rank == 2 &&
           across->strides[0] >= 0 && across->dims[1] == layout->tile_columns &&
           across->strides[1] == (int64_t)view->element_size;
}

/* The bytes from the array's first element to the rectangle's, in a view that is plain or in slabs.
 */
static inline uint64_t view_offset(const View *view, const Rectangle *rectangle)
{
    const uint64_t slab = view->across.rank == 2 ? view->across.dims[1] : 1;
    return (uint64_t)view->offset + rectangle->row * (uint64_t)extent_stride(&view->down) +
           rectangle->column / slab * (uint64_t)extent_stride(&view->across);
}

/* For an array in a device's buffer: the copy of a rectangle to rows there. */
static inline DeviceCopy view_copy(const View *view, const Rectangle *area, uint64_t to,
                                   uint64_t pitch)
{
    return (DeviceCopy){.from = (uintptr_t)view->array->data + (uint64_t)view->offset,
                        .down = view->down,
                        .across = view->across,
                        .row = area->row,
                        .column = area->column,
                        .rows = area->rows,
                        .columns = area->columns,
                        .to = to,
                        .pitch = pitch,
                        .element_size = (uint32_t)view->element_size};
}

/* The same the other way, from rows there to the rectangle. */
static inline DeviceCopy view_scatter(const View *view, const Rectangle *area, uint64_t from,
                                      uint64_t pitch)
{
    DeviceCopy copy = view_copy(view, area, from, pitch);
    copy.scatters = true;
    copy.origin = (uintptr_t)view->array->data;
    return copy;
}

#endif
