/* Runs typed formulas on a device, a chunk at a time, within memory budgets. */
#ifndef OFFLOAD_RUNTIME_EXECUTOR_H
#define OFFLOAD_RUNTIME_EXECUTOR_H

#include "backend/backend.h"
#include "core/text.h"
#include "graph/values.h"
#include "io/tensor.h"
#include "runtime/heap.h"

typedef struct {
    uint64_t memory, device_memory; /* budgets for data buffers; 0 for the default */
    /* Map files instead of reading them. A file that shrinks meanwhile raises SIGBUS. */
    bool map_files;
    /* Leave inputs on the device from one run to the next. The caller keeps them unchanged. */
    bool resident;
    /* Called between chunks with the share of the run that is done, or NULL. Any status but
     * STATUS_OK ends the run with it. */
    Status (*poll)(void *context, double done);
    void *poll_context;
    int host_sharers, device_sharers; /* executors that divide the default budgets; 0 for one */
} ExecutorOptions;

/* Holds the buffers and the compiled kernels, which all of its computations share. It borrows the
 * device and the pool. */
typedef struct Executor Executor;

Status executor_create(Device *device, Pool *pool, const ExecutorOptions *options,
                       Executor **executor);
/* Its options, with the default budgets filled in. */
const ExecutorOptions *executor_budgets(const Executor *executor);
Heap *executor_heap(Executor *executor);
void executor_set_resident(Executor *executor, bool resident);
void executor_set_poll(Executor *executor, Status (*poll)(void *context, double done),
                       void *context);
/* Frees the buffers, so that another executor can have the budget. The next run makes them again.
 */
void executor_rest(Executor *executor);
/* Compiles programs together, unless it has done so before. The module is the executor's. */
Status executor_compile(Executor *executor, const Program *programs, size_t count,
                        const Module **module);
/* After its computations. */
void executor_destroy(Executor *executor);

/* Some of a graph's named values, planned for one executor. It borrows the graph. */
typedef struct Computation Computation;

/* `values` are indices for graph_value. Refuses what the device or the budgets cannot do. It is
 * quick, but for the first use of a product's kernel, and touches no data, so a job can check every
 * round before the first. */
Status computation_create(Executor *executor, const Graph *graph, const size_t *values,
                          size_t value_count, Computation **computation);
void computation_destroy(Computation *computation);

/* Compiles the kernels, unless the executor has them from another computation. The first run does
 * it otherwise; calling it first keeps compiling out of a timing. */
Status computation_compile(Computation *computation);
/* Before that: changes the last bits of its constants, so that no cache has its kernels. */
void computation_make_unique(Computation *computation);

/* Appends a line for each step and each temporary. */
void computation_describe(const Computation *computation, Text *lines);

/* The smallest host budget that it could be created with. */
uint64_t computation_least_memory(const Computation *computation);
/* How many times a run goes through inputs. */
int computation_passes(const Computation *computation);
/* The bytes of input, generated ones included, that those passes read for one matrix. */
uint64_t computation_input_bytes(const Computation *computation);
/* The modelled cycles of the busiest compute unit, for so many matrices; see device_foresee_cycles.
 * It compiles, and may not be called during a run. */
double computation_cycles(Computation *computation, uint64_t matrices);
/* How the device multiplies. It has a product. */
const GemmPlan *computation_first_product(const Computation *computation);
/* Only where an input lends its order. */
bool computation_output_is_fortran(const Computation *computation, size_t output);
/* Whether the output may be written over the input, if both are dense, with elements of one size.
 */
bool computation_may_overwrite(const Computation *computation, size_t output, size_t input);
/* The most matrices that one run takes; more than 1 where they are small. It divides them among a
 * device's compute units. */
size_t computation_batch_limit(const Computation *computation);

/* One matrix's arrays. In a run of one matrix, any may be a kept_array; a kept output is no other
 * argument. */
typedef struct {
    /* As in graph_build; one that the formula does not read is not looked at. */
    const Tensor *inputs;
    const Tensor *outputs; /* as in `values`: dense, with the value's dtype, shape and order */
} Binding;

Status computation_run(Computation *computation, const Binding *batch, size_t count,
                       RunCounters *counters);
/* What measures Lengths, with this as its context. */
typedef struct {
    Executor *executor;
    const Tensor *inputs;
} Measuring;

Status executor_measure(void *measuring, const Graph *graph, size_t value, int64_t *number);

/* If the device failed in the last run, the outputs of so many of its first matrices are whole. */
size_t computation_salvaged(const Computation *computation);

#endif
