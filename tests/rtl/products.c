#include "rtl/products.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { FP16_FRACTION = 10, BF16_FRACTION = 7 };

Multiplication any_form(Case *test, Coverage extent, uint64_t k)
{
    Multiplication product = {.extent = extent, .summing.k = k, .values = VALUES_NEAR_ONE};
    product.summing.format = below(test, FORMAT_KINDS);
    product.summing.flags = below(test, PRODUCT_ALL_FLAGS + 1);
    return product;
}

static uint32_t any_steps(Case *test, uint32_t most)
{
    const uint32_t steps = most / GEMM_TILE_STEP;
    return GEMM_TILE_STEP * (1 + below(test, one_in(test, 2) ? min_u64(steps, 2) : steps));
}

/* One below, at or above a multiple of one of these, or anything up to three of the larger. */
static uint64_t any_length(Case *test, uint32_t fine, uint32_t coarse)
{
    const uint32_t edges[] = {0,
                              fine,
                              fine * (1 + below(test, 5)),
                              coarse,
                              2 * coarse,
                              below(test, coarse),
                              below(test, 3 * (uint64_t)coarse)};
    const uint32_t edge = ONE_OF(test, edges);
    return max_u64(edge + below(test, 3), 2) - 1;
}

static uint64_t about_cycles(const Multiplication *product)
{
    enum { SHORTEST_SWEEP = 11 };
    const Coverage *extent = &product->extent;
    const Summing *summing = &product->summing;
    const uint64_t tiles = divide_up(extent->rows, extent->tile_rows) *
                           divide_up(extent->columns, extent->tile_columns);
    const uint64_t blocks = divide_up(extent->rows, summing->block_rows) *
                            divide_up(extent->columns, summing->block_columns);
    return summing->k * max_u64(blocks, SHORTEST_SWEEP * tiles) +
           2 * extent->rows * divide_up(extent->columns, ENGINE_LANES);
}

Multiplication any_product(Case *test, uint32_t cycles)
{
    static const unsigned spacings[] = {DENSE,     DENSE,          DENSE,      WITH_GAPS,
                                        WITH_GAPS, ROWS_BACKWARDS, ROWS_REPEAT};
    for (;;) {
        Multiplication product = any_form(test, (Coverage){0}, 0);
        Coverage *extent = &product.extent;
        Summing *summing = &product.summing;
        summing->block_rows =
            one_in(test, 2) ? test->array_rows : 1 + below(test, test->array_rows);
        summing->block_columns = one_in(test, 2) ? ENGINE_LANES : 1U << below(test, 4);
        summing->step_depth = any_steps(test, GEMM_MAX_STEP_DEPTH);
        extent->tile_rows =
            any_steps(test, (uint32_t)min_u64(GEMM_MAX_BLOCKS_DOWN * (uint64_t)summing->block_rows,
                                              GEMM_MAX_TILE_SIDE));
        extent->tile_columns = any_steps(test, GEMM_MAX_TILE_SIDE);
        extent->rows = any_length(test, summing->block_rows, extent->tile_rows);
        extent->columns = any_length(test, ENGINE_LANES, extent->tile_columns);
        summing->k = any_length(test, ENGINE_LANES, summing->step_depth);
        /* A long sum of such values would be NaN. */
        product.values = summing->k < 4 && one_in(test, 2) ? VALUES_EDGES : VALUES_NEAR_ONE;
        for (size_t i = PRODUCT_A; i < PRODUCT_BEATS; i++)
            product.spacings[i] = ONE_OF(test, spacings);
        const uint64_t taken = about_cycles(&product);
        if (taken <= cycles && taken >= cycles / 16)
            return product;
    }
}

static uint64_t any_narrow_value(Case *test, Values values, uint32_t format)
{
    const uint32_t width = format == FORMAT_FP16 ? FP16_FRACTION : BF16_FRACTION;
    const uint32_t top = 0x7fffU >> width, bias = top / 2, all = (1U << width) - 1;
    const uint32_t exponents[] = {0, 0, 1, bias / 2, bias, top - 1, top, below(test, top)};
    const uint32_t fractions[] = {0, 0, 1, all, 1U << below(test, width)};
    const bool edges = values == VALUES_EDGES;
    const uint32_t exponent = edges ? ONE_OF(test, exponents) : bias - below(test, 12);
    const uint32_t fraction = edges ? ONE_OF(test, fractions) : below(test, all + 1);
    return below(test, 2) << 15 | exponent << width | fraction;
}

static uint32_t format_of(const Summing *summing, uint32_t matrix)
{
    return matrix == PRODUCT_C ? FORMAT_FP32 : summing->format;
}

static bool is_transposed(const Summing *summing, uint32_t matrix)
{
    return matrix != PRODUCT_C &&
           summing->flags & (matrix == PRODUCT_A ? PRODUCT_TRANSPOSES_A : PRODUCT_TRANSPOSES_B);
}

static void add_matrix(Case *test, const Multiplication *product, uint32_t matrix, uint64_t rows,
                       uint64_t columns)
{
    const bool transposed = is_transposed(&product->summing, matrix);
    const uint32_t format = format_of(&product->summing, matrix);
    const Layout layout = format == FORMAT_FP32 ? layout_of(TYPE_F32) : (Layout){TYPE_I32, 2, 1};
    Coverage stored = transposed ? SHAPE(columns, rows) : SHAPE(rows, columns);
    stored.tile_rows = stored.row_limit = (uint32_t)stored.rows;
    stored.tile_columns = stored.column_limit = (uint32_t)stored.columns;
    const Operand place =
        place_array(test, &stored, ROLE_INPUT, layout, product->spacings[matrix]).place;
    for (uint64_t row = 0; row < stored.rows; row++) {
        unsigned char *to = test->arena.items + (place.address + row * place.row_stride);
        for (uint64_t column = 0; column < stored.columns; column++, to += layout.part_size) {
            const uint64_t bits = format == FORMAT_FP32
                                      ? any_value(test, product->values, TYPE_F32)
                                      : any_narrow_value(test, product->values, format);
            memcpy(to, &bits, layout.part_size);
        }
    }
    latest_launch(test)->matrices[matrix] = place;
}

static void set_if_zero(uint32_t *size, uint32_t usual)
{
    *size = *size ? *size : usual;
}

void add_product(Case *test, Multiplication product)
{
    Coverage *extent = &product.extent;
    Summing *summing = &product.summing;
    set_if_zero(&extent->tile_rows, GEMM_TILE_STEP);
    set_if_zero(&extent->tile_columns, GEMM_TILE_STEP);
    set_if_zero(&summing->step_depth, GEMM_TILE_STEP);
    set_if_zero(&summing->block_rows, test->array_rows);
    set_if_zero(&summing->block_columns, ENGINE_LANES);
    add_launch(test, *extent);
    latest_launch(test)->kind = KIND_PRODUCT;
    latest_launch(test)->summing = *summing;
    add_matrix(test, &product, PRODUCT_A, extent->rows, summing->k);
    add_matrix(test, &product, PRODUCT_B, summing->k, extent->columns);
    if (summing->flags & PRODUCT_CONTINUES)
        add_matrix(test, &product, PRODUCT_C, extent->rows, extent->columns);
}

void add_bare_product(Case *test, Multiplication product)
{
    const uint32_t target = below(test, ENGINE_REGISTERS);
    add_product(test, product);
    latest_launch(test)->is_bare = true;
    load_sums(test, target);
    store_new(test, TYPE_F32, REGISTER(target));
}

static float narrow_value(uint32_t bits, int width)
{
    const int top = 0x7fff >> width, exponent = (int)(bits >> width) & top;
    const uint32_t fraction = bits & ((1U << width) - 1);
    const float size = exponent == top ? (fraction ? NAN : INFINITY)
                       : exponent == 0
                           ? ldexpf((float)fraction, 1 - top / 2 - width)
                           : ldexpf((float)(fraction | 1U << width), exponent - top / 2 - width);
    return bits >> 15 ? -size : size;
}

static float element(const Case *test, const CaseLaunch *launch, uint32_t matrix, uint64_t row,
                     uint64_t column)
{
    const bool transposed = is_transposed(&launch->summing, matrix);
    const uint32_t format = format_of(&launch->summing, matrix);
    const size_t size = format == FORMAT_FP32 ? 4 : 2;
    const Operand *place = &launch->matrices[matrix];
    const uint64_t at = place->address + (transposed ? column : row) * place->row_stride +
                        (transposed ? row : column) * size;
    union {
        uint32_t bits;
        float value;
    } stored = {0};
    memcpy(&stored, test->arena.items + at, size);
    return format == FORMAT_FP32
               ? stored.value
               : narrow_value(stored.bits, format == FORMAT_FP16 ? FP16_FRACTION : BF16_FRACTION);
}

static uint32_t plain_sum(const Case *test, const CaseLaunch *launch, uint64_t row, uint64_t column)
{
    float sum = 0;
    if (launch->summing.flags & PRODUCT_CONTINUES)
        sum += element(test, launch, PRODUCT_C, row, column);
    for (uint64_t k = 0; k < launch->summing.k; k++)
        sum +=
            element(test, launch, PRODUCT_A, row, k) * element(test, launch, PRODUCT_B, k, column);
    uint32_t bits;
    memcpy(&bits, &sum, sizeof bits);
    return isnan(sum) ? 0x7fc00000 : bits;
}

bool has_plain_sums(const Case *test, const CaseLaunch *launch, const Beat *arena)
{
    const Operand *output = &launch->operands.items->place;
    for (uint64_t row = 0; row < launch->extent.rows; row++) {
        const char *sums = (const char *)arena + output->address + row * output->row_stride;
        for (uint64_t column = 0; column < launch->extent.columns; column++) {
            uint32_t found;
            memcpy(&found, sums + column * sizeof found, sizeof found);
            const uint32_t expected = plain_sum(test, launch, row, column);
            if (found == expected)
                continue;
            printf("row %" PRIu64 ", column %" PRIu64
                   ": both engines 0x%08x, a plain loop 0x%08x\n",
                   row, column, found, expected);
            return false;
        }
    }
    return true;
}
