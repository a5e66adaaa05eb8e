/* From a job's `gemm` group to its settings. */
#ifndef OFFLOAD_GEMM_READ_H
#define OFFLOAD_GEMM_READ_H

#include "gemm/settings.h"
#include "job/job.h"

/* The settings borrow from the job. Call gemm_settings_free whether or not this succeeds. */
Status read_gemm(const Job *job, const Setting *group, GemmSettings *settings);
void gemm_settings_free(GemmSettings *settings);

#endif
