#include "gemm/benchmark.h"

#include "gemm/operands.h"
#include "gemm/product.h"
#include "measure/shelf.h"

#include <math.h>
#include <stdlib.h>

/* How many elements stand for the product's sums of absolute values. */
enum { PROBES = 64 };

typedef struct {
    Subject base;
    const GemmSettings *settings;
    Operands operands;
    Problem problem; /* in memory */
    Shelf shelf;
    Tensor reference;
} GemmSubject;

static Status load(Subject *base, size_t size)
{
    (void)size;
    GemmSubject *subject = (GemmSubject *)base;
    TRY(operands_make_room(&subject->operands, &subject->problem));
    const Tensor *c = &subject->problem.planes[PART_C].array;
    subject->shelf.room = UINT64_MAX;
    TRY(shelf_add(&subject->shelf, DTYPE_FLOAT32, &c->shape, &subject->reference));
    Loader loader = {.pool = base->referee.station.pool,
                     .poll = base->referee.poll,
                     .scratch_bytes = loader_scratch_bytes(base->referee.memory)};
    const Status status = operands_load(&subject->operands, &loader);
    loader_free(&loader);
    return status == STATUS_OK ? operands_verify(&subject->operands, loader.poll) : status;
}

static Status prepare(Subject *base, const Station *station, void **entry)
{
    const GemmSubject *subject = (GemmSubject *)base;
    TRY(station_check_block(station, subject->settings->block, &subject->settings->block_place));
    if (!(*entry = calloc(1, sizeof(Product))))
        return FAIL_NO_MEMORY();
    return product_prepare(*entry, station->device, station->pool,
                           executor_budgets(station->executor), &subject->problem);
}

static Status spoil(Subject *base)
{
    const GemmSubject *subject = (GemmSubject *)base;
    Tensor results = subject->reference;
    results.data = subject->problem.planes[PART_C].array.data;
    return array_spoil(&results, &subject->reference, base->referee.poll);
}

static Status sample(Subject *base, void *entry, RunCounters *counters)
{
    Product *product = entry;
    product->problem.planes[PART_C] = ((GemmSubject *)base)->problem.planes[PART_C];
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

static Status judge(Subject *base, void *entry, bool is_reference, Agreement *agreement)
{
    (void)entry;
    GemmSubject *subject = (GemmSubject *)base;
    Tensor *c = &subject->problem.planes[PART_C].array, result = subject->reference;
    Difference difference = {0};
    result.data = c->data;
    if (is_reference) {
        c->data = subject->reference.data;
        subject->reference = result;
    } else if (tensor_bytes(&result)) {
        TRY(difference_of(&subject->reference, &result, base->referee.poll, &difference));
        difference.magnitude =
            fmax(difference.magnitude, hidden_magnitude(&subject->problem, difference.magnitude));
    }
    agreement_add(agreement, "product", difference_error(difference), SINGLE_TOLERANCE);
    return STATUS_OK;
}

static Work work(const Subject *subject, const void *entry)
{
    Work work = work_of_product(&((const GemmSubject *)subject)->problem.form);
    work.cycles = product_cycles(entry);
    return work;
}

static void release(void *entry)
{
    product_free(entry);
    free(entry);
}

static void free_subject(Subject *base)
{
    GemmSubject *subject = (GemmSubject *)base;
    shelf_clear(&subject->shelf);
    operands_free(&subject->operands);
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

Status subject_of_gemm(const GemmSettings *settings, const Referee *referee, Subject **made)
{
    static const SubjectKind kind = {load,  prepare, spoil,   sample,
                                     judge, work,    release, free_subject};
    TRY(subject_create(&kind, sizeof(GemmSubject), referee, made));
    GemmSubject *subject = (GemmSubject *)*made;
    subject->settings = settings;
    TRY(operands_open(settings, referee->poll, &subject->operands));
    const GemmForm *form = &subject->operands.problem.form;
    const uint64_t bytes = operands_bytes(&subject->operands) + form->m * form->n * sizeof(float);
    if (bytes > referee->memory)
        return status_at(refuse_size(bytes), &settings->place);
    const Size size = {.shape = {3, {form->m, form->n, form->k}},
                       .work = 2 * (double)form->m * (double)form->n * (double)form->k,
                       .unit = "flop"};
    return subject_add_size(*made, size, NULL);
}
