/* What changes an array: assignment into it, += and its kin, out=, and functions such as copyto. */
#include "language/call.h"

#include <string.h>

/* Fails the run, or the graph, if one of Python's integers does not fit. */
static NodeId checked_integer(Graph *graph, NodeId x, DType dtype)
{
    const Node *node = graph_node(graph, x);
    if (!node_is_python_integer(node) || kind_of(dtype) != KIND_INTEGER || node->unbounded ||
        range_fits(node->range, dtype))
        return x;
    if (!ranges_overlap(node->range, dtype_range(dtype)))
        return graph_fail(graph, "a number is out of bounds for %s; give a wider type",
                          dtype_name(dtype));
    const NodeId zero = graph_cast(graph, graph_integer(graph, 0), dtype, false);
    return APPLY(graph, "where", graph_integer(graph, 1), x, zero);
}

static NodeId fitted(Graph *graph, const Term *value, NodeId like)
{
    const DType dtype = graph_node(graph, like)->dtype;
    graph->span = value->expr->span;
    const NodeId x = value->selection.mask ? value->node : term_value_for(graph, value, dtype);
    const Node *node = graph_node(graph, x);
    if (node->constant && node->weak && dtype_is_complex(node->dtype) && dtype != DTYPE_BOOL &&
        !dtype_is_complex(dtype))
        graph_fail(graph, "an array of %s cannot hold a complex number; assign its .real",
                   dtype_name(dtype));
    return graph_as_type_of(graph, checked_integer(graph, x, dtype), like);
}

/* NumPy drops leading axes of length 1 that the target lacks. */
NodeId assigned_value(Graph *graph, const Term *target, const Term *value)
{
    if (value->selection.mask && !target->selection.mask)
        return selection_refuse(graph, value);
    const Term converted = {value->expr, fitted(graph, value, target->node),
                            .selection = value->selection};
    const NodeId x = selection_operand(graph, target->selection, &converted);
    const Shape room = graph_shape(graph, target->node), given = graph_shape(graph, x);
    Shape shape = given, both;
    while (shape.rank > room.rank && shape.dims[0] == 1)
        memmove(shape.dims, shape.dims + 1, (size_t)--shape.rank * sizeof *shape.dims);
    if (!shape_broadcast(&shape, &room, &both) || !shape_equal(&both, &room))
        return graph_fail(graph, "this has shape %s, which does not fit in shape %s",
                          shape_text(&given).text, shape_text(&room).text);
    return graph_broadcast(graph, graph_with_shape(graph, x, &shape), &room);
}

void place_write_where(Resolver *resolver, const Term *target, NodeId value, NodeId mask)
{
    Graph *graph = resolver->graph;
    if (mask != NO_NODE)
        value = APPLY(graph, "where", mask, value, target->node);
    place_write(resolver, target, value);
}

/* Whether a name leads to the array; otherwise a change of it could have no effect. */
static void check_is_named(Resolver *resolver, const Term *target)
{
    const Term *owner = target;
    while (owner->expr->kind != EXPR_NAME && owner->expr->first_child != NO_EXPR &&
           (owner->place.array || !owner->sequence)) {
        const Term *source = expr_first_child(resolver, owner->expr);
        if (source->sequence && source->node == NO_NODE)
            return;
        if (source->place.array != owner->place.array && owner->place.array) {
            FAIL_ON(resolver->graph, owner->expr,
                    "NumPy makes a copy here, or may, so assigning to it would be lost; assign "
                    "through one index, or to a reshape of x.copy()");
            return;
        }
        owner = source;
    }
}

void store_resolve(Resolver *resolver, const Expr *expr)
{
    if (expr->target == NO_EXPR)
        return;
    Graph *graph = resolver->graph;
    const Term *value = expr_first_child(resolver, expr);
    Term *target = &resolver->terms[expr->target];
    const Expr *written = target->expr;
    terms_refresh_children(resolver, written);
    const Term *object = expr_first_child(resolver, written);
    check_is_named(resolver, object);
    if (written->kind == EXPR_ATTRIBUTE && strcmp(written->name, "real") != 0 &&
        strcmp(written->name, "imag") != 0)
        FAIL_ON(graph, written,
                "only .real and .imag can be assigned to; write x.T[...] = or x = x.reshape(...)");
    const bool is_done = value->expr->in_place && value->place.array &&
                         (value->place.array == object->place.array || object->node == NO_NODE);
    if (is_done || graph->status != STATUS_OK)
        return;
    if (written->kind == EXPR_SUBSCRIPT) {
        subscript_assign(resolver, written, value);
        return;
    }
    place_refresh(resolver, target);
    place_write(resolver, target, assigned_value(graph, target, value));
}

/* out= */

static int kind_rank(DType dtype)
{
    return (int)(strchr("buifc", dtype_kind(dtype)) - "buifc");
}

static void check_same_kind(Graph *graph, NodeId x, NodeId like)
{
    const Node *node = graph_node(graph, x);
    const DType to = graph_node(graph, like)->dtype;
    const bool is_integer = kind_of(node->dtype) == KIND_INTEGER && !node->may_be_fraction;
    const DType from = node->may_be_fraction ? DTYPE_FLOAT64
                       : is_integer          ? node->numpy_dtype
                                             : node->dtype;
    if (kind_rank(from) > kind_rank(to) &&
        !(is_integer && node->weak && kind_of(to) == KIND_INTEGER))
        graph_fail(graph,
                   "the result is %s, which an array of %s cannot take in place; make a new array, "
                   "as in x = x + y, or convert with astype",
                   dtype_name(from), dtype_name(to));
}

/* Where the exact result may pass 64 bits, a narrow array still takes its low bits. */
static NodeId wrapped_result(const Call *call, NodeId exact, DType dtype)
{
    Graph *graph = call->graph;
    const Function *function = function_find(call->expr->name);
    const Node *node = graph_node(graph, exact);
    if (!function || !function->integer || !function->integer->modular || dtype_size(dtype) == 8 ||
        kind_of(dtype) != KIND_INTEGER || node->dtype != DTYPE_INT64 ||
        (node->range.low > INT64_MIN && node->range.high < INT64_MAX))
        return exact;
    NodeId arguments[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < function->arity; k++)
        arguments[k] = graph_cast(graph, term_value(graph, &call->arguments[k]),
                                  k ? DTYPE_INT64 : DTYPE_UINT64, k > 0);
    return graph_apply(graph, function, arguments);
}

NodeId call_mask(const Call *call, const Term *term)
{
    const NodeId mask = term_elements(call->graph, term);
    if (graph_node(call->graph, mask)->dtype != DTYPE_BOOL)
        return FAIL_ON(call->graph, term->expr, "`where` must be a mask, such as x != 0");
    return mask;
}

void out_enter_call(Call *call)
{
    Graph *graph = call->graph;
    if (call->where.expr && !call->out.expr)
        FAIL_ON(graph, call->where.expr,
                "without out=, NumPy leaves the other elements unset; give out=, or use where()");
    if (call->out.expr && call->out.node == NO_NODE)
        FAIL_ON(graph, call->out.expr, "`out` must be one array");
    if (call->builtin->changes_first && graph->status == STATUS_OK &&
        place_can_change(graph, &call->arguments[0]))
        check_is_named(call->resolver, &call->arguments[0]);
    if (!call->out.expr || !place_can_change(graph, &call->out))
        return;
    const DType dtype = graph_node(graph, term_elements(graph, &call->out))->dtype;
    const NodeId mask = call->where.expr ? call_mask(call, &call->where) : NO_NODE;
    for (int i = 0; call->builtin->is_elementwise && i < CALL_MAX_PARAMETERS; i++) {
        Term *argument = &call->arguments[i];
        if (!argument->expr || argument->node == NO_NODE)
            continue;
        const Node node = *graph_node(graph, argument->node);
        if (call->expr->in_place && node_is_python_integer(&node))
            term_value_for(graph, argument, dtype);
        if (kind_of(node.dtype) == KIND_INTEGER && !node_is_scalar(&node))
            argument->node = graph_masked(graph, argument->node, mask, 0);
    }
}

Term out_leave_call(Call *call, const Term *result)
{
    Graph *graph = call->graph;
    Term out = call->out, value = *result;
    const NodeId like = term_elements(graph, &out);
    const Shape room = graph_shape(graph, like),
                shape = graph_shape(graph, term_elements(graph, result));
    graph->span = call->expr->span;
    if (result->node == NO_NODE)
        FAIL_ON(graph, out.expr, "`out` takes one result; assign several to their targets with =");
    if (graph->status != STATUS_OK)
        return *result;
    check_same_kind(graph, result->node, like);
    if (shape.rank > room.rank || (!call->builtin->is_elementwise && !shape_equal(&shape, &room)))
        graph_fail(graph, "this has shape %s, which does not fit in shape %s",
                   shape_text(&shape).text, shape_text(&room).text);
    value.node = graph_as_type_of(
        graph, wrapped_result(call, result->node, graph_node(graph, like)->dtype), like);
    NodeId mask = NO_NODE;
    if (call->where.expr) {
        if (call->where.selection.mask && !out.selection.mask)
            selection_refuse(graph, &call->where);
        mask = graph_broadcast(graph, selection_operand(graph, out.selection, &call->where), &room);
    }
    place_write_where(call->resolver, &out, assigned_value(graph, &out, &value), mask);
    place_refresh(call->resolver, &out);
    out.expr = call->expr;
    return out;
}

/* Functions that change their first argument */

static NodeId resolve_fill(Call *call)
{
    const Term *target = &call->arguments[0], *value = &call->arguments[1];
    if (graph_shape(call->graph, term_value(call->graph, value)).rank)
        return FAIL_ON(call->graph, value->expr, "fill takes a single number; write x[...] = y");
    if (call->graph->status == STATUS_OK)
        place_write(call->resolver, target, assigned_value(call->graph, target, value));
    return NO_NODE;
}

static NodeId resolve_copyto(Call *call)
{
    static const char *const rules[] = {"same_kind", "unsafe", NULL};
    Graph *graph = call->graph;
    const Term *target = &call->arguments[0], *value = &call->arguments[1];
    const Term *where = call_argument(call, "where");
    const NodeId like = term_value(graph, target);
    const Shape shape = graph_shape(graph, like);
    if (call_choice(call, "casting", rules) == 0)
        check_same_kind(graph, term_value(graph, value), like);
    if (where)
        term_value(graph, where);
    const NodeId mask = where ? graph_broadcast(graph, call_mask(call, where), &shape) : NO_NODE;
    if (graph->status == STATUS_OK)
        place_write_where(call->resolver, target, assigned_value(graph, target, value), mask);
    return NO_NODE;
}

/* The elements of x in C order, repeated or cut short to fill the shape. */
static NodeId cycled(Graph *graph, NodeId x, const Shape *shape)
{
    const uint64_t size = shape_size(&graph_node(graph, x)->shape), wanted = shape_size(shape);
    if (size == 1 || size == wanted)
        return size == 1 ? graph_broadcast(graph, graph_with_shape(graph, x, &(Shape){0}), shape)
                         : graph_with_shape(graph, x, shape);
    const Shape rows = {2, {divide_up(wanted, size), size}};
    const NodeId repeats = graph_ravel(graph, graph_broadcast(graph, graph_ravel(graph, x), &rows));
    return graph_with_shape(graph, graph_slice(graph, repeats, 0, 0, wanted), shape);
}

static NodeId resolve_putmask(Call *call)
{
    Graph *graph = call->graph;
    const Term *target = &call->arguments[0], *value = &call->arguments[2];
    const NodeId like = term_value(graph, target), given = term_value(graph, value);
    const NodeId mask = graph_promote(graph, call_value(call, "mask"), DTYPE_BOOL);
    const Shape shape = graph_shape(graph, like), own = graph_shape(graph, mask);
    if (shape_size(&own) != shape_size(&shape))
        return graph_fail(graph, "the mask has shape %s, but the array %s; they must agree",
                          shape_text(&own).text, shape_text(&shape).text);
    if (value->place.array)
        check_same_kind(graph, given, like);
    const NodeId x = fitted(graph, value, like);
    if (shape_size(&graph_node(graph, x)->shape) && graph->status == STATUS_OK)
        place_write_where(call->resolver, target, cycled(graph, x, &shape),
                          graph_with_shape(graph, mask, &shape));
    return NO_NODE;
}

/* A mask of the diagonal needs no pass of its own. */
static NodeId resolve_fill_diagonal(Call *call)
{
    Graph *graph = call->graph;
    const Term *target = &call->arguments[0];
    const NodeId like = term_value(graph, target);
    term_value(graph, &call->arguments[1]);
    const Shape shape = graph_shape(graph, like);
    if (call_integer(call, "wrap", 0))
        call_refuse(call, "wrap", "fill each square block by itself");
    bool has_diagonal = shape.rank >= 2;
    for (int axis = 1; shape.rank > 2 && axis < shape.rank; axis++)
        has_diagonal &= shape.dims[axis] == shape.dims[0];
    if (!has_diagonal)
        return graph_fail(graph, "shape %s has no diagonal; give a matrix, or axes of one length",
                          shape_text(&shape).text);
    const NodeId x = fitted(graph, &call->arguments[1], like);
    if (!shape_size(&graph_node(graph, x)->shape) || graph->status != STATUS_OK)
        return NO_NODE;
    const Axes all = shape_all_axes(&shape);
    const NodeId row = graph_insert_axes(graph, graph_indices(graph, shape.dims[0]), all & ~1U);
    NodeId mask = NO_NODE;
    for (int axis = 1; axis < shape.rank; axis++) {
        const NodeId along =
            graph_insert_axes(graph, graph_indices(graph, shape.dims[axis]), all & ~(1U << axis));
        const NodeId agrees = APPLY(graph, "equal", row, along);
        mask = axis > 1 ? APPLY(graph, "bitwise_and", mask, agrees) : agrees;
    }
    const NodeId values = cycled(graph, x, &(Shape){1, {shape.dims[0]}});
    place_write_where(call->resolver, target, graph_insert_axes(graph, values, all & ~1U), mask);
    return NO_NODE;
}

static NodeId resolve_add_at(Call *call)
{
    Graph *graph = call->graph;
    const Term *target = &call->arguments[0], *value = &call->arguments[2];
    const NodeId like = term_value(graph, target), given = term_elements(graph, value);
    if (kind_of(graph_node(graph, given)->dtype) > kind_of(graph_node(graph, like)->dtype))
        check_same_kind(graph, given, like);
    subscript_add_at(call, target, &call->arguments[1], value);
    return NO_NODE;
}

const Builtin changing_builtins[] = {
    {"add.at", resolve_add_at, 3, {"a", "indices", "b"}, .changes_first = true},
    {"fill", resolve_fill, 2, {"a", "value"}, .changes_first = true},
    {"copyto", resolve_copyto, 2, {"dst", "src", "casting", "where"}, .changes_first = true},
    {"putmask", resolve_putmask, 3, {"a", "mask", "values"}, .changes_first = true},
    {"fill_diagonal", resolve_fill_diagonal, 2, {"a", "val", "wrap"}, .changes_first = true},
    {0},
};
