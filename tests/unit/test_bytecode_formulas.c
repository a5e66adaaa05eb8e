/* What formulas cost as bytecode, once fused. test_engine.c checks that fusing changes no bit. */
#include "language/formula.h"
#include "program/bytecode.h"
#include "schedule/schedule.h"
#include "suite.h"

#include <stdio.h>

static double range[2] = {-1, 1};

/* Of a strip that skips every rare block. */
typedef struct {
    uint32_t steps[STEP_KINDS];
    uint32_t work; /* instructions, with a load counted once for each part */
} Counts;

/* Parameters that the host would compute, such as gain, are left as 0. */
static void count_stage(const Schedule *schedule, const Stage *stage, Counts *counts)
{
    static const uint64_t scalars[PROGRAM_MAX_PARAMETERS];
    static uint64_t parameters[PROGRAM_MAX_PARAMETERS];
    Bytecode compiled;
    CU_ASSERT_EQUAL_FATAL(stage_fill_parameters(stage, scalars, parameters), STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(bytecode_compile(&schedule->programs.items[stage->program], &compiled),
                          STATUS_OK);
    const Bytecode *bytecode = bytecode_for_launch(&compiled, parameters);
    for (uint32_t i = 0; i < bytecode->length; i++) {
        const uint32_t *field = bytecode->code[i].lane;
        counts->steps[field[CODE_STEP]]++;
        counts->work +=
            1 + (field[CODE_TARGET] != ENGINE_NONE && field[CODE_SECOND_TARGET] != ENGINE_NONE);
        if (field[CODE_STEP] == STEP_SKIP)
            i = field[CODE_INDEX] - 1;
    }
    bytecode_free(&compiled);
}

/* For the last `results` values of a formula over a, b, c, core and the constant gain. */
static Counts count(const char *text, size_t results, InputKind kind, DType dtype)
{
    static const char *const names[] = {"a", "b", "c", "core"};
    const ScheduleTarget target = {"fpga", {256, 512, 65536, 0, 0, 0}, true, true, NULL};
    Formula *formula;
    CU_ASSERT_EQUAL_FATAL(formula_parse(text, NULL, &formula), STATUS_OK);
    InputType inputs[1 + COUNT_OF(names)] = {
        {.name = "gain", .kind = INPUT_CONSTANT, .dtype = DTYPE_FLOAT64}};
    size_t input_count = formula_reads(formula, "gain");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (formula_reads(formula, names[i]))
            inputs[input_count++] = (InputType){.name = names[i],
                                                .kind = kind,
                                                .dtype = dtype,
                                                .shape = {2, {1024, 1024}},
                                                .distribution = {range[0], range[1]}};
    }
    Graph *graph;
    CU_ASSERT_EQUAL_FATAL(graph_build(formula, inputs, input_count, &graph), STATUS_OK);
    size_t values[3];
    for (size_t i = 0; i < results; i++)
        values[i] = graph_value_count(graph) - results + i;
    Schedule schedule = {0};
    CU_ASSERT_EQUAL_FATAL(schedule_build(graph, values, results, &target, &schedule), STATUS_OK);
    Counts counts = {0};
    for (const Pass *pass = schedule.passes.items;
         pass < schedule.passes.items + schedule.passes.count; pass++) {
        for (size_t i = 0; i < pass->stages.count; i++)
            count_stage(&schedule, &pass->stages.items[i], &counts);
    }
    schedule_free(&schedule);
    graph_free(graph);
    formula_free(formula);
    return counts;
}

/* The formula of examples/round.cfg. */
static void a_round_takes_28_steps(void)
{
    const Counts counts = count("y = gain * core * a + b * conj(c)\n"
                                "power = y.real ** 2 + y.imag ** 2\n"
                                "total = sum(y)\nenergy = sum(power)\npeak = max(power)",
                                3, INPUT_UNIFORM, DTYPE_COMPLEX64);
    CU_ASSERT_EQUAL(counts.steps[STEP_LOAD_UNIFORM], 4);
    CU_ASSERT_EQUAL(counts.steps[STEP_REDUCE_TILE], 4);
    CU_ASSERT_EQUAL(counts.work, 28);
}

static void generated_inputs_are_loaded_as_uniform_values(void)
{
    static const DType dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_COMPLEX64, DTYPE_COMPLEX128};
    for (size_t i = 0; i < 2 * COUNT_OF(dtypes); i++) {
        const Counts counts =
            count("a + 1", 1, i % 2 ? INPUT_NORMAL : INPUT_UNIFORM, dtypes[i / 2]);
        CU_ASSERT(counts.steps[STEP_LOAD_UNIFORM] == 1 && counts.steps[STEP_LOAD_RANDOM] == 0);
    }
}

static void a_clamp_stays_where_rounding_can_reach_the_end(void)
{
    static const struct {
        double low, high;
        bool clamped;
    } cases[] = {{0, 1, false},    {-1, 1, false}, {0, 10, false},       {1, 2, true},
                 {100, 101, true}, {-1, 0, true},  {-1e308, 1e308, true}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        range[0] = cases[i / 2].low;
        range[1] = cases[i / 2].high;
        const Counts counts =
            count("sum(a)", 1, INPUT_UNIFORM, i % 2 ? DTYPE_FLOAT64 : DTYPE_FLOAT32);
        CU_ASSERT_EQUAL(counts.steps[STEP_COMPUTE], cases[i / 2].clamped);
    }
    range[0] = -1;
    range[1] = 1;
}

static void products_and_signs_fold_into_sums(void)
{
    static const struct {
        const char *text;
        DType dtype;
        uint32_t computes;
    } cases[] = {
        {"a * b + c", DTYPE_FLOAT32, 1},
        {"c + a * b", DTYPE_FLOAT64, 1},
        {"a * b - c", DTYPE_FLOAT32, 1},
        {"c - a * b", DTYPE_FLOAT32, 2},
        {"c - radians(a)", DTYPE_FLOAT32, 1},
        {"c - a * -b", DTYPE_FLOAT32, 1},
        {"-c + a * b", DTYPE_FLOAT64, 1},
        {"-a + b", DTYPE_FLOAT32, 1},
        {"-a - b", DTYPE_FLOAT32, 2},
        {"-a - radians(b)", DTYPE_FLOAT32, 1},
        {"-a * -b", DTYPE_FLOAT32, 1},
        {"reciprocal(-a)", DTYPE_FLOAT32, 1},
        {"a * b - c * core", DTYPE_FLOAT32, 2},
        {"a * b", DTYPE_COMPLEX64, 4},
        {"a * conj(b)", DTYPE_COMPLEX64, 4},
        {"conj(a) * b", DTYPE_COMPLEX128, 4},
        {"p = a * b\n(p + c) / p", DTYPE_FLOAT32, 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Counts counts = count(cases[i].text, 1, INPUT_ARRAY, cases[i].dtype);
        if (counts.steps[STEP_COMPUTE] != cases[i].computes)
            printf("\n    %s takes %u\n", cases[i].text, counts.steps[STEP_COMPUTE]);
        CU_ASSERT_EQUAL(counts.steps[STEP_COMPUTE], cases[i].computes);
    }
}

static void functions_stay_in_registers(void)
{
    static const char *const texts[] = {"exp(a)",  "log(a)",  "sin(a)", "tan(a)", "tanh(a)",
                                        "sinh(a)", "sqrt(a)", "a / b",  "abs(a)", "std(a)"};
    static const DType dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_COMPLEX64};
    for (size_t k = 0; k < COUNT_OF(dtypes); k++) {
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            CU_ASSERT_EQUAL(count(texts[i], 1, INPUT_ARRAY, dtypes[k]).steps[STEP_SPILL], 0);
    }
    CU_ASSERT_EQUAL(count("a ** b", 1, INPUT_ARRAY, DTYPE_FLOAT64).steps[STEP_SPILL], 0);
}

int main(void)
{
    return RUN_TESTS(TEST(a_round_takes_28_steps),
                     TEST(generated_inputs_are_loaded_as_uniform_values),
                     TEST(a_clamp_stays_where_rounding_can_reach_the_end),
                     TEST(products_and_signs_fold_into_sums), TEST(functions_stay_in_registers));
}
