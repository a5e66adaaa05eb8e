/* The reductions that are more than a plain fold. Each family's file has its types, its error bound
 * and its lowering; nothing below this folder names one. */
#ifndef OFFLOAD_REDUCERS_REDUCERS_H
#define OFFLOAD_REDUCERS_REDUCERS_H

#include "graph/reducer.h"

extern const Reducer reducer_product;
extern const Reducer reducer_argmin, reducer_argmax;
extern const Reducer reducer_variance, reducer_deviation;

/* Of real values, between two float64. `weights` may be NO_NODE. */
NodeId graph_histogram(Graph *graph, NodeId x, uint64_t bins, const NodeId ends[2], NodeId weights);
#define BINCOUNT_MAX_BINS (1 << 28)

/* Of the integers where `mask` is set, with at least `least` bins; -1 if that is not given.
 * `weights` and `mask` have their shape, or are NO_NODE. */
NodeId graph_bincount(Graph *graph, NodeId x, NodeId weights, NodeId mask, int64_t least);

#endif
