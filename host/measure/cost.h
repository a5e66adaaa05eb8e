/* The cost model: how long some work takes at a device's rates. */
#ifndef OFFLOAD_MEASURE_COST_H
#define OFFLOAD_MEASURE_COST_H

#include "core/text.h"
#include "measure/tuning.h"
#include "runtime/work.h"

/* In seconds. Reading, transfers, kernels and saving overlap, so their sum may exceed the whole.
 * Opening the device and compiling are not in it: they are paid once, and Rates has them. */
typedef struct {
    double seconds;
    double reading, transfer, kernel, saving, latency;
    double bytes_to_device, bytes_from_device;
} Cost;

/* Infinite if the device lacks the float64 that the work needs. */
Cost cost_predict(const Rates *rates, const Work *work);

/* The largest part: "reading", "transfer", "kernel", "saving" or "latency". */
const char *cost_bound(const Cost *cost);

/* If the device is simulated, and would take minutes to do the work so many times,
 * appends "simulating SUBJECT will take about ...", with what that rests on and the remedy. */
void simulation_time_warn(const Device *device, const Work *work, double times, const char *subject,
                          const char *remedy, Text *notice);

#endif
