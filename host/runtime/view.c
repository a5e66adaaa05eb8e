#include "runtime/view.h"

static void extend(Extent *extent, uint64_t length, int64_t stride)
{
    if (extent->rank && extent->strides[extent->rank - 1] == stride * (int64_t)length)
        length *= extent->dims[--extent->rank];
    extent->dims[extent->rank] = length;
    extent->strides[extent->rank++] = stride;
}

void view_init(View *view, const Tensor *array, const Shape *shape, size_t element_size,
               const Layout *layout)
{
    /* The axes longer than 1 are the same in `shape` and in the array, in order. */
    int64_t strides[MAX_RANK] = {0};
    int64_t dense = (int64_t)element_size;
    for (int axis = layout->shape.rank - 1, own = shape->rank - 1, stored = array->shape.rank - 1;
         own >= 0; axis--, own--) {
        if (shape->dims[own] == 1)
            continue;
        while (array->shape.dims[stored] == 1)
            stored--;
        strides[axis] = array->kind == STORAGE_RANDOM ? dense : array->strides[stored];
        dense *= (int64_t)array->shape.dims[stored--];
    }

    view->array = array;
    view->element_size = element_size;
    view->down.rank = view->across.rank = 0;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (layout->shape.dims[axis] != 1)
            extend(layout->row_axes >> axis & 1 ? &view->down : &view->across,
                   layout->shape.dims[axis], strides[axis]);
    }
}
