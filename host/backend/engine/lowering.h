/* What the engine has no command for, as launches of programs: float64 products, and copies. */
#ifndef OFFLOAD_BACKEND_ENGINE_LOWERING_H
#define OFFLOAD_BACKEND_ENGINE_LOWERING_H

#include "backend/engine/products.h"

typedef enum {
    RECIPE_EPILOGUE,
    /* For float64 products. A tile is a rectangle of C, which takes C += A[:, p] * B[p, :] for a
     * few p. This is the quickest, but its commands grow with k. */
    RECIPE_CHAIN,
    RECIPE_COLUMN_SUMS, /* a tile is part of B, scaled by a row of A; it gives part of a row of C */
    RECIPE_ROW_SUMS,    /* the same for a transposed B */
    RECIPE_ASSEMBLED,   /* and for a transposed A too, whose rows have to be assembled */
    RECIPE_COPY,
} RecipeKind;

/* All that such a program, or an epilogue, depends on. It is compared as bytes. */
typedef struct {
    uint8_t kind;        /* a RecipeKind */
    uint8_t terms;       /* of a chain */
    uint8_t size, lanes; /* of a copy's elements, and how many it assembles; 0 for aligned beats */
    EpilogueForm epilogue;
} Recipe;

Status recipe_compile(Recipe recipe, Bytecode *bytecode);

/* Takes launches, which have a recipe in place of a module. Zeroed, it only counts them. */
typedef struct {
    Status (*take)(void *context, Recipe recipe, const Launch *launch);
    void *context;
    uint64_t count;
} LaunchSink;

GemmPlan float64_product_plan(const GemmForm *form);
Status float64_product_lower(LaunchSink *sink, const GemmForm *form, const Gemm *gemm);

/* For a sink that has taken nothing yet. */
Status copy_lower(LaunchSink *sink, const DeviceCopy *copy);
/* Backend.can_copy. */
bool copy_can_be_lowered(const DeviceCopy *copy);

#endif
