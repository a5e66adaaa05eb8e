/* Generated inputs, which a device makes for itself, against the host's Philox. The public
 * functions reach them only through a job, which would open the device again. */
#include "selftest/selftest.h"

#include "language/formula.h"

#include <stdio.h>

enum { COUNT = 70001 };

static Status generate(Executor *executor, const Graph *graph, const Tensor *input,
                       const Tensor *output)
{
    Computation *computation;
    TRY(computation_create(executor, graph, &(size_t){0}, 1, &computation));
    const Status status =
        computation_run(computation, &(Binding){input, output}, 1, &(RunCounters){0});
    computation_destroy(computation);
    return status;
}

Status selftest_generator(Selftest *test)
{
    const InputType type = {.name = "u",
                            .kind = INPUT_UNIFORM,
                            .dtype = DTYPE_FLOAT32,
                            .shape = {.rank = 1, .dims = {COUNT}},
                            .distribution = {0, 1}};
    const Tensor input = {.kind = STORAGE_RANDOM,
                          .dtype = type.dtype,
                          .shape = type.shape,
                          .stream = philox_stream(1, type.name, 2, 3)};
    float *values = scratch_take(test, COUNT * sizeof *values);
    uint32_t *words = scratch_take(test, COUNT * sizeof *words);
    if (!values || !words)
        return FAIL_NO_MEMORY();
    const Tensor output = tensor_in_memory(type.dtype, &type.shape, values);
    Formula *formula;
    TRY(formula_parse("y = 2 * u", NULL, &formula));
    Graph *graph;
    Status status = graph_build(formula, &type, 1, &graph);
    if (status == STATUS_OK) {
        status = generate(test->device->executor, graph, &input, &output);
        graph_free(graph);
    }
    formula_free(formula);
    TRY(status);

    philox_fill(&input.stream, 0, COUNT, words);
    Worst worst = {0};
    for (int i = 0; i < COUNT; i++) {
        if (worst_offer(&worst, values[i], 2 * 0x1p-24 * (words[i] >> 8), 1))
            snprintf(worst.where, sizeof worst.where, "element %d", i);
    }
    return report_check(test, "generated inputs", &worst, 0);
}
