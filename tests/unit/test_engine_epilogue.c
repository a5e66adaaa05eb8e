/* Epilogues as bytecode: their bits against the functions that the other back ends call, and their
 * lengths. Each runs after a product of 1 with a row of numbers. */
#define ENGINE_DESIGN 1
#define GEMM_ARRAY_ROWS 16
#include "hls/engine.c" /* NOLINT(bugprone-suspicious-include) */

#include "backend/engine/commands.h"
#include "suite.h"

#include <stdio.h>
#include <string.h>

enum { COUNT = 1 << 16 };

static struct {
    _Alignas(Beat) float one[ENGINE_LANES];
    float numbers[COUNT], bias[COUNT], saved[COUNT], results[COUNT];
} arena;

#define NEGATIVE_SLOPE (-0.3F)
#define MATRIX(member) ((Matrix){.address = (uint64_t)((char *)arena.member - (char *)&arena)})

static void run_scaled(GemmForm form, float alpha, float beta, const float *numbers)
{
    form.m = form.k = 1;
    form.n = COUNT;
    form.negative_slope = NEGATIVE_SLOPE;
    const Gemm gemm = {1,
                       COUNT,
                       1,
                       MATRIX(one),
                       MATRIX(numbers),
                       MATRIX(results),
                       MATRIX(bias),
                       MATRIX(saved),
                       .alpha = alpha,
                       .beta = beta};
    arena.one[0] = 1;
    memcpy(arena.numbers, numbers, sizeof arena.numbers);
    GemmPlan plan;
    Module *module = NULL;
    Commands commands = {0};
    Beat completion;
    CU_ASSERT_EQUAL_FATAL(engine_prepare_gemm(&DEFAULT_GEMM_SIZES, &form, &plan, &module),
                          STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(
        commands_encode(&commands, &(Launch){.module = module, .gemm = &gemm}, 1, 1), STATUS_OK);
    offload_engine((Beat *)&arena, commands.beats.items, &completion);
    CU_ASSERT_EQUAL(completion_check(&completion, 1, ENGINE_DESIGN), STATUS_OK);
    commands_free(&commands);
    engine_release(NULL, module);
}

static void run(Activation activation, Epilogue epilogue, Precision output, const float *numbers)
{
    run_scaled((GemmForm){.output = output, .activation = activation, .epilogue = epilogue}, 1, 0,
               numbers);
}

/* Every sign and exponent, with `low` as the low half. */
static const float *across_all_floats(uint32_t low)
{
    static float numbers[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        numbers[i] = scalar_from_bits(i << 16 | low);
    return numbers;
}

static const float *ones(void)
{
    static float numbers[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        numbers[i] = 1;
    return numbers;
}

static uint32_t plain_bits(float x)
{
    return x != x ? CANONICAL_NAN_32 : scalar_bits(x);
}

static uint32_t narrowed(Precision precision, float x)
{
    const float plain = scalar_from_bits(plain_bits(x));
    return precision == PRECISION_FP32   ? scalar_bits(plain)
           : precision == PRECISION_FP16 ? narrow_to_fp16(plain)
                                         : narrow_to_bf16(plain);
}

static uint32_t stored(Precision precision, const float *matrix, size_t i)
{
    uint32_t bits = 0;
    memcpy(&bits, (const char *)matrix + i * precision_size(precision), precision_size(precision));
    return bits;
}

/* The low halves make ties for both narrow formats, and their neighbours. */
static void activations_and_narrowing_keep_their_bits(void)
{
    static const uint32_t lows[] = {0,      1,      0xfff,  0x1000, 0x1001, 0x3000, 0x4000,
                                    0x7fff, 0x8000, 0x8001, 0xefff, 0xf000, 0x9e37};
    uint32_t wrong = 0;
    for (size_t trial = 0; trial < COUNT_OF(lows) * PRECISION_FP64 * ACTIVATION_COUNT; trial++) {
        const Activation activation = (Activation)(trial % ACTIVATION_COUNT);
        const Precision output = (Precision)(trial / ACTIVATION_COUNT % PRECISION_FP64);
        const float *numbers = across_all_floats(lows[trial / ACTIVATION_COUNT / PRECISION_FP64]);
        run(activation, EPILOGUE_ACTIVATE_AND_SAVE, output, numbers);
        for (size_t i = 0; i < COUNT; i++) {
            const float z = numbers[i] == 0 ? 0 : numbers[i];
            wrong += stored(output, arena.saved, i) != narrowed(output, z) ||
                     stored(output, arena.results, i) !=
                         narrowed(output, activation_value(activation, NEGATIVE_SLOPE, z));
        }
    }
    CU_ASSERT_EQUAL(wrong, 0);
}

/* Unlike a sum, a bias may be any NaN, and with a negative alpha z may be -0. */
static void special_biases_keep_their_bits(void)
{
    static const uint32_t specials[] = {0,          1,          0x3f800000, 0x7f7fffff,
                                        0x7f800000, 0x7f800001, 0x7fc00155, 0x7fffffff};
    enum { SIGNED = 2 * COUNT_OF(specials), CASES = SIGNED * SIGNED, FACTORS = 4 };
    static float numbers[COUNT];
    for (uint32_t i = 0; i < CASES; i++) {
        numbers[i] = scalar_from_bits(specials[i % SIGNED / 2] | i << 31);
        arena.bias[i] = scalar_from_bits(specials[i / SIGNED / 2] | i / SIGNED << 31);
    }
    uint32_t wrong = 0;
    for (int trial = 0; trial < FACTORS * PRECISION_FP64 * ACTIVATION_COUNT; trial++) {
        const float alpha = trial % 2 ? -1 : 1, beta = trial / 2 % 2 ? -1 : 1;
        const GemmForm form = {.output = (Precision)(trial / FACTORS % PRECISION_FP64),
                               .bias = BIAS_ALONG_ROWS,
                               .activation = (Activation)(trial / FACTORS / PRECISION_FP64),
                               .epilogue = EPILOGUE_ACTIVATE_AND_SAVE};
        run_scaled(form, alpha, beta, numbers);
        for (size_t i = 0; i < CASES; i++) {
            const float z = alpha * (numbers[i] == 0 ? 0 : numbers[i]) + beta * arena.bias[i];
            wrong +=
                stored(form.output, arena.saved, i) != narrowed(form.output, z) ||
                stored(form.output, arena.results, i) !=
                    narrowed(form.output, activation_value(form.activation, NEGATIVE_SLOPE, z));
        }
    }
    CU_ASSERT_EQUAL(wrong, 0);
}

static void slopes_keep_their_bits_at_every_narrow_number(void)
{
    static uint16_t every[COUNT];
    static float wide[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        every[i] = (uint16_t)i;
    for (Precision output = 0; output < PRECISION_FP64; output++) {
        if (output == PRECISION_FP32) {
            memcpy(wide, across_all_floats(0x9e37), sizeof wide);
            memcpy(arena.saved, wide, sizeof wide);
        } else {
            precision_widen(output, wide, every, COUNT);
            memcpy(arena.saved, every, sizeof every);
        }
        for (Activation activation = 0; activation < ACTIVATION_COUNT; activation++) {
            run(activation, EPILOGUE_DIFFERENTIATE, output, ones());
            uint32_t wrong = 0;
            for (size_t i = 0; i < COUNT; i++)
                wrong += stored(output, arena.results, i) !=
                         narrowed(output, activation_slope(activation, NEGATIVE_SLOPE, wide[i]));
            CU_ASSERT_EQUAL(wrong, 0);
        }
    }
}

static void shifts_widen_fp16_as_float_arithmetic_does(void)
{
    uint32_t wrong = 0;
    for (uint32_t bits = 0; bits < COUNT; bits++)
        wrong += shift_from_fp16(bits) != scalar_bits(widen_fp16(bits));
    CU_ASSERT_EQUAL(wrong, 0);
}

/* Each instruction keeps the lanes for a pass over every strip. */
static void epilogues_are_short(void)
{
    static const struct {
        EpilogueForm form;
        uint32_t length;
    } cases[] = {
        {{0}, 2},
        {{.bias = BIAS_ALONG_ROWS, .scales_sums = true}, 4},
        {{.bias = BIAS_ACROSS_ROW, .scales_bias = true}, 4},
        {{.bias = BIAS_ALONG_ROWS, .bias_repeats = true, .activation = ACTIVATION_RELU}, 5},
        {{.activation = ACTIVATION_RELU, .epilogue = EPILOGUE_DIFFERENTIATE}, 6},
        {{.activation = ACTIVATION_TANH}, 17},
        {{.activation = ACTIVATION_SIGMOID}, 21},
        {{.activation = ACTIVATION_GELU}, 34},
        {{.output = PRECISION_BF16}, 7},
        {{.output = PRECISION_FP16}, 13},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Bytecode bytecode;
        CU_ASSERT_EQUAL_FATAL(recipe_compile((Recipe){.epilogue = cases[i].form}, &bytecode),
                              STATUS_OK);
        bool loads_per_tile = false;
        for (uint32_t k = 0; k < bytecode.length; k++)
            loads_per_tile |= bytecode.code[k].lane[CODE_STEP] == STEP_LOAD_PER_TILE;
        if (bytecode.length != cases[i].length)
            printf("\n    case %zu has %u instructions\n", i, bytecode.length);
        CU_ASSERT(bytecode.length == cases[i].length &&
                  loads_per_tile == cases[i].form.bias_repeats);
        bytecode_free(&bytecode);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(activations_and_narrowing_keep_their_bits),
                     TEST(special_biases_keep_their_bits),
                     TEST(slopes_keep_their_bits_at_every_narrow_number),
                     TEST(shifts_widen_fp16_as_float_arithmetic_does), TEST(epilogues_are_short));
}
