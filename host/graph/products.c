/* Products of matrices and vectors. Shapes and types alone choose how each is computed. */
#include "graph/arrays.h"

#include <stdio.h>

/* Up to this depth, a product is a sum of outer products, all in one elementwise pass. */
#define SHALLOW 4
/* Each matrix of a batch takes a launch, which is not worth it for so few multiplications. The cpu
 * alone would do with a lower limit. */
#define TINY 512

NodeId graph_sum_terms(Graph *graph, NodeId terms, Axes axes)
{
    const Node node = *graph_node(graph, terms);
    if (!axes || graph->status != STATUS_OK)
        return terms;
    if (node.dtype == DTYPE_BOOL)
        return graph_reduce_truths(graph, terms, &reducer_sum, axes);
    Node sum = *graph_node(
        graph, graph_reduce(graph, terms, (Reduction){.reducer = &reducer_sum, .axes = axes}));
    sum.numpy_dtype = node.numpy_dtype;
    return graph_add(graph, sum);
}

/* Of (..., m, k) and (..., k, n). An m or n of 1 gets no axis, here or in the result. */
static NodeId multiply_and_sum(Graph *graph, NodeId a, NodeId b, uint64_t m, uint64_t n)
{
    const Integers last = {1, {-1}};
    if (n == 1) {
        b = graph_swap_axes(graph, b, -1, -2);
    } else if (m == 1) {
        a = graph_swap_axes(graph, a, -1, -2);
    } else {
        a = graph_expand_dims(graph, a, &last);
        b = graph_expand_dims(graph, b, &(Integers){1, {-3}});
    }
    const NodeId terms = APPLY(graph, "multiply", a, b);
    const int axis = graph_axis(graph, n == 1 ? -1 : -2, graph_shape(graph, terms).rank);
    return graph_sum_terms(graph, terms, 1U << axis);
}

static NodeId add_outer_products(Graph *graph, NodeId a, NodeId b, uint64_t k)
{
    const int across = graph_shape(graph, a).rank - 1, down = graph_shape(graph, b).rank - 2;
    NodeId sum = NO_NODE;
    for (uint64_t i = 0; i < k; i++) {
        const NodeId column = graph_slice(graph, a, across, i, 1);
        const NodeId term = APPLY(graph, "multiply", column, graph_slice(graph, b, down, i, 1));
        sum = i ? APPLY(graph, "add", sum, term) : term;
    }
    return sum;
}

static Shape of_matrices(Shape batch, uint64_t rows, uint64_t columns)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static Shape leading_axes(Shape shape)
{
    shape.rank = shape.rank > 2 ? shape.rank - 2 : 0;
    return shape;
}

/* Of (..., m, k) and (..., k, n). Gives the elements of (batch, m, n), in some shape. */
static NodeId multiply_matrices(Graph *graph, NodeId a, NodeId b, const Shape *batch)
{
    const Shape left = graph_shape(graph, a), right = graph_shape(graph, b);
    const uint64_t m = left.dims[left.rank - 2], k = left.dims[left.rank - 1];
    const uint64_t n = right.dims[right.rank - 1];
    if (k == 1 || (k && k <= SHALLOW && m > 1 && n > 1))
        return add_outer_products(graph, a, b, k);
    const Node type = graph_common_type(graph, (const NodeId[]){a, b}, 2);
    const uint64_t rows = shape_size(&right) == k * n ? shape_size(batch) * m : m;
    const bool streams = kind_of(type.dtype) < KIND_REAL || rows == 1 || n == 1 ||
                         !shape_size(batch) || (double)rows * (double)k * (double)n <= TINY;
    if (streams && batch->rank < MAX_RANK - 2)
        return multiply_and_sum(graph, a, b, m, n);
    const Shape all_a = of_matrices(*batch, m, k), all_b = of_matrices(*batch, k, n);
    if (streams) { /* the terms need an axis more */
        const Shape flat = {1, {shape_size(batch)}};
        const Shape flat_a = of_matrices(flat, m, k), flat_b = of_matrices(flat, k, n);
        a = graph_with_shape(graph, graph_broadcast(graph, a, &all_a), &flat_a);
        b = graph_with_shape(graph, graph_broadcast(graph, b, &all_b), &flat_b);
        return multiply_and_sum(graph, a, b, m, n);
    }
    const Shape shape = of_matrices(*batch, m, n);
    Node node = node_new(NODE_MATMUL, type.dtype, type.weak, &shape);
    node.arguments[0] = graph_broadcast(graph, graph_promote(graph, a, type.dtype), &all_a);
    node.arguments[1] = graph_broadcast(graph, graph_promote(graph, b, type.dtype), &all_b);
    return graph_add(graph, node);
}

/* Whether the last axis of a is as long as that of b, which is `from_end` before its last. */
static bool lines_up(Graph *graph, const Shape *a, const Shape *b, int from_end)
{
    const int axis = b->rank > from_end ? b->rank - 1 - from_end : 0;
    if (a->dims[a->rank - 1] != b->dims[axis])
        graph_fail(graph,
                   "shapes %s and %s do not line up: the last axis of the first must be as long as "
                   "axis %d of the second",
                   shape_text(a).text, shape_text(b).text, axis);
    return graph->status == STATUS_OK;
}

NodeId graph_matmul(Graph *graph, NodeId a, NodeId b)
{
    const Shape left = graph_shape(graph, a), right = graph_shape(graph, b);
    if (!left.rank || !right.rank)
        return graph_fail(graph, "a matrix product takes no single number; multiply with *");
    if (!lines_up(graph, &left, &right, 1))
        return 0;
    Shape batch = leading_axes(left);
    const Shape other = leading_axes(right);
    if (!shape_broadcast(&batch, &other, &batch))
        return graph_fail(graph, "the leading axes of shapes %s and %s do not broadcast",
                          shape_text(&left).text, shape_text(&right).text);
    Shape shape = batch;
    if (left.rank > 1)
        shape.dims[shape.rank++] = left.dims[left.rank - 2];
    if (right.rank > 1)
        shape.dims[shape.rank++] = right.dims[right.rank - 1];
    graph_checked_shape(graph, &shape);
    if (left.rank == 1 && right.rank == 1)
        return graph_sum_terms(graph, APPLY(graph, "multiply", a, b), 1);
    a = graph_insert_axes(graph, a, left.rank == 1 ? 1 : 0);
    b = graph_insert_axes(graph, b, right.rank == 1 ? 2 : 0);
    if (graph->status != STATUS_OK)
        return 0;
    return graph_with_shape(graph, multiply_matrices(graph, a, b, &batch), &shape);
}

/* Sums over the last axis of a, and that of b which is `from_end` before its last. */
static NodeId contract_last(Graph *graph, NodeId a, NodeId b, int from_end)
{
    const Shape left = graph_shape(graph, a), right = graph_shape(graph, b);
    if (!left.rank || !right.rank)
        return APPLY(graph, "multiply", a, b);
    if (!lines_up(graph, &left, &right, from_end))
        return 0;
    if (right.rank <= 2)
        return graph_matmul(graph, a, from_end ? b : graph_transpose(graph, b, NULL));
    char subscripts[2 * MAX_RANK + 2];
    snprintf(subscripts, sizeof subscripts, "%.*sz,%.*s%s", left.rank - 1, "abcdefg",
             right.rank - 2, "hijklm", from_end ? "zn" : "nz");
    return graph_einsum(graph, subscripts, (const NodeId[]){a, b}, 2);
}

NodeId graph_dot(Graph *graph, NodeId a, NodeId b)
{
    return contract_last(graph, a, b, 1);
}

NodeId graph_inner(Graph *graph, NodeId a, NodeId b)
{
    return contract_last(graph, a, b, 0);
}

NodeId graph_vdot(Graph *graph, NodeId a, NodeId b)
{
    const Shape left = graph_shape(graph, a), right = graph_shape(graph, b);
    if (shape_size(&left) != shape_size(&right))
        return graph_fail(graph, "shapes %s and %s must have as many elements",
                          shape_text(&left).text, shape_text(&right).text);
    if (dtype_is_complex(graph_node(graph, a)->dtype))
        a = APPLY(graph, "conj", a);
    const NodeId terms = APPLY(graph, "multiply", a, graph_with_shape(graph, b, &left));
    return graph_sum_terms(graph, terms, shape_all_axes(&left));
}

NodeId graph_outer(Graph *graph, NodeId a, NodeId b)
{
    const NodeId column = graph_insert_axes(graph, graph_ravel(graph, a), 2);
    return APPLY(graph, "multiply", column, graph_ravel(graph, b));
}
