/* Fits a gemm job's matrices to a device's budgets: in memory, so that the time is the product's
 * alone, or streamed. */
#ifndef OFFLOAD_GEMM_FITTING_H
#define OFFLOAD_GEMM_FITTING_H

#include "gemm/task.h"
#include "runtime/heap.h"

/* A task's matrices in memory, in its precision. Empty when zeroed; it may not be moved. */
typedef struct {
    GemmTask task;
    Heap *heap;
    Block room;
} HeldMatrices;

uint64_t held_bytes(const GemmTask *task);
/* Takes their room from the heap's budget, and leaves it untouched. */
Status held_place(HeldMatrices *held, Heap *heap, const GemmTask *task);
/* Reads or generates the operands of the task that it was placed for. */
Status held_load(const HeldMatrices *held, const GemmTask *task, Pool *pool, Poll poll);
void held_free(HeldMatrices *held);

/* Empty when zeroed. It may not be moved. */
typedef struct {
    HeldMatrices held;
    PreparedGemm gemm;
    bool streamed; /* C is then in a file: the null device, until the caller gives another */
    int null_fd;
} FittedGemm;

/* It touches no data. Call fitted_free whether or not it succeeds. */
Status fitted_prepare(FittedGemm *fitted, Executor *executor, const GemmTask *task);
/* Precedes its runs. */
Status fitted_load(const FittedGemm *fitted, const GemmTask *task, Pool *pool, Poll poll);
void fitted_free(FittedGemm *fitted);

#endif
