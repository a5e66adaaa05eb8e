/* Indexing, and the functions that only rearrange an array. */
#include "graph/lookups.h"

#include <inttypes.h>

int graph_axis(Graph *graph, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    return graph_fail(graph, "axis %" PRId64 " is out of bounds for an array of %d dimension%s",
                      axis, rank, rank == 1 ? "" : "s");
}

Axes graph_add_axis(Graph *graph, Axes axes, int64_t axis, int rank)
{
    const Axes bit = 1U << graph_axis(graph, axis, rank);
    if (axes & bit)
        graph_fail(graph, "axis %" PRId64 " is given twice", axis);
    return axes | bit;
}

static Axes axis_set(Graph *graph, const Integers *axes, int rank)
{
    Axes set = 0;
    for (int i = 0; i < axes->count; i++)
        set = graph_add_axis(graph, set, axes->items[i], rank);
    return set;
}

Shape graph_checked_shape(Graph *graph, const Shape *shape)
{
    if (shape->rank > MAX_RANK)
        graph_fail(graph, "an array may have at most %d dimensions", MAX_RANK);
    else if (!shape_is_within_limit(shape))
        graph_fail(graph, "shape %s has too many elements; the limit is 2^54",
                   shape_text(shape).text);
    return graph->status == STATUS_OK ? *shape : (Shape){0};
}

Shape graph_shape_of_sizes(Graph *graph, const Integers *sizes)
{
    Shape shape = {sizes->count, {0}};
    for (int axis = 0; axis < shape.rank; axis++) {
        if (sizes->items[axis] < 0)
            graph_fail(graph, "a size cannot be negative, as %" PRId64 " is", sizes->items[axis]);
        shape.dims[axis] = (uint64_t)sizes->items[axis];
    }
    return graph_checked_shape(graph, &shape);
}

Shape graph_common_shape(Graph *graph, const NodeId *ids, int count)
{
    Shape shape = {0};
    for (int k = 0; k < count; k++) {
        const Shape *next = &graph_node(graph, ids[k])->shape;
        if (!shape_broadcast(&shape, next, &shape))
            graph_fail(graph,
                       "shapes %s and %s do not broadcast; to line up a row's value with its row, "
                       "use keepdims=True or v[:, None]",
                       shape_text(&shape).text, shape_text(next).text);
    }
    return graph_checked_shape(graph, &shape);
}

/* Only a single number can wait to become a fraction. */
static NodeId view(Graph *graph, NodeId x, IndexMap map)
{
    if (graph->status != STATUS_OK)
        return 0;
    if (graph_node(graph, x)->may_be_fraction)
        x = graph_raise(graph, x, KIND_REAL);
    return graph_view(graph, x, &map);
}

static IndexMap whole(const Graph *graph, NodeId x)
{
    return index_map_dense(&graph_node(graph, x)->shape);
}

/* Past MAX_RANK, it only counts. */
static void append_axis(IndexMap *map, uint64_t length, int64_t step)
{
    if (map->shape.rank < MAX_RANK) {
        map->shape.dims[map->shape.rank] = length;
        map->steps[map->shape.rank] = step;
    }
    map->shape.rank++;
}

static int64_t clamp_bound(int64_t bound, int64_t open, int64_t length, bool backwards)
{
    if (bound == OPEN_END)
        return open;
    bound += bound < 0 ? length : 0;
    return bound < 0 ? -backwards : bound >= length ? length - backwards : bound;
}

static void append_slice(Graph *graph, IndexMap *map, Index slice, int64_t length, int64_t unit)
{
    const int64_t step = slice.step == OPEN_END ? 1 : slice.step;
    if (!step) {
        graph_fail(graph, "a slice's step cannot be 0");
        return;
    }
    const bool backwards = step < 0;
    const int64_t start = clamp_bound(slice.start, backwards ? length - 1 : 0, length, backwards);
    const int64_t stop = clamp_bound(slice.stop, backwards ? -1 : length, length, backwards);
    const int64_t reach = backwards ? start - stop : stop - start;
    const int64_t count = reach > 0 ? 1 + (reach - 1) / imaxabs(step) : 0;
    map->offset += count ? start * unit : 0;
    append_axis(map, (uint64_t)count, count > 1 ? step * unit : 0);
}

IndexMap graph_index_map(Graph *graph, const Shape *shape, const Index *indices, int count)
{
    int spare = shape->rank, ellipses = 0;
    for (int i = 0; i < count; i++) {
        spare -= indices[i].kind != INDEX_NEW_AXIS && indices[i].kind != INDEX_ELLIPSIS;
        ellipses += indices[i].kind == INDEX_ELLIPSIS;
    }
    if (ellipses > 1)
        graph_fail(graph, "an index may hold ... only once");
    if (spare < 0)
        graph_fail(graph, "there are too many indices for shape %s, which has %d dimension%s",
                   shape_text(shape).text, shape->rank, shape->rank == 1 ? "" : "s");
    const IndexMap source = index_map_dense(shape);
    IndexMap map = {0};
    for (int i = 0, axis = 0; i < count + !ellipses && graph->status == STATUS_OK; i++) {
        const Index index = i < count ? indices[i] : (Index){.kind = INDEX_ELLIPSIS};
        if (index.kind == INDEX_NEW_AXIS) {
            append_axis(&map, 1, 0);
        } else if (index.kind == INDEX_ELLIPSIS) {
            for (; spare > 0; spare--, axis++)
                append_axis(&map, shape->dims[axis], source.steps[axis]);
        } else if (index.kind == INDEX_ARRAY) {
            axis++;
        } else {
            const int64_t length = (int64_t)shape->dims[axis], unit = source.steps[axis];
            if (index.kind == INDEX_SLICE)
                append_slice(graph, &map, index, length, unit);
            else if (index.start >= -length && index.start < length)
                map.offset += (index.start < 0 ? index.start + length : index.start) * unit;
            else
                graph_fail(graph, "index %" PRId64 " is out of bounds for axis %d of shape %s",
                           index.start, axis, shape_text(shape).text);
            axis++;
        }
    }
    map.shape = graph_checked_shape(graph, &map.shape);
    return graph->status == STATUS_OK ? map : (IndexMap){0};
}

NodeId graph_index(Graph *graph, NodeId x, const Index *indices, int count)
{
    const Shape shape = graph_shape(graph, x);
    for (int i = 0; i < count; i++) {
        if (indices[i].kind == INDEX_ARRAY)
            return graph_look_up(graph, x, graph_index_places(graph, &shape, indices, count));
    }
    return view(graph, x, graph_index_map(graph, &shape, indices, count));
}

NodeId graph_element(Graph *graph, NodeId x, int64_t index)
{
    return graph_index(graph, x, &(Index){.kind = INDEX_NUMBER, .start = index}, 1);
}

NodeId graph_slice(Graph *graph, NodeId x, int axis, uint64_t start, uint64_t count)
{
    const IndexMap map = whole(graph, x);
    return view(graph, x, index_map_slice(&map, axis, start, 1, count));
}

NodeId graph_transpose(Graph *graph, NodeId x, const Integers *axes)
{
    const IndexMap map = whole(graph, x);
    if (!axes)
        return view(graph, x, index_map_reverse_axes(&map));
    if (axes->count != map.shape.rank)
        return graph_fail(graph, "give each of the %d axes of shape %s once", map.shape.rank,
                          shape_text(&map.shape).text);
    int order[MAX_RANK] = {0};
    axis_set(graph, axes, axes->count);
    for (int i = 0; i < axes->count; i++)
        order[i] = graph_axis(graph, axes->items[i], axes->count);
    return view(graph, x, index_map_permute(&map, order));
}

NodeId graph_move_axes(Graph *graph, NodeId x, const Integers *from, const Integers *to)
{
    const int rank = graph_shape(graph, x).rank;
    const Axes moved = axis_set(graph, from, rank), taken = axis_set(graph, to, rank);
    if (from->count != to->count || graph->status != STATUS_OK)
        return graph_fail(graph, "give a destination for each source");
    Integers order = {rank, {0}};
    for (int i = 0; i < from->count; i++)
        order.items[graph_axis(graph, to->items[i], rank)] = from->items[i];
    for (int axis = 0, place = 0; axis < rank; axis++) {
        while (taken >> place & 1)
            place++;
        if (!(moved >> axis & 1))
            order.items[place++] = axis;
    }
    return graph_transpose(graph, x, &order);
}

NodeId graph_swap_axes(Graph *graph, NodeId x, int64_t first, int64_t second)
{
    const int rank = graph_shape(graph, x).rank;
    first = graph_axis(graph, first, rank);
    if (first == graph_axis(graph, second, rank))
        return x;
    return graph_move_axes(graph, x, &(Integers){2, {first, second}},
                           &(Integers){2, {second, first}});
}

NodeId graph_squeeze(Graph *graph, NodeId x, const Integers *axes)
{
    const Shape shape = graph_shape(graph, x);
    const Axes named = axes ? axis_set(graph, axes, shape.rank) : 0;
    Shape kept = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axes ? !(named >> axis & 1) : shape.dims[axis] != 1)
            kept.dims[kept.rank++] = shape.dims[axis];
        else if (shape.dims[axis] != 1)
            return graph_fail(graph, "axis %d of shape %s is not of length 1, so it must stay",
                              axis, shape_text(&shape).text);
    }
    return graph_with_shape(graph, x, &kept);
}

NodeId graph_insert_axes(Graph *graph, NodeId id, Axes inserted)
{
    const Shape before = graph_shape(graph, id);
    Shape shape = {before.rank + __builtin_popcount(inserted), {0}};
    for (int axis = 0, from = 0; axis < shape.rank && axis < MAX_RANK; axis++)
        shape.dims[axis] = inserted >> axis & 1 ? 1 : before.dims[from++];
    return graph_with_shape(graph, id, &shape);
}

NodeId graph_expand_dims(Graph *graph, NodeId x, const Integers *axes)
{
    const int rank = graph_shape(graph, x).rank + axes->count;
    return graph_insert_axes(graph, x, axis_set(graph, axes, rank));
}

NodeId graph_flip(Graph *graph, NodeId x, const Integers *axes)
{
    IndexMap map = whole(graph, x);
    const Axes flipped = axes ? axis_set(graph, axes, map.shape.rank) : shape_all_axes(&map.shape);
    for (int axis = 0; axis < map.shape.rank; axis++) {
        if (flipped >> axis & 1 && map.shape.dims[axis])
            map = index_map_slice(&map, axis, map.shape.dims[axis] - 1, -1, map.shape.dims[axis]);
    }
    return view(graph, x, map);
}

NodeId graph_with_shape(Graph *graph, NodeId x, const Shape *shape)
{
    const Shape checked = graph_checked_shape(graph, shape);
    return view(graph, x, index_map_dense(&checked));
}

NodeId graph_reshape(Graph *graph, NodeId x, const Integers *sizes)
{
    const Shape before = graph_shape(graph, x);
    Integers given = *sizes;
    int unknown = -1;
    for (int axis = 0; axis < given.count; axis++) {
        if (given.items[axis] != -1)
            continue;
        if (unknown >= 0)
            return graph_fail(graph, "only one size may be -1");
        given.items[unknown = axis] = 1;
    }
    Shape shape = graph_shape_of_sizes(graph, &given);
    const uint64_t size = shape_size(&before), rest = shape_size(&shape);
    if (unknown < 0 && rest != size)
        return graph_fail(graph, "shape %s cannot become %s, which has another number of elements",
                          shape_text(&before).text, shape_text(&shape).text);
    if (unknown >= 0 && (!rest || size % rest))
        return graph_fail(graph,
                          "no size fits the -1: shape %s does not divide into parts of %" PRIu64,
                          shape_text(&before).text, rest);
    if (unknown >= 0)
        shape.dims[unknown] = size / rest;
    return graph_with_shape(graph, x, &shape);
}

NodeId graph_ravel(Graph *graph, NodeId x)
{
    return graph_with_shape(graph, x, &(Shape){1, {shape_size(&graph_node(graph, x)->shape)}});
}

NodeId graph_broadcast(Graph *graph, NodeId x, const Shape *shape)
{
    const Shape from = graph_shape(graph, x), to = graph_checked_shape(graph, shape);
    Shape both;
    if (!shape_broadcast(&from, &to, &both) || !shape_equal(&both, &to))
        return graph_fail(graph, "shape %s does not broadcast to %s", shape_text(&from).text,
                          shape_text(&to).text);
    return view(graph, x, index_map_broadcast(&from, &to));
}

NodeId graph_windows(Graph *graph, NodeId x, int axis, int64_t size)
{
    IndexMap map = whole(graph, x);
    const int64_t length = (int64_t)map.shape.dims[axis];
    if (size < 0 || size > length)
        return graph_fail(graph,
                          "a window's size must be from 0 to %" PRId64 ", the length of axis %d",
                          length, axis);
    map.shape.dims[axis] = (uint64_t)(length - size + 1);
    append_axis(&map, (uint64_t)size, map.steps[axis]);
    map.shape = graph_checked_shape(graph, &map.shape);
    return view(graph, x, map);
}

NodeId graph_diagonal(Graph *graph, NodeId x, int64_t offset, int64_t first, int64_t second)
{
    const IndexMap source = whole(graph, x);
    const int rank = source.shape.rank;
    if (rank < 2)
        return graph_fail(graph, "a diagonal needs two dimensions, but the shape is %s",
                          shape_text(&source.shape).text);
    const Axes both = axis_set(graph, &(Integers){2, {first, second}}, rank);
    const int down = graph_axis(graph, first, rank), across = graph_axis(graph, second, rank);
    const int64_t row = offset < 0 ? -offset : 0, column = offset > 0 ? offset : 0;
    const int64_t count =
        (int64_t)max_i128(0, min_i128((Int128)source.shape.dims[down] - row,
                                      (Int128)source.shape.dims[across] - column));
    IndexMap map = {.offset = count ? row * source.steps[down] + column * source.steps[across] : 0};
    for (int axis = 0; axis < rank; axis++) {
        if (!(both >> axis & 1))
            append_axis(&map, source.shape.dims[axis], source.steps[axis]);
    }
    append_axis(&map, (uint64_t)count, source.steps[down] + source.steps[across]);
    return view(graph, x, map);
}
