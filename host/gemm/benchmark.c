/* A gemm job under comparison: one size, whose sample is the product. */
#include "gemm/job.h"

#include "gemm/operands.h"
#include "gemm/product.h"
#include "measure/agreement.h"

#include <math.h>
#include <stdlib.h>

/* How many elements stand for the product's sums of absolute values. */
enum { PROBES = 64 };

typedef struct {
    Benchmark base;
    Problem problem; /* in memory */
} GemmBenchmark;

static Status load(Benchmark *base, size_t size)
{
    (void)size;
    Problem *problem = &((GemmBenchmark *)base)->problem;
    Operands *operands = &((GemmJob *)base->run->state)->operands;
    TRY(operands_make_room(operands, problem));
    base->store.room = UINT64_MAX;
    TRY(benchmark_add_result(base, DTYPE_FLOAT32, &problem->planes[PART_C].array.shape));
    Loader loader = {.pool = base->run->device->pool,
                     .poll = base->run->poll,
                     .scratch_bytes = loader_scratch_bytes(base->run->data_memory)};
    const Status status = operands_load(operands, &loader);
    loader_free(&loader);
    return status == STATUS_OK ? operands_verify(operands, loader.poll) : status;
}

static Status prepare(Benchmark *base, const offload_device *device, void *entry)
{
    return product_prepare(entry, device->device, device->pool, executor_budgets(device->executor),
                           &((GemmBenchmark *)base)->problem);
}

static Status sample(Benchmark *base, void *entry, RunCounters *counters)
{
    Product *product = entry;
    product->problem.planes[PART_C].array.data = base->results.items[0].data;
    return product_run(product, counters);
}

static double value_at(const Problem *problem, Part part, const Box *box)
{
    const Plane *plane = &problem->planes[part];
    const Rectangle at = problem_area(problem, part, box);
    const uint64_t place = at.row * plane_columns(plane) + at.column;
    float value;
    precision_widen(plane->precision, &value,
                    (char *)plane->array.data + place * precision_size(plane->precision), 1);
    return value;
}

/* The largest element of a product, `shown`, tells how large its sums grow, unless there are few,
 * the activation squashes them, or they cancel: among themselves more than by chance, or with the
 * bias. Then some of the sums of absolute values do. */
static double hidden_magnitude(const Problem *problem, double shown)
{
    const GemmForm *form = &problem->form;
    const uint64_t elements = form->m * form->n, step = divide_up(elements, PROBES);
    bool hidden = form->activation == ACTIVATION_TANH || form->activation == ACTIVATION_SIGMOID ||
                  elements <= PROBES;
    double largest = 0;
    for (uint64_t i = 0; i < elements; i += step) {
        double sum = 0, magnitudes = 0, squares = 0;
        for (Box box = {.start = {i / form->n, i % form->n}}; box.start[AXIS_K] < form->k;
             box.start[AXIS_K]++) {
            const double term =
                problem->alpha * value_at(problem, PART_A, &box) * value_at(problem, PART_B, &box);
            sum += term;
            magnitudes += fabs(term);
            squares += term * term;
        }
        if (isfinite(magnitudes)) {
            hidden |= fmax(fabs(sum) / 2, sqrt(squares)) > shown;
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
            fmax(difference.magnitude,
                 hidden_magnitude(&((GemmBenchmark *)base)->problem, difference.magnitude));
    }
    agreement_add(agreement, "product", difference_error(difference), SINGLE_TOLERANCE);
    return STATUS_OK;
}

static Work work(const Benchmark *benchmark, const void *entry)
{
    Work work = work_of_product(&((const GemmBenchmark *)benchmark)->problem.form);
    work.cycles = product_cycles(entry);
    return work;
}

static void release(void *entry)
{
    product_free(entry);
}

static Status begin(Benchmark *base)
{
    const GemmJob *job = base->run->state;
    const GemmForm *form = &job->operands.problem.form;
    const uint64_t bytes = operands_bytes(&job->operands) + form->m * form->n * sizeof(float);
    if (bytes > base->run->data_memory) {
        SCOPED_TEXT needed = {0};
        text_append_size(&needed, bytes);
        return status_at(
            FAIL(STATUS_INVALID,
                 "a comparison holds the operands and two products in memory, which takes %s; "
                 "give --memory twice that, or compare a smaller product",
                 text_string(&needed)),
            &job->settings.place);
    }
    const Size size = {.shape = {3, {form->m, form->n, form->k}},
                       .work = 2 * (double)form->m * (double)form->n * (double)form->k,
                       .unit = "flop"};
    return benchmark_add_size(base, size, NULL);
}

const BenchmarkKind gemm_benchmark = {sizeof(GemmBenchmark),
                                      sizeof(Product),
                                      begin,
                                      load,
                                      prepare,
                                      sample,
                                      judge,
                                      work,
                                      release,
                                      NULL};
