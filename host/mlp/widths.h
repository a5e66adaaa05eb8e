/* Which widths near a layer's own suit the device, found by timing its products. */
#ifndef OFFLOAD_MLP_WIDTHS_H
#define OFFLOAD_MLP_WIDTHS_H

#include "mlp/network.h"

typedef struct {
    uint64_t width;
    double gflops; /* of useful arithmetic */
} WidthSpeed;

typedef struct {
    WidthSpeed own;
    /* The nearest smaller and larger widths that are clearly faster; a width of 0 if none is. */
    WidthSpeed below, above;
} WidthAdvice;

/* Times the products that a training step of `batch` samples does for a layer, with its number of
 * outputs as it is and, unless it is the last, changed. It takes some tens of milliseconds on a
 * fast device. `own.gflops` is NaN if the budgets have no room for it. */
Status widths_measure(const Placement *placement, const Network *network, size_t layer,
                      uint64_t batch, Poll poll, WidthAdvice *advice);

#endif
