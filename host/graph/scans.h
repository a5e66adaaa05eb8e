/* Scans and order statistics as ordinary nodes, for routines/scans.h. */
#ifndef OFFLOAD_GRAPH_SCANS_H
#define OFFLOAD_GRAPH_SCANS_H

#include "graph/arrays.h"

/* scans.c */

NodeId graph_portable_scan(Graph *graph, NodeId x, int axis, Fold fold);

/* order.c */

/* Up to this length, lines take no pass of their own. */
#define LONGEST_NETWORK 64

typedef struct {
    double q;       /* from 0 to 1 */
    bool is_median; /* q is a half, and two middle values give their mean */
    bool skips_nan;
} Quantile;

/* Of real values or integers, which must have elements. The axis stays, with a length of 1. */
NodeId graph_portable_quantile(Graph *graph, NodeId x, int axis, Quantile quantile);

#endif
