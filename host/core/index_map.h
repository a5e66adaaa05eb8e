/* Views as index arithmetic. Element (i, j, ...) of a view is the element
 *     offset + i * steps[0] + j * steps[1] + ...
 * of its source, counted in C order. With steps in bytes, the same type describes memory. */
#ifndef OFFLOAD_CORE_INDEX_MAP_H
#define OFFLOAD_CORE_INDEX_MAP_H

#include "core/shape.h"

typedef struct {
    Shape shape;
    int64_t offset, steps[MAX_RANK];
} IndexMap;

/* All of a source in C order, which is also any reshape of it. */
IndexMap index_map_dense(const Shape *shape);
/* `from` broadcasts to `to`. */
IndexMap index_map_broadcast(const Shape *from, const Shape *to);
/* Axis i of the result is the map's `axes[i]`. */
IndexMap index_map_permute(const IndexMap *map, const int *axes);
IndexMap index_map_reverse_axes(const IndexMap *map);
/* Along one axis, `count` elements from `start` on, `step` apart. They must exist. */
IndexMap index_map_slice(const IndexMap *map, int axis, uint64_t start, int64_t step,
                         uint64_t count);

/* The view `outer` of the view `inner`. False if no steps describe it, as for the ravel of a
 * transpose. */
bool index_map_compose(const IndexMap *outer, const IndexMap *inner, IndexMap *result);

/* These two pay no heed to steps that are never taken. */
bool index_map_equal(const IndexMap *a, const IndexMap *b);
bool index_map_is_dense(const IndexMap *map);
/* Whether it shows all of a source in C order, so that it is at most a reshape. */
bool index_map_is_whole(const IndexMap *map, const Shape *source);

/* Its shape, with 1 for each axis along which it only repeats. */
Shape index_map_distinct_shape(const IndexMap *map);

#endif
