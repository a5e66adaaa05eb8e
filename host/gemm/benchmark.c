/* A gemm job under comparison: one size, whose sample is the product. */
#include "gemm/job.h"

#include "measure/agreement.h"

#include <complex.h>
#include <math.h>

/* How many elements stand for the product's sums of absolute values. */
enum { PROBES = 64 };

typedef struct {
    Benchmark base;
    HeldMatrices held;
} GemmBenchmark;

static const GemmTask *held_task(const Benchmark *base)
{
    return &((const GemmBenchmark *)base)->held.task;
}

static Status load(Benchmark *base, size_t size)
{
    (void)size;
    HeldMatrices *held = &((GemmBenchmark *)base)->held;
    const JobRun *run = base->run;
    const Operands *operands = &((GemmJob *)run->state)->operands;
    const Tensor *c = &operands->task.matrices[PART_C];
    TRY(held_place(held, executor_heap(run->device->executor), &operands->task));
    base->store.room = UINT64_MAX;
    TRY(benchmark_add_result(base, c->dtype, &c->shape));
    TRY(held_load(held, &operands->task, run->device->pool, run->poll));
    return operands_verify(operands, run->poll);
}

static Status prepare(Benchmark *base, const offload_device *device, void *entry)
{
    return gemm_prepare(entry, device->executor, held_task(base));
}

static Status sample(Benchmark *base, void *entry, RunCounters *counters)
{
    PreparedGemm *gemm = entry;
    gemm->matrices[PART_C].data = base->results.items[0].data;
    return gemm_run(gemm, counters);
}

/* Of A or B, at a place along k and along its other axis. */
static double _Complex value_at(const GemmTask *task, Part part, uint64_t outer, uint64_t inner)
{
    const Tensor *matrix = &task->matrices[part];
    const bool k_across = (part == PART_A) != task->transposes[part];
    const char *element = (const char *)matrix->data + (int64_t)inner * matrix->strides[k_across] +
                          (int64_t)outer * matrix->strides[!k_across];
    if (!task_is_fused(task))
        return CMPLX(element_part(matrix->dtype, element, 0),
                     dtype_is_complex(matrix->dtype) ? element_part(matrix->dtype, element, 1) : 0);
    float value;
    precision_widen(task_precision(task, part), &value, element, 1);
    return value;
}

/* The largest element of a product, `shown`, tells how large its sums grow, unless there are few,
 * the activation squashes them, or they cancel: among themselves more than by chance, or with the
 * bias. Then some of the sums of absolute values do. */
static double hidden_magnitude(const GemmTask *task, double shown)
{
    const uint64_t n = task->size[AXIS_N], elements = task->size[AXIS_M] * n;
    bool hidden = task->activation == ACTIVATION_TANH || task->activation == ACTIVATION_SIGMOID ||
                  elements <= PROBES;
    double largest = 0;
    for (uint64_t i = 0; i < elements; i += divide_up(elements, PROBES)) {
        double _Complex sum = 0;
        double magnitudes = 0, squares = 0;
        for (uint64_t k = 0; k < task->size[AXIS_K]; k++) {
            const double _Complex term =
                task->alpha * value_at(task, PART_A, i / n, k) * value_at(task, PART_B, i % n, k);
            const double size = cabs(term);
            sum += term;
            magnitudes += size;
            squares += size * size;
        }
        if (isfinite(magnitudes)) {
            hidden |= fmax(cabs(sum) / 2, sqrt(squares)) > shown;
            largest = fmax(largest, magnitudes);
        }
    }
    return hidden ? largest : 0;
}

static Status judge(Benchmark *base, void *entry, bool is_reference, Agreement *agreement)
{
    (void)entry;
    Difference difference = {0};
    if (!is_reference && tensor_bytes(base->results.items)) {
        TRY(difference_of(base->reference.items, base->results.items, base->run->poll,
                          &difference));
        difference.magnitude =
            fmax(difference.magnitude, hidden_magnitude(held_task(base), difference.magnitude));
    }
    const bool is_double = task_precision(held_task(base), PART_C) == PRECISION_FP64;
    agreement_add(agreement, "product", difference_error(difference),
                  is_double ? DOUBLE_TOLERANCE : SINGLE_TOLERANCE);
    return STATUS_OK;
}

static Work work(const Benchmark *benchmark, const void *entry)
{
    (void)benchmark;
    return gemm_work(entry, true);
}

static void release(void *entry)
{
    gemm_free(entry);
}

static void free_matrices(Benchmark *base)
{
    held_free(&((GemmBenchmark *)base)->held);
}

static Status begin(Benchmark *base)
{
    const GemmJob *job = base->run->state;
    const GemmTask *task = &job->operands.task;
    const uint64_t bytes = held_bytes(task) + tensor_bytes(&task->matrices[PART_C]);
    if (bytes > base->run->data_memory) {
        return status_at(
            FAIL(STATUS_INVALID,
                 "a comparison holds the operands and two products in memory, which takes %s; "
                 "give --memory twice that, or compare a smaller product",
                 size_text(bytes).text),
            &job->settings.place);
    }
    const Size size = {.shape = {3, {task->size[AXIS_M], task->size[AXIS_N], task->size[AXIS_K]}},
                       .work = task_operations(task),
                       .unit = "flop"};
    return benchmark_add_size(base, size, NULL);
}

const BenchmarkKind gemm_benchmark = {
    sizeof(GemmBenchmark), sizeof(PreparedGemm), begin, load, prepare, sample, judge, work, release,
    free_matrices};
