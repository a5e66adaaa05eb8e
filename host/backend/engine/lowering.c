#include "backend/engine/recipe_parts.h"

Status launch_sink_add(LaunchSink *sink, Recipe recipe, Launch launch, const Operand *operands)
{
    launch.row_limit = launch.tile_rows;
    launch.column_limit = launch.tile_columns;
    launch.operands = operands;
    sink->count++;
    return sink->take ? sink->take(sink->context, recipe, &launch) : STATUS_OK;
}

uint32_t recipe_declare(Builder *b, OperandType element, Role role, Scope scope)
{
    element.role = (uint8_t)role;
    element.scope = (uint8_t)scope;
    element.row_index = NO_OPERAND;
    return ir_operand(b, element);
}

Value recipe_assemble(Builder *b, uint32_t first, uint32_t count, int part)
{
    if (count <= 1)
        return ir_load(b, first, part);
    const uint32_t half = count / 2;
    const Value bit = ir_and(b, ir_position(b, OP_COLUMN), ir_bits(b, TYPE_I32, half));
    return ir_select(b, ir_equal(b, bit, ir_like(b, bit, 0)), recipe_assemble(b, first, half, part),
                     recipe_assemble(b, first + half, half, part));
}

uint32_t recipe_declare_lanes(Builder *b, OperandType element, uint32_t lanes)
{
    const uint32_t first = recipe_declare(b, element, ROLE_BROADCAST, SCOPE_TILE);
    for (uint32_t lane = 1; lane < lanes; lane++)
        recipe_declare(b, element, ROLE_BROADCAST, SCOPE_TILE);
    return first;
}

Status recipe_compile(Recipe recipe, Bytecode *bytecode)
{
    Builder builder = {0};
    switch (recipe.kind) {
    case RECIPE_EPILOGUE: epilogue_write(&builder, recipe.epilogue); break;
    case RECIPE_COPY: copy_write(&builder, recipe.size, recipe.lanes); break;
    default: float64_product_write(&builder, recipe);
    }
    SCOPED(program_free) Program program;
    TRY(builder_finish(&builder, &program));
    return bytecode_compile(&program, bytecode);
}
