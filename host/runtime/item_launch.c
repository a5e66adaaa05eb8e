#include "runtime/item.h"

#include "runtime/device_merge.h"
#include "runtime/device_scalars.h"

void pass_make_launches(const Computation *computation, const Pass *pass, const Rectangle *area,
                        Launch *launches, Operand *operands, const uint64_t *parameters)
{
    for (size_t i = 0; i < pass->stages.count; i++) {
        const Stage *stage = &pass->stages.items[i];
        const Program *program = &computation->schedule.programs.items[stage->program];
        launches[i] = (Launch){.module = computation->module,
                               .program = (uint32_t)stage->program,
                               .rows = area->rows,
                               .columns = area->columns,
                               .tile_rows = pass->layout.tile_rows,
                               .tile_columns = pass->layout.tile_columns,
                               .row_limit = stage->row_limit,
                               .column_limit = stage->column_limit,
                               .follows = i ? FOLLOWS_TILE : FOLLOWS_NOTHING,
                               .operands = operands,
                               .parameters = parameters};
        for (uint32_t k = 0; k < program->operand_count; k++, operands++) {
            const OperandType *written = &pass->ports.items[stage->ports[k]].type;
            *operands = computation->port_operands[stage->ports[k]];
            if (written->role == ROLE_REDUCTION && written->scope == SCOPE_ROW &&
                program->operands[k].role == ROLE_BROADCAST)
                operands->row_stride = written->part_size;
        }
        parameters += stage_parameter_count(stage);
    }
}

Status pass_fill_parameters(const Computation *computation, const Pass *pass, uint64_t *parameters)
{
    for (size_t i = 0; i < pass->stages.count; i++) {
        TRY(stage_fill_parameters(&pass->stages.items[i], computation->scalar_outputs, parameters));
        parameters += stage_parameter_count(&pass->stages.items[i]);
    }
    return STATUS_OK;
}

/* Single numbers are worked out with a matrix's first chunk. */
static Status add_parameters(const Run *run, const StreamedPass *streamed, const Item *item,
                             Launch *launches, uint64_t *parameters)
{
    const Pass *pass = streamed->pass;
    const bool is_first = !item->chunk.first_down && !item->chunk.first_across;
    if (!run->merges_on_device || !run_shared_pass(run, streamed)->evaluates) {
        if (is_first)
            TRY(run_scalars(run, item->matrix, &pass->scalars));
        return pass_fill_parameters(run->computation, pass, parameters);
    }
    const uint64_t address = device_scalars_address(run, streamed, item->matrix);
    for (Launch *launch = launches; launch < launches + pass->stages.count; launch++) {
        launch->parameter_address =
            address + (uint64_t)(launch->parameters - parameters) * sizeof *parameters;
        launch->parameters = NULL;
    }
    return is_first ? device_scalars_add(run, streamed, item->matrix) : STATUS_OK;
}

Status item_add_launches(const Run *run, const StreamedPass *streamed, const Item *item,
                         uint64_t place)
{
    const Computation *computation = run->computation;
    const Pass *pass = streamed->pass;
    Launch *launches = computation->launches + place * pass->stages.count;
    uint64_t *parameters = computation->parameters + place * streamed->parameter_count;
    pass_make_launches(computation, pass, &item->chunk.area, launches,
                       computation->operands + place * streamed->operand_count, parameters);
    TRY(add_parameters(run, streamed, item, launches, parameters));
    return run->merges_on_device ? device_merge_add(run, streamed, item->matrix, &item->chunk)
                                 : STATUS_OK;
}
