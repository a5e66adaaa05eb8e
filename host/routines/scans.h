/* Scans and order statistics, as nodes for every device. */
#ifndef OFFLOAD_ROUTINES_SCANS_H
#define OFFLOAD_ROUTINES_SCANS_H

#include "graph/scans.h"

/* Each element folded with all before it. Sums and products have the types of `sum` and `prod`. */
NodeId graph_scan(Graph *graph, NodeId x, int axis, Fold fold);

/* Of values that are not complex, by linear interpolation. The axes are taken away; with none, each
 * value stands alone. */
NodeId graph_quantile(Graph *graph, NodeId x, Axes axes, Quantile quantile);

#endif
