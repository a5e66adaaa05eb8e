/* Launches of more tiles or steps than the cycle model plays, so that it has to extrapolate. */
#include "rtl/products.h"
#include "rtl/random_program.h"

/* Programs are short, since the RTL must go through every tile. */
static void write_short_program(Case *test, Coverage extent)
{
    const Style style = {
        .weights = {[DO_COMPUTE] = 6, [DO_LOAD] = 6, [DO_STORE] = 3, [DO_REDUCE] = 2},
        .longest = 3,
    };
    write_program(test, &style, extent);
}

static void many_small_tiles(Case *test, uint32_t variant)
{
    const uint32_t rows = 1 + below(test, 4), long_side = 64 * 100 + below(test, 64 * 100);
    const Coverage extents[] = {TILED(rows, long_side, rows, 64), TILED(long_side, 3, 64, 3)};
    write_short_program(test, TAKE_FROM(&variant, extents));
}

static void many_large_tiles(Case *test, uint32_t variant)
{
    const uint32_t rest = 1 + below(test, 500);
    const Coverage extents[] = {TILED(1, 8 * 65536 + 100 * rest, 1, 65536),
                                TILED(256 * 8 + rest, 200, 256, 200),
                                TILED(64 * 5 + rest % 64, 256 * 9 + rest, 64, 256)};
    write_short_program(test, TAKE_FROM(&variant, extents));
}

/* With any small tile, step and form, and the whole width of an array of 8 rows or more. */
static void write_product(Case *test, uint64_t rows, uint64_t columns, uint64_t k)
{
    const uint32_t tile_rows = GEMM_TILE_STEP * (1 + below(test, 3));
    const uint32_t tile_columns = GEMM_TILE_STEP * (1 + below(test, 3));
    Multiplication product = any_form(test, TILED(rows, columns, tile_rows, tile_columns), k);
    product.summing.step_depth = GEMM_TILE_STEP * (1 + below(test, 4));
    product.summing.block_rows = 8 + below(test, test->array_rows - 7);
    add_bare_product(test, product);
}

static void long_products(Case *test, uint32_t variant)
{
    const uint32_t sides[][3] = {{30, 30, 2000}, {12, 2000, 60}, {2000, 12, 60}, {500, 400, 12}};
    uint64_t sizes[3];
    for (int i = 0; i < 3; i++)
        sizes[i] = sides[variant][i] + below(test, sides[variant][i]);
    write_product(test, sizes[0], sizes[1], sizes[2]);
}

const Family long_families[] = {
    FAMILY(many_small_tiles, 4),
    FAMILY(many_large_tiles, 3),
    FAMILY(long_products, 4),
    {0},
};
