/* The traffic and the device time of runs. */
#ifndef OFFLOAD_RUNTIME_COUNTERS_H
#define OFFLOAD_RUNTIME_COUNTERS_H

#include "backend/backend.h"

/* A run adds to it. */
typedef struct {
    uint64_t bytes_to_device, bytes_from_device;
    DeviceTimes times;
} RunCounters;

#endif
