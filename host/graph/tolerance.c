#include "graph/tolerance.h"

#include "graph/error_bound.h"

#include <stdlib.h>

/* For each node up to `last`, whether that depends on it. NULL if memory runs out. */
static bool *find_needed(const Graph *graph, NodeId last)
{
    bool *needed = calloc((size_t)last + 1, sizeof *needed);
    if (!needed)
        return NULL;
    needed[last] = true;
    for (NodeId id = last; id >= 0; id--) {
        const Node *node = graph_node(graph, id);
        for (int k = 0; needed[id] && k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++)
            needed[node->arguments[k]] = true;
    }
    return needed;
}

static NodeId bound_of_view(const Analysis *analysis, NodeId id)
{
    const NodeId bound = analysis->bounds[graph_viewed(analysis->graph, id)];
    const IndexMap map = graph_node(analysis->graph, id)->map;
    return bound == NO_NODE ? NO_NODE : graph_view(analysis->graph, bound, &map);
}

/* The same pieces, of bounds. Those before the first that is inexact are zeros. */
static NodeId pieces_of_bounds(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    if (id == NO_NODE || analysis->bounds[id] != NO_NODE)
        return id == NO_NODE ? NO_NODE : analysis->bounds[id];
    const Node piece = *graph_node(graph, id);
    Node node = node_new(NODE_PIECE, DTYPE_FLOAT64, false, &piece.shape);
    node.map = piece.map;
    node.arguments[0] =
        graph_full(graph, &piece.map.shape,
                   bound_or_zero(graph, analysis->bounds[piece.arguments[0]]), DTYPE_FLOAT64);
    node.arguments[1] = pieces_of_bounds(analysis, piece.arguments[1]);
    return graph_add(graph, node);
}

static NodeId bound_of_piece(const Analysis *analysis, NodeId id)
{
    const NodeId *arguments = graph_node(analysis->graph, id)->arguments;
    const bool is_exact = analysis->bounds[arguments[0]] == NO_NODE &&
                          (arguments[1] == NO_NODE || analysis->bounds[arguments[1]] == NO_NODE);
    return is_exact ? NO_NODE : pieces_of_bounds(analysis, id);
}

/* Each term counts as in a sum. Terms are added one after another, so a deep product may drift. */
static NodeId bound_of_matmul(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const NodeId a = node.arguments[0], b = node.arguments[1];
    const double depth = (double)graph_shape(graph, a).dims[node.shape.rank - 1];
    const double tolerance =
        fmax(is_single_precision(node.dtype) ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE,
             sqrt(depth) * epsilon_of(node.dtype));
    const NodeId of_a = bound_sum(graph, analysis->bounds[a], bound_share(graph, a, tolerance));
    const NodeId most_b = bound_sum(graph, analysis->bounds[b], finite_size(graph, b));
    NodeId bound = graph_matmul(graph, of_a, most_b);
    if (analysis->bounds[b] != NO_NODE)
        bound = bound_sum(graph, bound,
                          graph_matmul(graph, finite_size(graph, a), analysis->bounds[b]));
    return APPLY(graph, "where", APPLY(graph, "isnan", bound), graph_real(graph, INFINITY), bound);
}

/* Later steps move an integer by its bound in float64, which must not round that away. */
static NodeId kept_in_double(Graph *graph, NodeId integer, NodeId bound)
{
    const NodeId spacing = bound_share(graph, integer, 2 * DBL_EPSILON);
    return bound_sum(graph, bound,
                     bound_where(graph, is_inexact(graph, bound), APPLY(graph, "floor", spacing)));
}

static NodeId bound_of(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    NodeId bound = NO_NODE;
    switch (graph_node(graph, id)->kind) {
    case NODE_LITERAL:
    case NODE_INDICES:
    case NODE_STORED:
    case NODE_INPUT: break;
    case NODE_VIEW: return bound_of_view(analysis, id);
    case NODE_PIECE: return bound_of_piece(analysis, id);
    case NODE_MATMUL: bound = bound_of_matmul(analysis, id); break;
    case NODE_CAST: bound = bound_of_cast(analysis, id); break;
    case NODE_FUNCTION: bound = bound_of_function(analysis, id); break;
    case NODE_REDUCTION: bound = bound_of_reduction(analysis, id); break;
    }
    if (bound == NO_NODE)
        return NO_NODE;
    if (kind_of(graph_node(graph, id)->dtype) == KIND_INTEGER)
        bound = kept_in_double(graph, id, bound);
    const bool is_whole =
        shape_equal(&graph_node(graph, bound)->shape, &graph_node(graph, id)->shape);
    const NodeId zeros =
        is_whole ? graph_real(graph, 0) : bound_scaled(graph, finite_size(graph, id), 0);
    return in_double(graph, APPLY(graph, "fmax", bound, zeros));
}

static Status analyse(Graph *graph, NodeId last, bool across_domains, NodeId *bound)
{
    bool *needed = find_needed(graph, last);
    NodeId *bounds = calloc((size_t)last + 1, sizeof *bounds);
    const Analysis analysis = {graph, bounds, across_domains};
    if (!needed || !bounds)
        graph_fail_no_memory(graph);
    for (NodeId id = 0; needed && bounds && id <= last && graph->status == STATUS_OK; id++) {
        bounds[id] = NO_NODE;
        *bound = bounds[id] = needed[id] ? bound_of(&analysis, id) : NO_NODE;
    }
    free(needed);
    free(bounds);
    return graph->status;
}

Status graph_add_tolerance(Graph *graph, size_t value, bool across_domains, Tolerance *tolerance)
{
    const Variable variable = graph->variables.items[value];
    const Node node = *graph_node(graph, graph_viewed(graph, variable.node));
    const Node *shown = graph_node(graph, variable.node);
    const bool is_whole =
        shown->kind != NODE_VIEW ||
        (index_map_is_dense(&shown->map) && shape_size(&shown->shape) == shape_size(&node.shape));
    const bool is_index = is_whole && node.kind == NODE_REDUCTION && node.dtype == DTYPE_INT64 &&
                          node.reduction.reducer->gives_index;
    const NodeId judged = is_index ? node.arguments[0] : variable.node;
    NodeId bound = NO_NODE;
    TRY(analyse(graph, judged, across_domains, &bound));
    *tolerance = (Tolerance){TOLERANCE_EXACT, .axes = node.reduction.axes};
    if (bound == NO_NODE)
        return STATUS_OK;
    tolerance->kind = is_index ? TOLERANCE_SEARCHED : TOLERANCE_BOUNDED;
    tolerance->bounds = graph->variables.count;
    tolerance->searched = tolerance->bounds + 1;
    graph_add_value(graph, variable.value.name, bound);
    if (is_index)
        graph_add_value(graph, variable.value.name, judged);
    return graph->status;
}

Status graph_value_is_double(const Graph *graph, size_t value, bool *is_double)
{
    const NodeId last = graph->variables.items[value].node;
    bool *needed = find_needed(graph, last);
    if (!needed)
        return FAIL_NO_MEMORY();
    bool has_single = false, has_double = false;
    for (NodeId id = 0; id <= last; id++) {
        const DType dtype = graph_node(graph, id)->dtype;
        has_single |= needed[id] && (dtype == DTYPE_FLOAT32 || dtype == DTYPE_COMPLEX64);
        has_double |= needed[id] && (dtype == DTYPE_FLOAT64 || dtype == DTYPE_COMPLEX128);
    }
    free(needed);
    *is_double = has_double && !has_single;
    return STATUS_OK;
}
