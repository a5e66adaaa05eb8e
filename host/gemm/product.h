/* Runs a matrix product of any size on a device, within memory budgets, as often as asked. */
#ifndef OFFLOAD_GEMM_PRODUCT_H
#define OFFLOAD_GEMM_PRODUCT_H

#include "gemm/panels.h"
#include "runtime/executor.h"

typedef struct Lane Lane;

/* Empty when zeroed. It may not be moved. */
typedef struct {
    /* Between runs the caller may point a plane at another array of the same form. */
    Problem problem;
    /* Where it lies on the device, the caller sets this before each run: the buffer that holds
     * those matrices, and starts with `options.device_memory` bytes for the panels. */
    Buffer *lent;
    GemmPlan plan;
    double padding; /* the share of the arithmetic that is spent on it */
    Panels panels;

    Device *device;
    ExecutorOptions options;
    Module *module;
    Loader loader;
    Lane *lanes;
    bool is_empty, sums_nothing; /* m or n is 0; k is */
    bool borrows;                /* it uses `lent` */
    bool is_direct;              /* one launch on the matrices where they lie */
    Gemm direct;
    Launch direct_launch;
    double done; /* multiply-adds launched in this run */
} Product;

/* Refuses a block or a budget that will not do, and touches no data. The budgets in `options` are
 * filled in. Call product_free whether or not it succeeds. */
Status product_prepare(Product *product, Device *device, Pool *pool, const ExecutorOptions *options,
                       const Problem *problem);
void product_free(Product *product);

/* The modelled cycles of the busiest compute unit in a run; see device_foresee_cycles. */
double product_cycles(const Product *product);

/* The first run allocates the panels, and later ones nothing. It adds to `counters`. */
Status product_run(Product *product, RunCounters *counters);

#endif
