/* The memory that a computation's buffers take, found by scheduling it without running it. */
#ifndef OFFLOAD_MEASURE_FOOTPRINT_H
#define OFFLOAD_MEASURE_FOOTPRINT_H

#include "runtime/executor.h"

typedef struct {
    uint64_t host_bytes, device_bytes;
    double padding; /* the share of the arithmetic that is spent on it */
} Needs;

/* For `matrices` at once, whose stored inputs are dense files. Use it on the cpu or a dry device,
 * since it reserves the executor's buffers. */
Status computation_needs(Computation *computation, const Tensor *outputs, size_t matrices,
                         Needs *needs);

#endif
