/* Arrays that are made from a number, or put together from others. */
#include "graph/arrays.h"

#include <inttypes.h>
#include <math.h>

/* A stack of up to so many elements picks them with `where`, which needs no pass of its own. */
#define SMALL_STACK 64
/* Padding this many axes at once takes 27 pieces. */
#define AXES_AT_ONCE 3

NodeId graph_indices(Graph *graph, uint64_t count)
{
    const Shape shape = graph_checked_shape(graph, &(Shape){1, {count}});
    Node node = node_new(NODE_INDICES, DTYPE_INT64, false, &shape);
    node.range = (Range){0, max_u64(count, 1) - 1};
    return graph_add(graph, node);
}

NodeId graph_full(Graph *graph, const Shape *shape, NodeId value, DType dtype)
{
    return graph_broadcast(graph, graph_cast(graph, value, dtype, false), shape);
}

NodeId graph_piece(Graph *graph, NodeId before, const Shape *shape, const IndexMap *place,
                   NodeId value, DType numpy_dtype)
{
    const Node *part = graph_node(graph, value);
    Node node = node_new(NODE_PIECE, part->dtype, part->weak, shape);
    node.numpy_dtype = numpy_dtype;
    node.range = part->range;
    if (before != NO_NODE)
        node.range = range_hull(node.range, graph_node(graph, before)->range);
    node.arguments[0] = value;
    node.arguments[1] = before;
    node.map = *place;
    return graph_add(graph, node);
}

Assembly assembly_of(Graph *graph, const Node *like, const Shape *shape)
{
    const Shape checked = graph_checked_shape(graph, shape);
    Assembly assembly = {graph, node_new(NODE_PIECE, like->dtype, like->weak, &checked), NO_NODE};
    assembly.type.numpy_dtype = like->numpy_dtype;
    return assembly;
}

void assembly_add(Assembly *assembly, NodeId x, const IndexMap *place)
{
    Graph *graph = assembly->graph;
    const Node node = assembly->type;
    const bool is_all = shape_equal(&place->shape, &node.shape);
    if (!shape_size(&place->shape) && !is_all)
        return;
    if (graph_node(graph, x)->dtype != node.dtype || graph_node(graph, x)->weak != node.weak)
        x = graph_cast(graph, x, node.dtype, node.weak);
    x = graph_broadcast(graph, x, &place->shape);
    assembly->last =
        is_all ? x : graph_piece(graph, assembly->last, &node.shape, place, x, node.numpy_dtype);
}

/* An array without elements has no pieces. */
NodeId assembly_finish(Assembly *assembly)
{
    const IndexMap all = index_map_dense(&assembly->type.shape);
    if (assembly->last == NO_NODE)
        assembly_add(assembly, graph_integer(assembly->graph, 0), &all);
    return assembly->last;
}

/* Along one axis of the array, the index of each element that the view shows. */
static bool coordinates_of(const IndexMap *view, const Shape *array, int axis, IndexMap *indices)
{
    IndexMap along = {.shape = *array};
    along.steps[axis] = 1;
    return index_map_compose(view, &along, indices);
}

/* The one axis of the view that moves these coordinates; -1 if none does, and -2 if several do. */
static int moving_axis(const IndexMap *indices)
{
    int moving = -1;
    for (int axis = 0; axis < indices->shape.rank; axis++) {
        if (indices->steps[axis] && indices->shape.dims[axis] > 1)
            moving = moving == -1 ? axis : -2;
    }
    return moving;
}

/* False unless the piece is a box that holds the view's first element. */
static bool search_piece(const Node *piece, const IndexMap *indices, PieceSearch *search)
{
    const IndexMap value = index_map_dense(&piece->map.shape);
    *search = (PieceSearch){piece->arguments[0], .map = {.shape = indices->shape}};
    for (int axis = 0; axis < piece->shape.rank; axis++) {
        IndexMap place;
        if (!coordinates_of(&piece->map, &piece->shape, axis, &place))
            return false;
        const int own = moving_axis(&place), moving = moving_axis(&indices[axis]);
        if (own == -2 || moving == -2 || (own >= 0 && place.steps[own] != 1))
            return false;
        for (int before = 0; own >= 0 && before < axis; before++) {
            IndexMap other;
            if (!coordinates_of(&piece->map, &piece->shape, before, &other) || other.steps[own])
                return false;
        }
        const int64_t length = own < 0 ? 1 : (int64_t)place.shape.dims[own];
        const int64_t start = indices[axis].offset - place.offset;
        if (start < 0 || start >= length)
            return false;
        const int64_t unit = own < 0 ? 0 : value.steps[own];
        search->map.offset += start * unit;
        if (moving < 0)
            continue;
        const int64_t step = indices[axis].steps[moving];
        const uint64_t within = (uint64_t)(1 + (step > 0 ? length - 1 - start : -start) / step);
        search->map.steps[moving] += step * unit;
        if (within < indices->shape.dims[moving]) {
            search->value = NO_NODE;
            search->cut = (ViewCut){moving, within};
        }
    }
    return true;
}

PieceSearch graph_find_piece(const Graph *graph, NodeId id, const IndexMap *view)
{
    const Shape *shape = &graph_node(graph, id)->shape;
    IndexMap indices[MAX_RANK];
    bool is_regular = shape->rank && shape_size(&view->shape);
    for (int axis = 0; is_regular && axis < shape->rank; axis++)
        is_regular = coordinates_of(view, shape, axis, &indices[axis]);
    for (PieceSearch search; is_regular && id != NO_NODE;
         id = graph_node(graph, id)->arguments[1]) {
        if (search_piece(graph_node(graph, id), indices, &search))
            return search;
    }
    return (PieceSearch){.value = NO_NODE};
}

NodeId graph_concatenate(Graph *graph, NodeId *parts, int count, int64_t given_axis)
{
    const Shape first = graph_shape(graph, parts[0]);
    if (!first.rank)
        return graph_fail(graph, "single numbers cannot be concatenated; use stack or hstack");
    const int axis = graph_axis(graph, given_axis, first.rank);
    Shape shape = first;
    for (int i = 1; i < count && graph->status == STATUS_OK; i++) {
        const Shape next = graph_shape(graph, parts[i]);
        Shape alike = next;
        alike.dims[axis] = first.dims[axis];
        if (!shape_equal(&alike, &first))
            return graph_fail(graph, "shapes %s and %s must agree in all but axis %d",
                              shape_text(&first).text, shape_text(&next).text, axis);
        shape.dims[axis] += next.dims[axis];
        graph_checked_shape(graph, &shape);
    }
    const Node type = graph_common_type(graph, parts, count);
    Assembly assembly = assembly_of(graph, &type, &shape);
    const IndexMap all = index_map_dense(&assembly.type.shape);
    uint64_t start = 0;
    for (int i = 0; i < count && graph->status == STATUS_OK; i++) {
        const uint64_t length = graph_shape(graph, parts[i]).dims[axis];
        const IndexMap place = index_map_slice(&all, axis, start, 1, length);
        assembly_add(&assembly, parts[i], &place);
        start += length;
    }
    return assembly_finish(&assembly);
}

NodeId graph_stack(Graph *graph, NodeId *parts, int count, int64_t given_axis)
{
    const Shape first = graph_shape(graph, parts[0]);
    const int axis = graph_axis(graph, given_axis, first.rank + 1);
    for (int i = 0; i < count; i++) {
        const Shape next = graph_shape(graph, parts[i]);
        if (!shape_equal(&next, &first))
            return graph_fail(graph, "shapes %s and %s must agree to be stacked",
                              shape_text(&first).text, shape_text(&next).text);
        parts[i] = graph_insert_axes(graph, parts[i], 1U << axis);
    }
    if (shape_size(&first) > SMALL_STACK / (uint64_t)count || graph->status != STATUS_OK)
        return graph_concatenate(graph, parts, count, axis);
    const Node type = graph_common_type(graph, parts, count);
    const NodeId place = graph_insert_axes(graph, graph_indices(graph, (uint64_t)count),
                                           (2U << (first.rank - axis)) - 2);
    NodeId result = NO_NODE;
    for (int i = 0; i < count; i++) {
        const NodeId part =
            kind_of(type.dtype) < KIND_REAL ? parts[i] : graph_promote(graph, parts[i], type.dtype);
        const NodeId here = APPLY(graph, "equal", place, graph_integer(graph, i));
        result = i ? APPLY(graph, "where", here, part, result) : part;
    }
    return result;
}

/* Evenly spaced elements along an axis. */
typedef struct {
    int64_t start, step, count;
} Stretch;

static int64_t modulo(int64_t x, int64_t period)
{
    return (x % period + period) % period;
}

/* What continues an axis of this length from position i, which may lie outside it. */
static Stretch stretch_from(PadMode mode, int64_t i, int64_t length)
{
    if (i >= 0 && i < length)
        return (Stretch){i, 1, length - i};
    if (mode == PAD_CONSTANT || mode == PAD_EDGE || length <= 1)
        return i < 0 ? (Stretch){0, 0, -i} : (Stretch){length - 1, 0, INT64_MAX};
    const int64_t period = mode == PAD_WRAP ? length : 2 * (length - (mode == PAD_REFLECT));
    const int64_t phase = modulo(i, period);
    if (phase < length)
        return (Stretch){phase, 1, length - phase};
    return (Stretch){period - phase - (mode == PAD_SYMMETRIC), -1, period - phase};
}

/* Divides the place along this axis and the earlier ones. A later axis's fill takes the corners. */
static void add_stretches(Assembly *assembly, NodeId x, const Padding *padding, int axis,
                          const IndexMap *source, const IndexMap *place)
{
    if (axis < 0) {
        assembly_add(assembly, graph_view(assembly->graph, x, source), place);
        return;
    }
    const int64_t length = (int64_t)source->shape.dims[axis],
                  end = (int64_t)place->shape.dims[axis];
    for (int64_t at = 0; at < end && assembly->graph->status == STATUS_OK;) {
        const int64_t i = at - padding->widths[axis][0];
        const Stretch stretch = stretch_from(padding->mode, i, length);
        const uint64_t count = min_u64((uint64_t)stretch.count, (uint64_t)(end - at));
        const IndexMap to = index_map_slice(place, axis, (uint64_t)at, 1, count);
        if (padding->mode == PAD_CONSTANT && !stretch.step) {
            assembly_add(assembly, padding->fills[axis][i >= 0], &to);
        } else {
            const IndexMap from =
                index_map_slice(source, axis, (uint64_t)stretch.start, stretch.step, count);
            add_stretches(assembly, x, padding, axis - 1, &from, &to);
        }
        at += (int64_t)count;
    }
}

/* As graph_pad, but a width may be negative. */
static NodeId extend(Graph *graph, NodeId x, const Padding *padding)
{
    const int rank = graph_shape(graph, x).rank;
    for (int axis = 0; axis < rank && graph->status == STATUS_OK;) {
        const IndexMap source = index_map_dense(&graph_node(graph, x)->shape);
        Shape shape = source.shape;
        Padding some = *padding;
        for (int i = 0, changed = 0; i < rank; i++) {
            const int64_t *widths = padding->widths[i];
            if (i != axis || changed == AXES_AT_ONCE) {
                some.widths[i][0] = 0;
                continue;
            }
            shape.dims[axis++] += (uint64_t)(widths[0] + widths[1]);
            changed += widths[0] || widths[1];
        }
        Assembly assembly = assembly_of(graph, graph_node(graph, x), &shape);
        const IndexMap all = index_map_dense(&assembly.type.shape);
        if (shape_size(&all.shape))
            add_stretches(&assembly, x, &some, rank - 1, &source, &all);
        x = assembly_finish(&assembly);
    }
    return x;
}

NodeId graph_pad(Graph *graph, NodeId x, const Padding *padding)
{
    const Node node = *graph_node(graph, x);
    for (int i = 0; i < 2 * node.shape.rank; i++) {
        const int64_t width = padding->widths[i / 2][i % 2];
        const Node *fill = graph_node(graph, padding->fills[i / 2][i % 2]);
        if (width < 0)
            return graph_fail(graph, "a width cannot be negative; to trim an array, slice it");
        if (padding->mode != PAD_CONSTANT && width && !node.shape.dims[i / 2])
            return graph_fail(graph, "axis %d of shape %s is empty, so only a constant can pad it",
                              i / 2, shape_text(&node.shape).text);
        if (padding->mode == PAD_CONSTANT && kind_of(node.dtype) == KIND_INTEGER &&
            !isfinite(fill->literal.re))
            return graph_fail(graph, "integers cannot hold this value; convert with float64()");
    }
    return extend(graph, x, padding);
}

NodeId graph_roll(Graph *graph, NodeId x, const Integers *shifts, const Integers *axes)
{
    const Shape shape = graph_shape(graph, x);
    if (!axes) {
        const NodeId flat = graph_roll(graph, graph_ravel(graph, x), shifts, &(Integers){1, {0}});
        return graph_with_shape(graph, flat, &shape);
    }
    if (shifts->count != axes->count && shifts->count != 1 && axes->count != 1)
        return graph_fail(graph, "there are %d shifts for %d axes; give one, or one for each",
                          shifts->count, axes->count);
    Padding padding = {.mode = PAD_WRAP};
    for (int i = 0; i < (axes->count == 1 ? shifts->count : axes->count); i++) {
        const int axis = graph_axis(graph, axes->items[i % axes->count], shape.rank);
        int64_t *widths = padding.widths[axis];
        widths[0] = modulo(widths[0] + shifts->items[i % shifts->count],
                           (int64_t)max_u64(shape.dims[axis], 1));
        widths[1] = -widths[0];
    }
    return extend(graph, x, &padding);
}

NodeId graph_diff(Graph *graph, NodeId x, int64_t n, int64_t given_axis, NodeId before,
                  NodeId after)
{
    if (n <= 0)
        return n ? graph_fail(graph, "`n` cannot be negative, as %" PRId64 " is", n) : x;
    const Shape shape = graph_shape(graph, x);
    const int axis = graph_axis(graph, given_axis, shape.rank);
    Shape edge = shape;
    edge.dims[axis] = 1;
    const NodeId given[] = {before, x, after};
    NodeId parts[COUNT_OF(given)];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        if (given[i] == NO_NODE)
            continue;
        const Shape own = graph_shape(graph, given[i]);
        if (own.rank && own.rank != shape.rank)
            return graph_fail(graph, "shapes %s and %s must have as many dimensions",
                              shape_text(&own).text, shape_text(&shape).text);
        parts[count++] = own.rank ? given[i] : graph_broadcast(graph, given[i], &edge);
    }
    x = graph_concatenate(graph, parts, count, axis);
    const char *difference = graph_node(graph, x)->dtype == DTYPE_BOOL ? "not_equal" : "subtract";
    for (uint64_t length = graph_shape(graph, x).dims[axis];
         n > 0 && length && graph->status == STATUS_OK; n--) {
        length = (uint64_t)n >= length ? 0 : length - 1;
        const NodeId later = graph_slice(graph, x, axis, 1, length);
        x = APPLY(graph, difference, later, graph_slice(graph, x, axis, 0, length));
    }
    return x;
}
