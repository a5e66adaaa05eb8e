/* A gemm job under comparison: one size, whose sample is the product. */
#ifndef OFFLOAD_GEMM_BENCHMARK_H
#define OFFLOAD_GEMM_BENCHMARK_H

#include "gemm/settings.h"
#include "session/benchmark.h"

/* Checks the job, and borrows the settings. Call benchmark_free whether or not it succeeds. */
Status gemm_benchmark(const GemmSettings *settings, const Referee *referee, Benchmark **made);

#endif
