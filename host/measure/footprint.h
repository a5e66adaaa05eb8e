/* The memory that a computation's buffers take, found by scheduling it without running it. */
#ifndef OFFLOAD_MEASURE_FOOTPRINT_H
#define OFFLOAD_MEASURE_FOOTPRINT_H

#include "runtime/executor.h"

typedef struct {
    uint64_t host_bytes, device_bytes;
    double padding; /* the share of the arithmetic that is spent on it */
} Needs;

/* For `matrices` like this one at once; with no inputs, those that are stored are files. Use it on
 * the cpu or a dry device, since it reserves the executor's buffers. */
Status computation_needs(Computation *computation, Binding matrix, size_t matrices, Needs *needs);

#endif
