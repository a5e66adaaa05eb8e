/* Directed cases of matrix products. */
#include "rtl/products.h"

static void product_shapes(Case *test, uint32_t variant)
{
    static const struct {
        uint64_t m, n, k;
    } shapes[] = {{1, 1, 1},   {1, 1, 2},   {16, 16, 1}, {17, 15, 3}, {15, 17, 16}, {32, 32, 17},
                  {33, 33, 1}, {1, 100, 2}, {100, 1, 2}, {64, 64, 2}, {65, 97, 3}};
    add_bare_product(
        test, any_form(test, SHAPE(shapes[variant].m, shapes[variant].n), shapes[variant].k));
}

/* Two tiles each way and two steps, the second of each ragged and of more than a beat. */
static void product_layouts(Case *test, uint32_t variant)
{
    Multiplication product = any_form(test, SHAPE(49, 51), 53);
    product.summing.format = take(&variant, FORMAT_KINDS);
    product.summing.flags = variant;
    add_bare_product(test, product);
}

/* Subnormals, infinities, NaN and zeros of both signs, in sums too short for one to swamp all. */
static void product_edges(Case *test, uint32_t variant)
{
    Multiplication product = any_form(test, TILED(64, 64, 64, 64), 1 + take(&variant, 3));
    product.summing.format = take(&variant, FORMAT_KINDS);
    product.summing.flags &= variant ? PRODUCT_ALL_FLAGS : ~PRODUCT_CONTINUES;
    product.summing.flags |= variant ? PRODUCT_CONTINUES : 0;
    product.values = VALUES_EDGES;
    add_bare_product(test, product);
}

/* B is one row of all the values of 16 bits, and A is 1. */
static void every_narrow_value(Case *test, uint32_t variant)
{
    const Summing summing = {
        .k = 1, .block_rows = 1, .format = variant ? FORMAT_BF16 : FORMAT_FP16};
    add_bare_product(test,
                     (Multiplication){.extent = TILED(1, UINT16_MAX + 1, 0, GEMM_MAX_TILE_SIDE),
                                      .summing = summing});
    const Operand *matrices = latest_launch(test)->matrices;
    memcpy(test->arena.items + matrices[PRODUCT_A].address, &(uint16_t){variant ? 0x3f80 : 0x3c00},
           2);
    for (size_t i = 0; i <= UINT16_MAX; i++)
        memcpy(test->arena.items + matrices[PRODUCT_B].address + 2 * i, &(uint16_t){(uint16_t)i},
               2);
}

static uint32_t tallest_tile(uint32_t block_rows)
{
    return (uint32_t)min_u64(GEMM_MAX_BLOCKS_DOWN * (uint64_t)block_rows, GEMM_MAX_TILE_SIDE);
}

static void product_blocks(Case *test, uint32_t variant)
{
    const uint32_t rows = 1 + take(&variant, GEMM_MAX_ARRAY_ROWS) % test->array_rows;
    const uint32_t m = rows + 1 + below(test, 2 * (uint64_t)rows), n = 17 + below(test, 20);
    Multiplication product = any_form(test, TILED(m, n, rows > 1 ? 64 : 32, 64), 3);
    product.summing.block_rows = rows;
    product.summing.block_columns = 1U << variant;
    add_bare_product(test, product);
}

/* The last block of the tile is the 32nd, or hangs over the panel's end. A second tile follows. */
static void tallest_tiles(Case *test, uint32_t variant)
{
    const uint32_t rows = 1 + variant % test->array_rows, tile = tallest_tile(rows);
    Multiplication product = any_form(test, TILED(tile + 1, 17, tile, 32), 2);
    product.summing.block_rows = rows;
    add_bare_product(test, product);
}

/* From 257 on, the ring of panels wraps, and with steps of 96 it does so inside a step. */
static void product_steps(Case *test, uint32_t variant)
{
    const uint32_t step = GEMM_TILE_STEP * (1 + take(&variant, 4));
    const uint32_t depths[] = {step - 1, step, step + 1, 257, 300};
    Multiplication product = any_form(test, SHAPE(3, 18), depths[variant]);
    product.summing.step_depth = step;
    product.summing.block_rows = 2;
    add_bare_product(test, product);
}

/* The array is so much slower than the loader that the ring is always full. */
static void full_ring(Case *test, uint32_t variant)
{
    Multiplication product = any_form(test, SHAPE(2, 16), 420);
    product.summing.step_depth = GEMM_TILE_STEP * (1 + variant);
    product.summing.block_rows = product.summing.block_columns = 1;
    add_bare_product(test, product);
}

/* C passes through the ring, in one step or in more than that holds at once. */
static void continuing(Case *test, uint32_t variant)
{
    const uint32_t step = GEMM_TILE_STEP * (1 + take(&variant, 4));
    const Coverage extents[] = {TILED(step + 1, 20, 256, 32), TILED(260, 3, 256, 32),
                                TILED(3, 260, 32, 256)};
    Multiplication product = any_form(test, extents[variant], 2);
    product.summing.step_depth = step;
    product.summing.flags |= PRODUCT_CONTINUES;
    add_bare_product(test, product);
}

/* Dense rows touch where the tile or the step is the whole row, and then make one run. */
static void product_strides(Case *test, uint32_t variant)
{
    static const unsigned spacings[] = {DENSE, WITH_GAPS, ROWS_BACKWARDS, ROWS_REPEAT};
    const unsigned spacing = TAKE_FROM(&variant, spacings);
    const uint32_t transposes = take(&variant, 4);
    Multiplication product =
        any_form(test, variant ? SHAPE(34, 33) : SHAPE(32, 32), variant ? 33 : 32);
    product.summing.flags = PRODUCT_CONTINUES | transposes;
    for (size_t i = PRODUCT_A; i < PRODUCT_BEATS; i++)
        product.spacings[i] = spacing;
    add_bare_product(test, product);
}

/* Rows that touch, in a panel of just too many beats for one run, or a row fewer. */
static void longest_runs(Case *test, uint32_t variant)
{
    const uint64_t side = GEMM_MAX_TILE_SIDE - take(&variant, 2);
    Multiplication product = {
        .extent = variant ? TILED(1, side, 32, 256) : TILED(side, 1, 256, 32),
        .summing = {.k = 128, .step_depth = 128, .flags = PRODUCT_TRANSPOSES_B},
        .values = VALUES_NEAR_ONE};
    add_bare_product(test, product);
}

/* Every place of every element's memory is used. The last case fills the panels too. */
static void largest_tiles(Case *test, uint32_t variant)
{
    const uint32_t sides[] = {257, 256, 256}, depths[] = {2, 1, 129};
    Multiplication product =
        any_form(test, TILED(sides[variant], sides[variant], 256, 256), depths[variant]);
    product.summing.step_depth = GEMM_MAX_STEP_DEPTH;
    product.summing.flags &= ~PRODUCT_CONTINUES;
    product.summing.flags |= variant == 1 ? PRODUCT_CONTINUES : 0;
    if (variant == 1)
        product.summing.block_rows = 8;
    add_bare_product(test, product);
}

/* The lanes fall behind until their queue and the drain's are full, and the array must wait. */
static void slow_epilogue(Case *test, uint32_t variant)
{
    add_product(test,
                any_form(test, variant ? TILED(256, 256, 64, 64) : TILED(288, 256, 96, 256), 1));
    load_sums(test, 0);
    for (uint32_t i = 0; i < 12; i++)
        binary(test, ALU_ADD, TYPE_I32, 0, REGISTER(0), LITERAL(i));
    store_new(test, TYPE_F32, REGISTER(0));
}

/* A product takes the result of the one before as its A, its B or its C. */
static void chained_products(Case *test, uint32_t variant)
{
    Operand result = {0};
    for (uint32_t i = 0; i < 3; i++) {
        Multiplication product = any_form(test, SHAPE(20, 20), 20);
        product.summing.format = FORMAT_FP32;
        product.summing.flags |= PRODUCT_CONTINUES;
        add_bare_product(test, product);
        latest_launch(test)->is_bare = i == 0;
        if (i)
            latest_launch(test)->matrices[PRODUCT_A + variant] = result;
        result = operand_at(test, 0)->place;
    }
}

/* As the host goes on after a cut in k: C is the output, and is read ahead of what is written. */
static void continuing_in_place(Case *test, uint32_t variant)
{
    Multiplication product = any_form(test, SHAPE(70, 70), variant ? 33 : 1);
    product.summing.flags |= PRODUCT_CONTINUES;
    add_bare_product(test, product);
    const Operand *c = &latest_launch(test)->matrices[PRODUCT_C];
    operand_at(test, 0)->place.address = c->address;
}

const Family product_families[] = {
    FAMILY(product_shapes, 11),
    FAMILY(product_layouts, FORMAT_KINDS * 8),
    FAMILY(product_edges, 3 * FORMAT_KINDS * 2),
    FAMILY(every_narrow_value, 2),
    FAMILY(product_blocks, GEMM_MAX_ARRAY_ROWS * 5),
    FAMILY(tallest_tiles, GEMM_MAX_ARRAY_ROWS),
    FAMILY(product_steps, 4 * 5),
    FAMILY(full_ring, 4),
    FAMILY(continuing, 4 * 3),
    FAMILY(continuing_in_place, 2),
    FAMILY(product_strides, 4 * 4 * 2),
    FAMILY(longest_runs, 2 * 2),
    FAMILY(largest_tiles, 3),
    FAMILY(slow_epilogue, 2),
    FAMILY(chained_products, 3),
    {0},
};
