/* A sum of floats can overflow on the way to a result that fits. Guarding every sum against that
 * would slow all formulas, so the host watches the partial results, and a matrix that may have
 * overflowed is computed again from a second graph. */
#ifndef OFFLOAD_GRAPH_SCALED_H
#define OFFLOAD_GRAPH_SCALED_H

#include "graph/values.h"

/* The same values, where each sum, mean, variance or norm that is not finite is replaced by that
 * of scaled-down terms, scaled up again. Free it whether or not this succeeds. */
Status graph_with_scaled_sums(const Graph *graph, Graph **scaled);

#endif
