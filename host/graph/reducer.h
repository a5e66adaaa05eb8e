/* All that the rest of the library knows of a kind of reduction. The plain folds are declared here,
 * since the graph and the schedule make them too; the other families are in reducers/. */
#ifndef OFFLOAD_GRAPH_REDUCER_H
#define OFFLOAD_GRAPH_REDUCER_H

#include "graph/graph.h"

typedef struct Reducing Reducing;   /* in error_bound.h */
typedef struct PassDraft PassDraft; /* the schedule's, like the next */
typedef struct Merge Merge;

/* For graph_with_scaled_sums. Terms that are SQUARES are the absolute squares of another node;
 * DEVIATIONS are squared by the lowering. */
typedef enum { ADDS_NOTHING, ADDS_TERMS, ADDS_SQUARES, ADDS_DEVIATIONS } Adds;

struct Reducer {
    /* Adds its node, with the type that NumPy gives, or several that compute it. */
    NodeId (*add)(Graph *graph, NodeId x, Reduction reduction);
    NodeId (*error_bound)(const Reducing *r);
    /* Writes the stages of a tile, and sets the merge's ports and family; common/statistics.h joins
     * and finishes the family's states. NULL for a plain fold. */
    void (*lower)(PassDraft *draft, const Node *node, Merge *merge);

    Fold fold; /* of PARTIAL_VALUE; FOLD_SUM unless it is set */
    Adds adds;
    int terms;                   /* the argument that holds what is added */
    bool takes_mean, takes_root; /* as the result is finished */
    bool gives_index;            /* of an extreme, counted in C order; it takes one axis or all */
    bool has_bins;               /* its one axis is not an axis of its argument */
    bool needs_floats, needs_reals; /* of an argument `dtype` */
    const char *operation;          /* the function that does the same to two numbers, or NULL */
};

extern const Reducer reducer_sum, reducer_mean, reducer_norm, reducer_min, reducer_max;

/* `x` is not a single number. */
NodeId graph_reduce(Graph *graph, NodeId x, Reduction reduction);
/* Of masks: the sum for any, and the minimum for all. */
NodeId graph_reduce_truths(Graph *graph, NodeId x, const Reducer *reducer, Axes axes);
/* Whether all of a mask is set. It may be a single number. */
NodeId graph_all(Graph *graph, NodeId mask);

/* A sum of floats can overflow on the way to a result that fits. Guarding every sum against that
 * would slow all formulas, so the host watches the partial results, and a matrix that may have
 * overflowed is computed again from this second graph. It has the same values, where each reduction
 * that is not finite is replaced by that of scaled-down terms, scaled up again. Free it whether or
 * not this succeeds. */
Status graph_with_scaled_sums(const Graph *from, Graph **scaled);

/* For the families */

/* Not yet added. */
Node reduction_node(const Graph *graph, NodeId x, Reduction reduction, DType dtype);
DType sum_dtype(DType terms);
DType sum_numpy_dtype(const Node *terms);
/* Of `count` integers or masks like these. */
void set_range_of_sum(Node *sum, const Node *terms, uint64_t count);
/* "real" or "imag" of z, NaN wherever either part is. */
NodeId graph_part_or_nan(Graph *graph, const char *part, NodeId z);

/* The extreme real part, and then the extreme of the imaginary parts of the elements that have it,
 * which are the candidates. Other elements are NaN there. */
typedef struct {
    NodeId re, im, candidates;
} ComplexExtreme;

ComplexExtreme graph_complex_extreme(Graph *graph, NodeId z, Reduction reduction);

#endif
