/* Some or all of a dataset's rows, as a model takes them. */
#ifndef OFFLOAD_MLP_SUBSET_H
#define OFFLOAD_MLP_SUBSET_H

#include "mlp/dataset.h"

/* It borrows everything. */
typedef struct {
    const Dataset *dataset;
    const Model *model;
    const uint64_t *rows; /* ascending; NULL for all */
    uint64_t count;
} Subset;

static inline uint64_t subset_row(const Subset *subset, uint64_t number)
{
    return subset->rows ? subset->rows[number] : number;
}

/* They borrow the subset. */
Samples subset_samples(const Subset *subset);
/* Like theirs, for the samples from `first` on, into dense arrays. `targets` may be NULL. */
Status subset_read(const Subset *subset, uint64_t first, uint64_t count, float *inputs,
                   float *targets);

#endif
