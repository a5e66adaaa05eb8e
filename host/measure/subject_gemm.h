/* A gemm job under comparison: one size, whose sample is the product. */
#ifndef OFFLOAD_MEASURE_SUBJECT_GEMM_H
#define OFFLOAD_MEASURE_SUBJECT_GEMM_H

#include "gemm/settings.h"
#include "measure/subject.h"

/* Checks the job, and borrows the settings. Call subject_free whether or not it succeeds. */
Status subject_of_gemm(const GemmSettings *settings, const Referee *referee, Subject **made);

#endif
