/* What a comparison comes to: the bottleneck at its largest size, and what would help. */
#ifndef OFFLOAD_MEASURE_VERDICT_H
#define OFFLOAD_MEASURE_VERDICT_H

#include "measure/ranking.h"

typedef struct {
    const char *fastest; /* a device's id; NULL if no hardware ran, like the next */
    /* Of the fastest hardware across a bus, or else of the cpu: "launch", "transfer", "kernel" or
     * "host". */
    const char *bottleneck;
    Text sentence; /* the caller's to free */
} Verdict;

Verdict verdict_of(const Ranking *ranking);

#endif
