/* A running error analysis, built as more nodes of the graph. A node's bound is a float64 of its
 * shape: how far apart two devices' values may be. NO_NODE stands for a value that is exact. */
#ifndef OFFLOAD_GRAPH_ERROR_BOUND_H
#define OFFLOAD_GRAPH_ERROR_BOUND_H

#include "graph/arrays.h"

#include <float.h>
#include <math.h>

static inline double epsilon_of(DType dtype)
{
    return is_single_precision(dtype) ? FLT_EPSILON : DBL_EPSILON;
}

static inline NodeId in_double(Graph *graph, NodeId id)
{
    const bool is_complex = dtype_is_complex(graph_node(graph, id)->dtype);
    return graph_convert(graph, id, is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64);
}

/* The absolute value, or 0 where that is not finite. */
static inline NodeId finite_size(Graph *graph, NodeId id)
{
    const NodeId size = APPLY(graph, "abs", in_double(graph, id));
    return APPLY(graph, "where", APPLY(graph, "isfinite", size), size, graph_real(graph, 0));
}

static inline NodeId bound_or_zero(Graph *graph, NodeId bound)
{
    return bound == NO_NODE ? graph_real(graph, 0) : bound;
}

static inline NodeId bound_sum(Graph *graph, NodeId a, NodeId b)
{
    return a == NO_NODE ? b : b == NO_NODE ? a : APPLY(graph, "add", a, b);
}

static inline NodeId bound_scaled(Graph *graph, NodeId bound, double factor)
{
    return bound == NO_NODE ? NO_NODE : APPLY(graph, "multiply", bound, graph_real(graph, factor));
}

/* `amount` where the mask holds, and 0 elsewhere. */
static inline NodeId bound_where(Graph *graph, NodeId mask, NodeId amount)
{
    return APPLY(graph, "where", mask, amount, graph_real(graph, 0));
}

static inline NodeId bound_share(Graph *graph, NodeId id, double share)
{
    return share ? bound_scaled(graph, finite_size(graph, id), share) : NO_NODE;
}

/* A reduction: what its terms' errors become, and what the order of work adds. */
struct Reducing {
    Graph *graph;
    const NodeId *bounds; /* the analysis's */
    NodeId id;
    Node node;
    NodeId x, bound;  /* the terms, and their bound */
    double length;    /* how many go into each result */
    double tolerance; /* 0 for integers */
};

/* Over the same axes, and without the terms that the node leaves out. */
NodeId bound_reduce(const Reducing *r, const Reducer *reducer, NodeId terms);
/* The least that the extreme can be, and the most that each term can; both negated for a minimum.
 */
NodeId bound_least_extreme(const Reducing *r, NodeId *highest);
/* Where terms are left out by a mask that rounding may change: what those in doubt can add. */
NodeId bound_of_mask(const Reducing *r);

#endif
