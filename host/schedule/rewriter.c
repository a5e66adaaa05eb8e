#include "schedule/rewriter.h"

#include <stdlib.h>

bool node_lies_in_memory(const Graph *graph, NodeId id)
{
    const Node *node = graph_node(graph, graph_viewed(graph, id));
    return !node_is_scalar(node) && !node_is_fused(node);
}

IndexMap node_map(const Graph *graph, NodeId id)
{
    const Node *node = graph_node(graph, id);
    return node->kind == NODE_VIEW ? node->map : index_map_dense(&node->shape);
}

bool source_memory_map(const Graph *graph, NodeId id, const IndexMap *view, IndexMap *map)
{
    const Node *source = graph_node(graph, id);
    const InputType *input = source->kind == NODE_INPUT ? &graph->inputs[source->input] : NULL;
    IndexMap memory = index_map_dense(&source->shape);
    const bool is_dense =
        !input || !memcmp(input->steps, (int64_t[MAX_RANK]){0}, sizeof input->steps);
    for (int axis = 0; axis < memory.shape.rank; axis++)
        memory.steps[axis] =
            is_dense
                ? memory.steps[axis] * (int64_t)dtype_size(input ? input->dtype : source->dtype)
                : input->steps[axis];
    return index_map_compose(view, &memory, map);
}

bool node_memory_map(const Graph *graph, NodeId id, IndexMap *map)
{
    const IndexMap view = node_map(graph, id);
    return source_memory_map(graph, graph_viewed(graph, id), &view, map);
}

/* Errors are reported on the node that a new one was made from. */
static NodeId made_from(const Rewriter *rewriter, NodeId made, NodeId origin)
{
    Node *node = &rewriter->to->nodes.items[made];
    node->origin =
        node->origin == NO_NODE ? graph_node(rewriter->from, origin)->origin : node->origin;
    return made;
}

NodeId rewriter_add(const Rewriter *rewriter, Node node, NodeId origin)
{
    rewriter->to->span = graph_node(rewriter->from, origin)->span;
    return made_from(rewriter, graph_add(rewriter->to, node), origin);
}

Node node_holding(const Rewriter *rewriter, NodeKind kind, NodeId id, const Shape *shape)
{
    const Node *value = graph_node(rewriter->to, id);
    Node node = node_new(kind, value->dtype, value->weak, shape);
    node.numpy_dtype = value->numpy_dtype;
    node.range = value->range;
    node.arguments[0] = id;
    return node;
}

NodeId rewriter_store(const Rewriter *rewriter, NodeId id, NodeId origin)
{
    return rewriter_add(rewriter, node_holding(rewriter, NODE_STORED, id, new_shape(rewriter, id)),
                        origin);
}

NodeId rewriter_view(const Rewriter *rewriter, NodeId id, const IndexMap *map, NodeId origin)
{
    Graph *graph = rewriter->to;
    const IndexMap inner = node_map(graph, id);
    IndexMap composed, in_memory;
    if (graph->status == STATUS_OK &&
        (!index_map_compose(map, &inner, &composed) ||
         !source_memory_map(graph, graph_viewed(graph, id), &composed, &in_memory)))
        id = rewriter_store(rewriter, id, origin);
    return graph->status == STATUS_OK ? made_from(rewriter, graph_view(graph, id, map), origin) : 0;
}

bool rewriter_show_arguments(Rewriter *rewriter, Node *node, const Shape *shape,
                             const IndexMap *map)
{
    IndexMap maps[NODE_ARGUMENTS];
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const IndexMap spread =
            index_map_broadcast(&graph_node(rewriter->from, node->arguments[k])->shape, shape);
        if (!index_map_compose(map, &spread, &maps[k]))
            return false;
    }
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const NodeId argument = node->arguments[k];
        node->arguments[k] = node_is_scalar(graph_node(rewriter->from, argument))
                                 ? rewriter->rewritten[argument].whole
                                 : rewriter_show(rewriter, argument, &maps[k]);
    }
    return true;
}

NodeId rewriter_show_all(Rewriter *rewriter, NodeId id, const Order *order)
{
    const IndexMap dense = index_map_dense(&graph_node(rewriter->from, id)->shape);
    const IndexMap map = index_map_permute(&dense, order->axes);
    return rewriter_show(rewriter, id, &map);
}

/* A table holds its values as they are: neither generated, nor counted, nor of another type. */
NodeId rewriter_show_lookup(Rewriter *rewriter, NodeId id, const IndexMap *map)
{
    Node node = *graph_node(rewriter->from, id);
    const NodeId table = rewriter_show_all(rewriter, node.arguments[1], &natural_order);
    const Node *source = graph_node(rewriter->to, graph_viewed(rewriter->to, table));
    const InputType *input =
        source->kind == NODE_INPUT ? &rewriter->to->inputs[source->input] : NULL;
    const bool is_ready = node_lies_in_memory(rewriter->to, table) &&
                          source->kind != NODE_INDICES &&
                          (!input || (input->kind == INPUT_ARRAY && input->dtype == source->dtype));
    node.arguments[1] = is_ready ? table : rewriter_store(rewriter, table, node.arguments[1]);
    node.arguments[0] = rewriter_show(rewriter, node.arguments[0], map);
    node.shape = map->shape;
    return rewriter_add(rewriter, node, id);
}

static NodeId push_down(Rewriter *rewriter, NodeId id, const IndexMap *map)
{
    Node node = *graph_node(rewriter->from, id);
    IndexMap composed;
    if (node.kind == NODE_LOOKUP)
        return rewriter_show_lookup(rewriter, id, map);
    if (node.kind == NODE_VIEW && index_map_compose(map, &node.map, &composed))
        return rewriter_show(rewriter, node.arguments[0], &composed);
    if (node.kind != NODE_VIEW && rewriter_show_arguments(rewriter, &node, &node.shape, map)) {
        node.shape = map->shape;
        return rewriter_add(rewriter, node, id);
    }
    return rewriter_view(
        rewriter, rewriter_store(rewriter, rewriter_show_all(rewriter, id, &natural_order), id),
        map, id);
}

NodeId rewriter_show(Rewriter *rewriter, NodeId id, const IndexMap *map)
{
    Rewritten *rewritten = &rewriter->rewritten[id];
    if (rewriter->to->status != STATUS_OK)
        return 0;
    if (rewritten->whole != NO_NODE)
        return rewriter_view(rewriter, rewritten->whole, map, id);
    for (size_t i = rewritten->first_shown; i < rewriter->shown.count;
         i = rewriter->shown.items[i].next) {
        if (index_map_equal(&rewriter->shown.items[i].map, map))
            return rewriter->shown.items[i].result;
    }
    const NodeId result = push_down(rewriter, id, map);
    if (!LIST_PUSH(rewriter->shown, (Shown){*map, result, rewritten->first_shown}))
        return graph_fail_no_memory(rewriter->to);
    rewritten->first_shown = rewriter->shown.count - 1;
    return result;
}

/* The order of memory */

Order order_of_memory(const IndexMap *memory)
{
    Order order = natural_order;
    for (int i = 0; i < memory->shape.rank; i++) {
        for (int k = i + 1; k < memory->shape.rank && memory->shape.dims[i] > 1; k++) {
            const int outer = order.axes[i], inner = order.axes[k];
            if (memory->shape.dims[k] > 1 &&
                llabs(memory->steps[inner]) > llabs(memory->steps[outer])) {
                order.axes[i] = inner;
                order.axes[k] = outer;
            }
        }
    }
    return order;
}

typedef struct {
    Order order; /* the first that is not natural */
    int lead;    /* that it has over all others */
} Vote;

static void count_votes(Rewriter *rewriter, NodeId id, Vote *vote)
{
    const Node *node = graph_node(rewriter->to, id);
    if (rewriter->visitors.items[id] == rewriter->walks || node_is_scalar(node))
        return;
    rewriter->visitors.items[id] = rewriter->walks;
    IndexMap memory;
    if (node->kind == NODE_LOOKUP && node->way == LOOKUP_FUSED) {
        count_votes(rewriter, node->arguments[0], vote);
    } else if (!node_lies_in_memory(rewriter->to, id)) {
        for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++)
            count_votes(rewriter, node->arguments[k], vote);
    } else if (node_memory_map(rewriter->to, id, &memory)) {
        const Shape distinct = index_map_distinct_shape(&memory);
        const Order order = order_of_memory(&memory);
        if (!shape_equal(&distinct, &node->shape))
            return;
        if (orders_equal(&vote->order, &natural_order))
            vote->order = order;
        vote->lead +=
            !orders_equal(&order, &natural_order) && orders_equal(&order, &vote->order) ? 1 : -1;
    }
}

Order order_of_operands(Rewriter *rewriter, NodeId id)
{
    Vote vote = {natural_order, 0};
    do {
        if (!LIST_PUSH(rewriter->visitors, 0)) {
            graph_fail_no_memory(rewriter->to);
            return natural_order;
        }
    } while (rewriter->visitors.count < rewriter->to->nodes.count);
    rewriter->walks++;
    if (new_shape(rewriter, id)->rank > 1)
        count_votes(rewriter, id, &vote);
    return vote.lead > 0 ? vote.order : natural_order;
}

NodeId restore_order(const Rewriter *rewriter, NodeId id, const Order *order, NodeId origin)
{
    Order inverse = natural_order;
    const IndexMap dense = index_map_dense(new_shape(rewriter, id));
    for (int axis = 0; axis < dense.shape.rank; axis++)
        inverse.axes[order->axes[axis]] = axis;
    const IndexMap map = index_map_permute(&dense, inverse.axes);
    return rewriter_view(rewriter, id, &map, origin);
}
