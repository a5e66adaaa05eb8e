/* The functions that take indices. */
#include "graph/lookups.h"
#include "language/call.h"
#include "reducers/reducers.h"

/* With no axis, the array is flattened. */
static NodeId array_for_axis(const Call *call, bool has_axis)
{
    const NodeId x = term_value(call->graph, &call->arguments[0]);
    return has_axis ? x : graph_ravel(call->graph, x);
}

static NodeId resolve_take(Call *call)
{
    static const char *const modes[] = {"raise", "wrap", "clip", NULL};
    const NodeId x = array_for_axis(call, call_argument(call, "axis"));
    return graph_take(call->graph, x, term_indices(call->graph, &call->arguments[1]),
                      call_integer(call, "axis", 0), (TakeMode)call_choice(call, "mode", modes));
}

static NodeId resolve_take_along_axis(Call *call)
{
    const NodeId x = array_for_axis(call, !call_gives_none(call, "axis"));
    return graph_take_along_axis(call->graph, x, term_indices(call->graph, &call->arguments[1]),
                                 call_integer(call, "axis", -1));
}

static NodeId resolve_bincount(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = term_indices(graph, &call->arguments[0]),
                 weights = call_value(call, "weights");
    const NodeId mask = NO_NODE;
    const Node values = *graph_node(graph, x);
    const Node terms = *graph_node(graph, weights == NO_NODE ? x : weights);
    const int64_t least = call_integer(call, "minlength", 0);
    if (kind_of(values.dtype) > KIND_INTEGER)
        return graph_fail(graph, "bincount counts integers, not %s; convert with int64()",
                          dtype_name(values.dtype));
    if (mask == NO_NODE && values.shape.rank != 1)
        return graph_fail(graph, "bincount takes one dimension, not shape %s; write x.ravel()",
                          shape_text(&values.shape).text);
    if (!shape_equal(&terms.shape, &values.shape))
        return graph_fail(graph, "the weights have shape %s, but the values %s; they must agree",
                          shape_text(&terms.shape).text, shape_text(&values.shape).text);
    if (dtype_is_complex(terms.dtype))
        return graph_fail(graph, "bincount takes real weights; count w.real and w.imag apart");
    if (least < 0 || least > GRAPH_MAX_BINS)
        return graph_fail(graph, "`minlength` must be from 0 to %d", GRAPH_MAX_BINS);
    return graph_bincount(graph, x, weights, mask, call_argument(call, "minlength") ? least : -1);
}

NodeId term_indices(Graph *graph, const Term *term)
{
    const NodeId x = term_value(graph, term);
    const bool is_empty_list = term->node == NO_NODE && !shape_size(&graph_node(graph, x)->shape);
    return is_empty_list ? graph_convert(graph, x, DTYPE_INT64) : x;
}

const Builtin lookup_builtins[] = {
    {"take", resolve_take, 2, {"a", "indices", "axis", "out", "mode"}, .variant = 0},
    {"take_along_axis", resolve_take_along_axis, 2, {"arr", "indices", "axis"}, .variant = 0},
    {"bincount", resolve_bincount, 1, {"x", "weights", "minlength"}, .variant = 0},
    {0},
};
