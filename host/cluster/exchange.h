/* One step of a collective: two members give each other parts of their buffers. */
#ifndef OFFLOAD_CLUSTER_EXCHANGE_H
#define OFFLOAD_CLUSTER_EXCHANGE_H

#include "cluster/crew.h"

typedef struct {
    char *bytes;
    uint64_t length;
} Stretch;

/* The partner's is the mirror image. Either stretch may be empty, and they do not overlap. */
typedef struct {
    int partner;
    Stretch given, taken;
    bool adds; /* floats to those in `taken`, rather than replacing them */
} Exchange;

/* For the member's runner. When it returns, even with a failure, nobody touches the stretches. */
Status exchange_run(Team *team, Exchange exchange);

#endif
