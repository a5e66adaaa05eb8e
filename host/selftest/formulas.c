/* Formulas against the host. Each check is one formula with many results, since a kernel takes
 * longer to build than to run. Subnormal numbers are left out, because a board flushes them. */
#include "language/formula.h"
#include "selftest/selftest.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>

enum { MOST_RESULTS = 20 };

/* Expressions of x and y, which have one type and shape. */
typedef struct {
    offload_dtype dtype;
    size_t rows, columns;
    void *x, *y;
    const char *axis; /* takes the place of an @ in them */

    void *results[MOST_RESULTS];
    offload_dtype result_types[MOST_RESULTS];
} Trial;

static Status run_formula(Selftest *test, Trial *trial, offload_formula *formula)
{
    for (size_t i = 0; i < offload_formula_output_count(formula); i++) {
        const offload_array *form = offload_formula_output(formula, i);
        size_t bytes = offload_dtype_size(form->dtype);
        for (int axis = 0; axis < form->rank; axis++)
            bytes *= (size_t)form->shape[axis];
        trial->result_types[i] = form->dtype;
        if (!(trial->results[i] = scratch_take(test, bytes)))
            return FAIL_NO_MEMORY();
    }
    return (Status)offload_formula_run(formula, (const void *[]){trial->x, trial->y},
                                       trial->results);
}

static Status run_trial(Selftest *test, Trial *trial, const char *const *expressions, size_t count)
{
    if (!trial->x || !trial->y)
        return FAIL_NO_MEMORY();
    char names[MOST_RESULTS][24];
    const char *outputs[MOST_RESULTS];
    SCOPED_TEXT text = {0};
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "r%zu", i);
        outputs[i] = names[i];
        text_printf(&text, "\n%s = ", names[i]);
        for (const char *letter = expressions[i]; *letter; letter++)
            text_append(&text, *letter == '@' ? trial->axis : (char[]){*letter, '\0'});
    }
    const int64_t rows = (int64_t)trial->rows, columns = (int64_t)trial->columns;
    const offload_array inputs[] = {{"x", trial->dtype, 2, .shape = {rows, columns}},
                                    {"y", trial->dtype, 2, .shape = {rows, columns}}};
    offload_formula *formula;
    TRY(text_status(&text));
    TRY((Status)offload_formula_compile(test->device, text.data, inputs, 2, outputs, count,
                                        &formula));
    const Status status = run_formula(test, trial, formula);
    offload_formula_free(formula);
    return status;
}

static Status report_typed(Selftest *test, const char *name, offload_dtype dtype,
                           const Worst *worst)
{
    char full[64];
    snprintf(full, sizeof full, "%s, %s", name, offload_dtype_name(dtype));
    return report_check(test, full, worst, dtype == OFFLOAD_FLOAT64 ? 1e-12 : 1e-5);
}

static const char *const functions[] = {"x + y",
                                        "x - y",
                                        "x * y",
                                        "x / y",
                                        "sqrt(x)",
                                        "exp(y)",
                                        "log(x)",
                                        "sin(y)",
                                        "tanh(y)",
                                        "floor(y)",
                                        "x < y",
                                        "minimum(x, y)",
                                        "where(x > y, x, -y)"};

static Status check_functions(Selftest *test, const char *name, Trial *trial)
{
    TRY(run_trial(test, trial, functions, COUNT_OF(functions)));
    Worst worst = {0};
    for (size_t at = 0; at < trial->rows * trial->columns; at++) {
        const double x = number_at(trial->dtype, trial->x, at);
        const double y = number_at(trial->dtype, trial->y, at);
        const double wanted[COUNT_OF(functions)] = {
            x + y,         x - y,  x * y,   x / y,    sqrt(x), exp(y),
            log(x),        sin(y), tanh(y), floor(y), x < y,   isnan(x) || x < y ? x : y,
            x > y ? x : -y};
        for (size_t i = 0; i < COUNT_OF(functions); i++) {
            /* What overflows the type is infinite. */
            const double value = trial->dtype == OFFLOAD_FLOAT32 ? (float)wanted[i] : wanted[i];
            if (worst_offer(&worst, number_at(trial->result_types[i], trial->results[i], at), value,
                            fmax(fabs(value), 1e-30)))
                snprintf(worst.where, sizeof worst.where, "%s at x = %.9g, y = %.9g", functions[i],
                         x, y);
        }
    }
    return report_typed(test, name, trial->dtype, &worst);
}

static Trial uniform_trial(Selftest *test, offload_dtype dtype, size_t rows, size_t columns)
{
    Trial trial = {.dtype = dtype, .rows = rows, .columns = columns};
    trial.x = scratch_uniform(test, dtype, rows * columns, 0.01, 8);
    trial.y = scratch_uniform(test, dtype, rows * columns, -8, 8);
    return trial;
}

static Status check_elementwise(Selftest *test, offload_dtype dtype)
{
    static const double special[] = {0,    -0.0,  1,     -1,       0.5,       -135,
                                     1e30, -1e30, 1e-30, INFINITY, -INFINITY, NAN};
    const size_t count = COUNT_OF(special);
    Trial trial = uniform_trial(test, dtype, 37, 301);
    TRY(check_functions(test, "functions", &trial));
    trial = uniform_trial(test, dtype, count, count);
    for (size_t at = 0; trial.x && trial.y && at < count * count; at++) {
        set_number(dtype, trial.x, at, special[at / count]);
        set_number(dtype, trial.y, at, special[at % count]);
    }
    return check_functions(test, "special values", &trial);
}

static Status check_complex(Selftest *test)
{
    static const char *const expressions[] = {"x * conj(y)", "x / y", "exp(y)", "sqrt(x)"};
    Trial trial = uniform_trial(test, OFFLOAD_FLOAT32, 2, 1001);
    trial.dtype = OFFLOAD_COMPLEX64;
    trial.rows = 1;
    TRY(run_trial(test, &trial, expressions, COUNT_OF(expressions)));
    Worst worst = {0};
    for (size_t at = 0; at < trial.columns; at++) {
        const double complex x = ((float complex *)trial.x)[at], y = ((float complex *)trial.y)[at];
        const double complex wanted[] = {x * conj(y), x / y, cexp(y), csqrt(x)};
        for (size_t i = 0; i < 2 * COUNT_OF(expressions); i++) {
            const double complex value = wanted[i / 2];
            if (worst_offer(&worst, ((float *)trial.results[i / 2])[2 * at + i % 2],
                            i % 2 ? cimag(value) : creal(value), cabs(value)))
                snprintf(worst.where, sizeof worst.where, "%s at element %zu", expressions[i / 2],
                         at);
        }
    }
    return report_typed(test, "functions", trial.dtype, &worst);
}

/* Of x, which is positive, so no sum cancels; and padding that counted would be the minimum. */
static const char *const reductions[] = {"sum(x, axis=@)",     "var(x, axis=@)",
                                         "min(x, axis=@)",     "argmax(x, axis=@)",
                                         "sum(y > 0, axis=@)", "max(x / sum(x), axis=@)"};

/* The elements that one result is made of. */
typedef struct {
    size_t first, step, count;
} Line;

static void reduce_line(const Trial *trial, Line line, double wanted[COUNT_OF(reductions)])
{
    long double sum = 0, squares = 0;
    double least = INFINITY, most = -INFINITY, place = 0, positive = 0;
    for (size_t i = 0; i < line.count; i++) {
        const double x = number_at(trial->dtype, trial->x, line.first + i * line.step);
        sum += x;
        least = isnan(x) || x < least ? x : least;
        if (!isnan(most) && !(x <= most)) {
            most = x;
            place = (double)i;
        }
        positive += number_at(trial->dtype, trial->y, line.first + i * line.step) > 0;
    }
    for (size_t i = 0; i < line.count; i++) {
        const long double deviation =
            number_at(trial->dtype, trial->x, line.first + i * line.step) - sum / line.count;
        squares += deviation * deviation;
    }
    const double values[] = {(double)sum, (double)(squares / line.count), least, place, positive,
                             most};
    memcpy(wanted, values, sizeof values);
}

/* `axis` is 0, 1, or -1 for both. */
static Status try_reductions(Selftest *test, Trial *trial, int axis, Worst *worst)
{
    trial->axis = axis < 0 ? "None" : (axis ? "1" : "0");
    TRY(run_trial(test, trial, reductions, COUNT_OF(reductions)));
    const size_t size = trial->rows * trial->columns;
    const size_t length = axis < 0 ? size : (axis ? trial->columns : trial->rows);
    double whole[COUNT_OF(reductions)], wanted[COUNT_OF(reductions)];
    reduce_line(trial, (Line){0, 1, size}, whole);
    for (size_t at = 0; at < size / length; at++) {
        reduce_line(trial,
                    axis ? (Line){at * length, 1, length} : (Line){at, trial->columns, length},
                    wanted);
        wanted[COUNT_OF(reductions) - 1] /= whole[0];
        for (size_t i = 0; i < COUNT_OF(reductions); i++) {
            const bool exact = trial->result_types[i] == OFFLOAD_INT64;
            if (worst_offer(worst, number_at(trial->result_types[i], trial->results[i], at),
                            wanted[i], exact ? 1 : fabs(wanted[i])))
                snprintf(worst->where, sizeof worst->where, "%.*s%s) of %zu x %zu, at %zu",
                         (int)strcspn(reductions[i], "@"), reductions[i], trial->axis, trial->rows,
                         trial->columns, at);
        }
    }
    scratch_clear(test);
    return STATUS_OK;
}

static Status check_reductions(Selftest *test, offload_dtype dtype, int last_axis)
{
    static const char *const names[] = {"reductions", "reductions of columns",
                                        "reductions of rows"};
    for (int axis = -1; axis <= last_axis; axis++) {
        Worst worst = {0};
        /* A simulator has time for several tiles in one direction only. */
        const bool slow = test->device->info.simulated;
        Trial trial = uniform_trial(test, dtype, slow && axis ? 9 : 301, slow && !axis ? 40 : 1100);
        TRY(try_reductions(test, &trial, axis, &worst));
        TRY(report_typed(test, names[axis + 1], dtype, &worst));
    }
    return STATUS_OK;
}

/* Either side of a vector, a strip and a tile. A simulator leaves out the last few. */
static Status check_edges(Selftest *test)
{
    static const size_t sizes[] = {1,    2,    15,   16,    17,    63,    65,
                                   2047, 2049, 4097, 65537, 65535, 65536, 1000003};
    const size_t count = COUNT_OF(sizes) - (test->device->info.simulated ? 3 : 0);
    Worst worst = {0};
    for (size_t i = 0; i < count; i++) {
        Trial trial = uniform_trial(test, OFFLOAD_FLOAT32, 1, sizes[i]);
        TRY(try_reductions(test, &trial, -1, &worst));
    }
    TRY(report_typed(test, "edge sizes", OFFLOAD_FLOAT32, &worst));

    worst = (Worst){0};
    Trial trial = uniform_trial(test, OFFLOAD_FLOAT32, 1, 5000);
    for (size_t at = 1234; trial.x && at < trial.columns; at += 3001)
        set_number(trial.dtype, trial.x, at, NAN);
    TRY(try_reductions(test, &trial, -1, &worst));
    return report_typed(test, "reductions over NaN", OFFLOAD_FLOAT32, &worst);
}

Status selftest_formulas(Selftest *test)
{
    TRY(check_elementwise(test, OFFLOAD_FLOAT32));
    TRY(check_complex(test));
    TRY(check_reductions(test, OFFLOAD_FLOAT32, 1));
    TRY(check_edges(test));
    if (!test->device->device->has_float64)
        return report_skip(test, "float64", "the device has none");
    TRY(check_elementwise(test, OFFLOAD_FLOAT64));
    return check_reductions(test, OFFLOAD_FLOAT64, -1);
}

/* Generated inputs, which a device makes for itself, against the host's Philox. The public
 * functions reach them only through a job, which would open the device again. */

enum { COUNT = 70001 };

static Status generate(Executor *executor, const InputType *type, const Binding *binding)
{
    Formula *formula;
    Graph *graph;
    Computation *computation = NULL;
    TRY(formula_parse("y = 2 * u", NULL, &formula));
    Status status = graph_build(formula, type, 1, &graph);
    if (status == STATUS_OK)
        status = computation_create(executor, graph, &(size_t){0}, 1, &computation);
    if (status == STATUS_OK) {
        status = computation_run(computation, binding, 1, &(RunCounters){0});
        computation_destroy(computation);
    }
    graph_free(graph);
    formula_free(formula);
    return status;
}

Status selftest_generator(Selftest *test)
{
    const InputType type = {
        "u", INPUT_UNIFORM, DTYPE_FLOAT32, {1, {COUNT}}, .distribution = {0, 1}};
    const Tensor input = {.kind = STORAGE_RANDOM,
                          .dtype = type.dtype,
                          .shape = type.shape,
                          .stream = philox_stream(1, type.name, 2, 3)};
    float *values = scratch_take(test, COUNT * sizeof *values);
    uint32_t *words = scratch_take(test, COUNT * sizeof *words);
    if (!values || !words)
        return FAIL_NO_MEMORY();
    const Tensor output = tensor_in_memory(type.dtype, &type.shape, values);
    TRY(generate(test->device->executor, &type, &(Binding){&input, &output}));
    philox_fill(&input.stream, 0, COUNT, words);
    Worst worst = {0};
    for (int i = 0; i < COUNT; i++) {
        if (worst_offer(&worst, values[i], 2 * 0x1p-24 * (words[i] >> 8), 1))
            snprintf(worst.where, sizeof worst.where, "element %d", i);
    }
    return report_check(test, "generated inputs", &worst, 0);
}
