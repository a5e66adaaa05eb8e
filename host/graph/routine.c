#include "graph/routine.h"

NodeId graph_routine_in_two_forms(Graph *graph, const Routine *routine, NodeId x, int axis,
                                  int64_t variant, NodeId portable, NodeId on_host)
{
    const Node *value = graph_node(graph, portable);
    if (!shape_size(&value->shape) || !shape_size(&graph_node(graph, x)->shape))
        return portable;
    Node node = node_new(NODE_ROUTINE, value->dtype, value->weak, &value->shape);
    node.numpy_dtype = value->numpy_dtype;
    node.range = value->range;
    node.arguments[0] = x;
    node.arguments[1] = portable;
    node.arguments[2] = on_host;
    node.lines = (LineWork){routine, axis, variant};
    return graph_add(graph, node);
}

NodeId graph_routine(Graph *graph, const Routine *routine, NodeId x, int axis, int64_t variant,
                     NodeId portable)
{
    return graph_routine_in_two_forms(graph, routine, x, axis, variant, portable, NO_NODE);
}
