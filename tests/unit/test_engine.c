/* Random programs, some too large for the engine's registers and code page, on each build. The one
 * included here is the text that synthesis sees, with its labels and its single arithmetic loop. */
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-label"
#define __SYNTHESIS__ /* NOLINT(bugprone-reserved-identifier) */
#define ENGINE_DESIGN 0x0123456789abcdefU
#include "hls/engine.c" /* NOLINT(bugprone-suspicious-include) */

#include "backend/cpu/cpu.h"
#include "backend/engine/commands.h"
#include "backend/fpga/fpga.h"
#include "program/builder.h"
#include "program/bytecode.h"
#include "program/program.h"
#include "suite.h"

#include <stdlib.h>
#include <string.h>

/* Two tiles across, of several ragged strips each. Every operand has room for 64-bit pairs. */
enum { ROWS = 35, COLUMNS = 133, TILE_COLUMNS = 128, TILES = 2, ROW_BYTES = 144 * 16 };
enum { OPERAND_BYTES = ROWS * ROW_BYTES, RESULTS_BYTES = 1024, INPUTS = 6 };

typedef struct {
    Program program;
    Operand operands[PROGRAM_MAX_OPERANDS];
    uint64_t parameters[PROGRAM_MAX_PARAMETERS];
    Launch launch;
    size_t bytes;
    unsigned char *initial;
} Case;

static Case current;
static Device *devices[3];
static uint64_t random_state = 1;

static uint64_t random_bits(void)
{
    random_state ^= random_state << 13;
    random_state ^= random_state >> 7;
    random_state ^= random_state << 17;
    return random_state;
}

static uint32_t add_operand(Builder *builder, Role role, Type type, int parts, Scope scope)
{
    return ir_operand(builder, (OperandType){.role = role,
                                             .type = type,
                                             .part_size = (uint8_t)type_size(type),
                                             .parts = (uint8_t)parts,
                                             .fold = FOLD_SUM,
                                             .scope = scope,
                                             .row_index = NO_OPERAND});
}

static Value through_floats(Builder *builder, Value a, Value b)
{
    static const Op choices[] = {OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_MIN, OP_MAX};
    const Type type = random_bits() % 2 ? TYPE_F32 : TYPE_F64;
    const Value x = ir_convert(builder, type, ir_and(builder, a, ir_like(builder, a, 1023)));
    const Value y = ir_convert(builder, type, ir_or(builder, b, ir_like(builder, b, 1)));
    const Value mixed = ir_binary(builder, choices[random_bits() % COUNT_OF(choices)], x, y);
    const Value result = ir_multiply_add(builder, mixed, ir_sqrt(builder, x), y);
    return ir_bitcast(builder, type_integer(type), result);
}

/* The mask is set for about one element in 2,000, so some strips skip the block and some do not. */
static Value rare_detour(Builder *builder, const Value *values, size_t count, Value a)
{
    const Value seldom =
        ir_equal(builder, ir_and(builder, a, ir_like(builder, a, 2047)), ir_like(builder, a, 5));
    Value terms[40], detour = a;
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        const Value other = ir_convert(builder, ir_type(builder, a), values[random_bits() % count]);
        terms[i] = detour = ir_add(builder, detour, other);
    }
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        detour = ir_xor(builder, detour, terms[i]);
    return ir_select_rare(builder, seldom, detour, a);
}

static Value random_value(Builder *builder, const Value *values, size_t count)
{
    static const Op choices[] = {OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_XOR, OP_MAX};
    const Value a = values[random_bits() % count];
    const Type type = ir_type(builder, a);
    const Value b = ir_convert(builder, type, values[random_bits() % count]);
    switch (random_bits() % 16) {
    case 0: return rare_detour(builder, values, count, a);
    case 1:
    case 2: return through_floats(builder, a, b);
    case 3: return ir_select(builder, ir_less(builder, a, b), ir_add(builder, a, a), b);
    case 4: return ir_add(builder, a, ir_bits(builder, type, random_bits()));
    case 5:
        return ir_xor(builder, a,
                      ir_parameter(builder, type, random_bits() % PROGRAM_MAX_PARAMETERS));
    case 6: {
        const Value last = ir_constant(builder, TYPE_I32, PROGRAM_MAX_PARAMETERS - 1);
        const Value index = ir_and(builder, ir_convert(builder, TYPE_I32, a), last);
        return ir_lookup(builder, type, 0, PROGRAM_MAX_PARAMETERS, index);
    }
    default: return ir_binary(builder, choices[random_bits() % COUNT_OF(choices)], a, b);
    }
}

static void build_program(size_t length, size_t reductions)
{
    Builder builder = {0};
    Value *values = calloc(length, sizeof *values);
    size_t count = 0;
    for (int i = 0; i < INPUTS; i++) {
        const uint32_t pair = add_operand(&builder, ROLE_INPUT, i % 2 ? TYPE_I64 : TYPE_I32, 2, 0);
        values[count++] = ir_load(&builder, pair, 0);
        values[count++] = ir_load(&builder, pair, 1);
    }
    for (; count < length; count++)
        values[count] = random_value(&builder, values, count);
    Value digest = ir_constant(&builder, TYPE_I64, 0);
    for (size_t i = length; i-- > 0;)
        digest = ir_add(&builder, digest, ir_convert(&builder, TYPE_I64, values[i]));
    ir_store(&builder, add_operand(&builder, ROLE_OUTPUT, TYPE_I64, 1, 0), digest, NO_VALUE);
    for (size_t i = 0; i < reductions; i++) {
        const Value value = values[random_bits() % length];
        const Type type = ir_type(&builder, value);
        ir_reduce(&builder, add_operand(&builder, ROLE_REDUCTION, type, 1, i % 3), value, NO_VALUE);
    }
    free(values);
    CU_ASSERT_EQUAL_FATAL(builder_finish(&builder, &current.program), STATUS_OK);
}

/* Few enough that sums often cancel, with NaNs of either sign that have payloads. */
static uint64_t awkward_float(Type type)
{
    static const double values[] = {0, 1, 1, 2, 0.1, 0.1, 1.0 / 3, 1e-20, 1e-160, 1e30, 1e300};
    const uint64_t sign = random_bits() % 2 << (8 * type_size(type) - 1);
    switch (random_bits() % 32) {
    case 0: return sign | bits_from_double(type, INFINITY);
    case 1: return sign | bits_from_double(type, INFINITY) | (1 + random_bits() % 999);
    case 2: return sign | random_bits() % 999;
    default: return sign | bits_from_double(type, values[random_bits() % COUNT_OF(values)]);
    }
}

/* A tree of sums, products and negations over constants and earlier values. */
static Value float_tree(Builder *builder, const Value *values, size_t count, int depth)
{
    static const Op choices[] = {OP_ADD,      OP_ADD,      OP_SUBTRACT, OP_SUBTRACT, OP_MULTIPLY,
                                 OP_MULTIPLY, OP_MULTIPLY, OP_MULTIPLY, OP_DIVIDE,   OP_MIN};
    const Type type = ir_type(builder, values[0]);
    if (depth == 0 || random_bits() % 5 == 0)
        return random_bits() % 5 ? values[random_bits() % count]
                                 : ir_bits(builder, type, awkward_float(type));
    const Value a = float_tree(builder, values, count, depth - 1);
    const Value b = float_tree(builder, values, count, depth - 1);
    const Value sign = ir_constant(builder, type, -0.0);
    switch (random_bits() % 20) {
    case 0:
    case 1:
    case 2:
    case 3: return ir_xor(builder, a, sign);
    case 4:
    case 5: return ir_subtract(builder, sign, a);
    case 6:
    case 7: return ir_multiply_add(builder, a, b, float_tree(builder, values, count, depth - 1));
    case 8: return ir_select_rare(builder, ir_less(builder, ir_like(builder, b, 1e29), b), a, b);
    case 9:
        return ir_convert(builder, type,
                          ir_convert(builder, type == TYPE_F32 ? TYPE_F64 : TYPE_F32, a));
    case 10: return ir_sqrt(builder, a);
    default: return ir_binary(builder, choices[random_bits() % COUNT_OF(choices)], a, b);
    }
}

/* Stores each tree. Most read only the inputs, since a NaN hides what comes after it. */
static void build_float_program(Type type, size_t trees)
{
    Builder builder = {0};
    Value *values = calloc(INPUTS + trees, sizeof *values);
    for (int i = 0; i < INPUTS; i++)
        values[i] = ir_load(&builder, add_operand(&builder, ROLE_INPUT, type, 1, 0), 0);
    for (size_t i = INPUTS; i < INPUTS + trees; i++) {
        values[i] = float_tree(&builder, values, i % 3 ? INPUTS : i, 3);
        ir_store(&builder, add_operand(&builder, ROLE_OUTPUT, type, 1, 0), values[i], NO_VALUE);
    }
    free(values);
    CU_ASSERT_EQUAL_FATAL(builder_finish(&builder, &current.program), STATUS_OK);
}

static void begin_case(void)
{
    current.bytes = 0;
    for (uint32_t k = 0; k < current.program.operand_count; k++) {
        const OperandType *type = &current.program.operands[k];
        const bool reduced = type->role == ROLE_REDUCTION;
        current.operands[k] = (Operand){
            .address = current.bytes,
            .row_stride = reduced ? 0 : ROW_BYTES,
            .across_stride = reduced ? RESULTS_BYTES : TILE_COLUMNS * operand_element_size(type),
        };
        current.bytes += reduced ? TILES * RESULTS_BYTES : OPERAND_BYTES;
    }
    current.initial = malloc(max_u64(current.bytes, 1));
    for (size_t i = 0; i < current.bytes; i++)
        current.initial[i] = (unsigned char)random_bits();
    for (size_t i = 0; i < PROGRAM_MAX_PARAMETERS; i++)
        current.parameters[i] = random_bits();
    current.launch = (Launch){.rows = ROWS,
                              .columns = COLUMNS,
                              .tile_rows = ENGINE_TILE_ROWS, /* so each tile is a task */
                              .tile_columns = TILE_COLUMNS,
                              .row_limit = ROWS,
                              .column_limit = TILE_COLUMNS,
                              .operands = current.operands,
                              .parameters = current.parameters};
}

static void end_case(void)
{
    program_free(&current.program);
    free(current.initial);
}

static size_t address_of(uint64_t operand, size_t row, size_t column)
{
    const OperandType *type = &current.program.operands[operand];
    const Operand *place = &current.operands[operand];
    size_t index = column % TILE_COLUMNS;
    if (type->role == ROLE_REDUCTION && type->scope != SCOPE_COLUMN)
        index = type->scope == SCOPE_ROW ? row : 0;
    return place->address + row * place->row_stride + column / TILE_COLUMNS * place->across_stride +
           index * operand_element_size(type);
}

/* What the host computes, but with the engine's NaN. */
static uint64_t evaluate_arithmetic(const Instruction *step, const uint64_t given[3])
{
    const Type from = current.program.instructions[step->arguments[0]].type;
    const uint64_t bits = evaluate_op(step->op, step->type, from, given[0], given[1], given[2]);
    const bool computed = step->op <= OP_MULTIPLY_ADD || step->op == OP_CONVERT;
    if (!computed || !isnan(bits_to_double(step->type, bits)))
        return bits;
    return step->type == TYPE_F32 ? 0x7fc00000 : 0x7ff8000000000000;
}

/* Adds what one element gives to each output and reduction, and marks those bytes as known. */
static void evaluate_element(size_t row, size_t column, uint64_t *values, unsigned char *expected,
                             bool *known)
{
    for (uint32_t i = 0; i < current.program.instruction_count; i++) {
        const Instruction *step = &current.program.instructions[i];
        const size_t size = type_size(step->type);
        uint64_t given[3], held = 0;
        for (int k = 0; k < 3; k++)
            given[k] = step->arguments[k] == NO_VALUE ? 0 : values[step->arguments[k]];
        switch (step->op) {
        case OP_CONSTANT: values[i] = step->immediate; break;
        case OP_PARAMETER:
        case OP_LOOKUP:
            values[i] = bits_wrap(step->type, current.parameters[step->immediate + given[0]]);
            break;
        case OP_LOAD:
            memcpy(&held,
                   current.initial + address_of(step->immediate, row, column) + step->part * size,
                   size);
            values[i] = held;
            break;
        case OP_RARE_BLOCK: break;
        case OP_STORE:
        case OP_REDUCE: {
            const size_t address = address_of(step->immediate, row, column);
            memcpy(&held, expected + address, size);
            held += given[0];
            memcpy(expected + address, &held, size);
            memset(known + address, true, size);
            break;
        }
        default: values[i] = evaluate_arithmetic(step, given);
        }
    }
}

static void evaluate_case(unsigned char *expected, bool *known)
{
    uint64_t *values = calloc(current.program.instruction_count, sizeof *values);
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++)
        evaluate_element(i / COLUMNS, i % COLUMNS, values, expected, known);
    free(values);
}

static Status run_on_device(Device *device, unsigned char *memory)
{
    const Backend *backend = device->backend;
    const int queue = device->queue_count - 1;
    Module *module;
    Buffer *buffer;
    TRY(backend->prepare(device, &current.program, 1, &module));
    TRY(backend->allocate(device, queue, BUFFER_DEVICE, current.bytes, &buffer));
    current.launch.module = module;
    TRY(backend->write(device, queue, buffer, 0, current.initial, current.bytes));
    TRY(backend->launch(device, queue, buffer, &current.launch, 1));
    TRY(backend->read(device, queue, buffer, 0, memory, current.bytes));
    TRY(backend->wait(device, queue, &(DeviceTimes){0}));
    backend->free(device, buffer);
    backend->release(device, module);
    return STATUS_OK;
}

static void run_synthesis_text(unsigned char *memory)
{
    Module *module = NULL;
    Commands commands = {0};
    CU_ASSERT_EQUAL_FATAL(engine_prepare(devices[0], &current.program, 1, &module), STATUS_OK);
    current.launch.module = module;
    CU_ASSERT_EQUAL_FATAL(commands_encode(&commands, &current.launch, 1, 7), STATUS_OK);
    Beat *scratch = calloc(1, commands.scratch_bytes);
    memcpy(memory, current.initial, current.bytes);
    offload_engine((Beat *)memory, commands.beats.items, scratch);
    CU_ASSERT_EQUAL(completion_check(scratch, 7, ENGINE_DESIGN), STATUS_OK);
    free(scratch);
    commands_free(&commands);
    engine_release(devices[0], module);
}

static size_t count_wrong(const unsigned char *actual, const unsigned char *expected,
                          const bool *known)
{
    size_t wrong = 0;
    for (size_t i = 0; i < current.bytes; i++)
        wrong += known[i] && actual[i] != expected[i];
    return wrong;
}

/* And ends the case. */
static void check_every_build(void)
{
    unsigned char *expected = calloc(1, current.bytes), *actual = malloc(current.bytes);
    bool *known = calloc(current.bytes, sizeof *known);
    evaluate_case(expected, known);
    run_synthesis_text(actual);
    CU_ASSERT_EQUAL(count_wrong(actual, expected, known), 0);
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        memset(actual, 0, current.bytes);
        CU_ASSERT_EQUAL(run_on_device(devices[i], actual), STATUS_OK);
        CU_ASSERT_EQUAL(count_wrong(actual, expected, known), 0);
    }
    free(expected);
    free(actual);
    free(known);
    end_case();
}

static void check_case(size_t length, size_t reductions)
{
    build_program(length, reductions);
    begin_case();
    Bytecode bytecode;
    CU_ASSERT_EQUAL_FATAL(bytecode_compile(&current.program, &bytecode), STATUS_OK);
    CU_ASSERT(bytecode.spill_slots > 0 && bytecode.length > CODE_PAGE_LENGTH);
    bytecode_free(&bytecode);
    check_every_build();
}

static void values_spill_in_and_around_rare_blocks(void)
{
    for (int i = 0; i < 12; i++)
        check_case(150, 3);
    check_case(2000, 0);
}

static void accumulators_spill(void)
{
    check_case(100, 40);
    check_case(100, PROGRAM_MAX_OPERANDS - INPUTS - 1);
}

static void fusing_changes_no_bit(void)
{
    for (int i = 0; i < 60; i++) {
        build_float_program(i % 2 ? TYPE_F64 : TYPE_F32, i % 10 == 9 ? 150 : 12);
        begin_case();
        const size_t size = current.program.operands[0].part_size;
        for (size_t at = 0; at < (size_t)INPUTS * OPERAND_BYTES; at += size) {
            const uint64_t bits = awkward_float(current.program.operands[0].type);
            memcpy(current.initial + at, &bits, size);
        }
        check_every_build();
    }
}

static Status open_devices(DeviceOptions *one_thread, DeviceOptions *three_threads)
{
    TRY(pool_create(1, &one_thread->pool));
    TRY(pool_create(3, &three_threads->pool));
    TRY(fallback_open(one_thread, &devices[0]));
    TRY(fallback_open(three_threads, &devices[1]));
    unsetenv("OFFLOAD_FPGA_FLOAT64");
    return fpga_backend.open("emu", one_thread, &devices[2]);
}

int main(void)
{
    static DeviceOptions one_thread, three_threads;
    if (open_devices(&one_thread, &three_threads) != STATUS_OK) {
        puts(error_last()->message);
        return EXIT_FAILURE;
    }
    const int result = RUN_TESTS(TEST(values_spill_in_and_around_rare_blocks),
                                 TEST(accumulators_spill), TEST(fusing_changes_no_bit));
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        devices[i]->backend->close(devices[i]);
    pool_destroy(one_thread.pool);
    pool_destroy(three_threads.pool);
    return result;
}
