/* Lets threads sleep until something may have changed. It works in memory that processes share.
 *
 * Read the count, look for work, and then wait with that count: no ring in between is missed. */
#ifndef OFFLOAD_CLUSTER_BELL_H
#define OFFLOAD_CLUSTER_BELL_H

#include "core/base.h"

#include <stdatomic.h>

/* Ready when zeroed. */
typedef struct {
    atomic_uint rings, sleepers;
} Bell;

static inline unsigned bell_count(Bell *bell)
{
    return atomic_load(&bell->rings);
}

void bell_ring(Bell *bell);
/* Returns once the count differs from `seen`, or after `seconds`, or now and then for no reason. */
void bell_wait(Bell *bell, unsigned seen, double seconds);

#endif
