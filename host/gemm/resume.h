/* A gemm job's output folder. A product is one piece of work: it is finished, or starts again. */
#ifndef OFFLOAD_GEMM_RESUME_H
#define OFFLOAD_GEMM_RESUME_H

#include "gemm/operands.h"
#include "session/resume.h"

#define PRODUCT_FILE "product.npy"

/* What a product's event needs, and points into. */
typedef struct {
    offload_product product;
    offload_counters counters;
    char block[BLOCK_NAME_SIZE];
    KeptDevice device;
} ProductReport;

/* Readies the folder. If it has the finished product, sets the report's measured parts and
 * `resumed`. */
Status gemm_journal_begin(JobRun *run, const GemmSettings *settings, const Operands *operands,
                          Journal *journal, ProductReport *report);
/* After product.npy is committed. */
Status gemm_journal_finish(JobRun *run, Journal *journal, const ProductReport *report, Poll poll);

#endif
