/* A whole matrix product, C = activation(alpha * A·B + beta * bias), of any size and type. It runs
 * as a graph, like a formula. */
#ifndef OFFLOAD_GEMM_TASK_H
#define OFFLOAD_GEMM_TASK_H

#include "runtime/executor.h"

/* Continues Precision, in the order of offload_precision. */
typedef int GemmPrecision;
enum { GEMM_COMPLEX64 = PRECISION_COUNT, GEMM_COMPLEX128, GEMM_PRECISION_COUNT };

/* As job files spell them; a NULL follows the last. */
extern const char *const gemm_precision_names[GEMM_PRECISION_COUNT + 1];
extern const char *const part_names[PART_COUNT];

typedef struct {
    uint64_t size[AXIS_COUNT]; /* any may be 0 */
    bool transposes[2];        /* A is stored as k × m; B as n × k */
    GemmPrecision precision;
    Activation activation;
    double negative_slope; /* of leaky ReLU */
    double _Complex alpha, beta;
    bool has_bias;     /* with a beta of 0 it counts for nothing, as in BLAS: not even a NaN */
    const char *block; /* as in GemmForm, like the next */
    bool constant_b;
    /* As they are stored. The bias has 1 or m rows, and 1 or n columns. C has task_dtype, and the
     * others any type, which is complex only if C's is. A generated one is uniform in [-1, 1). */
    Tensor matrices[PART_COUNT];
} GemmTask;

static inline bool task_is_complex(const GemmTask *task)
{
    return task->precision >= GEMM_COMPLEX64;
}

/* Whether its sums are float32, so that the product's kernel does all of it. */
static inline bool task_is_fused(const GemmTask *task)
{
    return task->precision < PRECISION_FP64;
}

static inline bool task_is_empty(const GemmTask *task)
{
    return !task->size[AXIS_M] || !task->size[AXIS_N];
}

/* Whether any element of the matrix is read or written. */
static inline bool task_touches(const GemmTask *task, Part part)
{
    return !task_is_empty(task) && (part > PART_B || task->size[AXIS_K]) &&
           (part != PART_BIAS || (task->has_bias && task->beta != 0));
}

/* Of a matrix's real numbers, and of its elements, as the product takes them. */
Precision task_precision(const GemmTask *task, Part part);
DType task_dtype(const GemmTask *task, Part part);
/* How A, B or C is stored. */
Shape task_shape(const GemmTask *task, Part part);
/* The sizes and the precision of the real product that does its arithmetic. */
GemmForm task_real_form(const GemmTask *task);
double task_operations(const GemmTask *task);
/* Refuses an activation or a block that its precision cannot have. */
Status task_check_activation(const GemmTask *task);
Status task_check_block(const GemmTask *task);

typedef struct GemmGraph GemmGraph;

/* Empty when zeroed. */
typedef struct {
    /* Between runs, those that the task touches may be replaced by others of the same shape, such
     * as kept arrays. Unless the task is fused, they must have the same type too. */
    Tensor matrices[PART_COUNT];
    GemmPlan plan;
    double padding; /* the share of the arithmetic that is spent on it */
    bool is_empty;
    GemmGraph *graph;
    Computation *computation; /* of a single element, and never run, if the task is empty */
} PreparedGemm;

/* Compiles it, or refuses what the device or the budgets cannot do. It touches no data. Call
 * gemm_free whether or not it succeeds. */
Status gemm_prepare(PreparedGemm *gemm, Executor *executor, const GemmTask *task);
void gemm_free(PreparedGemm *gemm);

static inline Status gemm_run(const PreparedGemm *gemm, RunCounters *counters)
{
    const Binding binding = {gemm->matrices, &gemm->matrices[PART_C]};
    return gemm->is_empty ? STATUS_OK : computation_run(gemm->computation, &binding, 1, counters);
}

#endif
