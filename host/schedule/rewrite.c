#include "schedule/rewrite.h"

#include "schedule/rewriter.h"
#include "schedule/simplify.h"
#include "schedule/stores.h"

#include <stdlib.h>
#include <string.h>

#define FEWEST_TO_A_SIDE 16

static NodeId rewrite_stored(Rewriter *rewriter, NodeId id)
{
    const Order order =
        order_of_operands(rewriter, rewriter_show_all(rewriter, id, &natural_order));
    return restore_order(rewriter,
                         rewriter_store(rewriter, rewriter_show_all(rewriter, id, &order), id),
                         &order, id);
}

static NodeId rewrite_lookup_apart(Rewriter *rewriter, NodeId id)
{
    const Node *node = graph_node(rewriter->from, id);
    const Order order = order_of_operands(
        rewriter, rewriter_show_all(rewriter, node->arguments[0], &natural_order));
    const IndexMap dense = index_map_dense(&node->shape);
    const IndexMap map = index_map_permute(&dense, order.axes);
    return restore_order(rewriter, rewriter_show_lookup(rewriter, id, &map), &order, id);
}

/* The first of the last axes that make rows about as long as they are many. */
static int first_column_axis(const Shape *shape)
{
    int axis = shape->rank - 1;
    for (uint64_t columns = shape->dims[axis]; axis > 1 && columns < shape_size(shape) / columns;)
        columns *= shape->dims[--axis];
    return axis;
}

/* Otherwise the numbers of places_in would be about as many as the elements. */
static bool has_few_places(const Shape *shape)
{
    const uint64_t rows = shape_extent(shape, (1U << first_column_axis(shape)) - 1);
    return min_u64(rows, shape_size(shape) / rows) >= FEWEST_TO_A_SIDE;
}

/* The places that `map` shows, as the sum of one number for each row and one for each column. */
static NodeId places_in(const Rewriter *rewriter, const IndexMap *map, NodeId origin)
{
    const uint64_t size = shape_size(&map->shape);
    Node all = node_new(NODE_INDICES, DTYPE_INT64, false, &(Shape){1, {size}});
    all.range = (Range){0, size - 1};
    const NodeId indices = rewriter_add(rewriter, all, origin);
    IndexMap of_rows = *map, of_columns = *map;
    for (int axis = 0; axis < map->shape.rank; axis++)
        (axis < first_column_axis(&map->shape) ? &of_columns : &of_rows)->steps[axis] = 0;
    return APPLY(rewriter->to, "add", rewriter_view(rewriter, indices, &of_rows, origin),
                 rewriter_view(rewriter, indices, &of_columns, origin));
}

/* An index into all axes counts them in C order. In any other, it is the least of the places that
 * hold the extreme, or a NaN. */
static NodeId search_in_order(Rewriter *rewriter, NodeId id, const IndexMap *map)
{
    Graph *graph = rewriter->to;
    Node search = *graph_node(rewriter->from, id);
    const NodeId x = rewriter_show(rewriter, search.arguments[0], map);
    Node extreme = node_holding(rewriter, NODE_REDUCTION, x, &search.shape);
    extreme.reduction = search.reduction;
    extreme.reduction.reducer =
        search.reduction.reducer->fold == FOLD_MAX ? &reducer_max : &reducer_min;
    const NodeId found =
        APPLY(graph, "logical_or", APPLY(graph, "equal", x, rewriter_add(rewriter, extreme, id)),
              APPLY(graph, "not_equal", x, x));
    search.arguments[0] = APPLY(graph, "where", found, places_in(rewriter, map, id),
                                graph_integer(graph, shape_size(&map->shape) - 1));
    search.reduction.reducer = &reducer_min;
    return rewriter_add(rewriter, search, id);
}

static NodeId rewrite_reduction(Rewriter *rewriter, NodeId id)
{
    Node node = *graph_node(rewriter->from, id);
    const Shape *shape = &graph_node(rewriter->from, node.arguments[0])->shape;
    const Axes reduced = node.reduction.axes;
    Order order =
        order_of_operands(rewriter, rewriter_show_all(rewriter, node.arguments[0], &natural_order));
    const bool searches = node.reduction.reducer->gives_index && __builtin_popcount(reduced) > 1;
    const IndexMap dense = index_map_dense(shape);
    IndexMap map = index_map_permute(&dense, order.axes);
    if (searches && !orders_equal(&order, &natural_order)) {
        if (reduced == shape_all_axes(shape) && node.dtype == DTYPE_INT64 && shape_size(shape) &&
            has_few_places(&map.shape))
            return search_in_order(rewriter, id, &map);
        order = natural_order;
        map = dense;
    }
    rewriter_show_arguments(rewriter, &node, shape, &map);

    Order of_result = natural_order;
    node.reduction.axes = 0;
    for (int i = 0, kept = 0; i < shape->rank; i++) {
        const int axis = order.axes[i];
        if (reduced >> axis & 1) {
            node.reduction.axes |= 1U << i;
        } else {
            node.shape.dims[kept] = shape->dims[axis];
            of_result.axes[kept++] = __builtin_popcount(~reduced & ((1U << axis) - 1));
        }
    }
    return restore_order(rewriter, rewriter_add(rewriter, node, id), &of_result, id);
}

/* Products */

static NodeId add_piece(const Rewriter *rewriter, NodeId before, NodeId value, const Shape *shape,
                        const IndexMap *place, NodeId origin)
{
    Node node = node_holding(rewriter, NODE_PIECE, value, shape);
    node.arguments[1] = before;
    node.map = *place;
    return rewriter_add(rewriter, node, origin);
}

/* Each row r of a complex B becomes the two rows r and i·r. As reals, these give the real and the
 * imaginary parts of C from the interleaved parts of A. Transposed, they are conj(r) and i·conj(r).
 */
static NodeId expand_complex(Rewriter *rewriter, NodeId b, bool transposed, NodeId origin)
{
    Graph *graph = rewriter->to;
    const NodeId re = APPLY(graph, "real", b), im = APPLY(graph, "imag", b);
    const NodeId rows[2] = {
        transposed ? APPLY(graph, "conj", b) : b,
        APPLY(graph, " make_complex", transposed ? im : APPLY(graph, "negative", im), re)};
    if (graph->status != STATUS_OK)
        return 0;
    Shape shape = *new_shape(rewriter, b);
    const int down = shape.rank - 2;
    shape.dims[down] *= 2;
    const IndexMap dense = index_map_dense(&shape);
    NodeId pieces = NO_NODE;
    for (uint64_t i = 0; i < 2; i++) {
        const IndexMap place = index_map_slice(&dense, down, i, 2, shape.dims[down] / 2);
        pieces = add_piece(rewriter, pieces, rows[i], &shape, &place, origin);
    }
    return pieces;
}

/* A product or a routine reads neither what the device may be merging, nor generated values. */
static bool step_can_read(const Graph *graph, NodeId id)
{
    const Node *source = graph_node(graph, graph_viewed(graph, id));
    if (source->kind == NODE_INPUT && !node_is_scalar(source))
        return graph->inputs[source->input].kind == INPUT_ARRAY &&
               graph->inputs[source->input].dtype == source->dtype;
    return node_lies_in_memory(graph, id) && source->kind != NODE_REDUCTION;
}

/* Sets whether it is transposed. A matrix that the batch shares is stored once. */
static NodeId rewrite_factor(Rewriter *rewriter, NodeId id, Part part, bool *transposed)
{
    const Node *product = graph_node(rewriter->from, id);
    const NodeId factor = product->arguments[part];
    const Node *old = graph_node(rewriter->from, factor);
    const int down = old->shape.rank - 2, across = down + 1;
    const bool is_complex = dtype_is_complex(product->dtype);
    IndexMap map = index_map_dense(&old->shape);
    for (int axis = 0; axis < down && old->kind == NODE_VIEW; axis++)
        map = index_map_slice(&map, axis, 0, 1, old->map.steps[axis] ? map.shape.dims[axis] : 1);

    Order turn = natural_order;
    *transposed =
        order_of_operands(rewriter, rewriter_show(rewriter, factor, &map)).axes[across] == down &&
        !(is_complex && part == PART_A);
    turn.axes[down] = *transposed ? across : down;
    turn.axes[across] = *transposed ? down : across;
    map = index_map_permute(&map, turn.axes);
    NodeId matrices = rewriter_show(rewriter, factor, &map);
    if (is_complex && part == PART_B)
        matrices = expand_complex(rewriter, matrices, *transposed, factor);
    else if (!product->options && !step_can_read(rewriter->to, matrices))
        matrices = rewriter_store(rewriter, matrices, factor);

    Shape shape = *new_shape(rewriter, matrices);
    memcpy(shape.dims, old->shape.dims, (size_t)down * sizeof *shape.dims);
    map = index_map_broadcast(new_shape(rewriter, matrices), &shape);
    return rewriter_view(rewriter, matrices, &map, factor);
}

/* A batch that shares B is one taller product, if A's rows are evenly spaced through it. */
static void fold_batch(const Rewriter *rewriter, Node *node, NodeId origin)
{
    const Graph *graph = rewriter->to;
    const IndexMap a = node_map(graph, node->arguments[PART_A]);
    const IndexMap b = node_map(graph, node->arguments[PART_B]);
    const int down = node->shape.rank - 2;
    const Shape distinct = index_map_distinct_shape(&b);
    const uint64_t rows = shape_extent(&node->shape, (2U << down) - 1);
    const IndexMap tall = index_map_dense(&(Shape){2, {rows, a.shape.dims[down + 1]}});
    const IndexMap shared =
        index_map_dense(&(Shape){2, {b.shape.dims[down], b.shape.dims[down + 1]}});
    IndexMap composed, in_memory;
    if (!down || node->options || node->transposes[PART_A] ||
        shape_extent(&distinct, (1U << down) - 1) != 1 ||
        !index_map_compose(&tall, &a, &composed) ||
        !source_memory_map(graph, graph_viewed(graph, node->arguments[PART_A]), &composed,
                           &in_memory))
        return;
    node->arguments[PART_A] = rewriter_view(rewriter, node->arguments[PART_A], &tall, origin);
    node->arguments[PART_B] = rewriter_view(rewriter, node->arguments[PART_B], &shared, origin);
    node->shape = (Shape){2, {rows, node->shape.dims[down + 1]}};
}

static NodeId rewrite_product(Rewriter *rewriter, NodeId id)
{
    Node node = *graph_node(rewriter->from, id);
    const IndexMap dense = index_map_dense(&node.shape);
    for (Part part = PART_A; part <= PART_B; part++)
        node.arguments[part] = rewrite_factor(rewriter, id, part, &node.transposes[part]);
    if (node.arguments[PART_BIAS] != NO_NODE)
        node.arguments[PART_BIAS] =
            rewriter_show_all(rewriter, node.arguments[PART_BIAS], &natural_order);
    if (rewriter->to->status != STATUS_OK)
        return 0;
    fold_batch(rewriter, &node, id);
    return rewriter_view(rewriter, rewriter_add(rewriter, node, id), &dense, id);
}

static NodeId rewrite_routine(Rewriter *rewriter, NodeId id)
{
    Node node = *graph_node(rewriter->from, id);
    const NodeId x = node.arguments[0];
    const Order order = order_of_operands(rewriter, rewriter_show_all(rewriter, x, &natural_order));
    const NodeId lines = rewriter_show_all(rewriter, x, &order);
    const IndexMap dense = index_map_dense(&node.shape);
    const int axis = node.lines.axis;
    node.arguments[0] =
        step_can_read(rewriter->to, lines) ? lines : rewriter_store(rewriter, lines, x);
    node.shape = index_map_permute(&dense, order.axes).shape;
    for (node.lines.axis = 0; order.axes[node.lines.axis] != axis;)
        node.lines.axis++;
    return restore_order(rewriter, rewriter_add(rewriter, node, id), &order, id);
}

/* The nodes in turn */

/* A single number as an array of one, which a pass can store. */
static IndexMap with_an_axis(IndexMap map)
{
    if (!map.shape.rank)
        map = (IndexMap){{1, {1}}, map.offset, {0}};
    return map;
}

static NodeId rewrite_piece(Rewriter *rewriter, NodeId id)
{
    Node node = *graph_node(rewriter->from, id);
    node.map = with_an_axis(node.map);
    const IndexMap dense = index_map_dense(&node.map.shape);
    node.arguments[0] = rewriter_show(rewriter, node.arguments[0], &dense);
    if (node.arguments[1] != NO_NODE)
        node.arguments[1] = rewriter->rewritten[node.arguments[1]].whole;
    return rewriter_add(rewriter, node, id);
}

static NodeId rewrite_scatter(Rewriter *rewriter, NodeId id)
{
    Node node = *graph_node(rewriter->from, id);
    for (int k = 0; node.arguments[k] != NO_NODE; k++)
        node.arguments[k] = rewriter_show_all(rewriter, node.arguments[k], &natural_order);
    return rewriter_add(rewriter, node, id);
}

static NodeId rewrite_number(Rewriter *rewriter, NodeId id)
{
    Node node = *graph_node(rewriter->from, id);
    if (node.kind != NODE_VIEW) {
        for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++)
            node.arguments[k] = rewriter->rewritten[node.arguments[k]].whole;
        return rewriter_add(rewriter, node, id);
    }
    const IndexMap map = with_an_axis(node.map);
    const NodeId element = rewriter_show(rewriter, node.arguments[0], &map);
    if (node_is_scalar(graph_node(rewriter->to, graph_viewed(rewriter->to, element))))
        return graph_viewed(rewriter->to, element);
    return rewriter_add(rewriter, node_holding(rewriter, NODE_STORED, element, &node.shape), id);
}

static NodeId rewrite_whole(Rewriter *rewriter, NodeId id, bool stored)
{
    const Node *node = graph_node(rewriter->from, id);
    if (node->kind == NODE_LOOKUP && node->way != LOOKUP_FUSED)
        return rewrite_lookup_apart(rewriter, id);
    switch (node->kind) {
    case NODE_REDUCTION: return rewrite_reduction(rewriter, id);
    case NODE_SCATTER: return rewrite_scatter(rewriter, id);
    case NODE_PIECE: return rewrite_piece(rewriter, id);
    case NODE_MATMUL: return rewrite_product(rewriter, id);
    case NODE_ROUTINE: return rewrite_routine(rewriter, id);
    case NODE_STORED:
        return rewriter_store(rewriter,
                              rewriter_show_all(rewriter, node->arguments[0], &natural_order), id);
    case NODE_INPUT:
    case NODE_INDICES: return rewriter_add(rewriter, *node, id);
    default:
        return node_is_scalar(node) ? rewrite_number(rewriter, id)
               : stored             ? rewrite_stored(rewriter, id)
                                    : NO_NODE;
    }
}

static OutputNode rewrite_output(Rewriter *rewriter, const Variable *variable, size_t array,
                                 const Schedule *like)
{
    const NodeId id = variable->node;
    const Shape *shape = &graph_node(rewriter->from, id)->shape;
    if (!shape->rank)
        return (OutputNode){rewriter->rewritten[id].whole, false};
    const NodeId in_c_order = rewriter_show_all(rewriter, id, &natural_order);
    Order reversed = natural_order;
    IndexMap fortran = {.shape = *shape};
    for (int axis = 0; axis < shape->rank; axis++) {
        reversed.axes[axis] = shape->rank - 1 - axis;
        fortran.steps[axis] = axis + 1;
    }
    const Order wanted = order_of_operands(rewriter, in_c_order),
                of_fortran = order_of_memory(&fortran);
    const bool is_fortran = like ? schedule_output_is_fortran(like, array)
                                 : variable->may_be_fortran &&
                                       !orders_equal(&wanted, &natural_order) &&
                                       orders_equal(&wanted, &of_fortran);
    return (OutputNode){is_fortran ? rewriter_show_all(rewriter, id, &reversed) : in_c_order,
                        is_fortran};
}

static Status rewrite_nodes(Schedule *schedule, const Graph *graph, const size_t *values,
                            const ScheduleTarget *target, OutputNode *outputs)
{
    TRY(graph_create(graph->source, graph->inputs, graph->input_count, &schedule->own_graph));
    Rewriter rewriter = {.from = graph,
                         .to = schedule->own_graph,
                         .rewritten = calloc(graph->nodes.count, sizeof(Rewritten))};
    NodeUse *uses = calloc(graph->nodes.count, sizeof *uses);
    Status *status = &rewriter.to->status;
    *status = rewriter.rewritten && uses
                  ? choose_stores(graph, values, schedule->output_count, target, uses)
                  : FAIL_NO_MEMORY();
    for (NodeId id = 0; *status == STATUS_OK && id < (NodeId)graph->nodes.count; id++) {
        rewriter.rewritten[id] = (Rewritten){NO_NODE, SIZE_MAX};
        if (uses[id].needed)
            rewriter.rewritten[id].whole = rewrite_whole(&rewriter, id, uses[id].stored);
    }
    for (size_t i = 0; *status == STATUS_OK && i < schedule->output_count; i++)
        outputs[i] = rewrite_output(&rewriter, &graph->variables.items[values[i]],
                                    graph->input_count + i, target->like);
    if (*status == STATUS_OK && graph->checks != NO_NODE)
        rewriter.to->checks = rewriter.rewritten[graph->checks].whole;
    free(uses);
    free(rewriter.rewritten);
    free(rewriter.shown.items);
    free(rewriter.visitors.items);
    return *status;
}

Status rewrite_graph(Schedule *schedule, const size_t *values, const ScheduleTarget *target,
                     OutputNode *outputs)
{
    Graph *graph;
    Status status = graph_simplify(schedule->graph, values, schedule->output_count, target, &graph);
    if (status == STATUS_OK) {
        schedule->follows_budget = choose_lookup_ways(graph, target);
        status = rewrite_nodes(schedule, graph, values, target, outputs);
    }
    graph_free(graph);
    return status;
}
