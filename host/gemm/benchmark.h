/* A gemm job under comparison: one size, whose sample is the product. */
#ifndef OFFLOAD_GEMM_BENCHMARK_H
#define OFFLOAD_GEMM_BENCHMARK_H

#include "gemm/settings.h"
#include "measure/subject.h"

/* Checks the job, and borrows the settings. Call subject_free whether or not it succeeds. */
Status subject_of_gemm(const GemmSettings *settings, const Referee *referee, Subject **made);

#endif
