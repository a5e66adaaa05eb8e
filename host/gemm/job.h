/* The gemm workload: one product, timed and perhaps saved. */
#ifndef OFFLOAD_GEMM_JOB_H
#define OFFLOAD_GEMM_JOB_H

#include "gemm/fitting.h"
#include "gemm/operands.h"
#include "measure/ranking.h"
#include "session/workload.h"

extern const Workload gemm_workload;

/* The settings borrow from the job. Call gemm_settings_free whether or not this succeeds. */
Status read_gemm(const Job *job, const Setting *group, GemmSettings *settings);
void gemm_settings_free(GemmSettings *settings);

/* What a product's event needs, and points into. */
typedef struct {
    offload_product product;
    offload_counters counters;
    char block[BLOCK_NAME_SIZE];
    KeptDevice device;
} ProductReport;

typedef struct {
    JobRun *run;
    GemmSettings settings;
    Operands operands;

    /* Of a run. */
    FittedGemm fitted;
    Journal journal;
    PendingFile file;
    Tensor saved; /* in that file */

    uint64_t warmup, runs, finished; /* `finished` counts both */
    double started_at;
    Timings seconds, kernel_seconds, transfer_seconds;
    ProductReport report;
    Modelled modelled; /* the last run */
} GemmJob;

/* Of one run, with its cycles if they are asked for. */
Work gemm_work(const PreparedGemm *gemm, bool with_cycles);
Status gemm_plan(void *state, DevicePlan *device);
extern const BenchmarkKind gemm_benchmark;

#endif
