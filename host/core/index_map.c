#include "core/index_map.h"

IndexMap index_map_dense(const Shape *shape)
{
    return index_map_broadcast(shape, shape);
}

IndexMap index_map_broadcast(const Shape *from, const Shape *to)
{
    IndexMap map = {.shape = *to};
    int64_t step = 1;
    for (int axis = to->rank - 1, own = from->rank - 1; own >= 0; axis--, own--) {
        map.steps[axis] = from->dims[own] == 1 ? 0 : step;
        step *= (int64_t)max_u64(from->dims[own], 1);
    }
    return map;
}

IndexMap index_map_permute(const IndexMap *map, const int *axes)
{
    IndexMap result = *map;
    for (int axis = 0; axis < map->shape.rank; axis++) {
        result.shape.dims[axis] = map->shape.dims[axes[axis]];
        result.steps[axis] = map->steps[axes[axis]];
    }
    return result;
}

IndexMap index_map_reverse_axes(const IndexMap *map)
{
    int axes[MAX_RANK] = {0};
    for (int axis = 0; axis < map->shape.rank; axis++)
        axes[axis] = map->shape.rank - 1 - axis;
    return index_map_permute(map, axes);
}

IndexMap index_map_slice(const IndexMap *map, int axis, uint64_t start, int64_t step,
                         uint64_t count)
{
    IndexMap result = *map;
    result.offset += count ? (int64_t)start * map->steps[axis] : 0;
    result.steps[axis] = count > 1 ? step * map->steps[axis] : 0;
    result.shape.dims[axis] = count;
    return result;
}

/* The same elements with as few axes as possible. */
static IndexMap join_axes(const IndexMap *map)
{
    IndexMap joined = {.offset = map->offset};
    Shape *shape = &joined.shape;
    for (int axis = 0; axis < map->shape.rank; axis++) {
        uint64_t length = map->shape.dims[axis];
        if (length == 1)
            continue;
        if (shape->rank && joined.steps[shape->rank - 1] == map->steps[axis] * (int64_t)length)
            length *= shape->dims[--shape->rank];
        joined.steps[shape->rank] = map->steps[axis];
        shape->dims[shape->rank++] = length;
    }
    return joined;
}

static void unravel(const Shape *shape, int64_t element, int64_t *index)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        index[axis] = element % (int64_t)shape->dims[axis];
        element /= (int64_t)shape->dims[axis];
    }
}

/* One step along each outer axis shows how it moves the inner indices. That holds for all of its
 * steps if no inner index leaves its range. */
bool index_map_compose(const IndexMap *outer, const IndexMap *inner, IndexMap *result)
{
    IndexMap composed = {.shape = outer->shape};
    if (!shape_size(&outer->shape)) {
        *result = index_map_dense(&outer->shape);
        return true;
    }
    const IndexMap source = join_axes(inner);
    int64_t first[MAX_RANK], second[MAX_RANK];
    __int128 lowest[MAX_RANK], highest[MAX_RANK];
    unravel(&source.shape, outer->offset, first);
    composed.offset = source.offset;
    for (int own = 0; own < source.shape.rank; own++) {
        composed.offset += first[own] * source.steps[own];
        lowest[own] = highest[own] = first[own];
    }
    for (int axis = 0; axis < outer->shape.rank; axis++) {
        if (outer->shape.dims[axis] == 1)
            continue;
        unravel(&source.shape, outer->offset + outer->steps[axis], second);
        for (int own = 0; own < source.shape.rank; own++) {
            const int64_t move = second[own] - first[own];
            composed.steps[axis] += move * source.steps[own];
            (move < 0 ? lowest : highest)[own] += (__int128)move * (outer->shape.dims[axis] - 1);
            if (lowest[own] < 0 || highest[own] >= source.shape.dims[own])
                return false;
        }
    }
    *result = composed;
    return true;
}

bool index_map_equal(const IndexMap *a, const IndexMap *b)
{
    if (!shape_equal(&a->shape, &b->shape))
        return false;
    bool equal = a->offset == b->offset;
    for (int axis = 0; axis < a->shape.rank; axis++)
        equal &= a->steps[axis] == b->steps[axis] || a->shape.dims[axis] == 1;
    return equal || !shape_size(&a->shape);
}

bool index_map_is_dense(const IndexMap *map)
{
    const IndexMap dense = index_map_dense(&map->shape);
    return index_map_equal(map, &dense);
}

bool index_map_is_whole(const IndexMap *map, const Shape *source)
{
    return index_map_is_dense(map) && shape_size(&map->shape) == shape_size(source);
}

Shape index_map_distinct_shape(const IndexMap *map)
{
    Shape shape = map->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!map->steps[axis] && shape.dims[axis])
            shape.dims[axis] = 1;
    }
    return shape;
}
