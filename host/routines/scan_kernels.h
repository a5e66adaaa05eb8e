/* What the cpu runs for routines/scans.h. Each pair is the `prepare` and `sweep` of a Routine. */
#ifndef OFFLOAD_ROUTINES_SCAN_KERNELS_H
#define OFFLOAD_ROUTINES_SCAN_KERNELS_H

#include "graph/routine.h"
#include "graph/scans.h"

/* scan_kernels.c. The variant is a Fold. It takes no extremes of complex values. */

Status scan_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes);
SweepOutcome scan_sweep(const void *plan, const Lines *lines, LinePart part, int repeats,
                        void *scratch);

/* select.c. The variant is a Quantile. */

int64_t quantile_to_variant(Quantile quantile);
Quantile quantile_from_variant(int64_t variant);

Status select_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes);
SweepOutcome select_sweep(const void *plan, const Lines *lines, LinePart part, int repeats,
                          void *scratch);

#endif
