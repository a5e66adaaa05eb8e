/* Work on the elements that a mask picks. It is done on all of them, and what the others hold has
 * no effect. */
#ifndef OFFLOAD_GRAPH_MASKS_H
#define OFFLOAD_GRAPH_MASKS_H

#include "graph/arrays.h"

/* x where the mask is set and `fill` elsewhere, in the type of x. A mask of NO_NODE gives x. */
NodeId graph_masked(Graph *graph, NodeId x, NodeId mask, double fill);

/* The fill that leaves a fold as it is. */
double fold_fill(Fold fold);

/* The mask has the shape of x. The extremes of no elements are the far end of the type. An index
 * counts all elements, but is that of a picked one unless all of those are at that end. */
NodeId graph_reduce_where(Graph *graph, NodeId x, NodeId mask, Reduction reduction);

/* The result of a reduction that has skipped NaN, made NaN where the mask picks one from x. */
NodeId graph_restore_nan(Graph *graph, NodeId result, NodeId x, NodeId mask, Axes axes);

/* The number of set elements. */
NodeId graph_count(Graph *graph, NodeId mask, Axes axes);

#endif
