/* Promotion and conversion of nodes. */
#include "graph/graph.h"

static NodeId narrow(Graph *graph, NodeId id);

static NodeId plain_cast(Graph *graph, NodeId id, DType dtype, bool weak)
{
    const Node *source = graph_node(graph, id);
    Node node = node_new(NODE_CAST, dtype, weak, &source->shape);
    if (source->dtype == dtype && source->weak == node.weak && !source->unbounded &&
        (kind_of(dtype) != KIND_INTEGER || source->numpy_dtype == dtype))
        return id;
    if (kind_of(dtype) == KIND_INTEGER)
        node.range = range_after_cast(node_type(source), dtype);
    node.arguments[0] = id;
    return graph_add(graph, node);
}

static bool is_weak_float(const Node *node)
{
    return node->weak && kind_of(node->dtype) >= KIND_REAL;
}

/* Replaces each weak float argument, or only those that are arrays. */
static void change_arguments(Graph *graph, Node *node, NodeId (*change)(Graph *, NodeId))
{
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const Node *argument = graph_node(graph, node->arguments[k]);
        if (is_weak_float(argument) && (node->kind != NODE_REDUCTION || !node_is_scalar(argument)))
            node->arguments[k] = change(graph, node->arguments[k]);
    }
}

static bool is_array_or_element(const Node *node)
{
    return !node_is_scalar(node) || node->kind == NODE_VIEW;
}

/* A weak scalar stays float64 on the host, but the arrays that it comes of become float32. */
static NodeId lighten(Graph *graph, NodeId id)
{
    Node node = *graph_node(graph, id);
    if (node.lightened != NO_NODE)
        return node.lightened;
    if (is_array_or_element(&node))
        return plain_cast(graph, narrow(graph, id), node.dtype, true);
    change_arguments(graph, &node, node.kind == NODE_REDUCTION ? narrow : lighten);
    const NodeId result = graph_add(graph, node);
    graph->nodes.items[id].lightened = result;
    return result;
}

static NodeId narrow_array(Graph *graph, Node node, DType dtype)
{
    if (node.kind == NODE_CAST)
        return graph_promote(graph, node.arguments[0], dtype);
    change_arguments(graph, &node, narrow);
    node.dtype = dtype;
    node.weak = false;
    return graph_add(graph, node);
}

/* A weak float64 or complex128 in single precision. */
static NodeId narrow(Graph *graph, NodeId id)
{
    const Node node = *graph_node(graph, id);
    if (node.narrowed != NO_NODE)
        return node.narrowed;
    const DType dtype = dtype_of(kind_of(node.dtype), true);
    const NodeId result = node.kind == NODE_INPUT ? plain_cast(graph, id, dtype, false)
                          : is_array_or_element(&node)
                              ? narrow_array(graph, node, dtype)
                              : plain_cast(graph, lighten(graph, id), dtype, false);
    graph->nodes.items[id].narrowed = result;
    return result;
}

static bool chooses_between_scalars(const Graph *graph, const Node *node)
{
    return node->function == function_find("where") &&
           node_is_scalar(graph_node(graph, node->arguments[1])) &&
           node_is_scalar(graph_node(graph, node->arguments[2]));
}

/* Makes an array of counts, or where(mask, 1, 0), as floats from the start: vector units convert
 * 64-bit integers slowly. */
static NodeId integers_as_floats(Graph *graph, NodeId id, DType dtype, bool weak)
{
    Node node = *graph_node(graph, id);
    if (node.kind == NODE_VIEW) {
        node.arguments[0] = integers_as_floats(graph, node.arguments[0], dtype, weak);
    } else if (chooses_between_scalars(graph, &node)) {
        node.arguments[1] = plain_cast(graph, node.arguments[1], dtype, weak);
        node.arguments[2] = plain_cast(graph, node.arguments[2], dtype, weak);
    } else if (node.kind != NODE_REDUCTION || node_is_scalar(&node)) {
        return plain_cast(graph, id, dtype, weak);
    }
    node.dtype = dtype;
    node.weak = weak;
    return graph_add(graph, node);
}

/* The same arithmetic on float64. */
static NodeId unbounded_as_float(Graph *graph, NodeId id)
{
    const Node node = *graph_node(graph, id);
    if (node.floated != NO_NODE)
        return node.floated;
    NodeId arguments[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < node.function->arity; k++)
        arguments[k] = graph_promote(graph, node.arguments[k], DTYPE_FLOAT64);
    const NodeId result = graph_apply(graph, node.function, arguments);
    graph->nodes.items[id].floated = result;
    return result;
}

NodeId graph_cast(Graph *graph, NodeId id, DType dtype, bool weak)
{
    const Node *source = graph_node(graph, id);
    if (source->may_be_fraction || (source->unbounded && kind_of(dtype) >= KIND_REAL))
        id = unbounded_as_float(graph, id);
    if (is_single_precision(dtype) && is_weak_float(graph_node(graph, id)))
        id = narrow(graph, id);
    const DType from = graph_node(graph, id)->dtype;
    /* A last cast from real to complex shows the kernel that the imaginary part is zero. */
    if (dtype_is_complex(dtype) && !dtype_is_complex(from))
        id = graph_cast(graph, id, dtype_of(KIND_REAL, is_single_precision(dtype)), weak);
    else if (from == DTYPE_INT64 && graph_node(graph, id)->weak && kind_of(dtype) == KIND_REAL)
        return integers_as_floats(graph, id, dtype, weak);
    return plain_cast(graph, id, dtype, weak);
}

NodeId graph_promote(Graph *graph, NodeId id, DType dtype)
{
    return graph_cast(graph, id, dtype, graph_node(graph, id)->weak && !is_single_precision(dtype));
}

NodeId graph_raise(Graph *graph, NodeId id, Kind kind)
{
    const DType dtype = graph_node(graph, id)->dtype;
    if (kind_of(dtype) >= kind)
        return id;
    return graph_promote(graph, id, dtype_of(kind, is_single_precision(dtype)));
}

NodeId graph_convert(Graph *graph, NodeId id, DType dtype)
{
    return graph_cast(graph, id, dtype, dtype == DTYPE_INT64 && graph_node(graph, id)->weak);
}
