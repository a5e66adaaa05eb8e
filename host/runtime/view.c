#include "runtime/view.h"

#include <stdlib.h>

static void extend(Extent *extent, uint64_t length, int64_t stride)
{
    if (extent->rank && extent->strides[extent->rank - 1] == stride * (int64_t)length)
        length *= extent->dims[--extent->rank];
    extent->dims[extent->rank] = length;
    extent->strides[extent->rank++] = stride;
}

/* Cuts each of the map's axes where it runs from one of the array's axes into the next, as the
 * ravel of padded rows does. Both pieces go with the rows if the axis did. */
static void cut_axes(IndexMap *map, Axes *row_axes, const Shape *array)
{
    Shape *shape = &map->shape;
    uint64_t span = 1;
    for (int own = array->rank - 1; own > 0; own--) {
        span *= array->dims[own];
        for (int axis = 0; axis < shape->rank && shape->rank < MAX_RANK; axis++) {
            const uint64_t step = (uint64_t)llabs(map->steps[axis]);
            const uint64_t run = step && span % step == 0 ? span / step : 1;
            if (run == 1 || run >= shape->dims[axis] || shape->dims[axis] % run)
                continue;
            for (int later = shape->rank++; later > axis; later--) {
                shape->dims[later] = shape->dims[later - 1];
                map->steps[later] = map->steps[later - 1];
            }
            shape->dims[axis] /= run;
            shape->dims[axis + 1] = run;
            map->steps[axis] *= (int64_t)run;
            *row_axes = (*row_axes & ((2U << axis) - 1)) | *row_axes >> axis << (axis + 1);
        }
    }
}

bool view_init(View *view, const Tensor *array, const IndexMap *map, size_t element_size,
               const Layout *layout)
{
    IndexMap outer = map ? *map : index_map_dense(&layout->shape);
    Axes row_axes = layout->row_axes;
    IndexMap memory = index_map_dense(&array->shape);
    for (int axis = 0; axis < memory.shape.rank; axis++)
        memory.steps[axis] = array->kind == STORAGE_RANDOM
                                 ? memory.steps[axis] * (int64_t)element_size
                                 : array->strides[axis];
    *view = (View){array, element_size,
                   .is_part = shape_size(&layout->shape) < shape_size(&array->shape)};
    if (!index_map_compose(&outer, &memory, &memory)) {
        cut_axes(&outer, &row_axes, &array->shape);
        if (!index_map_compose(&outer, &memory, &memory))
            return false;
    }
    view->offset = memory.offset;
    for (int axis = 0; axis < outer.shape.rank; axis++) {
        if (outer.shape.dims[axis] != 1)
            extend(row_axes >> axis & 1 ? &view->down : &view->across, outer.shape.dims[axis],
                   memory.steps[axis]);
    }
    return true;
}
