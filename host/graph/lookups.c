#include "graph/lookups.h"

#include <inttypes.h>

/* Checks. The arguments of the first are an index and the length of its axis. */

static Range index_bounds(const Range *x)
{
    return (Range){0, x[1].high - 1};
}

static Value lower_index(const IntegerCall *call)
{
    const Value index = integer_argument(call, 0);
    if (call->x->range.low >= 0)
        return index;
    const Value from_end = ir_less(call->b, index, ir_like(call->b, index, 0));
    return ir_add(call->b, index, ir_and(call->b, integer_argument(call, 1), from_end));
}

static Value index_is_outside(const IntegerCall *call)
{
    Builder *b = call->b;
    const Integer index = call->x[0], length = call->x[1];
    const Range from_end = range_of(-length.range.low);
    const Value over = index.range.high < length.range.low
                           ? NO_VALUE
                           : integer_compare(b, OP_LESS_EQUAL, length, index);
    if (index.range.low >= from_end.low)
        return over;
    const Value bits = integer_bits(b, length, range_type(from_end));
    const Integer lowest = {ir_subtract(b, ir_like(b, bits, 0), bits), from_end};
    const Value under = integer_compare(b, OP_LESS, index, lowest);
    return over == NO_VALUE ? under : ir_or(b, under, ir_convert(b, ir_type(b, under), over));
}

static const IntegerOperator integer_index = {index_bounds, lower_index,
                                              .is_out_of_bounds = index_is_outside};
static const Function index_function = {" index", 2, .highest = KIND_INTEGER,
                                        .integer = &integer_index};

/* The arguments are a mask, and the check before. */

static Range checked_bounds(const Range *x)
{
    return x[1];
}

static Value lower_checked(const IntegerCall *call)
{
    return integer_argument(call, 1);
}

static Value check_fails(const IntegerCall *call)
{
    return ir_not(call->b, call->x->value);
}

const IntegerOperator integer_checked = {checked_bounds, lower_checked,
                                         .is_out_of_bounds = check_fails};

static NodeId add_check(Graph *graph, const Function *function, NodeId x, NodeId y)
{
    const Node *first = graph_node(graph, x);
    Node node = node_new(NODE_FUNCTION, DTYPE_INT64, true, &first->shape);
    node.function = function;
    node.range = function->integer->bounds((Range[]){first->range, graph_node(graph, y)->range});
    node.arguments[0] = x;
    node.arguments[1] = y;
    return graph_add(graph, node);
}

void graph_require(Graph *graph, const Function *check, NodeId mask)
{
    const NodeId before = graph->checks == NO_NODE ? graph_integer(graph, 0) : graph->checks;
    graph->checks = add_check(graph, check, mask, before);
}

Status node_report_bounds(const Graph *graph, const Node *node)
{
    const Excerpt quote = source_excerpt(graph->source, node->span);
    if (node->function != &index_function)
        return FAIL_AT(graph->source, node->span, "`%.*s` %s", quote.length, quote.text,
                       node->function->advice);
    const int64_t size = graph_node(graph, node->arguments[1])->literal.integer;
    return FAIL_AT(graph->source, node->span,
                   "an index is out of bounds in `%.*s`, for an axis of length %" PRId64
                   "; keep it from %" PRId64 " to %" PRId64 ", as clip() does",
                   quote.length, quote.text, size, -size, size - 1);
}

/* Places */

static NodeId as_integers(Graph *graph, NodeId index)
{
    const DType dtype = graph_node(graph, index)->dtype;
    if (kind_of(dtype) > KIND_INTEGER)
        return graph_fail(graph, "an index must be an integer, not %s; convert it with int64()",
                          dtype_name(dtype));
    return graph_raise(graph, index, KIND_INTEGER);
}

/* Counted from 0, as an int64. */
static NodeId checked_index(Graph *graph, NodeId index, uint64_t length)
{
    index = as_integers(graph, index);
    if (range_within(graph_node(graph, index)->range, (Range){0, (Int128)length - 1}))
        return graph_convert(graph, index, DTYPE_INT64);
    return add_check(graph, &index_function, index, graph_integer(graph, length));
}

/* A sum of places, of which `sum` may be NO_NODE. */
static NodeId add_places(Graph *graph, NodeId sum, NodeId term)
{
    return sum == NO_NODE ? term : APPLY(graph, "add", sum, term);
}

/* The array indices of a subscript, apart from the rest. */
typedef struct {
    IndexMap rest; /* what the others pick, with each array taken as 0 */
    int before;    /* how many of its axes come before those of the arrays */
    int count;
    NodeId arrays[MAX_RANK];
    int axes[MAX_RANK];
} Subscript;

static bool is_advanced(const Index *index)
{
    return index->kind == INDEX_ARRAY || index->kind == INDEX_NUMBER;
}

/* The arrays' axes take the place of the first array or number, if these are all side by side, and
 * otherwise come first. */
static Subscript split_subscript(Graph *graph, const Shape *shape, const Index *indices, int count)
{
    Subscript subscript = {.rest = graph_index_map(graph, shape, indices, count)};
    int spare = shape->rank, runs = 0;
    for (int i = 0; i < count; i++)
        spare -= is_advanced(&indices[i]) || indices[i].kind == INDEX_SLICE;
    for (int i = 0, axis = 0, kept = 0; i < count && graph->status == STATUS_OK; i++) {
        const Index *index = &indices[i];
        const int taken = index->kind == INDEX_ELLIPSIS ? spare : index->kind != INDEX_NEW_AXIS;
        if (is_advanced(index) && (!i || !is_advanced(index - 1)))
            subscript.before = runs++ ? 0 : kept;
        if (index->kind == INDEX_ARRAY) {
            subscript.arrays[subscript.count] = index->node;
            subscript.axes[subscript.count++] = axis;
        }
        kept += is_advanced(index) ? 0 : taken + (index->kind == INDEX_NEW_AXIS);
        axis += taken;
    }
    return subscript;
}

/* Adds the places that the rest picks along its axes from `first` up to `end`, as an array that has
 * `later` more axes of length 1. */
static NodeId add_rest(Graph *graph, NodeId sum, const IndexMap *rest, int first, int end,
                       int later)
{
    IndexMap map = {.shape.rank = end - first + later};
    int64_t span = 0;
    for (int axis = 0; axis < map.shape.rank; axis++) {
        const bool is_own = first + axis < end;
        map.shape.dims[axis] = is_own ? rest->shape.dims[first + axis] : 1;
        map.steps[axis] = is_own ? rest->steps[first + axis] : 0;
        const int64_t reach = ((int64_t)map.shape.dims[axis] - 1) * map.steps[axis];
        map.offset -= reach < 0 ? reach : 0;
        span += imaxabs(reach);
    }
    if (!span)
        return sum;
    sum = add_places(graph, sum, graph_view(graph, graph_indices(graph, (uint64_t)span + 1), &map));
    return map.offset ? add_places(graph, sum, graph_integer(graph, -map.offset)) : sum;
}

NodeId graph_index_places(Graph *graph, const Shape *shape, const Index *indices, int count)
{
    const Subscript subscript = split_subscript(graph, shape, indices, count);
    const IndexMap *rest = &subscript.rest, dense = index_map_dense(shape);
    const Shape common = graph_common_shape(graph, subscript.arrays, subscript.count);
    const int before = subscript.before, after = rest->shape.rank - before;
    Shape result = {rest->shape.rank + common.rank, {0}};
    for (int axis = 0; axis < result.rank && axis < MAX_RANK; axis++)
        result.dims[axis] = axis < before                 ? rest->shape.dims[axis]
                            : axis < before + common.rank ? common.dims[axis - before]
                                                          : rest->shape.dims[axis - common.rank];
    result = graph_checked_shape(graph, &result);
    NodeId sum = NO_NODE;
    for (int i = 0; i < subscript.count && graph->status == STATUS_OK; i++) {
        const int axis = subscript.axes[i];
        if (!shape->dims[axis] && shape_size(&common))
            return graph_fail(graph, "axis %d of shape %s is empty, so any index is out of bounds",
                              axis, shape_text(shape).text);
        NodeId term = checked_index(graph, subscript.arrays[i], max_u64(shape->dims[axis], 1));
        if (dense.steps[axis] != 1)
            term = APPLY(graph, "multiply", term, graph_integer(graph, dense.steps[axis]));
        sum = add_places(graph, sum, term);
    }
    if (graph->status != STATUS_OK || !shape_size(&result))
        return graph_broadcast(graph, graph_integer(graph, 0), &result);
    if (rest->offset)
        sum = add_places(graph, sum, graph_integer(graph, rest->offset));
    sum = graph_insert_axes(graph, sum, ((1U << after) - 1) << graph_shape(graph, sum).rank);
    sum = add_rest(graph, sum, rest, 0, before, common.rank + after);
    sum = add_rest(graph, sum, rest, before, rest->shape.rank, 0);
    return graph_broadcast(graph, sum, &result);
}

/* Look-ups */

NodeId graph_look_up(Graph *graph, NodeId table, NodeId places)
{
    const Node source = *graph_node(graph, table);
    const Shape shape = graph_shape(graph, places);
    if (graph->status != STATUS_OK)
        return 0;
    if (!shape_size(&shape))
        return graph_view(graph, table, &(IndexMap){.shape = shape});
    const IndexMap all = source.kind == NODE_VIEW ? source.map : index_map_dense(&source.shape);
    if (graph_node(graph, graph_viewed(graph, table))->kind == NODE_INDICES &&
        index_map_is_dense(&all))
        return graph_cast(graph, places, DTYPE_INT64, false);
    /* Only a pass can look up, and a pass has an axis. */
    places = shape.rank ? places : graph_insert_axes(graph, places, 1);
    Node node = node_new(NODE_LOOKUP, source.dtype, source.weak, &graph_node(graph, places)->shape);
    node.numpy_dtype = source.numpy_dtype;
    node.range = source.range;
    node.arguments[0] = places;
    node.arguments[1] = table;
    return graph_with_shape(graph, graph_add(graph, node), &shape);
}

NodeId graph_scatter(Graph *graph, NodeId x, NodeId places, NodeId values, bool adds)
{
    const Shape shape = graph_shape(graph, places);
    values = graph_broadcast(graph, values, &shape);
    if (graph->status != STATUS_OK || !shape_size(&shape))
        return x;
    const Node before = *graph_node(graph, x);
    Node node = node_new(NODE_SCATTER, before.dtype, before.weak, &before.shape);
    node.numpy_dtype = before.numpy_dtype;
    if (!adds)
        node.range = range_hull(before.range, graph_node(graph, values)->range);
    node.adds = adds;
    node.arguments[0] = shape.rank ? places : graph_ravel(graph, places);
    node.arguments[1] = shape.rank ? values : graph_ravel(graph, values);
    node.arguments[2] = x;
    return graph_add(graph, node);
}

static const Index whole_axis = {INDEX_SLICE, OPEN_END, OPEN_END, OPEN_END, NO_NODE};

NodeId graph_take(Graph *graph, NodeId x, NodeId indices, int64_t given_axis, TakeMode mode)
{
    const Shape shape = graph_shape(graph, x);
    const int axis = graph_axis(graph, given_axis, shape.rank);
    const uint64_t length = max_u64(shape.dims[axis], 1);
    indices = as_integers(graph, indices);
    if (mode == TAKE_WRAP)
        indices = APPLY(graph, "remainder", indices, graph_integer(graph, length));
    if (mode == TAKE_CLIP)
        indices = APPLY(graph, "minimum", APPLY(graph, "maximum", indices, graph_integer(graph, 0)),
                        graph_integer(graph, length - 1));
    Index subscript[MAX_RANK];
    for (int i = 0; i <= axis; i++)
        subscript[i] = i < axis ? whole_axis : (Index){INDEX_ARRAY, .node = indices};
    return graph_index(graph, x, subscript, axis + 1);
}

NodeId graph_take_along_axis(Graph *graph, NodeId x, NodeId indices, int64_t given_axis)
{
    const Shape shape = graph_shape(graph, x), given = graph_shape(graph, indices);
    const int axis = graph_axis(graph, given_axis, shape.rank);
    if (given.rank != shape.rank)
        return graph_fail(graph,
                          "the indices have shape %s, but the array %s; give them as many "
                          "dimensions, as keepdims=True does",
                          shape_text(&given).text, shape_text(&shape).text);
    Index subscript[MAX_RANK];
    for (int i = 0; i < shape.rank; i++) {
        const NodeId all = graph_insert_axes(graph, graph_indices(graph, shape.dims[i]),
                                             (1U << (shape.rank - i)) - 2);
        subscript[i] = (Index){INDEX_ARRAY, .node = i == axis ? indices : all};
    }
    return graph_index(graph, x, subscript, shape.rank);
}
