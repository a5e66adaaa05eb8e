#include "backend/gpu/source.h"

/* Integers only, since the order of atomic additions is not fixed. */
static void place_bins(const Program *program, KernelShape shape, KernelPlan *plan)
{
    uint32_t room = shape.group_size > 1 ? shape.bin_bytes : 0;
    for (uint32_t k = 0; k < program->operand_count; k++) {
        const OperandType *operand = &program->operands[k];
        const uint32_t bytes = (uint32_t)operand->bins * operand->part_size;
        if (plan->uses[k] != USE_NONE && operand_has_scope(operand, SCOPE_BINS) &&
            !type_is_float(operand->type) && bytes <= room) {
            plan->uses[k] = USE_LOCAL_BINS;
            room -= bytes;
        }
    }
}

/* Returns the bytes of registers that each further step's inputs take. */
static uint32_t choose_fetched(const Program *program, KernelShape shape, KernelPlan *plan)
{
    uint32_t bytes = 0, for_each_step = 0;
    for (uint32_t k = 0; k < program->operand_count; k++) {
        const OperandType *operand = &program->operands[k];
        if (plan->uses[k] == USE_NONE || operand->role != ROLE_INPUT)
            continue;
        const uint32_t own = gpu_word_vectors(operand) * shape.lanes * 4;
        bytes += own;
        for_each_step += plan->folds_columns && operand_repeats_down(operand) ? 0 : own;
        if (bytes <= shape.fetched_bytes)
            plan->uses[k] = USE_FETCHED_FIRST;
    }
    return for_each_step;
}

static uint32_t most_steps_for(const OperandType *operand, OperandUse use, KernelShape shape,
                               bool go_down)
{
    if (operand_has_scope(operand, SCOPE_BINS) && use != USE_LOCAL_BINS)
        return 1;
    if (operand->role == ROLE_RANDOM ||
        (go_down && operand->role == ROLE_INPUT && operand->row_index != NO_OPERAND))
        return 1;
    /* Each step's total needs a place in the scratch, and a work-item to finish it. */
    if (go_down && operand_has_scope(operand, SCOPE_ROW))
        return (uint32_t)min_u64(shape.lanes * sizeof(uint64_t) / operand->part_size,
                                 shape.group_size);
    return shape.most_steps;
}

static uint32_t choose_steps(const Program *program, KernelShape shape, const KernelPlan *plan,
                             uint32_t step_bytes)
{
    if (step_bytes == 0 || program->instruction_count == 0)
        return 1;
    uint64_t most = min_u64(shape.fetched_bytes / step_bytes,
                            shape.unrolled_instructions / program->instruction_count);
    for (uint32_t k = 0; k < program->operand_count; k++)
        most = min_u64(
            most, most_steps_for(&program->operands[k], plan->uses[k], shape, plan->folds_columns));
    uint32_t steps = 1;
    while (2 * (uint64_t)steps <= min_u64(most, shape.most_steps))
        steps *= 2;
    return steps;
}

/* Of tile.cl's Scratch, if so many bytes follow its `second`. */
static uint32_t scratch_vectors(KernelShape shape, uint64_t bytes)
{
    return (uint32_t)(divide_up(shape.group_size, shape.lanes) +
                      divide_up(bytes, shape.lanes * sizeof(uint64_t)));
}

/* From `first` to the end. */
static uint64_t all_scratch_bytes(KernelShape shape)
{
    const uint64_t for_each_item =
        shape.lanes * (sizeof(uint64_t) + sizeof(uint32_t)) + CALL_WORDS * sizeof(uint32_t);
    return shape.group_size * for_each_item + LOCAL_BANKS * sizeof(uint64_t);
}

static uint64_t scratch_bytes_for(const OperandType *operand, OperandUse use, KernelShape shape,
                                  uint32_t steps_down)
{
    if (operand->role != ROLE_REDUCTION || use != USE_PLAIN)
        return 0;
    if (operand->scope == SCOPE_BINS)
        return all_scratch_bytes(shape);
    const uint64_t for_each_item = operand->scope == SCOPE_COLUMN ? shape.lanes
                                   : operand->scope == SCOPE_ROW  ? steps_down
                                                                  : 1;
    return (shape.group_size * for_each_item + LOCAL_BANKS) * operand->part_size;
}

uint64_t gpu_local_bytes(KernelShape shape)
{
    return scratch_vectors(shape, all_scratch_bytes(shape)) * sizeof(uint64_t) * shape.lanes +
           (uint64_t)LISTED_PLACES * PLACE_BYTES;
}

void gpu_plan_kernel(const Program *program, KernelShape shape, KernelPlan *plan)
{
    *plan = (KernelPlan){0};
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        if (step->op != OP_LOAD && step->op != OP_STORE && step->op != OP_REDUCE)
            continue;
        const OperandType *operand = &program->operands[step->immediate];
        plan->uses[step->immediate] = USE_PLAIN;
        if (operand->role == ROLE_INPUT && operand->row_index != NO_OPERAND)
            plan->uses[operand->row_index] = USE_PLAIN;
        plan->folds_rows |= operand_has_scope(operand, SCOPE_ROW);
        plan->folds_columns |= operand_has_scope(operand, SCOPE_COLUMN);
    }
    place_bins(program, shape, plan);
    plan->steps = choose_steps(program, shape, plan, choose_fetched(program, shape, plan));
    uint64_t bytes = 0;
    for (uint32_t k = 0; k < program->operand_count; k++)
        bytes = max_u64(bytes, scratch_bytes_for(&program->operands[k], plan->uses[k], shape,
                                                 plan->folds_columns ? plan->steps : 1));
    plan->scratch_vectors = scratch_vectors(shape, bytes);
}
