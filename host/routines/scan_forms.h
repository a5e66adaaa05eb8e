/* The two forms of the routines of scans.h: ordinary nodes, and what the cpu runs. */
#ifndef OFFLOAD_ROUTINES_SCAN_FORMS_H
#define OFFLOAD_ROUTINES_SCAN_FORMS_H

#include "graph/routine.h"
#include "routines/scans.h"

/* scan_portable.c */

NodeId portable_scan(Graph *graph, NodeId x, int axis, Fold fold);

/* scan_kernels.c. The variant is a Fold. It takes no extremes of complex values. */

Status scan_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes);
SweepOutcome scan_sweep(const void *plan, const Lines *lines, LinePart part, int repeats,
                        void *scratch);

/* select_portable.c. Both take real values or integers, of which there must be some. */

/* The axis stays, with a length of 1. */
NodeId portable_quantile(Graph *graph, NodeId x, int axis, Quantile quantile);
NodeId portable_sort(Graph *graph, NodeId x, int axis);

/* select_kernels.c. The variant is a Quantile. */

int64_t quantile_to_variant(Quantile quantile);
Quantile quantile_from_variant(int64_t variant);

Status select_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes);
SweepOutcome select_sweep(const void *plan, const Lines *lines, LinePart part, int repeats,
                          void *scratch);

/* sort_kernels.c. It takes no masks. */

/* Puts the smaller of two elements first. */
typedef struct {
    uint8_t first, second;
} Exchange;

typedef struct {
    size_t count;
    Exchange steps[LONGEST_NETWORK * LONGEST_NETWORK / 4];
} Network;

void network_make(Network *network, size_t length);

Status sort_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes);
void sort_run(const void *plan, const Lines *lines, void *scratch);

#endif
