/* Sizes and indices that come of inputs whose values are given as the formula is typed. */
#include "graph/graph.h"

#include "io/number_text.h"

#include <string.h>

static NodeId known_input(Graph *graph, const Node *node)
{
    InputType *input = &graph->inputs[node->input];
    const DType dtype = input->dtype;
    if (!input->value || (kind_of(dtype) > KIND_INTEGER && dtype != DTYPE_FLOAT64))
        return NO_NODE;
    input->is_fixed = true;
    memcpy(input->fixed_bytes, input->value, dtype_size(dtype));
    const NodeId value = dtype_is_integer(dtype)
                             ? graph_integer(graph, element_integer(dtype, input->value))
                             : graph_real(graph, element_part(dtype, input->value, 0));
    return node_is_python_integer(node) ? value : graph_cast(graph, value, dtype, node->weak);
}

NodeId graph_known_value(Graph *graph, NodeId id)
{
    const Node node = *graph_node(graph, id);
    if (node.kind == NODE_LITERAL || node.known != NO_NODE)
        return node.kind == NODE_LITERAL ? id : node.known;
    if (node.kind == NODE_INPUT)
        return known_input(graph, &node);
    if (node.kind != NODE_CAST && node.kind != NODE_FUNCTION)
        return NO_NODE;
    NodeId arguments[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++) {
        if ((arguments[k] = graph_known_value(graph, node.arguments[k])) == NO_NODE)
            return NO_NODE;
    }
    const NodeId known = node.function ? graph_apply(graph, node.function, arguments)
                                       : graph_cast(graph, arguments[0], node.dtype, node.weak);
    graph->nodes.items[id].known = known;
    return known;
}

bool graph_accepts_value(const Graph *graph, size_t input, const void *value)
{
    const InputType *type = &graph->inputs[input];
    return !type->is_fixed ||
           (value && memcmp(value, type->fixed_bytes, dtype_size(type->dtype)) == 0);
}
