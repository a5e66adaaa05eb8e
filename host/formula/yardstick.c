#include "formula/yardstick.h"

#include "formula/graph.h"

#include <stdlib.h>

/* How far under a result its sums are looked for. Shared nodes are visited once for each use. */
enum { DEEPEST = 10 };

static bool applies(const Node *node, const char *name)
{
    return node->kind == NODE_FUNCTION && node->function == function_find(name);
}

static bool reduces_to(const Node *node, Statistic one, Statistic other)
{
    return node->kind == NODE_REDUCTION &&
           (node->reduction.statistic == one || node->reduction.statistic == other);
}

static bool keeps_magnitude(const Node *node)
{
    return node->kind == NODE_VIEW || node->kind == NODE_CAST || applies(node, "abs") ||
           applies(node, "real") || applies(node, "imag") || applies(node, "conj") ||
           applies(node, "negative");
}

static NodeId magnitude_of(Graph *graph, NodeId id)
{
    return APPLY(graph, "abs", graph_raise(graph, id, KIND_REAL));
}

/* For a sum or a mean, also if it is scaled, added to or taken apart; otherwise NO_NODE. */
static NodeId sum_of_magnitudes(Graph *graph, NodeId id, int depth)
{
    const Node node = *graph_node(graph, id);
    if (kind_of(node.dtype) < KIND_REAL || depth > DEEPEST)
        return NO_NODE;
    if (keeps_magnitude(&node))
        return sum_of_magnitudes(graph, node.arguments[0], depth + 1);
    if (reduces_to(&node, STATISTIC_SUM, STATISTIC_MEAN)) {
        const NodeId terms = magnitude_of(graph, node.arguments[0]);
        Node sum = node_new(NODE_REDUCTION, graph_node(graph, terms)->dtype, false, &node.shape);
        sum.arguments[0] = terms;
        sum.reduction = node.reduction;
        return graph_add(graph, sum);
    }
    const bool adds = applies(&node, "add") || applies(&node, "subtract");
    const bool divides = applies(&node, "divide");
    if (!adds && !divides && !applies(&node, "multiply"))
        return NO_NODE;
    const NodeId left = sum_of_magnitudes(graph, node.arguments[0], depth + 1);
    const NodeId right = divides || (!adds && left != NO_NODE)
                             ? NO_NODE
                             : sum_of_magnitudes(graph, node.arguments[1], depth + 1);
    if (left == NO_NODE && right == NO_NODE)
        return NO_NODE;
    const NodeId first = left == NO_NODE ? magnitude_of(graph, node.arguments[0]) : left;
    const NodeId second = right == NO_NODE ? magnitude_of(graph, node.arguments[1]) : right;
    return APPLY(graph, adds ? "add" : divides ? "divide" : "multiply", first, second);
}

Status graph_add_yardstick(Graph *graph, size_t value, Yardstick *yardstick)
{
    Variable added = graph->variables.items[value];
    const Node *node = graph_node(graph, graph_viewed(graph, added.node));
    *yardstick = (Yardstick){YARDSTICK_SEARCHED, graph->variables.count, node->reduction.axes};
    if (reduces_to(node, STATISTIC_ARGMIN, STATISTIC_ARGMAX)) {
        added.node = node->arguments[0];
    } else {
        added.node = sum_of_magnitudes(graph, added.node, 0);
        yardstick->kind = added.node == NO_NODE ? YARDSTICK_NONE : YARDSTICK_SUM;
    }
    if (graph->status != STATUS_OK || yardstick->kind == YARDSTICK_NONE)
        return graph->status;
    added.value.dtype = graph_node(graph, added.node)->dtype;
    added.value.shape = graph_node(graph, added.node)->shape;
    return LIST_PUSH(graph->variables, added) ? STATUS_OK : FAIL_NO_MEMORY();
}

Status graph_value_is_double(const Graph *graph, size_t value, bool *is_double)
{
    const NodeId last = graph->variables.items[value].node;
    bool *needed = calloc((size_t)last + 1, sizeof *needed);
    if (!needed)
        return FAIL_NO_MEMORY();
    bool has_single = false, has_double = false;
    needed[last] = true;
    for (NodeId id = last; id >= 0; id--) {
        const Node *node = graph_node(graph, id);
        if (!needed[id])
            continue;
        has_single |= node->dtype == DTYPE_FLOAT32 || node->dtype == DTYPE_COMPLEX64;
        has_double |= node->dtype == DTYPE_FLOAT64 || node->dtype == DTYPE_COMPLEX128;
        for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++)
            needed[node->arguments[k]] = true;
    }
    free(needed);
    *is_double = has_double && !has_single;
    return STATUS_OK;
}
