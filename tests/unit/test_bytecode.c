/* What programs cost as bytecode. test_engine.c checks what the bytecode computes. */
#include "hls/operations.h"
#include "program/builder.h"
#include "program/bytecode.h"
#include "program/bytecode_passes.h"
#include "program/program.h"
#include "suite.h"

#include <stdlib.h>

static uint32_t add_operand(Builder *builder, Role role, Type type, int parts)
{
    return ir_operand(builder, (OperandType){.role = role,
                                             .type = type,
                                             .part_size = (uint8_t)type_size(type),
                                             .parts = (uint8_t)parts,
                                             .row_index = NO_OPERAND});
}

static Value input(Builder *builder)
{
    return ir_load(builder, add_operand(builder, ROLE_INPUT, TYPE_F32, 1), 0);
}

static void output(Builder *builder, Value value)
{
    const uint32_t operand = add_operand(builder, ROLE_OUTPUT, ir_type(builder, value), 1);
    ir_store(builder, operand, value, NO_VALUE);
}

static Bytecode compile(Builder *builder)
{
    Program program;
    Bytecode bytecode = {0};
    CU_ASSERT_EQUAL_FATAL(builder_finish(builder, &program), STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(bytecode_compile(&program, &bytecode), STATUS_OK);
    program_free(&program);
    return bytecode;
}

static uint32_t count_steps(const Bytecode *bytecode, uint32_t step)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < bytecode->length; i++)
        count += bytecode->code[i].lane[CODE_STEP] == step;
    return count;
}

/* Keeps `count` values alive at once: all are added up, and then each meets the total. */
static Value crowd(Builder *builder, Value x, int count)
{
    Value total = x;
    for (int i = 0; i < count; i++)
        total = ir_add(builder, total, ir_multiply(builder, x, ir_like(builder, x, i + 2)));
    for (int i = 0; i < count; i++)
        total = ir_max(builder, total, ir_multiply(builder, x, ir_like(builder, x, i + 2)));
    return total;
}

static void casts_constants_and_parameters_take_no_instruction(void)
{
    Builder builder = {0};
    const Value magnitude =
        ir_and(&builder, input(&builder), ir_bits(&builder, TYPE_I32, INT32_MAX));
    output(&builder, ir_multiply(&builder, magnitude, ir_parameter(&builder, TYPE_F32, 3)));
    Bytecode bytecode = compile(&builder);
    CU_ASSERT_EQUAL(bytecode.length, 4);
    CU_ASSERT_EQUAL(count_steps(&bytecode, STEP_COMPUTE), 2);
    bytecode_free(&bytecode);
}

static void a_pair_is_read_once(void)
{
    Builder builder = {0};
    const uint32_t pair = add_operand(&builder, ROLE_INPUT, TYPE_F64, 2);
    const Value root = ir_sqrt(&builder, ir_load(&builder, pair, 1));
    output(&builder, ir_add(&builder, root, ir_load(&builder, pair, 0)));
    Bytecode bytecode = compile(&builder);
    CU_ASSERT_EQUAL(count_steps(&bytecode, STEP_LOAD), 1);
    bytecode_free(&bytecode);
}

static void a_long_chain_stays_in_registers(void)
{
    Builder builder = {0};
    Value value = input(&builder);
    for (int i = 0; i < 5000; i++)
        value = ir_add(&builder, value, ir_like(&builder, value, i));
    output(&builder, value);
    Bytecode bytecode = compile(&builder);
    CU_ASSERT_EQUAL(bytecode.length, 5002);
    CU_ASSERT_EQUAL(bytecode.spill_slots, 0);
    bytecode_free(&bytecode);
}

static void only_the_excess_spills_and_slots_are_used_again(void)
{
    enum { ALIVE = ENGINE_REGISTERS + 10, STAGES = 20 };
    Builder builder = {0};
    Value value = input(&builder);
    for (int stage = 0; stage < STAGES; stage++)
        value = crowd(&builder, value, ALIVE);
    output(&builder, value);
    Bytecode bytecode = compile(&builder);
    CU_ASSERT(bytecode.spill_slots >= 10 && bytecode.spill_slots <= 16);
    CU_ASSERT(count_steps(&bytecode, STEP_SPILL) >= 10 * STAGES);
    CU_ASSERT(count_steps(&bytecode, STEP_SPILL) <= 16 * STAGES);
    bytecode_free(&bytecode);
}

static void a_skip_passes_the_whole_block(void)
{
    Builder builder = {0};
    const Value x = input(&builder);
    const Value huge = ir_less(&builder, ir_like(&builder, x, 1e30), x);
    output(&builder, ir_select_rare(&builder, huge, crowd(&builder, x, 4), x));
    Bytecode bytecode = compile(&builder);
    CU_ASSERT_FATAL(bytecode.length > 12);
    CU_ASSERT_EQUAL(bytecode.code[2].lane[CODE_STEP], STEP_SKIP);
    CU_ASSERT_EQUAL(bytecode.code[2].lane[CODE_INDEX], bytecode.length - 2);
    CU_ASSERT_EQUAL(bytecode.code[bytecode.length - 2].lane[CODE_OPERATION], ALU_SELECT);
    bytecode_free(&bytecode);
}

static Value top_bits_scaled(Builder *builder, Value bits, int shift)
{
    const Value top = ir_shift_right(builder, bits, ir_like(builder, bits, shift));
    const Value steps = ir_convert(builder, TYPE_F32, top);
    return ir_multiply(builder, steps, ir_like(builder, steps, 0x1p-24));
}

static void a_load_is_uniform_only_if_all_of_it_is(void)
{
    enum { BOTH_SCALED, ALSO_RAW, OTHER_SHIFT, NOT_RANDOM, CASES };
    for (int which = 0; which < CASES; which++) {
        Builder builder = {0};
        const uint32_t pair =
            add_operand(&builder, which == NOT_RANDOM ? ROLE_INPUT : ROLE_RANDOM, TYPE_I32, 2);
        const Value second = ir_load(&builder, pair, 1);
        output(&builder, top_bits_scaled(&builder, ir_load(&builder, pair, 0), 8));
        output(&builder, top_bits_scaled(&builder, second, which == OTHER_SHIFT ? 9 : 8));
        if (which == ALSO_RAW)
            output(&builder, second);
        Bytecode bytecode = compile(&builder);
        CU_ASSERT_EQUAL(count_steps(&bytecode, STEP_LOAD_UNIFORM), which == BOTH_SCALED);
        CU_ASSERT_EQUAL(count_steps(&bytecode, STEP_COMPUTE), which == BOTH_SCALED ? 0 : 6);
        bytecode_free(&bytecode);
    }
}

static void a_load_scales_only_if_all_of_it_is_scaled_alike(void)
{
    enum { ALIKE, OTHER_SCALE, OTHER_OFFSET, ALSO_UNSCALED, CASES };
    for (int which = 0; which < CASES; which++) {
        Builder builder = {0};
        const uint32_t pair = add_operand(&builder, ROLE_RANDOM, TYPE_I32, 2);
        for (int part = 0; part < 2; part++) {
            const Value u = top_bits_scaled(&builder, ir_load(&builder, pair, part), 8);
            const Value scale = ir_parameter(&builder, TYPE_F32, part && which == OTHER_SCALE);
            const Value offset =
                ir_parameter(&builder, TYPE_F32, 2 + (part && which == OTHER_OFFSET));
            output(&builder, ir_multiply_add(&builder, u, scale, offset));
            if (part && which == ALSO_UNSCALED)
                output(&builder, u);
        }
        Bytecode bytecode = compile(&builder);
        CU_ASSERT_EQUAL(bytecode.code[0].lane[CODE_STEP], STEP_LOAD_UNIFORM);
        CU_ASSERT_EQUAL(load_scales(&bytecode.code[0]), which == ALIKE);
        CU_ASSERT_EQUAL(count_steps(&bytecode, STEP_COMPUTE), which == ALIKE ? 0 : 2);
        bytecode_free(&bytecode);
    }
}

/* Converts (x op count) - (y op count), or only its first term. Checks the fused program on the
 * extremes of x and y, and returns whether it still has a conversion. */
static bool keeps_conversion(Op op, uint32_t count, bool subtracts)
{
    static const uint64_t extremes[] = {0, 1, 0x7fffffff, 0x80000000, 0xffffffff};
    Builder builder = {0};
    Value terms[2];
    for (uint32_t k = 0; k < 2; k++)
        terms[k] = ir_binary(&builder, op, ir_parameter(&builder, TYPE_I32, k),
                             ir_bits(&builder, TYPE_I32, count));
    const Value integer = subtracts ? ir_subtract(&builder, terms[0], terms[1]) : terms[0];
    output(&builder, ir_convert(&builder, TYPE_F32, integer));
    Program program, fused;
    CU_ASSERT_EQUAL_FATAL(builder_finish(&builder, &program), STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(bytecode_fuse(&program, &fused), STATUS_OK);
    for (size_t i = 0; i < COUNT_OF(extremes) * COUNT_OF(extremes); i++) {
        const uint64_t parameters[] = {extremes[i / COUNT_OF(extremes)],
                                       extremes[i % COUNT_OF(extremes)]};
        uint64_t values[16], wanted, found;
        evaluate_program(&program, parameters, values, &wanted);
        evaluate_program(&fused, parameters, values, &found);
        CU_ASSERT_EQUAL(found, wanted);
    }
    bool kept = false;
    for (uint32_t i = 0; i < fused.instruction_count; i++)
        kept |= fused.instructions[i].op == OP_CONVERT;
    free(fused.instructions);
    program_free(&program);
    return kept;
}

static void only_integers_of_22_bits_skip_the_converters(void)
{
    for (uint32_t subtracts = 0; subtracts < 2; subtracts++) {
        for (uint32_t bits = 20; bits < 26; bits++) {
            const bool large = bits + subtracts > 22;
            CU_ASSERT_EQUAL(keeps_conversion(OP_AND, (1U << bits) - 1, subtracts), large);
            CU_ASSERT_EQUAL(keeps_conversion(OP_SHIFT_RIGHT, 32 - bits, subtracts), large);
            CU_ASSERT_EQUAL(keeps_conversion(OP_SHIFT_RIGHT_SIGNED, 31 - bits, subtracts), large);
        }
        CU_ASSERT(keeps_conversion(OP_AND, 0xffffff00, subtracts));
    }
}

/* Each product waits for the sum of all the later ones, as one value or, if fused, as two. */
static void products_are_not_fused_at_the_cost_of_spills(void)
{
    Builder builder = {0};
    Value total = input(&builder);
    for (int i = 0; i < 20; i++) {
        const Value factor = input(&builder);
        total = ir_add(&builder, ir_multiply(&builder, factor, input(&builder)), total);
    }
    output(&builder, total);
    Bytecode bytecode = compile(&builder);
    CU_ASSERT_EQUAL(bytecode.spill_slots, 0);
    bytecode_free(&bytecode);
}

static Value repeated_row(Builder *builder)
{
    const uint32_t operand = add_operand(builder, ROLE_INPUT, TYPE_F32, 1);
    builder->operands.items[operand].scope = SCOPE_COLUMN;
    return ir_load(builder, operand, 0);
}

static uint32_t count_writers(const Bytecode *bytecode, uint32_t target)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < bytecode->length; i++)
        count += bytecode->code[i].lane[CODE_TARGET] == target;
    return count;
}

/* The sums are needed last. There are more rows than registers to keep them in. */
static void sums_come_first_and_repeated_rows_keep_their_registers(void)
{
    enum { ROWS = 40 };
    for (int product = 0; product < 2; product++) {
        Builder builder = {0};
        Value x = ir_sqrt(&builder, input(&builder));
        for (int i = 0; i < ROWS; i++)
            x = ir_max(&builder, x, repeated_row(&builder));
        const uint32_t last = add_operand(&builder, product ? ROLE_SUMS : ROLE_INPUT, TYPE_F32, 1);
        output(&builder, ir_add(&builder, x, ir_load(&builder, last, 0)));
        Bytecode bytecode = compile(&builder);
        const uint32_t kept = count_steps(&bytecode, STEP_LOAD_PER_TILE);
        CU_ASSERT(product ? kept >= 20 && kept < ENGINE_REGISTERS : kept == 0);
        CU_ASSERT_EQUAL(kept + count_steps(&bytecode, STEP_LOAD), ROWS + 1U + !product);
        CU_ASSERT_EQUAL(bytecode.code[0].lane[CODE_STEP] == STEP_LOAD_SUMS, product);
        for (const Beat *each = bytecode.code; each < bytecode.code + bytecode.length; each++)
            CU_ASSERT(each->lane[CODE_STEP] != STEP_LOAD_PER_TILE ||
                      count_writers(&bytecode, each->lane[CODE_TARGET]) == 1);
        bytecode_free(&bytecode);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(casts_constants_and_parameters_take_no_instruction),
                     TEST(a_pair_is_read_once), TEST(a_long_chain_stays_in_registers),
                     TEST(only_the_excess_spills_and_slots_are_used_again),
                     TEST(a_skip_passes_the_whole_block),
                     TEST(a_load_is_uniform_only_if_all_of_it_is),
                     TEST(a_load_scales_only_if_all_of_it_is_scaled_alike),
                     TEST(only_integers_of_22_bits_skip_the_converters),
                     TEST(products_are_not_fused_at_the_cost_of_spills),
                     TEST(sums_come_first_and_repeated_rows_keep_their_registers));
}
