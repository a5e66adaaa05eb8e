/* Inputs less their means and over their deviations. A mean may dwarf its deviation, as a
 * timestamp's does, so it comes off before anything is rounded. */
#ifndef OFFLOAD_MLP_STANDARDIZE_H
#define OFFLOAD_MLP_STANDARDIZE_H

#include "mlp/rows.h"

/* Sets the means and deviations of the rows in `chosen`, which ascend; or if that is NULL, of the
 * first `count`. The scaling has room for them, and is undefined after a failure. */
Status standardize_measure(const Rows *rows, const uint64_t *chosen, uint64_t count, Poll poll,
                           Scaling *scaling);

/* Like rows_read, but as the model's inputs: multiplied by its factor, or standardized. */
Status rows_read_scaled(const Rows *rows, uint64_t first, uint64_t count, const Scaling *scaling,
                        float *to, uint64_t stride);

#endif
