#include "gemm/benchmark.h"

#include "gemm/operands.h"
#include "gemm/product.h"
#include "measure/array_store.h"

#include <math.h>
#include <stdlib.h>

/* How many elements stand for the product's sums of absolute values. */
enum { PROBES = 64 };

typedef struct {
    Benchmark base;
    const GemmSettings *settings;
    Operands operands;
    Problem problem; /* in memory */
    ArrayStore store;
    Tensor reference;
} GemmBenchmark;

static Status load(Benchmark *base, size_t size)
{
    (void)size;
    GemmBenchmark *benchmark = (GemmBenchmark *)base;
    TRY(operands_make_room(&benchmark->operands, &benchmark->problem));
    const Tensor *c = &benchmark->problem.planes[PART_C].array;
    benchmark->store.room = UINT64_MAX;
    TRY(array_store_add(&benchmark->store, DTYPE_FLOAT32, &c->shape, &benchmark->reference));
    Loader loader = {.pool = base->referee.station.pool,
                     .poll = base->referee.poll,
                     .scratch_bytes = loader_scratch_bytes(base->referee.memory)};
    const Status status = operands_load(&benchmark->operands, &loader);
    loader_free(&loader);
    return status == STATUS_OK ? operands_verify(&benchmark->operands, loader.poll) : status;
}

static Status prepare(Benchmark *base, const Station *station, void **entry)
{
    const GemmBenchmark *benchmark = (GemmBenchmark *)base;
    TRY(station_check_block(station, benchmark->settings->block,
                            &benchmark->settings->block_place));
    if (!(*entry = calloc(1, sizeof(Product))))
        return FAIL_NO_MEMORY();
    return product_prepare(*entry, station->device, station->pool,
                           executor_budgets(station->executor), &benchmark->problem);
}

static Status spoil(Benchmark *base)
{
    const GemmBenchmark *benchmark = (GemmBenchmark *)base;
    Tensor results = benchmark->reference;
    results.data = benchmark->problem.planes[PART_C].array.data;
    return array_spoil(&results, &benchmark->reference, base->referee.poll);
}

static Status sample(Benchmark *base, void *entry, RunCounters *counters)
{
    Product *product = entry;
    product->problem.planes[PART_C] = ((GemmBenchmark *)base)->problem.planes[PART_C];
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
    GemmBenchmark *benchmark = (GemmBenchmark *)base;
    Tensor *c = &benchmark->problem.planes[PART_C].array, result = benchmark->reference;
    Difference difference = {0};
    result.data = c->data;
    if (is_reference) {
        c->data = benchmark->reference.data;
        benchmark->reference = result;
    } else if (tensor_bytes(&result)) {
        TRY(difference_of(&benchmark->reference, &result, base->referee.poll, &difference));
        difference.magnitude =
            fmax(difference.magnitude, hidden_magnitude(&benchmark->problem, difference.magnitude));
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
    free(entry);
}

static void free_benchmark(Benchmark *base)
{
    GemmBenchmark *benchmark = (GemmBenchmark *)base;
    array_store_clear(&benchmark->store);
    operands_free(&benchmark->operands);
}

static Status refuse_size(uint64_t bytes)
{
    Text needed = {0};
    text_append_size(&needed, bytes);
    const Status status =
        FAIL(STATUS_INVALID,
             "a comparison holds the operands and two products in memory, which takes %s; give "
             "--memory twice that, or compare a smaller product",
             text_string(&needed));
    text_free(&needed);
    return status;
}

Status gemm_benchmark(const GemmSettings *settings, const Referee *referee, Benchmark **made)
{
    static const BenchmarkKind kind = {load,  prepare, spoil,   sample,
                                       judge, work,    release, free_benchmark};
    TRY(benchmark_create(&kind, sizeof(GemmBenchmark), referee, made));
    GemmBenchmark *benchmark = (GemmBenchmark *)*made;
    benchmark->settings = settings;
    TRY(operands_open(settings, referee->poll, &benchmark->operands));
    const GemmForm *form = &benchmark->operands.problem.form;
    const uint64_t bytes = operands_bytes(&benchmark->operands) + form->m * form->n * sizeof(float);
    if (bytes > referee->memory)
        return status_at(refuse_size(bytes), &settings->place);
    const Size size = {.shape = {3, {form->m, form->n, form->k}},
                       .work = 2 * (double)form->m * (double)form->n * (double)form->k,
                       .unit = "flop"};
    return benchmark_add_size(*made, size, NULL);
}
