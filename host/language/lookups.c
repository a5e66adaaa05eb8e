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
    const Term *given = &call->arguments[0], *of_weights = call_argument(call, "weights");
    NodeId mask = NO_NODE, other_mask = NO_NODE;
    const NodeId x =
        given->selection.mask ? term_selected(graph, given, &mask) : term_indices(graph, given);
    const NodeId weights = of_weights ? term_selected(graph, of_weights, &other_mask) : NO_NODE;
    const Shape shape = graph_shape(graph, term_elements(graph, given));
    const Node values = *graph_node(graph, x);
    const Node terms = *graph_node(graph, weights == NO_NODE ? x : weights);
    const int64_t least = call_integer(call, "minlength", 0);
    if (kind_of(values.dtype) > KIND_INTEGER)
        return graph_fail(graph, "bincount counts integers, not %s; convert with int64()",
                          dtype_name(values.dtype));
    if (shape.rank != 1)
        return graph_fail(graph, "bincount takes one dimension, not shape %s; write x.ravel()",
                          shape_text(&shape).text);
    if (of_weights && other_mask != mask)
        return graph_fail(graph, "select the values and the weights with the same mask");
    if (!shape_equal(&terms.shape, &values.shape))
        return graph_fail(graph, "the weights have shape %s, but the values %s; they must agree",
                          shape_text(&terms.shape).text, shape_text(&values.shape).text);
    if (dtype_is_complex(terms.dtype))
        return graph_fail(graph, "bincount takes real weights; count w.real and w.imag apart");
    if (least < 0 || least > BINCOUNT_MAX_BINS)
        return graph_fail(graph, "`minlength` must be from 0 to %d", BINCOUNT_MAX_BINS);
    return graph_bincount(graph, x, weights, mask, call_argument(call, "minlength") ? least : -1);
}

/* Of the one argument that a function takes element by element. The result has its selection. */
static NodeId elements_of(Call *call, const char *parameter)
{
    const Term *term = call_argument(call, parameter);
    call->selection = term->selection;
    return term_guarded(call->graph, term);
}

static NodeId resolve_searchsorted(Call *call)
{
    static const char *const sides[] = {"left", "right", NULL};
    Graph *graph = call->graph;
    NodeId sorted = call_value(call, "a");
    if (call_argument(call, "sorter"))
        sorted = graph_take(graph, sorted, call_value(call, "sorter"), 0, TAKE_RAISE);
    return graph_search_sorted(graph, sorted, elements_of(call, "v"),
                               call_choice(call, "side", sides));
}

static NodeId resolve_digitize(Call *call)
{
    const NodeId x = elements_of(call, "x"), bins = call_value(call, "bins");
    return graph_digitize(call->graph, x, bins, call_integer(call, "right", 0));
}

static NodeId resolve_interp(Call *call)
{
    call_refuse(call, "period", "take x % period, and repeat the last point before the first");
    const NodeId x = elements_of(call, "x"), xs = call_value(call, "xp"),
                 ys = call_value(call, "fp");
    const NodeId left = call_value(call, "left");
    return graph_interpolate(call->graph, x, xs, ys, (NodeId[]){left, call_value(call, "right")},
                             call_float_dtype(call));
}

static NodeId resolve_unravel_index(Call *call)
{
    static const char *const orders[] = {"C", "F", NULL};
    static const Function is_in_bounds =
        CHECK_FUNCTION("has an index that is out of bounds for its shape");
    Graph *graph = call->graph;
    const Integers sizes = call_required_integers(call, "shape");
    const Shape shape = graph_shape_of_sizes(graph, &sizes);
    const bool is_fortran = call_choice(call, "order", orders);
    NodeId index = term_indices(graph, &call->arguments[0]);
    if (holds_floats(graph, index))
        return graph_fail(graph, "indices must be integers; convert with int64()");
    const NodeId size = graph_integer(graph, shape_size(&shape));
    const NodeId is_positive = APPLY(graph, "greater_equal", index, graph_integer(graph, 0));
    graph_require(graph, &is_in_bounds,
                  graph_all(graph, APPLY(graph, "logical_and", is_positive,
                                         APPLY(graph, "less", index, size))));
    index = graph_convert(graph, index, DTYPE_INT64);
    Sequence *all = call->results = sequence_new(call->resolver, call->expr, (uint64_t)shape.rank);
    for (int i = 0; all && i < shape.rank; i++) {
        const int axis = is_fortran ? i : shape.rank - 1 - i;
        const NodeId length = graph_integer(graph, shape.dims[axis]);
        all->items[axis].node = APPLY(graph, "remainder", index, length);
        index = APPLY(graph, "floor_divide", index, length);
    }
    return NO_NODE;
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
    {"searchsorted", resolve_searchsorted, 2, {"a", "v", "side", "sorter"}, .variant = 0},
    {"digitize", resolve_digitize, 2, {"x", "bins", "right"}, .variant = 0},
    {"interp",
     resolve_interp,
     3,
     {"x", "xp", "fp", "left", "right", "period", "dtype"},
     .variant = 0},
    {"unravel_index", resolve_unravel_index, 2, {"indices", "shape", "order"}, .variant = 0},
    {0},
};
