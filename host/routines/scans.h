/* Scans and order statistics, as nodes for every device. */
#ifndef OFFLOAD_ROUTINES_SCANS_H
#define OFFLOAD_ROUTINES_SCANS_H

#include "graph/arrays.h"

/* Each element folded with all before it. Sums and products have the types of `sum` and `prod`. */
NodeId graph_scan(Graph *graph, NodeId x, int axis, Fold fold);

/* Lines up to this length go through a sorting network, which needs no pass of its own. */
#define LONGEST_NETWORK 64

typedef struct {
    double q;       /* from 0 to 1 */
    bool is_median; /* q is a half, and two middle values give their mean */
    bool skips_nan;
} Quantile;

/* Of values that are not complex, by linear interpolation. The axes are taken away; with none, each
 * value stands alone. */
NodeId graph_quantile(Graph *graph, NodeId x, Axes axes, Quantile quantile);

/* Of values that are not complex, along an axis of at most LONGEST_NETWORK. NaN comes last. */
NodeId graph_sort(Graph *graph, NodeId x, int axis);

#endif
