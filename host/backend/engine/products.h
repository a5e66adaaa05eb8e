/* The host's side of the GEMM in device/hls: its blocks, its plans and its commands. */
#ifndef OFFLOAD_BACKEND_ENGINE_PRODUCTS_H
#define OFFLOAD_BACKEND_ENGINE_PRODUCTS_H

#include "backend/gemm.h"
#include "hls/interface.h"

/* The GEMM_ sizes of hls/gemm_state.h. */
typedef struct {
    uint32_t array_rows, tile_rows, tile_columns, tile_depth;
} GemmSizes;

/* For emulation without a board's description. */
#define DEFAULT_GEMM_SIZES ((GemmSizes){16, 256, 256, 128})

Blocks product_blocks(uint32_t array_rows);

/* A form, as the array runs it. */
typedef struct {
    uint32_t block_rows, block_columns;
    uint32_t flags;
    Activation activation;
    Precision precision, output;
} ProductForm;

Status product_plan(uint32_t array_rows, const GemmForm *form, GemmPlan *plan,
                    ProductForm *product);

/* Fills a launch's record and its matrices, which will lie `matrices_at` beats from the header. */
void product_encode(const ProductForm *product, const Gemm *gemm, uint32_t matrices_at,
                    Beat *record, Beat matrices[PRODUCT_MATRICES]);

#endif
