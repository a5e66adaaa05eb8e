#include "runtime/view.h"

static void extend(Extent *extent, uint64_t length, int64_t stride)
{
    if (extent->rank && extent->strides[extent->rank - 1] == stride * (int64_t)length)
        length *= extent->dims[--extent->rank];
    extent->dims[extent->rank] = length;
    extent->strides[extent->rank++] = stride;
}

bool view_init(View *view, const Tensor *array, const IndexMap *map, size_t element_size,
               const Layout *layout)
{
    const IndexMap whole = index_map_dense(&layout->shape);
    IndexMap memory = index_map_dense(&array->shape);
    for (int axis = 0; axis < memory.shape.rank; axis++)
        memory.steps[axis] = array->kind == STORAGE_RANDOM
                                 ? memory.steps[axis] * (int64_t)element_size
                                 : array->strides[axis];
    *view = (View){array, element_size,
                   .is_part = shape_size(&layout->shape) < shape_size(&array->shape)};
    if (!index_map_compose(map ? map : &whole, &memory, &memory))
        return false;
    view->offset = memory.offset;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (layout->shape.dims[axis] != 1)
            extend(layout->row_axes >> axis & 1 ? &view->down : &view->across,
                   layout->shape.dims[axis], memory.steps[axis]);
    }
    return true;
}
