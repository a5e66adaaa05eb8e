#include "mlp/script.h"

#include <stdlib.h>

/* What a GPU's work-group takes in one go, and the groups that keep one of its units busy. */
enum { SPREAD_TILE_ELEMENTS = 1024, SPREAD_TILES_PER_UNIT = 32 };

/* The script owns a product's module and its Gemm, and a program's operands. */
static void release(Script *script, const Launch *launch)
{
    Device *device = script->arena->placement.device;
    if (launch->gemm && launch->module)
        device->backend->release(device, (Module *)launch->module);
    free((void *)launch->gemm);
    free((void *)launch->operands);
}

static bool push(Script *script, const Launch *launch)
{
    if ((launch->gemm || launch->operands) && LIST_PUSH(script->launches, *launch))
        return true;
    release(script, launch);
    script->status = FAIL_NO_MEMORY();
    return false;
}

void script_add_product(Script *script, const GemmForm *form, Gemm gemm, GemmPlan *plan)
{
    if (script->status != STATUS_OK)
        return;
    Gemm *kept = malloc(sizeof *kept);
    if (!push(script, &(Launch){.gemm = kept, .follows = FOLLOWS_ALL}))
        return;
    gemm.m = form->m;
    gemm.n = form->n;
    gemm.k = form->k;
    *kept = gemm;
    Device *device = script->arena->placement.device;
    GemmPlan unwanted;
    Module *module;
    script->status = device_prepare_gemm(device, form, plan ? plan : &unwanted, &module);
    if (script->status == STATUS_OK)
        script->launches.items[script->launches.count - 1].module = module;
}

Operand *script_add_program(Script *script, Launch launch, size_t operand_count)
{
    if (script->status != STATUS_OK)
        return NULL;
    Operand *operands = calloc(operand_count, sizeof *operands);
    launch.operands = operands;
    launch.row_limit = launch.tile_rows = (uint32_t)min_u64(launch.rows, SCRIPT_TILE_ROWS);
    launch.column_limit = launch.tile_columns =
        (uint32_t)min_u64(launch.columns, SCRIPT_TILE_COLUMNS);
    return push(script, &launch) ? operands : NULL;
}

void script_spread_latest(Script *script, size_t operand_count)
{
    const Device *device = script->arena->placement.device;
    if (!device->batches_launches)
        return;
    Launch *launch = &script->launches.items[script->launches.count - 1];
    const uint64_t across = divide_up(launch->columns, launch->tile_columns);
    const uint64_t enough = SPREAD_TILES_PER_UNIT * max_u64(device->parallel_units, 1);
    uint64_t rows = SCRIPT_TILE_ROWS;
    while (rows > 1 && rows * launch->tile_columns > SPREAD_TILE_ELEMENTS &&
           divide_up(launch->rows, rows) * across < enough)
        rows /= 2;
    launch->row_limit = launch->tile_rows = (uint32_t)min_u64(launch->rows, rows);
    Operand *operands = (Operand *)launch->operands;
    for (size_t i = 0; i < operand_count; i++)
        operands[i].down_stride /= SCRIPT_TILE_ROWS / rows;
}

Operand script_elements(const Script *script, const ArenaRows *tensor)
{
    Operand operand = script_row_values(script, tensor);
    operand.across_stride = SCRIPT_TILE_COLUMNS * precision_size(tensor->precision);
    return operand;
}

Operand script_row_values(const Script *script, const ArenaRows *tensor)
{
    const Matrix matrix = arena_matrix(script->arena, tensor);
    return (Operand){.address = matrix.address,
                     .row_stride = matrix.row_stride,
                     .down_stride = SCRIPT_TILE_ROWS * matrix.row_stride};
}

Operand script_scalar(const Script *script, const ArenaRows *tensor, uint64_t row)
{
    const Matrix matrix = arena_matrix(script->arena, tensor);
    return (Operand){.address = matrix.address + row * matrix.row_stride};
}

Operand script_tile_results(const Script *script, const ArenaRows *source, const ArenaRows *results)
{
    const Matrix matrix = arena_matrix(script->arena, results);
    return (Operand){.address = matrix.address,
                     .down_stride = script_tiles(1, source->columns) * matrix.row_stride,
                     .across_stride = matrix.row_stride};
}

Status script_run_part(Script *script, size_t first, size_t end)
{
    Device *device = script->arena->placement.device;
    if (first == end)
        return STATUS_OK;
    return device->backend->launch(device, 0, script->arena->buffer, script->launches.items + first,
                                   end - first);
}

Status script_run(Script *script)
{
    return script_run_part(script, 0, script->launches.count);
}

void script_clear(Script *script)
{
    for (size_t i = 0; i < script->launches.count; i++)
        release(script, &script->launches.items[i]);
    free(script->launches.items);
    *script = (Script){.arena = script->arena};
}
