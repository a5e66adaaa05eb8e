/* An mlp job under comparison: one size, whose sample is a training step on the first batch or, in
 * a job that does not train, that batch's way forwards. The weights stay on the device. */
#ifndef OFFLOAD_MLP_BENCHMARK_H
#define OFFLOAD_MLP_BENCHMARK_H

#include "mlp/settings.h"
#include "session/benchmark.h"

/* Checks the job, and borrows the settings. Call benchmark_free whether or not it succeeds. */
Status mlp_benchmark(const MlpSettings *settings, const Referee *referee, Benchmark **made);

#endif
