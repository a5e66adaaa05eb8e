#include "runtime/product_part.h"

#include "runtime/chunk.h"

bool part_converts(const ProductStep *step, Part part, const Tensor *array)
{
    return array->kind == STORAGE_RANDOM ||
           dtype_of_part(array->dtype) != precision_dtype(step_precision(step, part));
}

bool part_bind(const ProductStep *step, Part part, const Tensor *array, BoundPart *bound)
{
    const IndexMap memory = tensor_memory(array);
    bound->array = array;
    return index_map_compose(&step->parts[part].map, &memory, &bound->bytes);
}

int64_t part_offset(const IndexMap *bytes, uint64_t index)
{
    int64_t offset = bytes->offset;
    for (int axis = bytes->shape.rank - 3; axis >= 0; axis--) {
        offset += (int64_t)(index % bytes->shape.dims[axis]) * bytes->steps[axis];
        index /= bytes->shape.dims[axis];
    }
    return offset;
}

View part_view(const ProductStep *step, Part part, const BoundPart *bound, uint64_t index)
{
    const IndexMap *bytes = &bound->bytes;
    const int down = bytes->shape.rank - 2, across = down + 1;
    return (View){.array = bound->array,
                  .element_size = dtype_size(bound->array->dtype),
                  .down = {1, {bytes->shape.dims[down]}, {bytes->steps[down]}},
                  .across = {1, {bytes->shape.dims[across]}, {bytes->steps[across]}},
                  .offset = part_offset(bytes, index),
                  .converts = part_converts(step, part, bound->array),
                  .precision = step_precision(step, part)};
}

/* In a device's buffer, a multiple of a padded row leaves room for each row's padding. */
bool part_is_in_reach(const ProductStep *step, Part part, const BoundPart *bound)
{
    const Tensor *array = bound->array;
    const IndexMap *bytes = &bound->bytes;
    const bool on_device = array->kind == STORAGE_DEVICE;
    if ((array->kind != STORAGE_HOST && !on_device) || array->swapped ||
        part_converts(step, part, array))
        return false;
    const int down = bytes->shape.rank - 2;
    const Box whole = step_whole(step);
    const Rectangle area = step_area(step, part, &whole);
    const uint64_t size = dtype_part_size(array->dtype);
    if ((area.columns > parts_of_element(array) &&
         bytes->steps[down + 1] != (int64_t)dtype_size(array->dtype)) ||
        (area.rows > 1 && bytes->steps[down] < (int64_t)(area.columns * size)))
        return false;
    uint64_t offsets = (uint64_t)bytes->offset + (on_device ? 0 : (uintptr_t)array->data);
    for (int axis = 0; axis <= down; axis++)
        offsets |= bytes->shape.dims[axis] > 1 ? (uint64_t)bytes->steps[axis] : 0;
    const bool is_packed = part == PART_BIAS && step->form.bias == BIAS_ACROSS_ROW;
    return offsets % (on_device && !is_packed ? padded_line_bytes(1, size) : size) == 0;
}
