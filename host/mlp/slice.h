/* How a team divides a batch. */
#ifndef OFFLOAD_MLP_SLICE_H
#define OFFLOAD_MLP_SLICE_H

#include "cluster/team.h"

/* A member's samples of a batch. The first members get one more than the others. */
typedef struct {
    uint64_t first, count;
} Slice;

Slice slice_of(const Team *team, uint64_t batch);
/* Leaves at the start of an epoch's order this member's slice of each batch. */
void slices_keep_own(const Team *team, uint64_t batch, uint64_t *order, uint64_t count);

#endif
