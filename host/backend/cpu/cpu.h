/* The cpu back end: each program is compiled for this processor's vector unit, and runs on all the
 * pool's threads, on memory where it lies. */
#ifndef OFFLOAD_BACKEND_CPU_CPU_H
#define OFFLOAD_BACKEND_CPU_CPU_H

#include "backend/backend.h"

extern const Backend cpu_backend;

/* The cpu's fall-back where no kernel can be compiled: the engine of device/hls, built into the
 * library and spread over the pool. Results are the same bits for any number of threads. The device
 * has its own table, and buffers in host memory. The caller fills in its `info` and `notice`, and
 * closes it through device->backend. */
Status fallback_open(const DeviceOptions *options, Device **device);

#endif
