#include "backend/engine/products.h"

#include "model/latencies.h"

#include <math.h>

_Static_assert((int)FORMAT_FP32 == PRECISION_FP32 && (int)FORMAT_FP16 == PRECISION_FP16 &&
                   (int)FORMAT_BF16 == PRECISION_BF16,
               "a precision is sent as it is");

/* Of the Verilog, for choosing tiles. They decide no bit of any result. */
/* In beats a cycle, between what DDR and HBM give. */
#define READ_RATE 0.75
#define WRITE_RATE 0.64
#define DRAIN_CYCLES (ARRAY_LATENCY + 2.0) /* from a tile's last sweep to its first sum */
/* In beats. With a limit on the bursts under way, a shorter run takes as long. */
#define SHORTEST_RUN 2.1
/* This much of the memory's time counts even where it is hidden, and as if runs under this length
 * took as long. So a tile or step that gains little does not stake much on a real memory's speed.
 */
#define TRAFFIC_SHARE 0.02
#define SHORTEST_SAFE_RUN 4.0
#define PASS_CYCLES ((double)ENGINE_STRIP_BEATS / BANKS)
#define DIVISION_CYCLES 256.0
#define STORE_CYCLES ((double)ENGINE_STRIP_BEATS)

/* A block that is taller than the array stands for the whole of it. */
static const struct {
    uint32_t rows, columns;
} block_sizes[] = {
    {4, 4}, {8, 8}, {8, ENGINE_LANES}, {16, ENGINE_LANES}, {UINT32_MAX, ENGINE_LANES}};

Blocks product_blocks(uint32_t array_rows)
{
    Blocks blocks = {0};
    for (size_t i = 0; i < COUNT_OF(block_sizes); i++)
        blocks_add(&blocks, (int)min_u64(block_sizes[i].rows, array_rows),
                   (int)block_sizes[i].columns);
    return blocks;
}

/* The power of two that covers `length`, or the array's whole side if that is less. */
static uint32_t fitting_side(uint64_t length, uint32_t array_side)
{
    uint32_t side = 1;
    while (side < array_side && side < length)
        side *= 2;
    return (uint32_t)min_u64(side, array_side);
}

/* What the time of a launch depends on, beside its tiles. */
typedef struct {
    const ProductForm *product;
    uint64_t m, n, k;
    double strip_cycles; /* that the epilogue keeps the lanes for */
} Work;

typedef struct {
    uint32_t rows, columns, depth;
} Tiling;

static double slower(double a, double b)
{
    return a > b ? a : b;
}

static double strip_cycles(const Bytecode *epilogue)
{
    double cycles = 0;
    for (uint32_t i = 0; i < epilogue->length; i++) {
        const uint32_t *field = epilogue->code[i].lane;
        const bool divides =
            field[CODE_STEP] == STEP_COMPUTE && field[CODE_OPERATION] == ALU_DIVIDE;
        cycles += divides                          ? DIVISION_CYCLES
                  : field[CODE_STEP] == STEP_STORE ? STORE_CYCLES
                                                   : PASS_CYCLES;
    }
    return cycles;
}

/* For one k of a panel that has `count` of a matrix's `total` rows or columns. Whole rows of a
 * matrix usually touch, and are then one run. */
static double panel_cycles(const Work *work, uint32_t step, bool along_k, uint64_t count,
                           uint64_t total, double shortest)
{
    const uint64_t length = along_k ? min_u64(step, work->k) : count;
    const uint64_t beats =
        divide_up(length * precision_size(work->product->form.precision), ENGINE_BEAT_BYTES);
    const bool joined = length == (along_k ? work->k : total);
    const double run = slower((double)beats, joined ? 0 : shortest) / READ_RATE;
    return slower(run * (double)count / (double)length, (double)count / ENGINE_LANES);
}

static double load_cycles(const Work *work, uint32_t step, uint64_t rows, uint64_t columns,
                          double shortest)
{
    const GemmForm *form = &work->product->form;
    return panel_cycles(work, step, !form->transpose_a, rows, work->m, shortest) +
           panel_cycles(work, step, form->transpose_b, columns, work->n, shortest);
}

/* A row takes a power of two of a strip's beats. */
static double epilogue_cycles(const Work *work, uint64_t rows, uint64_t columns)
{
    const uint64_t beats =
        rows * fitting_side(divide_up(columns, ENGINE_LANES), ENGINE_STRIP_BEATS);
    return DRAIN_CYCLES + (double)beats / ENGINE_STRIP_BEATS * work->strip_cycles;
}

/* For one k. */
static double sweep_cycles(const Work *work, uint64_t rows, uint64_t columns)
{
    const uint64_t blocks = divide_up(rows, work->product->block_rows) *
                            divide_up(columns, work->product->block_columns);
    return slower(SUM_LATENCY, (double)blocks);
}

/* Sweeping, the memory and the lanes work side by side. */
static double tile_cycles(const Work *work, uint32_t step, uint64_t rows, uint64_t columns)
{
    const double sweeps = (double)work->k * sweep_cycles(work, rows, columns);
    const double stores = (double)(rows * divide_up(columns, ENGINE_LANES)) / WRITE_RATE;
    const double loads = (double)work->k * load_cycles(work, step, rows, columns, SHORTEST_RUN);
    const double slow_loads =
        (double)work->k * load_cycles(work, step, rows, columns, SHORTEST_SAFE_RUN);
    return slower(slower(sweeps, loads + stores), epilogue_cycles(work, rows, columns)) +
           TRAFFIC_SHARE * (slow_loads + stores);
}

/* Of loading and sweeping, the slower hides all but one step of the quicker. Nothing hides the last
 * epilogue, which is counted as a whole tile's, since a smaller last tile does not hide the one
 * before. */
static double launch_cycles(const Work *work, Tiling tiling)
{
    const uint64_t down[] = {work->m / tiling.rows, work->m % tiling.rows != 0};
    const uint64_t across[] = {work->n / tiling.columns, work->n % tiling.columns != 0};
    const uint64_t rows = min_u64(work->m, tiling.rows), columns = min_u64(work->n, tiling.columns);
    const double quicker = fmin(load_cycles(work, tiling.depth, rows, columns, SHORTEST_RUN),
                                sweep_cycles(work, rows, columns));
    double cycles =
        (double)min_u64(work->k, tiling.depth) * quicker + epilogue_cycles(work, rows, columns);
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 2; j++) {
            if (down[i] && across[j])
                cycles += (double)down[i] * (double)across[j] *
                          tile_cycles(work, tiling.depth, i ? work->m % tiling.rows : rows,
                                      j ? work->n % tiling.columns : columns);
        }
    }
    return cycles;
}

static Tiling choose_tiling(const Work *work)
{
    const GemmSizes *sizes = &work->product->sizes;
    const uint64_t highest = min_u64(min_u64(sizes->tile_rows, round_up(work->m, GEMM_TILE_STEP)),
                                     (uint64_t)GEMM_MAX_BLOCKS_DOWN * work->product->block_rows);
    const uint64_t widest = min_u64(sizes->tile_columns, round_up(work->n, GEMM_TILE_STEP));
    const uint64_t deepest = min_u64(sizes->tile_depth, GEMM_MAX_STEP_DEPTH);
    Tiling best = {GEMM_TILE_STEP, GEMM_TILE_STEP, GEMM_TILE_STEP};
    double least = INFINITY;
    for (uint32_t depth = GEMM_TILE_STEP; depth <= deepest; depth *= 2) {
        for (uint32_t rows = GEMM_TILE_STEP; rows <= highest; rows += GEMM_TILE_STEP) {
            for (uint32_t columns = GEMM_TILE_STEP; columns <= widest; columns += GEMM_TILE_STEP) {
                const Tiling tried = {rows, columns, depth};
                const double cycles = launch_cycles(work, tried);
                if (cycles < least) {
                    least = cycles;
                    best = tried;
                }
            }
        }
    }
    return best;
}

/* A block at the edge of a tile takes its cycle, however few of its elements work. */
static double covered(uint64_t length, uint32_t tile, uint32_t block)
{
    return (double)(length - length % tile) / tile * (double)round_up(tile, block) +
           (double)round_up(length % tile, block);
}

Status product_plan(const GemmSizes *sizes, const GemmForm *form, GemmPlan *plan,
                    ProductForm *product)
{
    const Blocks blocks = product_blocks(sizes->array_rows);
    int block;
    TRY(blocks_choose(&blocks, form, &block));
    *product = (ProductForm){*form, *sizes, fitting_side(form->m, sizes->array_rows),
                             fitting_side(form->n, ENGINE_LANES)};
    product->form.block = product->form.preferred_block = NULL;
    if (block != NO_BLOCK) {
        product->block_rows = (uint32_t)min_u64(block_sizes[block].rows, sizes->array_rows);
        product->block_columns = block_sizes[block].columns;
    }
    /* As one launch that only stores its sums would be cut. */
    const Tiling tiling =
        choose_tiling(&(Work){product, form->m, form->n, form->k, PASS_CYCLES + STORE_CYCLES});
    *plan = (GemmPlan){.multiply_adds = covered(form->m, tiling.rows, product->block_rows) *
                                        covered(form->n, tiling.columns, product->block_columns) *
                                        (double)form->k,
                       .native = form->precision == PRECISION_FP32,
                       .depth_step = 1};
    block_name(plan->block, (int)product->block_rows, (int)product->block_columns);
    return STATUS_OK;
}

static Beat describe_matrix(Matrix matrix)
{
    Beat entry = {{0}};
    beat_set_field64(&entry, MATRIX_ADDRESS, matrix.address);
    beat_set_field64(&entry, MATRIX_ROW_STRIDE, matrix.row_stride);
    return entry;
}

static Beat describe_shape(const ProductForm *product, const Gemm *gemm, uint32_t step_depth)
{
    Beat shape = {{
        [SHAPE_STEP_DEPTH] = step_depth,
        [SHAPE_BLOCK_ROWS] = product->block_rows,
        [SHAPE_BLOCK_COLUMNS] = product->block_columns,
        [SHAPE_FORMAT] = product->form.precision,
        [SHAPE_FLAGS] = (product->form.transpose_a ? PRODUCT_TRANSPOSES_A : 0) |
                        (product->form.transpose_b ? PRODUCT_TRANSPOSES_B : 0) |
                        (gemm->continues ? PRODUCT_CONTINUES : 0),
    }};
    beat_set_field64(&shape, SHAPE_K, gemm->k);
    return shape;
}

static Operand cut_into_tiles(Matrix matrix, const OperandType *type, Tiling tiling)
{
    const uint64_t size = type->role == ROLE_BROADCAST ? 0 : operand_element_size(type);
    return (Operand){.address = matrix.address,
                     .row_stride = matrix.row_stride,
                     .down_stride = tiling.rows * matrix.row_stride,
                     .across_stride = tiling.columns * size};
}

void product_encode(const ProductForm *product, const Gemm *gemm, const Bytecode *epilogue,
                    ProductLaunch *launch)
{
    const Tiling tiling =
        choose_tiling(&(Work){product, gemm->m, gemm->n, gemm->k, strip_cycles(epilogue)});
    *launch = (ProductLaunch){
        .tiles = {.rows = gemm->m,
                  .columns = gemm->n,
                  .tile_rows = tiling.rows,
                  .tile_columns = tiling.columns,
                  .row_limit = tiling.rows,
                  .column_limit = tiling.columns,
                  .operands = launch->operands,
                  .parameters = launch->parameters},
        .parameters = {[EPILOGUE_ALPHA] = bits_from_float(gemm->alpha),
                       [EPILOGUE_BETA] = bits_from_float(gemm->beta),
                       [EPILOGUE_NEGATIVE_SLOPE] = bits_from_float(product->form.negative_slope)},
        .table = {[PRODUCT_SHAPE] = describe_shape(product, gemm, tiling.depth),
                  [PRODUCT_A] = describe_matrix(gemm->a),
                  [PRODUCT_B] = describe_matrix(gemm->b),
                  [PRODUCT_C] = describe_matrix(gemm->c)},
    };
    const Matrix matrices[EPILOGUE_OPERANDS] = {
        [EPILOGUE_C] = gemm->c, [EPILOGUE_BIAS] = gemm->bias, [EPILOGUE_SAVED] = gemm->saved};
    for (int i = 0; i < EPILOGUE_OPERANDS; i++)
        launch->operands[i] = cut_into_tiles(matrices[i], &epilogue->operands[i], tiling);
}
