/* Commands that are written out by hand, good and bad, on the loops that hardware has, built
 * without a GEMM; and what the host makes of the completion word. */
#define HLS_SIMULATION
#define ENGINE_DESIGN 0x0123456789abcdefU
#include "hls/engine.c" /* NOLINT(bugprone-suspicious-include) */

#include "backend/engine/commands.h"
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Two launches share the descriptors. The first stores to operand 0. The second, which the tests
 * change, stores to operand 1, and then skips a page of code with the instruction under test. */
enum { SEQUENCE = 7, COLUMNS = 40, OPERAND_BEATS = 16, LENGTH = CODE_PAGE_LENGTH + 9 };
enum { SECOND = 2, DESCRIPTORS, FIRST_CODE = DESCRIPTORS + 3, CODE, POSITION = LENGTH - 4 };
enum { TESTED = CODE + POSITION, LAST_OPERAND = DESCRIPTORS + 2 };
enum { A = CODE_SOURCES, B = A + CODE_LANES_PER_SOURCE, C = B + CODE_LANES_PER_SOURCE };

static Beat commands[CODE + LENGTH + ENGINE_MAX_PARAMETERS / PARAMETERS_PER_BEAT];
static Beat arena[2 * ENGINE_FLAT_COLUMNS / ENGINE_LANES], scratch[1];

static Beat instruction(uint32_t step, uint32_t target, uint32_t index)
{
    return (Beat){{[CODE_STEP] = step,
                   [CODE_TARGET] = target,
                   [CODE_SECOND_TARGET] = ENGINE_NONE,
                   [CODE_INDEX] = index,
                   [CODE_BINS] = 1,
                   [A] = FORM_LITERAL,
                   [A + 1] = step == STEP_STORE}};
}

static void write_good_commands(void)
{
    commands[0] = (Beat){{[HEADER_VERSION] = ENGINE_INTERFACE_VERSION,
                          [HEADER_SEQUENCE] = SEQUENCE,
                          [HEADER_LAUNCH_COUNT] = 2}};
    for (uint32_t k = 0; k < 2; k++)
        commands[1 + k] = (Beat){{[LAUNCH_ROWS] = 1,
                                  [LAUNCH_COLUMNS] = COLUMNS,
                                  [LAUNCH_TILE_ROWS] = UINT32_MAX,
                                  [LAUNCH_TILE_COLUMNS] = UINT32_MAX,
                                  [LAUNCH_ROW_LIMIT] = UINT32_MAX,
                                  [LAUNCH_COLUMN_LIMIT] = UINT32_MAX,
                                  [LAUNCH_CODE_AT] = k ? CODE : FIRST_CODE,
                                  [LAUNCH_CODE_LENGTH] = k ? LENGTH : 1,
                                  [LAUNCH_DESCRIPTORS_AT] = DESCRIPTORS,
                                  [LAUNCH_DESCRIPTOR_COUNT] = k ? 3 : 1,
                                  [LAUNCH_PARAMETER_BEATS] = 2}};
    for (uint32_t k = 0; k < 3; k++)
        commands[DESCRIPTORS + k] =
            (Beat){{[DESCRIPTOR_ADDRESS] = k * OPERAND_BEATS * ENGINE_BEAT_BYTES,
                    [DESCRIPTOR_PART_SIZE] = 4,
                    [DESCRIPTOR_PARTS] = 1,
                    [DESCRIPTOR_ROW_INDEX] = ENGINE_NONE}};
    commands[FIRST_CODE] = instruction(STEP_STORE, ENGINE_NONE, 0);
    commands[CODE] = instruction(STEP_STORE, ENGINE_NONE, 1);
    commands[CODE + 1] = instruction(STEP_SKIP, ENGINE_NONE, LENGTH - 1);
    for (uint32_t i = 2; i < LENGTH; i++)
        commands[CODE + i] = instruction(STEP_COMPUTE, 0, 0);
}

static const uint32_t *run(void)
{
    memset(arena, 0, sizeof arena);
    offload_engine(arena, commands, scratch);
    return scratch[0].lane;
}

/* Whether the second launch ends so, with none of it run if it fails, and the first run whole. */
static bool second_launch_gives(uint32_t outcome)
{
    const uint32_t *word = run();
    const bool done = outcome == OUTCOME_DONE;
    return word[COMPLETION_OUTCOME] == outcome && word[COMPLETION_SEQUENCE] == SEQUENCE &&
           word[COMPLETION_LAUNCH] == !done &&
           word[COMPLETION_POSITION] == (outcome == OUTCOME_BAD_INSTRUCTION ? POSITION : 0) &&
           arena[0].lane[0] == 1 && arena[OPERAND_BEATS].lane[0] == done;
}

/* One field's last good value and its first bad one, once another field has been set. */
typedef struct {
    uint32_t other_field, other_value, field, good, bad;
} Boundary;

static void check_boundaries(uint32_t beat, const Boundary *cases, size_t count, uint32_t outcome)
{
    for (const Boundary *each = cases; each < cases + count; each++) {
        write_good_commands();
        commands[beat].lane[each->other_field] = each->other_value;
        commands[beat].lane[each->field] = each->good;
        const bool taken = second_launch_gives(OUTCOME_DONE);
        commands[beat].lane[each->field] = each->bad;
        const bool refused = second_launch_gives(outcome);
        if (!taken || !refused)
            printf("\n    case %td is wrongly %s\n", each - cases, taken ? "taken" : "refused");
        CU_ASSERT(taken && refused);
    }
}

static void bad_launches_are_refused(void)
{
    static const Boundary cases[] = {
        {LAUNCH_ROWS, 1, LAUNCH_KIND, KIND_PROGRAM, KIND_COPY_OUT + 1},
        {LAUNCH_ROWS, 1, LAUNCH_ROWS, 1, 0},
        {LAUNCH_ROWS, 1, LAUNCH_COLUMNS, 1, 0},
        {LAUNCH_ROWS, 1, LAUNCH_TILE_ROWS, 1, 0},
        {LAUNCH_ROWS, 1, LAUNCH_TILE_COLUMNS, 1, 0},
        {LAUNCH_ROWS, 1, LAUNCH_ROW_LIMIT, 1, 0},
        {LAUNCH_ROWS, 1, LAUNCH_COLUMN_LIMIT, 1, 0},
        {LAUNCH_ROWS, 1, LAUNCH_ROWS, ENGINE_TILE_ROWS, ENGINE_TILE_ROWS + 1},
        {LAUNCH_ROWS, 1, LAUNCH_ROWS + 1, 0, 1},
        {LAUNCH_ROWS, 999, LAUNCH_ROW_LIMIT, ENGINE_TILE_ROWS, ENGINE_TILE_ROWS + 1},
        {LAUNCH_ROWS, 1, LAUNCH_COLUMNS, ENGINE_FLAT_COLUMNS, ENGINE_FLAT_COLUMNS + 1},
        {LAUNCH_ROWS, 2, LAUNCH_COLUMNS, ENGINE_TILE_COLUMNS, ENGINE_TILE_COLUMNS + 1},
        {LAUNCH_ROWS, 1, LAUNCH_CODE_LENGTH, LENGTH, ENGINE_MAX_INSTRUCTIONS + 1},
        {LAUNCH_ROWS, 1, LAUNCH_DESCRIPTOR_COUNT, 3, ENGINE_MAX_OPERANDS + 1},
        {LAUNCH_ROWS, 1, LAUNCH_PARAMETER_BEATS, 1024, 1025},
    };
    check_boundaries(SECOND, cases, COUNT_OF(cases), OUTCOME_BAD_LAUNCH);
    const Boundary product = {LAUNCH_ROWS, 1, LAUNCH_KIND, KIND_PROGRAM, KIND_PRODUCT};
    check_boundaries(SECOND, &product, 1, OUTCOME_NO_PRODUCTS);
}

static void bad_operands_are_refused_even_if_unused(void)
{
    static const Boundary cases[] = {
        {DESCRIPTOR_PARTS, 1, DESCRIPTOR_PART_SIZE, 1, 0},
        {DESCRIPTOR_PARTS, 1, DESCRIPTOR_PART_SIZE, 2, 3},
        {DESCRIPTOR_PARTS, 1, DESCRIPTOR_PART_SIZE, 8, 16},
        {DESCRIPTOR_PARTS, 2, DESCRIPTOR_PART_SIZE, 4, 2},
        {DESCRIPTOR_PARTS, 2, DESCRIPTOR_PART_SIZE, 8, 1},
        {DESCRIPTOR_PART_SIZE, 4, DESCRIPTOR_PARTS, 1, 0},
        {DESCRIPTOR_PART_SIZE, 4, DESCRIPTOR_PARTS, 2, 3},
        {DESCRIPTOR_PARTS, 1, DESCRIPTOR_ROW_INDEX, 2, 3},
    };
    check_boundaries(LAST_OPERAND, cases, COUNT_OF(cases), OUTCOME_BAD_OPERAND);
}

static void bad_instructions_are_refused_even_if_skipped(void)
{
    static const Boundary cases[] = {
        {CODE_TYPE, 0, CODE_STEP, STEP_KINDS - 1, STEP_KINDS},
        {CODE_TYPE, ENGINE_F32, CODE_STEP, STEP_ROW, STEP_LOAD_SUMS},
        {CODE_STEP, STEP_ROW, CODE_TYPE, ENGINE_TYPES - 1, ENGINE_TYPES},
        {CODE_TYPE, 0, C, FORM_PARAMETER, FORM_PARAMETER + 1},
        {A, FORM_REGISTER, A + 1, 31, 32},
        {B, FORM_REGISTER, B + 1, 31, ENGINE_NONE},
        {C, FORM_PARAMETER, C + 1, 15, 16},
        {CODE_TYPE, 0, CODE_TARGET, 31, 32},
        {CODE_TYPE, 0, CODE_SECOND_TARGET, 31, 32},
        {CODE_TYPE, ENGINE_F32, CODE_OPERATION, ALU_MULTIPLY_SUBTRACT, ALU_XOR},
        {CODE_TYPE, ENGINE_F32, CODE_OPERATION, ALU_TO_F64, ALU_TO_F32},
        {CODE_TYPE, ENGINE_F64, CODE_OPERATION, ALU_MAX_OR_NAN, ALU_SELECT},
        {CODE_TYPE, ENGINE_I32, CODE_OPERATION, ALU_TO_I64, ALU_OPERATIONS},
        {CODE_TYPE, ENGINE_I32, CODE_OPERATION, ALU_SELECT, ALU_DIVIDE},
        {CODE_TYPE, ENGINE_I64, CODE_OPERATION, ALU_MULTIPLY, ALU_MULTIPLY_ADD},
        {CODE_TYPE, ENGINE_I64, CODE_OPERATION, ALU_ADD, 1U << 30},
        {CODE_STEP, STEP_REDUCE_TILE, CODE_OPERATION, ALU_MULTIPLY, ALU_SUBTRACT},
        {CODE_STEP, STEP_REDUCE_ROWS, CODE_OPERATION, ALU_MIN_OR_NAN, ALU_LESS},
        {CODE_STEP, STEP_REDUCE_COLUMNS, CODE_OPERATION, ALU_MAX, ALU_MULTIPLY_ADD},
        {CODE_STEP, STEP_REDUCE_BINS, CODE_OPERATION, ALU_ADD, ALU_MULTIPLY},
        {CODE_STEP, STEP_REDUCE_BINS, CODE_BINS, 1, 0},
        {CODE_STEP, STEP_REDUCE_BINS, CODE_BINS, ENGINE_MAX_BINS, ENGINE_MAX_BINS + 1},
        {CODE_STEP, STEP_SKIP, CODE_INDEX, POSITION + 1, POSITION},
        {CODE_STEP, STEP_SKIP, CODE_INDEX, LENGTH - 1, LENGTH},
    };
    check_boundaries(TESTED, cases, COUNT_OF(cases), OUTCOME_BAD_INSTRUCTION);
    for (uint32_t step = 0; step < STEP_KINDS; step++) {
        if (step == STEP_LOAD_SUMS)
            continue;
        const bool has_operand =
            (step >= STEP_LOAD && step <= STEP_REDUCE_BINS) || step == STEP_LOAD_PER_TILE;
        const bool needs_target = step != STEP_SKIP && step != STEP_LOAD_PER_TILE &&
                                  step != STEP_REDUCE_BINS &&
                                  (step < STEP_LOAD || step > STEP_STORE);
        write_good_commands();
        commands[TESTED] = instruction(step, ENGINE_NONE, step == STEP_SKIP ? POSITION + 1 : 2);
        CU_ASSERT(second_launch_gives(needs_target ? OUTCOME_BAD_INSTRUCTION : OUTCOME_DONE));
        commands[TESTED] = instruction(step, 0, step == STEP_SKIP ? POSITION + 1 : 3);
        CU_ASSERT(second_launch_gives(has_operand ? OUTCOME_BAD_INSTRUCTION : OUTCOME_DONE));
    }
    commands[TESTED] = instruction(STEP_REDUCE_TILE, 0, 0);
    commands[TESTED].lane[CODE_TYPE] = ENGINE_I32;
    commands[TESTED].lane[CODE_OPERATION] = ALU_MIN_OR_NAN;
    CU_ASSERT(second_launch_gives(OUTCOME_BAD_INSTRUCTION));
}

static void the_first_fault_is_the_one_reported(void)
{
    write_good_commands();
    commands[TESTED].lane[CODE_STEP] = commands[TESTED + 1].lane[CODE_STEP] = STEP_KINDS;
    CU_ASSERT(second_launch_gives(OUTCOME_BAD_INSTRUCTION));
    commands[LAST_OPERAND].lane[DESCRIPTOR_PARTS] = 0;
    CU_ASSERT(second_launch_gives(OUTCOME_BAD_OPERAND));
    commands[SECOND].lane[LAUNCH_ROWS] = 0;
    CU_ASSERT(second_launch_gives(OUTCOME_BAD_LAUNCH));
    commands[SECOND].lane[LAUNCH_KIND] = KIND_PRODUCT;
    CU_ASSERT(second_launch_gives(OUTCOME_NO_PRODUCTS));
    commands[0].lane[HEADER_VERSION]++;
    const uint32_t *word = run();
    CU_ASSERT(word[COMPLETION_OUTCOME] == OUTCOME_OTHER_VERSION && word[COMPLETION_LAUNCH] == 0);
    CU_ASSERT(word[COMPLETION_VERSION] == ENGINE_INTERFACE_VERSION && arena[0].lane[0] == 0);
}

/* The second input is longer than a register, and no output's range is that of an input. */
static void copies_carry_data_in_and_out(void)
{
    enum { BEAT = sizeof(Beat), LONG = 2 * ENGINE_STRIP_BEATS + 3, FILLER = 0xab };
    static unsigned char data[LONG * BEAT], expected[sizeof arena];
    static Beat returned[COPIES_OUT_AT + LONG + 3];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)(i % 251);
    const ArenaCopy in[] = {{2 * BEAT, 5, data + 1}, {5 * BEAT, sizeof data, data}, {0, 0, NULL}};
    const ArenaCopy out[] = {{.offset = 2 * BEAT, .bytes = 1},
                             {.offset = 4 * BEAT, .bytes = (LONG + 1) * BEAT}};
    Commands encoded = {0};
    CU_ASSERT_FATAL(commands_encode_with_copies(&encoded, NULL, 0,
                                                &(ArenaCopies){in, out, 3, 2, NULL},
                                                SEQUENCE) == STATUS_OK);
    CU_ASSERT_EQUAL(encoded.scratch_bytes, sizeof returned - BEAT);
    memset(arena, FILLER, sizeof arena);
    offload_engine(arena, encoded.beats.items, returned);
    CU_ASSERT_EQUAL(completion_check(returned, SEQUENCE, ENGINE_DESIGN), STATUS_OK);
    memset(expected, FILLER, sizeof expected);
    memset(expected + in[0].offset, 0, BEAT);
    for (int i = 0; i < 2; i++)
        memcpy(expected + in[i].offset, in[i].data, in[i].bytes);
    CU_ASSERT(!memcmp(arena, expected, sizeof arena));
    CU_ASSERT(!memcmp(&returned[COPIES_OUT_AT], expected + out[0].offset, BEAT));
    CU_ASSERT(!memcmp(&returned[COPIES_OUT_AT + 1], expected + out[1].offset, out[1].bytes));
    CU_ASSERT_EQUAL(returned[COUNT_OF(returned) - 1].lane[0], 0);
    const ArenaCopies unaligned = {.out = &(ArenaCopy){.offset = 4, .bytes = 4}, .out_count = 1};
    CU_ASSERT(commands_encode_with_copies(&encoded, NULL, 0, &unaligned, SEQUENCE) != STATUS_OK);
    commands_free(&encoded);
}

static bool fails_with(Status status, const char *words)
{
    return status == STATUS_FAILED && strstr(error_last()->message, words);
}

static void the_native_engine_checks_too(void)
{
    NativeEngine *engine = NULL;
    write_good_commands();
    commands[CODE + 5].lane[CODE_TARGET] = ENGINE_REGISTERS;
    CU_ASSERT_EQUAL(native_engine_begin(&engine, commands, 0), STATUS_OK);
    CU_ASSERT(fails_with(native_engine_begin(&engine, commands, 1), "instruction 5 of launch 1"));
    free(engine);
}

static void every_outcome_has_its_message(void)
{
    static const char *const words[] = {
        [OUTCOME_OTHER_VERSION] = "a header that is not of interface version",
        [OUTCOME_BAD_LAUNCH] = "the kind or the sizes of launch 3",
        [OUTCOME_BAD_OPERAND] = "an operand of launch 3",
        [OUTCOME_BAD_INSTRUCTION] = "instruction 12 of launch 3",
        [OUTCOME_NO_PRODUCTS] = "launch 3 is a matrix product",
        [OUTCOME_READ_ERROR] = "a read with a bus error in launch 3",
        [OUTCOME_WRITE_ERROR] = "a write with a bus error in launch 3",
        "unknown outcome 8",
    };
    write_good_commands();
    run();
    Beat word = scratch[0];
    CU_ASSERT_EQUAL(completion_check(&word, SEQUENCE, ENGINE_DESIGN), STATUS_OK);
    CU_ASSERT(fails_with(completion_check(&word, 8, ENGINE_DESIGN), "no completion word"));
    CU_ASSERT(fails_with(completion_check(&word, SEQUENCE, 1), "answered in place of"));
    word.lane[COMPLETION_LAUNCH] = 3;
    word.lane[COMPLETION_POSITION] = 12;
    for (uint32_t outcome = OUTCOME_OTHER_VERSION; outcome < COUNT_OF(words); outcome++) {
        word.lane[COMPLETION_OUTCOME] = outcome;
        CU_ASSERT(fails_with(completion_check(&word, SEQUENCE, ENGINE_DESIGN), words[outcome]));
        CU_ASSERT(fails_with(completion_check(&word, 8, ENGINE_DESIGN), words[outcome]));
    }
    word.lane[COMPLETION_VERSION] = 2;
    CU_ASSERT(fails_with(completion_check(&word, SEQUENCE, ENGINE_DESIGN), "interface version 2"));
    CU_ASSERT(fails_with(completion_check(&word, 8, ENGINE_DESIGN), "no completion word"));
}

/* Stores pairs from one stream, raw to operand 0 and uniform to operand 1. */
static void draw_pairs(uint32_t size)
{
    write_good_commands();
    commands[0].lane[HEADER_LAUNCH_COUNT] = 1;
    commands[1] = commands[SECOND];
    commands[1].lane[LAUNCH_CODE_LENGTH] = 4;
    for (uint32_t k = 0; k < 3; k++) {
        commands[DESCRIPTORS + k].lane[DESCRIPTOR_PART_SIZE] = size;
        commands[DESCRIPTORS + k].lane[DESCRIPTOR_PARTS] = 2;
    }
    for (uint32_t k = 0; k < 2; k++) {
        Beat *load = &commands[CODE + 2 * k], *store = load + 1;
        *load = instruction(k ? STEP_LOAD_UNIFORM : STEP_LOAD_RANDOM, 1, 2);
        load->lane[CODE_SECOND_TARGET] = 2;
        *store = instruction(STEP_STORE, ENGINE_NONE, k);
        store->lane[A] = store->lane[B] = FORM_REGISTER;
        store->lane[A + 1] = 1;
        store->lane[B + 1] = 2;
    }
    CU_ASSERT_EQUAL(run()[COMPLETION_OUTCOME], OUTCOME_DONE);
}

static void uniform_values_are_the_top_bits_scaled(void)
{
    for (uint32_t size = 4; size <= 8; size += 4) {
        draw_pairs(size);
        for (size_t i = 0; i < 2 * (size_t)COLUMNS; i++) {
            uint64_t raw = 0, uniform = 0;
            memcpy(&raw, (char *)&arena[0] + i * size, size);
            memcpy(&uniform, (char *)&arena[OPERAND_BEATS] + i * size, size);
            CU_ASSERT(raw != 0 && bits_to_double(size == 8 ? TYPE_F64 : TYPE_F32, uniform) ==
                                      (size == 8 ? ldexp((double)(raw >> 11), -53)
                                                 : ldexp((double)(raw >> 8), -24)));
        }
    }
    /* No stream is likely to reach the ends of the range. */
    CU_ASSERT_EQUAL((uint32_t)compute_lane(ALU_TO_UNIFORM, ENGINE_I32, 0xff, 0, 0), 0);
    CU_ASSERT_EQUAL((uint32_t)compute_lane(ALU_TO_UNIFORM, ENGINE_I32, UINT32_MAX, 0, 0),
                    bits_from_float(1 - 0x1p-24F));
    CU_ASSERT_EQUAL(compute_lane(ALU_TO_UNIFORM, ENGINE_I64, 0x7ff, 0, 0), 0);
    CU_ASSERT_EQUAL(compute_lane(ALU_TO_UNIFORM, ENGINE_I64, 0x800, 0, 0),
                    bits_from_double(TYPE_F64, 0x1p-53));
}

int main(void)
{
    return RUN_TESTS(TEST(bad_launches_are_refused), TEST(bad_operands_are_refused_even_if_unused),
                     TEST(bad_instructions_are_refused_even_if_skipped),
                     TEST(the_first_fault_is_the_one_reported), TEST(copies_carry_data_in_and_out),
                     TEST(the_native_engine_checks_too), TEST(every_outcome_has_its_message),
                     TEST(uniform_values_are_the_top_bits_scaled));
}
