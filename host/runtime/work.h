/* What a job asks of a device and of memory, counted before it runs. */
#ifndef OFFLOAD_RUNTIME_WORK_H
#define OFFLOAD_RUNTIME_WORK_H

#include "backend/gemm.h"
#include "runtime/executor.h"

/* Nothing when zeroed. Doubles, since a job may describe more than 2^64. */
typedef struct {
    /* These two are of the largest part, not sums. */
    int passes;
    double held_bytes; /* a device with this much memory is sent each input only once */

    double stored_bytes;   /* of the inputs in files or the host's memory, each counted once */
    double read_bytes;     /* the same, counted in every pass that reads them */
    double unpacked_bytes; /* of the stored chunks that those reads need */
    double generated_bytes;
    double result_bytes; /* that come back to the host */
    double saved_bytes;  /* of those, what is written to files */
    double kernel_bytes; /* that kernels read and write in the device's memory */
    double float32_primitives, float64_primitives;
    double multiply_adds;         /* of matrix products */
    double float64_multiply_adds; /* among those */
    /* Of the busiest compute unit, where the device has a model of them; otherwise 0. The functions
     * below know nothing of that, and leave it to the caller. */
    double cycles;
    double waits; /* times that the host needs a result before it goes on */
    double launches;
    double spared_launches; /* of those, what a device that batches them saves in training */
    bool needs_float64;
} Work;

/* Adds `part`, so many times over. */
void work_add(Work *total, const Work *part, double times);
/* Small matrices each count their share of a batch's wait. A last batch that is not full waits too.
 */
void work_end_batch(Work *work);

/* One matrix. `saved_bytes` is the size of its files. The computation may be any device's, though
 * partial results count as coming back unless its own device merges them. */
Work work_of_computation(const Computation *computation, uint64_t saved_bytes);
/* One run, from operands in the host's memory. */
Work work_of_product(const GemmForm *form);

typedef struct {
    uint64_t host_bytes, device_bytes;
    double padding; /* the share of the arithmetic that is spent on it */
} Needs;

/* For `matrices` like this one at once; with no inputs, those that are stored are files. Use it on
 * the cpu or a dry device, since it reserves the executor's buffers. */
Status computation_needs(Computation *computation, Binding matrix, size_t matrices, Needs *needs);

#endif
