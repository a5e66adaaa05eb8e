/* The GEMM as synthesis sees it, with its labels and its cycle-by-cycle sweep, against float64 and
 * against emulation. Tiles are small, so that small products cross them in every direction. */
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-label"
#define __SYNTHESIS__ /* NOLINT(bugprone-reserved-identifier) */
#define ENGINE_DESIGN 0x0123456789abcdefU
#define GEMM_ARRAY_ROWS 8
#define GEMM_TILE_ROWS 32
#define GEMM_TILE_COLUMNS 64
#define GEMM_TILE_DEPTH 32
#include "hls/engine.c" /* NOLINT(bugprone-suspicious-include) */

#include "backend/engine/commands.h"
#include "backend/fpga/fpga.h"
#include "suite.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = 96, ROW_BYTES = (SIDE + 32) * 4, MATRIX_BYTES = (SIDE + 1) * ROW_BYTES };
enum { ARENA_BYTES = PRODUCT_MATRICES * MATRIX_BYTES, FORMS = 270 };

typedef struct {
    _Alignas(Beat) unsigned char bytes[ARENA_BYTES];
} Arena;

static Arena initial, result, other;
static GemmForm form;
static Gemm gemm;

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static uint64_t place(Matrix matrix, Precision precision, uint64_t row, uint64_t column)
{
    return matrix.address + row * matrix.row_stride + column * precision_size(precision);
}

static double element(const Arena *arena, Matrix matrix, Precision precision, uint64_t row,
                      uint64_t column)
{
    float value;
    precision_widen(precision, &value, arena->bytes + place(matrix, precision, row, column), 1);
    return value;
}

static Matrix fill(int which, Precision precision, uint64_t rows, uint64_t columns)
{
    const Matrix matrix = {(uint64_t)which * MATRIX_BYTES, ROW_BYTES};
    for (uint64_t i = 0; i < rows * columns; i++) {
        const float value = ((float)random_below(20001) - 10000) / 10000;
        precision_narrow(precision,
                         initial.bytes + place(matrix, precision, i / columns, i % columns), &value,
                         1);
    }
    return matrix;
}

/* Everything outside the inputs is NaN, in all three formats. */
static void draw_product(void)
{
    static const uint64_t sizes[] = {1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, SIDE};
    static const char *const blocks[] = {NULL, NULL, "4x4", "8x8", "8x16"};
    form.m = sizes[random_below(COUNT_OF(sizes))];
    form.n = sizes[random_below(COUNT_OF(sizes))];
    form.k = sizes[random_below(COUNT_OF(sizes))];
    form.transpose_a = random_below(2);
    form.transpose_b = random_below(2);
    form.precision = (Precision)random_below(PRECISION_COUNT);
    form.output = random_below(2) ? form.precision : PRECISION_FP32;
    form.bias = (BiasLayout)random_below(3);
    form.activation = (Activation)random_below(ACTIVATION_COUNT);
    form.epilogue = (Epilogue)random_below(3);
    form.block = blocks[random_below(COUNT_OF(blocks))];
    memset(&initial, 0xff, sizeof initial);
    gemm = (Gemm){.m = form.m, .n = form.n, .k = form.k, .alpha = 0.75F, .beta = -1.5F};
    gemm.a = form.transpose_a ? fill(PRODUCT_A, form.precision, form.k, form.m)
                              : fill(PRODUCT_A, form.precision, form.m, form.k);
    gemm.b = form.transpose_b ? fill(PRODUCT_B, form.precision, form.n, form.k)
                              : fill(PRODUCT_B, form.precision, form.k, form.n);
    gemm.c = fill(PRODUCT_C, form.output, 0, 0);
    gemm.bias = fill(PRODUCT_BIAS, PRECISION_FP32, form.m, form.n);
    gemm.bias.row_stride *= random_below(2);
    gemm.saved = fill(PRODUCT_SAVED, form.output,
                      form.epilogue == EPILOGUE_DIFFERENTIATE ? form.m : 0, form.n);
}

static void synthesised(const Gemm *pieces, size_t count, Arena *arena)
{
    GemmPlan plan;
    Module *module = NULL;
    Commands commands = {0};
    Beat completion = {{0}};
    CU_ASSERT_EQUAL_FATAL(engine_prepare_gemm(GEMM_ARRAY_ROWS, &form, &plan, &module), STATUS_OK);
    const Launch launches[] = {{.module = module, .gemm = pieces},
                               {.module = module, .gemm = pieces + 1, .follows = FOLLOWS_ALL}};
    CU_ASSERT_EQUAL_FATAL(commands_encode(&commands, launches, count, 7), STATUS_OK);
    *arena = initial;
    offload_engine((Beat *)arena, commands.beats.items, &completion, (Beat *)arena);
    CU_ASSERT_EQUAL(completion_check(&completion, 7, ENGINE_DESIGN), STATUS_OK);
    commands_free(&commands);
    engine_release(NULL, module);
}

static double reference_z(uint64_t i, uint64_t j)
{
    double sum = 0;
    for (uint64_t k = 0; k < form.k; k++)
        sum += element(&initial, gemm.a, form.precision, form.transpose_a ? k : i,
                       form.transpose_a ? i : k) *
               element(&initial, gemm.b, form.precision, form.transpose_b ? j : k,
                       form.transpose_b ? k : j);
    const double bias =
        element(&initial, gemm.bias, PRECISION_FP32, i, form.bias == BIAS_ALONG_ROWS ? j : 0);
    return gemm.alpha * sum + (form.bias == BIAS_NONE ? 0 : gemm.beta * bias);
}

static double reference_c(double z, double s)
{
    const double values[] = {z, fmax(z, 0), tanh(z), 1 / (1 + exp(-z)), z * erfc(-z / M_SQRT2) / 2};
    const double slopes[] = {1, s > 0, 1 - s * s, s * (1 - s),
                             erfc(-s / M_SQRT2) / 2 + s * exp(-s * s / 2) / sqrt(2 * M_PI)};
    return form.epilogue == EPILOGUE_DIFFERENTIATE ? z * slopes[form.activation]
                                                   : values[form.activation];
}

static bool is_near(Matrix matrix, uint64_t i, uint64_t j, double expected)
{
    static const double rounding[PRECISION_COUNT] = {0x1p-24, 0x1p-11, 0x1p-8};
    return fabs(element(&result, matrix, form.output, i, j) - expected) <=
           3e-5 + fabs(expected) * rounding[form.output];
}

/* Puts back what a launch may write of a matrix: its rows, with their padding. */
static void restore(Matrix matrix)
{
    for (uint64_t i = 0; i < form.m; i++) {
        const uint64_t at = place(matrix, form.output, i, 0);
        memcpy(result.bytes + at, initial.bytes + at,
               round_up(form.n * precision_size(form.output), DEVICE_ALIGNMENT));
    }
}

static bool same_results(void)
{
    bool same = true;
    for (uint64_t i = 0; i < form.m; i++) {
        const uint64_t at = place(gemm.c, form.output, i, 0);
        same &= !memcmp(result.bytes + at, other.bytes + at, form.n * precision_size(form.output));
    }
    return same;
}

static void agrees_with_float64_and_writes_nothing_else(void)
{
    for (int trial = 0; trial < FORMS; trial++) {
        draw_product();
        synthesised(&gemm, 1, &result);
        const bool saves = form.epilogue == EPILOGUE_ACTIVATE_AND_SAVE;
        bool right = true;
        for (uint64_t i = 0; i < form.m; i++) {
            for (uint64_t j = 0; j < form.n; j++) {
                const double z = reference_z(i, j);
                const double saved = element(&initial, gemm.saved, form.output, i, j);
                right &= is_near(gemm.c, i, j, reference_c(z, saved)) &&
                         (!saves || is_near(gemm.saved, i, j, z));
            }
        }
        CU_ASSERT(right);
        restore(gemm.c);
        if (saves)
            restore(gemm.saved);
        CU_ASSERT(!memcmp(&result, &initial, sizeof result));
    }
}

static void a_pause_changes_no_bit(void)
{
    for (int done = 0; done < FORMS / 5;) {
        draw_product();
        if (form.k <= 32 || form.output != PRECISION_FP32)
            continue;
        Gemm pieces[] = {gemm, gemm};
        pieces[0].k = 32;
        pieces[1].k -= 32;
        pieces[0].pauses = pieces[1].continues = true;
        pieces[1].a.address =
            place(gemm.a, form.precision, 32 * form.transpose_a, 32 * !form.transpose_a);
        pieces[1].b.address =
            place(gemm.b, form.precision, 32 * !form.transpose_b, 32 * form.transpose_b);
        synthesised(&gemm, 1, &result);
        synthesised(pieces, 2, &other);
        CU_ASSERT(same_results());
        done++;
    }
}

/* Emulation has another array, other tiles and the other order of loops. */
static void emulation_gives_the_same_bits(void)
{
    Device *device = NULL;
    Buffer *buffer = NULL;
    CU_ASSERT_FATAL(fpga_backend.open("emu", &(DeviceOptions){0}, &device) == STATUS_OK &&
                    fpga_backend.allocate(device, 0, BUFFER_DEVICE, ARENA_BYTES, &buffer) ==
                        STATUS_OK);
    for (int trial = 0; trial < FORMS; trial++) {
        draw_product();
        synthesised(&gemm, 1, &result);
        GemmPlan plan;
        Module *module = NULL;
        form.block = trial % 2 ? "16x16" : NULL;
        CU_ASSERT_EQUAL_FATAL(fpga_backend.prepare_gemm(device, &form, &plan, &module), STATUS_OK);
        const Launch launch = {.module = module, .gemm = &gemm};
        CU_ASSERT(fpga_backend.write(device, 0, buffer, 0, &initial, ARENA_BYTES) == STATUS_OK &&
                  fpga_backend.launch(device, 0, buffer, &launch, 1) == STATUS_OK &&
                  fpga_backend.read(device, 0, buffer, 0, &other, ARENA_BYTES) == STATUS_OK &&
                  fpga_backend.wait(device, 0, NULL) == STATUS_OK);
        CU_ASSERT(same_results());
        fpga_backend.release(device, module);
    }
    fpga_backend.free(device, buffer);
    fpga_backend.close(device);
}

int main(void)
{
    return RUN_TESTS(TEST(agrees_with_float64_and_writes_nothing_else),
                     TEST(a_pause_changes_no_bit), TEST(emulation_gives_the_same_bits));
}
