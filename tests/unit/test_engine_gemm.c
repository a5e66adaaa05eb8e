/* The GEMM as synthesis sees it, with its labels and its cycle-by-cycle sweep, against float64 and
 * against emulation. Tiles are small, so that small products cross them in every direction. */
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-label"
#define __SYNTHESIS__ /* NOLINT(bugprone-reserved-identifier) */
#define ENGINE_DESIGN 0x0123456789abcdefU
#define GEMM_ARRAY_ROWS 12
#include "hls/engine.c" /* NOLINT(bugprone-suspicious-include) */

#include "backend/engine/commands.h"
#include "backend/fpga/fpga.h"
#include "suite.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = 96, ROW_BYTES = (SIDE + 32) * 4, MATRIX_BYTES = (SIDE + 1) * ROW_BYTES };
enum { PLACE_A, PLACE_B, PLACE_C, PLACE_BIAS, PLACE_SAVED, PLACES };
enum { ARENA_BYTES = PLACES * MATRIX_BYTES, FORMS = 270 };

static const GemmSizes small_sizes = {GEMM_ARRAY_ROWS, 32, 64, 32};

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
    static const char *const blocks[] = {NULL, NULL, "4x4", "8x8", "8x16", "12x16"};
    form.m = sizes[random_below(COUNT_OF(sizes))];
    form.n = sizes[random_below(COUNT_OF(sizes))];
    form.k = sizes[random_below(COUNT_OF(sizes))];
    form.transpose_a = random_below(2);
    form.transpose_b = random_below(2);
    form.precision = (Precision)random_below(PRECISION_FP64);
    form.output = random_below(2) ? form.precision : PRECISION_FP32;
    form.bias = (BiasLayout)random_below(3);
    form.activation = (Activation)random_below(ACTIVATION_COUNT);
    form.negative_slope = 0.25F;
    form.epilogue = (Epilogue)random_below(3);
    form.block = blocks[random_below(COUNT_OF(blocks))];
    memset(&initial, 0xff, sizeof initial);
    gemm = (Gemm){.m = form.m, .n = form.n, .k = form.k};
    gemm.alpha = random_below(2) ? 0.75F : 1;
    gemm.beta = random_below(2) ? -1.5F : (float)random_below(2);
    gemm.a = form.transpose_a ? fill(PLACE_A, form.precision, form.k, form.m)
                              : fill(PLACE_A, form.precision, form.m, form.k);
    gemm.b = form.transpose_b ? fill(PLACE_B, form.precision, form.n, form.k)
                              : fill(PLACE_B, form.precision, form.k, form.n);
    gemm.c = fill(PLACE_C, form.output, 0, 0);
    gemm.bias = fill(PLACE_BIAS, PRECISION_FP32, form.m, form.n);
    gemm.bias.row_stride *= random_below(2);
    gemm.saved = fill(PLACE_SAVED, form.output,
                      form.epilogue == EPILOGUE_DIFFERENTIATE ? form.m : 0, form.n);
}

static Commands encode(const GemmSizes *sizes, const Gemm *pieces, size_t count)
{
    GemmPlan plan;
    Module *module = NULL;
    Commands commands = {0};
    CU_ASSERT_EQUAL_FATAL(engine_prepare_gemm(sizes, &form, &plan, &module), STATUS_OK);
    const Launch launches[] = {{.module = module, .gemm = pieces},
                               {.module = module, .gemm = pieces + 1, .follows = FOLLOWS_ALL}};
    CU_ASSERT_EQUAL_FATAL(commands_encode(&commands, launches, count, 7), STATUS_OK);
    engine_release(NULL, module);
    return commands;
}

/* Frees the commands, and returns their outcome. */
static uint32_t run(Commands *commands, Arena *arena)
{
    Beat completion = {{0}};
    *arena = initial;
    offload_engine((Beat *)arena, commands->beats.items, &completion);
    commands_free(commands);
    return completion.lane[COMPLETION_OUTCOME];
}

static void synthesised(const Gemm *pieces, size_t count, Arena *arena)
{
    Commands commands = encode(&small_sizes, pieces, count);
    CU_ASSERT_EQUAL(run(&commands, arena), OUTCOME_DONE);
}

/* Of the first launch: its record, or the first beat that a field of it points to. */
enum { RECORD = ENGINE_LANES };

static Beat *beat_of(const Commands *commands, uint32_t field)
{
    Beat *beats = commands->beats.items;
    return &beats[field == RECORD ? 1 : beats[1].lane[field]];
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
    const double values[] = {z,
                             fmax(z, 0),
                             tanh(z),
                             1 / (1 + exp(-z)),
                             z * erfc(-z / M_SQRT2) / 2,
                             z > 0 ? z : z * form.negative_slope};
    const double slopes[] = {1,
                             s > 0,
                             1 - s * s,
                             s * (1 - s),
                             erfc(-s / M_SQRT2) / 2 + s * exp(-s * s / 2) / sqrt(2 * M_PI),
                             s > 0 ? 1 : form.negative_slope};
    return form.epilogue == EPILOGUE_DIFFERENTIATE ? z * slopes[form.activation]
                                                   : values[form.activation];
}

static bool is_near(Matrix matrix, uint64_t i, uint64_t j, double expected)
{
    static const double rounding[PRECISION_FP64] = {0x1p-24, 0x1p-11, 0x1p-8};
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

static void the_block_and_the_step_change_no_bit(void)
{
    for (uint32_t trial = 0; trial < 5 * GEMM_MAX_ARRAY_ROWS; trial++) {
        draw_product();
        synthesised(&gemm, 1, &result);
        Commands commands = encode(&small_sizes, &gemm, 1);
        uint32_t *shape = beat_of(&commands, LAUNCH_PRODUCT_AT)->lane;
        shape[SHAPE_BLOCK_ROWS] = 1 + trial % GEMM_MAX_ARRAY_ROWS;
        shape[SHAPE_BLOCK_COLUMNS] = 1U << trial / GEMM_MAX_ARRAY_ROWS;
        shape[SHAPE_STEP_DEPTH] = GEMM_TILE_STEP * (1 + (uint32_t)random_below(4));
        CU_ASSERT(run(&commands, &other) == OUTCOME_DONE && same_results());
    }
}

/* 0 plus -0 is 0, to which a product of -0 adds nothing. */
static void continued_sums_start_from_zero_plus_c(void)
{
    form = (GemmForm){.m = 1, .n = 1, .k = 1};
    gemm = (Gemm){1, 1, 1, .b.address = 64, .c.address = 128, .alpha = 1, .continues = true};
    const float operands[48] = {[0] = -1, [16] = 0, [32] = -0.0F};
    memcpy(initial.bytes, operands, sizeof operands);
    synthesised(&gemm, 1, &result);
    const double sum = element(&result, gemm.c, PRECISION_FP32, 0, 0);
    CU_ASSERT(sum == 0 && !signbit(sum));
}

/* A tile's side is set together with its limit. */
static uint32_t outcome_with(uint32_t beat, uint32_t field, uint32_t value)
{
    form = (GemmForm){.m = 1, .n = 1, .k = 1, .block = "8x8"};
    gemm = (Gemm){1, 1, 1, .c.address = 64, .alpha = 1};
    Commands commands = encode(&small_sizes, &gemm, 1);
    uint32_t *lanes = beat_of(&commands, beat)->lane;
    lanes[field] = value;
    if (beat == RECORD && (field == LAUNCH_TILE_ROWS || field == LAUNCH_TILE_COLUMNS))
        lanes[field + LAUNCH_ROW_LIMIT - LAUNCH_TILE_ROWS] = value;
    return run(&commands, &result);
}

static void bad_products_are_refused(void)
{
    enum { SHAPE = LAUNCH_PRODUCT_AT, CODE = LAUNCH_CODE_AT };
    static const struct {
        uint32_t beat, field, good, bad;
    } cases[] = {
        {RECORD, LAUNCH_ROWS, 1, 0},
        {RECORD, LAUNCH_TILE_ROWS, 256, 288},
        {RECORD, LAUNCH_TILE_ROWS, 64, 48},
        {RECORD, LAUNCH_TILE_COLUMNS, 256, 288},
        {RECORD, LAUNCH_TILE_COLUMNS, 32, 16},
        {RECORD, LAUNCH_ROW_LIMIT, 32, 64},
        {RECORD, LAUNCH_COLUMN_LIMIT, 32, 31},
        {RECORD, LAUNCH_CODE_LENGTH, 1, 0},
        {SHAPE, SHAPE_K, 1, 0},
        {SHAPE, SHAPE_STEP_DEPTH, 32, 0},
        {SHAPE, SHAPE_STEP_DEPTH, 96, 80},
        {SHAPE, SHAPE_STEP_DEPTH, 128, 160},
        {SHAPE, SHAPE_BLOCK_ROWS, 1, 0},
        {SHAPE, SHAPE_BLOCK_ROWS, 19, 20},
        {SHAPE, SHAPE_BLOCK_COLUMNS, 1, 0},
        {SHAPE, SHAPE_BLOCK_COLUMNS, 2, 3},
        {SHAPE, SHAPE_BLOCK_COLUMNS, 16, 32},
        {SHAPE, SHAPE_FORMAT, FORMAT_BF16, FORMAT_KINDS},
        {SHAPE, SHAPE_FLAGS, PRODUCT_ALL_FLAGS, PRODUCT_ALL_FLAGS + 1},
        {CODE, CODE_STEP, STEP_LOAD_SUMS, STEP_LOAD},
        {CODE, CODE_TARGET, 31, ENGINE_NONE},
        {CODE, CODE_TYPE, ENGINE_F32, ENGINE_I32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CU_ASSERT_EQUAL(outcome_with(cases[i].beat, cases[i].field, cases[i].good), OUTCOME_DONE);
        CU_ASSERT_EQUAL(outcome_with(cases[i].beat, cases[i].field, cases[i].bad),
                        cases[i].beat == CODE ? OUTCOME_BAD_INSTRUCTION : OUTCOME_BAD_LAUNCH);
    }
    for (uint32_t rows = 7; rows <= 8; rows++) {
        Commands commands = encode(&small_sizes, &gemm, 1);
        Beat *record = beat_of(&commands, RECORD);
        record->lane[LAUNCH_TILE_ROWS] = record->lane[LAUNCH_ROW_LIMIT] = 256;
        beat_of(&commands, SHAPE)->lane[SHAPE_BLOCK_ROWS] = rows;
        beat_of(&commands, CODE)[1] = *beat_of(&commands, CODE);
        CU_ASSERT_EQUAL(run(&commands, &result),
                        rows == 7 ? OUTCOME_BAD_LAUNCH : OUTCOME_BAD_INSTRUCTION);
    }
}

static void tiles_suit_the_description_and_the_interface(void)
{
    for (int trial = 0; trial < 500; trial++) {
        draw_product();
        GemmSizes sizes = {8 + (uint32_t)random_below(GEMM_MAX_ARRAY_ROWS - 7)};
        sizes.tile_rows = GEMM_TILE_STEP * (1 + (uint32_t)random_below(8));
        sizes.tile_columns = GEMM_TILE_STEP * (1 + (uint32_t)random_below(8));
        sizes.tile_depth = GEMM_TILE_STEP * (1 + (uint32_t)random_below(8));
        form.m = gemm.m *= 1 + random_below(30);
        form.n = gemm.n *= 1 + random_below(30);
        const Blocks blocks = product_blocks(sizes.array_rows);
        form.block = trial % 2 ? blocks.names[random_below((uint64_t)blocks.count)] : NULL;
        Commands commands = encode(&sizes, &gemm, 1);
        const Beat *record = beat_of(&commands, RECORD),
                   *shape = beat_of(&commands, LAUNCH_PRODUCT_AT);
        char block[BLOCK_NAME_SIZE];
        block_name(block, (int)shape->lane[SHAPE_BLOCK_ROWS],
                   (int)shape->lane[SHAPE_BLOCK_COLUMNS]);
        CU_ASSERT(launch_is_valid(record) && shape_is_valid(record, shape) &&
                  (!form.block || !strcmp(form.block, block)));
        CU_ASSERT(shape->lane[SHAPE_BLOCK_ROWS] <= sizes.array_rows &&
                  record->lane[LAUNCH_TILE_ROWS] <= sizes.tile_rows &&
                  record->lane[LAUNCH_TILE_COLUMNS] <= sizes.tile_columns &&
                  shape->lane[SHAPE_STEP_DEPTH] <= sizes.tile_depth);
        commands_free(&commands);
    }
}

/* For 11, 17 or 19 rows, no height of a tile leaves under 2% of them idle. */
static void a_large_product_wastes_few_rows_of_any_array(void)
{
    form = (GemmForm){.m = 4096, .n = 4096, .k = 4096};
    for (uint32_t rows = 8; rows <= GEMM_MAX_ARRAY_ROWS; rows++) {
        double least = 1;
        for (uint32_t tile = GEMM_TILE_STEP; tile <= GEMM_MAX_TILE_SIDE; tile += GEMM_TILE_STEP)
            least = fmin(least, 1 - tile / (double)round_up(tile, rows));
        GemmPlan plan;
        ProductForm product;
        CU_ASSERT(
            product_plan(&(GemmSizes){rows, 256, 256, 128}, &form, &plan, &product) == STATUS_OK &&
            product.block_rows == rows && gemm_padding(&form, &plan) < fmax(0.02, least + 0.005));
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
    return RUN_TESTS(
        TEST(agrees_with_float64_and_writes_nothing_else), TEST(a_pause_changes_no_bit),
        TEST(the_block_and_the_step_change_no_bit), TEST(continued_sums_start_from_zero_plus_c),
        TEST(bad_products_are_refused), TEST(tiles_suit_the_description_and_the_interface),
        TEST(a_large_product_wastes_few_rows_of_any_array), TEST(emulation_gives_the_same_bits));
}
