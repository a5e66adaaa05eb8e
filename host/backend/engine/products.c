#include "backend/engine/products.h"

_Static_assert((int)FORMAT_FP32 == PRECISION_FP32 && (int)FORMAT_FP16 == PRECISION_FP16 &&
                   (int)FORMAT_BF16 == PRECISION_BF16,
               "a precision is sent as it is");

enum { BLOCK_COUNT = 3, WHOLE_ARRAY = BLOCK_COUNT - 1 };

static uint32_t block_side(int block, uint32_t array_side)
{
    return block == WHOLE_ARRAY ? array_side : 4U << block;
}

Blocks product_blocks(uint32_t array_rows)
{
    Blocks blocks = {0};
    for (int i = 0; i < BLOCK_COUNT; i++)
        blocks_add(&blocks, (int)block_side(i, array_rows), (int)block_side(i, ENGINE_LANES));
    return blocks;
}

/* The least side of a block that covers `length` in as few cycles as the whole array does. */
static uint32_t fitting_side(uint64_t length, uint32_t array_side)
{
    uint32_t side = 1;
    while (side < array_side && side < length)
        side *= 2;
    return side;
}

static uint32_t flags_of(const GemmForm *form)
{
    return (form->transpose_a ? PRODUCT_TRANSPOSES_A : 0) |
           (form->transpose_b ? PRODUCT_TRANSPOSES_B : 0) | (form->block ? PRODUCT_PADS : 0) |
           (form->bias == BIAS_ALONG_ROWS ? PRODUCT_BIAS_ALONG : 0) |
           (form->bias == BIAS_ACROSS_ROW ? PRODUCT_BIAS_ACROSS : 0) |
           (form->epilogue == EPILOGUE_ACTIVATE_AND_SAVE ? PRODUCT_SAVES : 0) |
           (form->epilogue == EPILOGUE_DIFFERENTIATE && form->activation != ACTIVATION_NONE
                ? PRODUCT_DIFFERENTIATES
                : 0);
}

Status product_plan(uint32_t array_rows, const GemmForm *form, GemmPlan *plan, ProductForm *product)
{
    const Blocks blocks = product_blocks(array_rows);
    int block = WHOLE_ARRAY;
    if (form->block)
        TRY(blocks_find(&blocks, form->block, &block));
    const bool given = form->block || blocks_find_preferred(&blocks, form, &block);
    *product = (ProductForm){
        .block_rows = given ? block_side(block, array_rows) : fitting_side(form->m, array_rows),
        .block_columns =
            given ? block_side(block, ENGINE_LANES) : fitting_side(form->n, ENGINE_LANES),
        .flags = flags_of(form),
        .activation = form->activation,
        .precision = form->precision,
        .output = form->output,
    };
    /* A block at an edge takes its cycle, whether it multiplies zeros or switches elements off. */
    const uint64_t m = round_up(form->m, product->block_rows);
    const uint64_t n = round_up(form->n, product->block_columns);
    *plan = (GemmPlan){.multiply_adds = (double)m * (double)n * (double)form->k,
                       .native = form->precision == PRECISION_FP32,
                       .depth_step = 1};
    block_name(plan->block, (int)product->block_rows, (int)product->block_columns);
    return STATUS_OK;
}

static Beat describe(Matrix matrix, Precision precision)
{
    Beat entry = {{[MATRIX_FORMAT] = precision}};
    beat_set_field64(&entry, MATRIX_ADDRESS, matrix.address);
    beat_set_field64(&entry, MATRIX_ROW_STRIDE, matrix.row_stride);
    return entry;
}

void product_encode(const ProductForm *product, const Gemm *gemm, uint32_t matrices_at,
                    Beat *record, Beat matrices[PRODUCT_MATRICES])
{
    uint32_t flags = product->flags | (gemm->continues ? PRODUCT_CONTINUES : 0);
    if (gemm->pauses || gemm->beta == 0)
        flags &= ~(uint32_t)(PRODUCT_BIAS_ALONG | PRODUCT_BIAS_ACROSS);
    /* A pause is an epilogue that changes nothing. */
    if (gemm->pauses)
        flags &= ~(uint32_t)(PRODUCT_SAVES | PRODUCT_DIFFERENTIATES);
    *record = (Beat){{
        [PRODUCT_ALPHA] = scalar_bits(gemm->pauses ? 1 : gemm->alpha),
        [PRODUCT_BETA] = scalar_bits(gemm->beta),
        [PRODUCT_BLOCK_ROWS] = product->block_rows,
        [PRODUCT_BLOCK_COLUMNS] = product->block_columns,
        [PRODUCT_FLAGS] = flags,
        [PRODUCT_ACTIVATION] = gemm->pauses ? ACTIVATION_NONE : product->activation,
        [PRODUCT_MATRICES_AT] = matrices_at,
        [LAUNCH_KIND] = KIND_PRODUCT,
    }};
    beat_set_field64(record, PRODUCT_M, gemm->m);
    beat_set_field64(record, PRODUCT_N, gemm->n);
    beat_set_field64(record, PRODUCT_K, gemm->k);
    matrices[PRODUCT_A] = describe(gemm->a, product->precision);
    matrices[PRODUCT_B] = describe(gemm->b, product->precision);
    matrices[PRODUCT_C] = describe(gemm->c, product->output);
    matrices[PRODUCT_BIAS] = describe(gemm->bias, PRECISION_FP32);
    matrices[PRODUCT_SAVED] = describe(gemm->saved, product->output);
}
