/* Takes the arithmetic that is the same for a whole row out of a program. */
#include "program/hoist.h"

#include "program/builder.h"

#include <stdlib.h>
#include <string.h>

/* Less than this is not worth the values' way through memory. */
#define LEAST_COST 8
#define MOST_VALUES 16

typedef enum { VARIES_NOT, VARIES_BY_ROW, VARIES_BY_COLUMN } Varies;

static bool is_plain_broadcast(const OperandType *operand)
{
    return operand->role == ROLE_BROADCAST && operand->row_index == NO_OPERAND;
}

static Varies varies_by_itself(const Program *program, const Instruction *step)
{
    switch (step->op) {
    case OP_LOAD:
        return is_plain_broadcast(&program->operands[step->immediate]) ? VARIES_BY_ROW
                                                                       : VARIES_BY_COLUMN;
    case OP_ROW:
    case OP_COLUMN:
    case OP_LOOKUP:
    case OP_STORE:
    case OP_REDUCE: return VARIES_BY_COLUMN;
    default: return VARIES_NOT;
    }
}

/* Lists the values of rows that the rest of the program uses. Gives 0 if hoisting does not pay. */
static uint32_t find_values(const Program *program, Varies *varies, Value *values)
{
    uint32_t count = 0;
    uint64_t cost = 0;
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        varies[i] = varies_by_itself(program, step);
        for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++)
            varies[i] =
                varies[step->arguments[k]] > varies[i] ? varies[step->arguments[k]] : varies[i];
        if (varies[i] == VARIES_BY_ROW && step->op != OP_LOAD)
            cost += instruction_cost(step);
        for (int k = 0; varies[i] == VARIES_BY_COLUMN && k < 3 && step->arguments[k] != NO_VALUE;
             k++) {
            const Value value = step->arguments[k];
            bool is_new =
                varies[value] == VARIES_BY_ROW && program->instructions[value].op != OP_LOAD;
            for (uint32_t known = 0; known < count; known++)
                is_new &= values[known] != value;
            if (is_new && count == MOST_VALUES)
                return 0;
            if (is_new)
                values[count++] = value;
        }
    }
    return cost >= LEAST_COST ? count : 0;
}

static Status make_part(const Program *program, const Value *values, uint32_t count, bool per_row,
                        Program *part)
{
    SCOPED_MEMORY Instruction *steps = NULL;
    TRY(ALLOCATE(steps, program->instruction_count + count));
    TRY(ALLOCATE(part->operands, program->operand_count + count));
    memcpy(steps, program->instructions, program->instruction_count * sizeof *steps);
    memcpy(part->operands, program->operands, program->operand_count * sizeof *part->operands);
    part->operand_count = program->operand_count + count;
    part->parameter_count = program->parameter_count;
    for (uint32_t i = 0; per_row && i < program->instruction_count; i++) {
        if (steps[i].op == OP_STORE || steps[i].op == OP_REDUCE)
            steps[i].op = OP_CONSTANT; /* which nothing uses, so it is dropped */
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t operand = program->operand_count + i;
        const uint8_t type = program->instructions[values[i]].type;
        part->operands[operand] =
            (OperandType){per_row ? ROLE_OUTPUT : ROLE_BROADCAST, type, (uint8_t)type_size(type), 1,
                          .row_index = NO_OPERAND};
        steps[per_row ? program->instruction_count + i : (uint32_t)values[i]] =
            (Instruction){operand,
                          {per_row ? values[i] : NO_VALUE, NO_VALUE, NO_VALUE},
                          per_row ? OP_STORE : OP_LOAD,
                          type,
                          0};
    }
    return order_instructions(steps, program->instruction_count + (per_row ? count : 0), part);
}

Status program_hoist_rows(const Program *program, Program *per_row, Program *rest)
{
    *per_row = *rest = (Program){0};
    SCOPED_MEMORY Varies *varies = NULL;
    TRY(ALLOCATE(varies, program->instruction_count));
    Value values[MOST_VALUES];
    const uint32_t count = find_values(program, varies, values);
    if (!count)
        return STATUS_OK;
    TRY(make_part(program, values, count, true, per_row));
    return make_part(program, values, count, false, rest);
}
