/* Fits a gemm job's product to a device and its budgets. */
#ifndef OFFLOAD_GEMM_FITTING_H
#define OFFLOAD_GEMM_FITTING_H

#include "gemm/operands.h"
#include "gemm/product.h"

/* Matrices that fit the budget get room in memory, so that the time is the product's alone. The
 * others are `streamed`, and if the job `saves`, the caller then gives C its file. It touches no
 * data. Call product_free whether or not it succeeds. */
Status product_fit(Product *product, Device *device, Pool *pool, ExecutorOptions options,
                   Operands *operands, bool saves, bool *streamed);

#endif
