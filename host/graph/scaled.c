#include "graph/scaled.h"

#include "graph/graph.h"

#include <stdlib.h>

/* The argument that holds a reduction's terms, or -1 if it adds no floats. */
static int terms_argument(const Graph *graph, const Node *node)
{
    if (node->kind != NODE_REDUCTION)
        return -1;
    const Statistic statistic = node->reduction.statistic;
    const int k = statistic == STATISTIC_HISTOGRAM ? 3 : 0;
    const bool adds = statistic_fold(statistic) == FOLD_SUM && node->arguments[k] != NO_NODE;
    return adds && kind_of(graph_node(graph, node->arguments[k])->dtype) >= KIND_REAL ? k : -1;
}

static NodeId times(Graph *graph, NodeId x, double factor)
{
    return APPLY(graph, "multiply", x, graph_real(graph, factor));
}

/* Values under `negligible` have no say in a sum that overflows, and would become subnormal, which
 * is slow. */
static NodeId scaled_down(Graph *graph, NodeId x, double scale, double negligible)
{
    const NodeId small =
        APPLY(graph, "less", APPLY(graph, "abs", x), graph_real(graph, negligible));
    return times(graph, APPLY(graph, "where", small, graph_real(graph, 0), x), 1 / scale);
}

static NodeId add_scaled(Graph *graph, Node node, int k)
{
    const Statistic statistic = node.reduction.statistic;
    const Node terms = *graph_node(graph, node.arguments[k]);
    const bool single = is_single_precision(terms.dtype);
    double scale = single ? 0x1p32 : 0x1p64;
    if (statistic == STATISTIC_SUM || statistic == STATISTIC_MEAN ||
        statistic == STATISTIC_HISTOGRAM) {
        node.arguments[k] = times(graph, node.arguments[k], 1 / scale);
        return times(graph, graph_add(graph, node), scale);
    }
    scale = single ? 0x1p80 : 0x1p560;
    const double negligible = single ? 0x1p20 : 0x1p60;
    if (statistic == STATISTIC_ROOT_OF_SUM)
        node.arguments[k] =
            APPLY(graph, " abs_squared", scaled_down(graph, terms.arguments[0], scale, negligible));
    else
        node.arguments[k] = scaled_down(graph, node.arguments[k], scale, negligible);
    const NodeId result = times(graph, graph_add(graph, node), scale);
    return statistic == STATISTIC_VARIANCE ? times(graph, result, scale) : result;
}

/* The scaled result is NaN only if the terms are to blame. */
static NodeId add_guarded(Graph *graph, Node node, int k)
{
    const NodeId plain = graph_add(graph, node), scaled = add_scaled(graph, node, k);
    const NodeId stands =
        APPLY(graph, "logical_or", APPLY(graph, "isfinite", plain), APPLY(graph, "isnan", scaled));
    return APPLY(graph, "where", stands, plain, scaled);
}

static Status copy_nodes(const Graph *from, Graph *graph, NodeId *copies)
{
    for (size_t id = 0; id < from->nodes.count && graph->status == STATUS_OK; id++) {
        Node node = from->nodes.items[id];
        const int terms = terms_argument(from, &node);
        for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++)
            node.arguments[k] = copies[node.arguments[k]];
        graph->span = node.span;
        copies[id] = terms < 0 ? graph_add(graph, node) : add_guarded(graph, node, terms);
    }
    for (size_t i = 0; i < from->variables.count && graph->status == STATUS_OK; i++) {
        const Variable *variable = &from->variables.items[i];
        if (!LIST_PUSH(graph->variables,
                       (Variable){variable->value, .node = copies[variable->node]}))
            return FAIL_NO_MEMORY();
    }
    return graph->status;
}

Status graph_with_scaled_sums(const Graph *graph, Graph **scaled)
{
    TRY(graph_create(graph->source, graph->inputs, graph->input_count, scaled));
    NodeId *copies = calloc(graph->nodes.count, sizeof *copies);
    const Status status = copies ? copy_nodes(graph, *scaled, copies) : FAIL_NO_MEMORY();
    free(copies);
    return status;
}
