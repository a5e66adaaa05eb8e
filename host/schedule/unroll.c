/* Writes out the short axes of reductions whose terms are broadcast from much smaller arrays, as
 * the three coordinates of all pairs of points are. Rows that short would leave a vector's lanes
 * idle and have every operand gathered. Written out, all of it is often one pass. */
#include "schedule/simplify.h"

#include "graph/arrays.h"

#define LONGEST_REDUCED_AXIS 16
#define LONGEST_KEPT_AXIS 8
/* The terms are at least so many times the largest array, or as many times as the axis is long. */
#define LEAST_EXPANSION 4

static bool is_in_tree(const Simplifier *simplifier, NodeId id, uint64_t elements)
{
    const Node *node = graph_node(simplifier->from, id);
    return shape_size(&node->shape) == elements &&
           (node_is_elementwise(node) || node->kind == NODE_VIEW);
}

static bool opens(const Simplifier *simplifier, const Opener *opener, NodeId id)
{
    return is_in_tree(simplifier, id,
                      shape_size(&graph_node(simplifier->from, opener->root)->shape));
}

static void measure_tree(const Simplifier *simplifier, NodeId id)
{
    const Node *node = graph_node(simplifier->from, id);
    const uint64_t elements = shape_size(&node->shape);
    NodeFacts *facts = &simplifier->facts[id];
    if (!is_in_tree(simplifier, id, elements))
        return;
    facts->tree_size = 1;
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const NodeId argument = node->arguments[k];
        const NodeFacts *below = &simplifier->facts[argument];
        const bool goes_on = is_in_tree(simplifier, argument, elements);
        facts->tree_size =
            (uint32_t)min_u64(facts->tree_size + (goes_on ? below->tree_size : 1), UINT16_MAX);
        facts->leaf_elements =
            max_u64(facts->leaf_elements,
                    goes_on ? below->leaf_elements
                            : shape_size(&graph_node(simplifier->from, argument)->shape));
    }
}

static bool is_worth_unrolling(const Simplifier *simplifier, NodeId id, int axis, uint64_t longest)
{
    const NodeId terms = graph_node(simplifier->from, id)->arguments[0];
    const Shape *shape = &graph_node(simplifier->from, terms)->shape;
    const NodeFacts *facts = &simplifier->facts[terms];
    const uint64_t length = shape->dims[axis], size = length * facts->tree_size;
    return length > 1 && length <= longest && size && size <= MOST_WRITTEN_OUT &&
           shape_size(shape) / length >= FEWEST_ELEMENTS_TO_SPLIT &&
           facts->leaf_elements <= shape_size(shape) / min_u64(length, LEAST_EXPANSION) &&
           simplifier_has_room(simplifier, id, 2 * size, length + 4);
}

/* The terms at one index of an axis, without that axis. */
static NodeId terms_at(Simplifier *simplifier, NodeId terms, int axis, uint64_t index)
{
    IndexMap map = index_map_dense(&graph_node(simplifier->from, terms)->shape);
    map.offset = (int64_t)index * map.steps[axis];
    for (map.shape.rank--; axis < map.shape.rank; axis++) {
        map.shape.dims[axis] = map.shape.dims[axis + 1];
        map.steps[axis] = map.steps[axis + 1];
    }
    map.shape.dims[axis] = 0;
    map.steps[axis] = 0;
    const NodeId part = simplifier_part(simplifier, &(Opener){opens, terms}, terms, &map);
    return graph_broadcast(simplifier->to, part, &map.shape);
}

static NodeId fold_in_turn(Simplifier *simplifier, const Node *node, int axis)
{
    Graph *graph = simplifier->to;
    const Reducer *reducer = node->reduction.reducer;
    const uint64_t length = graph_node(simplifier->from, node->arguments[0])->shape.dims[axis];
    const char *operation = reducer->adds ? "add" : reducer->operation;
    NodeId result = reducer->adds ? graph_real(graph, 0) : NO_NODE;
    for (uint64_t i = 0; i < length; i++) {
        const NodeId term = terms_at(simplifier, node->arguments[0], axis, i);
        result = result == NO_NODE ? term : APPLY(graph, operation, result, term);
    }
    if (reducer->adds)
        result = APPLY(graph, " watched", result);
    if (reducer->takes_mean)
        result = APPLY(graph, "divide", result, graph_real(graph, (double)length));
    return reducer->takes_root ? APPLY(graph, "sqrt", result) : result;
}

/* A reduction for each index of the last axis. */
static NodeId reduce_in_turn(Simplifier *simplifier, const Node *node, int last)
{
    const IndexMap all = index_map_dense(&node->shape);
    Assembly assembly = assembly_of(simplifier->to, node, &node->shape);
    Node one = *node;
    const uint64_t length = one.shape.dims[--one.shape.rank];
    one.shape.dims[one.shape.rank] = 0;
    for (uint64_t i = 0; i < length; i++) {
        one.arguments[0] = terms_at(simplifier, node->arguments[0], last, i);
        const NodeId result = graph_add(simplifier->to, one);
        const IndexMap place = index_map_slice(&all, one.shape.rank, i, 1, 1);
        assembly_add(&assembly, graph_insert_axes(simplifier->to, result, 1U << one.shape.rank),
                     &place);
    }
    return assembly_finish(&assembly);
}

NodeId unroll_short_axes(Simplifier *simplifier, NodeId id)
{
    const Node *node = graph_node(simplifier->from, id);
    const NodeId copy = simplifier->facts[id].copy;
    measure_tree(simplifier, id);
    if (node->kind != NODE_REDUCTION || node->reduction.reducer->lower ||
        node->arguments[1] != NO_NODE)
        return copy;
    const Node *terms = graph_node(simplifier->from, node->arguments[0]);
    const Axes axes = node->reduction.axes;
    const int last = terms->shape.rank - 1;
    if (__builtin_popcount(axes) == 1 && !node->reduction.skips_nan &&
        kind_of(node->dtype) >= KIND_REAL && terms->dtype == node->dtype &&
        is_worth_unrolling(simplifier, id, __builtin_ctz(axes), LONGEST_REDUCED_AXIS))
        return fold_in_turn(simplifier, node, __builtin_ctz(axes));
    if (axes && !(axes >> last) && is_worth_unrolling(simplifier, id, last, LONGEST_KEPT_AXIS))
        return reduce_in_turn(simplifier, node, last);
    return copy;
}
