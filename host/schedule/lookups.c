/* Chooses how each look-up is done. A look-up only copies, but fusing one changes the programs and
 * the tiles of those that use it, and so the order in which they add floats. Where that could show,
 * the budget chooses only between LOOKUP_APART and LOOKUP_ON_HOST, which give the same passes. */
#include "schedule/rewrite.h"

/* A table of up to so many bytes counts towards the least budget. */
#define SMALL_TABLE_BYTES (512 * KIB)
/* A table is not worth bringing to the kernels for fewer than one place in so many elements. */
#define SPARSEST_PLACES 64

static bool may_round_by_order(const Graph *graph)
{
    for (NodeId id = 0; id < (NodeId)graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        for (int k = 0; (node->kind == NODE_REDUCTION || node_is_a_step(node)) &&
                        k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE;
             k++) {
            if (holds_floats(graph, node->arguments[k]))
                return true;
        }
    }
    return false;
}

/* Takes so much of the room, unless an earlier look-up in the table has. */
static bool take_room(const Graph *graph, const Node *lookup, uint64_t needed, uint64_t *room)
{
    for (const Node *node = graph->nodes.items; node < lookup; node++) {
        if (node->kind == NODE_LOOKUP && node->arguments[1] == lookup->arguments[1] &&
            node->way != LOOKUP_ON_HOST)
            return true;
    }
    const bool fits = needed <= *room;
    *room -= fits ? needed : 0;
    return fits;
}

bool choose_lookup_ways(Graph *graph, const ScheduleTarget *target)
{
    const bool may_fuse_any = !may_round_by_order(graph);
    bool budget_has_say = false;
    uint64_t room = target->table_bytes ? target->table_bytes : MOST_TABLE_PARAMETERS;
    for (Node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count; node++) {
        if (node->kind != NODE_LOOKUP)
            continue;
        const uint64_t length = shape_size(&graph_node(graph, node->arguments[1])->shape);
        const uint64_t bytes = length * dtype_size(node->dtype);
        node->way = LOOKUP_ON_HOST;
        if (!target->table_bytes) {
            if (take_room(graph, node, bytes / dtype_part_size(node->dtype), &room))
                node->way = LOOKUP_FUSED;
        } else if (bytes <= SMALL_TABLE_BYTES) {
            node->way = LOOKUP_FUSED;
        } else if (shape_size(&node->shape) >= length / SPARSEST_PLACES) {
            budget_has_say |= may_fuse_any;
            if (take_room(graph, node, bytes, &room))
                node->way = may_fuse_any ? LOOKUP_FUSED : LOOKUP_APART;
        }
    }
    return budget_has_say;
}
