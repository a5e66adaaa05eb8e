/* A formula: parsed, typed, planned, lowered, and turned into bytecode and source. */
#include "fuzz.h"

#include "language/formula.h"
#include "program/bytecode.h"
#include "program/emit.h"
#include "program/program.h"
#include "schedule/schedule.h"

#include <stdlib.h>

static const ScheduleTarget devices[] = {
    {"cpu", {256, 1024, 8192, 4096, 32768, 0}, true, false},
    {"gpu", {64, 512, 4096, 0, 32768, 1024}, true, true, .table_bytes = 128 * MIB},
    {"fpga", {256, 512, 65536, 0, 0, 0}, false, true},
};

static const Shape shapes[] = {
    {2, {5, 7}},
    {2, {3000, 5000}},
    {2, {100000, 3}},
    {1, {9}},
    {3, {4, 1, 6}},
    {0, {0}},
    {2, {0, 4}},
    {8, {2, 3, 1, 2, 3, 1, 2, 3}},
    {2, {1 << 27, 1 << 27}},
    {1, {MAX_ELEMENTS}},
};

/* Stands for each value that the host would read from an input. */
#define SOME_BITS 0x3ff000003f800000

static void print_access(const Emitter *emitter, const Instruction *step, int copy)
{
    text_printf(emitter->source, "%s_%d", op_name(step->op), copy);
}

static void check_program(const Program *program)
{
    REQUIRE(program->operand_count <= PROGRAM_MAX_OPERANDS);
    REQUIRE(program->parameter_count <= PROGRAM_MAX_PARAMETERS);
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        for (size_t k = 0; k < COUNT_OF(step->arguments); k++)
            REQUIRE(step->arguments[k] >= NO_VALUE && step->arguments[k] < (Value)i);
        if (step->op == OP_LOAD || step->op == OP_STORE || step->op == OP_REDUCE)
            REQUIRE(step->immediate < program->operand_count);
        if (step->op == OP_PARAMETER || step->op == OP_LOOKUP)
            REQUIRE(step->immediate < program->parameter_count);
    }
}

static void translate(const Program *program, bool to_source)
{
    check_program(program);
    if (to_source) {
        Text source = {0};
        emit_instructions(&(Emitter){&source, program, 1, print_access, NULL, false});
        text_free(&source);
        return;
    }
    Bytecode bytecode;
    REQUIRE(bytecode_compile(program, &bytecode) == STATUS_OK);
    bytecode_free(&bytecode);
}

static uint64_t *allocate_words(size_t count)
{
    uint64_t *words = malloc(max_u64(count * sizeof *words, 1));
    REQUIRE(words);
    for (size_t i = 0; i < count; i++)
        words[i] = SOME_BITS;
    return words;
}

/* The caller frees its outputs. */
static uint64_t *run_scalars(const ScalarProgram *scalars)
{
    uint64_t *sources = allocate_words(2 * scalars->sources.count);
    uint64_t *values = allocate_words(scalars->program.instruction_count);
    uint64_t *outputs = allocate_words(scalars->program.operand_count);
    evaluate_program(&scalars->program, sources, values, outputs);
    free(sources);
    free(values);
    return outputs;
}

static Status fill_parameters(const Schedule *schedule, const Pass *pass)
{
    uint64_t *scalars = run_scalars(&pass->scalars);
    Status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < pass->stages.count; i++) {
        const Stage *stage = &pass->stages.items[i];
        REQUIRE(stage->program < schedule->programs.count);
        uint64_t *parameters = allocate_words(stage_parameter_count(stage));
        status = stage_fill_parameters(stage, scalars, parameters);
        free(parameters);
    }
    free(scalars);
    return status;
}

static Status use_plan(const Schedule *schedule, const ScheduleTarget *device)
{
    for (size_t i = 0; i < schedule->programs.count; i++)
        translate(&schedule->programs.items[i], device == &devices[1]);
    for (size_t i = 0; i < schedule->passes.count; i++)
        TRY(fill_parameters(schedule, &schedule->passes.items[i]));
    free(run_scalars(&schedule->results));
    return STATUS_OK;
}

static Status schedule_last_values(const Graph *graph, const ScheduleTarget *device)
{
    size_t values[8];
    const size_t count = min_u64(graph_value_count(graph), COUNT_OF(values));
    for (size_t i = 0; i < count; i++)
        values[i] = graph_value_count(graph) - count + i;
    Schedule schedule = {0};
    Status status = schedule_build(graph, values, count, device, &schedule);
    if (status == STATUS_OK)
        status = use_plan(&schedule, device);
    schedule_free(&schedule);
    return status;
}

static Status type_and_plan(const Formula *formula, DType dtype, Shape shape,
                            const ScheduleTarget *device)
{
    const Shape row = {shape.rank > 0, {shape.dims[shape.rank ? shape.rank - 1 : 0]}};
    const int64_t three = 3;
    const InputType offered[] = {
        {.name = "x", .dtype = dtype, .shape = shape},
        {.name = "y", .dtype = DTYPE_FLOAT32, .shape = shape},
        {.name = "z", .dtype = DTYPE_COMPLEX64, .shape = shape},
        {.name = "m", .dtype = DTYPE_BOOL, .shape = shape},
        {.name = "v", .dtype = DTYPE_FLOAT32, .shape = row},
        {.name = "s", .dtype = dtype},
        {"u", INPUT_UNIFORM, DTYPE_FLOAT32, shape, {0, 1}},
        {"g", INPUT_NORMAL, DTYPE_COMPLEX128, shape, {0, 1}},
        {.name = "k", .kind = INPUT_CONSTANT, .dtype = DTYPE_INT64},
        {.name = "n", .kind = INPUT_CONSTANT, .dtype = DTYPE_INT64, .value = &three},
        {.name = "c", .kind = INPUT_CONSTANT, .dtype = DTYPE_FLOAT64},
    };
    InputType inputs[COUNT_OF(offered)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(offered); i++) {
        if (formula_reads(formula, offered[i].name))
            inputs[count++] = offered[i];
    }
    Graph *graph;
    TRY(graph_build(formula, inputs, count, &graph));
    const Status status = schedule_last_values(graph, device);
    graph_free(graph);
    return status;
}

Status fuzz_formula(Bytes input)
{
    const ScheduleTarget *device = &TAKE_ONE_OF(&input, devices);
    const DType dtype = (DType)take_choice(&input, DTYPE_COUNT);
    const Shape shape = TAKE_ONE_OF(&input, shapes);
    char *text = bytes_to_string(input);
    Formula *formula;
    Status status = formula_parse(text, NULL, &formula);
    free(text);
    if (status == STATUS_OK) {
        REQUIRE(formula_is_name(formula_last_name(formula)));
        status = type_and_plan(formula, dtype, shape, device);
    }
    formula_free(formula);
    return status;
}
