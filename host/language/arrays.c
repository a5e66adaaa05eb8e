/* The table of views, made arrays and products, and their arguments. */
#include "language/call.h"

#include <math.h>

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

static NodeId first_value(const Call *call)
{
    return term_value(call->graph, &call->arguments[0]);
}

static Shape read_shape(const Call *call, const char *parameter)
{
    const Integers sizes = call_required_integers(call, parameter);
    return graph_shape_of_sizes(call->graph, &sizes);
}

static NodeId with_dtype(const Call *call, NodeId x)
{
    return call_argument(call, "dtype")
               ? graph_cast(call->graph, x, call_dtype(call, DTYPE_FLOAT64), false)
               : x;
}

static NodeId resolve_length(Call *call)
{
    if (call->arguments[0].sequence)
        return graph_integer(call->graph, call->arguments[0].sequence->count);
    const Term *x = &call->arguments[0];
    if (x->selection.mask && !selection_axis(call->graph, x))
        return selection_count(call->graph, x->selection);
    const Shape shape = graph_shape(call->graph, term_elements(call->graph, x));
    if (!shape.rank)
        return graph_fail(call->graph, "a single number has no length; use .size");
    return graph_integer(call->graph, shape.dims[0]);
}

static NodeId resolve_copy(Call *call)
{
    call_choice(call, "order", CHOICES("K", "C", "F", "A"));
    return first_value(call);
}

static NodeId resolve_array(Call *call)
{
    const DType dtype = call_dtype(call, DTYPE_FLOAT64);
    const NodeId x = with_dtype(call, term_value_for(call->graph, &call->arguments[0], dtype));
    const Node *node = graph_node(call->graph, x);
    return node->weak ? graph_cast(call->graph, x, node->dtype, false) : x;
}

static NodeId resolve_by_axes(Call *call)
{
    Integers room;
    const NodeId x = first_value(call);
    return call->builtin->view(call->graph, x,
                               call_integers(call, call->builtin->parameters[1], &room));
}

static NodeId resolve_flip_axis(Call *call)
{
    return graph_flip(call->graph, first_value(call), &(Integers){1, {call->builtin->variant}});
}

static NodeId resolve_swapaxes(Call *call)
{
    const NodeId x = first_value(call);
    const int64_t first = call_integer(call, "axis1", 0);
    return graph_swap_axes(call->graph, x, first, call_integer(call, "axis2", 0));
}

static NodeId resolve_moveaxis(Call *call)
{
    const Integers from = call_required_integers(call, "source");
    const Integers to = call_required_integers(call, "destination");
    return graph_move_axes(call->graph, first_value(call), &from, &to);
}

static NodeId resolve_expand_dims(Call *call)
{
    const Integers axes = call_required_integers(call, "axis");
    return graph_expand_dims(call->graph, first_value(call), &axes);
}

/* Fortran order is C order with the axes reversed. */
static NodeId resolve_reshape(Call *call)
{
    Graph *graph = call->graph;
    if (call->arguments[0].selection.mask && !call->arguments[1].expr)
        return graph_ravel(graph, term_selected(graph, &call->arguments[0], &call->selection.mask));
    const NodeId x = first_value(call);
    Sequence *rest = call->arguments[1].sequence;
    if (rest && rest->count == 2 && rest->items[1].expr->kind == EXPR_STRING &&
        call->arguments[1].expr == call->expr && !call->arguments[2].expr)
        call->arguments[2] = rest->items[--rest->count]; /* reshape(a, shape, "F") */
    const bool is_fortran = call_choice(call, "order", CHOICES("C", "F"));
    if (!call_argument(call, "shape"))
        return graph_ravel(graph, is_fortran ? graph_transpose(graph, x, NULL) : x);
    const Integers sizes = call_required_integers(call, "shape");
    const NodeId in_c_order = graph_reshape(graph, x, &sizes);
    if (!is_fortran)
        return in_c_order;
    const Shape reversed = graph_shape(graph, graph_transpose(graph, in_c_order, NULL));
    return graph_transpose(
        graph, graph_with_shape(graph, graph_transpose(graph, x, NULL), &reversed), NULL);
}

static NodeId resolve_broadcast_to(Call *call)
{
    const Shape shape = read_shape(call, "shape");
    return graph_broadcast(call->graph, first_value(call), &shape);
}

static NodeId resolve_diagonal(Call *call)
{
    const NodeId x = first_value(call);
    const int64_t offset = call_integer(call, "offset", 0), first = call_integer(call, "axis1", 0);
    return graph_diagonal(call->graph, x, offset, first, call_integer(call, "axis2", 1));
}

static NodeId resolve_trace(Call *call)
{
    const NodeId x = with_dtype(call, resolve_diagonal(call));
    const Axes last = graph_add_axis(call->graph, 0, -1, graph_shape(call->graph, x).rank);
    return graph_reduce(call->graph, x, (Reduction){.reducer = &reducer_sum, .axes = last});
}

static NodeId resolve_roll(Call *call)
{
    const Integers shifts = call_required_integers(call, "shift");
    Integers room;
    const Integers *axes = call_integers(call, "axis", &room);
    return graph_roll(call->graph, first_value(call), &shifts, axes);
}

/* The number for one side of an axis, from one for all, (before, after), or such for each axis. */
static const Term *pad_item(const Call *call, const Term *term, int rank, int axis, int side)
{
    const Term *item = term;
    const Sequence *outer = term->sequence;
    bool fits = true;
    if (outer && outer->count && outer->items[0].sequence) {
        fits = outer->count == 1 || outer->count == rank;
        item = &outer->items[axis % outer->count];
    }
    const Sequence *pair = item->sequence;
    if (pair && (pair->count == 1 || pair->count == 2))
        item = &pair->items[side % pair->count];
    if (!fits || graph_shape(call->graph, term_value(call->graph, item)).rank)
        FAIL_ON(call->graph, term->expr,
                "give one number, (before, after), or such a pair for each of the %d axes", rank);
    return item;
}

static NodeId resolve_pad(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = first_value(call);
    const int rank = graph_shape(graph, x).rank;
    const Term *fills = call_argument(call, "constant_values");
    Padding padding = {
        .mode = (PadMode)call_choice(call, "mode",
                                     CHOICES("constant", "edge", "wrap", "reflect", "symmetric"))};
    if (padding.mode != PAD_CONSTANT)
        call_refuse(call, "constant_values", "it goes with mode=\"constant\"");
    for (int axis = 0; axis < rank; axis++) {
        for (int side = 0; side < 2; side++) {
            padding.widths[axis][side] =
                term_integer(graph, pad_item(call, &call->arguments[1], rank, axis, side), false);
            padding.fills[axis][side] =
                fills ? term_value(graph, pad_item(call, fills, rank, axis, side))
                      : graph_integer(graph, 0);
        }
    }
    return graph_pad(graph, x, &padding);
}

static NodeId resolve_diff(Call *call)
{
    const NodeId x = first_value(call), before = call_value(call, "prepend");
    const int64_t n = call_integer(call, "n", 1), axis = call_integer(call, "axis", -1);
    return graph_diff(call->graph, x, n, axis, before, call_value(call, "append"));
}

enum { CONCATENATE, HSTACK, VSTACK, STACK };

static NodeId resolve_join(Call *call)
{
    Graph *graph = call->graph;
    const int variant = call->builtin->variant;
    NodeId parts[SEQUENCE_MAX_ITEMS];
    const int count = call_arrays(call, call->builtin->parameters[0], parts);
    if (!count)
        return 0;
    const int least_rank = variant == VSTACK ? 2 : variant == HSTACK;
    for (int i = 0; i < count; i++) {
        while (graph_shape(graph, parts[i]).rank < least_rank && graph->status == STATUS_OK)
            parts[i] = graph_insert_axes(graph, parts[i], 1);
        if (variant == CONCATENATE && call_gives_none(call, "axis"))
            parts[i] = graph_ravel(graph, parts[i]);
        parts[i] = with_dtype(call, parts[i]);
    }
    const int64_t axis =
        call_integer(call, "axis", variant == HSTACK && graph_shape(graph, parts[0]).rank > 1);
    return (variant == STACK ? graph_stack : graph_concatenate)(graph, parts, count, axis);
}

/* The variant is the value, unless that is an argument. */
static NodeId resolve_full(Call *call)
{
    Graph *graph = call->graph;
    const NodeId like = call_value(call, "a"), given = call_value(call, "fill_value");
    const NodeId value = given == NO_NODE ? graph_real(graph, call->builtin->variant) : given;
    const Shape shape =
        call_argument(call, "shape") ? read_shape(call, "shape") : graph_shape(graph, like);
    const Node *typed = graph_node(graph, like == NO_NODE ? value : like);
    const DType dtype = call_dtype(call, typed->unbounded ? DTYPE_FLOAT64 : typed->dtype);
    const Node *fill = graph_node(graph, value);
    if (fill->kind == NODE_LITERAL && node_is_python_integer(fill) &&
        kind_of(dtype) == KIND_INTEGER && !range_fits(fill->range, dtype))
        return graph_fail(graph, "the fill value is out of bounds for %s; give a wider dtype",
                          dtype_name(dtype));
    return graph_full(graph, &shape, value, dtype);
}

static NodeId resolve_eye(Call *call)
{
    Graph *graph = call->graph;
    const int64_t n = term_integer(graph, &call->arguments[0], false);
    const Shape shape =
        graph_shape_of_sizes(graph, &(Integers){2, {n, call_integer(call, "M", n)}});
    const int64_t offset = call_integer(call, "k", 0);
    const NodeId rows = graph_insert_axes(graph, graph_indices(graph, shape.dims[0]), 2);
    const NodeId ones = offset ? APPLY(graph, "add", rows, graph_integer(graph, offset)) : rows;
    const NodeId mask = APPLY(graph, "equal", ones, graph_indices(graph, shape.dims[1]));
    return graph_cast(graph, mask, call_dtype(call, DTYPE_FLOAT64), false);
}

static Int128 arange_length(Graph *graph, const NodeId ids[3], bool whole)
{
    const Literal *start = &graph_node(graph, ids[0])->literal;
    const Literal *stop = &graph_node(graph, ids[1])->literal;
    const Literal *step = &graph_node(graph, ids[2])->literal;
    if (step->re == 0)
        return graph_fail(graph, "the step cannot be 0");
    if (whole) {
        const Int128 unit = literal_integer(step), sign = unit < 0 ? -1 : 1;
        return (literal_integer(stop) - literal_integer(start) + unit - sign) / unit;
    }
    const double reach = stop->re - start->re, steps = reach / step->re;
    if (isnan(steps))
        return graph_fail(graph, "the number of steps is NaN; give finite ends and a finite step");
    return steps == 0 && reach != 0 ? !signbit(steps) : (Int128)fmin(fmax(ceil(steps), 0), 0x1p63);
}

/* As in NumPy, the first two elements, in the array's type, set the spacing. */
static NodeId resolve_arange(Call *call)
{
    Graph *graph = call->graph;
    const Term *start = call_argument(call, "start"), *stop = call_argument(call, "stop");
    const Term *terms[] = {stop ? start : NULL, stop ? stop : start, call_argument(call, "step")};
    if (!terms[1])
        return graph_fail(graph, "give where to stop, as in arange(10) or arange(0, 1, 0.1)");
    NodeId ids[3];
    for (int i = 0; i < 3; i++)
        ids[i] = terms[i] ? term_literal(graph, terms[i], KIND_REAL) : graph_integer(graph, i == 2);
    const bool whole = kind_of(graph_common_type(graph, ids, 3).dtype) < KIND_REAL;
    const DType chosen = call_dtype(call, whole ? DTYPE_INT64 : DTYPE_FLOAT64);
    if (chosen == DTYPE_BOOL)
        return graph_fail(graph, "arange cannot make a mask; compare its values");
    const Int128 length =
        range_clipped(range_of(arange_length(graph, ids, whole)), (Range){0, INT64_MAX}).low;
    const NodeId first = graph_cast(graph, ids[0], chosen, false);
    const NodeId second =
        length > 1 ? graph_cast(graph, APPLY(graph, "add", ids[0], ids[2]), chosen, false) : first;
    const NodeId spacing = APPLY(graph, "subtract", second, first);
    const NodeId i = graph_indices(graph, (uint64_t)length);
    NodeId x = i;
    if (kind_of(chosen) >= KIND_REAL || chosen == DTYPE_UINT64)
        x = graph_cast(graph, x, chosen, false);
    if (graph_node(graph, spacing)->literal.re != 1)
        x = APPLY(graph, "multiply", x, spacing);
    if (graph_node(graph, first)->literal.re != 0)
        x = APPLY(graph, "add", x, first);
    if (kind_of(chosen) >= KIND_REAL && APPLY(graph, "add", first, spacing) != second)
        x = APPLY(graph, "where", APPLY(graph, "equal", i, graph_integer(graph, 1)), second, x);
    return graph_cast(graph, x, chosen, false);
}

static NodeId resolve_linspace(Call *call)
{
    Graph *graph = call->graph;
    const NodeId ends[] = {first_value(call), call_value(call, "stop"), graph_real(graph, 0)};
    const int64_t count = call_integer(call, "num", 50), axis = call_integer(call, "axis", 0);
    const bool endpoint = call_leaves_on(call, "endpoint");
    const DType computed = graph_common_type(graph, ends, 3).dtype;
    const Shape length = graph_shape_of_sizes(graph, &(Integers){1, {count}});
    const NodeId i = graph_insert_axes(graph, graph_indices(graph, length.dims[0]),
                                       (2U << graph_common_shape(graph, ends, 2).rank) - 2);
    const NodeId start = graph_cast(graph, ends[0], computed, false);
    const NodeId stop = graph_cast(graph, ends[1], computed, false);
    const NodeId intervals = graph_integer(graph, max_i128(count - endpoint, 1));
    const NodeId step = APPLY(graph, "divide", APPLY(graph, "subtract", stop, start), intervals);
    const NodeId steps = graph_cast(graph, i, computed, false);
    NodeId x = APPLY(graph, "add", APPLY(graph, "multiply", steps, step), start);
    if (endpoint && count > 1)
        x = APPLY(graph, "where", APPLY(graph, "equal", i, intervals), stop, x);
    const DType dtype = call_dtype(call, computed);
    x = graph_cast(graph, kind_of(dtype) == KIND_INTEGER ? APPLY(graph, "floor", x) : x, dtype,
                   false);
    x = graph_move_axes(graph, x, &(Integers){1, {0}}, &(Integers){1, {axis}});
    if (!call_integer(call, "retstep", 0))
        return x;
    return call_give_pair(call, x, count > endpoint ? step : graph_real(graph, NAN));
}

/* One array of a meshgrid: the elements of `x` along an axis of the shape. */
static NodeId grid_of(Graph *graph, NodeId x, const Shape *shape, int axis, bool sparse)
{
    x = graph_insert_axes(graph, graph_ravel(graph, x), shape_all_axes(shape) & ~(1U << axis));
    return sparse ? x : graph_broadcast(graph, x, shape);
}

/* Its rows are known apart, so that `i, j = indices(...)` stores nothing. */
static NodeId resolve_indices(Call *call)
{
    Graph *graph = call->graph;
    const Shape shape = read_shape(call, "dimensions");
    const bool sparse = call_integer(call, "sparse", 0);
    Sequence *grids = call->results =
        sequence_new(call->resolver, call->expr, (uint64_t)shape.rank);
    for (int axis = 0; grids && axis < shape.rank; axis++) {
        const NodeId along = with_dtype(call, graph_indices(graph, shape.dims[axis]));
        grids->items[axis].node = grid_of(graph, along, &shape, axis, sparse);
    }
    return sparse || shape.rank == MAX_RANK
               ? NO_NODE
               : term_value(graph, &(Term){call->expr, NO_NODE, .sequence = grids});
}

static NodeId resolve_meshgrid(Call *call)
{
    Graph *graph = call->graph;
    NodeId vectors[SEQUENCE_MAX_ITEMS];
    Shape shape = graph_checked_shape(graph, &(Shape){call_arrays(call, "xi", vectors), {0}});
    const bool swaps = call_choice(call, "indexing", CHOICES("xy", "ij")) == 0 && shape.rank > 1;
    const bool sparse = call_integer(call, "sparse", 0);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[swaps && i < 2 ? !i : i] = shape_size(&graph_node(graph, vectors[i])->shape);
    Sequence *grids = call->results =
        sequence_new(call->resolver, call->expr, (uint64_t)shape.rank);
    for (int i = 0; grids && i < shape.rank; i++)
        grids->items[i].node = grid_of(graph, vectors[i], &shape, swaps && i < 2 ? !i : i, sparse);
    return NO_NODE;
}

static NodeId resolve_product(Call *call)
{
    if (call->arguments[0].selection.mask || call->arguments[1].selection.mask)
        return selection_product(call, &call->arguments[0], &call->arguments[1]);
    const NodeId a = first_value(call), b = term_value(call->graph, &call->arguments[1]);
    return call->builtin->product(call->graph, a, b);
}

static NodeId resolve_einsum(Call *call)
{
    const Expr *subscripts = call->arguments[0].expr;
    if (subscripts->kind != EXPR_STRING)
        return FAIL_ON(call->graph, subscripts, "give the subscripts first, as in \"ij,jk->ik\"");
    NodeId operands[SEQUENCE_MAX_ITEMS];
    const int count = call_arrays(call, "operands", operands);
    for (int i = 0; i < count; i++)
        operands[i] = with_dtype(call, operands[i]);
    return graph_einsum(call->graph, subscripts->name, operands, count);
}

const Builtin array_builtins[] = {
    {"len", resolve_length, 1, .parameters = {"x"}},
    {"copy", resolve_copy, 1, .parameters = {"a", "order"}, .is_elementwise = true},
    {"array", resolve_array, 1, {"object", "dtype", "copy"}, .is_elementwise = true},
    {"asarray", resolve_array, 1, .parameters = {"a", "dtype"}, .is_elementwise = true},
    {"asanyarray", resolve_array, 1, .parameters = {"a", "dtype"}, .is_elementwise = true},
    {"transpose", resolve_by_axes, 1, {"a", "*axes"}, .view = graph_transpose},
    {"permute_dims", resolve_by_axes, 1, {"a", "*axes"}, .view = graph_transpose},
    {"squeeze", resolve_by_axes, 1, {"a", "axis"}, .view = graph_squeeze},
    {"flip", resolve_by_axes, 1, {"m", "axis"}, .view = graph_flip},
    {"flipud", resolve_flip_axis, 1, {"m"}, .variant = 0},
    {"fliplr", resolve_flip_axis, 1, {"m"}, .variant = 1},
    {"swapaxes", resolve_swapaxes, 3, .parameters = {"a", "axis1", "axis2"}},
    {"moveaxis", resolve_moveaxis, 3, .parameters = {"a", "source", "destination"}},
    {"expand_dims", resolve_expand_dims, 2, .parameters = {"a", "axis"}},
    {"reshape", resolve_reshape, 2, .parameters = {"a", "*shape", "order"}},
    {"ravel", resolve_reshape, 1, .parameters = {"a", "order"}},
    {"flatten", resolve_reshape, 1, .parameters = {"a", "order"}},
    {"broadcast_to", resolve_broadcast_to, 2, .parameters = {"array", "shape"}},
    {"diagonal", resolve_diagonal, 1, .parameters = {"a", "offset", "axis1", "axis2"}},
    {"trace", resolve_trace, 1, .parameters = {"a", "offset", "axis1", "axis2", "dtype"}},
    {"roll", resolve_roll, 2, .parameters = {"a", "shift", "axis"}},
    {"pad", resolve_pad, 2, .parameters = {"array", "pad_width", "mode", "constant_values"}},
    {"diff", resolve_diff, 1, .parameters = {"a", "n", "axis", "prepend", "append"}},
    {"concatenate", resolve_join, 1, {"arrays", "axis", "dtype"}, .variant = CONCATENATE},
    {"concat", resolve_join, 1, {"arrays", "axis", "dtype"}, .variant = CONCATENATE},
    {"stack", resolve_join, 1, {"arrays", "axis", "dtype"}, .variant = STACK},
    {"hstack", resolve_join, 1, {"tup", "dtype"}, .variant = HSTACK},
    {"vstack", resolve_join, 1, {"tup", "dtype"}, .variant = VSTACK},

    {"zeros", resolve_full, 1, {"shape", "dtype"}, .variant = 0},
    {"empty", resolve_full, 1, {"shape", "dtype"}, .variant = 0},
    {"ones", resolve_full, 1, {"shape", "dtype"}, .variant = 1},
    {"full", resolve_full, 2, .parameters = {"shape", "fill_value", "dtype"}},
    {"zeros_like", resolve_full, 1, {"a", "dtype", "shape"}, .variant = 0, .is_elementwise = true},
    {"empty_like", resolve_full, 1, {"a", "dtype", "shape"}, .is_elementwise = true},
    {"ones_like", resolve_full, 1, {"a", "dtype", "shape"}, .variant = 1, .is_elementwise = true},
    {"full_like", resolve_full, 2, .parameters = {"a", "fill_value", "dtype", "shape"},
     .is_elementwise = true},
    {"eye", resolve_eye, 1, .parameters = {"N", "M", "k", "dtype"}},
    {"identity", resolve_eye, 1, .parameters = {"n", "dtype"}},
    {"arange", resolve_arange, 0, .parameters = {"start", "stop", "step", "dtype"}},
    {"linspace", resolve_linspace, 2,
     .parameters = {"start", "stop", "num", "endpoint", "retstep", "dtype", "axis"}},
    {"indices", resolve_indices, 1, .parameters = {"dimensions", "dtype", "sparse"}},
    {"meshgrid", resolve_meshgrid, 1, .parameters = {"*xi", "copy", "sparse", "indexing"}},

    {"matmul", resolve_product, 2, {"x1", "x2"}, .product = graph_matmul},
    {"dot", resolve_product, 2, {"a", "b"}, .product = graph_dot},
    {"vdot", resolve_product, 2, {"a", "b"}, .product = graph_vdot},
    {"inner", resolve_product, 2, {"a", "b"}, .product = graph_inner},
    {"outer", resolve_product, 2, {"a", "b"}, .product = graph_outer},
    {"einsum", resolve_einsum, 2, .parameters = {"subscripts", "*operands", "dtype", "optimize"}},
    {0},
};
