/* The host's side of the array: its blocks, its plans, and each launch's tiles, table and epilogue.
 * That is bytecode for what follows the sums: scaling, bias, activation or slope, and narrowing. */
#ifndef OFFLOAD_BACKEND_ENGINE_PRODUCTS_H
#define OFFLOAD_BACKEND_ENGINE_PRODUCTS_H

#include "backend/backend.h"
#include "backend/engine/gemm_sizes.h"
#include "program/builder.h"
#include "program/bytecode.h"

/* All that an epilogue's code depends on. It has no padding, so it is compared as bytes. When
 * zeroed, it stores the plain sums. */
typedef struct {
    uint8_t bias;       /* a BiasLayout */
    uint8_t activation; /* an Activation */
    uint8_t epilogue;   /* an Epilogue */
    uint8_t output;     /* a Precision */
    bool scales_sums, scales_bias, bias_repeats;
} EpilogueForm;

/* Every epilogue has all of these, whether it uses them or not. */
enum { EPILOGUE_SUMS, EPILOGUE_C, EPILOGUE_BIAS, EPILOGUE_SAVED, EPILOGUE_OPERANDS };
enum { EPILOGUE_ALPHA, EPILOGUE_BETA, EPILOGUE_NEGATIVE_SLOPE, EPILOGUE_PARAMETERS };

/* For one launch of a form. */
EpilogueForm epilogue_form(const GemmForm *form, const Gemm *gemm);

void epilogue_write(Builder *b, EpilogueForm form);

Blocks product_blocks(uint32_t array_rows);

/* A form, as the array runs it. */
typedef struct {
    GemmForm form; /* without its names of blocks */
    GemmSizes sizes;
    uint32_t block_rows, block_columns;
} ProductForm;

Status product_plan(const GemmSizes *sizes, const GemmForm *form, GemmPlan *plan,
                    ProductForm *product);

/* A launch of a product, as that of its epilogue and a table for the array. */
typedef struct {
    Launch tiles; /* which points to the next two */
    Operand operands[EPILOGUE_OPERANDS];
    uint64_t parameters[EPILOGUE_PARAMETERS];
    Beat table[PRODUCT_BEATS];
} ProductLaunch;

void product_encode(const ProductForm *product, const Gemm *gemm, const Bytecode *epilogue,
                    ProductLaunch *launch);

#endif
