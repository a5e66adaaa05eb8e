/* Products and norms beyond those of graph/products.c. */
#include "language/call.h"

#include <math.h>
#include <string.h>

static NodeId resolve_kron(Call *call)
{
    Graph *graph = call->graph;
    const NodeId a = call_value(call, "a"), b = call_value(call, "b");
    const Shape shapes[] = {graph_shape(graph, a), graph_shape(graph, b)};
    if (!shapes[0].rank || !shapes[1].rank)
        return APPLY(graph, "multiply", a, b);
    Shape whole = {shapes[shapes[0].rank < shapes[1].rank].rank, {0}};
    if (whole.rank > MAX_RANK / 2)
        return graph_fail(graph, "kron takes at most %d dimensions", MAX_RANK / 2);
    /* Each axis of the result is one of a's and then one of b's. */
    Shape spread[] = {{2 * whole.rank, {0}}, {2 * whole.rank, {0}}};
    for (int axis = 0; axis < whole.rank; axis++) {
        whole.dims[axis] = 1;
        for (int k = 0; k < 2; k++) {
            const int own = axis - (whole.rank - shapes[k].rank);
            spread[k].dims[2 * axis + !k] = 1;
            spread[k].dims[2 * axis + k] = own < 0 ? 1 : shapes[k].dims[own];
            whole.dims[axis] *= spread[k].dims[2 * axis + k];
        }
    }
    const NodeId left = graph_with_shape(graph, a, &spread[0]);
    const NodeId terms = APPLY(graph, "multiply", left, graph_with_shape(graph, b, &spread[1]));
    return graph_with_shape(graph, terms, &whole);
}

/* Of the two operands, from a count or from a pair. */
static void read_summed_axes(const Call *call, Integers axes[2])
{
    const Term *given = call_argument(call, "axes");
    if (given && given->sequence) {
        if (given->sequence->count != 2)
            FAIL_ON(call->graph, given->expr, "give a count, or a pair such as ([0, 1], [1, 0])");
        for (int k = 0; k < 2 && call->graph->status == STATUS_OK; k++)
            axes[k] = term_integers(call->graph, &given->sequence->items[k]);
        return;
    }
    const int64_t count = call_integer(call, "axes", 2);
    if (count < 0 || count > MAX_RANK)
        graph_fail(call->graph, "the count of axes must be from 0 to %d", MAX_RANK);
    for (int i = 0; i < count && call->graph->status == STATUS_OK; i++) {
        axes[0].items[axes[0].count++] = i - count;
        axes[1].items[axes[1].count++] = i;
    }
}

/* As a matrix whose columns count the summed axes. The others are appended to `kept`. */
static NodeId as_matrix(Graph *graph, NodeId x, const Integers *summed, Shape *kept, Shape *rest)
{
    Integers last = {summed->count, {0}};
    for (int i = 0; i < last.count; i++)
        last.items[i] = i - last.count;
    x = graph_move_axes(graph, x, summed, &last);
    const Shape shape = graph_shape(graph, x);
    Shape matrix = {2, {1, 1}};
    for (int axis = 0; axis < shape.rank; axis++) {
        const bool is_summed = axis >= shape.rank - summed->count;
        Shape *list = is_summed ? rest : kept;
        if (list->rank < MAX_RANK)
            list->dims[list->rank] = shape.dims[axis];
        list->rank++;
        matrix.dims[is_summed] *= shape.dims[axis];
    }
    return graph_with_shape(graph, x, &matrix);
}

static NodeId resolve_tensordot(Call *call)
{
    Graph *graph = call->graph;
    Integers axes[2] = {0};
    read_summed_axes(call, axes);
    Shape kept = {0}, summed[2] = {0};
    const NodeId a = as_matrix(graph, call_value(call, "a"), &axes[0], &kept, &summed[0]);
    const NodeId b = as_matrix(graph, call_value(call, "b"), &axes[1], &kept, &summed[1]);
    if (!shape_equal(&summed[0], &summed[1]))
        return graph_fail(graph, "the summed axes have lengths %s and %s; they must agree",
                          shape_text(&summed[0]).text, shape_text(&summed[1]).text);
    return graph_with_shape(graph, graph_matmul(graph, a, graph_transpose(graph, b, NULL)), &kept);
}

static NodeId resolve_cross(Call *call)
{
    static const char *const axis_names[] = {"axisa", "axisb", "axisc"};
    Graph *graph = call->graph;
    int64_t axes[3];
    for (int k = 0; k < 3; k++)
        axes[k] = call_integer(call, "axis", call_integer(call, axis_names[k], -1));
    NodeId parts[2][3], result[3];
    for (int k = 0; k < 2; k++) {
        const NodeId x = graph_move_axes(graph, term_value(graph, &call->arguments[k]),
                                         &(Integers){1, {axes[k]}}, &(Integers){1, {0}});
        if (graph_shape(graph, x).dims[0] != 3)
            return graph_fail(graph, "cross takes vectors of three elements; for two, write "
                                     "a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]");
        for (int i = 0; i < 3; i++)
            parts[k][i] = graph_element(graph, x, i);
    }
    for (int i = 0; i < 3; i++) {
        const int next = (i + 1) % 3, last = (i + 2) % 3;
        const NodeId forward = APPLY(graph, "multiply", parts[0][next], parts[1][last]);
        const NodeId backward = APPLY(graph, "multiply", parts[0][last], parts[1][next]);
        result[i] = APPLY(graph, "subtract", forward, backward);
    }
    return graph_stack(graph, result, 3, graph_shape(graph, result[0]).rank ? axes[2] : 0);
}

static NodeId resolve_vecdot(Call *call)
{
    Graph *graph = call->graph;
    const Integers axis = {1, {call_integer(call, "axis", -1)}}, last = {1, {-1}};
    NodeId x[2];
    uint64_t lengths[2];
    for (int k = 0; k < 2; k++) {
        x[k] = graph_move_axes(graph, term_value(graph, &call->arguments[k]), &axis, &last);
        const Shape shape = graph_shape(graph, x[k]);
        lengths[k] = shape.dims[graph_axis(graph, -1, shape.rank)];
    }
    if (lengths[0] != lengths[1])
        return graph_fail(graph, "the vectors must have the same length");
    if (dtype_is_complex(graph_node(graph, x[0])->dtype))
        x[0] = APPLY(graph, "conj", x[0]);
    const NodeId terms = APPLY(graph, "multiply", x[0], x[1]);
    return graph_sum_terms(graph, terms,
                           graph_add_axis(graph, 0, -1, graph_shape(graph, terms).rank));
}

/* Norms */

/* It keeps the axis. As in NumPy, the largest of no magnitudes is 0. */
static NodeId vector_norm(Graph *graph, NodeId sizes, int axis, double order)
{
    const bool is_empty = !graph_shape(graph, sizes).dims[axis];
    if (order == -INFINITY && is_empty)
        return graph_fail(graph, "this norm of no elements has no value");
    const Reducer *reducer = !isinf(order) || is_empty ? &reducer_sum
                             : order > 0               ? &reducer_max
                                                       : &reducer_min;
    const bool is_power = order != 0 && order != 1 && !isinf(order);
    NodeId x = is_power ? APPLY(graph, "power", sizes, graph_real(graph, order)) : sizes;
    if (order == 0)
        x = graph_promote(graph, x, DTYPE_BOOL);
    x = graph_reduce(graph, x, (Reduction){reducer, .axes = 1U << axis});
    x = is_power
            ? APPLY(graph, "power", x, graph_real(graph, 1 / order))
            : graph_cast(graph, x, graph_node(graph, sizes)->dtype, graph_node(graph, sizes)->weak);
    return graph_insert_axes(graph, x, 1U << axis);
}

static NodeId resolve_norm(Call *call)
{
    Graph *graph = call->graph;
    const Term *given = call_argument(call, "ord");
    Call euclidean = call_as(call, " euclidean_norm");
    if (!given)
        return call_run(call, &euclidean);
    const bool is_named = given->expr->kind == EXPR_STRING;
    const double order = is_named ? NAN : call_real(call, "ord");
    const int rank = graph_shape(graph, term_elements(graph, &call->arguments[0])).rank;
    Integers axes = {rank, {0, 1}};
    call_integers(call, "axis", &axes);
    if (axes.count != 1 && axes.count != 2)
        return graph_fail(graph, "`ord` goes with one axis or two; name them with `axis`");
    if (axes.count == 1 ? order == 2 : is_named && strcmp(given->expr->name, "fro") == 0)
        return call_run(call, &euclidean);
    if (axes.count == 1 ? isnan(order) : fabs(order) != 1 && !isinf(order))
        call_refuse(call, "ord",
                    "a vector takes a number, and a matrix \"fro\", 1, -1, inf or -inf");
    const int first = graph_axis(graph, axes.items[0], rank);
    NodeId x = APPLY(graph, "abs", graph_raise(graph, call_value(call, "x"), KIND_REAL));
    if (axes.count == 1) {
        x = vector_norm(graph, x, first, order);
    } else {
        const int second = graph_axis(graph, axes.items[1], rank);
        graph_add_axis(graph, 1U << first, second, rank);
        x = vector_norm(graph, x, isinf(order) ? second : first, 1);
        x = vector_norm(graph, x, isinf(order) ? first : second, order * INFINITY);
    }
    return call_integer(call, "keepdims", 0) ? x : graph_squeeze(graph, x, &axes);
}

const Builtin algebra_builtins[] = {
    {"kron", resolve_kron, 2, .parameters = {"a", "b"}},
    {"tensordot", resolve_tensordot, 2, .parameters = {"a", "b", "axes"}},
    {"cross", resolve_cross, 2, .parameters = {"a", "b", "axisa", "axisb", "axisc", "axis"}},
    {"vecdot", resolve_vecdot, 2, .parameters = {"x1", "x2", "out", "axis"}},
    {"linalg.norm", resolve_norm, 1, .parameters = {"x", "ord", "axis", "keepdims"}},
    {0},
};
