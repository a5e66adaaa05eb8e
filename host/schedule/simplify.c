#include "schedule/simplify.h"

#include "graph/arrays.h"

#include <stdlib.h>

/* The rewriter makes more nodes again, within the same limit. */
#define MOST_NODES (GRAPH_MAX_NODES / 8)

bool simplifier_has_room(const Simplifier *simplifier, NodeId id, uint64_t nodes, uint64_t depth)
{
    const int above = simplifier->depth - graph_node(simplifier->from, id)->depth;
    const int own = graph_node(simplifier->to, simplifier->facts[id].copy)->depth;
    return simplifier->from->nodes.count + simplifier->to->nodes.count + nodes <= MOST_NODES &&
           (uint64_t)(above + own) + depth <= GRAPH_MAX_DEPTH;
}

/* Gives NO_NODE if no steps describe the part of an argument. */
static NodeId apply_to_parts(Simplifier *simplifier, const Opener *opener, NodeId id,
                             const IndexMap *map)
{
    Node node = *graph_node(simplifier->from, id);
    for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++) {
        const NodeId argument = node.arguments[k];
        const Shape shape = graph_shape(simplifier->from, argument);
        const IndexMap spread = index_map_broadcast(&shape, &node.shape);
        IndexMap part;
        if (!index_map_compose(map, &spread, &part))
            return NO_NODE;
        node.arguments[k] = shape.rank ? simplifier_part(simplifier, opener, argument, &part)
                                       : simplifier->facts[argument].copy;
    }
    node.shape = map->shape;
    node.origin = id;
    return graph_add(simplifier->to, node);
}

NodeId simplifier_part(Simplifier *simplifier, const Opener *opener, NodeId id, const IndexMap *map)
{
    const Node *node = graph_node(simplifier->from, id);
    IndexMap distinct = *map, inner;
    distinct.shape = index_map_distinct_shape(map);
    NodeId part = NO_NODE;
    if (!opener->opens(simplifier, opener, id))
        return graph_view(simplifier->to, simplifier->facts[id].copy, &distinct);
    if (node->kind == NODE_VIEW && index_map_compose(&distinct, &node->map, &inner)) {
        part = simplifier_part(simplifier, opener, node->arguments[0], &inner);
    } else if (node->kind == NODE_PIECE) {
        const PieceSearch search = graph_find_piece(simplifier->from, id, &distinct);
        if (search.value != NO_NODE)
            part = simplifier_part(simplifier, opener, search.value, &search.map);
    } else if (node_is_elementwise(node)) {
        part = apply_to_parts(simplifier, opener, id, &distinct);
    }
    return part != NO_NODE ? part
                           : graph_view(simplifier->to, simplifier->facts[id].copy, &distinct);
}

static bool takes_ordinary_nodes(const Simplifier *simplifier, const Node *node)
{
    return node->kind == NODE_ROUTINE &&
           (simplifier->target->has_own_memory || !node->lines.routine->prepare);
}

/* A routine's node needs only the one of its two forms that the target computes. */
static Node node_for_target(const Simplifier *simplifier, NodeId id)
{
    Node node = *graph_node(simplifier->from, id);
    if (node.kind != NODE_ROUTINE)
        return node;
    const bool has_host_form = !simplifier->target->has_own_memory && node.arguments[2] != NO_NODE;
    if (takes_ordinary_nodes(simplifier, &node))
        node.arguments[0] = node.arguments[has_host_form ? 2 : 1];
    node.arguments[1] = node.arguments[2] = NO_NODE;
    return node;
}

static void note_arguments(Simplifier *simplifier, NodeId id)
{
    const Node node = node_for_target(simplifier, id);
    for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++) {
        NodeFacts *argument = &simplifier->facts[node.arguments[k]];
        argument->is_needed = true;
        if (node.kind == NODE_PIECE && k)
            continue;
        argument->readers++;
        argument->viewers += node.kind == NODE_VIEW;
        argument->is_stored_anyway |= node_is_a_step(&node) || node.kind == NODE_STORED;
    }
    simplifier->depth = node.depth > simplifier->depth ? node.depth : simplifier->depth;
}

static void copy_node(Simplifier *simplifier, NodeId id)
{
    Graph *graph = simplifier->to;
    NodeFacts *facts = &simplifier->facts[id];
    Node node = node_for_target(simplifier, id);
    const size_t first = graph->nodes.count;
    for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++)
        node.arguments[k] = simplifier->facts[node.arguments[k]].copy;
    graph->span = node.span;
    const bool on_host = !simplifier->target->has_own_memory;
    facts->copy =
        takes_ordinary_nodes(simplifier, &node) ? node.arguments[0] : graph_add(graph, node);
    if (on_host && graph->status == STATUS_OK) {
        facts->copy = unroll_short_axes(simplifier, id);
        facts->copy = regions_split(simplifier, id);
    }
    for (Node *made = graph->nodes.items + first; made < graph->nodes.items + graph->nodes.count;
         made++)
        made->origin = made->origin == NO_NODE ? id : made->origin;
}

Status graph_simplify(const Graph *graph, const size_t *values, size_t value_count,
                      const ScheduleTarget *target, Graph **simplified)
{
    SCOPED_MEMORY NodeFacts *facts = NULL;
    TRY(graph_create(graph->source, graph->inputs, graph->input_count, simplified));
    TRY(ALLOCATE(facts, graph->nodes.count));
    Graph *to = *simplified;
    Simplifier simplifier = {graph, to, target, .facts = facts};
    to->nodes.items[0].origin = 0;
    for (size_t i = 0; i < value_count; i++) {
        NodeFacts *output = &facts[graph->variables.items[values[i]].node];
        output->is_needed = output->is_stored_anyway = true;
        output->readers++;
    }
    if (graph->checks != NO_NODE)
        facts[graph->checks].is_needed = true;
    for (NodeId id = (NodeId)graph->nodes.count - 1; id >= 0; id--) {
        if (facts[id].is_needed) {
            note_arguments(&simplifier, id);
            regions_note_reads(&simplifier, id);
        }
    }
    for (NodeId id = 0; id < (NodeId)graph->nodes.count && to->status == STATUS_OK; id++) {
        if (facts[id].is_needed)
            copy_node(&simplifier, id);
    }
    for (size_t i = 0; i < graph->variables.count && to->status == STATUS_OK; i++) {
        Variable variable = graph->variables.items[i];
        variable.node = facts[variable.node].copy;
        if (!LIST_PUSH(to->variables, variable))
            return FAIL_NO_MEMORY();
    }
    to->checks = graph->checks == NO_NODE ? NO_NODE : facts[graph->checks].copy;
    return to->status;
}
