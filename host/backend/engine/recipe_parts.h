/* Loads and stores move aligned beats, and no instruction moves a value to another lane. Only a
 * broadcast operand may lie anywhere, so a vector that memory does not hold as one is assembled
 * from a broadcast operand for each lane. The engine takes tiles of any size, and finishes a launch
 * before it starts the next; both are relied on here. */
#ifndef OFFLOAD_BACKEND_ENGINE_RECIPE_PARTS_H
#define OFFLOAD_BACKEND_ENGINE_RECIPE_PARTS_H

#include "backend/engine/lowering.h"

Status launch_sink_add(LaunchSink *sink, Recipe recipe, Launch launch, const Operand *operands);

static inline Operand operand_at(uint64_t address, uint64_t row, uint64_t down, uint64_t across)
{
    return (Operand){address, .row_stride = row, .down_stride = down, .across_stride = across};
}

uint32_t recipe_declare(Builder *b, OperandType element, Role role, Scope scope);
/* A broadcast operand for each lane. Returns the first. */
uint32_t recipe_declare_lanes(Builder *b, OperandType element, uint32_t lanes);
/* Column l of the tile gets operand `first + l`. `count` is a power of two. */
Value recipe_assemble(Builder *b, uint32_t first, uint32_t count, int part);

/* The programs of the recipes. */
void float64_product_write(Builder *b, Recipe recipe);
/* With no lanes, it loads an ordinary input. */
void copy_write(Builder *b, uint32_t size, uint32_t lanes);

#endif
