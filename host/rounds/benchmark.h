/* A rounds job under comparison. Each form of inputs is a size, and its first matrix the sample. */
#ifndef OFFLOAD_ROUNDS_BENCHMARK_H
#define OFFLOAD_ROUNDS_BENCHMARK_H

#include "rounds/settings.h"
#include "session/benchmark.h"

/* Checks the job, and borrows the settings. Call benchmark_free whether or not it succeeds. */
Status rounds_benchmark(const RoundsSettings *settings, const Referee *referee, Benchmark **made);

#endif
